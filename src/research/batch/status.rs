//! How a job ended.

use std::cmp::Ordering;

use quorate_formats::{PlanStatus, named};
use serde::Deserialize;

/// How a job ended. Statuses are ordered by name, as summaries list them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(try_from = "String")]
pub enum JobStatus {
    /// It has a plan with this status.
    Planned(PlanStatus),
    /// Its input is bad, or its solver gave an error.
    Failed,
    /// It was not finished when the run was interrupted.
    #[default]
    Pending,
}

impl JobStatus {
    /// Its name in summaries.
    pub fn name(self) -> &'static str {
        match self {
            Self::Planned(status) => status.name(),
            Self::Failed => "failed",
            Self::Pending => "pending",
        }
    }
}

named!(spell JobStatus);

impl TryFrom<String> for JobStatus {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        let unplanned = || [Self::Failed, Self::Pending].into_iter().find(|status| status.name() == name);
        let status = PlanStatus::from_name(&name).map(Self::Planned).or_else(unplanned);
        status.ok_or_else(|| format!("no job has the status `{name}`"))
    }
}

impl Ord for JobStatus {
    fn cmp(&self, other: &Self) -> Ordering {
        self.name().cmp(other.name())
    }
}

impl PartialOrd for JobStatus {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}
