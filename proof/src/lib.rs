//! Certificates and their verifier, which confirms bounds from evidence, in whole numbers, without a solver.
//!
//! Every argument has one form. It supposes a legal layout within some ceilings on the objectives,
//! and reaches a contradiction. A bound of B is the refutation of the ceiling B − 1.

mod alone;
mod certificate;
mod clauses;
mod counting;
mod demand;
mod emptying;
mod evidence;
mod knapsack;
mod loads;
mod misfit;
mod prices;
mod regions;
mod rows;
mod seating;
mod sums;
mod verifier;

pub use alone::{Facts, Scope, Seat, fewest_arrivals, fewest_crossings, seats};
pub use certificate::{ArgumentKind, Certificate, Confirmation, Encoder, Judgement, ProblemDigest, Verification};
pub use counting::{Requirement, Resource, are_unmet};
pub use demand::{Demand, Demands, pinned_loads};
pub use emptying::{EmptyingCosts, Shedding};
pub use evidence::{
    Argument, Branch, BranchVariable, Case, DomainPrices, Evidence, Fork, Lemma, LoadPrices, Need, PriceTree, Proof,
    RegionPrices, ReplicaPrices, Row, Shortfall, Test,
};
pub use knapsack::{FINE_BITS, Knapsack, MOST_WEIGHT, PRICE_BITS};
pub use loads::{LoadLagrangian, LoadRow, LoadRows};
pub use misfit::Heaviest;
pub use prices::Duals;
pub use regions::{AggregatedLagrangian, MOST_SITES, REGION_PRICE_BITS, site_of};
pub use rows::Rows;
pub use seating::{BOUND_EFFORT, Seating, choose_seats};
pub use sums::{Item, MOST_MULTIPLIER, MOST_PRICE, MULTIPLIER_BITS, NodeKnapsack, NodeRow, list_items};
pub use verifier::{Flaw, Verifier, ceilings_below, position_for};

/// The bound that says that no legal layout exists.
pub const IMPOSSIBLE: u64 = u64::MAX;

/// Clauses, with literals as in DIMACS.
pub type Formula = Vec<Vec<i32>>;

/// Says when to give up. It is asked between steps that are each about linear in the input.
pub type Stop<'a> = &'a (dyn Fn() -> bool + Sync);
