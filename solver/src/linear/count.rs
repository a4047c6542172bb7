//! What plain counting says, before any solver is asked.

use quorate_models::{
    Capacity, CountRange, DomainId, DomainShares, DomainTree, NodeId, Objective, PartitionId, Problem, Rule, Spread,
    Tree, Values, Violation,
};
use quorate_proof::Facts;

use super::halt::Halt;
use crate::formulation::model::Origin;
use crate::{Bound, Evidence, Technique};

/// For each partition, a number of replicas that no legal layout exceeds.
pub(super) struct Counts {
    highest: Vec<u32>,
    /// A lower bound on `unplaced`.
    pub(super) unplaced: u64,
}

impl Counts {
    pub(super) fn new(problem: &Problem, is_over: &dyn Fn() -> bool) -> Result<Self, Halt> {
        let highest = problem.partition_ids().map(|id| highest_count(problem, id, is_over));
        let highest: Vec<u32> = highest.collect::<Result<_, _>>()?;
        let short = problem.partitions.iter().zip(&highest).map(|(own, &highest)| u64::from(own.wanted - highest));
        Ok(Self { unplaced: short.sum(), highest })
    }

    /// The bound on `unplaced` that the counts give.
    pub(super) fn bound(&self) -> Bound {
        let (objective, source) = (Objective::Unplaced, Technique::Presolve);
        Bound { objective, ceilings: Values::UNLIMITED, value: self.unplaced, source, evidence: Evidence::WholeNumbers }
    }

    /// The fewest and the most replicas that partition `id` has in a legal layout within `ceilings`.
    pub(super) fn range(&self, problem: &Problem, id: PartitionId, ceilings: &Values) -> CountRange {
        let slack = u32::try_from(ceilings[Objective::Unplaced].saturating_sub(self.unplaced)).unwrap_or(u32::MAX);
        let high = self.highest[id];
        let low = high.saturating_sub(slack).max(problem.partitions[id].kept);
        CountRange { low: if low > 0 { low.max(problem.least_count(id)) } else { 0 }, high }
    }

    /// The counts as facts that counting can build on.
    pub(super) fn facts<'a>(&self, problem: &'a Problem) -> Facts<'a> {
        Facts::assuming(problem, |id| (self.highest[id].max(problem.partitions[id].kept), problem.evictions(id)))
    }
}

/// What counting says of each partition of `problem`; `None` once it `is_over`.
pub(crate) fn counted_facts<'a>(problem: &'a Problem, is_over: &dyn Fn() -> bool) -> Option<Facts<'a>> {
    Some(Counts::new(problem, is_over).ok()?.facts(problem))
}

/// The most load that `capacity` takes within `ceilings`, and what sets that limit.
pub(super) fn load_limit(capacity: Capacity, ceilings: &Values) -> Option<(u64, Origin)> {
    let (limit, objective) = capacity.limit_within(ceilings);
    (limit < u64::MAX).then(|| (limit, objective.map_or_else(|| Violation::new(Rule::Capacity).into(), Origin::from)))
}

/// The highest count that each tree, taken alone, has room for. If there is none, the rows will say why.
fn highest_count(problem: &Problem, id: PartitionId, is_over: &dyn Fn() -> bool) -> Result<u32, Halt> {
    let own = &problem.partitions[id];
    let arrivals = problem.arrivals(id).into_ones().map(NodeId::new);
    let each = if problem.service_of(id).multiple_per_node { own.wanted } else { 1 };
    let homes = own.running.iter().map(|running| running.node).filter(|&node| problem.may_stay(id, node));
    let places: Vec<(NodeId, u32)> = arrivals.map(|node| (node, each)).chain(homes.map(|node| (node, 1))).collect();
    let room = TreeRoom::new(problem, id, &places);
    for count in problem.counts_up_to(id, room.total) {
        if is_over() {
            return Err(Halt::Stopped);
        }
        if room.holds(count) {
            return Ok(count);
        }
    }
    Ok(own.wanted)
}

/// The places of one partition, summed by domain, so that testing a count takes one pass over the domains.
pub(crate) struct TreeRoom<'a> {
    problem: &'a Problem,
    total: u32,
    /// For each tree whose limits bind, the room in each leaf, and the rule.
    trees: Vec<(Tree, Vec<u64>, DomainShares<'a>)>,
}

impl<'a> TreeRoom<'a> {
    /// `places` has each node where the partition may have replicas, with how many.
    pub(crate) fn new(problem: &'a Problem, id: PartitionId, places: &[(NodeId, u32)]) -> Self {
        let binds =
            |&tree: &Tree| problem.service_of(id).spread[tree] != Spread::Free && !problem.escapes_limits(id, tree);
        let sum = |tree: Tree| {
            let mut room = vec![0u64; problem.trees[tree].domains.len()];
            places.iter().for_each(|&(node, each)| room[problem.nodes[node].domains[tree]] += u64::from(each));
            (tree, room, problem.domain_shares(id, tree))
        };
        let mut trees: Vec<_> = Tree::BOTH.into_iter().filter(binds).map(sum).collect();
        trees.sort_by_key(|(_, room, _)| room.len());
        Self { problem, total: places.iter().fold(0, |sum, &(_, room)| sum.saturating_add(room)), trees }
    }

    /// Whether each tree, taken alone, has room for `count` replicas within its limits.
    pub(crate) fn holds(&self, count: u32) -> bool {
        self.trees.iter().all(|&(tree, ref leaves, ref shares)| {
            let (domains, mut room, limits) = (&self.problem.trees[tree].domains, leaves.clone(), shares.limits(count));
            (0..domains.len()).rev().map(DomainId::new).all(|domain| {
                let usable = room[domain].min(limits[domain].high.into());
                if domain != DomainTree::ROOT {
                    room[domains[domain].parent] += usable;
                }
                usable >= limits[domain].low.into()
            })
        })
    }
}
