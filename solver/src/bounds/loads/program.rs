//! The linear program over known placements of each partition, solved by the method of multipliers.
//!
//! Each partition holds a mix of its placements. In turn, each shifts weight from its dearest to its cheapest, which
//! lowers the augmented Lagrangian of the [rows](quorate_proof::LoadRows) and so changes the prices for the next.
//! It only steers: any prices give a bound.

use quorate_models::{Band, Layout, Objective, PartitionId, Placement, Problem, Values};
use quorate_proof::{LoadRow, LoadRows};
use smallvec::SmallVec;

use crate::numbers::cost_of_steps;
use crate::parameters::load_prices as tuning;

/// A number for each objective.
pub(super) type ByObjective = [f64; Objective::ALL.len()];
type ByRow = [f64; LoadRow::ALL.len()];

pub(super) struct Program {
    pub(super) cells: Vec<Cell>,
    /// By cell, the price of its amount in all rows, and that of its cover row. These are read most, so they lie together.
    net: Vec<[f64; 2]>,
    /// The placements of each partition.
    mixes: Vec<Vec<Column>>,
    /// The partitions that have several.
    active: Vec<PartitionId>,
    /// The weight of each objective.
    pub(super) weights: ByObjective,
    /// What the mixes add to each objective, the cells' part in `imbalance` aside.
    totals: ByObjective,
    /// The cells whose prices have changed since this was last emptied.
    pub(super) touched: Vec<u32>,
    pub(super) work: u64,
}

/// One term on one node.
#[derive(Clone, Default)]
pub(super) struct Cell {
    /// The sums in its rows on the amount, and in its cover row.
    amount: f64,
    cover: f64,
    /// By row; infinite where it has none.
    limits: ByRow,
    multipliers: ByRow,
    pub(super) prices: ByRow,
    /// The penalty parameter: how fast a price rises with its row's sum.
    pub(super) stiffness: f64,
    /// The length of its band's steps, and the cost of one unit in the first.
    step: f64,
    pub(super) slope: f64,
    /// Its distance from the band, which the prices pay for.
    distance: f64,
}

struct Column {
    placement: Placement,
    /// Its part in the mix.
    share: f64,
    /// The sweeps since it last had any.
    idle: u32,
    /// What it adds to each objective that it adds to.
    values: SmallVec<[(Objective, f32); 2]>,
    /// Cells in order, each with what it adds to the amount and to the cover row, beyond the partition's first placement.
    entries: Vec<Entry>,
}

/// Single precision is enough to steer by.
type Entry = (u32, f32, f32);

impl Cell {
    /// Finds the distance at which the prices of the rows balance its weighted cost, and those prices.
    /// Returns the price of its amount in all rows, and that of its cover row.
    fn refresh(&mut self, weight: f64) -> [f64; 2] {
        let sums = [self.amount, -self.amount, self.cover, self.amount];
        let pulls: ByRow =
            std::array::from_fn(|row| self.multipliers[row] + self.stiffness * (sums[row] - self.limits[row]));
        let ([above, below, cover, limit], slope) = (pulls, weight * self.slope);
        let pull_at = |distance: f64| [above, below, cover].map(|pull| (pull - self.stiffness * distance).max(0.0));
        self.distance = if pull_at(0.0).iter().sum::<f64>() <= slope || self.step == 0.0 {
            0.0
        } else {
            // The pull of the strongest rows falls to the slope of a rate at this distance.
            let (all, most, least) = (above + below + cover, above.max(below).max(cover), above.min(below).min(cover));
            let second = above.min(below).max(above.max(below).min(cover));
            let pulls = [most, most + second, if least.is_finite() { all } else { least }];
            let meets = |rate: u64| {
                let at = |rows: usize| (pulls[rows - 1] - rate as f64 * slope) / (rows as f64 * self.stiffness);
                at(1).max(at(2)).max(at(3))
            };
            let mut distance = f64::INFINITY;
            for (first, rate) in Band::RATES {
                let start = first as f64 * self.step;
                if start >= distance {
                    break;
                }
                distance = meets(rate).max(start);
            }
            distance
        };
        let [above, below, cover] = pull_at(self.distance);
        self.prices = [above, below, cover, limit.max(0.0)];
        [above - below + limit.max(0.0), cover]
    }

    fn cost(&self) -> f64 {
        if self.distance > 0.0 { self.slope * self.step * cost_of_steps(self.distance / self.step) } else { 0.0 }
    }
}

impl Program {
    /// The program in which each partition has only its placement in `layout`.
    pub(super) fn new(problem: &Problem, rows: &LoadRows, layout: &Layout) -> Self {
        let cell = |cell: usize| Cell {
            step: rows.band(cell).map_or(0.0, |band| band.step() as f64),
            slope: rows.band(cell).map_or(0.0, |band| band.weight as f64 / band.share as f64),
            ..Cell::default()
        };
        let (cells, zeros) = ((0..rows.cells()).map(cell).collect(), [0.0; _]);
        let mut program = Self {
            cells,
            net: vec![[0.0; 2]; rows.cells()],
            mixes: Vec::new(),
            active: Vec::new(),
            weights: zeros,
            totals: zeros,
            touched: Vec::new(),
            work: 0,
        };
        for (id, placement) in problem.partition_ids().zip(&layout.placements) {
            let mut column = Column::new(problem, rows, id, placement.clone());
            for (cell, amount, cover) in std::mem::take(&mut column.entries) {
                let cell = &mut program.cells[cell as usize];
                (cell.amount, cell.cover) = (cell.amount + f64::from(amount), cell.cover + f64::from(cover));
            }
            column.values.iter().for_each(|&(objective, value)| program.totals[objective as usize] += f64::from(value));
            program.mixes.push(vec![Column { share: 1.0, ..column }]);
        }
        program
    }

    pub(super) fn set_limits(&mut self, rows: &LoadRows, ceilings: &Values) {
        for (index, cell) in self.cells.iter_mut().enumerate() {
            let limit =
                |row| if rows.has(index, row) { rows.limit(index, row, ceilings) as f64 } else { f64::INFINITY };
            cell.limits = LoadRow::ALL.map(limit);
        }
    }

    /// Brings the prices up to date with the weights and the stiffnesses. If it `advances`, they first become the multipliers.
    pub(super) fn refresh(&mut self, advances: bool) {
        for (cell, net) in self.cells.iter_mut().zip(&mut self.net) {
            cell.multipliers = if advances { cell.prices } else { cell.multipliers };
            *net = cell.refresh(self.weights[Objective::Imbalance as usize]);
        }
        self.work += tuning::CELL_WORK * self.cells.len() as u64;
    }

    /// The mixes' value of `objective`.
    pub(super) fn value(&self, objective: Objective) -> f64 {
        let cells = self.cells.iter().filter(|_| objective == Objective::Imbalance);
        self.totals[objective as usize] + cells.map(Cell::cost).sum::<f64>()
    }

    /// Whether the mixes have a replica that is above a band all by itself.
    pub(super) fn has_oversize(&self) -> bool {
        self.totals[Objective::Imbalance as usize] >= 1.0
    }

    /// The least weight of `imbalance` at which no cell's prices pay for any distance.
    pub(super) fn critical_weight(&self) -> f64 {
        let banded = self.cells.iter().filter(|cell| cell.slope > 0.0);
        banded.map(|cell| cell.prices[..LoadRow::Limit as usize].iter().sum::<f64>() / cell.slope).fold(0.0, f64::max)
    }

    /// Adds `placement` to the mix of partition `id`, unless it is known, and takes a step there.
    pub(super) fn offer(&mut self, problem: &Problem, rows: &LoadRows, id: PartitionId, mut placement: Placement) {
        placement.sort_unstable();
        let mix = &mut self.mixes[id];
        if mix.iter().all(|column| column.placement != placement) {
            let mut column = Column::new(problem, rows, id, placement);
            let first = Column::new(problem, rows, id, mix[0].placement.clone());
            column.entries = difference(&column.entries, &first.entries).to_vec();
            self.active.extend((mix.len() == 1).then_some(id));
            mix.push(column);
            self.work += tuning::COLUMN_WORK;
        }
        if self.mixes[id].len() > 1 {
            self.improve(id);
        }
    }

    /// Takes a step in each mix, in random order, and forgets the placements that have long been of no use.
    pub(super) fn sweep(&mut self, rng: &mut fastrand::Rng) {
        let mut active = std::mem::take(&mut self.active);
        let turn = rng.usize(..=active.len());
        active.rotate_left(turn);
        active.retain(|&id| {
            self.improve(id);
            // The first placement stays, as the entries of the others are measured from it.
            let mut index = 0;
            self.mixes[id].retain_mut(|column| {
                (column.idle, index) = (if column.share > 0.0 { 0 } else { column.idle + 1 }, index + 1);
                index == 1 || column.idle < tuning::MOST_IDLE
            });
            self.mixes[id].len() > 1
        });
        self.active = active;
        self.touched.clear();
    }

    fn price(&self, column: &Column) -> f64 {
        let mut price = 0.0;
        for &(objective, value) in &column.values {
            price += self.weights[objective as usize] * f64::from(value);
        }
        for &(cell, amount, cover) in &column.entries {
            let [of_amount, of_cover] = self.net[cell as usize];
            price += of_amount * f64::from(amount) + of_cover * f64::from(cover);
        }
        price
    }

    /// Shifts share from the dearest placement of partition `id` to its cheapest, by a Newton step.
    fn improve(&mut self, id: PartitionId) {
        let (mut cheapest, mut dearest) = ((f64::INFINITY, 0), (f64::NEG_INFINITY, 0));
        for (index, column) in self.mixes[id].iter().enumerate() {
            let price = self.price(column);
            cheapest = if price < cheapest.0 { (price, index) } else { cheapest };
            dearest = if price > dearest.0 && column.share > 0.0 { (price, index) } else { dearest };
            self.work += tuning::PRICE_WORK;
        }
        if dearest.0 - cheapest.0 > tuning::LEAST_GAIN {
            let (from, to) = (&self.mixes[id][dearest.1], &self.mixes[id][cheapest.1]);
            let change = difference(&to.entries, &from.entries);
            let share = from.share.min((dearest.0 - cheapest.0) / self.curvature(&change));
            self.shift(id, [dearest.1, cheapest.1], share, &change);
        }
    }

    /// About how fast the price of a `change` rises as it is made.
    fn curvature(&self, change: &[Entry]) -> f64 {
        let part = |&(cell, amount, cover): &Entry| {
            let cell = &self.cells[cell as usize];
            let cover = if cell.prices[LoadRow::Cover as usize] > 0.0 { cover } else { 0.0 };
            cell.stiffness * f64::from(amount * amount + cover * cover)
        };
        change.iter().map(part).sum()
    }

    fn shift(&mut self, id: PartitionId, [from, to]: [usize; 2], share: f64, change: &[Entry]) {
        for (index, share) in [(from, -share), (to, share)] {
            let column = &mut self.mixes[id][index];
            column.share += share;
            column
                .values
                .iter()
                .for_each(|&(objective, value)| self.totals[objective as usize] += share * f64::from(value));
        }
        for &(index, amount, cover) in change {
            let cell = &mut self.cells[index as usize];
            (cell.amount, cell.cover) =
                (cell.amount + share * f64::from(amount), cell.cover + share * f64::from(cover));
            self.net[index as usize] = cell.refresh(self.weights[Objective::Imbalance as usize]);
            self.touched.push(index);
        }
        self.work += tuning::CELL_WORK * change.len() as u64;
    }

    /// A placement for each partition. Each is chosen in view of the errors that rounding has made before it.
    pub(super) fn round(&mut self) -> Layout {
        let mut errors = vec![0.0; self.cells.len()];
        let mut choose = |mix: &Vec<Column>| {
            let used = || mix.iter().filter(|column| column.share > tuning::LEAST_SHARE);
            for column in mix {
                column
                    .entries
                    .iter()
                    .for_each(|&(cell, amount, _)| errors[cell as usize] -= column.share * f64::from(amount));
            }
            let error = |column: &&Column| {
                let part = |&(cell, amount, _): &Entry| {
                    self.cells[cell as usize].stiffness
                        * f64::from(amount)
                        * (2.0 * errors[cell as usize] + f64::from(amount))
                };
                column.entries.iter().map(part).sum::<f64>()
            };
            let chosen = used().min_by(|a, b| error(a).total_cmp(&error(b))).unwrap_or(&mix[0]);
            chosen.entries.iter().for_each(|&(cell, amount, _)| errors[cell as usize] += f64::from(amount));
            chosen.placement.clone()
        };
        self.work += tuning::PRICE_WORK * self.mixes.len() as u64;
        Layout { placements: self.mixes.iter().map(&mut choose).collect() }
    }
}

impl Column {
    /// The column with no share, whose entries are all that it adds.
    fn new(problem: &Problem, rows: &LoadRows, id: PartitionId, mut placement: Placement) -> Self {
        placement.sort_unstable();
        let (mut entries, mut oversize) = (Vec::new(), 0.0);
        for &replica in &placement {
            let add = |cell, amount, cover| entries.push((cell as u32, amount as f32, cover as f32));
            oversize += rows.coefficients(id, replica, add) as f32;
        }
        entries.sort_unstable_by_key(|&(cell, ..)| cell);
        entries.dedup_by(|later, earlier| {
            let is_same = later.0 == earlier.0;
            *earlier = if is_same { (earlier.0, earlier.1 + later.1, earlier.2 + later.2) } else { *earlier };
            is_same
        });
        let moves =
            Objective::on_moves().map(|(objective, rates)| (objective, rates.cost(problem, id, &placement) as f32));
        let values = moves.chain([(Objective::Imbalance, oversize)]).filter(|&(_, value)| value > 0.0).collect();
        Self { placement, share: 0.0, idle: 0, values, entries }
    }
}

/// The entries of `left` less those of `right`, where that is not nothing.
fn difference(left: &[Entry], right: &[Entry]) -> SmallVec<[Entry; 32]> {
    let (mut entries, mut right) =
        (SmallVec::new(), right.iter().map(|&(cell, amount, cover)| (cell, -amount, -cover)).peekable());
    for &(cell, amount, cover) in left {
        entries.extend(std::iter::from_fn(|| right.next_if(|other| other.0 < cell)));
        let other = right.next_if(|other| other.0 == cell).unwrap_or_default();
        entries.extend(Some((cell, amount + other.1, cover + other.2)).filter(|sum| (sum.1, sum.2) != (0.0, 0.0)));
    }
    entries.extend(right);
    entries
}
