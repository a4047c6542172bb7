//! What became of each job, as text, CSV and JSON.

use std::collections::BTreeMap;
use std::fmt;
use std::io::{self, Write};
use std::time::Duration;

use quorate_formats::plan_file::Claim;
use quorate_formats::text::{Page, counted};
use serde::{Deserialize, Serialize};

use super::{Job, JobStatus};
use crate::research::sheet::{self, cell};
use crate::research::to_seconds;
use crate::{Objective, Plan, PlanStatus, Problem};

/// What became of one job.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct JobResult {
    /// The job's name. Its plan is `plans/NAME.json`.
    pub name: String,
    /// A sentence on the quorums that its cluster has lost, and one on its seed nodes' majority.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub attention: Vec<String>,
    /// Its first file.
    pub input: String,
    /// Its scenario.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scenario: Option<String>,
    /// How it ended.
    pub status: JobStatus,
    /// Its plan's objectives.
    pub objectives: Vec<Claim>,
    /// How many replicas its plan moves.
    pub moves: Option<usize>,
    /// How long it took when it was planned.
    pub seconds: Option<f64>,
    /// Whether an earlier run had finished it.
    pub reused: bool,
    /// Why it failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// What was doubtful in its input.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
}

impl JobResult {
    pub(super) fn pending(job: &Job) -> Self {
        let scenario = job.scenario.as_ref().map(|scenario| scenario.name.clone());
        Self {
            name: job.name.clone(),
            input: job.describe_input(),
            scenario,
            status: JobStatus::Pending,
            ..Self::default()
        }
    }

    pub(super) fn failed(job: &Job, message: String) -> Self {
        Self { status: JobStatus::Failed, error: Some(message), ..Self::pending(job) }
    }

    pub(super) fn solved(job: &Job, problem: &Problem, plan: &Plan, time: Duration) -> Self {
        let moves = plan.layout.as_ref().map(|layout| {
            let partitions = problem.partitions.iter().zip(&layout.placements);
            partitions.map(|(partition, placement)| placement.iter().filter(|&&one| partition.moves(one)).count()).sum()
        });
        let (status, objectives) = (JobStatus::Planned(plan.stated_status()), plan.claims());
        Self { status, objectives, moves, seconds: Some(to_seconds(time)), ..Self::pending(job) }
    }

    /// Whether its plan has a legal layout with no replica unplaced, and nothing needs attention.
    pub fn is_well(&self) -> bool {
        self.attention.is_empty() && self.places_all()
    }

    fn places_all(&self) -> bool {
        matches!(self.status, JobStatus::Planned(PlanStatus::Optimal | PlanStatus::Feasible))
            && self.count_unplaced() == 0
    }

    fn count_unplaced(&self) -> u64 {
        self.find(Objective::Unplaced).and_then(|claim| claim.value.as_u64()).unwrap_or(0)
    }

    fn find(&self, objective: Objective) -> Option<&Claim> {
        self.objectives.iter().find(|claim| claim.name == objective)
    }
}

/// What became of all jobs.
#[derive(Clone, Debug, Serialize)]
pub struct Summary {
    version: u32,
    /// How many jobs have each status.
    pub counts: BTreeMap<JobStatus, usize>,
    /// The jobs, in the order of the inputs.
    pub jobs: Vec<JobResult>,
}

impl Summary {
    pub(super) fn new(jobs: Vec<JobResult>) -> Self {
        let mut counts = BTreeMap::new();
        jobs.iter().for_each(|job| *counts.entry(job.status).or_default() += 1);
        Self { version: 1, counts, jobs }
    }

    /// Writes `{"version": 1, "counts": {…}, "jobs": […]}`.
    pub fn write_json(&self, out: &mut dyn Write) -> io::Result<()> {
        quorate_formats::json::write(out, self, 1)
    }

    /// Writes one row for each job, with a value and a bound for each objective.
    pub fn write_csv(&self, out: &mut dyn Write) -> io::Result<()> {
        let mut headings: Vec<_> = ["name", "attention", "input", "scenario", "status"].map(String::from).into();
        headings
            .extend(Objective::ALL.iter().flat_map(|objective| [objective.to_string(), format!("{objective}_bound")]));
        headings.extend(["moves", "seconds", "reused", "error", "warnings"].map(String::from));
        let list_cells = |job: &JobResult| {
            let mut row = vec![job.name.clone(), job.attention.join("; "), job.input.clone()];
            row.extend([cell(job.scenario.as_ref()), job.status.to_string()]);
            for claim in Objective::ALL.map(|objective| job.find(objective)) {
                row.extend([cell(claim.map(|claim| &claim.value)), cell(claim.and_then(|claim| claim.bound.as_ref()))]);
            }
            row.extend([cell(job.moves), cell(job.seconds), job.reused.to_string()]);
            row.extend([cell(job.error.as_ref()), job.warnings.join("; ")]);
            row
        };
        sheet::write(out, [headings].into_iter().chain(self.jobs.iter().map(list_cells)))
    }
}

/// The counts, and the first of the jobs that someone should look at.
impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let mut page = Page::default();
        let in_outage = self.jobs.iter().filter(|job| !job.attention.is_empty());
        if let count @ 1.. = in_outage.clone().count() {
            page.line(&format!("A quorum or the seed majority is lost in {}", counted(count, "job")));
            page.table(in_outage.map(|job| [job.name.clone(), job.attention.join("; ")]), count);
        }
        let counts: Vec<_> = self.counts.iter().map(|(status, count)| format!("{count} {status}")).collect();
        page.line(&format!("Jobs: {} ({})", self.jobs.len(), counts.join(", ")));
        let unwell = self.jobs.iter().filter(|job| !job.places_all() && job.status != JobStatus::Pending);
        let row = |job: &JobResult| {
            let unplaced = Some(job.count_unplaced()).filter(|&count| count > 0);
            [job.name.clone(), job.status.to_string(), cell(unplaced.map(|count| format!("{count} unplaced")))]
        };
        page.table(unwell.clone().map(row), unwell.count());
        page.line(&format!("Kept from an earlier run: {}", self.jobs.iter().filter(|job| job.reused).count()));
        f.write_str(&page.0)
    }
}
