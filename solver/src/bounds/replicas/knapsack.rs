//! One node's knapsack in floating point, and the local search that finds good patterns for it.

use std::cell::Cell;

use quorate_proof::{MOST_MULTIPLIER, MULTIPLIER_BITS, NodeKnapsack};

use crate::parameters::replica_prices as tuning;

/// The candidates that a node takes, in order.
pub(super) type Pattern = Vec<usize>;

/// Limits are rows like any other here, with a weight that is too high to pay.
pub(super) struct Knapsack {
    pub(super) exact: NodeKnapsack,
    /// By candidate, its cost less its present price.
    pub(super) costs: Vec<f64>,
    pub(super) sizes: Vec<f64>,
    pub(super) thresholds: Vec<f64>,
    pub(super) weights: Vec<f64>,
    /// By row, the size that one unit of it stands for. That makes rows comparable, whatever their weights.
    pub(super) worths: Vec<f64>,
    /// The amounts by row, and again by candidate.
    pub(super) rows: Vec<Vec<f64>>,
    columns: Vec<f64>,
    /// How many amounts have been read.
    pub(super) reads: Cell<u64>,
}

impl Knapsack {
    /// `sizes` are those of all items.
    pub(super) fn new(exact: NodeKnapsack, sizes: &[f64]) -> Self {
        let sizes = Vec::from_iter(exact.candidates.iter().map(|&item| sizes[item as usize]));
        let rows = Vec::from_iter(exact.rows.iter().map(|row| Vec::from_iter(row.amounts.iter().map(|&it| it as f64))));
        let worth = |row: &Vec<f64>| sizes.iter().sum::<f64>() / row.iter().map(|it| it.abs()).sum::<f64>().max(1.0);
        let worths = Vec::from_iter(rows.iter().map(worth));
        let of_limit = |worth: f64| (tuning::LIMIT_WEIGHT * worth).min((MOST_MULTIPLIER >> MULTIPLIER_BITS) as f64);
        let weights =
            exact.rows.iter().zip(&worths).map(|(row, &worth)| row.weight.map_or(of_limit(worth), |it| it as f64));
        Self {
            costs: exact.costs.iter().map(|&cost| cost as f64).collect(),
            thresholds: exact.rows.iter().map(|row| row.threshold as f64).collect(),
            weights: weights.collect(),
            columns: (0..sizes.len()).flat_map(|candidate| rows.iter().map(move |row| row[candidate])).collect(),
            rows,
            worths,
            sizes,
            exact,
            reads: Cell::new(0),
        }
    }

    /// Takes the `prices` of all items.
    pub(super) fn reprice(&mut self, prices: &[f64]) {
        let pairs = self.exact.candidates.iter().zip(&self.exact.costs);
        self.costs.iter_mut().zip(pairs).for_each(|(own, (&item, &cost))| *own = cost as f64 - prices[item as usize]);
    }

    pub(super) fn count_reads(&self, reads: usize) {
        self.reads.set(self.reads.get() + reads as u64);
    }

    #[inline]
    pub(super) fn column(&self, candidate: usize) -> &[f64] {
        &self.columns[candidate * self.rows.len()..][..self.rows.len()]
    }

    /// Adds `times` the amounts of `candidate` to `sums`.
    #[inline]
    pub(super) fn add(&self, sums: &mut [f64], candidate: usize, times: f64) {
        sums.iter_mut().zip(self.column(candidate)).for_each(|(sum, amount)| *sum += times * amount);
    }

    /// By how much the candidates that are `taken` pass each threshold.
    pub(super) fn excess(&self, taken: impl IntoIterator<Item = usize>) -> Vec<f64> {
        let mut excess = Vec::from_iter(self.thresholds.iter().map(|threshold| -threshold));
        taken.into_iter().for_each(|candidate| self.add(&mut excess, candidate, 1.0));
        excess
    }

    /// What the rows cost at `excess` and `more`. Two sums side by side let the loop vectorise.
    #[inline]
    fn penalty(&self, excess: &[f64], more: &[f64]) -> f64 {
        let cost = |weight: f64, over: f64| weight * if over > 0.0 { over } else { 0.0 };
        let ((pairs, last), mut sums) = (self.weights.as_chunks::<2>(), [0.0; 2]);
        for ((weight, excess), more) in pairs.iter().zip(excess.as_chunks::<2>().0).zip(more.as_chunks::<2>().0) {
            (0..2).for_each(|lane| sums[lane] += cost(weight[lane], excess[lane] + more[lane]));
        }
        let at = 2 * pairs.len();
        sums[0] + sums[1] + last.first().map_or(0.0, |&weight| cost(weight, excess[at] + more[at]))
    }

    /// What `pattern` costs at the present prices, without the node's fixed cost.
    pub(super) fn value(&self, pattern: &[usize]) -> f64 {
        let penalty = self.penalty(&self.excess(pattern.iter().copied()), &vec![0.0; self.rows.len()]);
        penalty + pattern.iter().map(|&candidate| self.costs[candidate]).sum::<f64>()
    }

    /// Adds, drops and exchanges candidates for as long as that gains.
    pub(super) fn improve(&self, mut pattern: Pattern) -> Pattern {
        let nothing = vec![0.0; self.rows.len()];
        // Rounding errors could pass for gains without end, so the steps are counted too.
        for _ in 0..=2 * self.costs.len() {
            let excess = self.excess(pattern.iter().copied());
            let (now, mut best) = (self.penalty(&excess, &nothing), (-tuning::LEAST_GAIN, None, None));
            let others = (0..self.costs.len()).filter(|it| self.costs[*it] < 0.0 && pattern.binary_search(it).is_err());
            let mut others = Vec::from_iter(others);
            others.sort_unstable_by(|&a, &b| self.costs[a].total_cmp(&self.costs[b]));
            for leaver in std::iter::once(None).chain(pattern.iter().copied().map(Some)) {
                let mut left = excess.clone();
                leaver.into_iter().for_each(|candidate| self.add(&mut left, candidate, -1.0));
                let base = -now - leaver.map_or(0.0, |candidate| self.costs[candidate]);
                let alone = base + self.penalty(&left, &nothing);
                best = if alone < best.0 { (alone, leaver, None) } else { best };
                // An arrival seldom lowers a row, so its price is about all that it can gain.
                for &comer in &others {
                    if alone + self.costs[comer] >= best.0 {
                        break;
                    }
                    let change = base + self.costs[comer] + self.penalty(&left, self.column(comer));
                    best = if change < best.0 { (change, leaver, Some(comer)) } else { best };
                    self.count_reads(self.rows.len());
                }
            }
            let (_, leaver, comer) = best;
            if leaver.or(comer).is_none() {
                break;
            }
            pattern.retain(|&candidate| Some(candidate) != leaver);
            pattern.extend(comer);
            pattern.sort_unstable();
        }
        pattern
    }
}
