//! What every attempt at one problem's schedule shares.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::Arc;

use quorate_models::{NodeId, PartitionId, Problem};

use super::ScheduleOptions;
use quorate_solver::Options;
use quorate_solver::engine::Deadline;

pub(super) struct Setting<'a> {
    /// The rules that the steps are held to.
    pub(super) problem: &'a Problem,
    /// The rules of the layout in which they end, which may tolerate violations or be soft.
    pub(super) end_rules: &'a Problem,
    /// The services' rules as the cluster applies them meanwhile, as draining nodes are deactivated only in the end.
    pub(super) active: Cow<'a, Problem>,
    /// The nodes, by cell. A cell is all nodes that share both their fault domain and their upgrade domain.
    pub(super) cells: Vec<Vec<NodeId>>,
    /// The partitions in quorum loss that no step may touch, in order.
    pub(super) left_out: Vec<PartitionId>,
    pub(super) deadline: Deadline,
}

impl<'a> Setting<'a> {
    pub(super) fn new(problem: &'a Problem, options: &ScheduleOptions) -> Self {
        let (time_limit, stop) = (options.time_limit, Arc::clone(&options.stop));
        let deadline = Deadline::of(&Options { time_limit, stop, ..Options::default() });
        let mut cells = BTreeMap::<_, Vec<_>>::new();
        problem.node_ids().for_each(|node| cells.entry(problem.nodes[node].domains).or_default().push(node));
        let left_out = if options.accept_data_loss { Vec::new() } else { problem.outage().quorum_lost };
        let (active, cells) = (problem.rules_before_draining(), cells.into_values().collect());
        Self { problem, end_rules: problem, active, cells, left_out, deadline }
    }

    pub(super) fn leaves_out(&self, id: PartitionId) -> bool {
        self.left_out.binary_search(&id).is_ok()
    }
}
