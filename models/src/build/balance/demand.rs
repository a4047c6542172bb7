//! What is to be shared out, and the classes of nodes that may carry it.

use std::sync::Arc;

use fixedbitset::FixedBitSet;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::shares::Supply;
use crate::build::Distinct;
use crate::{Layout, LoadId, Node, NodeId, NodeLoads, NodeSet, NodeState, PoolId, Problem, Service, Target};

/// The nodes, in classes that have the same state and capacities, and that the same replicas may use.
pub(super) struct Classes<'a> {
    pub(super) of_node: Arc<[u32]>,
    /// One node of each class, and how many it has.
    pub(super) members: Vec<(&'a Node, u64)>,
    /// The distinct sets of classes that replicas may use.
    sets: Vec<FixedBitSet>,
    /// For each pool, the index there of the set for its secondaries, and for its primaries.
    sets_of_pools: Vec<[usize; 2]>,
    /// How many nodes each set has.
    sizes: Vec<u64>,
}

impl<'a> Classes<'a> {
    pub(super) fn new(problem: &'a Problem) -> Self {
        let mut node_sets: Distinct<NodeSet> = Distinct::default();
        let sets_of_pools = Vec::from_iter(problem.pools.iter().map(|pool| {
            let usable = &pool.eligible & &pool.stay;
            let leading = Some(&usable & &pool.primary).filter(|nodes| !nodes.is_clear());
            [usable.clone(), leading.unwrap_or(usable)].map(|nodes| node_sets.insert_full(nodes).0)
        }));
        let mut kinds = Distinct::default();
        let kind = |node: &'a Node| kinds.insert_full((node.state == NodeState::Up, &node.capacities)).0;
        let mut labels = Vec::from_iter(problem.nodes.iter().map(kind));
        // Each set splits the classes so far: its nodes get a new label for each old one.
        let mut successors = vec![0; kinds.len()];
        for nodes in &node_sets {
            let first = successors.len();
            for node in nodes.ones() {
                if successors[labels[node]] < first {
                    successors[labels[node]] = successors.len();
                    successors.push(0);
                }
                labels[node] = successors[labels[node]];
            }
        }
        let (mut numbers, mut members) = (Distinct::default(), Vec::new());
        let of_node: Arc<[u32]> = labels.iter().map(|&label| numbers.insert_full(label).0 as u32).collect();
        for (node, &class) in problem.nodes.iter().zip(&*of_node) {
            members.resize(members.len().max(class as usize + 1), (node, 0));
            members[class as usize].1 += 1;
        }
        let classes_of = |nodes: &NodeSet| {
            let mut set = FixedBitSet::with_capacity(members.len());
            nodes.ones().for_each(|node| set.insert(of_node[node] as usize));
            set
        };
        let sets = node_sets.iter().map(classes_of).collect();
        let sizes = node_sets.iter().map(|nodes| nodes.count_ones(..) as u64).collect();
        Self { of_node, members, sets, sets_of_pools, sizes }
    }

    /// The classes that a replica of `pool` may use in a role, and how many nodes they have.
    pub(super) fn of_pool(&self, pool: PoolId, primary: bool) -> (&FixedBitSet, u64) {
        let set = self.sets_of_pools[pool][usize::from(primary)];
        (&self.sets[set], self.sizes[set])
    }
}

/// The load of every replica that is wanted on the up nodes. Its rows have each metric, and then the primaries.
pub(super) struct Demand<'a> {
    classes: &'a Classes<'a>,
    /// By set of classes, the row of what may go to any of them.
    free: FxHashMap<usize, Vec<u64>>,
    /// By class, the row of the instances that must be on every node, with that class as a set.
    fixed: FxHashMap<usize, (FixedBitSet, Vec<u64>)>,
    /// By service, its replicas and its primaries.
    pub(super) counts: Vec<[u64; 2]>,
}

impl<'a> Demand<'a> {
    pub(super) fn new(problem: &Problem, classes: &'a Classes) -> Self {
        let mut demand = Self { classes, free: <_>::default(), fixed: <_>::default(), counts: Vec::new() };
        problem.services.iter().for_each(|service| demand.add_service(problem, service));
        demand.add_charges(problem);
        demand
    }

    /// The supplies of one column of the rows.
    pub(super) fn supplies(&self, column: usize) -> Vec<Supply<'_>> {
        let free = self.free.iter().map(|(&set, row)| (&self.classes.sets[set], row));
        let all = free.chain(self.fixed.values().map(|(classes, row)| (classes, row)));
        let supplies = all.map(|(classes, row)| Supply { classes, amount: row[column] });
        supplies.filter(|supply| supply.amount > 0 && !supply.classes.is_clear()).collect()
    }

    fn add_service(&mut self, problem: &Problem, service: &Service) {
        let (width, (usable, nodes)) = (problem.metrics.len() + 1, self.classes.of_pool(service.pool, false));
        let (mut rows, mut counts) = ([vec![0; width], vec![0; width]], [0, 0]);
        let mut add = |load: LoadId, primary: bool, count: u64| {
            let amounts = problem.load(load).iter().copied().chain([primary.into()]);
            rows[usize::from(primary)].iter_mut().zip(amounts).for_each(|(sum, own)| *sum += u64::from(own) * count);
            counts = [counts[0] + count, counts[1] + if primary { count } else { 0 }];
        };
        let is_paused = |node: NodeId| problem.nodes[node].state == NodeState::Paused;
        for partition in &problem.partitions[service.partitions.clone()] {
            let leader = service.stateful.then(|| partition.primary.unwrap_or(0));
            let paused = partition.running.iter().filter(|running| is_paused(running.node)).count() as u64;
            let mut left = u64::from(partition.wanted).saturating_sub(paused);
            left = if service.multiple_per_node { left } else { left.min(nodes) };
            let mut origins: SmallVec<[u32; 8]> = (0..partition.running.len().max(1) as u32).collect();
            origins.retain(|origin| partition.running.get(*origin as usize).is_none_or(|own| !is_paused(own.node)));
            origins.sort_by_key(|&origin| leader != Some(origin));
            for &origin in origins.iter().take(left as usize) {
                add(partition.loads(Some(origin)).of(leader == Some(origin)), leader == Some(origin), 1);
            }
            add(partition.fresh.secondary, false, left.saturating_sub(origins.len() as u64));
        }
        self.counts.push(counts);
        if service.target != Target::EveryNode {
            let sets = self.classes.sets_of_pools[service.pool];
            return sets.into_iter().zip(rows).for_each(|(set, row)| add_row(self.free.entry(set).or_default(), row));
        }
        for class in usable.ones() {
            let (set, sums) = self.fixed.entry(class).or_default();
            set.grow(usable.len());
            set.insert(class);
            let part =
                |&sum: &u64| (u128::from(sum) * u128::from(self.classes.members[class].1) / u128::from(nodes)) as u64;
            add_row(sums, rows[0].iter().map(part).collect());
        }
    }

    /// What packages and reservations charge depends on the layout, so today's charges stand for it.
    fn add_charges(&mut self, problem: &Problem) {
        if problem.groups.iter().flat_map(|group| &group.metrics).all(|limit| limit.surcharge(0) == 0) {
            return;
        }
        let mut pools = vec![PoolId(0); problem.groups.len()];
        for service in &problem.services {
            service.groups.iter().for_each(|&group| pools[group] = service.pool);
        }
        let hosted = NodeLoads::new(problem, &Layout::today(problem)).hosted;
        for ((group, _), sums) in hosted.iter().filter(|((_, node), _)| problem.nodes[*node].state != NodeState::Paused)
        {
            let row = self.free.entry(self.classes.sets_of_pools[pools[*group]][0]).or_default();
            row.resize(problem.metrics.len() + 1, 0);
            let charges = problem.groups[*group].metrics.iter().zip(sums);
            charges.for_each(|(limit, &sum)| row[limit.metric] += limit.surcharge(sum));
        }
    }
}

fn add_row(sums: &mut Vec<u64>, row: Vec<u64>) {
    sums.resize(row.len(), 0);
    sums.iter_mut().zip(row).for_each(|(sum, amount)| *sum += amount);
}
