//! What `solve` says when it cannot place everything.

use serde_json::json;

use crate::clusters::{diagonal, each, folder, new, nodes, running, solve};
use crate::support::Folder;

#[test]
fn too_few_nodes_is_one_cause_for_all_partitions_and_the_added_nodes_do_help() {
    let services = [new("Feed", 7, 0, 2000)];
    let (run, plan) = solve(&folder(diagonal(4, 10), &services), "", 1);
    run.says(&["Each of 2000 partitions of Feed can place only 4 of 7", "add 3 nodes like m0", "target of Feed to 4"]);
    assert_eq!(plan["causes"].as_array().unwrap().len(), 1);
    let cause = &plan["causes"][0];
    assert_eq!(each(&cause["rules"], "rule"), ["target", "one-per-node"]);
    assert_eq!(cause["shortfall"], json!({"of": "replicas", "needed": 7, "available": 4}));
    let grown = [&diagonal(4, 10), &cause["remedies"][0]["addNodes"]].map(|list| list.as_array().unwrap().clone());
    assert!(solve(&folder(grown.concat().into(), &services), "", 0).1["causes"].is_null());
}

#[test]
fn each_reason_names_its_own_nodes() {
    let (mut cluster, mut service) = (diagonal(3, 10), new("Edge", 1, 1, 1));
    cluster[2]["state"] = "down".into();
    (service["constraint"], service["blockedNodes"]) = ("NodeName != m0".into(), json!(["m1"]));
    let (run, plan) = solve(&folder(cluster, &[service]), "", 1);
    let rules = plan["causes"][0]["rules"].as_array().unwrap();
    let named: Vec<_> = rules[1..].iter().map(|rule| json!([rule["reason"], rule["nodes"]])).collect();
    assert_eq!(json!(named), json!([["constraint", ["m0"]], ["blocked", ["m1"]], ["down", ["m2"]]]));
    run.says(&["take m1 off the block list of Edge", "bring m2 back up"]);
}

#[test]
fn the_clusters_constraint_is_named_as_such() {
    let folder = Folder::new();
    let write = |constraint: &str| {
        let services = [new("Web", 2, 1, 1), new("fabric:/System/Naming", 2, 1, 1)];
        let settings = json!({"constraint": constraint});
        folder.write(
            "p.json",
            json!({"version": 1, "settings": settings, "nodes": diagonal(2, 10), "services": services}),
        );
    };
    write("NodeName != m0");
    let (run, plan) = solve(&folder, "", 1);
    assert_eq!(
        (&plan["causes"][0]["services"], &plan["causes"][0]["rules"][1]["reason"]),
        (&json!(["Web"]), &json!("cluster-constraint"))
    );
    run.says(&["1 node fails the cluster's constraint `NodeName != m0`: m0"]);
    folder.run("why p.json --service Web", 0).says(&["m0: fails the cluster's constraint"]);
    write("NodeName != m0 &&");
    folder.refuse("solve p.json", "settings.constraint: a name or a value is missing");
}

#[test]
fn near_misses_are_pointed_out() {
    for (constraint, hint) in [
        ("Gpu == yes", "2 nodes have `Gpu` = `Yes`, which is not `yes`: letter case matters"),
        ("Gpuu == Yes", "no node has the property `Gpuu`; did you mean `Gpu`?"),
        ("Gpu > 2", "which this operator cannot compare with `2`"),
        ("Gpu == No", "its values are `Yes`"),
    ] {
        let (mut cluster, mut service) = (diagonal(2, 10), new("Train", 1, 1, 1));
        (0..2).for_each(|node| cluster[node]["properties"] = json!({"Gpu": "Yes"}));
        service["constraint"] = constraint.into();
        solve(&folder(cluster, &[service]), "", 1).0.says(&[hint]);
    }
}

#[test]
fn a_small_domain_limits_max_difference_and_quorum_safe_helps() {
    let cells = [(0, 0), (1, 1), (1, 2), (1, 3), (2, 4), (2, 5), (2, 6), (3, 7), (3, 8), (3, 9)];
    let (run, plan) = solve(&folder(nodes(&cells, 10), &[new("Wide", 8, 1, 1)]), "", 1);
    assert_eq!(each(&plan["causes"][0]["rules"], "rule"), ["target", "one-per-node", "fault-domain"]);
    run.says(&["only 7 of 8", "1 in fd:/rack0", "add 1 node like m0, in fault domain fd:/rack0", "rule quorum-safe"]);
}

#[test]
fn capacity_is_summed_over_the_domain_that_must_take_a_replica_of_each() {
    let cluster = nodes(&[(0, 0), (1, 1), (1, 2), (1, 3)], 10);
    let (run, plan) = solve(&folder(cluster, &[new("Pairs", 2, 4, 3)]), "", 1);
    assert_eq!(
        plan["causes"][0]["shortfall"],
        json!({"of": "load", "metric": "Memory", "needed": 12, "available": 10})
    );
    run.says(&["2 of Memory is lacking on m0 in fault domain fd:/rack0", "capacity of Memory by 2 on m0"]);
}

#[test]
fn a_packing_that_no_sum_refutes_is_narrowed_to_its_partitions() {
    let services = [new("A", 1, 6, 1), new("Tiny", 1, 1, 1), new("B", 1, 6, 1), new("C", 1, 6, 1)];
    let (run, plan) = solve(&folder(diagonal(2, 10), &services), "", 1);
    let cause = &plan["causes"][0];
    assert_eq!((&cause["services"], &cause["rules"][1]["nodes"]), (&json!(["A", "B", "C"]), &json!(["m0", "m1"])));
    run.says(&["A, B and C cannot all be placed in full"]);
}

#[test]
fn the_budget_is_named_only_where_it_binds() {
    let mut cluster = diagonal(3, 10);
    cluster[0]["state"] = "draining".into();
    let (run, plan) = solve(&folder(cluster.clone(), &[running("Jobs", 1, &[&[0], &[0]])]), "--max-move-cost 1", 1);
    assert_eq!(each(&plan["causes"][0]["rules"], "rule"), ["survival", "eligibility", "budget"]);
    run.says(&["raise --max-move-cost to 2", "--best-effort"]);
    let (run, plan) = solve(&folder(cluster, &[running("All", 1, &[&[0, 1, 2]])]), "--max-move-cost 0", 1);
    assert_eq!(each(&plan["causes"][0]["rules"], "rule"), ["survival", "eligibility", "one-per-node"]);
    run.says(&["it needs 3 nodes and may use only 2", "keep m0"]);
}

#[test]
fn what_is_not_proved_is_no_cause() {
    let folder = folder(diagonal(3, 10), &[new("Late", 2, 1, 1)]);
    let run = folder.run("solve p.json --time-limit 0 -o plan.json", 1);
    assert!(folder.json("plan.json")["causes"].is_null());
    run.says(&["no proof for 2 unplaced replicas"]);
}

#[test]
fn a_replica_that_sets_the_peak_alone_is_named() {
    let services = [running("Hot", 8, &[&[0]]), running("Cold", 1, &[&[1]])];
    solve(&folder(diagonal(2, 10), &services), "--minimize peak", 0).0.says(&["Hot alone sets the peak", "split"]);
    let services = [running("Warm", 4, &[&[0], &[0], &[1]])];
    assert!(solve(&folder(diagonal(2, 10), &services), "--minimize peak", 0).1["notes"].is_null());
}

/// The flags of the remedy that adds nodes, which must place every replica.
#[track_caller]
fn flags_that_add_nodes(folder: &Folder) -> String {
    let (run, plan) = solve(folder, "", 1);
    let words = plan["causes"][0]["remedies"][0]["flags"].as_array().unwrap().iter().map(|word| word.as_str().unwrap());
    let flags = shlex::try_join(words).unwrap();
    run.says(&[&flags]);
    solve(folder, &flags, 0);
    flags
}

#[test]
fn nodes_are_added_where_they_help_with_the_flag_that_does_it() {
    let cluster = |racks: u32, useless: &[u32]| {
        let mut all = nodes(&Vec::from_iter((0..3 * racks).map(|index| (index / 3, index % 3))), 4);
        useless
            .iter()
            .flat_map(|rack| 3 * rack..3 * rack + 3)
            .for_each(|node| all[node as usize]["capacities"]["Memory"] = 0.into());
        all
    };
    let spread = |target| {
        let mut service = new("Web", target, 1, 1);
        service["domainRule"] = "max-difference".into();
        [service]
    };
    assert_eq!(flags_that_add_nodes(&folder(cluster(3, &[2]), &spread(9))), "--add-nodes 3@fd:/rack2");
    let two = flags_that_add_nodes(&folder(cluster(4, &[1, 3]), &spread(4)));
    assert_eq!(two, "--add-nodes 1@fd:/rack1 --add-nodes 1@fd:/rack3");
}

#[test]
fn a_type_that_has_no_node_yet_is_tried() {
    let (folder, mut service) = (Folder::new(), new("Train", 2, 1, 1));
    service["constraint"] = "Gpu == true".into();
    let types = json!([{"name": "Plain"}, {"name": "With Gpu", "properties": {"Gpu": true}}]);
    let nodes = json!([{"name": "m0", "type": "Plain"}]);
    folder.write("p.json", json!({"version": 1, "nodeTypes": types, "nodes": nodes, "services": [service]}));
    assert_eq!(flags_that_add_nodes(&folder), "--add-nodes 'With Gpu=2'");
}
