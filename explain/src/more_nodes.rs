//! The remedy that adds nodes: how many, of which type, in which domains, and the `--add-nodes` that supposes them.

use std::collections::BTreeMap;

use quorate_models::description::{Addition, Node, fault_levels};
use quorate_models::{MetricId, NodeId, NodeSet, NodeState};

use super::assumption::Assumption;
use super::change::{Change, Remedy};
use super::conflict::Shortfall;
use super::exclusion::Exclusion;
use super::growth::{FULL_WORTH, Siting, make_nodes};
use super::remedy::{Finder, STRIDES_PER_SIZE, Sizes};

/// The most node types, and the most fault domains, that are tried in turn.
const MOST_TRIED: usize = 8;
/// The most flags in one remedy.
const MOST_FLAGS: usize = 6;
/// The most node types that are looked through for ones that have no node yet.
const MOST_UNUSED_TYPES: usize = 64;
/// At most this many times the nodes that a rough count asks for are tried.
const MOST_NODES_FACTOR: u64 = 4;

impl Finder<'_> {
    /// Copies of the most suitable node, where its peers offer the least.
    pub(super) fn add_nodes(&self) -> Option<Remedy> {
        let (problem, model) = (self.problem, self.model()?);
        let mut peers = &self.contested_nodes() & &problem.nodes_where(|node| node.state == NodeState::Up);
        if peers.is_clear() {
            peers = problem.nodes_where(|node| node.state == NodeState::Up && node.joined);
        }
        let worth: Vec<_> = peers.ones().map(|peer| (peer, self.worth(NodeId::new(peer), model))).collect();
        let add = |siting| {
            let nodes = |count| make_nodes(problem, model, &worth, siting, count as usize);
            let change = |count| Change::AddNodes { model: Some(model), nodes: nodes(count), flags: Vec::new() };
            self.smallest(self.node_counts(Some(model)), change)
        };
        let remedy = [Siting::AmongPeers, Siting::BesideModel, Siting::NewDomains].into_iter().find_map(add)?;
        Some(self.as_flags(&remedy).unwrap_or(remedy))
    }

    /// Looks, for as long as one question may take, for one flag that does better than `best` or has none to beat.
    pub(super) fn add_fewer_nodes(&self, mut best: Option<Remedy>) -> Option<Remedy> {
        let (oracle, written) = (self.oracle.within(self.oracle.patience(self.problem)), &*self.problem.description);
        if !oracle.has_time_for(self.problem, self.conflict.partitions.len()) {
            return best;
        }
        let (model, suitable) = (self.model(), self.suitable());
        let sizes = self.node_counts(model);
        let mut types: Vec<Option<&str>> = Vec::new();
        let unused = written.node_types.iter().map(|kind| Some(&*kind.name)).take(MOST_UNUSED_TYPES);
        let unused = unused.filter(|&kind| written.nodes.iter().all(|node| node.node_type.as_deref() != kind));
        let used = model.map(NodeId::index).into_iter().chain(suitable.ones());
        for kind in used.map(|node| written.nodes[node].node_type.as_deref()).chain(unused) {
            if types.len() < MOST_TRIED && !types.contains(&kind) {
                types.push(kind);
            }
        }
        let domains = self.poorest_domains(model, &suitable);
        for (rank, node_type) in types.into_iter().filter(|&kind| self.has_flag(kind)).enumerate() {
            for (tried, fault_domain) in [None].into_iter().chain(domains.iter().copied().map(Some)).enumerate() {
                let most = match best.as_ref().map(|remedy| &remedy.change) {
                    Some(Change::AddNodes { nodes, flags, .. }) => nodes.len() as u64 - u64::from(!flags.is_empty()),
                    // A type that helps neither anywhere nor in the poorest domain is taken to be of no use.
                    _ if tried > 1 => break,
                    _ => sizes.most,
                };
                let sizes = if rank == 0 { Sizes { most, ..sizes } } else { Sizes::up_to(most) };
                let change = |count| self.suppose(&[Addition { node_type, count: count as usize, fault_domain }]);
                let is_as_good = |found: &Remedy| best.as_ref().is_none_or(|best| found.places_all >= best.places_all);
                best = self.smallest_within(&oracle, sizes, change).filter(is_as_good).or(best);
            }
        }
        best
    }

    /// The numbers of copies of `model` that are worth trying.
    fn node_counts(&self, model: Option<NodeId>) -> Sizes {
        let (problem, partitions) = (self.problem, &self.conflict.partitions);
        let wanted = partitions.iter().map(|&(_, count)| u64::from(count)).max().unwrap_or(1);
        let mut sizes = Sizes::up_to(MOST_NODES_FACTOR * wanted.max(partitions.len().min(problem.nodes.len()) as u64));
        if let (Some(model), Some(Shortfall::Load { metric, nodes, needed, available, .. })) =
            (model, &self.conflict.shortfall)
        {
            let each = problem.most_load(model, *metric).unwrap_or(u64::MAX);
            let least = (needed - available).div_ceil(each.max(1));
            let stride = 1 + (least + nodes.count_ones(..) as u64) / STRIDES_PER_SIZE;
            sizes = Sizes { least, stride, most: sizes.most.max(least.saturating_mul(MOST_NODES_FACTOR)) };
        }
        Sizes { most: sizes.most.min(quorate_models::limits::MAX_NODES as u64), ..sizes }
    }

    /// The nodes that suit the first service in all but their state, and those on which load is counted to lack.
    fn suitable(&self) -> NodeSet {
        let mut nodes = self.problem.nodes_where(|_| true);
        for reason in [
            Exclusion::StatelessOnly,
            Exclusion::Constraint,
            Exclusion::TagsToRun,
            Exclusion::TagsToPlace,
            Exclusion::NotJoined,
        ] {
            nodes.difference_with(&self.subject.exclusions.nodes(self.services[0], reason));
        }
        self.conflict.shortfall.iter().flat_map(Shortfall::nodes).for_each(|counted| nodes |= counted);
        nodes
    }

    /// The largest of the suitable nodes, from the contested ones if it has any.
    fn model(&self) -> Option<NodeId> {
        let (contested, metrics) = (self.contested_nodes(), Vec::from_iter(self.scarce_metrics()));
        let size = |node| metrics.iter().map(|&metric| self.capacity(node, metric)).fold(0, u64::saturating_add);
        let rank = |&node: &NodeId| (contested[node.index()], size(node), std::cmp::Reverse(node));
        self.suitable().ones().map(NodeId::new).max_by_key(rank)
    }

    fn scarce_metrics(&self) -> impl Iterator<Item = MetricId> {
        let assumptions = self.conflict.citations.iter().map(|citation| citation.assumption);
        assumptions
            .filter_map(|assumption| if let Assumption::Capacity(metric) = assumption { Some(metric) } else { None })
    }

    fn capacity(&self, node: NodeId, metric: MetricId) -> u64 {
        self.problem.nodes[node].capacities[metric].map_or(u64::MAX, |own| own.declared)
    }

    /// What `node` offers the conflict beside `model`: less if it is smaller, and nothing if no replica fits on it.
    fn worth(&self, node: NodeId, model: NodeId) -> u64 {
        let is_alone = self.conflict.partitions.len() == 1 && !self.conflict.alike.is_empty();
        let share = |metric| match self.conflict.cites(Assumption::Capacity(metric)) {
            Some(too_small) if is_alone && too_small[node.index()] => 0,
            _ => {
                let [own, full] = [node, model].map(|node| self.capacity(node, metric).max(1) as f64);
                (FULL_WORTH as f64 * own / full) as u64
            }
        };
        self.scarce_metrics().map(share).fold(FULL_WORTH, u64::min)
    }

    /// The fault domains of `nodes` at each level that branches, those whose up nodes are worth least first.
    fn poorest_domains(&self, model: Option<NodeId>, nodes: &NodeSet) -> Vec<&str> {
        let mut domains = BTreeMap::<_, (u64, usize)>::new();
        for node in nodes.ones().map(NodeId::new) {
            let is_up = self.problem.nodes[node].state == NodeState::Up;
            let worth = model.filter(|_| is_up).map_or(0, |model| self.worth(node, model));
            let path = self.problem.description.nodes[node].fault_domain.as_deref().unwrap_or_default();
            for (depth, (_, domain)) in fault_levels(path).enumerate() {
                let (sum, count) = domains.entry((depth, domain)).or_default();
                (*sum, *count) = (*sum + worth, *count + 1);
            }
        }
        let mut domains = Vec::from_iter(domains);
        domains.sort_by_key(|&((depth, _), (worth, count))| (count == nodes.count_ones(..), depth, worth));
        domains.into_iter().map(|((_, domain), _)| domain).take(MOST_TRIED).collect()
    }

    /// As many nodes as `remedy` adds, as the fewest flags put them, if those do as well.
    fn as_flags(&self, remedy: &Remedy) -> Option<Remedy> {
        let Change::AddNodes { nodes, .. } = &remedy.change else { return None };
        let node_type = Some(nodes[0].node_type.as_deref()).filter(|&kind| self.has_flag(kind))?;
        let levels = |node| fault_levels(Option::as_deref(node).unwrap_or_default());
        let down_to = |depth: usize| {
            let mut counts = BTreeMap::new();
            let domains = nodes.iter().map(|node| levels(&node.fault_domain).take(depth).last().map(|(_, path)| path));
            domains.for_each(|domain| *counts.entry(domain).or_insert(0) += 1);
            Vec::from_iter(counts.into_iter().map(|(fault_domain, count)| Addition { node_type, count, fault_domain }))
        };
        let depths = 0..=nodes.iter().map(|node| levels(&node.fault_domain).count()).max()?;
        let mut ways: Vec<_> = depths.map(down_to).filter(|flags| flags.len() <= MOST_FLAGS).collect();
        // Where all stand in one domain, the flag should say so.
        ways.sort_by_key(|flags| (flags.len(), flags[0].fault_domain.is_none()));
        let does_as_well = |change: &Change| {
            matches!(change, Change::AddNodes { nodes: same, .. } if same == nodes) || self.does_as_well(remedy, change)
        };
        let change = ways.iter().map(|flags| self.suppose(flags)).find(does_as_well)?;
        Some(Remedy { change, places_all: remedy.places_all })
    }

    /// Whether `--add-nodes` can ask for `node_type`. It cannot ask for nodes without a type where others have one.
    fn has_flag(&self, node_type: Option<&str>) -> bool {
        let written = &self.problem.description;
        let has_types = || !written.node_types.is_empty() || written.nodes.iter().any(|node| node.node_type.is_some());
        node_type.map_or_else(|| !has_types(), |name| !name.contains('@') && name == name.trim())
    }

    /// The change that these values of `--add-nodes`, all of one type, make.
    fn suppose(&self, additions: &[Addition]) -> Change {
        let written = &self.problem.description.nodes;
        let mut all: Vec<Node> = written.clone();
        additions.iter().for_each(|addition| all.extend(addition.make(&all)));
        let model = written.iter().position(|node| node.node_type.as_deref() == additions[0].node_type);
        let flags = additions.iter().map(Addition::to_string).collect();
        Change::AddNodes { model: model.map(NodeId::new), nodes: all.split_off(written.len()), flags }
    }
}
