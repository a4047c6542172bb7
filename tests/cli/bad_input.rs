use crate::support::Folder;

#[test]
fn a_fault_in_the_file_gets_file_line_and_cause() {
    let folder = Folder::new();
    let shop = folder.read("shop.json");
    for (old, new, cause) in [
        ("\"moveCost\"", "\"movCost\"", "did you mean `moveCost`?"),
        ("\"name\": \"node1\"", "\"name\": \"node0\"", "already used by nodes[0]"),
        ("\"node\": \"node8\"", "\"node\": \"node88\"", "did you mean `node8`?"),
        ("\"Cpu\": 40}", "\"Cpu\": -40}", "-40 is negative"),
        ("\"Cpu\": 400", "\"Cpu\": 4e30", "outside the range"),
        ("\"buffer\": 0.1", "\"buffer\": 0.1, \"overbooking\": 0.1", "both a buffer and overbooking"),
        ("\"version\": 1", "\"novelty\": true, \"version\": 2", "version 2 is newer"),
        ("HasSSD == true", "HasSSD == true and A == 1", "join comparisons with `&&`"),
        ("\"target\": 2", "\"target\": 2, \"partitions\": 4000000000", "limit of 4000000 partitions"),
    ] {
        let line = shop.lines().position(|line| line.contains(old)).expect(old) + 1;
        folder.write("bad.json", shop.replacen(old, new, 1));
        folder.refuse("check bad.json", &format!("error: bad.json:{line}:"));
        folder.refuse("solve bad.json -o plan.json", cause);
        assert!(!folder.path("plan.json").exists());
    }
}

#[test]
fn the_wrong_files_are_named() {
    let folder = Folder::new();
    folder.write("empty.json", " \n");
    folder.write("plan.json", r#"{"layout": [{"service": "fabric:/Shop/Kart", "partition": "0"}]}"#);
    folder.refuse("check missing.json", "missing.json: cannot read the file");
    folder.refuse("check .", ".: this folder holds none of Service Fabric");
    folder.refuse("check empty.json", "empty.json: the file is empty");
    folder.refuse("solve plan.json", "plan.json: this is a plan");
    folder.refuse("solve shop.json grid-6.json", "grid-6.json: this is a second problem");
    folder.refuse("check shop.json plan.json", "did you mean `fabric:/Shop/Cart`?");
    folder.refuse("solve shop.json --warm-start grid-6.json", "grid-6.json:1:1: this is not a plan");
}

#[test]
fn a_file_past_the_size_limit_is_not_read() {
    let folder = Folder::new();
    std::fs::File::create(folder.path("huge.json")).unwrap().set_len(quorate::formats::MAX_FILE_BYTES + 1).unwrap();
    folder.refuse("check huge.json", "huge.json: the file is larger than");
}

#[test]
fn bad_flags_are_usage_errors() {
    let folder = Folder::new();
    folder.refuse("solve shop.json --minimize peak,mov-cost", "did you mean `move-cost`?");
    folder.refuse("solve shop.json --max-move-cost 0.25", "one decimal");
    folder.refuse("solve shop.json --time-limit -1", "seconds from 0 up");
    folder.refuse("solve shop.json --time-limit NaN", "seconds from 0 up");
    folder.refuse("solve shop.json --threads 0", "from 1 to");
    folder.refuse("generate --partitions 4000000000", "1 to 2000000 partitions");
    folder.run("solve grid-6.json --time-limit inf", 0);
}

#[test]
fn a_plan_may_have_its_numbers_as_text() {
    let folder = Folder::new();
    folder.run("solve shop.json --max-move-cost 7 -o plan.json", 0);
    let plan = folder.read("plan.json");
    folder.write("plan.json", plan.replace(": 2.1", ": \"2.1\"").replace(": 7,", ": \"2\","));
    folder.run("check shop.json plan.json", 1).says(&["the moves cost 2.1; the budget is 2"]);
}

#[test]
fn a_bad_timestamp_is_pointed_out_and_stops_only_what_needs_it() {
    let folder = Folder::new();
    let configuration = r#"{"multiCluster": {"configuration": {"clusters": [], "timestamp": "01/02/2026"}},"#;
    folder.write("late.json", folder.read("shop.json").replacen('{', configuration, 1));
    let warning = "late.json:1:66: multiCluster.configuration.timestamp: `01/02/2026` is not a time";
    assert!(folder.run("solve late.json", 0).stderr.contains(warning));
    folder.refuse("multicluster status late.json", "error: multiCluster.configuration.timestamp");
}
