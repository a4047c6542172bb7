//! The problem, decomposed by node.
//!
//! Each *block* picks a pattern within its node's limits. *Linking rows* make the patterns agree: a partition needs a
//! primary, a replica that leaves must arrive, a domain holds only so many. Every legal layout within the ceilings is
//! a choice of patterns that keeps every row.
//!
//! Leaving out a row only relaxes the problem, so rows are added lazily. A partition becomes *active*, and gets its
//! rows about roles, drops and moves, when a pattern first changes it. It becomes *routed*, and gets its rows about
//! arrivals and domains, once rounding has found it hard to place. Until then a replica that leaves needs no node.

use quorate_models::{LoadId, MoveRates, NodeId, Objective, PartitionId, Replica, Target, Values};
use smallvec::SmallVec;

use crate::context::Context;
use crate::dense::domain_limits::DomainLimitCache;
use crate::dense::limits::Limits;
use crate::dense::pattern::{ArrivalClass, Change, ReplicaDecision, RowKind};
use crate::objectives::gcd_of_values;
use crate::search::cost_scale::CostScale;

/// The coefficients of all changes add up to at most `room`.
pub(super) struct LinkingRow {
    pub(super) kind: RowKind,
    /// The partitions whose changes count. A zone's row has none.
    pub(super) partitions: SmallVec<[PartitionId; 2]>,
    /// The class whose replicas must arrive, if the row is about arrivals.
    pub(super) class: Option<ArrivalClass>,
    /// The row's limit, less its left side in today's layout.
    pub(super) room: i64,
    /// The master divides the row by this: 1 for a count of replicas, and a typical load for a zone's load.
    pub(super) unit: f64,
}

impl LinkingRow {
    /// The room in the master's units.
    pub(super) fn scaled_room(&self) -> f64 {
        self.room as f64 / self.unit
    }
}

/// A subproblem of the decomposition: one node, with the running replicas that may stay there.
pub(super) struct Block {
    pub(super) node: NodeId,
    /// False for a replica that must leave, which is a block of its own.
    pub(super) is_node: bool,
    pub(super) residents: Vec<(PartitionId, u32)>,
}

/// The linking rows that one partition has so far.
#[derive(Clone, Default)]
pub(super) struct PartitionRows {
    pub(super) rows: SmallVec<[u32; 2]>,
    pub(super) is_active: bool,
    pub(super) is_routed: bool,
    /// Whether some choice of primary is better than another.
    pub(super) has_roles: bool,
}

pub(super) struct Relaxation<'a> {
    pub(super) context: &'a Context<'a>,
    pub(super) objective: Objective,
    /// Every value of the objective is a multiple of this.
    pub(super) gcd: u64,
    /// What each kind of change adds to the objective.
    pub(super) rates: MoveRates,
    /// The size of those additions.
    pub(super) scale: CostScale,
    /// Whether each partition has exactly the most replicas that the domain rules allow it.
    pub(super) has_fixed_counts: bool,
    /// Whether each partition makes exactly its fewest very high moves.
    pub(super) has_fixed_very_high: bool,
    pub(super) limits: Limits,
    pub(super) blocks: Vec<Block>,
    pub(super) rows: Vec<LinkingRow>,
    pub(super) linking: Vec<PartitionRows>,
    /// What the partitions that are not routed must pay to cross between clusters. Routed ones pay on arrival.
    pub(super) crossing_cost: u64,
    /// The first of the zones' rows, once there are any. There is one for each zone and limited metric.
    pub(super) zone_rows: Option<usize>,
    pub(super) domain_limits: DomainLimitCache,
}

impl<'a> Relaxation<'a> {
    pub(super) fn new(context: &'a Context<'a>, objective: Objective, ceilings: &Values) -> Self {
        let (dense, problem) = (context.dense, context.dense.problem);
        let has_fixed_counts = context.slack(ceilings) == 0;
        let rates = objective.move_rates().expect("only an objective on moves gets a tree");
        let fewest_very_high: u64 = problem.partition_ids().map(|id| fewest_very_high_moves(context, id)).sum();
        let mut relaxation = Self {
            context,
            objective,
            gcd: gcd_of_values(problem, rates),
            rates,
            scale: if objective == Objective::MoveCost { context.cost_scale } else { CostScale::OF_COUNTS },
            has_fixed_counts,
            has_fixed_very_high: has_fixed_counts && ceilings[Objective::VeryHighMoves] == fewest_very_high,
            limits: Limits::implied(dense, ceilings),
            blocks: problem.node_ids().map(|node| Block { node, is_node: true, residents: Vec::new() }).collect(),
            rows: Vec::new(),
            linking: vec![PartitionRows::default(); problem.partitions.len()],
            crossing_cost: 0,
            zone_rows: None,
            domain_limits: DomainLimitCache::default(),
        };
        for (id, partition) in problem.partition_ids().zip(&problem.partitions) {
            let loads = partition.running.iter().map(|running| running.loads).chain([partition.fresh]);
            relaxation.linking[id].has_roles = problem.service_of(id).stateful
                && (loads.into_iter().any(|loads| loads.primary != loads.secondary)
                    || !problem.pool_of(id).primary.is_full()
                    || partition.running.len() > partition.kept as usize
                    || crate::rules::rules_of(problem, id).any(|rule| rule.bounds_roles()));
            for (origin, running) in (0..).zip(&partition.running) {
                if problem.may_stay(id, running.node) {
                    relaxation.blocks[running.node].residents.push((id, origin));
                } else {
                    relaxation.blocks.push(Block { node: running.node, is_node: false, residents: vec![(id, origin)] });
                }
            }
        }
        for &id in &context.presolve.must_change {
            relaxation.activate(id);
            relaxation.crossing_cost += relaxation.least_crossing_cost(id);
            if has_fixed_counts && problem.service_of(id).target == Target::EveryNode {
                relaxation.make_room_on_every_node(id);
            }
        }
        for row in crate::rules::bound_rows(problem) {
            relaxation.add_shared_row(&row.partitions, row.row, row.limit);
        }
        relaxation
    }

    /// What partition `id` must pay, in any layout, for replicas that change clusters.
    pub(super) fn least_crossing_cost(&self, id: PartitionId) -> u64 {
        let crossings = if self.has_fixed_counts { self.context.presolve.partition_bounds[id].crossings } else { 0 };
        u64::from(crossings) * (self.rates.per_crossing)(self.context.dense.problem)
    }

    /// Takes the load of the new instances of `id`, which must be on every node, off the limits.
    fn make_room_on_every_node(&mut self, id: PartitionId) {
        let (dense, partition) = (self.context.dense, &self.context.dense.problem.partitions[id]);
        let mut empty = dense.problem.pool_of(id).arrive.clone();
        partition.running.iter().for_each(|running| empty.remove(running.node.index()));
        for node in empty.ones().map(NodeId::new) {
            for (dimension, amount) in dense.load(partition.fresh.secondary).as_flattened().iter().enumerate() {
                self.limits.lower(node, dimension, self.limits.of(node).as_flattened()[dimension] - amount);
            }
        }
    }

    /// A running replica's decision if nothing changes.
    pub(super) fn today(&self, id: PartitionId, origin: u32) -> ReplicaDecision {
        ReplicaDecision::Stay { primary: self.context.dense.problem.partitions[id].primary == Some(origin) }
    }

    /// Every decision that is open to a running replica.
    pub(super) fn decisions(&self, id: PartitionId, origin: u32) -> impl Iterator<Item = ReplicaDecision> + use<> {
        let (problem, partition) = (self.context.dense.problem, &self.context.dense.problem.partitions[id]);
        let running = &partition.running[origin as usize];
        let (node, leads) = (running.node, partition.primary == Some(origin));
        let has_roles = self.linking[id].has_roles;
        let stay = |primary| {
            let may_take_role = primary == leads && !has_roles
                || has_roles && problem.may_take_role(id, Replica { node, origin: Some(origin), primary });
            (may_take_role && problem.may_stay(id, node)).then_some(ReplicaDecision::Stay { primary })
        };
        let leave = |primary| {
            (problem.may_move(id, running) && (has_roles || primary == leads))
                .then_some(ReplicaDecision::Leave { primary })
        };
        let may_drop = partition.running.len() > partition.kept as usize && !problem.must_stay(id, running);
        [stay(leads), stay(!leads), leave(leads), leave(!leads), may_drop.then_some(ReplicaDecision::Drop)]
            .into_iter()
            .flatten()
    }

    /// What `change` adds to the objective.
    pub(super) fn cost(&self, change: &Change) -> u64 {
        let (problem, partition) =
            (self.context.dense.problem, &self.context.dense.problem.partitions[change.partition]);
        let moves = matches!(change.decision, ReplicaDecision::Leave { .. });
        match change.decision {
            ReplicaDecision::Arrive(class)
                if class.cluster.is_some_and(|cluster| cluster != problem.nodes[change.node].cluster) =>
            {
                (self.rates.per_crossing)(problem)
            }
            ReplicaDecision::Arrive(_) => 0,
            decision => {
                u64::from(moves) * (self.rates.per_move)(partition.price(change.origin))
                    + u64::from(change.origin == partition.primary && !decision.leads())
                        * (self.rates.per_swap)(problem)
            }
        }
    }

    /// The load that `change` leaves on its node.
    pub(super) fn load(&self, change: &Change) -> LoadId {
        match change.decision {
            ReplicaDecision::Stay { primary } => {
                self.context.dense.problem.partitions[change.partition].loads(change.origin).of(primary)
            }
            ReplicaDecision::Arrive(class) => class.load,
            ReplicaDecision::Leave { .. } | ReplicaDecision::Drop => self.context.dense.no_load,
        }
    }

    /// The class in which the running replica `origin`, or else a new one, arrives.
    pub(super) fn class(&self, id: PartitionId, origin: Option<u32>, primary: bool) -> ArrivalClass {
        let (problem, partition) = (self.context.dense.problem, &self.context.dense.problem.partitions[id]);
        let cluster = origin
            .filter(|_| problem.cluster_move_cost.0 > 0)
            .map(|origin| problem.nodes[partition.running[origin as usize].node].cluster);
        ArrivalClass {
            load: partition.loads(origin).of(primary),
            primary: primary && self.linking[id].has_roles,
            cluster,
        }
    }

    pub(super) fn may_arrive(&self, id: PartitionId, class: ArrivalClass, node: NodeId) -> bool {
        let problem = self.context.dense.problem;
        self.context.dense.may_arrive(id, node) && (!class.primary || problem.may_lead_on(id, node))
    }
}

/// The very high moves that partition `id` cannot avoid if it has its most replicas.
pub(super) fn fewest_very_high_moves(context: &Context, id: PartitionId) -> u64 {
    let moves = context.presolve.partition_bounds[id].moves;
    Objective::VeryHighMoves.move_rates().map_or(0, |rates| rates.least_cost(context.dense.problem, id, moves))
}
