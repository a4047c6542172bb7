//! One greedy pass: mend broken partitions, relieve full nodes, add what is missing, then serve the goal.

use quorate_models::{NodeId, Objective, PartitionId, Replica};

use super::Task;
use super::place::{Placer, Request};
use super::state::{Room, State};
use crate::parameters::baselines as tuning;

pub(super) fn run(placer: &mut Placer, task: &Task) {
    let mut pass = Pass { placer, task };
    let rooms: &[Room] = if task.spares_reserve() { &[Room::Normal, Room::Total] } else { &[Room::Total] };
    let largest_first = sort_largest_first(&pass.placer.state, pass.placer.state.problem.partition_ids().collect());
    for &id in &largest_first {
        if !pass.placer.state.is_sound(id) {
            // An overload can still be relieved; a broken partition is lost.
            pass.place_in_first(id, rooms.iter().chain([&Room::Any]), 0);
        }
    }
    pass.mend_couplings();
    rooms.iter().for_each(|&room| pass.relieve_all(Room::Total, room));
    pass.grow(&largest_first, rooms);
    if task.spares_reserve() {
        pass.relieve_all(Room::Normal, Room::Normal);
    }
    match task.goal() {
        Objective::Nodes => pass.consolidate(rooms[0]),
        Objective::Peak => pass.level(),
        Objective::Imbalance => pass.even_out(&largest_first, rooms[0]),
        _ => {}
    }
}

/// Places all but `spare` replicas, a few on nodes without room if need be, and relieves those. Overloads may remain.
pub(super) fn complete(placer: &mut Placer, task: &Task, mut spare: u64) -> Option<()> {
    let (problem, state, mut forced) = (placer.state.problem, &mut placer.state, 0..tuning::MOST_FORCED);
    let damaged = problem.partition_ids().filter(|&id| state.shortfall(id) > 0 || !state.is_sound(id)).collect();
    for id in sort_largest_first(&placer.state, damaged) {
        let least = if spare > 0 { 0 } else { problem.partitions[id].wanted as usize };
        let request = Request {
            least,
            attempts: tuning::GUESS_ATTEMPTS,
            choices: tuning::GUESS_CHOICES,
            ..Request::within(Room::Total)
        };
        if placer.place(id, request) && placer.state.shortfall(id) <= spare {
            spare -= placer.state.shortfall(id);
        } else {
            let anyhow = Request {
                room: Room::Any,
                least: problem.partitions[id].wanted as usize,
                choices: tuning::FORCED_CHOICES,
                ..request
            };
            forced.next().filter(|_| placer.place(id, anyhow))?;
        }
        placer.commit();
    }
    let mut pass = Pass { placer, task };
    pass.mend_couplings();
    problem.node_ids().all(|node| pass.relieve_fully(node, Room::Total, Room::Total));
    Some(())
}

/// Parents come before their children. Size weighs each metric by its demand on the whole cluster.
fn sort_largest_first(state: &State, mut ids: Vec<PartitionId>) -> Vec<PartitionId> {
    let problem = state.problem;
    let mut weights = vec![0.0; problem.metrics.len()];
    for node in problem.node_ids() {
        let scales = state.shares(node, std::iter::repeat(1));
        weights.iter_mut().zip(scales).for_each(|(sum, scale)| *sum += scale.recip());
    }
    ids.sort_by_cached_key(|&id| {
        let load = problem.load(problem.partitions[id].loads(Some(0)).primary);
        let size: f64 = load.iter().zip(&weights).map(|(&amount, supply)| f64::from(amount) / supply).sum();
        (problem.service_of(id).affinity.is_some(), std::cmp::Reverse(size.to_bits()))
    });
    ids
}

struct Pass<'a, 'p> {
    placer: &'a mut Placer<'p>,
    task: &'a Task,
}

impl Pass<'_, '_> {
    /// Keeps what `change` does if it succeeds within the budget.
    fn attempt(&mut self, change: impl FnOnce(&mut Placer) -> bool) -> bool {
        let excess = |placer: &Placer| super::overspent(&placer.state.values, &self.task.ceilings);
        let allowed = excess(self.placer);
        let done = !self.task.is_over() && change(self.placer) && excess(self.placer) <= allowed;
        if !done {
            self.placer.state.roll_back(0);
        }
        self.placer.commit();
        done
    }

    /// Places `id` in full in the first of `rooms` that allows it, or else with at least `least` replicas.
    fn place_in_first<'r>(&mut self, id: PartitionId, rooms: impl IntoIterator<Item = &'r Room>, least: usize) {
        let wanted = self.placer.state.problem.partitions[id].wanted as usize;
        let packs = self.task.goal() == Objective::Nodes;
        for &room in rooms {
            let least = if room == Room::Normal { wanted } else { least };
            // Where room is no object, only the partition's own rules are in the way, and it is the last chance.
            let attempts = if room == Room::Any { tuning::LAST_ATTEMPTS } else { tuning::PATIENT_ATTEMPTS };
            let request = Request { least, attempts, ..Request::within(room) };
            let packed = Request { least: wanted, occupied_only: true, attempts: tuning::PACKING_ATTEMPTS, ..request };
            if self.attempt(|placer| (packs && placer.place(id, packed)) || placer.place(id, request)) {
                return;
            }
        }
    }

    /// Adds the missing replicas. If not all fit, more may with the smallest first, so that is tried too.
    fn grow(&mut self, largest_first: &[PartitionId], rooms: &[Room]) {
        let state = &self.placer.state;
        let mut short: Vec<_> = largest_first.iter().copied().filter(|&id| state.shortfall(id) > 0).collect();
        if short.is_empty() {
            return;
        }
        let mut other = self.placer.clone();
        self.grow_in_order(&short, rooms);
        if self.placer.state.values[Objective::Unplaced] > 0 {
            short.reverse();
            short.sort_by_key(|&id| other.state.problem.service_of(id).affinity.is_some());
            Pass { placer: &mut other, task: self.task }.grow_in_order(&short, rooms);
            if other.state.values[Objective::Unplaced] < self.placer.state.values[Objective::Unplaced] {
                *self.placer = other;
            }
        }
    }

    fn grow_in_order(&mut self, short: &[PartitionId], rooms: &[Room]) {
        for &id in short {
            self.place_in_first(id, rooms, self.placer.state.layout.placements[id].len() + 1);
        }
    }

    /// Brings each node within `limit`, filling others only up to `room`.
    fn relieve_all(&mut self, limit: Room, room: Room) {
        self.placer.state.problem.node_ids().for_each(|node| _ = self.relieve_fully(node, limit, room));
    }

    /// Returns whether `node` ends within `limit`.
    fn relieve_fully(&mut self, node: NodeId, limit: Room, room: Room) -> bool {
        while self.placer.state.exceeds(node, limit) {
            if self.task.is_over() || !self.relieve(node, limit, room) {
                return false;
            }
        }
        true
    }

    /// Makes the demotion or move that takes the most excess off `node` for its cost, of those that work.
    fn relieve(&mut self, node: NodeId, limit: Room, room: Room) -> bool {
        let before: u64 = self.placer.state.excess(node, limit).sum();
        let helped = |placer: &Placer| placer.state.excess(node, limit).sum::<u64>() < before;
        let reliefs = rank_reliefs(&self.placer.state, node, limit);
        // Moving one replica alone is far cheaper than moving its siblings too, so that is tried for all first.
        [1, tuning::LEAVING_ATTEMPTS].into_iter().any(|attempts| {
            reliefs.iter().any(|&(_, id, demote)| {
                let least = self.placer.state.layout.placements[id].len();
                let request = Request { leave: Some(node), least, attempts, ..Request::within(room) };
                match demote {
                    true => {
                        (0..least).any(|heir| self.attempt(|placer| placer.promote(id, heir, room) && helped(placer)))
                    }
                    false => self.attempt(|placer| placer.place(id, request) && helped(placer)),
                }
            })
        })
    }

    /// Takes the members of each group or sharing limit that is passed off one node after another.
    fn mend_couplings(&mut self) {
        let problem = self.placer.state.problem;
        for node in problem.node_ids() {
            if self.placer.state.coupling_excess == 0 {
                return;
            }
            let residents = &self.placer.state.residents[node];
            let couplings: Vec<_> =
                residents.iter().flat_map(|&id| self.placer.state.tracker.couplings_counting(id)).collect();
            for coupling in couplings {
                let before = self.placer.state.coupling_excess;
                let is_member = |id| problem.couplings_of(id).binary_search(&coupling).is_ok();
                if self.placer.state.excess_of(coupling, node) > 0 {
                    let request = Request::within(Room::Total);
                    self.attempt(|placer| {
                        evacuate(placer, node, request, is_member) && placer.state.coupling_excess < before
                    });
                }
            }
        }
    }

    /// Empties what nodes it can, the emptiest first.
    fn consolidate(&mut self, room: Room) {
        let mut nodes: Vec<_> = self.placer.state.problem.node_ids().collect();
        nodes.sort_by_cached_key(|&node| self.placer.state.fullness(node).to_bits());
        for node in nodes {
            if self.task.is_over() {
                return;
            }
            let request = Request { occupied_only: true, attempts: tuning::LEAVING_ATTEMPTS, ..Request::within(room) };
            self.attempt(|placer| evacuate(placer, node, request, |_| true));
        }
    }

    /// Offers each replica to the preferred node a few times over, and keeps the moves that even out the load.
    fn even_out(&mut self, largest_first: &[PartitionId], room: Room) {
        let mut crowding: Vec<_> =
            self.placer.state.problem.node_ids().map(|node| self.placer.state.crowding(node)).collect();
        for &id in std::iter::repeat_n(largest_first, tuning::SWEEPS).flatten() {
            if self.task.is_over() {
                return;
            }
            let placement = self.placer.state.layout.placements[id].clone();
            for replica in &placement {
                let request = Request {
                    leave: Some(replica.node),
                    least: placement.len(),
                    attempts: tuning::EVENING_ATTEMPTS,
                    ..Request::within(room)
                };
                let mut touched: Vec<NodeId> = Vec::new();
                self.attempt(|placer| {
                    let placed = placer.place(id, request);
                    touched.extend(&placer.state.touched);
                    touched.sort_unstable();
                    touched.dedup();
                    placed
                        && touched.iter().map(|&node| placer.state.crowding(node) - crowding[node]).sum::<f64>() < 0.0
                });
                touched.into_iter().for_each(|node| crowding[node] = self.placer.state.crowding(node));
            }
        }
    }

    /// Lowers a ceiling on utilisation in ever smaller steps, for as long as every node can be brought under it.
    fn level(&mut self) {
        let mut step = tuning::FIRST_PEAK_STEP;
        while step > 0 && !self.task.is_over() {
            let peak = self.placer.state.peak();
            let ceiling = Room::Peak { thousandths: peak.saturating_sub(step), normal: self.task.spares_reserve() };
            self.relieve_all(ceiling, ceiling);
            if self.placer.state.peak() >= peak {
                step /= 2;
            }
        }
    }
}

fn evacuate(placer: &mut Placer, node: NodeId, request: Request, leaves: impl Fn(PartitionId) -> bool) -> bool {
    placer.state.residents[node].clone().into_iter().filter(|&id| leaves(id)).all(|id| {
        let placement = &placer.state.layout.placements[id];
        let request = Request { leave: Some(node), least: placement.len(), ..request };
        placement.iter().all(|replica| replica.node != node) || placer.place(id, request)
    })
}

/// The partitions on `node` whose demotion (true) or departure (false) would help, the best value first.
fn rank_reliefs(state: &State, node: NodeId, limit: Room) -> Vec<(f64, PartitionId, bool)> {
    let problem = state.problem;
    let mut reliefs = Vec::new();
    for &id in &state.residents[node] {
        let partition = &problem.partitions[id];
        let Some(&replica) = state.layout.placements[id].iter().find(|replica| replica.node == node) else { continue };
        let load = problem.load(partition.load_of(replica));
        let demoted = problem.load(partition.load_of(Replica { primary: false, ..replica }));
        let is_paid = partition.home_of(replica) != Some(node);
        let move_cost = if is_paid {
            0
        } else {
            let price = partition.price(replica.origin);
            price.cost.0 * if price.very_high { tuning::VERY_HIGH_FACTOR } else { 1 }
        };
        for (demote, cost) in [(false, move_cost), (true, problem.swap_cost.0)] {
            let freed = load.iter().zip(demoted).map(|(all, rest)| all.saturating_sub(rest * u32::from(demote)));
            let useful = freed.zip(state.excess(node, limit)).map(|(freed, excess)| excess.min(freed.into()));
            let shared = !demote && !problem.service_of(id).groups.is_empty();
            let gain = state.shares(node, useful).sum::<f64>() + if shared { f64::EPSILON } else { 0.0 };
            if gain > 0.0 {
                reliefs.push((gain / (cost as f64 + tuning::COST_OFFSET), id, demote));
            }
        }
    }
    reliefs.sort_by(|a, b| b.0.total_cmp(&a.0));
    reliefs
}
