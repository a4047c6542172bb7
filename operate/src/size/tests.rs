//! Sizing against exhaustive search, over every fleet and every layout of tiny clusters.

use std::collections::BTreeSet;
use std::num::NonZeroUsize;

use quorate_models::description::{DomainRule, Node, Partitions};
use quorate_models::{
    Description, Layout, NodeId, NodeState, Objective, PartitionId, Placement, Problem, Replica, Status, check,
    check_partition,
};
use quorate_solver::Options;
use serde_json::{Value, json};

use super::{SizeOptions, Survive, size};
use crate::testing::{grid, problem};

fn random_case(seed: u64) -> (Problem, SizeOptions) {
    let random = &mut fastrand::Rng::with_seed(seed);
    let (faults, upgrades) = random.choice([(2, 2), (3, 1), (3, 2), (2, 3)]).unwrap();
    let mut nodes = grid(faults, upgrades);
    random.shuffle(&mut nodes);
    nodes.truncate(random.usize(3..5));
    let counts = if faults * upgrades < 6 && random.bool() { vec![3, 2] } else { vec![5] };
    let node_type = |(index, most): (usize, &usize)| {
        json!({"name": format!("T{index}"), "price": random.u8(1..4), "atMost": most, "atLeast": random.choice([0, 0, 0, 2]),
            "capacities": {"A": random.u8(7..16), "B": random.u8(5..12)}})
    };
    let types = Vec::from_iter(counts.iter().enumerate().map(node_type));
    for node in &mut nodes {
        (node["type"], node["seed"]) =
            (format!("T{}", random.usize(..types.len())).into(), (random.u8(..8) == 0).into());
    }
    let services = Vec::from_iter((0..random.usize(2..4)).map(|index| random_service(random, index, &nodes)));
    let margin = random.choice([
        json!({"name": "A"}),
        json!({"name": "A", "buffer": 0.25}),
        json!({"name": "A", "overbooking": 0.5}),
    ]);
    let problem = problem(json!({"nodeTypes": types, "nodes": nodes, "services": services, "metrics": [margin]}));
    let kinds = [Survive::Node, Survive::FaultDomain, Survive::UpgradeDomain, Survive::FaultDuringUpgrade];
    let mut survive = Vec::from_iter(
        kinds.into_iter().zip([2, 2, 3, 8]).filter(|&(_, odds)| random.u8(..odds) == 0).map(|(kind, _)| kind),
    );
    let names = |name: fn(&Node) -> &Option<_>| BTreeSet::from_iter(problem.description.nodes.iter().map(name)).len();
    // One domain that holds every node is a plain cause, which has its own test.
    let is_split = names(|node| &node.fault_domain) > 1 && names(|node| &node.upgrade_domain) > 1;
    survive.retain(|&kind| kind == Survive::Node || is_split || (kind == Survive::FaultDomain && upgrades == 1));
    let solver = Options { threads: Some(NonZeroUsize::MIN), ..Options::untimed() };
    let (allow_shuffle, allow_fewer_domains) = (random.bool(), random.u8(..4) == 0);
    (problem, SizeOptions { survive, allow_shuffle, allow_fewer_domains, solver, ..SizeOptions::default() })
}

fn random_service(random: &mut fastrand::Rng, index: usize, nodes: &[Value]) -> Value {
    let (stateful, target) = (random.u8(..3) == 0, random.usize(1..4));
    let count = if random.u8(..4) > 0 { target } else { random.usize(..=target) };
    let hosts = random.choose_multiple(nodes, count).into_iter().enumerate();
    let replicas = Vec::from_iter(
        hosts.map(|(position, node)| json!({"node": node["name"], "primary": stateful && position == 0})),
    );
    let mut service = json!({"name": format!("s{index}"), "kind": if stateful { "stateful" } else { "stateless" },
        "target": target, "domainRule": random.choice(["adaptive", "max-difference", "quorum-safe", "none"]),
        "load": {"A": random.u8(1..8), "B": random.u8(..5)}, "partitions": [{"id": "0", "replicas": replicas}]});
    match random.u8(..12) {
        0 if target < 3 => service["policies"] = json!([{"kind": "non-packing"}]),
        1 => service["constraint"] = "NodeType == T0".into(),
        2 => service["quotas"] = json!([{"constraint": "FaultDomain == fd:/1", "atMost": 1}]),
        3 if index > 0 => service["avoid"] = json!([{"service": "s0"}]),
        4 if !stateful => (service["target"], service["load"]) = ((-1).into(), json!({"A": 1})),
        5..8 if stateful => service["primaryLoad"] = json!({"A": random.u8(1..10)}),
        _ => {}
    }
    service
}

/// Every legal placement of `count` replicas of partition `id`. Its running replicas stay where they are.
fn placements(problem: &Problem, id: PartitionId, count: u32) -> Vec<Placement> {
    let (own, mut all) = (problem.partitions[id].today(), Vec::new());
    let mut open = vec![(own, 0)];
    while let Some((placement, next)) = open.pop() {
        if placement.len() < count as usize {
            let more = |node| {
                [&placement[..], &[Replica { node: NodeId::new(node), origin: None, primary: false }]].concat().into()
            };
            open.extend((next..problem.nodes.len()).map(|node| (more(node), node + 1)));
            continue;
        }
        for leader in 0..if problem.service_of(id).stateful { count.max(1) } else { 1 } {
            let (mut placement, mut violations) = (placement.clone(), Vec::new());
            (0..)
                .zip(&mut placement)
                .for_each(|(at, replica)| replica.primary = at == leader && problem.service_of(id).stateful);
            check_partition(problem, id, &placement, &mut violations);
            all.extend(violations.is_empty().then_some(placement));
        }
    }
    all
}

/// Whether a legal layout has so many replicas of each partition, and no load in the reserve if it `is_steady`.
fn has_layout(problem: &Problem, counts: &[u32], is_steady: bool) -> bool {
    fn extend(problem: &Problem, choices: &[Vec<Placement>], layout: &mut Layout, at: usize, is_steady: bool) -> bool {
        let Some(own) = choices.get(at) else { return true };
        let fits = own.iter().any(|placement| {
            layout.placements[at] = placement.clone();
            let report = check(problem, layout);
            let is_open = |partition: Option<PartitionId>| partition.is_some_and(|id| id.index() > at);
            report.violations.iter().all(|violation| is_open(violation.partition))
                && (!is_steady || report.values[Objective::Reserve] == 0)
                && extend(problem, choices, layout, at + 1, is_steady)
        });
        layout.placements[at].clear();
        fits
    }
    let choices = Vec::from_iter(problem.partition_ids().map(|id| placements(problem, id, counts[id])));
    let mut layout = Layout { placements: vec![Placement::new(); counts.len()] };
    choices.iter().all(|own| !own.is_empty()) && extend(problem, &choices, &mut layout, 0, is_steady)
}

fn without_replicas(cluster: &Description, nodes: Vec<Node>) -> Description {
    let mut blank = Description { nodes, ..cluster.clone() };
    blank.services.iter_mut().for_each(|service| service.partitions = Partitions::Count(1));
    blank
}

/// What goes down: a node by name, or the nodes of a fault domain and of an upgrade domain.
type Hit = [Option<String>; 3];

fn strike(cluster: &Description, hit: &Hit) -> Problem {
    let mut cluster = cluster.clone();
    for node in &mut cluster.nodes {
        let own = [Some(&*node.name), node.fault_domain.as_deref(), node.upgrade_domain.as_deref()];
        node.state =
            if own.iter().zip(hit).any(|(own, hit)| *own == hit.as_deref()) { NodeState::Down } else { node.state };
    }
    Problem::new(cluster).unwrap()
}

struct Oracle<'a> {
    today: &'a Problem,
    options: &'a SizeOptions,
    /// One new node of each type in each pair of domains.
    sites: Vec<Node>,
    /// Each loss of domains, with the replicas of each partition that ample nodes could then hold.
    domain_losses: Vec<(Hit, Vec<u32>)>,
}

impl<'a> Oracle<'a> {
    fn new(today: &'a Problem, options: &'a SizeOptions) -> Self {
        let cluster = &today.description;
        let names = |name: fn(&Node) -> Option<&str>| {
            BTreeSet::from_iter(cluster.nodes.iter().map(|node| name(node).map(String::from)))
        };
        let (faults, upgrades) =
            (names(|node| node.fault_domain.as_deref()), names(|node| node.upgrade_domain.as_deref()));
        let cells = Vec::from_iter(
            faults.iter().flat_map(|fault| upgrades.iter().map(move |upgrade| [None, fault.clone(), upgrade.clone()])),
        );
        let node = |kind: &quorate_models::description::NodeType, [_, fault, upgrade]: &Hit| Node {
            node_type: Some(kind.name.clone()),
            fault_domain: fault.as_deref().map(Into::into),
            upgrade_domain: upgrade.as_deref().map(Into::into),
            ..Node::default()
        };
        let sites =
            Vec::from_iter(cluster.node_types.iter().flat_map(|kind| cells.iter().map(move |cell| node(kind, cell))));
        let ample =
            without_replicas(cluster, name_anew(Vec::from_iter((0..3).flat_map(|_| sites[..cells.len()].to_vec()))));
        let hits = options.survive.iter().flat_map(|kind| match kind {
            Survive::Node => Vec::new(),
            Survive::FaultDomain => faults.iter().map(|fault| [None, fault.clone(), None]).collect(),
            Survive::UpgradeDomain => upgrades.iter().map(|upgrade| [None, None, upgrade.clone()]).collect(),
            Survive::FaultDuringUpgrade => cells.clone(),
        });
        let with_counts = |hit| {
            let after = strike(&ample, &hit);
            let most = |id: PartitionId| match cluster.services[id.index()].target {
                -1 => u32::MAX,
                target => (0..=target as u32).rfind(|&count| !placements(&after, id, count).is_empty()).unwrap(),
            };
            (hit, after.partition_ids().map(most).collect())
        };
        Self { today, options, domain_losses: hits.map(with_counts).collect(), sites }
    }

    /// The problem after each loss of `cluster`, with the replicas that each partition must have then.
    fn losses(&self, cluster: &Description) -> impl Iterator<Item = (Problem, Vec<u32>)> {
        let nodes = cluster.nodes.iter().filter(|_| self.options.survive.contains(&Survive::Node));
        let singles =
            nodes.map(|node| ([Some(node.name.to_string()), None, None], vec![u32::MAX; cluster.services.len()]));
        self.domain_losses.iter().cloned().chain(singles).map(|(hit, most)| {
            let after = strike(cluster, &hit);
            let due = after.partitions.iter().zip(most).map(|(own, most)| own.wanted.min(most)).collect();
            (after, due)
        })
    }

    fn keeps_domains(&self, fleet: &Problem) -> bool {
        let width = |problem: &Problem, id: usize, tree: usize| {
            BTreeSet::from_iter(
                problem.pools[problem.services[id].pool].eligible.ones().map(|node| problem.nodes[node].domains[tree]),
            )
            .len() as i64
        };
        let services = self.today.description.services.iter().enumerate();
        services.flat_map(|own| [(own, 0), (own, 1)]).all(|((id, service), tree)| {
            let has_rule = service.domain_rule != Some(DomainRule::None) || (tree == 0 && !service.policies.is_empty());
            self.options.allow_fewer_domains
                || !has_rule
                || width(fleet, id, tree) >= width(self.today, id, tree).min(service.target)
        })
    }

    /// Whether a fleet of `nodes` works if survivors may move.
    fn works(&self, nodes: Vec<Node>) -> bool {
        let cluster = without_replicas(&self.today.description, nodes);
        let steady = Problem::new(cluster.clone()).unwrap();
        self.keeps_domains(&steady)
            && self.losses(&cluster).all(|(after, due)| has_layout(&after, &due, false))
            && has_layout(&steady, &Vec::from_iter(steady.partitions.iter().map(|own| own.wanted)), true)
    }

    /// The price of `nodes`, if the types allow so many of each.
    fn price(&self, nodes: &[Node]) -> Option<u64> {
        let of_type = |kind: &quorate_models::description::NodeType| {
            let count = nodes.iter().filter(|node| node.node_type.as_ref() == Some(&kind.name)).count() as u32;
            (kind.at_least..=kind.at_most?).contains(&count).then(|| kind.unit_price().0 * u64::from(count))
        };
        self.today.description.node_types.iter().map(of_type).sum()
    }

    /// The least price of a fleet that works if survivors may move. A kept node is then as good as a new one.
    fn least_price(&self) -> Option<u64> {
        const MOST_NODES: usize = 5;
        let seeds = Vec::from_iter(self.today.description.nodes.iter().filter(|node| node.seed).cloned());
        let (mut open, mut fleets) = (vec![(seeds, 0)], Vec::new());
        while let Some((nodes, next)) = open.pop() {
            let more = (next..self.sites.len()).filter(|_| nodes.len() < MOST_NODES);
            open.extend(more.map(|site| ([&nodes[..], &self.sites[site..=site]].concat(), site)));
            fleets.extend(self.price(&nodes).map(|price| (price, name_anew(nodes))));
        }
        fleets.sort_by_key(|&(price, _)| price);
        fleets.into_iter().find_map(|(price, nodes)| self.works(nodes).then_some(price))
    }

    /// Whether every loss of `cluster` can be rebuilt with no move but those of partitions that their own rules corner.
    fn rebuilds_in_place(&self, cluster: &Description) -> bool {
        self.losses(cluster).all(|(after, due)| {
            let mut freed = Description::clone(&after.description);
            for id in after
                .partition_ids()
                .filter(|&id| placements(&after, id, due[id].max(after.partitions[id].kept)).is_empty())
            {
                freed.services[id.index()].partitions = Partitions::Count(1);
            }
            has_layout(&Problem::new(freed).unwrap(), &due, false)
        })
    }
}

fn name_anew(mut nodes: Vec<Node>) -> Vec<Node> {
    (0..).zip(&mut nodes).for_each(|(serial, node)| node.name = format!("m{serial}").into());
    nodes
}

#[test]
fn every_claim_holds_against_exhaustive_search() {
    let setting = |name, default| std::env::var(name).map_or(default, |text| text.parse::<u64>().unwrap());
    let (first, cases) = (setting("QUORATE_SEED", 0), setting("QUORATE_CASES", 40));
    let (mut optimal, mut infeasible) = (0, 0);
    // The last two need a survivor to make way for a service that it avoids, and two primaries on one node.
    for seed in (first..first + cases).chain([5119, 7485]) {
        let (today, options) = random_case(seed);
        let (sizing, oracle) = (
            size(&today, &options).unwrap_or_else(|error| panic!("seed {seed}: {error}")),
            Oracle::new(&today, &options),
        );
        let least = oracle.least_price();
        assert!(
            least.is_none_or(|least| sizing.bound.is_some_and(|bound| bound.0 <= least)),
            "seed {seed}: {least:?} {sizing:?} {}",
            json!(*today.description)
        );
        optimal += u64::from(sizing.status == Status::Optimal);
        infeasible += u64::from(sizing.status == Status::Infeasible);
        let Some(fleet) = sizing.fleet else { continue };
        let resized = fleet.describe(&today).unwrap();
        assert_eq!(oracle.price(&resized.nodes), Some(fleet.price.0), "seed {seed}");
        assert!(fleet.remove.iter().all(|&node| !today.description.nodes[node].seed), "seed {seed}");
        assert!(oracle.works(resized.nodes.clone()), "seed {seed}");
        assert!(options.allow_shuffle || oracle.rebuilds_in_place(&resized), "seed {seed}: {}", json!(resized));
        assert_eq!(sizing.status == Status::Optimal, sizing.bound == Some(fleet.price), "seed {seed}");
    }
    assert!(
        3 * optimal >= cases && infeasible > 0 && 5 * (optimal + infeasible) >= 4 * cases,
        "{optimal} optimal, {infeasible} infeasible"
    );
}
