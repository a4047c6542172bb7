//! The objectives, their order and their whole-number values.

use std::fmt;
use std::str::FromStr;

use crate::{Capacity, Finding, Layout, MetricId, NodeId, NodeLoads, Problem};

/// A move cost, in tenths.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Cost(pub u64);

impl Cost {
    /// The cost that people write as `value`, if that is at least 0 with at most one decimal.
    pub fn from_decimal(value: f64) -> Option<Self> {
        let tenths = (value * 10.0).round();
        (value >= 0.0 && tenths < 2f64.powi(63) && tenths / 10.0 == value).then_some(Self(tenths as u64))
    }
}

impl fmt::Display for Cost {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.0 % 10 {
            0 => write!(f, "{}", self.0 / 10),
            tenths => write!(f, "{}.{tenths}", self.0 / 10),
        }
    }
}

/// Something to minimise. Every value is a whole number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Objective {
    /// Replicas short of their target.
    Unplaced,
    /// Load above the normal limits, in thousandths of a capacity.
    Reserve,
    /// Moves of replicas whose move cost is very high.
    VeryHighMoves,
    /// The cost of moves and swaps, in tenths.
    MoveCost,
    /// The highest utilisation, in thousandths.
    Peak,
    /// Nodes that hold a replica.
    Nodes,
    /// The weighted spread of load within node types.
    Imbalance,
}

impl Objective {
    /// Every objective.
    pub const ALL: [Self; 7] =
        [Self::Unplaced, Self::Reserve, Self::VeryHighMoves, Self::MoveCost, Self::Peak, Self::Nodes, Self::Imbalance];

    /// Its name in files and on the command line.
    pub fn name(self) -> &'static str {
        match self {
            Self::Unplaced => "unplaced",
            Self::Reserve => "reserve",
            Self::VeryHighMoves => "very-high-moves",
            Self::MoveCost => "move-cost",
            Self::Peak => "peak",
            Self::Nodes => "nodes",
            Self::Imbalance => "imbalance",
        }
    }

    /// How many of its whole units make the 1 that people read.
    pub fn scale(self) -> u64 {
        if self == Self::MoveCost { 10 } else { 1 }
    }

    /// `value` as people read it.
    pub fn format(self, value: u64) -> String {
        if self == Self::MoveCost { Cost(value).to_string() } else { value.to_string() }
    }

    /// The strict order in which `problem` is minimised when the user asks for `minimize`.
    pub fn order(problem: &Problem, minimize: &[Self]) -> Vec<Self> {
        let mut order = vec![Self::Unplaced];
        if !minimize.contains(&Self::Reserve) || minimize[0] == Self::Reserve {
            order.push(Self::Reserve);
        }
        if !minimize.contains(&Self::VeryHighMoves) && problem.partitions.iter().any(|partition| partition.very_high) {
            order.push(Self::VeryHighMoves);
        }
        for &objective in if minimize.is_empty() { &[Self::MoveCost] } else { minimize } {
            if !order.contains(&objective) {
                order.push(objective);
            }
        }
        order
    }
}

impl fmt::Display for Objective {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for Objective {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        Self::ALL.into_iter().find(|objective| objective.name().eq_ignore_ascii_case(name.trim())).ok_or_else(|| {
            let names = Self::ALL.map(Self::name);
            let finding = Finding::unknown("objective", name, names);
            format!(
                "{}; {}",
                finding.message,
                finding.help.unwrap_or_else(|| format!("choose from {}", names.join(", ")))
            )
        })
    }
}

/// The value of every objective; index it with an [`Objective`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Values([u64; Objective::ALL.len()]);

impl std::ops::Index<Objective> for Values {
    type Output = u64;

    #[inline]
    fn index(&self, objective: Objective) -> &u64 {
        &self.0[objective as usize]
    }
}

impl std::ops::IndexMut<Objective> for Values {
    #[inline]
    fn index_mut(&mut self, objective: Objective) -> &mut u64 {
        &mut self.0[objective as usize]
    }
}

impl Values {
    /// Measures `layout`, whose node loads are `loads`.
    pub fn measure(problem: &Problem, layout: &Layout, loads: &NodeLoads) -> Self {
        use Objective::*;
        let mut values = Self::default();
        for (id, placement) in problem.partition_ids().zip(&layout.placements) {
            let partition = &problem.partitions[id];
            values[Unplaced] += u64::from(partition.wanted).saturating_sub(placement.len() as u64);
            for &replica in placement {
                values[MoveCost] += problem.replica_cost(id, replica).0;
                values[VeryHighMoves] += u64::from(partition.very_high && partition.moves(replica));
            }
        }
        for node in problem.node_ids() {
            values[Nodes] += u64::from(loads.replicas[node] > 0);
            for (capacity, &load) in problem.nodes[node].capacities.iter().zip(loads.on(node)) {
                let Some(capacity) = capacity else { continue };
                values[Reserve] = values[Reserve].saturating_add(capacity.reserve(load));
                values[Peak] = values[Peak].max(capacity.utilisation(load));
            }
        }
        for term in &problem.balance {
            let (lowest, highest) = term.extremes(|node| loads.on(node)[term.metric]);
            values[Imbalance] = values[Imbalance].saturating_add(term.value(lowest, highest));
        }
        values
    }

    /// The values in `order`, ready to be compared.
    pub fn ranked(&self, order: &[Objective]) -> Vec<u64> {
        order.iter().map(|&objective| self[objective]).collect()
    }
}

/// The ceilings that every legal layout is within: only the budget.
pub fn open_ceilings(budget: Option<Cost>) -> Values {
    let mut ceilings = Values::default();
    Objective::ALL.into_iter().for_each(|objective| ceilings[objective] = u64::MAX);
    ceilings[Objective::MoveCost] = budget.map_or(u64::MAX, |budget| budget.0);
    ceilings
}

/// ⌈amount · factor / divisor⌉, saturating.
#[inline]
fn scaled_up(amount: u64, factor: u64, divisor: u64) -> u64 {
    u64::try_from((u128::from(amount) * u128::from(factor)).div_ceil(divisor.into())).unwrap_or(u64::MAX)
}

/// ⌊amount · factor / divisor⌋, saturating.
#[inline]
fn scaled_down(amount: u64, factor: u64, divisor: u64) -> u64 {
    u64::try_from(u128::from(amount) * u128::from(factor) / u128::from(divisor)).unwrap_or(u64::MAX)
}

impl Capacity {
    /// `load` in thousandths of the capacity, rounded up: its part in `peak`.
    #[inline]
    pub fn utilisation(&self, load: u64) -> u64 {
        scaled_up(load, 1000, self.declared.max(1))
    }

    /// The highest load whose [`Capacity::utilisation`] is at most `thousandths`.
    #[inline]
    pub fn load_at(&self, thousandths: u64) -> u64 {
        scaled_down(thousandths, self.declared.max(1), 1000)
    }

    /// What `load` adds to `reserve`.
    #[inline]
    pub fn reserve(&self, load: u64) -> u64 {
        self.utilisation(load.saturating_sub(self.normal))
    }
}

/// One metric on the nodes of one type: a term of `imbalance`.
///
/// It is zero exactly when Service Fabric's trigger would call those nodes balanced.
#[derive(Clone, Debug)]
pub struct BalanceTerm {
    /// The metric.
    pub metric: MetricId,
    /// The up nodes of the type that some service with this load may use; two or more.
    pub nodes: Vec<NodeId>,
    /// The metric's weight in thousandths.
    pub weight: u64,
    /// The metric's mean load on such nodes, of all types, with every replica placed; at least 1.
    pub scale: u64,
    /// The balancing threshold, in thousandths.
    pub threshold: u64,
    /// The activity threshold.
    pub activity: u64,
}

impl BalanceTerm {
    /// The lowest and the highest `load` among its nodes.
    pub fn extremes(&self, load: impl Fn(NodeId) -> u64) -> (u64, u64) {
        self.nodes
            .iter()
            .map(|&node| load(node))
            .fold((u64::MAX, 0), |(low, high), load| (low.min(load), high.max(load)))
    }

    /// The highest load that counts as balanced beside `lowest`.
    #[inline]
    pub fn tolerated(&self, lowest: u64) -> u64 {
        (lowest + 1).max(self.activity).max(scaled_down(lowest, self.threshold, 1000))
    }

    /// The term's value when the nodes' loads run from `lowest` to `highest`.
    #[inline]
    pub fn value(&self, lowest: u64, highest: u64) -> u64 {
        scaled_up(highest.saturating_sub(self.tolerated(lowest)), self.weight, self.scale)
    }

    /// The most load above [`BalanceTerm::tolerated`] that keeps the term at or below `value`.
    pub fn excess_at(&self, value: u64) -> u64 {
        scaled_down(value, self.scale, self.weight)
    }
}
