//! Remarks on a cluster's shape. They break no rule.

use std::collections::BTreeMap;

use quorate_formats::text::{agree, counted, list_nodes, list_services, list_some};
use quorate_models::{NodeSet, NodeState, Problem, Target, Tree};

use crate::{Unusable, unusable_nodes};

const MOST_NOTES: usize = 50;

/// Names the eligible nodes that a service can never use, and the node types that are spread unevenly.
pub fn cluster_notes(problem: &Problem) -> Vec<String> {
    let (unusable, skipped) = unusable_nodes(problem);
    let mut notes: Vec<String> = unusable.iter().take(MOST_NOTES).map(|one| describe_unusable(problem, one)).collect();
    if unusable.len() > MOST_NOTES {
        notes.push(format!(
            "{} cannot use all their eligible nodes either",
            counted(unusable[MOST_NOTES..].iter().map(|one| one.services.len()).sum(), "more service")
        ));
    }
    if skipped > 0 {
        notes.push(format!("the search for nodes that cannot be used left out {}", counted(skipped, "service")));
    }
    let mut types = BTreeMap::<Option<&str>, Vec<usize>>::new();
    for (index, node) in problem.description.nodes.iter().enumerate() {
        if matches!(node.state, NodeState::Up | NodeState::Paused) {
            types.entry(node.node_type.as_deref()).or_default().push(index);
        }
    }
    let uneven = types.iter().filter(|(_, nodes)| nodes.len() > 3).take(20 * MOST_NOTES);
    notes.extend(uneven.filter_map(|(&name, nodes)| describe_uneven(problem, name, nodes)).take(MOST_NOTES));
    notes
}

fn describe_unusable(problem: &Problem, Unusable { services, nodes }: &Unusable) -> String {
    let count = match problem.services[services[0]].target {
        Target::Count(count) => count as usize,
        Target::EveryNode => 0,
    };
    format!(
        "{} can never use {}: the domain rules allow no placement of {} that includes {}",
        list_services(problem, services),
        list_nodes(problem, nodes),
        counted(count, "replica"),
        agree(nodes.count_ones(..), "it", "one of them"),
    )
}

/// Replicas spread evenly over fault domains, so the nodes of a small one fill first.
fn describe_uneven(problem: &Problem, name: Option<&str>, nodes: &[usize]) -> Option<String> {
    let tree = &problem.trees[Tree::Fault];
    let mut set = NodeSet::with_capacity(problem.nodes.len());
    set.extend(nodes.iter().copied());
    let (parent, _) = tree.first_branch(&problem.domains_holding(&set)[Tree::Fault])?;
    let mut sizes = BTreeMap::new();
    for domain in nodes.iter().flat_map(|&node| tree.path(problem.nodes[node].domains[Tree::Fault])) {
        if tree.domains[domain].parent == parent {
            *sizes.entry(domain).or_insert(0usize) += 1;
        }
    }
    let mut sizes = Vec::from_iter(sizes);
    sizes.sort_by_key(|&(_, size)| size);
    let (smallest, largest) = (sizes.first()?.1, sizes.last()?.1);
    // In large domains a few nodes more or less change little.
    (largest - smallest > 1 && 5 * largest > 6 * smallest).then(|| {
        sizes.rotate_right(1);
        let shares = sizes.iter().map(|&(domain, size)| format!("{size} in {}", tree.domains[domain].name));
        let subject = name.map_or("the nodes without a type".into(), |name| format!("the nodes of type {name}"));
        let shares = list_some(shares, sizes.len());
        format!("{subject} are spread unevenly over their fault domains ({shares}), so those in a small one fill first")
    })
}
