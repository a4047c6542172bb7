//! Fills one wave after another with the steps that have room.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use quorate_models::{Layout, NodeId, PartitionId, Placement, Problem, Replica, Rule, check_affinity};
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::intent::{Intent, Leeway, Traveller, nodes_of};
use super::pairing::Pairing;
use super::route::{Change, Route};
use super::{Blocked, ScheduleOptions, Step};
use crate::ledger::{Charge, Ledger};

/// A wave that is being filled.
#[derive(Default)]
struct Wave {
    started: Vec<(Step, Route)>,
    releases: Vec<Charge>,
    /// The steps on each node in this wave, and those promised for the next.
    busy: [FxHashMap<NodeId, usize>; 2],
}

#[derive(Clone)]
pub(super) struct Scheduler<'a> {
    pub(super) problem: &'a Problem,
    options: ScheduleOptions,
    pub(super) ledger: Ledger<'a>,
    /// One for each partition.
    pub(super) travellers: Vec<Traveller>,
    /// The partitions with steps left, the most pressing first.
    pub(super) queue: Vec<PartitionId>,
    /// The affinity children of each parent.
    pub(super) children: FxHashMap<PartitionId, Vec<PartitionId>>,
    /// The nodes, grouped by their fault and upgrade domain.
    cells: Vec<Vec<NodeId>>,
    waves: Vec<Vec<Step>>,
}

impl<'a> Scheduler<'a> {
    pub(super) fn new(problem: &'a Problem, goal: &Layout, options: ScheduleOptions, pairing: Pairing) -> Self {
        let (mut cells, mut children) = (BTreeMap::<_, Vec<_>>::new(), FxHashMap::<_, Vec<_>>::default());
        problem.node_ids().for_each(|node| cells.entry(problem.nodes[node].domains).or_default().push(node));
        let cells: Vec<_> = cells.into_values().collect();
        for partition in problem.partition_ids() {
            if let Some(affinity) = problem.service_of(partition).affinity {
                children.entry(affinity.parent).or_default().push(partition);
            }
        }
        let travellers: Vec<_> = (goal.placements.par_iter().enumerate())
            .map(|(index, goal)| pairing(problem, &cells, PartitionId::new(index), goal))
            .collect();
        let queue = problem.partition_ids().filter(|&id| !travellers[id].choices.is_empty()).collect();
        let ledger = Ledger::new(problem, &Layout::today(problem));
        let mut scheduler = Self { problem, options, ledger, travellers, queue, children, cells, waves: Vec::new() };
        scheduler.prioritise();
        scheduler
    }

    /// First come the partitions that make room for others, then those with many steps or on busy nodes.
    fn prioritise(&mut self) {
        let problem = self.problem;
        let charges = |traveller: &Traveller| {
            traveller.route.pending().map(|change| traveller.route.charges(problem, change)).collect::<Vec<_>>()
        };
        let (mut crowded, mut traffic) = (vec![false; problem.nodes.len()], vec![0; problem.nodes.len()]);
        let mut all_at_once = self.ledger.clone();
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
            let nodes = steps.iter().flat_map(|(gains, releases)| gains.iter().chain(releases));
            Reverse((makes_room, steps.len(), nodes.map(|charge| traffic[charge.node]).max()))
        });
    }

    /// The waves, and whether any of them needed leeway. A `seed` shuffles the partitions.
    pub(super) fn run(mut self, seed: Option<u64>) -> Result<(Vec<Vec<Step>>, bool), Vec<Blocked>> {
        if let Some(seed) = seed {
            fastrand::Rng::with_seed(seed).shuffle(&mut self.queue);
        }
        let mut was_stuck = false;
        while !self.queue.is_empty() {
            if !self.fill(Leeway::None) && !self.fill(Leeway::Borrow) {
                was_stuck = true;
                self.rescue()?;
            }
        }
        Ok((self.waves, was_stuck))
    }

    /// Runs one wave, if any step can start. Exposed partitions go first.
    fn fill(&mut self, leeway: Leeway) -> bool {
        let mut wave = Wave::default();
        let (exposed, others): (Vec<PartitionId>, Vec<PartitionId>) =
            self.queue.iter().partition(|&&id| self.travellers[id].route.standing.exposed);
        let turns = exposed.into_iter().map(|id| (id, Leeway::Borrow)).chain(others.into_iter().map(|id| (id, leeway)));
        for (id, leeway) in turns {
            if self.is_full(&wave) {
                break;
            }
            let (problem, traveller) = (self.problem, &self.travellers[id]);
            let sheltering = traveller.shelters.iter().flat_map(|&(position, cell)| {
                let spares = self.cells[cell].iter().filter(|&&node| traveller.route.may_park_on(problem, node));
                spares.map(move |&node| Intent::alone(problem, &traveller.route, Change::Go(position, Some(node))))
            });
            let found = sheltering.chain(traveller.intents(problem, leeway)).find(|intent| {
                is_free(problem, &self.options, &wave, &traveller.route, intent)
                    && self.ledger.shortfall(&intent.needs).is_none()
            });
            if let Some(intent) = found {
                self.start(&mut wave, id, intent);
            }
        }
        self.finish(wave)
    }

    /// Runs `changes`, which have room together, in as few waves as the throttles allow.
    pub(super) fn force(&mut self, mut changes: Vec<(PartitionId, Change)>) {
        while !changes.is_empty() {
            let mut wave = Wave::default();
            changes.retain(|&(id, change)| {
                let route = &self.travellers[id].route;
                let intent = Intent::alone(self.problem, route, change);
                let waits = self.is_full(&wave) || !is_free(self.problem, &self.options, &wave, route, &intent);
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
            let route = &self.travellers[id].route;
            let intent = Intent::alone(self.problem, route, change);
            let joins = wave.started.iter().all(|(step, _)| step.partition != id)
                && !self.is_full(&wave)
                && is_free(self.problem, &self.options, &wave, route, &intent)
                && self.ledger.shortfall(&intent.needs).is_none();
            if !joins {
                self.finish(std::mem::take(&mut wave));
            }
            self.start(&mut wave, id, Intent::alone(self.problem, &self.travellers[id].route, change));
        }
        self.finish(wave);
        self.waves
    }

    fn is_full(&self, wave: &Wave) -> bool {
        self.options.max_per_wave.is_some_and(|most| wave.started.len() >= most.get())
    }

    fn start(&mut self, wave: &mut Wave, id: PartitionId, intent: Intent) {
        let (problem, route) = (self.problem, &self.travellers[id].route);
        let (next, (gains, releases)) = (route.after(problem, intent.change), route.charges(problem, intent.change));
        let mut step = route.step(problem, intent.change, &next);
        if self.parts_kin(id, &next.placement()) {
            step.breaks.push(Rule::Affinity);
        }
        if step.to.is_some_and(|node| self.ledger.spreads_too_far(id, node)) {
            step.breaks.push(Rule::MaximumNodes);
        }
        for (busy, nodes) in wave.busy.iter_mut().zip([nodes_of(&gains, &releases), intent.next_nodes]) {
            nodes.into_iter().for_each(|node| *busy.entry(node).or_default() += 1);
        }
        self.ledger.add(&intent.needs);
        wave.releases.extend(intent.needs[gains.len()..].iter().chain(&releases));
        wave.started.push((step, next));
    }

    /// Whether giving `id` this `placement` breaks an affinity, other than one that is broken today and still.
    fn parts_kin(&self, id: PartitionId, placement: &[Replica]) -> bool {
        let problem = self.problem;
        self.children.get(&id).map_or(&[id][..], Vec::as_slice).iter().any(|&child| {
            let Some(affinity) = problem.service_of(child).affinity else { return false };
            let pair = [child, affinity.parent];
            let is_broken = |[own, parent]: [Placement; 2]| check_affinity(affinity, child, &own, &parent).is_some();
            let now = |other: PartitionId| self.travellers[other].route.placement();
            is_broken(pair.map(|other| if other == id { placement.into() } else { now(other) }))
                && !(is_broken(pair.map(now)) && is_broken(pair.map(|other| problem.partitions[other].today())))
        })
    }

    fn finish(&mut self, wave: Wave) -> bool {
        if wave.started.is_empty() {
            return false;
        }
        self.ledger.remove(&wave.releases);
        let (mut steps, routes): (Vec<_>, Vec<_>) = wave.started.into_iter().unzip();
        let (problem, cells) = (self.problem, &self.cells);
        let moved = routes.into_par_iter().with_min_len(64).map(|route| Traveller::new(problem, cells, route));
        for traveller in moved.collect::<Vec<_>>() {
            let id = traveller.route.partition;
            if std::mem::replace(&mut self.travellers[id], traveller).choices.is_empty() {
                self.queue.push(id);
            }
        }
        self.queue.retain(|&id| !self.travellers[id].choices.is_empty());
        steps.sort_by_key(|step| step.partition);
        self.waves.push(steps);
        true
    }
}

/// Whether the throttle on each node lets `intent` start.
fn is_free(problem: &Problem, options: &ScheduleOptions, wave: &Wave, route: &Route, intent: &Intent) -> bool {
    let Some(most) = options.max_per_node else { return true };
    let (gains, releases) = route.charges(problem, intent.change);
    let has_turn = |when: usize, node: &NodeId| wave.busy[when].get(node).is_none_or(|&steps| steps < most.get());
    gains.iter().chain(&releases).all(|charge| has_turn(0, &charge.node))
        && intent.next_nodes.iter().all(|node| has_turn(1, node))
}
