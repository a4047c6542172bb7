//! The partitions' linking rows: their coefficients, and which of them a partition gets.

use quorate_models::{DomainId, DomainTree, NodeId, PartitionId, RoleLoads, Target};

use super::relaxation::{AT_LEAST, AT_MOST, Measure, Relaxation, Row};
use crate::dense::pattern::{Change, ReplicaDecision};
use crate::parameters::branch_and_price::MOST_WITH_ROWS;

impl Relaxation<'_> {
    /// What `change` adds to the left side of `row`, which is one of its partition's.
    pub(super) fn coefficient(&self, row: &Row, change: &Change) -> i8 {
        let today = change.origin.map_or(0, |origin| {
            self.measure(row.measure, &Change { decision: self.today(change.partition, origin), ..*change })
        });
        row.sign * (self.measure(row.measure, change) - today)
    }

    /// The coefficients of a pattern with these `changes`, for the master. Each comes with its row, which may repeat.
    pub(super) fn coefficients(&self, changes: &[Change]) -> Vec<(u32, f32)> {
        let mut coefficients = Vec::new();
        for change in changes {
            let coefficient = |&row: &u32| (row, self.coefficient(&self.rows[row as usize], change).into());
            coefficients.extend(self.linking[change.partition].rows.iter().map(coefficient));
        }
        coefficients.extend(self.zone_coefficients(changes));
        coefficients.retain(|&(_, coefficient)| coefficient != 0.0);
        coefficients
    }

    /// What the replica of `change` counts for in `measure`.
    fn measure(&self, measure: Measure, change: &Change) -> i8 {
        let is_within = |level: usize, domain| self.context.dense.path(change.node)[level] == domain;
        match (measure, change.decision) {
            (Measure::Primaries, decision) => decision.leads().into(),
            (Measure::Follows { child, node, leads }, ReplicaDecision::Stay { primary })
                if node == change.node && (primary || !leads) =>
            {
                if child == change.partition {
                    1
                } else {
                    -1
                }
            }
            (Measure::Moves | Measure::GroupMoves(_), ReplicaDecision::Leave { .. })
            | (Measure::Drops, ReplicaDecision::Drop) => 1,
            (Measure::Newcomers(class), ReplicaDecision::Arrive(arriving)) => (class == arriving).into(),
            (Measure::Newcomers(class), ReplicaDecision::Leave { primary }) => {
                -i8::from(class == self.class(change.partition, change.origin, primary))
            }
            (Measure::Inside(level, domain), ReplicaDecision::Stay { .. } | ReplicaDecision::Arrive(_)) => {
                is_within(level, domain).into()
            }
            (Measure::Outside(level, domain), ReplicaDecision::Stay { .. } | ReplicaDecision::Arrive(_)) => {
                (!is_within(level, domain)).into()
            }
            _ => 0,
        }
    }

    fn add_row(&mut self, partition: PartitionId, measure: Measure, sign: i8, limit: u32) {
        self.add_shared_row(&[partition], measure, sign, limit);
    }

    /// Adds the row `sign · measure ≤ sign · limit`, with the measure summed over `partitions`.
    pub(super) fn add_shared_row(&mut self, partitions: &[PartitionId], measure: Measure, sign: i8, limit: u32) {
        let mut today = 0;
        for &partition in partitions {
            for (origin, running) in (0..).zip(&self.context.dense.problem.partitions[partition].running) {
                let decision = self.today(partition, origin);
                today += i64::from(self.measure(
                    measure,
                    &Change { partition, node: running.node, origin: Some(origin), decision, zone: None },
                ));
            }
            self.linking[partition].rows.push(self.rows.len() as u32);
        }
        let room = i64::from(sign) * (i64::from(limit) - today);
        self.rows.push(Row { partitions: partitions.into(), measure, sign, room, unit: 1.0 });
    }

    /// Gives a partition the rows about its roles, drops and moves, unless it has them.
    pub(super) fn activate(&mut self, id: PartitionId) {
        let (problem, partition) = (self.context.dense.problem, &self.context.dense.problem.partitions[id]);
        if std::mem::replace(&mut self.linking[id].is_active, true) || partition.running.is_empty() {
            return;
        }
        if self.linking[id].has_roles {
            self.add_row(id, Measure::Primaries, AT_LEAST, 1);
            let is_lighter = |loads: RoleLoads| {
                problem
                    .load(loads.primary)
                    .iter()
                    .zip(problem.load(loads.secondary))
                    .any(|(primary, secondary)| primary < secondary)
            };
            if partition.running.iter().any(|running| is_lighter(running.loads)) {
                self.add_row(id, Measure::Primaries, AT_MOST, 1);
            }
        }
        let surplus = partition.running.len() as u32 - partition.kept;
        if surplus > 0 {
            self.add_row(id, Measure::Drops, AT_LEAST, surplus);
            self.add_row(id, Measure::Drops, AT_MOST, surplus);
        }
        let (moves, evicted) = (
            self.context.presolve.partition_bounds[id].moves,
            partition.running.iter().filter(|running| !problem.may_stay(id, running.node)).count(),
        );
        if self.has_fixed_counts && moves + surplus > evicted as u32 && moves > 0 {
            self.add_row(id, Measure::Moves, AT_LEAST, moves);
        }
        if self.has_fixed_very_high && partition.very_high {
            self.add_row(id, Measure::Moves, AT_MOST, moves);
        }
    }

    /// Makes a partition's replicas arrive on real nodes, within its domain limits. Returns whether it added rows.
    pub(super) fn route(&mut self, id: PartitionId) -> bool {
        let problem = self.context.dense.problem;
        let (partition, service) = (&problem.partitions[id], problem.service_of(id));
        if service.multiple_per_node
            || service.target == Target::EveryNode
            || self.context.presolve.partition_bounds[id].count > MOST_WITH_ROWS
            || std::mem::replace(&mut self.linking[id].is_routed, true)
        {
            return false;
        }
        self.activate(id);
        self.crossing_cost -= self.least_crossing_cost(id);
        let count = self.context.presolve.partition_bounds[id].count;
        let new = if self.has_fixed_counts { count - partition.kept } else { 0 };
        let new_primaries = u32::from(new > 0 && partition.running.is_empty() && self.linking[id].has_roles);
        let mut classes =
            vec![(self.class(id, None, false), new - new_primaries), (self.class(id, None, true), new_primaries)];
        classes.retain(|&(_, needed)| needed > 0);
        for origin in 0..partition.running.len() as u32 {
            for decision in self.decisions(id, origin) {
                let ReplicaDecision::Leave { primary } = decision else { continue };
                let class = self.class(id, Some(origin), primary);
                if classes.iter().all(|&(known, _)| known != class) {
                    classes.push((class, 0));
                }
            }
        }
        classes.into_iter().for_each(|(class, needed)| self.add_row(id, Measure::Newcomers(class), AT_LEAST, needed));
        self.add_domain_rows(id, count);
        true
    }

    /// Adds the domain limits of a partition with `count` replicas, except those that the others imply.
    fn add_domain_rows(&mut self, id: PartitionId, count: u32) {
        let (dense, problem) = (self.context.dense, self.context.dense.problem);
        let limits = self.domain_limits.get(dense, id, count);
        for &level in &limits.levels {
            let (tree, live) = (dense.levels[level], &problem.pool_of(id).live[dense.levels[level]]);
            let mut domains: Vec<DomainId> =
                problem.pool_of(id).eligible.ones().map(|node| dense.path(NodeId::new(node))[level]).collect();
            domains.sort_unstable();
            for members in domains.chunk_by(DomainId::eq) {
                let (domain, range) = (members[0], limits.range(problem, tree, members[0]));
                if range.high < count && (range.high as usize) < members.len() {
                    self.add_row(id, Measure::Inside(level, domain), AT_MOST, range.high);
                }
                let parent = problem.trees[tree].domains[domain].parent;
                let in_parent =
                    if parent == DomainTree::ROOT { count } else { limits.range(problem, tree, parent).low };
                let implied = in_parent
                    .saturating_sub((problem.trees[tree].live_children(parent, live) - 1).saturating_mul(range.high));
                if self.has_fixed_counts && range.low > implied {
                    self.add_row(id, Measure::Outside(level, domain), AT_MOST, count - range.low);
                }
            }
        }
    }
}
