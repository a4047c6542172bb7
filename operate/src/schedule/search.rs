//! A search through the orders of a small plan's steps, for when filling waves greedily gets stuck.
//!
//! A greedy step can take the room that another needed first. Within its budget this search misses no
//! order that does without detours.

use quorate_models::{PartitionId, Placement};
use rustc_hash::FxHashSet;

use super::intent::Leeway;
use super::route::{Change, Route};
use super::waves::Scheduler;
use quorate_solver::engine::LoadTracker;

/// The most steps whose orders are searched.
const MOST_STEPS: usize = 40;
/// The most states that are visited with each leeway.
const MOST_STATES: usize = 5_000;

struct OrderSearch<'a> {
    tracker: LoadTracker<'a>,
    leeway: Leeway,
    routes: Vec<Route<'a>>,
    seen: FxHashSet<Vec<Placement>>,
    order: Vec<(PartitionId, Change)>,
}

impl Scheduler<'_> {
    /// An order in which every pending step has room, with as little leeway as can be.
    pub(super) fn search(&self) -> Option<Vec<(PartitionId, Change)>> {
        let routes = self.queue.iter().map(|&id| &self.travellers[id].route);
        if routes.clone().flat_map(Route::pending).nth(MOST_STEPS).is_some() {
            return None;
        }
        [Leeway::Borrow, Leeway::BreakRules, Leeway::Expose].into_iter().find_map(|leeway| {
            let (tracker, routes) = (self.tracker.clone(), routes.clone().cloned().collect());
            let mut search = OrderSearch { tracker, leeway, routes, seen: FxHashSet::default(), order: Vec::new() };
            search.descend().then_some(search.order)
        })
    }
}

impl OrderSearch<'_> {
    fn descend(&mut self) -> bool {
        let mut open: Vec<_> =
            (0..self.routes.len()).filter(|&at| self.routes[at].pending().next().is_some()).collect();
        if open.is_empty() {
            return true;
        }
        if self.seen.len() == MOST_STATES || !self.seen.insert(self.routes.iter().map(Route::placement).collect()) {
            return false;
        }
        // An exposure is ended at once, unless nothing else is left to try.
        open.sort_by_key(|&at| !self.routes[at].verdict.exposed);
        if self.leeway < Leeway::Expose && self.routes[open[0]].verdict.exposed {
            open.truncate(1);
        }
        open.into_iter().any(|at| {
            let (choices, leeway) = (self.routes[at].choices(), self.leeway);
            choices.iter().any(|&(change, score)| leeway.admits(score, choices[0].1) && self.descend_by(at, change))
        })
    }

    fn descend_by(&mut self, at: usize, change: Change) -> bool {
        let (gains, releases) = self.routes[at].charges(change);
        if self.tracker.shortfall(&gains).is_some() {
            return false;
        }
        self.tracker.add(&gains);
        self.tracker.remove(&releases);
        let next = self.routes[at].after(change);
        let before = std::mem::replace(&mut self.routes[at], next);
        self.order.push((before.partition, change));
        if self.descend() {
            return true;
        }
        self.order.pop();
        self.routes[at] = before;
        self.tracker.add(&releases);
        self.tracker.remove(&gains);
        false
    }
}
