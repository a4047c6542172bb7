//! Bounds from regions and zones: no prices rule out a legal layout, and they prove what one sum cannot.

use fastrand::Rng;
use quorate::models::{Layout, PartitionId};
use quorate::proof::{AggregatedLagrangian, Argument, REGION_PRICE_BITS, RegionPrices};
use quorate::{Certifier, Description, Objective, Options, Problem, Status};
use serde_json::{Value, json};

use crate::exhaustive::legal_layouts;
use crate::tiny::Case;
use crate::{one_thread, verify_resealed};

fn random_prices(problem: &Problem, rng: &mut Rng) -> RegionPrices {
    let (regions, bits) = (rng.u8(1..=3), rng.u32(2..=REGION_PRICE_BITS));
    let price = |rng: &mut Rng| if rng.u8(..4) == 0 { 0 } else { rng.u64(..=1 << bits) };
    RegionPrices {
        regions: problem.nodes.iter().map(|_| rng.u8(..regions)).collect(),
        depth: rng.u32(..4),
        loads: (0..usize::from(regions) * problem.metrics.len()).map(|_| price(rng)).collect(),
        unplaced: price(rng),
        reserve: price(rng),
    }
}

fn true_payment(problem: &Problem, prices: &RegionPrices, layout: &Layout, id: PartitionId) -> i128 {
    let (partition, replicas) = (&problem.partitions[id], &layout.placements[id]);
    let mut paid = i128::from(prices.unplaced) * i128::from(partition.wanted - replicas.len() as u32);
    for &replica in replicas {
        let asked = &prices.loads[usize::from(prices.regions[replica.node]) * problem.metrics.len()..];
        let terms = asked.iter().zip(problem.load(partition.load_of(replica)));
        paid += terms.map(|(&price, &amount)| i128::from(price) * i128::from(amount)).sum::<i128>();
    }
    paid
}

#[test]
fn no_prices_rule_out_a_legal_layout() {
    let mut exact = 0;
    for case in Case::many(300) {
        let (problem, rng) =
            (Problem::new(case.description.clone()).unwrap().unmeasured().into_owned(), &mut Rng::with_seed(case.seed));
        let layouts = legal_layouts(&problem, None).unwrap_or_default();
        for (layout, values) in rng.choose_multiple(&layouts, 40) {
            let (prices, is_open) = (random_prices(&problem, rng), rng.bool());
            let count = |id: PartitionId| layout.placements[id].len() as u32;
            let counts = |id| if is_open { 0..=u32::MAX } else { count(id)..=count(id) };
            let lagrangian = AggregatedLagrangian::new(&problem, &prices, counts, &|| false).unwrap();
            let mut all = 0;
            for id in problem.partition_ids() {
                let (least, paid) =
                    (lagrangian.payment(&prices, id, |_, _| ()), true_payment(&problem, &prices, layout, id));
                assert!(least.is_some_and(|(least, _)| least <= paid), "{least:?} above {paid}: {prices:?}\n{case}");
                exact += usize::from(paid > 0 && least.is_some_and(|(least, _)| least == paid));
                all += paid;
            }
            assert!(!lagrangian.is_beyond(&prices, all, values), "{prices:?}\n{case}");
        }
    }
    assert!(exact > 0, "no least payment was ever reached");
}

/// Half of the nodes have twice the processors and half twice the disk, which no replica can use.
fn lopsided(replicas: usize, buffer: f64) -> Problem {
    let node = |index: usize| json!({"name": format!("n{index}"), "type": (["A", "B"][index % 2])});
    let description = json!({
        "version": 1,
        "metrics": [{"name": "Cpu", "buffer": buffer}, {"name": "Disk", "buffer": buffer}],
        "nodeTypes": [
            {"name": "A", "capacities": {"Cpu": 2000, "Disk": 1000}},
            {"name": "B", "capacities": {"Cpu": 1000, "Disk": 2000}},
        ],
        "nodes": Value::from_iter((0..40).map(node)),
        "services": [{"name": "S", "kind": "stateless", "target": 1, "partitions": replicas, "load": {"Cpu": 10, "Disk": 10}}],
    });
    Problem::new(serde_json::from_value::<Description>(description).unwrap()).unwrap()
}

#[test]
fn room_of_the_wrong_shape_does_not_count() {
    let cases = [
        (lopsided(4_500, 0.0), Objective::Unplaced, 500),
        (lopsided(3_400, 0.2), Objective::Reserve, 2_000),
        (lopsided(2_000, 0.0), Objective::Peak, 500),
        (lopsided(3_000, 0.0), Objective::Nodes, 30),
    ];
    for (problem, objective, optimum) in cases {
        let mut options = Options { minimize: vec![objective], ..one_thread() };
        let certifier = Certifier::new(&problem, &mut options);
        let plan = quorate::to_plan(quorate::solver::solve(&problem, &options).unwrap(), None);
        let certificate = certifier.finish(&plan).unwrap();
        let last = plan.objectives.iter().find(|each| each.objective == objective).unwrap();
        assert_eq!((plan.status, last.value), (Status::Optimal, optimum), "{objective}");
        let proof = certificate.evidence().proofs.iter().find(|proof| proof.objective == objective.name()).unwrap();
        assert!(matches!(proof.argument, Argument::Regions(_)), "{objective}: {:?}", proof.argument);
        assert!(verify_resealed(&problem, &plan, certificate.evidence().clone()).is_optimal(), "{objective}");
    }
}

#[test]
fn each_zone_needs_whole_nodes() {
    let node = |index: usize| json!({"name": format!("n{index}"), "faultDomain": format!("fd:/{}", index % 3), "capacities": {"Cpu": 1000}});
    let service = json!({"name": "S", "kind": "stateless", "target": 3, "partitions": 1010, "load": {"Cpu": 10}});
    let description = json!({"version": 1, "nodes": Value::from_iter((0..60).map(node)), "services": [service]});
    let problem = Problem::new(serde_json::from_value::<Description>(description).unwrap()).unwrap();
    let options = Options { minimize: vec![Objective::Nodes], ..one_thread() };
    let (plan, certificate) = quorate::solve_certified(&problem, &options).unwrap();
    assert_eq!(plan.value(Objective::Nodes), Some(33));
    assert!(verify_resealed(&problem, &plan, certificate.evidence().clone()).is_optimal());
}
