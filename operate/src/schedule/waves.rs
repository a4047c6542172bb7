//! Fills one wave after another with the steps that have room, and that the cluster accepts.

use std::cmp::Reverse;
use std::sync::Arc;

use quorate_models::{Form, Layout, NodeId, NodeLoads, PartitionId, Problem};
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::intent::{Force, Intent, Leeway, Traveller, nodes_of};
use super::pairing::Pairing;
use super::route::{Change, Route};
use super::setting::Setting;
use super::{Refusal, ScheduleOptions, Step};
use quorate_solver::engine::{Charge, LoadTracker};

/// A wave that has steps is closed once this many partitions in a row cannot join it, so a long queue is not read whole.
const MOST_MISSES: usize = 1_000;
/// Of the steps that could still be freed by others, one in this many is forced at a time.
const FORCED_ONE_IN: usize = 3;
/// The fewest partitions whose routes are worth handing to another thread.
const FEWEST_PER_THREAD: usize = 64;

/// A wave that is being filled.
#[derive(Default)]
struct Wave<'a> {
    /// Each step, with the route after it.
    started: Vec<(Step, Change, Route<'a>)>,
    releases: Vec<Charge>,
    /// The room that is kept for steps of the next waves.
    promised: Vec<Charge>,
    /// The steps on each node in this wave, and those promised for the next.
    busy: [FxHashMap<NodeId, usize>; 2],
}

/// The cluster partway through a schedule, with the waves that led there.
#[derive(Clone)]
pub(super) struct Scheduler<'a> {
    pub(super) problem: &'a Problem,
    pub(super) setting: &'a Setting<'a>,
    options: &'a ScheduleOptions,
    pub(super) tracker: LoadTracker<'a>,
    pub(super) goal_loads: Arc<NodeLoads>,
    /// One for each partition.
    pub(super) travellers: Vec<Traveller<'a>>,
    /// The partitions with steps left, the most pressing first.
    pub(super) queue: Vec<PartitionId>,
    is_queued: Vec<bool>,
    /// Those of them that are exposed now.
    exposed: Vec<PartitionId>,
    /// The affinity children that do not follow their parents now.
    pub(super) parted: FxHashSet<PartitionId>,
    /// Whether some do not even in the end, as in a best-effort plan.
    pub(super) stays_parted: bool,
    waves: Vec<Vec<Step>>,
}

impl<'a> Scheduler<'a> {
    /// Finding the safest order of each partition's steps takes long in a large plan, so this too ends at the deadline.
    pub(super) fn new(
        setting: &'a Setting<'a>,
        goal: &Layout,
        options: &'a ScheduleOptions,
        pairing: Pairing,
    ) -> Result<Self, Refusal> {
        let (problem, today) = (setting.problem, Layout::today(setting.problem));
        let travellers: Vec<_> = (goal.placements.par_iter().enumerate().with_min_len(FEWEST_PER_THREAD))
            .map(|(index, goal)| (!setting.deadline.is_past()).then(|| pairing(setting, PartitionId::new(index), goal)))
            .collect::<Option<_>>()
            .ok_or(Refusal::OutOfTime)?;
        let is_queued: Vec<_> = travellers.iter().map(|traveller| !traveller.choices.is_empty()).collect();
        let mut scheduler = Self {
            problem,
            setting,
            options,
            tracker: LoadTracker::new(problem, &today),
            goal_loads: NodeLoads::new(problem, goal).into(),
            travellers,
            queue: problem.partition_ids().filter(|&id| is_queued[id]).collect(),
            is_queued,
            exposed: Vec::new(),
            parted: parted_children(problem, &today).collect(),
            stays_parted: parted_children(problem, goal).next().is_some(),
            waves: Vec::new(),
        };
        scheduler.prioritise();
        Ok(scheduler)
    }

    /// First come the partitions that make room for others, then those with many steps. Busy nodes take turns.
    fn prioritise(&mut self) {
        let problem = self.problem;
        let charges = |traveller: &Traveller| {
            traveller.route.pending().map(|change| traveller.route.charges(change)).collect::<Vec<_>>()
        };
        let (mut crowded, mut traffic) = (vec![false; problem.nodes.len()], vec![0; problem.nodes.len()]);
        let mut all_at_once = self.tracker.clone();
        for (gains, releases) in self.queue.iter().flat_map(|&id| charges(&self.travellers[id])) {
            if let Some(shortfall) = all_at_once.shortfall(&gains) {
                crowded[shortfall.node] = true;
            }
            all_at_once.add(&gains);
            nodes_of(&gains, &releases).into_iter().for_each(|node| traffic[node] += 1);
        }
        self.queue.sort_by_cached_key(|&id| {
            let steps = charges(&self.travellers[id]);
            let makes_room = steps.iter().flat_map(|(_, releases)| releases).any(|charge| crowded[charge.node]);
            let nodes = steps.iter().flat_map(|(gains, releases)| nodes_of(gains, releases));
            let backlog = nodes.map(|node| {
                traffic[node] -= 1;
                traffic[node]
            });
            Reverse((makes_room, steps.len(), backlog.max()))
        });
    }

    /// The partitions that are at risk in every order of their steps, however much room there is.
    pub(super) fn doomed_to_risk(&self) -> Vec<PartitionId> {
        self.queue.iter().copied().filter(|&id| self.travellers[id].is_at_risk()).collect()
    }

    /// The waves, and whether any of them needed leeway. A `seed` shuffles the partitions.
    pub(super) fn run(mut self, seed: Option<u64>) -> Result<(Vec<Vec<Step>>, bool), Refusal> {
        if let Some(seed) = seed {
            fastrand::Rng::with_seed(seed).shuffle(&mut self.queue);
        }
        let mut was_stuck = false;
        while !self.queue.is_empty() {
            if self.setting.deadline.is_past() {
                return Err(Refusal::OutOfTime);
            }
            // Borrowed room can end in a deadlock, which is worse than a step with constraints ignored.
            if !self.fill(Leeway::None) && !self.fill(Leeway::Borrow) {
                was_stuck = true;
                self.rescue().map_err(Refusal::Deadlock)?;
            }
        }
        Ok((self.waves, was_stuck))
    }

    /// Runs one wave, if any step can start. Exposed partitions go first, even by force.
    ///
    /// Other steps that the cluster would refuse get a wave only if none is left that it accepts.
    fn fill(&mut self, leeway: Leeway) -> bool {
        let (mut wave, mut opposed, mut misses) = (Wave::default(), Vec::new(), 0);
        for position in 0..self.exposed.len() + self.queue.len() {
            if self.is_full(&wave) || (misses >= MOST_MISSES && !wave.started.is_empty()) {
                break;
            }
            let is_urgent = position < self.exposed.len();
            let id = if is_urgent { self.exposed[position] } else { self.queue[position - self.exposed.len()] };
            if !is_urgent && self.travellers[id].route.verdict.exposed {
                continue;
            }
            misses += 1;
            match self.easiest_intent(&wave, id, if is_urgent { Leeway::Borrow } else { leeway }) {
                Some((force, intent)) if force > Force::None && !is_urgent => opposed.push((force, id, intent)),
                Some((_, intent)) => {
                    self.start(&mut wave, id, intent);
                    misses = 0;
                }
                None => {}
            }
        }
        self.finish(wave) || self.insist(opposed)
    }

    /// Of the next steps of `id` that have room and a turn in `wave`, the first that needs the least force.
    fn easiest_intent(&mut self, wave: &Wave, id: PartitionId, leeway: Leeway) -> Option<(Force, Intent)> {
        let (traveller, cells) = (&self.travellers[id], &self.setting.cells);
        let mut fits = |intent: &Intent| {
            is_free(self.options, wave, &traveller.route, intent) && self.tracker.shortfall(&intent.needs).is_none()
        };
        let mut staged = traveller.stagings.iter().flat_map(|&(position, cell)| {
            let spares = cells[cell].iter().filter(|&&node| traveller.route.may_park_on(node));
            spares.map(move |&node| Intent::alone(&traveller.route, Change::Go(position, Some(node))))
        });
        let mut intents = Vec::from_iter(staged.find(&mut fits));
        intents.extend(traveller.intents(leeway).filter(fits));
        let mut easiest: Option<(Force, Intent)> = None;
        for intent in intents {
            match self.force_for(id, intent.change) {
                Force::None => return Some((Force::None, intent)),
                force if easiest.as_ref().is_none_or(|&(least, _)| force < least) => easiest = Some((force, intent)),
                _ => {}
            }
        }
        easiest
    }

    /// Runs one wave of those `opposed` steps that gain least by waiting, if there are any.
    fn insist(&mut self, mut opposed: Vec<(Force, PartitionId, Intent)>) -> bool {
        let Some(least) = opposed.iter().map(|&(force, ..)| force).min() else { return false };
        opposed.retain(|&(force, ..)| force == least);
        if least > Force::Needed {
            opposed.truncate(opposed.len().div_ceil(FORCED_ONE_IN));
        }
        // A parent and its children move together, so that they are apart for as few waves as can be.
        let problem = self.problem;
        opposed.sort_by_key(|&(_, id, _)| problem.service_of(id).affinity.map_or(id, |affinity| affinity.parent));
        let mut wave = Wave::default();
        for (_, id, intent) in opposed {
            if self.may_join(&wave, id, &intent) {
                self.start(&mut wave, id, intent);
            }
        }
        self.finish(wave)
    }

    /// Runs `changes`, which have room together, in as few waves as the throttles allow.
    pub(super) fn run_together(&mut self, mut changes: Vec<(PartitionId, Change)>) {
        while !changes.is_empty() {
            let mut wave = Wave::default();
            changes.retain(|&(id, change)| {
                let route = &self.travellers[id].route;
                let intent = Intent::alone(route, change);
                let waits = self.is_full(&wave) || !is_free(self.options, &wave, route, &intent);
                if !waits {
                    self.start(&mut wave, id, intent);
                }
                waits
            });
            self.finish(wave);
        }
    }

    /// The waves of `order`, whose changes have room one after the other.
    pub(super) fn follow(mut self, order: Vec<(PartitionId, Change)>) -> Vec<Vec<Step>> {
        let mut wave = Wave::default();
        for (id, change) in order {
            let intent = Intent::alone(&self.travellers[id].route, change);
            if wave.started.iter().any(|(step, ..)| step.partition == id) || !self.may_join(&wave, id, &intent) {
                self.finish(std::mem::take(&mut wave));
            }
            self.start(&mut wave, id, Intent::alone(&self.travellers[id].route, change));
        }
        self.finish(wave);
        self.waves
    }

    fn is_full(&self, wave: &Wave) -> bool {
        self.options.max_per_wave.is_some_and(|most| wave.started.len() >= most.get())
    }

    fn may_join(&mut self, wave: &Wave, id: PartitionId, intent: &Intent) -> bool {
        !self.is_full(wave)
            && is_free(self.options, wave, &self.travellers[id].route, intent)
            && self.tracker.shortfall(&intent.needs).is_none()
    }

    fn start(&mut self, wave: &mut Wave<'a>, id: PartitionId, intent: Intent) {
        let route = &self.travellers[id].route;
        let (next, (gains, releases)) = (route.after(intent.change), route.charges(intent.change));
        for (busy, nodes) in wave.busy.iter_mut().zip([nodes_of(&gains, &releases), intent.next_nodes]) {
            nodes.into_iter().for_each(|node| *busy.entry(node).or_default() += 1);
        }
        self.tracker.add(&intent.needs);
        wave.promised.extend(&intent.needs[gains.len()..]);
        wave.releases.extend(releases);
        wave.started.push((route.step(intent.change, &next), intent.change, next));
    }

    fn finish(&mut self, mut wave: Wave<'a>) -> bool {
        if wave.started.is_empty() {
            return false;
        }
        self.tracker.remove(&wave.promised);
        self.mark(&mut wave.started);
        self.tracker.remove(&wave.releases);
        let (mut steps, routes): (Vec<_>, Vec<_>) =
            wave.started.into_iter().map(|(step, _, next)| (step, next)).unzip();
        for traveller in routes.into_par_iter().with_min_len(FEWEST_PER_THREAD).map(Traveller::new).collect::<Vec<_>>()
        {
            let id = traveller.route.partition;
            if !std::mem::replace(&mut self.is_queued[id], !traveller.choices.is_empty()) {
                self.queue.push(id);
            }
            if traveller.route.verdict.exposed && !self.travellers[id].route.verdict.exposed {
                self.exposed.push(id);
            }
            self.travellers[id] = traveller;
        }
        self.queue.retain(|&id| self.is_queued[id]);
        self.exposed.retain(|&id| self.is_queued[id] && self.travellers[id].route.verdict.exposed);
        steps.sort_by_key(|step| step.partition);
        self.waves.push(steps);
        true
    }
}

/// Whether the throttle on each node lets `intent` start.
fn is_free(options: &ScheduleOptions, wave: &Wave, route: &Route, intent: &Intent) -> bool {
    let Some(most) = options.max_per_node else { return true };
    let (gains, releases) = route.charges(intent.change);
    let has_turn = |when: usize, node: &NodeId| wave.busy[when].get(node).is_none_or(|&steps| steps < most.get());
    gains.iter().chain(&releases).all(|charge| has_turn(0, &charge.node))
        && intent.next_nodes.iter().all(|node| has_turn(1, node))
}

/// The children that do not follow their parents in `layout`.
fn parted_children(problem: &Problem, layout: &Layout) -> impl Iterator<Item = PartitionId> {
    problem.couplings().iter().filter_map(|coupling| match coupling.form() {
        Form::Affinity(pair) => pair.check(|id| &layout.placements[id]).map(|_| pair.child()),
        Form::Group(_) | Form::Sharing(_) | Form::Domains(_) | Form::Arrivals(_) => None,
    })
}
