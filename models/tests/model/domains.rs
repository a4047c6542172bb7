use quorate_models::{NodeId, NodeState, PartitionId, Problem, Replica, Rule, Spread, Tree, check_partition};
use serde_json::{Value, json};

use crate::{assert_broken, build, nodes, service, with};

/// The first `N` nodes of a five-by-five grid, filled along its diagonals.
fn grid<const N: usize>() -> Value {
    nodes::<N>(std::array::from_fn(
        |i| json!({"faultDomain": format!("fd:/{}", i % 5), "upgradeDomain": (i + i / 5) % 5}),
    ))
}

fn spread_over(nodes: Value, target: u32, rule: &str) -> Value {
    json!({"nodes": nodes, "services": [service("", json!({"target": target, "domainRule": rule}))]})
}

#[test]
fn the_sixth_node_of_the_grid_needs_quorum_safe() {
    let layouts = ["+a +b +c +d +e", "+a +f +c +d +e", "+f +b +c +d +e"];
    let broken = ["", "fault-domain", "upgrade-domain"];
    assert_broken(spread_over(grid::<6>(), 5, "max-difference"), &layouts.into_iter().zip(broken).collect::<Vec<_>>());
    for rule in ["quorum-safe", "adaptive", "none"] {
        assert_broken(spread_over(grid::<6>(), 5, rule), &layouts.map(|layout| (layout, "")));
    }
}

#[test]
fn adaptive_is_quorum_safe_only_on_a_small_regular_grid() {
    let is_even =
        |nodes, target| build(spread_over(nodes, target, "adaptive")).unwrap().services[0].spread[0] == Spread::Even;
    assert!(!is_even(grid::<8>(), 5) && !is_even(grid::<25>(), 5));
    assert!(is_even(grid::<8>(), 4), "the domains do not divide the target");
    assert!(is_even(grid::<26>(), 5), "there are more nodes than cells");
    assert!(is_even(grid::<5>(), 5), "no two nodes share a fault domain");
}

#[test]
fn max_difference_holds_at_every_level_and_among_live_domains_only() {
    let paths = ["fd:/x/1", "fd:/x/1", "fd:/x/2", "fd:/y/1", "fd:/y/1", "fd:/z"];
    let mut nodes = nodes(paths.map(|path| json!({"faultDomain": path})));
    assert_broken(
        spread_over(nodes.clone(), 4, "max-difference"),
        &[("+a +c +d +f", ""), ("+a +c +d +e", "fault-domain")],
    );
    nodes[5]["state"] = "down".into();
    assert_broken(spread_over(nodes, 4, "max-difference"), &[("+a +c +d +e", ""), ("+a +b +d +e", "fault-domain")]);
}

#[test]
fn quorum_safe_gives_way_where_the_domains_are_too_few() {
    let sites = |paths: [&str; 4]| spread_over(nodes(paths.map(|path| json!({"faultDomain": path}))), 3, "quorum-safe");
    assert_broken(sites(["x", "x", "y", "z"]), &[("+a +c +d", ""), ("+a +b +c", "fault-domain")]);
    assert_broken(sites(["x", "x", "x", "y"]), &[("+a +b +d", ""), ("+a +b +c", "fault-domain")]);
    assert_broken(sites(["top/x", "top/x", "top/y", "top/z"]), &[("+a +b +c", "fault-domain")]);
}

/// The solvers trust the limits and the checker trusts its own count. Every node is tried as
/// eligible, ineligible, and paused with a replica, under every way to put up to two on each.
#[test]
fn the_limits_admit_exactly_what_the_checker_admits() {
    let shapes =
        [["x", "x", "y", "y", "z"], ["x/1", "x/1", "x/2", "x/3", "y/1"], ["r/x/1", "r/x/2", "r/y/1", "r/y/2", "s"]];
    let mut verdicts = [0; 2];
    for (shape, states) in shapes.into_iter().flat_map(|shape| (0..3usize.pow(5)).map(move |states| (shape, states))) {
        let state = |node: usize| ["up", "draining", "paused"][digit(states, node)];
        let nodes = nodes([0, 1, 2, 3, 4].map(|node| json!({"faultDomain": shape[node], "state": state(node)})));
        let pinned: String =
            ('a'..='e').enumerate().filter(|&(node, _)| state(node) == "paused").map(|(_, name)| name).collect();
        let shared = json!({"target": 5, "policies": [{"kind": "multiple-per-node"}]});
        let services = ["max-difference", "quorum-safe"]
            .map(|rule| service(&pinned, with(shared.clone(), json!({"name": rule, "domainRule": rule}))));
        let problem = build(json!({"nodes": nodes, "services": services})).unwrap();
        for (partition, extra) in
            problem.partition_ids().flat_map(|id| (0..3usize.pow(5)).map(move |extra| (id, extra)))
        {
            let arrivals = problem.node_ids().flat_map(|node| std::iter::repeat_n(node, digit(extra, node.index())));
            if arrivals.clone().all(|node| problem.nodes[node].state == NodeState::Up) {
                let (by_limits, by_checker) = both_verdicts(&problem, partition, arrivals);
                assert_eq!(by_limits, by_checker, "{shape:?}, states {states}, arrivals {extra}, {partition:?}");
                verdicts[usize::from(by_checker)] += 1;
            }
        }
    }
    assert!(verdicts.iter().all(|&count| count > 1000), "{verdicts:?}");
}

fn digit(number: usize, position: usize) -> usize {
    number / 3usize.pow(position as u32) % 3
}

fn both_verdicts(problem: &Problem, partition: PartitionId, arrivals: impl Iterator<Item = NodeId>) -> (bool, bool) {
    let mut replicas = problem.partitions[partition].today();
    replicas.extend(arrivals.map(|node| Replica { node, origin: None, primary: false }));
    let tree = &problem.trees[Tree::Fault];
    let mut counts = vec![0; tree.domains.len()];
    let domains = replicas.iter().flat_map(|replica| tree.path(problem.nodes[replica.node].domains[Tree::Fault]));
    domains.for_each(|domain| counts[domain] += 1);
    let limits = problem.domain_limits(partition, Tree::Fault, replicas.len() as u32);
    let mut violations = Vec::new();
    check_partition(problem, partition, &replicas, &mut violations);
    (
        counts.iter().zip(&limits).skip(1).all(|(count, range)| (range.low..=range.high).contains(count)),
        violations.iter().all(|violation| violation.rule != Rule::FaultDomain),
    )
}
