//! Eligible nodes that the domain rules keep a service from ever using.
//!
//! A full placement is a flow down the fault tree, through nodes and up the upgrade tree. Any other
//! differs from it by cycles, so an unused node can get a replica exactly if its arc closes a cycle
//! in the residual network: if both its ends are in one strongly connected component.

use petgraph::algo::kosaraju_scc;
use petgraph::graph::DiGraph;
use quorate_models::{
    DomainTree, NodeSet, NodeState, PartitionId, Placement, Problem, ServiceId, Spread, Tree, check_partition,
};
use rustc_hash::FxHashMap;

use super::assumption::Assumption;
use super::oracle::Oracle;
use super::question::{Demand, Subject};
use quorate_solver::Options;
use quorate_solver::engine::Answer;
use quorate_solver::engine::Deadline;

/// Services are looked at until this many nodes and domains have been visited.
const EFFORT: usize = 4_000_000;
/// How many services with no full placement today are solved to get one.
const MOST_SOLVED: usize = 32;

/// Nodes that are in no full placement of some services, whatever the loads.
#[derive(Clone, Debug)]
pub struct Unusable {
    /// The services, which share their nodes, target and domain rules.
    pub services: Vec<ServiceId>,
    /// The nodes, all of which are eligible.
    pub nodes: NodeSet,
}

/// Also returns how many services there was no time to look at.
pub fn unusable_nodes(problem: &Problem) -> (Vec<Unusable>, usize) {
    // This is about the rules as they are written, which a plan breaks only where it must.
    let problem = &*problem.literal();
    let (mut positions, mut classes) = (FxHashMap::default(), Vec::<Vec<ServiceId>>::new());
    for (id, service) in (0..).map(ServiceId).zip(&problem.services) {
        if service.spread != [Spread::Free; 2] && !service.partitions.is_empty() {
            let key = (service.pool, service.spread, service.target, service.multiple_per_node);
            let position = *positions.entry(key).or_insert(classes.len());
            classes.resize_with(positions.len(), Vec::new);
            classes[position].push(id);
        }
    }
    classes.sort_by_key(|services| std::cmp::Reverse(services.len()));
    let size = problem.nodes.len() + problem.trees.iter().map(|tree| tree.domains.len()).sum::<usize>();
    let mut skipped = classes.drain((EFFORT / size).min(classes.len())..).map(|services| services.len()).sum();
    let (mut found, mut solved, mut subject) = (Vec::new(), 0, None);
    for services in classes {
        let all = services.iter().flat_map(|&id| problem.services[id].partitions.clone()).map(PartitionId::new);
        let mut movable = all.filter(|&id| {
            problem.partitions[id].running.iter().all(|own| problem.nodes[own.node].state != NodeState::Paused)
        });
        let placed = match movable.clone().find(|&id| is_full_today(problem, id)) {
            Some(id) => Some((id, problem.partitions[id].today())),
            None if solved < MOST_SOLVED => movable.next().and_then(|id| {
                solved += 1;
                match place_in_full(subject.get_or_insert_with(|| Subject::new(problem, None)), id) {
                    Answer::Possible(mut layout) => Some(id).zip(layout.placements.pop()),
                    Answer::Impossible => None,
                    Answer::Undecided => {
                        skipped += services.len();
                        None
                    }
                }
            }),
            None => {
                skipped += services.len();
                None
            }
        };
        let nodes = placed.map(|(id, placement)| off_every_cycle(problem, id, &placement));
        found.extend(nodes.filter(|nodes| !nodes.is_clear()).map(|nodes| Unusable { services, nodes }));
    }
    (found, skipped)
}

fn is_full_today(problem: &Problem, id: PartitionId) -> bool {
    let (partition, mut violations) = (&problem.partitions[id], Vec::new());
    partition.running.len() == partition.wanted as usize && {
        check_partition(problem, id, &partition.today(), &mut violations);
        violations.is_empty()
    }
}

fn place_in_full(subject: &Subject, id: PartitionId) -> Answer {
    let mut question = subject.question(vec![(id, subject.problem.partitions[id].wanted)], Demand::FULL);
    question.assumptions.retain(|assumption| {
        matches!(assumption, Assumption::Excluded(_) | Assumption::OnePerNode | Assumption::Spread(_))
    });
    let options = Options::default();
    Oracle::new(&options, Deadline::of(&options)).ask(subject, &question)
}

fn off_every_cycle(problem: &Problem, id: PartitionId, placement: &Placement) -> NodeSet {
    let (pool, faults) = (problem.pool_of(id), problem.trees[Tree::Fault].domains.len());
    let vertex = |tree: Tree, domain: usize| domain + faults * tree as usize;
    let ends = |node: usize| Tree::BOTH.map(|tree| vertex(tree, problem.nodes[node].domains[tree].index()));
    let mut arcs = Vec::new();
    for tree in Tree::BOTH {
        let (domains, limits) = (&problem.trees[tree], problem.domain_limits(id, tree, placement.len() as u32));
        let mut held = vec![0; limits.len()];
        placement
            .iter()
            .flat_map(|own| domains.path(problem.nodes[own.node].domains[tree]))
            .for_each(|at| held[at] += 1);
        for domain in pool.live[tree].ones().filter(|&domain| domain != DomainTree::ROOT.index()) {
            let (below, above) = (vertex(tree, domain), vertex(tree, domains.domains[domain].parent.index()));
            let [from, to] = if tree == Tree::Fault { [above, below] } else { [below, above] };
            arcs.extend((held[domain] < limits[domain].high).then_some([from, to]));
            arcs.extend((held[domain] > limits[domain].low).then_some([to, from]));
        }
    }
    let mut unused = &pool.stay & &pool.eligible;
    for replica in placement {
        let [from, to] = ends(replica.node.index());
        unused.remove(replica.node.index());
        arcs.push([to, from]);
        arcs.extend(problem.service_of(id).multiple_per_node.then_some([from, to]));
    }
    arcs.extend(unused.ones().map(ends));
    let components = strong_components(vertex(Tree::Upgrade, problem.trees[Tree::Upgrade].domains.len()), &arcs);
    let mut nodes = NodeSet::with_capacity(problem.nodes.len());
    nodes.extend(unused.ones().filter(|&node| components[ends(node)[0]] != components[ends(node)[1]]));
    nodes
}

/// For each of `count` vertices, the number of its strongly connected component.
fn strong_components(count: usize, arcs: &[[usize; 2]]) -> Vec<usize> {
    let network = DiGraph::<(), ()>::from_edges(arcs.iter().map(|&[from, to]| (from as u32, to as u32)));
    // The graph lacks the vertices after the last one with an arc. Each of those is a component of its own.
    let mut components = Vec::from_iter(0..count);
    // Unlike petgraph's Tarjan, its Kosaraju does not recurse, so a long path cannot overflow the stack.
    for (number, members) in kosaraju_scc(&network).into_iter().enumerate() {
        members.into_iter().for_each(|vertex| components[vertex.index()] = number);
    }
    components
}
