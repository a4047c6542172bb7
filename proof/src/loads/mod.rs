//! A Lagrangian bound in which each node's bands and limits are relaxed, with prices on its own loads.
//!
//! Each partition pays for its cheapest placement within its domain limits: for its moves, and for what it adds to the
//! priced [rows](rows). In a legal layout the payments are at most what the rows allow, plus the weighted ceilings on
//! `imbalance` and on the moves. So if the least payments are more than that, no such layout exists.

mod placements;
mod rows;

use std::ops::RangeInclusive;

use quorate_models::{Band, LoadId, MoveRates, NodeId, Objective, PartitionId, Placement, Problem, Replica, Values};

use placements::{Placements, Tariff};
pub use rows::{LoadRow, LoadRows};

use super::{LoadPrices, Scope, Stop};

/// No part of one replica's price is above this, so the parts add up within 63 bits.
const MOST_PART: u64 = 1 << 60;

/// The rows with their prices.
pub struct LoadLagrangian<'a> {
    prices: Prices<'a>,
    placements: Placements<'a>,
}

struct Prices<'a> {
    problem: &'a Problem,
    rows: LoadRows<'a>,
    /// The weight of each objective on moves that has one, and of `imbalance`.
    moves: Vec<(Objective, MoveRates, u64)>,
    imbalance: u64,
    /// By cell, the price of each row.
    of_rows: Vec<[u64; LoadRow::ALL.len()]>,
    /// By cell, what one unit of amount pays in all rows but the cover.
    of_amounts: Vec<i64>,
}

impl<'a> LoadLagrangian<'a> {
    /// The relaxation of `problem`, with no prices yet.
    pub fn new(problem: &'a Problem) -> Self {
        let rows = LoadRows::new(problem);
        let (of_rows, of_amounts) = (vec![[0; _]; rows.cells()], vec![0; rows.cells()]);
        let prices = Prices { problem, rows, moves: Vec::new(), imbalance: 0, of_rows, of_amounts };
        Self { prices, placements: Placements::new(problem) }
    }

    /// The rows.
    pub fn rows(&self) -> &LoadRows<'a> {
        &self.prices.rows
    }

    /// Sets the weights of `imbalance` and of the objectives on moves. Others have none.
    pub fn set_weights(&mut self, weights: &Values) {
        let weighted = Objective::on_moves().map(|(objective, rates)| (objective, rates, weights[objective]));
        self.prices.moves = weighted.filter(|&(.., weight)| weight > 0).collect();
        self.prices.imbalance = weights[Objective::Imbalance];
    }

    /// Sets the prices of the rows of `cell`, as far as it has such rows and no sum could overflow.
    pub fn set_prices(&mut self, cell: usize, prices: [u64; LoadRow::ALL.len()]) {
        let (own, rows) = (&mut self.prices.of_rows[cell], &self.prices.rows);
        let most = MOST_PART / 2 / rows.most_amounts(cell);
        *own = LoadRow::ALL.map(|row| if rows.has(cell, row) { prices[row as usize].min(most) } else { 0 });
        let [above, below, _, limit] = own.map(|price| price as i64);
        self.prices.of_amounts[cell] = above + limit - below;
    }

    /// The weights and the prices, as evidence.
    pub fn to_evidence(&self) -> LoadPrices {
        let weights = self.prices.weights().filter(|&(_, weight)| weight > 0);
        let cells = self.prices.of_rows.iter().enumerate().filter(|(_, prices)| **prices != [0; _]);
        LoadPrices {
            weights: weights.map(|(objective, weight)| (objective.name().into(), weight)).collect(),
            cells: cells.map(|(cell, &prices)| (cell as u32, prices)).collect(),
        }
    }

    /// The least that partition `id` pays with one of `counts` replicas, and a placement that pays about that.
    /// `None` if it has no placement.
    pub fn payment(&mut self, id: PartitionId, counts: RangeInclusive<u32>) -> Option<(i128, Placement)> {
        self.placements.cheapest(&self.prices, id, counts)
    }

    /// About how many nanoseconds the payments so far have taken.
    pub fn work(&self) -> u64 {
        self.placements.work
    }

    /// Whether `payment` is more than the partitions of any layout within `ceilings` pay.
    pub fn is_beyond(&self, payment: i128, ceilings: &Values) -> bool {
        self.prices.most_payment(ceilings).is_some_and(|most| payment > most)
    }
}

impl Prices<'_> {
    fn weights(&self) -> impl Iterator<Item = (Objective, u64)> {
        let moves = self.moves.iter().map(|&(objective, _, weight)| (objective, weight));
        moves.chain([(Objective::Imbalance, self.imbalance)])
    }

    /// `None` if that is too much to count.
    fn most_payment(&self, ceilings: &Values) -> Option<i128> {
        let mut sum = 0i128;
        let mut add =
            |price: u64, amount: i128| sum.checked_add(amount.checked_mul(price.into())?).map(|all| sum = all);
        self.weights().try_for_each(|(objective, weight)| add(weight, ceilings[objective].into()))?;
        for (cell, prices) in self.of_rows.iter().enumerate().filter(|(_, prices)| **prices != [0; _]) {
            LoadRow::ALL
                .into_iter()
                .try_for_each(|row| add(prices[row as usize], self.rows.limit(cell, row, ceilings)))?;
            if let Some(band) = self.rows.band(cell) {
                let [above, below, cover, _] = *prices;
                add(1, self.most_gain(band, above + below + cover, ceilings[Objective::Imbalance])?)?;
            }
        }
        Some(sum)
    }

    /// The most by which a distance from `band`, at `price`, is worth more than its weighted cost, given the `ceiling`.
    fn most_gain(&self, band: &Band, price: u64, ceiling: u64) -> Option<i128> {
        let (weight, share) = (u128::from(self.imbalance), u128::from(band.share));
        // The gain is concave, so it is highest where the first piece begins that costs as much as it is worth.
        let dear = band.lines().find(|line| weight * line.slope >= u128::from(price) * share);
        let distance = dear.map_or(u64::MAX, |line| line.start).min(band.reach(ceiling));
        let cost = weight.checked_mul(band.scaled_cost(distance))? / share;
        Some(i128::try_from(u128::from(price) * u128::from(distance)).ok()? - i128::try_from(cost).ok()?)
    }

    fn weighted(&self, weight: u64, value: u64) -> u64 {
        weight.saturating_mul(value).min(MOST_PART)
    }
}

impl Tariff for Prices<'_> {
    fn of_changes(&self, cost: impl Fn(&MoveRates) -> u64) -> i64 {
        let parts = self.moves.iter().map(|(_, rates, weight)| self.weighted(*weight, cost(rates)));
        parts.fold(0, u64::saturating_add).min(MOST_PART) as i64
    }

    fn of_loads(&self, id: PartitionId, replica: Replica) -> i64 {
        let mut sum = 0;
        let oversize = self.rows.coefficients(id, replica, |cell, amount, cover| {
            sum += self.of_amounts[cell] * amount + self.of_rows[cell][LoadRow::Cover as usize] as i64 * cover;
        });
        sum + self.weighted(self.imbalance, oversize) as i64
    }

    fn of_arrivals(&self, id: PartitionId, arrival: Replica, sums: &mut [i64]) {
        let (problem, load): (_, LoadId) = (self.problem, self.problem.partitions[id].load_of(arrival));
        let amounts = || self.rows.amounts(id, load, arrival.primary);
        sums.fill(0);
        for (term, amount) in amounts() {
            let cells = self.rows.cell(term, NodeId(0));
            sums.iter_mut().zip(&self.of_amounts[cells..]).for_each(|(sum, price)| *sum += price * amount);
            for &(node, lack) in self.rows.lacks(term) {
                sums[node] -= self.of_rows[cells + node.index()][LoadRow::Cover as usize] as i64 * amount.min(lack);
            }
        }
        for (term, amount) in amounts().filter(|&(term, amount)| self.rows.may_be_oversize(term, amount)) {
            let nodes = problem.pool_of(id).arrive.ones().map(NodeId::new);
            for node in nodes.filter(|&node| self.rows.is_oversize(self.rows.cell(term, node), amount)) {
                sums[node] = self.of_loads(id, Replica { node, ..arrival });
            }
        }
    }
}

pub(super) fn refutes(scope: &Scope, prices: &LoadPrices, stop: Stop) -> Option<bool> {
    let (mut lagrangian, mut weights) = (LoadLagrangian::new(scope.problem), Values::default());
    for (name, weight) in &prices.weights {
        weights[name.parse().ok()?] = *weight;
    }
    lagrangian.set_weights(&weights);
    for &(cell, prices) in &prices.cells {
        ((cell as usize) < lagrangian.rows().cells()).then(|| lagrangian.set_prices(cell as usize, prices))?;
    }
    let mut payment = 0;
    for id in scope.problem.partition_ids() {
        let (fewest, most) = (!stop()).then(|| scope.counts(id))?;
        let Some((least, _)) = lagrangian.payment(id, fewest..=most) else { return Some(true) };
        payment += least;
    }
    Some(lagrangian.is_beyond(payment, &scope.ceilings))
}
