//! A forger who also recomputes the digests gets no false claim confirmed.

use std::sync::LazyLock;

use fastrand::Rng;
use quorate::models::open_ceilings;
use quorate::proof::{Argument, Branch, Evidence, Lemma, PriceTree, Proof, Verifier};
use quorate::proof::{Facts, Formula};
use quorate::{Judgement, Objective, Plan, Problem, Status};
use serde_json::json;

use crate::{mutate, one_thread, verify_resealed};

/// Two of five nodes are too full, and the others have little room.
pub(crate) fn crowded(seed: u64, capacity: u32) -> serde_json::Value {
    let mut rng = Rng::with_seed(seed);
    let node = |index| json!({"name": format!("n{index}"), "capacities": {"A": capacity, "B": capacity}});
    let service = |index: usize| {
        let load = json!({"A": rng.u32(10..40), "B": rng.u32(10..40)});
        let replicas = json!([{"node": format!("n{}", [0, 0, 1, 1, 2, 3, 4][index % 7])}]);
        json!({"name": format!("s{index}"), "kind": "stateless", "target": 1, "load": load,
               "moveCost": rng.u32(1..9), "partitions": [{"id": "0", "replicas": replicas}]})
    };
    json!({"version": 1, "nodes": Vec::from_iter((0..5).map(node)), "services": Vec::from_iter((0..21).map(service))})
}

fn load(seed: u64, capacity: u32) -> Problem {
    quorate::load_text(&crowded(seed, capacity).to_string()).unwrap().problem
}

/// An optimum whose proof needs cases and branches within knapsacks, with its problem's seed.
static BRANCHED: LazyLock<(u64, Plan, Evidence)> = LazyLock::new(|| {
    let mut runs = (0..40).map(|seed| {
        let (plan, certificate) = quorate::solve_certified(&load(seed, 122), &one_thread()).unwrap();
        (seed, plan, certificate.evidence().clone())
    });
    let is_branched = |proof: &Proof| matches!(&proof.argument, Argument::Prices(tree) if tree.branches.len() > 1);
    runs.find(|(_, plan, evidence)| plan.status == Status::Optimal && evidence.proofs.iter().any(is_branched)).unwrap()
});

fn tree(evidence: &mut Evidence) -> &mut PriceTree {
    let Some(Proof { argument: Argument::Prices(tree), .. }) = evidence.proofs.last_mut() else { panic!("no tree") };
    tree
}

#[test]
fn the_cases_must_cover_everything() {
    let (seed, plan, evidence) = &*BRANCHED;
    let problem = load(*seed, 122);
    assert!(verify_resealed(&problem, plan, evidence.clone()).is_optimal());
    let forgeries: [fn(&mut Vec<Branch>); 5] = [
        |branches| drop(branches.pop()),
        |branches| drop(branches.remove(0)),
        |branches| branches.retain(|branch| matches!(branch, Branch::Case(_))),
        |branches| branches.push(branches.last().unwrap().clone()),
        |branches| {
            for branch in branches {
                let Branch::Case(case) = branch else { continue };
                case.knapsacks.iter_mut().for_each(|proof| proof.truncate(1));
            }
        },
    ];
    for forge in forgeries {
        let mut evidence = evidence.clone();
        forge(&mut tree(&mut evidence).branches);
        assert_eq!(verify_resealed(&problem, plan, evidence).judgement, Judgement::Rejected);
    }
}

#[test]
fn no_change_to_a_tree_proves_more_than_the_optimum() {
    let (seed, plan, evidence) = &*BRANCHED;
    let (problem, mut rng) = (load(*seed, 122), Rng::with_seed(1));
    let mut greedy = evidence.clone();
    greedy.proofs.last_mut().unwrap().bound = Some(plan.value(Objective::MoveCost).unwrap() + 1);
    for evidence in std::iter::repeat_with(|| mutate(&greedy, &mut rng)).flatten().take(400) {
        let verification = verify_resealed(&problem, plan, evidence);
        assert!(!verification.reasons.concat().contains("internal error"), "{verification}");
        assert!(verification.confirmations.iter().all(|each| each.confirmed <= each.claim.value), "{verification}");
    }
}

#[test]
fn a_proof_fails_for_a_roomier_problem() {
    let (seed, plan, evidence) = &*BRANCHED;
    let roomier = load(*seed, 150);
    let better = quorate::solve(&roomier, &one_thread()).unwrap();
    assert!(better.value(Objective::MoveCost) < plan.value(Objective::MoveCost));
    let verification = verify_resealed(&roomier, plan, evidence.clone());
    assert_eq!(verification.reasons, ["the certificate's proof for move-cost does not hold"]);
}

#[test]
fn a_claim_without_evidence_is_not_confirmed() {
    let (seed, plan, evidence) = &*BRANCHED;
    let problem = load(*seed, 122);
    assert_eq!(verify_resealed(&problem, plan, Evidence::default()).judgement, Judgement::Weaker);

    let infeasible = Plan { status: Status::Infeasible, layout: None, objectives: Vec::new(), ..plan.clone() };
    assert!(!verify_resealed(&problem, &infeasible, Evidence::default()).is_infeasible());
    let proof = Proof { objective: "unplaced".into(), bound: None, ..evidence.proofs.last().unwrap().clone() };
    let forged = Evidence { proofs: vec![proof], ..evidence.clone() };
    assert_eq!(verify_resealed(&problem, &infeasible, forged).judgement, Judgement::Rejected);
}

#[test]
fn a_false_value_a_broken_rule_and_a_missing_objective_are_rejected() {
    let (seed, plan, evidence) = &*BRANCHED;
    let problem = load(*seed, 122);
    type Forge = fn(&mut Plan, &Problem);
    let forgeries: [(Forge, &str); 4] = [
        (|plan, _| plan.objectives[2].value += 10, "the plan says"),
        (|plan, problem| plan.layout = Some(quorate::Layout::today(problem)), "n0"),
        (|plan, _| _ = plan.objectives.remove(0), "leaves out an objective"),
        (|plan, _| plan.layout = None, "no layout"),
    ];
    for (forge, reason) in forgeries {
        let mut plan = plan.clone();
        forge(&mut plan, &problem);
        let verification = verify_resealed(&problem, &plan, evidence.clone());
        assert_eq!(verification.judgement, Judgement::Rejected);
        assert!(verification.reasons.concat().contains(reason), "{verification}");
    }
}

#[test]
fn lemmas_must_follow_and_end_in_the_empty_clause() {
    let problem = load(0, 122);
    let holds = |formula: Formula, lemmas: &[(&[i32], &[u32])]| {
        let lemmas = lemmas.iter().map(|(clause, hints)| Lemma { clause: clause.to_vec(), hints: hints.to_vec() });
        let verifier = Verifier { problem: &problem, encoder: &|_| Some(formula.clone()), stop: &|| false };
        verifier
            .refutes(&Facts::new(&problem).within(open_ceilings(&problem, None)), &Argument::Clauses(lemmas.collect()))
    };
    let all = || vec![vec![1, 2], vec![1, -2], vec![-1, 2], vec![-1, -2]];
    let satisfiable = || vec![vec![1, 2], vec![1, -2], vec![-1, 2], vec![-1, 2]];
    assert!(holds(all(), &[(&[1], &[0, 1]), (&[], &[4, 2, 3])]));
    assert!(!holds(satisfiable(), &[(&[1], &[0, 1]), (&[], &[4, 2, 3])]));
    assert!(!holds(satisfiable(), &[(&[1], &[0, 1])]), "true lemmas alone refute nothing");
    assert!(!holds(satisfiable(), &[]));
    assert!(!holds(satisfiable(), &[(&[], &[4])]), "a lemma is no reason for itself");
    assert!(!holds(satisfiable(), &[(&[-2], &[]), (&[], &[4, 0, 2])]));
}

#[test]
fn a_false_claim_of_the_solver_is_an_error_when_it_is_certified() {
    let (seed, plan, _) = &*BRANCHED;
    let problem = load(*seed, 122);
    let lies = [Plan { status: Status::Infeasible, layout: None, objectives: Vec::new(), ..plan.clone() }, {
        let mut dearer = plan.clone();
        dearer.objectives[2].value += 100;
        dearer.objectives[2].bound += 100;
        dearer
    }];
    for lie in lies {
        let certifier = quorate::Certifier::new(&problem, &mut one_thread());
        assert!(matches!(certifier.finish(&lie), Err(quorate::SolveError::Internal(_))), "{:?}", lie.status);
    }
}
