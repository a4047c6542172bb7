//! Tries one fleet: finds a layout for it, and rebuilds after each loss.
//!
//! Where a rebuild succeeds only by moving survivors, those moves are made beforehand, in the layout itself, and every
//! loss is tried again. So free room gathers where large replicas will need it.

use std::num::NonZeroUsize;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use quorate_models::{Layout, NodeState, Objective, PartitionId, Problem, Values, advance, check, check_partition};
use quorate_solver::engine::Answer;

use super::catalogue::Catalogue;
use super::effort::Effort;
use super::failures::Failure;
use super::fleet::{Fleet, set_states};
use super::rebuild::{Blow, Rebuilder, count_moves};
use crate::crew;
use crate::resilience::room::count_copies;

/// So many times a layout is changed for a loss, for each factor of the effort.
const ROUNDS_PER_FACTOR: u32 = 16;

/// A fleet that works.
#[derive(Clone)]
pub(super) struct Passed {
    pub(super) fleet: Fleet,
    /// Its layout, from today's replicas.
    pub(super) layout: Layout,
    pub(super) values: Values,
    /// The most survivors that move after any one loss.
    pub(super) most_moved: usize,
}

/// A fleet that was not seen to work.
#[derive(Default)]
pub(super) struct Failed {
    /// The failure at which the trial ended, by index, and the nodes that it took; none if the fleet had no layout.
    pub(super) loss: Option<(usize, Vec<quorate_models::NodeId>)>,
    /// Whether no layout exists there, whatever moves are made.
    pub(super) is_proved: bool,
    /// The partitions that seem to lack nodes.
    pub(super) culprits: Vec<PartitionId>,
}

pub(super) struct Trial<'a> {
    pub(super) catalogue: &'a Catalogue,
    pub(super) failures: &'a [Failure],
    pub(super) allows_shuffle: bool,
    pub(super) effort: Effort,
    /// Whether each change of layout is the cheapest that is found, or just any.
    pub(super) spares_moves: bool,
}

impl Trial<'_> {
    pub(super) fn run(&self, fleet: Fleet) -> Result<Passed, Failed> {
        let ceiling = self.catalogue.ceiling;
        let leaving =
            Problem::new(fleet.describe(self.catalogue, NodeState::Draining)).map_err(|_| Failed::default())?;
        let leaving = ceiling.tighten(&leaving);
        let mut layout = self.place(&leaving)?;
        let blows = self.failures.iter().enumerate().flat_map(|(index, failure)| {
            fleet.losses(failure).into_iter().map(move |nodes| Blow {
                failure: index,
                nodes,
                shortfalls: &failure.shortfalls,
            })
        });
        let (mut blows, mut failed) = (Vec::from_iter(blows), Failed::default());
        for _ in (0..ROUNDS_PER_FACTOR * self.effort.factor).take_while(|_| !self.effort.deadline.is_past()) {
            let mut description = advance(&leaving, &layout);
            set_states(&mut description, &fleet.removed, NodeState::Down);
            let cluster = Problem::new(description).map_err(|_| Failed::default())?;
            let steady = ceiling.tighten(&cluster);
            if !is_complete(&steady, &Layout::today(&steady)) {
                let Answer::Possible(mended) = self.effort.decide(&steady, 0) else { break };
                layout = compose(&leaving, &layout, self.cheapen(&steady, mended));
                continue;
            }
            let position = match self.rebuild_all(&cluster, &blows) {
                Ok(most_moved) if is_complete(&leaving, &layout) => {
                    return Ok(Passed { values: check(&leaving, &layout).values, fleet, layout, most_moved });
                }
                Ok(_) => break,
                Err(position) => position,
            };
            // The loss that failed is the likeliest to fail again, so it goes first.
            blows[..=position].rotate_right(1);
            let (blow, after) = (&blows[0], blows[0].strike(&cluster).ok_or_else(Failed::default)?);
            failed.loss = Some((blow.failure, blow.nodes.clone()));
            let answer = if self.allows_shuffle { Answer::Undecided } else { blow.shuffle(&after, &self.effort) };
            let Answer::Possible(shuffled) = answer else {
                let is_proved = matches!(answer, Answer::Impossible)
                    || crate::prove_lack(&after, 0).is_some_and(|_| blow.shortfalls.is_empty());
                return Err(Failed { is_proved, culprits: self.effort.find_culprits(&after), ..failed });
            };
            let shuffled = self.cheapen(&after, shuffled);
            let moved =
                |&id: &PartitionId| shuffled.placements[id].iter().any(|&replica| after.partitions[id].moves(replica));
            failed.culprits = after.partition_ids().filter(moved).collect();
            layout = compose(&leaving, &layout, anticipate(&cluster, &after, &shuffled));
        }
        Err(failed)
    }

    /// A complete layout of the fleet while the nodes that it gives up are drained.
    fn place(&self, leaving: &Problem) -> Result<Layout, Failed> {
        if is_complete(leaving, &Layout::today(leaving)) {
            return Ok(Layout::today(leaving));
        }
        let answer = self.effort.decide(leaving, 0);
        let Answer::Possible(layout) = answer else {
            let is_proved = matches!(answer, Answer::Impossible);
            return Err(Failed { loss: None, is_proved, culprits: self.effort.find_culprits(leaving) });
        };
        Ok(self.cheapen(leaving, layout))
    }

    fn cheapen(&self, problem: &Problem, layout: Layout) -> Layout {
        if self.spares_moves { self.effort.cheapen(problem, layout) } else { layout }
    }

    /// The most survivors that move after any of `blows`, or the position of one after which no layout was found.
    fn rebuild_all(&self, cluster: &Problem, blows: &[Blow]) -> Result<usize, usize> {
        let (has_failed, threads) =
            (std::sync::Arc::new(AtomicBool::new(false)), count_copies(cluster, self.effort.threads));
        let effort = Effort {
            threads: Some(NonZeroUsize::MIN),
            deadline: self.effort.deadline.or_when(&has_failed),
            ..self.effort.clone()
        };
        let rebuilder = Rebuilder::new(cluster, &effort);
        let rebuild = |small: &mut _, position: usize| {
            let blow = &blows[position];
            let shuffle = || {
                let after = blow.strike(cluster).filter(|_| self.allows_shuffle)?;
                let Answer::Possible(layout) = blow.shuffle(&after, &effort) else { return None };
                Some(count_moves(&after, &layout))
            };
            let moved = (!effort.deadline.is_past()).then(|| rebuilder.rebuild(blow, small).or_else(shuffle)).flatten();
            // Only the first to fail has had its full time.
            moved.ok_or_else(|| !has_failed.swap(true, Relaxed))
        };
        let results = crew::share_out(blows.len(), threads, || None, rebuild);
        results
            .iter()
            .position(|&result| result == Err(true))
            .map_or(Ok(results.into_iter().flatten().max().unwrap_or(0)), Err)
    }
}

fn is_complete(problem: &Problem, layout: &Layout) -> bool {
    let report = check(problem, layout);
    report.violations.is_empty() && report.values[Objective::Unplaced] == 0
}

/// The layout of `cluster` in which the survivors already stand where `shuffled` puts them `after` a loss.
fn anticipate(cluster: &Problem, after: &Problem, shuffled: &Layout) -> Layout {
    let mut layout = Layout::today(cluster);
    for (id, placement) in cluster.partition_ids().zip(&mut layout.placements) {
        let (mut moved, mut violations) = (placement.clone(), Vec::new());
        let mut survivors =
            Vec::from_iter(moved.iter_mut().filter(|replica| after.nodes[replica.node].state != NodeState::Down));
        let is_whole = survivors.len() == placement.len();
        for replica in &shuffled.placements[id] {
            if let Some(own) = replica.origin.map(|origin| &mut survivors[origin as usize]) {
                (own.node, own.primary) = (replica.node, if is_whole { replica.primary } else { own.primary });
            }
        }
        if moved != *placement {
            check_partition(cluster, id, &moved, &mut violations);
            *placement = if violations.is_empty() { moved } else { placement.clone() };
        }
    }
    layout
}

/// The layout of `problem` that is reached by `first` and then by `second`, which starts from `first`.
fn compose(problem: &Problem, first: &Layout, mut second: Layout) -> Layout {
    for (id, placement) in problem.partition_ids().zip(&mut second.placements) {
        placement.iter_mut().for_each(|replica| {
            replica.origin = replica.origin.and_then(|at| first.placements[id][at as usize].origin)
        });
        // No replica may arrive where its partition runs today, so the one that runs there stays in its stead.
        for (origin, running) in
            (0..).zip(&problem.partitions[id].running).filter(|_| !problem.service_of(id).multiple_per_node)
        {
            if let Some(here) = placement.iter().position(|replica| replica.node == running.node) {
                let other = std::mem::replace(&mut placement[here].origin, None);
                placement
                    .iter_mut()
                    .filter(|replica| replica.origin == Some(origin))
                    .for_each(|replica| replica.origin = other);
                placement[here].origin = Some(origin);
            }
        }
    }
    second
}
