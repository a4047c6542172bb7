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

mod admit;
pub mod capture;
mod certificate;
mod explain;
mod fingerprint;
mod generate;
mod load;
pub mod operate;
mod outage;
mod output;
mod plan;
mod quorum;
pub mod research;
mod solve;
mod summary;
mod verdict;

pub use admit::{Admission, AdmitError, MetricAdmission, Newcomers, admit, load_newcomers};
pub use certificate::{
    Certificate, Certifier, Confirmation, Judgement, Verification, solve_certified, verify, verify_until,
};
pub use explain::{NodeReason, Otherwise, Query, Why, check_objectives, cluster_notes, why};
pub use generate::{Family, generate};
pub use load::{Loaded, load, load_sources, load_text};
pub use outage::describe_outage;
pub use output::OutputFile;
pub use plan::Plan;
pub use plan::file::{layout_from_json, layout_to_json, read_plan};
pub use quorate_formats::cause::Cause;
pub use quorate_formats::layout::Fit;
pub use quorate_formats::{Diagnostic, FileKind, Source, printable};
pub use quorate_models::{Cost, Description, Layout, Objective, Outage, Problem, Report, Rule, Violation, advance};
pub use quorate_solver::{Backend, Measured, Options, Progress, SolveError, Statistics, Status, Tally, Technique};
pub use quorum::quorum_risks;
pub use solve::{Fallback, solve, solve_with};
pub use summary::{
    describe_size, format_gap, summarize_plan, summarize_problem, summarize_statistics, summarize_verdict,
};
pub use verdict::{Verdict, check, check_plan};
pub use {quorate_formats as formats, quorate_models as models, quorate_proof as proof, quorate_solver as solver};

#[cfg(doctest)]
#[doc = include_str!("../docs/library.md")]
struct LibraryManual;
