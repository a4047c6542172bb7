//! The rules that concern one partition.

use quorate_models::{Objective, Rule, Tree};

use super::{Encoder, broken};
use crate::formulation::choices::{Choices, Source};
use crate::formulation::model::{Int, Origin, Sum};

impl Encoder<'_> {
    /// Rules `eligibility`, `arrival` and those on roles need no rows: what breaks them gets no variable.
    pub(super) fn add_partition(&mut self, own: &Choices) {
        self.add_survival(own);
        self.add_size(own);
        if self.problem.service_of(own.id).stateful {
            let primaries = own.count(|choice| choice.replica.primary);
            self.model.between(broken(Rule::Primary, own.id), 0, primaries - &own.present, 0);
        }
        Tree::BOTH.into_iter().for_each(|tree| self.add_spread(own, tree));
        for quota in self.problem.quotas_of(own.id) {
            let held = own.count(|choice| quota.limits(choice.replica.node));
            let most = Int::from(self.problem.quota_limit(own.id, quota));
            self.model.at_most(broken(Rule::Quota, own.id).quota(quota.id), held, most);
        }
    }

    /// Each running replica stays or moves once, apart from as many as the partition must drop.
    fn add_survival(&mut self, own: &Choices) {
        let (problem, partition) = (self.problem, &self.problem.partitions[own.id]);
        let (origin, service) = (broken(Rule::Survival, own.id), problem.service_of(own.id));
        let drops = partition.running.len() - partition.kept as usize;
        for (class, members) in own.classes.iter().enumerate() {
            let mut survivors = own.count(|choice| choice.source == Source::Move(class));
            for &index in members {
                let home = partition.running[index as usize].node;
                let staying = own.on(home).iter().filter(|choice| choice.source == Source::Stay(index));
                let stays = Sum::of(staying.map(|choice| choice.var));
                if let Some(rule) = problem.holding_rule(own.id, &partition.running[index as usize]) {
                    self.model.between(broken(rule, own.id).node(home), 1, stays.clone(), 1);
                } else if service.stateful && service.multiple_per_node {
                    // An explanation has lifted `one-per-node`, whose row otherwise keeps a replica to one role.
                    self.model.at_most(origin, &stays, 1);
                }
                survivors += stays;
            }
            self.model.between(origin, members.len().saturating_sub(drops) as Int, survivors, members.len() as Int);
        }
        if drops > 0 {
            self.model.between(
                origin,
                partition.kept,
                own.count(|choice| choice.source != Source::New),
                partition.kept,
            );
        }
    }

    /// The partition has no replicas, or a number within its range.
    fn add_size(&mut self, own: &Choices) {
        let (partition, service) = (&self.problem.partitions[own.id], self.problem.service_of(own.id));
        let least = self.problem.least_count(own.id);
        let (placed, count) = (own.placed(self.problem), own.size);
        let size = if service.single_instance { Rule::SingleInstance } else { Rule::Size };
        self.model.at_most(broken(size, own.id), &placed, own.present.clone() * count.high);
        let origin: Origin = match least {
            _ if count.low > least => Objective::Unplaced.into(),
            _ if least == self.problem.minimum_of(own.id) => broken(Rule::Minimum, own.id).into(),
            _ if least > partition.kept.max(1) => broken(Rule::AllOrNothing, own.id).into(),
            _ => Origin::Definition,
        };
        self.model.at_most(origin, own.present.clone() * least.max(count.low), placed);
    }
}
