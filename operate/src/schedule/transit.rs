//! Goals that break rules: those of plans that tolerate violations, break soft rules, or are a best effort.

use std::borrow::Cow;

use quorate_models::{Layout, Problem, Rule, Subproblem, Violation, check};
use rustc_hash::FxHashMap;

use super::ScheduleOptions;

/// The violations for which `goal` cannot be scheduled. A best-effort goal may keep those of today.
pub(super) fn objections_to(problem: &Problem, goal: &Layout, options: &ScheduleOptions) -> Vec<Violation> {
    let mut violations = check(problem, goal).violations;
    if options.best_effort {
        let amount =
            |violation: &Violation| violation.amounts.filter(|_| limits_room(violation)).map(|(found, _)| found);
        let today = check(problem, &Layout::today(problem)).violations;
        let today: FxHashMap<_, _> = today.iter().map(|violation| (violation.subject(), amount(violation))).collect();
        violations.retain(|violation| today.get(&violation.subject()).is_none_or(|&before| amount(violation) > before));
    }
    violations
}

/// The rules on the way to `goal`. They are the literal ones, as the cluster judges each step by those, but a node has
/// room for what the goal puts there.
pub(super) fn rules_in_transit<'a>(problem: &'a Problem, goal: &Layout, options: &ScheduleOptions) -> Cow<'a, Problem> {
    let (literal, leniency) = (problem.literal(), &problem.leniency);
    if !options.best_effort && leniency.tolerated.is_empty() && leniency.soft.is_empty() {
        return literal;
    }
    let mut violations = check(&literal, goal).violations;
    violations.retain(limits_room);
    if violations.is_empty() {
        return literal;
    }
    let mut roomy = Subproblem::from(literal.into_owned());
    roomy.allow(goal, &violations);
    Cow::Owned(roomy.build())
}

/// Whether it passes a limit that would keep a replica from arriving on a node.
fn limits_room(violation: &Violation) -> bool {
    violation.node.is_some() && (violation.rule == Rule::Capacity || violation.coupling.is_some())
}
