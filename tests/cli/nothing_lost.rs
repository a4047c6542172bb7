use std::fs;
use std::process::Stdio;

use crate::support::{Folder, Run};

/// Each way to write a file, with `OUT` for it.
const WRITERS: [&str; 17] = [
    "solve shop.json -o OUT",
    "solve shop.json --report OUT",
    "solve shop.json --certificate OUT",
    "import shop.json -o OUT",
    "export shop.json -o OUT",
    "schedule shop.json plan.json -o OUT",
    "resilience shop.json -o OUT",
    "report shop.json -o OUT",
    "advance shop.json plan.json -o OUT",
    "bench shop.json --no-cache --scheduler first-fit -o OUT",
    "bench shop.json --no-cache --scheduler first-fit --csv OUT",
    "bench shop.json --no-cache --scheduler first-fit --html OUT",
    "multicluster plan regions.json --to west,east,south -o OUT",
    "multicluster plan regions.json --to west,east,south --write-problem OUT",
    "multicluster plan regions.json --to west,east,south --write-plan OUT",
    "generate -o OUT",
    "schema plan -o OUT",
];

fn prepared() -> Folder {
    let folder = Folder::new();
    folder.write("regions.json", include_str!("../../datasets/multi-cluster/three-regions.json"));
    folder.run("solve shop.json -o plan.json", 0);
    folder
}

fn make_read_only(folder: &Folder, name: &str) {
    let mut permissions = fs::metadata(folder.path(name)).unwrap().permissions();
    permissions.set_readonly(true);
    fs::set_permissions(folder.path(name), permissions).unwrap();
}

#[test]
fn an_output_may_not_name_an_input() {
    let folder = prepared();
    for input in ["shop.json", "plan.json", "regions.json"] {
        let (before, twin) = (folder.read(input), format!("twin-{input}"));
        fs::hard_link(folder.path(input), folder.path(&twin)).unwrap();
        for writer in WRITERS.iter().filter(|writer| writer.contains(input)) {
            folder.refuse(&writer.replace("OUT", &format!("./{input}")), "would overwrite this input");
            folder.refuse(&writer.replace("OUT", &twin), "would overwrite this input");
        }
        assert_eq!(folder.read(input), before);
    }
}

#[test]
fn an_output_may_not_name_the_file_behind_standard_input() {
    let folder = Folder::new();
    let input = fs::File::open(folder.path("shop.json")).unwrap();
    let run = Run::from(folder.command("solve - -o shop.json").stdin(input).output().unwrap());
    assert!(run.code == Some(2) && run.stderr.contains("would overwrite this input"), "{}", run.stderr);
}

#[test]
fn an_output_may_not_name_a_service_manifest() {
    let folder = Folder::new();
    let application =
        include_str!("../../datasets/service-fabric/shop/Shop/ApplicationPackageRoot/ApplicationManifest.xml");
    folder.write("ApplicationManifest.xml", application);
    folder.write("ServiceManifest.xml", "\u{feff}<!-- Cart -->\n<ServiceManifest Name=\"CartPkg\"/>");
    folder.refuse("import shop.json ApplicationManifest.xml -o ServiceManifest.xml", "would overwrite this input");
}

#[test]
fn an_output_that_cannot_be_written_is_refused_before_the_problem_is_read() {
    let folder = prepared();
    fs::create_dir(folder.path("locked")).unwrap();
    ["kept.json", "shop.json", "regions.json"].into_iter().for_each(|name| folder.write(name, "no problem"));
    ["kept.json", "locked"].into_iter().for_each(|name| make_read_only(&folder, name));
    // An administrator may write to a read-only folder.
    let is_locked = fs::write(folder.path("locked/probe"), "").is_err();
    for writer in WRITERS {
        folder.refuse(&writer.replace("OUT", "nowhere/out.json"), "out.json: cannot write the file");
        folder.refuse(&writer.replace("OUT", "locked"), "it is a folder");
        folder.refuse(&writer.replace("OUT", "kept.json"), "it is read-only");
        if is_locked {
            folder.refuse(&writer.replace("OUT", "locked/out.json"), "out.json: cannot write the file");
        }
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
fn a_closed_pipe_keeps_no_file_from_being_written() {
    let folder = prepared();
    for (index, arguments) in WRITERS.iter().enumerate() {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let mut command = folder.command(&arguments.replace("OUT", &index.to_string()));
        let status = command.stdout(writer.try_clone().unwrap()).stderr(writer).status().unwrap();
        assert!(matches!(status.code(), Some(0 | 1)) && folder.read(&index.to_string()).len() > 50, "{arguments}");
    }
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
    fn a_disk_that_fills_leaves_each_old_file_and_no_other() {
        let folder = prepared();
        folder.write("out", "old");
        let entries = || fs::read_dir(folder.path("")).unwrap().count();
        let before = entries();
        for writer in WRITERS {
            let run = folder.run_limited("-f 0", &writer.replace("OUT", "out"));
            assert!(
                run.code == Some(2) && run.stderr.contains("out: cannot write the file"),
                "{writer}: {}",
                run.stderr
            );
            assert_eq!((folder.read("out"), entries()), ("old".into(), before), "{writer}");
        }
    }

    #[test]
    fn two_outputs_may_not_meet_through_a_link() {
        let folder = prepared();
        std::os::unix::fs::symlink("new", folder.path("link")).unwrap();
        std::os::unix::fs::symlink(".", folder.path("here")).unwrap();
        for arguments in [
            "solve shop.json -o link --report new",
            "solve shop.json --report here/new --certificate new",
            "bench shop.json --csv link --html here/new",
            "multicluster plan regions.json --to west -o link --write-plan here/new",
        ] {
            folder.refuse(arguments, "two outputs name the same file");
        }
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
