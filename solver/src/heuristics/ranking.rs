//! The order in which nodes are offered a replica.

use fastrand::Rng;
use quorate_models::NodeId;

use super::state::State;

/// Which of the nodes that can take a replica gets it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Preference {
    First,
    Emptiest,
    Random,
}

/// A node's fullness, its replicas and its id.
type Key = (u64, usize, NodeId);

#[derive(Clone)]
pub(super) struct Ranking {
    pub(super) preference: Preference,
    /// Every node, the preferred first.
    pub(super) order: Vec<NodeId>,
    /// By node, what it is sorted by. Empty unless the order follows the load.
    keys: Vec<Key>,
}

impl Ranking {
    pub(super) fn new(state: &State, preference: Preference, rng: &mut Rng) -> Self {
        let (mut order, mut keys) = (Vec::from_iter(state.problem.node_ids()), Vec::new());
        match preference {
            Preference::First => {}
            Preference::Random => rng.shuffle(&mut order),
            Preference::Emptiest => {
                keys.extend(order.iter().map(|&node| key(state, node)));
                order.sort_by_key(|&node| keys[node]);
            }
        }
        Self { preference, order, keys }
    }

    /// Puts the nodes that were touched in their new places.
    pub(super) fn update(&mut self, state: &State) {
        for &node in state.touched.iter().filter(|_| self.preference == Preference::Emptiest) {
            let (old, new) = (self.keys[node], key(state, node));
            if old != new {
                let [from, to] = [old, new].map(|key| self.order.partition_point(|&other| self.keys[other] < key));
                if from < to {
                    self.order[from..to].rotate_left(1)
                } else {
                    self.order[to..=from].rotate_right(1)
                }
                self.keys[node] = new;
            }
        }
    }
}

fn key(state: &State, node: NodeId) -> Key {
    (state.fullness(node).to_bits(), state.residents[node].len(), node)
}
