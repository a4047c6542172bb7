//! The objectives and their order. Each has a file, which states it in the terms of the [`CostModel`].

mod breach;
mod cost;
mod cost_model;
mod imbalance;
mod move_cost;
mod moves;
mod nodes;
mod peak;
mod reserve;
mod unplaced;
mod values;
mod very_high_moves;

use std::fmt;
use std::str::FromStr;

pub use cost::{CostFunction, DistanceTable, Hinge};
pub use cost_model::{CostModel, LoadCost, MoveRates, Total};
pub use imbalance::{BalanceTerm, Band, Line, Measure};
pub use move_cost::{Cost, MovePrice};
pub use values::{Values, open_ceilings};

use crate::{Finding, Partition, Problem};
use cost_model::Definition;

macro_rules! objectives {
    ($($(#[$doc:meta])* $objective:ident in $file:ident,)*) => {
        /// Something to minimise. Every value is a whole number.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum Objective {
            $($(#[$doc])* $objective,)*
        }

        impl Objective {
            /// Every objective.
            pub const ALL: [Self; [$(Self::$objective,)*].len()] = [$(Self::$objective,)*];

            #[inline]
            fn definition(self) -> Definition {
                match self {
                    $(Self::$objective => $file::DEFINITION,)*
                }
            }
        }
    };
}

// Stored certificates depend on the order of the linear model's rows, so a new objective goes last.
objectives! {
    /// Replicas short of their target.
    Unplaced in unplaced,
    /// Load above the normal limits, in thousandths of a capacity.
    Reserve in reserve,
    /// Moves of replicas whose move cost is very high.
    VeryHighMoves in very_high_moves,
    /// The cost of moves and swaps, in tenths.
    MoveCost in move_cost,
    /// The highest utilisation, in thousandths.
    Peak in peak,
    /// Nodes that hold a replica.
    Nodes in nodes,
    /// The weighted cost of each node's distance from the band around its fair share.
    Imbalance in imbalance,
    /// By how much rules are broken, in points. Only a soft rule or a best-effort plan may have any.
    Breach in breach,
    /// Running replicas that change node.
    Moves in moves,
    /// The weighted sum that the problem states, in tenths. It is 0 where there is none.
    Cost in cost,
}

impl Objective {
    /// Its name in files and on the command line.
    pub fn name(self) -> &'static str {
        self.definition().name
    }

    /// What stands for it in the digest of a stored result. Where its definition has changed, so has this.
    pub fn key(self) -> &'static str {
        if self == Self::Imbalance { "imbalance-bands" } else { self.name() }
    }

    /// How many of its whole units make the 1 that files state.
    pub fn scale(self) -> u64 {
        if self.definition().is_in_tenths { 10 } else { 1 }
    }

    /// What people read after a value. Thousandths of a capacity show as a percentage, though files keep the whole number.
    pub fn unit(self) -> &'static str {
        if matches!(self, Self::Peak | Self::Reserve) { "%" } else { "" }
    }

    fn shows_tenths(self) -> bool {
        self.definition().is_in_tenths || self.unit() == "%"
    }

    /// `value` as people read it, with its unit.
    pub fn format(self, value: u64) -> String {
        let number = if self.shows_tenths() { Cost(value).to_string() } else { value.to_string() };
        number + self.unit()
    }

    /// The number in [`Objective::format`], for a chart.
    pub fn to_shown(self, value: u64) -> f64 {
        value as f64 / if self.shows_tenths() { 10.0 } else { 1.0 }
    }

    /// How its value follows from a layout.
    #[inline]
    pub fn cost_model(self) -> CostModel {
        self.definition().cost_model
    }

    /// Its rates, if it is a cost on moves.
    #[inline]
    pub fn move_rates(self) -> Option<MoveRates> {
        if let CostModel::Moves(rates) = self.cost_model() { Some(rates) } else { None }
    }

    /// The objectives that are costs on moves.
    #[inline]
    pub fn on_moves() -> impl Iterator<Item = (Self, MoveRates)> {
        Self::ALL.into_iter().filter_map(|objective| Some((objective, objective.move_rates()?)))
    }

    /// The objectives that are costs on load.
    #[inline]
    pub fn on_load() -> impl Iterator<Item = (Self, LoadCost)> {
        Self::ALL.into_iter().filter_map(|objective| match objective.cost_model() {
            CostModel::Load(cost) => Some((objective, cost)),
            _ => None,
        })
    }

    /// The strict order in which `problem` is minimised when the user asks for `minimize`.
    pub fn order(problem: &Problem, minimize: &[Self]) -> Vec<Self> {
        let mut order = vec![Self::Unplaced];
        if problem.leniency.allows_breach() {
            order.insert(usize::from(!problem.leniency.repairs), Self::Breach);
        }
        if !minimize.contains(&Self::Reserve) || minimize[0] == Self::Reserve {
            order.push(Self::Reserve);
        }
        let mut prices = problem.partitions.iter().flat_map(Partition::prices);
        if !minimize.contains(&Self::VeryHighMoves) && prices.any(|price| price.very_high) {
            order.push(Self::VeryHighMoves);
        }
        let default = [if problem.cost.is_some() { Self::Cost } else { Self::MoveCost }];
        for &objective in if minimize.is_empty() { &default } else { minimize } {
            if !order.contains(&objective) && objective != Self::Breach {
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
