//! Rule `transient`: the load that arrives on each node is within the room that it has today.

use std::collections::BTreeMap;

use quorate_models::{
    ArrivalLimits, Coupling, CouplingId, LoadId, MetricId, NodeId, PartitionId, Problem, Rule as RuleName, Violation,
};
use smallvec::SmallVec;

use super::interface::{Rule, Tracker};
use crate::dense::limits::UNLIMITED;
use crate::dense::slots::{Slot, SlotId, SlotView};
use crate::formulation::choices::{Choice, Source};
use crate::formulation::model::{Int, Sum};
use crate::formulation::writer::{RowWriter, Stopped};
use crate::parameters::side_constraints::STEPS_PER_ARRIVAL;

impl Rule for ArrivalLimits {
    /// The rule is never soft, so its rows have no slack.
    fn write_rows(&self, writer: &mut RowWriter) -> Result<(), Stopped> {
        let (problem, mut arrivals) = (writer.problem, BTreeMap::<NodeId, Vec<&Choice>>::new());
        for choice in self.members().iter().flat_map(|id| &writer.choices[id.index()].list) {
            if !matches!(choice.source, Source::Stay(_)) {
                arrivals.entry(choice.replica.node).or_default().push(choice);
            }
        }
        for (node, choices) in arrivals {
            writer.poll()?;
            for (&metric, room) in self.metrics.iter().zip(self.room(node)) {
                let Some(room) = *room else { continue };
                let load = Sum::weighted(choices.iter().map(|own| (own.var, problem.load(own.load)[metric].into())));
                let origin = Violation::new(RuleName::Transient).node(node).metric(metric);
                writer.model.at_most(origin, load, Int::from(room));
            }
        }
        Ok(())
    }

    fn terms_per_variable(&self, metrics: usize) -> usize {
        metrics.min(self.metrics.len())
    }

    /// A replica that goes back home saves its cost.
    fn repair_cost(&self, _: &Problem) -> u64 {
        0
    }

    fn is_node_local(&self, _: &Problem) -> bool {
        true
    }
}

/// What has arrived on each node. It takes no memory in a problem without the rule.
#[derive(Clone, Default)]
pub(crate) struct ArrivalTracker {
    pub(crate) coupling: Option<CouplingId>,
    pub(crate) metrics: Vec<MetricId>,
    /// By node and metric, the load of the arrivals less the room.
    excess: Vec<f64>,
    /// By metric, the steps of violation for each unit of excess.
    steps_per_unit: Vec<f64>,
    /// The violation, in whole steps so that no rounding error is left once it is mended.
    steps: u64,
}

impl ArrivalTracker {
    /// The mean of `load` over the transient metrics, in typical loads.
    pub(crate) fn share_of(&self, load: &[u32]) -> f64 {
        let steps = self.metrics.iter().zip(&self.steps_per_unit).map(|(&metric, rate)| f64::from(load[metric]) * rate);
        steps.sum::<f64>() / STEPS_PER_ARRIVAL / self.metrics.len().max(1) as f64
    }

    #[inline]
    pub(crate) fn excess_on(&self, node: NodeId) -> &[f64] {
        &self.excess[node.index() * self.metrics.len()..][..self.metrics.len()]
    }
}

impl Tracker for ArrivalTracker {
    type Coupling = ArrivalLimits;

    fn new(problem: &Problem) -> Self {
        let mut couplings = problem.couplings().iter().enumerate();
        let found =
            couplings.find_map(|(id, own)| if let Coupling::Transient(it) = own { Some((id, it)) } else { None });
        let Some((id, limits)) = found else { return Self::default() };
        let steps_per_unit = |&metric: &MetricId| {
            let total: f64 = (0..problem.load_count()).map(|id| f64::from(problem.load(LoadId::new(id))[metric])).sum();
            STEPS_PER_ARRIVAL / (total / problem.load_count() as f64).max(1.0)
        };
        let rooms = problem.node_ids().flat_map(|node| limits.room(node));
        Self {
            coupling: Some(CouplingId::new(id)),
            metrics: limits.metrics.to_vec(),
            excess: rooms.map(|room| -room.map_or(UNLIMITED, |room| room as f64)).collect(),
            steps_per_unit: limits.metrics.iter().map(steps_per_unit).collect(),
            steps: 0,
        }
    }

    fn record(&mut self, layout: SlotView, slot: &Slot, enters: bool, _charge: impl FnMut(MetricId, f64)) {
        if self.coupling.is_none() || slot.node == slot.home {
            return;
        }
        let (load, sign) = (layout.problem.load(slot.load()), if enters { 1.0 } else { -1.0 });
        let own = self.excess[slot.node.index() * self.metrics.len()..].iter_mut();
        for ((&metric, rate), excess) in self.metrics.iter().zip(&self.steps_per_unit).zip(own) {
            let steps = |excess: f64| if excess > 0.0 { (STEPS_PER_ARRIVAL + excess * rate) as u64 } else { 0 };
            self.steps -= steps(*excess);
            *excess += sign * f64::from(load[metric]);
            self.steps += steps(*excess);
        }
    }

    fn list_affected(&mut self, _: &Problem, _: PartitionId, affected: &mut Vec<CouplingId>) {
        affected.extend(self.coupling);
    }

    fn violation(&self, _: SlotView, _: CouplingId, _: &ArrivalLimits) -> f64 {
        self.steps as f64 / STEPS_PER_ARRIVAL
    }

    fn objects(&self, layout: SlotView, partition: PartitionId, load: LoadId, node: NodeId) -> bool {
        let mut pairs = self.metrics.iter().zip(self.excess_on(node));
        pairs.any(|(&metric, excess)| excess + f64::from(layout.problem.load(load)[metric]) > 0.0)
            && !layout.problem.partitions[partition].runs_on(node)
    }

    /// Takes an arrival from the first node with too many, counting on from a random one.
    fn culprit(&self, layout: SlotView, _: CouplingId, _: &ArrivalLimits, rng: &mut fastrand::Rng) -> Option<SlotId> {
        let (nodes, first) = (layout.residents.len(), rng.usize(..layout.residents.len()));
        let is_overfull = |&node: &NodeId| self.excess_on(node).iter().any(|&excess| excess > 0.0);
        let node = (first..nodes).chain(0..first).map(NodeId::new).find(is_overfull)?;
        let residents = layout.residents[node.index()].iter().map(|&id| id as SlotId);
        rng.choice(residents.filter(|&id| layout.slots[id].home != node).collect::<SmallVec<[_; 16]>>())
    }
}
