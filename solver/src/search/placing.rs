//! Places all the replicas of one partition at once, by [min-cost flow](crate::dense::flow) over a sample of nodes.
//!
//! The flow chooses the nodes, or a [search](quorate_proof::choose_seats) where the flow's break a quota.
//! Which replica goes to which of them, and which is the primary, is then chosen greedily.

use std::collections::VecDeque;

use quorate_models::{NodeId, PartitionId, Placement, Problem, Quota, Replica, RoleLoads, Tree, check_partition};
use quorate_proof::choose_seats;
use smallvec::SmallVec;

use super::greedy::coprime_stride;
use super::state::State;
use crate::dense::WIDE;
use crate::dense::flow::{self, Candidate};
use crate::parameters::{placement as tuning, work};
use crate::rules::interface::Nodes;

impl State<'_> {
    /// Whether `replicas` keep the rules of `partition` alone.
    pub(crate) fn is_legal(&mut self, partition: PartitionId, replicas: &[Replica]) -> bool {
        let mut violations = Vec::new();
        check_partition(self.dense.problem, partition, replicas, &mut violations);
        self.work += work::CHECK_PER_REPLICA * replicas.len() as u64;
        violations.is_empty()
    }

    /// Places `partition` again with `count` replicas, at about the least penalised cost that a sample of nodes allows,
    /// and on the `wanted` nodes if it can. Returns the change in penalised cost, or `None` with nothing changed.
    pub(crate) fn place_by_flow(
        &mut self,
        partition: PartitionId,
        count: u32,
        wanted: Option<&[NodeId]>,
    ) -> Option<f64> {
        let mark = self.mark();
        let former: Vec<NodeId> = self.view().nodes_of(partition).collect();
        let change = self.assign(partition, &[]);
        let cells = tuning::SAMPLED_CELLS + tuning::CELLS_PER_REPLICA * count as usize;
        let mut nodes = self.sample_nodes_by_cell(partition, count, cells);
        nodes.extend(former.iter().chain(wanted.unwrap_or_default()));
        nodes.sort_unstable();
        nodes.dedup();
        let mut candidates = self.candidates(partition, count, &nodes);
        candidates.retain(|candidate| candidate.required || self.open[candidate.node.index()]);
        self.set_costs(partition, &mut candidates, wanted);
        let chosen = self.choose(partition, count, &candidates);
        match chosen.and_then(|chosen| self.build_placement(partition, &chosen)) {
            Some(replicas) => Some(change + self.assign(partition, &replicas)),
            None => {
                self.undo(mark);
                None
            }
        }
    }

    /// Gives each candidate its penalised cost, with noise so that repeated calls differ.
    fn set_costs(&mut self, partition: PartitionId, candidates: &mut [Candidate], wanted: Option<&[NodeId]>) {
        let (own, first) = (&self.dense.problem.partitions[partition], self.slots_of(partition).start);
        let saving_of =
            |state: &Self, slot: usize| state.objective_weight * state.slots[slot].move_cost + tuning::STAY_BONUS;
        let dearest = self.slots_of(partition).map(|slot| saving_of(self, slot)).fold(0.0, f64::max);
        let mut wanted = wanted.map(Nodes::from);
        wanted.iter_mut().for_each(|nodes| nodes.sort_unstable());
        for Candidate { node, origin, cost, .. } in candidates {
            let load = own.loads(*origin).of(origin.is_some() && *origin == own.primary);
            let noise = tuning::LEAST_PENALTY_FACTOR + self.rng.f64();
            let is_unwanted = wanted.as_ref().is_some_and(|wanted| wanted.binary_search(node).is_err())
                || self.coupling_objects(partition, load, *node);
            let penalised = self.penalty_delta(*node, load, self.dense.no_load) * noise
                - origin.map_or(0.0, |origin| saving_of(self, first + origin as usize))
                + if is_unwanted { tuning::UNWANTED_NODE_COST + tuning::UNWANTED_NODE_MOVES * dearest } else { 0.0 };
            *cost = (penalised * tuning::FLOW_COST_SCALE + tuning::FLOW_COST_NOISE * self.rng.f64()) as i64;
        }
    }

    /// From each of up to `cells` cells, as many open nodes as a placement could use there, preferably with room.
    pub(super) fn sample_nodes_by_cell(&mut self, partition: PartitionId, count: u32, cells: usize) -> Vec<NodeId> {
        let (dense, all) = (self.dense, &self.dense.cells);
        let limits = self.domain_limits_at(partition, count).clone();
        let load = dense.problem.partitions[partition].fresh.secondary;
        let (first, stride) = (self.rng.usize(..all.len().max(1)), coprime_stride(all.len(), &mut self.rng));
        let (loads, mut nodes) = (self.loads_of(partition), Vec::new());
        let has_quotas = !dense.problem.quotas_of(partition).is_empty();
        for cell in (0..all.len().min(cells)).map(|step| &all[(first + step * stride) % all.len()]) {
            let high =
                |&level: &usize| limits.range(dense.problem, dense.levels[level], dense.path(cell[0])[level]).high;
            let most = limits.levels.iter().map(high).fold(count, u32::min) as usize;
            let (before, after) = cell.split_at(self.rng.usize(..cell.len()));
            let is_usable = |node: &&NodeId| self.open[node.index()] && self.may_take(partition, &loads, **node);
            let start = nodes.len();
            // Quotas tell the nodes of a cell apart, so the sample has enough of each sort.
            let looked_at = most + tuning::SPARE_NODES_PER_CELL;
            let usable = after.iter().chain(before).filter(is_usable).copied();
            let sampled = usable.filter(first_of_each_sort(dense.problem, partition, looked_at));
            nodes.extend(sampled.take(if has_quotas { usize::MAX } else { looked_at }));
            let objects = |node| self.coupling_objects(partition, load, node);
            let penalty = |node| self.penalty_delta(node, load, dense.no_load);
            nodes[start..].sort_by(|&a, &b| objects(a).cmp(&objects(b)).then(penalty(a).total_cmp(&penalty(b))));
            if has_quotas {
                let sorted = nodes.split_off(start).into_iter();
                nodes.extend(sorted.filter(first_of_each_sort(dense.problem, partition, most)));
            } else {
                nodes.truncate(start + most);
            }
            self.work += work::CELL_SAMPLE;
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

    /// A candidate at no cost for each replica that may stay, and for each of `nodes` that may take an arrival.
    pub(super) fn candidates(&self, partition: PartitionId, count: u32, nodes: &[NodeId]) -> Vec<Candidate> {
        let problem = self.dense.problem;
        let stays = (0..).zip(&problem.partitions[partition].running).filter_map(|(origin, running)| {
            let (node, required) = (running.node, problem.must_stay(partition, running));
            let may_stay = problem.may_stay(partition, node) && (required || self.dense.may_fit([running.loads], node));
            may_stay.then_some(Candidate { node, origin: Some(origin), capacity: 1, required, cost: 0 })
        });
        let (loads, capacity) =
            (self.loads_of(partition), if problem.service_of(partition).multiple_per_node { count } else { 1 });
        let arrivals = nodes.iter().filter(|&&node| self.may_take(partition, &loads, node));
        stays
            .chain(arrivals.map(|&node| Candidate { node, origin: None, capacity, required: false, cost: 0 }))
            .collect()
    }

    /// About the cheapest `count` of `candidates` within the domain limits and the quotas, if any are found.
    pub(super) fn choose(
        &mut self,
        partition: PartitionId,
        count: u32,
        candidates: &[Candidate],
    ) -> Option<Vec<Candidate>> {
        let chosen = self.choose_by_flow(partition, count, candidates)?;
        if self.keeps_quotas(partition, &chosen) {
            return Some(chosen);
        }
        self.choose_by_search(partition, count, candidates, |candidate| candidate.cost, tuning::SEATING_EFFORT).0
    }

    /// The cheapest `count` of `candidates` that are found within the domain limits and the quotas, and a bound on the
    /// `cost` of any such choice. That is `None` if there is proved to be none.
    pub(super) fn choose_by_search(
        &mut self,
        partition: PartitionId,
        count: u32,
        candidates: &[Candidate],
        cost: fn(&Candidate) -> i64,
        effort: u64,
    ) -> (Option<Vec<Candidate>>, Option<i64>) {
        let seats = Vec::from_iter(candidates.iter().map(|each| (each.seat(), flow::clamp_cost(cost(each)))));
        let shared = self.shared;
        let seating = choose_seats(self.dense.problem, partition, count, &seats, effort, &|| shared.is_over());
        self.work += seating.work;
        (seating.chosen.map(|chosen| chosen.into_iter().map(|position| candidates[position]).collect()), seating.least)
    }

    /// Whether replicas on the `chosen` candidates keep the quotas.
    pub(super) fn keeps_quotas(&self, partition: PartitionId, chosen: &[Candidate]) -> bool {
        let problem = self.dense.problem;
        let keeps =
            |quota: &Quota| quota.held(chosen.iter().map(|each| each.node)) <= problem.quota_limit(partition, quota);
        problem.quotas_of(partition).iter().all(keeps)
    }

    /// The cheapest `count` of `candidates` within the domain limits; see [`flow::choose`].
    pub(super) fn choose_by_flow(
        &mut self,
        partition: PartitionId,
        count: u32,
        candidates: &[Candidate],
    ) -> Option<Vec<Candidate>> {
        let paths = WIDE.min(count as usize) as u64;
        self.work += candidates.len() as u64 * (work::FLOW_PER_CANDIDATE + work::PATH_PER_CANDIDATE * paths);
        let limits = self.domain_limits_at(partition, count).clone();
        flow::choose(self.dense.problem, &limits, candidates, &|| self.shared.is_over())
    }

    /// Turns the `chosen` candidates into a legal placement, if the greedy choice of movers and primary gives one.
    pub(super) fn build_placement(&mut self, partition: PartitionId, chosen: &[Candidate]) -> Option<Placement> {
        let mut replicas: Placement = chosen.iter().map(Candidate::secondary).collect();
        self.match_movers(partition, &mut replicas);
        if self.dense.problem.service_of(partition).stateful && !replicas.is_empty() {
            let primary = self.cheapest_primary(partition, &replicas)?;
            replicas[primary].primary = true;
        }
        self.is_legal(partition, &replicas).then_some(replicas)
    }

    /// Makes each running replica that does not stay the origin of the arrival that suits it best, the primary first.
    fn match_movers(&mut self, partition: PartitionId, replicas: &mut [Replica]) {
        const STAYS: u32 = u32::MAX;
        let (problem, own) = (self.dense.problem, &self.dense.problem.partitions[partition]);
        let mut movers: Vec<u32> = (0..own.running.len() as u32).collect();
        replicas.iter().filter_map(|replica| replica.origin).for_each(|origin| movers[origin as usize] = STAYS);
        movers.retain(|&origin| origin != STAYS && problem.is_movable(partition, Some(origin)));
        self.rng.shuffle(&mut movers);
        // Where some are surplus, those at the end are dropped, and so the dearest need not move.
        movers.sort_by_key(|&origin| (own.price(Some(origin)), Some(origin) != own.primary));
        movers.truncate(replicas.iter().filter(|replica| replica.origin.is_none()).count());
        movers.sort_by_key(|&origin| Some(origin) != own.primary);
        let mut free: VecDeque<usize> = (0..replicas.len()).filter(|&index| replicas[index].origin.is_none()).collect();
        for origin in movers {
            let (home, is_primary) = (own.running[origin as usize].node, Some(origin) == own.primary);
            let score = |node: NodeId| {
                let penalty = self.penalty_delta(node, own.loads(Some(origin)).of(is_primary), self.dense.no_load);
                let cost = problem.move_cost(partition, Some(origin), home, node);
                (!problem.may_lead_on(partition, node), cost, penalty)
            };
            // In a wide partition, only the primary gets to look at every arrival.
            let positions = (0..free.len()).take(if is_primary { usize::MAX } else { WIDE });
            let scores = positions.map(|position| (score(replicas[free[position]].node), position));
            let best = scores.min_by(|a, b| a.0.partial_cmp(&b.0).expect("penalties are numbers"));
            let Some(index) = best.and_then(|(_, position)| free.remove(position)) else { break };
            replicas[index].origin = Some(origin);
        }
    }

    /// The index of the replica that cannot be a secondary, or else of the one that costs least as the primary.
    fn cheapest_primary(&self, partition: PartitionId, secondaries: &[Replica]) -> Option<usize> {
        let (dense, problem) = (self.dense, self.dense.problem);
        let own = &problem.partitions[partition];
        let swap_cost = self.objective_weight * self.move_weights.per_swap + tuning::SWAP_TIE_BREAK;
        let scores = secondaries.iter().enumerate().filter_map(|(index, &secondary)| {
            let (primary, loads) = (Replica { primary: true, ..secondary }, own.loads(secondary.origin));
            problem.may_take_role(partition, primary).then(|| {
                let penalty = self.penalty_with(primary.node, loads.primary, dense.no_load)
                    - self.penalty_with(primary.node, loads.secondary, dense.no_load);
                let cost = penalty + if own.swaps(primary) { swap_cost } else { 0.0 };
                ((problem.may_take_role(partition, secondary), cost), index)
            })
        });
        scores.min_by(|a, b| a.0.partial_cmp(&b.0).expect("penalties are numbers")).map(|(_, index)| index)
    }

    /// Whether replicas on the `chosen` candidates keep the domain limits. A flow cannot see a domain without candidates.
    pub(super) fn keeps_domain_limits(&self, partition: PartitionId, chosen: &[Candidate]) -> bool {
        let (problem, replicas) = (self.dense.problem, chosen.iter().map(Candidate::secondary).collect::<Placement>());
        // The rule itself is quicker to ask, but where it is narrower than the limits another flow might keep it.
        Tree::BOTH.into_iter().all(|tree| match problem.domain_shares(partition, tree).is_loose() {
            true => problem.outside_limits(partition, tree, &replicas).is_none(),
            false => problem.keeps_domain_rule(partition, tree, &replicas),
        })
    }
}

/// A filter that passes the first `most` nodes of each sort that the quotas of `partition` tell apart.
fn first_of_each_sort(problem: &Problem, partition: PartitionId, most: usize) -> impl FnMut(&NodeId) -> bool {
    let mut passed = SmallVec::<[(u64, usize); 4]>::new();
    move |&node| {
        let marks = problem.quota_marks(partition, node);
        let position = passed.iter().position(|&(own, _)| own == marks).unwrap_or_else(|| {
            passed.push((marks, 0));
            passed.len() - 1
        });
        passed[position].1 += 1;
        passed[position].1 <= most
    }
}
