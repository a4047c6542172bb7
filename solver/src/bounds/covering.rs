//! Bounds on `nodes`, and on the cost of emptying the nodes that are left over.
//!
//! Any weighted sum of a cover's needs is a need too, and the nodes with the largest shares meet it soonest.
//! HiGHS only suggests the weights, so its tolerances cannot make a bound wrong.

use highs::{RowProblem, Sense};
use quorate_models::{NodeId, Problem};

use super::demand::Cover;

/// What sums of doubles may be off by, as a share.
const ROUNDING: f64 = 1e-9;

/// The fewest nodes that meet the needs, if emptying the others may cost at most `budget`.
pub(crate) fn fewest_nodes(problem: &Problem, cover: &Cover, budget: Option<u64>) -> u64 {
    let costs = budget.map(|_| emptying_costs(problem)).unwrap_or_default();
    let kept = budget.map_or(0, |budget| costs.iter().sum::<u64>().saturating_sub(budget)) as f64;
    let Some(weights) = Weights::suggest(cover, &costs, Goal::FewestNodes { kept }) else { return 0 };
    let worths = weights.worths(cover, &costs, weights.limit);
    fewest_to_cover(worths.map(|worth| (worth, 1)), weights.needs.iter().sum::<f64>() + weights.limit * kept)
}

/// The least cost of emptying all but `nodes` nodes that meet the needs.
pub(crate) fn closing_cost(problem: &Problem, cover: &Cover, nodes: u64) -> u64 {
    let costs = emptying_costs(problem);
    let Some(weights) = Weights::suggest(cover, &costs, Goal::MostKept { nodes: nodes as f64 }) else { return 0 };
    let mut worths: Vec<f64> = weights.worths(cover, &costs, 1.0).collect();
    worths.sort_by(|a, b| b.total_cmp(a));
    let whole = costs.iter().sum::<u64>() as f64 + weights.needs.iter().sum::<f64>();
    (whole * (1.0 - ROUNDING) - worths.iter().take(nodes as usize).sum::<f64>()).ceil() as u64
}

/// The fewest nodes whose worths add up to `need`, erring low. `kinds` has each worth with its number of nodes.
pub(crate) fn fewest_to_cover(kinds: impl Iterator<Item = (f64, usize)>, need: f64) -> u64 {
    let mut worths: Vec<f64> = kinds.flat_map(|(worth, nodes)| std::iter::repeat_n(worth, nodes)).collect();
    worths.sort_by(|a, b| b.total_cmp(a));
    let covered_before = worths.iter().scan(0.0, |sum, worth| Some(std::mem::replace(sum, *sum + worth)));
    covered_before.take_while(|&covered| covered < need * (1.0 - ROUNDING)).count() as u64
}

/// By node, the cost of moving the replicas that may stay there and cannot be dropped.
fn emptying_costs(problem: &Problem) -> Vec<u64> {
    let mut costs = vec![0; problem.nodes.len()];
    for (id, partition) in problem.partition_ids().zip(&problem.partitions) {
        let survivors = partition.running.iter().filter(|_| partition.running.len() == partition.kept as usize);
        for running in survivors.filter(|running| problem.may_stay(id, running.node)) {
            costs[running.node] += partition.move_cost.0;
        }
    }
    costs
}

/// The cost that is *kept* is what emptying the open nodes would have cost.
#[derive(Clone, Copy)]
enum Goal {
    FewestNodes { kept: f64 },
    MostKept { nodes: f64 },
}

struct Weights {
    needs: Vec<f64>,
    /// That of the goal's own limit.
    limit: f64,
}

impl Weights {
    /// The duals of reaching `goal` with fractions of nodes. `costs` is empty if they do not matter.
    fn suggest(cover: &Cover, costs: &[u64], goal: Goal) -> Option<Self> {
        let unit = costs.iter().copied().max().unwrap_or(0).max(1) as f64;
        let (node_cost, kept_gain) = if let Goal::FewestNodes { .. } = goal { (1.0, 0.0) } else { (0.0, 1.0) };
        let mut program = RowProblem::default();
        let (mut rows, mut kinds, mut counted, mut kept) =
            (vec![Vec::new(); cover.needs], Vec::new(), Vec::new(), Vec::new());
        for kind in &cover.kinds {
            let count = program.add_column(node_cost, 0.0..=kind.nodes.len() as f64);
            kind.shares.iter().for_each(|&(need, share)| rows[need].push((count, share)));
            counted.push((count, -1.0));
            let mut members = vec![(count, -1.0)];
            for cost in kind.nodes.iter().filter_map(|node| costs.get(node.index())).map(|&cost| cost as f64 / unit) {
                let open = program.add_column(-kept_gain * cost, 0.0..=1.0);
                members.push((open, 1.0));
                kept.push((open, cost));
            }
            kinds.push(members);
        }
        rows.iter().for_each(|row| program.add_row(1.0.., row));
        match goal {
            Goal::FewestNodes { kept: least } => program.add_row(least / unit.., kept),
            Goal::MostKept { nodes } => program.add_row(-nodes.., counted),
        }
        kinds.into_iter().for_each(|members| program.add_row(..=0.0, members));
        let mut model = program.try_optimise(Sense::Minimise).ok()?;
        model.set_option("threads", 1);
        model.set_option("simplex_iteration_limit", 20_000);
        let solution = model.try_solve().ok()?.get_solution();
        let mut duals = solution.dual_rows().iter().map(|dual| dual.max(0.0));
        let scale = if let Goal::MostKept { .. } = goal { unit } else { 1.0 };
        let needs = duals.by_ref().take(cover.needs).map(|dual| dual * scale).collect();
        Some(Self { needs, limit: duals.next()? / unit })
    }

    /// Each node's weighted shares, plus `rate` times its cost.
    fn worths(&self, cover: &Cover, costs: &[u64], rate: f64) -> impl Iterator<Item = f64> {
        cover.kinds.iter().flat_map(move |kind| {
            let shares: f64 = kind.shares.iter().map(|&(need, share)| self.needs[need] * share).sum();
            kind.nodes
                .iter()
                .map(move |node: &NodeId| shares + rate * costs.get(node.index()).map_or(0.0, |&cost| cost as f64))
        })
    }
}
