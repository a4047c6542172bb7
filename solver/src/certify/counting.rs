//! Looks for sets of nodes that cannot carry what must land on them.

use highs::{RowProblem, Sense};
use quorate_models::verify::{Argument, Demands, Need, Scope};
use quorate_models::{DomainId, MetricId, NodeId, NodeSet, Objective, Problem, Tree};
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::deadline::Deadline;

const MOST_POOLS: usize = 64;
const MOST_DOMAINS: usize = 64;

/// Sets to try, the likelier first: all usable nodes and the pools; then those within and without each large domain.
pub(super) fn node_sets(problem: &Problem) -> [Vec<NodeSet>; 2] {
    let mut sizes = vec![0; problem.pools.len()];
    problem.services.iter().for_each(|service| sizes[service.pool] += service.partitions.len());
    let mut pools: Vec<_> = problem.pools.iter().map(|pool| &pool.stay | &pool.arrive).zip(sizes).collect();
    pools.sort_by_key(|&(_, size)| std::cmp::Reverse(size));
    let all = pools.iter().fold(NodeSet::with_capacity(problem.nodes.len()), |all, (pool, _)| &all | pool);
    let mut seen = FxHashSet::default();
    let pools = [all].into_iter().chain(pools.into_iter().map(|(pool, _)| pool));
    let pools: Vec<_> = pools.filter(|set| seen.insert(set.clone())).take(MOST_POOLS).collect();
    let mut parts = pools.clone();
    for (tree, domains) in Tree::BOTH.into_iter().zip(&problem.trees) {
        for domain in (1..domains.domains.len().min(MOST_DOMAINS)).map(DomainId::new) {
            let members = problem.nodes_where(|node| domains.path(node.domains[tree]).any(|above| above == domain));
            let halves = pools.iter().flat_map(|pool| [pool & &members, pool ^ &(pool & &members)]);
            parts.extend(halves.filter(|set| !set.is_clear() && seen.insert(set.clone())));
        }
    }
    [pools, parts]
}

/// What must land on one set, in one metric or in hosts.
struct Candidate<'a> {
    nodes: &'a NodeSet,
    metric: Option<MetricId>,
    amount: u64,
}

impl Candidate<'_> {
    fn shares(&self, scope: &Scope) -> impl Iterator<Item = (usize, u64)> {
        let share = move |node| self.metric.map_or(1, |metric| scope.limit(NodeId::new(node), metric)).min(self.amount);
        self.nodes.ones().map(move |node| (node, share(node)))
    }

    fn need(&self, weight: u64) -> Need {
        let nodes = self.nodes.ones().map(|node| node as u32).collect();
        Need { nodes, metric: self.metric.map(|metric| metric.0), weight }
    }
}

/// The likeliest argument from `sets` that no layout is within `scope`. The verifier says whether it holds.
pub(super) fn suggest(scope: &Scope, sets: &[NodeSet], deadline: &Deadline) -> Argument {
    let (problem, demands) = (scope.problem, Demands::new(scope));
    let of_set = |nodes| {
        let amounts = if deadline.is_past() { Vec::new() } else { demands.on(nodes) };
        let metrics = problem.metric_ids().map(Some).chain([None]);
        metrics.zip(amounts).map(move |(metric, amount)| Candidate { nodes, metric, amount })
    };
    let candidates: Vec<Candidate> = sets.par_iter().flat_map_iter(of_set).filter(|each| each.amount > 0).collect();
    let is_short =
        |each: &&Candidate| each.shares(scope).fold(each.amount, |left, (_, own)| left.saturating_sub(own)) > 0;
    if let Some(short) = candidates.iter().find(is_short) {
        return Argument::Counting(vec![short.need(1)]);
    }
    let mut needs = Vec::new();
    for metric in problem.metric_ids().filter(|_| (1..u64::MAX).contains(&scope.ceilings[Objective::Reserve])) {
        let own = candidates.iter().filter(|each| each.metric == Some(metric));
        needs.extend(own.max_by_key(|each| demands.reserve(each.nodes, metric, each.amount)).map(|each| each.need(0)));
    }
    if scope.ceilings[Objective::Nodes] < u64::MAX {
        let weights = candidates.iter().zip(weigh(scope, &candidates).unwrap_or_default());
        needs.extend(weights.filter(|&(_, weight)| weight > 0).map(|(each, weight)| each.need(weight)));
    }
    Argument::Counting(needs)
}

/// The weights under which the needs take the most nodes: the duals of covering them with fractions of nodes.
fn weigh(scope: &Scope, candidates: &[Candidate]) -> Option<Vec<u64>> {
    let mut shares = vec![Vec::new(); scope.problem.nodes.len()];
    for (index, candidate) in candidates.iter().enumerate() {
        candidate.shares(scope).for_each(|(node, share)| shares[node].push((index, share)));
    }
    let mut kinds: FxHashMap<_, f64> = FxHashMap::default();
    shares.into_iter().for_each(|shares| *kinds.entry(shares).or_default() += 1.0);
    let (mut program, mut rows) = (RowProblem::default(), vec![Vec::new(); candidates.len()]);
    for (shares, nodes) in kinds {
        let column = program.add_column(1.0, 0.0..=nodes);
        shares
            .into_iter()
            .for_each(|(row, share)| rows[row].push((column, share as f64 / candidates[row].amount as f64)));
    }
    rows.iter().for_each(|row| program.add_row(1.0.., row));
    let mut model = program.try_optimise(Sense::Minimise).ok()?;
    model.set_option("threads", 1);
    model.set_option("simplex_iteration_limit", 20_000);
    let solution = model.try_solve().ok()?.get_solution();
    let weights = solution.dual_rows().iter().zip(candidates).map(|(dual, each)| dual / each.amount as f64);
    let heaviest = weights.clone().fold(f64::MIN_POSITIVE, f64::max);
    Some(weights.map(|weight| (weight / heaviest * (1u64 << 60) as f64) as u64).collect())
}
