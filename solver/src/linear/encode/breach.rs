//! Objective `breach`. The rules of the stricter problem are written once more, with a slack that costs points.

use quorate_models::{Objective, Problem, Rule, Tree};

use super::{Encoder, spread};
use crate::formulation::choices::{Choice, Choices, Source};
use crate::formulation::model::{Int, Sum};
use crate::formulation::writer::{Charges, Load, RowWriter, Stopped};
use crate::rules;

impl Encoder<'_> {
    /// `loads` are those of the nodes, by metric.
    pub(super) fn add_breach(&mut self, choices: &[Choices], loads: &[Vec<Load>]) -> Result<(), Stopped> {
        let (limits, is_over) = (self.problem, self.is_over);
        let Some(problem) = limits.leniency.measured().filter(|_| self.needs(Objective::Breach)) else { return Ok(()) };
        // The loads have the charges of the couplings already.
        let (model, charges, breach) = (&mut self.model, &mut Charges::new(), Some(Sum::default()));
        let mut writer = RowWriter { problem, model, choices, needs_exact_charges: false, charges, breach, is_over };
        for own in choices {
            writer.poll()?;
            write_partition(&mut writer, limits, own);
        }
        for coupling in problem.couplings() {
            writer.poll()?;
            rules::rule(coupling).write_rows(&mut writer)?;
        }
        for (capacity, load) in
            problem.nodes.iter().zip(loads).flat_map(|(node, loads)| node.capacities.iter().zip(loads))
        {
            let Some((capacity, total)) = capacity.and_then(|own| Some((own, own.total?))) else { continue };
            if load.most > total {
                let over = writer.load_slack(Rule::Capacity, Int::from(load.most - total), capacity.declared);
                writer.model.at_most(Objective::Breach, &load.sum, over + Int::from(total));
            }
        }
        let breach = writer.breach.unwrap_or_default();
        self.hold(Objective::Breach, breach);
        Ok(())
    }
}

/// Measures the rules of one partition in which the writer's problem is stricter than the one with the hard `limits`.
fn write_partition(writer: &mut RowWriter, limits: &Problem, own: &Choices) {
    let (problem, id) = (writer.problem, own.id);
    let strays =
        |choice: &Choice| matches!(choice.source, Source::Stay(_)) && !problem.may_stay(id, choice.replica.node);
    writer.add_points(Rule::Eligibility, own.count(strays));
    writer.add_points(Rule::PreferredPrimary, own.count(|choice| !problem.may_take_role(id, choice.replica)));
    let minimum = problem.minimum_of(id);
    if minimum > limits.minimum_of(id) {
        let short = writer.slack(Rule::Minimum, minimum.into());
        writer.model.at_most(Objective::Breach, own.present.clone() * minimum, own.placed(problem) + short);
    }
    for quota in problem.quotas_of(id) {
        let (most, over) = (problem.quota_limit(id, quota), writer.slack(Rule::Quota, own.size.high.into()));
        writer.model.at_most(
            Objective::Breach,
            own.count(|choice| quota.limits(choice.replica.node)),
            over + Int::from(most),
        );
    }
    for tree in Tree::BOTH {
        let rule = |of: &Problem| (of.service_of(id).spread[tree], of.domain_shares(id, tree).has_allowance());
        if rule(problem) != rule(limits) {
            spread::write_excess(writer, own, tree);
        }
    }
}
