//! A re-optimised neighbourhood is as good as exhaustive search over it, and nothing outside it changes.

use quorate_models::{Layout, NodeId, Objective, Problem, Replica, Values, check, open_ceilings};
use quorate_solver::linear::{Neighbourhood, NeighbourhoodSize, Reoptimisation, reoptimise};

use crate::assert_tested;
use crate::exhaustive::legal_layouts;
use crate::tiny::Case;

#[test]
fn highs_finds_the_best_layout_of_a_neighbourhood() {
    let (mut improved, mut unimproved) = (0, 0);
    for case in Case::many(250) {
        let (problem, mut rng) = (case.problem().unmeasured().into_owned(), fastrand::Rng::with_seed(case.seed));
        let Some(layouts) = legal_layouts(&problem, case.budget).filter(|layouts| !layouts.is_empty()) else {
            continue;
        };
        for objective in case.order(&problem) {
            let (layout, values) = &layouts[rng.usize(..layouts.len())];
            let size = NeighbourhoodSize { nodes: rng.usize(1..5), partitions: rng.usize(1..4) };
            let free =
                Neighbourhood::choose(&problem, (layout, &check(&problem, layout).loads), objective, size, &mut rng);
            let mut ceilings = open_ceilings(&problem, case.budget);
            case.order(&problem).into_iter().filter(|_| rng.bool()).for_each(|each| ceilings[each] = values[each]);

            let keeps_ceilings = |values: &Values| Objective::ALL.iter().all(|&each| values[each] <= ceilings[each]);
            let same_replica = |a: &Replica, b: &Replica| (a.node, a.origin) == (b.node, b.origin);
            let within = layouts.iter().filter(|(other, values)| {
                keeps_ceilings(values) && is_within(&problem, other, layout, &free, same_replica)
            });
            let least = within.map(|(_, values)| values[objective]).min().expect("the layout is in its neighbourhood");
            let task = Reoptimisation { objective, ceilings, effort: u64::MAX };
            let result = reoptimise(&problem, (layout, values), &free, &task, &|| false);
            let context = format!("{task:?} {free:?} {layout:?} {case}");
            assert!(result.is_exhausted, "{context}");
            let Some(found) = result.layout else {
                assert_eq!(least, values[objective], "{context}");
                unimproved += 1;
                continue;
            };
            let report = check(&problem, &found);
            assert!(report.violations.is_empty() && keeps_ceilings(&report.values), "{context}");
            // Replicas that are alike may also change places, so the model can beat the listed layouts.
            assert!(report.values[objective] <= least.min(values[objective] - 1), "{context}");
            assert!(is_within(&problem, &found, layout, &free, |a, b| a.node == b.node), "{context}");
            improved += 1;
        }
    }
    assert_tested(improved.min(unimproved) / 5);
}

/// Whether `other` differs from `layout` only in free partitions, each of whose replicas is on a free node or `is_same`.
fn is_within(
    problem: &Problem,
    other: &Layout,
    layout: &Layout,
    free: &Neighbourhood,
    is_same: impl Fn(&Replica, &Replica) -> bool,
) -> bool {
    problem.partition_ids().all(|id| {
        let (new, old) = (&other.placements[id], &layout.placements[id]);
        let is_kept = |replica: &Replica| old.iter().any(|before| is_same(replica, before));
        if free.partitions.contains(&id) {
            return new.iter().all(|replica| free.nodes.contains(&replica.node) || is_kept(replica));
        }
        new.iter().all(is_kept) && roles(new) == roles(old)
    })
}

fn roles(placement: &[Replica]) -> Vec<(NodeId, bool)> {
    let mut roles = Vec::from_iter(placement.iter().map(|replica| (replica.node, replica.primary)));
    roles.sort_unstable();
    roles
}
