//! Placing one partition alone is a min-cost flow problem.
//!
//! With its count fixed, each domain rule is a lower and an upper limit on each domain. Replicas flow down the fault
//! tree, through a node, and up the upgrade tree. A lower limit is an arc so cheap that every optimal flow fills it if
//! any flow can. So if the flow found breaks a limit, no choice among the candidates keeps them all.

use quorate_models::{DomainId, DomainTree, NodeId, Problem, Replica, Tree};
use quorate_proof::Seat;
use rustc_hash::FxHashMap;

use super::domain_limits::DomainLimits;
use super::network::Network;

/// Costs are clamped to this either way.
const MAX_COST: i64 = 1 << 36;
/// The cost of an arc that must be filled. It outweighs all other costs along any augmenting path.
const REQUIRED: i128 = -(1 << 80);

/// A place for up to `capacity` replicas.
#[derive(Clone, Copy)]
pub(crate) struct Candidate {
    pub(crate) node: NodeId,
    /// The running replica that would stay here; `None` for arrivals.
    pub(crate) origin: Option<u32>,
    pub(crate) capacity: u32,
    /// Whether every placement must use it.
    pub(crate) required: bool,
    pub(crate) cost: i64,
}

impl Candidate {
    /// The secondary that it stands for.
    pub(crate) fn secondary(&self) -> Replica {
        Replica { node: self.node, origin: self.origin, primary: false }
    }

    /// The seat that it stands for.
    pub(crate) fn seat(&self) -> Seat {
        Seat { node: self.node, room: self.capacity, is_arrival: self.origin.is_none(), is_required: self.required }
    }
}

/// `cost`, within what a sum over a partition's replicas can hold.
pub(crate) fn clamp_cost(cost: i64) -> i64 {
    cost.clamp(-MAX_COST, MAX_COST)
}

/// The cheapest `limits.count` candidates that keep the domain limits, if any do; one recurs for each replica on it.
/// It also gives `None` once it `is_over`, which then proves nothing.
pub(crate) fn choose(
    problem: &Problem,
    limits: &DomainLimits,
    candidates: &[Candidate],
    is_over: &dyn Fn() -> bool,
) -> Option<Vec<Candidate>> {
    let mut builder = Builder { problem, limits, network: Network::with_vertices(2), vertices: <_>::default() };
    let arcs: Vec<usize> = candidates.iter().map(|candidate| builder.add_candidate(candidate)).collect();
    let mut network = builder.network;
    network.send(limits.count, is_over).then_some(())?;
    let is_filled = network.arcs().all(|(_, _, capacity, cost)| cost != REQUIRED || capacity == 0);
    let taken = |(&candidate, arc): (&Candidate, usize)| std::iter::repeat_n(candidate, network.flow(arc) as usize);
    is_filled.then(|| candidates.iter().zip(arcs).flat_map(taken).collect())
}

/// Builds a network with a vertex for each domain that has a candidate.
struct Builder<'a> {
    problem: &'a Problem,
    limits: &'a DomainLimits,
    network: Network,
    vertices: FxHashMap<(Tree, DomainId), usize>,
}

impl Builder<'_> {
    /// Returns the candidate's arc, from its fault domain to its upgrade domain.
    fn add_candidate(&mut self, candidate: &Candidate) -> usize {
        let [from, to] = Tree::BOTH.map(|tree| self.vertex(tree, self.problem.nodes[candidate.node].domains[tree]));
        let cost = if candidate.required { REQUIRED } else { clamp_cost(candidate.cost).into() };
        self.network.connect(from, to, candidate.capacity, cost)
    }

    /// The vertex of `domain`, made on first use. The fault tree's root is the source, and the upgrade tree's the sink.
    fn vertex(&mut self, tree: Tree, domain: DomainId) -> usize {
        if domain == DomainTree::ROOT {
            return tree as usize;
        }
        if let Some(&known) = self.vertices.get(&(tree, domain)) {
            return known;
        }
        let (problem, limits) = (self.problem, self.limits);
        let parent = self.vertex(tree, problem.trees[tree].domains[domain].parent);
        let vertex = self.network.add_vertex();
        self.vertices.insert((tree, domain), vertex);
        let range = limits.range(problem, tree, domain);
        let (from, to) = if tree == Tree::Fault { (parent, vertex) } else { (vertex, parent) };
        for (capacity, cost) in [(range.low, REQUIRED), (range.high - range.low, 0)] {
            if capacity > 0 {
                self.network.connect(from, to, capacity, cost);
            }
        }
        vertex
    }
}
