//! Objective `breach`: by how much rules are broken, in points. It is 0 exactly if the checker finds no violation.

use super::cost_model::{CostModel, Definition};
use crate::rules::spread;
use crate::{Capacity, Layout, Problem, Rule, Tree, Violation};

pub(super) const DEFINITION: Definition =
    Definition { name: "breach", is_in_tenths: false, cost_model: CostModel::Breach };

impl Rule {
    /// The points of `breach` for each replica or node by which it is broken, or for each thousandth of a limit on load.
    ///
    /// Upgrade domains count least, as they give way first in Service Fabric.
    pub fn points(self) -> u64 {
        match self {
            Self::UpgradeDomain | Self::Capacity | Self::ApplicationCapacity => 1,
            // The same replica breaks `eligibility`.
            Self::NotJoined => 0,
            _ => 10,
        }
    }
}

impl Violation {
    /// What it adds to the `breach` of `layout`, in which the checker has found it.
    pub fn points(&self, problem: &Problem, layout: &Layout) -> u64 {
        let (found, limit) = self.amounts.unwrap_or((1, 0));
        let size = match (self.rule, self.partition) {
            (Rule::FaultDomain, Some(id)) => spread::excess(problem, id, Tree::Fault, &layout.placements[id]),
            (Rule::UpgradeDomain, Some(id)) => spread::excess(problem, id, Tree::Upgrade, &layout.placements[id]),
            (Rule::Affinity, Some(id)) => problem.affinities_of(id).map(|pair| pair.excess(layout)).sum(),
            (Rule::Capacity, _) => {
                let capacity =
                    self.node.zip(self.metric).and_then(|(node, metric)| problem.nodes[node].capacities[metric]);
                capacity.map_or(1, |capacity| capacity.utilisation(found - limit))
            }
            (Rule::ApplicationCapacity, _) => Capacity::exactly(limit).utilisation(found - limit),
            _ => found.abs_diff(limit),
        };
        size.saturating_mul(self.rule.points())
    }
}
