//! From a service's constraint, policies, block list and tags to its node sets.

use fixedbitset::FixedBitSet;
use quorate_grammar::{Constraint, Pass};
use rustc_hash::FxHashMap;

use super::properties::PropertyIndex;
use super::{Names, Result};
use crate::description::{PolicyKind, Service};
use crate::{Description, DomainTree, Finding, Name, Node, NodeSet, NodeState, Pool, PoolId, Problem, Tree};

impl Service {
    /// The expression that Service Fabric evaluates: the constraint with the policies appended.
    ///
    /// Like Service Fabric it does not bracket the constraint, so after `A || B` a policy binds `B` alone.
    pub fn expression(&self) -> String {
        let mut text = self.constraint.clone();
        for (kind, term, joiner) in [
            (PolicyKind::InvalidDomain, "FaultDomain !^ ", " && "),
            (PolicyKind::RequiredDomain, "FaultDomain ^ ", " || "),
            (PolicyKind::PreferredPrimaryDomain, "FaultDomain ^P ", " || "),
        ] {
            let domains =
                self.policies.iter().filter(|policy| policy.kind == kind).filter_map(|policy| policy.domain.as_ref());
            let terms: Vec<String> = domains.map(|domain| format!("{term}{domain}")).collect();
            if !terms.is_empty() {
                let before = if matches!(text.trim(), "" | "true") { String::new() } else { format!("{text} && ") };
                text = format!("{before}({})", terms.join(joiner));
            }
        }
        text
    }
}

impl Problem {
    /// The domains of each tree that hold one of `nodes`.
    pub fn domains_holding(&self, nodes: &NodeSet) -> [FixedBitSet; 2] {
        Tree::BOTH.map(|tree| {
            let domains = &self.trees[tree].domains;
            let mut live = FixedBitSet::with_capacity(domains.len());
            for node in nodes.ones() {
                let mut domain = self.nodes[node].domains[tree];
                while !live.put(domain.index()) && domain != DomainTree::ROOT {
                    domain = domains[domain].parent;
                }
            }
            live
        })
    }

    /// The nodes that pass `test`.
    pub fn nodes_where(&self, test: impl Fn(&Node) -> bool) -> NodeSet {
        let mut set = NodeSet::with_capacity(self.nodes.len());
        set.extend((0..self.nodes.len()).filter(|&node| test(&self.nodes[node])));
        set
    }
}

/// What one distinct expression says.
#[derive(Clone)]
pub(super) struct Compiled {
    ordinary: NodeSet,
    primary: NodeSet,
    /// The first letter of `FDPolicy ~ …`.
    pub(super) fault_policy: Option<char>,
    /// The first letter of `PlacePolicy ~ …`.
    pub(super) place_policy: Option<char>,
}

pub(super) struct PoolTable<'a> {
    properties: PropertyIndex<'a>,
    node_names: &'a Names<'a>,
    tagged: FxHashMap<&'a Name, NodeSet>,
    pub(super) up: NodeSet,
    paused: NodeSet,
    compiled: FxHashMap<String, Compiled>,
    ids: FxHashMap<[NodeSet; 4], PoolId>,
}

impl<'a> PoolTable<'a> {
    pub(super) fn new(description: &'a Description, node_names: &'a Names, problem: &Problem) -> Self {
        let mut tagged = FxHashMap::default();
        for (index, node) in description.nodes.iter().enumerate() {
            for tag in &node.tags {
                tagged.entry(tag).or_insert_with(|| NodeSet::with_capacity(description.nodes.len())).insert(index);
            }
        }
        Self {
            properties: PropertyIndex::new(description),
            node_names,
            tagged,
            up: problem.nodes_where(|node| node.state == NodeState::Up && node.joined),
            paused: problem.nodes_where(|node| node.state == NodeState::Paused),
            compiled: FxHashMap::default(),
            ids: FxHashMap::default(),
        }
    }

    pub(super) fn compile(&mut self, service: &Service, warnings: &mut Vec<Finding>) -> Result<Compiled> {
        check_policies(service)?;
        let text = service.expression();
        if text != service.constraint && parse(&service.constraint)?.is_alternative() {
            let finding =
                Finding::new("as in Service Fabric, the domain policies bind only the part after the last `||`");
            warnings.push(finding.help("put the whole constraint in brackets").under("constraint"));
        }
        if let Some(known) = self.compiled.get(&text) {
            return Ok(known.clone());
        }
        let constraint = parse(&text)?;
        let preferred = constraint.binds_primaries().then(|| self.properties.select(&constraint, Pass::Primary));
        let preferred = preferred.filter(|nodes| !nodes.is_disjoint(&self.up));
        let compiled = Compiled {
            ordinary: self.properties.select(&constraint, Pass::Ordinary),
            primary: preferred.unwrap_or_else(|| self.properties.everything().clone()),
            fault_policy: constraint.directive("FDPolicy"),
            place_policy: constraint.directive("PlacePolicy"),
        };
        self.compiled.insert(text, compiled.clone());
        Ok(compiled)
    }

    pub(super) fn pool(&mut self, service: &Service, compiled: &Compiled, problem: &mut Problem) -> Result<PoolId> {
        let mut eligible = &compiled.ordinary & &self.up;
        for (index, name) in service.blocked_nodes.iter().enumerate() {
            eligible.remove(self.node_names.find(name).map_err(|finding| finding.in_item("blockedNodes", index))?);
        }
        let with_tags = |mut nodes: NodeSet, tags: &[Name]| {
            for tag in tags {
                match self.tagged.get(tag) {
                    Some(tagged) => nodes &= tagged,
                    None => nodes.clear(),
                }
            }
            nodes
        };
        let run = with_tags(eligible.clone(), &service.tags_required_to_run);
        let stay = &run | &self.paused;
        let sets = [eligible, stay, with_tags(run, &service.tags_required_to_place), compiled.primary.clone()];
        Ok(*self.ids.entry(sets).or_insert_with_key(|sets| {
            let [eligible, stay, arrive, primary] = sets.clone();
            problem.pools.push(Pool { live: problem.domains_holding(&eligible), eligible, stay, arrive, primary });
            PoolId::new(problem.pools.len() - 1)
        }))
    }
}

fn parse(text: &str) -> Result<Constraint> {
    Constraint::parse(text).map_err(|error| Finding {
        span: Some(error.span),
        ..Finding::new(error.message).help(error.help).under("constraint")
    })
}

fn check_policies(service: &Service) -> Result<()> {
    for (index, policy) in service.policies.iter().enumerate() {
        use PolicyKind::*;
        let needs_domain = matches!(policy.kind, InvalidDomain | RequiredDomain | PreferredPrimaryDomain);
        let is_literal = |domain: &str| {
            let parsed = Constraint::parse(&format!("A ^ {domain}"));
            parsed.is_ok_and(|constraint| constraint.comparisons()[0].constant == domain.trim_matches(' '))
        };
        let message = match policy.domain.as_deref().filter(|domain| !domain.is_empty()) {
            None if needs_domain => "this kind of policy needs a `domain`",
            Some(domain) if needs_domain && !is_literal(domain) => {
                "a policy's domain cannot hold an operator or a bracket"
            }
            _ => continue,
        };
        return Err(Finding::new(message).in_item("policies", index));
    }
    Ok(())
}
