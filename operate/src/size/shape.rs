//! Which of the fleets of one price to try: the counts say nothing of how easily replicas fit, or of how many move.

use std::collections::BTreeMap;

use quorate_models::Tree;
use quorate_models::limits::MAX_NODES;
use quorate_solver::linear::{Program, Terms, weigh};

use super::catalogue::Catalogue;

/// So many levels of fault domains, from the top, are kept even.
const EVEN_LEVELS: u32 = 3;

/// What each flaw of a fleet weighs.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Shape {
    new_node: i128,
    /// One node too many or too few of a type in a domain, against an even spread.
    unevenness: i128,
    /// Emptying the node on which that costs most.
    dearest_removal: u64,
    /// Whether nodes of one type may take the place of others at the same price.
    pub(super) trades_types: bool,
}

impl Shape {
    /// Today's nodes as far as they go, spread evenly.
    pub(super) const KEPT: Self = Self { new_node: 1000, unevenness: 100, dearest_removal: 20, trades_types: false };
    /// An even spread, in which domain rules leave the most choice.
    pub(super) const EVEN: Self = Self { new_node: 30, unevenness: 600, dearest_removal: 20, trades_types: false };
    /// The nodes that are cheapest to empty go.
    pub(super) const STILL: Self = Self { new_node: 1, unevenness: 0, dearest_removal: 1000, trades_types: true };

    /// Adds its variables to the master's `program`, and returns the objective. It expects so many nodes of each of the `types`.
    pub(super) fn state(self, catalogue: &Catalogue, types: &[u64], program: &mut Program) -> Terms {
        let (mut objective, mut by_type) = (Terms::new(), vec![Vec::new(); catalogue.types.len()]);
        let dearest = catalogue.emptying_costs.iter().copied().max().unwrap_or(0).max(1);
        for (index, offer) in catalogue.offers.iter().enumerate() {
            by_type[offer.node_type].push(index);
            let (added, today) = (program.variable(MAX_NODES as u64), offer.nodes.len() as i128);
            program.at_least([(added, 1), (index, -1)], -today);
            objective.push((added, self.new_node));
            let mut costs = BTreeMap::<u128, u64>::new();
            for &node in &offer.nodes[offer.least as usize..] {
                let cost = u128::from(catalogue.emptying_costs[node]) * u128::from(self.dearest_removal);
                *costs.entry(cost.div_ceil(dearest.into())).or_default() += 1;
            }
            let removed =
                Vec::from_iter(costs.into_iter().map(|(cost, count)| (program.variable(count), cost as i128)));
            program.at_least(removed.iter().map(|&(variable, _)| (variable, 1)).chain([(index, 1)]), today);
            objective.extend(removed);
        }
        for (offers, &count) in by_type.iter().zip(types) {
            let levels = (1..=EVEN_LEVELS).map(|depth| (Tree::Fault, depth)).chain([(Tree::Upgrade, 1)]);
            for (tree, depth) in levels {
                let mut domains = catalogue.by_domain(offers.iter().copied(), tree, depth);
                domains.remove(&None);
                even_out(domains.into_values().collect(), count, self.unevenness, program, &mut objective);
            }
            // A lost replica often needs a node in its own zone and its own upgrade domain.
            let mut cells = BTreeMap::<_, Vec<_>>::new();
            for &offer in offers {
                let [zone, upgrade] = Tree::BOTH.map(|tree| catalogue.domain_at(&catalogue.offers[offer], tree, 1));
                zone.zip(upgrade).into_iter().for_each(|cell| cells.entry(cell).or_default().push(offer));
            }
            even_out(cells.into_values().collect(), count, self.unevenness / 2, program, &mut objective);
            even_out(
                offers.iter().map(|&offer| vec![offer]).collect(),
                count,
                self.unevenness / 4,
                program,
                &mut objective,
            );
        }
        objective
    }
}

/// Charges `weight` for each node by which one of the `groups` of offers misses its even share of `count` nodes.
fn even_out(groups: Vec<Vec<usize>>, count: u64, weight: i128, program: &mut Program, objective: &mut Terms) {
    let shares = groups.len() as u64;
    for offers in groups.iter().filter(|_| shares > 1 && weight > 0) {
        let distance = program.variable(MAX_NODES as u64);
        program.at_least(weigh(offers, 1).chain([(distance, 1)]), (count / shares).into());
        program.at_least(weigh(offers, -1).chain([(distance, 1)]), -i128::from(count.div_ceil(shares)));
        objective.push((distance, weight));
    }
}
