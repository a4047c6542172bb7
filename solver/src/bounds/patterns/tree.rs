//! Branch and bound: best bound first, with plunges.
//!
//! The branches that are open, closed or given up cover every legal layout, the incumbent included.
//! So the least of their bounds is a bound on the whole, and is never above the incumbent unless it is false.

use std::collections::BinaryHeap;

use quorate_models::{Objective, Values};

use super::audit;
use super::frontier::Branch;
use super::generation::ColumnGeneration;
use super::pseudo_costs::{PseudoCosts, Split};
use super::relaxation::Relaxation;
use super::rounding::Rounder;
use crate::Technique;
use crate::bounds::knapsack::Fixed;
use crate::context::Context;
use crate::objectives::highest_value;
use crate::parameters::branch_and_price::{
    BRANCH_PRECISION, BRANCH_ROUNDS, CERTIFICATE_BYTES, CONVERGED_VIOLATION, EXTRA_ROUNDS, FRONTIER_BYTES,
    NEW_ROWS_ROUND_DIVISOR, PLUNGE_MARGIN, PLUNGES_PER_DIVE, ROOT_PRECISION, ROOT_ROUNDS, ROUNDING_SHARE,
    WIDEST_CONVERGENCE_GAP, WIDEST_PRICING_GAP,
};
use crate::shared::{SharedState, false_bound};

pub(crate) struct Tree<'a> {
    context: &'a Context<'a>,
    pub(crate) ceilings: Values,
    pub(super) generation: ColumnGeneration<'a>,
    rounder: Rounder<'a>,
    pseudo_costs: PseudoCosts,
    current: Option<Branch>,
    open: BinaryHeap<Branch>,
    /// Every branch that was split, closed or given up. They are kept only for a certificate.
    ended: Vec<Branch>,
    ended_bytes: usize,
    /// The least bound of any branch that was closed or given up.
    least_ended: Fixed,
    /// No layout within the ceilings costs more.
    most_cost: u64,
    /// The value of the best known layout within the ceilings. While none is known, it is above `most_cost`.
    cutoff: u64,
    /// How many times the search has gone back to the open branches.
    plunges: u32,
    /// The technique that its bounds and layouts are credited to.
    pub(crate) source: Technique,
}

impl<'a> Tree<'a> {
    pub(crate) fn new(context: &'a Context<'a>, objective: Objective, ceilings: &Values) -> Self {
        let relaxation = Relaxation::new(context, objective, ceilings);
        let most_cost = highest_value(context.dense.problem, relaxation.rates).min(ceilings[objective]);
        Self {
            context,
            ceilings: *ceilings,
            generation: ColumnGeneration::new(relaxation),
            rounder: Rounder::new(context, objective, ceilings),
            pseudo_costs: PseudoCosts::default(),
            current: Some(Branch::default()),
            open: BinaryHeap::new(),
            ended: Vec::new(),
            ended_bytes: 0,
            least_ended: Fixed::INFINITY,
            most_cost,
            cutoff: most_cost + 1,
            plunges: 0,
            source: Technique::BranchAndPrice,
        }
    }

    pub(crate) fn objective(&self) -> Objective {
        self.generation.relaxation.objective
    }

    pub(crate) fn work(&self) -> u64 {
        self.generation.work() + self.rounder.work()
    }

    /// Every branch that the tree still has.
    pub(super) fn branches(&self) -> impl Iterator<Item = &Branch> {
        self.ended.iter().chain(&self.open).chain(&self.current)
    }

    pub(crate) fn is_finished(&self) -> bool {
        self.current.is_none()
    }

    /// Runs one round of column generation in the current branch, acts on the result, and posts the bound.
    pub(crate) fn step(&mut self) {
        let Some(mut branch) = self.current.take() else { return };
        self.update_cutoff();
        let (bound, cutoff) = (branch.dual.value.to_f64(), self.cutoff as f64);
        let found = self.generation.round((cutoff - bound).min(WIDEST_PRICING_GAP * bound));
        #[cfg(debug_assertions)]
        audit::audit_rows(&self.generation.relaxation, &self.ceilings);
        if let Some(found) = found.filter(|found| found.value > branch.dual.value) {
            branch.dual = found;
        }
        let bound = self.round_up(branch.dual.value);
        if bound >= self.cutoff {
            audit::audit_branch(&self.generation.relaxation, &self.ceilings, &branch.fixings, bound);
            branch.split.into_iter().for_each(|split| self.pseudo_costs.learn(split, cutoff));
            self.end(&branch);
        } else if self.generation.has_solution() {
            self.examine(branch, cutoff);
        } else {
            self.current = Some(branch);
        }
        self.update_cutoff();
        self.post_bound();
    }

    /// Decides whether `branch`, which its bound does not close, gets another round, more rows, or a split.
    fn examine(&mut self, mut branch: Branch, cutoff: f64) {
        let (bound, rounds, is_root) = (branch.dual.value.to_f64(), self.generation.rounds, branch.fixings.is_empty());
        let (estimate, violation) = self.generation.master.value_and_violation();
        let estimate = estimate + self.generation.relaxation.crossing_cost as f64;
        let (precision, most_rounds) =
            if is_root { (ROOT_PRECISION, ROOT_ROUNDS) } else { (BRANCH_PRECISION, BRANCH_ROUNDS) };
        let gap = (cutoff - bound).min(WIDEST_CONVERGENCE_GAP * bound + 1.0);
        let is_converged = estimate - bound <= precision * gap && violation < CONVERGED_VIOLATION;
        let gcd = self.generation.relaxation.gcd as f64;
        // If the master's value would close the branch, more rounds are likely to close it without a split.
        let is_solved = (is_converged && (estimate / gcd).ceil() * gcd < cutoff) || rounds > most_rounds;
        let mut split = None;
        if is_solved {
            let value = ((estimate + bound) / 2.0).min(cutoff);
            split = self.pseudo_costs.choose(&self.generation.relaxation, &self.generation.master, value);
            branch.split.take().into_iter().for_each(|split| self.pseudo_costs.learn(split, value));
            self.rounder.allow_more_routes();
        }
        let is_leaf = is_solved && split.is_none();
        let has_time = (self.rounder.work() as f64) < ROUNDING_SHARE * self.generation.work() as f64;
        let is_rounding_due =
            is_leaf || (is_root && (is_solved || rounds == 1)) || (has_time && (is_solved || is_root));
        let is_unsplit = self.plunges == 0 && self.open.is_empty();
        let has_new_rows =
            is_rounding_due && self.rounder.round(&mut self.generation, is_leaf, is_unsplit, self.source);
        match split {
            _ if has_new_rows && (is_root || is_leaf) => {
                self.generation.rounds = rounds.min(most_rounds / NEW_ROWS_ROUND_DIVISOR);
                self.current = Some(branch);
            }
            Some(split) if self.frontier_bytes() < FRONTIER_BYTES => self.split(&branch, split),
            _ if is_solved && rounds > most_rounds + EXTRA_ROUNDS => self.end(&branch),
            _ => self.current = Some(branch),
        }
    }

    /// Each open branch holds a price and an estimate for each row.
    fn frontier_bytes(&self) -> usize {
        self.open.len() * self.generation.relaxation.rows.len() * (size_of::<i64>() + size_of::<f32>())
    }

    /// Splits `branch`, and plunges into the child that `split` names unless the bound has risen too far.
    fn split(&mut self, branch: &Branch, split: Split) {
        self.keep_for_certificate(branch);
        let estimates = self.generation.master.estimates().into();
        self.open.push(branch.child(split.opposite(), &estimates));
        let child = branch.child(split, &estimates);
        let least = self.open.peek().map_or(0.0, |open| open.dual.value.to_f64());
        let is_diving = self.plunges.is_multiple_of(PLUNGES_PER_DIVE);
        if is_diving || branch.dual.value.to_f64() <= least + PLUNGE_MARGIN * (self.cutoff as f64 - least) {
            self.generation.enter(&child.fixings, None);
            self.current = Some(child);
        } else {
            self.open.push(child);
            self.enter_best_branch();
        }
    }

    /// Closes `branch` or gives it up. Either way its bound still counts.
    fn end(&mut self, branch: &Branch) {
        self.least_ended = self.least_ended.min(branch.dual.value);
        self.keep_for_certificate(branch);
        self.enter_best_branch();
    }

    fn keep_for_certificate(&mut self, branch: &Branch) {
        // A branch that is not kept falls back on the prices of one above it, which prove less.
        if self.context.shared.options.certify && self.ended_bytes < CERTIFICATE_BYTES {
            self.ended_bytes += size_of::<Branch>() + size_of_val(&*branch.fixings) + size_of_val(&*branch.dual.prices);
            self.ended.push(Branch { estimates: None, ..branch.clone() });
        }
    }

    fn enter_best_branch(&mut self) {
        self.plunges += 1;
        if let Some(branch) = self.open.peek().filter(|branch| self.round_up(branch.dual.value) < self.cutoff) {
            self.generation.enter(&branch.fixings, branch.estimates.as_deref());
            self.current = self.open.pop();
        }
    }

    /// Lowers the cutoff to the incumbent's value. It never rises, even if a layout that is better on an
    /// earlier objective costs more, since branches were closed against it.
    fn update_cutoff(&mut self) {
        if let Some(best) = self.context.shared.best_within(&self.ceilings) {
            self.cutoff = self.cutoff.min(best.report.values[self.objective()]);
        }
    }

    /// The least value that a layout with this bound can have.
    fn round_up(&self, bound: Fixed) -> u64 {
        bound.round_up(self.generation.relaxation.gcd).to_u64()
    }

    fn post_bound(&self) {
        let open = self.current.iter().chain(self.open.peek()).map(|branch| branch.dual.value);
        let least = self.round_up(open.fold(self.least_ended, Fixed::min));
        let bound = if least > self.most_cost { SharedState::IMPOSSIBLE } else { least };
        // The layout that gave the cutoff may have left the shared state, which then could not tell.
        if self.cutoff <= self.most_cost && least > self.cutoff {
            return self.context.shared.fail(false_bound(self.objective(), bound, self.cutoff));
        }
        self.context.post(self.source, self.objective(), &self.ceilings, bound);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Options;
    use crate::dense::DenseProblem;
    use crate::faults::{assert_fails, moving, overloaded};

    /// The incumbent costs 40 and the optimum 1. Cut down to the incumbent, the false bound would call it optimal.
    #[test]
    fn a_false_bound_is_not_cut_down_to_the_incumbent() {
        let (problem, options) = (overloaded(), Options::default());
        for has_honest_branch in [false, true] {
            let shared = SharedState::new(&problem, &options);
            shared.offer(moving(&problem, 1), Technique::Given);
            let dense = DenseProblem::new(&problem, &shared.order);
            let context = Context::new(&shared, &dense).unwrap();
            let mut tree = Tree::new(&context, Objective::MoveCost, &shared.stage().unwrap().ceilings);
            tree.open.extend(has_honest_branch.then(Branch::default));
            tree.current.as_mut().unwrap().dual.value = Fixed::whole(410);
            tree.step();
            drop(tree);
            drop(context);
            assert_fails(shared, "has move-cost 40, against a proof that the least is 41");
        }
    }
}
