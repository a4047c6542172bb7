//! Local search: it finds layouts and proves nothing.

mod admission;
mod alone;
mod anneal;
mod following;
mod index_set;
mod moves;
mod opening;
mod placing;
mod relief;
mod reserve;
mod squeeze;
mod state;
mod tidy;
mod ties;
mod tighten;

use std::sync::Arc;

use quorate_models::{NodeId, Objective, Values};

pub(super) use alone::{Alone, Survey};
pub(super) use anneal::Prices;
pub(super) use following::Suggestion;
use squeeze::Pressure;
pub(super) use state::State;
pub(crate) use tidy::tidy;
use tighten::Campaign;

use super::Context;
use super::limits::Limits;
use crate::board::{Incumbent, Stage};

/// An objective gets this many times the effort of the open one after it.
const PRECEDENCE: f64 = 4.0;

/// Improves the board's incumbent, or finds the first one, a slice of work at a time.
pub(super) struct Searcher<'a> {
    context: &'a Context<'a>,
    state: State<'a>,
    /// The incumbent that the state equals, or has since improved on in cost.
    held: Option<Arc<Incumbent>>,
    /// The state's cost and work when it last equalled `held`.
    published: (f64, u64),
    /// The ceilings that the state's limits stand for, while it is annealing.
    annealing: Option<Values>,
    campaigns: [Campaign; Objective::ALL.len()],
    attempts: u32,
    /// How many suggestions were followed, and the work at which the next is due.
    followed: (u32, u64),
}

impl<'a> Searcher<'a> {
    pub(super) fn new(context: &'a Context<'a>, seed: u64) -> Self {
        let mut state = context.start.clone();
        state.rng.seed(seed);
        Self {
            context,
            state,
            held: None,
            published: (0.0, 0),
            annealing: None,
            campaigns: Default::default(),
            attempts: 0,
            followed: (0, 0),
        }
    }

    pub(super) fn work(&self) -> u64 {
        self.state.work
    }

    pub(super) fn step(&mut self) {
        let board = self.context.board;
        let Some(best) = board.best() else { return self.establish() };
        if self.held.as_ref().is_some_and(|held| !Arc::ptr_eq(held, &best)) {
            self.publish();
        }
        let stages = board.open_stages();
        let turn = |&(position, stage): &(i32, &Stage)| {
            (self.campaigns[stage.objective as usize].spent as f64 * PRECEDENCE.powi(position)) as u64
        };
        let Some((_, &stage)) = (0..).zip(&stages).min_by_key(turn) else { return };
        let before = self.state.work;
        match stage.objective {
            Objective::MoveCost | Objective::VeryHighMoves => self.lower_cost(&stage),
            _ => self.tighten(&stage),
        }
        self.state.work += 100;
        self.campaigns[stage.objective as usize].spent += self.state.work - before;
    }

    /// Puts on the board any gain that it does not have yet.
    pub(super) fn publish(&mut self) {
        if self.held.is_some() && self.state.cost < self.published.0 {
            self.submit();
        }
    }

    /// Offers the state's layout, and returns whether it is legal.
    fn submit(&mut self) -> bool {
        self.state.commit();
        self.state.work += 10 * self.state.slots.len() as u64;
        self.held = self.context.board.submit(self.state.layout());
        self.published = (self.state.cost, self.state.work);
        self.held.is_some()
    }

    /// Makes the state the board's incumbent, and returns that.
    fn catch_up(&mut self) -> Arc<Incumbent> {
        let best = self.context.board.best().expect("only `establish` runs without an incumbent");
        if self.held.as_ref().is_none_or(|held| !Arc::ptr_eq(held, &best)) {
            self.state.adopt(&best.layout);
            (self.held, self.annealing) = (Some(Arc::clone(&best)), None);
            self.published = (self.state.cost, self.state.work);
        }
        best
    }

    /// The effort of a first attempt to remove all breaches.
    fn base_effort(&self) -> u64 {
        20_000 + 400 * self.state.slots.len() as u64
    }

    /// Looks for a first legal layout: at the bounds if it can, then in the reserve, then with replicas left out.
    fn establish(&mut self) {
        let (board, frame) = (self.context.board, self.state.frame);
        let effort = self.base_effort() << (self.attempts / 2).min(20);
        let (hopeful, open) = (self.context.hopeful_ceilings(Objective::MoveCost), board.open_ceilings());
        let mut ceilings = open;
        let reserve_comes_early = board.order[1] == Objective::Reserve;
        ceilings[Objective::Reserve] =
            if reserve_comes_early && hopeful[Objective::Reserve] == 0 { 0 } else { u64::MAX };
        let may_all_fit = hopeful[Objective::Unplaced] == self.context.least_unplaced;
        let mut ladder = vec![Limits::implied(frame, &ceilings), Limits::implied(frame, &open)];
        ladder.dedup();
        if let Some(layout) = board.options.warm_start.as_ref().filter(|_| self.attempts == 0) {
            self.state.take_legal_parts(layout);
        }
        let (prices, thrifty) = (self.context.prices, self.attempts.is_multiple_of(2));
        self.attempts += 1;
        let repair = |state: &mut State, limits: &Limits| {
            state.set_limits(limits);
            if thrifty {
                state.melt(0, prices);
                state.repair(effort / 2, prices)
            } else {
                state.prepare(false, prices);
                state.persevere(effort)
            }
        };
        for limits in ladder.iter().filter(|_| may_all_fit) {
            if repair(&mut self.state, limits) && self.meet_budget(&open, effort) {
                return;
            }
        }
        let whole = self.state.clone();
        self.state.restart(&self.context.start);
        if (self.state.leave_out_all() || !may_all_fit)
            && repair(&mut self.state, &Limits::implied(frame, &open))
            && self.meet_budget(&open, effort)
        {
            self.state.full_scans = 0;
            self.state.admit_what_fits(&self.context.survey.alone);
            self.submit();
            return;
        }
        self.state.restart(if thrifty { &whole } else { &self.context.start });
    }

    /// Anneals a feasible state until its cost is within `ceilings`, and offers it. Returns whether it is legal.
    fn meet_budget(&mut self, ceilings: &Values, effort: u64) -> bool {
        let very_high = if self.state.very_high_price > 0.0 {
            ceilings[Objective::VeryHighMoves] as f64 * self.state.very_high_price
        } else {
            0.0
        };
        let (ceiling, end) = (very_high + ceilings[Objective::MoveCost] as f64 + 0.5, self.state.work + effort);
        self.state.commit();
        while self.state.cost > ceiling && self.state.work < end && !self.context.board.is_over() {
            self.episode();
        }
        self.submit()
    }

    /// Follows the prover's latest suggestion if one is due. The better they do, the sooner the next.
    fn try_suggestion(&mut self, stage: &Stage) -> bool {
        let (count, due) = self.followed;
        let Some(suggestion) = (self.state.work >= due).then(|| self.context.take_suggestion()).flatten() else {
            return false;
        };
        self.publish();
        let started = self.state.work;
        self.follow(&suggestion);
        let patience = count.min(self.state.rng.u32(2..7));
        let cost = self.finish_following(&suggestion, patience);
        let gap = stage.value.map_or(f64::MAX, |value| (value - stage.bound) as f64);
        let pause = if cost.is_some_and(|cost| cost - (stage.bound as f64) < 1.2 * gap) { 0.2 } else { 1.5 };
        self.followed = (count + 1, self.state.work + ((self.state.work - started) as f64 * pause) as u64);
        true
    }

    fn lower_cost(&mut self, stage: &Stage) {
        if self.try_suggestion(stage) {
            return;
        }
        let best = self.catch_up();
        if self.annealing.replace(stage.ceilings) != Some(stage.ceilings) {
            self.state.freeze(&stage.ceilings, &best.report.loads);
            self.state.reset_weights(self.context.prices.cheap_move * 0.5);
        }
        self.episode();
        // Checking a layout takes time in proportion to its size, so gains are published in batches.
        let meets_bound = self.state.cost < stage.bound as f64 + 0.5;
        if meets_bound || self.state.work > self.published.1 + 200 * self.state.slots.len() as u64 {
            self.publish();
        }
    }

    /// Anneals around a random node that has changes.
    fn episode(&mut self) {
        let state = &mut self.state;
        let nodes = state.residents.len();
        let mut centre = 0;
        for _ in 0..nodes.min(64) {
            centre = state.rng.usize(..nodes);
            if state.has_avoidable_change(centre) {
                break;
            }
        }
        state.thrift = 1.0;
        state.anneal_around(NodeId::new(centre), &self.context.prices);
    }
}

impl State<'_> {
    /// Resets the weights for a squeeze that seeks the last bit of room, heeding the cost or not.
    fn prepare(&mut self, thrifty: bool, prices: Prices) {
        let price = if thrifty { prices.cheap_move * 0.5 } else { 1.0 };
        (self.thrift, self.pressure) =
            (f64::from(u8::from(thrifty)), Pressure::Added(if thrifty { 0.3 } else { 0.1 } * price));
        self.reset_weights(price);
    }

    /// Resets the weights for a cheap repair. The more `patience`, the lighter they start and the slower they rise.
    fn melt(&mut self, patience: u32, prices: Prices) {
        let slowness = f64::from(1 << patience);
        (self.thrift, self.pressure) = (1.0, Pressure::Multiplied(1.0 + 0.3 / slowness.powf(0.7)));
        self.reset_weights(prices.cheap_move * (0.3 / slowness).max(0.01));
    }

    /// Melts, and if that leaves breaches after `effort`, presses on for the last room.
    fn repair(&mut self, effort: u64, prices: Prices) -> bool {
        self.squeeze(effort) || {
            self.prepare(true, prices);
            self.reset_weights(prices.cheap_move * 3.0);
            self.persevere(2 * effort)
        }
    }

    /// Sets limits within which any layout is as good as the one with `loads` on each objective that has a ceiling.
    fn freeze(&mut self, ceilings: &Values, loads: &quorate_models::NodeLoads) {
        self.set_limits(&Limits::frozen(self.frame, ceilings, loads));
        for (node, &replicas) in loads.replicas.iter().enumerate() {
            self.open.set(node, replicas > 0 || ceilings[Objective::Nodes] == u64::MAX);
        }
    }

    /// Takes from `layout` each placement that is legal on its own and as large as the present one.
    fn take_legal_parts(&mut self, layout: &quorate_models::Layout) {
        for (id, replicas) in self.frame.problem.partition_ids().zip(&layout.placements) {
            if replicas.len() == self.counts[id] as usize && self.is_legal(id, replicas) {
                self.assign(id, replicas);
            }
        }
        self.commit();
    }

    fn has_avoidable_change(&mut self, node: usize) -> bool {
        index_set::pick(&self.deviants[node], &mut self.rng)
            .map(|id| &self.slots[id])
            .is_some_and(|slot| slot.home != state::NOWHERE && self.frame.problem.may_stay(slot.partition, slot.home))
    }
}
