//! The search for the cheapest fleet: the master problem proposes one, and a trial takes it or sends it back.
//!
//! A *sweep* bisects on the margin of each region, which suits any size. On a small catalogue the fleets are then
//! taken in the order of their price, and each that is refuted raises the bound: a logic-based Benders decomposition.

mod learning;
mod moves;
mod sweep;

use std::collections::BTreeSet;
use std::time::Duration;

use quorate_models::{PoolId, Price};
use quorate_solver::engine::{Deadline, UNTIMED_GAP, count_replicas};
use rustc_hash::FxHashSet;

use super::SizeOptions;
use super::effort::Effort;
use super::fleet::Fleet;
use super::master::{Cut, Demands, Master};
use super::shape::Shape;
use super::trial::{FEW_REPLICAS, Failed, Passed, Trial};

/// The share of the time that is left for one run of the master problem.
const MASTER_SHARE: f64 = 0.15;
/// The share of the whole time for one trial.
const TRIAL_SHARE: f64 = 0.25;
/// The effort of the first sweep. Each sweep has twice that of the last.
const FIRST_EFFORT: u32 = 2;
/// A run whose time limit nobody chose ends after this many sweeps without a gain, or after any that leaves a small gap.
const IDLE_SWEEPS: u32 = 2;
/// So many fleets are proposed in one sweep, or in one pass in the order of price.
const MOST_PROPOSALS: usize = 24;
/// Fleets are taken in the order of price only from a catalogue of at most this many offers.
const FEW_OFFERS: usize = 40;

pub(super) struct Search<'a> {
    pub(super) master: Master<'a>,
    options: &'a SizeOptions,
    effort: Effort,
    /// The most time for one trial.
    trial_time: Duration,
    /// No fleet that works is cheaper; `None` if none works.
    pub(super) bound: Option<Price>,
    /// A price that is known to be enough, from elsewhere.
    to_beat: Option<Price>,
    pub(super) best: Option<Passed>,
    /// The latest fleet that failed.
    pub(super) last: Option<(Fleet, Failed)>,
    /// The master's optimum under the present cuts, if that is known.
    cheapest: Option<Vec<u64>>,
}

impl<'a> Search<'a> {
    pub(super) fn new(master: Master<'a>, options: &'a SizeOptions) -> Self {
        let solver = &options.solver;
        let effort =
            Effort { factor: FIRST_EFFORT, seed: solver.seed, threads: solver.threads, deadline: Deadline::of(solver) };
        let bound = Some(master.catalogue.price(&[]));
        Self {
            master,
            options,
            effort,
            trial_time: Duration::ZERO,
            bound,
            to_beat: None,
            best: None,
            last: None,
            cheapest: None,
        }
    }

    /// Looks for the cheapest fleet. With a price `to_beat`, the bound holds only for the fleets below that.
    pub(super) fn lower_price(&mut self, to_beat: Option<Price>, deadline: &Deadline) {
        (self.to_beat, self.effort.deadline) = (to_beat, deadline.clone());
        self.trial_time = deadline.left().mul_f64(TRIAL_SHARE);
        self.raise_bound();
        let mut idle = 0;
        for shape in [Shape::KEPT, Shape::EVEN].into_iter().cycle() {
            let before = (self.bound, self.price());
            self.sweep(shape);
            self.take_in_order();
            idle = if before == (self.bound, self.price()) { idle + 1 } else { 0 };
            if self.is_over() || (self.options.solver.is_untimed && (idle >= IDLE_SWEEPS || self.is_near())) {
                return;
            }
            self.effort.factor = self.effort.factor.saturating_mul(2).min(u16::MAX.into());
            self.effort.seed = self.effort.seed.wrapping_add(1);
        }
    }

    pub(super) fn price(&self) -> Option<Price> {
        self.best.as_ref().map(|best| self.master.catalogue.price(&best.fleet.counts))
    }

    fn is_over(&self) -> bool {
        let most = |price: Price| (self.options.solver.gap.unwrap_or(0.0) * price.0 as f64) as u64;
        self.bound.is_none() || self.is_within(most) || self.effort.deadline.is_past()
    }

    /// Whether the gap is so small that a run whose time limit nobody chose may end: 1%, or one node.
    fn is_near(&self) -> bool {
        let cheapest = self.master.catalogue.types.iter().map(|own| own.price.0).filter(|&price| price > 0).min();
        self.is_within(|price| ((UNTIMED_GAP * price.0 as f64) as u64).max(cheapest.unwrap_or(0)))
    }

    /// Whether the best price is at most so far above the bound.
    fn is_within(&self, most: impl Fn(Price) -> u64) -> bool {
        self.price().zip(self.bound).is_some_and(|(price, bound)| price.0.saturating_sub(bound.0) <= most(price))
    }

    /// The highest price that would be a gain.
    fn most_price(&self) -> Option<Price> {
        self.price().or(self.to_beat).map(|price| Price(price.0.saturating_sub(1)))
    }

    fn raise_bound(&mut self) {
        let demands = Demands { most_price: self.most_price(), ..Demands::default() };
        let (cheapest, bound) = self.master.cheapest(demands, true, &self.effort.deadline.share(MASTER_SHARE));
        let bound = bound.into_iter().chain(self.price()).min();
        (self.cheapest, self.bound) = (cheapest, bound.zip(self.bound).map(|(new, old)| new.max(old)));
    }

    /// The fleet of the least price that meets `demands`, in the best `shape` if there is one.
    fn propose(&mut self, demands: Demands, shape: Option<Shape>) -> Option<Vec<u64>> {
        let (catalogue, deadline) = (self.master.catalogue, self.effort.deadline.clone());
        let is_plain =
            demands.guesses.is_empty() && !demands.keeps_all && demands.margins.iter().all(|&margin| margin == 1.0);
        let known = self
            .cheapest
            .clone()
            .filter(|counts| is_plain && demands.most_price.is_none_or(|most| catalogue.price(counts) <= most));
        let cheapest = known.or_else(|| self.master.cheapest(demands, false, &deadline.share(MASTER_SHARE)).0)?;
        shape
            .and_then(|shape| self.master.reshape(&cheapest, demands, shape, &deadline.share(MASTER_SHARE)))
            .or(Some(cheapest))
    }

    fn take_in_order(&mut self) {
        let mut guesses = Vec::new();
        for _ in 0..if self.is_small() { MOST_PROPOSALS } else { 0 } {
            let demands = Demands { guesses: &guesses, most_price: self.most_price(), ..Demands::default() };
            let Some(counts) = (!self.is_over()).then(|| self.propose(demands, None)).flatten() else { return };
            let (cut, cuts) = (Cut::beyond(&counts), self.master.cuts.len());
            if self.try_fleet(counts).is_err() && self.master.cuts.len() == cuts {
                guesses.push(cut);
            }
        }
    }

    fn trial(&self, spares_moves: bool, time: Duration) -> Trial<'a> {
        let effort = Effort { deadline: self.effort.deadline.or_after(time), ..self.effort.clone() };
        let Master { catalogue, failures, .. } = self.master;
        Trial { catalogue, failures, allows_shuffle: self.options.allow_shuffle, effort, spares_moves }
    }

    /// Makes the fleet with `counts` the best, or else returns the regions that seem too small.
    fn try_fleet(&mut self, counts: Vec<u64>) -> Result<(), Vec<usize>> {
        let (catalogue, regions) = (self.master.catalogue, self.master.regions);
        let fleet = Fleet::new(catalogue, counts);
        let result = self.trial(false, self.trial_time).run(fleet.clone());
        let failed = match result {
            Ok(passed) => {
                self.best = Some(passed);
                return Ok(());
            }
            Err(failed) => failed,
        };
        let pools = FxHashSet::from_iter(failed.culprits.iter().map(|&id| catalogue.problem.service_of(id).pool));
        let home = |pool: PoolId| regions.iter().position(|region| catalogue.pools[pool].is_subset(&region.offers));
        let mut blamed = Vec::from_iter(BTreeSet::from_iter(pools.into_iter().filter_map(home)));
        if blamed.is_empty() {
            blamed.extend(0..regions.len());
        }
        self.learn(&fleet, &failed, &blamed);
        self.last = Some((fleet, failed));
        Err(blamed)
    }

    fn is_small(&self) -> bool {
        let catalogue = self.master.catalogue;
        catalogue.offers.len() <= FEW_OFFERS && count_replicas(&catalogue.problem) <= FEW_REPLICAS
    }
}
