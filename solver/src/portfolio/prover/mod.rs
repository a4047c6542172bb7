//! Chooses what to prove next, and by which means.

mod appraisals;
mod probes;

use quorate_models::Objective;

use appraisals::Appraisals;
use probes::Probes;

use crate::bounds::packing::Packer;
use crate::bounds::patterns::Tree;
use crate::context::Context;
use crate::linear;
use crate::shared::Stage;

/// HiGHS gets a model of `n` variables once `n²` times this much other work has failed to close the gap.
const PATIENCE: u64 = 5;
const LARGEST_MODEL: usize = 200_000;

pub(crate) struct Prover<'a> {
    context: &'a Context<'a>,

    tree: Option<Tree<'a>>,
    packer: Option<Packer<'a>>,
    appraisals: Appraisals<'a>,
    probes: Probes,
    /// The work of earlier trees, and what HiGHS is reckoned to have done.
    past_work: u64,
    model_size: usize,
    exact_runs: u32,
    exact_work: u64,
}

impl<'a> Prover<'a> {
    pub(crate) fn new(context: &'a Context<'a>) -> Self {
        let model_size = linear::model_size(context.dense.problem);
        Self {
            context,
            tree: None,
            packer: None,
            appraisals: Appraisals::default(),
            probes: Probes::default(),
            past_work: 0,
            model_size,
            exact_runs: 0,
            exact_work: 0,
        }
    }

    pub(crate) fn work(&self) -> u64 {
        self.past_work
            + self.exact_work
            + self.appraisals.work
            + self.tree.as_ref().map_or(0, Tree::work)
            + self.packer.as_ref().map_or(0, |packer| packer.work)
    }

    /// Does a slice of work, or returns false if none is worth doing now. `searched` is the work of the search beside it.
    pub(crate) fn step(&mut self, searched: u64) -> bool {
        let shared = self.context.shared;
        let stages = match shared.best() {
            Some(_) => shared.open_stages(),
            None => self.hopeful_stages(),
        };
        if stages.iter().any(|stage| self.context.count(stage.objective, &stage.ceilings)) {
            self.past_work += 20 * self.context.start.slots.len() as u64;
            return true;
        }
        let Some(first) = shared.stage() else { return false };
        if self.pack(&first, searched) || self.appraisals.step(self.context, &stages, searched + self.work()) {
            return true;
        }
        let allowance = (400 * self.context.start.slots.len() as u64 + 2_000_000).max(self.past_work / 2);
        let probe = self.probes.ceilings(&first, self.tree.as_ref(), allowance);
        let is_cost = |stage: &&Stage| matches!(stage.objective, Objective::MoveCost | Objective::VeryHighMoves);
        let costed = probe.map(|ceilings| Stage { objective: Objective::MoveCost, ceilings, ..first });
        let costed = costed.or(stages.iter().find(is_cost).copied());
        let is_urgent =
            probe.is_some() || first.value.is_none() || costed.is_some_and(|stage| stage.objective == first.objective);
        // While an earlier objective keeps improving, each tree is soon outdated.
        let has_tree = costed.is_some_and(|stage| self.plant(&stage, is_urgent || self.past_work < searched / 2));
        let is_due = self.is_exact_due(
            searched + self.past_work * u64::from(probe.is_some()) + self.tree.as_ref().map_or(0, Tree::work),
        );
        let is_only_means = !has_tree && !self.context.presolve.is_placed && self.model_size <= LARGEST_MODEL;
        let tree = self.tree.as_mut().filter(|_| has_tree);
        let is_decisive =
            |tree: &Tree| first.objective == tree.objective() && self.context.is_decomposable(&tree.ceilings);
        match tree {
            _ if is_only_means || (is_due && !tree.as_deref().is_some_and(is_decisive)) => self.run_exact(&first),
            Some(tree) if is_urgent || tree.work() < searched => tree.step(),
            _ => return false,
        }
        true
    }

    /// Keeps a tree for `stage`, if there is one or it `may_begin` one. Returns whether that has branches left.
    fn plant(&mut self, stage: &Stage, may_begin: bool) -> bool {
        if self.tree.as_ref().is_none_or(|tree| (tree.objective(), tree.ceilings) != (stage.objective, stage.ceilings))
        {
            self.past_work += self.tree.take().map_or(0, |tree| tree.work());
            self.tree = may_begin.then(|| Tree::new(self.context, stage.objective, &stage.ceilings));
        }
        self.tree.as_ref().is_some_and(|tree| !tree.is_finished())
    }

    pub(crate) fn certify(&mut self) {
        self.tree.iter_mut().for_each(Tree::certify);
    }

    /// With no layout yet: each objective as if those before it will meet their bounds, then the cost with no such hope.
    fn hopeful_stages(&self) -> Vec<Stage> {
        let shared = self.context.shared;
        let stage = |objective, ceilings| Stage { objective, ceilings, value: None, bound: 0 };
        let early =
            shared.order.iter().take_while(|objective| matches!(objective, Objective::Unplaced | Objective::Reserve));
        let mut stages: Vec<Stage> =
            early.map(|&objective| stage(objective, self.context.hopeful_ceilings(objective))).collect();
        let hopeful = self.context.hopeful_ceilings(Objective::MoveCost);
        let was_refuted = hopeful[Objective::Unplaced] > self.context.least_unplaced || hopeful[Objective::Reserve] > 0;
        if shared.order.get(stages.len()) == Some(&Objective::MoveCost) || shared.options.max_move_cost.is_some() {
            stages.push(stage(Objective::MoveCost, if was_refuted { shared.open_ceilings() } else { hopeful }));
        }
        stages
    }

    /// Takes a step of packing if that suits the stage, unless it has had its share and HiGHS is due.
    fn pack(&mut self, stage: &Stage, searched: u64) -> bool {
        let Some(value) = stage.value.filter(|_| stage.objective == Objective::Nodes) else { return false };
        if self.packer.as_ref().is_none_or(|packer| packer.ceilings != stage.ceilings) {
            self.packer = Packer::new(self.context, &stage.ceilings, value);
        }
        let is_exact_due = self.is_exact_due(searched + self.packer.as_ref().map_or(0, |packer| packer.work));
        let packer = self.packer.as_mut().filter(|packer| packer.is_useful() && (packer.work == 0 || !is_exact_due));
        packer.map(Packer::step).is_some()
    }

    fn is_exact_due(&self, other_work: u64) -> bool {
        self.model_size <= LARGEST_MODEL && other_work >= PATIENCE * (self.model_size as u64).pow(2) + self.exact_work
    }

    fn run_exact(&mut self, stage: &Stage) {
        let nodes = 200u32.saturating_mul(4u32.saturating_pow(self.exact_runs));
        let is_proved = linear::solve_stage(self.context.shared, stage, Some(nodes));
        let has_advanced = self.context.shared.stage().is_none_or(|now| now.objective != stage.objective);
        if !(is_proved && has_advanced) {
            self.exact_runs += 1;
            self.exact_work += 20 * u64::from(nodes) * self.model_size as u64;
        }
    }
}
