use crate::support::Folder;

#[test]
fn the_schemas_know_every_key_that_is_written() {
    let folder = Folder::new();
    folder.run("solve shop.json --max-move-cost 99 --drain node8 -o plan.json", 0);
    for (kind, file) in [("problem", "shop.json"), ("plan", "plan.json")] {
        let schema = folder.run(&format!("schema {kind}"), 0).json();
        for key in folder.json(file).as_object().unwrap().keys() {
            assert!(schema["properties"][key]["description"].is_string(), "{kind}: {key}");
        }
    }
    assert_eq!(folder.run("schema", 0).json()["required"], serde_json::json!(["version", "nodes", "services"]));
}

#[test]
fn import_tidies_a_problem_file_and_says_its_size() {
    let folder = Folder::new();
    folder.run("import shop.json -o once.json", 0).says(&["9 nodes (1 draining), 5 services, 6 partitions"]);
    assert_eq!(folder.run("import once.json", 0).stdout, folder.read("once.json"));
}

#[test]
fn export_takes_its_format_from_the_flag_or_the_extension() {
    let folder = Folder::new();
    folder.run("export grid-6.json", 0).says(&["ROWS", "ENDATA"]);
    folder.run("export grid-6.json --format cnf", 0).says(&["p cnf "]);
    folder.run("export grid-6.json -o model.LP", 0);
    assert_eq!(folder.read("model.LP"), folder.run("export grid-6.json --format lp", 0).stdout);
}
