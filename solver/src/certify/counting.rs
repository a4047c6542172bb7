//! Looks for sets of nodes that cannot carry what must land on them.

use highs::{RowProblem, Sense};
use quorate_models::{DomainId, MetricId, NodeId, NodeSet, Objective, Problem, Tree};
use quorate_proof::{Argument, Demands, Need, Scope};
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::deadline::Deadline;

const MOST_POOLS: usize = 64;
const MOST_DOMAINS: usize = 64;
/// The most sets times nodes, each a bit.
const MOST_BITS: usize = 1 << 28;
/// The most sets times metrics.
const MOST_CANDIDATES: usize = 1 << 20;
/// The most nodes in all needs that are weighed against each other. Each is a term of a linear program.
const MOST_SHARES: usize = 1 << 20;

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
    let most = (MOST_BITS / problem.nodes.len().max(1)).min(MOST_CANDIDATES / (1 + problem.metrics.len()));
    for (tree, domains) in Tree::BOTH.into_iter().zip(&problem.trees) {
        for domain in (1..domains.domains.len().min(MOST_DOMAINS)).map(DomainId::new) {
            if parts.len() >= most {
                break;
            }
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
    is_certain: bool,
}

impl Candidate<'_> {
    fn shares(&self, scope: &Scope) -> impl Iterator<Item = (usize, u64)> {
        let share = move |node| self.metric.map_or(1, |metric| scope.limit(NodeId::new(node), metric)).min(self.amount);
        self.nodes.ones().map(move |node| (node, share(node)))
    }

    fn need(&self, weight: u64) -> Need {
        let nodes = self.nodes.ones().map(|node| node as u32).collect();
        Need { nodes, metric: self.metric.map(|metric| metric.0), weight, certain: self.is_certain }
    }
}

/// The likeliest argument from `sets` that no layout is within `scope`. The verifier says whether it holds.
pub(super) fn suggest(scope: &Scope, sets: &[NodeSet], is_certain: bool, deadline: &Deadline) -> Argument {
    let (problem, demands) = (scope.problem, Demands::new(scope, is_certain));
    if let Some((node, metric)) = demands.pinned_overload() {
        return Argument::Counting(vec![Need {
            nodes: vec![node.0],
            metric: Some(metric.0),
            weight: 1,
            certain: true,
        }]);
    }
    let of_set = |nodes| {
        let amounts = demands.on(nodes, &|| deadline.is_past()).unwrap_or_default();
        let metrics = problem.metric_ids().map(Some).chain([None]);
        metrics.zip(amounts).map(move |(metric, amount)| Candidate { nodes, metric, amount, is_certain })
    };
    let candidates: Vec<Candidate> = sets.par_iter().flat_map_iter(of_set).filter(|each| each.amount > 0).collect();
    let is_short =
        |each: &&Candidate| each.shares(scope).fold(each.amount, |left, (_, own)| left.saturating_sub(own)) > 0;
    let in_time = || candidates.iter().take_while(|_| !deadline.is_past());
    if let Some(short) = in_time().find(is_short) {
        return Argument::Counting(vec![short.need(1)]);
    }
    let mut needs = Vec::new();
    for metric in problem.metric_ids().filter(|_| (1..u64::MAX).contains(&scope.ceilings[Objective::Reserve])) {
        let own = in_time().filter(|each| each.metric == Some(metric));
        needs.extend(own.max_by_key(|each| demands.reserve(each.nodes, metric, each.amount)).map(|each| each.need(0)));
    }
    if scope.ceilings[Objective::Nodes] < u64::MAX {
        let sizes = in_time().scan(0, |sum, each| Some(std::mem::replace(sum, *sum + each.nodes.count_ones(..))));
        let likeliest = &candidates[..sizes.take_while(|&before| before < MOST_SHARES).count()];
        let weights = likeliest.iter().zip(weigh(scope, likeliest, deadline).unwrap_or_default());
        needs.extend(weights.filter(|&(_, weight)| weight > 0).map(|(each, weight)| each.need(weight)));
    }
    Argument::Counting(needs)
}

/// The weights under which the needs take the most nodes: the duals of covering them with fractions of nodes.
fn weigh(scope: &Scope, candidates: &[Candidate], deadline: &Deadline) -> Option<Vec<u64>> {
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
    model.set_option("time_limit", deadline.left().as_secs_f64());
    let solution = model.try_solve().ok()?.get_solution();
    let weights = solution.dual_rows().iter().zip(candidates).map(|(dual, each)| dual / each.amount as f64);
    let heaviest = weights.clone().fold(f64::MIN_POSITIVE, f64::max);
    Some(weights.map(|weight| (weight / heaviest * (1u64 << 60) as f64) as u64).collect())
}
