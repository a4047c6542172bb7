//! Every rule and objective as one linear model.
//!
//! Each legal layout within the ceilings has a solution with the same objective values, and each
//! solution decodes to a legal layout whose values are no higher.

mod breach;
mod nodes;
mod partition;
mod spread;

use quorate_models::{CostFunction, CostModel, Layout, Objective, PartitionId, Problem, Rule, Values, Violation};

use crate::formulation::choices::Choices;
use crate::formulation::writer::{Charges, CostWriter, RowWriter, Stopped};
use crate::objectives::{Layer, write_rows};
use crate::rules::{self, interface::Section};

use super::count::Counts;
use super::halt::Halt;
use crate::formulation::model::{Int, Model, Origin, Sum, Var};

/// What the model's placement variables mean, by partition.
pub(super) struct Key(pub(super) Vec<Choices>);

impl Key {
    pub(super) fn decode(&self, problem: &Problem, value: impl Fn(Var) -> u32) -> Layout {
        let placements = self.0.iter().zip(&problem.partitions).map(|(own, partition)| own.decode(partition, &value));
        Layout { placements: placements.collect() }
    }

    /// The value of each placement variable in `layout`.
    pub(super) fn assign(&self, problem: &Problem, layout: &Layout) -> Vec<(Var, u32)> {
        let partitions = self.0.iter().zip(&problem.partitions).zip(&layout.placements);
        partitions.flat_map(|((own, partition), placement)| own.assign(partition, placement)).collect()
    }
}

/// Which layouts to model, and what to minimise among them.
#[derive(Clone, Copy)]
pub(super) struct Goal {
    pub(super) ceilings: Values,
    pub(super) minimise: Option<Objective>,
}

struct Encoder<'a> {
    problem: &'a Problem,
    goal: Goal,
    is_over: &'a dyn Fn() -> bool,
    model: Model,
    /// What the couplings that have been written add to the loads of the nodes.
    charges: Charges,
}

/// The model of the whole problem.
pub(super) fn encode(
    problem: &Problem,
    counts: &Counts,
    goal: Goal,
    is_over: &dyn Fn() -> bool,
) -> Result<(Model, Key), Halt> {
    encode_choices(problem, goal, is_over, |id, model| {
        Choices::new(problem, id, counts.range(problem, id, &goal.ceilings), model)
    })
}

/// The model of the layouts in which each partition is limited to the variables that `choices_of` makes for it.
pub(super) fn encode_choices(
    problem: &Problem,
    goal: Goal,
    is_over: &dyn Fn() -> bool,
    choices_of: impl Fn(PartitionId, &mut Model) -> Choices,
) -> Result<(Model, Key), Halt> {
    let mut encoder = Encoder { problem, goal, is_over, model: Model::default(), charges: Charges::new() };
    let mut all = Vec::with_capacity(problem.partitions.len());
    for id in problem.partition_ids() {
        encoder.poll()?;
        let own = choices_of(id, &mut encoder.model);
        if !own.is_fixed {
            encoder.add_partition(&own);
        }
        all.push(own);
    }
    encoder.add_couplings(Section::Placements, &all)?;
    encoder.add_objectives(Layer::Places(&all))?;
    encoder.add_nodes(&all)?;
    Ok((encoder.model, Key(all)))
}

impl<'a> Encoder<'a> {
    fn poll(&self) -> Result<(), Halt> {
        if (self.is_over)() { Err(Halt::Stopped) } else { Ok(()) }
    }

    /// Lets each coupling of `section` write its rows.
    fn add_couplings(&mut self, section: Section, choices: &[Choices]) -> Result<(), Stopped> {
        // Only a band or stranded room could gain from load that is not there.
        let (problem, is_over, needs_exact_charges) =
            (self.problem, self.is_over, self.needs_any(|model| matches!(model, CostModel::Bands | CostModel::Sum)));
        let (model, charges) = (&mut self.model, &mut self.charges);
        let mut writer = RowWriter { problem, model, choices, needs_exact_charges, charges, breach: None, is_over };
        rules::rules_in(problem, section).try_for_each(|rule| writer.poll().and_then(|()| rule.write_rows(&mut writer)))
    }

    /// Whether `objective` is minimised or has a ceiling.
    fn needs(&self, objective: Objective) -> bool {
        self.goal.minimise == Some(objective) || self.goal.ceilings.ceiling(objective).is_some()
    }

    /// The terms of `cost`, if that is minimised or has a ceiling.
    fn needed_sum(&self) -> Option<&'a CostFunction> {
        self.problem.cost.as_ref().filter(|_| self.needs(Objective::Cost))
    }

    /// Whether such an objective has a cost model that passes `test`.
    fn needs_any(&self, test: impl Fn(CostModel) -> bool) -> bool {
        Objective::ALL.into_iter().any(|objective| self.needs(objective) && test(objective.cost_model()))
    }

    /// Lets each objective that is needed and is measured on `layer` write its rows, and holds it to its ceiling.
    fn add_objectives(&mut self, layer: Layer) -> Result<(), Stopped> {
        for objective in Objective::ALL {
            let (ceiling, is_minimised) = (self.goal.ceilings[objective], self.goal.minimise == Some(objective));
            if !self.needs(objective) {
                continue;
            }
            let (problem, model, is_over) = (self.problem, &mut self.model, self.is_over);
            let mut writer = CostWriter { problem, model, objective, ceiling, is_minimised, is_over };
            if let Some(sum) = write_rows(&mut writer, layer)? {
                self.hold(objective, sum);
            }
        }
        Ok(())
    }

    /// Holds `sum`, which is at least the value of `objective`, to its ceiling, and minimises it if that is the goal.
    fn hold(&mut self, objective: Objective, mut sum: Sum) {
        if let Some(ceiling) = self.goal.ceilings.ceiling(objective) {
            let is_budget = matches!(objective, Objective::MoveCost | Objective::Moves);
            let origin: Origin = if is_budget { Violation::above_ceiling(objective).into() } else { objective.into() };
            self.model.at_most(origin, &sum, Int::from(ceiling));
        }
        if self.goal.minimise == Some(objective) {
            self.model.simplify(&mut sum);
            self.model.objective = sum;
        }
    }
}

fn broken(rule: Rule, partition: PartitionId) -> Violation {
    Violation::new(rule).partition(partition)
}
