//! A plan's `layout`, between names and ids.

use quorate_models::{
    Finding, Layout, Name, NodeId, Partition, PartitionId, Placement, Problem, Replica, look_up, trim_name,
};
use rustc_hash::FxHashMap;

use crate::plan_file::{Entry, PlannedReplica};

/// How closely a written layout must fit the problem that it is read for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fit {
    /// The plan was made for this very problem; the first difference is an error.
    Exact,
    /// The checker will judge it. Its names must exist, but a missing partition is empty, and a
    /// wrong `from` breaks rule `survival`.
    ToCheck,
    /// It is only a hint, perhaps carried out since. What does not fit is left as it is today.
    Loose,
}

/// The origin of a replica whose `from` names no running replica.
const NO_SUCH_ORIGIN: u32 = u32::MAX;

/// `layout` in the user's names.
pub fn to_entries(problem: &Problem, layout: &Layout) -> Vec<Entry> {
    let mut homes = Homes::default();
    let entry = |(partition, placement): (&Partition, &Placement)| {
        let service = &problem.services[partition.service];
        if service.multiple_per_node {
            homes.reset(partition);
        }
        let named = |&replica: &Replica| {
            let home = partition.home_of(replica);
            let shared = home.filter(|_| service.multiple_per_node).map(|home| homes.on(home));
            let instance = shared.filter(|origins| origins.len() > 1).zip(replica.origin);
            PlannedReplica {
                node: problem.nodes[replica.node].name.clone(),
                from: home.map(|home| problem.nodes[home].name.clone()),
                instance: instance.map(|(origins, own)| origins.partition_point(|&(_, origin)| origin < own) as u32),
                primary: replica.primary,
            }
        };
        let replicas = placement.iter().map(named).collect();
        Entry { service: service.name.clone(), partition: partition.id.clone(), replicas }
    };
    problem.partitions.iter().zip(&layout.placements).map(entry).collect()
}

/// The layout that `entries` describe. A finding's place starts at the plan's `layout` key.
pub fn from_entries(problem: &Problem, entries: &[Entry], fit: Fit) -> Result<Layout, Finding> {
    let mut resolver = Resolver::new(problem, fit);
    let mut placements: Vec<Option<Placement>> = vec![None; problem.partitions.len()];
    for (index, entry) in entries.iter().enumerate() {
        let mut resolve = || {
            let id = resolver.partition(index, entry)?;
            if placements[id].replace(resolver.placement(id, &entry.replicas)?).is_some() {
                return Err(Finding::new(format!("{} is listed twice", problem.partition_name(id))));
            }
            Ok(())
        };
        if let (Err(finding), Fit::Exact | Fit::ToCheck) = (resolve(), fit) {
            return Err(finding.in_item("layout", index));
        }
    }
    let complete = |(id, placement): (PartitionId, Option<Placement>)| match (placement, fit) {
        (Some(placement), _) => Ok(placement),
        (None, Fit::ToCheck) => Ok(Placement::new()),
        (None, Fit::Loose) => Ok(problem.partitions[id].today()),
        (None, Fit::Exact) => Err(Finding::new(format!("{} is missing", problem.partition_name(id))).under("layout")),
    };
    Ok(Layout { placements: problem.partition_ids().zip(placements).map(complete).collect::<Result<_, _>>()? })
}

/// One partition's running replicas by node, and which of them a layout has used so far.
#[derive(Default)]
struct Homes {
    sorted: Vec<(NodeId, u32)>,
    used: Vec<bool>,
}

impl Homes {
    fn reset(&mut self, partition: &Partition) {
        self.sorted.clear();
        self.sorted.extend(partition.running.iter().map(|running| running.node).zip(0..));
        self.sorted.sort_unstable();
        self.used.clear();
        self.used.resize(self.sorted.len(), false);
    }

    fn on(&self, node: NodeId) -> &[(NodeId, u32)] {
        let rest = &self.sorted[self.sorted.partition_point(|&(home, _)| home < node)..];
        &rest[..rest.partition_point(|&(home, _)| home == node)]
    }

    /// Uses up the given `instance` on `node`, or else any replica there.
    fn take(&mut self, node: NodeId, instance: Option<u32>) -> Option<u32> {
        let here = self.on(node);
        let candidates = instance.map_or(Some(here), |index| here.get(index as usize).map(std::slice::from_ref))?;
        let origin = candidates.iter().map(|&(_, origin)| origin).find(|&origin| !self.used[origin as usize])?;
        self.used[origin as usize] = true;
        Some(origin)
    }
}

struct Resolver<'a> {
    problem: &'a Problem,
    fit: Fit,
    nodes: FxHashMap<&'a str, NodeId>,
    /// Filled only once an entry is out of the problem's order.
    partitions: FxHashMap<(&'a str, &'a str), PartitionId>,
    homes: Homes,
}

impl<'a> Resolver<'a> {
    fn new(problem: &'a Problem, fit: Fit) -> Self {
        let nodes = problem.nodes.iter().map(|node| node.name.as_str()).zip(problem.node_ids()).collect();
        Self { problem, fit, nodes, partitions: FxHashMap::default(), homes: Homes::default() }
    }

    fn partition(&mut self, index: usize, entry: &Entry) -> Result<PartitionId, Finding> {
        let problem = self.problem;
        let key = |id: PartitionId| (problem.service_of(id).name.as_str(), problem.partitions[id].id.as_str());
        let wanted = (entry.service.as_str(), entry.partition.as_str());
        if index < problem.partitions.len() && key(PartitionId::new(index)) == wanted {
            return Ok(PartitionId::new(index));
        }
        if self.partitions.is_empty() {
            self.partitions = problem.partition_ids().map(|id| (key(id), id)).collect();
        }
        let of_service = |service| look_up(wanted.1, |partition| self.partitions.get(&(service, partition)).copied());
        look_up(wanted.0, of_service).ok_or_else(|| {
            // A loose fit drops the finding, so it spends no time on a suggestion.
            let known = if self.fit == Fit::Loose { &[] } else { &problem.services[..] };
            if let Some(service) = look_up(wanted.0, |name| known.iter().find(|service| &*service.name == name)) {
                let ids = problem.partitions[service.partitions.clone()].iter().map(|own| own.id.as_str());
                let message = format!("{} has no partition `{}`", service.name, entry.partition);
                return Finding { message, ..Finding::unknown("partition", wanted.1, ids) }.under("partition");
            }
            Finding::unknown("service", &entry.service, known.iter().map(|known| known.name.as_str())).under("service")
        })
    }

    fn node(&self, name: &str) -> Option<NodeId> {
        look_up(name, |name| self.nodes.get(name).copied())
    }

    fn placement(&mut self, id: PartitionId, written: &[PlannedReplica]) -> Result<Placement, Finding> {
        self.homes.reset(&self.problem.partitions[id]);
        if self.fit == Fit::Loose {
            return Ok(self.rematch(written));
        }
        let replicas = written.iter().enumerate();
        replicas.map(|(index, one)| self.replica(id, one).map_err(|error| error.in_item("replicas", index))).collect()
    }

    fn replica(&mut self, id: PartitionId, written: &PlannedReplica) -> Result<Replica, Finding> {
        let unknown = || Finding::unknown("node", &written.node, self.nodes.keys().copied()).under("node");
        let node = self.node(&written.node).ok_or_else(unknown)?;
        let from = written.from.as_ref().filter(|from| !trim_name(from).is_empty() || self.node(from).is_some());
        let origin = from.map(|from| self.origin(id, from, written.instance)).transpose()?;
        Ok(Replica { node, origin, primary: written.primary })
    }

    fn origin(&mut self, id: PartitionId, from: &Name, instance: Option<u32>) -> Result<u32, Finding> {
        let origin = self.node(from).and_then(|home| self.homes.take(home, instance));
        origin.or((self.fit == Fit::ToCheck).then_some(NO_SUCH_ORIGIN)).ok_or_else(|| {
            let partition = self.problem.partition_name(id);
            Finding::new(format!("{partition} has no such replica running on `{from}`")).under("from")
        })
    }

    /// Gives the written nodes to today's replicas: first to those already there, then by `from`, then to any.
    fn rematch(&mut self, written: &[PlannedReplica]) -> Placement {
        let known: Vec<_> = written.iter().filter_map(|one| Some((self.node(&one.node)?, one))).collect();
        let in_place = |&(node, one): &(NodeId, &PlannedReplica)| Replica {
            node,
            origin: self.homes.take(node, None),
            primary: one.primary,
        };
        let mut placement: Placement = known.iter().map(in_place).collect();
        for (replica, (_, one)) in placement.iter_mut().zip(&known).filter(|(replica, _)| replica.origin.is_none()) {
            let home = one.from.as_ref().and_then(|from| self.node(from));
            replica.origin = home.and_then(|home| self.homes.take(home, None));
        }
        let spare = (0..).zip(&self.homes.used).filter(|(_, used)| !**used);
        for (replica, (origin, _)) in placement.iter_mut().filter(|replica| replica.origin.is_none()).zip(spare) {
            replica.origin = Some(origin);
        }
        placement
    }
}
