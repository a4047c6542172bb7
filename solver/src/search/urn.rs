//! The replicas and the nodes from which [cost annealing](super::cost_annealing) draws its proposals.

use quorate_models::{CostFunction, NodeId};

use super::state::State;
use crate::dense::slots::{NOWHERE, Slot, SlotId};
use crate::parameters::cost_annealing::{Style, URN_ENTRIES};

/// What the proposals know of the placed replicas that may change.
pub(super) struct Urn {
    /// Each is here in proportion to a power of its size.
    pub(super) entries: Vec<u32>,
    pub(super) by_size: Vec<u32>,
    /// By slot.
    pub(super) facts: Vec<Facts>,
    pub(super) mean_size: f64,
    /// The nodes that may hold replicas.
    pub(super) open: Vec<NodeId>,
}

#[derive(Clone, Copy)]
pub(super) struct Facts {
    /// Its place in the order of size.
    pub(super) rank: u32,
    /// What a move costs it apart from the distance.
    pub(super) price: f32,
    /// Its transient load, in typical loads.
    pub(super) transient: f32,
}

impl Urn {
    pub(super) fn new(state: &State, function: &CostFunction, style: &Style) -> Self {
        let problem = state.dense.problem;
        let price = |id: SlotId| {
            function.per_move(problem.partitions[state.slots[id].partition].price(state.replica(id).origin)) as f32
        };
        let arrivals = &state.side_constraints.trackers.arrivals;
        let transient = |id: SlotId| arrivals.share_of(problem.load(state.slots[id].load())) as f32;
        let facts = (0..state.slots.len()).map(|id| Facts { rank: 0, price: price(id), transient: transient(id) });
        let mut facts = Vec::from_iter(facts);
        // Few moves open or empty a node, so its price sets no scale.
        let fixed = function.fixed_size() - function.per_node as f64;
        let size = |id: u32| {
            function.load_size(problem.load(state.slots[id as usize].load()))
                + f64::from(facts[id as usize].price)
                + fixed
        };
        let may_change = |slot: &Slot| slot.node != NOWHERE && (slot.movable || slot.stateful);
        let changing = (0..).zip(&state.slots).filter(|(_, slot)| may_change(slot));
        let mut sized = Vec::from_iter(changing.map(|(id, _)| (size(id), id)));
        sized.sort_by(|a, b| b.0.total_cmp(&a.0));
        (0..).zip(&sized).for_each(|(rank, &(_, id))| facts[id as usize].rank = rank);
        let mean = |power: f64| sized.iter().map(|(size, _)| size.powf(power)).sum::<f64>() / sized.len() as f64;
        let entries_per_unit = URN_ENTRIES / mean(style.size_power);
        let copies = |&(size, id): &(f64, u32)| {
            std::iter::repeat_n(id, (size.powf(style.size_power) * entries_per_unit).ceil() as usize)
        };
        let (entries, by_size) = (sized.iter().flat_map(copies).collect(), sized.iter().map(|&(_, id)| id).collect());
        let open = state.open.ones().map(NodeId::new).collect();
        Self { entries, by_size, facts, mean_size: mean(1.0).max(1.0), open }
    }
}
