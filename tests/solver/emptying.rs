//! Emptying nodes, on clusters whose optimum is known by construction and which exhaustive search could not take.

use std::num::NonZeroUsize;

use quorate_models::{Description, Objective, Problem};
use quorate_solver::{Options, Status, Technique, solve};
use serde_json::{Value, json};

/// Each node has room for 100 and is given as the load and the move cost of each of its replicas.
fn cluster(nodes: &[Vec<(u32, u32)>]) -> Value {
    let service = |node: usize, index: usize, (load, cost): (u32, u32)| {
        json!({"name": format!("s{node}-{index}"), "kind": "stateless", "target": 1, "load": {"M": load}, "moveCost": cost,
               "partitions": [{"id": "0", "replicas": [{"node": format!("n{node}")}]}]})
    };
    let services = nodes
        .iter()
        .enumerate()
        .flat_map(|(node, own)| own.iter().enumerate().map(move |(index, &replica)| service(node, index, replica)));
    let names = (0..nodes.len()).map(|node| json!({"name": format!("n{node}"), "capacities": {"M": 100}}));
    json!({"version": 1, "nodes": Vec::from_iter(names), "services": Vec::from_iter(services)})
}

/// The proved optima of the objectives to `minimize`, where counting is the only source of bounds.
fn optima(written: Value, minimize: &[Objective]) -> Vec<u64> {
    use Technique::{BranchAndPrice, Highs, Neighbourhoods, Packing, Regions, ReplicaPrices};
    let problem = Problem::new(serde_json::from_value::<Description>(written).unwrap()).unwrap();
    let without = vec![BranchAndPrice, Highs, Neighbourhoods, Packing, Regions, ReplicaPrices];
    let options = Options { minimize: minimize.to_vec(), without, threads: NonZeroUsize::new(1), ..Options::default() };
    let outcome = solve(&problem, &options).unwrap();
    assert_eq!(outcome.status, Status::Optimal, "{:?}", outcome.objectives);
    outcome.objectives.iter().filter(|own| minimize.contains(&own.objective)).map(|own| own.value).collect()
}

/// Forty nodes that are half full. Those with even numbers cost 10 to empty, and the others 50.
fn half_full() -> Vec<Vec<(u32, u32)>> {
    (0..40).map(|node| vec![(5, if node % 2 == 0 { 1 } else { 5 }); 10]).collect()
}

#[test]
fn the_nodes_that_are_cheapest_to_empty_are_the_ones_emptied() {
    assert_eq!(optima(cluster(&half_full()), &[Objective::Nodes, Objective::MoveCost]), [20, 20 * 100]);
}

#[test]
fn the_bound_counts_the_relief_of_the_nodes_that_stay_in_use() {
    // Ten nodes must each shed two replicas at 5. Ten more are needed, and the other ten cost 4 each to empty.
    let nodes = [vec![vec![(10, 5); 12]; 10], vec![vec![(10, 1); 4]; 20]].concat();
    assert_eq!(optima(cluster(&nodes), &[Objective::Nodes, Objective::MoveCost]), [20, 10 * 100 + 10 * 40]);
}

#[test]
fn a_node_is_emptied_exactly_if_its_price_is_above_its_moves_and_the_others_have_room() {
    // At 5 no node is worth emptying, and from 11 on the cheap ones are. At 80 all would be, but twenty are needed.
    for (price, used, moves) in [(5, 40, 0), (30, 20, 200), (80, 20, 200)] {
        let mut written = cluster(&half_full());
        written["cost"] = json!({"objectives": {"move-cost": 1, "nodes": price}});
        assert_eq!(optima(written, &[Objective::Cost]), [10 * (price * used + moves)], "{price}");
    }
}

#[test]
fn a_service_that_avoids_most_others_gets_nodes_of_its_own() {
    // Twenty nodes suffice only if the loner fills two of them, and the others fill the rest.
    let mut written = cluster(&vec![vec![(5, 1); 10]; 36]);
    let avoided =
        written["services"].as_array().unwrap().iter().map(|own| json!({"service": own["name"], "atMost": 0}));
    let loner = json!({"name": "loner", "kind": "stateless", "target": 40, "load": {"M": 5},
                       "policies": [{"kind": "multiple-per-node"}], "avoid": Vec::from_iter(avoided)});
    written["services"].as_array_mut().unwrap().push(loner);
    let spare = (0..4).map(|node| json!({"name": format!("spare{node}"), "capacities": {"M": 100}}));
    written["nodes"].as_array_mut().unwrap().extend(spare);
    written["settings"] = json!({"domainRule": "none"});
    assert_eq!(optima(written, &[Objective::Nodes]), [20]);
}
