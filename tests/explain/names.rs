//! Spaces around names, and near misses, in the commands.

use quorate::Problem;
use serde_json::{Value, json};

use crate::clusters::{diagonal, folder, new, running, solve};
use crate::tiny::Case;

/// Puts spaces of several kinds around each name in `value`, which is a problem or a layout.
fn pad(value: &mut Value, rng: &mut fastrand::Rng) {
    fn padded(name: &str, rng: &mut fastrand::Rng) -> String {
        let [before, after] = [(); 2].map(|()| ["", " ", "\t", "\u{a0}", "  "][rng.usize(..5)]);
        format!("{before}{name}{after}")
    }
    match value {
        Value::String(name) => *name = padded(name, rng),
        Value::Array(items) => items.iter_mut().for_each(|item| pad(item, rng)),
        Value::Object(fields) => {
            const FIXED: [&str; 9] =
                ["kind", "state", "weight", "constraint", "moveCost", "domainRule", "settings", "timestamp", "values"];
            for (key, field) in fields.iter_mut().filter(|(key, _)| !FIXED.contains(&key.as_str())) {
                if key != "properties" {
                    pad(field, rng);
                }
                if let (
                    "load" | "primaryLoad" | "capacities" | "softLimits" | "excess" | "properties",
                    Value::Object(map),
                ) = (key.as_str(), field)
                {
                    *map = std::mem::take(map).into_iter().map(|(name, own)| (padded(&name, rng), own)).collect();
                }
            }
        }
        _ => {}
    }
}

#[test]
fn a_problem_with_spaces_around_every_name_is_the_clean_one() {
    for case in Case::many(300) {
        let mut written = serde_json::to_value(&case.description).unwrap();
        let clean = written.clone();
        pad(&mut written, &mut fastrand::Rng::with_seed(case.seed));
        let problem = Problem::new(serde_json::from_value::<quorate::Description>(written).unwrap()).unwrap();
        assert_eq!(serde_json::to_value(&*problem.description).unwrap(), clean, "{case}");
    }
}

#[test]
fn spaces_do_not_count_in_plans_and_flags() {
    let folder = folder(diagonal(3, 10), &[running("Api", 4, &[&[0, 1]]), new("Next", 1, 1, 1)]);
    let (_, plan) = solve(&folder, "--drain ' m0 ' --down 'fd: /rack1 , ud: u1'", 1);
    assert_eq!(plan["whatIf"], json!({"down": ["m1"], "drain": ["m0"]}));
    let (_, mut plan) = solve(&folder, "--drain m0", 0);
    pad(&mut plan["layout"], &mut fastrand::Rng::with_seed(1));
    folder.write("padded.json", &plan);
    folder.run("check p.json padded.json", 0);
    let kept = folder.run("solve p.json --drain m0 --warm-start padded.json --time-limit 0 --json", 0).json();
    assert_eq!(kept["layout"], folder.json("plan.json")["layout"]);
    folder.run("why p.json padded.json --service ' Api' --partition '0 ' --node ' m2 '", 0).says(&["m2: holds"]);
    folder.run("admit p.json 'Next '", 0);
}

#[test]
fn a_newcomers_metric_is_not_unlimited_in_silence() {
    let folder = folder(diagonal(2, 10), &[running("Old", 1, &[&[0]])]);
    let newcomer = |metric: &str| json!({"name": "New", "kind": "stateless", "target": 1, "load": {metric: 99}});
    folder.write("new.json", newcomer("Memory "));
    folder.run("admit p.json new.json", 1).says(&["Admitted: no"]);
    folder.write("new.json", newcomer("Memroy"));
    let run = folder.run("admit p.json new.json", 0);
    run.says(&["Memroy 99 unlimited no node has a capacity for it; did you mean `Memory`?"]);
    assert!(run.stderr.starts_with("warning: new.json: `New`: no node has a capacity for `Memroy`"), "{}", run.stderr);
    assert_eq!(folder.run("admit p.json new.json --json", 0).json()["metrics"][0]["resembles"], "Memory");
}

#[test]
fn the_hint_for_a_negative_test_names_the_nodes_that_lack_the_property() {
    let (mut cluster, mut service) = (diagonal(3, 10), new("Web", 1, 1, 1));
    (cluster[2]["properties"], service["constraint"]) = (json!({"Special": true}), "Special != true".into());
    solve(&folder(cluster, &[service]), "", 1).0.says(&["Near miss: 2 nodes have no `Special` (such as m0)"]);
}

#[test]
fn ordinary_clusters_draw_no_warning() {
    for example in crate::support::examples() {
        let loaded = quorate::load([&example]);
        assert!(loaded.as_ref().map_or(true, |loaded| loaded.warnings.is_empty()), "{:?}", loaded.unwrap().warnings);
    }
    for family in quorate::Family::ALL {
        let problem = Problem::new(quorate::generate(family, 60, 300, 1).unwrap()).unwrap();
        assert_eq!(problem.doubts(), [], "{family:?}");
    }
}
