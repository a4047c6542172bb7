//! From a name on the command line to the nodes that it stands for.

use quorate_models::description::{Node, fault_levels, is_within};
use quorate_models::{Description, Finding, look_up, trim_name};

use crate::Diagnostic;

#[derive(Clone, Copy)]
enum Kind {
    Node,
    Fault,
    Upgrade,
    Type,
    Cluster,
}

impl Kind {
    const ALL: [Self; 5] = [Self::Node, Self::Fault, Self::Upgrade, Self::Type, Self::Cluster];

    fn prefix(self) -> &'static str {
        ["node:", "fd:", "ud:", "type:", "cluster:"][self as usize]
    }

    fn label(self, node: &Node) -> Option<&str> {
        match self {
            Self::Node => Some(&node.name),
            Self::Fault => node.fault_domain.as_deref(),
            Self::Upgrade => node.upgrade_domain.as_deref(),
            Self::Type => node.node_type.as_deref(),
            Self::Cluster => node.cluster.as_deref(),
        }
    }

    fn select(self, description: &Description, name: &str) -> Vec<usize> {
        let selected = |name: &str| {
            let matches = |label: &str| match self {
                Self::Fault => is_within(label, name),
                _ => label == name,
            };
            let is_named = |&node: &usize| self.label(&description.nodes[node]).is_some_and(matches);
            Some(Vec::from_iter((0..description.nodes.len()).filter(is_named))).filter(|nodes| !nodes.is_empty())
        };
        look_up(name, selected).unwrap_or_default()
    }
}

fn without_prefix<'a>(text: &'a str, prefix: &str) -> Option<&'a str> {
    text.trim_start()
        .split_at_checked(prefix.len())
        .filter(|(head, _)| head.eq_ignore_ascii_case(prefix))
        .map(|(_, rest)| rest)
}

/// The positions of the nodes that `selector` names: a node, a fault or upgrade domain, a node type or
/// a cluster, or several with commas between them.
///
/// A prefix (`node:`, `fd:`, `ud:`, `type:`, `cluster:`) is needed only where a name has two meanings.
pub(super) fn select_nodes(description: &Description, selector: &str) -> Result<Vec<usize>, Diagnostic> {
    let mut readings: Vec<(Kind, Vec<usize>)> = (Kind::ALL.into_iter())
        .filter_map(|kind| Some((kind, kind.select(description, without_prefix(selector, kind.prefix())?))))
        .filter(|(_, nodes)| !nodes.is_empty())
        .collect();
    if readings.is_empty() {
        readings.extend(Kind::ALL.map(|kind| (kind, kind.select(description, selector))));
        readings.retain(|(_, nodes)| !nodes.is_empty());
    }
    readings.dedup_by(|a, b| a.1 == b.1);
    match readings.as_slice() {
        [(_, nodes)] => Ok(nodes.clone()),
        [] if selector.contains(',') => {
            let parts = selector.split(',').map(|part| select_nodes(description, part));
            Ok(parts.collect::<Result<Vec<_>, _>>()?.concat())
        }
        [] => {
            let labels = description.nodes.iter().flat_map(|node| Kind::ALL.map(|kind| kind.label(node))).flatten();
            let paths = description.nodes.iter().filter_map(|node| Kind::Fault.label(node));
            let known = labels.chain(paths.flat_map(fault_levels).map(|(_, path)| path));
            Err(unknown("node, domain, node type or cluster", trim_name(selector), known))
        }
        several => {
            let spellings: Vec<_> = several.iter().map(|(kind, _)| format!("`{}{selector}`", kind.prefix())).collect();
            let error = Diagnostic::new(format!("`{selector}` names {} different sets of nodes", several.len()));
            Err(error.help(format!("write {}", spellings.join(" or "))))
        }
    }
}

pub(super) fn unknown<'a>(kind: &str, name: &str, known: impl IntoIterator<Item = &'a str>) -> Diagnostic {
    let Finding { message, help, .. } = Finding::unknown(kind, name, known);
    help.into_iter().fold(Diagnostic::new(message), Diagnostic::help)
}
