//! The nodes, divided into domains by the value of one property.

use std::sync::Arc;

use quorate_grammar::Identity;
use rustc_hash::FxHashMap;

use crate::validation::Result;
use crate::{Finding, Name, NodeId, Problem, Tree};

/// A division of all nodes. Two share a domain if `==` takes their values of the property for the same.
#[derive(Debug)]
pub struct Grouping {
    /// The property.
    pub property: Name,
    /// The nodes of each domain.
    pub domains: Vec<Vec<NodeId>>,
    domain_of: Vec<u32>,
}

impl Grouping {
    /// The index of the domain that holds `node`.
    #[inline]
    pub fn domain_of(&self, node: NodeId) -> u32 {
        self.domain_of[node]
    }

    fn by<K: std::hash::Hash + Eq>(property: &str, keys: impl Iterator<Item = K>) -> Self {
        let (mut known, mut domains, mut domain_of) = (FxHashMap::default(), Vec::new(), Vec::new());
        for (node, key) in (0..).map(NodeId).zip(keys) {
            let domain = *known.entry(key).or_insert(domains.len());
            domains.resize_with(known.len(), Vec::new);
            domains[domain].push(node);
            domain_of.push(domain as u32);
        }
        Self { property: property.into(), domains, domain_of }
    }
}

/// Divides the nodes once for each property.
#[derive(Default)]
pub(crate) struct Groupings(FxHashMap<Name, Arc<Grouping>>);

impl Groupings {
    pub(crate) fn by(&mut self, problem: &Problem, property: &str) -> Result<Arc<Grouping>> {
        let property = Name::from(property);
        if let Some(known) = self.0.get(&property) {
            return Ok(Arc::clone(known));
        }
        let of_tree = |tree: Tree| Grouping::by(&property, problem.nodes.iter().map(|node| node.domains[tree]));
        let grouping = match &*property {
            // The trees know the ways to spell one path, and that a node without a domain has its own.
            "FaultDomain" => of_tree(Tree::Fault),
            "UpgradeDomain" => of_tree(Tree::Upgrade),
            _ => Grouping::by(&property, values_of(problem, &property)?.into_iter().map(Identity::of)),
        };
        Ok(Arc::clone(self.0.entry(property).or_insert(Arc::new(grouping))))
    }
}

/// The value of `property` on each node. A node without one is an error, as no rule could say where it belongs.
pub(crate) fn values_of<'a>(problem: &'a Problem, property: &str) -> Result<Vec<&'a str>> {
    let description = &problem.description;
    let values = Vec::from_iter(description.node_properties().map(|all| all.get(property).copied()));
    match values.iter().position(Option::is_none) {
        None => Ok(values.into_iter().flatten().collect()),
        Some(_) if values.iter().all(Option::is_none) => {
            Err(Finding::unknown("property", property, description.property_names()))
        }
        Some(node) => {
            let finding = Finding::new(format!("the node `{}` has no `{property}`", problem.nodes[node].name));
            Err(finding.help("give every node a value, itself or through its type"))
        }
    }
}
