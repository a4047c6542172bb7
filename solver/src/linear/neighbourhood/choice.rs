//! Chooses a neighbourhood: nodes where the objective is paid, others related to them, and a few random ones.

use quorate_models::{
    CostModel, Layout, LoadCost, NodeId, NodeLoads, NodeState, Objective, PartitionId, Problem, Total,
};

use crate::objectives::change_cost;
use crate::parameters::neighbourhoods::{EMPTYING_PREFERENCE, RANDOM_NODE_DIVISOR, RELATED_PARTITION_DIVISOR};

/// The part of a layout that may change.
#[derive(Clone, Debug, Default)]
pub struct Neighbourhood {
    /// The free partitions. Each of their replicas may keep its place or go to one of `nodes`, in either role.
    pub partitions: Vec<PartitionId>,
    /// The nodes that those may go to.
    pub nodes: Vec<NodeId>,
}

/// How large a neighbourhood to choose. It is larger only where one cause of cost takes more to remove.
#[derive(Clone, Copy, Debug)]
pub struct NeighbourhoodSize {
    /// The number of nodes.
    pub nodes: usize,
    /// The most free partitions.
    pub partitions: usize,
}

/// Something that adds to an objective, with the nodes and partitions that must be free for it to go.
struct Cause {
    weight: f64,
    nodes: Vec<NodeId>,
    partitions: Vec<PartitionId>,
}

impl Cause {
    /// A `cost` that lies in the loads of `nodes`, whichever replicas carry them.
    fn at(nodes: Vec<NodeId>, cost: u64) -> Self {
        Self { weight: cost as f64, nodes, partitions: Vec::new() }
    }
}

impl Neighbourhood {
    /// A random neighbourhood in which `layout`, whose node loads are `loads`, is likely to lose some of `objective`.
    pub fn choose(
        problem: &Problem,
        (layout, loads): (&Layout, &NodeLoads),
        objective: Objective,
        size: NeighbourhoodSize,
        rng: &mut fastrand::Rng,
    ) -> Self {
        let mut residents = vec![Vec::new(); problem.nodes.len()];
        for (id, placement) in problem.partition_ids().zip(&layout.placements) {
            placement.iter().for_each(|replica| residents[replica.node].push(id));
        }
        let (mut chosen, cost_model) = (Self::default(), objective.cost_model());
        chosen.add_causes(find_causes(problem, (layout, loads), &residents, objective), size, rng);
        let is_useful = |&node: &NodeId| {
            let would_cost = matches!(cost_model, CostModel::Nodes) && residents[node].is_empty();
            problem.nodes[node].state == NodeState::Up && !would_cost
        };
        let others = problem.node_ids().filter(is_useful).filter(|node| !chosen.nodes.contains(node));
        let missing = size.nodes.saturating_sub(chosen.nodes.len()).max(size.nodes.div_ceil(RANDOM_NODE_DIVISOR));
        let others = rng.choose_multiple(others, missing);
        chosen.nodes.extend(others);
        chosen.add_residents(&mut residents, size.partitions, rng);
        chosen
    }

    /// Adds one cause, drawn in proportion to its weight, and then causes that share a node with those before.
    fn add_causes(&mut self, causes: Vec<Cause>, size: NeighbourhoodSize, rng: &mut fastrand::Rng) {
        // Sorting by an exponential variate over the weight draws without replacement in proportion to weight.
        let mut causes = Vec::from_iter(causes.into_iter().map(|cause| (-rng.f64().ln() / cause.weight, cause)));
        causes.sort_by(|a, b| a.0.total_cmp(&b.0));
        let most_nodes = size.nodes - size.nodes.div_ceil(RANDOM_NODE_DIVISOR);
        let mut next = (!causes.is_empty()).then_some(0);
        while let Some((_, cause)) = next.map(|index| causes.remove(index)) {
            extend_distinct(&mut self.nodes, cause.nodes);
            extend_distinct(&mut self.partitions, cause.partitions);
            let has_room = self.partitions.len() < size.partitions / RELATED_PARTITION_DIVISOR;
            next = causes.iter().take_while(|_| has_room).position(|(_, cause)| {
                let new = cause.nodes.iter().filter(|node| !self.nodes.contains(node)).count();
                (new < cause.nodes.len() || cause.nodes.is_empty()) && self.nodes.len() + new <= most_nodes
            });
        }
    }

    /// Frees a random resident of each node in turn, until `most` partitions are free or none is left.
    fn add_residents(&mut self, residents: &mut [Vec<PartitionId>], most: usize, rng: &mut fastrand::Rng) {
        self.nodes.iter().for_each(|node| rng.shuffle(&mut residents[node.index()]));
        let longest = self.nodes.iter().map(|node| residents[node.index()].len()).max().unwrap_or(0);
        for turn in 0..longest {
            for id in self.nodes.iter().filter_map(|node| residents[node.index()].get(turn)) {
                if self.partitions.len() >= most {
                    return;
                }
                extend_distinct(&mut self.partitions, [*id]);
            }
        }
    }
}

fn extend_distinct<T: PartialEq>(list: &mut Vec<T>, items: impl IntoIterator<Item = T>) {
    for item in items {
        if !list.contains(&item) {
            list.push(item);
        }
    }
}

/// What makes up the value of `objective`. `residents` has the partitions on each node.
fn find_causes(
    problem: &Problem,
    (layout, loads): (&Layout, &NodeLoads),
    residents: &[Vec<PartitionId>],
    objective: Objective,
) -> Vec<Cause> {
    let mut causes = match objective.cost_model() {
        CostModel::Unplaced => short_partitions(problem, layout),
        CostModel::Moves(_) => costly_changes(problem, layout, objective),
        CostModel::Load(cost) => loaded_nodes(problem, loads, cost),
        CostModel::Breach => Vec::new(),
        CostModel::Nodes => used_nodes(problem, residents),
        CostModel::Bands => uneven_nodes(problem, layout, loads),
        CostModel::Sum => {
            costly_changes(problem, layout, objective).into_iter().chain(costly_nodes(problem, loads)).collect()
        }
    };
    causes.retain(|cause| cause.weight > 0.0);
    causes
}

fn short_partitions(problem: &Problem, layout: &Layout) -> Vec<Cause> {
    let cause = |id: PartitionId| {
        let missing = problem.partitions[id].wanted.saturating_sub(layout.placements[id].len() as u32);
        (missing > 0).then(|| Cause { weight: missing.into(), nodes: Vec::new(), partitions: vec![id] })
    };
    problem.partition_ids().filter_map(cause).collect()
}

/// Each move or swap that costs something lies between the replica's node and the one that it took load from.
fn costly_changes(problem: &Problem, layout: &Layout, objective: Objective) -> Vec<Cause> {
    let mut causes = Vec::new();
    for (id, own) in problem.partition_ids().zip(&problem.partitions) {
        for &replica in &layout.placements[id] {
            let cost = change_cost(problem, objective, id, &[replica]);
            if cost > 0 {
                let origin = if own.moves(replica) { replica.origin } else { own.primary };
                let nodes = origin.map(|origin| own.running[origin as usize].node).into_iter().chain([replica.node]);
                causes.push(Cause { weight: cost as f64, nodes: nodes.collect(), partitions: vec![id] });
            }
        }
    }
    causes
}

/// A sum falls with the cost of any one node, but a maximum only with that of every node that is at it.
fn loaded_nodes(problem: &Problem, loads: &NodeLoads, cost: LoadCost) -> Vec<Cause> {
    let cost_of = |node: NodeId| {
        let pairs = problem.nodes[node].capacities.iter().zip(loads.on(node));
        let parts = pairs.filter_map(|(capacity, &load)| Some(cost.of(capacity.as_ref()?, load)));
        parts.fold(0, |total, part| cost.total.of(total, part))
    };
    match cost.total {
        Total::Sum => problem.node_ids().map(|node| Cause::at(vec![node], cost_of(node))).collect(),
        Total::Highest => {
            let highest = problem.node_ids().map(cost_of).max().unwrap_or(0);
            vec![Cause::at(problem.node_ids().filter(|&node| cost_of(node) == highest).collect(), highest)]
        }
    }
}

/// The fewer replicas a node holds, the likelier it is that they can all leave.
fn used_nodes(problem: &Problem, residents: &[Vec<PartitionId>]) -> Vec<Cause> {
    let cause = |(node, own): (NodeId, &Vec<PartitionId>)| {
        let weight = (own.len() as f64).powi(-EMPTYING_PREFERENCE);
        Cause { weight, nodes: vec![node], partitions: own.clone() }
    };
    problem.node_ids().zip(residents).filter(|(_, own)| !own.is_empty()).map(cause).collect()
}

fn uneven_nodes(problem: &Problem, layout: &Layout, loads: &NodeLoads) -> Vec<Cause> {
    let standings = problem.balance.iter().flat_map(|term| term.standings(layout, loads));
    let outside = standings.filter(|(_, band, amount)| band.distance(*amount) > 0);
    outside.map(|(node, band, amount)| Cause::at(vec![node], band.cost(amount))).collect()
}

fn costly_nodes(problem: &Problem, loads: &NodeLoads) -> Vec<Cause> {
    let Some(function) = &problem.cost else { return Vec::new() };
    let cost_of = |node: NodeId| function.of_node(node, loads.replicas[node] > 0, |metric| loads.on(node)[metric]);
    problem.node_ids().map(|node| Cause::at(vec![node], cost_of(node))).collect()
}
