//! The problem as flat arrays, for the inner loops of the search and the bounds.

pub(crate) mod domain_limits;
pub(crate) mod flow;
pub(crate) mod footprints;
pub(crate) mod limits;
pub(crate) mod move_weights;
pub(crate) mod network;
pub(crate) mod pattern;
pub(crate) mod slots;
pub(crate) mod suggestion;
pub(crate) mod zones;

use quorate_models::{
    CostModel, DomainId, LoadId, MetricId, NodeId, Objective, PartitionId, Pool, Problem, RoleLoads, Tree,
};
use rustc_hash::FxHashMap;

use footprints::Footprints;
use move_weights::MoveWeights;

use crate::parameters::placement::SPARSE_POOL_RATIO;
pub(crate) use crate::parameters::placement::WIDE;

/// The loads in four dimensions, which are worked on together. Whole numbers below 2^53 are exact in a double, and doubles vectorise.
pub(crate) type Lanes = [f64; 4];

pub(crate) struct DenseProblem<'a> {
    pub(crate) problem: &'a Problem,
    /// The metrics that some node has a capacity for, or that `cost` weighs where that is minimised, in order.
    pub(crate) dimensions: Vec<MetricId>,
    /// How many [`Lanes`] hold one load.
    pub(crate) width: usize,
    /// The *typical load* in each dimension: the mean of those that are not zero.
    pub(crate) units: Vec<Lanes>,
    /// A load of zero, which stands for no replica.
    pub(crate) no_load: LoadId,
    /// By load, its amount in each dimension.
    loads: Vec<Lanes>,
    /// The tree of each level: the fault tree's from its leaves up, then the upgrade tree's.
    pub(crate) levels: Vec<Tree>,
    /// By node and level, the domain.
    paths: Vec<DomainId>,
    /// A *cell* has the nodes that share all their domains, and so are alike to the domain rules.
    pub(crate) cells: Vec<Vec<NodeId>>,
    pub(crate) cell_of: Vec<u32>,
    /// For each pool that is too sparse to sample among all nodes, its nodes.
    sparse_pools: Vec<Option<Vec<NodeId>>>,
    /// For each wide partition, the nodes of its running replicas, in order.
    wide_homes: FxHashMap<PartitionId, Vec<NodeId>>,
    /// About how many times as long as usual one step of the search may take.
    step_cost: u64,
    /// What the objectives on moves count for in the search's one cost.
    pub(crate) move_weights: MoveWeights,
    /// What each replica adds to the terms of `imbalance`, if that is minimised.
    pub(crate) footprints: Option<Footprints>,
}

impl<'a> DenseProblem<'a> {
    /// `order` has the objectives, which decide what the search keeps track of.
    pub(crate) fn new(problem: &'a Problem, order: &[Objective]) -> Self {
        let is_limited = |&metric: &MetricId| {
            problem.nodes.iter().any(|node| node.capacities[metric].is_some())
                || (order.contains(&Objective::Cost) && problem.cost.as_ref().is_some_and(|cost| cost.weighs(metric)))
        };
        let dimensions = Vec::from_iter(problem.metric_ids().filter(is_limited));
        let width = dimensions.len().div_ceil(4).max(1);
        let (loads, units) = tabulate_loads(problem, &dimensions, width);
        let (cells, cell_of) = find_cells(problem);
        let path = |node: NodeId| {
            let domains = problem.nodes[node].domains;
            Tree::BOTH
                .into_iter()
                .flat_map(move |tree| problem.trees[tree].path(domains[tree]).map(move |at| (tree, at)))
        };
        let sparse_nodes = |pool: &Pool| {
            let is_sparse = pool.arrive.count_ones(..) * SPARSE_POOL_RATIO < problem.nodes.len();
            is_sparse.then(|| pool.arrive.ones().map(NodeId::new).collect())
        };
        let sorted_homes = |id: PartitionId| {
            let mut homes = Vec::from_iter(problem.partitions[id].running.iter().map(|running| running.node));
            homes.sort_unstable();
            (id, homes)
        };
        let wide = problem.partition_ids().filter(|&id| problem.partitions[id].running.len() > WIDE);
        let is_banded = |objective: &Objective| matches!(objective.cost_model(), CostModel::Bands);
        Self {
            problem,
            move_weights: MoveWeights::new(problem, order, Objective::MoveCost, 1.0),
            footprints: order.iter().any(is_banded).then(|| Footprints::new(problem)),
            dimensions,
            width,
            units,
            no_load: LoadId::new(problem.load_count()),
            loads,
            levels: problem.node_ids().take(1).flat_map(path).map(|(tree, _)| tree).collect(),
            paths: problem.node_ids().flat_map(path).map(|(_, domain)| domain).collect(),
            cells,
            cell_of,
            sparse_pools: problem.pools.iter().map(sparse_nodes).collect(),
            wide_homes: wide.map(sorted_homes).collect(),
            step_cost: (width * (1 + longest_scan(problem) / WIDE)) as u64,
        }
    }

    pub(crate) fn load(&self, load: LoadId) -> &[Lanes] {
        &self.loads[load.index() * self.width..][..self.width]
    }

    /// Like [`Partition::runs_on`](quorate_models::Partition::runs_on), and quick for a wide partition too.
    pub(crate) fn runs_on(&self, partition: PartitionId, node: NodeId) -> bool {
        match &self.problem.partitions[partition] {
            own if own.running.len() <= WIDE => own.runs_on(node),
            _ => self.wide_homes[&partition].binary_search(&node).is_ok(),
        }
    }

    /// Like [`Problem::may_arrive`], and quick for a wide partition too.
    pub(crate) fn may_arrive(&self, partition: PartitionId, node: NodeId) -> bool {
        let service = self.problem.service_of(partition);
        self.problem.pools[service.pool].arrive[node.index()]
            && (service.multiple_per_node || !self.runs_on(partition, node))
    }

    /// A search reads the clock whenever its count of steps has no bit in this mask. That is once in `usual` steps,
    /// and more often where steps are slow.
    pub(crate) fn clock_mask(&self, usual: u64) -> u64 {
        (usual / self.step_cost).max(1).next_power_of_two() - 1
    }

    /// How many typical loads `load` amounts to.
    pub(crate) fn size(&self, load: LoadId) -> f64 {
        self.load(load).as_flattened().iter().zip(self.units.as_flattened()).map(|(amount, unit)| amount / unit).sum()
    }

    /// Whether one of these replicas, in one of its roles, is within the limits of `node`.
    pub(crate) fn may_fit(&self, replicas: impl IntoIterator<Item = RoleLoads>, node: NodeId) -> bool {
        let fits = |load: LoadId| self.problem.fits_empty(load, node);
        replicas.into_iter().any(|loads| fits(loads.secondary) || fits(loads.primary))
    }

    /// The domain of `node` at each of the `levels`.
    pub(crate) fn path(&self, node: NodeId) -> &[DomainId] {
        &self.paths[node.index() * self.levels.len()..][..self.levels.len()]
    }

    /// A random node with a fair chance of being in the pool of `partition`.
    pub(crate) fn sample_node(&self, partition: PartitionId, rng: &mut fastrand::Rng) -> NodeId {
        match self.sparse_pool(partition) {
            [] => NodeId::new(rng.usize(..self.problem.nodes.len())),
            nodes => nodes[rng.usize(..nodes.len())],
        }
    }

    /// The nodes in the pool of `partition` if they are few, and else none.
    #[inline]
    pub(crate) fn sparse_pool(&self, partition: PartitionId) -> &[NodeId] {
        let pool = if self.sparse_pools.len() == 1 { 0 } else { self.problem.service_of(partition).pool.index() };
        self.sparse_pools[pool].as_deref().unwrap_or_default()
    }
}

/// Returns each load by dimension, followed by a load of zero, and the typical load.
fn tabulate_loads(problem: &Problem, dimensions: &[MetricId], width: usize) -> (Vec<Lanes>, Vec<Lanes>) {
    let mut loads = vec![[0.0; 4]; (problem.load_count() + 1) * width];
    let (mut sums, mut counts) = (vec![0.0; width * 4], vec![0.0f64; width * 4]);
    for (id, row) in loads.chunks_mut(width).take(problem.load_count()).enumerate() {
        for (index, &metric) in dimensions.iter().enumerate() {
            let amount = f64::from(problem.load(LoadId::new(id))[metric]);
            row.as_flattened_mut()[index] = amount;
            sums[index] += amount;
            counts[index] += amount.min(1.0);
        }
    }
    let mean = |index: usize| (sums[index] / counts[index].max(1.0)).max(1.0);
    (loads, (0..width).map(|chunk| std::array::from_fn(|lane| mean(chunk * 4 + lane))).collect())
}

/// Returns the nodes of each cell, and the cell of each node.
fn find_cells(problem: &Problem) -> (Vec<Vec<NodeId>>, Vec<u32>) {
    let (mut cell_ids, mut cells, mut cell_of) = (FxHashMap::default(), Vec::<Vec<NodeId>>::new(), Vec::new());
    for node in problem.node_ids() {
        let cell = *cell_ids.entry(problem.nodes[node].domains).or_insert(cells.len());
        cells.resize_with(cell_ids.len(), Vec::new);
        cells[cell].push(node);
        cell_of.push(cell as u32);
    }
    (cells, cell_of)
}

/// About the most that one move reads: the replicas of its partition, its couplings, and the nodes of one of those.
fn longest_scan(problem: &Problem) -> usize {
    let replicas = |id: PartitionId| problem.partitions[id].running.len().max(problem.partitions[id].wanted as usize);
    let own = problem.partition_ids().map(|id| replicas(id) + problem.couplings_of(id).len());
    let coupled = problem.couplings().iter().map(|coupling| coupling.members().iter().copied().map(replicas).sum());
    own.max().unwrap_or(0) + problem.nodes.len().min(coupled.max().unwrap_or(0))
}
