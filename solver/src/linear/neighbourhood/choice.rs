//! Chooses a neighbourhood: nodes where the objective is paid, others related to them, and a few random ones.

use quorate_models::{Layout, NodeId, NodeLoads, NodeState, Objective, PartitionId, Problem, Replica};

use crate::parameters::neighbourhoods::{RANDOM_NODE_DIVISOR, RELATED_PARTITION_DIVISOR};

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
        let mut chosen = Self::default();
        chosen.add_causes(find_causes(problem, (layout, loads), &residents, objective), size, rng);
        let is_useful = |&node: &NodeId| {
            problem.nodes[node].state == NodeState::Up && (objective != Objective::Nodes || loads.replicas[node] > 0)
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
    let at = |weight: u64, nodes: Vec<NodeId>| Cause { weight: weight as f64, nodes, partitions: Vec::new() };
    let limited = |node: NodeId| {
        let pairs = problem.nodes[node].capacities.iter().zip(loads.on(node));
        pairs.filter_map(|(capacity, &load)| Some((capacity.as_ref()?, load)))
    };
    let mut causes: Vec<Cause> = match objective {
        Objective::Unplaced => (problem.partition_ids().zip(&layout.placements))
            .map(|(id, placement)| (id, problem.partitions[id].wanted.saturating_sub(placement.len() as u32)))
            .map(|(id, missing)| Cause { weight: missing.into(), nodes: Vec::new(), partitions: vec![id] })
            .collect(),
        Objective::MoveCost => changes(problem, layout, |id, replica| problem.replica_cost(id, replica).0),
        Objective::VeryHighMoves => changes(problem, layout, |id, replica| {
            u64::from(problem.partitions[id].very_high && problem.partitions[id].moves(replica))
        }),
        Objective::Reserve => (problem.node_ids())
            .map(|node| at(limited(node).map(|(capacity, load)| capacity.reserve(load)).sum(), vec![node]))
            .collect(),
        // The peak falls only if it does so on every node that is at it.
        Objective::Peak => {
            let peak_of = |node| limited(node).map(|(capacity, load)| capacity.utilisation(load)).max().unwrap_or(0);
            let peak = problem.node_ids().map(peak_of).max().unwrap_or(0);
            vec![at(peak, problem.node_ids().filter(|&node| peak_of(node) == peak).collect())]
        }
        // A node with few replicas is the likeliest to be emptied.
        Objective::Nodes => (problem.node_ids().zip(residents))
            .filter(|(_, own)| !own.is_empty())
            .map(|(node, own)| Cause {
                weight: (own.len() as f64).powi(-2),
                nodes: vec![node],
                partitions: own.clone(),
            })
            .collect(),
        // A term falls if all its highest nodes do, or if all its lowest ones rise.
        Objective::Imbalance => (problem.balance.iter())
            .flat_map(|term| {
                let load = move |node: NodeId| loads.on(node)[term.metric];
                let (lowest, highest) = term.extremes(load);
                let nodes_at = |level| term.nodes.iter().copied().filter(|&node| load(node) == level).collect();
                [lowest, highest].map(|level| at(term.value(lowest, highest), nodes_at(level)))
            })
            .collect(),
    };
    causes.retain(|cause| cause.weight > 0.0);
    causes
}

/// A cause for each replica that has a `cost`, between its node and the one that it took load from.
fn changes(problem: &Problem, layout: &Layout, cost: impl Fn(PartitionId, Replica) -> u64) -> Vec<Cause> {
    let mut causes = Vec::new();
    for (id, placement) in problem.partition_ids().zip(&layout.placements) {
        let own = &problem.partitions[id];
        for &replica in placement.iter().filter(|&&replica| cost(id, replica) > 0) {
            let origin = if own.moves(replica) { replica.origin } else { own.primary };
            let nodes = origin.map(|origin| own.running[origin as usize].node).into_iter().chain([replica.node]);
            causes.push(Cause { weight: cost(id, replica) as f64, nodes: nodes.collect(), partitions: vec![id] });
        }
    }
    causes
}
