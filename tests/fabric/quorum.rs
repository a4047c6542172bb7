//! Replicas that are down, and the quorum that they take with them.

use serde_json::json;

use crate::gateway::replies;
use crate::replies::{changed, first_replicas, saved};
use crate::*;

fn cart(sources: &[Source]) -> Value {
    part(&import(sources).description, "services", "fabric:/Shop/Cart")["partitions"][0].clone()
}

/// The cart's first partition, if its replicas are these: each a node, a role and a status.
fn with_replicas(replicas: &[&str]) -> Value {
    let listed = |text: &&str| {
        let keys = ["NodeName", "ReplicaRole", "ReplicaStatus", "PreviousReplicaRole"];
        keys.into_iter().zip(text.split(' ')).collect::<Value>()
    };
    cart(&changed(&first_replicas(), |list| list["Items"] = replicas.iter().map(listed).collect()))
}

#[test]
fn the_clusters_own_verdict_is_kept() {
    let sources = changed("/Services/Shop~Cart/$/GetPartitions", |list| {
        list["Items"][0]["PartitionStatus"] = "InQuorumLoss".into()
    });
    assert_eq!(cart(&sources)["quorumLost"], true);
    assert_warns(&import(&sources), "`fabric:/Shop/Cart` has a partition in quorum loss");
    assert_eq!(cart(&saved(&replies(2))).get("quorumLost"), None);
}

#[test]
fn half_of_the_replica_set_down_is_a_loss_even_on_nodes_that_are_up() {
    let (primary, secondary) = ("back0 Primary Ready", "back1 ActiveSecondary Ready");
    for (replicas, is_lost) in [
        (&[primary, "back1 ActiveSecondary Down", "back2 ActiveSecondary Down"][..], true),
        (&[primary, "back1 ActiveSecondary Down"], true),
        (&[primary, "back1 ActiveSecondary Down", "gone ActiveSecondary Down", "back3 IdleSecondary InBuild"], true),
        (&[primary, "back1 IdleSecondary Down ActiveSecondary", "back2 None Down Primary"], true),
        (&[primary, secondary, "back2 ActiveSecondary Down"], false),
        (&[primary, "back1 None Down", "back2 IdleSecondary Down"], false),
        (&[primary, secondary, "back2 ActiveSecondary Down", "back3 ActiveSecondary Down"], false),
        (&[], false),
    ] {
        assert_eq!(with_replicas(replicas)["quorumLost"] == true, is_lost, "{replicas:?}");
    }
}

#[test]
fn a_replica_that_went_down_with_its_node_stays_listed_until_it_is_replaced() {
    let (first, second) = ("back0 ActiveSecondary Ready", "back1 ActiveSecondary Ready");
    assert_eq!(
        with_replicas(&[first, second, "front2 Primary Down"])["replicas"],
        json!([{"node": "front2", "primary": true}, {"node": "back0"}, {"node": "back1"}])
    );
    assert_eq!(
        with_replicas(&[first, second, "back2 Primary Ready", "front2 Primary Down"])["replicas"],
        json!([{"node": "back2", "primary": true}, {"node": "back0"}, {"node": "back1"}])
    );
}
