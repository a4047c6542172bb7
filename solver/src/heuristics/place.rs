//! Places one whole partition: keeps the replicas that can stay, and finds nodes for the rest.
//!
//! Under domain rules one replica often cannot move alone. So a failed attempt is repeated with
//! more and more of the other replicas lifted, and with some nodes passed over at random.

use fastrand::Rng;
use quorate_models::{NodeId, NodeSet, PartitionId, Placement, Problem, Replica};
use smallvec::SmallVec;

use super::quota::{Quota, Quotas};
use super::ranking::{Preference, Ranking};
use super::state::{Room, State};
use crate::deadline::Deadline;
use crate::dense::WIDE;
use crate::parameters::baselines as tuning;

/// What is asked of a new placement.
#[derive(Clone, Copy)]
pub(super) struct Request {
    pub(super) room: Room,
    /// A node that the partition must leave.
    pub(super) leave: Option<NodeId>,
    /// Whether empty nodes must remain so.
    pub(super) occupied_only: bool,
    /// The fewest replicas to accept.
    pub(super) least: usize,
    pub(super) attempts: u32,
    /// How many nodes that take a replica are compared, for the emptiest to get it.
    pub(super) choices: usize,
}

impl Request {
    pub(super) fn within(room: Room) -> Self {
        Self { room, leave: None, occupied_only: false, least: 0, attempts: tuning::ATTEMPTS, choices: 1 }
    }
}

#[derive(Clone)]
pub(super) struct Placer<'a> {
    pub(super) state: State<'a>,
    pub(super) rng: Rng,
    ranking: Ranking,
    quotas: Quotas<'a>,
    /// After this, nothing is placed.
    deadline: Deadline,
}

/// One try at one number of replicas.
struct Attempt<'a, 'b> {
    id: PartitionId,
    count: usize,
    request: Request,
    quotas: [Quota<'a>; 2],
    /// The chance that a replica is lifted, or the role changes hands, without need.
    unrest: f32,
    /// The chance that a node is passed over.
    skip_chance: f32,
    /// The placement of the affinity parent, with its primary first.
    parent: Placement,
    /// The parent's nodes, in order.
    parent_nodes: &'b [NodeId],
    /// For a wide partition, the nodes where a replica may arrive.
    arrivals: Option<&'b NodeSet>,
    used: rustc_hash::FxHashSet<NodeId>,
    /// Each quota of the service, with the replicas that its nodes can still take.
    quota_rooms: SmallVec<[(&'a quorate_models::Quota, u32); 2]>,
}

impl<'a> Placer<'a> {
    pub(super) fn new(problem: &'a Problem, preference: Preference, seed: u64, deadline: Deadline) -> Self {
        let (mut rng, state) = (Rng::with_seed(seed), State::new(problem));
        let ranking = Ranking::new(&state, preference, &mut rng);
        Self { state, rng, ranking, quotas: Quotas::default(), deadline }
    }

    /// Makes the changes so far final.
    pub(super) fn commit(&mut self) {
        self.ranking.update(&self.state);
        self.state.commit();
    }

    /// Gives partition `id` a sound placement with as many replicas as it can, or changes nothing.
    pub(super) fn place(&mut self, id: PartitionId, request: Request) -> bool {
        if self.deadline.is_past() {
            return false;
        }
        let problem = self.state.problem;
        self.ranking.update(&self.state);
        let mut parent = Placement::new();
        parent.extend(
            problem.service_of(id).affinity.iter().flat_map(|tie| &self.state.layout.placements[tie.parent]).copied(),
        );
        parent.sort_by_key(|replica| !replica.primary);
        let mut parent_nodes: SmallVec<[NodeId; 8]> = parent.iter().map(|replica| replica.node).collect();
        parent_nodes.sort_unstable();
        let arrivals = (problem.partitions[id].running.len() > WIDE).then(|| problem.arrivals(id));
        let most = if problem.service_of(id).multiple_per_node { u32::MAX } else { problem.nodes.len() as u32 };
        let mut reached = usize::MAX;
        for count in problem.counts_up_to(id, most).take_while(|&count| count as usize >= request.least) {
            if count as usize > reached.saturating_add(1) {
                continue;
            }
            reached = 0;
            let quotas = self.quotas.of(problem, id, count);
            for round in 0..request.attempts {
                let attempt = Attempt {
                    id,
                    count: count as usize,
                    request,
                    quotas: quotas.clone(),
                    unrest: tuning::MOST_UNREST * round.saturating_sub(1) as f32 / request.attempts as f32,
                    skip_chance: if round == 0 { 0.0 } else { tuning::SKIP_CHANCE },
                    parent: parent.clone(),
                    parent_nodes: &parent_nodes,
                    arrivals: arrivals.as_ref(),
                    used: Default::default(),
                    quota_rooms: problem.quotas_of(id).iter().map(|own| (own, problem.quota_limit(id, own))).collect(),
                };
                let mark = self.state.journal.len();
                if self.try_attempt(attempt) && self.confirm_with_children(id, request.room) {
                    return true;
                }
                reached = reached.max(self.state.layout.placements[id].len());
                self.state.roll_back(mark);
                if self.deadline.is_past() {
                    return false;
                }
                let has_children = || problem.children_of(id).next().is_some();
                if count == 1 && round > 0 && problem.partitions[id].running.len() <= 1 && !has_children() {
                    break;
                }
            }
        }
        false
    }

    /// Whether the changed partition `id` is sound, and its children are or can be made so.
    pub(super) fn confirm_with_children(&mut self, id: PartitionId, room: Room) -> bool {
        self.state.is_sound(id)
            && self.state.problem.children_of(id).all(|child| {
                let least = self.state.layout.placements[child].len();
                let least = least.min(self.state.problem.partitions[child].wanted as usize);
                self.state.is_sound(child)
                    || self.place(child, Request { least, attempts: tuning::QUICK_ATTEMPTS, ..Request::within(room) })
            })
    }

    /// Hands the primary role of partition `id` to its replica at `index`, or changes nothing.
    pub(super) fn promote(&mut self, id: PartitionId, index: usize, room: Room) -> bool {
        let mark = self.state.journal.len();
        let mut others = self.state.layout.placements[id].clone();
        let heir = Replica { primary: true, ..others.remove(index) };
        others.iter_mut().for_each(|replica| replica.primary = false);
        self.state.replace(id, others);
        let fits = self.state.fits(id, heir, room);
        self.state.push(id, heir);
        let done = fits && self.confirm_with_children(id, room);
        if !done {
            self.state.roll_back(mark);
        }
        done
    }

    fn try_attempt(&mut self, mut attempt: Attempt<'a, '_>) -> bool {
        let (problem, id) = (self.state.problem, attempt.id);
        let mut kept = self.choose_kept(&mut attempt);
        let mut travellers = list_travellers(problem, &attempt, &kept);
        let promoted = self.choose_primary(&attempt, &mut kept, &mut travellers);
        self.state.replace(id, kept);
        if let Some(promoted) = promoted {
            if !self.state.fits(id, promoted, attempt.request.room) {
                return false;
            }
            self.state.push(id, promoted);
        }
        // Equal travellers are refused by the same nodes, so each goes on where the last one stopped.
        for equals in travellers.chunk_by(Replica::eq) {
            let mut cursor = 0;
            for &traveller in equals {
                if attempt.count > WIDE && self.deadline.is_past() {
                    return false;
                }
                let Some(replica) = self.find_node(&attempt, traveller, &mut cursor) else { return false };
                attempt.take(replica.node);
                self.state.push(id, replica);
            }
        }
        true
    }

    fn choose_kept(&mut self, attempt: &mut Attempt) -> Placement {
        let (problem, id) = (self.state.problem, attempt.id);
        let partition = &problem.partitions[id];
        let is_home = |replica: Replica| partition.home_of(replica) == Some(replica.node);
        let is_pinned = |replica: Replica| {
            replica.origin.is_some_and(|origin| problem.must_stay(id, &partition.running[origin as usize]))
        };
        let mut present = self.state.layout.placements[id].clone();
        self.rng.shuffle(&mut present);
        present.sort_by_key(|&replica| (!is_pinned(replica), !replica.primary, !is_home(replica)));
        let mut new_left = attempt.count.saturating_sub(partition.kept as usize);
        let mut kept = Placement::new();
        for replica in present {
            let may_be_there = !is_home(replica) || problem.may_stay(id, replica.node);
            let has_place = kept.len() < attempt.count && (replica.origin.is_some() || new_left > 0);
            let wanted = may_be_there && attempt.admits(problem, replica.node) && self.rng.f32() >= attempt.unrest;
            if is_pinned(replica) || (has_place && wanted) {
                new_left -= usize::from(replica.origin.is_none());
                attempt.take(replica.node);
                kept.push(replica);
            }
        }
        kept
    }

    /// Gives out the role. A kept replica that gains it is taken out and returned, as it may not fit.
    fn choose_primary(
        &mut self,
        attempt: &Attempt,
        kept: &mut Placement,
        travellers: &mut Placement,
    ) -> Option<Replica> {
        let (problem, id) = (self.state.problem, attempt.id);
        let service = problem.service_of(id);
        if !service.stateful {
            return None;
        }
        let aligned_on = attempt.parent.first().filter(|_| service.affinity.is_some_and(|tie| tie.aligned));
        let may_lead = |replica: &Replica| {
            problem.may_take_role(id, Replica { primary: true, ..*replica })
                && aligned_on.is_none_or(|parent| parent.node == replica.node)
        };
        let today = problem.partitions[id].primary;
        let heir = if self.rng.f32() < attempt.unrest {
            self.rng.choice(0..kept.len()).filter(|&index| may_lead(&kept[index]))
        } else if kept.iter().any(|replica| replica.primary && may_lead(replica)) {
            return None;
        } else if today.is_some() && travellers.first().map(|first| first.origin) == Some(today) && aligned_on.is_none()
        {
            None
        } else {
            kept.iter().position(may_lead)
        };
        kept.iter_mut().for_each(|replica| replica.primary = false);
        if let (None, Some(first)) = (heir, travellers.first_mut()) {
            first.primary = true;
        }
        heir.map(|index| Replica { primary: true, ..kept.remove(index) })
    }

    /// Tries the traveller's home, its parent's nodes, and then the nodes in order from `cursor` on.
    fn find_node(&mut self, attempt: &Attempt, traveller: Replica, cursor: &mut usize) -> Option<Replica> {
        let (problem, id) = (self.state.problem, attempt.id);
        let home = problem.partitions[id].home_of(traveller);
        let Self { state, rng, ranking: Ranking { order, preference, .. }, .. } = self;
        let start = if *preference == Preference::Random && attempt.count < tuning::FEW_REPLICAS {
            rng.usize(..=order.len())
        } else {
            0
        };
        let may_arrive =
            |node: NodeId| attempt.arrivals.map_or_else(|| problem.may_arrive(id, node), |nodes| nodes[node.index()]);
        let mut takes = |node: NodeId| {
            let replica = Replica { node, ..traveller };
            let takes = attempt.admits(problem, node)
                && if home == Some(node) { problem.may_stay(id, node) } else { may_arrive(node) }
                && !(attempt.request.occupied_only && state.residents[node].is_empty())
                && problem.may_take_role(id, replica)
                && state.fits(id, replica, attempt.request.room)
                && rng.f32() >= attempt.skip_chance;
            takes.then_some(replica)
        };
        let near = attempt.parent.iter().map(|replica| replica.node);
        if let Some(replica) = near.chain(home).find_map(&mut takes) {
            return Some(replica);
        }
        let (before, after) = order.split_at(start);
        let nodes = after.iter().chain(before).enumerate().skip(*cursor);
        let found: SmallVec<[_; 4]> =
            nodes.filter_map(|(at, &node)| Some((at, takes(node)?))).take(attempt.request.choices).collect();
        *cursor = if start == 0 { found.first()?.0 } else { 0 };
        let fullness = |replica: &Replica| state.fullness(replica.node);
        found.into_iter().map(|(_, replica)| replica).min_by(|a, b| fullness(a).total_cmp(&fullness(b)))
    }
}

/// The replicas that still need a node: running ones that may move, today's primary first, then new ones.
fn list_travellers(problem: &Problem, attempt: &Attempt, kept: &Placement) -> Placement {
    let partition = &problem.partitions[attempt.id];
    let mut lifted = vec![true; partition.running.len()];
    kept.iter().filter_map(|replica| replica.origin).for_each(|origin| lifted[origin as usize] = false);
    let mut origins: Vec<u32> = (0..partition.running.len() as u32)
        .filter(|&origin| lifted[origin as usize] && problem.is_movable(attempt.id, Some(origin)))
        .collect();
    origins.sort_by_key(|&origin| Some(origin) != partition.primary);
    let survivors = lifted.iter().filter(|&&lifted| !lifted).count();
    origins.truncate((partition.kept as usize).saturating_sub(survivors));
    let origins = origins.into_iter().map(Some).chain(std::iter::repeat(None));
    let nowhere = |origin| Replica { node: NodeId(0), origin, primary: false };
    origins.take(attempt.count.saturating_sub(kept.len())).map(nowhere).collect()
}

impl Attempt<'_, '_> {
    fn admits(&self, problem: &Problem, node: NodeId) -> bool {
        let service = problem.service_of(self.id);
        let is_free = self.parent.is_empty() || service.affinity.is_some_and(|tie| tie.child_may_exceed);
        self.request.leave != Some(node)
            && self.quotas.iter().all(|quota| quota.admits(node))
            && self.quota_rooms.iter().all(|&(quota, room)| room > 0 || !quota.limits(node))
            && (service.multiple_per_node || !self.used.contains(&node))
            && (is_free || self.parent_nodes.binary_search(&node).is_ok())
    }

    fn take(&mut self, node: NodeId) {
        self.quotas.iter_mut().for_each(|quota| quota.add(node));
        self.used.insert(node);
        self.quota_rooms.iter_mut().for_each(|(quota, room)| *room = room.saturating_sub(quota.limits(node).into()));
    }
}
