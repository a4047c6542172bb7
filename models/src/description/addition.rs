//! Nodes that are supposed to join a cluster.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use rustc_hash::FxHashSet;

use super::{Node, NodeState, is_within};

/// One value of `--add-nodes`, which is how it displays.
#[derive(Clone, Copy, Debug)]
pub struct Addition<'a> {
    /// The type of the new nodes, where nodes have types.
    pub node_type: Option<&'a str>,
    /// How many there are.
    pub count: usize,
    /// The fault domain within which they stand; anywhere if there is none.
    pub fault_domain: Option<&'a str>,
}

impl Addition<'_> {
    /// Copies of the type's first node among `nodes`, each in the domains where the type has the fewest up nodes.
    pub fn make(&self, nodes: &[Node]) -> Vec<Node> {
        let template = model_node(nodes, self.node_type);
        let usable = |node: &&Node| node.state == NodeState::Up;
        let mut peers: Vec<&Node> =
            nodes.iter().filter(usable).filter(|node| node.node_type == template.node_type).collect();
        if peers.is_empty() {
            peers.extend(nodes.iter().filter(usable));
        }
        let (mut faults, mut upgrades, mut cells) = (BTreeMap::new(), BTreeMap::new(), BTreeMap::new());
        for peer in peers {
            let (fault, upgrade) = ((&peer.cluster, peer.fault_domain.as_deref()), peer.upgrade_domain.as_deref());
            if self.fault_domain.is_none_or(|outer| fault.1.is_some_and(|inner| is_within(inner, outer))) {
                *faults.entry(fault).or_insert(0) += 1;
            }
            *upgrades.entry(upgrade).or_insert(0) += 1;
            *cells.entry((fault, upgrade)).or_insert(0) += 1;
        }
        let (mut faults, mut upgrades) = (by_count(faults), by_count(upgrades));
        let place = |name: String| {
            let fault = take_least(&mut faults, |_| 0).unwrap_or((&template.cluster, self.fault_domain));
            let shared = |upgrade| cells.get(&(fault, upgrade)).copied().unwrap_or(0);
            let upgrade = take_least(&mut upgrades, shared).flatten();
            *cells.entry((fault, upgrade)).or_insert(0) += 1;
            Node {
                name: name.into(),
                cluster: fault.0.clone(),
                fault_domain: fault.1.map(Into::into),
                upgrade_domain: upgrade.map(Into::into),
                ..template.clone()
            }
        };
        new_node_names(nodes, self.node_type).take(self.count).map(place).collect()
    }
}

impl fmt::Display for Addition<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.node_type.iter().try_for_each(|name| write!(f, "{name}="))?;
        write!(f, "{}", self.count)?;
        self.fault_domain.iter().try_for_each(|domain| write!(f, "@{domain}"))
    }
}

/// What a new node of `node_type` copies: the type's first node among `nodes`, but up and not a seed.
pub fn model_node(nodes: &[Node], node_type: Option<&str>) -> Node {
    let first = nodes.iter().find(|node| node.node_type.as_deref() == node_type).cloned();
    Node { node_type: node_type.map(Into::into), state: NodeState::Up, seed: false, ..first.unwrap_or_default() }
}

/// Names for new nodes of `node_type`, which none of `nodes` has.
pub fn new_node_names(nodes: &[Node], node_type: Option<&str>) -> impl Iterator<Item = String> {
    let taken: FxHashSet<&str> = nodes.iter().map(|node| &*node.name).collect();
    let stem = node_type.unwrap_or("node");
    (1..).map(move |serial| format!("new-{stem}-{serial}")).filter(move |name| !taken.contains(&**name))
}

fn by_count<K: Ord>(counts: BTreeMap<K, usize>) -> BTreeSet<(usize, K)> {
    counts.into_iter().map(|(key, count)| (count, key)).collect()
}

/// Counts one more for the key with the lowest count, with ties going to the lowest `tie` among the first few.
fn take_least<K: Copy + Ord>(counts: &mut BTreeSet<(usize, K)>, tie: impl Fn(K) -> usize) -> Option<K> {
    const MOST_TIES: usize = 64;
    let &(count, key) = counts.iter().take(MOST_TIES).min_by_key(|&&(count, key)| (count, tie(key)))?;
    counts.remove(&(count, key));
    counts.insert((count + 1, key));
    Some(key)
}
