//! The kinds of synthetic problem.

use std::fmt;
use std::str::FromStr;

use quorate_models::{Finding, Objective};

macro_rules! families {
    ($($family:ident = $name:literal, $utilisation:literal, $about:literal;)*) => {
        /// A kind of synthetic problem.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Family {
            $(#[doc = $about] $family,)*
        }

        impl Family {
            /// Every family.
            pub const ALL: [Self; [$($name),*].len()] = [$(Self::$family),*];

            /// Its name on the command line.
            pub fn name(self) -> &'static str {
                [$($name),*][self as usize]
            }

            /// What it models.
            pub fn about(self) -> &'static str {
                [$($about),*][self as usize]
            }

            /// The share of the fullest metric's capacity that the replicas need.
            pub(super) fn utilisation(self) -> f64 {
                [$($utilisation),*][self as usize]
            }
        }
    };
}

families! {
    Routine = "routine", 0.60, "A roomy cluster: a few nodes leave, a few run hot";
    Flat = "flat", 0.80, "Nodes leave and loads spike; primaries weigh the same as secondaries";
    Count = "count", 0.80, "A spike where every move and swap costs 1";
    Spike = "spike", 0.80, "Some partitions grew, and nodes are over capacity";
    Outage = "outage", 0.85, "Nodes are down or draining, and the rest is nearly full";
    Grow = "grow", 0.80, "A new fault domain opens and new services arrive";
    Tight = "tight", 0.93, "A spike with little room: moves displace other replicas";
    Ragged = "ragged", 0.85, "Uneven racks, a load for each replica, costs by size, a buffer";
    Balance = "balance", 0.65, "Uneven load, for `--minimize peak`";
    Pack = "pack", 0.45, "A half-empty cluster, for `--minimize nodes`";
    Empty = "empty", 0.75, "First placement on an empty cluster";
    Policies = "policies", 0.60, "Affinity, placement policies and application groups, while nodes leave";
    Uncapped = "uncapped", 0.50, "No capacities, for `--minimize imbalance`";
    Overfull = "overfull", 1.10, "New services ask for more than there is, so some replicas stay unplaced";
}

impl Family {
    /// What the family is meant to be solved for.
    pub fn objective(self) -> Objective {
        match self {
            Self::Balance => Objective::Peak,
            Self::Pack => Objective::Nodes,
            Self::Uncapped => Objective::Imbalance,
            _ => Objective::MoveCost,
        }
    }
}

impl fmt::Display for Family {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for Family {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let found = Self::ALL.into_iter().find(|family| family.name() == name);
        found.ok_or_else(|| Finding::unknown("family", name, []).message)
    }
}
