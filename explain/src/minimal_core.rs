//! Cuts a question that is proved impossible down to a minimal core, by deletion.
//!
//! Each assumption in turn is lifted, and stays lifted if the question is still impossible. Partitions are then deleted
//! likewise, in ever smaller blocks. Only a proof of impossibility deletes anything, so the core is a true conflict
//! even when time runs out; it is then just not known to be minimal.

use quorate_models::{NodeId, NodeSet, PartitionId, Placement, Problem, Rule, Violation};
use quorate_solver::engine::Answer;
use quorate_solver::linear;
use rustc_hash::FxHashSet;

use super::assumption::Assumption;
use super::conflict::{Citation, Conflict, Shortfall, closed_nodes};
use super::exclusion::Exclusion;
use super::oracle::Oracle;
use super::question::{Question, Subject};

/// The time for deleting partitions, in questions about the whole problem.
const DELETION_PATIENCE: u32 = 2;
/// The search for a SAT core gets the time of one question, divided by this.
const SAT_CORE_SHARES: u32 = 2;
/// The most services with different placement rules whose excluded nodes a cause lists.
const MOST_ATTRIBUTED: usize = 64;

/// A question that is proved impossible.
pub(super) struct Refuted {
    pub(super) question: Question,
    /// The partitions that fare like the question's one, as in [`Conflict::alike`].
    pub(super) alike: Vec<PartitionId>,
    pub(super) shortfall: Option<Shortfall>,
    pub(super) lesser_shortfalls: Vec<Shortfall>,
    /// For one partition, a placement with as many replicas as it can have.
    pub(super) fullest: Option<Placement>,
}

impl Refuted {
    pub(super) fn new(question: Question) -> Self {
        Self { question, alike: Vec::new(), shortfall: None, lesser_shortfalls: Vec::new(), fullest: None }
    }

    /// Drops each rule that the conflict does not need and, if no sum explains it, each such partition.
    pub(super) fn into_minimal_core(mut self, subject: &Subject, oracle: &Oracle) -> Conflict {
        let needs_search = self.shortfall.is_none() && self.question.partitions.len() > 1;
        if needs_search {
            self.keep_sat_core(subject, oracle);
        }
        let is_minimal = self.delete_assumptions(subject, oracle);
        let mut core = Vec::new();
        if needs_search && !self.question.has_budget() {
            let oracle = oracle.within(DELETION_PATIENCE * oracle.patience(subject.problem));
            self.delete_partitions(subject, &oracle);
            // A coupling goes with its members, even where there was no time to find that it is not needed.
            let left = subject.coupling_rules(&self.question.partitions);
            self.question
                .assumptions
                .retain(|assumption| !matches!(assumption, Assumption::Coupling(rule) if !left.contains(rule)));
            core = self.sat_core(subject, &oracle).unwrap_or_default();
        }
        let citations = self.cite(subject, &core);
        let Self { question: Question { partitions, demand, .. }, alike, shortfall, lesser_shortfalls, .. } = self;
        Conflict {
            demand,
            partitions,
            alike,
            citations,
            is_minimal,
            shortfall,
            lesser_shortfalls,
            remedies: Vec::new(),
        }
    }

    /// Takes `smaller` as the question if it is impossible too, and returns the answer.
    fn adopt_if_impossible(&mut self, subject: &Subject, oracle: &Oracle, smaller: Question) -> Answer {
        let answer = oracle.ask(subject, &smaller);
        if matches!(answer, Answer::Impossible) {
            self.question = smaller;
        }
        answer
    }

    /// The rows of the linear model that a SAT refutation of the question uses, if one is found in time.
    fn sat_core(&self, subject: &Subject, oracle: &Oracle) -> Option<Vec<Violation>> {
        oracle.has_time_for(subject.problem, self.question.partitions.len()).then_some(())?;
        let (derived, question) = (subject.derive(&self.question), &self.question);
        let deadline = oracle.deadline.or_after(oracle.patience(&derived) / SAT_CORE_SHARES);
        let budget = subject.budget_in(question);
        linear::find_core(&derived, question.demand.spare(), budget, &|| deadline.is_past())
    }

    /// Drops at once the rules of which varisat's refutation uses no row.
    fn keep_sat_core(&mut self, subject: &Subject, oracle: &Oracle) {
        let Some(core) = self.sat_core(subject, oracle) else { return };
        let mut smaller = self.question.clone();
        smaller.assumptions.retain(|&assumption| {
            let has_rows = match assumption {
                Assumption::Coupling(rule) => rule != Rule::ApplicationCapacity,
                // A ceiling on utilisation is part of the capacities' rows.
                Assumption::Ceiling(_) => assumption.rule() == Rule::Budget,
                _ => matches!(assumption, Assumption::Spread(_) | Assumption::Quota(_) | Assumption::Capacity(_)),
            };
            !has_rows || core.iter().any(|row| assumption.covers(row))
        });
        if smaller.assumptions.len() < self.question.assumptions.len() {
            self.adopt_if_impossible(subject, oracle, smaller);
        }
    }

    /// Deletes each assumption in turn that the proof can do without.
    ///
    /// Returns whether each one that remains is proved to be needed.
    fn delete_assumptions(&mut self, subject: &Subject, oracle: &Oracle) -> bool {
        let mut is_minimal = true;
        for assumption in self.question.assumptions.clone() {
            let mut smaller = self.question.clone();
            smaller.assumptions.retain(|&other| other != assumption);
            is_minimal &= !matches!(self.adopt_if_impossible(subject, oracle, smaller), Answer::Undecided);
        }
        is_minimal
    }

    /// Tries to do without each half, then each quarter, and so on. Fewer partitions need no fewer rules.
    fn delete_partitions(&mut self, subject: &Subject, oracle: &Oracle) {
        let mut size = self.question.partitions.len();
        while size > 1 && self.alike.is_empty() {
            size = size.div_ceil(2);
            let mut start = 0;
            while start < self.question.partitions.len() && !oracle.deadline.is_past() {
                let mut smaller = self.question.clone();
                smaller.partitions.drain(start..(start + size).min(self.question.partitions.len()));
                if smaller.partitions.is_empty()
                    || !matches!(self.adopt_if_impossible(subject, oracle, smaller), Answer::Impossible)
                {
                    start += size;
                }
            }
        }
    }

    /// The assumptions with the nodes that each closes. The exclusions come first, as a person would reason.
    fn cite(&self, subject: &Subject, core: &[Violation]) -> Vec<Citation> {
        let question = &self.question;
        let reasons: Vec<_> =
            Exclusion::ALL.into_iter().filter(|&one| question.holds(Assumption::Excluded(one))).collect();
        let nothing = NodeSet::with_capacity(subject.problem.nodes.len());
        let cite = |assumption| Citation { assumption, nodes: nothing.clone() };
        let mut citations: Vec<Citation> = reasons.iter().map(|&reason| cite(Assumption::Excluded(reason))).collect();
        let mut seen = FxHashSet::default();
        let peers = question.partitions.iter().map(|&(id, _)| subject.problem.partitions[id].service);
        for service in peers
            .map(|service| subject.exclusions.peer(service))
            .filter(|&peer| seen.insert(peer))
            .take(MOST_ATTRIBUTED)
        {
            for (citation, (_, nodes)) in citations.iter_mut().zip(subject.exclusions.attribute(service, &reasons)) {
                citation.nodes |= nodes;
            }
        }
        for &assumption in
            question.assumptions.iter().rev().filter(|assumption| !matches!(assumption, Assumption::Excluded(_)))
        {
            let mut citation = cite(assumption);
            citation.nodes.extend(self.closed_by(subject.problem, assumption).into_iter().map(NodeId::index));
            let rows = core.iter().filter(|row| assumption.covers(row));
            citation.nodes.extend(rows.filter_map(|row| Some(row.node?.index())));
            citations.push(citation);
        }
        citations
    }

    /// The usable nodes that `assumption` closes to one more replica, or those of its pins.
    fn closed_by(&self, problem: &Problem, assumption: Assumption) -> Vec<NodeId> {
        if let (Some(Shortfall::Load { metric, nodes, .. }), Assumption::Capacity(cited)) =
            (&self.shortfall, assumption)
        {
            return nodes.ones().filter(|_| *metric == cited).map(NodeId::new).collect();
        }
        if let (Some(Shortfall::Room { partitions, nodes, .. }), Assumption::Capacity(_)) =
            (&self.shortfall, assumption)
        {
            return problem.pool_of(partitions[0]).arrive.difference(nodes).map(NodeId::new).collect();
        }
        if assumption == Assumption::Pinned {
            let running = self.question.partitions.iter().flat_map(|&(id, _)| &problem.partitions[id].running);
            return running.filter(|running| running.pinned).map(|running| running.node).collect();
        }
        let &[(id, _)] = self.question.partitions.as_slice() else { return Vec::new() };
        closed_nodes(problem, id, self.fullest.as_ref(), assumption).collect()
    }
}
