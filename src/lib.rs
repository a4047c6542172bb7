//! Provably optimal replica layouts for clusters as Azure Service Fabric describes them.
//!
//! ```
//! let problem = quorate::load(["datasets/examples/shop.json"])?.problem;
//! let plan = quorate::solve(&problem, &quorate::Options::default())?;
//! assert_eq!(plan.status, quorate::Status::Optimal);
//! assert!(quorate::check_plan(&problem, &plan)?.is_legal());
//! println!("{}", plan.to_json(&problem));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! The features `capture` and `research` add the modules of those names, and `cli` the program. All are on by default.

#[cfg(feature = "capture")]
pub mod capture;
mod certify;
mod generate;
pub mod operate;
#[cfg(feature = "research")]
pub mod research;
mod solve;
mod summary;

pub use certify::{Certifier, solve_certified, verify, verify_until};
pub use generate::{Family, generate};
pub use quorate_explain::{
    Admission, AdmitError, Difference, Fallback, MetricAdmission, Newcomers, NodeReason, NodeStanding, Otherwise,
    Query, Why, admit, check_objectives, cluster_notes, load_newcomers, to_plan, why,
};
pub use quorate_formats::cause::{self, Cause};
pub use quorate_formats::layout::Fit;
pub use quorate_formats::load::{Loaded, load, load_sources, load_text};
pub use quorate_formats::outage::describe_outage;
pub use quorate_formats::overview::summarize_problem;
pub use quorate_formats::plan::{layout_from_json, layout_to_json, read_plan};
pub use quorate_formats::verdict::{Verdict, check, check_plan};
pub use quorate_formats::{Diagnostic, OutputFile, Percent, Plan, PlanStatus, Source};
pub use quorate_models::{Cost, Description, Layout, Objective, Outage, Problem, Report, Rule, Violation, advance};
pub use quorate_proof::{ArgumentKind, Certificate, Confirmation, Judgement, Verification};
pub use quorate_solver::{Backend, Measured, Options, Progress, SolveError, Statistics, Status, Tally, Technique};
pub use solve::{solve, solve_with};
pub use summary::{summarize_plan, summarize_statistics, summarize_verdict};
pub use {quorate_formats as formats, quorate_models as models, quorate_proof as proof, quorate_solver as solver};

#[cfg(doctest)]
#[doc = include_str!("../docs/library.md")]
struct LibraryManual;
