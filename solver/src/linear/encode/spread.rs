//! Rules `fault-domain` and `upgrade-domain`.

use quorate_models::{DomainId, Rule, Spread, Tree, Violation};

use super::{Encoder, broken};
use crate::formulation::choices::Choices;
use crate::formulation::model::Sum;

impl Encoder<'_> {
    /// Limits the replicas of a partition in each domain of `tree`.
    pub(super) fn add_spread(&mut self, own: &Choices, tree: Tree) {
        let problem = self.problem;
        let spread = problem.service_of(own.id).spread[tree];
        if spread == Spread::Free {
            return;
        }
        let (domains, live) = (&problem.trees[tree], &problem.pool_of(own.id).live[tree]);
        let mut counts = vec![Sum::default(); domains.domains.len()];
        for choice in &own.list {
            for domain in domains.path(problem.nodes[choice.replica.node].domains[tree]) {
                counts[domain].terms.push((choice.var, 1));
            }
        }
        let rule = if tree == Tree::Fault { Rule::FaultDomain } else { Rule::UpgradeDomain };
        let origin = |domain| Violation { domain: Some(DomainId::new(domain)), ..broken(rule, own.id) };
        // The limits grow with the count. They say everything if it is fixed, or the rule is a plain limit.
        let [fewest, most] = [own.size.low, own.size.high].map(|count| problem.domain_limits(own.id, tree, count));
        let has_limits = !problem.escapes_limits(own.id, tree);
        if spread == Spread::Even && (own.size.low < own.size.high || !has_limits) {
            for parent in live.ones().filter(|&parent| domains.live_children(DomainId::new(parent), live) > 1) {
                let children = domains.domains[parent].children.clone().filter(|&child| live[child]);
                let high = |child: usize| if has_limits { most[child].high } else { own.size.high };
                let highest = children.clone().map(high).max().unwrap_or(0);
                if highest > 1 {
                    let floor = self.model.integer(highest - 1);
                    children.for_each(|child| self.model.between(origin(child), 0, counts[child].clone() - &floor, 1));
                }
            }
        }
        for (domain, count) in counts.into_iter().enumerate().skip(1).filter(|_| has_limits) {
            let (low, high) = (fewest[domain].low, most[domain].high);
            if low > 0 || high < own.size.high {
                self.model.between(origin(domain), low, count, high);
            }
        }
    }
}
