//! The checker's findings on a layout or a plan.

use std::io::{self, Write};

use quorate_models::description::Map;
use quorate_models::{Cost, Layout, Measured, Objective, Problem, Report, Status, Violation};
use serde::Serialize;
use serde_json::Number;

use crate::plan::Plan;
use crate::plan_file::{Breach, OutageEntry, QuorumRisk, name_violations, to_number};
use crate::quorum::quorum_risks;
use crate::{Diagnostic, json, outage};

/// What is wrong with a layout or a plan, and what the layout is worth.
#[derive(Clone, Debug)]
pub struct Verdict {
    /// The broken rules, every objective's value and every node's load.
    pub report: Report,
    /// The violations that do not count, as the problem tolerates them.
    pub tolerated: Vec<Violation>,
    /// A sentence for each of the plan's claims that its own layout refutes.
    pub false_claims: Vec<String>,
    /// Where one domain could take a quorum with it. That breaks no rule.
    pub quorum_risks: Vec<QuorumRisk>,
    /// Remarks that break no rule either. [`check`] makes none; add those of `cluster_notes`.
    pub notes: Vec<String>,
}

/// Judges `layout` by every rule, and by the budget if there is one.
///
/// A broken soft rule is a violation here, as the cluster reports it and mends it if it can. Only a plan may concede one.
///
/// # Panics
/// If the layout belongs to another problem.
pub fn check(problem: &Problem, layout: &Layout, max_move_cost: Option<Cost>) -> Verdict {
    let mut verdict = judge(problem, layout, max_move_cost);
    verdict.report.violations.append(&mut verdict.report.soft);
    verdict
}

fn judge(problem: &Problem, layout: &Layout, max_move_cost: Option<Cost>) -> Verdict {
    let report = quorate_models::check(problem, layout).within(max_move_cost);
    let (tolerated, quorum_risks) = (problem.tolerated_in(layout), quorum_risks(problem, layout));
    Verdict { report, tolerated, false_claims: Vec::new(), quorum_risks, notes: Vec::new() }
}

/// Judges a plan's layout under the plan's budget, and holds the claimed values against it.
///
/// A bound is only checked against its value: proving it would take a solver.
pub fn check_plan(problem: &Problem, plan: &Plan) -> Result<Verdict, Diagnostic> {
    let missing = || Diagnostic::new(format!("the plan has no layout: its status is `{}`", plan.status.name()));
    let mut verdict = judge(problem, plan.layout.as_ref().ok_or_else(missing)?, plan.max_move_cost);
    let refute = |&Measured { objective, value, bound }: &Measured| {
        let real = verdict.report.values[objective];
        let [shown_real, shown_value, shown_bound] = [real, value, bound].map(|number| objective.format(number));
        if value != real && !(objective == Objective::Imbalance && plan.has_former_imbalance) {
            Some(format!("{objective} is {shown_real}; the plan says {shown_value}"))
        } else if bound > value {
            Some(format!("the bound of {shown_bound} on {objective} is above its value of {shown_value}"))
        } else {
            (plan.status == Status::Optimal && bound < value).then(|| {
                format!("the plan says optimal, but {objective} is {shown_value} with a bound of {shown_bound}")
            })
        }
    };
    verdict.false_claims = plan.objectives.iter().filter_map(refute).collect();
    verdict.notes.extend(plan.has_former_imbalance.then(|| Plan::FORMER_IMBALANCE.into()));
    Ok(verdict)
}

impl Verdict {
    /// Whether no rule is broken and no claim is false. Replicas may still be unplaced, and quorums [lost](Problem::outage).
    pub fn is_legal(&self) -> bool {
        self.report.violations.is_empty() && self.false_claims.is_empty()
    }

    /// Writes `{"violations": […], "objectives": {…}}`.
    pub fn write_json(&self, problem: &Problem, out: &mut dyn Write) -> io::Result<()> {
        json::write(out, &self.named(problem), 1)
    }

    /// What [`Verdict::write_json`] writes, as text.
    pub fn to_json(&self, problem: &Problem) -> String {
        json::to_string(&self.named(problem), 1)
    }

    fn named<'a>(&'a self, problem: &'a Problem) -> NamedVerdict<'a> {
        let claim = |message: &String| Breach { rule: "claim".into(), message: message.clone(), ..Default::default() };
        let broken = name_violations(problem, &self.report.violations).into_iter();
        let value = |objective: Objective| (objective.name(), to_number(objective, self.report.values[objective]));
        NamedVerdict {
            outage: outage::to_entry(problem),
            violations: broken.chain(self.false_claims.iter().map(claim)).collect(),
            tolerated: name_violations(problem, &self.tolerated),
            soft_broken: name_violations(problem, &self.report.soft),
            objectives: Objective::ALL.into_iter().map(value).collect(),
            quorum_risks: &self.quorum_risks,
            notes: &self.notes,
        }
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct NamedVerdict<'a> {
    #[serde(flatten)]
    outage: OutageEntry,
    violations: Vec<Breach>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tolerated: Vec<Breach>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    soft_broken: Vec<Breach>,
    objectives: Map<Number>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    quorum_risks: &'a [QuorumRisk],
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    notes: &'a [String],
}
