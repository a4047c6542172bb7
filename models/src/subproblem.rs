//! The one way to derive a problem from another: some of its partitions, with rules lifted or limits changed.
//!
//! The couplings among the chosen partitions come along by themselves, and stay until they are lifted by name. So code
//! that derives a problem cannot forget a rule that it has never heard of.

use std::collections::BTreeMap;
use std::hash::Hash;
use std::ops::Deref;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::{
    AffinityPair, Capacity, Cost, Coupling, CouplingId, Form, GroupId, LoadId, Metric, Node, Objective, Partition,
    PartitionId, Pool, PoolId, Problem, ProblemParts, Rule, Service, ServiceId,
};

/// A problem that is being derived. Read it as a [`Problem`] at any time, and end with [`Subproblem::build`].
#[derive(Debug)]
pub struct Subproblem(pub(crate) Problem);

impl Deref for Subproblem {
    type Target = Problem;

    fn deref(&self) -> &Problem {
        &self.0
    }
}

/// Starts from all of a problem, with every id as it is.
impl From<Problem> for Subproblem {
    fn from(mut problem: Problem) -> Self {
        problem.parts.leniency = problem.leniency.for_subproblem();
        Self(problem)
    }
}

impl Subproblem {
    /// Starts from the cluster of `whole` and only the partitions `ids`, which are in order and are numbered from 0.
    ///
    /// Services, pools and couplings are renumbered too. It has no `imbalance` terms.
    pub fn of(whole: &Problem, ids: &[PartitionId]) -> Self {
        Self::with_pools_by(whole, ids, |_| ())
    }

    /// Like [`Subproblem::of`], but services share a pool only if they also have the same `key`.
    pub fn with_pools_by<K: Hash + Eq>(whole: &Problem, ids: &[PartitionId], key: impl Fn(ServiceId) -> K) -> Self {
        let parts = ProblemParts {
            description: Arc::clone(&whole.description),
            padded: None,
            warnings: Vec::new(),
            metrics: whole.metrics.clone(),
            nodes: whole.nodes.clone(),
            trees: whole.trees.clone(),
            pools: Vec::new(),
            services: Vec::new(),
            partitions: Vec::new(),
            groups: Vec::new(),
            balance: Vec::new(),
            cost: whole.cost.clone(),
            swap_cost: whole.swap_cost,
            cluster_move_cost: whole.cluster_move_cost,
            leniency: whole.leniency.for_subproblem(),
            ceilings: whole.ceilings,
            loads: whole.loads.clone(),
        };
        let mut subproblem = Self(Problem { parts, couplings: Default::default() });
        subproblem.copy_partitions(whole, ids, key);
        subproblem
    }

    /// Replaces its partitions by `ids` of `whole`, the problem that it came from. The nodes stay as they were edited.
    ///
    /// That saves copying the cluster for each of many small problems.
    pub fn reselect(&mut self, whole: &Problem, ids: &[PartitionId]) {
        self.copy_partitions(whole, ids, |_| ());
    }

    fn copy_partitions<K: Hash + Eq>(&mut self, whole: &Problem, ids: &[PartitionId], key: impl Fn(ServiceId) -> K) {
        debug_assert!(ids.is_sorted_by(|a, b| a < b));
        let (parts, mut pools) = (&mut self.0.parts, FxHashMap::default());
        (parts.pools, parts.services, parts.groups) = Default::default();
        parts.partitions = Vec::with_capacity(ids.len());
        for run in ids.chunk_by(|&a, &b| whole.partitions[a].service == whole.partitions[b].service) {
            let (old, first) = (whole.partitions[run[0]].service, parts.partitions.len());
            let pool = *pools.entry((whole.services[old].pool, key(old))).or_insert_with(|| {
                parts.pools.push(whole.pool_of(run[0]).clone());
                PoolId::new(parts.pools.len() - 1)
            });
            let service = ServiceId::new(parts.services.len());
            parts.services.push(Service { pool, partitions: first..first + run.len(), ..whole.services[old].clone() });
            parts.partitions.extend(run.iter().map(|&id| Partition { service, ..whole.partitions[id].clone() }));
        }
        let mut couplings: Vec<_> =
            whole.restrict_couplings(ids.iter().copied()).into_iter().map(|(_, own)| own).collect();
        for coupling in &mut couplings {
            if let Coupling::Group(members) = coupling {
                parts.groups.push(whole.groups[members.id].clone());
                members.id = GroupId::new(parts.groups.len() - 1);
            }
        }
        self.0.set_couplings(couplings);
    }

    /// The nodes, whose states and capacities may change.
    pub fn nodes_mut(&mut self) -> &mut [Node] {
        &mut self.0.parts.nodes
    }

    /// The pools.
    pub fn pools_mut(&mut self) -> &mut [Pool] {
        &mut self.0.parts.pools
    }

    /// The services. Their `partitions`, `affinity` and `groups` must stay: [`Subproblem::lift`] is for couplings.
    pub fn services_mut(&mut self) -> &mut [Service] {
        &mut self.0.parts.services
    }

    /// The partitions. Their `service` must stay.
    pub fn partitions_mut(&mut self) -> &mut [Partition] {
        &mut self.0.parts.partitions
    }

    /// Sets the cost of a swap, and the extra cost of a move between clusters.
    pub fn set_costs(&mut self, swap: Cost, cluster_move: Cost) {
        (self.0.parts.swap_cost, self.0.parts.cluster_move_cost) = (swap, cluster_move);
    }

    /// Sets the ceiling on `objective`, which is `moves` or `peak`, or lifts it.
    pub fn set_ceiling(&mut self, objective: Objective, ceiling: Option<u64>) {
        self.0.parts.ceilings[objective] = ceiling.unwrap_or(u64::MAX);
    }

    /// Lowers each total limit to the ceiling on utilisation, for code that knows only limits. The same layouts are legal,
    /// with the same values, so a normal limit may then lie above the total one.
    pub fn fold_utilisation(&mut self) {
        let ceilings = self.ceilings;
        for capacity in self.nodes_mut().iter_mut().flat_map(|node| &mut node.capacities).flatten() {
            let limit = capacity.limit_within(&ceilings).0;
            capacity.total = (limit < u64::MAX).then_some(limit);
        }
        self.set_ceiling(Objective::Peak, None);
    }

    /// Gives some partitions `pools` of their own. Each also gets a service of its own, so the rest keep theirs.
    pub fn single_out(&mut self, mut pools: BTreeMap<PartitionId, Pool>) {
        let parts = &mut self.0.parts;
        for service in std::mem::take(&mut parts.services) {
            let all = service.partitions.clone();
            let singled = pools.range(PartitionId::new(all.start)..PartitionId::new(all.end));
            let mut cuts = vec![all.start];
            cuts.extend(singled.flat_map(|(id, _)| [id.index(), id.index() + 1]).chain([all.end]));
            for partitions in cuts.windows(2).map(|cut| cut[0]..cut[1]).filter(|range| !range.is_empty()) {
                let own = pools.remove(&PartitionId::new(partitions.start));
                let pool = if own.is_some() { PoolId::new(parts.pools.len()) } else { service.pool };
                parts.pools.extend(own);
                let position = ServiceId::new(parts.services.len());
                parts.partitions[partitions.clone()].iter_mut().for_each(|partition| partition.service = position);
                parts.services.push(Service { pool, partitions, ..service.clone() });
            }
        }
    }

    /// Lifts each rule of each coupling that `is_lifted`. A group stays for its charges; any other coupling goes.
    ///
    /// The ids of couplings may change. A partition whose siblings keep their affinity must be singled out first.
    pub fn lift(&mut self, is_lifted: impl Fn(CouplingId, Rule) -> bool) {
        let (mut kept, groups) = (Vec::new(), &mut self.0.parts.groups);
        for (id, coupling) in (0..).map(CouplingId).zip(std::mem::take(&mut self.0.couplings.all)) {
            let stays = match coupling.form() {
                Form::Group(members) => {
                    groups[members.id].lift(|rule| is_lifted(id, rule));
                    true
                }
                Form::Affinity(_) => !is_lifted(id, Rule::Affinity),
                Form::Arrivals(_) => !is_lifted(id, Rule::Transient),
                Form::Sharing(rule) | Form::Domains(rule) => !is_lifted(id, rule),
            };
            kept.extend(stays.then_some(coupling));
        }
        self.0.set_couplings(kept);
    }

    /// Removes every coupling, and with the groups what they charge.
    pub fn uncouple(&mut self) {
        self.0.parts.groups.clear();
        self.0.set_couplings(Vec::new());
    }

    /// Adds a load that is 0 in every metric.
    pub fn add_zero_load(&mut self) -> LoadId {
        let metrics = self.metrics.len();
        self.0.parts.loads.extend(std::iter::repeat_n(0, metrics));
        LoadId::new(self.load_count() - 1)
    }

    /// Adds a metric of which each replica has 1, with the `capacity` that each node has for it.
    pub fn add_replica_count(&mut self, capacity: impl Fn(&Node) -> Option<Capacity>) {
        let counted = |load| self.load(LoadId::new(load)).iter().copied().chain([1]);
        self.0.parts.loads = (0..self.load_count()).flat_map(counted).collect();
        self.0.parts.metrics.push(Metric { name: "replicas".into() });
        self.0.parts.nodes.iter_mut().for_each(|node| node.capacities.push(capacity(node)));
    }

    /// Adds a service with one partition and a pool of its own, and sets the ids by which the three refer to each other.
    ///
    /// If the service has an `affinity`, the partition follows that parent.
    pub fn add_service(&mut self, service: Service, partition: Partition, pool: Pool) {
        let (parts, mut couplings) = (&mut self.0.parts, std::mem::take(&mut self.0.couplings.all));
        let index = parts.partitions.len();
        let pair = service.affinity.map(|affinity| AffinityPair::new(PartitionId::new(index), affinity));
        couplings.extend(pair.map(Coupling::Affinity));
        parts.partitions.push(Partition { service: ServiceId::new(parts.services.len()), ..partition });
        parts.services.push(Service { pool: PoolId::new(parts.pools.len()), partitions: index..index + 1, ..service });
        parts.pools.push(pool);
        self.0.set_couplings(couplings);
    }

    /// The finished problem.
    pub fn build(self) -> Problem {
        debug_assert!(self.services_match_couplings(), "a service's `affinity` or `groups` differ from the couplings");
        self.0
    }

    fn services_match_couplings(&self) -> bool {
        self.partition_ids().all(|id| {
            let (service, couplings) = (self.service_of(id), self.couplings_of(id).iter());
            let groups =
                couplings.take_while(|coupling| coupling.index() < self.groups.len()).map(|own| GroupId(own.0));
            let own_pair = self.affinities_of(id).find(|pair| pair.child() == id);
            groups.eq(service.groups.iter().copied()) && own_pair.map(|pair| pair.affinity) == service.affinity
        })
    }
}
