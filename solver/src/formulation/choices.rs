//! The placement variables of one partition, and the way between them and a placement.
//!
//! A running replica has a variable for staying in each role. Those that would be alike anywhere
//! else form a class and share their variables for other nodes, as new replicas do.

use std::collections::{BTreeMap, BTreeSet};

use quorate_models::{CountRange, LoadId, MetricId, NodeId, Partition, PartitionId, Placement, Problem, Replica};

use super::model::{Int, Model, Sum, Var};

/// Where the replicas of a choice come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Source {
    /// The running replica with this index stays.
    Stay(u32),
    /// Running replicas of the class with this index move.
    Move(usize),
    New,
}

/// A variable that counts the replicas from one source, on one node, in one role.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Choice {
    pub(crate) var: Var,
    pub(crate) source: Source,
    /// One of the replicas that it stands for.
    pub(crate) replica: Replica,
    pub(crate) load: LoadId,
}

/// The placement variables of one partition.
pub(crate) struct Choices {
    pub(crate) id: PartitionId,
    /// In the order of their nodes.
    pub(crate) list: Vec<Choice>,
    /// The indices of the running replicas in each class.
    pub(crate) classes: Vec<Vec<u32>>,
    /// The fewest and the most replicas.
    pub(crate) size: CountRange,
    /// 1 if the partition has a replica, else 0.
    pub(crate) present: Sum,
    /// The most replicas on one node.
    pub(crate) per_node: u32,
    /// Whether its variables are to be fixed at a legal placement, so that it needs no rows of its own.
    pub(crate) is_fixed: bool,
}

impl Choices {
    /// Variables for every placement of between `count.low` and `count.high` replicas.
    pub(crate) fn new(problem: &Problem, id: PartitionId, count: CountRange, model: &mut Model) -> Self {
        let arrivals = problem.arrivals(id).into_ones().map(NodeId::new);
        Self::filtered(problem, id, count, classes(problem, id), arrivals, |_, _| true, model)
    }

    /// Variables with which each replica may be where it is in `placement` or on one of `nodes`, in either role.
    pub(crate) fn near(
        problem: &Problem,
        id: PartitionId,
        count: CountRange,
        (placement, nodes): (&[Replica], &[NodeId]),
        model: &mut Model,
    ) -> Self {
        let (own, classes) = (&problem.partitions[id], classes(problem, id));
        let held = BTreeSet::from_iter(placement.iter().map(|&each| (source_of(own, &classes, each), each.node)));
        let arrived = held.iter().filter(|(source, _)| !matches!(source, Source::Stay(_))).map(|&(_, node)| node);
        let arrivals =
            BTreeSet::from_iter(nodes.iter().copied().filter(|&node| problem.may_arrive(id, node)).chain(arrived));
        let is_wanted =
            |source, replica: Replica| nodes.contains(&replica.node) || held.contains(&(source, replica.node));
        Self::filtered(problem, id, count, classes, arrivals.into_iter(), is_wanted, model)
    }

    /// Variables for only the nodes that a legal `placement` uses. The caller fixes them at what [`Choices::assign`] gives.
    pub(crate) fn fixed(problem: &Problem, id: PartitionId, placement: &[Replica], model: &mut Model) -> Self {
        let count = CountRange { low: placement.len() as u32, high: placement.len() as u32 };
        Self { is_fixed: true, ..Self::near(problem, id, count, (placement, &[]), model) }
    }

    /// Variables for the replicas that pass `is_wanted`, among those that stay or that come to one of `arrivals`.
    fn filtered(
        problem: &Problem,
        id: PartitionId,
        count: CountRange,
        classes: Vec<Vec<u32>>,
        arrivals: impl Iterator<Item = NodeId>,
        is_wanted: impl Fn(Source, Replica) -> bool,
        model: &mut Model,
    ) -> Self {
        let own = &problem.partitions[id];
        let per_node = if problem.service_of(id).multiple_per_node { count.high } else { 1 };
        let mut list = Vec::new();
        let mut add = |source, node, origin, most: u32| {
            for replica in [false, true].map(|primary| Replica { node, origin, primary }) {
                if most > 0 && is_wanted(source, replica) && problem.may_take_role(id, replica) {
                    list.push(Choice { var: model.variable(most), source, replica, load: own.load_of(replica) });
                }
            }
        };
        for (index, running) in (0..).zip(&own.running).filter(|(_, running)| problem.may_stay(id, running.node)) {
            add(Source::Stay(index), running.node, Some(index), 1);
        }
        for node in arrivals {
            for (class, members) in classes.iter().enumerate() {
                let mover =
                    members.iter().map(|&index| (index, own.running[index as usize].node)).find(|m| m.1 != node);
                if let Some((index, _)) = mover.filter(|&(index, _)| problem.is_movable(id, Some(index))) {
                    add(Source::Move(class), node, Some(index), per_node.min(members.len() as u32));
                }
            }
            add(Source::New, node, None, per_node.min(count.high - own.kept));
        }
        list.sort_by_key(|choice| choice.replica.node);
        let present = if count.low > 0 { Sum::from(1) } else { model.integer(count.high.min(1)) };
        Self { id, list, classes, size: count, present, per_node, is_fixed: false }
    }

    /// How many replicas the choices that pass `test` place.
    pub(crate) fn count(&self, test: impl Fn(&Choice) -> bool) -> Sum {
        Sum::of(self.list.iter().filter(|choice| test(choice)).map(|choice| choice.var))
    }

    /// How many replicas it has. Exactly `kept` survive: any more would be too many, or on nodes that they may not use.
    pub(crate) fn placed(&self, problem: &Problem) -> Sum {
        self.count(|choice| choice.source == Source::New) + Int::from(problem.partitions[self.id].kept)
    }

    /// The choices on each node that has any.
    pub(crate) fn by_node(&self) -> impl Iterator<Item = (NodeId, &[Choice])> {
        self.list.chunk_by(|a, b| a.replica.node == b.replica.node).map(|here| (here[0].replica.node, here))
    }

    /// The choices on `node`.
    pub(crate) fn on(&self, node: NodeId) -> &[Choice] {
        let rest = &self.list[self.list.partition_point(|choice| choice.replica.node < node)..];
        &rest[..rest.partition_point(|choice| choice.replica.node == node)]
    }

    /// The class of the running replica with this `index`.
    pub(crate) fn class_of(&self, index: u32) -> usize {
        class_of(&self.classes, index)
    }

    /// The placement that the variables stand for when each has its `value`.
    pub(crate) fn decode(&self, partition: &Partition, value: impl Fn(Var) -> u32) -> Placement {
        let taken = self.list.iter().flat_map(|choice| std::iter::repeat_n(choice, value(choice.var) as usize));
        let mut taken: Vec<&Choice> = taken.collect();
        // Stayers take their own origin first; then a moving primary takes today's primary if it can.
        taken.sort_by_key(|choice| (choice.source, !choice.replica.primary));
        let mut free = self.classes.clone();
        let mut is_used = vec![false; partition.running.len()];
        free.iter_mut().for_each(|members| members.sort_by_key(|&index| Some(index) == partition.primary));
        let mut origin_of = |source| match source {
            Source::Stay(index) => {
                is_used[index as usize] = true;
                Some(index)
            }
            Source::Move(class) => std::iter::from_fn(|| free[class].pop()).find(|&index| !is_used[index as usize]),
            Source::New => None,
        };
        let replicas = taken.into_iter().map(|choice| Replica { origin: origin_of(choice.source), ..choice.replica });
        let mut placement: Placement = replicas.collect();
        placement.sort_unstable();
        placement
    }

    /// The value of each variable in `placement`.
    pub(crate) fn assign(&self, partition: &Partition, placement: &[Replica]) -> Vec<(Var, u32)> {
        let mut counts = BTreeMap::new();
        for &replica in placement {
            let source = source_of(partition, &self.classes, replica);
            *counts.entry((source, replica.node, replica.primary)).or_default() += 1;
        }
        let count =
            |choice: &Choice| counts.get(&(choice.source, choice.replica.node, choice.replica.primary)).copied();
        self.list.iter().map(|choice| (choice.var, count(choice).unwrap_or(0))).collect()
    }
}

/// The source of `replica`, given the `classes` of its partition.
fn source_of(partition: &Partition, classes: &[Vec<u32>], replica: Replica) -> Source {
    match replica.origin {
        Some(index) if partition.moves(replica) => Source::Move(class_of(classes, index)),
        Some(index) => Source::Stay(index),
        None => Source::New,
    }
}

fn class_of(classes: &[Vec<u32>], index: u32) -> usize {
    classes.iter().position(|members| members.binary_search(&index).is_ok()).unwrap_or_default()
}

/// How many replicas `choices` place.
pub(crate) fn total(choices: &[Choice]) -> Sum {
    Sum::of(choices.iter().map(|choice| choice.var))
}

/// Groups the running replicas by all that tells them apart once they leave: loads, and the costs of moves.
fn classes(problem: &Problem, id: PartitionId) -> Vec<Vec<u32>> {
    let mut classes: BTreeMap<_, Vec<u32>> = BTreeMap::new();
    for (index, running) in (0..).zip(&problem.partitions[id].running) {
        let cluster = Some(problem.nodes[running.node].cluster).filter(|_| problem.cluster_move_cost.0 > 0);
        let (loads, may_move) = (running.loads, problem.may_move(id, running));
        let distances = problem.cost.as_ref().and_then(|function| function.distances.as_ref());
        let group = distances.map(|table| table.group_of(running.node));
        let key = (loads.secondary, loads.primary, cluster, may_move, running.price, group);
        classes.entry(key).or_default().push(index);
    }
    classes.into_values().collect()
}

/// About how many variables partition `id` gets, without making any.
pub(crate) fn variable_count(problem: &Problem, id: PartitionId, pool_size: usize) -> usize {
    let own = &problem.partitions[id];
    let roles = 1 + usize::from(problem.service_of(id).stateful);
    let new = if own.running.is_empty() { roles } else { usize::from(own.wanted > own.kept) };
    let may_move = |members: &&Vec<u32>| problem.is_movable(id, Some(members[0]));
    (classes(problem, id).iter().filter(may_move).count() * roles + new) * pool_size + own.running.len() + 1
}

/// One partition's choices on one node.
pub(crate) type NodeChoices<'a> = (&'a Choices, &'a [Choice]);

/// The load of the replicas of `choices` alone.
pub(crate) fn load_of(problem: &Problem, choices: &[NodeChoices], metric: MetricId) -> Sum {
    let choices = choices.iter().flat_map(|&(_, here)| here);
    Sum::weighted(choices.map(|choice| (choice.var, problem.load(choice.load)[metric].into())))
}
