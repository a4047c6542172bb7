//! The rules that couple partitions. Each has one file, with its linear rows, its search penalty and its bound rows.
//!
//! A rule implements [`Rule`] for the data of its variant of [`Coupling`], and [`Tracker`] for a type of its own.
//! The rest of the solver reaches the rules only through this file. Its matches have no wildcard arm and its
//! patterns no `..`, so the compiler names each place here that a new variant must reach.

mod affinity;
mod avoid;
mod domains;
mod group;
pub(crate) mod interface;
mod near;
mod span;
mod transient;

use quorate_models::{Coupling, CouplingId, LoadId, MetricId, NodeId, PartitionId, Problem};

use crate::dense::slots::{Slot, SlotId, SlotView};
use affinity::AffinityTracker;
use avoid::AvoidTracker;
use group::GroupTracker;
use interface::{BoundRow, Nodes, Partitions, Rule, Section, Tracker};
use near::NearTracker;
use span::SpanTracker;
use transient::ArrivalTracker;

/// The rule of `coupling`. This is for setting up; inner loops go through [`Trackers`].
pub(crate) fn rule(coupling: &Coupling) -> &dyn Rule {
    match coupling {
        Coupling::Group(group) => group,
        Coupling::Affinity(pair) => pair,
        Coupling::Avoid(avoidance) => avoidance,
        Coupling::Near(nearness) => nearness,
        Coupling::Span(span) => span,
        Coupling::Transient(limits) => limits,
    }
}

/// The tracker of each rule.
#[derive(Clone)]
pub(crate) struct Trackers {
    groups: GroupTracker,
    affinities: AffinityTracker,
    avoidances: AvoidTracker,
    nearnesses: NearTracker,
    spans: SpanTracker,
    pub(crate) arrivals: ArrivalTracker,
}

/// Runs `$body` with each tracker in turn as `$tracker`.
macro_rules! for_each_tracker {
    ($trackers:expr, |$tracker:ident| $body:expr) => {{
        let Trackers { groups, affinities, avoidances, nearnesses, spans, arrivals } = $trackers;
        for_each_tracker!([affinities, groups, avoidances, nearnesses, spans, arrivals], $tracker, $body)
    }};
    ([$($each:ident),*], $tracker:ident, $body:expr) => {{ $({ let $tracker = $each; $body; })* }};
}

/// Evaluates `$body` with the tracker of `$coupling` as `$tracker`, and the coupling's data as `$data`.
macro_rules! with_tracker {
    ($trackers:expr, $coupling:expr, |$tracker:ident, $data:ident| $body:expr) => {
        match $coupling {
            Coupling::Group(data) => with_tracker!(&$trackers.groups, data, $tracker, $data, $body),
            Coupling::Affinity(data) => with_tracker!(&$trackers.affinities, data, $tracker, $data, $body),
            Coupling::Avoid(data) => with_tracker!(&$trackers.avoidances, data, $tracker, $data, $body),
            Coupling::Near(data) => with_tracker!(&$trackers.nearnesses, data, $tracker, $data, $body),
            Coupling::Span(data) => with_tracker!(&$trackers.spans, data, $tracker, $data, $body),
            Coupling::Transient(data) => with_tracker!(&$trackers.arrivals, data, $tracker, $data, $body),
        }
    };
    ($own:expr, $value:expr, $tracker:ident, $data:ident, $body:expr) => {{
        let ($tracker, $data) = ($own, $value);
        $body
    }};
}

/// Each method asks the [`Tracker`] method of its name: of one coupling's rule, or else of every rule.
impl Trackers {
    pub(crate) fn new(problem: &Problem) -> Self {
        Self {
            groups: Tracker::new(problem),
            affinities: Tracker::new(problem),
            avoidances: Tracker::new(problem),
            nearnesses: Tracker::new(problem),
            spans: Tracker::new(problem),
            arrivals: Tracker::new(problem),
        }
    }

    pub(crate) fn record(
        &mut self,
        layout: SlotView,
        slot: &Slot,
        enters: bool,
        mut charge: impl FnMut(MetricId, f64),
    ) {
        for_each_tracker!(self, |tracker| tracker.record(layout, slot, enters, &mut charge));
    }

    pub(crate) fn list_affected(&mut self, problem: &Problem, partition: PartitionId, affected: &mut Vec<CouplingId>) {
        for_each_tracker!(self, |tracker| tracker.list_affected(problem, partition, affected));
    }

    pub(crate) fn violation(&self, layout: SlotView, id: CouplingId) -> f64 {
        with_tracker!(self, &layout.problem.couplings()[id.index()], |tracker, data| tracker
            .violation(layout, id, data))
    }

    pub(crate) fn objects(&self, layout: SlotView, partition: PartitionId, load: LoadId, node: NodeId) -> bool {
        let mut objects = false;
        for_each_tracker!(self, |tracker| objects = objects || tracker.objects(layout, partition, load, node));
        objects
    }

    pub(crate) fn culprit(&self, layout: SlotView, id: CouplingId, rng: &mut fastrand::Rng) -> Option<SlotId> {
        let coupling = &layout.problem.couplings()[id.index()];
        with_tracker!(self, coupling, |tracker, data| tracker.culprit(layout, id, data, rng))
    }

    pub(crate) fn repairs_by_promotion(&self, problem: &Problem, id: CouplingId) -> bool {
        fn of<T: Tracker>(_: &T, _: &T::Coupling) -> bool {
            T::REPAIRS_BY_PROMOTION
        }
        with_tracker!(self, &problem.couplings()[id.index()], |tracker, data| of(tracker, data))
    }

    pub(crate) fn repair_nodes(
        &self,
        layout: SlotView,
        id: CouplingId,
        member: PartitionId,
        salt: u32,
    ) -> Option<Nodes> {
        let coupling = &layout.problem.couplings()[id.index()];
        with_tracker!(self, coupling, |tracker, data| tracker.repair_nodes(layout, data, member, salt))
    }

    /// The first rule that has a preference decides.
    pub(crate) fn preferred_nodes(&self, layout: SlotView, partition: PartitionId) -> Option<Nodes> {
        let mut nodes: Option<Nodes> = None;
        for_each_tracker!(self, |tracker| nodes = nodes.or_else(|| tracker.preferred_nodes(layout, partition)));
        nodes
    }

    pub(crate) fn followers(&self, layout: SlotView, partition: PartitionId, to: NodeId) -> Partitions {
        let mut followers = Partitions::new();
        for_each_tracker!(self, |tracker| tracker.list_followers(layout, partition, to, &mut followers));
        followers
    }

    pub(crate) fn aligned(&self, partition: PartitionId) -> Partitions {
        let mut aligned = Partitions::new();
        for_each_tracker!(self, |tracker| tracker.list_aligned(partition, &mut aligned));
        aligned
    }

    pub(crate) fn is_oversized(&self, problem: &Problem, partition: PartitionId) -> bool {
        let mut is_oversized = false;
        for_each_tracker!(self, |tracker| is_oversized |= tracker.is_oversized(problem, partition));
        is_oversized
    }
}

/// Whether node patterns and their rows can state every rule: no partition is in a coupling, shares a node with
/// itself or has an allowance.
pub(crate) fn has_only_pattern_rules(problem: &Problem) -> bool {
    problem.couplings().iter().all(|coupling| coupling.members().is_empty())
        && problem.services.iter().all(|service| !service.multiple_per_node)
        && !(problem.leniency.has_allowances && problem.partition_ids().any(|id| problem.has_allowance(id)))
}

/// The rule of each coupling that `partition` is a member of.
pub(crate) fn rules_of(problem: &Problem, partition: PartitionId) -> impl Iterator<Item = &dyn Rule> {
    problem.couplings_of(partition).iter().map(|id| rule(&problem.couplings()[id.index()]))
}

/// The rule of each coupling whose rows go in `section`.
pub(crate) fn rules_in(problem: &Problem, section: Section) -> impl Iterator<Item = &dyn Rule> {
    problem.couplings().iter().map(rule).filter(move |rule| rule.section() == section)
}

/// What the couplings add to the relaxation of branch and price.
pub(crate) fn bound_rows(problem: &Problem) -> Vec<BoundRow> {
    let mut rows = Vec::new();
    for section in [Section::Placements, Section::Loads] {
        rules_in(problem, section).for_each(|rule| rule.add_bound_rows(problem, &mut rows));
    }
    rows
}
