//! What the replicas of a changing layout use of each limit that they share, kept up to date one replica at a time.
//!
//! Those limits are the capacities of nodes, the limits of groups, and the sharing limits. Affinity compares two
//! placements and adds nothing up, so it is not tracked. The baseline heuristics, best effort and the scheduler use this.

use quorate_models::{
    CouplingId, Form, GroupId, Layout, LoadId, MetricId, NodeId, PartitionId, Problem, Replica, Residents, Rule,
};
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

/// Load that comes to a node or leaves it.
#[derive(Clone, Copy, Debug)]
pub struct Charge {
    /// The partition of the replica that carries it.
    pub partition: PartitionId,
    /// The node.
    pub node: NodeId,
    /// The replica's load in its role.
    pub load: LoadId,
    /// For a change of role, the other role's load: only what lies above it is charged.
    pub above: Option<LoadId>,
    /// Whether it is a new replica's, which makes a group's total capacity bind.
    pub is_new: bool,
}

/// The limit that some charges pass by the most.
#[derive(Clone, Copy, Debug)]
pub struct Shortfall {
    /// The node on which it is passed.
    pub node: NodeId,
    /// The rule that sets it.
    pub rule: Rule,
    /// Its metric; `None` for a sharing limit.
    pub metric: Option<MetricId>,
    /// By how much it is passed, in the metric's units or else in replicas.
    pub missing: u64,
    /// All that is missing, under every limit, in shares of those limits.
    pub total: f64,
}

/// A group's replicas on one node, and their load on each of the group's metrics.
#[derive(Clone)]
struct Hosted {
    replicas: u32,
    sums: SmallVec<[u64; 2]>,
}

/// A group's load on one metric, and the new replicas that carry some of it.
#[derive(Clone, Copy, Default)]
struct Total {
    load: u64,
    new: u64,
}

/// The load on every node, with the charges of packages and reservations.
#[derive(Clone)]
pub struct LoadTracker<'a> {
    problem: &'a Problem,
    /// A row of metrics for each node.
    amounts: Vec<u64>,
    hosted: FxHashMap<(GroupId, NodeId), Hosted>,
    /// By group, how many nodes host it.
    hosts: Vec<u32>,
    /// By group, a total for each of its metrics.
    totals: Vec<Vec<Total>>,
    residents: Residents<'a>,
}

impl<'a> LoadTracker<'a> {
    /// A cluster with no replicas.
    pub fn empty(problem: &'a Problem) -> Self {
        Self {
            problem,
            amounts: vec![0; problem.nodes.len() * problem.metrics.len()],
            hosted: FxHashMap::default(),
            hosts: vec![0; problem.groups.len()],
            totals: problem.groups.iter().map(|group| vec![Total::default(); group.metrics.len()]).collect(),
            residents: Residents::empty(problem),
        }
    }

    /// The loads of `layout`.
    pub fn new(problem: &'a Problem, layout: &Layout) -> Self {
        let mut tracker = Self::empty(problem);
        problem.partition_ids().zip(&layout.placements).for_each(|(id, placement)| tracker.book_all(id, placement, 1));
        tracker
    }

    /// The load on `node`, by metric.
    pub fn on(&self, node: NodeId) -> &[u64] {
        &self.amounts[node.index() * self.problem.metrics.len()..][..self.problem.metrics.len()]
    }

    /// Who is on each node, as far as sharing limits care.
    pub fn residents(&self) -> &Residents<'a> {
        &self.residents
    }

    /// The couplings whose limits a replica of partition `id` counts towards: its groups, then its sharing limits.
    #[inline]
    pub fn couplings_counting(&self, id: PartitionId) -> impl Iterator<Item = CouplingId> + Clone + use<'a> {
        let groups = self.problem.service_of(id).groups.iter().map(|&group| group.into());
        groups.chain(self.problem.sharing_limits_of(id).iter().copied())
    }

    /// Calls `visit` with each limit of coupling `id` that its replicas on `node` count towards: what is used, and the most.
    ///
    /// A sharing limit that holds is reported as 0 of 0.
    pub fn for_each_limit(&self, id: CouplingId, node: NodeId, mut visit: impl FnMut(u64, u64)) {
        let coupling = &self.problem.couplings()[id];
        match coupling.form() {
            Form::Group(group) => self.group_limits(group.id, node).for_each(|(used, most)| visit(used, most)),
            Form::Sharing(_) => {
                let (used, most) = coupling.breach_on_node(node, self.residents.on(node)).unwrap_or_default();
                visit(used, most);
            }
            Form::Affinity(_) | Form::Domains(_) | Form::Arrivals(_) => {}
        }
    }

    /// Each limit of `group` that its replicas on `node` count towards: what is used, and the most that may be.
    fn group_limits(&self, group: GroupId, node: NodeId) -> impl Iterator<Item = (u64, u64)> {
        let (own, hosted) = (&self.problem.groups[group], self.hosted.get(&(group, node)));
        let loads = own.metrics.iter().zip(&self.totals[group]).enumerate().flat_map(move |(index, (limit, total))| {
            let here = hosted.map_or(0, |hosted| hosted.sums[index]);
            [(here, own.node_limit(limit, node)), (if total.new > 0 { total.load } else { 0 }, limit.total_capacity)]
        });
        let hosts = (self.hosts[group].into(), own.maximum_nodes.map(u64::from));
        loads.chain([hosts]).filter_map(|(used, most)| Some((used, most?)))
    }

    /// Exchanges the `old` placement of partition `id` for `new`, unless that takes anything further past a limit.
    pub fn try_replace(&mut self, id: PartitionId, old: &[Replica], new: &[Replica]) -> bool {
        let before = self.excesses(id, new);
        self.replace(id, old, new);
        let is_no_worse = self.excesses(id, new).into_iter().zip(before).all(|(after, before)| after <= before);
        if !is_no_worse {
            self.replace(id, new, old);
        }
        is_no_worse
    }

    /// Exchanges the `old` placement of partition `id` for `new`, whatever the limits.
    pub fn replace(&mut self, id: PartitionId, old: &[Replica], new: &[Replica]) {
        self.book_all(id, old, -1);
        self.book_all(id, new, 1);
    }

    /// By how much each limit is passed that partition `id` counts towards on the nodes of `placement`.
    fn excesses(&self, id: PartitionId, placement: &[Replica]) -> Vec<u64> {
        let mut excesses = Vec::new();
        for &Replica { node, .. } in placement {
            let loads = self.on(node).iter().zip(&self.problem.nodes[node].capacities);
            excesses.extend(loads.filter_map(|(&load, capacity)| Some(load.saturating_sub(capacity.as_ref()?.total?))));
            for coupling in self.couplings_counting(id) {
                self.for_each_limit(coupling, node, |used, most| excesses.push(used.saturating_sub(most)));
            }
        }
        excesses
    }

    /// Whether a replica of `partition` on `node` would take its application past its maximum of nodes.
    pub fn spreads_too_far(&self, partition: PartitionId, node: NodeId) -> bool {
        self.problem.service_of(partition).groups.iter().any(|&group| {
            let is_full = self.problem.groups[group].maximum_nodes.is_some_and(|most| self.hosts[group] >= most);
            is_full && !self.hosted.contains_key(&(group, node))
        })
    }

    /// Whether `group` is on more nodes than it may use.
    pub fn passes_maximum_nodes(&self, group: GroupId) -> bool {
        self.problem.groups[group].maximum_nodes.is_some_and(|most| self.hosts[group] > most)
    }

    /// Whether `group` puts more of any metric on `node` than its rule states, whatever the allowances.
    pub fn passes_node_capacity(&self, group: GroupId, node: NodeId) -> bool {
        let sums = self.hosted.get(&(group, node)).into_iter().flat_map(|hosted| &hosted.sums);
        sums.zip(&self.problem.groups[group].metrics)
            .any(|(&sum, limit)| limit.node_capacity.is_some_and(|most| sum > most))
    }

    /// Adds `charges`, whatever the limits.
    pub fn add(&mut self, charges: &[Charge]) {
        charges.iter().for_each(|&charge| self.book(charge, 1));
    }

    /// Takes away `charges`, which must have been added.
    pub fn remove(&mut self, charges: &[Charge]) {
        charges.iter().for_each(|&charge| self.book(charge, -1));
    }

    /// What keeps `charges` from being added, if anything. Only a load or a breach that they raise counts.
    pub fn shortfall(&mut self, charges: &[Charge]) -> Option<Shortfall> {
        let problem = self.problem;
        let (mut worst, mut total): (Option<(f64, Shortfall)>, f64) = (None, 0.0);
        let mut note = |node, rule, metric, load: u64, limit: Option<u64>| {
            let Some(limit) = limit.filter(|&limit| load > limit) else { return };
            let share = (load - limit) as f64 / limit.max(1) as f64;
            total += share;
            if worst.is_none_or(|(most, _)| share > most) {
                worst = Some((share, Shortfall { node, rule, metric, missing: load - limit, total: 0.0 }));
            }
        };
        for &charge in charges {
            let (node, before) = (charge.node, SmallVec::<[u64; 8]>::from_slice(self.on(charge.node)));
            let sharing_limits = problem.sharing_limits_of(charge.partition);
            let excesses: Vec<u64> = sharing_limits.iter().map(|&id| self.residents.excess(id, node)).collect();
            self.book(charge, 1);
            for (&id, excess) in sharing_limits.iter().zip(excesses) {
                if let Some(breach) = problem.sharing_breach(id, node, self.residents.on(node))
                    && let Some((found, limit)) = breach.amounts.filter(|(found, limit)| found - limit > excess)
                {
                    note(node, breach.rule, None, found, Some(limit));
                }
            }
            for (metric, &load) in
                problem.metric_ids().zip(self.on(node)).filter(|&(id, &load)| load > before[id.index()])
            {
                let limit = problem.nodes[node].capacities[metric].and_then(|capacity| capacity.total);
                note(node, Rule::Capacity, Some(metric), load, limit);
            }
            for &group in &problem.service_of(charge.partition).groups {
                let Some(hosted) = self.hosted.get(&(group, node)) else { continue };
                let limits = problem.groups[group].metrics.iter().zip(&hosted.sums);
                for (limit, &sum) in limits.filter(|(limit, _)| charge.amount(problem, limit.metric) > 0) {
                    note(
                        node,
                        Rule::ApplicationCapacity,
                        Some(limit.metric),
                        sum,
                        problem.groups[group].node_limit(limit, node),
                    );
                }
            }
        }
        charges.iter().rev().for_each(|&charge| self.book(charge, -1));
        worst.map(|(_, shortfall)| Shortfall { total, ..shortfall })
    }

    /// The highest share of a total limit that `node` would use with `load` on top, surcharges aside.
    pub fn fullness(&self, node: NodeId, load: LoadId) -> f64 {
        let loads = self.on(node).iter().zip(self.problem.load(load));
        let shares = loads.zip(&self.problem.nodes[node].capacities).filter(|((_, more), _)| **more > 0).filter_map(
            |((&held, &more), capacity)| Some((held + u64::from(more)) as f64 / capacity.as_ref()?.total? as f64),
        );
        shares.fold(0.0, f64::max)
    }

    fn book_all(&mut self, id: PartitionId, placement: &[Replica], sign: i64) {
        placement.iter().for_each(|&replica| self.book(Charge::of(self.problem, id, replica), sign));
    }

    /// Adds `charge` if `sign` is 1, and takes it away if it is -1.
    pub fn book(&mut self, charge: Charge, sign: i64) {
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
            for ((limit, sum), total) in limits.iter().zip(&mut hosted.sums).zip(&mut self.totals[group]) {
                let amount = charge.amount(problem, limit.metric);
                shift(&mut total.load, amount);
                shift(&mut total.new, (charge.is_new && amount > 0).into());
                amounts[limit.metric] -= if was_host { limit.surcharge(*sum) } else { 0 };
                shift(sum, amount);
                amounts[limit.metric] += if is_host { limit.surcharge(*sum) } else { 0 };
            }
            self.hosts[group] = self.hosts[group] + u32::from(is_host) - u32::from(was_host);
            if !is_host && hosted.sums.iter().all(|&sum| sum == 0) {
                self.hosted.remove(&(group, charge.node));
            }
        }
        if charge.above.is_none() && sign > 0 {
            self.residents.add(charge.partition, charge.node);
        } else if charge.above.is_none() {
            self.residents.remove(charge.partition, charge.node);
        }
        match charge.above {
            None => amounts.iter_mut().zip(problem.load(charge.load)).for_each(|(sum, &own)| shift(sum, own.into())),
            _ => problem.metric_ids().for_each(|metric| shift(&mut amounts[metric], charge.amount(problem, metric))),
        }
    }
}

impl Charge {
    /// The whole load of `replica`, which belongs to `partition`.
    pub fn of(problem: &Problem, partition: PartitionId, replica: Replica) -> Self {
        let load = problem.partitions[partition].load_of(replica);
        Self { partition, node: replica.node, load, above: None, is_new: replica.origin.is_none() }
    }

    /// Whether it is a change of role that raises no load.
    pub fn is_empty(self, problem: &Problem) -> bool {
        self.above.is_some() && problem.metric_ids().all(|metric| self.amount(problem, metric) == 0)
    }

    fn amount(self, problem: &Problem, metric: MetricId) -> u64 {
        let base = self.above.map_or(0, |above| problem.load(above)[metric]);
        problem.load(self.load)[metric].saturating_sub(base).into()
    }
}
