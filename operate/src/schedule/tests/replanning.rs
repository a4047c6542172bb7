//! Another layout is taken where only that has a safe order, as a search through every state of the cluster tells.

use std::collections::VecDeque;

use quorate_models::Objective;

use super::super::guard::Guard;
use super::*;

fn near(problem: &Problem, goal: &Layout, max_extra_cost: Option<Cost>) -> Result<Schedule, Refusal> {
    let terms = Terms { objectives: Objective::order(problem, &[]), max_move_cost: None, most_solves: 200 };
    schedule_near(problem, goal, &ScheduleOptions { max_extra_cost, ..ScheduleOptions::default() }, Some(&terms))
}

#[test]
fn a_square_grid_is_proved_to_have_no_safe_drain() {
    let mut nodes = grid(3, 3);
    nodes[0]["state"] = "draining".into();
    let problem = problem(json!({"nodes": nodes, "services": [service("a", 1, &["n00", "n11", "n22"])]}));
    let goal = moved(&problem, &[(0, "n00", "n01"), (0, "n11", "n10")]);
    assert_eq!(near(&problem, &goal, None), Err(Refusal::Trapped(vec![PartitionId(0)])));
}

#[test]
fn a_dearer_layout_is_taken_within_the_allowance_and_offered_beyond_it() {
    let mut nodes = grid(3, 3);
    nodes[0]["state"] = "draining".into();
    nodes.push(json!({"name": "twin", "faultDomain": "fd:/0", "upgradeDomain": "U0", "capacities": {"M": 1}}));
    let mut heavy = service("b", 1, &["twin"]);
    heavy["moveCost"] = 2.into();
    let problem = problem(json!({"nodes": nodes, "services": [service("a", 1, &["n00", "n11", "n22"]), heavy]}));
    let goal = moved(&problem, &[(0, "n00", "n01"), (0, "n11", "n10")]);
    let found = near(&problem, &goal, None).unwrap();
    assert_eq!((told(&problem, &found)[1][0].as_str(), found.extra_cost), ("move a from n00 to twin", Cost(10)));
    assert_eq!(found.replanned.len(), 2);
    let exposure = Refusal::Exposure(vec![PartitionId(0)]);
    assert_eq!(near(&problem, &goal, Some(Cost(0))), Err(Refusal::Costly(Cost(10), exposure.into())));
}

/// A few full nodes of a grid, one of them draining. Every move costs 1, and roles weigh the same.
fn crowded_grid(random: &mut fastrand::Rng) -> Problem {
    let mut nodes = grid(3, random.usize(3..5));
    random.shuffle(&mut nodes);
    nodes.truncate(random.usize(7..10));
    nodes.extend(random.choose_multiple(grid(3, 3), 2).into_iter().take(random.usize(..3)));
    for (at, node) in nodes.iter_mut().enumerate() {
        node["name"] = format!("n{at}").into();
    }
    let (mut services, mut loads) = (Vec::new(), vec![0; nodes.len()]);
    for (at, size) in [3, random.usize(2..4), 1, 1].into_iter().enumerate() {
        let (load, mut hosts) = (random.u32(2..7), Vec::<usize>::new());
        for node in (at == 0).then_some(0).into_iter().chain((0..99).map(|_| random.usize(..nodes.len()))) {
            let is_apart =
                |&other: &usize| ["faultDomain", "upgradeDomain"].iter().all(|it| nodes[other][it] != nodes[node][it]);
            hosts.extend((hosts.len() < size && hosts.iter().all(is_apart)).then_some(node));
        }
        hosts.iter().for_each(|&node| loads[node] += load);
        let names: Vec<_> = hosts.iter().map(|&node| nodes[node]["name"].as_str().unwrap()).collect();
        services.push(service(&format!("s{at}"), load, &names));
    }
    for (node, load) in nodes.iter_mut().zip(loads) {
        node["capacities"] = json!({"M": (load + random.u32(..3)).max(random.u32(2..8))});
    }
    nodes[0]["state"] = "draining".into();
    problem(json!({"nodes": nodes, "services": services, "settings": {"swapCost": 0}}))
}

/// The fewest moves, at most `most`, that lead to a legal layout with room for each and no partition ever at risk.
fn fewest_safe_moves(problem: &Problem, most: u64) -> Option<u64> {
    let setting = Setting::new(problem, &ScheduleOptions::default());
    let guards: Vec<_> = problem.partition_ids().map(|id| Guard::new(&setting, id)).collect();
    let nodes_of = |layout: &Layout| -> Vec<u64> {
        layout.placements.iter().map(|own| own.iter().map(|replica| 1 << replica.node.0).sum()).collect()
    };
    let (mut open, mut seen) = (VecDeque::from([(Layout::today(problem), 0)]), HashSet::new());
    while let Some((layout, moves)) = open.pop_front() {
        let report = check(problem, &layout);
        // Which replica is where does not matter, as they are alike.
        if report.violations.iter().all(|broken| broken.rule == Rule::Arrival) {
            return Some(moves);
        }
        for (id, node) in problem.partition_ids().flat_map(|id| problem.node_ids().map(move |node| (id, node))) {
            let (own, load) = (&layout.placements[id], problem.load(problem.partitions[id].fresh.secondary)[0]);
            let fits =
                report.loads.on(node)[0] + u64::from(load) <= problem.nodes[node].capacities[0].unwrap().declared;
            let is_open = problem.pool_of(id).arrive[node.index()] && own.iter().all(|replica| replica.node != node);
            for at in (0..own.len()).filter(|_| moves < most && fits && is_open) {
                let mut next = layout.clone();
                next.placements[id][at].node = node;
                let verdict = guards[id].judge(&setting, next.placements[id].iter().map(|replica| replica.node));
                if !verdict.at_risk && seen.insert(nodes_of(&next)) {
                    open.push_back((next, moves + 1));
                }
            }
        }
    }
    None
}

#[test]
fn a_proof_of_no_safe_order_is_true_and_a_safe_layout_within_one_more_move_is_found() {
    let read = |name, default| std::env::var(name).map_or(default, |text| text.parse::<u64>().unwrap());
    let (mut replanned, mut trapped, mut missed) = (0, 0, Vec::new());
    for seed in (read("QUORATE_SEED", 0)..).take(read("QUORATE_CASES", 400) as usize) {
        let problem = crowded_grid(&mut fastrand::Rng::with_seed(seed));
        let options =
            quorate_solver::Options { threads: Some(NonZeroUsize::MIN), ..quorate_solver::Options::default() };
        let Some(goal) = quorate_solver::solve(&problem, &options).unwrap().layout else { continue };
        let moves = check(&problem, &goal).values[Objective::MoveCost] / 10;
        match near(&problem, &goal, None) {
            Ok(found) => replanned += usize::from(!found.replanned.is_empty()),
            Err(Refusal::Trapped(_)) => {
                assert_eq!(fewest_safe_moves(&problem, moves + 3), None, "seed {seed}");
                trapped += 1;
            }
            Err(Refusal::Internal(error)) => panic!("seed {seed}: {error}"),
            Err(_) => missed.extend(fewest_safe_moves(&problem, moves + 1).map(|_| seed)),
        }
    }
    // The search for another layout is not complete: over many more seeds, it misses about one in twenty.
    assert!(
        20 * missed.len() < replanned && trapped > 5,
        "{replanned} replanned, {trapped} trapped, missed {missed:?}"
    );
}
