//! The evidence for one claim.
//!
//! The cheapest argument that shows it is taken: what single partitions force, the argument that the run posted,
//! counting, the run's own tree, prices on regions, a new tree, and last a proof from varisat. Only what the verifier accepts is kept.
//! Whatever shows the claim or the plan to be false on the way is an internal error.

use std::time::Duration;

use quorate_models::{CostModel, Layout, Objective, Problem, Values};
use quorate_proof::{Argument, Facts, IMPOSSIBLE, Proof, Scope, Shortfall, Verifier, ceilings_below};

use super::prices;
use crate::bounds::patterns::grow_tree;
use crate::bounds::regions::RegionPricer;
use crate::counting::Counter;
use crate::deadline::Deadline;
use crate::linear::Refutation;
use crate::objectives::is_decomposable;
use crate::parameters::certificates::STEP_SHARE;
use crate::parameters::counting::THOROUGH;
use crate::records::draft::Draft;
use crate::shared::false_bound;
use crate::{Evidence, Options, SharedState, Technique, linear};

/// One claim: every legal layout within `ceilings` has at least `bound` of `objective`.
pub(super) struct Claim<'a> {
    pub(super) problem: &'a Problem,
    pub(super) options: &'a Options,
    pub(super) facts: &'a Facts<'a>,
    pub(super) layout: Option<&'a Layout>,
    pub(super) objective: Objective,
    pub(super) ceilings: Values,
    pub(super) bound: u64,
    /// The plan's value. It is `IMPOSSIBLE` where the claim is that no layout exists.
    pub(super) value: u64,
    pub(super) deadline: Deadline,
    pub(super) long_shot: Duration,
}

/// A bound with its argument.
type Shown = (u64, Argument);

impl<'a> Claim<'a> {
    pub(super) fn prove(&self) -> Proof {
        let is_about_moves = self.priced() == self.objective;
        let kept = self.options.records.tree.get().filter(|draft| draft.objective == self.priced());
        let is_recorded = is_about_moves && kept.is_some_and(|draft| self.is_shown_by(draft));
        // Prices say nothing of `breach` itself, but may rule out the layouts that have none.
        let is_unpriced = match self.objective.cost_model() {
            CostModel::Breach => self.problem.leniency.allows_breach(),
            model => matches!(model, CostModel::Bands | CostModel::Sum),
        };
        let ways: [(bool, &dyn Fn() -> Option<Shown>); 6] = [
            (true, &|| self.posted()),
            (!is_recorded, &|| self.count()),
            (true, &|| self.price(kept?)),
            (RegionPricer::suits(self.objective), &|| self.price_regions()),
            (!is_recorded && !is_unpriced, &|| self.price(&self.grow()?)),
            (self.bound == self.value, &|| self.refute_clauses()),
        ];
        let mut best = self.alone();
        for (applies, way) in ways {
            if applies && best.0 < self.bound && !self.deadline.is_past() {
                best = way().filter(|shown| shown.0 > best.0).unwrap_or(best);
            }
        }
        let is_shortened = is_recorded || self.deadline.is_past();
        let shortfall = if is_shortened { Shortfall::Shortened } else { Shortfall::Unrecorded };
        Proof {
            objective: self.objective.name().into(),
            bound: Some(best.0).filter(|&bound| bound != IMPOSSIBLE),
            argument: best.1,
            shortfall: (best.0 < self.bound).then_some(shortfall),
        }
    }

    /// What a tree for this claim puts prices on.
    fn priced(&self) -> Objective {
        let is_limited = |objective: &Objective| self.ceilings.ceiling(*objective).is_some();
        let kept = self.options.records.tree.get().map(|draft| draft.objective);
        match self.objective.move_rates() {
            Some(_) => self.objective,
            // Of the two budgets, the run's own tree tells which one binds.
            None => (kept.filter(|&kept| kept != Objective::VeryHighMoves).into_iter().chain([Objective::Moves]))
                .find(is_limited)
                .unwrap_or(Objective::MoveCost),
        }
    }

    /// The layouts that would be below `bound`.
    fn scope(&self, bound: u64) -> Scope<'a> {
        self.facts.within(ceilings_below(self.ceilings, self.objective, bound))
    }

    fn checked(&self, bound: u64, argument: Argument) -> Option<Shown> {
        let encoder = |ceilings: &Values| linear::formula_until(self.problem, ceilings, &|| self.deadline.is_past());
        let verifier = Verifier { problem: self.problem, encoder: &encoder, stop: &|| self.deadline.is_past() };
        verifier.refutes(&self.scope(bound), &argument).then_some((bound, argument))
    }

    /// A certificate shows no more than is claimed. A `bound` may be above the claim, but never above the plan's value.
    fn up_to_claim(&self, bound: u64) -> u64 {
        if bound > self.value {
            self.deadline.fail(false_bound(self.objective, bound, self.value));
        }
        bound.min(self.bound)
    }

    /// The argument with which the run posted its bound, if it has one.
    fn posted(&self) -> Option<Shown> {
        let posted = self.options.records.bounds.get()?.iter().find(|bound| bound.objective == self.objective)?;
        let Evidence::Argument(argument) = &posted.evidence else { return None };
        self.checked(posted.value.min(self.bound), Argument::clone(argument))
    }

    fn alone(&self) -> Shown {
        let forced = self.up_to_claim(self.facts.within(self.ceilings).forced(self.objective));
        let shown = self.checked(self.bound, Argument::Alone).unwrap_or((forced, Argument::Alone));
        if self.bound == IMPOSSIBLE && shown.0 < IMPOSSIBLE { (0, Argument::Alone) } else { shown }
    }

    /// The highest bound that counting shows from the verifier's own facts.
    fn count(&self) -> Option<Shown> {
        let (stop, mut counter) = (|| self.deadline.is_past(), Counter::new(THOROUGH));
        let mut above = |known| counter.bound(self.facts, (self.objective, &self.ceilings), known, &stop);
        // Starting just below the claim is quicker, and finds the arguments that hold only there.
        let (bound, argument) = above(self.bound - 1).or_else(|| above(0))?;
        self.checked(self.up_to_claim(bound), argument)
    }

    fn price_regions(&self) -> Option<Shown> {
        let (scope, stop) = (self.facts.within(self.ceilings), || self.deadline.is_past());
        let counts = |id| scope.counts(id).0..=scope.counts(id).1;
        let mut pricer = RegionPricer::new(self.problem, (self.objective, &self.ceilings), counts, &stop)?;
        while !pricer.is_finished() && pricer.bound < self.bound && !stop() {
            pricer.step(0);
        }
        let bound = Some(self.up_to_claim(pricer.bound)).filter(|&bound| bound > 0)?;
        self.checked(bound, Argument::Regions(pricer.prices))
    }

    /// The cost that `draft` has to show: more than any layout below the claim has.
    fn goal(&self, draft: &Draft) -> Option<prices::Goal> {
        prices::Goal::new(&self.scope(self.bound), draft.objective)
    }

    fn is_shown_by(&self, draft: &Draft) -> bool {
        self.goal(draft).is_some_and(|goal| draft.measure(goal.floor()).1 > goal.floor())
    }

    fn price(&self, draft: &Draft) -> Option<Shown> {
        let (goal, is_own) = (self.goal(draft)?, draft.objective == self.objective);
        (is_own || self.is_shown_by(draft)).then_some(())?;
        let proved = prices::prove(&self.scope(self.bound), draft, goal, &self.deadline)?;
        let bound = if proved.bound > goal.ceiling { self.bound } else { is_own.then_some(proved.bound)? };
        Some((bound, Argument::Prices(proved.tree)))
    }

    /// A tree for a claim that the run proved in another way, or whose tree it did not keep.
    fn grow(&self) -> Option<Draft> {
        let Scope { ceilings, slack, .. } = self.scope(self.bound);
        let will_close =
            self.priced() == self.objective && slack == 0 && is_decomposable(self.problem, self.objective, &ceilings);
        let patience = if will_close && self.bound == self.value { Duration::MAX } else { self.long_shot };
        let time_limit = self.deadline.left().mul_f64(STEP_SHARE).min(patience);
        let options = Options { time_limit, on_progress: None, gap: None, ..self.options.clone() };
        let shared = SharedState::new(self.problem, &options);
        self.layout.into_iter().for_each(|layout| _ = shared.offer(layout.clone(), Technique::Given));
        let draft = grow_tree(&shared, self.priced(), &ceilings);
        if let Some(better) = shared.best_within(&ceilings) {
            shared.fail(false_bound(self.objective, self.bound, better.report.values[self.objective]));
        }
        self.deadline.note(shared.finish()).ok().and(draft)
    }

    fn refute_clauses(&self) -> Option<Shown> {
        let (scope, deadline) = (self.scope(self.bound), self.deadline.share(STEP_SHARE));
        match linear::refute(self.problem, &scope.ceilings, &|| deadline.is_past()) {
            Refutation::Found(lemmas) => return self.checked(self.bound, Argument::Clauses(lemmas)),
            Refutation::Fault(fault) => deadline.fail(fault),
            Refutation::GivenUp => {}
        }
        None
    }
}
