//! How many domains a fleet must keep. Fewer would often be cheaper, and would put the quorums at risk.

use std::collections::{BTreeMap, BTreeSet};

use quorate_models::{DomainId, SpreadRule, Tree};

use super::catalogue::{Catalogue, count_of};

/// A pool must keep a node in so many of the domains at one depth.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Width {
    pub(super) least: u32,
    /// The offers in each domain. Those under `None` have a domain for each node.
    pub(super) domains: BTreeMap<Option<DomainId>, Vec<usize>>,
}

impl Width {
    pub(super) fn is_kept(&self, counts: &[u64]) -> bool {
        let live = self.domains.iter().map(|(domain, offers)| {
            let nodes: u64 = offers.iter().map(|&offer| counts[offer]).sum();
            if domain.is_some() { nodes.min(1) } else { nodes }
        });
        live.sum::<u64>() >= self.least.into()
    }
}

/// The widths that keep each service spread over as many domains as today, up to its target.
pub(super) fn list_widths(catalogue: &Catalogue) -> Vec<Width> {
    let (problem, mut targets) = (&catalogue.problem, BTreeMap::new());
    for service in problem.services.iter().filter(|service| !service.partitions.is_empty()) {
        for tree in Tree::BOTH.into_iter().filter(|&tree| service.spread_rules[tree] != SpreadRule::Free) {
            let most = targets.entry((service.pool, tree)).or_insert(0);
            *most = count_of(service.target).max(*most);
        }
    }
    let widths = targets.into_iter().filter(|&(_, target)| target > 1).filter_map(|((pool, tree), target)| {
        let eligible = &problem.pools[pool].eligible;
        let (depth, width) = catalogue.first_branch(eligible, tree)?;
        Some(Width {
            least: width.min(target),
            domains: catalogue.by_domain(catalogue.among(eligible).ones(), tree, depth),
        })
    });
    Vec::from_iter(BTreeSet::from_iter(widths))
}
