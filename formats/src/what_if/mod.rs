//! Changes to a cluster and its settings that are supposed before it is planned.

mod selector;
mod settings;

use quorate_models::description::{Addition, Node, Settings, fault_levels, is_within};
use quorate_models::limits::MAX_NODES;
use quorate_models::{Description, Name, NodeState, Objective, Problem, look_up, trim_name};
use rustc_hash::FxHashMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Diagnostic;
use selector::{select_nodes, unknown};
pub use settings::replace_settings;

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
    /// Settings that replace the problem file's, field by field.
    #[serde(default, skip_serializing_if = "settings::is_empty")]
    pub settings: Settings,
}

impl From<Settings> for WhatIf {
    fn from(settings: Settings) -> Self {
        Self { settings, ..Self::default() }
    }
}

impl WhatIf {
    /// Resolves the values of `--down`, `--drain` and `--add-nodes`.
    ///
    /// The first two name nodes, domains, node types or clusters. The last has the form `[TYPE=]COUNT[@FAULT-DOMAIN]`.
    pub fn new(cluster: &Description, down: &[String], drain: &[String], add: &[String]) -> Result<Self, Diagnostic> {
        let select = |selectors: &[String]| {
            let selected = selectors.iter().map(|selector| select_nodes(cluster, selector));
            let mut nodes = selected.collect::<Result<Vec<_>, _>>()?.concat();
            nodes.sort_unstable();
            nodes.dedup();
            Ok::<_, Diagnostic>(nodes.into_iter().map(|node| &cluster.nodes[node]))
        };
        let mut changes = Self {
            // A node that is down already is no change, and did not run before.
            down: select(down)?.filter(|node| node.state != NodeState::Down).map(|node| node.name.clone()).collect(),
            drain: select(drain)?.map(|node| node.name.clone()).collect(),
            ..Self::default()
        };
        for text in add {
            let nodes = changes.nodes(cluster, &cluster.nodes)?;
            changes.add_nodes.extend(parse_addition(text, cluster)?.make(&nodes));
        }
        Ok(changes)
    }

    /// With `keepSeeds` set if `nodes` is among the objectives to `minimize`, and `cluster` has seeds and does not say.
    #[must_use]
    pub fn keeping_seeds(mut self, cluster: &Description, minimize: &[Objective]) -> Self {
        let is_open = cluster.settings.keep_seeds.is_none() && cluster.nodes.iter().any(|node| node.seed);
        self.settings.keep_seeds =
            self.settings.keep_seeds.or((is_open && minimize.contains(&Objective::Nodes)).then_some(true));
        self
    }

    /// Whether nothing changes.
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// The replaced settings in words, such as `band 0.1`.
    pub fn describe_settings(&self) -> Vec<String> {
        settings::list(&self.settings).into_iter().map(|(name, value)| format!("{name} {value}")).collect()
    }

    /// `problem` with the changes made.
    pub fn apply(&self, problem: Problem) -> Result<Problem, Diagnostic> {
        if self.is_empty() {
            return Ok(problem);
        }
        // The names keep their spaces until the problem is made, since a stored plan may have digests of them.
        let shared = problem.padded.as_ref().unwrap_or(&problem.description).clone();
        let nodes = self.nodes(&problem.description, &shared.nodes)?;
        let settings = replace_settings(&shared.settings, &self.settings);
        drop(problem);
        let description = Description { nodes, settings, ..std::sync::Arc::unwrap_or_clone(shared) };
        Problem::new(description).map_err(|finding| Diagnostic::new(format!("with the what-if changes, {finding}")))
    }

    /// The nodes of `cluster` as they are `written`, with the changes made.
    fn nodes(&self, cluster: &Description, written: &[Node]) -> Result<Vec<Node>, Diagnostic> {
        let positions: FxHashMap<&str, usize> = cluster.nodes.iter().map(|node| &*node.name).zip(0..).collect();
        let mut nodes = written.to_vec();
        for (names, state) in [(&self.down, NodeState::Down), (&self.drain, NodeState::Draining)] {
            for name in names {
                let position = look_up(name, |name| positions.get(name))
                    .ok_or_else(|| unknown("node", name, positions.keys().copied()));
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

/// Reads one value of `--add-nodes`.
fn parse_addition<'a>(text: &'a str, cluster: &'a Description) -> Result<Addition<'a>, Diagnostic> {
    let (what, fault_domain) =
        text.split_once('@').map_or((text, None), |(what, place)| (what, Some(trim_name(place))));
    let (node_type, count) = what.rsplit_once(['=', ':']).map_or((None, what), |(kind, n)| (Some(trim_name(kind)), n));
    let (Ok(count @ 0..=MAX_NODES), false) = (count.trim().parse(), fault_domain == Some("")) else {
        return Err(Diagnostic::new(format!("`{text}` does not say how many nodes to add, up to {MAX_NODES}"))
            .help("write `3`, `Back=3` or `Back=3@fd:/dc2`"));
    };
    let mut types: Vec<&str> = cluster.nodes.iter().filter_map(|node| node.node_type.as_deref()).collect();
    types.extend(cluster.node_types.iter().map(|kind| &*kind.name));
    types.sort_unstable();
    types.dedup();
    let node_type = match (node_type, types.as_slice()) {
        (Some(name), _) if types.contains(&name) => Some(name),
        (Some(name), _) => return Err(unknown("node type", name, types)),
        (None, [] | [_]) => types.first().copied(),
        (None, [first, ..]) => {
            let error = Diagnostic::new(format!("the cluster has {} node types to add nodes of", types.len()));
            return Err(error.help(format!("name one, as in `{first}={count}`")));
        }
    };
    fault_domain.map_or(Ok(()), |domain| refuse_twin(cluster, domain))?;
    Ok(Addition { node_type, count, fault_domain })
}

/// A new domain that differs from an old one only in letter case would promise a safety that is not there.
fn refuse_twin(cluster: &Description, domain: &str) -> Result<(), Diagnostic> {
    let paths = || cluster.nodes.iter().filter_map(|node| node.fault_domain.as_deref());
    let Some((_, new)) = fault_levels(domain).find(|(_, upto)| !paths().any(|path| is_within(path, upto))) else {
        return Ok(());
    };
    let lowered = new.to_lowercase();
    let mut known = paths().flat_map(fault_levels).map(|(_, upto)| upto);
    known.find(|upto| is_within(&upto.to_lowercase(), &lowered)).map_or(Ok(()), |meant| {
        let error = Diagnostic::new(format!("there is no fault domain `{new}`, as letter case matters"));
        Err(error.help(format!("did you mean `{meant}`?")))
    })
}
