//! Sorts the partitions that are in trouble today into classes that fare alike when each is taken alone.
//!
//! A replica can always stay where another could arrive, so today's nodes seldom matter, and a load
//! matters only through the nodes that it is too large for. Thousands of partitions so take a few questions.

use quorate_models::{
    CouplingId, Form, GroupId, Layout, LoadId, NodeId, NodeSet, PartitionId, Problem, Quota, RoleLoads, Rule,
    ServiceId, Spread, Target, check,
};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::question::Subject;
use quorate_solver::engine::Deadline;
use quorate_solver::heuristics;

/// All that decides how many replicas a partition can have on an otherwise empty cluster.
#[derive(PartialEq, Eq, Hash)]
struct Likeness<'a> {
    peer: ServiceId,
    spread: [Spread; 2],
    quotas: &'a [Quota],
    target: Target,
    counts: [u32; 4],
    flags: [bool; 3],
    bonds: SmallVec<[Bond; 2]>,
    sizes: [Size; 2],
    /// The running replicas that matter: each one's node, whether it leads and is pinned, and its loads if they differ.
    homes: Vec<(NodeId, [bool; 2], Option<RoleLoads>)>,
    /// A partition with an allowance is like no other.
    allowed: Option<PartitionId>,
}

/// A coupling that bears on a partition when it is alone, or alone with its parent.
#[derive(PartialEq, Eq, Hash)]
enum Bond {
    Group(GroupId),
    Parent {
        parent: PartitionId,
        aligned: bool,
        allowed_apart: u32,
    },
    /// A sharing limit among the partition's own replicas. It may count the members of each service differently.
    Sharing(CouplingId, ServiceId),
    /// A rule that makes the partition like no other.
    Own(PartitionId),
}

/// For each metric, how many of the distinct limits a load is above; or the load itself, where loads add up.
#[derive(PartialEq, Eq, Hash)]
enum Size {
    Ranks(SmallVec<[u32; 6]>),
    Exact(LoadId),
}

struct Sorter<'a> {
    subject: &'a Subject<'a>,
    /// By metric, the distinct total limits in order.
    limits: Vec<Vec<u64>>,
}

/// The classes of partitions that need a question, in the order of their first members.
pub(super) fn classify(subject: &Subject, deadline: &Deadline) -> Vec<Vec<PartitionId>> {
    let problem = subject.problem;
    let distinct_limits = |metric| {
        // A question may lift the ceiling on utilisation, so the limits with it and without both tell loads apart.
        let of_node = |node: NodeId| {
            [problem.most_load(node, metric), problem.nodes[node].capacities[metric].and_then(|own| own.total)]
        };
        let mut limits: Vec<u64> = problem.node_ids().flat_map(of_node).flatten().collect();
        limits.sort_unstable();
        limits.dedup();
        limits
    };
    let sorter = Sorter { subject, limits: problem.metric_ids().map(distinct_limits).collect() };
    let (mut positions, mut classes) = (FxHashMap::default(), Vec::<Vec<PartitionId>>::new());
    for id in sorter.troubled() {
        let position = *positions.entry(sorter.likeness(id)).or_insert(classes.len());
        classes.resize_with(positions.len(), Vec::new);
        classes[position].push(id);
    }
    // Most have an easy placement, which spares them a question.
    let mut fits_its_rules = None;
    classes.retain(|class| {
        !(sorter.is_plain(class[0])
            && fits_its_rules.get_or_insert_with(|| heuristics::fits_its_rules(problem, deadline))(class[0]))
    });
    classes
}

impl Sorter<'_> {
    /// The partitions for which today's layout is no proof that they can be placed in full.
    fn troubled(&self) -> Vec<PartitionId> {
        let problem = self.subject.problem;
        let mut is_broken = vec![false; problem.partitions.len()];
        let mut is_coupling_broken = vec![false; problem.couplings().len()];
        let mut overloaded = NodeSet::with_capacity(problem.nodes.len());
        for violation in check(problem, &Layout::today(problem)).violations {
            violation.partition.into_iter().for_each(|id| is_broken[id] = true);
            violation.coupling.into_iter().for_each(|id| is_coupling_broken[id] = true);
            overloaded.extend(
                violation
                    .node
                    .filter(|_| matches!(violation.rule, Rule::Capacity | Rule::Utilisation))
                    .map(NodeId::index),
            );
        }
        let is_short = |id: PartitionId| problem.partitions[id].kept < problem.partitions[id].wanted;
        let may_misfit = |id: PartitionId| {
            let mut crowded = problem.partitions[id].running.iter().filter(|own| overloaded[own.node.index()]);
            crowded.any(|own| adds_up(problem, id) || !self.is_small(own.loads))
        };
        let is_troubled = |&id: &PartitionId| {
            let service = problem.service_of(id);
            is_broken[id]
                || is_short(id)
                || may_misfit(id)
                || problem.couplings_of(id).iter().any(|&coupling| is_coupling_broken[coupling])
                || service.affinity.is_some_and(|tie| is_broken[tie.parent] || is_short(tie.parent))
        };
        problem.partition_ids().filter(is_troubled).collect()
    }

    fn likeness(&self, id: PartitionId) -> Likeness<'_> {
        let problem = self.subject.problem;
        let (partition, service, pool) = (&problem.partitions[id], problem.service_of(id), problem.pool_of(id));
        let adds_up = adds_up(problem, id);
        let size = |load| if adds_up { Size::Exact(load) } else { Size::Ranks(self.ranks(load)) };
        let sizes_of = |loads: RoleLoads| [loads.secondary, loads.primary].map(size);
        let sizes = sizes_of(partition.fresh);
        let differs = partition.running.iter().any(|own| own.loads != partition.fresh && sizes_of(own.loads) != sizes);
        // A new replica cannot lead, nor take the place of a running one that moves to where it can.
        let is_picky = partition.kept < partition.wanted && (!pool.primary.is_full() || sizes[0] != sizes[1]);
        let all_matter = differs
            || is_picky
            || partition.has_pins()
            || service.affinity.is_some()
            || service.target == Target::EveryNode;
        let homes = (0..)
            .zip(&partition.running)
            .filter(|(_, own)| all_matter || (pool.stay[own.node.index()] && !pool.arrive[own.node.index()]));
        let mut homes: Vec<_> = homes
            .map(|(index, own)| {
                (own.node, [partition.primary == Some(index), own.pinned], differs.then_some(own.loads))
            })
            .collect();
        homes.sort_by_key(|home| home.0);
        Likeness {
            peer: self.subject.exclusions.peer(partition.service),
            spread: service.spread,
            quotas: &service.quotas,
            target: service.target,
            counts: [partition.wanted, partition.kept, problem.least_count(id), service.minimum],
            flags: [service.stateful, service.multiple_per_node, partition.primary.is_some() && !homes.is_empty()],
            bonds: bonds(problem, id),
            sizes,
            homes,
            allowed: problem.has_allowance(id).then_some(id),
        }
    }

    fn ranks(&self, load: LoadId) -> SmallVec<[u32; 6]> {
        let rank = |(&amount, limits): (&u32, &Vec<u64>)| limits.partition_point(|&limit| limit < amount.into()) as u32;
        self.subject.problem.load(load).iter().zip(&self.limits).map(rank).collect()
    }

    /// Whether the partition, when alone, has only its own rules to keep.
    fn is_plain(&self, id: PartitionId) -> bool {
        let (problem, own) = (self.subject.problem, &self.subject.problem.partitions[id]);
        let mut loads = own.running.iter().map(|running| running.loads).chain([own.fresh]);
        !adds_up(problem, id) && bonds(problem, id).is_empty() && loads.all(|loads| self.is_small(loads))
    }

    /// Whether a replica with `loads` fits on any empty node.
    fn is_small(&self, loads: RoleLoads) -> bool {
        [loads.secondary, loads.primary].into_iter().flat_map(|load| self.ranks(load)).all(|rank| rank == 0)
    }
}

fn bonds(problem: &Problem, id: PartitionId) -> SmallVec<[Bond; 2]> {
    let binding_alone =
        if problem.sharing_limits_of(id).is_empty() { Vec::new() } else { problem.couplings_among([id]) };
    let bond = |&coupling: &CouplingId| match problem.couplings()[coupling].form() {
        Form::Group(group) => Some(Bond::Group(group.id)),
        Form::Affinity(pair) => (pair.child() == id).then_some(Bond::Parent {
            parent: pair.affinity.parent,
            aligned: pair.is_aligned,
            allowed_apart: pair.allowed_apart,
        }),
        Form::Sharing(_) => binding_alone
            .binary_search(&coupling)
            .is_ok()
            .then_some(Bond::Sharing(coupling, problem.partitions[id].service)),
        Form::Domains(_) => (problem.couplings()[coupling].members() == [id]).then_some(Bond::Own(id)),
        Form::Arrivals(_) => Some(Bond::Own(id)),
    };
    problem.couplings_of(id).iter().filter_map(bond).collect()
}

/// Whether a limit can hold several of the partition's replicas, or a group's charges, at once.
fn adds_up(problem: &Problem, id: PartitionId) -> bool {
    problem.service_of(id).multiple_per_node || !problem.service_of(id).groups.is_empty()
}
