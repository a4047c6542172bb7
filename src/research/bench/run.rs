//! One scheduler's answer to one problem, and its grade.

use std::time::Duration;

use quorate_formats::named;
use quorate_formats::plan_file::to_number;
use quorate_models::Values;
use serde::{Serialize, Serializer};
use serde_json::Number;

use super::{Distance, Reference};
use crate::research::to_seconds;
use crate::{Diagnostic, Layout, Objective, Options, Plan, Problem, Status, check_plan};

named! {
    /// What became of a run.
    pub enum Grade {
        /// Its layout passes the checker.
        Legal = "legal",
        /// Its layout breaks a rule.
        Illegal = "illegal",
        /// It claims a value, a bound or a status that a checked layout refutes.
        FalseClaim = "false-claim",
        /// It gave a plan without a layout.
        NoLayout = "no-layout",
        /// What it wrote is no plan of this problem.
        Malformed = "malformed",
        /// It ended with an error or on a signal.
        Crashed = "crashed",
        /// It was ended after its time limit.
        TimedOut = "timed-out",
        /// It was ended for writing far more than any plan takes.
        Flooded = "flooded",
    }
}

/// One scheduler on one problem.
#[derive(Clone, Debug, Serialize)]
pub struct Run {
    /// The scheduler's name.
    pub scheduler: String,
    /// What became of the run.
    pub grade: Grade,
    /// The checker's values, in order, if there was a layout.
    #[serde(serialize_with = "as_map")]
    pub objectives: Vec<(Objective, Number)>,
    /// Only a run graded legal has one, and only if the solver found a layout too.
    pub distance: Option<Distance>,
    /// Wall-clock time. For a program, that includes starting, reading and writing.
    pub seconds: f64,
    /// Why the grade is not legal.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub detail: String,
}

fn as_map<S: Serializer>(values: &[(Objective, Number)], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_map(values.iter().map(|(objective, value)| (objective, value)))
}

/// A run that gave no plan, and why.
pub(super) type Failure = (Grade, String);

impl Grade {
    /// The failure of a program whose answer gave this `error` when it was read.
    pub(super) fn malformed(error: Diagnostic) -> Failure {
        (Self::Malformed, error.to_string().lines().next().unwrap_or_default().into())
    }
}

/// A run that has been through the checker, and waits for the reference.
pub(super) struct Submission {
    run: Run,
    plan: Option<Plan>,
    values: Option<Values>,
}

impl Submission {
    pub(super) fn check(
        name: &str,
        problem: &Problem,
        options: &Options,
        answer: Result<Plan, Failure>,
        time: Duration,
    ) -> Self {
        let mut values = None;
        let (grade, detail) = match &answer {
            Err(failure) => failure.clone(),
            // The budget is ours to set, and only the reference can judge the status.
            Ok(plan) => match check_plan(
                problem,
                &Plan { status: Status::Feasible, max_move_cost: options.max_move_cost, ..plan.clone() },
            ) {
                Err(_) => (Grade::NoLayout, format!("its status is `{}`", plan.status.name())),
                Ok(verdict) => {
                    values = Some(verdict.report.values);
                    grade_verdict(problem, &verdict)
                }
            },
        };
        let (scheduler, seconds) = (name.into(), to_seconds(time));
        let run = Run { scheduler, grade, objectives: Vec::new(), distance: None, seconds, detail };
        Self { run, plan: answer.ok(), values }
    }

    pub(super) fn legal(&self) -> Option<(&Layout, &Values)> {
        self.plan.as_ref()?.layout.as_ref().zip(self.values.as_ref()).filter(|_| self.run.grade == Grade::Legal)
    }

    /// Holds the run's claims against the reference and the `best` legal run, and measures its distance.
    pub(super) fn finish(self, order: &[Objective], reference: Option<&Reference>, best: Option<&Values>) -> Run {
        let Self { mut run, plan, values } = self;
        let mut witnesses = reference.and_then(Reference::values).into_iter().chain(best.copied());
        if let (Grade::Legal | Grade::NoLayout, Some(plan)) = (run.grade, plan) {
            let claims = collect_claims(&plan, values.as_ref(), order);
            if witnesses.any(|witness| !claims.allows(&witness)) {
                (run.grade, run.detail) = (Grade::FalseClaim, format!("a checked layout refutes its claim: {claims}"));
            }
        }
        if let Some(values) = values {
            run.objectives = order.iter().map(|&one| (one, to_number(one, values[one]))).collect();
            run.distance = reference.filter(|_| run.grade == Grade::Legal).and_then(|known| known.distance(&values));
        }
        run
    }
}

fn grade_verdict(problem: &Problem, verdict: &crate::Verdict) -> (Grade, String) {
    match (verdict.report.violations.as_slice(), verdict.false_claims.first()) {
        ([], None) => (Grade::Legal, String::new()),
        ([], Some(claim)) => (Grade::FalseClaim, claim.clone()),
        ([first, rest @ ..], _) => {
            let more = if rest.is_empty() { String::new() } else { format!(" (and {} more)", rest.len()) };
            (Grade::Illegal, format!("{}: {}{more}", first.rule, first.describe(problem)))
        }
    }
}

/// What `plan` claims about all layouts. A bound counts only where the plan ranks the objectives as we do.
fn collect_claims(plan: &Plan, values: Option<&Values>, order: &[Objective]) -> Reference {
    let agreed = plan.objectives.iter().zip(order).take_while(|(claim, ours)| claim.objective == **ours);
    let bounds = agreed.map(|(claim, _)| claim.bound).chain(std::iter::repeat(0));
    let measure = |(&objective, bound): (&Objective, u64)| {
        let value = values?[objective];
        Some(crate::Measured { objective, value, bound: if plan.status == Status::Optimal { value } else { bound } })
    };
    Reference { status: plan.status, objectives: order.iter().zip(bounds).filter_map(measure).collect() }
}
