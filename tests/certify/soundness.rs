//! No evidence, honest or not, confirms a bound that exhaustive search contradicts.

use std::collections::BTreeMap;
use std::time::Duration;

use fastrand::Rng;
use quorate::models::{NodeId, NodeSet, Total, Values, check, open_ceilings};
use quorate::proof::{
    Argument, BranchVariable, Case as Prices, Demands, DomainPrices, Duals, Evidence, Facts, Row, Rows, Scope, Test,
    Verifier,
};
use quorate::solver::linear::formula;
use quorate::{Backend, Judgement, Layout, Objective, Options, Problem, Status};

use crate::exhaustive::{legal_layouts, optimum};
use crate::tiny::Case;
use crate::{mutate, one_thread};

/// Whether `evidence` refutes ceilings that are `values` for some objectives, and open for the rest.
fn refutes_a_layout(problem: &Problem, evidence: &Evidence, ceilings: Values) -> bool {
    let problem = &*problem.within(&ceilings);
    let mut facts = Facts::new(problem);
    evidence.spreads.iter().for_each(|spread| _ = facts.learn(spread, &|| false));
    let encoder = |ceilings: &Values| formula(problem, ceilings);
    let (verifier, scope) = (Verifier { problem, encoder: &encoder, stop: &|| false }, facts.within(ceilings));
    let arguments = evidence.proofs.iter().map(|proof| &proof.argument).chain([&Argument::Alone, &Argument::Misfit]);
    arguments.into_iter().any(|argument| verifier.refutes(&scope, argument))
}

/// Ceilings that a layout with `values` is within: tight, loose or open for each objective.
fn ceilings_above(values: &Values, rng: &mut Rng) -> Values {
    let mut ceilings = *values;
    for objective in Objective::ALL {
        ceilings[objective] = values[objective].saturating_add(rng.choice([0, 0, 0, 1, u64::MAX]).unwrap());
    }
    ceilings
}

#[test]
fn optima_are_confirmed_and_no_mutation_goes_beyond_them() {
    let (mut tried, mut confirmed, mut arguments) = (0, 0, BTreeMap::new());
    for case in Case::many(110) {
        let problem = Problem::new(case.description.clone()).unwrap();
        let Some(layouts) = legal_layouts(&problem, None) else { continue };
        let backend = [Backend::Auto, Backend::Auto, Backend::Ilp, Backend::Sat][case.seed as usize % 4];
        let options = Options { minimize: case.minimize.clone(), max_move_cost: case.budget, backend, ..one_thread() };
        let (plan, certificate) = quorate::solve_certified(&problem, &options).unwrap();
        let verification = quorate::verify(&problem, &plan, &certificate, Duration::MAX);
        assert!(matches!(verification.judgement, Judgement::Confirmed | Judgement::Weaker), "{verification}{case}");

        let mut affordable = layouts.clone();
        affordable.retain(|(_, values)| values.is_within(&open_ceilings(&problem, case.budget)));
        let order = Objective::order(&problem, &case.minimize);
        let best = optimum(&affordable, &order);
        assert_eq!(best.is_none(), plan.status == Status::Infeasible, "{case}");
        for (confirmation, &value) in verification.confirmations.iter().zip(best.iter().flatten()) {
            assert!(confirmation.confirmed <= value, "{verification}{case}");
        }
        tried += 1;
        confirmed += usize::from(verification.judgement == Judgement::Confirmed);
        for argument in verification.confirmations.iter().filter_map(|each| each.argument) {
            *arguments.entry(argument.name()).or_insert(0) += 1;
        }

        // The best layouts come closest to being refuted.
        let mut rng = Rng::with_seed(case.seed);
        let mut values: Vec<Values> = layouts.iter().map(|(_, values)| *values).collect();
        values.sort_by_key(|values| values.ranked(&order));
        for round in 0..if values.is_empty() { 0 } else { 30 } {
            let evidence = certificate.evidence();
            let Some(evidence) = (if round < 5 { Some(evidence.clone()) } else { mutate(evidence, &mut rng) }) else {
                continue;
            };
            let ceilings = ceilings_above(&values[if round % 3 > 0 { 0 } else { rng.usize(..values.len()) }], &mut rng);
            assert!(!refutes_a_layout(&problem, &evidence, ceilings), "{ceilings:?}\n{evidence:?}\n{case}");
        }
    }
    assert!(tried > 0 && confirmed * 100 >= tried * 98, "{confirmed} of {tried}, by {arguments:?}");
    if tried >= 100 {
        assert!(["alone", "clauses", "counting", "prices"].iter().all(|kind| arguments.contains_key(kind)));
    }
}

/// The solver offers only evidence that it finds useful. This offers any.
#[test]
fn made_up_evidence_never_rules_out_a_legal_layout() {
    for case in Case::many(150) {
        let (problem, mut rng) =
            (Problem::new(case.description.clone()).unwrap().unmeasured().into_owned(), Rng::with_seed(case.seed));
        let layouts = legal_layouts(&problem, None).unwrap_or_default();
        let mut facts = Facts::new(&problem);
        for _ in 0..40 {
            let partition = rng.u32(..problem.partitions.len() as u32);
            let mut price = |domains: usize| (rng.u32(..domains as u32), rng.i32(-3..=3));
            let prices =
                problem.trees.each_ref().map(|tree| vec![price(tree.domains.len()), price(tree.domains.len())]);
            facts.learn(&DomainPrices { partition, prices }, &|| false).unwrap();
        }
        let cheapest =
            layouts.iter().min_by_key(|(_, values)| values.ranked(&[Objective::Unplaced, Objective::MoveCost]));
        for (layout, values) in cheapest.into_iter().chain(rng.choice(&layouts)) {
            let scope = facts.within(ceilings_above(values, &mut rng));
            assert!(!facts.is_hopeless(), "{case}");
            assert!(Objective::ALL.into_iter().all(|each| scope.forced(each) <= values[each]), "{case}");

            let nodes: NodeSet = (0..problem.nodes.len()).filter(|_| rng.u8(..4) > 0).collect();
            let loads = check(&problem, layout).loads;
            for demands in [false, true].map(|is_certain| Demands::new(&scope, is_certain)) {
                let demand = demands.on(&scope, nodes.clone(), &|| false).unwrap();
                for metric in problem.metric_ids() {
                    let load = nodes.ones().map(|node| loads.on(NodeId::new(node))[metric]).sum();
                    assert!(demand.loads[metric] <= load, "{nodes} {layout:?}\n{case}");
                    let mut carried = demand.clone();
                    carried.loads[metric] = load;
                    for (objective, cost) in Objective::on_load().filter(|(_, cost)| cost.total == Total::Sum) {
                        assert!(carried.least_cost(&problem, metric, cost) <= values[objective], "{case}");
                    }
                }
                let hosts = nodes.ones().filter(|&node| loads.replicas[node] > 0).count();
                assert!(demand.hosts <= hosts as u64, "{nodes} {layout:?}\n{case}");
            }

            let answers = if rng.bool() { who_stays(&problem, layout) } else { Vec::new() };
            let bounds = climb(&scope, &answers, &mut rng);
            assert!(bounds.iter().all(|&bound| bound <= values[Objective::MoveCost]), "{layout:?}\n{case}");
        }
    }
}

/// Prices seldom raise the bound of a drawn problem, so this shows on a fixed one that the climb can.
#[test]
fn the_climb_raises_a_bound() {
    let written = serde_json::json!({"version": 1,
        "nodes": [{"name": "a", "upgradeDomain": "u"}, {"name": "b", "upgradeDomain": "u"}, {"name": "c"}],
        "services": [{"name": "s", "kind": "stateless", "target": 2,
            "partitions": [{"id": "0", "replicas": [{"node": "a"}, {"node": "b"}]}]}]});
    let problem = Problem::new(serde_json::from_value::<quorate::Description>(written).unwrap()).unwrap();
    let facts = Facts::new(&problem);
    let scope = facts.within(open_ceilings(&problem, None).with(Objective::Unplaced, 0));
    let rises = |seed| climb(&scope, &[], &mut Rng::with_seed(seed)).into_iter().max() == Some(10);
    assert!((0..50).any(rises));
}

/// The case that `layout` is in. There a price on any row that the layout does not keep lifts the bound too high.
fn who_stays(problem: &Problem, layout: &Layout) -> Vec<(BranchVariable, bool)> {
    let mut answers = Vec::new();
    for ((partition, own), placement) in (0..).zip(&problem.partitions).zip(&layout.placements) {
        for (origin, running) in (0..).zip(&own.running) {
            let stays = placement.iter().any(|replica| (replica.origin, replica.node) == (Some(origin), running.node));
            answers.push((BranchVariable { partition, node: running.node.0, test: Test::Stays(origin) }, stays));
        }
    }
    answers
}

/// The bounds on the cost that a random climb over the prices of every row passes, from no prices on.
fn climb(scope: &Scope, answers: &[(BranchVariable, bool)], rng: &mut Rng) -> Vec<u64> {
    let problem = scope.problem;
    let mut rows = Vec::new();
    for (id, partition) in (0..).zip(&problem.partitions) {
        use Row::*;
        let origins = (0..partition.running.len() as u32).map(Some).chain([None]);
        let arrivals = origins.flat_map(|origin| [Arrivals(origin, false), Arrivals(origin, true)]);
        let domains = (0..2).flat_map(|tree| (1..6).flat_map(move |at| [Inside(tree, at), Outside(tree, at)]));
        let counts = [FewestPrimaries, MostPrimaries, FewestDrops, MostDrops, FewestMoves, MostMoves];
        let is_routed = rng.bool();
        let ties = (0..6).flat_map(|at| [Follows(at), Aligned(at, true), Aligned(at, false)]);
        let ties = ties.chain((0..2).filter(|_| id == 0).map(GroupMoves));
        let own =
            counts.into_iter().chain(arrivals.filter(|_| is_routed)).chain(domains).chain(ties).map(|row| (id, row));
        rows.extend(own.filter(|&row| Rows::new(scope, Objective::MoveCost, &[row], &|| false).is_some()));
    }
    let mut case =
        Prices { prices: vec![0; rows.len()], zone_prices: vec![0; 2 * problem.metrics.len()], knapsacks: vec![] };
    let rows = Rows::new(scope, Objective::MoveCost, &rows, &|| false).unwrap();
    let zones: Vec<u8> = problem.nodes.iter().map(|_| rng.u8(..2)).collect();
    let mut bounds = Vec::new();
    for round in 0..60 {
        let mut next = case.clone();
        for _ in 0..rng.usize(1..=3).min(round) {
            let (prices, unit) =
                if rng.u8(..5) == 0 { (&mut next.zone_prices, 1 << 40) } else { (&mut next.prices, 1 << 16) };
            rng.choice(prices).into_iter().for_each(|price| *price = rng.choice([0, 1, 10, 500]).unwrap() * unit);
        }
        let duals = Duals::new(&rows, &zones, &next, answers).unwrap();
        let parts: Vec<_> =
            problem.node_ids().map(|node| duals.knapsack(node).least(&[], &|| false).unwrap()).collect();
        let bound = duals.bound(&parts, rows.gcd_and_ceiling().0);
        drop(duals);
        if bounds.iter().all(|&earlier| bound >= earlier) {
            case = next;
        }
        bounds.push(bound);
    }
    bounds
}
