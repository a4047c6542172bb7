//! Rules `fault-domain` and `upgrade-domain`.

use quorate_models::{DomainId, Objective, Problem, Spread, Tree, Violation};

use super::{Encoder, broken};
use crate::formulation::choices::Choices;
use crate::formulation::model::{Int, Model, Origin, Sum};
use crate::formulation::writer::RowWriter;

impl Encoder<'_> {
    /// Limits the replicas of a partition in each domain of `tree`.
    pub(super) fn add_spread(&mut self, own: &Choices, tree: Tree) {
        let problem = self.problem;
        let spread = problem.service_of(own.id).spread[tree];
        if spread == Spread::Free {
            return;
        }
        let (shares, counts) = (problem.domain_shares(own.id, tree), domain_counts(problem, own, tree));
        let origin = |domain| Violation { domain: Some(DomainId::new(domain)), ..broken(tree.rule(), own.id) };
        // The limits grow with the count. They say everything if it is fixed, or the rule is a plain limit.
        let [fewest, most] = [own.size.low, own.size.high].map(|count| shares.limits(count));
        let has_limits = shares.has_allowance() || !problem.escapes_limits(own.id, tree);
        let varies = spread == Spread::Even && own.size.low < own.size.high;
        if varies || shares.is_loose() || !has_limits {
            for (parent, children) in branches(problem, own, tree) {
                let high = |&child: &usize| if has_limits { most[child].high } else { own.size.high };
                let (highest, gap) = (children.iter().map(high).max().unwrap_or(0), shares.gap(parent));
                if highest > gap {
                    let floor = self.model.integer(highest - gap);
                    for child in children {
                        self.model.between(origin(child), 0, counts[child].clone() - &floor, gap);
                    }
                }
            }
        }
        if varies && shares.has_allowance() {
            let limits = limits_by_count(&mut self.model, problem, own, tree);
            for (domain, (count, [low, high])) in counts.iter().zip(limits).enumerate().skip(1) {
                self.model.at_most(origin(domain), low, count);
                self.model.at_most(origin(domain), count, high);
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

/// Adds to `breach` the replicas above the limits of the domains of `tree`, and at least 1 if the rule is broken.
pub(super) fn write_excess(writer: &mut RowWriter, own: &Choices, tree: Tree) {
    let (problem, origin, most) = (writer.problem, Origin::from(Objective::Breach), Int::from(own.size.high));
    let (shares, counts) = (problem.domain_shares(own.id, tree), domain_counts(problem, own, tree));
    let levels = problem.trees[tree].domains.last().map_or(0, |leaf| leaf.depth);
    let excess = writer.slack(tree.rule(), most * Int::from(levels));
    let (model, waiver, mut parts) = (&mut *writer.model, excess.clone() * most, Sum::default());
    for (count, [low, high]) in counts.iter().zip(limits_by_count(model, problem, own, tree)).skip(1) {
        let above = model.integer(model.range(count).1.min(most));
        model.at_most(origin, count, high + &above);
        parts += above;
        if shares.has_allowance() {
            model.at_most(origin, low, waiver.clone() + count);
        }
    }
    model.at_most(origin, parts, excess);
    let is_even = problem.service_of(own.id).spread[tree] == Spread::Even;
    for (parent, children) in branches(problem, own, tree).filter(|_| is_even) {
        let (floor, gap) = (model.integer(most), Int::from(shares.gap(parent)));
        for child in children {
            model.at_most(origin, &floor, waiver.clone() + &counts[child]);
            model.at_most(origin, &counts[child], waiver.clone() + &floor + gap);
        }
    }
}

/// By domain, the replicas of the partition there.
fn domain_counts(problem: &Problem, own: &Choices, tree: Tree) -> Vec<Sum> {
    let domains = &problem.trees[tree];
    let mut counts = vec![Sum::default(); domains.domains.len()];
    for choice in &own.list {
        for domain in domains.path(problem.nodes[choice.replica.node].domains[tree]) {
            counts[domain].terms.push((choice.var, 1));
        }
    }
    counts
}

/// Each domain that has several live children, with those children.
fn branches<'a>(
    problem: &'a Problem,
    own: &Choices,
    tree: Tree,
) -> impl Iterator<Item = (DomainId, Vec<usize>)> + use<'a> {
    let (domains, live) = (&problem.trees[tree], &problem.pool_of(own.id).live[tree]);
    let parents = live.ones().map(DomainId::new).filter(|&parent| domains.live_children(parent, live) > 1);
    parents.map(|parent| (parent, domains.domains[parent].children.clone().filter(|&child| live[child]).collect()))
}

/// By domain, its lower and its upper limit at the count that the partition has. A variable for each count selects them.
fn limits_by_count(model: &mut Model, problem: &Problem, own: &Choices, tree: Tree) -> Vec<[Sum; 2]> {
    let (shares, is_fixed) = (problem.domain_shares(own.id, tree), own.size.low == own.size.high);
    let mut limits = vec![[Sum::default(), Sum::default()]; problem.trees[tree].domains.len()];
    let (mut chosen, mut placed) = (Sum::default(), Sum::default());
    for count in own.size.low..=own.size.high {
        let has_count = if is_fixed { Sum::from(1) } else { model.integer(1) };
        for ([low, high], range) in limits.iter_mut().zip(shares.limits(count)) {
            *low += has_count.clone() * range.low;
            *high += has_count.clone() * range.high;
        }
        placed += has_count.clone() * count;
        chosen += has_count;
    }
    if !is_fixed {
        model.between(Origin::Definition, 1, chosen, 1);
        model.between(Origin::Definition, 0, placed - own.placed(problem), 0);
    }
    limits
}
