//! One partition's way from today's placement to the planned one, and the best order of its steps.

use quorate_models::{NodeId, NodeState, PartitionId, Placement, Quota, Replica, Rule, Target, Tree};
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

use super::guard::{DomainVerdict, Guard};
use super::setting::Setting;
use super::{Action, Step};
use quorate_solver::engine::Charge;

/// Up to this many steps of one partition, every order is searched. Beyond it, each step is chosen alone.
const MOST_SEARCHED: usize = 12;
/// Beyond [`MOST_SEARCHED`], the flawless next steps that are enough to choose from.
const ENOUGH_CHOICES: usize = 4;
/// The next steps that are tried at most. A wide partition may have thousands, and none of them flawless.
const MOST_TRIED: usize = 200;

pub(super) type Charges = SmallVec<[Charge; 2]>;

/// A replica that exists now or is planned.
#[derive(Clone, Copy, Debug)]
pub(super) struct Member {
    pub(super) origin: Option<u32>,
    pub(super) at: Option<NodeId>,
    pub(super) goal: Option<NodeId>,
    /// How often it went to a spare node.
    pub(super) detours: u32,
}

/// One step on a route.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Change {
    /// The member at this position goes to a node, or is dropped.
    Go(usize, Option<NodeId>),
    /// The planned primary takes its role.
    Swap,
}

/// What counts against an order of steps, the gravest first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Score {
    pub(super) at_risk: u32,
    pub(super) exposed: u32,
    /// Steps that make a quota worse.
    over_quota: u32,
    /// New replicas that break a rule. The cluster builds them by itself, and cannot be told to ignore constraints.
    stalled: u32,
    /// Steps that need constraints ignored.
    forced: u32,
    /// Steps that break any rule, even one that the cluster takes as soft.
    marked: u32,
    /// Steps that put a primary's load where the plan leaves no room for it.
    borrowed: u32,
}

impl std::ops::Add for Score {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            at_risk: self.at_risk + other.at_risk,
            exposed: self.exposed + other.exposed,
            over_quota: self.over_quota + other.over_quota,
            stalled: self.stalled + other.stalled,
            forced: self.forced + other.forced,
            marked: self.marked + other.marked,
            borrowed: self.borrowed + other.borrowed,
        }
    }
}

impl Score {
    pub(super) fn exposure(self) -> (u32, u32) {
        (self.at_risk, self.exposed)
    }

    /// The breaches that are worth a dearer order, and then all that are marked.
    pub(super) fn breaches(self) -> ([u32; 3], u32) {
        ([self.over_quota, self.stalled, self.forced], self.marked)
    }
}

/// Where each replica of one partition is now, and where it is to go.
#[derive(Clone)]
pub(super) struct Route<'a> {
    pub(super) setting: &'a Setting<'a>,
    pub(super) partition: PartitionId,
    pub(super) members: SmallVec<[Member; 5]>,
    primary: Option<usize>,
    goal_primary: Option<usize>,
    guard: Guard,
    pub(super) verdict: DomainVerdict,
}

impl<'a> Route<'a> {
    pub(super) fn new(setting: &'a Setting<'a>, partition: PartitionId, goal: &[Replica]) -> Self {
        let own = &setting.problem.partitions[partition];
        let member = |origin, at| Member { origin, at, goal: None, detours: 0 };
        let mut members: SmallVec<[Member; 5]> =
            (0..).zip(&own.running).map(|(origin, running)| member(Some(origin), Some(running.node))).collect();
        let mut goal_primary = None;
        for replica in goal {
            let position = replica.origin.map_or(members.len(), |origin| origin as usize);
            if position == members.len() {
                members.push(member(None, None));
            }
            members[position].goal = Some(replica.node);
            goal_primary = goal_primary.or(replica.primary.then_some(position));
        }
        let (guard, primary) = (Guard::new(setting, partition), own.primary.map(|origin| origin as usize));
        Self { setting, partition, members, primary, goal_primary, guard, verdict: guard.today }
    }

    /// The changes that are left, whether or not they can come next.
    pub(super) fn pending(&self) -> impl Iterator<Item = Change> + '_ {
        let swaps = self.primary != self.goal_primary
            && self.goal_primary.is_some_and(|position| self.members[position].at.is_some());
        let astray = self.members.iter().enumerate().filter(|(_, member)| member.at != member.goal);
        swaps.then_some(Change::Swap).into_iter().chain(astray.map(|(at, member)| Change::Go(at, member.goal)))
    }

    /// A primary is never dropped, and a new partition begins with its primary.
    fn may_come_next(&self, change: Change) -> bool {
        match change {
            Change::Swap => true,
            Change::Go(position, None) => self.primary != Some(position),
            Change::Go(position, Some(_)) => {
                self.goal_primary.is_none_or(|first| first == position || self.members[first].at.is_some())
            }
        }
    }

    pub(super) fn placement(&self) -> Placement {
        let replica = |(position, member): (usize, &Member)| {
            Some(Replica { node: member.at?, origin: member.origin, primary: self.primary == Some(position) })
        };
        self.members.iter().enumerate().filter_map(replica).collect()
    }

    /// Whether `node` could hold a replica for a while, being no part of the partition's past or future.
    pub(super) fn may_park_on(&self, node: NodeId) -> bool {
        self.setting.problem.may_arrive(self.partition, node)
            && self.members.iter().all(|member| member.at != Some(node) && member.goal != Some(node))
    }

    /// Whether `change` takes a replica back to where it runs today.
    pub(super) fn returns(&self, change: Change) -> bool {
        let running = &self.setting.problem.partitions[self.partition].running;
        matches!(change, Change::Go(position, Some(to)) if running.get(position).is_some_and(|own| own.node == to))
    }

    /// The route once `change` is made.
    pub(super) fn after(&self, change: Change) -> Self {
        let mut next = self.clone();
        match change {
            Change::Swap => next.primary = self.goal_primary,
            Change::Go(position, to) => {
                let member = &mut next.members[position];
                if member.at.is_none() && self.goal_primary == Some(position) {
                    next.primary = self.goal_primary;
                }
                member.detours += u32::from(to != member.goal);
                member.at = to;
                next.verdict = self.guard.judge(self.setting, next.members.iter().filter_map(|member| member.at));
            }
        }
        next
    }

    fn subject(&self, change: Change) -> usize {
        match change {
            Change::Go(position, _) => position,
            Change::Swap => self.goal_primary.unwrap_or_default(),
        }
    }

    /// The rules that the step from this route to `next` breaks, of those that concern one partition.
    ///
    /// Service Fabric judges the whole partition after a move, so what was broken before counts too.
    fn broken(&self, change: Change, next: &Self) -> SmallVec<[Rule; 8]> {
        let (problem, service) = (self.setting.problem, self.setting.problem.service_of(self.partition));
        let written = problem.partitions[self.partition].service;
        let pool = &self.setting.active.pools[self.setting.active.services[written].pool];
        let subject = self.members[self.subject(change)];
        let is_judged = !matches!(change, Change::Go(_, None)) && service.target != Target::EveryNode;
        let spreads = |tree| {
            (change != Change::Swap && self.guard.grows(tree, self.verdict, next.verdict))
                || (is_judged && next.verdict.is_uneven[tree])
        };
        let mut broken = SmallVec::new();
        broken.extend(spreads(Tree::Fault).then_some(Rule::FaultDomain));
        broken.extend(spreads(Tree::Upgrade).then_some(Rule::UpgradeDomain));
        broken.extend(self.worsens_quota(next).then_some(Rule::Quota));
        if !is_judged {
            return broken;
        }
        let nodes = next.members.iter().filter_map(|member| member.at);
        let source =
            if change == Change::Swap { self.primary.and_then(|old| self.members[old].at) } else { subject.at };
        // The cluster builds and promotes by itself, and a script corrects its choice only once that is over.
        let count =
            if source.is_some() { nodes.clone().count() } else { self.members.iter().flat_map(|it| it.goal).count() };
        let is_blocked =
            |node: NodeId| problem.description.services[written].blocked_nodes.contains(&problem.nodes[node].name);
        let is_astray = nodes.clone().any(|node| problem.nodes[node].joined && !pool.stay[node.index()]);
        let seat = next.primary.and_then(|primary| next.members[primary].at);
        let seat = seat.filter(|&node| problem.nodes[node].state != NodeState::Paused);
        broken.extend((is_astray || source.is_some_and(is_blocked)).then_some(Rule::Eligibility));
        broken.extend(matches!(service.target, Target::Count(target) if count < target as usize).then_some(Rule::Size));
        broken.extend(seat.filter(|node| !pool.primary[node.index()]).map(|_| Rule::PreferredPrimary));
        broken
    }

    /// Whether the step to `next` takes the partition further from one of its quotas.
    fn worsens_quota(&self, next: &Self) -> bool {
        let (problem, id) = (self.setting.problem, self.partition);
        let excess = |quota: &Quota, route: &Self| {
            problem.quota_excess(id, quota, route.members.iter().filter_map(|member| member.at))
        };
        problem.quotas_of(id).iter().any(|quota| excess(quota, next) > excess(quota, self))
    }

    /// `change` as a step, where `next` is the route after it.
    pub(super) fn step(&self, change: Change, next: &Self) -> Step {
        let position = self.subject(change);
        let (before, after) = (self.members[position], next.members[position]);
        let (action, from) = match change {
            Change::Swap => (Action::Swap, self.primary.and_then(|old| self.members[old].at)),
            Change::Go(_, None) => (Action::Drop, before.at),
            Change::Go(..) => (if before.at.is_some() { Action::Move } else { Action::Add }, before.at),
        };
        Step {
            action,
            partition: self.partition,
            from,
            to: after.at,
            origin: after.origin,
            primary: next.primary == Some(position),
            breaks: self.broken(change, next).to_vec(),
            exposed: next.verdict.exposed,
            at_risk: next.verdict.at_risk,
            detour: after.detours > before.detours,
        }
    }

    /// The load that `change` adds when it starts, and the load that it takes away when it ends.
    pub(super) fn charges(&self, change: Change) -> (Charges, Charges) {
        let problem = self.setting.problem;
        let (partition, own) = (self.partition, &problem.partitions[self.partition]);
        let (mut gains, mut releases): (Charges, Charges) = (smallvec![], smallvec![]);
        if let Change::Go(position, to) = change {
            let member = self.members[position];
            let primary = if member.at.is_some() { self.primary } else { self.goal_primary };
            let replica = |node| Replica { node, origin: member.origin, primary: primary == Some(position) };
            gains.extend(to.map(|node| Charge::of(problem, partition, replica(node))));
            releases.extend(member.at.map(|node| Charge::of(problem, partition, replica(node))));
            return (gains, releases);
        }
        for (position, is_promoted) in [(self.goal_primary, true), (self.primary, false)] {
            let Some(Member { origin, at: Some(node), .. }) = position.map(|at| self.members[at]) else { continue };
            let (new, old) = (own.loads(origin).of(is_promoted), own.loads(origin).of(!is_promoted));
            gains.push(Charge { partition, node, load: new, above: Some(old), is_new: false });
            releases.push(Charge { partition, node, load: old, above: Some(new), is_new: false });
        }
        (gains, releases)
    }

    /// The changes that may come next, each with the score of the best order that begins with it; best first.
    pub(super) fn choices(&self) -> Vec<(Change, Score)> {
        let searches = self.pending().count() <= MOST_SEARCHED;
        let (mut known, mut choices, mut flawless) = (FxHashMap::default(), Vec::new(), 0);
        for change in self.pending().filter(|&change| self.may_come_next(change)).take(MOST_TRIED) {
            let next = self.after(change);
            let rest = if searches { next.least(self, &mut known) } else { Score::default() };
            let score = self.score(change, &next) + rest;
            choices.push((change, score));
            flawless += usize::from(score == Score::default());
            if !searches && flawless == ENOUGH_CHOICES {
                break;
            }
        }
        choices.sort_by_key(|&(_, score)| score);
        choices
    }

    /// The score of the best order that begins with the detour `change`, unless the detour itself exposes.
    pub(super) fn detour_score(&self, change: Change) -> Option<Score> {
        let next = Some(self.after(change)).filter(|next| !next.verdict.exposed)?;
        let rest = next.choices().first().map_or_else(Score::default, |&(_, score)| score);
        Some(self.score(change, &next) + rest)
    }

    fn score(&self, change: Change, next: &Self) -> Score {
        let position = self.subject(change);
        let loads = self.setting.problem.partitions[self.partition].loads(self.members[position].origin);
        let lands_for_now =
            change != Change::Swap && next.primary == Some(position) && next.primary != self.goal_primary;
        let lacks_primary = next.primary.is_none() && self.goal_primary.is_some();
        let broken = self.broken(change, next);
        let is_forced = broken.iter().any(|&rule| Step::is_hard(rule));
        let is_add = change != Change::Swap && self.members[position].at.is_none();
        Score {
            at_risk: next.verdict.at_risk.into(),
            exposed: next.verdict.exposed.into(),
            over_quota: broken.contains(&Rule::Quota).into(),
            stalled: (is_add && self.guard.grows(Tree::Fault, self.verdict, next.verdict)).into(),
            forced: is_forced.into(),
            marked: (!broken.is_empty()).into(),
            borrowed: (lacks_primary || (lands_for_now && loads.primary != loads.secondary)).into(),
        }
    }

    /// The best score of the remaining steps. `known` remembers it by what is left of `start`'s changes.
    fn least(&self, start: &Self, known: &mut FxHashMap<u32, Score>) -> Score {
        let key = start.pending().fold(0, |key, change| key << 1 | u32::from(self.is_pending(change)));
        if let Some(&score) = known.get(&key) {
            return score;
        }
        let mut best = None;
        for change in self.pending().filter(|&change| self.may_come_next(change)) {
            let next = self.after(change);
            let first = self.score(change, &next);
            if best.is_none_or(|best| first < best) {
                best = best.into_iter().chain([first + next.least(start, known)]).min();
            }
            if best == Some(Score::default()) {
                break;
            }
        }
        *known.entry(key).or_insert(best.unwrap_or_default())
    }

    fn is_pending(&self, change: Change) -> bool {
        match change {
            Change::Swap => self.primary != self.goal_primary,
            Change::Go(position, to) => self.members[position].at != to,
        }
    }
}
