//! Files that release 0.1.0 wrote. They are never written again.

use quorate::formats::{json, plan_file::PlanFile, problem_file};
use quorate::{Certificate, Source};
use serde_json::Value;

use crate::support::Folder;

fn stored() -> Folder {
    let folder = Folder::new();
    for entry in std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cli/stored")).unwrap() {
        let entry = entry.unwrap();
        std::fs::copy(entry.path(), folder.path(entry.file_name())).unwrap();
    }
    folder
}

#[test]
fn every_field_is_still_read() {
    let folder = stored();
    let source = |name: &str| Source::read(&folder.path(name)).unwrap();
    let assert_whole = |name: &str, again: &[u8]| {
        assert_eq!(serde_json::from_slice::<Value>(again).unwrap(), folder.json(name), "{name}");
    };
    for name in ["shop.json", "every-field.json", "affinity.json"] {
        assert_whole(
            name,
            problem_file::to_string(&problem_file::read(&source(name)).unwrap().0.description).as_bytes(),
        );
    }
    for name in ["shop-plan.json", "every-field-plan.json", "affinity-plan.json"] {
        assert_whole(name, json::to_string(&json::read_versioned::<PlanFile>(&source(name)).unwrap(), 1).as_bytes());
    }
    for name in ["shop-certificate.json", "affinity-certificate.json"] {
        let mut again = Vec::new();
        Certificate::from_json(&source(name)).unwrap().write_json(&mut again).unwrap();
        assert_whole(name, &again);
    }
}

#[test]
fn plans_still_fit_and_certificates_still_prove() {
    let folder = stored();
    folder.run("check shop.json shop-plan.json", 0);
    folder.run("report every-field.json every-field-plan.json", 0);
    folder.run("verify shop.json shop-plan.json shop-certificate.json", 0);
    // Its lemmas cite clauses by number, so it also holds the encoder to its order.
    folder.run("verify affinity.json affinity-plan.json affinity-certificate.json", 0).says(&["(proof: clauses)"]);
}

#[test]
fn a_plan_still_fits_a_problem_with_spaces_around_its_names() {
    let folder = stored();
    folder.run("advance padded.json padded-plan.json", 0).says(&["\"Store\""]);
    folder.run("verify padded.json padded-plan.json padded-certificate.json", 0);
    folder.write("changed.json", folder.read("padded.json").replace(": 6", ": 5"));
    folder.refuse("advance changed.json padded-plan.json", "made for a different problem");
}

/// Only other programs read a schedule, so what they find in it must stay.
#[test]
fn a_schedule_keeps_its_form() {
    let folder = stored();
    let parts = |schedule: Value| {
        let steps = schedule["waves"].as_array().unwrap().iter().flat_map(|wave| wave.as_array().unwrap());
        let mut steps: Vec<String> = steps.map(Value::to_string).collect();
        steps.sort();
        (schedule["version"].clone(), schedule["extraCost"].clone(), steps)
    };
    let today = folder.run("schedule shop.json shop-plan.json", 0).json();
    assert_eq!(parts(today), parts(folder.json("shop-schedule.json")));
}
