//! The rules that concern one partition, or one and its affinity parent.

use smallvec::SmallVec;

use super::{Rule, Violation};
use crate::{Affinity, DomainId, NodeId, NodeState, PartitionId, Problem, Replica, Spread, Target, Tree};

type Few<T> = SmallVec<[T; 16]>;

/// Adds to `violations` each rule that `replicas` break as the placement of partition `id`, taken alone.
pub fn check_partition(problem: &Problem, id: PartitionId, replicas: &[Replica], violations: &mut Vec<Violation>) {
    let mut report = |violation: Violation| violations.push(violation.partition(id));
    check_count(problem, id, replicas.len() as u64, &mut report);
    check_survival(problem, id, replicas, &mut report);
    check_nodes(problem, id, replicas, &mut report);
    check_roles(problem, id, replicas, &mut report);
    for tree in Tree::BOTH {
        check_spread(problem, id, tree, replicas, &mut report);
    }
}

fn check_count(problem: &Problem, id: PartitionId, count: u64, report: &mut impl FnMut(Violation)) {
    let (partition, service) = (&problem.partitions[id], problem.service_of(id));
    let (wanted, minimum) = (u64::from(partition.wanted), u64::from(service.minimum));
    // With `target: -1`, an instance too many is one that breaks `eligibility` or `one-per-node`.
    if count > wanted && service.target != Target::EveryNode {
        let rule = if service.single_instance { Rule::SingleInstance } else { Rule::Size };
        report(Violation::new(rule).amounts(count, wanted));
    }
    if count > 0 && count < minimum {
        report(Violation::new(Rule::Minimum).amounts(count, minimum));
    }
    if count > 0 && count < wanted && service.all_or_nothing && partition.running.is_empty() {
        report(Violation::new(Rule::AllOrNothing).amounts(count, wanted));
    }
}

fn check_survival(problem: &Problem, id: PartitionId, replicas: &[Replica], report: &mut impl FnMut(Violation)) {
    let partition = &problem.partitions[id];
    let mut fates: Few<Option<NodeId>> = smallvec::smallvec![None; partition.running.len()];
    for replica in replicas {
        match replica.origin.map(|origin| fates.get_mut(origin as usize)) {
            None => {}
            Some(Some(fate @ None)) => *fate = Some(replica.node),
            Some(_) => report(Violation::new(Rule::Survival).node(replica.node)),
        }
    }
    let survivors = fates.iter().flatten().count() as u64;
    if survivors < partition.kept.into() {
        report(Violation::new(Rule::Survival).amounts(survivors, partition.kept.into()));
    }
    for (running, fate) in partition.running.iter().zip(fates) {
        let home = running.node;
        if fate.map_or(problem.must_stay(id, home), |node| node != home && !problem.may_move(id, home)) {
            let paused = problem.nodes[home].state == NodeState::Paused;
            report(Violation::new(if paused { Rule::Paused } else { Rule::EveryNode }).node(home));
        }
    }
}

fn check_nodes(problem: &Problem, id: PartitionId, replicas: &[Replica], report: &mut impl FnMut(Violation)) {
    let (partition, pool) = (&problem.partitions[id], problem.pool_of(id));
    let shares_nodes = problem.service_of(id).multiple_per_node;
    let homes = sorted(partition.running.iter().map(|running| running.node));
    for &replica in replicas {
        let node = replica.node;
        let stays = partition.home_of(replica) == Some(node);
        if !(if stays { &pool.stay } else { &pool.arrive })[node.index()] {
            report(Violation::new(Rule::Eligibility).node(node));
            if !problem.nodes[node].joined {
                report(Violation::new(Rule::NotJoined).node(node));
            }
        }
        if !stays && !shares_nodes && homes.binary_search(&node).is_ok() {
            report(Violation::new(Rule::Arrival).node(node));
        }
    }
    for (node, count) in tally(replicas.iter().map(|replica| replica.node)) {
        if count > 1 && !shares_nodes {
            report(Violation::new(Rule::OnePerNode).node(node).amounts(count, 1));
        }
    }
}

fn check_roles(problem: &Problem, id: PartitionId, replicas: &[Replica], report: &mut impl FnMut(Violation)) {
    let primaries = replicas.iter().filter(|replica| replica.primary).count() as u64;
    let needed = u64::from(problem.service_of(id).stateful && !replicas.is_empty());
    if primaries != needed {
        return report(Violation::new(Rule::Primary).amounts(primaries, needed));
    }
    for replica in replicas.iter().filter(|&&replica| !problem.may_take_role(id, replica)) {
        let rule = if problem.nodes[replica.node].state == NodeState::Paused {
            Rule::Paused
        } else if problem.pool_of(id).primary[replica.node.index()] {
            Rule::Primary
        } else {
            Rule::PreferredPrimary
        };
        report(Violation::new(rule).node(replica.node));
    }
}

fn check_spread(
    problem: &Problem,
    id: PartitionId,
    tree: Tree,
    replicas: &[Replica],
    report: &mut impl FnMut(Violation),
) {
    let spread = problem.service_of(id).spread[tree];
    if spread == Spread::Free {
        return;
    }
    let (domains, live) = (&problem.trees[tree], &problem.pool_of(id).live[tree]);
    let parent_of = |domain: DomainId| domains.domains[domain].parent;
    let mut counts = tally(replicas.iter().flat_map(|replica| domains.path(problem.nodes[replica.node].domains[tree])));
    if spread == Spread::Even {
        counts.retain(|(domain, _)| live[domain.index()]);
    }
    for siblings in counts.chunk_by(|a, b| parent_of(a.0) == parent_of(b.0)) {
        let parent = parent_of(siblings[0].0);
        let limit = match spread {
            Spread::AtMost { parent: limited, limit } if limited == parent => limit.into(),
            Spread::Even if siblings.len() < domains.live_children(parent, live) as usize => 1,
            Spread::Even => siblings.iter().map(|&(_, count)| count + 1).min().unwrap_or(1),
            _ => continue,
        };
        if let Some(&(domain, count)) = siblings.iter().find(|&&(_, count)| count > limit) {
            let rule = if tree == Tree::Fault { Rule::FaultDomain } else { Rule::UpgradeDomain };
            return report(Violation { domain: Some(domain), ..Violation::new(rule).amounts(count, limit) });
        }
    }
}

/// Judges the placement `child` of partition `id` beside its parent's.
pub fn check_affinity(affinity: Affinity, id: PartitionId, child: &[Replica], parent: &[Replica]) -> Option<Violation> {
    if child.is_empty() || parent.is_empty() {
        return None;
    }
    let outside = |inner: &[Replica], outer: &[Replica]| {
        let nodes = sorted(outer.iter().map(|replica| replica.node));
        inner.iter().map(|replica| replica.node).find(|node| nodes.binary_search(node).is_err())
    };
    let primary = |replicas: &[Replica]| replicas.iter().find(|replica| replica.primary).map(|replica| replica.node);
    let stray = outside(child, parent).filter(|_| !affinity.child_may_exceed || outside(parent, child).is_some());
    let misaligned = primary(child).filter(|&node| affinity.aligned && primary(parent) != Some(node));
    stray.or(misaligned).map(|node| Violation::new(Rule::Affinity).partition(id).node(node))
}

fn sorted<T: Ord>(items: impl Iterator<Item = T>) -> Few<T> {
    let mut items: Few<T> = items.collect();
    items.sort_unstable();
    items
}

/// Each distinct item, in order, with how often it occurs.
fn tally<T: Ord + Copy>(items: impl Iterator<Item = T>) -> Few<(T, u64)> {
    sorted(items).chunk_by(T::eq).map(|run| (run[0], run.len() as u64)).collect()
}
