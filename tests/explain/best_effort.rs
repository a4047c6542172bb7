//! `--best-effort`.

use quorate::models::check;
use quorate::{Fallback, Layout, Rule, Status, Violation};

use crate::tiny::Case;

fn size(violation: &Violation) -> u64 {
    violation.amounts.map_or(1, |(found, limit)| found.abs_diff(limit))
}

#[test]
fn best_effort_drops_nothing_and_makes_nothing_worse() {
    let mut improved = 0;
    for case in Case::many(200) {
        let problem = case.problem();
        let plan = quorate::solve_with(&problem, &case.options(), Fallback { best_effort: true, on_cause: None });
        let plan = plan.unwrap_or_else(|error| panic!("{error}\n{case}"));
        let after = check(&problem, plan.layout.as_ref().unwrap()).within(case.budget).violations;
        assert_eq!(after, plan.broken, "{case}");
        assert_eq!(plan.status, if after.is_empty() { Status::Optimal } else { Status::Infeasible }, "{case}");
        assert_eq!(plan.status_name() == "best-effort", !after.is_empty(), "{case}");
        let today = check(&problem, &Layout::today(&problem)).violations;
        for left in &after {
            let subject = |one: &Violation| {
                (one.rule, one.partition, one.node.filter(|_| one.rule != Rule::Affinity), one.metric, one.group)
            };
            let was_there = today.iter().any(|before| subject(before) == subject(left) && size(before) >= size(left));
            assert!(was_there && left.rule != Rule::Survival, "{left:?}\n{case}");
        }
        improved += usize::from(!after.is_empty() && after.len() < today.len());
    }
    assert!(improved > 0);
}
