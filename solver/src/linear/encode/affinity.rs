//! Rule `affinity`.

use quorate_models::{PartitionId, Rule};

use super::{Encoder, broken};
use crate::formulation::choices::{Choice, Choices, total};
use crate::formulation::model::Sum;

impl Encoder<'_> {
    pub(super) fn add_affinity(&mut self, id: PartitionId, all: &[Choices]) {
        let Some(affinity) = self.problem.service_of(id).affinity else { return };
        let (child, parent) = (&all[id], &all[affinity.parent]);
        let exceeds = self.model.integer(affinity.child_may_exceed);
        self.add_inclusion(id, child, parent, &exceeds, total);
        if affinity.child_may_exceed {
            self.add_inclusion(id, parent, child, &exceeds.negated(), total);
        }
        if affinity.aligned {
            self.add_inclusion(id, child, parent, &Sum::default(), primaries);
        }
    }

    /// Wherever `count` finds some of `inner` it finds some of `outer`, unless that is empty or `waived` is 1.
    fn add_inclusion(
        &mut self,
        id: PartitionId,
        inner: &Choices,
        outer: &Choices,
        waived: &Sum,
        count: fn(&[Choice]) -> Sum,
    ) {
        for (node, here) in inner.by_node() {
            let allowed = count(outer.on(node)) + outer.present.negated() + waived;
            self.model.at_most(broken(Rule::Affinity, id).node(node), count(here), allowed * inner.per_node);
        }
    }
}

fn primaries(choices: &[Choice]) -> Sum {
    Sum::of(choices.iter().filter(|choice| choice.replica.primary).map(|choice| choice.var))
}
