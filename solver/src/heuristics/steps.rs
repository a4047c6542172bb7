//! The annealer's random steps: undo, move, swap and change of primary.

use quorate_models::{NodeId, Objective, PartitionId, Replica};

use super::energy::Energy;
use super::place::{Placer, Request};
use super::state::Room;
use crate::parameters::baselines as tuning;

pub(super) struct Stepper {
    goal: Objective,
    /// Partitions that have changed, like Service Fabric's move slots. Some may be back at home.
    slots: Vec<PartitionId>,
    has_slot: Vec<bool>,
}

impl Stepper {
    pub(super) fn new(placer: &Placer, goal: Objective) -> Self {
        let problem = placer.state.problem;
        Self { goal, slots: problem.partition_ids().collect(), has_slot: vec![true; problem.partitions.len()] }
    }

    pub(super) fn note_change(&mut self, id: PartitionId) {
        if !std::mem::replace(&mut self.has_slot[id], true) {
            self.slots.push(id);
        }
    }

    /// Makes one step. If it returns `None`, what it changed must be rolled back.
    pub(super) fn step(&mut self, placer: &mut Placer, energy: &mut Energy) -> Option<()> {
        let dice = placer.rng.f32();
        if dice < tuning::STRAINED_CHANCE
            && let Some(node) = pick_strained(placer, energy)
        {
            return self.disturb(placer, node);
        }
        if dice
            < if self.goal.move_rates().is_some() { tuning::TARGETED_CHANCE_FOR_COST } else { tuning::TARGETED_CHANCE }
            && let Some(id) = self.pick_slot(placer)
        {
            return self.revise(placer, id);
        }
        let id = PartitionId::new(placer.rng.choice(0..self.has_slot.len())?);
        let node = placer.rng.choice(&placer.state.layout.placements[id])?.node;
        self.disturb(placer, node)
    }

    fn pick_slot(&mut self, placer: &mut Placer) -> Option<PartitionId> {
        loop {
            let at = placer.rng.choice(0..self.slots.len())?;
            let id = self.slots[at];
            let state = &placer.state;
            if state.shortfall(id) > 0 || state.layout.placements[id].iter().any(|&one| is_changed(placer, id, one)) {
                return Some(id);
            }
            self.has_slot[self.slots.swap_remove(at)] = false;
        }
    }

    /// Fills a partition that is short, or undoes or redirects one of its changes.
    fn revise(&self, placer: &mut Placer, id: PartitionId) -> Option<()> {
        let partition = &placer.state.problem.partitions[id];
        let placement = placer.state.layout.placements[id].clone();
        if placer.state.shortfall(id) > 0 && placer.rng.bool() {
            let request =
                Request { least: placement.len() + 1, attempts: tuning::FILL_ATTEMPTS, ..Request::within(Room::Total) };
            return placer.place(id, request).then_some(()).or_else(|| push_in(placer, id, request));
        }
        let changed: Vec<_> = placement.iter().filter(|&&replica| is_changed(placer, id, replica)).collect();
        let &replica = placer.rng.choice(changed)?;
        let Some(home) = partition.home_of(replica).filter(|_| placer.rng.f32() < tuning::UNDO_CHANCE) else {
            return self.send_away(placer, id, replica);
        };
        let home = if home == replica.node {
            let index = placement.iter().position(|other| other.origin == partition.primary)?;
            placer.promote(id, index, Room::Any).then_some(placement[index].node)?
        } else {
            shift(placer, id, replica, home).or_else(|| go_home(placer, id)).map(|()| home)?
        };
        // Something else must usually leave to make room for it.
        if placer.state.exceeds(home, Room::Normal) && placer.rng.f32() < tuning::MAKE_ROOM_CHANCE {
            self.disturb(placer, home)?;
        }
        Some(())
    }

    /// Demotes, moves or swaps a random replica on `node`.
    fn disturb(&self, placer: &mut Placer, node: NodeId) -> Option<()> {
        let (id, replica) = pick_resident(placer, node)?;
        if replica.primary && placer.rng.f32() < tuning::DEMOTE_CHANCE {
            let heir = placer.rng.usize(..placer.state.layout.placements[id].len());
            return placer.promote(id, heir, Room::Any).then_some(());
        }
        self.send_away(placer, id, replica)
    }

    fn send_away(&self, placer: &mut Placer, id: PartitionId, replica: Replica) -> Option<()> {
        let swaps = placer.rng.f32()
            < tuning::SWAP_CHANCE * if self.goal.move_rates().is_some() { 1.0 } else { tuning::BALANCING_SWAP_FACTOR };
        let room = if swaps || placer.rng.f32() < tuning::OVERLOAD_CHANCE { Room::Any } else { Room::Normal };
        let before = placer.state.layout.placements[id].clone();
        let attempts = if placer.rng.f32() < tuning::WIDE_MOVE_CHANCE { tuning::WIDE_MOVE_ATTEMPTS } else { 1 };
        let occupied_only = self.goal == Objective::Nodes && placer.rng.f32() < tuning::OCCUPIED_CHANCE;
        let request = Request {
            leave: Some(replica.node),
            occupied_only,
            least: before.len(),
            attempts,
            ..Request::within(room)
        };
        placer.place(id, request).then_some(())?;
        if !swaps {
            return Some(());
        }
        let arrived = placer.state.layout.placements[id]
            .iter()
            .find(|new| new.origin == replica.origin && !before.contains(new))?;
        let (other, partner) = pick_resident(placer, arrived.node)?;
        shift(placer, other, partner, replica.node).or_else(|| {
            let least = placer.state.layout.placements[other].len();
            let request = Request { room: Room::Normal, leave: Some(partner.node), least, attempts: 1, ..request };
            placer.place(other, request).then_some(())
        })
    }
}

fn is_changed(placer: &Placer, id: PartitionId, replica: Replica) -> bool {
    let partition = &placer.state.problem.partitions[id];
    partition.home_of(replica) != Some(replica.node) || partition.swaps(replica)
}

fn pick_strained(placer: &mut Placer, energy: &mut Energy) -> Option<NodeId> {
    loop {
        let at = placer.rng.choice(0..energy.suspects.len())?;
        if energy.is_strained(energy.suspects[at]) {
            return Some(energy.suspects[at]);
        }
        energy.suspects.swap_remove(at);
    }
}

fn pick_resident(placer: &mut Placer, node: NodeId) -> Option<(PartitionId, Replica)> {
    let &id = placer.rng.choice(&placer.state.residents[node])?;
    Some((id, *placer.state.layout.placements[id].iter().find(|replica| replica.node == node)?))
}

/// Places a partition on nodes without room, and moves others off them until it fits.
fn push_in(placer: &mut Placer, id: PartitionId, request: Request) -> Option<()> {
    let before = placer.state.layout.placements[id].clone();
    placer.place(id, Request { room: Room::Any, ..request }).then_some(())?;
    for node in
        placer.state.layout.placements[id].clone().iter().filter(|new| !before.contains(new)).map(|new| new.node)
    {
        let mut tries = 0..tuning::MOST_EVICTIONS;
        while placer.state.exceeds(node, Room::Total) {
            let (other, _) = tries.next().and_then(|_| pick_resident(placer, node))?;
            let least = placer.state.layout.placements[other].len();
            placer.place(other, Request { leave: Some(node), least, ..request });
        }
    }
    (placer.state.coupling_excess == 0).then_some(())
}

/// Moves `replica` alone to `node`, or changes nothing.
fn shift(placer: &mut Placer, id: PartitionId, replica: Replica, node: NodeId) -> Option<()> {
    let mut placement = placer.state.layout.placements[id].clone();
    placement.iter_mut().find(|own| **own == replica)?.node = node;
    let mark = placer.state.journal.len();
    placer.state.replace(id, placement);
    let sound = placer.confirm_with_children(id, Room::Any);
    if !sound {
        placer.state.roll_back(mark);
    }
    sound.then_some(())
}

/// Places a partition afresh from where it runs today.
fn go_home(placer: &mut Placer, id: PartitionId) -> Option<()> {
    let least = placer.state.layout.placements[id].len();
    placer.state.replace(id, placer.state.problem.partitions[id].today());
    placer.place(id, Request { least, attempts: tuning::QUICK_ATTEMPTS, ..Request::within(Room::Any) }).then_some(())
}
