//! Rule `affinity`: a child partition runs only on its parent's nodes and, if aligned, has its primary beside the parent's.

use quorate_models::{
    AffinityPair, Coupling, CouplingId, LoadId, MetricId, NodeId, PartitionId, Problem, Rule as RuleName, Violation,
};
use quorate_proof::Row;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::interface::{BoundRow, Nodes, Partitions, Rule, Tracker};
use crate::dense::slots::{NOWHERE, Slot, SlotId, SlotView};
use crate::formulation::choices::{Choice, Choices, total};
use crate::formulation::model::{Int, Model, Sum};
use crate::formulation::writer::{RowWriter, Stopped};
use crate::parameters::branch_and_price::MOST_WITH_ROWS;
use crate::parameters::side_constraints::PARENT_CULPRIT_ODDS;

impl Rule for AffinityPair {
    fn write_rows(&self, writer: &mut RowWriter) -> Result<(), Stopped> {
        let (child, parent) = (&writer.choices[self.child().index()], &writer.choices[self.affinity.parent.index()]);
        let allowed_apart = writer.slack(RuleName::Affinity, child.size.high.into()) + Int::from(self.allowed_apart);
        let misaligned = writer.slack(RuleName::Affinity, self.is_aligned.into());
        let (model, origin) = (&mut *writer.model, Violation::new(RuleName::Affinity).partition(self.child()));
        let exceeds = model.integer(self.affinity.child_may_exceed);
        write_inclusion(model, origin, [child, parent], [&exceeds, &allowed_apart], total);
        if self.affinity.child_may_exceed {
            write_inclusion(model, origin, [parent, child], [&exceeds.negated(), &allowed_apart], total);
        }
        if self.is_aligned {
            write_inclusion(model, origin, [child, parent], [&misaligned, &Sum::default()], primaries);
        }
        Ok(())
    }

    /// Its few terms are within the error of the estimate for the partition's own rows.
    fn terms_per_variable(&self, _metrics: usize) -> usize {
        0
    }

    fn repair_cost(&self, problem: &Problem) -> u64 {
        problem.partitions[self.child()].cheapest_move().0
    }

    fn is_node_local(&self, _: &Problem) -> bool {
        false
    }

    /// No replica arrives where its partition runs today. So on a node that the child shares with its parent, the child
    /// stays only if the parent does, and if they are aligned it leads there exactly if the parent does.
    fn add_bound_rows(&self, problem: &Problem, rows: &mut Vec<BoundRow>) {
        let (child, parent) = (self.child(), self.affinity.parent);
        let gets_rows = |id: PartitionId| {
            (1..=MOST_WITH_ROWS).contains(&problem.partitions[id].kept) && !problem.service_of(id).multiple_per_node
        };
        if !gets_rows(child) || !gets_rows(parent) {
            return;
        }
        let homes = problem.partitions[child].running.iter().map(|running| running.node);
        for node in homes.filter(|&node| problem.partitions[parent].runs_on(node)) {
            let row = |row| BoundRow { partitions: vec![child, parent], row, limit: 0 };
            if !self.affinity.child_may_exceed && self.allowed_apart == 0 {
                rows.push(row(Row::Follows(node.0)));
            }
            if self.is_aligned {
                rows.extend([true, false].map(|follows| row(Row::Aligned(node.0, follows))));
            }
        }
    }

    fn bounds_roles(&self) -> bool {
        self.affinity.aligned
    }

    fn places_late(&self, member: PartitionId) -> bool {
        member == self.child()
    }
}

/// On each node where `count` finds some of `inner`, it must find some of `outer`, unless that is empty or `waived` is 1.
/// So many replicas as are `allowed_apart` may do without.
fn write_inclusion(
    model: &mut Model,
    origin: Violation,
    [inner, outer]: [&Choices; 2],
    [waived, allowed_apart]: [&Sum; 2],
    count: fn(&[Choice]) -> Sum,
) {
    let (may_part, mut apart) = (model.range(allowed_apart).1 > 0, Sum::default());
    for (node, here) in inner.by_node() {
        let allowed = count(outer.on(node)) + outer.present.negated() + waived;
        let alone = if may_part { model.integer(inner.per_node) } else { Sum::default() };
        model.at_most(origin.node(node), count(here), allowed * inner.per_node + &alone);
        apart += alone;
    }
    model.at_most(origin, apart, allowed_apart);
}

fn primaries(choices: &[Choice]) -> Sum {
    Sum::of(choices.iter().filter(|choice| choice.replica.primary).map(|choice| choice.var))
}

/// A violation is measured afresh from the two partitions, so this holds only an index. No parent is itself a child.
#[derive(Clone, Default)]
pub(super) struct AffinityTracker {
    /// Each child's coupling.
    of_child: FxHashMap<PartitionId, (CouplingId, AffinityPair)>,
    /// Each parent's couplings.
    of_parent: FxHashMap<PartitionId, SmallVec<[(CouplingId, AffinityPair); 2]>>,
}

impl AffinityTracker {
    /// The parent of the family that `partition` is in, and the couplings of all its children.
    fn family(&self, partition: PartitionId) -> Option<(PartitionId, impl Iterator<Item = &AffinityPair>)> {
        let parent = self.of_child.get(&partition).map_or(partition, |(_, pair)| pair.affinity.parent);
        Some((parent, self.of_parent.get(&parent)?.iter().map(|(_, pair)| pair)))
    }
}

impl Tracker for AffinityTracker {
    type Coupling = AffinityPair;

    const REPAIRS_BY_PROMOTION: bool = true;

    fn new(problem: &Problem) -> Self {
        let mut tracker = Self::default();
        for (id, coupling) in (0..).map(CouplingId).zip(problem.couplings()) {
            if let &Coupling::Affinity(pair) = coupling {
                tracker.of_child.insert(pair.child(), (id, pair));
                tracker.of_parent.entry(pair.affinity.parent).or_default().push((id, pair));
            }
        }
        tracker
    }

    fn record(&mut self, _: SlotView, _: &Slot, _enters: bool, _charge: impl FnMut(MetricId, f64)) {}

    fn list_affected(&mut self, _: &Problem, partition: PartitionId, affected: &mut Vec<CouplingId>) {
        match self.of_child.get(&partition) {
            Some(&(id, _)) => affected.push(id),
            None => affected.extend(self.of_parent.get(&partition).into_iter().flatten().map(|&(id, _)| id)),
        }
    }

    /// Counts the replicas that lack their counterpart, and one more if aligned primaries are apart.
    fn violation(&self, layout: SlotView, _: CouplingId, pair: &AffinityPair) -> f64 {
        let (child, parent) = (pair.child(), pair.affinity.parent);
        if layout.counts[child.index()] == 0 || layout.counts[parent.index()] == 0 {
            return 0.0;
        }
        let alone = |inner, outer| layout.nodes_of(inner).filter(|&node| layout.slot_on(outer, node).is_none()).count();
        let mut violation = alone(child, parent);
        if pair.affinity.child_may_exceed {
            violation = violation.min(alone(parent, child));
        }
        let primary_node = |partition| layout.primary_of(partition).map(|id| layout.slots[id].node);
        let is_misaligned = pair.is_aligned && primary_node(child) != primary_node(parent);
        (violation.saturating_sub(pair.allowed_apart as usize) + usize::from(is_misaligned)) as f64
    }

    /// No node is ruled out, as the other partition can follow.
    fn objects(&self, _: SlotView, _: PartitionId, _: LoadId, _: NodeId) -> bool {
        false
    }

    fn culprit(&self, layout: SlotView, _: CouplingId, pair: &AffinityPair, rng: &mut fastrand::Rng) -> Option<SlotId> {
        let partition = if rng.u8(..PARENT_CULPRIT_ODDS) == 0 { pair.affinity.parent } else { pair.child() };
        Some(rng.usize(layout.slots_of(partition))).filter(|&id| layout.slots[id].node != NOWHERE)
    }

    fn repair_nodes(&self, layout: SlotView, pair: &AffinityPair, partition: PartitionId, _salt: u32) -> Option<Nodes> {
        let other = if partition == pair.child() { pair.affinity.parent } else { pair.child() };
        Some(layout.nodes_of(other).collect())
    }

    fn preferred_nodes(&self, layout: SlotView, partition: PartitionId) -> Option<Nodes> {
        self.of_child.get(&partition).map(|(_, pair)| layout.nodes_of(pair.affinity.parent).collect())
    }

    /// The whole family goes along, unless a child has gone to join its parent.
    fn list_followers(&self, layout: SlotView, partition: PartitionId, to: NodeId, followers: &mut Partitions) {
        if let Some((parent, pairs)) = self.family(partition)
            && (parent == partition || layout.slot_on(parent, to).is_none())
        {
            let family = std::iter::once(parent).chain(pairs.map(AffinityPair::child));
            followers.extend(family.filter(|&member| member != partition));
        }
    }

    fn list_aligned(&self, partition: PartitionId, aligned: &mut Partitions) {
        if self.of_child.get(&partition).is_none_or(|(_, pair)| pair.is_aligned)
            && let Some((parent, pairs)) = self.family(partition)
        {
            aligned.push(parent);
            aligned.extend(pairs.filter(|pair| pair.is_aligned).map(AffinityPair::child));
        }
    }
}
