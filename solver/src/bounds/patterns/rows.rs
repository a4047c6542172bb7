//! The partitions' linking rows: their coefficients, and which of them a partition gets.
//!
//! They have the names that certificates use. The verifier works out their coefficients and limits on its own.

use quorate_models::{DomainId, DomainTree, NodeId, PartitionId, RoleLoads, Target};
use quorate_proof::Row;
use rustc_hash::FxHashSet;

use super::relaxation::{LinkingRow, Relaxation, fewest_very_high_moves};
use crate::dense::pattern::{Change, ReplicaDecision, RowKind};
use crate::parameters::branch_and_price::MOST_WITH_ROWS;

impl Relaxation<'_> {
    /// What `change` adds to the left side of `row`, which is one of its partition's.
    pub(super) fn coefficient(&self, row: &LinkingRow, change: &Change) -> i8 {
        let today = change
            .origin
            .map_or(0, |origin| self.count(row, &Change { decision: self.today(change.partition, origin), ..*change }));
        self.count(row, change) - today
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

    /// What the replica of `change` counts for in `row`. A row that asks for the fewest has its signs turned.
    fn count(&self, row: &LinkingRow, change: &Change) -> i8 {
        use ReplicaDecision::{Arrive, Drop, Leave, Stay};
        let RowKind::Count(owner, rule) = row.kind else { return 0 };
        let plus_if = |is_plus: bool| if is_plus { 1 } else { -1 };
        let is_within = |tree: u8, domain: u32| {
            let mut path = self.context.dense.path(change.node).iter().zip(&self.context.dense.levels);
            path.any(|(above, &level)| above.0 == domain && level as u8 == tree)
        };
        match (rule, change.decision) {
            (Row::FewestPrimaries, decision) => -i8::from(decision.leads()),
            (Row::MostPrimaries, decision) => decision.leads().into(),
            (Row::FewestDrops, Drop) | (Row::FewestMoves | Row::GroupMoves(_), Leave { .. }) => -1,
            (Row::MostDrops, Drop) => 1,
            (Row::MostMoves, Leave { .. }) => {
                self.context.dense.problem.partitions[change.partition].price(change.origin).very_high.into()
            }
            (Row::Arrivals(..), Leave { primary }) => {
                (row.class == Some(self.class(change.partition, change.origin, primary))).into()
            }
            (Row::Arrivals(..), Arrive(class)) => -i8::from(row.class == Some(class)),
            (Row::Inside(tree, domain), Stay { .. } | Arrive(_)) => is_within(tree, domain).into(),
            (Row::Outside(tree, domain), Stay { .. } | Arrive(_)) => (!is_within(tree, domain)).into(),
            (Row::Quota(index), Stay { .. } | Arrive(_)) => {
                self.context.dense.problem.quotas_of(owner)[index as usize].limits(change.node).into()
            }
            (Row::Follows(node), Stay { .. }) if node == change.node.0 => plus_if(change.partition == owner),
            (Row::Aligned(node, follows), Stay { primary: true }) if node == change.node.0 => {
                plus_if((change.partition == owner) == follows)
            }
            // Each row is named here, so that the compiler asks for the coefficients of a new one.
            (Row::FewestDrops | Row::MostDrops | Row::FewestMoves | Row::MostMoves | Row::GroupMoves(_), _)
            | (Row::Arrivals(..) | Row::Inside(..) | Row::Outside(..) | Row::Quota(_), _)
            | (Row::Follows(_) | Row::Aligned(..), _) => 0,
        }
    }

    fn add_row(&mut self, partition: PartitionId, rule: Row, limit: impl Into<i64>) {
        self.add_shared_row(&[partition], rule, limit.into());
    }

    /// Adds the row in which the replicas of `partitions` count for at most `limit`. It belongs to the first of them.
    pub(super) fn add_shared_row(&mut self, partitions: &[PartitionId], rule: Row, limit: i64) {
        let owner = partitions[0];
        let class =
            if let Row::Arrivals(origin, primary) = rule { Some(self.class(owner, origin, primary)) } else { None };
        let kind = RowKind::Count(owner, rule);
        let mut row = LinkingRow { kind, partitions: partitions.into(), class, room: limit, unit: 1.0 };
        for &partition in partitions {
            for (origin, running) in (0..).zip(&self.context.dense.problem.partitions[partition].running) {
                let decision = self.today(partition, origin);
                let today = Change { partition, node: running.node, origin: Some(origin), decision, zone: None };
                row.room -= i64::from(self.count(&row, &today));
            }
            self.linking[partition].rows.push(self.rows.len() as u32);
        }
        self.rows.push(row);
    }

    /// Gives a partition the rows about its roles, drops and moves, unless it has them.
    pub(super) fn activate(&mut self, id: PartitionId) {
        let (problem, partition) = (self.context.dense.problem, &self.context.dense.problem.partitions[id]);
        if std::mem::replace(&mut self.linking[id].is_active, true) || partition.running.is_empty() {
            return;
        }
        if self.linking[id].has_roles {
            self.add_row(id, Row::FewestPrimaries, -1);
            // A second primary can only pay where a primary is lighter than a secondary.
            let is_lighter = |loads: RoleLoads| {
                problem
                    .load(loads.primary)
                    .iter()
                    .zip(problem.load(loads.secondary))
                    .any(|(primary, secondary)| primary < secondary)
            };
            if partition.running.iter().any(|running| is_lighter(running.loads)) {
                self.add_row(id, Row::MostPrimaries, 1);
            }
        }
        let surplus = partition.running.len() as u32 - partition.kept;
        if surplus > 0 {
            self.add_row(id, Row::FewestDrops, -i64::from(surplus));
            self.add_row(id, Row::MostDrops, surplus);
        }
        let moves = self.context.presolve.partition_bounds[id].moves;
        // The replicas that may not stay leave or are dropped anyway, so a row that asks for no more would be idle.
        let evicted = partition.running.iter().filter(|running| !problem.may_stay(id, running.node)).count();
        if self.has_fixed_counts && moves + surplus > evicted as u32 && moves > 0 {
            self.add_row(id, Row::FewestMoves, -i64::from(moves));
        }
        if self.has_fixed_very_high && partition.running.iter().any(|running| running.price.very_high) {
            self.add_row(id, Row::MostMoves, fewest_very_high_moves(self.context, id) as i64);
        }
        self.add_quota_rows(id, true);
    }

    /// Adds the rows of those quotas that the running replicas break by staying, or else of those that only arrivals can.
    fn add_quota_rows(&mut self, id: PartitionId, by_staying: bool) {
        let problem = self.context.dense.problem;
        let homes = problem.partitions[id].running.iter().map(|running| running.node);
        for (index, quota) in (0..).zip(problem.quotas_of(id)) {
            let most = problem.quota_limit(id, quota);
            if (quota.held(homes.clone().filter(|&home| problem.may_stay(id, home))) > most) == by_staying {
                self.add_row(id, Row::Quota(index), most);
            }
        }
    }

    /// Makes a partition's replicas arrive on real nodes, within its domain limits and quotas. Returns whether it added rows.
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
        self.add_arrival_rows(id, if self.has_fixed_counts { count - partition.kept } else { 0 });
        self.add_domain_rows(id, count);
        self.add_quota_rows(id, false);
        true
    }

    /// Adds one row for each class of a partition, by which its `new` replicas and those that leave must arrive.
    fn add_arrival_rows(&mut self, id: PartitionId, new: u32) {
        let running = self.context.dense.problem.partitions[id].running.len() as u32;
        let new_primaries = u32::from(new > 0 && running == 0 && self.linking[id].has_roles);
        let mut arrivals = vec![(None, false, new - new_primaries), (None, true, new_primaries)];
        arrivals.retain(|&(_, _, needed)| needed > 0);
        for origin in 0..running {
            for decision in self.decisions(id, origin) {
                let ReplicaDecision::Leave { primary } = decision else { continue };
                arrivals.push((Some(origin), primary, 0));
            }
        }
        let mut classes = FxHashSet::default();
        for (origin, primary, needed) in arrivals {
            if classes.insert(self.class(id, origin, primary)) {
                self.add_row(id, Row::Arrivals(origin, primary), -i64::from(needed));
            }
        }
    }

    /// Adds the domain limits of a partition with `count` replicas, except those that the others imply.
    fn add_domain_rows(&mut self, id: PartitionId, count: u32) {
        let (dense, problem) = (self.context.dense, self.context.dense.problem);
        let (limits, has_allowance) = (self.domain_limits.get(dense, id, count), problem.has_allowance(id));
        for &level in &limits.levels {
            let (tree, live) = (dense.levels[level], &problem.pool_of(id).live[dense.levels[level]]);
            let mut domains: Vec<DomainId> =
                problem.pool_of(id).eligible.ones().map(|node| dense.path(NodeId::new(node))[level]).collect();
            domains.sort_unstable();
            for members in domains.chunk_by(DomainId::eq) {
                let (domain, range) = (members[0], limits.range(problem, tree, members[0]));
                // Where limits differ among siblings, or replicas stay on ineligible nodes, none is known to be implied.
                if range.high < count && (has_allowance || (range.high as usize) < members.len()) {
                    self.add_row(id, Row::Inside(tree as u8, domain.0), range.high);
                }
                let parent = problem.trees[tree].domains[domain].parent;
                let in_parent =
                    if parent == DomainTree::ROOT { count } else { limits.range(problem, tree, parent).low };
                let implied = in_parent
                    .saturating_sub((problem.trees[tree].live_children(parent, live) - 1).saturating_mul(range.high));
                if self.has_fixed_counts && range.low > if has_allowance { 0 } else { implied } {
                    self.add_row(id, Row::Outside(tree as u8, domain.0), count - range.low);
                }
            }
        }
    }
}
