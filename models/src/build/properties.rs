//! Placement properties, indexed so that an expression is evaluated on all nodes at once.

use std::collections::BTreeMap;

use quorate_grammar::{Comparison, Constraint, Pass};
use rustc_hash::FxHashMap;

use crate::description::{self, NodeType};
use crate::{Description, NodeSet};

impl Description {
    /// Every node's placement properties: the built-in ones, under its type's, under its own.
    pub fn node_properties(&self) -> impl Iterator<Item = BTreeMap<&str, &str>> {
        let types: FxHashMap<_, _> = self.node_types.iter().map(|kind| (&kind.name, kind)).collect();
        self.nodes
            .iter()
            .map(move |node| properties(node, node.node_type.as_ref().and_then(|name| types.get(name).copied())))
    }
}

fn properties<'a>(node: &'a description::Node, kind: Option<&'a NodeType>) -> BTreeMap<&'a str, &'a str> {
    let built_in = [
        ("NodeName", Some(node.name.as_str())),
        ("NodeType", node.node_type.as_deref()),
        ("FaultDomain", node.fault_domain.as_deref()),
        ("UpgradeDomain", node.upgrade_domain.as_deref()),
        ("Cluster", node.cluster.as_deref()),
    ];
    let declared = kind.iter().flat_map(|kind| &kind.properties.0).chain(&node.properties.0);
    let mut all = BTreeMap::from_iter(built_in.into_iter().filter_map(|(name, value)| Some((name, value?))));
    all.extend(declared.map(|(name, value)| (name.as_str(), value.as_str())));
    all
}

/// Finds the nodes that satisfy expressions. It tests each distinct comparison once on each distinct value.
pub(super) struct PropertyIndex<'a> {
    everything: NodeSet,
    holders: FxHashMap<&'a str, FxHashMap<&'a str, Vec<usize>>>,
    outcomes: FxHashMap<Comparison, Outcome>,
}

struct Outcome {
    /// Nodes with neither a missing property nor a type error.
    defined: NodeSet,
    holds: NodeSet,
}

impl<'a> PropertyIndex<'a> {
    pub(super) fn new(description: &'a Description) -> Self {
        let mut holders: FxHashMap<_, FxHashMap<_, Vec<_>>> = FxHashMap::default();
        for (node, properties) in description.node_properties().enumerate() {
            for (name, value) in properties {
                holders.entry(name).or_default().entry(value).or_default().push(node);
            }
        }
        let mut everything = NodeSet::with_capacity(description.nodes.len());
        everything.insert_range(..);
        Self { everything, holders, outcomes: FxHashMap::default() }
    }

    pub(super) fn everything(&self) -> &NodeSet {
        &self.everything
    }

    pub(super) fn select(&mut self, constraint: &Constraint, pass: Pass) -> NodeSet {
        let Self { everything, holders, outcomes } = self;
        let mut defined = everything.clone();
        let holds = constraint.evaluate(pass, everything, &mut |comparison| {
            if !outcomes.contains_key(comparison) {
                let nothing = NodeSet::with_capacity(everything.len());
                let mut outcome = Outcome { defined: nothing.clone(), holds: nothing };
                for (value, nodes) in holders.get(comparison.property.as_str()).into_iter().flatten() {
                    let Some(holds) = comparison.test(value) else { continue };
                    outcome.defined.extend(nodes.iter().copied());
                    outcome.holds.extend(nodes.iter().copied().filter(|_| holds));
                }
                outcomes.insert(comparison.clone(), outcome);
            }
            defined &= &outcomes[comparison].defined;
            outcomes[comparison].holds.clone()
        });
        &holds & &defined
    }
}
