//! Replays the branch-and-bound proof of one node's pricing problem, a multiple-choice knapsack in several dimensions.
//!
//! It is written as a covering problem. With the heaviest option of each group some metrics would overflow, and each
//! other option relieves them by the load that it saves. The proof gives Lagrangian weights of at least 0 on the
//! overflows. For any such weights, each group's least cost net of weighted relief, plus the weighted overflows, is a
//! lower bound on every selection that fits.

use super::Stop;

/// Prices of rows, and costs within a knapsack, are in units of 2 to the minus this.
pub const PRICE_BITS: u32 = 16;
/// Prices of zones, and sums over nodes, are in units of 2 to the minus this.
pub const FINE_BITS: u32 = 40;
/// The highest weight on an overflow. It keeps all sums within 128 bits.
pub const MOST_WEIGHT: u64 = 1 << 58;
/// The subproblems on the stack may hold this many options in all, which bounds the memory that a proof can take.
const MOST_WAITING: usize = 1 << 26;

/// One option of a group, before presolve.
pub(super) struct Offer<'a> {
    pub(super) group: usize,
    pub(super) cost: i128,
    /// Empty for no load.
    pub(super) load: &'a [u32],
}

impl Offer<'_> {
    fn amount(&self, metric: usize) -> u32 {
        self.load.get(metric).copied().unwrap_or(0)
    }
}

/// A knapsack after presolve, without dominated options, decided groups and metrics that cannot overflow.
#[derive(Default)]
pub struct Knapsack {
    /// The sum of each group's least cost.
    base: i128,
    /// Each option's group, and its cost above the least of that group.
    pub options: Vec<(usize, u64)>,
    /// The groups before this one are running replicas.
    pub residents: usize,
    /// The overflow in each metric that has one.
    pub overflows: Vec<i64>,
    reliefs: Vec<u32>,
    /// Every cost is a multiple of this.
    pub gcd: u64,
    /// Weights are in units of a cost over 2 to the power of this.
    pub shift: u32,
}

/// One node of the branch-and-bound tree.
#[derive(Clone, Default)]
struct Subproblem {
    /// The options of the groups that are not decided.
    open: Vec<usize>,
    /// The options of the other groups, what they cost, and the overflows that they leave.
    taken: Vec<usize>,
    cost: i128,
    overflows: Vec<i64>,
    /// A lower bound on its cost, in multiples of the gcd.
    bound: u64,
}

impl Knapsack {
    /// The least cost if nothing fits.
    pub const IMPOSSIBLE: i128 = i128::MAX;

    pub(super) fn new(mut offers: Vec<Offer>, residents: usize, groups: usize, rooms: &[i64]) -> Self {
        let same_group = |a: &Offer, b: &Offer| a.group == b.group;
        if offers.chunk_by(same_group).count() < groups {
            return Self { base: Self::IMPOSSIBLE, ..Self::default() };
        }
        // An option that is neither cheaper nor lighter than another is never needed.
        offers.chunk_by_mut(same_group).for_each(|group| group.sort_by_key(|offer| offer.cost));
        let mut useful: Vec<Offer> = Vec::with_capacity(offers.len());
        for offer in offers {
            let mut cheaper = useful.iter().rev().take_while(|other| other.group == offer.group);
            if cheaper.all(|other| (0..other.load.len()).any(|metric| offer.amount(metric) < other.load[metric])) {
                useful.push(offer);
            }
        }
        let heaviest = |group: &[Offer], metric| group.iter().map(|offer| offer.amount(metric)).max().unwrap_or(0);
        let total = |metric| useful.chunk_by(same_group).map(|group| i64::from(heaviest(group, metric))).sum::<i64>();
        let overflows = rooms.iter().enumerate().map(|(metric, room)| (metric, total(metric) - room));
        let (metrics, overflows): (Vec<usize>, Vec<i64>) = overflows.filter(|&(_, overflow)| overflow > 0).unzip();
        let shift = overflows.iter().max().map_or(0, |most| most.ilog2().min(31) + 5);
        let mut this = Self { residents, overflows, shift, ..Self::default() };
        for group in useful.chunk_by(same_group) {
            this.base += group[0].cost;
            for offer in group.iter().filter(|_| group.len() > 1 && !metrics.is_empty()) {
                let cost = ((offer.cost - group[0].cost) >> (FINE_BITS - PRICE_BITS)).min(1 << 62) as u64;
                this.options.push((offer.group, cost));
                this.gcd = gcd(cost, this.gcd);
                // Relief beyond the whole overflow is of no use.
                let relief = |(&metric, &overflow): (&usize, &i64)| {
                    i64::from(heaviest(group, metric) - offer.amount(metric)).min(overflow) as u32
                };
                this.reliefs.extend(metrics.iter().zip(&this.overflows).map(relief));
            }
        }
        Self { gcd: this.gcd.max(1), ..this }
    }

    /// What `option` takes off each overflow.
    pub fn relief(&self, option: usize) -> &[u32] {
        &self.reliefs[option * self.overflows.len()..][..self.overflows.len()]
    }

    /// No selection costs more than this, in multiples of the gcd.
    pub fn dearest(&self) -> u64 {
        self.options.iter().fold(0, |sum, &(_, cost)| sum.saturating_add(cost / self.gcd))
    }

    /// A cost that no selection is below; `None` if `proof` is malformed. An empty proof shows the plain bound.
    ///
    /// A proof is a target in multiples of the gcd, then a step for each subproblem, depth first: a tag, and a weight
    /// for each overflow.
    /// The tag 0 marks a leaf. With `1 + 2·option`, the subtree without the option follows, then the one with it.
    /// With one more than that, they follow in the other order.
    pub fn least(&self, proof: &[u64], stop: Stop) -> Option<i128> {
        let Some((&(mut goal), steps)) = proof.split_first().filter(|_| self.base != Self::IMPOSSIBLE) else {
            return (!stop()).then_some(self.base);
        };
        let whole = Subproblem {
            open: (0..self.options.len()).collect(),
            overflows: self.overflows.clone(),
            ..Subproblem::default()
        };
        let mut waiting = vec![whole];
        goal = goal.min(self.dearest().saturating_add(1));
        for step in steps.chunks(1 + self.overflows.len()) {
            let (mut part, (&tag, weights)) = (waiting.pop()?, step.split_first()?);
            let is_too_deep = waiting.len() * (self.options.len() + step.len() + 8) > MOST_WAITING;
            if is_too_deep || weights.iter().any(|&weight| weight > MOST_WEIGHT) || stop() {
                return None;
            }
            self.tighten(&mut part, weights, goal);
            let Some(tag) = tag.checked_sub(1) else {
                self.tighten(&mut part, &[], goal);
                goal = goal.min(part.bound);
                continue;
            };
            let option = usize::try_from(tag / 2).ok()?;
            let (group, mut with) = (self.options.get(option)?.0, part.clone());
            // Each open group has two options or more, so neither branch empties it.
            if part.open.contains(&option) {
                with.open.retain(|&other| other == option || self.options[other].0 != group);
                part.open.retain(|&other| other != option);
            } else if part.taken.contains(&option) {
                part.bound = u64::MAX;
            } else {
                with.bound = u64::MAX;
            }
            waiting.extend(if tag % 2 == 0 { [with, part] } else { [part, with] });
        }
        let above = (i128::from(goal) * i128::from(self.gcd)) << (FINE_BITS - PRICE_BITS);
        waiting.is_empty().then(|| if goal > self.dearest() { Self::IMPOSSIBLE } else { self.base + above })
    }

    /// Raises the bound of `part` with `weights`, and removes options by reduced cost against `goal` and by
    /// propagating the limits.
    fn tighten(&self, part: &mut Subproblem, weights: &[u64], goal: u64) {
        if part.bound >= goal {
            return;
        }
        let same_group = |&a: &usize, &b: &usize| self.options[a].0 == self.options[b].0;
        let value = |&option: &usize| {
            let relief = weights.iter().zip(self.relief(option)).map(|(&w, &r)| u128::from(w) * u128::from(r));
            (i128::from(self.options[option].1) << self.shift) - relief.sum::<u128>() as i128
        };
        let values: Vec<(usize, i128)> = part.open.iter().map(|option| (*option, value(option))).collect();
        let groups = || values.chunk_by(|a, b| same_group(&a.0, &b.0));
        let least = |group: &[(usize, i128)]| group.iter().map(|&(_, value)| value).min().unwrap_or(0);
        let overflows = weights.iter().zip(&part.overflows).map(|(&w, &o)| i128::from(w) * i128::from(o));
        let sum = (part.cost << self.shift) + overflows.sum::<i128>() + groups().map(least).sum::<i128>();
        let unit = i128::from(self.gcd) << self.shift;
        part.bound = part.bound.max(u64::try_from((sum.max(0) + unit - 1) / unit).unwrap_or(u64::MAX));
        if part.bound >= goal {
            return;
        }
        let (margin, mut cheap) = (i128::from(goal - 1) * unit - sum, Vec::with_capacity(values.len()));
        for group in groups() {
            let most = least(group) + margin;
            cheap.extend(group.iter().filter(|&&(_, value)| value <= most).map(|&(option, _)| option));
        }
        let most = |group: &[usize], metric: usize| group.iter().map(|&o| self.relief(o)[metric]).max().unwrap_or(0);
        let total = |metric| cheap.chunk_by(same_group).map(|group| i64::from(most(group, metric))).sum::<i64>();
        let spares: Vec<i64> = part.overflows.iter().enumerate().map(|(metric, over)| total(metric) - over).collect();
        part.open.clear();
        let mut is_hopeless = spares.iter().any(|&spare| spare < 0);
        for group in cheap.chunk_by(same_group) {
            let fits = |&&option: &&usize| {
                let lost = |metric: usize| i64::from(most(group, metric) - self.relief(option)[metric]);
                spares.iter().enumerate().all(|(metric, &spare)| lost(metric) <= spare)
            };
            let before = part.open.len();
            part.open.extend(group.iter().filter(fits));
            is_hopeless |= part.open.len() == before;
            if let [only] = part.open[before..] {
                part.taken.extend(part.open.pop());
                part.cost += i128::from(self.options[only].1);
                part.overflows.iter_mut().zip(self.relief(only)).for_each(|(left, &less)| *left -= i64::from(less));
            }
        }
        part.bound = if is_hopeless { u64::MAX } else { part.bound };
    }
}

pub(super) fn gcd(a: u64, b: u64) -> u64 {
    if b == 0 { a } else { gcd(b, a % b) }
}
