//! The problem as flat arrays, for the inner loops of the search and the bounds.

pub(crate) mod domain_limits;
pub(crate) mod flow;
pub(crate) mod limits;
pub(crate) mod move_weights;
pub(crate) mod pattern;
pub(crate) mod slots;
pub(crate) mod suggestion;
pub(crate) mod zones;

use quorate_models::{CostModel, DomainId, LoadId, MetricId, NodeId, Objective, PartitionId, Problem, RoleLoads, Tree};
use rustc_hash::FxHashMap;

use move_weights::MoveWeights;

/// Four dimensions at a time. Whole numbers below 2^53 are exact in a double, and doubles vectorise.
pub(crate) type Lanes = [f64; 4];

/// A metric that is limited from above or, with its sign turned, from below.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Dimension {
    pub(crate) metric: MetricId,
    pub(crate) sign: f64,
}

/// With more replicas than this, a partition is *wide*: reading them all for each of them would take too long.
pub(crate) const WIDE: usize = 64;

pub(crate) struct DenseProblem<'a> {
    pub(crate) problem: &'a Problem,
    /// Upper limits first.
    pub(crate) dimensions: Vec<Dimension>,
    /// How many [`Lanes`] hold one load.
    pub(crate) width: usize,
    /// The mean size of a load in each dimension.
    pub(crate) units: Vec<Lanes>,
    /// Stands for no replica.
    pub(crate) no_load: LoadId,
    loads: Vec<Lanes>,
    /// The tree of each level: the fault tree's from its leaves up, then the upgrade tree's.
    pub(crate) levels: Vec<Tree>,
    paths: Vec<DomainId>,
    /// Nodes that share all their domains.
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
}

impl<'a> DenseProblem<'a> {
    pub(crate) fn new(problem: &'a Problem, order: &[Objective]) -> Self {
        let dimensions =
            dimensions(problem, order.iter().any(|objective| matches!(objective.cost_model(), CostModel::Spread)));
        let width = dimensions.len().div_ceil(4).max(1);
        let mut loads = vec![[0.0; 4]; (problem.load_count() + 1) * width];
        let (mut sums, mut counts) = (vec![0.0; width * 4], vec![0.0f64; width * 4]);
        for (id, row) in loads.chunks_mut(width).take(problem.load_count()).enumerate() {
            for (index, dimension) in dimensions.iter().enumerate() {
                let amount = f64::from(problem.load(LoadId::new(id))[dimension.metric]);
                row.as_flattened_mut()[index] = dimension.sign * amount;
                sums[index] += amount;
                counts[index] += amount.min(1.0);
            }
        }
        let unit = |index: usize| (sums[index] / counts[index].max(1.0)).max(1.0);
        let path = |node: usize, tree: Tree| problem.trees[tree].path(problem.nodes[node].domains[tree]);
        let mut cell_ids = FxHashMap::default();
        let (mut cells, mut cell_of) = (Vec::<Vec<NodeId>>::new(), Vec::new());
        for node in problem.node_ids() {
            let cell = *cell_ids.entry(problem.nodes[node].domains).or_insert(cells.len());
            cells.resize_with(cell_ids.len(), Vec::new);
            cells[cell].push(node);
            cell_of.push(cell as u32);
        }
        let nodes = 0..problem.nodes.len();
        let homes = |id: PartitionId| {
            let mut homes = Vec::from_iter(problem.partitions[id].running.iter().map(|running| running.node));
            homes.sort_unstable();
            (id, homes)
        };
        let is_wide = |&id: &PartitionId| problem.partitions[id].running.len() > WIDE;
        let widest = problem.partitions.iter().map(|own| own.running.len().max(own.wanted as usize)).max();
        let mut coupled = vec![0; problem.partitions.len()];
        for service in &problem.services {
            service.affinity.into_iter().for_each(|affinity| coupled[affinity.parent] += service.partitions.len());
        }
        let hosts = if problem.groups.is_empty() { 0 } else { problem.nodes.len() };
        let reach = widest.unwrap_or(0) + coupled.into_iter().max().unwrap_or(0) + hosts;
        Self {
            problem,
            move_weights: MoveWeights::new(problem, order),
            wide_homes: problem.partition_ids().filter(is_wide).map(homes).collect(),
            step_cost: (width * (1 + reach / WIDE)) as u64,
            width,
            units: (0..width).map(|chunk| std::array::from_fn(|lane| unit(chunk * 4 + lane))).collect(),
            no_load: LoadId::new(problem.load_count()),
            loads,
            dimensions,
            levels: nodes
                .clone()
                .take(1)
                .flat_map(|node| Tree::BOTH.into_iter().flat_map(move |tree| path(node, tree).map(move |_| tree)))
                .collect(),
            paths: nodes.flat_map(|node| Tree::BOTH.into_iter().flat_map(move |tree| path(node, tree))).collect(),
            cells,
            cell_of,
            sparse_pools: (problem.pools.iter())
                .map(|pool| {
                    let is_sparse = pool.arrive.count_ones(..) * 4 < problem.nodes.len();
                    is_sparse.then(|| pool.arrive.ones().map(NodeId::new).collect())
                })
                .collect(),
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

    /// A mask for a count of steps: the search looks at the clock whenever it leaves 0. That is once in `usual`
    /// steps, and more often where steps are slow.
    pub(crate) fn clock_mask(&self, usual: u64) -> u64 {
        (usual / self.step_cost).max(1).next_power_of_two() - 1
    }

    /// How many typical loads `load` amounts to.
    pub(crate) fn size(&self, load: LoadId) -> f64 {
        self.load(load)
            .as_flattened()
            .iter()
            .zip(self.units.as_flattened())
            .map(|(amount, unit)| amount.abs() / unit)
            .sum()
    }

    /// Whether one of these replicas, in one of its roles, is within the total limits of `node`.
    pub(crate) fn may_fit(&self, replicas: impl IntoIterator<Item = RoleLoads>, node: NodeId) -> bool {
        let capacities = &self.problem.nodes[node].capacities;
        let fits = |load: LoadId| {
            let limits = capacities.iter().map(|capacity| capacity.and_then(|capacity| capacity.total));
            self.problem
                .load(load)
                .iter()
                .zip(limits)
                .all(|(&amount, limit)| limit.is_none_or(|limit| u64::from(amount) <= limit))
        };
        replicas.into_iter().any(|loads| fits(loads.secondary) || fits(loads.primary))
    }

    /// The domain of `node` at each of the `levels`.
    pub(crate) fn path(&self, node: NodeId) -> &[DomainId] {
        &self.paths[node.index() * self.levels.len()..][..self.levels.len()]
    }

    /// A random node with a fair chance of being in the pool of `partition`.
    pub(crate) fn sample_node(&self, partition: PartitionId, rng: &mut fastrand::Rng) -> NodeId {
        match &self.sparse_pools[self.problem.service_of(partition).pool] {
            Some(nodes) if !nodes.is_empty() => nodes[rng.usize(..nodes.len())],
            _ => NodeId::new(rng.usize(..self.problem.nodes.len())),
        }
    }
}

fn dimensions(problem: &Problem, balancing: bool) -> Vec<Dimension> {
    let is_balanced = |metric: &MetricId| balancing && problem.balance.iter().any(|term| term.metric == *metric);
    let is_limited = |metric: &MetricId| problem.nodes.iter().any(|node| node.capacities[*metric].is_some());
    let upper = problem.metric_ids().filter(|metric| is_limited(metric) || is_balanced(metric));
    let lower = problem.metric_ids().filter(is_balanced);
    upper
        .map(|metric| Dimension { metric, sign: 1.0 })
        .chain(lower.map(|metric| Dimension { metric, sign: -1.0 }))
        .collect()
}
