//! Bounds by counting, for every objective alike.
//!
//! A ceiling on any objective limits the loads, the nodes in use or the replicas that may stay out. So counting supposes
//! a low ceiling, looks for demands that the nodes then cannot meet, and raises the ceiling for as long as those stay
//! unmet. The sums are the verifier's own, so each bound is in whole numbers and comes with its argument.

pub(crate) mod cover;
pub(crate) mod crowding;
pub(crate) mod table;

use std::sync::Arc;

use quorate_models::{CostModel, MetricId, NodeSet, Objective, Total, Values};
use quorate_proof::{
    Argument, Demand, Demands, Facts, Heaviest, Requirement, Resource, Scope, Stop, are_unmet, pinned_loads,
};

use cover::Cover;
use table::{DemandTable, Overload};

use crate::numbers::first_unrefuted;
use crate::parameters::counting::{Breadth, KEPT_TABLES, MOST_ROUNDS, MOST_SHORTFALLS};

/// Counts for one problem, and keeps the demands between calls.
pub(crate) struct Counter {
    breadth: Breadth,
    tables: Vec<(TableKey, Arc<DemandTable>)>,
    /// The heaviest replicas, with the slack that they were found for.
    heaviest: Option<(u64, Arc<Heaviest>)>,
}

/// What a table depends on.
#[derive(Clone, Copy, PartialEq)]
struct TableKey {
    slack: u64,
    is_certain: bool,
    limits_nodes: bool,
}

/// A reason why no layout may be within some ceilings.
enum Refutation {
    Misfit(Arc<Heaviest>),
    /// The requirements, and the table that their demands come from.
    Unmet(Vec<Requirement>, Arc<DemandTable>),
}

impl Counter {
    pub(crate) fn new(breadth: Breadth) -> Self {
        Self { breadth, tables: Vec::new(), heaviest: None }
    }

    /// A bound above `known` on `objective` within `ceilings`, and its argument, if counting shows one.
    pub(crate) fn bound(
        &mut self,
        facts: &Facts,
        (objective, ceilings): (Objective, &Values),
        known: u64,
        stop: Stop,
    ) -> Option<(u64, Argument)> {
        let within = |ceiling| facts.within(ceilings.with(objective, ceiling));
        let scope = within(ceilings[objective]);
        let mut best = Some((scope.forced(objective), Argument::Alone)).filter(|&(forced, _)| forced > known);
        let least = |best: &Option<(u64, Argument)>| best.as_ref().map_or(known, |&(bound, _)| bound);
        let is_open = |bound: u64| bound <= ceilings[objective] && bound < u64::MAX && !stop();
        for _ in 0..rounds(&scope, objective) {
            let before = least(&best);
            if !is_open(before) {
                break;
            }
            let supposed = within(before);
            for refutation in self.suggest(&supposed, objective, stop) {
                let holds = |ceiling| refutation.holds(&within(ceiling), supposed.slack, stop);
                if is_open(least(&best)) && holds(least(&best)) {
                    let bound = first_unrefuted(least(&best), ceilings[objective], holds);
                    best = Some((bound, refutation.to_argument()));
                }
            }
            if least(&best) == before {
                break;
            }
        }
        best
    }

    /// Whether counting shows that no layout is within `scope`.
    pub(crate) fn refutes(&mut self, scope: &Scope, stop: Stop) -> bool {
        let holds = |refutation: &Refutation| refutation.holds(scope, scope.slack, stop);
        self.suggest(scope, Objective::Nodes, stop).iter().any(holds)
    }

    /// The demands of the layouts within `scope`.
    pub(crate) fn table(&mut self, scope: &Scope, is_certain: bool, stop: Stop) -> Arc<DemandTable> {
        let limits_nodes = scope.ceilings.ceiling(Objective::Nodes).is_some();
        let key = TableKey { slack: scope.slack, is_certain, limits_nodes };
        if let Some((_, table)) = self.tables.iter().find(|(known, _)| *known == key) {
            return Arc::clone(table);
        }
        let table = Arc::new(DemandTable::new(scope, is_certain, self.breadth, stop));
        self.tables.insert(0, (key, Arc::clone(&table)));
        self.tables.truncate(KEPT_TABLES);
        table
    }

    /// The heaviest replicas that the layouts within `scope` place.
    pub(crate) fn heaviest(&mut self, scope: &Scope) -> Arc<Heaviest> {
        self.heaviest.take_if(|(slack, _)| *slack != scope.slack);
        Arc::clone(&self.heaviest.get_or_insert_with(|| (scope.slack, Arc::new(Heaviest::new(scope)))).1)
    }

    /// The likeliest reasons why no layout is within `scope`, chosen for a bound on `objective`.
    fn suggest(&mut self, scope: &Scope, objective: Objective, stop: Stop) -> Vec<Refutation> {
        let mut found = Vec::new();
        // Where replicas may stay unplaced, those that are certain have lower loads but keep all domain limits.
        let tries_certain = self.breadth.is_thorough && scope.slack > 0;
        for is_certain in [false].into_iter().chain(tries_certain.then_some(true)) {
            let table = self.table(scope, is_certain, stop);
            let limits_nodes = scope.ceilings.ceiling(Objective::Nodes).is_some();
            let cover = limits_nodes.then(|| Cover::new(scope, &table).weigh(scope, objective)).flatten();
            let sums = fullest_sets(scope, &table).chain(dearest_sets(scope, &table)).chain(cover);
            found.extend(sums.map(|requirements| Refutation::Unmet(requirements, Arc::clone(&table))));
        }
        if self.breadth.is_thorough {
            let table = self.table(scope, false, stop);
            found.extend(pinned_overload(scope).map(|requirement| Refutation::Unmet(vec![requirement], table)));
        }
        if self.breadth.is_thorough || objective != Objective::Unplaced {
            found.push(Refutation::Misfit(self.heaviest(scope)));
        }
        found
    }
}

/// How many searches for a new argument may raise a bound on `objective`.
fn rounds(scope: &Scope, objective: Objective) -> usize {
    let capacities = || scope.problem.nodes.iter().flat_map(|node| node.capacities.iter().flatten());
    let has_room_limits = match objective.cost_model() {
        // The weights of one linear program are the best for every ceiling.
        CostModel::Nodes => return 1,
        CostModel::Moves(_) => return scope.ceilings.ceiling(Objective::Nodes).is_some().into(),
        CostModel::Unplaced => capacities().next().is_some(),
        CostModel::Load(cost) => capacities().any(|capacity| capacity.total != Some((cost.free)(capacity))),
        CostModel::Bands | CostModel::Breach | CostModel::Sum => false,
    };
    if has_room_limits { MOST_ROUNDS } else { 0 }
}

fn on_load(demand: &Arc<Demand>, metric: MetricId, weight: u64) -> Requirement {
    Requirement { demand: Arc::clone(demand), resource: Resource::Load(metric), weight }
}

/// Each of the sets that lack room, on its own, the fullest first.
fn fullest_sets(scope: &Scope, table: &DemandTable) -> impl Iterator<Item = Vec<Requirement>> {
    let mut overloads = table.overloads(scope);
    let ratio = |overload: &Overload| {
        overload.load() as f64 / (overload.supply + overload.demand.nodes.count_ones(..) as u64) as f64
    };
    overloads.sort_by_cached_key(|overload| std::cmp::Reverse(ratio(overload).to_bits()));
    overloads.into_iter().take(MOST_SHORTFALLS).map(|overload| vec![on_load(overload.demand, overload.metric, 1)])
}

/// For each summed cost on load that has a ceiling, the set on which each metric costs most.
fn dearest_sets(scope: &Scope, table: &DemandTable) -> impl Iterator<Item = Vec<Requirement>> {
    let is_limited = |objective| scope.ceilings.ceiling(objective).is_some_and(|ceiling| ceiling > 0);
    let costs =
        Objective::on_load().filter(move |&(objective, cost)| cost.total == Total::Sum && is_limited(objective));
    costs.map(|(_, cost)| {
        let dearest = |metric| {
            let demands = table.sets.iter().map(|(_, demand)| demand);
            Some(on_load(demands.max_by_key(|demand| demand.least_cost(scope.problem, metric, cost))?, metric, 0))
        };
        scope.problem.metric_ids().filter_map(dearest).collect()
    })
}

/// A node that is overloaded by the replicas that cannot leave it.
fn pinned_overload(scope: &Scope) -> Option<Requirement> {
    let problem = scope.problem;
    pinned_loads(problem).into_iter().find_map(|(node, loads)| {
        let metric = problem.metric_ids().find(|&metric| loads[metric] > scope.limit(node, metric))?;
        let mut nodes = NodeSet::with_capacity(problem.nodes.len());
        nodes.insert(node.index());
        Some(on_load(&Arc::new(Demand { nodes, loads, hosts: 0, is_certain: true }), metric, 1))
    })
}

impl Refutation {
    /// Whether it rules out `scope`. It was found where `slack` replicas could stay unplaced.
    fn holds(&self, scope: &Scope, slack: u64, stop: Stop) -> bool {
        match self {
            Self::Misfit(heaviest) if scope.slack == slack => heaviest.has_misfit(scope),
            Self::Misfit(_) => Heaviest::new(scope).has_misfit(scope),
            Self::Unmet(requirements, _) if scope.slack == slack => are_unmet(scope, requirements),
            Self::Unmet(requirements, table) => {
                let is_certain = requirements.iter().any(|each| each.demand.is_certain);
                let certain = is_certain.then(|| Demands::new(scope, true));
                let work_out = |each: &Requirement| {
                    let demand =
                        certain.as_ref().unwrap_or(&table.demands).on(scope, each.demand.nodes.clone(), stop)?;
                    Some(Requirement { demand: Arc::new(demand), ..each.clone() })
                };
                let requirements: Option<Vec<_>> = requirements.iter().map(work_out).collect();
                requirements.is_some_and(|requirements| are_unmet(scope, &requirements))
            }
        }
    }

    fn to_argument(&self) -> Argument {
        match self {
            Self::Misfit(_) => Argument::Misfit,
            Self::Unmet(requirements, _) => Argument::Counting(requirements.iter().map(Requirement::to_need).collect()),
        }
    }
}
