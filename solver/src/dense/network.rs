//! Min-cost flow by successive shortest paths, for the small networks of single partitions.

use std::collections::VecDeque;

use crate::parameters::placement::FEW_REPLICAS;

struct Arc {
    to: usize,
    /// The residual capacity.
    capacity: u32,
    cost: i128,
    /// The next arc that leaves the same vertex.
    next: Option<usize>,
}

/// Vertex 0 is the source and vertex 1 the sink. Arc `a ^ 1` is the reverse of `a`.
#[derive(Default)]
pub(crate) struct Network {
    arcs: Vec<Arc>,
    /// For each vertex, the first of the arcs that leave it.
    first: Vec<Option<usize>>,
}

impl Network {
    pub(crate) fn with_vertices(count: usize) -> Self {
        Self { first: vec![None; count], ..Self::default() }
    }

    /// Each arc's tail, head, residual capacity and cost. Each is followed by its reverse, whose capacity is the flow.
    pub(crate) fn arcs(&self) -> impl Iterator<Item = (usize, usize, u32, i128)> {
        self.arcs.iter().enumerate().map(|(index, arc)| (self.arcs[index ^ 1].to, arc.to, arc.capacity, arc.cost))
    }

    /// Adds a vertex, and returns it.
    pub(super) fn add_vertex(&mut self) -> usize {
        self.first.push(None);
        self.first.len() - 1
    }

    /// The flow on an arc that [`Network::connect`] returned.
    pub(crate) fn flow(&self, arc: usize) -> u32 {
        self.arcs[arc ^ 1].capacity
    }

    /// Adds an arc, and returns it.
    pub(crate) fn connect(&mut self, from: usize, to: usize, capacity: u32, cost: i128) -> usize {
        for (from, to, capacity, cost) in [(from, to, capacity, cost), (to, from, 0, -cost)] {
            let next = self.first[from].replace(self.arcs.len());
            self.arcs.push(Arc { to, capacity, cost, next });
        }
        self.arcs.len() - 2
    }

    /// Sends `count` replicas at the least cost. Returns whether all got through before it `is_over`.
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
                missing -= self.send_blocking_flow(&distance, missing);
            }
        }
        true
    }

    /// Sends up to `most` replicas along `path`, and returns how many.
    fn push(&mut self, path: &[usize], most: u32) -> u32 {
        let sent = path.iter().map(|&arc| self.arcs[arc].capacity).fold(most, u32::min);
        for &arc in path {
            self.arcs[arc].capacity -= sent;
            self.arcs[arc ^ 1].capacity += sent;
        }
        sent
    }

    /// Sends up to `most` replicas along further paths that are as cheap as `distance` says, and returns how many.
    ///
    /// One depth-first pass finds them, so a wide partition takes a pass for each cost and not for each replica.
    fn send_blocking_flow(&mut self, distance: &[i128], most: u32) -> u32 {
        let (mut untried, mut is_on_path) = (self.first.clone(), vec![false; self.first.len()]);
        let (mut path, mut sent) = (Vec::<usize>::new(), 0);
        while sent < most {
            let vertex = path.last().map_or(0, |&arc| self.arcs[arc].to);
            if vertex == 1 {
                sent += self.push(&path, most - sent);
                path.drain(..).for_each(|arc| is_on_path[self.arcs[arc].to] = false);
            } else if let Some(index) = untried[vertex] {
                let Arc { to, capacity, cost, next } = self.arcs[index];
                let is_open = capacity > 0 && to != 0 && !is_on_path[to] && (to == 1 || untried[to].is_some());
                if is_open && distance[vertex] + cost == distance[to] {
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

    /// For each vertex, the least cost of a path from the source, and its last arc, by Bellman-Ford.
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
                if arc.capacity > 0 && distance[vertex] + arc.cost < distance[arc.to] {
                    (distance[arc.to], reached_by[arc.to]) = (distance[vertex] + arc.cost, index);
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
                let (to, capacity, cost) = (rng.usize(from + 1..order.len()), rng.u32(1..6), rng.i128(-2..3));
                networks.iter_mut().for_each(|network| _ = network.connect(order[from], order[to], capacity, cost));
            }
            let count = FEW_REPLICAS + rng.u32(2..30);
            let is_sent = networks[0].send(count, &|| false);
            assert_eq!(is_sent, (0..count).all(|_| networks[1].send(1, &|| false)));
            let cost = |network: &Network| -> i128 {
                network.arcs().skip(1).step_by(2).map(|(.., flow, cost)| i128::from(flow) * cost).sum()
            };
            assert_eq!(cost(&networks[0]), cost(&networks[1]));
            complete += usize::from(is_sent);
        }
        assert!((50..300).contains(&complete), "{complete}");
    }
}
