//! Looks for another layout of nearly the same cost, where the planned one has no safe order.
//!
//! A partition that would be at risk gets a placement that it can [reach](super::reach) safely. If that has no room,
//! or if steps block each other, the solver plans again with the partition kept to other nodes. Each layout is judged
//! by the checker and then by scheduling it, so nothing here needs to be trusted.

use std::collections::BTreeMap;
use std::iter::Take;
use std::num::NonZeroUsize;

use quorate_models::{
    Cost, Layout, NodeId, Objective, PartitionId, Placement, Pool, Replica, Subproblem, Values, check, check_partition,
};

use super::pairing::{MOST_PAIRED, permute, planned_way};
use super::reach::{Nodes, Reach};
use super::setting::Setting;
use super::{Action, Blocked, Refusal, Schedule, ScheduleOptions, order};
use quorate_solver::Options;
use quorate_solver::engine::LoadTracker;
use quorate_solver::engine::{Stall, solve_while_gaining};

/// The ways out of one obstacle that are given to the solver.
const BRANCHES: usize = 16;
/// The reachable placements of one partition that are tried for room.
const MOST_CANDIDATES: usize = 64;
/// Unless the user sets a limit, another layout may cost more by the plan's cost divided by this.
const EXTRA_COST_SHARES: u64 = 10;
/// The share of the time that is left which one call of the solver may take.
const SOLVE_SHARE: f64 = 0.25;

/// What another layout is held to.
#[derive(Clone, Debug)]
pub struct Terms {
    /// The plan's objectives, in order. Those before `move-cost` and `moves` may not get worse.
    pub objectives: Vec<Objective>,
    /// The plan's budget.
    pub max_move_cost: Option<Cost>,
    /// How often the solver may be asked.
    pub most_solves: usize,
}

impl Terms {
    /// So many solves that the time limit usually comes first.
    pub const MOST_SOLVES: usize = 200;
}

/// The partitions that are kept to fewer nodes than their services may use.
type Pools = BTreeMap<PartitionId, Pool>;

/// A layout with no safe order.
struct Impasse {
    layout: Layout,
    pools: Pools,
    cost: u64,
    refusal: Refusal,
}

/// A best-first search through layouts near the goal.
struct Replanner<'a> {
    setting: &'a Setting<'a>,
    options: &'a ScheduleOptions,
    terms: &'a Terms,
    goal: &'a Layout,
    planned: Values,
    solves_left: usize,
    allowance: Cost,
    tried: Vec<Layout>,
    open: Vec<Impasse>,
    best: Option<Schedule>,
}

/// A schedule that ends near `goal`, for which there was the `refusal`; or else why there is none.
pub(super) fn replan(
    setting: &Setting,
    goal: &Layout,
    options: &ScheduleOptions,
    terms: &Terms,
    refusal: Refusal,
) -> Result<Schedule, Refusal> {
    let (problem, troubled) = (setting.end_rules, refusal.partitions());
    let planned = check(problem, goal).values;
    let is_trapped = |&id: &PartitionId| {
        let mut reach = Reach::new(setting, id, goal.placements[id].len(), |_| 0.0);
        // The search for a safe way looks only at placements that keep the domain rules as they are written.
        let keeps_rules = planned[Objective::Breach] == 0 && !problem.has_allowance(id);
        keeps_rules && !setting.deadline.is_past() && reach.next().is_none() && reach.is_exhausted()
    };
    let trapped: Vec<_> = troubled.iter().copied().filter(|id| !options.allow_exposure && is_trapped(id)).collect();
    if !trapped.is_empty() {
        return Err(Refusal::Trapped(trapped));
    }
    let cost = planned[Objective::MoveCost];
    let dearest_move = |id: PartitionId| problem.partitions[id].prices().map(|price| price.cost.0).fold(0, u64::max);
    let dearest = troubled.iter().map(|&id| dearest_move(id) + problem.swap_cost.0);
    let allowance = options.max_extra_cost.unwrap_or(Cost(cost / EXTRA_COST_SHARES + dearest.sum::<u64>()));
    let open = vec![Impasse { layout: goal.clone(), pools: Pools::new(), cost, refusal: refusal.clone() }];
    let (solves_left, tried) = (terms.most_solves, vec![goal.clone()]);
    let mut replanner =
        Replanner { setting, options, terms, goal, planned, solves_left, allowance, tried, open, best: None };
    while !replanner.is_over()
        && let Some(nearest) = (0..replanner.open.len()).min_by_key(|&at| replanner.open[at].rank())
    {
        let impasse = replanner.open.swap_remove(nearest);
        replanner.expand(&impasse);
    }
    match replanner.best {
        Some(schedule) if schedule.extra_cost <= allowance => Ok(schedule),
        Some(schedule) => Err(Refusal::Costly(schedule.extra_cost, refusal.into())),
        None => Err(refusal),
    }
}

/// Whether `objective` measures the work of a plan, of which another layout may take a little more.
fn is_effort(objective: Objective) -> bool {
    matches!(objective, Objective::MoveCost | Objective::Moves)
}

impl Impasse {
    fn rank(&self) -> (usize, u64) {
        (if let Refusal::Exposure(partitions) = &self.refusal { partitions.len() } else { 1 }, self.cost)
    }
}

impl<'a> Replanner<'a> {
    fn is_over(&self) -> bool {
        self.best.as_ref().is_some_and(|best| best.extra_cost <= self.allowance) || self.setting.deadline.is_past()
    }

    fn expand(&mut self, impasse: &Impasse) {
        let branches = match &impasse.refusal {
            Refusal::Exposure(partitions) => self.avoid_exposure(impasse, partitions),
            Refusal::Deadlock(blocked) => {
                blocked.iter().take(BRANCHES).flat_map(|it| self.avoid(impasse, it)).collect()
            }
            _ => Vec::new(),
        };
        for pools in branches {
            if self.is_over() || self.solves_left == 0 {
                return;
            }
            self.solves_left -= 1;
            if let Some(layout) = self.solve(&pools, &impasse.layout) {
                self.try_layout(layout, pools);
            }
        }
    }

    /// Tries the layout in which each of `partitions` has its nearest safe placement with room. Returns the restrictions
    /// under which the solver could make room for other safe placements, of one partition that has none if there is one.
    fn avoid_exposure(&mut self, impasse: &Impasse, partitions: &[PartitionId]) -> Vec<Pools> {
        let (setting, problem) = (self.setting, self.setting.end_rules);
        let (mut layout, mut pools) = (impasse.layout.clone(), impasse.pools.clone());
        let (mut tracker, mut hardest) = (LoadTracker::new(problem, &layout), None);
        for &id in partitions.iter().take_while(|_| !setting.deadline.is_past()) {
            let planned = layout.placements[id].clone();
            let follows = |own: &Placement| {
                let then =
                    |other: PartitionId| if other == id { own.clone() } else { layout.placements[other].clone() };
                problem.affinities_of(id).all(|pair| pair.check(then).is_none())
            };
            let fitting = self.nearest(id, &planned, &tracker).find_map(|nodes| {
                let mut safe = self.safe_placements(id, &nodes, &planned);
                Some((safe.find(|own| follows(own) && tracker.try_replace(id, &planned, own))?, nodes.clone()))
            });
            match fitting {
                Some((placement, nodes)) => {
                    layout.placements[id] = placement;
                    pools.insert(id, self.confine(id, &nodes));
                }
                None => hardest = hardest.or(Some(id)),
            }
        }
        self.try_layout(layout, pools);
        let Some(id) = hardest.or(partitions.first().copied()).filter(|_| !self.is_over()) else { return Vec::new() };
        let planned = &impasse.layout.placements[id];
        let is_safe = |nodes: &Nodes| self.safe_placements(id, nodes, planned).next().is_some();
        let confined = |nodes| impasse.pools.clone().into_iter().chain([(id, self.confine(id, &nodes))]).collect();
        self.nearest(id, planned, &tracker).filter(is_safe).take(BRANCHES).map(confined).collect()
    }

    /// The first sets of nodes that `id` can reach safely. Within a cell it keeps a `planned` node, or takes the emptiest.
    fn nearest(&self, id: PartitionId, planned: &Placement, tracker: &LoadTracker) -> Take<Reach<'a>> {
        let rank = |node: NodeId| match planned.iter().any(|replica| replica.node == node) {
            true => -1.0,
            false => tracker.fullness(node, self.setting.end_rules.partitions[id].fresh.secondary),
        };
        Reach::new(self.setting, id, planned.len(), rank).take(MOST_CANDIDATES)
    }

    /// The legal placements of `id` on `nodes` that have a safe order, with the `planned` primary first.
    fn safe_placements(&self, id: PartitionId, nodes: &Nodes, planned: &Placement) -> impl Iterator<Item = Placement> {
        let (setting, problem) = (self.setting, self.setting.end_rules);
        let running = &problem.partitions[id].running;
        let mut leavers: Vec<u32> = (0..running.len() as u32).collect();
        let stay = |&node: &NodeId| {
            let resident = leavers.iter().position(|&origin| running[origin as usize].node == node);
            Replica { node, origin: resident.map(|position| leavers.remove(position)), primary: false }
        };
        let mut placement: Placement = nodes.iter().map(stay).collect();
        let arriving: Vec<_> = (0..placement.len()).filter(|&at| placement[at].origin.is_none()).collect();
        arriving.iter().zip(leavers).for_each(|(&at, origin)| placement[at].origin = Some(origin));
        let mut pairings = Vec::new();
        permute(&mut placement, &arriving[..arriving.len().min(MOST_PAIRED)], &mut |one| pairings.push(one.clone()));
        let leader = planned.iter().find(|replica| replica.primary).map(|replica| replica.origin);
        let with_roles = move |placement: Placement| {
            let mut seats: Vec<_> = (0..placement.len()).map(|at| leader.map(|_| at)).collect();
            seats.dedup();
            seats.sort_by_key(|seat| seat.map(|at| placement[at].origin) != leader);
            seats.into_iter().map(move |seat| {
                let mut placement = placement.clone();
                seat.into_iter().for_each(|at| placement[at].primary = true);
                placement
            })
        };
        pairings.into_iter().flat_map(with_roles).filter(move |placement| {
            let mut violations = Vec::new();
            check_partition(problem, id, placement, &mut violations);
            violations.is_empty() && !planned_way(setting, id, placement).is_at_risk()
        })
    }

    /// The pool that keeps `id` to `nodes`, or to others in the same cells.
    fn confine(&self, id: PartitionId, nodes: &Nodes) -> Pool {
        let (problem, mut pool) = (self.setting.end_rules, self.setting.end_rules.pool_of(id).clone());
        let homes = problem.partitions[id].running.iter().map(|running| running.node);
        homes.filter(|home| !nodes.contains(home)).for_each(|home| pool.stay.remove(home.index()));
        let arrivals = || nodes.iter().filter(|&&node| problem.may_arrive(id, node));
        pool.arrive &=
            &problem.nodes_where(|other| arrivals().any(|&node| problem.nodes[node].domains == other.domains));
        pool.arrive &= &pool.stay;
        pool
    }

    /// The restrictions that also rule out the `blocked` step.
    fn avoid(&self, impasse: &Impasse, blocked: &Blocked) -> Option<Pools> {
        let (id, mut pools) = (blocked.step.partition, impasse.pools.clone());
        let pool = pools.entry(id).or_insert_with(|| self.setting.end_rules.pool_of(id).clone());
        let nodes = if blocked.step.action == Action::Swap { &mut pool.primary } else { &mut pool.arrive };
        nodes.remove(blocked.step.to?.index());
        Some(pools)
    }

    fn solve(&self, pools: &Pools, start: &Layout) -> Option<Layout> {
        let counted = self.terms.objectives.iter().copied().find(|&objective| is_effort(objective));
        let options = Options {
            minimize: self.earlier_objectives().chain(counted).chain([Objective::MoveCost]).collect(),
            max_move_cost: self.terms.max_move_cost,
            time_limit: self.options.time_limit,
            threads: Some(NonZeroUsize::MIN),
            warm_start: Some(start.clone()),
            ..Options::default()
        };
        let mut confined = Subproblem::from(self.setting.end_rules.clone());
        confined.single_out(pools.clone());
        let (problem, deadline) = (confined.build(), self.setting.deadline.share(SOLVE_SHARE));
        solve_while_gaining(&problem, &options, &deadline, Stall::for_price(&options), |_| ()).ok()?.layout
    }

    fn earlier_objectives(&self) -> impl Iterator<Item = Objective> {
        self.terms.objectives.iter().copied().take_while(|&objective| !is_effort(objective))
    }

    fn try_layout(&mut self, layout: Layout, pools: Pools) {
        let report = check(self.setting.end_rules, &layout).within(self.terms.max_move_cost);
        let is_as_good = self.earlier_objectives().all(|objective| report.values[objective] <= self.planned[objective]);
        if !report.violations.is_empty() || !is_as_good || self.tried.contains(&layout) {
            return;
        }
        self.tried.push(layout.clone());
        match order(self.setting, self.goal, &layout, self.options) {
            Ok(schedule) => {
                let detours: Vec<_> = schedule.steps().filter(|step| step.detour).cloned().collect();
                self.best = self.best.take().into_iter().chain([schedule]).min_by_key(|one| one.extra_cost);
                // A replica that is parked on a spare node may as well stay there.
                for step in detours.iter().take(BRANCHES) {
                    if self.is_over() {
                        return;
                    }
                    let mut shorter = layout.clone();
                    let parked = shorter.placements[step.partition].iter_mut().find(|one| one.origin == step.origin);
                    parked.zip(step.to).into_iter().for_each(|(replica, spare)| replica.node = spare);
                    self.try_layout(shorter, pools.clone());
                }
            }
            Err(refusal) => {
                self.open.push(Impasse { layout, pools, cost: report.values[Objective::MoveCost], refusal })
            }
        }
    }
}
