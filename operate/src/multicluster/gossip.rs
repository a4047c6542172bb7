//! How long a configuration that is written to the channel takes to reach every silo.
//!
//! Writing the record sends no message, so only Orleans' background gossip spreads it. Once in each
//! interval a silo draws one of the other gateways or the channel. From the channel it learns the
//! configuration. To a gateway's cluster it only tells what it knows, through any gateway there.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;
use std::time::Duration;

use rayon::prelude::*;

/// The most silos of one cluster that act as gateways.
const MOST_GATEWAYS: usize = 10;
/// Each silo stretches its interval, once, by up to this share.
const MOST_STRETCH: f64 = 0.05;
/// Times are counted in these parts of an interval.
const TICKS: f64 = 1e6;
/// The runs of the simulation have about this many silos in all.
const SIMULATED_SILOS: usize = 1_000_000;
/// The fewest runs, which still give a 99th percentile.
const FEWEST_RUNS: usize = 200;
/// The most runs, however few the silos.
const MOST_RUNS: usize = 1_000;

/// The gossip's settings.
#[derive(Clone, Copy, Debug)]
pub struct GossipOptions {
    /// How often each silo gossips.
    pub interval: Duration,
    /// The simulation's seed.
    pub seed: u64,
}

impl Default for GossipOptions {
    fn default() -> Self {
        Self { interval: Duration::from_secs(30), seed: 0 }
    }
}

/// The length of one wait for gossip.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Wait {
    /// The silos that must hear of the change.
    pub silos: usize,
    /// Orleans' rule of thumb: the interval × log2(silos).
    pub expected: Duration,
    /// The simulation's median.
    pub median: Duration,
    /// The simulation's 99th percentile.
    pub percentile_99: Duration,
}

impl Wait {
    /// The wait for clusters with these numbers of silos.
    pub fn estimate(clusters: &[usize], options: &GossipOptions) -> Self {
        let silos: usize = clusters.iter().sum();
        // Gateways take the first numbers, a cluster at a time; each entry has its cluster's range.
        let mut gateways: Vec<Range<usize>> = Vec::new();
        for count in clusters.iter().map(|&silos| silos.min(MOST_GATEWAYS)) {
            gateways.extend(std::iter::repeat_n(gateways.len()..gateways.len() + count, count));
        }
        let runs = (SIMULATED_SILOS / silos.max(1)).clamp(FEWEST_RUNS, MOST_RUNS);
        let mut random = fastrand::Rng::with_seed(options.seed);
        let forks: Vec<_> = std::iter::repeat_with(|| random.fork()).take(runs).collect();
        let mut lengths: Vec<u64> = forks.into_par_iter().map(|random| simulate(silos, &gateways, random)).collect();
        lengths.sort_unstable();
        let percentile =
            |share: usize| options.interval.mul_f64(lengths[(runs * share).div_ceil(100) - 1] as f64 / TICKS);
        let expected = options.interval.mul_f64((silos.max(1) as f64).log2());
        Self { silos, expected, median: percentile(50), percentile_99: percentile(99) }
    }
}

/// The time at which the last silo learns the configuration.
fn simulate(silos: usize, gateways: &[Range<usize>], mut random: fastrand::Rng) -> u64 {
    let periods: Vec<u64> = (0..silos).map(|_| (TICKS * (1.0 + MOST_STRETCH * random.f64())) as u64).collect();
    let mut turns: BinaryHeap<_> = (0..silos).map(|silo| Reverse((random.u64(..periods[silo]), silo))).collect();
    let (mut knows, mut unaware_gateways, mut last) = (vec![false; silos], gateways.len(), 0);
    while unaware_gateways > 0
        && let Some(Reverse((time, silo))) = turns.pop()
    {
        // A gateway cannot draw itself, so its own number stands for the channel.
        let channel = silo.min(gateways.len());
        let drawn = random.usize(..gateways.len().max(channel + 1));
        let learner =
            if drawn == channel { Some(silo) } else { knows[silo].then(|| random.usize(gateways[drawn].clone())) };
        if let Some(learner) = learner.filter(|&learner| !knows[learner]) {
            (knows[learner], last) = (true, time);
            unaware_gateways -= usize::from(learner < gateways.len());
        }
        turns.push(Reverse((time + periods[silo], silo)));
    }
    // Nobody tells the others, so each needs a geometric number of further turns to draw the channel.
    let miss = (1.0 - 1.0 / (gateways.len() + 1) as f64).ln();
    let unaware = turns.into_iter().filter(|&Reverse((_, silo))| !knows[silo]);
    unaware
        .map(|Reverse((time, silo))| time + periods[silo] * ((1.0 - random.f64()).ln() / miss) as u64)
        .fold(last, u64::max)
}
