//! The rows on each *cell*, which is one term of `imbalance` on one node. Every legal layout keeps them.
//!
//! Two things make them tighter than the bands themselves, where replicas are large:
//!
//! - An *oversize* replica is above a band all by itself. It counts only up to the top of that, and pays the cost of
//!   the rest. The cost is convex, so the node's other replicas can only make that dearer.
//! - A node that is outside its band today has a *cover* row: the changes that help must make up today's distance, less
//!   the distance that stays. None counts for more than that, so a small part of a large replica is of no use.

use quorate_models::{Band, LoadId, Measure, NodeId, PartitionId, Problem, Replica, Values};

/// A row of a cell. Each holds a sum over the node's replicas under a limit, and all but the last let the node's
/// distance from its band make up what is too much.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LoadRow {
    /// The amount, against the top of the band.
    Above,
    /// The amount with its sign turned, against the bottom of the band.
    Below,
    /// The changes that bring the node nearer to its band, with their sign turned.
    Cover,
    /// The amount, against the node's limit.
    Limit,
}

impl LoadRow {
    /// Every row, in the order of their prices in a certificate.
    pub const ALL: [Self; 4] = [Self::Above, Self::Below, Self::Cover, Self::Limit];
}

/// The rows of all cells. Cells are numbered by term, and within that by node.
pub struct LoadRows<'a> {
    problem: &'a Problem,
    terms: Vec<Term>,
    /// By cell, how far it is above (more than 0) or below its band today, if it has a cover row.
    distances: Vec<i64>,
    /// By cell, the limit of that row.
    cover_limits: Vec<i64>,
    /// By cell, the top of its band.
    tops: Vec<i64>,
}

struct Term {
    /// No replica has a higher amount.
    most: i64,
    /// No band has a lower top.
    lowest_top: i64,
    /// Whether packages or reservations add to it. Then the replicas' own amounts set no lower limit.
    is_charged: bool,
    /// Each node that is below its band and has a cover row, with what it lacks.
    lacks: Vec<(NodeId, i64)>,
}

impl<'a> LoadRows<'a> {
    pub(super) fn new(problem: &'a Problem) -> Self {
        let (nodes, cells) = (problem.nodes.len(), problem.nodes.len() * problem.balance.len());
        let top = |band: Option<&Band>| band.map_or(i64::MAX, |band| band.high as i64);
        let tops = problem.balance.iter().flat_map(|term| problem.node_ids().map(|node| top(term.band(node))));
        let tops = Vec::from_iter(tops);
        let term = |(index, term): (usize, &quorate_models::BalanceTerm)| {
            let loads = (0..problem.load_count()).map(LoadId::new);
            let is_charged = |metric| {
                let mut charges = problem.groups.iter().flat_map(|group| &group.metrics);
                charges.any(|charge| charge.metric == metric && charge.surcharge(0) > 0)
            };
            let (most, is_charged) = match term.measure {
                Measure::Load(metric) => (loads.map(|load| problem.load(load)[metric]).max(), is_charged(metric)),
                Measure::Primaries | Measure::Replicas => (None, false),
            };
            let lowest_top = tops[index * nodes..][..nodes].iter().copied().min().unwrap_or(i64::MAX);
            Term { most: most.unwrap_or(1).max(1).into(), lowest_top, is_charged, lacks: Vec::new() }
        };
        let terms = problem.balance.iter().enumerate().map(term).collect();
        let mut rows = Self { problem, terms, distances: vec![0; cells], cover_limits: vec![0; cells], tops };
        rows.add_covers();
        rows
    }

    fn add_covers(&mut self) {
        let amounts = self.add_up_today(|amount, _| amount);
        for (cell, amount) in amounts.into_iter().enumerate() {
            let Some(band) = self.band(cell) else { continue };
            let (term, node) = self.locate(cell);
            let (distance, term) = (band.distance(amount as u64) as i64, &mut self.terms[term]);
            // The row adds nothing to the band unless some replica is larger than the distance.
            if distance < term.most && amount > band.high as i64 {
                self.distances[cell] = distance;
            } else if distance < term.most && distance > 0 && !term.is_charged {
                self.distances[cell] = -distance;
                term.lacks.push((node, distance));
            }
        }
        let covers = self.add_up_today(|_, cover| cover);
        self.cover_limits =
            covers.iter().zip(&self.distances).map(|(cover, distance)| cover - distance.abs()).collect();
    }

    /// By cell, the sum of what `part` makes of the coefficients of today's replicas.
    fn add_up_today(&self, part: impl Fn(i64, i64) -> i64) -> Vec<i64> {
        let mut sums = vec![0; self.cells()];
        for (id, partition) in self.problem.partition_ids().zip(&self.problem.partitions) {
            for replica in partition.today() {
                self.coefficients(id, replica, |cell, amount, cover| sums[cell] += part(amount, cover));
            }
        }
        sums
    }

    /// How many cells there are.
    pub fn cells(&self) -> usize {
        self.tops.len()
    }

    pub(super) fn cell(&self, term: usize, node: NodeId) -> usize {
        term * self.problem.nodes.len() + node.index()
    }

    /// The term and the node of `cell`.
    pub fn locate(&self, cell: usize) -> (usize, NodeId) {
        (cell / self.problem.nodes.len(), NodeId::new(cell % self.problem.nodes.len()))
    }

    /// The band of `cell`.
    pub fn band(&self, cell: usize) -> Option<&'a Band> {
        let (term, node) = self.locate(cell);
        self.problem.balance[term].band(node)
    }

    /// Whether `cell` has `row`.
    pub fn has(&self, cell: usize, row: LoadRow) -> bool {
        let (term, node) = self.locate(cell);
        match (row, self.problem.balance[term].measure) {
            (LoadRow::Above, _) => self.band(cell).is_some(),
            (LoadRow::Below, _) => self.band(cell).is_some() && !self.terms[term].is_charged,
            (LoadRow::Cover, _) => self.distances[cell] != 0,
            (LoadRow::Limit, Measure::Load(metric)) => self.problem.nodes[node].capacities[metric].is_some(),
            (LoadRow::Limit, Measure::Primaries | Measure::Replicas) => false,
        }
    }

    /// The limit of a `row` that `cell` has, in a layout within `ceilings`.
    pub fn limit(&self, cell: usize, row: LoadRow, ceilings: &Values) -> i128 {
        let (term, node) = self.locate(cell);
        match (row, self.problem.balance[term].measure) {
            (LoadRow::Above, _) => self.tops[cell].into(),
            (LoadRow::Below, _) => self.band(cell).map_or(0, |band| -i128::from(band.low)),
            (LoadRow::Cover, _) => self.cover_limits[cell].into(),
            (LoadRow::Limit, Measure::Load(metric)) => self.problem.load_limit(node, metric, ceilings).into(),
            (LoadRow::Limit, Measure::Primaries | Measure::Replicas) => u64::MAX.into(),
        }
    }

    /// If no term had higher amounts than that of `cell`, those of one replica would add up to at most this.
    pub fn most_amounts(&self, cell: usize) -> u64 {
        // Beside the metrics, a replica counts among all primaries, its service's replicas and its service's primaries.
        self.terms[self.locate(cell).0].most as u64 * (self.problem.metrics.len() as u64 + 3)
    }

    /// Each term to which a replica of partition `id` with this `load` and role adds, with the amount.
    pub(super) fn amounts(&self, id: PartitionId, load: LoadId, primary: bool) -> impl Iterator<Item = (usize, i64)> {
        let amount = move |term: usize| (term, self.problem.balance[term].amount(self.problem, load, primary) as i64);
        self.problem.balance_terms_of(id).map(amount).filter(|&(_, amount)| amount > 0)
    }

    pub(super) fn may_be_oversize(&self, term: usize, amount: i64) -> bool {
        amount > self.terms[term].lowest_top
    }

    pub(super) fn is_oversize(&self, cell: usize, amount: i64) -> bool {
        amount > self.tops[cell]
    }

    pub(super) fn lacks(&self, term: usize) -> &[(NodeId, i64)] {
        &self.terms[term].lacks
    }

    /// Tells `add` each cell in which `replica` of partition `id` counts, its amount there, and its coefficient in the
    /// cover row. Returns what it adds to `imbalance` by being oversize, rounded down.
    pub fn coefficients(&self, id: PartitionId, replica: Replica, mut add: impl FnMut(usize, i64, i64)) -> u64 {
        let (problem, partition, mut oversize) = (self.problem, &self.problem.partitions[id], 0u64);
        let (stays, led) = (partition.home_of(replica) == Some(replica.node), partition.primary == replica.origin);
        for (term, whole) in self.amounts(id, partition.load_of(replica), replica.primary) {
            let (cell, term) = (self.cell(term, replica.node), &problem.balance[term]);
            let (top, distance) = (self.tops[cell], self.distances[cell]);
            if let Some(band) = term.band(replica.node).filter(|_| whole > top) {
                oversize += (band.scaled_cost((whole - top) as u64) / u128::from(band.share)) as u64;
            }
            let today = || (term.amount(problem, partition.loads(replica.origin).of(led), led) as i64).min(top);
            let (amount, before) = (whole.min(top), if stays && distance != 0 { today() } else { 0 });
            // Above the band, a replica that stays keeps back what its leaving would have given.
            let cover = match distance > 0 {
                true => before.min(distance) - (before - amount).clamp(0, distance),
                false => -(amount - before).clamp(0, -distance),
            };
            add(cell, amount, cover);
        }
        oversize
    }
}
