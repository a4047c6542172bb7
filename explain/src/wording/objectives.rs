//! Objectives and budgets that say less of a problem than they seem to.

use quorate_formats::Diagnostic;
use quorate_formats::text::{agree, counted, list_nodes, list_services, list_some};
use quorate_models::{
    BalanceTerm, Cost, Layout, MetricId, NodeLoads, NodeSet, Objective, Partition, Placement, Problem, Target,
};
use quorate_solver::{Measured, Options};

/// Refuses to minimise or limit `peak` where no load has a capacity, since every layout would then be optimal at 0.
/// It also refuses `breach`, whose place in the order cannot be chosen.
///
/// `solve` does not call this. It answers, and says as much in the plan's notes.
pub fn check_objectives(problem: &Problem, options: &Options) -> Result<(), Diagnostic> {
    if options.minimize.contains(&Objective::Breach) {
        let help = "it is minimised by itself, with `softRules` in the settings or with --best-effort";
        return Err(Diagnostic::new("`breach` has a fixed place among the objectives").help(help));
    }
    if options.minimize.contains(&Objective::Cost) && problem.cost.is_none() {
        let help = "state its terms under `cost` in the problem file, or minimise `move-cost`";
        return Err(Diagnostic::new("the problem has no `cost` to minimise").help(help));
    }
    let help = "give the nodes capacities, or minimise `imbalance`, which evens out load without them";
    if problem.ceilings.ceiling(Objective::Peak).is_some()
        && let Some(reason) = lack_of_capacities(problem)
    {
        return Err(Diagnostic::new(reason).context("a ceiling on utilisation would limit nothing"));
    }
    let reason = options.minimize.contains(&Objective::Peak).then(|| lack_of_capacities(problem)).flatten();
    reason.map_or(Ok(()), |reason| Err(Diagnostic::new(reason).help(help)))
}

fn lack_of_capacities(problem: &Problem) -> Option<String> {
    let is_limited = |&metric: &MetricId| problem.nodes.iter().any(|node| node.capacities[metric].is_some());
    let loaded = problem.loaded_metrics();
    let names = list_some(loaded.iter().map(|&metric| &problem.metrics[metric].name), loaded.len());
    match loaded.is_empty() {
        _ if !problem.metric_ids().any(|metric| is_limited(&metric)) => Some("no node has any".into()),
        false if !loaded.iter().any(is_limited) => Some(format!("no node has one for the load on {names}")),
        _ => None,
    }
    .map(|lack: String| format!("`peak` needs capacities, and {lack}, so it is 0 for every layout"))
}

/// What the `objectives` and the `budget` of a plan with `layout` leave out.
pub(super) fn notes(problem: &Problem, layout: &Layout, objectives: &[Measured], budget: Option<Cost>) -> Vec<String> {
    let note = |measured: &Measured| match measured.objective {
        Objective::Peak => lack_of_capacities(problem).or_else(|| unmeasured_nodes(problem, layout)),
        Objective::Imbalance if !problem.balance.iter().any(BalanceTerm::counts) => {
            Some("`imbalance` is 0 for every layout, as no metric that has a load is balanced".into())
        }
        Objective::Nodes => occupied_nodes(problem),
        _ => None,
    };
    objectives.iter().filter_map(note).chain(budget.and_then(|_| free_moves(problem, layout))).collect()
}

/// A node without a capacity looks empty to `peak`, so load gathers there.
fn unmeasured_nodes(problem: &Problem, layout: &Layout) -> Option<String> {
    let loads = std::cell::LazyCell::new(|| NodeLoads::new(problem, layout));
    problem.metric_ids().find_map(|metric| {
        let unlimited = problem.nodes_where(|node| node.capacities[metric].is_none());
        (!unlimited.is_full() && !unlimited.is_clear()).then_some(())?;
        let mut nodes = NodeSet::with_capacity(problem.nodes.len());
        nodes.extend(problem.node_ids().filter(|&node| loads.on(node)[metric] > 0).map(|node| node.index()));
        nodes &= unlimited;
        let (name, has) = (&problem.metrics[metric].name, agree(nodes.count_ones(..), "has", "have"));
        let names = (!nodes.is_clear()).then(|| list_nodes(problem, &nodes))?;
        Some(format!("`peak` needs capacities, and leaves out the {name} on {names}, which {has} none for it"))
    })
}

/// An instance on every node keeps each of them in use.
fn occupied_nodes(problem: &Problem) -> Option<String> {
    let services = (0..).map(quorate_models::ServiceId).zip(&problem.services);
    let everywhere = services.filter(|(_, own)| own.target == Target::EveryNode && !own.partitions.is_empty());
    let (mut nodes, mut ids) = (NodeSet::with_capacity(problem.nodes.len()), Vec::new());
    for (id, service) in everywhere {
        nodes |= &problem.pools[service.pool].arrive;
        ids.push(id);
    }
    let (count, services) = (counted(nodes.count_ones(..), "node"), list_services(problem, &ids));
    (!nodes.is_clear())
        .then(|| format!("`nodes` counts the {count} on which a target of -1 keeps an instance of {services}"))
}

fn free_moves(problem: &Problem, layout: &Layout) -> Option<String> {
    let free = |(own, placement): (&Partition, &Placement)| {
        placement.iter().filter(|&&replica| own.moves(replica) && own.price(replica.origin).cost.0 == 0).count()
    };
    let count = problem.partitions.iter().zip(&layout.placements).map(free).sum();
    (count > 0).then(|| {
        format!("--max-move-cost does not limit {} whose `moveCost` is zero; --max-moves would", counted(count, "move"))
    })
}
