//! A proved conflict, cut down to the rules and partitions that it needs.

use quorate_models::{
    DomainId, Layout, MetricId, NodeId, NodeSet, Objective, PartitionId, Placement, Problem, Replica, ServiceId, Tree,
    check_partition,
};
use quorate_solver::engine::Oversize;

use super::assumption::Assumption;
use super::change::Remedy;
use super::question::Demand;

/// The most replicas looked at, over all nodes, to name the nodes that a domain rule closes.
const NAMING_EFFORT: usize = 2_000_000;

/// Rules under which some partitions cannot get what is asked of them.
#[derive(Clone, Debug)]
pub struct Conflict {
    /// What is asked.
    pub demand: Demand,
    /// The partitions that conflict together, each with the number of replicas that it should have.
    pub partitions: Vec<(PartitionId, u32)>,
    /// For a conflict of one partition, or of one and its affinity parent: it, and all that fare like it.
    pub alike: Vec<PartitionId>,
    /// The rules.
    pub citations: Vec<Citation>,
    /// Whether it is proved that lifting any one of the rules ends the conflict.
    pub is_minimal: bool,
    /// What is lacking under all of the problem's rules, where that can be counted.
    pub shortfall: Option<Shortfall>,
    /// What other metrics lack on the same nodes.
    pub lesser_shortfalls: Vec<Shortfall>,
    /// Changes that were tried and help.
    pub remedies: Vec<Remedy>,
}

/// One rule of a conflict.
#[derive(Clone, Debug)]
pub struct Citation {
    /// The rule.
    pub assumption: Assumption,
    /// The nodes that it rules out or fills, as far as they can be named.
    pub nodes: NodeSet,
}

/// More is needed than there is.
#[derive(Clone, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "the variants say what their fields mean")]
pub enum Shortfall {
    /// A partition needs more replicas than it can have.
    Replicas { needed: u32, available: u32 },
    /// More of `metric` must land on `nodes` than they can carry. They may be a pool's part in one `domain`.
    Load { metric: MetricId, nodes: NodeSet, domain: Option<(Tree, DomainId)>, needed: u64, available: u64 },
    /// The moves that cannot be avoided are above the ceiling on `objective`, which is their cost or their number.
    Budget { objective: Objective, needed: u64, available: u64 },
    /// Within the budget there is room, on `nodes`, for too few of the new replicas that `partitions` need.
    Room { partitions: Vec<PartitionId>, nodes: NodeSet, needed: u64, available: u64, oversize: Option<Oversize> },
}

impl Shortfall {
    pub(super) fn nodes(&self) -> Option<&NodeSet> {
        if let Self::Load { nodes, .. } = self { Some(nodes) } else { None }
    }

    /// What is needed, as a multiple of what there is.
    pub(super) fn ratio(&self) -> f64 {
        let (needed, available) = match *self {
            Self::Replicas { needed, available } => (needed.into(), available.into()),
            Self::Load { needed, available, .. }
            | Self::Room { needed, available, .. }
            | Self::Budget { needed, available, .. } => (needed, available),
        };
        needed as f64 / available as f64
    }
}

impl Conflict {
    /// The partitions that it keeps from being placed.
    pub fn affected(&self) -> Vec<PartitionId> {
        match &self.shortfall {
            Some(Shortfall::Room { partitions, .. }) => partitions.clone(),
            _ if self.alike.is_empty() => self.partitions.iter().map(|&(id, _)| id).collect(),
            _ => self.alike.clone(),
        }
    }

    /// The conflict with the nodes that its rules close beside the replicas of `layout`, if that places all it can.
    ///
    /// Which nodes a domain rule closes depends on those that are taken, and the proof may have taken others.
    pub fn beside(&self, problem: &Problem, layout: &Layout) -> Self {
        let mut conflict = self.clone();
        if let (&[(id, _)], Some(Shortfall::Replicas { available, .. })) = (&*self.partitions, &self.shortfall)
            && layout.placements[id].len() == *available as usize
        {
            let depends = |one: &&mut Citation| {
                matches!(one.assumption, Assumption::Spread(_) | Assumption::Quota(_) | Assumption::OnePerNode)
            };
            for Citation { assumption, nodes } in conflict.citations.iter_mut().filter(depends) {
                nodes.clear();
                nodes.extend(closed_nodes(problem, id, Some(&layout.placements[id]), *assumption).map(NodeId::index));
            }
        }
        conflict
    }

    /// The services of the affected partitions.
    pub fn services(&self, problem: &Problem) -> Vec<ServiceId> {
        let mut services: Vec<_> = self.affected().into_iter().map(|id| problem.partitions[id].service).collect();
        services.dedup();
        services
    }

    pub(super) fn cites(&self, assumption: Assumption) -> Option<&NodeSet> {
        self.citations.iter().find(|citation| citation.assumption == assumption).map(|citation| &citation.nodes)
    }
}

/// The usable nodes that `assumption` closes to a replica of partition `id` beyond those of its `fullest` placement.
pub(super) fn closed_nodes(
    problem: &Problem,
    id: PartitionId,
    fullest: Option<&Placement>,
    assumption: Assumption,
) -> impl Iterator<Item = NodeId> {
    let (partition, pool) = (&problem.partitions[id], problem.pool_of(id));
    let holds = move |node: NodeId| fullest.is_none_or(|all| all.iter().any(|own| own.node == node));
    let is_affordable = partition.wanted as usize * problem.nodes.len() <= NAMING_EFFORT;
    let is_closed = move |&node: &NodeId| match (assumption, fullest) {
        (Assumption::Capacity(metric), _) => {
            let loads = partition.running.iter().map(|running| running.loads).chain([partition.fresh]);
            let mut amounts = loads.flat_map(|own| [own.secondary, own.primary]).map(|own| problem.load(own)[metric]);
            let limit = problem.nodes[node].capacities[metric].and_then(|capacity| capacity.total);
            limit.is_some_and(|limit| amounts.any(|amount| u64::from(amount) > limit))
        }
        (Assumption::PreferredPrimary, _) => !problem.may_lead_on(id, node),
        (Assumption::OnePerNode, _) => is_affordable && holds(node),
        (Assumption::Spread(_) | Assumption::Quota(_), Some(fullest)) if is_affordable && !holds(node) => {
            let (mut grown, mut violations) = (fullest.clone(), Vec::new());
            grown.push(Replica { node, origin: None, primary: false });
            check_partition(problem, id, &grown, &mut violations);
            violations.iter().any(|violation| assumption.covers(violation))
        }
        _ => false,
    };
    let usable = problem
        .node_ids()
        .filter(move |&node| pool.arrive[node.index()] || (pool.stay[node.index()] && partition.runs_on(node)));
    usable.filter(is_closed)
}
