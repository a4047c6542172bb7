//! What all sharing limits have in common. Those are the couplings that limit which replicas are on one node together.
//!
//! Such a rule only answers [`Coupling::breach_on_node`](crate::Coupling::breach_on_node). Its check, and the question
//! whether one replica breaks it beside others, follow from that.

use crate::{CouplingId, Form, Layout, NodeId, PartitionId, Problem, Replica, Violation};

/// Judges the sharing limit `id` on each node that holds one of its members.
pub(crate) fn check(problem: &Problem, id: CouplingId, layout: &Layout, violations: &mut Vec<Violation>) {
    let hosts = |&member: &PartitionId| layout.placements[member].iter().map(move |replica| (replica.node, member));
    let mut replicas: Vec<_> = problem.couplings()[id].members().iter().flat_map(hosts).collect();
    replicas.sort_unstable();
    let mut residents = Vec::new();
    for together in replicas.chunk_by(|a, b| a.0 == b.0) {
        residents.clear();
        residents.extend(together.iter().map(|&(_, member)| member));
        violations.extend(problem.sharing_breach(id, together[0].0, &residents));
    }
}

impl Problem {
    /// How `residents`, the partition of each replica on `node`, break coupling `id`, if that is a sharing limit.
    pub fn sharing_breach(&self, id: CouplingId, node: NodeId, residents: &[PartitionId]) -> Option<Violation> {
        let coupling = &self.couplings()[id];
        match coupling.form() {
            Form::Sharing(rule) => {
                let (found, limit) = coupling.breach_on_node(node, residents)?;
                Some(Violation::new(rule).coupling(id).node(node).amounts(found, limit))
            }
            Form::Group(_) | Form::Affinity(_) | Form::Domains(_) | Form::Arrivals(_) => None,
        }
    }
}

/// The replicas on each node that are under a sharing limit. It takes no memory in a problem that has no such limit.
#[derive(Clone, Debug)]
pub struct Residents<'a> {
    problem: &'a Problem,
    by_node: Vec<Vec<PartitionId>>,
}

impl<'a> Residents<'a> {
    /// A cluster with no replicas.
    pub fn empty(problem: &'a Problem) -> Self {
        Self { problem, by_node: Vec::new() }
    }

    /// The residents of `layout`.
    pub fn new(problem: &'a Problem, layout: &Layout) -> Self {
        let mut residents = Self::empty(problem);
        for (id, placement) in problem.partition_ids().zip(&layout.placements) {
            placement.iter().for_each(|replica| residents.add(id, replica.node));
        }
        residents
    }

    /// The partition of each such replica on `node`.
    #[inline]
    pub fn on(&self, node: NodeId) -> &[PartitionId] {
        self.by_node.get(node.index()).map_or(&[], Vec::as_slice)
    }

    /// Notes one more replica of partition `id` on `node`.
    #[inline]
    pub fn add(&mut self, id: PartitionId, node: NodeId) {
        if !self.problem.sharing_limits_of(id).is_empty() {
            self.by_node.resize_with(self.problem.nodes.len(), Vec::new);
            self.by_node[node].push(id);
        }
    }

    /// Notes one replica fewer of partition `id` on `node`.
    #[inline]
    pub fn remove(&mut self, id: PartitionId, node: NodeId) {
        if let Some(position) = self.on(node).iter().rposition(|&resident| resident == id) {
            self.by_node[node].swap_remove(position);
        }
    }

    /// By how many replicas the sharing limit `id` is passed on `node`.
    pub fn excess(&self, id: CouplingId, node: NodeId) -> u64 {
        self.problem.couplings()[id].breach_on_node(node, self.on(node)).map_or(0, |(found, limit)| found - limit)
    }

    /// The sharing limits of partition `id` that would be broken on the nodes of `placement`, if that replaced its own.
    pub fn breaches_with(&self, id: PartitionId, placement: &[Replica]) -> Vec<Violation> {
        let (limits, mut breaches) = (self.problem.sharing_limits_of(id), Vec::new());
        if limits.is_empty() {
            return breaches;
        }
        for (node, count) in super::tally::tally(placement.iter().map(|replica| replica.node)) {
            let others = self.on(node).iter().copied().filter(|&resident| resident != id);
            let residents: Vec<_> = others.chain(std::iter::repeat_n(id, count as usize)).collect();
            breaches.extend(limits.iter().filter_map(|&limit| self.problem.sharing_breach(limit, node, &residents)));
        }
        breaches
    }
}
