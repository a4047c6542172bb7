//! Orders the changes between today's layout and a planned one into waves that are safe to run.
//!
//! Each partition's own steps are ordered by search ([`route`]). Waves are filled greedily, as room
//! allows ([`waves`]), and a deadlock is broken by parking a replica on a spare node ([`rescue`]).
//! A small plan that gets stuck also has its orders searched ([`search`]). The result then passes a [`replay`] that shares none of this code.

mod guard;
mod intent;
mod pairing;
mod replay;
mod rescue;
mod route;
mod search;
#[cfg(test)]
mod tests;
mod waves;

use std::num::NonZeroUsize;

use quorate_models::{Cost, Layout, MetricId, NodeId, Objective, PartitionId, Problem, Rule, Violation, check};
use rustc_hash::FxHashSet;

pub use replay::{ReplayError, replay};
use waves::Scheduler;

/// The limits on a schedule.
#[derive(Clone, Copy, Debug, Default)]
pub struct ScheduleOptions {
    /// The most steps in one wave that may start or end on one node.
    pub max_per_node: Option<NonZeroUsize>,
    /// The most steps in one wave.
    pub max_per_wave: Option<NonZeroUsize>,
    /// Whether a step may put a partition [at risk](Step::at_risk), where no order avoids that.
    pub allow_exposure: bool,
    /// Whether the goal may go on breaking rules that today's layout breaks, as a best-effort plan does.
    pub best_effort: bool,
}

/// What a step does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    /// A replica goes to another node, with its role.
    Move,
    /// The primary role goes to another replica.
    Swap,
    /// A new replica is built.
    Add,
    /// A replica is removed.
    Drop,
}

impl Action {
    /// Its name in files and messages.
    pub fn name(self) -> &'static str {
        ["move", "swap", "add", "drop"][self as usize]
    }
}

/// One action on one partition.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Step {
    /// What it does.
    pub action: Action,
    /// The partition.
    pub partition: PartitionId,
    /// The node that gives up the replica or the role; none for an add, or for a swap where the primary is lost.
    pub from: Option<NodeId>,
    /// The node that gets the replica or the role; none for a drop.
    pub to: Option<NodeId>,
    /// The running replica that it moves, drops or promotes.
    pub origin: Option<u32>,
    /// Whether that replica is the primary afterwards.
    pub primary: bool,
    /// The rules that the step breaks for a while. If there are any, it needs constraints ignored.
    pub breaks: Vec<Rule>,
    /// Whether it leaves more replicas in one domain than quorum safety and today's layout both allow.
    pub exposed: bool,
    /// Whether it exposes a stateful partition, or a stateless one that the domain's loss would take below its minimum.
    pub at_risk: bool,
    /// Whether it parks the replica on a spare node, which a later step leaves.
    pub detour: bool,
}

impl Step {
    /// What it adds to `move-cost`.
    pub fn cost(&self, problem: &Problem) -> Cost {
        match (self.action, self.from.zip(self.to)) {
            (Action::Move, Some((from, to))) => problem.move_cost(self.partition, from, to),
            (Action::Swap, Some(_)) => problem.swap_cost,
            _ => Cost(0),
        }
    }

    /// A phrase for a person.
    pub fn describe(&self, problem: &Problem) -> String {
        let partition = problem.partition_name(self.partition);
        let [from, to] = [self.from, self.to].map(|node| node.map_or("", |id| &problem.nodes[id].name));
        match self.action {
            Action::Move => format!("move {partition} from {from} to {to}"),
            Action::Swap if self.from.is_none() => format!("make {to} the primary of {partition}"),
            Action::Swap => format!("swap the primary of {partition} from {from} to {to}"),
            Action::Add => format!("add a replica of {partition} on {to}"),
            Action::Drop => format!("drop the replica of {partition} on {from}"),
        }
    }
}

/// Waves of steps. The steps of a wave may run at once; a wave starts when the one before it has ended.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Schedule {
    /// The waves, in order.
    pub waves: Vec<Vec<Step>>,
    /// What detours and further swaps cost on top of the plan's `move-cost`.
    pub extra_cost: Cost,
}

impl Schedule {
    /// Every step, in order.
    pub fn steps(&self) -> impl Iterator<Item = &Step> + Clone {
        self.waves.iter().flatten()
    }

    /// What counts against it, the gravest first.
    fn flaws(&self) -> ([usize; 3], Cost) {
        let count = |test: fn(&&Step) -> bool| self.steps().filter(test).count();
        (
            [count(|step| step.at_risk), count(|step| step.exposed), count(|step| !step.breaks.is_empty())],
            self.extra_cost,
        )
    }
}

/// A step for which no room could be made.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Blocked {
    /// The step.
    pub step: Step,
    /// The node that lacks room.
    pub node: NodeId,
    /// The metric that it lacks most.
    pub metric: MetricId,
    /// How much of it is missing.
    pub missing: u64,
    /// The other blocked steps, by position, whose partitions are to take load off that node.
    pub waits_for: Vec<usize>,
}

/// Why there is no schedule.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    /// The planned layout breaks these rules.
    #[error("the planned layout is not legal")]
    Illegal(Vec<Violation>),
    /// No order was found that does not put these partitions at risk, and exposure is not allowed.
    #[error("every order found leaves these partitions more exposed to one domain's loss than quorum safety allows")]
    Exposure(Vec<PartitionId>),
    /// These steps wait for each other, and no spare node helps. Those on a cycle come first.
    #[error("no safe order was found, as these steps block each other")]
    Deadlock(Vec<Blocked>),
    /// The schedule failed its replay.
    #[error("internal error, please report it: {0}")]
    Internal(#[from] ReplayError),
}

/// Orders the changes that take `problem` from today's layout to `goal`.
pub fn schedule(problem: &Problem, goal: &Layout, options: &ScheduleOptions) -> Result<Schedule, Refusal> {
    let mut report = check(problem, goal);
    if options.best_effort {
        // A load may change and still be too high; the replay sees to it that it does not rise.
        let subject = |broken: &Violation| (broken.rule, broken.partition, broken.node, broken.metric, broken.group);
        let today: FxHashSet<_> = check(problem, &Layout::today(problem)).violations.iter().map(subject).collect();
        report.violations.retain(|broken| !today.contains(&subject(broken)));
    }
    if !report.violations.is_empty() {
        return Err(Refusal::Illegal(report.violations));
    }
    let attempt =
        |pairing| best_attempt(Scheduler::new(problem, goal, *options, pairing), report.values[Objective::MoveCost]);
    // A safer pairing of replicas and nodes may lack room where the plan's own has it.
    let schedule =
        attempt(pairing::safest_way).or_else(|_| attempt(pairing::planned_way)).map_err(Refusal::Deadlock)?;
    let mut exposed: Vec<_> = schedule.steps().filter(|step| step.at_risk).map(|step| step.partition).collect();
    if !options.allow_exposure && !exposed.is_empty() {
        exposed.sort_unstable();
        exposed.dedup();
        return Err(Refusal::Exposure(exposed));
    }
    replay(problem, goal, &schedule, options)?;
    Ok(schedule)
}

/// The greedy schedule or, if that got stuck on its way, the best of several further attempts.
fn best_attempt(start: Scheduler, planned_cost: u64) -> Result<Schedule, Vec<Blocked>> {
    /// The attempts in shuffled order may handle about this many partitions in all.
    const RETRY_WORK: usize = 10_000;
    const MOST_RETRIES: usize = 16;
    let problem = start.problem;
    let priced = |waves: Vec<Vec<Step>>| {
        let spent: u64 = waves.iter().flatten().map(|step| step.cost(problem).0).sum();
        Schedule { waves, extra_cost: Cost(spent.saturating_sub(planned_cost)) }
    };
    let mut attempts = Vec::new();
    let retries = (RETRY_WORK / problem.partitions.len().max(1)).min(MOST_RETRIES) as u64;
    for seed in [None].into_iter().chain((0..retries).map(Some)) {
        match start.clone().run(seed) {
            Ok((waves, false)) => return Ok(priced(waves)),
            other => attempts.push(other.map(|(waves, _)| priced(waves))),
        }
    }
    let searched = start.search().map(|order| Ok(priced(start.follow(order))));
    let rank = |attempt: &Result<Schedule, _>| {
        attempt.as_ref().map(|found| (found.flaws(), found.waves.len())).map_err(|_| ())
    };
    attempts.into_iter().chain(searched).min_by_key(rank).unwrap_or(Err(Vec::new()))
}
