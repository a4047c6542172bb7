//! Node loads that are kept up to date, one replica at a time.

use quorate_models::{GroupId, Layout, LoadId, MetricId, NodeId, PartitionId, Problem};
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

/// Load that comes to a node or leaves it.
#[derive(Clone, Copy, Debug)]
pub(super) struct Charge {
    pub(super) partition: PartitionId,
    pub(super) node: NodeId,
    pub(super) load: LoadId,
    /// For a change of role, the other role's load: only what lies above it is charged.
    pub(super) above: Option<LoadId>,
}

/// The limit that some charges pass by the most.
#[derive(Clone, Copy, Debug)]
pub(super) struct Shortfall {
    pub(super) node: NodeId,
    pub(super) metric: MetricId,
    /// By how much, in the metric's units.
    pub(super) missing: u64,
    /// All that is missing, under every limit, in shares of those limits.
    pub(super) total: f64,
}

#[derive(Clone)]
struct Hosted {
    replicas: u32,
    sums: SmallVec<[u64; 2]>,
}

/// The load on every node, with the charges of packages and reservations.
#[derive(Clone)]
pub(super) struct Ledger<'a> {
    problem: &'a Problem,
    amounts: Vec<u64>,
    hosted: FxHashMap<(GroupId, NodeId), Hosted>,
    hosts: Vec<u32>,
}

impl<'a> Ledger<'a> {
    pub(super) fn new(problem: &'a Problem, layout: &Layout) -> Self {
        let amounts = vec![0; problem.nodes.len() * problem.metrics.len()];
        let mut ledger = Self { problem, amounts, hosted: FxHashMap::default(), hosts: vec![0; problem.groups.len()] };
        for (partition, placement) in problem.partition_ids().zip(&layout.placements) {
            for &replica in placement {
                let load = problem.partitions[partition].load_of(replica);
                ledger.add(&[Charge { partition, node: replica.node, load, above: None }]);
            }
        }
        ledger
    }

    pub(super) fn on(&self, node: NodeId) -> &[u64] {
        &self.amounts[node.index() * self.problem.metrics.len()..][..self.problem.metrics.len()]
    }

    /// Whether a replica of `partition` on `node` would take its application past its maximum of nodes.
    pub(super) fn spreads_too_far(&self, partition: PartitionId, node: NodeId) -> bool {
        self.problem.service_of(partition).groups.iter().any(|&group| {
            let is_full = self.problem.groups[group].maximum_nodes.is_some_and(|most| self.hosts[group] >= most);
            is_full && !self.hosted.contains_key(&(group, node))
        })
    }

    pub(super) fn add(&mut self, charges: &[Charge]) {
        charges.iter().for_each(|&charge| self.book(charge, 1));
    }

    pub(super) fn remove(&mut self, charges: &[Charge]) {
        charges.iter().for_each(|&charge| self.book(charge, -1));
    }

    /// What keeps `charges` from being added, if anything. Only a load that they raise can pass a limit.
    pub(super) fn shortfall(&mut self, charges: &[Charge]) -> Option<Shortfall> {
        let problem = self.problem;
        let (mut worst, mut total): (Option<(f64, Shortfall)>, f64) = (None, 0.0);
        let mut note = |node, metric, load: u64, limit: Option<u64>| {
            let Some(limit) = limit.filter(|&limit| load > limit) else { return };
            let share = (load - limit) as f64 / limit.max(1) as f64;
            total += share;
            if worst.is_none_or(|(most, _)| share > most) {
                worst = Some((share, Shortfall { node, metric, missing: load - limit, total: 0.0 }));
            }
        };
        for &charge in charges {
            let (node, before) = (charge.node, SmallVec::<[u64; 8]>::from_slice(self.on(charge.node)));
            self.book(charge, 1);
            for (metric, &load) in
                problem.metric_ids().zip(self.on(node)).filter(|&(id, &load)| load > before[id.index()])
            {
                note(node, metric, load, problem.nodes[node].capacities[metric].and_then(|capacity| capacity.total));
            }
            for &group in &problem.service_of(charge.partition).groups {
                let Some(hosted) = self.hosted.get(&(group, node)) else { continue };
                let limits = problem.groups[group].metrics.iter().zip(&hosted.sums);
                for (limit, &sum) in limits.filter(|(limit, _)| charge.amount(problem, limit.metric) > 0) {
                    note(node, limit.metric, sum, limit.node_capacity);
                }
            }
        }
        charges.iter().rev().for_each(|&charge| self.book(charge, -1));
        worst.map(|(_, shortfall)| Shortfall { total, ..shortfall })
    }

    /// The highest share of a total limit that `node` would use with `load` on top, surcharges aside.
    pub(super) fn fullness(&self, node: NodeId, load: LoadId) -> f64 {
        let loads = self.on(node).iter().zip(self.problem.load(load));
        let shares = loads.zip(&self.problem.nodes[node].capacities).filter(|((_, more), _)| **more > 0).filter_map(
            |((&held, &more), capacity)| Some((held + u64::from(more)) as f64 / capacity.as_ref()?.total? as f64),
        );
        shares.fold(0.0, f64::max)
    }

    fn book(&mut self, charge: Charge, sign: i64) {
        let problem = self.problem;
        let shift = |sum: &mut u64, amount: u64| *sum = sum.wrapping_add_signed(sign * amount as i64);
        let amounts = &mut self.amounts[charge.node.index() * problem.metrics.len()..][..problem.metrics.len()];
        for &group in &problem.service_of(charge.partition).groups {
            let limits = &problem.groups[group].metrics;
            let empty = || Hosted { replicas: 0, sums: smallvec![0; limits.len()] };
            let hosted = self.hosted.entry((group, charge.node)).or_insert_with(empty);
            let was_host = hosted.replicas > 0;
            if charge.above.is_none() {
                hosted.replicas = hosted.replicas.wrapping_add_signed(sign as i32);
            }
            let is_host = hosted.replicas > 0;
            for (limit, sum) in limits.iter().zip(&mut hosted.sums) {
                amounts[limit.metric] -= if was_host { limit.surcharge(*sum) } else { 0 };
                shift(sum, charge.amount(problem, limit.metric));
                amounts[limit.metric] += if is_host { limit.surcharge(*sum) } else { 0 };
            }
            self.hosts[group] = self.hosts[group] + u32::from(is_host) - u32::from(was_host);
            if !is_host && hosted.sums.iter().all(|&sum| sum == 0) {
                self.hosted.remove(&(group, charge.node));
            }
        }
        problem.metric_ids().for_each(|metric| shift(&mut amounts[metric], charge.amount(problem, metric)));
    }
}

impl Charge {
    /// Whether it is a change of role that raises no load.
    pub(super) fn is_empty(self, problem: &Problem) -> bool {
        self.above.is_some() && problem.metric_ids().all(|metric| self.amount(problem, metric) == 0)
    }

    fn amount(self, problem: &Problem, metric: MetricId) -> u64 {
        let base = self.above.map_or(0, |above| problem.load(above)[metric]);
        problem.load(self.load)[metric].saturating_sub(base).into()
    }
}
