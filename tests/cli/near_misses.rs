//! Flags that would give an answer to another question than was meant.

use serde_json::json;

use crate::support::Folder;

#[test]
fn peak_is_refused_without_capacities() {
    let folder = Folder::new();
    let service = json!({"name": "s", "kind": "stateless", "target": 1, "load": {"Cpu": 1}});
    folder.write("p.json", json!({"version": 1, "nodes": [{"name": "a"}], "services": [service]}));
    folder.refuse("solve p.json --minimize peak", "`peak` needs capacities");
    for command in ["batch p.json -o plans", "bench p.json"] {
        let run = crate::support::Run::from(folder.command(&format!("{command} --minimize peak")).output().unwrap());
        assert!(run.code != Some(0) && (run.stdout + &run.stderr).contains("`peak` needs capacities"), "{command}");
    }
}

#[test]
fn a_what_if_names_only_real_changes() {
    let folder = Folder::new();
    folder.refuse("solve shop.json --add-nodes 1@fd:/Rack0", "did you mean `fd:/rack0`?");
    let plan = folder.run("solve shop.json --add-nodes ' Standard = 1 @ fd:/rack0 ' --json", 0).json();
    assert_eq!(plan["whatIf"]["addNodes"][0]["faultDomain"], "fd:/rack0");
    let down =
        folder.json("grid-8.json")["nodes"].as_array().unwrap().iter().find(|node| node["state"] == "down").cloned();
    let plan = folder.run(&format!("solve grid-8.json --down {} --json", down.unwrap()["name"]), 0).json();
    assert!(plan["whatIf"].is_null());
}
