//! What a fleet is chosen from. Nodes that are alike and stand in the same domains are one *offer*.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use fixedbitset::FixedBitSet;
use quorate_formats::Diagnostic;
use quorate_models::limits::MAX_NODES;
use quorate_models::{
    Description, DomainId, MetricId, Name, NodeId, NodeSet, NodeState, Objective, PartitionId, Price, Problem, Target,
    Tree,
};
use quorate_proof::EmptyingCosts;
use rustc_hash::{FxHashMap, FxHashSet};

use super::request::{Ceiling, Phase};
use super::sites::sample_nodes;

/// A set of offers, by index.
pub(super) type OfferSet = FixedBitSet;

pub(super) struct Catalogue {
    /// The cluster as it is today.
    pub(super) today: Description,
    /// The same with a sample of each node that could be added, after today's nodes. Only its rules are read.
    pub(super) problem: Problem,
    pub(super) ceiling: Ceiling,
    pub(super) types: Vec<Type>,
    pub(super) offers: Vec<Offer>,
    /// Whether new nodes may join every pair of domains.
    pub(super) has_all_sites: bool,
    /// Pairs of offers of which the second may be in a fleet only if the first is.
    pub(super) order: Vec<(usize, usize)>,
    /// By node, the cost of moving its replicas away.
    pub(super) emptying_costs: Vec<u64>,
    /// By pool, the offers on which its replicas may stay.
    pub(super) pools: Vec<OfferSet>,
}

/// A node type, or all nodes that have none.
pub(super) struct Type {
    pub(super) name: Option<Name>,
    pub(super) price: Price,
    pub(super) least: u64,
    pub(super) most: Option<u64>,
    /// Its nodes today, in any state.
    pub(super) today: u64,
    /// Its seed nodes that are down or leaving. They carry nothing, and stay in the cluster.
    pub(super) idle: u64,
}

pub(super) struct Offer {
    /// A node that stands for all.
    pub(super) sample: NodeId,
    pub(super) node_type: usize,
    /// Offers of one kind differ only in their domains.
    pub(super) kind: usize,
    /// Its domain in each tree, unless each node has one of its own.
    pub(super) domains: [Option<DomainId>; 2],
    /// Its nodes of today, with the last to be given up first.
    pub(super) nodes: Vec<NodeId>,
    /// How many of those must stay.
    pub(super) least: u64,
    /// The node that new ones copy, if there can be any.
    pub(super) model: Option<NodeId>,
    /// By metric, the least load of the instances that run on every node.
    pub(super) overhead: Vec<u64>,
}

impl Catalogue {
    pub(super) fn new(today: Description, whole: &Problem, highest_first: bool) -> Result<Self, Diagnostic> {
        let (mut types, mut positions) = list_types(&today);
        let names = Vec::from_iter(types.iter().map(|own| own.name.clone()));
        let (samples, has_all_sites) = sample_nodes(&today, &names, |node| whole.nodes[node].joined);
        let nodes = [&today.nodes[..], &samples].concat();
        let problem = Problem::new(Description { nodes, ..today.clone() })
            .map_err(|finding| Diagnostic::new(format!("with a new node in each domain, {finding}")))?;
        let (held, classes) = (find_held(&problem), classify(&problem));
        let rates = Objective::MoveCost.move_rates().expect("the cost of moves has rates");
        let emptying_costs = EmptyingCosts::new(&problem, rates, &problem.ceilings).by_node;
        let everywhere = Vec::from_iter(problem.partition_ids().filter(|&id| runs_everywhere(&problem, id)));

        let (mut offers, mut keys, mut kinds) = (Vec::<Offer>::new(), FxHashMap::default(), FxHashMap::default());
        for (id, (node, written)) in problem.node_ids().zip(problem.nodes.iter().zip(&problem.description.nodes)) {
            let (node_type, is_today) =
                (*positions.entry(written.node_type.clone()).or_default(), id.index() < today.nodes.len());
            types[node_type].today += u64::from(is_today);
            if node.state == NodeState::Down || node.is_leaving() {
                types[node_type].idle += u64::from(written.seed);
                continue;
            }
            let is_named = |tree: Tree| {
                [&written.fault_domain, &written.upgrade_domain][tree].as_ref().is_some_and(|name| !name.is_empty())
            };
            let domains = Tree::BOTH.map(|tree| is_named(tree).then_some(node.domains[tree]));
            let next = kinds.len();
            let kind = *kinds.entry((classes[id], &node.capacities, node.state)).or_insert(next);
            let key = (node_type, kind, domains, node.cluster, (highest_first && is_today).then_some(id));
            let position = *keys.entry(key).or_insert(offers.len());
            if position == offers.len() {
                let overhead = problem.metric_ids().map(|metric| overhead(&problem, &everywhere, id, metric)).collect();
                offers.push(Offer {
                    sample: id,
                    node_type,
                    kind,
                    domains,
                    nodes: Vec::new(),
                    least: 0,
                    model: None,
                    overhead,
                });
            }
            let offer = &mut offers[position];
            offer.nodes.extend(is_today.then_some(id));
            offer.least += u64::from(held[id.index()]);
            offer.model = offer.model.or((!is_today).then_some(id));
        }
        for offer in &mut offers {
            offer.nodes.sort_by_key(|&node| (!held[node.index()], Reverse(emptying_costs[node])));
        }
        let order = if highest_first { order_scale_sets(&today, &offers) } else { Vec::new() };
        let pools = problem.pools.iter().map(|pool| select(&offers, &pool.stay)).collect();
        Ok(Self {
            today,
            problem,
            ceiling: Ceiling::of(whole),
            types,
            offers,
            has_all_sites,
            order,
            emptying_costs,
            pools,
        })
    }

    /// The offers whose nodes are among `nodes`.
    pub(super) fn among(&self, nodes: &NodeSet) -> OfferSet {
        select(&self.offers, nodes)
    }

    /// The load of `metric` that a node of `offer` takes in `phase` beside its overhead. It is `u64::MAX` without a limit.
    pub(super) fn room(&self, offer: &Offer, metric: MetricId, phase: Phase) -> u64 {
        self.limit(offer, metric, phase).map_or(u64::MAX, |limit| limit.saturating_sub(offer.overhead[metric]))
    }

    fn limit(&self, offer: &Offer, metric: MetricId, phase: Phase) -> Option<u64> {
        self.ceiling.limit(self.problem.nodes[offer.sample].capacities[metric]?, phase)
    }

    /// The most nodes of `offer` that any fleet needs: one for each replica before and after a loss, or an irregular grid.
    pub(super) fn most(&self, offer: &Offer, replicas: u64) -> u64 {
        let overflows =
            |metric| self.limit(offer, metric, Phase::Steady).is_some_and(|limit| offer.overhead[metric] > limit);
        match offer.model {
            _ if self.problem.metric_ids().any(overflows) => 0,
            None => offer.nodes.len() as u64,
            Some(_) => {
                let needed = replicas.saturating_mul(replicas).saturating_add(2 * replicas + 2);
                needed
                    .saturating_add(self.types[offer.node_type].least + offer.nodes.len() as u64)
                    .min(MAX_NODES as u64)
            }
        }
    }

    /// The domain of `offer` at `depth` of `tree`, unless each of its nodes has one of its own there.
    pub(super) fn domain_at(&self, offer: &Offer, tree: Tree, depth: u32) -> Option<DomainId> {
        let (domains, node) = (&self.problem.trees[tree], &self.problem.nodes[offer.sample]);
        let at = domains.path(node.domains[tree]).find(|&domain| domains.domains[domain].depth == depth)?;
        (offer.domains[tree].is_some() || (tree == Tree::Fault && at == node.cluster)).then_some(at)
    }

    /// The `offers` in each domain at `depth` of `tree`. Those with domains of their own come under `None`.
    pub(super) fn by_domain(
        &self,
        offers: impl Iterator<Item = usize>,
        tree: Tree,
        depth: u32,
    ) -> BTreeMap<Option<DomainId>, Vec<usize>> {
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        offers
            .for_each(|offer| groups.entry(self.domain_at(&self.offers[offer], tree, depth)).or_default().push(offer));
        groups
    }

    /// The depth at which today's `nodes` first branch in `tree`, and into how many domains.
    pub(super) fn first_branch(&self, nodes: &NodeSet, tree: Tree) -> Option<(u32, u32)> {
        let mut nodes = nodes.clone();
        nodes.remove_range(self.today.nodes.len()..);
        let domains = &self.problem.trees[tree];
        let (parent, width) = domains.first_branch(&self.problem.domains_holding(&nodes)[tree])?;
        Some((domains.domains[parent].depth + 1, width))
    }

    /// What a fleet with so many nodes of each offer costs.
    pub(super) fn price(&self, counts: &[u64]) -> Price {
        Price(self.types.iter().zip(self.count_types(counts)).map(|(own, count)| own.price.0 * count).sum())
    }

    /// How many nodes of each type that fleet has.
    pub(super) fn count_types(&self, counts: &[u64]) -> Vec<u64> {
        let mut sums = Vec::from_iter(self.types.iter().map(|own| own.idle));
        self.offers.iter().zip(counts).for_each(|(offer, count)| sums[offer.node_type] += count);
        sums
    }
}

/// The replicas of one partition that a fleet must have a place for. One on every node needs one node.
pub(super) fn count_of(target: Target) -> u32 {
    if let Target::Count(count) = target { count } else { 1 }
}

pub(super) fn runs_everywhere(problem: &Problem, id: PartitionId) -> bool {
    problem.service_of(id).target == Target::EveryNode
}

fn select(offers: &[Offer], nodes: &NodeSet) -> OfferSet {
    let mut set = OfferSet::with_capacity(offers.len());
    set.extend((0..offers.len()).filter(|&offer| nodes[offers[offer].sample.index()]));
    set
}

/// The listed types, then any that only nodes name; and the position of each.
fn list_types(cluster: &Description) -> (Vec<Type>, FxHashMap<Option<Name>, usize>) {
    let plain = |name| Type { name, price: Price::ONE, least: 0, most: None, today: 0, idle: 0 };
    let mut types = Vec::from_iter(cluster.node_types.iter().map(|own| Type {
        price: own.unit_price(),
        least: own.at_least.into(),
        most: own.at_most.map(u64::from),
        ..plain(Some(own.name.clone()))
    }));
    let mut positions: FxHashMap<_, _> = types.iter().map(|own| own.name.clone()).zip(0..).collect();
    for name in cluster.nodes.iter().map(|node| &node.node_type) {
        if *positions.entry(name.clone()).or_insert(types.len()) == types.len() {
            types.push(plain(name.clone()));
        }
    }
    (types, positions)
}

/// The nodes that must stay: seeds, paused nodes, and those with a pinned replica.
fn find_held(problem: &Problem) -> NodeSet {
    let mut held = problem.nodes_where(|node| node.state == NodeState::Paused);
    held.extend((0..problem.nodes.len()).filter(|&node| problem.description.nodes[node].seed));
    let running = problem.partitions.iter().flat_map(|partition| &partition.running);
    held.extend(running.filter(|running| running.pinned).map(|running| running.node.index()));
    held
}

/// A number for each node. Two have the same if no pool and no quota tells them apart.
fn classify(problem: &Problem) -> Vec<usize> {
    let of_pools = problem.pools.iter().flat_map(|pool| [&pool.eligible, &pool.stay, &pool.arrive, &pool.primary]);
    let of_quotas = problem.services.iter().flat_map(|service| &service.quotas).map(|quota| &*quota.nodes);
    let (mut classes, mut count) = (vec![0; problem.nodes.len()], 0);
    for set in FxHashSet::from_iter(of_pools.chain(of_quotas)) {
        let (mut split, is_large) = (FxHashMap::default(), 2 * set.count_ones(..) > set.len());
        for node in if is_large { Vec::from_iter(set.zeroes()) } else { Vec::from_iter(set.ones()) } {
            classes[node] = *split.entry(classes[node]).or_insert_with(|| {
                count += 1;
                count
            });
        }
    }
    classes
}

fn overhead(problem: &Problem, everywhere: &[PartitionId], node: NodeId, metric: MetricId) -> u64 {
    let here = everywhere.iter().filter(|&&id| problem.pool_of(id).arrive[node.index()]);
    let lightest = |&id: &PartitionId| {
        let own = &problem.partitions[id];
        let is_uniform = own.running.iter().all(|running| running.loads == own.fresh);
        if is_uniform {
            problem.role_amounts(own.fresh, metric)[0]
        } else {
            problem.lightest_replica(id, metric, u32::MAX)
        }
    };
    here.map(lightest).sum()
}

/// The name of a node's scale set and its instance, if it is named as Azure names them: `_Back_7` or `Back_7`.
pub(super) fn instance(name: &str) -> Option<(&str, u64)> {
    name.rsplit_once('_').and_then(|(set, number)| Some((set, number.parse().ok()?)))
}

/// An instance stays only if the one below it does, and a type grows only if it keeps them all.
fn order_scale_sets(cluster: &Description, offers: &[Offer]) -> Vec<(usize, usize)> {
    let mut sets = BTreeMap::<_, BTreeSet<_>>::new();
    for (index, offer) in offers.iter().enumerate() {
        if let Some(&node) = offer.nodes.first() {
            let (set, number) = instance(&cluster.nodes[node].name).unwrap_or(("", node.index() as u64));
            sets.entry((offer.node_type, set)).or_default().insert((number, index));
        }
    }
    let mut order = Vec::new();
    for ((node_type, _), members) in sets {
        let members = Vec::from_iter(members.into_iter().map(|(_, offer)| offer));
        order.extend(members.windows(2).map(|pair| (pair[0], pair[1])));
        let new =
            (0..offers.len()).filter(|&offer| offers[offer].node_type == node_type && offers[offer].model.is_some());
        order.extend(new.map(|offer| (members[members.len() - 1], offer)));
    }
    order
}
