//! Files that release 0.1.0 wrote. They are never written again.

use std::collections::BTreeSet;

use quorate::formats::{json, plan_file::PlanFile, problem_file};
use quorate::models::open_ceilings;
use quorate::solver::linear::formula;
use quorate::{Certificate, Fit, Objective, Plan, Source};
use serde_json::{Value, json};

use crate::support::{Folder, shipped};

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

/// Without the space the metric has a limit, which the stored plan passes.
#[test]
fn a_certificate_is_still_confirmed_where_a_space_changed_the_meaning() {
    let folder = stored();
    folder.run("verify spaced.json spaced-plan.json spaced-certificate.json", 0).says(&["spaces around names count"]);
    folder.run("check spaced.json spaced-plan.json", 1).says(&["capacity"]);
}

/// The records of a file that has one on each line.
fn records(name: &str) -> Vec<Value> {
    shipped(&format!("tests/cli/stored/{name}")).lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn every_kind_of_stored_proof_is_still_confirmed() {
    let (folder, mut kinds) = (Folder::new(), BTreeSet::new());
    for record in records("certificates.jsonl") {
        ["problem", "plan", "certificate"]
            .into_iter()
            .for_each(|part| folder.write(part, record[part].as_str().unwrap()));
        let verification = folder.run("verify problem plan certificate --accept-weaker --json", 0).json();
        let mut expected = record["verification"].clone();
        if record["name"].as_str().unwrap().ends_with("clauses for imbalance") {
            let former = json!({"name": "imbalance", "value": 500, "bound": 500, "confirmed": 0});
            (expected["verdict"], expected["optimal"], expected["objectives"][4]) =
                ("weaker".into(), false.into(), former);
        }
        for key in ["verdict", "optimal", "infeasible", "objectives"] {
            assert_eq!(verification[key], expected[key], "{}", record["name"]);
        }
        let proofs = folder.json("certificate")["evidence"]["proofs"].as_array().unwrap().clone();
        let kind = |argument: &Value| {
            argument.as_str().or_else(|| Some(argument.as_object()?.keys().next()?)).map(String::from)
        };
        kinds.extend(proofs.iter().filter_map(|proof| kind(&proof["argument"])));
    }
    assert_eq!(Vec::from_iter(kinds), ["alone", "clauses", "counting", "misfit", "prices", "regions"]);
}

#[test]
fn a_plan_with_the_former_imbalance_opens_whole_and_says_so() {
    let (folder, records) = (Folder::new(), records("certificates.jsonl"));
    let record = records.iter().find(|record| record["name"].as_str().unwrap().ends_with("for imbalance")).unwrap();
    ["problem", "plan"].into_iter().for_each(|part| folder.write(part, record[part].as_str().unwrap()));
    let verdict = folder.run("check problem plan --json", 1).json();
    assert_eq!((&verdict["violations"], &verdict["notes"][0]), (&json!([]), &json!(Plan::FORMER_IMBALANCE)));
    let mut other = folder.json("plan");
    (other["objectives"][4]["value"], other["objectives"][4]["bound"]) = (77.into(), 77.into());
    folder.write("other", other);
    assert_eq!(folder.run("check problem other --json", 1).json()["violations"], json!([]));

    let problem = quorate::load_text(&folder.read("problem")).unwrap().problem;
    let read = |text: String| Plan::from_json(&problem, &Source::new("plan", text), Fit::Exact).unwrap();
    let again = read(read(folder.read("plan")).to_json(&problem));
    assert!(again.has_former_imbalance && again.value(Objective::Imbalance) == Some(500));
    assert_eq!(again.notes.iter().filter(|note| *note == Plan::FORMER_IMBALANCE).count(), 1);

    folder.run("solve problem --minimize imbalance -o new", 1);
    let mut new = folder.json("new");
    new["objectives"][2]["value"] = 1_000_000.into();
    folder.write("new", new);
    folder.run("check problem new", 1).says(&["the plan says 1000000"]);
}

/// A proof by clauses cites them by number, so any change to a formula would make some stored certificate fail.
/// If this fails, restore the encoding: `solver/src/linear/refutation.rs` says how to add another.
#[test]
fn the_formulas_that_stored_proofs_cite_never_change() {
    let mut records = records("formulas.jsonl");
    records.retain(|record| record["ceilings"]["imbalance"].is_null());
    assert!(records.len() >= 40);
    for record in records {
        let problem = quorate::load_text(&record["problem"].to_string()).unwrap().problem;
        let mut ceilings = open_ceilings(&problem, None);
        for (name, ceiling) in record["ceilings"].as_object().unwrap() {
            ceilings[name.parse::<Objective>().unwrap()] = ceiling.as_u64().unwrap();
        }
        let clauses = serde_json::to_vec(&formula(&problem, &ceilings).unwrap()).unwrap();
        assert_eq!(record["digest"], blake3::hash(&clauses).to_hex()[..16], "{record}");
    }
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
