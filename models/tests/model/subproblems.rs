use quorate_models::{Layout, NodeId, PartitionId, Placement, Problem, Replica, Rule, Subproblem, check};
use serde_json::json;

use crate::{build, service};

/// Nine new partitions: a parent with children before and after it, two applications, a package, and
/// services that avoid an earlier one, a later one and themselves.
fn coupled() -> Problem {
    let new = |name: &str, partitions: u32, fields| {
        let common =
            json!({"name": name, "target": 2, "partitions": partitions, "load": {"M": 1}, "domainRule": "none"});
        service("", crate::with(common, fields))
    };
    build(json!({
        "applications": [{"name": "A", "maximumNodes": 2}, {"name": "B", "metrics": [{"name": "M", "nodeCapacity": 2}]}],
        "packages": [{"name": "P", "load": {"M": 1}}],
        "services": [
            new("early", 2, json!({"affinity": {"parent": "parent"}, "application": "B"})),
            new("free", 1, json!({})),
            new("parent", 1, json!({"package": "P"})),
            new("late", 2, json!({"affinity": {"parent": "parent"}, "avoid": [{"service": "early", "atMost": 1}, {"service": "late"}, {"service": "narrow"}]})),
            new("narrow", 2, json!({"application": "A", "package": "P"})),
            new("light", 1, json!({"application": "B"})),
        ],
    }))
    .unwrap()
}

fn random_placement(random: &mut fastrand::Rng) -> Placement {
    (0..2).map(|_| Replica { node: NodeId(random.u32(..4)), origin: None, primary: false }).collect()
}

/// A violation's rule, node and amounts, which no renumbering changes.
type Breach = (Rule, Option<NodeId>, Option<(u64, u64)>);

fn breaches(problem: &Problem, placements: Vec<Placement>) -> Vec<Breach> {
    check(problem, &Layout { placements }).violations.iter().map(|one| (one.rule, one.node, one.amounts)).collect()
}

#[test]
fn a_subproblem_judges_as_the_whole_does_with_the_other_partitions_empty() {
    let (whole, mut random) = (coupled(), fastrand::Rng::with_seed(1));
    let (mut reused, mut seen) = (Subproblem::of(&whole, &[]), Vec::new());
    for chosen in 0..1 << whole.partitions.len() {
        let ids: Vec<PartitionId> = whole.partition_ids().filter(|id| chosen >> id.0 & 1 == 1).collect();
        let placements: Vec<_> = ids.iter().map(|_| random_placement(&mut random)).collect();
        let mut padded = vec![Placement::new(); whole.partitions.len()];
        ids.iter().zip(&placements).for_each(|(&id, placement)| padded[id] = placement.clone());
        let expected = breaches(&whole, padded);
        assert_eq!(breaches(&Subproblem::of(&whole, &ids).build(), placements.clone()), expected, "{ids:?}");
        reused.reselect(&whole, &ids);
        assert_eq!(breaches(&reused, placements), expected, "{ids:?}");
        seen.extend(expected.iter().map(|&(rule, ..)| rule));
    }
    assert!(whole.couplings().iter().flat_map(|coupling| coupling.rules()).all(|rule| seen.contains(&rule)));
}

#[test]
fn lifting_a_rule_removes_its_breaches_and_no_others() {
    let (whole, mut random) = (coupled(), fastrand::Rng::with_seed(2));
    for lifted in whole.couplings().iter().flat_map(|coupling| coupling.rules()) {
        let mut relaxed = Subproblem::from(whole.clone());
        relaxed.lift(|_, rule| rule == lifted);
        let relaxed = relaxed.build();
        for _ in 0..20 {
            let placements: Vec<_> = whole.partition_ids().map(|_| random_placement(&mut random)).collect();
            let mut expected = breaches(&whole, placements.clone());
            expected.retain(|&(rule, ..)| rule != lifted);
            assert_eq!(breaches(&relaxed, placements), expected, "{lifted}");
        }
    }
}
