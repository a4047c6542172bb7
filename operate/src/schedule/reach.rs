//! The sets of nodes that one partition can reach, a replica at a time, without ever being at risk.
//!
//! Roles and room play no part, and the nodes of one cell are alike. So if this search ends with nothing, no layout of
//! the whole cluster has a safe order either.

use std::collections::VecDeque;

use quorate_models::{NodeId, PartitionId};
use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use super::guard::Guard;
use super::setting::Setting;

/// The most replicas that are placed in all the sets that are tried.
const MOST_WORK: usize = 200_000;

/// A partition's nodes, in order.
pub(super) type Nodes = SmallVec<[NodeId; 8]>;

/// Yields the legal sets of a given size, those with the fewest steps first.
pub(super) struct Reach<'a> {
    setting: &'a Setting<'a>,
    id: PartitionId,
    size: usize,
    guard: Guard,
    /// The node of each replica that must stay.
    held: Nodes,
    /// For each cell, the nodes that may take a replica, the most welcome first.
    cells: Vec<Vec<NodeId>>,
    seen: FxHashSet<Nodes>,
    open: VecDeque<Nodes>,
    found: VecDeque<Nodes>,
    work: usize,
}

impl<'a> Reach<'a> {
    /// Within a cell, the nodes with the lowest `rank` are used.
    pub(super) fn new(setting: &'a Setting<'a>, id: PartitionId, size: usize, rank: impl Fn(NodeId) -> f64) -> Self {
        let pool = setting.problem.pool_of(id);
        let usable = |cell: &Vec<NodeId>| {
            let mut nodes: Vec<_> =
                cell.iter().filter(|node| pool.arrive[node.index()]).map(|&it| (rank(it), it)).collect();
            nodes.sort_by(|a, b| a.0.total_cmp(&b.0));
            nodes.into_iter().map(|(_, node)| node).collect()
        };
        let (cells, guard) = (setting.cells.iter().map(usable).collect(), Guard::new(setting, id));
        let (seen, open, found) = Default::default();
        let running = setting.problem.partitions[id].running.iter();
        let held = running.filter(|own| setting.problem.must_stay(id, own)).map(|own| own.node).collect();
        let mut reach = Self { setting, id, size, guard, held, cells, seen, open, found, work: 0 };
        reach.visit(setting.problem.partitions[id].running.iter().map(|running| running.node).collect());
        reach
    }

    /// Whether every reachable set has been yielded. If not, the search gave up.
    pub(super) fn is_exhausted(&self) -> bool {
        self.open.is_empty() && self.found.is_empty() && self.work <= MOST_WORK
    }

    fn expand(&mut self, nodes: &Nodes) {
        let (problem, id) = (self.setting.problem, self.id);
        let is_free = |node: &&NodeId| problem.service_of(id).multiple_per_node || !nodes.contains(node);
        let targets: Vec<NodeId> = self.cells.iter().filter_map(|cell| cell.iter().find(is_free)).copied().collect();
        let mut rests = Vec::from_iter((nodes.len() < self.size).then(|| nodes.clone()));
        let is_movable = |node: NodeId| {
            let held = self.held.iter().filter(|&&home| home == node).count();
            problem.is_movable(id, None) && (held == 0 || nodes.iter().filter(|&&other| other == node).count() > held)
        };
        for position in Vec::from_iter((0..nodes.len()).filter(|&position| is_movable(nodes[position]))) {
            let mut rest = nodes.clone();
            rest.remove(position);
            if nodes.len() > self.size {
                self.visit(rest.clone());
            }
            rests.push(rest);
        }
        for (rest, &target) in rests.iter().flat_map(|rest| targets.iter().map(move |target| (rest, target))) {
            if self.work > MOST_WORK {
                return;
            }
            self.visit(rest.iter().copied().chain([target]).collect());
        }
    }

    fn visit(&mut self, mut nodes: Nodes) {
        nodes.sort_unstable();
        self.work += nodes.len();
        if !self.seen.insert(nodes.clone()) {
            return;
        }
        let verdict = self.guard.judge(self.setting, nodes.iter().copied());
        if verdict.at_risk {
            return;
        }
        // Only replicas that have not moved can be on a node that may not take one.
        let is_allowed = nodes.iter().all(|&node| self.setting.problem.may_stay(self.id, node));
        if nodes.len() == self.size && is_allowed && Guard::keeps_rules(verdict) {
            self.found.push_back(nodes.clone());
        }
        self.open.push_back(nodes);
    }
}

impl Iterator for Reach<'_> {
    type Item = Nodes;

    fn next(&mut self) -> Option<Nodes> {
        while self.found.is_empty() && self.work <= MOST_WORK {
            let nodes = self.open.pop_front()?;
            self.expand(&nodes);
        }
        self.found.pop_front()
    }
}
