//! Finds each block's cheapest pattern at given prices for the rows.
//!
//! For any prices of at least zero, the blocks' least reduced costs, less the priced room of the
//! rows, add up to a lower bound: in a legal layout no row is over, so pricing the rows adds nothing.

use quorate_models::LoadId;
use smallvec::SmallVec;

use super::duals::Duals;
use super::relaxation::Relaxation;
use super::variable::Fixing;
use crate::bounds::knapsack::{Fixed, Goal, Knapsack};
use crate::dense::pattern::{Change, ReplicaDecision};
use crate::parameters::branch_and_price::{WHOLE_TOLERANCE, WORK_PER_OPTION};

pub(super) struct PricingResult {
    /// No pattern of the block has a lower reduced cost.
    pub(super) bound: Fixed,
    /// The best pattern found below the goal, if any.
    pub(super) pattern: Option<Vec<Change>>,
    pub(super) work: u64,
}

#[derive(Default)]
pub(super) struct Pricer {
    knapsack: Knapsack,
    /// What each option of the knapsack changes.
    changes: Vec<Option<Change>>,
    /// Whether every option's reduced cost is a multiple of the objective's gcd, so that bounds can be rounded up.
    is_whole: bool,
}

impl Pricer {
    pub(super) fn price(
        &mut self,
        relaxation: &Relaxation,
        duals: &Duals,
        block: usize,
        fixings: &[Fixing],
        mut goal: Goal,
    ) -> PricingResult {
        let own = &relaxation.blocks[block];
        let dimensions = if own.is_node { relaxation.context.dense.dimensions.len() } else { 0 };
        self.knapsack.reset(&relaxation.limits.of(own.node).as_flattened()[..dimensions]);
        self.changes.clear();
        self.is_whole = true;
        for &(partition, origin) in &own.residents {
            let today = relaxation.today(partition, origin);
            let changes = relaxation.decisions(partition, origin).map(|decision| Change {
                partition,
                node: own.node,
                origin: Some(origin),
                decision,
                zone: duals.destination(relaxation, partition, origin, decision),
            });
            for change in changes.filter(|change| fixings.iter().all(|fixing| fixing.admits(change))) {
                self.add(
                    relaxation,
                    Some(change).filter(|_| change.decision != today),
                    duals.reduced_cost(relaxation, &change),
                    relaxation.load(&change),
                );
            }
            self.knapsack.close_group();
        }
        self.knapsack.prioritise_groups();
        if own.is_node {
            self.add_arrivals(relaxation, duals, block, fixings);
        }
        if self.is_whole && (goal.below.is_infinite() || goal.below % relaxation.gcd as f64 == 0.0) {
            goal.tolerance = relaxation.gcd as f64 * WHOLE_TOLERANCE;
        }
        let answer = self.knapsack.solve(goal);
        PricingResult {
            bound: if self.is_whole { answer.bound.round_up(relaxation.gcd) } else { answer.bound },
            pattern: answer
                .selection
                .map(|options| options.into_iter().filter_map(|option| self.changes[option]).collect()),
            work: answer.work + (WORK_PER_OPTION * self.changes.len() + duals.priced_arrivals.len()) as u64,
        }
    }

    /// An arrival that earns nothing only takes room, so it is offered only where a fixing requires it.
    fn add_arrivals(&mut self, relaxation: &Relaxation, duals: &Duals, block: usize, fixings: &[Fixing]) {
        let node = relaxation.blocks[block].node;
        let required: SmallVec<[Change; 4]> = fixings.iter().filter_map(Fixing::required_arrival).collect();
        for change in &required {
            self.add(relaxation, Some(*change), duals.reduced_cost(relaxation, change), relaxation.load(change));
            self.knapsack.close_group();
        }
        for (partition, classes) in duals
            .priced_arrivals
            .iter()
            .filter(|(partition, _)| required.iter().all(|change| change.partition != *partition))
        {
            let before = self.changes.len();
            for &class in classes.iter().filter(|&&class| relaxation.may_arrive(*partition, class, node)) {
                let change = Change {
                    partition: *partition,
                    node,
                    origin: None,
                    decision: ReplicaDecision::Arrive(class),
                    zone: None,
                };
                let value = duals.reduced_cost(relaxation, &change);
                if value < Fixed::ZERO && fixings.iter().all(|fixing| fixing.admits(&change)) {
                    self.add(relaxation, Some(change), value, class.load);
                }
            }
            if self.changes.len() > before {
                self.add(relaxation, None, Fixed::ZERO, relaxation.context.dense.no_load);
                self.knapsack.close_group();
            }
        }
    }

    fn add(&mut self, relaxation: &Relaxation, change: Option<Change>, value: Fixed, load: LoadId) {
        self.is_whole = self.is_whole && value.is_multiple_of(relaxation.gcd);
        self.knapsack.add_option(value, relaxation.context.dense.load(load).as_flattened());
        self.changes.push(change);
    }
}
