//! The search for the cheapest fleet: the master problem proposes one, and a trial takes it or sends it back.
//!
//! A *sweep* bisects on the margin of each region, which suits any size. On a small catalogue the fleets are then
//! taken in the order of their price, and each that is refuted raises the bound: a logic-based Benders decomposition.

use std::time::Duration;

use quorate_models::{NodeState, Objective, PartitionId, Price};
use quorate_solver::engine::{Deadline, UNTIMED_GAP, count_replicas};
use rustc_hash::{FxHashMap, FxHashSet};

use super::SizeOptions;
use super::effort::Effort;
use super::fleet::Fleet;
use super::master::{Cut, Demands, Master};
use super::packing::{cannot_hold, list_cuts};
use super::request::Phase;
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
/// Until a fleet has passed, a margin rises by this share. That doubles with each fleet that fails.
const FIRST_STEP: f64 = 0.02;
/// Margins that differ by less than this share are taken as one.
const RESOLUTION: f64 = 0.001;
/// So many fleets are proposed in one sweep, or in one pass in the order of price.
const MOST_PROPOSALS: usize = 24;
/// Fleets are taken in the order of price only from a catalogue of at most this many offers.
const FEW_OFFERS: usize = 40;
/// Until a fleet has passed, none is tried that costs more than this many times the bound or today's, whichever is more.
const MOST_PRICE_FACTOR: u64 = 4;
/// The margins at which a fleet that keeps every node is tried, for an answer to fall back on.
const FALLBACK_MARGINS: [f64; 4] = [1.1, 1.35, 1.7, 2.5];
/// The next margin lies this far from one that failed to one that passed. The best is usually near the bound.
const BISECTION: f64 = 0.35;
/// So many fleets of the final price are tried for fewer moves, where there are few replicas.
const STILLER_FLEETS: usize = 12;
/// The best fleet gets so many trials for fewer moves, until one passes.
const TRIALS_FOR_MOVES: usize = 3;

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

/// What is known of one region's margin.
#[derive(Clone, Copy)]
struct Bracket {
    failed: Option<f64>,
    enough: f64,
    step: f64,
}

impl Bracket {
    fn next(self) -> f64 {
        match self.failed {
            None => 1.0,
            Some(failed) if self.is_closed() => {
                self.enough.max(failed * (1.0 + RESOLUTION)) * (1.0 - f64::from(f32::EPSILON))
            }
            Some(failed) if self.enough.is_finite() => failed * (self.enough / failed).powf(BISECTION),
            Some(failed) => failed * (1.0 + self.step),
        }
    }

    fn is_closed(self) -> bool {
        self.failed.is_none_or(|failed| self.enough <= failed * (1.0 + 2.0 * RESOLUTION))
    }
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

    fn margins_of(&self, counts: &[u64]) -> Vec<f64> {
        self.master.regions.iter().map(|region| region.margin(counts, self.master.failures)).collect()
    }

    /// The highest price of a fleet that is worth a trial.
    fn price_limit(&self) -> Option<Price> {
        let today = self.master.catalogue.types.iter().map(|own| own.price.0 * own.today).sum::<u64>();
        self.most_price().or(self.bound.map(|bound| Price(bound.0.max(today).saturating_mul(MOST_PRICE_FACTOR))))
    }

    fn sweep(&mut self, shape: Shape) {
        // After the first sweep the fleets near the best are likelier to pass than that at the bound, so they come first.
        let failed = self.best.as_ref().map(|_| 1.0 - FIRST_STEP / 2.0);
        let open = Bracket { failed, enough: f64::INFINITY, step: FIRST_STEP / 2.0 };
        let (mut brackets, mut tried) =
            (vec![open; self.master.regions.len()], FxHashMap::<Vec<u64>, Vec<usize>>::default());
        for round in 0..MOST_PROPOSALS {
            if round == 1 && self.best.is_none() {
                self.fall_back(shape);
            }
            if self.is_over() {
                return;
            }
            let passed = self.best.iter().flat_map(|best| self.margins_of(&best.fleet.counts));
            brackets.iter_mut().zip(passed).for_each(|(bracket, passed)| bracket.enough = bracket.enough.min(passed));
            let margins = Vec::from_iter(brackets.iter().map(|bracket| bracket.next().max(1.0)));
            let demands = Demands { margins: &margins, most_price: self.price_limit(), ..Demands::default() };
            let blame = self.propose(demands, Some(shape)).and_then(|counts| {
                let blamed = tried.get(&counts).cloned().or_else(|| self.try_fleet(counts.clone()).err())?;
                let reached = self.margins_of(&counts);
                tried.insert(counts, blamed.clone());
                Some((blamed, reached))
            });
            if let Some((blamed, reached)) = blame {
                for index in blamed {
                    let Bracket { enough, step, .. } = brackets[index];
                    let failed = reached[index].max(margins[index]);
                    let enough = if self.best.is_none() && enough <= failed { f64::INFINITY } else { enough };
                    brackets[index] = Bracket { failed: Some(failed), enough, step: 2.0 * step };
                }
                continue;
            }
            // The fleet passed, or none with these margins would be a gain.
            brackets.iter_mut().zip(margins).for_each(|(bracket, margin)| bracket.enough = bracket.enough.min(margin));
            if brackets.iter().all(|bracket| bracket.is_closed()) {
                return;
            }
        }
    }

    /// Tries fleets that keep every node and have ever more to spare, so that there is an answer early.
    fn fall_back(&mut self, shape: Shape) {
        let mut last = None;
        for margin in FALLBACK_MARGINS {
            let margins = vec![margin; self.master.regions.len()];
            let demands =
                Demands { margins: &margins, most_price: self.price_limit(), keeps_all: true, ..Demands::default() };
            let Some(counts) = (!self.is_over()).then(|| self.propose(demands, Some(shape))).flatten() else { return };
            if last.replace(counts.clone()).as_ref() != Some(&counts) && self.try_fleet(counts).is_ok() {
                return;
            }
        }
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
        let home = |pool: quorate_models::PoolId| {
            regions.iter().position(|region| catalogue.pools[pool].is_subset(&region.offers))
        };
        let mut blamed = Vec::from_iter(std::collections::BTreeSet::from_iter(pools.into_iter().filter_map(home)));
        if blamed.is_empty() {
            blamed.extend(0..regions.len());
        }
        self.learn(&fleet, &failed, &blamed);
        self.last = Some((fleet, failed));
        Err(blamed)
    }

    /// Adds the cuts that can be proved from a fleet that `failed`.
    fn learn(&mut self, fleet: &Fleet, failed: &Failed, blamed: &[usize]) {
        let (Master { catalogue, failures, regions, .. }, known) = (&self.master, self.master.cuts.len());
        let (catalogue, failures, regions, problem) = (*catalogue, *failures, *regions, &catalogue.problem);
        let (phase, lost) = failed.loss.as_ref().map_or((Phase::Steady, &[][..]), |(_, lost)| (Phase::Rebuilt, lost));
        for region in blamed.iter().map(|&index| &regions[index]).filter(|_| count_replicas(problem) <= FEW_REPLICAS) {
            let mut ids = Vec::from_iter(
                region.services.iter().flat_map(|&id| problem.services[id].partitions.clone()).map(PartitionId::new),
            );
            ids.sort_unstable();
            let is_due = failed.loss.as_ref().is_none_or(|&(index, _)| failures[index].shortfalls.is_empty());
            if is_due && cannot_hold(catalogue, fleet, lost, &ids, phase, &self.effort) {
                self.master.cuts.extend(list_cuts(catalogue, failures, &region.offers, fleet, lost, phase));
            }
        }
        // Every part of a fleet at the bound is cheaper, and so is refuted already.
        let is_at_bound =
            Some(catalogue.price(&fleet.counts)) <= self.bound && catalogue.types.iter().all(|own| own.price.0 > 0);
        if self.master.cuts.len() == known
            && failed.is_proved
            && is_at_bound
            && catalogue.offers.len() <= FEW_OFFERS
            && self.ignores_history()
        {
            self.master.cuts.push(Cut::beyond(&fleet.counts));
        }
        if self.master.cuts.len() > known {
            self.raise_bound();
        }
    }

    /// Whether the layouts that a fleet can have are the same wherever the replicas run beforehand.
    fn ignores_history(&self) -> bool {
        let problem = &self.master.catalogue.problem;
        problem.nodes.iter().all(|node| node.state != NodeState::Paused)
            && problem.pools.iter().all(|pool| pool.stay == pool.arrive)
            && problem.partitions.iter().all(|own| !own.has_pins() && own.distinct_loads().len() == 1)
            && problem.groups.iter().flat_map(|group| &group.metrics).all(|limit| limit.total_capacity.is_none())
    }

    fn is_small(&self) -> bool {
        let catalogue = self.master.catalogue;
        catalogue.offers.len() <= FEW_OFFERS && count_replicas(&catalogue.problem) <= FEW_REPLICAS
    }

    /// Looks among the fleets of the best price for a layout whose moves cost less.
    pub(super) fn spare_moves(&mut self, deadline: &Deadline) {
        (self.effort.deadline, self.effort.factor) = (deadline.clone(), FIRST_EFFORT);
        let Some(first) = self.best.as_ref().map(|best| best.fleet.counts.clone()) else { return };
        // A trial depends on luck, so the fleet that is known to work gets more than one.
        (0..TRIALS_FOR_MOVES).any(|_| self.try_for_moves(first.clone()) != Some(false));
        let mut guesses = vec![Cut::beyond(&first)];
        for _ in 0..if self.is_small() { STILLER_FLEETS } else { 1 } {
            let demands = Demands { guesses: &guesses, ..Demands::default() };
            let is_open = !deadline.is_past() && self.best.as_ref().is_some_and(|best| moving_cost(best) != [0; 2]);
            let counts =
                is_open.then(|| self.master.reshape(&first, demands, Shape::STILL, &deadline.share(MASTER_SHARE)));
            let Some(counts) = counts.flatten() else { return };
            guesses.push(Cut::beyond(&counts));
            if self.try_for_moves(counts).is_none() {
                return;
            }
        }
    }

    /// Whether the fleet with `counts` passes a trial that spares moves; `None` if it could not be better.
    fn try_for_moves(&mut self, counts: Vec<u64>) -> Option<bool> {
        let catalogue = self.master.catalogue;
        let (fleet, best) = (Fleet::new(catalogue, counts), (self.price()?, moving_cost(self.best.as_ref()?)));
        let price = catalogue.price(&fleet.counts);
        ((price, [0, fleet.emptying_cost(catalogue)]) < best && !self.effort.deadline.is_past()).then_some(())?;
        self.effort.seed = self.effort.seed.wrapping_add(1);
        let result = self.trial(true, Duration::MAX).run(fleet);
        let Ok(passed) = result else { return Some(false) };
        if (price, moving_cost(&passed)) < best {
            self.best = Some(passed);
        }
        Some(true)
    }
}

fn moving_cost(passed: &Passed) -> [u64; 2] {
    [Objective::VeryHighMoves, Objective::MoveCost].map(|objective| passed.values[objective])
}
