//! Every name that docs/library.md shows is there, and the kinds that the library returns keep their spelling.

use quorate::cause::{Condition, Ineligibility, RemedyKind, ShortfallKind};
use quorate::{Fit, Plan, PlanStatus, Rule, Source};
use serde_json::{Value, json};

/// Compiles only if `quorate` has each name, and gives their text.
macro_rules! exported {
    ($($($item:ident)::+),*; $($type:ident::$method:ident),*; $($owner:ident::$field:ident),*) => {{
        $({
            #[allow(unused_imports, reason = "the import is the test")]
            use quorate::$($item)::+ as _;
        })*
        $(let _ = quorate::$type::$method;)*
        $(let _ = |owner: quorate::$owner| _ = &owner.$field;)*
        [$([$(stringify!($item)),+].join("::"),)* $([stringify!($type), stringify!($method)].join("::"),)*
            $([stringify!($owner), stringify!($field)].join("::"),)*]
    }};
}

#[test]
fn every_name_in_the_manual_is_exported() {
    let exported = exported!(
        load, load_text, load_sources, check_objectives, describe_outage, generate, formats::problem_file::write,
        OutputFile, solve, solve_with, why, cluster_notes, load_newcomers, admit, advance, check, check_plan, Fit,
        read_plan, layout_to_json, layout_from_json, solve_certified, verify, verify_until, operate,
        operate::schedule_plan, operate::schedule, operate::size, operate::render_sizing_report, operate::tradeoff, operate::render_tradeoff_report, operate::WhatIf,
        capture, research, research::bench, research::batch,
        summarize_problem, summarize_plan, summarize_verdict, Description, Layout, Diagnostic, models, formats, solver,
        proof, Status, PlanStatus, Objective, Rule, cause::Condition, cause::Ineligibility, cause::ShortfallKind,
        cause::RemedyKind, NodeStanding, ArgumentKind, Judgement, operate::Action, research::bench::Grade,
        research::batch::JobStatus;
        Problem::doubts, Problem::outage, Plan::from_json, Plan::stated_status, Options::default, Options::untimed;
        Options::stop, Options::gap, Options::on_progress
    );
    // The examples on the page call `Problem::new`. The rest are no Rust names.
    let others = ["Problem::new", "quorate", "quorate-models", "quorate-proof", "mimalloc", "cli", "Other"];
    let prose: String = include_str!("../../docs/library.md").split("```").step_by(2).collect();
    let shown = prose.split('`').skip(1).step_by(2).map(|name| name.trim_start_matches("quorate::"));
    let names = shown.filter(|text| !text.contains(' ') && !text.starts_with('-') && !others.contains(text));
    let missing: Vec<_> = names.filter(|name| !exported.iter().any(|known| known == name)).collect();
    assert_eq!(missing, [""; 0], "add each to the list above");
}

#[test]
fn a_cause_keeps_the_kinds_that_this_release_does_not_know() {
    let problem = quorate::load_text(include_str!("../../datasets/examples/shop.json")).unwrap().problem;
    let read = |[rule, reason, of, change]: [&str; 4]| {
        let cause = json!({
            "message": "", "infeasible": true, "services": [], "partitions": 1, "partition": "0", "minimal": true,
            "rules": [{"rule": rule, "reason": reason, "message": "", "nodeCount": 0}],
            "shortfall": {"of": of, "needed": 2, "available": 1},
            "remedies": [{"change": change, "message": "", "placesAll": false}],
        });
        let text = json!({"version": 1, "status": "infeasible", "causes": [cause]}).to_string();
        let plan = Plan::from_json(&problem, &Source::new("plan.json", text), Fit::Exact).unwrap();
        assert_eq!(plan.stated_status(), PlanStatus::Infeasible);
        assert_eq!(serde_json::from_str::<Value>(&plan.to_json(&problem)).unwrap()["causes"], json!([cause]));
        let cause = plan.causes[0].clone();
        let cited = cause.rules[0].clone();
        (cited.rule, cited.reason.unwrap(), cause.shortfall.unwrap().of, cause.remedies[0].change.clone())
    };
    assert_eq!(
        read(["eligibility", "tags", "free-load", "add-nodes"]),
        (Condition::Rule(Rule::Eligibility), Ineligibility::Tags, ShortfallKind::FreeLoad, RemedyKind::AddNodes)
    );
    assert_eq!(read(["gravity", "asleep", "watts", "Add_Nodes"]).3, RemedyKind::Other("Add_Nodes".into()));
}
