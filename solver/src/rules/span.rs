//! Rule `span`: a partition has only so many replicas beyond the first in each domain.

use std::sync::Arc;

use quorate_models::{
    Coupling, CouplingId, LoadId, MetricId, NodeId, PartitionId, Problem, Rule as RuleName, Span, Violation,
};
use smallvec::SmallVec;

use super::domains::{DomainCounts, by_domain, some_nodes};
use super::interface::{Nodes, Rule, Tracker};
use crate::dense::slots::{Slot, SlotId, SlotView};
use crate::formulation::model::{Int, Origin, Sum};
use crate::formulation::writer::{RowWriter, Stopped};
use crate::parameters::side_constraints::SPARE_DOMAINS;

impl Rule for Span {
    fn write_rows(&self, writer: &mut RowWriter) -> Result<(), Stopped> {
        let (problem, own) = (writer.problem, &writer.choices[self.member.index()]);
        let slack = writer.slack(RuleName::Span, own.size.high.into());
        let mut held = Sum::default();
        for count in by_domain(own, &self.grouping).into_values() {
            let is_held = writer.model.integer(1);
            writer.model.at_most(Origin::Definition, &is_held, count);
            held += is_held;
        }
        let most = Int::from(self.most_repeats(problem, 0)) + Int::from(self.allowed);
        writer.model.at_most(Violation::new(RuleName::Span), own.placed(problem) - held, slack + most);
        Ok(())
    }

    fn terms_per_variable(&self, _metrics: usize) -> usize {
        1
    }

    fn repair_cost(&self, problem: &Problem) -> u64 {
        problem.partitions[self.member].cheapest_move().0
    }

    fn is_node_local(&self, _: &Problem) -> bool {
        false
    }
}

#[derive(Clone, Default)]
pub(super) struct SpanTracker {
    /// By partition, its couplings. It is empty in a problem without the rule.
    spans: Arc<Vec<SmallVec<[CouplingId; 2]>>>,
    /// The couplings own the counts.
    counts: DomainCounts,
    /// By coupling, the replicas beyond the first in each domain.
    repeats: Vec<u32>,
}

impl SpanTracker {
    fn spans_of<'a>(&self, problem: &'a Problem, id: PartitionId) -> impl Iterator<Item = (CouplingId, &'a Span)> {
        self.spans.get(id.index()).into_iter().flatten().map(|&coupling| (coupling, span_at(problem, coupling)))
    }
}

#[inline]
fn span_at(problem: &Problem, id: CouplingId) -> &Span {
    let Coupling::Span(rule) = &problem.couplings()[id] else { unreachable!("only spans are listed") };
    rule
}

/// The most repeats that `rule` lets its partition have now.
#[inline]
fn limit(layout: SlotView, rule: &Span) -> u64 {
    u64::from(rule.most_repeats(layout.problem, layout.counts[rule.member.index()])) + rule.allowed
}

impl Tracker for SpanTracker {
    type Coupling = Span;

    fn new(problem: &Problem) -> Self {
        let mut spans = Vec::<SmallVec<_>>::new();
        for (id, coupling) in (0..).map(CouplingId).zip(problem.couplings()) {
            if let Coupling::Span(rule) = coupling {
                spans.resize_with(problem.partitions.len(), SmallVec::new);
                spans[rule.member].push(id);
            }
        }
        let repeats = vec![0; if spans.is_empty() { 0 } else { problem.couplings().len() }];
        Self { spans: Arc::new(spans), repeats, ..Self::default() }
    }

    fn record(&mut self, layout: SlotView, slot: &Slot, enters: bool, _charge: impl FnMut(MetricId, f64)) {
        for &id in self.spans.get(slot.partition.index()).into_iter().flatten() {
            if !self.counts.record(id.0, span_at(layout.problem, id).grouping.domain_of(slot.node), enters) {
                self.repeats[id] = if enters { self.repeats[id] + 1 } else { self.repeats[id] - 1 };
            }
        }
    }

    fn list_affected(&mut self, _: &Problem, partition: PartitionId, affected: &mut Vec<CouplingId>) {
        affected.extend(self.spans.get(partition.index()).into_iter().flatten());
    }

    fn violation(&self, layout: SlotView, id: CouplingId, rule: &Span) -> f64 {
        u64::from(self.repeats[id]).saturating_sub(limit(layout, rule)) as f64
    }

    fn objects(&self, layout: SlotView, partition: PartitionId, _: LoadId, node: NodeId) -> bool {
        self.spans_of(layout.problem, partition).any(|(id, rule)| {
            u64::from(self.repeats[id]) >= limit(layout, rule)
                && self.counts.get(id.0, rule.grouping.domain_of(node)) > 0
        })
    }

    fn culprit(&self, layout: SlotView, id: CouplingId, rule: &Span, rng: &mut fastrand::Rng) -> Option<SlotId> {
        let has_company = |&slot: &SlotId| self.counts.get(id.0, rule.grouping.domain_of(layout.slots[slot].node)) > 1;
        rng.choice(layout.placed(rule.member).filter(has_company).collect::<SmallVec<[_; 16]>>())
    }

    /// One node in each domain that the partition holds, and in enough others.
    fn repair_nodes(&self, layout: SlotView, rule: &Span, partition: PartitionId, salt: u32) -> Option<Nodes> {
        let (grouping, mut nodes) = (&*rule.grouping, Nodes::from_iter(layout.nodes_of(partition)));
        let wanted = nodes.len() + SPARE_DOMAINS;
        nodes.sort_unstable_by_key(|&node| grouping.domain_of(node));
        nodes.dedup_by_key(|node| grouping.domain_of(*node));
        let (held, domains) = (nodes.clone(), grouping.domains.len() as u32);
        let is_free = |domain: &u32| held.binary_search_by_key(domain, |&node| grouping.domain_of(node)).is_err();
        let free = (0..domains).map(|step| (step + salt % domains) % domains).filter(is_free);
        nodes.extend(free.take(wanted - held.len()).flat_map(|domain| some_nodes(grouping, domain, 1, salt / domains)));
        Some(nodes)
    }
}
