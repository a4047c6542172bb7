//! Reported loads and move costs.

use serde_json::json;

use crate::gateway::{Replies, partition_id, replies};
use crate::replies::saved;
use crate::*;

/// The example cluster with one partition of the cart, and `changes` made under paths that end as given.
fn cluster(changes: &[(&str, &str, Value)]) -> Replies {
    let mut all = replies(1);
    for (end, key, value) in changes {
        let end = end.replace("CART", &partition_id(0)).replace("WEB", &partition_id(1));
        all.iter_mut().find(|(path, _)| path.ends_with(&end)).unwrap().1[key] = value.clone();
    }
    all
}

fn report(name: &str, value: u32) -> Value {
    json!([{"Name": name, "Value": value.to_string()}])
}

fn partition(imported: &Imported, service: &str) -> Value {
    part(&imported.description, "services", &format!("fabric:/Shop/{service}"))["partitions"][0].clone()
}

#[test]
fn each_secondary_has_its_own_load_and_a_new_one_their_mean() {
    let own = [("CART/$/GetReplicas/10/$/GetLoadInformation", "ReportedLoad", report("Disk", 91))];
    let imported = import(&saved(&cluster(&own)));
    assert_eq!(
        partition(&imported, "Cart"),
        json!({"id": partition_id(0), "load": {"Disk": 56}, "primaryLoad": {"Disk": 30}, "replicas": [
            {"node": "back1", "primary": true}, {"node": "back0", "load": {"Disk": 91}}, {"node": "back2", "load": {"Disk": 20}}]})
    );
    assert_eq!(imported.warnings, []);
    let shared = with_section("PlacementAndLoadBalancing", &[("UseSeparateSecondaryLoad", "false")]);
    let mut all = cluster(&own);
    all.insert("/$/GetClusterManifest".into(), json!({"Manifest": shared.text}));
    assert_eq!(partition(&import(&saved(&all)), "Cart"), partition(&import(&saved(&replies(1))), "Cart"));
}

#[test]
fn an_instance_does_not_get_the_load_of_the_one_that_reported_last() {
    let imported = import(&saved(&cluster(&[
        (
            "Shop~Web/$/GetDescription",
            "ServiceLoadMetrics",
            json!([{"Name": "Disk", "Weight": "High", "DefaultLoad": 1}]),
        ),
        ("WEB/$/GetReplicas/11/$/GetLoadInformation", "ReportedLoad", report("Disk", 30)),
    ])));
    assert_eq!(
        partition(&imported, "Web")["replicas"],
        json!([{"node": "front0", "load": {"Disk": 20}}, {"node": "front1", "load": {"Disk": 30}}])
    );
}

#[test]
fn sums_that_differ_from_a_nodes_own_are_pointed_out() {
    let reporting = |load: u32| {
        let metrics = json!([{"Name": "Disk", "NodeCapacity": "1000", "NodeLoad": load.to_string()}]);
        import(&saved(&cluster(&[("back1/$/GetLoadInformation", "NodeLoadMetricInformation", metrics)])))
    };
    assert_eq!((reporting(30).warnings, reporting(31).warnings), (vec![], vec![]));
    assert_warns(&reporting(700), "on 1 of 9 nodes; on `back1` they make 30, and the node reports 700");
}

#[test]
fn each_replica_gets_the_move_cost_that_it_reports() {
    let reporting = |primary, secondary| {
        let own = |index| format!("CART/$/GetReplicas/{index}/$/GetLoadInformation");
        cluster(&[
            ("CART/$/GetLoadInformation", "PrimaryLoadMetricReports", report("_MoveCost_", primary)),
            (&own(10), "ReportedLoad", report("_MoveCost_", secondary)),
            (&own(12), "ReportedLoad", report("_MoveCost_", secondary)),
        ])
    };
    for (level, expected) in
        [json!("zero"), json!("low"), json!("medium"), Value::Null, json!("very-high")].into_iter().enumerate()
    {
        let imported = import(&saved(&reporting(level as u32, level as u32)));
        assert_eq!((&partition(&imported, "Cart")["moveCost"], &imported.warnings[..]), (&expected, &[][..]));
    }
    let mut all = reporting(1, 2);
    let prices = with_section("PlacementAndLoadBalancing", &[("MoveCostMediumValue", "9")]);
    all.insert("/$/GetClusterManifest".into(), json!({"Manifest": prices.text}));
    let imported = import(&saved(&all));
    assert_eq!(partition(&imported, "Cart")["moveCost"], 9.0);
    for replica in partition(&imported, "Cart")["replicas"].as_array().unwrap() {
        assert_eq!(replica["moveCost"], if replica["primary"] == true { json!("low") } else { Value::Null });
    }
    assert_refused(&saved(&reporting(5, 1)), "a move cost from 0 to 4");
}
