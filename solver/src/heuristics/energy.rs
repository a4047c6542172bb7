//! What the annealer minimises: a smooth stand-in for the goal, plus a price on full nodes.
//!
//! Service Fabric's energy is the spread of load times the cost of moves. Scoring that search on other
//! objectives would be unfair to it, so this energy follows the objectives that are scored.

use quorate_models::{BalanceTerm, NodeId, Objective, Partition, Values};

use super::state::{Room, State};
use super::{Task, overspent};

const FIRST_PRICE: f64 = 0.05;

/// One node's part, or the sum of all.
#[derive(Clone, Copy, Default)]
struct Terms {
    /// Load above the total limits, in thousandths.
    overload: u64,
    reserve: u64,
    /// Where that is the goal. It leaves out the services' own `spread`.
    imbalance: u64,
    /// The goal's part, and the price of the two above.
    energy: f64,
}

pub(super) struct Energy {
    goal: Objective,
    spares_reserve: bool,
    ceilings: Values,
    /// The energy of one tenth of move cost.
    cost_weight: f64,
    /// The energy of one move.
    move_weight: f64,
    /// The utilisation around which `peak` is smoothed.
    peak: f64,
    /// For each node, the energy of one thousandth of a capacity too much.
    prices: Vec<f64>,
    /// The same for the limits that belong to no node: the budget and those of applications.
    shared_price: f64,
    terms: Vec<Terms>,
    sum: Terms,
    /// Nodes that were strained when they last changed. Some may be no longer.
    pub(super) suspects: Vec<NodeId>,
}

impl Energy {
    pub(super) fn new(state: &State, task: &Task) -> Self {
        let problem = state.problem;
        let costs =
            problem.partitions.iter().flat_map(Partition::prices).map(|price| price.cost.0).filter(|&cost| cost > 0);
        let weight = |objective| match task.goal() {
            goal if goal == objective => 1.0,
            _ if task.order.contains(&objective) => 1e-3,
            _ => 0.0,
        };
        let mut energy = Self {
            goal: task.goal(),
            spares_reserve: task.spares_reserve(),
            ceilings: task.ceilings,
            cost_weight: weight(Objective::MoveCost) / costs.min().unwrap_or(1) as f64,
            move_weight: weight(Objective::Moves),
            peak: (state.peak() as f64 / 1000.0).max(0.01),
            prices: vec![FIRST_PRICE; problem.nodes.len()],
            shared_price: FIRST_PRICE,
            terms: vec![Terms::default(); problem.nodes.len()],
            sum: Terms::default(),
            suspects: Vec::new(),
        };
        problem.node_ids().for_each(|node| energy.update_node(state, node));
        energy
    }

    /// Takes in the nodes that changed.
    pub(super) fn update(&mut self, state: &mut State) {
        while let Some(node) = state.touched.pop() {
            self.update_node(state, node);
        }
    }

    pub(super) fn total(&self, state: &State) -> f64 {
        let values = &state.values;
        1e7 * values[Objective::Unplaced] as f64
            + self.shared_price * (state.coupling_excess + overspent(values, &self.ceilings)) as f64
            + 1e3 * values[Objective::VeryHighMoves] as f64
            + self.cost_weight * values[Objective::MoveCost] as f64
            + self.move_weight * values[Objective::Moves] as f64
            + self.sum.energy
    }

    pub(super) fn is_legal(&self, state: &State) -> bool {
        self.sum.overload == 0 && state.coupling_excess == 0 && overspent(&state.values, &self.ceilings) == 0
    }

    pub(super) fn is_strained(&self, node: NodeId) -> bool {
        self.terms[node].overload > 0 || (self.spares_reserve && self.terms[node].reserve > 0)
    }

    /// Raises the price of each limit that is broken now, and lowers the others: quickly if none is broken.
    pub(super) fn reprice(&mut self, state: &State) {
        let at_ease = self.is_legal(state) && !(self.spares_reserve && self.sum.reserve > 0);
        let relief = if at_ease { 0.7 } else { 0.995 };
        let adjust = |price: f64, broken| (price * if broken { 1.3 } else { relief }).clamp(1e-3, 1e3);
        let is_overspent = overspent(&state.values, &self.ceilings) > 0;
        self.shared_price = adjust(self.shared_price, is_overspent || state.coupling_excess > 0);
        for node in state.problem.node_ids() {
            self.prices[node] = adjust(self.prices[node], self.is_strained(node));
            self.update_node(state, node);
        }
    }

    /// The true values of the objectives in `order`.
    pub(super) fn rank(&self, state: &State, order: &[Objective]) -> Vec<u64> {
        let mut values: Values = state.values;
        values[Objective::Reserve] = self.sum.reserve;
        if order.contains(&Objective::Peak) {
            values[Objective::Peak] = state.peak();
        }
        values[Objective::Imbalance] = self.sum.imbalance;
        values.ranked(order)
    }

    fn update_node(&mut self, state: &State, node: NodeId) {
        // Far above any real overload, and low enough that sums over all nodes cannot overflow.
        const MOST: u64 = 1 << 32;
        let mut new = Terms { energy: self.measure_shape(state, node), ..Terms::default() };
        for (&capacity, &load) in state.problem.nodes[node].capacities.iter().zip(state.loads(node)) {
            if let Some(own) = capacity.filter(|own| load > Room::Normal.limit(Some(*own))) {
                new.reserve += own.reserve(load).min(MOST);
                new.overload += own.utilisation(load.saturating_sub(Room::Total.limit(capacity))).min(MOST);
            }
        }
        if self.goal == Objective::Imbalance {
            let amounts = state.loads(node).iter().copied().chain([state.primaries[node]]);
            let cost = |(term, amount): (&BalanceTerm, u64)| Some(term.band(node)?.cost(amount).min(MOST));
            new.imbalance = state.problem.balance.iter().zip(amounts).filter_map(cost).sum();
            new.energy += new.imbalance as f64;
        }
        let strain = new.overload + if self.spares_reserve { new.reserve } else { 0 };
        new.energy += self.prices[node] * strain as f64;
        let was_strained = self.is_strained(node);
        let old = std::mem::replace(&mut self.terms[node], new);
        self.sum.overload = self.sum.overload + new.overload - old.overload;
        self.sum.reserve = self.sum.reserve + new.reserve - old.reserve;
        self.sum.imbalance = self.sum.imbalance + new.imbalance - old.imbalance;
        self.sum.energy += new.energy - old.energy;
        if !was_strained && self.is_strained(node) && !self.suspects.contains(&node) {
            self.suspects.push(node);
        }
    }

    /// Convex in the load where it should spread, and concave where it should gather.
    fn measure_shape(&self, state: &State, node: NodeId) -> f64 {
        let shares = state.shares(node, state.loads(node).iter().copied());
        match self.goal {
            Objective::Peak => shares.map(|share| (share / self.peak).min(1.5).powi(24)).sum::<f64>() * 10.0,
            Objective::Imbalance => state.crowding(node) * 1e3,
            Objective::Nodes if !state.residents[node].is_empty() => {
                let mean = shares.sum::<f64>().max(0.0) / state.problem.metrics.len().max(1) as f64;
                10.0 * (2.0 + 2.0 * mean.min(1.0) - mean.min(1.0).powi(2))
            }
            _ => 0.0,
        }
    }
}
