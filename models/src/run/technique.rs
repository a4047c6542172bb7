//! The techniques that find layouts and bounds, by name.

use std::fmt;
use std::str::FromStr;

use crate::Finding;

macro_rules! techniques {
    ($($(#[$doc:meta])* $technique:ident = $name:literal,)*) => {
        /// A source of layouts or of bounds. docs/architecture.md says what each is for.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[non_exhaustive]
        pub enum Technique {
            $($(#[$doc])* $technique,)*
        }

        impl Technique {
            /// Every technique.
            pub const ALL: &[Self] = &[$(Self::$technique,)*];

            /// Its name on the command line.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$technique => $name,)*
                }
            }
        }
    };
}

techniques! {
    /// Today's layout, the warm start, and what the caller has proved already.
    Given = "given",
    /// Each partition alone, as a min-cost flow.
    Presolve = "presolve",
    /// The search for a first legal layout.
    Construction = "construction",
    /// Limits that stand for a better value, and breakout search to meet them.
    Tightening = "tightening",
    /// Quadratic-penalty descent before a breakout search, where nodes hold many replicas.
    Descent = "descent",
    /// Simulated annealing of the moves around a few nodes.
    Annealing = "annealing",
    /// Descent and annealing in which distance from the bands and the cost of moves are traded.
    Balancing = "balancing",
    /// Simulated annealing of a cost on the whole layout, in which loads may pass their limits for a while.
    CostAnnealing = "cost-annealing",
    /// Rounding and repair of the patterns of branch and price.
    Rounding = "rounding",
    /// Descent from today's layout again, each time more slowly.
    Restart = "restart",
    /// Choosing again which nodes stay in use, by what it costs to empty them.
    Reselection = "reselection",
    /// Tightening of the number of nodes in use, where `cost` puts a price on each.
    Consolidation = "consolidation",
    /// Descent in which a replica may stay unplaced at a price.
    PricedAdmission = "priced-admission",
    /// Descent in which load may pass a soft limit at a price.
    SoftCapacity = "soft-capacity",
    /// Single moves that lower the load above soft limits, within the hard ones.
    BarrierDescent = "barrier-descent",
    /// HiGHS on a few nodes of the incumbent.
    Neighbourhoods = "neighbourhoods",
    /// Placing broken partitions again, and solving without some allowances, for a lower `breach`.
    Mending = "mending",
    /// Taking back the moves that a finished layout can do without, and sending the rest where there is headroom.
    Tidying = "tidying",
    /// Load that must land on a set of nodes, against their capacity.
    Counting = "counting",
    /// Room for new replicas that a budget of moves cannot buy.
    Crowding = "crowding",
    /// Lagrangian prices on each node's loads, which each partition pays for its cheapest placement.
    LoadPrices = "load-prices",
    /// Lagrangian prices on the replicas, at which each node chooses its cheapest set of them.
    ReplicaPrices = "replica-prices",
    /// Lagrangian prices on regions of like nodes.
    Regions = "regions",
    /// Branch and price over node patterns.
    BranchAndPrice = "branch-and-price",
    /// Branch and price at trial limits, for a highest load under a budget.
    Probing = "probing",
    /// Column generation for vector packing.
    Packing = "packing",
    /// HiGHS on the whole linear model.
    Highs = "highs",
    /// varisat on the whole linear model.
    Varisat = "varisat",
    /// The search for a cause, which runs beside the solver.
    Explanation = "explanation",
}

impl Technique {
    /// Whether the `auto` back end can run without it.
    pub fn is_optional(self) -> bool {
        !matches!(self, Self::Given | Self::Presolve | Self::Construction | Self::Varisat | Self::Explanation)
    }
}

impl fmt::Display for Technique {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(self.name())
    }
}

/// Reads the name of a technique that can be switched off.
impl FromStr for Technique {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let optional = || Self::ALL.iter().copied().filter(|technique| technique.is_optional());
        optional().find(|technique| technique.name().eq_ignore_ascii_case(name.trim())).ok_or_else(|| {
            let names = Vec::from_iter(optional().map(Self::name));
            let finding = Finding::unknown("optional technique", name, names.iter().copied());
            let help = finding.help.unwrap_or_else(|| format!("choose from {}", names.join(", ")));
            format!("{}; {help}", finding.message)
        })
    }
}
