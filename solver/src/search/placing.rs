//! Places the replicas of one partition: greedily where that works, and by flow where it does not.

use std::collections::VecDeque;

use quorate_models::{LoadId, NodeId, PartitionId, Placement, Replica, RoleLoads, Rule, check_partition};
use smallvec::SmallVec;

use super::state::State;
use crate::dense::WIDE;
use crate::dense::flow::{self, Candidate};
use crate::dense::slots::{NOWHERE, SlotId};

/// Flow prices are whole numbers; this many make one unit of energy.
const PRICE_SCALE: f64 = 256.0;
/// The greedy placer takes the emptiest of this many nodes with room.
const CHOICES: usize = 4;
/// Beyond this many cells, a flow for the search looks at a sample of them.
const SAMPLED_CELLS: usize = 48;

/// Whether a node is among those that a replica should try first.
pub(crate) type Preference<'a> = &'a dyn Fn(SlotId, NodeId) -> bool;

impl State<'_> {
    pub(crate) fn is_legal(&mut self, partition: PartitionId, replicas: &[Replica]) -> bool {
        let mut violations = Vec::new();
        check_partition(self.dense.problem, partition, replicas, &mut violations);
        self.work += 10 * replicas.len() as u64;
        violations.is_empty()
    }

    /// Finds a node for each of the `pending` replicas of `partition`, which are nowhere and have their roles.
    /// Returns whether the partition is then legal with `count` replicas.
    pub(crate) fn place_greedily(
        &mut self,
        partition: PartitionId,
        count: u32,
        pending: &[SlotId],
        prefers: Preference,
    ) -> bool {
        let dense = self.dense;
        let shape = self.domain_limits_at(partition, count).clone();
        let mut filled = std::mem::take(&mut self.domain_counts);
        let tally = |filled: &mut [Vec<u32>; 2], node: NodeId, by: i32| {
            for &level in &shape.levels {
                let held = &mut filled[dense.levels[level]][dense.path(node)[level]];
                *held = held.wrapping_add_signed(by);
            }
        };
        self.placed(partition).for_each(|id| tally(&mut filled, self.slots[id].node, 1));
        let company = self.slots[self.slots_of(partition)]
            .first()
            .filter(|slot| slot.coupled)
            .and_then(|_| self.companions(partition))
            .map(sorted);
        let batch = self.open_batch(pending.len());
        let is_placed = pending.iter().all(|&id| {
            if pending.len() > WIDE && self.shared.is_over() {
                return false;
            }
            // Lower is better: a domain that still lacks its least count comes first.
            let rank = |node: NodeId| {
                shape.levels.iter().try_fold(0, |rank, &level| {
                    let (tree, domain) = (dense.levels[level], dense.path(node)[level]);
                    let (held, range) = (filled[tree][domain], shape.range(dense.problem, tree, domain));
                    (held < range.high).then_some(rank + u32::from(range.low > 0 && held >= range.low))
                })
            };
            let is_preferred = |node: NodeId| {
                company.as_ref().map_or_else(|| prefers(id, node), |company| company.binary_search(&node).is_ok())
            };
            let preferred = self.roomy_node(id, |node| is_preferred(node).then(|| rank(node)).flatten());
            let Some(node) = preferred.or_else(|| self.roomy_node(id, rank)) else { return false };
            self.put(id, node, self.slots[id].primary);
            tally(&mut filled, node, 1);
            true
        });
        self.close_batch(batch);
        self.placed(partition).for_each(|id| tally(&mut filled, self.slots[id].node, -1));
        self.domain_counts = filled;
        is_placed && self.counts[partition] == count && self.is_legal(partition, &self.placement(partition))
    }

    /// A node for a replica that is nowhere: one with room if any is found, and of a low `rank`.
    fn roomy_node(&mut self, id: SlotId, rank: impl Fn(NodeId) -> Option<u32>) -> Option<NodeId> {
        let (dense, slot) = (self.dense, self.slots[id]);
        let nodes = dense.problem.nodes.len();
        let (start, stride) = (self.rng.usize(..nodes.max(1)), coprime_stride(nodes, &mut self.rng));
        let (mut best, mut with_room, mut allowed) = (None, 0, 0);
        // A cluster that is full everywhere is not worth a whole scan for each replica.
        let patience = if self.failed_scans > 16 { 32 } else { usize::MAX };
        let mut node = start;
        for _ in 0..nodes {
            node = if node + stride >= nodes { node + stride - nodes } else { node + stride };
            let node = NodeId::new(node);
            self.work += 1;
            let Some(rank) = (node != slot.home && self.may_hold(id, node)).then(|| rank(node)).flatten() else {
                continue;
            };
            let penalty_delta = self.penalty_delta(node, slot.load(), dense.no_load)
                + self.objective_weight * (self.move_cost(&slot, node) - slot.move_cost);
            let score = (penalty_delta, rank, self.crowding(node, slot.load()));
            if best.is_none_or(|(least, _)| score < least) {
                best = Some((score, node));
            }
            self.work += 3;
            with_room += usize::from(penalty_delta <= 0.0);
            allowed += 1;
            if with_room == CHOICES || allowed == patience {
                break;
            }
        }
        self.failed_scans = if with_room == 0 { self.failed_scans + 1 } else { self.failed_scans * 3 / 4 };
        best.map(|(_, node)| node)
    }

    /// Orders nodes by how little room they would have left, then by how many replicas they hold.
    fn crowding(&self, node: NodeId, load: LoadId) -> (f64, usize) {
        let dimensions = self.excess[self.lanes(node)].as_flattened().iter().zip(self.dense.load(load).as_flattened());
        let left =
            dimensions.zip(self.dense.units.as_flattened()).map(|((excess, amount), unit)| (excess + amount) / unit);
        (left.fold(-1e6, f64::max), self.residents[node].len())
    }

    /// Places `partition` again with `count` replicas, at the least energy that a sample of nodes offers,
    /// favouring `company`. Returns the change in energy, or `None` with nothing changed.
    pub(crate) fn place_by_flow(
        &mut self,
        partition: PartitionId,
        count: u32,
        company: Option<&[NodeId]>,
    ) -> Option<f64> {
        let mark = self.mark();
        let former: Vec<NodeId> = self.placed(partition).map(|id| self.slots[id].node).collect();
        let change = self.assign(partition, &[]);
        let mut nodes = self.sample_nodes_by_cell(partition, count, SAMPLED_CELLS + 4 * count as usize);
        nodes.extend(former.iter().chain(company.unwrap_or_default()));
        nodes.sort_unstable();
        nodes.dedup();
        let mut seats = self.candidates(partition, count, &nodes);
        seats.retain(|seat| seat.required || self.open[seat.node.index()]);
        let (own, first) = (&self.dense.problem.partitions[partition], self.slots_of(partition).start);
        let keeping = self.objective_weight * self.slots[first].move_cost + 0.01;
        let company = company.map(|nodes| sorted(nodes.into()));
        for seat in &mut seats {
            let load = own.loads(seat.origin).of(seat.origin.is_some() && seat.origin == own.primary);
            let penalty_delta = self.penalty_delta(seat.node, load, self.dense.no_load) * (0.5 + self.rng.f64());
            let stranger = company.as_ref().is_some_and(|company| company.binary_search(&seat.node).is_err());
            let price = penalty_delta - if seat.origin.is_some() { keeping } else { 0.0 }
                + if stranger { 1e6 + 4.0 * keeping } else { 0.0 };
            seat.price = (price * PRICE_SCALE + 2.0 * self.rng.f64()) as i64;
        }
        match self.choose_by_flow(partition, count, &seats).and_then(|chosen| self.build_placement(partition, &chosen))
        {
            Some(replicas) => Some(change + self.assign(partition, &replicas)),
            None => {
                self.undo(mark);
                None
            }
        }
    }

    /// From each of up to `cells` cells, as many open nodes as a placement could use there, roomy ones first.
    pub(crate) fn sample_nodes_by_cell(&mut self, partition: PartitionId, count: u32, cells: usize) -> Vec<NodeId> {
        let dense = self.dense;
        let shape = self.domain_limits_at(partition, count).clone();
        let load = dense.problem.partitions[partition].fresh.secondary;
        let (first, stride) =
            (self.rng.usize(..dense.cells.len().max(1)), coprime_stride(dense.cells.len(), &mut self.rng));
        let (loads, mut nodes) = (self.loads_of(partition), Vec::new());
        for cell in
            (0..dense.cells.len().min(cells)).map(|step| &dense.cells[(first + step * stride) % dense.cells.len()])
        {
            let high =
                |&level: &usize| shape.range(dense.problem, dense.levels[level], dense.path(cell[0])[level]).high;
            let most = shape.levels.iter().map(high).fold(count, u32::min) as usize;
            let (before, after) = cell.split_at(self.rng.usize(..cell.len()));
            let usable = after
                .iter()
                .chain(before)
                .filter(|node| self.open[node.index()] && self.may_take(partition, &loads, **node));
            let start = nodes.len();
            nodes.extend(usable.take(most + 2));
            nodes[start..].sort_by(|&a, &b| {
                self.penalty_delta(a, load, dense.no_load).total_cmp(&self.penalty_delta(b, load, dense.no_load))
            });
            nodes.truncate(start + most);
            self.work += 8;
        }
        nodes
    }

    /// The loads that the replicas of `partition` have.
    fn loads_of(&self, partition: PartitionId) -> SmallVec<[RoleLoads; 8]> {
        let mut loads: SmallVec<_> = self.slots[self.slots_of(partition)].iter().map(|slot| slot.loads).collect();
        loads.dedup();
        loads
    }

    /// Whether a replica of `partition` may arrive on `node`, and could fit there alone with one of its `loads`.
    fn may_take(&self, partition: PartitionId, loads: &[RoleLoads], node: NodeId) -> bool {
        self.dense.may_arrive(partition, node) && self.dense.may_fit(loads.iter().copied(), node)
    }

    /// A seat, at no price, for each replica that may stay and on each of `nodes` that may take one.
    pub(crate) fn candidates(&self, partition: PartitionId, count: u32, nodes: &[NodeId]) -> Vec<Candidate> {
        let problem = self.dense.problem;
        let room = if problem.service_of(partition).multiple_per_node { count } else { 1 };
        let homes = (0..)
            .zip(&problem.partitions[partition].running)
            .filter(|(_, running)| problem.may_stay(partition, running.node));
        let homes = homes.filter(|(_, running)| {
            problem.must_stay(partition, running.node) || self.dense.may_fit([running.loads], running.node)
        });
        let stays = homes.map(|(origin, running)| Candidate {
            node: running.node,
            origin: Some(origin),
            room: 1,
            required: problem.must_stay(partition, running.node),
            price: 0,
        });
        let loads = self.loads_of(partition);
        let arrivals = nodes.iter().filter(|&&node| self.may_take(partition, &loads, node));
        stays.chain(arrivals.map(|&node| Candidate { node, origin: None, room, required: false, price: 0 })).collect()
    }

    pub(crate) fn choose_by_flow(
        &mut self,
        partition: PartitionId,
        count: u32,
        seats: &[Candidate],
    ) -> Option<Vec<Candidate>> {
        self.work += (seats.len() * (8 + 2 * WIDE.min(count as usize))) as u64;
        let shape = self.domain_limits_at(partition, count).clone();
        flow::choose(self.dense.problem, partition, &shape, seats, &|| self.shared.is_over())
    }

    /// Decides which replica takes each of the `chosen` seats, and which is the primary.
    pub(crate) fn build_placement(&mut self, partition: PartitionId, chosen: &[Candidate]) -> Option<Placement> {
        let (problem, dense) = (self.dense.problem, self.dense);
        let own = &problem.partitions[partition];
        let mut replicas: Placement =
            chosen.iter().map(|seat| Replica { node: seat.node, origin: seat.origin, primary: false }).collect();
        let mut movers: Vec<u32> = (0..own.running.len() as u32).collect();
        chosen.iter().filter_map(|seat| seat.origin).for_each(|origin| movers[origin as usize] = u32::MAX);
        movers.retain(|&origin| origin != u32::MAX && problem.may_move(partition, own.running[origin as usize].node));
        self.rng.shuffle(&mut movers);
        movers.sort_by_key(|&origin| Some(origin) != own.primary);
        let mut free: VecDeque<usize> = (0..replicas.len()).filter(|&seat| replicas[seat].origin.is_none()).collect();
        for origin in movers {
            let (home, leads) = (own.running[origin as usize].node, Some(origin) == own.primary);
            let price = |node: NodeId| {
                let penalty_delta = self.penalty_delta(node, own.loads(Some(origin)).of(leads), dense.no_load);
                (
                    !problem.pool_of(partition).primary[node.index()],
                    problem.move_cost(partition, home, node),
                    penalty_delta,
                )
            };
            // In a wide partition, only the primary gets to look at every seat.
            let offers = (0..free.len()).take(if leads { usize::MAX } else { WIDE });
            let offers = offers.map(|place| (price(replicas[free[place]].node), place));
            let cheapest = offers.min_by(|a, b| a.0.partial_cmp(&b.0).expect("strains are numbers"));
            let Some(seat) = cheapest.and_then(|(_, place)| free.remove(place)) else { break };
            replicas[seat].origin = Some(origin);
        }
        if problem.service_of(partition).stateful && !replicas.is_empty() {
            let price = |replica: &Replica| {
                let (loads, swaps) = (own.loads(replica.origin), own.swaps(Replica { primary: true, ..*replica }));
                let penalty_delta = self.penalty_with(replica.node, loads.primary, dense.no_load)
                    - self.penalty_with(replica.node, loads.secondary, dense.no_load);
                let is_bound = !problem.may_take_role(partition, *replica);
                (
                    !is_bound,
                    penalty_delta + if swaps { self.objective_weight * problem.swap_cost.0 as f64 + 1e-9 } else { 0.0 },
                )
            };
            let able = replicas
                .iter_mut()
                .filter(|replica| problem.may_take_role(partition, Replica { primary: true, ..**replica }));
            able.min_by(|a, b| price(a).partial_cmp(&price(b)).expect("strains are numbers"))?.primary = true;
        }
        self.is_legal(partition, &replicas).then_some(replicas)
    }

    /// Whether replicas on the `chosen` seats keep the domain rules. A flow cannot see a domain without seats.
    pub(crate) fn keeps_domain_rules(&self, partition: PartitionId, chosen: &[Candidate]) -> bool {
        let replicas: Placement =
            chosen.iter().map(|seat| Replica { node: seat.node, origin: seat.origin, primary: false }).collect();
        let mut violations = Vec::new();
        check_partition(self.dense.problem, partition, &replicas, &mut violations);
        violations.iter().all(|violation| !matches!(violation.rule, Rule::FaultDomain | Rule::UpgradeDomain))
    }

    /// Takes a replica off its node and keeps its role, ready for [`State::complete`].
    pub(crate) fn unplace(&mut self, id: SlotId) {
        self.put(id, NOWHERE, self.slots[id].primary);
    }
}

fn sorted(mut nodes: SmallVec<[NodeId; 16]>) -> SmallVec<[NodeId; 16]> {
    nodes.sort_unstable();
    nodes
}

/// A random step that visits each of `length` positions once.
fn coprime_stride(length: usize, rng: &mut fastrand::Rng) -> usize {
    let strides = std::iter::repeat_with(|| rng.usize(1..length.max(2)));
    strides
        .into_iter()
        .find(|&stride| crate::numbers::gcd(stride as u64, length as u64) == 1 || length == 0)
        .expect("1 is coprime")
}
