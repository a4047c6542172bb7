//! Tries one fleet: finds a layout for it, and rebuilds after each loss.
//!
//! Where a rebuild lacks room on some nodes, that room is [reserved](super::reservations), the layout is mended to
//! leave it free, and every loss is tried again.

use std::num::NonZeroUsize;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use quorate_models::{Layout, NodeId, NodeState, Objective, PartitionId, Problem, Values, advance, check};
use quorate_solver::engine::{Answer, count_replicas};

use super::catalogue::Catalogue;
use super::effort::Effort;
use super::failures::Failure;
use super::fleet::{Fleet, set_states};
use super::rebuild::{Blow, Miss, Rebuilder, count_moves};
use super::reservations::Reservations;
use crate::resilience::room::count_copies;
use crate::{crew, prove_lack};

/// So many times a layout is mended, for each factor of the effort.
const ROUNDS_PER_FACTOR: u32 = 12;
/// So many of those times may move the lost replicas, where no room can be made for them.
const EVICTIONS_PER_FACTOR: u32 = 4;
/// A round tries no further loss once so many have missed.
const MISSES_PER_ROUND: usize = 8;
/// In a problem of at most this many replicas, it pays to prove that a fleet fails.
pub(super) const FEW_REPLICAS: u32 = 300;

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
    pub(super) loss: Option<(usize, Vec<NodeId>)>,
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
    pub(super) fn run(mut self, fleet: Fleet) -> Result<Passed, Failed> {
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
        let (mut blows, mut failed, mut reservations) =
            (Vec::from_iter(blows), Failed::default(), Reservations::default());
        let mut evictions = 0..EVICTIONS_PER_FACTOR * self.effort.factor;
        for round in 0..ROUNDS_PER_FACTOR * self.effort.factor {
            self.effort.seed = self.effort.seed.wrapping_add(1);
            let mut description = advance(&leaving, &layout);
            set_states(&mut description, &fleet.removed, NodeState::Down);
            let cluster = Problem::new(description).map_err(|_| Failed::default())?;
            let steady = ceiling.tighten(&cluster);
            // Once the drained nodes are gone, an adaptive rule may turn stricter.
            if !is_complete(&steady, &Layout::today(&steady)) {
                let Some(mended) = self.effort.decide(&steady, 0).layout() else { break };
                layout = compose(&leaving, &layout, self.cheapen(&steady, mended));
                continue;
            }
            let misses = match self.rebuild_all(&cluster, &blows) {
                Ok(most_moved) if is_complete(&leaving, &layout) => {
                    return Ok(Passed { values: check(&leaving, &layout).values, fleet, layout, most_moved });
                }
                Err(misses) if !misses.is_empty() && !self.effort.deadline.is_past() => misses,
                _ => break,
            };
            let (position, first) =
                misses.iter().min_by_key(|(_, miss)| !miss.claims.is_empty()).expect("a loss has missed");
            let blow = &blows[*position];
            failed = Failed {
                loss: Some((blow.failure, blow.nodes.clone())),
                is_proved: (round == 0 || first.claims.is_empty()) && self.refutes(&cluster, blow),
                culprits: misses.iter().flat_map(|(_, miss)| &miss.culprits).copied().collect(),
            };
            if failed.is_proved || self.allows_shuffle {
                break;
            }
            misses.iter().for_each(|(_, miss)| reservations.add(&miss.claims));
            let mended = (!first.claims.is_empty())
                .then(|| reservations.mend(&cluster, &steady, &blow.nodes, &first.claims, &self.effort));
            let evict = || {
                evictions
                    .next()
                    .and_then(|_| reservations.evict(&cluster, &steady, &blow.nodes, &first.culprits, &self.effort))
            };
            let Some((reserved, mended)) = mended.flatten().or_else(evict) else { break };
            layout = compose(&leaving, &layout, self.cheapen(&reserved, mended));
            // The losses that were not reached go first, so that the misses of all are known soon.
            let reached = misses.iter().map(|&(position, _)| position + 1).max().unwrap_or(0);
            blows.rotate_left(reached);
        }
        Err(failed)
    }

    /// Whether no layout exists after `blow`, whatever moves are made.
    fn refutes(&self, cluster: &Problem, blow: &Blow) -> bool {
        blow.strike(cluster).is_some_and(|after| {
            (blow.shortfalls.is_empty() && prove_lack(&after, 0).is_some())
                || (count_replicas(&after) <= FEW_REPLICAS
                    && matches!(blow.shuffle(&after, &self.effort), Answer::Impossible))
        })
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

    /// The most survivors that move after any of `blows`, or else the first few that miss, each with its position.
    fn rebuild_all(&self, cluster: &Problem, blows: &[Blow]) -> Result<usize, Vec<(usize, Miss)>> {
        let (missed, threads) = (AtomicUsize::new(0), count_copies(cluster, self.effort.threads));
        let effort = Effort { threads: Some(NonZeroUsize::MIN), ..self.effort.clone() };
        let (rebuilder, most) =
            (Rebuilder::new(cluster, &effort), if self.allows_shuffle { 1 } else { MISSES_PER_ROUND });
        let rebuild = |small: &mut _, position: usize| {
            let blow = &blows[position];
            let shuffle = |miss: Miss| {
                let after = self.allows_shuffle.then(|| blow.strike(cluster)).flatten();
                after.and_then(|after| Some(count_moves(&after, &blow.shuffle(&after, &effort).layout()?))).ok_or(miss)
            };
            (missed.load(Relaxed) < most && !effort.deadline.is_past()).then(|| {
                rebuilder.rebuild(blow, small).or_else(shuffle).inspect_err(|miss| {
                    missed.fetch_add(if miss.claims.is_empty() { most } else { 1 }, Relaxed);
                })
            })
        };
        let results = crew::share_out(blows.len(), threads, || None, rebuild);
        let most_moved = results.iter().try_fold(0, |most, result| Some(most.max(*result.as_ref()?.as_ref().ok()?)));
        most_moved.ok_or_else(|| {
            (0..).zip(results).filter_map(|(position, result)| Some((position, result?.err()?))).collect()
        })
    }
}

fn is_complete(problem: &Problem, layout: &Layout) -> bool {
    let report = check(problem, layout);
    report.violations.is_empty() && report.values[Objective::Unplaced] == 0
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
                let other = placement[here].origin.take();
                placement
                    .iter_mut()
                    .filter(|replica| replica.origin == Some(origin))
                    .for_each(|replica| replica.origin = other);
                placement[here].origin = Some(origin);
            }
        }
        // A replica that `first` builds could lead in `second`, but in one plan only a running one may.
        let own = &problem.partitions[id];
        let Some(leader) = placement.iter().position(|replica| replica.primary && replica.origin.is_none()) else {
            continue;
        };
        if let Some(moved) = placement.iter().position(|&replica| own.moves(replica)) {
            placement[leader].origin = placement[moved].origin.take();
        } else if let Some(heir) = placement
            .iter_mut()
            .filter(|replica| replica.origin.is_some())
            .max_by_key(|replica| replica.origin == own.primary)
        {
            heir.primary = true;
            placement[leader].primary = false;
        }
    }
    second
}
