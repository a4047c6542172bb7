//! One partition alone is a min-cost flow.
//!
//! With its count fixed, each domain rule is a pair of limits on each domain. Replicas flow down
//! the fault tree, through a node, and up the upgrade tree. The least count in a domain is an arc
//! so cheap that every optimal flow fills it if any flow can. So if the flow found breaks a limit,
//! no choice among the offered seats keeps them all.

use std::collections::VecDeque;

use quorate_models::{CountRange, DomainId, DomainTree, NodeId, PartitionId, Problem, Tree};
use rustc_hash::FxHashMap;

use super::domain_limits::DomainLimits;

/// A place for up to `room` replicas.
#[derive(Clone, Copy)]
pub(crate) struct Candidate {
    pub(crate) node: NodeId,
    /// The running replica that would stay here; `None` for arrivals.
    pub(crate) origin: Option<u32>,
    pub(crate) room: u32,
    pub(crate) required: bool,
    /// Clamped to [`MAX_PRICE`] either way.
    pub(crate) price: i64,
}

pub(crate) const MAX_PRICE: i64 = 1 << 36;
/// Outweighs the prices along any augmenting path.
const REQUIRED: i128 = 1 << 80;
/// Up to this many replicas are sent one path at a time.
const FEW_REPLICAS: u32 = 16;

/// The cheapest `shape.count` seats that keep the domain limits, if any do; a seat recurs for each replica on it.
/// It also gives `None` once it `is_over`, which then shows nothing.
pub(crate) fn choose(
    problem: &Problem,
    partition: PartitionId,
    shape: &DomainLimits,
    seats: &[Candidate],
    is_over: &dyn Fn() -> bool,
) -> Option<Vec<Candidate>> {
    let mut network = Network::with_vertices(2);
    let mut seat_arcs = Vec::with_capacity(seats.len());
    for seat in seats {
        let [from, to] = Tree::BOTH
            .map(|tree| network.vertex(problem, partition, shape, tree, problem.nodes[seat.node].domains[tree]));
        let price = i128::from(seat.price.clamp(-MAX_PRICE, MAX_PRICE));
        seat_arcs.push(network.connect(from, to, seat.room, if seat.required { -REQUIRED } else { price }));
    }
    network.send(shape.count, is_over).then_some(())?;
    let taken = |(seat, &arc): (&Candidate, &usize)| std::iter::repeat_n(*seat, network.arcs[arc ^ 1].room as usize);
    let filled = network.arcs.iter().all(|arc| arc.price != -REQUIRED || arc.room == 0);
    filled.then(|| seats.iter().zip(&seat_arcs).flat_map(taken).collect())
}

struct Arc {
    to: usize,
    room: u32,
    price: i128,
    next: Option<usize>,
}

/// Vertex 0 is the fault tree's root and vertex 1 the upgrade tree's. Arc `a ^ 1` is the reverse of `a`.
#[derive(Default)]
pub(crate) struct Network {
    arcs: Vec<Arc>,
    first: Vec<Option<usize>>,
    vertices: FxHashMap<(Tree, DomainId), usize>,
}

impl Network {
    pub(crate) fn with_vertices(count: usize) -> Self {
        Self { first: vec![None; count], ..Self::default() }
    }

    /// Each arc's tail, head, room and price. Forward and reverse arcs alternate; a reverse arc's room is the flow.
    pub(crate) fn arcs(&self) -> impl Iterator<Item = (usize, usize, u32, i128)> {
        self.arcs.iter().enumerate().map(|(index, arc)| (self.arcs[index ^ 1].to, arc.to, arc.room, arc.price))
    }

    fn vertex(
        &mut self,
        problem: &Problem,
        partition: PartitionId,
        shape: &DomainLimits,
        tree: Tree,
        domain: DomainId,
    ) -> usize {
        if domain == DomainTree::ROOT {
            return tree as usize;
        }
        if let Some(&known) = self.vertices.get(&(tree, domain)) {
            return known;
        }
        let parent = self.vertex(problem, partition, shape, tree, problem.trees[tree].domains[domain].parent);
        let vertex = self.first.len();
        self.first.push(None);
        self.vertices.insert((tree, domain), vertex);
        let is_live = problem.pool_of(partition).live[tree][domain.index()];
        let range = if is_live { shape.range(problem, tree, domain) } else { CountRange { low: 0, high: shape.count } };
        let (from, to) = if tree == Tree::Fault { (parent, vertex) } else { (vertex, parent) };
        for (room, price) in [(range.low, -REQUIRED), (range.high - range.low, 0)] {
            if room > 0 {
                self.connect(from, to, room, price);
            }
        }
        vertex
    }

    pub(crate) fn connect(&mut self, from: usize, to: usize, room: u32, price: i128) -> usize {
        for (from, to, room, price) in [(from, to, room, price), (to, from, 0, -price)] {
            let next = self.first[from].replace(self.arcs.len());
            self.arcs.push(Arc { to, room, price, next });
        }
        self.arcs.len() - 2
    }

    /// Sends `count` replicas at the least price. Returns whether all got through before it `is_over`.
    pub(crate) fn send(&mut self, count: u32, is_over: &dyn Fn() -> bool) -> bool {
        let mut missing = count;
        while missing > 0 {
            let (distance, reached_by) = self.cheapest_paths();
            if distance[1] == i128::MAX || (count > FEW_REPLICAS && is_over()) {
                return false;
            }
            let previous =
                |&arc: &usize| Some(self.arcs[arc ^ 1].to).filter(|&from| from != 0).map(|from| reached_by[from]);
            missing -= self.push(&Vec::from_iter(std::iter::successors(Some(reached_by[1]), previous)), missing);
            if missing > FEW_REPLICAS {
                missing -= self.flood(&distance, missing);
            }
        }
        true
    }

    /// Sends up to `most` replicas along `path`, and returns how many.
    fn push(&mut self, path: &[usize], most: u32) -> u32 {
        let sent = path.iter().map(|&arc| self.arcs[arc].room).fold(most, u32::min);
        for &arc in path {
            self.arcs[arc].room -= sent;
            self.arcs[arc ^ 1].room += sent;
        }
        sent
    }

    /// Sends up to `most` replicas along further paths that are as cheap as `distance` says, and returns how many.
    ///
    /// One depth-first pass finds them, so a wide partition takes a pass for each price and not for each replica.
    fn flood(&mut self, distance: &[i128], most: u32) -> u32 {
        let (mut untried, mut is_on_path) = (self.first.clone(), vec![false; self.first.len()]);
        let (mut path, mut sent) = (Vec::<usize>::new(), 0);
        while sent < most {
            let vertex = path.last().map_or(0, |&arc| self.arcs[arc].to);
            if vertex == 1 {
                sent += self.push(&path, most - sent);
                path.drain(..).for_each(|arc| is_on_path[self.arcs[arc].to] = false);
            } else if let Some(index) = untried[vertex] {
                let Arc { to, room, price, next } = self.arcs[index];
                let is_open = room > 0 && to != 0 && !is_on_path[to] && (to == 1 || untried[to].is_some());
                if is_open && distance[vertex] + price == distance[to] {
                    is_on_path[to] = true;
                    path.push(index);
                } else {
                    untried[vertex] = next;
                }
            } else if path.pop().is_some() {
                is_on_path[vertex] = false;
            } else {
                break;
            }
        }
        sent
    }

    /// For each vertex, the least price of a way there from the source, and the last arc of that way.
    fn cheapest_paths(&self) -> (Vec<i128>, Vec<usize>) {
        let mut distance = vec![i128::MAX; self.first.len()];
        let mut reached_by = vec![usize::MAX; self.first.len()];
        let mut queued = vec![false; self.first.len()];
        let mut queue = VecDeque::from([0]);
        distance[0] = 0;
        while let Some(vertex) = queue.pop_front() {
            queued[vertex] = false;
            for index in std::iter::successors(self.first[vertex], |&arc| self.arcs[arc].next) {
                let arc = &self.arcs[index];
                if arc.room > 0 && distance[vertex] + arc.price < distance[arc.to] {
                    (distance[arc.to], reached_by[arc.to]) = (distance[vertex] + arc.price, index);
                    if !std::mem::replace(&mut queued[arc.to], true) {
                        queue.push_back(arc.to);
                    }
                }
            }
        }
        (distance, reached_by)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sending_many_at_once_costs_as_little_as_one_by_one() {
        let mut rng = fastrand::Rng::with_seed(3);
        let mut complete = 0;
        for _ in 0..300 {
            // Arcs run from the source through the other vertices in order to the sink, so no cycle has a gain.
            let order: Vec<usize> = [0].into_iter().chain(2..rng.usize(3..14)).chain([1]).collect();
            let mut networks = [(); 2].map(|()| Network::with_vertices(order.len()));
            for _ in 0..rng.usize(20..120) {
                let from = rng.usize(..order.len() - 1);
                let (to, room, price) = (rng.usize(from + 1..order.len()), rng.u32(1..6), rng.i128(-2..3));
                networks.iter_mut().for_each(|network| _ = network.connect(order[from], order[to], room, price));
            }
            let count = FEW_REPLICAS + rng.u32(2..30);
            let is_sent = networks[0].send(count, &|| false);
            assert_eq!(is_sent, (0..count).all(|_| networks[1].send(1, &|| false)));
            let cost = |network: &Network| -> i128 {
                network.arcs().skip(1).step_by(2).map(|(.., flow, price)| i128::from(flow) * price).sum()
            };
            assert_eq!(cost(&networks[0]), cost(&networks[1]));
            complete += usize::from(is_sent);
        }
        assert!((50..300).contains(&complete), "{complete}");
    }
}
