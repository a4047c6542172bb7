//! The dual simplex on one branch of a node's knapsack. It only steers: any multipliers within the weights give a bound.
//!
//! The basis has as many *tight* rows, whose multipliers lie between their ends, as *fractional* candidates. Those are
//! few, so each pivot solves its two small systems afresh. A step passes every candidate that it pays to flip.

use super::knapsack::{Knapsack, Pattern};
use crate::parameters::replica_prices::{MOST_PIVOTS, TOLERANCE};

#[derive(Clone)]
pub(super) struct Branch {
    /// By candidate, whether it is taken, where that is decided.
    pub(super) decided: Vec<Option<bool>>,
    pub(super) multipliers: Vec<f64>,
    tight: Vec<usize>,
    /// Each with its value.
    pub(super) fractional: Vec<(usize, f64)>,
    /// The candidates that the relaxation takes whole.
    pub(super) taken: Pattern,
    pub(super) bound: f64,
}

/// What leaves the basis: a row that is passed or slack against its multiplier, or a fractional candidate by position.
#[derive(Clone, Copy, PartialEq)]
enum Leaving {
    Row(usize),
    Candidate(usize),
}

struct Simplex<'a> {
    knapsack: &'a Knapsack,
    branch: &'a mut Branch,
    reduced_costs: Vec<f64>,
    /// Whether each candidate outside the basis is taken, and by how much those pass each threshold.
    is_taken: Vec<bool>,
    excess: Vec<f64>,
}

impl Branch {
    pub(super) fn root(knapsack: &Knapsack) -> Self {
        let (decided, multipliers) = (vec![None; knapsack.costs.len()], vec![0.0; knapsack.rows.len()]);
        Self { decided, multipliers, tight: Vec::new(), fractional: Vec::new(), taken: Vec::new(), bound: 0.0 }
    }

    /// Raises the bound as far as it goes, from the basis that the branch has.
    pub(super) fn relax(&mut self, knapsack: &Knapsack) {
        let mut reduced_costs = knapsack.costs.clone();
        let priced = self.multipliers.iter().zip(&knapsack.rows).filter(|(multiplier, _)| **multiplier > 0.0);
        priced.for_each(|(&multiplier, row)| add_scaled(&mut reduced_costs, row, multiplier));
        let mut is_taken =
            Vec::from_iter(self.decided.iter().zip(&reduced_costs).map(|(it, &cost)| it.unwrap_or(cost < 0.0)));
        self.fractional.iter().for_each(|&(candidate, _)| is_taken[candidate] = false);
        let excess = knapsack.excess((0..is_taken.len()).filter(|&candidate| is_taken[candidate]));
        let mut simplex = Simplex { knapsack, branch: self, reduced_costs, is_taken, excess };
        let pivots = (0..MOST_PIVOTS).take_while(|_| simplex.pivot().is_some()).count();
        let Simplex { reduced_costs, is_taken, .. } = simplex;
        knapsack.count_reads((2 + pivots) * reduced_costs.len() * (4 + self.tight.len()));
        let counted = self.decided.iter().zip(reduced_costs).filter(|&(it, cost)| it.unwrap_or(cost < 0.0));
        let credit: f64 = self.multipliers.iter().zip(&knapsack.thresholds).map(|(by, threshold)| by * threshold).sum();
        self.bound = counted.map(|(_, cost)| cost).sum::<f64>() - credit;
        self.taken = (0..is_taken.len()).filter(|&candidate| is_taken[candidate]).collect();
    }
}

impl Simplex<'_> {
    /// `None` at the optimum, or where rounding errors leave no way on.
    fn pivot(&mut self) -> Option<()> {
        let (knapsack, (leaving, violation)) = (self.knapsack, self.most_violated()?);
        let direction = self.direction(leaving, violation.signum())?;
        let mut slopes = vec![0.0; self.reduced_costs.len()];
        direction.iter().for_each(|&(row, rate)| add_scaled(&mut slopes, &knapsack.rows[row], rate));
        let room = |&(row, rate): &(usize, f64)| {
            ((if rate > 0.0 { knapsack.weights[row] } else { 0.0 } - self.branch.multipliers[row]) / rate, row)
        };
        let (longest, blocking) =
            direction.iter().filter(|it| it.1 != 0.0).map(room).min_by(|a, b| a.0.total_cmp(&b.0))?;
        let entering = self.pass_candidates(&slopes, violation.abs(), longest);
        let length = entering.map_or(longest, |(length, _)| length);
        for (row, rate) in direction {
            self.branch.multipliers[row] =
                (self.branch.multipliers[row] + length * rate).clamp(0.0, knapsack.weights[row]);
        }
        add_scaled(&mut self.reduced_costs, &slopes, length);
        match leaving {
            Leaving::Row(row) => self.branch.tight.push(row),
            Leaving::Candidate(position) => {
                let (candidate, _) = self.branch.fractional.swap_remove(position);
                self.set(candidate, self.branch.decided[candidate].unwrap_or(violation < 0.0));
            }
        }
        if let Some((_, candidate)) = entering {
            self.set(candidate, false);
            self.branch.fractional.push((candidate, 0.0));
        } else {
            let (multiplier, weight) = (&mut self.branch.multipliers[blocking], knapsack.weights[blocking]);
            *multiplier = if *multiplier > weight / 2.0 { weight } else { 0.0 };
            self.branch.tight.retain(|&row| row != blocking);
        }
        Some(())
    }

    fn set(&mut self, candidate: usize, is_taken: bool) {
        if std::mem::replace(&mut self.is_taken[candidate], is_taken) != is_taken {
            self.knapsack.add(&mut self.excess, candidate, if is_taken { 1.0 } else { -1.0 });
        }
    }

    /// Gives the fractional candidates their values. Returns what is furthest from optimal, and the slope of the bound
    /// in its multiplier or its reduced cost.
    fn most_violated(&mut self) -> Option<(Leaving, f64)> {
        let (knapsack, Branch { tight, fractional, decided, multipliers, .. }) = (self.knapsack, &mut *self.branch);
        let values = solve(tight.len(), |i, j| knapsack.rows[tight[i]][fractional[j].0], |i| -self.excess[tight[i]])?;
        let (mut excess, mut worst) = (self.excess.clone(), (0.0, None));
        let mut consider =
            |score: f64, leaving, slope| worst = if score > worst.0 { (score, Some((leaving, slope))) } else { worst };
        for (position, ((candidate, own), value)) in fractional.iter_mut().zip(values).enumerate() {
            *own = value;
            knapsack.add(&mut excess, *candidate, value);
            let slope = decided[*candidate].map_or(value.clamp(0.0, 1.0), f64::from) - value;
            if slope.abs() > TOLERANCE {
                consider(slope.abs() * knapsack.sizes[*candidate], Leaving::Candidate(position), slope);
            }
        }
        for (row, &over) in
            excess.iter().enumerate().filter(|(row, over)| over.abs() > TOLERANCE && !tight.contains(row))
        {
            if multipliers[row] != if over > 0.0 { knapsack.weights[row] } else { 0.0 } {
                consider(over.abs() * knapsack.worths[row], Leaving::Row(row), over);
            }
        }
        worst.1
    }

    /// The rate of each multiplier that changes, such that the other fractional candidates keep a reduced cost of 0.
    fn direction(&self, leaving: Leaving, sign: f64) -> Option<Vec<(usize, f64)>> {
        let (rows, Branch { tight, fractional, .. }) = (&self.knapsack.rows, &*self.branch);
        let target = |position: usize| match leaving {
            Leaving::Row(row) => -sign * rows[row][fractional[position].0],
            Leaving::Candidate(own) => sign * f64::from(own == position),
        };
        let rates = solve(tight.len(), |j, i| rows[tight[i]][fractional[j].0], target)?;
        let own = if let Leaving::Row(row) = leaving { Some((row, sign)) } else { None };
        Some(tight.iter().copied().zip(rates).chain(own).collect())
    }

    /// Flips the candidates whose reduced costs change sign within the `longest` step, while the bound still rises by
    /// `slope`. Returns the step at which it stops rising, and the candidate there.
    fn pass_candidates(&mut self, slopes: &[f64], mut slope: f64, longest: f64) -> Option<(f64, usize)> {
        let mut turns = Vec::new();
        for (candidate, ((&own, &cost), &is_taken)) in
            slopes.iter().zip(&self.reduced_costs).zip(&self.is_taken).enumerate()
        {
            let (rise, gap) = if is_taken { (own, -cost) } else { (-own, cost) };
            if (rise > TOLERANCE) & (gap < longest * rise) & self.branch.decided[candidate].is_none() {
                turns.push((gap.max(0.0) / rise, candidate));
            }
        }
        turns.retain(|&(_, candidate)| self.branch.fractional.iter().all(|&(own, _)| own != candidate));
        loop {
            let first = (0..turns.len()).min_by(|&a, &b| turns[a].0.total_cmp(&turns[b].0))?;
            let (length, candidate) = turns.swap_remove(first);
            slope -= slopes[candidate].abs();
            if slope <= 0.0 {
                return Some((length, candidate));
            }
            self.set(candidate, !self.is_taken[candidate]);
        }
    }
}

fn add_scaled(sums: &mut [f64], amounts: &[f64], factor: f64) {
    sums.iter_mut().zip(amounts).for_each(|(sum, amount)| *sum += factor * amount);
}

/// Solves a square system by Gauss–Jordan elimination; `None` if it is about singular.
fn solve(size: usize, entry: impl Fn(usize, usize) -> f64, target: impl Fn(usize) -> f64) -> Option<Vec<f64>> {
    let width = size + 1;
    let cell = |at: usize| if at % width == size { target(at / width) } else { entry(at / width, at % width) };
    let mut table = Vec::from_iter((0..size * width).map(cell));
    for column in 0..size {
        let magnitude = |row: usize| table[row * width + column].abs();
        let pivot = (column..size).max_by(|&a, &b| magnitude(a).total_cmp(&magnitude(b)));
        let pivot = pivot.filter(|&row| magnitude(row) > TOLERANCE)?;
        (column..width).for_each(|at| table.swap(column * width + at, pivot * width + at));
        for row in (0..size).filter(|&row| row != column) {
            let factor = table[row * width + column] / table[column * width + column];
            (column..width).for_each(|at| table[row * width + at] -= factor * table[column * width + at]);
        }
    }
    Some((0..size).map(|row| table[row * width + size] / table[row * width + row]).collect())
}
