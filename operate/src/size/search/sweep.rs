//! A sweep: bisection on the margin by which each region must meet its needs.

use quorate_models::Price;
use rustc_hash::FxHashMap;

use super::{MOST_PROPOSALS, Search};
use crate::size::master::Demands;
use crate::size::shape::Shape;

/// Until a fleet has passed, a margin rises by this share. That doubles with each fleet that fails.
const FIRST_STEP: f64 = 0.02;
/// Margins that differ by less than this share are taken as one.
const RESOLUTION: f64 = 0.001;
/// Until a fleet has passed, none is tried that costs more than this many times the bound or today's, whichever is more.
const MOST_PRICE_FACTOR: u64 = 4;
/// The margins at which a fleet that keeps every node is tried, for an answer to fall back on.
const FALLBACK_MARGINS: [f64; 4] = [1.1, 1.35, 1.7, 2.5];
/// The next margin lies this far from one that failed to one that passed. The best is usually near the bound.
const BISECTION: f64 = 0.35;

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

impl Search<'_> {
    fn margins_of(&self, counts: &[u64]) -> Vec<f64> {
        self.master.regions.iter().map(|region| region.margin(counts, self.master.failures)).collect()
    }

    /// The highest price of a fleet that is worth a trial.
    fn price_limit(&self) -> Option<Price> {
        let today = self.master.catalogue.types.iter().map(|own| own.price.0 * own.today).sum::<u64>();
        self.most_price().or(self.bound.map(|bound| Price(bound.0.max(today).saturating_mul(MOST_PRICE_FACTOR))))
    }

    pub(super) fn sweep(&mut self, shape: Shape) {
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
}
