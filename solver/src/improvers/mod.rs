//! Local search: it finds layouts and proves nothing.

mod aim;
mod economise;
mod establish;
mod opening;
mod priced_admission;
mod reserve;
mod rounding;
mod soft_capacity;
mod tidy;
mod tighten;

use std::sync::Arc;

use quorate_models::{NodeLoads, Objective, Values};

use crate::search::state::State;
pub(crate) use rounding::Suggestion;
pub(crate) use tidy::tidy;
use tighten::Campaign;

use crate::context::Context;
use crate::dense::limits::Limits;
use crate::shared::{Incumbent, Stage};

/// An objective gets this many times the effort of the open one after it.
const PRECEDENCE: f64 = 4.0;

/// Improves the shared state's incumbent, or finds the first one, a slice of work at a time.
pub(crate) struct Searcher<'a> {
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
    pub(crate) fn new(context: &'a Context<'a>, seed: u64) -> Self {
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

    pub(crate) fn work(&self) -> u64 {
        self.state.work
    }

    pub(crate) fn step(&mut self) {
        let shared = self.context.shared;
        let Some(best) = shared.best() else { return self.establish() };
        if self.held.as_ref().is_some_and(|held| !Arc::ptr_eq(held, &best)) {
            self.publish();
        }
        let stages = shared.open_stages();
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

    /// Puts in the shared state any gain that it does not have yet.
    pub(crate) fn publish(&mut self) {
        if self.held.is_some() && self.state.cost < self.published.0 {
            self.submit();
        }
    }

    /// Offers the state's layout, and returns whether it is legal.
    fn submit(&mut self) -> bool {
        self.state.commit();
        self.state.work += 10 * self.state.slots.len() as u64;
        self.held = self.context.shared.submit(self.state.layout(), crate::Technique::Tightening);
        self.published = (self.state.cost, self.state.work);
        self.held.is_some()
    }

    /// Makes the state the shared state's incumbent, and returns that.
    fn catch_up(&mut self) -> Arc<Incumbent> {
        let best = self.context.shared.best().expect("only `establish` runs without an incumbent");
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
}

impl State<'_> {
    /// Sets limits within which any layout is as good as the one with `loads` on each objective that has a ceiling.
    fn freeze(&mut self, ceilings: &Values, loads: &NodeLoads) {
        self.set_limits(&Limits::preserving(self.dense, ceilings, loads));
        for (node, &replicas) in loads.replicas.iter().enumerate() {
            self.open.set(node, replicas > 0 || ceilings[Objective::Nodes] == u64::MAX);
        }
    }
}
