//! `admit`.

use quorate::models::ServiceId;
use quorate::models::description::Partitions;
use quorate::{Newcomers, Objective};
use serde_json::json;

use crate::clusters::{diagonal, folder, new, running};
use crate::exhaustive::{legal_layouts, optimum};
use crate::tiny::Case;

#[test]
fn the_plan_with_the_newcomers_is_that_of_exhaustive_search() {
    let mut compared = 0;
    for mut case in Case::many(100) {
        let new = case.seed as usize % case.description.services.len();
        let partitions = &mut case.description.services[new].partitions;
        *partitions = Partitions::Count(partitions.count() as _);
        let newcomers = Newcomers { problem: case.problem(), services: vec![ServiceId::new(new)] };
        let Some(all) = legal_layouts(&newcomers.problem, case.budget) else { continue };
        let plan = quorate::admit(&newcomers, &case.options()).unwrap_or_else(|error| panic!("{error}\n{case}")).plan;
        let found = plan.layout.is_some().then(|| plan.objectives.iter().map(|measured| measured.value).collect());
        assert_eq!(found, optimum(&all, &Objective::order(&newcomers.problem, &case.minimize)), "{case}");
        compared += 1;
    }
    assert!(compared > 0);
}

#[test]
fn the_two_answers_are_independent() {
    let folder = folder(diagonal(2, 10), &[running("Old", 4, &[&[0], &[1]])]);
    for (service, code, admitted, placeable, cost) in [
        (new("Fits", 2, 6, 1), 0, true, true, 0),
        (new("NeedsAMove", 1, 9, 1), 0, true, true, 1),
        (new("TooLarge", 1, 11, 1), 1, true, false, 0),
        (new("TooMuch", 1, 1, 13), 1, false, false, 0),
    ] {
        folder.write("new.json", &service);
        let answer = folder.run("admit p.json new.json --json", code).json();
        let found = json!([answer["admitted"], answer["placeable"], answer["moveCost"], answer["causes"].is_null()]);
        assert_eq!(found, json!([admitted, placeable, cost, placeable]), "{service}");
    }
}

#[test]
fn the_buffer_and_reservations_are_held_back_as_service_fabric_does() {
    let folder = folder(json!([]), &[]);
    let remaining = |services: serde_json::Value| {
        let reserved = json!({"name": "Other", "minimumNodes": 2, "metrics": [{"name": "Memory", "reservation": 50}]});
        let problem = json!({"version": 1, "metrics": [{"name": "Memory", "buffer": 0.07}], "nodes": diagonal(2, 500),
                             "applications": [reserved], "services": services});
        folder.write("p.json", problem);
        folder.run("admit p.json New --json", 0).json()["metrics"][0]["remaining"].clone()
    };
    assert_eq!(remaining(json!([new("New", 1, 1, 1)])), 1000 - 100);
    assert_eq!(remaining(json!([new("New", 1, 1, 1), running("Old", 20, &[&[0]])])), 929 - 20 - 100);
}

#[test]
fn services_come_by_name_in_lists_and_from_manifests() {
    let folder = folder(diagonal(5, 10), &[running("Old", 1, &[&[0]]), new("Next", 1, 1, 1)]);
    folder.write("list.json", format!("// two more\n{}", json!([new("A", 1, 1, 1), new("B", 1, 1, 1)])));
    folder.write("more.json", json!({"services": [new("C", 1, 1, 1)]}));
    folder.run("admit p.json Next list.json more.json", 0).says(&["New: Next, A, B and C", "Placeable: yes"]);
    let manifest = "datasets/service-fabric/shop/Shop/ApplicationPackageRoot/ApplicationManifest.xml";
    let manifest = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join(manifest);
    let output = folder.command("admit p.json --json").arg(manifest).output().unwrap();
    assert!(crate::support::Run::from(output).json()["services"][0].as_str().unwrap().starts_with("fabric:/Shop"));
    folder.refuse("admit p.json Old", "is running already");
    folder.refuse("admit p.json Nxt", "did you mean `Next`?");
    folder.refuse("admit p.json list.json list.json", "is already used");
}
