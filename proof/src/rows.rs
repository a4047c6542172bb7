//! The linking rows of the pattern relaxation, with limits that are worked out from the problem.
//!
//! A layout is one decision for each running replica, and at most one arrival of a partition on each node. Every legal
//! layout keeps each row, so a row that does not hold for the problem is refused.

use quorate_models::{DomainId, LoadId, MovePrice, NodeId, Objective, PartitionId, Problem, Replica, Target, Tree};
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

use super::alone::homes;
use super::{Row, Scope, Stop, seats};

/// Replicas of one partition that are interchangeable as arrivals.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct ArrivalClass {
    pub(super) load: LoadId,
    pub(super) primary: bool,
    /// Where they come from, if leaving a cluster costs extra.
    cluster: Option<DomainId>,
}

/// What a node's pattern does with one replica.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Decision {
    Stay { primary: bool },
    Leave { primary: bool, class: ArrivalClass, very_high: bool },
    Drop,
    Arrive(ArrivalClass),
}

impl Decision {
    /// Whether a running replica ends as the primary.
    pub(super) fn leads(self) -> bool {
        matches!(self, Self::Stay { primary: true } | Self::Leave { primary: true, .. })
    }
}

/// The decisions' coefficients in `row` add up to at most `limit`.
pub(super) struct LinkingRow {
    pub(super) partition: PartitionId,
    /// The partitions whose decisions count.
    pub(super) members: SmallVec<[PartitionId; 2]>,
    row: Row,
    pub(super) limit: i64,
    /// The class, if the row is about arrivals.
    pub(super) class: Option<ArrivalClass>,
}

/// The rows of a price tree, with limits worked out from the problem.
pub struct Rows<'a> {
    pub(super) scope: &'a Scope<'a>,
    /// What is being bounded.
    pub(super) objective: Objective,
    pub(super) linking: Vec<LinkingRow>,
    /// Whether each partition's primary is a choice. Where the choice of primary changes no load, today's is taken to remain, at no cost.
    has_roles: Vec<bool>,
    /// The running replicas on each node.
    pub(super) residents: Vec<Vec<(PartitionId, u32)>>,
    /// By node and metric: the limit, less the new instances that must be on every node.
    pub(super) rooms: Vec<Vec<i64>>,
    /// By partition, its [`Scope::crossing_cost`].
    pub(super) crossing_costs: Vec<u64>,
    /// The partitions of each group, until its row takes them.
    group_members: Vec<SmallVec<[PartitionId; 2]>>,
}

impl<'a> Rows<'a> {
    /// The `rows` of a tree on `objective`, which is a cost on moves; `None` if some row does not fit the problem.
    pub fn new(scope: &'a Scope<'a>, objective: Objective, rows: &[(u32, Row)], stop: Stop) -> Option<Self> {
        // This stands for no limit, as it is more than the load of all replicas together.
        const UNLIMITED: u64 = 1 << 58;
        let problem = scope.problem;
        let room = |node| problem.metric_ids().map(|metric| scope.limit(node, metric).min(UNLIMITED) as i64).collect();
        let mut this = Self {
            scope,
            objective,
            crossing_costs: problem.partition_ids().map(|id| scope.crossing_cost(id, objective)).collect(),
            linking: Vec::new(),
            has_roles: problem.partition_ids().map(|id| has_roles(problem, id)).collect(),
            residents: vec![Vec::new(); problem.nodes.len()],
            rooms: problem.node_ids().map(room).collect(),
            group_members: vec![SmallVec::new(); problem.groups.len()],
        };
        for (id, own) in problem.partition_ids().zip(&problem.partitions) {
            (0..).zip(&own.running).for_each(|(origin, running)| this.residents[running.node].push((id, origin)));
            let service = problem.service_of(id);
            service.groups.iter().for_each(|&group| this.group_members[group].push(id));
            if let Some(affinity) = service.affinity.filter(|affinity| affinity.aligned) {
                (this.has_roles[id], this.has_roles[affinity.parent]) = (true, true);
            }
            if service.target == Target::EveryNode && scope.counts(id).0 as usize == seats(problem, id).count() {
                for seat in seats(problem, id).filter(|seat| seat.is_arrival) {
                    let rooms = this.rooms[seat.node].iter_mut().zip(problem.load(own.fresh.secondary));
                    rooms.for_each(|(room, &amount)| *room -= i64::from(amount));
                }
            }
        }
        let spare = scope.ceilings[Objective::VeryHighMoves].saturating_sub(scope.forced(Objective::VeryHighMoves));
        for run in rows.chunk_by(|a, b| a.0 == b.0) {
            let id = Some(PartitionId(run[0].0)).filter(|id| id.index() < problem.partitions.len() && !stop())?;
            this.derive(id, run.iter().map(|&(_, row)| row), spare)?;
        }
        Some(this)
    }

    fn derive(&mut self, id: PartitionId, rows: impl Iterator<Item = Row>, spare_very_high: u64) -> Option<()> {
        let (problem, (fewest, most)) = (self.scope.problem, self.scope.counts(id));
        let (own, service) = (&problem.partitions[id], problem.service_of(id));
        let (moves, surplus) = (i64::from(self.scope.moves(id)), own.running.len() as i64 - i64::from(own.kept));
        // Both ends of a domain's range grow with the count.
        let mut limits = FxHashMap::default();
        let mut range = |tree: u8, domain: u32, count| {
            let tree = *Tree::BOTH.get(usize::from(tree))?;
            let ranges = limits.entry((tree, count)).or_insert_with(|| problem.domain_limits(id, tree, count));
            ranges.get(domain as usize).copied().filter(|_| domain > 0)
        };
        for row in rows {
            let (mut class, mut members) = (None, smallvec![id]);
            let limit = match row {
                Row::FewestPrimaries => -i64::from(self.has_roles[id] && own.kept > 0),
                Row::MostPrimaries => 1,
                Row::FewestDrops => -surplus,
                Row::MostDrops => surplus,
                Row::FewestMoves => -moves,
                Row::MostMoves if own.prices().any(|price| price.very_high) => {
                    (self.scope.least_cost(id, Objective::VeryHighMoves) + spare_very_high.min(own.kept.into())) as i64
                }
                Row::MostMoves => return None,
                Row::Arrivals(..) if service.multiple_per_node || service.target == Target::EveryNode => return None,
                Row::Arrivals(origin, primary) => {
                    class = Some(self.class(id, origin, primary));
                    let (new, leaders) = (fewest - own.kept, u32::from(fewest > 0 && own.running.is_empty()));
                    let is_new = |primary| i64::from(class == Some(self.class(id, None, primary)));
                    -is_new(true) * i64::from(leaders) - is_new(false) * i64::from(new - leaders)
                }
                Row::Inside(tree, domain) => range(tree, domain, most)?.high.into(),
                Row::Outside(tree, domain) => i64::from(most) - i64::from(range(tree, domain, fewest)?.low),
                Row::Follows(node) | Row::Aligned(node, _) => {
                    let pair = problem.affinities_of(id).find(|pair| pair.child() == id)?;
                    let (tie, follows) = (pair.affinity, !pair.affinity.child_may_exceed && pair.allowed_apart == 0);
                    members.push(tie.parent);
                    // No replica arrives where its partition runs today, so being there is staying there.
                    let stays = |&id: &PartitionId| {
                        let own = &problem.partitions[id];
                        own.kept > 0 && own.runs_on(NodeId(node)) && !problem.service_of(id).multiple_per_node
                    };
                    let binds = if row == Row::Follows(node) { follows } else { pair.is_aligned };
                    (binds && members.iter().all(stays)).then_some(0)?
                }
                Row::Quota(index) => problem.quota_limit(id, problem.quotas_of(id).get(index as usize)?).into(),
                Row::GroupMoves(group) => {
                    members = std::mem::take(self.group_members.get_mut(group as usize)?);
                    -fewest_moves(problem, &members, problem.groups[group as usize].maximum_nodes?)
                }
            };
            self.linking.push(LinkingRow { partition: id, members, row, limit, class });
        }
        Some(())
    }

    fn class(&self, id: PartitionId, origin: Option<u32>, primary: bool) -> ArrivalClass {
        let (problem, own) = (self.scope.problem, &self.scope.problem.partitions[id]);
        let home = origin.and_then(|origin| own.running.get(origin as usize));
        let cluster = home.filter(|_| problem.cluster_move_cost.0 > 0).map(|home| problem.nodes[home.node].cluster);
        ArrivalClass { load: own.loads(origin).of(primary), primary: primary && self.has_roles[id], cluster }
    }

    /// Every decision that a running replica may have.
    pub(super) fn decisions(&self, id: PartitionId, origin: u32) -> impl Iterator<Item = Decision> {
        let (problem, own) = (self.scope.problem, &self.scope.problem.partitions[id]);
        let running = &own.running[origin as usize];
        let (node, leads) = (running.node, own.primary == Some(origin));
        let in_role = move |primary| {
            let may_lead =
                !self.has_roles[id] || problem.may_take_role(id, Replica { node, origin: Some(origin), primary });
            let stay = (may_lead && problem.may_stay(id, node)).then_some(Decision::Stay { primary });
            let very_high = own.price(Some(origin)).very_high;
            let leave = || Decision::Leave { primary, class: self.class(id, Some(origin), primary), very_high };
            stay.into_iter().chain(problem.may_move(id, running).then(leave))
        };
        let may_drop = own.running.len() > own.kept as usize && !problem.must_stay(id, running);
        let roles = [leads].into_iter().chain(self.has_roles[id].then_some(!leads));
        roles.flat_map(in_role).chain(may_drop.then_some(Decision::Drop))
    }

    /// What `decision`, of the replica `origin` or an arrival on `node`, adds to the objective.
    pub(super) fn cost(&self, id: PartitionId, origin: Option<u32>, node: NodeId, decision: Decision) -> u64 {
        let (problem, own) = (self.scope.problem, &self.scope.problem.partitions[id]);
        let extra = match decision {
            _ if self.objective != Objective::MoveCost => 0,
            Decision::Arrive(ArrivalClass { cluster: Some(from), .. }) if from != problem.nodes[node].cluster => {
                problem.cluster_move_cost.0
            }
            Decision::Arrive(_) => 0,
            _ => u64::from(origin == own.primary && !decision.leads() && own.kept > 0) * problem.swap_cost.0,
        };
        extra + u64::from(matches!(decision, Decision::Leave { .. })) * self.move_value(own.price(origin))
    }

    /// What a move at `price` adds to the objective.
    fn move_value(&self, price: MovePrice) -> u64 {
        self.objective.move_rates().map_or(0, |rates| (rates.per_move)(price))
    }

    pub(super) fn coefficient(&self, linking: &LinkingRow, id: PartitionId, node: NodeId, decision: Decision) -> i8 {
        let problem = self.scope.problem;
        let plus_if = |is_plus: bool| if is_plus { 1 } else { -1 };
        let is_within = |tree: u8, domain| {
            let tree = Tree::BOTH[usize::from(tree)];
            problem.trees[tree].path(problem.nodes[node].domains[tree]).any(|above| above.0 == domain)
        };
        match (linking.row, decision) {
            (Row::FewestPrimaries, _) => -i8::from(decision.leads()),
            (Row::MostPrimaries, _) => decision.leads().into(),
            (Row::FewestDrops, Decision::Drop) | (Row::FewestMoves | Row::GroupMoves(_), Decision::Leave { .. }) => -1,
            (Row::MostDrops, Decision::Drop) | (Row::MostMoves, Decision::Leave { very_high: true, .. }) => 1,
            (Row::Arrivals(..), Decision::Leave { class, .. }) => (linking.class == Some(class)).into(),
            (Row::Arrivals(..), Decision::Arrive(class)) => -i8::from(linking.class == Some(class)),
            (Row::Inside(tree, domain), Decision::Stay { .. } | Decision::Arrive(_)) => is_within(tree, domain).into(),
            (Row::Outside(tree, domain), Decision::Stay { .. } | Decision::Arrive(_)) => {
                (!is_within(tree, domain)).into()
            }
            (Row::Quota(index), Decision::Stay { .. } | Decision::Arrive(_)) => {
                problem.quotas_of(id)[index as usize].limits(node).into()
            }
            (Row::Follows(at), Decision::Stay { .. }) if at == node.0 => plus_if(id == linking.partition),
            (Row::Aligned(at, follows), Decision::Stay { primary: true }) if at == node.0 => {
                plus_if((id == linking.partition) == follows)
            }
            _ => 0,
        }
    }

    /// The step between the objective's values, and the most that it can be within the scope.
    pub fn gcd_and_ceiling(&self) -> (u64, u64) {
        let problem = self.scope.problem;
        let (mut gcd, mut dearest) = (0, 0);
        for own in &problem.partitions {
            let is_cost = u64::from(self.objective == Objective::MoveCost);
            let (moving, crossing) =
                (own.prices().map(|price| self.move_value(price)), is_cost * problem.cluster_move_cost.0);
            let swapping = is_cost * u64::from(own.primary.is_some()) * problem.swap_cost.0;
            gcd = moving.clone().chain([crossing, swapping]).fold(gcd, super::knapsack::gcd);
            dearest += u64::from(own.kept) * (moving.max().unwrap_or(0) + crossing) + swapping;
        }
        (gcd.max(1), dearest.min(self.scope.ceilings[self.objective]))
    }
}

/// How many kept replicas of `members` must move, if only the `hosts` nodes that hold the most of them stay in use.
fn fewest_moves(problem: &Problem, members: &[PartitionId], hosts: u32) -> i64 {
    let mut homes: Vec<NodeId> = members.iter().flat_map(|&id| homes(problem, id)).collect();
    homes.sort_unstable();
    let mut sizes: Vec<i64> = homes.chunk_by(NodeId::eq).map(|run| run.len() as i64).collect();
    sizes.sort_unstable();
    let kept: i64 = members.iter().map(|&id| i64::from(problem.partitions[id].kept)).sum();
    (kept - sizes.iter().rev().take(hosts as usize).sum::<i64>()).max(0)
}

fn has_roles(problem: &Problem, id: PartitionId) -> bool {
    let own = &problem.partitions[id];
    let mut loads = own.running.iter().map(|running| running.loads).chain([own.fresh]);
    problem.service_of(id).stateful
        && (loads.any(|loads| loads.primary != loads.secondary)
            || !problem.pool_of(id).primary.is_full()
            || own.running.len() > own.kept as usize)
}
