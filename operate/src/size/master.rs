//! The master problem: an integer program on the number of nodes of each offer.
//!
//! With margins of 1 and only proved cuts, every fleet that works is among its solutions, so its optimum is a bound.

use std::collections::BTreeMap;

use num_integer::Integer;
use quorate_models::Price;
use quorate_models::limits::MAX_NODES;
use quorate_solver::engine::Deadline;
use quorate_solver::linear::{Program, Solved, Terms, weigh};

use super::catalogue::Catalogue;
use super::failures::Failure;
use super::needs::Need;
use super::regions::Region;
use super::request::Phase;
use super::shape::Shape;
use super::widths::Width;

/// So many widths are rows from the start. Any other becomes one once a solution breaks it.
const FIRST_WIDTHS: usize = 64;
/// The loss of one node is a row for this many of the largest sizes of node, and for the smallest.
const MOST_NODE_SIZES: usize = 8;
/// A proposal need not be proved the best, so HiGHS branches only this often for it.
const PROPOSAL_NODES: u32 = 100;
/// The share of a proposal's time in which it may trade one type for another.
const TRADING_SHARE: f64 = 0.3;

/// A fleet must have at least so many nodes of some offers, for one of these alternatives.
#[derive(Clone)]
pub(super) struct Cut(pub(super) Vec<(Vec<usize>, u64)>);

impl Cut {
    /// Rules out the fleet with `counts`, and every part of it.
    pub(super) fn beyond(counts: &[u64]) -> Self {
        Self(counts.iter().enumerate().map(|(offer, count)| (vec![offer], count + 1)).collect())
    }
}

pub(super) struct Master<'a> {
    pub(super) catalogue: &'a Catalogue,
    pub(super) failures: &'a [Failure],
    pub(super) regions: &'a [Region],
    /// The proved cuts.
    pub(super) cuts: Vec<Cut>,
    /// Whether the types' `atMost` holds.
    pub(super) limits_types: bool,
    /// The widths that are rows, and the others.
    widths: [Vec<&'a Width>; 2],
    /// By offer, its most nodes.
    uppers: Vec<u64>,
}

/// What a proposal must meet besides the proved rows.
#[derive(Clone, Copy, Default)]
pub(super) struct Demands<'a> {
    /// By region, how many times over its needs are to be met. A region that is left out has 1.
    pub(super) margins: &'a [f64],
    /// Cuts that are only guesses.
    pub(super) guesses: &'a [Cut],
    pub(super) most_price: Option<Price>,
    /// Whether every node of today stays.
    pub(super) keeps_all: bool,
    /// By type, its most nodes. It may be empty.
    pub(super) most_types: &'a [u64],
}

impl<'a> Master<'a> {
    pub(super) fn new(
        catalogue: &'a Catalogue,
        failures: &'a [Failure],
        regions: &'a [Region],
        widths: &'a [Width],
    ) -> Self {
        let replicas = catalogue.problem.partitions.iter().map(|own| u64::from(own.wanted)).sum();
        let uppers = catalogue.offers.iter().map(|offer| catalogue.most(offer, replicas)).collect();
        let (first, others) = widths.split_at(widths.len().min(FIRST_WIDTHS));
        let widths = [first, others].map(|part| part.iter().collect());
        Self { catalogue, failures, regions, cuts: Vec::new(), limits_types: true, widths, uppers }
    }

    /// The cheapest fleet that is found, and a bound on the price, which is `None` if there is no such fleet.
    pub(super) fn cheapest(
        &mut self,
        demands: Demands,
        is_proof: bool,
        deadline: &Deadline,
    ) -> (Option<Vec<u64>>, Option<Price>) {
        let prices = self.prices();
        let Solved { values, bound } =
            self.solve(demands, (!is_proof).then_some(PROPOSAL_NODES), deadline, |_| prices.clone());
        (values, (bound < u64::MAX).then(|| Price(bound + self.catalogue.price(&[]).0)))
    }

    /// The fleet that suits `shape` best, of those that cost no more than the one with `counts`.
    ///
    /// HiGHS finds it far sooner if no type may have more nodes than there, so only a shape that trades types tries that.
    pub(super) fn reshape(
        &mut self,
        counts: &[u64],
        demands: Demands,
        shape: Shape,
        deadline: &Deadline,
    ) -> Option<Vec<u64>> {
        let (catalogue, types) = (self.catalogue, self.catalogue.count_types(counts));
        let demands = Demands { most_price: Some(catalogue.price(counts)), ..demands };
        let mut solve = |demands, deadline: &Deadline| {
            self.solve(demands, Some(PROPOSAL_NODES), deadline, |program| shape.state(catalogue, &types, program))
                .values
        };
        let traded = shape.trades_types.then(|| solve(demands, &deadline.share(TRADING_SHARE))).flatten();
        traded.or_else(|| solve(Demands { most_types: &types, ..demands }, deadline))
    }

    fn solve(
        &mut self,
        demands: Demands,
        node_limit: Option<u32>,
        deadline: &Deadline,
        aim: impl Fn(&mut Program) -> Terms,
    ) -> Solved {
        loop {
            let mut program = self.build(demands);
            let objective = aim(&mut program);
            let mut solved = program.minimise(objective, node_limit, deadline);
            let Some(counts) = &mut solved.values else { return solved };
            counts.truncate(self.uppers.len());
            let [rows, others] = &mut self.widths;
            let known = rows.len();
            rows.extend(others.extract_if(.., |width| !width.is_kept(counts)).take(FIRST_WIDTHS));
            if rows.len() == known {
                return solved;
            }
        }
    }

    fn prices(&self) -> Terms {
        self.catalogue
            .offers
            .iter()
            .map(|offer| self.catalogue.types[offer.node_type].price.0.into())
            .enumerate()
            .collect()
    }

    /// The first variables are the counts of the offers.
    fn build(&self, demands: Demands) -> Program {
        let catalogue = self.catalogue;
        let budget = demands.most_price.map(|most| i128::from(most.0) - i128::from(catalogue.price(&[]).0));
        let most_of = Vec::from_iter(catalogue.types.iter().enumerate().map(|(index, own)| {
            let affordable = budget.and_then(|budget| (budget.max(0) as u64).checked_div(own.price.0));
            let allowed =
                own.most.filter(|_| self.limits_types).into_iter().chain(demands.most_types.get(index).copied());
            allowed.map(|most| most.saturating_sub(own.idle)).chain(affordable).fold(MAX_NODES as u64, u64::min)
        }));
        let uppers = Vec::from_iter(
            catalogue.offers.iter().zip(&self.uppers).map(|(offer, &upper)| upper.min(most_of[offer.node_type])),
        );
        let mut rows = Rows {
            program: Program::default(),
            master: self,
            uppers,
            most: most_of.iter().sum::<u64>().min(MAX_NODES as u64),
        };
        rows.uppers.iter().for_each(|&upper| _ = rows.program.variable(upper));
        rows.add_counts(&most_of, demands.keeps_all);
        budget.into_iter().for_each(|budget| {
            rows.program.at_least(self.prices().into_iter().map(|(offer, price)| (offer, -price)), -budget)
        });
        self.widths[0].iter().for_each(|width| rows.add_width(width));
        for (index, region) in self.regions.iter().enumerate() {
            rows.add_region(region, demands.margins.get(index).copied().unwrap_or(1.0));
        }
        self.cuts.iter().chain(demands.guesses).for_each(|cut| rows.add_cut(cut));
        rows.program
    }
}

/// The program while it is written.
struct Rows<'a> {
    program: Program,
    master: &'a Master<'a>,
    uppers: Vec<u64>,
    /// The most nodes of a fleet.
    most: u64,
}

impl Rows<'_> {
    fn most_nodes(&self, offers: &[usize]) -> u64 {
        offers.iter().map(|&offer| self.uppers[offer]).sum::<u64>().min(self.most)
    }

    /// The nodes that must stay, the counts of the types, and the order of scale sets.
    fn add_counts(&mut self, most_of: &[u64], keeps_all: bool) {
        let catalogue = self.master.catalogue;
        let mut by_type = vec![Vec::new(); catalogue.types.len()];
        for (index, offer) in catalogue.offers.iter().enumerate() {
            self.program.at_least([(index, 1)], if keeps_all { offer.nodes.len() as i128 } else { offer.least.into() });
            by_type[offer.node_type].push(index);
        }
        for ((own, offers), &most) in catalogue.types.iter().zip(&by_type).zip(most_of) {
            self.program.at_least(weigh(offers, 1), i128::from(own.least) - i128::from(own.idle));
            self.program.at_least(weigh(offers, -1), -i128::from(most));
        }
        self.program.at_least(weigh(&by_type.concat(), -1), -(MAX_NODES as i128));
        for &(first, second) in &catalogue.order {
            self.program.at_least([(first, self.uppers[second].into()), (second, -1)], 0);
        }
    }

    fn add_width(&mut self, width: &Width) {
        let mut live = Terms::new();
        for (domain, offers) in &width.domains {
            if domain.is_none() {
                live.extend(weigh(offers, 1));
                continue;
            }
            let is_live = self.program.variable(1);
            self.program.at_least(weigh(offers, 1).chain([(is_live, -1)]), 0);
            live.push((is_live, 1));
        }
        self.program.at_least(live, width.least.into());
    }

    fn add_cut(&mut self, Cut(alternatives): &Cut) {
        let mut met = Terms::new();
        for (offers, least) in alternatives {
            if *least == 1 {
                met.extend(weigh(offers, 1));
            } else if self.most_nodes(offers) >= *least {
                let is_met = self.program.variable(1);
                self.program.at_least(weigh(offers, 1).chain([(is_met, -i128::from(*least))]), 0);
                met.push((is_met, 1));
            }
        }
        self.program.at_least(met, 1);
    }

    fn add_region(&mut self, region: &Region, margin: f64) {
        region.needs.iter().for_each(|need| self.add_need(need, margin, [None; 2]));
        for zone in &region.zones {
            // A loss that takes all of a zone's nodes frees it of its share, and the other zones must then carry all.
            let may_die = self.program.variable(1);
            let may_be_one_node = zone.needs.iter().all(|need| need.fewest_nodes(Phase::Steady) <= 1);
            zone.needs
                .iter()
                .for_each(|need| self.add_need(need, margin, [Some(may_die), may_be_one_node.then_some(may_die)]));
            for need in &region.needs {
                let amount = scale(need.amounts[Phase::Rebuilt as usize], margin);
                let outside = need.supplies.iter().filter(|(offer, _)| zone.offers.binary_search(offer).is_err());
                let terms = outside.map(|&(offer, _)| (offer, i128::from(need.supply(offer)).min(amount)));
                // With a relief, the other zones may have less than all to carry.
                let relief = need.failures.iter().map(|&(_, relief)| scale(relief, margin)).max().unwrap_or(0);
                self.program.at_least(terms.chain([(may_die, (relief - amount).min(0))]), 0);
            }
        }
    }

    /// The rows of `need`. Those after the loss of a domain, and of a node, hold only while their waiver is 0.
    fn add_need(&mut self, need: &Need, margin: f64, [for_domains, for_nodes]: [Option<usize>; 2]) {
        let [steady, amount] = need.amounts.map(|amount| scale(amount, margin));
        self.program
            .at_least(need.supplies.iter().map(|&(offer, supply)| (offer, i128::from(supply[0]).min(steady))), steady);
        if need.failures.is_empty() || amount == 0 {
            return;
        }
        let supply = |offer| i128::from(need.supply(offer)).min(amount);
        let mut by_supply = BTreeMap::<i128, Vec<usize>>::new();
        need.supplies.iter().for_each(|&(offer, _)| by_supply.entry(supply(offer)).or_default().push(offer));
        // One variable for all nodes of a size keeps the row of each loss as short as that loss.
        let whole = Vec::from_iter(by_supply.iter().map(|(&supply, offers)| {
            let count = self.program.variable(self.most_nodes(offers));
            self.program.at_least(weigh(offers, 1).chain([(count, -1)]), 0);
            (count, supply)
        }));
        let unit = by_supply.keys().fold(0, |unit, supply| supply.gcd(&unit)).max(1);
        let left =
            |relief: u64| Integer::next_multiple_of(&scale(need.amounts[1].saturating_sub(relief), margin), &unit);
        let row = |waiver: Option<usize>, lost: Terms| {
            whole.iter().copied().chain(lost).chain(waiver.map(|waiver| (waiver, left(0))))
        };

        // By how much more a fleet must supply if it has a node of them, these are the offers that may lose one.
        let mut singles = BTreeMap::<i128, Vec<usize>>::new();
        for &(index, relief) in &need.failures {
            let Failure { offers, .. } = &self.master.failures[index];
            if self.master.failures[index].is_of_one_node() {
                singles.entry(supply(offers[0]) + left(relief) - left(0)).or_default().push(offers[0]);
            } else {
                self.program.at_least(
                    row(for_domains, offers.iter().map(|&offer| (offer, -supply(offer))).collect()),
                    left(relief),
                );
            }
        }
        let is_certain = singles.values().map(Vec::len).sum::<usize>() == need.supplies.len();
        let least = singles.keys().next().copied().filter(|_| is_certain).unwrap_or(0).max(0);
        self.program.at_least(row(for_nodes, Terms::new()), if is_certain && least > 0 { left(0) + least } else { 0 });
        for (&more, offers) in singles.range(least + 1..).rev().take(MOST_NODE_SIZES) {
            let has_any = self.program.variable(1);
            self.program.at_least(weigh(offers, -1).chain([(has_any, self.most_nodes(offers).into())]), 0);
            self.program.at_least(row(for_nodes, vec![(has_any, least - more)]), left(0) + least);
        }
    }
}

/// `amount` times `margin`, rounded up, and exact if the margin is 1.
fn scale(amount: u64, margin: f64) -> i128 {
    i128::from(amount) + (amount as f64 * (margin - 1.0)).ceil() as i128
}
