//! Rule `avoid`: a node with a replica of one service holds only so many replicas of another.
//!
//! A service may be in hundreds of these rules, but a move changes only those between its service and the others on
//! its two nodes. So the search counts each node's replicas by service, and looks the rules up by pair of services.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::Arc;

use quorate_models::{
    Avoidance, Coupling, CouplingId, LoadId, MetricId, NodeId, PartitionId, Problem, Rule as RuleName, Violation,
};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::interface::{Rule, Tracker};
use crate::dense::slots::{Slot, SlotId, SlotView};
use crate::formulation::choices::total;
use crate::formulation::model::{Int, Origin, Sum};
use crate::formulation::writer::{RowWriter, Stopped};

impl Rule for Avoidance {
    /// A row is written only for a node that could get too many, and it is waived unless the avoiding service is there.
    fn write_rows(&self, writer: &mut RowWriter) -> Result<(), Stopped> {
        let choices = writer.choices;
        let choices_of = |ids: &Range<PartitionId>| &choices[ids.start.index()..ids.end.index()];
        let limit_on = |node| Int::from(self.limit_on(node));
        // By node, the avoided replicas and the most that there can be.
        let mut crowds: BTreeMap<NodeId, (Sum, Int)> = BTreeMap::new();
        for own in choices_of(&self.avoided) {
            writer.poll()?;
            for (node, here) in own.by_node() {
                let ((count, most), replicas) = (crowds.entry(node).or_default(), total(here));
                *most += writer.model.range(&replicas).1.min(own.per_node.into());
                *count += replicas;
            }
        }
        crowds.retain(|&node, (_, most)| *most > limit_on(node));
        let mut hosts: BTreeMap<NodeId, Sum> = BTreeMap::new();
        for own in choices_of(&self.avoiding).iter().filter(|_| !self.is_reflexive()) {
            writer.poll()?;
            for (node, here) in own.by_node().filter(|(node, _)| crowds.contains_key(node)) {
                let is_host = hosts.entry(node).or_insert_with(|| writer.model.integer(1));
                writer.model.at_most(Origin::Definition, total(here), is_host.clone() * own.per_node);
            }
        }
        for (node, (count, most)) in crowds {
            let Some(binds) = hosts.remove(&node).or_else(|| self.is_reflexive().then(|| Sum::from(1))) else {
                continue;
            };
            let (origin, limit) = (Violation::new(RuleName::Avoid).node(node), limit_on(node));
            let slack = writer.slack(RuleName::Avoid, most - limit);
            writer.model.at_most(origin, count, binds.negated() * (most - limit) + limit + slack);
        }
        Ok(())
    }

    /// A variable is in one row, and the variable that says whether its node is a host adds a term at most.
    fn terms_per_variable(&self, _metrics: usize) -> usize {
        2
    }

    fn repair_cost(&self, problem: &Problem) -> u64 {
        let members =
            [&self.avoiding, &self.avoided].map(|ids| &problem.partitions[ids.start.index()..ids.end.index()]);
        members.into_iter().flatten().map(|member| member.cheapest_move().0).min().unwrap_or(0)
    }

    fn is_node_local(&self, _: &Problem) -> bool {
        true
    }
}

/// A service, by its first partition. A subproblem may split a service into several, which the rule still counts as one.
type Party = PartitionId;

/// One rule, as one of its two services sees it.
#[derive(Clone, Copy)]
struct Limit {
    coupling: CouplingId,
    most: u64,
    /// Whether some nodes allow more than `most`.
    has_allowances: bool,
    role: Role,
}

#[derive(Clone, Copy)]
enum Role {
    Avoiding,
    Avoided,
    Both,
}

impl Limit {
    /// The rule as it stands on `node`.
    #[inline]
    fn on(self, problem: &Problem, node: NodeId) -> Self {
        match self.has_allowances.then(|| &problem.couplings()[self.coupling]) {
            Some(Coupling::Avoid(rule)) => Self { most: rule.limit_on(node), ..self },
            _ => self,
        }
    }

    /// The violation on a node with `own` replicas of this service and `others` of the other one.
    ///
    /// The least breach counts as 1, and each further replica of either service as 1 more. So the search has a slope
    /// even where only one of the two can move.
    #[inline]
    fn violation(self, own: u32, others: u32) -> u64 {
        let (avoiding, avoided) = match self.role {
            Role::Avoiding => (own, others),
            Role::Avoided => (others, own),
            Role::Both => (1, own),
        };
        let excess = u64::from(avoided).saturating_sub(self.most);
        if avoiding == 0 || excess == 0 { 0 } else { excess + u64::from(avoiding) - 1 }
    }
}

/// The rules by pair of services. All copies of a search share it.
#[derive(Default)]
struct RuleIndex {
    /// By partition, its service if that is in any rule. It is empty in a problem without the rule.
    parties: Vec<Option<Party>>,
    /// The rules between two services, as the first sees them. Each may avoid the other.
    limits: FxHashMap<(Party, Party), SmallVec<[Limit; 2]>>,
}

impl RuleIndex {
    fn add(&mut self, problem: &Problem, coupling: CouplingId, rule: &Avoidance) {
        self.parties.resize(problem.partitions.len(), None);
        for ids in [&rule.avoiding, &rule.avoided] {
            self.parties[ids.start.index()..ids.end.index()].fill(Some(ids.start));
        }
        let (avoiding, avoided) = (rule.avoiding.start, rule.avoided.start);
        let (most, has_allowances) = (rule.limit, rule.has_allowances());
        let mut list =
            |pair, role| self.limits.entry(pair).or_default().push(Limit { coupling, most, has_allowances, role });
        if rule.is_reflexive() {
            list((avoiding, avoiding), Role::Both);
        } else {
            list((avoiding, avoided), Role::Avoiding);
            list((avoided, avoiding), Role::Avoided);
        }
    }

    #[inline]
    fn party_of(&self, partition: PartitionId) -> Option<Party> {
        *self.parties.get(partition.index())?
    }

    /// Each rule between `party` and one of the services `present` on a node, with that service's replicas there.
    #[inline]
    fn limits_among(&self, party: Party, present: &[(Party, u32)]) -> impl Iterator<Item = (Limit, u32)> {
        present.iter().flat_map(move |&(other, count)| {
            self.limits.get(&(party, other)).into_iter().flatten().map(move |&limit| (limit, count))
        })
    }
}

/// The services on each node, and where each rule is broken. It takes no memory in a problem without the rule.
#[derive(Clone, Default)]
pub(super) struct AvoidTracker {
    index: Arc<RuleIndex>,
    /// By node, each service that is there and in a rule, with its number of replicas.
    present: Vec<Vec<(Party, u32)>>,
    /// By coupling, its violation summed over the nodes.
    violations: Vec<u64>,
    breaches: BTreeSet<(CouplingId, NodeId)>,
    /// The couplings whose violation has changed since they were last listed.
    changed: Vec<CouplingId>,
}

impl Tracker for AvoidTracker {
    type Coupling = Avoidance;

    fn new(problem: &Problem) -> Self {
        let mut index = RuleIndex::default();
        for (id, coupling) in (0..).map(CouplingId).zip(problem.couplings()) {
            if let Coupling::Avoid(rule) = coupling {
                index.add(problem, id, rule);
            }
        }
        if index.limits.is_empty() {
            return Self::default();
        }
        let (present, violations) = (vec![Vec::new(); problem.nodes.len()], vec![0; problem.couplings().len()]);
        Self { index: Arc::new(index), present, violations, ..Self::default() }
    }

    fn record(&mut self, layout: SlotView, slot: &Slot, enters: bool, _charge: impl FnMut(MetricId, f64)) {
        let Some(party) = self.index.party_of(slot.partition) else { return };
        let present = &mut self.present[slot.node];
        let position = present.iter().position(|&(other, _)| other == party).unwrap_or_else(|| {
            present.push((party, 0));
            present.len() - 1
        });
        let before = present[position].1;
        let after = if enters { before + 1 } else { before - 1 };
        for (limit, others) in self.index.limits_among(party, present) {
            let limit = limit.on(layout.problem, slot.node);
            let (old, new) = (limit.violation(before, others), limit.violation(after, others));
            if old == new {
                continue;
            }
            self.violations[limit.coupling] = self.violations[limit.coupling] + new - old;
            self.changed.push(limit.coupling);
            if old == 0 {
                self.breaches.insert((limit.coupling, slot.node));
            } else if new == 0 {
                self.breaches.remove(&(limit.coupling, slot.node));
            }
        }
        present[position].1 = after;
        if after == 0 {
            present.swap_remove(position);
        }
    }

    fn list_affected(&mut self, _: &Problem, _: PartitionId, affected: &mut Vec<CouplingId>) {
        affected.append(&mut self.changed);
    }

    fn violation(&self, _: SlotView, id: CouplingId, _: &Avoidance) -> f64 {
        self.violations[id] as f64
    }

    /// A service's first replica on a node never breaks its rule on itself, so only those that are present matter.
    fn objects(&self, layout: SlotView, partition: PartitionId, _: LoadId, node: NodeId) -> bool {
        let Some(party) = self.index.party_of(partition) else { return false };
        let present = &self.present[node];
        let own = present.iter().find(|&&(other, _)| other == party).map_or(0, |&(_, count)| count);
        self.index
            .limits_among(party, present)
            .any(|(limit, others)| limit.on(layout.problem, node).violation(own + 1, others) > 0)
    }

    /// Takes a replica of either service from the first node with a breach, counting on from a random one.
    fn culprit(&self, layout: SlotView, id: CouplingId, rule: &Avoidance, rng: &mut fastrand::Rng) -> Option<SlotId> {
        let first_from = |node| self.breaches.range((id, node)..).next().filter(|&&(broken, _)| broken == id);
        let &(_, node) = first_from(NodeId::new(rng.usize(..self.present.len()))).or_else(|| first_from(NodeId(0)))?;
        let is_member = |&slot: &SlotId| {
            [&rule.avoiding, &rule.avoided].iter().any(|ids| ids.contains(&layout.slots[slot].partition))
        };
        let residents = layout.residents[node.index()].iter().map(|&slot| slot as SlotId);
        rng.choice(residents.filter(is_member).collect::<SmallVec<[_; 16]>>())
    }
}
