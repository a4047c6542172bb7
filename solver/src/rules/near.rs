//! Rule `near`: each domain with a replica of one partition also has a replica of another.
//!
//! A partition may be needed by thousands, but they are affected only when it enters a domain or leaves it for good.

use std::sync::Arc;

use quorate_models::{
    Coupling, CouplingId, Grouping, LoadId, MetricId, Nearness, NodeId, PartitionId, Problem, Rule as RuleName,
    Violation,
};
use smallvec::SmallVec;

use super::domains::{DomainCounts, by_domain, some_nodes};
use super::interface::{Nodes, Rule, Tracker};
use crate::dense::slots::{Slot, SlotId, SlotView};
use crate::formulation::model::{Int, Sum};
use crate::formulation::writer::{RowWriter, Stopped};
use crate::parameters::side_constraints::{PARENT_CULPRIT_ODDS, SPARE_NODES_PER_DOMAIN};

impl Rule for Nearness {
    fn write_rows(&self, writer: &mut RowWriter) -> Result<(), Stopped> {
        let [own, needed] = self.members.map(|id| &writer.choices[id.index()]);
        let allowed = writer.slack(RuleName::Near, own.size.high.into()) + Int::from(self.allowed);
        let (model, origin) = (&mut *writer.model, Violation::new(RuleName::Near));
        let (may_lack, mut lacking) = (model.range(&allowed).1 > 0, Sum::default());
        let mut held = by_domain(needed, &self.grouping);
        for (domain, count) in by_domain(own, &self.grouping) {
            let is_alone = model.integer(may_lack);
            let is_served = held.remove(&domain).unwrap_or_default() + needed.present.negated() + &is_alone;
            model.at_most(origin, count, is_served * own.size.high);
            lacking += is_alone;
        }
        model.at_most(origin, lacking, allowed);
        Ok(())
    }

    fn terms_per_variable(&self, _metrics: usize) -> usize {
        1
    }

    fn repair_cost(&self, problem: &Problem) -> u64 {
        problem.partitions[self.members[0]].cheapest_move().0
    }

    fn is_node_local(&self, _: &Problem) -> bool {
        false
    }

    fn places_late(&self, member: PartitionId) -> bool {
        member == self.members[0]
    }
}

/// One partition under one grouping. Its number is its key in the counts.
struct Watch {
    number: u32,
    grouping: Arc<Grouping>,
    /// Its couplings as the partition that depends, and as the one that is needed, each with the other's watch.
    links: [Vec<Link>; 2],
}

#[derive(Clone, Copy)]
struct Link {
    coupling: CouplingId,
    partition: PartitionId,
    number: u32,
}

#[derive(Clone, Default)]
pub(super) struct NearTracker {
    /// By partition. It is empty in a problem without the rule.
    watches: Arc<Vec<Vec<Watch>>>,
    counts: DomainCounts,
    /// By coupling, the domains that hold the first member and not the second.
    lacking: Vec<u32>,
    /// The couplings whose violation may have changed since they were last listed.
    changed: Vec<CouplingId>,
}

impl Tracker for NearTracker {
    type Coupling = Nearness;

    fn new(problem: &Problem) -> Self {
        let (mut watches, mut numbers) = (Vec::<Vec<Watch>>::new(), 0..);
        for (coupling, each) in (0..).map(CouplingId).zip(problem.couplings()) {
            let Coupling::Near(Nearness { members, grouping, .. }) = each else { continue };
            watches.resize_with(problem.partitions.len(), Vec::new);
            let found = members.map(|id| {
                let own = &mut watches[id];
                let position =
                    own.iter().position(|watch| Arc::ptr_eq(&watch.grouping, grouping)).unwrap_or_else(|| {
                        let number = numbers.next().expect("the range has no end");
                        own.push(Watch { number, grouping: Arc::clone(grouping), links: Default::default() });
                        own.len() - 1
                    });
                (position, Link { coupling, partition: id, number: own[position].number })
            });
            (0..2).for_each(|side| watches[members[side]][found[side].0].links[side].push(found[1 - side].1));
        }
        let lacking = vec![0; if watches.is_empty() { 0 } else { problem.couplings().len() }];
        Self { watches: Arc::new(watches), lacking, ..Self::default() }
    }

    fn record(&mut self, layout: SlotView, slot: &Slot, enters: bool, _charge: impl FnMut(MetricId, f64)) {
        for watch in self.watches.get(slot.partition.index()).into_iter().flatten() {
            let domain = watch.grouping.domain_of(slot.node);
            if !self.counts.record(watch.number, domain, enters) {
                continue;
            }
            // With its first replica, a needed partition begins to bind those in every domain.
            let is_only = layout.counts[slot.partition.index()] == u32::from(enters);
            for (is_needed, links) in [false, true].into_iter().zip(&watch.links) {
                for link in links {
                    let counts = (self.counts.get(link.number, domain) > 0) == is_needed;
                    let step = i32::from(counts) * if enters == is_needed { -1 } else { 1 };
                    self.lacking[link.coupling] = self.lacking[link.coupling].wrapping_add_signed(step);
                    self.changed.extend((counts || (is_needed && is_only)).then_some(link.coupling));
                }
            }
        }
    }

    fn list_affected(&mut self, _: &Problem, _: PartitionId, affected: &mut Vec<CouplingId>) {
        affected.append(&mut self.changed);
    }

    fn violation(&self, layout: SlotView, id: CouplingId, rule: &Nearness) -> f64 {
        let binds = layout.counts[rule.members[1].index()] > 0;
        if binds { u64::from(self.lacking[id]).saturating_sub(rule.allowed) as f64 } else { 0.0 }
    }

    fn objects(&self, layout: SlotView, partition: PartitionId, _: LoadId, node: NodeId) -> bool {
        self.watches.get(partition.index()).into_iter().flatten().any(|watch| {
            let is_far = |link: &Link| self.counts.get(link.number, watch.grouping.domain_of(node)) == 0;
            watch.links[0].iter().any(|link| is_far(link) && layout.counts[link.partition.index()] > 0)
        })
    }

    fn culprit(&self, layout: SlotView, _: CouplingId, rule: &Nearness, rng: &mut fastrand::Rng) -> Option<SlotId> {
        let ([own, needed], domain_of) = (rule.members, |node| rule.grouping.domain_of(node));
        if rng.u8(..PARENT_CULPRIT_ODDS) == 0 {
            return rng.choice(layout.placed(needed).collect::<SmallVec<[_; 16]>>());
        }
        let watch = self.watches[needed].iter().find(|watch| Arc::ptr_eq(&watch.grouping, &rule.grouping))?;
        let is_alone = |&id: &SlotId| self.counts.get(watch.number, domain_of(layout.slots[id].node)) == 0;
        rng.choice(layout.placed(own).filter(is_alone).collect::<SmallVec<[_; 16]>>())
    }

    /// Either partition should go to the domains of the other.
    fn repair_nodes(&self, layout: SlotView, rule: &Nearness, partition: PartitionId, salt: u32) -> Option<Nodes> {
        let other = rule.members[usize::from(partition == rule.members[0])];
        let mut domains = Vec::from_iter(layout.nodes_of(other).map(|node| rule.grouping.domain_of(node)));
        domains.sort_unstable();
        domains.dedup();
        let each = layout.slots_of(partition).len().div_ceil(domains.len().max(1)) + SPARE_NODES_PER_DOMAIN;
        let held =
            layout.nodes_of(partition).filter(|&own| domains.binary_search(&rule.grouping.domain_of(own)).is_ok());
        Some(domains.iter().flat_map(|&domain| some_nodes(&rule.grouping, domain, each, salt)).chain(held).collect())
    }
}
