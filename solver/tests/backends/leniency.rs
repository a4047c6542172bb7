//! What tolerating means, held to a plain statement of it; and the least `breach`, held to exhaustive search.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use quorate_models::{
    Description, DomainId, Layout, NodeId, Objective, PartitionId, Placement, Problem, Replica, Rule, Spread, Target,
    Tree, Violation, check,
};
use quorate_solver::{Backend, Options, Technique};
use serde_json::json;

use crate::assert_tested;
use crate::exhaustive::{legal_layouts, optimum};
use crate::optimum::assert_finds;
use crate::tiny::Case;

fn with_settings(case: &Case, tolerate: &[&str], soft: &[&str]) -> Problem {
    let mut description = case.description.clone();
    let names = |names: &[&str]| names.iter().map(|&name| name.into()).collect();
    (description.settings.tolerate, description.settings.soft_rules) = (names(tolerate), names(soft));
    Problem::new(description).unwrap()
}

/// The size of each violation but those of the domain rules, by what it concerns. A misaligned primary counts apart.
fn sizes(problem: &Problem, layout: &Layout) -> BTreeMap<(Violation, bool), u64> {
    let mut sizes = BTreeMap::new();
    for violation in check(problem, layout).violations {
        let size = violation.amounts.map_or(1, |(found, limit)| found.abs_diff(limit));
        match (violation.rule, violation.partition) {
            (Rule::FaultDomain | Rule::UpgradeDomain, _) => {}
            (Rule::Affinity, Some(id)) => {
                let tie = problem.service_of(id).affinity.unwrap();
                let [child, parent] = [id, tie.parent].map(|member| &layout.placements[member]);
                let alone = |one: &Placement, other: &Placement| {
                    one.iter().filter(|replica| other.iter().all(|beside| beside.node != replica.node)).count() as u64
                };
                let apart =
                    alone(child, parent).min(if tie.child_may_exceed { alone(parent, child) } else { u64::MAX });
                let seat = |placement: &Placement| placement.iter().find(|replica| replica.primary).map(|it| it.node);
                let is_misaligned = tie.aligned && (seat(child).is_none() || seat(child) != seat(parent));
                sizes.extend([
                    ((violation.subject(), false), apart),
                    ((violation.subject(), true), is_misaligned.into()),
                ]);
            }
            _ => *sizes.entry((violation.subject(), false)).or_default() += size,
        }
    }
    sizes
}

fn held(problem: &Problem, tree: Tree, placement: &Placement) -> Vec<u32> {
    let mut held = vec![0; problem.trees[tree].domains.len()];
    let leaves = placement.iter().map(|replica| problem.nodes[replica.node].domains[tree]);
    leaves.flat_map(|leaf| problem.trees[tree].path(leaf)).for_each(|domain| held[domain] += 1);
    held
}

/// Whether a domain above its share has gained a replica, or the gap among some siblings has widened past 1.
fn spreads_worse(problem: &Problem, id: PartitionId, tree: Tree, placement: &Placement) -> bool {
    let [before, after] = [&problem.partitions[id].today(), placement].map(|placement| held(problem, tree, placement));
    let (domains, live) = (&problem.trees[tree].domains, &problem.pool_of(id).live[tree]);
    let shares = problem.domain_limits(id, tree, placement.len() as u32);
    let gap = |held: &[u32], parent: DomainId| {
        let counts = domains[parent].children.clone().filter(|&child| live[child]).map(|child| held[child]);
        counts.clone().max().unwrap_or(0) - counts.min().unwrap_or(0)
    };
    let is_even = problem.service_of(id).spread[tree] == Spread::Even;
    (0..domains.len()).map(DomainId::new).any(|domain| {
        after[domain] > before[domain].max(shares[domain].high)
            || (is_even && gap(&after, domain) > gap(&before, domain).max(1))
    })
}

/// Whether the violation is a replica that must leave `node` whatever is tolerated.
fn must_leave(problem: &Problem, id: PartitionId, node: NodeId) -> bool {
    problem.nodes[node].is_leaving() || problem.service_of(id).target == Target::EveryNode
}

/// Today's placement without its surplus, and perhaps with some moves, new replicas and another primary.
fn vary(problem: &Problem, id: PartitionId, rng: &mut fastrand::Rng) -> Placement {
    let (own, mut placement) = (&problem.partitions[id], problem.partitions[id].today());
    rng.shuffle(&mut placement);
    placement.truncate(own.kept as usize);
    let new = if rng.bool() { 0 } else { rng.u32(..=own.wanted - own.kept) };
    placement.extend((0..new).map(|_| Replica { node: NodeId(0), origin: None, primary: false }));
    for replica in &mut placement {
        if replica.origin.is_none() || rng.u8(..5) == 0 {
            replica.node = NodeId::new(rng.usize(..problem.nodes.len()));
        }
    }
    let needs_primary = problem.service_of(id).stateful && !placement.is_empty();
    if needs_primary && (rng.u8(..5) == 0 || placement.iter().all(|replica| !replica.primary)) {
        let leader = rng.usize(..placement.len());
        placement.iter_mut().enumerate().for_each(|(index, replica)| replica.primary = index == leader);
    }
    placement
}

#[test]
fn a_tolerated_violation_may_stay_and_none_grows_or_is_added() {
    let (mut kept, mut refused) = (BTreeSet::new(), 0);
    for case in Case::many(4000) {
        let (literal, tolerant) = (with_settings(&case, &[], &[]), with_settings(&case, &["all"], &[]));
        let (today, mut rng) = (Layout::today(&literal), fastrand::Rng::with_seed(case.seed));
        let before = sizes(&literal, &today);
        for _ in 0..30 {
            let layout =
                &Layout { placements: literal.partition_ids().map(|id| vary(&literal, id, &mut rng)).collect() };
            let broken = check(&literal, layout).violations;
            let is_no_worse = sizes(&literal, layout).into_iter().all(|(key, size)| {
                let Violation { rule, partition, node, .. } = key.0;
                let leaves = rule == Rule::Eligibility && must_leave(&literal, partition.unwrap(), node.unwrap());
                rule.can_be_tolerated() && !leaves && size <= before.get(&key).copied().unwrap_or(0)
            });
            let spreads = broken.iter().filter_map(|violation| {
                let tree = Tree::BOTH.into_iter().find(|tree| tree.rule() == violation.rule)?;
                violation.partition.map(|id| (id, tree, &layout.placements[id]))
            });
            let is_worse = spreads.clone().any(|(id, tree, placement)| spreads_worse(&literal, id, tree, placement));
            let is_as_today = spreads.clone().all(|(id, tree, placement)| {
                held(&literal, tree, placement) == held(&literal, tree, &today.placements[id])
            });
            if check(&tolerant, layout).violations.is_empty() {
                assert!(is_no_worse && !is_worse, "{layout:?}\n{case}");
                assert_eq!(tolerant.tolerated_in(layout), broken, "{layout:?}\n{case}");
                kept.extend(broken.iter().map(|violation| violation.rule));
            } else {
                let trespasses = literal.partition_ids().any(|id| {
                    let mut arrivals = layout.placements[id]
                        .iter()
                        .filter(|&&one| literal.partitions[id].home_of(one) != Some(one.node));
                    arrivals.any(|one| !literal.may_arrive(id, one.node))
                });
                assert!(!(is_no_worse && is_as_today) || trespasses, "{layout:?}\n{case}");
                refused += 1;
            }
        }
    }
    assert_tested(refused);
    let all = Vec::from_iter(Rule::ALL.iter().copied().filter(|rule| rule.can_be_tolerated()));
    assert!(std::env::var_os("QUORATE_CASES").is_some() || Vec::from_iter(kept.clone()) == all, "{kept:?}");
}

/// The problems in which a legal layout may have a `breach`: that of a best effort, and one whose rules are all soft.
fn yielding(case: &Case) -> [Problem; 2] {
    let soft = Rule::ALL.iter().filter(|rule| rule.can_be_soft() && case.seed >> (**rule as u64 % 3) & 1 == 0);
    let tolerate = Vec::from_iter(case.description.settings.tolerate.iter().map(|name| name.as_str()));
    [case.problem().for_repair(), with_settings(case, &tolerate, &Vec::from_iter(soft.map(|rule| rule.name())))]
}

#[test]
fn every_back_end_finds_the_least_breach() {
    let mut broken = 0;
    for case in Case::many(100) {
        for problem in yielding(&case) {
            let Some(layouts) = legal_layouts(&problem, case.budget) else { continue };
            let order = case.order(&problem);
            let best = optimum(&layouts, &order);
            case.backends(&problem).for_each(|backend| assert_finds(&case, &problem, backend, best.as_deref()));
            broken +=
                best.iter().flatten().zip(&order).filter(|pair| *pair.0 > 0 && *pair.1 == Objective::Breach).count();
        }
    }
    assert_tested(broken);
}

#[test]
fn a_domain_that_lacks_room_gives_a_bound_and_takes_the_lightest() {
    // The second upgrade domain has room for the three light partitions, but holds the heavy one.
    let node = |name, domain, room| json!({"name": name, "upgradeDomain": domain, "capacities": {"M": room}});
    let partition =
        |id, load, second| json!({"id": id, "load": {"M": load}, "replicas": [{"node": "a"}, {"node": second}]});
    let partitions = [partition("0", 3, "c"), partition("1", 1, "b"), partition("2", 1, "b"), partition("3", 1, "b")];
    let written = json!({"version": 1, "settings": {"softRules": ["upgrade-domain"]},
        "nodes": [node("a", "A", 10), node("b", "A", 10), node("c", "B", 3)],
        "services": [{"name": "s", "kind": "stateless", "target": 2, "partitions": partitions}]});
    let problem = Problem::new(serde_json::from_value::<Description>(written).unwrap()).unwrap();
    let options = Options { without: vec![Technique::Highs], ..Options::default() };
    let breach = quorate_solver::solve(&problem, &options).unwrap().objectives[1];
    assert_eq!((breach.objective, breach.value, breach.bound), (Objective::Breach, 1, 1));
}

/// HiGHS decides a tiny problem, so the techniques for a large one show only without it.
#[test]
fn without_highs_the_bound_on_breach_is_true_and_mostly_met() {
    let (mut broken, mut found, mut proved) = (0, 0, 0);
    for case in Case::many(100) {
        for problem in yielding(&case) {
            let Some(layouts) = legal_layouts(&problem, case.budget) else { continue };
            let (without, time_limit) = (vec![Technique::Highs], Duration::from_millis(300));
            let outcome =
                quorate_solver::solve(&problem, &Options { without, time_limit, ..case.options(Backend::Auto) });
            let outcome = outcome.unwrap_or_else(|error| panic!("{error}\n{case}"));
            for bound in &outcome.bounds {
                let mut within = layouts.iter().filter(|(_, values)| values.is_within(&bound.ceilings));
                assert!(within.all(|(_, values)| values[bound.objective] >= bound.value), "{bound:?}\n{case}");
            }
            let position = outcome.objectives.iter().position(|one| one.objective == Objective::Breach);
            let Some((position, best)) = position.zip(optimum(&layouts, &case.order(&problem))) else { continue };
            if best[position] > 0 {
                broken += 1;
                found += usize::from(outcome.objectives[position].value == best[position]);
                proved += usize::from(outcome.objectives[position].bound == best[position]);
            }
        }
    }
    assert_tested(broken);
    assert!(2 * found >= broken && 5 * proved >= broken, "of {broken}, {found} were found and {proved} proved");
}
