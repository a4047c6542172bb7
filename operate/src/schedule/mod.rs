//! Orders the changes between today's layout and a planned one into waves that are safe to run.
//!
//! Each partition's own steps are ordered by search ([`route`]). Waves are filled greedily, as room and the cluster's
//! own test of a move allow ([`waves`], [`objection`]), and a deadlock is broken by parking a replica on a spare node
//! ([`rescue`]). A small plan that gets stuck also has its orders searched ([`search`]). If no safe order is found, a
//! layout nearby may have one ([`replan`]). The result then passes a [`replay()`] that shares none of this code.

mod guard;
mod intent;
mod objection;
pub(crate) mod output;
mod pairing;
pub(crate) mod planned;
mod reach;
mod replan;
mod replay;
mod rescue;
mod route;
mod search;
mod setting;
#[cfg(test)]
mod tests;
mod transit;
mod waves;

use std::borrow::Cow;
use std::num::NonZeroUsize;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::{Duration, Instant};

use quorate_models::{
    Cost, Layout, MetricId, NodeId, NodeState, PartitionId, Placement, Problem, Rule, Violation, check,
};

pub use replan::Terms;
pub use replay::{ReplayError, replay};
use setting::Setting;
use waves::Scheduler;

use quorate_solver::{Measured, Outcome, SolveError, Status};

/// The attempts in shuffled order may handle about this many partitions in all.
const RETRY_WORK: usize = 10_000;
/// The most attempts in shuffled order, however few the partitions.
const MOST_RETRIES: usize = 16;
/// A schedule that is found at the last moment still gets this much time for its replay.
const REPLAY_GRACE: Duration = Duration::from_millis(500);

/// The limits on a schedule. Start from [`ScheduleOptions::default`].
#[derive(Clone, Debug)]
pub struct ScheduleOptions {
    /// The most steps in one wave that may start or end on one node.
    pub max_per_node: Option<NonZeroUsize>,
    /// The most steps in one wave.
    pub max_per_wave: Option<NonZeroUsize>,
    /// Whether a step may put a partition [at risk](Step::at_risk), where no order avoids that.
    pub allow_exposure: bool,
    /// Whether partitions in quorum loss are rebuilt from what is left of them. Otherwise no step touches them.
    pub accept_data_loss: bool,
    /// Whether the goal may go on breaking rules that today's layout breaks, as a best-effort plan does.
    pub best_effort: bool,
    /// The most extra cost of a schedule that ends in another layout. Without it, that is a tenth of the plan's cost,
    /// and a move and a swap of each partition that has no safe order.
    pub max_extra_cost: Option<Cost>,
    /// How long the call may take.
    pub time_limit: Duration,
    /// Set this from any thread to end the call.
    pub stop: Arc<AtomicBool>,
}

impl Default for ScheduleOptions {
    fn default() -> Self {
        Self {
            max_per_node: NonZeroUsize::new(5),
            max_per_wave: NonZeroUsize::new(100),
            allow_exposure: false,
            accept_data_loss: false,
            best_effort: false,
            max_extra_cost: None,
            time_limit: Duration::from_secs(30),
            stop: Arc::default(),
        }
    }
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
    /// The rules that are broken once the step is made, as the cluster sees it. See [`Step::is_forced`].
    pub breaks: Vec<Rule>,
    /// Whether it leaves more replicas in one domain than quorum safety and today's layout both allow.
    pub exposed: bool,
    /// Whether it exposes a stateful partition, or a stateless one that the domain's loss would take below its minimum.
    pub at_risk: bool,
    /// Whether it parks the replica on a spare node, which a later step leaves.
    pub detour: bool,
}

impl Step {
    /// Whether the cluster takes it only with constraints ignored.
    pub fn is_forced(&self) -> bool {
        self.action != Action::Drop && self.breaks.iter().any(|&rule| Self::is_hard(rule))
    }

    /// Unless a cluster's settings say otherwise, upgrade domains are a soft rule, which its test of a move passes over.
    /// It knows nothing of quotas.
    fn is_hard(rule: Rule) -> bool {
        !matches!(rule, Rule::UpgradeDomain | Rule::Quota)
    }

    /// What it adds to `move-cost`.
    pub fn cost(&self, problem: &Problem) -> Cost {
        match (self.action, self.from.zip(self.to)) {
            (Action::Move, Some((from, to))) => problem.move_cost(self.partition, self.origin, from, to),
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
    /// What detours, further swaps and other placements cost on top of the plan's `move-cost`.
    pub extra_cost: Cost,
    /// The partitions in quorum loss, which stay as they are. In order.
    pub left_out: Vec<PartitionId>,
    /// The partitions that end elsewhere than planned, as the plan's layout has no safe order.
    pub replanned: Vec<(PartitionId, Placement)>,
    /// The draining nodes that are empty in the end, except seed nodes that the cluster cannot spare.
    pub deactivate: Vec<NodeId>,
}

impl Schedule {
    /// Every step, in order.
    pub fn steps(&self) -> impl Iterator<Item = &Step> + Clone {
        self.waves.iter().flatten()
    }

    /// `goal` with the placements in which the schedule ends instead. Partitions that are left out keep the goal's.
    pub fn replace_in(&self, goal: &Layout) -> Layout {
        let mut layout = goal.clone();
        self.replanned.iter().for_each(|(id, placement)| layout.placements[*id] = placement.clone());
        layout
    }

    /// The `planned` outcome with the layout in which the schedule ends, and that layout's values.
    pub fn restate(&self, problem: &Problem, planned: Outcome) -> Outcome {
        let Some(goal) = planned.layout.as_ref().filter(|_| !self.replanned.is_empty()) else { return planned };
        let layout = self.replace_in(goal);
        let (report, mut is_comparable) = (check(problem, &layout), true);
        // A bound holds only for layouts that are as good on the earlier objectives.
        let measure = |old: &Measured| {
            let (value, bound) = (report.values[old.objective], if is_comparable { old.bound } else { 0 });
            is_comparable &= value <= old.value;
            Measured { value, bound, ..*old }
        };
        let objectives: Vec<_> = planned.objectives.iter().map(measure).collect();
        let is_proved = planned.status == Status::Optimal && objectives.iter().all(|one| one.bound == one.value);
        let status = if is_proved { Status::Optimal } else { Status::Feasible };
        Outcome { status, layout: Some(layout), report: Some(report), objectives, ..planned }
    }
}

/// A step for which no room could be made.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Blocked {
    /// The step.
    pub step: Step,
    /// The node that lacks room.
    pub node: NodeId,
    /// The rule whose limit the step would pass by the most.
    pub rule: Rule,
    /// That limit's metric; `None` if it limits which replicas share the node.
    pub metric: Option<MetricId>,
    /// How much of the metric is missing, or how many replicas would be too many.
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
    /// It is proved that these partitions are at risk on the way to any legal placement of their size.
    #[error(
        "no layout can be reached without leaving these partitions more exposed to one domain's loss than quorum safety allows"
    )]
    Trapped(Vec<PartitionId>),
    /// The plan's layout was refused so, and the cheapest other one with a safe order has too high an extra cost.
    #[error("{1}")]
    Costly(Cost, Box<Refusal>),
    /// The time limit came first.
    #[error("time ran out before the waves were complete")]
    OutOfTime,
    /// These steps wait for each other, and no spare node helps. Those on a cycle come first.
    #[error("no safe order was found, as these steps block each other")]
    Deadlock(Vec<Blocked>),
    /// The schedule failed its replay, or the solver found itself at fault.
    #[error("internal error, please report it: {0}")]
    Internal(String),
}

impl Refusal {
    /// The partitions for which no safe order was found.
    pub fn partitions(&self) -> Vec<PartitionId> {
        match self {
            Self::Exposure(partitions) | Self::Trapped(partitions) => partitions.clone(),
            Self::Deadlock(blocked) => blocked.iter().map(|entry| entry.step.partition).collect(),
            Self::Costly(_, first) => first.partitions(),
            Self::Illegal(_) | Self::OutOfTime | Self::Internal(_) => Vec::new(),
        }
    }
}

/// Orders the changes that take `problem` from today's layout to `goal`.
pub fn schedule(problem: &Problem, goal: &Layout, options: &ScheduleOptions) -> Result<Schedule, Refusal> {
    schedule_near(problem, goal, options, None)
}

/// Like [`schedule`]. If `goal` has no safe order and there are `terms`, it may end in another layout that keeps them.
pub fn schedule_near(
    problem: &Problem,
    goal: &Layout,
    options: &ScheduleOptions,
    terms: Option<&Terms>,
) -> Result<Schedule, Refusal> {
    let transit = transit::rules_in_transit(problem, goal, options);
    let setting = Setting { end_rules: problem, ..Setting::new(&transit, options) };
    let violations = transit::objections_to(problem, goal, options);
    if !violations.is_empty() {
        return Err(Refusal::Illegal(violations));
    }
    let schedule = match (order(&setting, goal, goal, options), terms.filter(|_| !options.best_effort)) {
        (Err(refusal), Some(terms)) => replan::replan(&setting, goal, options, terms, refusal),
        (ordered, _) => ordered,
    };
    if let Err(SolveError::Internal(fault)) = setting.deadline.check() {
        return Err(Refusal::Internal(fault));
    }
    let (schedule, found) = (schedule?, Instant::now());
    let is_late = || found.elapsed() > REPLAY_GRACE && setting.deadline.is_past();
    match replay::replay_under([problem, &transit, &setting.active], goal, &schedule, options, &is_late) {
        Ok(()) => Ok(schedule),
        Err(error) if error.reason == replay::LATE => Err(Refusal::OutOfTime),
        Err(error) => Err(Refusal::Internal(error.to_string())),
    }
}

/// The waves that lead to `end`, priced against the planned `goal`.
fn order(setting: &Setting, goal: &Layout, end: &Layout, options: &ScheduleOptions) -> Result<Schedule, Refusal> {
    let (problem, mut end) = (setting.problem, Cow::Borrowed(end));
    setting.left_out.iter().for_each(|&id| end.to_mut().placements[id] = problem.partitions[id].today());
    let safest = Scheduler::new(setting, &end, options, pairing::safest_way)?;
    let refuse_risk = |mut partitions: Vec<PartitionId>| {
        partitions.sort_unstable();
        partitions.dedup();
        if options.allow_exposure || partitions.is_empty() { Ok(()) } else { Err(Refusal::Exposure(partitions)) }
    };
    refuse_risk(safest.doomed_to_risk())?;
    // A safer pairing of replicas and nodes may lack room where the plan's own has it.
    let waves = match best_attempt(safest) {
        Err(Refusal::Deadlock(_)) => best_attempt(Scheduler::new(setting, &end, options, pairing::planned_way)?),
        other => other,
    }?;
    refuse_risk(waves.iter().flatten().filter(|step| step.at_risk).map(|step| step.partition).collect())?;
    let taken = || problem.partition_ids().filter(|&id| !setting.leaves_out(id));
    let planned = taken().flat_map(|id| goal.placements[id].iter().map(move |&one| problem.replica_cost(id, one).0));
    let differs = |&id: &PartitionId| {
        let (one, other) = (&goal.placements[id], &end.placements[id]);
        one != other && (one.len() != other.len() || one.iter().any(|replica| !other.contains(replica)))
    };
    Ok(Schedule {
        extra_cost: Cost(cost_of(problem, &waves).saturating_sub(planned.sum())),
        waves,
        left_out: setting.left_out.clone(),
        deactivate: emptied(problem, &end),
        replanned: taken().filter(differs).map(|id| (id, end.placements[id].clone())).collect(),
    })
}

/// The draining nodes that can be deactivated once the cluster is in the layout `end`.
fn emptied(problem: &Problem, end: &Layout) -> Vec<NodeId> {
    let mut nodes = problem.nodes_where(|node| node.state == NodeState::Draining && node.joined);
    if !nodes.is_clear() {
        let outage = problem.outage();
        let needed_seeds = outage.missing_seeds.iter().copied().filter(|_| outage.loses_seeds());
        let held = end.placements.iter().flatten().map(|replica| replica.node);
        held.chain(needed_seeds).for_each(|node| nodes.remove(node.index()));
    }
    nodes.ones().map(NodeId::new).collect()
}

fn cost_of(problem: &Problem, waves: &[Vec<Step>]) -> u64 {
    waves.iter().flatten().map(|step| step.cost(problem).0).sum()
}

/// The greedy waves or, if those got stuck on their way, the best of several further attempts.
fn best_attempt(start: Scheduler) -> Result<Vec<Vec<Step>>, Refusal> {
    let (problem, mut attempts) = (start.problem, Vec::new());
    let retries = (RETRY_WORK / problem.partitions.len().max(1)).min(MOST_RETRIES) as u64;
    for seed in [None].into_iter().chain((0..retries).map(Some)) {
        match start.clone().run(seed) {
            Ok((waves, false)) => return Ok(waves),
            other => attempts.push(other.map(|(waves, _)| waves)),
        }
    }
    let searched = start.search().map(|order| Ok(start.follow(order)));
    let flaws = |waves: &Vec<Vec<Step>>| {
        let count = |test: fn(&&Step) -> bool| waves.iter().flatten().filter(test).count();
        let counts = [count(|step| step.at_risk), count(|step| step.exposed), count(|step| step.is_forced())];
        (counts, cost_of(problem, waves), waves.len())
    };
    let rank = |attempt: &Result<_, _>| attempt.as_ref().map(flaws).map_err(|_| ());
    attempts.into_iter().chain(searched).min_by_key(rank).unwrap_or(Err(Refusal::OutOfTime))
}
