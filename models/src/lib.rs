//! Placement problems, layouts, rules, objectives and their checker, in whole numbers.
//!
//! A [`Description`] is a cluster in the user's names. [`Problem::new`] validates it once and turns
//! it into dense ids and node sets. [`check`] judges any [`Layout`] of a problem.

mod advance;
mod build;
mod check;
mod couplings;
pub mod description;
mod domains;
mod finding;
mod grouping;
mod ids;
mod layout;
mod leniency;
pub mod limits;
mod loads;
mod objectives;
mod outage;
mod plural;
mod price;
mod problem;
mod room;
mod rules;
pub mod run;
mod spelling;
mod subproblem;
mod validation;
mod violation;

pub use advance::advance;
pub use build::{Inspector, Remark};
pub use check::{Report, check, check_partition};
pub use description::{Description, Name, NodeState, look_up, trim_name};
pub use domains::{CountRange, Domain, DomainTree, Spread, SpreadRule, Tree};
pub use finding::{Finding, Place, Step, closest};
pub use grouping::Grouping;
pub use ids::{CouplingId, DomainId, GroupId, LoadId, MetricId, NodeId, PartitionId, PoolId, ServiceId};
pub use layout::{Layout, Placement, Replica};
pub use leniency::{Allowance, Leniency, RuleSet, soft_rules, tolerated_rules};
pub use loads::NodeLoads;
pub use objectives::{
    BalanceTerm, Band, Cost, CostFunction, CostModel, DistanceTable, Hinge, Line, LoadCost, Measure, MovePrice,
    MoveRates, Objective, Total, Values, open_ceilings,
};
pub use outage::{Outage, Seeds};
pub use plural::counted;
pub use price::Price;
pub use problem::{Metric, Node, NodeSet, Partition, Pool, Problem, ProblemParts, RoleLoads, Running, Service};
pub use rules::*;
pub use run::{Measured, Progress, Status};
pub use subproblem::Subproblem;
pub use violation::Violation;

use couplings::Renumbered;
