//! Changes to a cluster that are supposed before it is planned.

use std::collections::{BTreeMap, BTreeSet};

use quorate_models::description::Node;
use quorate_models::limits::MAX_NODES;
use quorate_models::{Description, Name, NodeState, Problem};
use rustc_hash::{FxHashMap, FxHashSet};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::select_nodes;
use super::selector::{is_within, unknown};
use crate::Diagnostic;

/// Supposed changes to a cluster. A plan records them, so whatever reads the plan sees the same cluster.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct WhatIf {
    /// Nodes that are taken to be down.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub down: Vec<Name>,
    /// Nodes that are taken to be draining.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub drain: Vec<Name>,
    /// Nodes that are taken to have joined.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub add_nodes: Vec<Node>,
}

impl WhatIf {
    /// Resolves the values of `--down`, `--drain` and `--add-nodes`.
    ///
    /// The first two are as for [`select_nodes`]. The last has the form `[TYPE=]COUNT[@FAULT-DOMAIN]`.
    pub fn new(cluster: &Description, down: &[String], drain: &[String], add: &[String]) -> Result<Self, Diagnostic> {
        let names = |selectors: &[String]| {
            let selected = selectors.iter().map(|selector| select_nodes(cluster, selector));
            let mut nodes = selected.collect::<Result<Vec<_>, _>>()?.concat();
            nodes.sort_unstable();
            nodes.dedup();
            Ok::<_, Diagnostic>(nodes.into_iter().map(|node| cluster.nodes[node].name.clone()).collect())
        };
        let mut changes = Self { down: names(down)?, drain: names(drain)?, add_nodes: Vec::new() };
        for text in add {
            let nodes = changes.nodes(cluster)?;
            changes.add_nodes.extend(Addition::parse(text)?.make(cluster, &nodes)?);
        }
        Ok(changes)
    }

    /// Whether nothing changes.
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// `problem` with the changes made.
    pub fn apply(&self, problem: Problem) -> Result<Problem, Diagnostic> {
        if self.is_empty() {
            return Ok(problem);
        }
        let shared = problem.description.clone();
        drop(problem);
        let mut description = std::sync::Arc::unwrap_or_clone(shared);
        description.nodes = self.nodes(&description)?;
        Problem::new(description).map_err(|finding| Diagnostic::new(format!("with the what-if changes, {finding}")))
    }

    fn nodes(&self, cluster: &Description) -> Result<Vec<Node>, Diagnostic> {
        let positions: FxHashMap<&str, usize> = cluster.nodes.iter().map(|node| &*node.name).zip(0..).collect();
        let mut nodes = cluster.nodes.clone();
        for (names, state) in [(&self.down, NodeState::Down), (&self.drain, NodeState::Draining)] {
            for name in names {
                let position = positions.get(&**name).ok_or_else(|| unknown("node", name, positions.keys().copied()));
                let node = &mut nodes[*position?];
                if node.state != NodeState::Down {
                    node.state = state;
                }
            }
        }
        nodes.extend_from_slice(&self.add_nodes);
        Ok(nodes)
    }
}

/// One value of `--add-nodes`.
struct Addition<'a> {
    node_type: Option<&'a str>,
    count: usize,
    fault_domain: Option<&'a str>,
}

impl<'a> Addition<'a> {
    fn parse(text: &'a str) -> Result<Self, Diagnostic> {
        let (what, fault_domain) = text.split_once('@').map_or((text, None), |(what, place)| (what, Some(place)));
        let (node_type, count) = what.rsplit_once(['=', ':']).map_or((None, what), |(kind, n)| (Some(kind.trim()), n));
        match count.trim().parse() {
            Ok(count @ 0..=MAX_NODES) if fault_domain != Some("") => Ok(Self { node_type, count, fault_domain }),
            _ => Err(Diagnostic::new(format!("`{text}` does not say how many nodes to add, up to {MAX_NODES}"))
                .help("write `3`, `Back=3` or `Back=3@fd:/dc2`")),
        }
    }

    /// Copies of the type's first node, each in the domains where the type has the fewest up nodes.
    fn make(&self, cluster: &Description, nodes: &[Node]) -> Result<Vec<Node>, Diagnostic> {
        let template = self.template(cluster)?;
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
        let taken: FxHashSet<&str> = nodes.iter().map(|node| &*node.name).collect();
        let stem = template.node_type.as_deref().unwrap_or("node");
        let names = (1..).map(|serial| format!("new-{stem}-{serial}")).filter(|name| !taken.contains(&**name));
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
        Ok(names.take(self.count).map(place).collect())
    }

    fn template(&self, cluster: &Description) -> Result<Node, Diagnostic> {
        let mut types: Vec<&str> = cluster.nodes.iter().filter_map(|node| node.node_type.as_deref()).collect();
        types.extend(cluster.node_types.iter().map(|kind| &*kind.name));
        types.sort_unstable();
        types.dedup();
        let node_type = match (self.node_type, types.as_slice()) {
            (Some(name), _) if types.contains(&name) => Some(name),
            (Some(name), _) => return Err(unknown("node type", name, types)),
            (None, [] | [_]) => types.first().copied(),
            (None, [first, ..]) => {
                let error = Diagnostic::new(format!("the cluster has {} node types to add nodes of", types.len()));
                return Err(error.help(format!("name one, as in `{first}={}`", self.count)));
            }
        };
        let first = cluster.nodes.iter().find(|node| node.node_type.as_deref() == node_type);
        let node_type = node_type.map(Into::into);
        Ok(Node { node_type, state: NodeState::Up, seed: false, ..first.cloned().unwrap_or_default() })
    }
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
