//! `--help`, the manual pages and the completions.

use serde_json::json;

use crate::support::{Folder, Run, shipped};

/// The words that name each command, with its help.
fn list_commands() -> Vec<(String, String)> {
    let (folder, mut pending, mut commands) = (Folder::new(), vec![String::new()], Vec::new());
    while let Some(command) = pending.pop() {
        let help = folder.run(&format!("{command} --help"), 0).stdout;
        let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1).take_while(|line| !line.is_empty());
        let names = listed.filter(|line| !line.starts_with("   ")).filter_map(|line| line.split_whitespace().next());
        pending.extend(names.filter(|&name| name != "help").map(|name| format!("{command} {name}")));
        commands.push((command, help));
    }
    assert!(commands.len() > 20);
    commands
}

/// A folder with a file for each name that the examples use.
fn furnish() -> Folder {
    let folder = Folder::new();
    let mut cluster = folder.json("shop.json");
    cluster["services"][0]["partitions"].as_array_mut().unwrap().push(json!({"id": "2"}));
    ["cluster.json", "fleet/a.json", "problems/a.json"].iter().for_each(|name| folder.write(name, &cluster));
    folder.run("solve cluster.json -o plan.json", 0);
    folder.write("search.json", json!({"name": "search", "kind": "stateless", "target": 1}));
    folder.write("outages.json", json!({"scenarios": [{"name": "rack", "down": "fd:/rack1"}]}));
    folder.write("scheduler.py", shipped("examples/scheduler.py"));
    folder.write("regions.json", shipped("datasets/multi-cluster/three-regions.json"));
    for name in ["channel.json", "silos.json"] {
        folder.write(name, shipped(&format!("datasets/multi-cluster/{name}")));
    }
    for (name, kind) in [("model", "model"), ("assignment", "assignment"), ("solution", "assignment")] {
        let text = shipped(&format!("datasets/reassignment/{kind}_small.txt"));
        [format!("{name}.txt"), format!("instances/{name}_a.txt")].iter().for_each(|name| folder.write(name, &text));
    }
    let fabric = |path: &str| shipped(&format!("datasets/service-fabric/{path}"));
    folder.write("ClusterManifest.xml", fabric("ClusterManifest.xml").replace("\"back", "\"node"));
    folder.write("ApplicationManifest.xml", fabric("shop/Shop/ApplicationPackageRoot/ApplicationManifest.xml"));
    folder.write("Cloud.xml", fabric("shop/Shop/ApplicationParameters/Cloud.xml").replace(":/Shop", ":/Store"));
    for name in ["Cart", "Web"] {
        let manifest = fabric(&format!("shop/{name}/PackageRoot/ServiceManifest.xml"));
        folder.write(&format!("{name}Pkg/ServiceManifest.xml"), manifest);
    }
    folder
}

fn run_examples(command: &str, help: &str) {
    let (_, examples) = help.split_once("\nExample").unwrap_or_else(|| panic!("quorate{command} has no example"));
    let examples = examples.replace("\\\n", " ").replace("$SLURM_ARRAY_TASK_ID", "0");
    let calls: Vec<_> = examples.lines().filter_map(|line| line.strip_prefix("  quorate ")).collect();
    assert!(calls.iter().any(|call| call.starts_with(command.trim())), "quorate{command} has no example of itself");
    let folder = furnish();
    for call in calls.iter().map(|call| call.split('|').next().unwrap()) {
        // `capture` would call on the cluster that its example names.
        if call.starts_with("capture") || (cfg!(windows) && ["python3", "=cp "].iter().any(|word| call.contains(word)))
        {
            folder.run(&format!("{call} --help"), 0);
            continue;
        }
        let run = Run::from(folder.command(call).output().unwrap());
        assert!(matches!(run.code, Some(0 | 1)), "quorate {call}\n{}{}", run.stdout, run.stderr);
    }
}

#[test]
fn every_command_has_examples_that_give_an_answer() {
    std::thread::scope(|scope| {
        for (command, help) in list_commands() {
            scope.spawn(move || run_examples(&command, &help));
        }
    });
}

#[test]
fn every_command_has_a_manual_page_with_its_examples() {
    let folder = Folder::new();
    folder.run("man", 0).says(&[".TH quorate 1"]);
    folder.run("man -o man", 0);
    for (command, _) in list_commands() {
        assert!(folder.read(&format!("man/quorate{}.1", command.replace(' ', "-"))).contains("Example"));
    }
    assert!(folder.read("man/quorate-solve.1").contains(r"max\-move\-cost"));
}

#[test]
fn completions_cover_the_flags() {
    for shell in ["bash", "zsh", "fish", "powershell", "elvish"] {
        Folder::new().run(&format!("completions {shell}"), 0).says(&["max-move-cost"]);
    }
}

#[test]
fn no_color_turns_colour_off() {
    let folder = Folder::new();
    for arguments in ["--help", "solve --no-such-flag", "solve missing.json"] {
        let is_coloured = |no_color: &str| {
            let output = folder.command(arguments).env("CLICOLOR_FORCE", "1").env("NO_COLOR", no_color).output();
            let run = Run::from(output.unwrap());
            (run.stdout + &run.stderr).contains('\x1b')
        };
        assert_eq!((is_coloured(""), is_coloured("1")), (true, false), "{arguments}");
    }
}
