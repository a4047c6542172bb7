//! The problem, decomposed by node.
//!
//! Each *block* picks a *pattern*: what becomes of each of its replicas, and which arrive, within its
//! node's limits. *Rows* join the blocks: a partition needs a primary, a replica that leaves must
//! arrive, a domain holds only so many. Every legal layout within the ceilings is a choice of
//! patterns that keeps every row. Rows may be missing, which only relaxes the problem, so a
//! partition gets its rows when a pattern first touches it, and rows for arrivals only once its
//! replicas have proved hard to place. Until then they go "anywhere".

use quorate_models::{DomainId, LoadId, NodeId, Objective, PartitionId, Replica, Target, Values};
use smallvec::SmallVec;

use crate::context::Context;
use crate::dense::domain_limits::DomainLimitCache;
use crate::dense::limits::Limits;

/// What becomes of a running replica, or which kind of replica arrives.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum ReplicaDecision {
    Stay { primary: bool },
    Leave { primary: bool },
    Drop,
    Arrive(Class),
}

/// Replicas of one partition that are interchangeable once they are on their way.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Class {
    pub(crate) load: LoadId,
    pub(crate) primary: bool,
    /// Where they come from, if leaving a cluster costs extra.
    cluster: Option<DomainId>,
}

/// One way in which a pattern differs from today.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Change {
    pub(crate) partition: PartitionId,
    pub(crate) node: NodeId,
    /// The running replica; `None` for an arrival.
    pub(crate) origin: Option<u32>,
    pub(crate) fate: ReplicaDecision,
    /// Where a leaving replica goes, while zones are pooled and its partition is not routed.
    pub(crate) zone: Option<u8>,
}

/// What a row counts.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Measure {
    Primaries,
    Moves,
    Drops,
    /// Arrivals of a class, less its departures.
    Newcomers(Class),
    /// Replicas in a domain at one of the frame's levels.
    Inside(usize, DomainId),
    Outside(usize, DomainId),
    /// Whether the child, less whether its parent, keeps its replica on a node where both run; if `leads`, as the primary.
    Follows {
        child: PartitionId,
        node: NodeId,
        leads: bool,
    },
    /// The moves of all partitions of an application group.
    GroupMoves(quorate_models::GroupId),
    /// The load in a zone, in one dimension. This row belongs to no partition.
    Load(u8, usize),
}

/// `sign` times the measure is at most its value today plus `room`.
pub(super) struct Row {
    /// The partitions whose changes it counts.
    pub(super) partitions: SmallVec<[PartitionId; 2]>,
    pub(super) measure: Measure,
    pub(super) sign: f64,
    pub(super) room: f64,
}

pub(super) struct Block {
    pub(super) node: NodeId,
    /// False for a replica that must leave, which is a block of its own.
    pub(super) is_node: bool,
    pub(super) residents: Vec<(PartitionId, u32)>,
}

#[derive(Clone, Default)]
pub(super) struct Joints {
    pub(super) rows: SmallVec<[u32; 2]>,
    pub(super) is_touched: bool,
    pub(super) is_routed: bool,
    /// Whether some choice of primary is better than another.
    pub(super) has_roles: bool,
}

pub(super) struct Relaxation<'a> {
    pub(super) context: &'a Context<'a>,
    pub(super) objective: Objective,
    /// Whether each partition has exactly its best count.
    pub(super) has_fixed_counts: bool,
    /// Whether each very high partition makes exactly its fewest moves.
    pub(super) has_fixed_very_high: bool,
    pub(super) limits: Limits,
    pub(super) blocks: Vec<Block>,
    pub(super) rows: Vec<Row>,
    pub(super) joints: Vec<Joints>,

    /// What the partitions that are not routed must pay to cross between clusters. Routed ones pay on arrival.
    pub(super) tolls: f64,
    /// The first of the zones' rows, once they are pooled. There is one for each zone and lane.
    pub(super) zone_rows: Option<usize>,
    pub(super) shapes: DomainLimitCache,
}

impl<'a> Relaxation<'a> {
    pub(super) fn new(context: &'a Context<'a>, objective: Objective, ceilings: &Values) -> Self {
        let (dense, problem) = (context.dense, context.dense.problem);
        let has_fixed_counts = context.slack(ceilings) == 0;
        let very_high = problem.partition_ids().filter(|&id| problem.partitions[id].very_high);
        let fewest_very_high: u64 = very_high.map(|id| u64::from(context.presolve.partition_bounds[id].moves)).sum();
        let mut relaxation = Self {
            context,
            objective,
            has_fixed_counts,
            has_fixed_very_high: has_fixed_counts && ceilings[Objective::VeryHighMoves] == fewest_very_high,
            limits: Limits::implied(dense, ceilings),
            blocks: problem.node_ids().map(|node| Block { node, is_node: true, residents: Vec::new() }).collect(),
            rows: Vec::new(),
            joints: vec![Joints::default(); problem.partitions.len()],

            tolls: 0.0,
            zone_rows: None,
            shapes: DomainLimitCache::default(),
        };
        for (id, partition) in problem.partition_ids().zip(&problem.partitions) {
            let loads = partition.running.iter().map(|running| running.loads).chain([partition.fresh]);
            relaxation.joints[id].has_roles = problem.service_of(id).stateful
                && (loads.into_iter().any(|loads| loads.primary != loads.secondary)
                    || !problem.pool_of(id).primary.is_full()
                    || partition.running.len() > partition.kept as usize
                    || crate::rules::rules_of(problem, id).any(|rule| rule.bounds_roles()));
            for (origin, running) in (0..).zip(&partition.running) {
                match problem.may_stay(id, running.node) {
                    true => relaxation.blocks[running.node].residents.push((id, origin)),
                    false => relaxation.blocks.push(Block {
                        node: running.node,
                        is_node: false,
                        residents: vec![(id, origin)],
                    }),
                }
            }
        }
        for &id in &context.presolve.must_change {
            relaxation.touch(id);
            relaxation.tolls += relaxation.toll(id);
            if has_fixed_counts && problem.service_of(id).target == Target::EveryNode {
                relaxation.make_room_on_every_node(id);
            }
        }
        relaxation.add_coupling_rows();
        relaxation
    }

    pub(super) fn toll(&self, id: PartitionId) -> f64 {
        let applies = self.has_fixed_counts && self.objective == Objective::MoveCost;
        let crossings = if applies { self.context.presolve.partition_bounds[id].crossings } else { 0 };
        f64::from(crossings) * self.context.dense.problem.cluster_move_cost.0 as f64
    }

    fn make_room_on_every_node(&mut self, id: PartitionId) {
        let (dense, partition) = (self.context.dense, &self.context.dense.problem.partitions[id]);
        let mut empty = dense.problem.pool_of(id).arrive.clone();
        partition.running.iter().for_each(|running| empty.remove(running.node.index()));
        for node in empty.ones().map(NodeId::new) {
            for (dimension, amount) in dense.load(partition.fresh.secondary).as_flattened().iter().enumerate() {
                self.limits.lower(node, dimension, self.limits.of(node).as_flattened()[dimension] - amount.max(0.0));
            }
        }
    }

    /// A running replica's fate if nothing changes.
    pub(super) fn today(&self, id: PartitionId, origin: u32) -> ReplicaDecision {
        ReplicaDecision::Stay { primary: self.context.dense.problem.partitions[id].primary == Some(origin) }
    }

    /// Every fate that a running replica may have.
    pub(super) fn fates(&self, id: PartitionId, origin: u32) -> impl Iterator<Item = ReplicaDecision> + use<> {
        let (problem, partition) = (self.context.dense.problem, &self.context.dense.problem.partitions[id]);
        let (node, leads) = (partition.running[origin as usize].node, partition.primary == Some(origin));
        let has_roles = self.joints[id].has_roles;
        let stay = |primary| {
            let may_take_role = primary == leads && !has_roles
                || has_roles && problem.may_take_role(id, Replica { node, origin: Some(origin), primary });
            (may_take_role && problem.may_stay(id, node)).then_some(ReplicaDecision::Stay { primary })
        };
        let leave = |primary| {
            (problem.may_move(id, node) && (has_roles || primary == leads))
                .then_some(ReplicaDecision::Leave { primary })
        };
        let may_drop = partition.running.len() > partition.kept as usize && !problem.must_stay(id, node);
        [stay(leads), stay(!leads), leave(leads), leave(!leads), may_drop.then_some(ReplicaDecision::Drop)]
            .into_iter()
            .flatten()
    }

    /// What `change` adds to the objective.
    pub(super) fn cost(&self, change: &Change) -> f64 {
        let (problem, partition) =
            (self.context.dense.problem, &self.context.dense.problem.partitions[change.partition]);
        let moves = matches!(change.fate, ReplicaDecision::Leave { .. });
        if self.objective == Objective::VeryHighMoves {
            return f64::from(moves && partition.very_high);
        }
        let cost = match change.fate {
            ReplicaDecision::Arrive(class)
                if class.cluster.is_some_and(|cluster| cluster != problem.nodes[change.node].cluster) =>
            {
                problem.cluster_move_cost.0
            }
            ReplicaDecision::Arrive(_) => 0,
            fate => {
                u64::from(moves) * partition.move_cost.0
                    + u64::from(change.origin == partition.primary && !fate.leads()) * problem.swap_cost.0
            }
        };
        cost as f64
    }

    /// The load that `change` leaves on its node.
    pub(super) fn load(&self, change: &Change) -> LoadId {
        match change.fate {
            ReplicaDecision::Stay { primary } => {
                self.context.dense.problem.partitions[change.partition].loads(change.origin).of(primary)
            }
            ReplicaDecision::Arrive(class) => class.load,
            ReplicaDecision::Leave { .. } | ReplicaDecision::Drop => self.context.dense.no_load,
        }
    }

    pub(super) fn class(&self, id: PartitionId, origin: Option<u32>, primary: bool) -> Class {
        let (problem, partition) = (self.context.dense.problem, &self.context.dense.problem.partitions[id]);
        let cluster = origin
            .filter(|_| problem.cluster_move_cost.0 > 0)
            .map(|origin| problem.nodes[partition.running[origin as usize].node].cluster);
        Class { load: partition.loads(origin).of(primary), primary: primary && self.joints[id].has_roles, cluster }
    }

    pub(super) fn may_arrive(&self, id: PartitionId, class: Class, node: NodeId) -> bool {
        let problem = self.context.dense.problem;
        self.context.dense.may_arrive(id, node) && (!class.primary || problem.pool_of(id).primary[node.index()])
    }
}

/// With more replicas than this, a partition gets no row for each of its nodes or domains, as each row reads them all.
pub(super) const MOST_WITH_ROWS: u32 = 2_048;

pub(super) const AT_MOST: f64 = 1.0;
pub(super) const AT_LEAST: f64 = -1.0;

impl ReplicaDecision {
    /// Whether a running replica ends as the primary.
    pub(crate) fn leads(self) -> bool {
        matches!(self, Self::Stay { primary: true } | Self::Leave { primary: true })
    }
}
