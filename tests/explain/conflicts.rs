//! Holds conflicts and remedies to exhaustive search.

use quorate::operate::WhatIf;
use quorate::{Objective, Options, Problem, Status};
use quorate_explain::{self as explain, Assumption, Change, Conflict, Demand};

use crate::judge::Judge;
use crate::tiny::Case;

fn explain(case: &Case, problem: &Problem) -> Vec<Conflict> {
    let run = explain::solve(problem, &case.options(), &|_| ());
    let (outcome, explanation) = run.unwrap_or_else(|error| panic!("{error}\n{case}"));
    let is_hard = explanation.conflicts.iter().any(|conflict| conflict.demand == Demand::Survival);
    assert_eq!(is_hard, outcome.status == Status::Infeasible, "{case}");
    if let Some(unplaced) = outcome.objectives.first() {
        assert_eq!(explanation.conflicts.is_empty(), unplaced.value == 0, "{case}");
        assert!(explanation.least_unplaced <= unplaced.value, "{case}");
    }
    explanation.conflicts
}

#[test]
fn the_cited_rules_conflict_on_their_own_and_not_without_any_one() {
    let mut judged = 0;
    for case in Case::many(150) {
        let problem = case.problem();
        for conflict in explain(&case, &problem) {
            let cited: Vec<Assumption> = conflict.citations.iter().map(|citation| citation.assumption).collect();
            let can_meet = |assumptions| Judge::new(&problem, assumptions, case.budget).can_meet(&conflict);
            let verdict = can_meet(cited.clone());
            assert_ne!(verdict, Some(true), "no conflict: {conflict:?}\n{case}");
            assert!(conflict.is_minimal, "{conflict:?}\n{case}");
            for assumption in &cited {
                let others = cited.iter().copied().filter(|other| other != assumption).collect();
                assert_ne!(can_meet(others), Some(false), "{assumption:?} is not needed: {conflict:?}\n{case}");
            }
            for &member in conflict.alike.iter().filter(|_| conflict.partitions.len() == 1) {
                let twin = Conflict { partitions: vec![(member, conflict.partitions[0].1)], ..conflict.clone() };
                let verdict = Judge::new(&problem, cited.clone(), None).can_meet(&twin);
                assert_ne!(verdict, Some(true), "{member:?} is not alike: {conflict:?}\n{case}");
            }
            judged += usize::from(verdict.is_some());
        }
    }
    assert!(judged > 0);
}

#[test]
fn a_remedy_that_is_said_to_place_all_does() {
    let mut confirmed = 0;
    for case in Case::many(100) {
        let problem = case.problem();
        let remedies = explain(&case, &problem).into_iter().flat_map(|conflict| conflict.remedies);
        for change in remedies.filter(|remedy| remedy.places_all).map(|remedy| remedy.change) {
            let mut changed = case.description.clone();
            change.apply(&problem, &mut changed);
            let max_move_cost = change.budget(case.budget);
            let options = Options { max_move_cost, minimize: Vec::new(), ..case.options() };
            let plan = quorate::solve(&Problem::new(changed).unwrap(), &options).unwrap();
            assert_eq!(plan.value(Objective::Unplaced), Some(0), "{change:?}\n{case}");
            confirmed += 1;
        }
    }
    assert!(confirmed > 0);
}

#[test]
fn a_remedys_flags_add_its_nodes_and_no_one_flag_adds_fewer() {
    let mut compared = 0;
    for mut case in Case::many(100) {
        case.description
            .nodes
            .iter_mut()
            .for_each(|node| node.node_type = node.node_type.take().or(Some("usual".into())));
        let problem = case.problem();
        let suppose = |flags: &[String]| WhatIf::new(&case.description, &[], &[], flags).unwrap();
        let conflicts = explain(&case, &problem);
        for remedy in conflicts.iter().flat_map(|conflict| &conflict.remedies) {
            let Change::AddNodes { nodes, flags, .. } = &remedy.change else { continue };
            assert!(flags.is_empty() || suppose(flags).add_nodes == *nodes, "{remedy:?}\n{case}");
            let pool = problem.pool_of(conflicts[0].affected()[0]);
            let peers = pool.arrive.ones().map(|node| &case.description.nodes[node]);
            for peer in peers.filter(|_| remedy.places_all && (2..=4).contains(&nodes.len())) {
                let Some((kind, domain)) = peer.node_type.as_ref().zip(peer.fault_domain.as_ref()) else { continue };
                let flag = format!("{kind}={}@{domain}", nodes.len() - 1);
                let grown = suppose(std::slice::from_ref(&flag)).apply(problem.clone()).unwrap();
                let plan = quorate::solve(&grown, &Options { minimize: Vec::new(), ..case.options() }).unwrap();
                assert_ne!(plan.value(Objective::Unplaced), Some(0), "{flag} beats {remedy:?}\n{case}");
                compared += 1;
            }
        }
    }
    assert!(compared > 0);
}
