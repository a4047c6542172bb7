//! A proved conflict, cut down to the rules and partitions that it needs.

use quorate_models::{
    Cost, DomainId, Layout, MetricId, NodeId, NodeSet, PartitionId, Placement, Problem, Replica, Rule, ServiceId, Tree,
    Violation, check_partition,
};
use rustc_hash::FxHashSet;

use super::oracle::Oracle;
use super::premise::{Exclusion, Premise};
use super::question::{Demand, Question, Subject};
use super::remedy::Remedy;
use quorate_solver::engine::Answer;
use quorate_solver::engine::Oversize;
use quorate_solver::linear;

/// The most replicas looked at, over all nodes, to name the nodes that a domain rule closes.
const NAMING_EFFORT: usize = 2_000_000;

/// Rules under which some partitions cannot get what is asked of them.
#[derive(Clone, Debug)]
pub struct Conflict {
    /// What is asked.
    pub demand: Demand,
    /// The partitions that conflict together, each with the number of replicas that it should have.
    pub partitions: Vec<(PartitionId, u32)>,
    /// For a conflict of one partition, or of one and its affinity parent: it, and all that fare like it.
    pub alike: Vec<PartitionId>,
    /// The rules.
    pub citations: Vec<Citation>,
    /// Whether it is proved that lifting any one of the rules ends the conflict.
    pub is_minimal: bool,
    /// What is lacking under all of the problem's rules, where that can be counted.
    pub shortfall: Option<Shortfall>,
    /// What other metrics lack on the same nodes.
    pub lesser_shortfalls: Vec<Shortfall>,
    /// Changes that were tried and help.
    pub remedies: Vec<Remedy>,
}

/// One rule of a conflict.
#[derive(Clone, Debug)]
pub struct Citation {
    /// The rule.
    pub premise: Premise,
    /// The nodes that it rules out or fills, as far as they can be named.
    pub nodes: NodeSet,
}

/// More is needed than there is.
#[derive(Clone, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "the variants say what their fields mean")]
pub enum Shortfall {
    /// A partition needs more replicas than it can have.
    Replicas { needed: u32, available: u32 },
    /// More of `metric` must land on `nodes` than they can carry. They may be a pool's part in one `domain`.
    Load { metric: MetricId, nodes: NodeSet, domain: Option<(Tree, DomainId)>, needed: u64, available: u64 },
    /// The moves that cannot be avoided cost more than the budget.
    Budget { needed: Cost, available: Cost },
    /// Within the budget there is room, on `nodes`, for too few of the new replicas that `partitions` need.
    Room { partitions: Vec<PartitionId>, nodes: NodeSet, needed: u64, available: u64, oversize: Option<Oversize> },
}

impl Shortfall {
    pub(super) fn nodes(&self) -> Option<&NodeSet> {
        if let Self::Load { nodes, .. } = self { Some(nodes) } else { None }
    }

    /// What is needed, as a multiple of what there is.
    pub(super) fn ratio(&self) -> f64 {
        let (needed, available) = match *self {
            Self::Replicas { needed, available } => (needed.into(), available.into()),
            Self::Load { needed, available, .. } | Self::Room { needed, available, .. } => (needed, available),
            Self::Budget { needed, available } => (needed.0, available.0),
        };
        needed as f64 / available as f64
    }
}

impl Conflict {
    /// The partitions that it keeps from being placed.
    pub fn affected(&self) -> Vec<PartitionId> {
        match &self.shortfall {
            Some(Shortfall::Room { partitions, .. }) => partitions.clone(),
            _ if self.alike.is_empty() => self.partitions.iter().map(|&(id, _)| id).collect(),
            _ => self.alike.clone(),
        }
    }

    /// The conflict with the nodes that its rules close beside the replicas of `layout`, if that places all it can.
    ///
    /// Which nodes a domain rule closes depends on those that are taken, and the proof may have taken others.
    pub fn beside(&self, problem: &Problem, layout: &Layout) -> Self {
        let mut conflict = self.clone();
        if let (&[(id, _)], Some(Shortfall::Replicas { available, .. })) = (&*self.partitions, &self.shortfall)
            && layout.placements[id].len() == *available as usize
        {
            let depends = |one: &&mut Citation| matches!(one.premise, Premise::Spread(_) | Premise::OnePerNode);
            for Citation { premise, nodes } in conflict.citations.iter_mut().filter(depends) {
                nodes.clear();
                nodes.extend(closed(problem, id, Some(&layout.placements[id]), *premise).map(NodeId::index));
            }
        }
        conflict
    }

    /// The services of the affected partitions.
    pub fn services(&self, problem: &Problem) -> Vec<ServiceId> {
        let mut services: Vec<_> = self.affected().into_iter().map(|id| problem.partitions[id].service).collect();
        services.dedup();
        services
    }

    pub(super) fn cites(&self, premise: Premise) -> Option<&NodeSet> {
        self.citations.iter().find(|citation| citation.premise == premise).map(|citation| &citation.nodes)
    }
}

/// A question that is proved impossible.
pub(super) struct Refuted {
    pub(super) question: Question,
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
    pub(super) fn narrow(mut self, subject: &Subject, oracle: &Oracle) -> Conflict {
        let is_intricate = self.shortfall.is_none() && self.question.partitions.len() > 1;
        if is_intricate {
            self.keep_core(subject, oracle);
        }
        let is_minimal = self.drop_premises(subject, oracle);
        let mut core = Vec::new();
        if is_intricate && !self.question.holds(Premise::Budget) {
            let oracle = oracle.within(2 * oracle.patience(subject.problem));
            self.drop_partitions(subject, &oracle);
            // A coupling goes with its members, even where there was no time to find that it is not needed.
            let left = subject.coupling_rules(&self.question.partitions);
            self.question
                .premises
                .retain(|premise| !matches!(premise, Premise::Coupling(rule) if !left.contains(rule)));
            core = self.core(subject, &oracle).unwrap_or_default();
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

    /// Takes `narrower` as the question if it is impossible too, and returns the answer.
    fn adopt(&mut self, subject: &Subject, oracle: &Oracle, narrower: Question) -> Answer {
        let answer = oracle.ask(subject, &narrower);
        if matches!(answer, Answer::Impossible) {
            self.question = narrower;
        }
        answer
    }

    fn core(&self, subject: &Subject, oracle: &Oracle) -> Option<Vec<Violation>> {
        oracle.has_time_for(subject.problem, self.question.partitions.len()).then_some(())?;
        let (derived, question) = (subject.derive(&self.question), &self.question);
        let deadline = oracle.deadline.or_after(oracle.patience(&derived) / 2);
        let budget = subject.budget.filter(|_| question.holds(Premise::Budget));
        linear::find_core(&derived, question.demand.spare(), budget, &|| deadline.is_past())
    }

    /// Drops at once the rules of which varisat's refutation uses no row.
    fn keep_core(&mut self, subject: &Subject, oracle: &Oracle) {
        let Some(core) = self.core(subject, oracle) else { return };
        let mut narrower = self.question.clone();
        narrower.premises.retain(|&premise| {
            let has_rows = match premise {
                Premise::Coupling(rule) => rule != Rule::ApplicationCapacity,
                _ => matches!(premise, Premise::Spread(_) | Premise::Capacity(_) | Premise::Budget),
            };
            !has_rows || core.iter().any(|row| is_row_of(row, premise))
        });
        if narrower.premises.len() < self.question.premises.len() {
            self.adopt(subject, oracle, narrower);
        }
    }

    /// Returns whether each premise that remains is proved to be needed.
    fn drop_premises(&mut self, subject: &Subject, oracle: &Oracle) -> bool {
        let mut is_minimal = true;
        for premise in self.question.premises.clone() {
            let mut narrower = self.question.clone();
            narrower.premises.retain(|&other| other != premise);
            is_minimal &= !matches!(self.adopt(subject, oracle, narrower), Answer::Undecided);
        }
        is_minimal
    }

    /// Tries to do without each half, then each quarter, and so on. Fewer partitions need no fewer rules.
    fn drop_partitions(&mut self, subject: &Subject, oracle: &Oracle) {
        let mut size = self.question.partitions.len();
        while size > 1 && self.alike.is_empty() {
            size = size.div_ceil(2);
            let mut start = 0;
            while start < self.question.partitions.len() && !oracle.deadline.is_past() {
                let mut narrower = self.question.clone();
                narrower.partitions.drain(start..(start + size).min(self.question.partitions.len()));
                if narrower.partitions.is_empty()
                    || !matches!(self.adopt(subject, oracle, narrower), Answer::Impossible)
                {
                    start += size;
                }
            }
        }
    }

    /// The exclusions come first, as a person would reason.
    fn cite(&self, subject: &Subject, core: &[Violation]) -> Vec<Citation> {
        let question = &self.question;
        let reasons: Vec<_> =
            Exclusion::ALL.into_iter().filter(|&one| question.holds(Premise::Excluded(one))).collect();
        let nothing = NodeSet::with_capacity(subject.problem.nodes.len());
        let cite = |premise| Citation { premise, nodes: nothing.clone() };
        let mut citations: Vec<Citation> = reasons.iter().map(|&reason| cite(Premise::Excluded(reason))).collect();
        let mut seen = FxHashSet::default();
        let peers = question.partitions.iter().map(|&(id, _)| subject.problem.partitions[id].service);
        for service in peers.map(|service| subject.exclusions.peer(service)).filter(|&peer| seen.insert(peer)).take(64)
        {
            for (citation, (_, nodes)) in citations.iter_mut().zip(subject.exclusions.attribute(service, &reasons)) {
                citation.nodes |= nodes;
            }
        }
        for &premise in question.premises.iter().rev().filter(|premise| !matches!(premise, Premise::Excluded(_))) {
            let mut citation = cite(premise);
            citation.nodes.extend(self.closed_by(subject.problem, premise).into_iter().map(NodeId::index));
            let rows = core.iter().filter(|row| is_row_of(row, premise));
            citation.nodes.extend(rows.filter_map(|row| Some(row.node?.index())));
            citations.push(citation);
        }
        citations
    }

    /// The usable nodes that `premise` closes to one more replica.
    fn closed_by(&self, problem: &Problem, premise: Premise) -> Vec<NodeId> {
        if let (Some(Shortfall::Load { metric, nodes, .. }), Premise::Capacity(cited)) = (&self.shortfall, premise) {
            return nodes.ones().filter(|_| *metric == cited).map(NodeId::new).collect();
        }
        if let (Some(Shortfall::Room { partitions, nodes, .. }), Premise::Capacity(_)) = (&self.shortfall, premise) {
            return problem.pool_of(partitions[0]).arrive.difference(nodes).map(NodeId::new).collect();
        }
        let &[(id, _)] = self.question.partitions.as_slice() else { return Vec::new() };
        closed(problem, id, self.fullest.as_ref(), premise).collect()
    }
}

/// The usable nodes that `premise` closes to a replica of partition `id` beyond those of its `fullest` placement.
fn closed(
    problem: &Problem,
    id: PartitionId,
    fullest: Option<&Placement>,
    premise: Premise,
) -> impl Iterator<Item = NodeId> {
    let (partition, pool) = (&problem.partitions[id], problem.pool_of(id));
    let holds = move |node: NodeId| fullest.is_none_or(|all| all.iter().any(|own| own.node == node));
    let is_affordable = partition.wanted as usize * problem.nodes.len() <= NAMING_EFFORT;
    let is_closed = move |&node: &NodeId| match (premise, fullest) {
        (Premise::Capacity(metric), _) => {
            let loads = partition.running.iter().map(|running| running.loads).chain([partition.fresh]);
            let mut amounts = loads.flat_map(|own| [own.secondary, own.primary]).map(|own| problem.load(own)[metric]);
            let limit = problem.nodes[node].capacities[metric].and_then(|capacity| capacity.total);
            limit.is_some_and(|limit| amounts.any(|amount| u64::from(amount) > limit))
        }
        (Premise::PreferredPrimary, _) => !pool.primary[node.index()],
        (Premise::OnePerNode, _) => is_affordable && holds(node),
        (Premise::Spread(_), Some(fullest)) if is_affordable && !holds(node) => {
            let (mut grown, mut violations) = (fullest.clone(), Vec::new());
            grown.push(Replica { node, origin: None, primary: false });
            check_partition(problem, id, &grown, &mut violations);
            violations.iter().any(|violation| violation.rule == premise.rule())
        }
        _ => false,
    };
    let usable = problem
        .node_ids()
        .filter(move |&node| pool.arrive[node.index()] || (pool.stay[node.index()] && partition.runs_on(node)));
    usable.filter(is_closed)
}

fn is_row_of(row: &Violation, premise: Premise) -> bool {
    row.rule == premise.rule() && !matches!(premise, Premise::Capacity(metric) if row.metric != Some(metric))
}
