use std::fs;
use std::process::Stdio;

use crate::support::{Folder, Run};

#[test]
fn an_output_may_not_name_an_input() {
    let folder = Folder::new();
    let before = folder.read("shop.json");
    folder.refuse("solve shop.json -o ./shop.json", "would overwrite this input");
    folder.refuse("import shop.json -o shop.json", "would overwrite this input");
    assert_eq!(folder.read("shop.json"), before);
}

#[test]
fn an_output_that_cannot_be_written_is_refused_before_any_work() {
    let folder = Folder::new();
    fs::create_dir(folder.path("locked")).unwrap();
    folder.write("kept.json", "kept");
    for name in ["kept.json", "locked"] {
        let mut permissions = fs::metadata(folder.path(name)).unwrap().permissions();
        permissions.set_readonly(true);
        fs::set_permissions(folder.path(name), permissions).unwrap();
    }
    folder.refuse("solve missing.json -o nowhere/plan.json", "plan.json: cannot write the file");
    folder.refuse("solve missing.json -o locked", "it is a folder");
    folder.refuse("solve missing.json -o kept.json", "it is read-only");
    // An administrator may write to a read-only folder.
    if fs::write(folder.path("locked/probe"), "").is_err() {
        folder.refuse("solve missing.json -o locked/plan.json", "plan.json: cannot write the file");
    }
}

#[test]
fn a_failed_write_leaves_the_old_file_and_no_other() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("plan.json");
    fs::write(&path, "old").unwrap();
    let output = quorate::OutputFile::new(&path, &["shop.json"]).unwrap();
    let failure = output.write(|out| out.write_all(&[b'x'; 100_000]).and(Err(std::io::ErrorKind::StorageFull.into())));
    assert!(failure.unwrap_err().message().starts_with("cannot write the file"));
    assert_eq!((fs::read_to_string(&path).unwrap(), fs::read_dir(&folder).unwrap().count()), ("old".into(), 1));
}

#[test]
fn a_closed_pipe_changes_neither_the_plan_nor_the_exit_status() {
    let folder = Folder::new();
    for (arguments, code) in [
        ("solve shop.json -o plan.json", 0),
        ("check shop.json", 1),
        ("generate", 0),
        ("export shop.json", 0),
        ("completions bash", 0),
        ("check missing", 2),
    ] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let status = folder.command(arguments).stdout(writer.try_clone().unwrap()).stderr(writer).status().unwrap();
        assert_eq!(status.code(), Some(code), "{arguments}");
    }
    assert_eq!(folder.json("plan.json")["status"], "optimal");
}

#[test]
fn a_dash_is_standard_input_or_output() {
    let folder = Folder::new();
    let input = Stdio::from(fs::File::open(folder.path("shop.json")).unwrap());
    assert_eq!(Run::from(folder.command("solve - -o -").stdin(input).output().unwrap()).json()["status"], "optimal");
}

#[cfg(unix)]
mod unix {
    use std::io::Write;
    use std::process::Command;

    use super::*;

    #[test]
    fn devices_and_links_are_written_through() {
        let folder = Folder::new();
        assert_eq!(folder.run("solve grid-6.json -o /dev/stdout", 0).json()["status"], "optimal");
        folder.run("solve grid-6.json -o /dev/null", 0).says(&["optimal"]);
        folder.write("real.json", "old");
        std::os::unix::fs::symlink("real.json", folder.path("link.json")).unwrap();
        folder.run("import shop.json -o link.json", 0);
        assert_eq!(folder.json("real.json")["version"], 1);
        folder.refuse("import real.json -o link.json", "would overwrite this input");
    }

    #[test]
    #[cfg(target_os = "linux")]
    fn a_full_disk_is_an_error() {
        Folder::new().refuse("import shop.json -o /dev/full", "/dev/full: cannot write the file");
    }

    #[test]
    fn a_signal_writes_the_best_plan_so_far() {
        let folder = Folder::new();
        folder.run("generate uncapped --nodes 100 --partitions 1500 -o large.json", 0);
        for signal in ["INT", "TERM"] {
            let mut command =
                folder.command(&format!("solve - --minimize imbalance --time-limit 100 -o {signal}.json"));
            let mut child = command.stdin(Stdio::piped()).stdout(Stdio::null()).spawn().unwrap();
            // More than a pipe holds: once it is written, the command is reading, and its handler is in place.
            child.stdin.take().unwrap().write_all(folder.read("large.json").as_bytes()).unwrap();
            std::thread::sleep(std::time::Duration::from_millis(300));
            assert!(
                Command::new("sh").args(["-c", &format!("kill -{signal} {}", child.id())]).status().unwrap().success()
            );
            assert_eq!(child.wait().unwrap().code(), Some(0));
            assert_eq!(folder.json(&format!("{signal}.json"))["status"], "feasible");
            folder.run(&format!("check large.json {signal}.json"), 0);
        }
    }
}

#[test]
fn a_refused_export_keeps_the_old_model() {
    let folder = Folder::new();
    folder.run("generate --nodes 1000 --partitions 2000 -o large.json", 0);
    folder.write("model.mps", "old");
    folder.refuse("export large.json -o model.mps", "too large to export");
    assert_eq!(folder.read("model.mps"), "old");
}
