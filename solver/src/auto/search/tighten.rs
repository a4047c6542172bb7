//! Lowers the objectives that are not costs: ask for a better value, turn that into limits, and squeeze.

use std::sync::Arc;

use quorate_models::{BalanceTerm, NodeId, NodeLoads, Objective, PartitionId, Target};

use super::Searcher;
use super::state::{NOWHERE, SlotId, State};
use crate::Board;
use crate::auto::demand::Demands;
use crate::auto::limits::Limits;
use crate::board::{Incumbent, Stage};

/// How the attempts on one objective have gone.
#[derive(Default)]
pub(super) struct Campaign {
    pub(super) spent: u64,
    /// How many times the gap is halved to give the next step.
    caution: u32,
    /// Failures in a row at the smallest step.
    failures: u32,
    /// Whether the state is still where the last, failed attempt left it.
    resumable: Option<Arc<Incumbent>>,
    demands: Option<Demands>,
}

impl Searcher<'_> {
    pub(super) fn tighten(&mut self, stage: &Stage) {
        let (board, index) = (self.context.board, stage.objective as usize);
        let Some(value) = stage.value else { return };
        self.publish();
        let Campaign { caution, failures, .. } = self.campaigns[index];
        let step = ((value - stage.bound) >> caution.min(63)).max(1);
        let resumed = self.campaigns[index].resumable.take().filter(|from| {
            self.held.is_none()
                && board
                    .best()
                    .is_some_and(|best| best.report.values[stage.objective] == from.report.values[stage.objective])
        });
        let is_resumed = resumed.is_some();
        let best = resumed.unwrap_or_else(|| self.catch_up());
        (self.held, self.annealing) = (None, None);
        self.state.freeze(&stage.ceilings, &best.report.loads);
        let has_budget =
            [Objective::MoveCost, Objective::VeryHighMoves].iter().any(|&cost| stage.ceilings[cost] != u64::MAX);
        let thrifty = has_budget || (caution == 0 && failures == 0 && stage.objective != Objective::Nodes);
        if !is_resumed || thrifty || self.state.thrift > 0.0 {
            self.state.prepare(thrifty, self.context.prices);
        }
        let effort = match stage.objective {
            Objective::Unplaced => (self.base_effort() / 8).min(20_000 * step),
            Objective::Nodes => self.base_effort() * tune!("NE", 4.0) as u64,
            _ => self.base_effort(),
        };
        let effort = effort * luby(failures + 1);
        let is_reached = self.aim(stage, value - step, &best) && self.state.squeeze(effort, board);
        let is_better = is_reached
            && self.meet_budget(&stage.ceilings, effort)
            && self
                .held
                .as_ref()
                .is_some_and(|held| held.report.values.ranked(&board.order) < best.report.values.ranked(&board.order));
        let campaign = &mut self.campaigns[index];
        match (is_better, step) {
            (true, _) => (campaign.caution, campaign.failures) = (caution.saturating_sub(1).max(1), 0),
            (false, 1) => campaign.failures += 1,
            (false, _) => campaign.caution += 1,
        }
        if !is_reached && stage.objective == Objective::Peak && !has_budget && failures % 8 != 7 {
            campaign.resumable = Some(best);
        }
    }

    /// Changes the state so that, once feasible, it has at most `target` of the stage's objective.
    fn aim(&mut self, stage: &Stage, target: u64, best: &Incumbent) -> bool {
        let (context, state, loads) = (self.context, &mut self.state, &best.report.loads);
        let frame = state.frame;
        let value = best.report.values[stage.objective];
        let mut limits = Limits::frozen(frame, &stage.ceilings, loads);
        match stage.objective {
            Objective::Unplaced => return state.admit(value - target, &context.survey.alone),
            Objective::Nodes => {
                let slack = stage.ceilings[Objective::Unplaced] - context.least_unplaced;
                let campaign = &mut self.campaigns[Objective::Nodes as usize];
                let demands = campaign.demands.get_or_insert_with(|| Demands::new(context, slack));
                return state.close_nodes(demands, &stage.ceilings, target as usize, campaign.failures, context.board);
            }
            Objective::Peak => limits.cap_each(frame, |_, _, capacity| capacity.load_at(target)),
            Objective::Reserve => {
                let mut shares = Shares::new(value, target, &mut state.rng);
                limits.cap_each(frame, |node, metric, capacity| {
                    capacity
                        .normal
                        .saturating_add(capacity.load_at(shares.reduce(capacity.reserve(loads.on(node)[metric]))))
                });
            }
            Objective::Imbalance => {
                let mut shares = Shares::new(value, target, &mut state.rng);
                for term in &frame.problem.balance {
                    narrow(term, loads, &mut shares, &mut limits, state);
                }
            }
            Objective::MoveCost | Objective::VeryHighMoves => unreachable!("costs are annealed"),
        }
        state.set_limits(&limits);
        true
    }
}

/// Shares a reduction among the parts of a sum, in proportion, rounding at random.
struct Shares {
    ratio: f64,
    owed: f64,
}

impl Shares {
    fn new(value: u64, target: u64, rng: &mut fastrand::Rng) -> Self {
        Self { ratio: (value - target) as f64 / value as f64, owed: rng.f64() }
    }

    fn reduce(&mut self, part: u64) -> u64 {
        self.owed += part as f64 * self.ratio;
        let taken = (self.owed as u64).min(part);
        self.owed -= taken as f64;
        part - taken
    }
}

/// Confines the nodes of `term` to a window that gives it its share of the reduction.
fn narrow(term: &BalanceTerm, loads: &NodeLoads, shares: &mut Shares, limits: &mut Limits, state: &mut State) {
    let load = |node| loads.on(node)[term.metric];
    let (lowest, highest) = term.extremes(load);
    let value = term.value(lowest, highest);
    let goal = shares.reduce(value);
    let mean = term.nodes.iter().map(|&node| load(node)).sum::<u64>() / term.nodes.len() as u64;
    let top = |floor: u64| term.tolerated(floor).saturating_add(term.excess_at(goal));
    let floor = match state.rng.u8(..4) {
        _ if goal == value => lowest,
        // One end may be stuck, as under a replica that outweighs the mean.
        0 if top(lowest) > mean => lowest,
        1 if top(mean) >= highest => crate::auto::least(lowest, mean, |floor| top(floor) >= highest),
        _ => crate::auto::least(0, mean, |floor| floor.saturating_add(top(floor)) > 2 * mean),
    };
    limits.confine(state.frame, term, floor, goal);
}

/// 1, 1, 2, 1, 1, 2, 4, …: restart lengths that waste little whatever the right length is.
fn luby(index: u32) -> u64 {
    match (index + 1).next_power_of_two() {
        size if size == index + 1 => u64::from(size / 2),
        size => luby(index + 1 - size / 2),
    }
}

impl State<'_> {
    /// Adds at least `wanted` replicas, small ones first. Returns whether it could.
    fn admit(&mut self, wanted: u64, alone: &[super::Alone]) -> bool {
        let (frame, problem) = (self.frame, self.frame.problem);
        let mut short: Vec<(f64, PartitionId)> = (problem.partition_ids())
            .filter(|&id| self.counts[id] < alone[id].count)
            .map(|id| (frame.size(problem.partitions[id].fresh.secondary) * (1.0 + 2.0 * self.rng.f64().powi(4)), id))
            .collect();
        short.sort_by(|a, b| a.0.total_cmp(&b.0));
        let mut added = 0;
        // Making room by leaving out a large replica may let several small ones in.
        let mut owed = wanted;
        if self.rng.u8(..4) == 0 {
            let id = self.rng.usize(..self.slots.len());
            owed += self.leave_out(id);
        }
        for (_, id) in short {
            let before = self.counts[id];
            let enough = u64::from(before) + owed - added;
            let mut counts: Vec<u32> =
                problem.counts(id).filter(|&count| count > before && count <= alone[id].count).collect();
            counts.sort_by_key(|&count| (u64::from(count) > enough, u64::from(count).abs_diff(enough)));
            if counts.into_iter().take(4).any(|count| self.resize(id, count)) {
                added += u64::from(self.counts[id] - before);
            }
            if added >= owed {
                return true;
            }
        }
        false
    }

    /// Gives `partition` `count` replicas, or changes nothing.
    fn resize(&mut self, partition: PartitionId, count: u32) -> bool {
        self.begin();
        if count > self.counts[partition] && self.fill(partition, count, &[], &|_, _| true) {
            return true;
        }
        self.undo(0);
        self.replace(partition, count, None).is_some()
    }

    /// Leaves a new replica unplaced, with as few others as its partition's rules allow. Returns how many went.
    fn leave_out(&mut self, id: SlotId) -> u64 {
        let (problem, slot) = (self.frame.problem, self.slots[id]);
        let (partition, before) = (slot.partition, self.counts[slot.partition]);
        if slot.node == NOWHERE || before == problem.partitions[partition].kept {
            return 0;
        }
        self.begin();
        if slot.home == NOWHERE {
            self.put(id, NOWHERE, false);
            if self.is_legal(partition, &self.placement(partition)) {
                return 1;
            }
            self.undo(0);
        }
        if problem.service_of(partition).target != Target::EveryNode {
            let mut counts = problem
                .counts(partition)
                .filter(|&count| count < before)
                .take(4)
                .chain(problem.counts(partition).last());
            counts.any(|count| count < before && self.resize(partition, count));
        }
        u64::from(before - self.counts[partition])
    }

    /// Leaves out new replicas, a few at a time between squeezes, until nothing is breached or none is left.
    pub(super) fn shed(&mut self, effort: u64, board: &Board) {
        while !self.is_feasible() && !board.is_over() {
            let mut shed = 0;
            for node in self.overloaded.members().to_vec().into_iter().map(NodeId) {
                let strain = |id: SlotId| self.strain(node, self.frame.no_load, self.slots[id].load());
                let helpful = self.residents[node]
                    .iter()
                    .map(|&id| id as usize)
                    .filter(|&id| self.is_optional(id) && (strain(id) < 0.0 || self.slots[id].tied));
                let largest = helpful.max_by(|&a, &b| {
                    self.frame.size(self.slots[a].load()).total_cmp(&self.frame.size(self.slots[b].load()))
                });
                self.work += 4 * self.residents[node].len() as u64;
                shed += largest.map_or(0, |id| self.leave_out(id));
            }
            for tie in self.ties.broken.members().to_vec() {
                shed += (0..8)
                    .find_map(|_| self.culprit(tie as usize).map(|id| self.leave_out(id)).filter(|&count| count > 0))
                    .unwrap_or(0);
            }
            if shed == 0 {
                let optional: Vec<SlotId> = (0..self.slots.len()).filter(|&id| self.is_optional(id)).collect();
                let sample = self.rng.choose_multiple(optional.iter(), optional.len().div_ceil(2));
                if sample.into_iter().map(|&id| self.leave_out(id)).sum::<u64>() == 0 {
                    return;
                }
            }
            self.squeeze(effort / 32, board);
        }
    }

    fn is_optional(&self, id: SlotId) -> bool {
        self.slots[id].home == NOWHERE && self.slots[id].node != NOWHERE
    }
}
