//! Whether the nodes that a loss leaves can take the load.
//!
//! Each loss becomes a problem of its own, so that live domains and adaptive rules are worked out anew.
//! Counting or a quick refit settles most of them. The solver gets the rest, with a share of the time each.

use std::num::NonZeroUsize;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use quorate_models::{Description, Layout, NodeId, NodeState, Objective, Problem, check};

use super::refit::refit;
use super::{Lack, ResilienceOptions, Room, Scenario, lack};
use crate::operate::settle;
use crate::{Options, Outcome, Progress, Status, solve};

struct Assessor<'a> {
    /// The cluster before any loss, with its layout repaired if that was possible.
    base: Description,
    /// The replicas that are unplaced even then.
    tolerated: u64,
    deadline: Instant,
    threads: usize,
    stop: &'a AtomicBool,
}

pub(super) fn assess(
    problem: &Problem,
    layout: &Layout,
    scenarios: &mut [Scenario],
    time_limit: Duration,
    options: &ResilienceOptions,
) {
    let deadline = Instant::now() + time_limit;
    let Some((base, tolerated)) = repair(problem, layout, time_limit / 4, options) else { return };
    let threads = options.threads.or_else(|| std::thread::available_parallelism().ok()).map_or(1, NonZeroUsize::get);
    let assessor = Assessor { base, tolerated, deadline, threads, stop: &options.stop };
    // Domains are few and say the most, so they go first in case time runs out.
    let mut open: Vec<&mut Scenario> = scenarios.iter_mut().collect();
    open.sort_by_key(|scenario| scenario.nodes.len() == 1);
    assessor.for_each(&mut open, |lost, _| assessor.glance(lost));
    open.retain(|scenario| scenario.room == Room::Unknown);
    open.sort_by_key(|scenario| scenario.nodes.len());
    assessor.for_each(&mut open, |lost, share| assessor.search(lost, share));
}

/// The cluster with `layout` made legal and as complete as can be, and the replicas that stay unplaced.
fn repair(
    problem: &Problem,
    layout: &Layout,
    time: Duration,
    options: &ResilienceOptions,
) -> Option<(Description, u64)> {
    let (description, report) = (settle(problem, layout), check(problem, layout));
    if report.violations.is_empty() && report.values[Objective::Unplaced] == 0 {
        return Some((description, 0));
    }
    let settled = Problem::new(description).ok()?;
    let solved = place_all(&settled, 0, Options { time_limit: time, threads: options.threads, ..Options::default() });
    Some(match solved.and_then(|outcome| outcome.layout.zip(outcome.report)) {
        Some((layout, report)) => (settle(&settled, &layout), report.values[Objective::Unplaced]),
        None => (Description::clone(&settled.description), 0),
    })
}

/// Solves until at most `tolerated` replicas are unplaced, or until `unplaced` is proved.
fn place_all(problem: &Problem, tolerated: u64, mut options: Options) -> Option<Outcome> {
    let stop = Arc::clone(&options.stop);
    options.on_progress = Some(Arc::new(move |progress: &Progress| {
        if progress.objective != Objective::Unplaced || progress.value.is_some_and(|value| value <= tolerated) {
            stop.store(true, Relaxed);
        }
    }));
    solve(problem, &options).ok()
}

impl Assessor<'_> {
    /// Gives `judge` each scenario's problem and its share of the time that is left.
    fn for_each(&self, scenarios: &mut [&mut Scenario], judge: impl Fn(&Problem, Duration) -> Room + Sync) {
        let (next, answers) = (AtomicUsize::new(0), vec![OnceLock::new(); scenarios.len()]);
        let work = || {
            let mut description = Arc::new(self.base.clone());
            loop {
                let (index, time) =
                    (next.fetch_add(1, Relaxed), self.deadline.saturating_duration_since(Instant::now()));
                if index >= scenarios.len() || time.is_zero() || self.stop.load(Relaxed) {
                    return;
                }
                let share = time / (scenarios.len() - index).div_ceil(self.threads) as u32;
                self.lose(Arc::make_mut(&mut description), &scenarios[index].nodes);
                if let Ok(problem) = Problem::new(Arc::clone(&description)) {
                    answers[index].get_or_init(|| judge(&problem, share));
                }
            }
        };
        // Plain threads: a solver that waited within rayon's pool would take up other scenarios meanwhile.
        std::thread::scope(|scope| (0..self.threads.min(scenarios.len())).for_each(|_| _ = scope.spawn(work)));
        for (scenario, answer) in scenarios.iter_mut().zip(answers) {
            scenario.room = answer.into_inner().unwrap_or(Room::Unknown);
        }
    }

    fn lose(&self, description: &mut Description, nodes: &[NodeId]) {
        description.nodes.iter_mut().zip(&self.base.nodes).for_each(|(node, base)| node.state = base.state);
        nodes.iter().for_each(|&node| description.nodes[node].state = NodeState::Down);
    }

    /// What counting and a quick refit show.
    fn glance(&self, problem: &Problem) -> Room {
        if let Some(lack) = lack::prove_lack(problem, self.tolerated) {
            return Room::No(lack);
        }
        let report = check(problem, &refit(problem));
        let fits = report.violations.is_empty() && report.values[Objective::Unplaced] <= self.tolerated;
        if fits { Room::Yes } else { Room::Unknown }
    }

    fn search(&self, problem: &Problem, time_limit: Duration) -> Room {
        let (warm_start, threads) = (Some(refit(problem)), NonZeroUsize::new(1));
        let options = Options { time_limit, threads, warm_start, ..Options::default() };
        let Some(outcome) = place_all(problem, self.tolerated, options) else { return Room::Unknown };
        match outcome.objectives.first() {
            _ if outcome.status == Status::Infeasible => Room::No(Lack::Layout),
            Some(unplaced) if unplaced.value <= self.tolerated => Room::Yes,
            Some(unplaced) if unplaced.bound > self.tolerated => Room::No(Lack::Layout),
            _ => Room::Unknown,
        }
    }
}
