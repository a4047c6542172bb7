//! Every legal layout of a tiny problem. It knows no rule: the checker decides.

use quorate_models::{
    Cost, Layout, Objective, PartitionId, Placement, Problem, Replica, Values, check, check_partition,
};

/// The most combinations of placements that are tried.
const MOST_LAYOUTS: usize = 5_000;

/// The legal layouts within `budget`, with their values; `None` if there are too many to try.
pub(crate) fn legal_layouts(problem: &Problem, budget: Option<Cost>) -> Option<Vec<(Layout, Values)>> {
    let options: Vec<Vec<Placement>> = problem.partition_ids().map(|id| placements(problem, id)).collect();
    let count = options.iter().map(Vec::len).fold(1, usize::saturating_mul);
    let judge = |mut serial: usize| {
        let pick = |placements: &Vec<Placement>| {
            let placement = placements[serial % placements.len()].clone();
            serial /= placements.len();
            placement
        };
        let layout = Layout { placements: options.iter().map(pick).collect() };
        let report = check(problem, &layout).within(budget);
        report.violations.is_empty().then_some((layout, report.values))
    };
    (count <= MOST_LAYOUTS).then(|| (0..count).filter_map(judge).collect())
}

/// The least values in `order`; `None` if there is no layout.
pub(crate) fn optimum(layouts: &[(Layout, Values)], order: &[Objective]) -> Option<Vec<u64>> {
    layouts.iter().map(|(_, values)| values.ranked(order)).min()
}

/// Every placement that partition `id` may have when taken alone.
fn placements(problem: &Problem, id: PartitionId) -> Vec<Placement> {
    let partition = &problem.partitions[id];
    let with = |placement: &Placement, node, origin| {
        placement.iter().copied().chain([Replica { node, origin, primary: false }]).collect::<Placement>()
    };
    let mut all = vec![Placement::new()];
    for origin in 0..partition.running.len() as u32 {
        let kept = all.iter().flat_map(|placement| problem.node_ids().map(|node| with(placement, node, Some(origin))));
        all.extend(kept.collect::<Vec<_>>());
    }
    // New replicas are alike, so they are added in the order of their nodes.
    for node in problem.node_ids() {
        let mut next = 0;
        while let Some(placement) = all.get(next) {
            if placement.len() < partition.wanted as usize {
                all.push(with(placement, node, None));
            }
            next += 1;
        }
    }
    let mut legal = Vec::new();
    for placement in all {
        let leaders = if problem.service_of(id).stateful { placement.len() } else { 0 };
        for leader in (0..leaders).map(Some).chain([None]) {
            let (mut placement, mut violations) = (placement.clone(), Vec::new());
            leader.into_iter().for_each(|index| placement[index].primary = true);
            check_partition(problem, id, &placement, &mut violations);
            legal.extend(violations.is_empty().then_some(placement));
        }
    }
    legal
}
