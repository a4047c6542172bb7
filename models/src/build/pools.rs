//! From each service's kind, constraint, policies, block list and tags, and the cluster's constraint, to its node sets.

use fixedbitset::FixedBitSet;
use quorate_grammar::{Constraint, Pass};
use rayon::prelude::*;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::Distinct;
use super::properties::{PropertyIndex, parse};
use crate::description::{Kind, PolicyKind, Service};
use crate::validation::{Names, Result};
use crate::{DomainId, DomainTree, Finding, Name, NodeSet, NodeState, Pool, PoolId, Problem, Tree};

/// With this many distinct rules, threads share the work. Each builds its own index, so they are few.
const FEWEST_SHARED: usize = 10_000;
const MOST_THREADS: usize = 4;

/// What a placement rule says besides its pool.
#[derive(Clone, Copy)]
pub(super) struct Directives {
    /// The first letter of `FDPolicy ~ …`.
    pub(super) fault_policy: Option<char>,
    /// The first letter of `PlacePolicy ~ …`.
    pub(super) place_policy: Option<char>,
    binds_last_alternative: bool,
}

pub(super) type Resolved = (PoolId, Directives);

/// Returns the distinct pools, and what each service's rule comes to.
pub(super) fn build(
    problem: &Problem,
    node_names: &Names,
    warnings: &mut Vec<Finding>,
) -> Result<(Vec<Pool>, Vec<Resolved>)> {
    let services = &problem.description.services;
    let (firsts, rules) = number_rules(problem);
    let application_nodes = problem.description.application_nodes()?;
    let resolve_all = |indices: &[usize]| {
        let mut table = PoolTable::new(problem, node_names, application_nodes.as_ref());
        let resolve = |&index| table.resolve(&services[index]).map_err(|finding| finding.in_item("services", index));
        indices.iter().map(resolve).collect::<Result<Vec<_>>>()
    };
    let shares = match firsts.len() {
        ..FEWEST_SHARED => vec![resolve_all(&firsts)],
        count => {
            firsts.par_chunks(count.div_ceil(rayon::current_num_threads().min(MOST_THREADS))).map(resolve_all).collect()
        }
    };
    let mut pools = Distinct::with_capacity_and_hasher(firsts.len(), FxBuildHasher);
    let mut distinct = Vec::with_capacity(firsts.len());
    for share in shares {
        distinct.extend(share?.into_iter().map(|(pool, notes)| (PoolId::new(pools.insert_full(pool).0), notes)));
    }
    for (index, &rule) in rules.iter().enumerate() {
        if distinct[rule].1.binds_last_alternative {
            let finding =
                Finding::new("as in Service Fabric, the domain policies bind only the part after the last `||`");
            let finding = finding.help("put the whole constraint in brackets");
            warnings.push(finding.under("constraint").in_item("services", index));
        }
    }
    Ok((pools.into_iter().collect(), rules.into_iter().map(|rule| distinct[rule]).collect()))
}

/// The first service with each distinct placement rule, and the number of each service's rule.
fn number_rules(problem: &Problem) -> (Vec<usize>, Vec<usize>) {
    let (mut rules, mut firsts, mut numbers) = (Distinct::default(), Vec::new(), Vec::new());
    let kind_matters = problem.nodes.iter().any(|node| node.stateless_only);
    for (index, service) in problem.description.services.iter().enumerate() {
        let kind = kind_matters.then_some(service.kind);
        let lists = [&service.blocked_nodes, &service.tags_required_to_place, &service.tags_required_to_run];
        let is_bound = service.is_bound_by(&problem.description.settings);
        let (number, is_new) = rules.insert_full((&service.constraint, &service.policies, lists, kind, is_bound));
        numbers.push(number);
        firsts.extend(is_new.then_some(index));
    }
    (firsts, numbers)
}

struct PoolTable<'a> {
    problem: &'a Problem,
    node_names: &'a Names<'a>,
    properties: PropertyIndex<'a>,
    /// The nodes that pass the cluster's constraint, if it has one.
    application_nodes: Option<&'a NodeSet>,
    /// The nodes with each tag.
    tagged: FxHashMap<&'a Name, Vec<usize>>,
    paused: NodeSet,
    up: NodeSet,
    /// The up nodes that take stateful services.
    up_for_stateful: NodeSet,
    /// In each tree, the domains that hold an up node, and how many each holds.
    up_domains: [FixedBitSet; 2],
    up_counts: [Vec<u32>; 2],
}

impl<'a> PoolTable<'a> {
    fn new(problem: &'a Problem, node_names: &'a Names, application_nodes: Option<&'a NodeSet>) -> Self {
        let mut tagged: FxHashMap<_, Vec<_>> = FxHashMap::default();
        for (index, node) in problem.description.nodes.iter().enumerate() {
            node.tags.iter().for_each(|tag| tagged.entry(tag).or_default().push(index));
        }
        let up = problem.up_nodes();
        let up_counts = Tree::BOTH.map(|tree| {
            let mut counts = vec![0; problem.trees[tree].domains.len()];
            up.ones().flat_map(|node| domains_of(problem, tree, node)).for_each(|domain| counts[domain] += 1);
            counts
        });
        Self {
            problem,
            node_names,
            properties: PropertyIndex::new(&problem.description),
            application_nodes,
            tagged,
            paused: problem.nodes_where(|node| node.state == NodeState::Paused),
            up_for_stateful: &up & &problem.nodes_where(|node| !node.stateless_only),
            up_domains: problem.domains_holding(&up),
            up_counts,
            up,
        }
    }

    fn resolve(&mut self, service: &Service) -> Result<(Pool, Directives)> {
        check_policies(service)?;
        let text = service.expression();
        let binds_last_alternative = text != service.constraint && parse(&service.constraint)?.is_alternative();
        let constraint = parse(&text)?;
        let preferred = constraint.binds_primaries().then(|| self.properties.select(&constraint, Pass::Primary));
        let preferred = preferred.filter(|nodes| !nodes.is_disjoint(&self.up));
        let primary = preferred.unwrap_or_else(|| self.properties.everything().clone());
        let mut eligible = self.properties.select(&constraint, Pass::Ordinary);
        eligible &= if service.kind == Kind::Stateful { &self.up_for_stateful } else { &self.up };
        if let Some(nodes) = self.application_nodes.filter(|_| !service.is_system()) {
            eligible &= nodes;
        }
        for (index, name) in service.blocked_nodes.iter().enumerate() {
            eligible.remove(self.node_names.find(name).map_err(|finding| finding.in_item("blockedNodes", index))?);
        }
        let mut stay = self.with_tags(&eligible, &service.tags_required_to_run);
        let arrive = self.with_tags(&stay, &service.tags_required_to_place);
        stay |= &self.paused;
        let pool = Pool { live: self.live_domains(&eligible), eligible, stay, arrive, primary };
        let directives = Directives {
            fault_policy: constraint.directive("FDPolicy"),
            place_policy: constraint.directive("PlacePolicy"),
            binds_last_alternative,
        };
        Ok((pool, directives))
    }

    fn with_tags(&self, nodes: &NodeSet, tags: &[Name]) -> NodeSet {
        tags.iter().fold(nodes.clone(), |nodes, tag| {
            let mut kept = NodeSet::with_capacity(nodes.len());
            kept.extend(self.tagged.get(tag).into_iter().flatten().copied().filter(|&node| nodes[node]));
            kept
        })
    }

    /// [`Problem::domains_holding`] for some of the up nodes. Where most are there, it looks only at the others.
    fn live_domains(&mut self, eligible: &NodeSet) -> [FixedBitSet; 2] {
        let (problem, mut missing) = (self.problem, self.up.clone());
        missing.difference_with(eligible);
        if 4 * missing.count_ones(..) > eligible.count_ones(..) {
            return problem.domains_holding(eligible);
        }
        let missing = Vec::from_iter(missing.ones());
        Tree::BOTH.map(|tree| {
            let (mut live, counts) = (self.up_domains[tree].clone(), &mut self.up_counts[tree]);
            let thinned = || missing.iter().flat_map(|&node| domains_of(problem, tree, node));
            for domain in thinned() {
                counts[domain] -= 1;
                live.set(domain.index(), counts[domain] > 0);
            }
            thinned().for_each(|domain| counts[domain] += 1);
            live
        })
    }
}

fn domains_of(problem: &Problem, tree: Tree, node: usize) -> impl Iterator<Item = DomainId> {
    problem.trees[tree].path(problem.nodes[node].domains[tree]).chain([DomainTree::ROOT])
}

impl Problem {
    /// The nodes that may be eligible.
    pub(crate) fn up_nodes(&self) -> NodeSet {
        self.nodes_where(|node| node.state == NodeState::Up && node.joined)
    }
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
