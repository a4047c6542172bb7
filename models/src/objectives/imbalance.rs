//! Objective `imbalance`: a convex cost of each node's distance from a band around its fair share.

use std::ops::Range;
use std::sync::Arc;

use super::cost_model::{CostModel, Definition};
use crate::{Layout, LoadId, MetricId, NodeId, NodeLoads, PartitionId, Problem};

pub(super) const DEFINITION: Definition =
    Definition { name: "imbalance", is_in_tenths: false, cost_model: CostModel::Bands };

/// What a term of `imbalance` adds up on each node.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Measure {
    /// The load of one metric.
    Load(MetricId),
    /// The number of primaries.
    Primaries,
    /// The number of replicas.
    Replicas,
}

/// One thing that is to be even.
///
/// A problem has a term for each metric in order, then one for all primaries, then those of the services with `spread`.
#[derive(Clone, Debug)]
pub struct BalanceTerm {
    /// What it adds up.
    pub measure: Measure,
    /// The indices of the partitions that count, unless all do.
    pub partitions: Option<Range<usize>>,
    /// The class of each node. The nodes of one class have the same band in every term.
    pub(crate) classes: Arc<[u32]>,
    /// The band of each class. A term that does not count has none.
    pub(crate) bands: Vec<Option<Band>>,
}

/// The amounts that count as balanced on one node, and the cost of any other.
///
/// The distance from the band is cut into *steps*, and each unit costs more in a further step, by [`Band::RATES`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Band {
    /// The least amount that costs nothing.
    pub low: u64,
    /// The most.
    pub high: u64,
    /// The node's share, rounded up to a whole [grain](Band::grain). One whose share is nothing has the term's largest here.
    pub share: u64,
    /// What a distance of one whole share would cost at the rate of the first step.
    pub weight: u64,
}

/// One straight piece of a band's cost. From the distance `start` on, the cost times the share is `slope · distance − offset`.
#[derive(Clone, Copy, Debug)]
pub struct Line {
    /// Where it begins.
    pub start: u64,
    /// The weight times its rate.
    pub slope: u128,
    /// What makes it meet the line before it.
    pub offset: u128,
}

impl Band {
    /// So many steps make a share.
    const STEPS_PER_SHARE: u64 = 20;
    /// A share has at most so many grains.
    const GRAINS_PER_SHARE: u64 = 1000;
    /// The step at which each rate begins, and that rate. These lines touch a parabola, so the cost is about quadratic,
    /// and they are few, which keeps the linear model small.
    pub const RATES: [(u64, u64); 10] =
        [(0, 1), (1, 2), (2, 3), (3, 4), (5, 7), (8, 10), (12, 15), (18, 22), (27, 33), (40, 48)];

    /// The band from `low` to `high` of a node with this `share`.
    pub fn new(low: u64, high: u64, share: u64, weight: u64) -> Self {
        let band = Self { low, high, share, weight };
        Self { share: share.next_multiple_of(band.grain()), ..band }
    }

    /// A distance is rounded up to a multiple of this, so that large loads make no large numbers.
    #[inline]
    pub fn grain(&self) -> u64 {
        self.share.div_ceil(Self::GRAINS_PER_SHARE).max(1)
    }

    /// The length of a step.
    #[inline]
    pub fn step(&self) -> u64 {
        self.share.div_ceil(Self::STEPS_PER_SHARE * self.grain()) * self.grain()
    }

    /// How far `amount` lies outside.
    #[inline]
    pub fn distance(&self, amount: u64) -> u64 {
        amount.saturating_sub(self.high) + self.low.saturating_sub(amount)
    }

    /// The pieces of the cost, in order.
    #[inline]
    pub fn lines(&self) -> impl Iterator<Item = Line> + use<> {
        let (step, weight) = (self.step(), u128::from(self.weight));
        Self::RATES.into_iter().map(move |(first, rate)| Line {
            start: first * step,
            slope: weight * u128::from(rate),
            offset: weight * u128::from(rate * (rate - 1) / 2) * u128::from(step),
        })
    }

    /// What `distance` would cost if nothing were rounded up, times the share.
    #[inline]
    pub fn scaled_cost(&self, distance: u64) -> u128 {
        let line = self.lines().take_while(|line| line.start <= distance).last();
        line.map_or(0, |line| line.slope * u128::from(distance) - line.offset)
    }

    /// What `amount` adds to `imbalance`.
    #[inline]
    pub fn cost(&self, amount: u64) -> u64 {
        let cost = match self.distance(amount) {
            0 => return 0,
            distance => self.scaled_cost(distance.next_multiple_of(self.grain())),
        };
        u64::try_from(cost.div_ceil(self.share.into())).unwrap_or(u64::MAX)
    }

    /// The greatest distance that costs at most `cost`.
    pub fn reach(&self, cost: u64) -> u64 {
        let reaches = self.lines().map(|line| (u128::from(cost) * u128::from(self.share) + line.offset) / line.slope);
        let reach = reaches.min().and_then(|reach| reach.try_into().ok()).unwrap_or(u64::MAX);
        reach - reach % self.grain()
    }
}

impl BalanceTerm {
    /// Whether any node has a band.
    pub fn counts(&self) -> bool {
        !self.bands.is_empty()
    }

    /// The band of `node`, if its amount counts.
    #[inline]
    pub fn band(&self, node: NodeId) -> Option<&Band> {
        self.bands.get(self.classes[node.index()] as usize)?.as_ref()
    }

    /// What a replica with `load` adds, if its partition counts.
    #[inline]
    pub fn amount(&self, problem: &Problem, load: LoadId, primary: bool) -> u64 {
        match self.measure {
            Measure::Load(metric) => problem.load(load)[metric].into(),
            Measure::Primaries => primary.into(),
            Measure::Replicas => 1,
        }
    }

    /// Each node that has a band, with that and with its amount in `layout`, whose node loads are `loads`.
    pub fn standings<'a>(
        &'a self,
        layout: &Layout,
        loads: &'a NodeLoads,
    ) -> impl Iterator<Item = (NodeId, &'a Band, u64)> + use<'a> {
        let own = self.partitions.clone().map(|partitions| {
            let (mut counts, counts_all) = (vec![0; self.classes.len()], self.measure == Measure::Replicas);
            let replicas = layout.placements[partitions].iter().flatten();
            replicas.for_each(|replica| counts[replica.node] += u64::from(counts_all || replica.primary));
            counts
        });
        let nodes = if self.counts() { self.classes.len() } else { 0 };
        (0..nodes).map(NodeId::new).filter_map(move |node| {
            let amount = match (&own, self.measure) {
                (Some(counts), _) => counts[node],
                (None, Measure::Load(metric)) => loads.on(node)[metric],
                (None, Measure::Primaries) => loads.primaries[node].into(),
                (None, Measure::Replicas) => loads.replicas[node].into(),
            };
            Some((node, self.band(node)?, amount))
        })
    }
}

impl Problem {
    /// The indices in [`balance`](crate::ProblemParts::balance) of the terms in which `partition` counts.
    pub fn balance_terms_of(&self, partition: PartitionId) -> impl DoubleEndedIterator<Item = usize> + Clone + use<> {
        let count_before = |is_before: &dyn Fn(&Range<usize>) -> bool| {
            self.balance.partition_point(|term| term.partitions.as_ref().is_none_or(is_before))
        };
        let own =
            count_before(&|own| own.end <= partition.index())..count_before(&|own| own.start <= partition.index());
        (0..count_before(&|_| false)).chain(own)
    }

    /// The `imbalance` of `layout`, whose node loads are `loads`.
    pub fn imbalance(&self, layout: &Layout, loads: &NodeLoads) -> u64 {
        let standings = self.balance.iter().flat_map(|term| term.standings(layout, loads));
        standings.map(|(_, band, amount)| band.cost(amount)).fold(0, u64::saturating_add)
    }
}
