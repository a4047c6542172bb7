//! Branch and price over node patterns: the bound on the cost of moves.
//!
//! The branches that are open, closed or given up cover every legal layout, the incumbent included.
//! So the least of their bounds is a bound on the whole, and is never above the incumbent unless it is false.

mod audit;
mod branching;
mod certify;
mod decision;
mod frontier;
mod generation;
mod master;
mod pricing;
mod relaxation;
mod rows;
mod side_constraints;

use std::collections::BinaryHeap;

use quorate_models::{Objective, Partition, Values};

use branching::{PseudoCosts, Split};
pub(crate) use certify::{grow_tree, prove_knapsack};
use frontier::Branch;
use generation::Generator;
use relaxation::Relaxation;
pub(crate) use relaxation::{Change, ReplicaDecision};

use crate::Technique;
use crate::context::Context;
use crate::improvers::{Searcher, Suggestion};
use crate::shared::{SharedState, false_bound};

/// At first, real destinations are worth about this many arrivals to price, over all nodes.
const FIRST_ARRIVALS: usize = 8_000;
/// More partitions than this that find no room are a sign that a whole zone is short.
const CROWD: usize = 50;
/// Rounds after which a branch is split, or given up, even if its prices still move.
const ROOT_ROUNDS: u32 = 300;
const BRANCH_ROUNDS: u32 = 30;
/// The open branches' prices may take this many bytes.
const FRONTIER_BYTES: usize = 1 << 28;
/// So may the branches that are kept for a certificate.
const ENDED_BYTES: usize = 1 << 28;
/// A branch is settled when its bound is this near its estimate, as a share of its gap.
const ROOT_PRECISION: f64 = 0.015;
const BRANCH_PRECISION: f64 = 0.3;
const SETTLED_OVERRUN: f64 = 0.25;
/// Of the work of pricing.
const FOLLOWING_SHARE: f64 = 0.2;
const PLUNGES_PER_DIVE: u32 = 20;
/// A plunge ends this share of the gap above the least bound.
const PLUNGE_MARGIN: f64 = 0.3;

pub(crate) struct Tree<'a> {
    context: &'a Context<'a>,
    pub(crate) ceilings: Values,
    generator: Generator<'a>,
    follower: Searcher<'a>,
    experience: PseudoCosts,
    current: Option<Branch>,
    open: BinaryHeap<Branch>,
    /// Every branch that was split, closed or given up; kept only for a certificate.
    ended: Vec<Branch>,
    ended_bytes: usize,
    /// The least bound of any branch that was closed or given up.
    least_ended: f64,
    /// No layout within the ceilings costs more.
    dearest: f64,
    /// The least value that a layout within the ceilings is known to have; with none known, above `dearest`.
    cutoff: f64,
    /// How many more partitions may be routed before the prices have settled again.
    routes_left: usize,
    plunges: u32,
    rng: fastrand::Rng,
}

impl<'a> Tree<'a> {
    pub(crate) fn new(context: &'a Context<'a>, objective: Objective, ceilings: &Values) -> Self {
        let (problem, seed) = (context.dense.problem, context.shared.options.seed);
        let dearest = |partition: &Partition| {
            partition.running.len() as u64 * (partition.move_cost.0 + problem.cluster_move_cost.0).max(1)
                + problem.swap_cost.0
        };
        let dearest = problem.partitions.iter().map(dearest).sum::<u64>().min(ceilings[objective]) as f64;
        Self {
            context,
            ceilings: *ceilings,
            generator: Generator::new(Relaxation::new(context, objective, ceilings)),
            follower: Searcher::new(context, !seed),
            experience: PseudoCosts::default(),
            current: Some(Branch::default()),
            open: BinaryHeap::new(),
            ended: Vec::new(),
            ended_bytes: 0,
            least_ended: f64::INFINITY,
            dearest,
            cutoff: dearest + 1.0,
            routes_left: FIRST_ARRIVALS / problem.nodes.len().max(1),
            plunges: 0,
            rng: fastrand::Rng::with_seed(seed),
        }
    }

    pub(crate) fn objective(&self) -> Objective {
        self.generator.relaxation.objective
    }

    pub(crate) fn work(&self) -> u64 {
        self.generator.work() + self.follower.work()
    }

    pub(crate) fn is_finished(&self) -> bool {
        self.current.is_none()
    }

    /// One round in the current branch, and whatever follows from it.
    pub(crate) fn step(&mut self) {
        let Some(mut branch) = self.current.take() else { return };
        self.update_cutoff();
        let cutoff = self.cutoff;
        let found = self.generator.round((cutoff - branch.witness.bound).min(0.1 * branch.witness.bound));
        #[cfg(debug_assertions)]
        audit::audit_rows(&self.generator.relaxation, &self.ceilings);
        if let Some(found) = found.filter(|found| found.bound > branch.witness.bound) {
            branch.witness = found;
        }
        if self.rounded(branch.witness.bound) >= cutoff {
            let bound = self.rounded(branch.witness.bound) as u64;
            audit::audit_branch(&self.generator.relaxation, &self.ceilings, &branch.decisions, bound);
            branch.split.into_iter().for_each(|split| self.experience.learn(split, cutoff));
            self.end(&branch);
        } else if self.generator.has_mix() {
            self.examine(branch, cutoff);
        } else {
            self.current = Some(branch);
        }
        self.update_cutoff();
        self.report();
    }

    /// Decides whether `branch` gets another round, more rows, or a split.
    fn examine(&mut self, mut branch: Branch, cutoff: f64) {
        let (bound, rounds, is_root) = (branch.witness.bound, self.generator.rounds, branch.decisions.is_empty());
        let (estimate, overrun) = self.generator.master.estimate();
        let estimate = estimate + self.generator.relaxation.tolls;
        let (precision, patience) =
            if is_root { (ROOT_PRECISION, ROOT_ROUNDS) } else { (BRANCH_PRECISION, BRANCH_ROUNDS) };
        let is_converged =
            estimate - bound <= precision * (cutoff - bound).min(0.2 * bound + 1.0) && overrun < SETTLED_OVERRUN;
        let is_settled = (is_converged && self.rounded(estimate) < cutoff) || rounds > patience;
        let value = ((estimate + bound) / 2.0).min(cutoff);
        let split = is_settled
            .then(|| self.experience.choose(&self.generator.relaxation, &self.generator.master, value))
            .flatten();
        let is_leaf = is_settled && split.is_none();
        if is_settled {
            branch.split.take().into_iter().for_each(|split| self.experience.learn(split, value));
            self.routes_left = self.routes_left.max(8);
        }
        let has_time = (self.follower.work() as f64) < FOLLOWING_SHARE * self.generator.work() as f64;
        let follows = is_leaf || (is_root && (is_settled || rounds == 1)) || (has_time && (is_settled || is_root));
        let has_grown = follows && self.round_suggestion(is_leaf);
        match split {
            _ if has_grown && (is_root || is_leaf) => {
                self.generator.rounds = rounds.min(patience / 2);
                self.current = Some(branch);
            }
            Some(split) if self.open.len() * self.generator.relaxation.rows.len() * 12 < FRONTIER_BYTES => {
                self.split(&branch, split)
            }
            _ if is_settled && rounds > patience + 100 => self.end(&branch),
            _ => self.current = Some(branch),
        }
    }

    /// Rounds the mix, suggests it to the search, and adds rows where it finds no room. Returns whether it added any.
    fn round_suggestion(&mut self, is_leaf: bool) -> bool {
        let Generator { relaxation, master, rounds, .. } = &mut self.generator;
        let suggestion = Suggestion::new(self.ceilings, master.round(&mut self.rng));
        let mut troubled = self.follower.round_suggestion(&suggestion);
        if is_leaf || troubled.is_empty() {
            self.follower.repair_rounding(&suggestion, 0);
        }
        troubled.retain(|&partition| !relaxation.joints[partition].is_routed);
        if troubled.len() > self.routes_left.max(CROWD)
            && self.plunges == 0
            && self.open.is_empty()
            && relaxation.pool_zones()
        {
            master.clear();
            master.reroute(relaxation);
            self.routes_left = 0;
            return true;
        }
        // A whole mix that still does not close its branch has left out something that matters.
        if is_leaf && *rounds > 10 {
            troubled.extend(suggestion.partitions().chain(self.context.presolve.must_change.iter().copied()));
        }
        self.context.suggest(suggestion);
        let most = if is_leaf { usize::MAX } else { self.routes_left };
        let routed = troubled.into_iter().filter(|&partition| relaxation.route(partition)).take(most).count();
        self.routes_left = self.routes_left.saturating_sub(routed);
        if routed > 0 {
            master.reroute(relaxation);
        }
        routed > 0
    }

    /// Goes on with the likelier answer while that stays promising. Now and then it goes on to a leaf regardless.
    fn split(&mut self, branch: &Branch, split: Split) {
        self.keep_for_certificate(branch);
        let centres = self.generator.master.centres().into();
        self.open.push(branch.child(split.opposite(), &centres));
        let (child, least) = (branch.child(split, &centres), self.open.peek().map_or(0.0, |open| open.witness.bound));
        let is_diving = self.plunges.is_multiple_of(PLUNGES_PER_DIVE);
        if is_diving || branch.witness.bound <= least + PLUNGE_MARGIN * (self.cutoff - least) {
            self.generator.enter(&child.decisions, None);

            self.current = Some(child);
        } else {
            self.open.push(child);
            self.enter_best_branch();
        }
    }

    fn end(&mut self, branch: &Branch) {
        self.least_ended = self.least_ended.min(branch.witness.bound);
        self.keep_for_certificate(branch);
        self.enter_best_branch();
    }

    fn keep_for_certificate(&mut self, branch: &Branch) {
        // A branch that is not kept falls back on the prices of one above it, which prove less.
        if self.context.shared.options.certify && self.ended_bytes < ENDED_BYTES {
            self.ended_bytes +=
                size_of::<Branch>() + size_of_val(&*branch.decisions) + size_of_val(&*branch.witness.prices);
            self.ended.push(Branch { centres: None, ..branch.clone() });
        }
    }

    fn enter_best_branch(&mut self) {
        self.plunges += 1;

        let cutoff = self.cutoff;
        if let Some(branch) = self.open.peek().filter(|branch| self.rounded(branch.witness.bound) < cutoff) {
            self.generator.enter(&branch.decisions, branch.centres.as_deref());
            self.current = self.open.pop();
        }
    }

    /// Lowers the cutoff to the incumbent's value. It never rises, even if a layout that is better on an
    /// earlier objective costs more, since branches were closed against it.
    fn update_cutoff(&mut self) {
        if let Some(best) = self.context.shared.best_within(&self.ceilings) {
            self.cutoff = self.cutoff.min(best.report.values[self.objective()] as f64);
        }
    }

    /// The least value that a layout with this bound can have.
    fn rounded(&self, bound: f64) -> f64 {
        let gcd = self.context.gcd(self.objective());
        (bound / gcd).ceil() * gcd
    }

    fn report(&self) {
        let least = self
            .current
            .iter()
            .chain(self.open.peek())
            .map(|branch| branch.witness.bound)
            .fold(self.least_ended, f64::min);
        let rounded = self.rounded(least);
        let bound = if rounded > self.dearest { SharedState::IMPOSSIBLE } else { rounded as u64 };
        // The layout that gave the cutoff may have left the shared state, which then could not tell.
        if self.cutoff <= self.dearest && rounded > self.cutoff {
            return self.context.shared.fail(false_bound(self.objective(), bound, self.cutoff as u64));
        }
        self.context.post(Technique::BranchAndPrice, self.objective(), &self.ceilings, bound);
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
            tree.current.as_mut().unwrap().witness.bound = 410.0;
            tree.step();
            drop(tree);
            drop(context);
            assert_fails(shared, "has move-cost 40, against a proof that the least is 41");
        }
    }
}
