//! Short runs of the solver, each of which asks whether one problem has a layout.

use std::collections::BTreeSet;
use std::num::NonZeroUsize;
use std::time::Duration;

use petgraph::unionfind::UnionFind;
use quorate_models::{Layout, Objective, PartitionId, Problem, Subproblem, check};
use quorate_solver::engine::{Answer, Deadline, Stall, decide, solve_while_gaining};
use quorate_solver::heuristics::{self, Heuristic};
use quorate_solver::{Options, Technique};

use crate::resilience::room::patience;

/// A brief question has so much less time, which leaves a small problem a few milliseconds.
const HASTE: Duration = Duration::from_millis(32);

/// How hard each question is tried.
#[derive(Clone)]
pub(super) struct Effort {
    /// A question gets this many times what an easy one of its size takes.
    pub(super) factor: u32,
    pub(super) seed: u64,
    pub(super) threads: Option<NonZeroUsize>,
    pub(super) deadline: Deadline,
}

impl Effort {
    /// The end of one question about `problem` that is asked now.
    pub(super) fn deadline_for(&self, problem: &Problem) -> Deadline {
        self.deadline.or_after(patience(problem).saturating_mul(self.factor))
    }

    /// The same for a question that is asked many times over, and whose answer need not be the best.
    pub(super) fn brief_deadline_for(&self, problem: &Problem) -> Deadline {
        self.deadline.or_after(patience(problem).saturating_sub(HASTE).saturating_mul(self.factor))
    }

    pub(super) fn options(&self) -> Options {
        Options { seed: self.seed, threads: self.threads, ..Options::default() }
    }

    /// The options of a run whose layout will not be carried out, and so need not be tidied.
    pub(super) fn hasty_options(&self) -> Options {
        Options { without: vec![Technique::Tidying], ..self.options() }
    }

    /// Whether some legal layout leaves at most `spare` replicas unplaced.
    pub(super) fn decide(&self, problem: &Problem, spare: u64) -> Answer {
        decide(problem, spare, &self.options(), &self.deadline_for(problem))
    }

    /// Whether some legal layout gives each partition what is `due` to it.
    pub(super) fn fill(&self, problem: &Problem, due: &[u32]) -> Answer {
        let spare = problem.partitions.iter().zip(due).map(|(own, due)| u64::from(own.wanted - due)).sum();
        let is_whole = |layout: &Layout| layout.placements.iter().zip(due).all(|(own, &due)| own.len() >= due as usize);
        let solve = || decide(problem, spare, &self.hasty_options(), &self.deadline_for(problem));
        match self.guess(problem, spare).filter(is_whole).map_or_else(solve, Answer::Possible) {
            Answer::Possible(layout) if !is_whole(&layout) => Answer::Undecided,
            answer => answer,
        }
    }

    /// A layout of `problem` that is at least as good as `layout`, and whose moves may cost less.
    pub(super) fn cheapen(&self, problem: &Problem, layout: Layout) -> Layout {
        let deadline = self.deadline_for(problem);
        let options = Options { warm_start: Some(layout.clone()), time_limit: deadline.left(), ..self.options() };
        let better = solve_while_gaining(problem, &options, &deadline, Stall::for_layout(&options), |_| ());
        better.ok().and_then(|outcome| outcome.layout).unwrap_or(layout)
    }

    /// A layout with at most `spare` replicas unplaced, if a greedy pass finds one that the checker accepts.
    pub(super) fn guess(&self, problem: &Problem, spare: u64) -> Option<Layout> {
        heuristics::complete(problem, Vec::new(), spare, &self.deadline.or_after(patience(problem))).filter(|layout| {
            let report = check(problem, layout);
            report.violations.is_empty() && report.values[Objective::Unplaced] <= spare
        })
    }

    /// The partitions that a greedy pass leaves short, broken or on an overloaded node. They hint at where nodes lack.
    pub(super) fn find_culprits(&self, problem: &Problem) -> Vec<PartitionId> {
        let options = Options { time_limit: patience(problem).min(self.deadline.left()), ..self.options() };
        let layout = Heuristic::LeastLoaded.schedule(problem, &options);
        let (mut crowded, mut is_broken) = (problem.nodes_where(|_| false), vec![false; problem.partitions.len()]);
        for violation in check(problem, &layout).violations {
            violation.partition.into_iter().for_each(|id| is_broken[id] = true);
            crowded.extend(violation.node.filter(|_| violation.partition.is_none()).map(|node| node.index()));
        }
        let is_culprit = |&id: &PartitionId| {
            let placement = &layout.placements[id];
            is_broken[id]
                || placement.len() < problem.partitions[id].wanted as usize
                || placement.iter().any(|replica| crowded[replica.node.index()])
        };
        let (mut culprits, parts) =
            (Vec::from_iter(problem.partition_ids().filter(is_culprit)), split_by_nodes(problem));
        let suspects = BTreeSet::from_iter(culprits.iter().map(|&id| parts[problem.service_of(id).pool]));
        let mut left = suspects.len();
        // The greedy pass fails more often than the solver, so each part of the cluster gets its own chance.
        for part in suspects {
            let is_within = |id: &PartitionId| parts[problem.service_of(*id).pool] == part;
            let alone = || Subproblem::of(problem, &Vec::from_iter(problem.partition_ids().filter(is_within)));
            if left > 1 && matches!(self.decide(&alone(), 0), Answer::Possible(_)) {
                culprits.retain(|id| !is_within(id));
                left -= 1;
            }
        }
        culprits
    }
}

/// A number for each pool. Pools that share a node, directly or through others, have the same.
fn split_by_nodes(problem: &Problem) -> Vec<usize> {
    let (mut parts, mut first_users) = (UnionFind::new(problem.pools.len()), vec![None; problem.nodes.len()]);
    for (pool, own) in problem.pools.iter().enumerate() {
        own.stay.ones().for_each(|node| _ = parts.union(pool, *first_users[node].get_or_insert(pool)));
    }
    parts.into_labeling()
}
