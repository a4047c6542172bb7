//! The smallest change of each kind that ends a conflict.

use std::cell::OnceCell;
use std::collections::BTreeSet;

use quorate_models::description::DomainRule;
use quorate_models::{
    MetricId, NodeId, NodeSet, Objective, PartitionId, Problem, QuotaId, Rule, ServiceId, Spread, Target, Tree,
};
use rustc_hash::FxHashSet;

use super::assumption::Assumption;
use super::change::{Change, Remedy};
use super::conflict::{Conflict, Shortfall};
use super::exclusion::Exclusion;
use super::oracle::Oracle;
use super::question::{Demand, Subject};
use super::trial::Trial;
use quorate_solver::{Options, Progress};

/// The time for all remedies of one conflict, in questions about the whole problem.
const TOTAL_PATIENCE: u32 = 4;
/// The time for the remedy of one kind, in questions about the whole problem.
const KIND_PATIENCE: u32 = 2;
/// Among at most this many nodes, each is tested for whether it must change.
const FEW_NODES: usize = 16;
/// The most conflicts that each add [`TOTAL_PATIENCE`] to the time for remedies.
const MOST_TIMED_CONFLICTS: u32 = 2;
/// A search for more capacity or nodes first steps up by what there is today, divided by this.
pub(super) const STRIDES_PER_SIZE: u64 = 25;
/// A capacity is raised by at most this many times the load of all partitions of the conflict.
const HEADROOM: u64 = 2;
/// This many sizes above the least are tried before the stride doubles, as a domain rule may allow one and not the next.
const SINGLE_STEPS: u64 = 2;

/// The sizes of a change that are worth trying.
#[derive(Clone, Copy)]
pub(super) struct Sizes {
    pub(super) least: u64,
    /// The first step up. A bound from counting is seldom met exactly, and a near miss takes longest to decide.
    pub(super) stride: u64,
    pub(super) most: u64,
}

impl Sizes {
    const ONE: Self = Self::up_to(1);

    pub(super) const fn up_to(most: u64) -> Self {
        Self { least: 1, stride: 1, most }
    }
}

/// Finds the remedies of each of `conflicts`.
///
/// If one `is_sole`, its remedies are grown until they place the whole problem, if they can.
pub(super) fn add_remedies(subject: &Subject, oracle: &Oracle, conflicts: &mut [Conflict], is_sole: bool) {
    let (problem, whole) = (subject.problem, OnceCell::new());
    let oracle =
        oracle.within(TOTAL_PATIENCE * oracle.patience(problem) * (conflicts.len() as u32).min(MOST_TIMED_CONFLICTS));
    for conflict in conflicts.iter_mut().filter(|conflict| oracle.has_time_for(problem, conflict.partitions.len())) {
        let demand = if conflict.alike.is_empty() { conflict.demand } else { Demand::FULL };
        let own = Trial::new(subject, &conflict.partitions, demand);
        let whole = (is_sole && !own.is_whole() && oracle.has_time_for(problem, problem.partitions.len())).then(|| {
            let all = problem.partition_ids().map(|id| (id, problem.partitions[id].wanted));
            whole.get_or_init(|| Trial::new(subject, &all.collect::<Vec<_>>(), Demand::FULL))
        });
        let services = conflict.services(problem);
        conflict.remedies = Finder { subject, problem, oracle: &oracle, conflict, services, own, whole }.find();
    }
}

/// Looks for the remedies of one conflict.
pub(super) struct Finder<'a> {
    pub(super) subject: &'a Subject<'a>,
    pub(super) problem: &'a Problem,
    pub(super) oracle: &'a Oracle,
    pub(super) conflict: &'a Conflict,
    pub(super) services: Vec<ServiceId>,
    /// The trial of the conflict's partitions, and that of the whole problem if it is worth making.
    own: Trial<'a>,
    whole: Option<&'a Trial<'a>>,
}

impl Finder<'_> {
    fn find(&self) -> Vec<Remedy> {
        let services = || self.services.clone();
        let for_rule = |assumption| match assumption {
            Assumption::Ceiling(objective) => self.raise_ceiling(objective),
            Assumption::Capacity(metric) => self.raise_capacity(metric),
            Assumption::Excluded(Exclusion::Blocked) => {
                self.fewest_nodes(assumption, |nodes| Change::Unblock { services: services(), nodes })
            }
            Assumption::Excluded(reason) if reason.state().is_some() => {
                self.fewest_nodes(assumption, |nodes| Change::BringUp { nodes })
            }
            Assumption::Quota(quota) => self.loosen_quota(quota),
            Assumption::Pinned => self.fewest_nodes(assumption, |nodes| self.unpin(nodes)),
            Assumption::Coupling(Rule::MaximumNodes) => {
                self.smallest(Sizes::up_to(self.problem.nodes.len() as u64), |by| Change::RaiseMaximumNodes {
                    services: services(),
                    by: by as u32,
                })
            }
            Assumption::Coupling(Rule::ApplicationCapacity) => self.smallest(Sizes::up_to(u32::MAX.into()), |by| {
                Change::RaiseApplicationCapacity { services: services(), by }
            }),
            Assumption::Coupling(rule) => {
                self.smallest(Sizes::ONE, |_| Change::DropRule { rule, services: services() })
            }
            _ => None,
        };
        let assumptions = self.conflict.citations.iter().map(|citation| citation.assumption);
        let (budgets, others): (Vec<_>, Vec<_>) = assumptions.partition(|assumption| assumption.rule() == Rule::Budget);
        let mut remedies = Vec::from_iter(budgets.into_iter().filter_map(for_rule));
        let added = remedies.is_empty().then(|| self.add_nodes());
        let (ceilings, others): (Vec<_>, Vec<_>) =
            others.into_iter().partition(|each| matches!(each, Assumption::Ceiling(_)));
        remedies.extend(ceilings.into_iter().chain(others).filter_map(for_rule));
        remedies.extend(self.change_domain_rule());
        remedies.extend(self.lower_target());
        // Bettering one remedy gets only the time that the others leave.
        remedies.splice(..0, added.and_then(|added| self.add_fewer_nodes(added)));
        remedies
    }

    /// The smallest size at which the change is seen to work.
    pub(super) fn smallest(&self, sizes: Sizes, make: impl Fn(u64) -> Change) -> Option<Remedy> {
        self.smallest_within(&self.oracle.within(KIND_PATIENCE * self.oracle.patience(self.problem)), sizes, make)
    }

    pub(super) fn smallest_within(
        &self,
        oracle: &Oracle,
        sizes: Sizes,
        make: impl Fn(u64) -> Change,
    ) -> Option<Remedy> {
        let search = |trial: &Trial, sizes| search(sizes, oracle, |size| trial.run(oracle, &make(size)).is_some());
        let size = search(&self.own, sizes)?;
        let for_all = self.whole.and_then(|whole| search(whole, Sizes { least: size, stride: 1, most: sizes.most }));
        Some(Remedy { change: make(for_all.unwrap_or(size)), places_all: for_all.is_some() || self.own.is_whole() })
    }

    /// Whether `change` does all that `remedy` is said to do.
    pub(super) fn does_as_well(&self, remedy: &Remedy, change: &Change) -> bool {
        self.whole.filter(|_| remedy.places_all).unwrap_or(&self.own).run(self.oracle, change).is_some()
    }

    fn fewest_nodes(&self, assumption: Assumption, make: impl Fn(Vec<NodeId>) -> Change) -> Option<Remedy> {
        let unfit = self.subject.exclusions.nodes(self.services[0], Exclusion::Constraint);
        let mut nodes: Vec<NodeId> = self.conflict.cites(assumption)?.ones().map(NodeId::new).collect();
        let home = &self.problem.partitions[self.conflict.affected()[0]];
        nodes.sort_by_key(|&node| (unfit[node.index()], !home.runs_on(node)));
        let remedy = self.smallest(Sizes::up_to(nodes.len() as u64), |size| make(nodes[..size as usize].to_vec()))?;
        Some(self.prune(remedy, make))
    }

    fn loosen_quota(&self, quota: QuotaId) -> Option<Remedy> {
        let has_it = |&id: &ServiceId| self.problem.services[id].quotas.iter().any(|own| own.id == quota);
        let asked = self.conflict.partitions.iter().map(|&(id, _)| self.problem.partitions[id].service);
        let services = Vec::from_iter(BTreeSet::from_iter(asked.chain(self.services.iter().copied()).filter(has_it)));
        let most = self.conflict.partitions.iter().map(|&(id, _)| self.problem.partitions[id].wanted).max()?;
        self.smallest(Sizes::up_to(most.into()), |by| Change::LoosenQuota {
            services: services.clone(),
            quota,
            by: by as u32,
        })
    }

    /// Unpins what the conflict's partitions have on `nodes`.
    fn unpin(&self, nodes: Vec<NodeId>) -> Change {
        let (problem, freed) = (self.problem, FxHashSet::from_iter(&nodes));
        let asked = self.conflict.partitions.iter().map(|&(id, _)| id);
        let is_pinned_there = |&id: &PartitionId| {
            problem.partitions[id].running.iter().any(|running| running.pinned && freed.contains(&running.node))
        };
        let partitions = BTreeSet::from_iter(asked.chain(self.conflict.alike.iter().copied()).filter(is_pinned_there));
        let services = BTreeSet::from_iter(partitions.iter().map(|&id| problem.partitions[id].service));
        Change::Unpin { services: Vec::from_iter(services), partitions: Vec::from_iter(partitions), nodes }
    }

    /// Leaves out each node that need not change.
    fn prune(&self, mut remedy: Remedy, make: impl Fn(Vec<NodeId>) -> Change) -> Remedy {
        let (Change::BringUp { nodes }
        | Change::Unblock { nodes, .. }
        | Change::Unpin { nodes, .. }
        | Change::RaiseCapacity { nodes, .. }) = remedy.change.clone()
        else {
            return remedy;
        };
        let mut kept = nodes.clone();
        for node in nodes.iter().rev().filter(|_| nodes.len() <= FEW_NODES) {
            let fewer: Vec<NodeId> = kept.iter().copied().filter(|other| other != node).collect();
            if !fewer.is_empty() && self.does_as_well(&remedy, &make(fewer.clone())) {
                kept = fewer;
            }
        }
        kept.sort_unstable();
        remedy.change = make(kept);
        remedy
    }

    /// The nodes that lack room, or else all that the conflict's services may use.
    pub(super) fn contested_nodes(&self) -> NodeSet {
        if let Some(Shortfall::Load { nodes, .. }) = &self.conflict.shortfall {
            return nodes.clone();
        }
        let mut nodes = NodeSet::with_capacity(self.problem.nodes.len());
        self.services.iter().for_each(|&id| nodes.union_with(&self.problem.pools[self.problem.services[id].pool].stay));
        nodes
    }

    fn raise_capacity(&self, metric: MetricId) -> Option<Remedy> {
        let problem = self.problem;
        let capacity = |node: NodeId| problem.nodes[node].capacities[metric];
        let nodes: Vec<NodeId> =
            self.contested_nodes().ones().map(NodeId::new).filter(|&node| capacity(node).is_some()).collect();
        let demand = |&(id, count)| problem.least_load(id, metric, count);
        let mut sizes = Sizes::up_to(self.conflict.partitions.iter().map(demand).sum::<u64>().saturating_mul(HEADROOM));
        if let Some(Shortfall::Load { needed, available, .. }) = self.conflict.shortfall {
            let declared: u64 = nodes.iter().filter_map(|&node| Some(capacity(node)?.declared)).sum();
            // With overbooking, each unit of declared capacity carries more than one of load.
            let missing = u128::from(needed - available) * u128::from(declared.max(1)) / u128::from(available.max(1));
            sizes.least = (missing as u64).div_ceil(nodes.len().max(1) as u64).max(1);
            sizes.stride = 1 + declared / nodes.len().max(1) as u64 / STRIDES_PER_SIZE;
        }
        if let Some(Shortfall::Room { oversize: Some(oversize), .. }) = self.conflict.shortfall
            && oversize.metric == metric
        {
            sizes.stride = oversize.amount - oversize.free;
        }
        let make = |nodes, by| Change::RaiseCapacity { metric, nodes, by };
        let mut remedy = self.smallest(sizes, |by| make(nodes.clone(), by))?;
        let Change::RaiseCapacity { by, .. } = remedy.change else { return None };
        if self.conflict.alike.len() == 1 {
            let layout = self.own.run(self.oracle, &remedy.change).unwrap_or_default();
            let hosts = make(layout.placements.iter().flatten().map(|replica| replica.node).collect(), by);
            if nodes.len() > FEW_NODES && self.does_as_well(&remedy, &hosts) {
                remedy.change = hosts;
            }
        }
        Some(self.prune(remedy, |nodes| make(nodes, by)))
    }

    fn change_domain_rule(&self) -> Option<Remedy> {
        let tree = Tree::BOTH.into_iter().find(|&tree| self.conflict.cites(Assumption::Spread(tree)).is_some())?;
        let is_even = self.services.iter().any(|&id| self.problem.services[id].spread[tree] == Spread::Even);
        let rule = if is_even { DomainRule::QuorumSafe } else { DomainRule::MaxDifference };
        self.smallest(Sizes::ONE, |_| Change::UseDomainRule { services: self.services.clone(), rule })
    }

    /// Partitions that are alike have one target. Of others, the service with the most replicas gives way.
    fn lower_target(&self) -> Option<Remedy> {
        let target = |id: ServiceId| match self.problem.services[id].target {
            Target::Count(count) => count,
            Target::EveryNode => 0,
        };
        let surplus =
            |&id: &ServiceId| target(id).saturating_sub(1) as usize * self.problem.services[id].partitions.len();
        let largest = self.services.iter().copied().max_by_key(surplus)?;
        let services = if self.conflict.alike.is_empty() { vec![largest] } else { self.services.clone() };
        let (from, mut sizes) = (target(largest), Sizes::up_to(target(largest).saturating_sub(1).into()));
        if let Some(Shortfall::Replicas { available, .. }) = self.conflict.shortfall {
            sizes.least = from.saturating_sub(available).max(1).into();
        }
        self.smallest(sizes, |by| Change::LowerTarget { services: services.clone(), to: from - by as u32 })
    }

    /// The best plan that is found without the ceiling on `objective` shows a ceiling that is enough.
    fn raise_ceiling(&self, objective: Objective) -> Option<Remedy> {
        let max_move_cost = self.subject.budget.filter(|_| objective != Objective::MoveCost);
        let minimize = vec![objective, Objective::Reserve, Objective::VeryHighMoves];
        let lifted = self.problem.with_ceiling(objective, None);
        let is_settled = move |progress: &Progress| ![Objective::Unplaced, objective].contains(&progress.objective);
        let options = Options { minimize, max_move_cost, ..Options::default() };
        let values = self.oracle.solve(&lifted, options, is_settled)?.report?.values;
        let change = Change::RaiseCeiling { objective, to: values[objective] };
        let places_all = values[Objective::Unplaced] == 0;
        let helps =
            places_all || self.conflict.demand == Demand::Survival || self.own.run(self.oracle, &change).is_some();
        helps.then_some(Remedy { change, places_all })
    }
}

/// Gallops up to a size that `works`, then halves the range below it while time lasts.
fn search(sizes: Sizes, oracle: &Oracle, works: impl Fn(u64) -> bool) -> Option<u64> {
    let Sizes { least: mut low, mut stride, most } = sizes;
    let mut found = loop {
        if low > most || oracle.deadline.is_past() {
            return None;
        }
        let size = low.saturating_add(stride - 1).min(most);
        if works(size) {
            break size;
        }
        (low, stride) = (size + 1, if size < sizes.least + SINGLE_STEPS { stride } else { 2 * stride });
    };
    while low < found && !oracle.deadline.is_past() {
        let size = low.midpoint(found);
        if works(size) { found = size } else { low = size + 1 }
    }
    Some(found)
}
