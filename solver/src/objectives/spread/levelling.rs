//! What it costs at least to level the nodes of a type, once `imbalance` has a ceiling.
//!
//! The ceiling confines the nodes of a term to some window. Wherever that lies, the load above it must
//! leave its nodes and the load that is lacking below it must come, and no move or swap shifts load
//! more cheaply than the best one. Replicas that must move anyway, or are new, shift it for nothing.

use quorate_models::{BalanceTerm, MetricId, MoveRates, NodeSet, Problem};

use crate::numbers::least;
use crate::rules::is_charged;

/// How one metric's load can shift.
struct Mobility {
    /// By node: the load of the replicas that may stay.
    staying: Vec<u64>,
    /// Load that may come, and load that may go, at no further cost.
    free: (u64, u64),
    /// The least cost for some amount of load, as a fraction.
    rate: (u64, u64),
}

/// The least that the moves cost at `rates` if `imbalance` is at most `ceiling`.
pub(in crate::objectives) fn least_move_cost(problem: &Problem, rates: MoveRates, ceiling: u64) -> u64 {
    let of_metric = |terms: &[BalanceTerm]| {
        let mobility = Mobility::new(problem, rates, terms[0].metric);
        let load: u64 =
            terms.iter().filter(|term| is_closed(problem, term)).map(|term| mobility.least_shift(term, ceiling)).sum();
        (u128::from(load) * u128::from(mobility.rate.0)).div_ceil(mobility.rate.1.max(1).into()) as u64
    };
    let eviction = |id| u64::from(problem.evictions(id)) * (rates.per_move)(&problem.partitions[id]);
    problem.partition_ids().map(eviction).sum::<u64>()
        + problem
            .balance
            .chunk_by(|a, b| a.metric == b.metric)
            .filter(|terms| !is_charged(problem, terms[0].metric))
            .map(of_metric)
            .max()
            .unwrap_or(0)
}

/// Whether no pool reaches both into the term and beyond it. Only then is each change counted by one term alone.
fn is_closed(problem: &Problem, term: &BalanceTerm) -> bool {
    let mut nodes = NodeSet::with_capacity(problem.nodes.len());
    nodes.extend(term.nodes.iter().map(|node| node.index()));
    let is_only_term = problem.balance.iter().filter(|other| other.metric == term.metric).count() == 1;
    is_only_term
        || problem.pools.iter().all(|pool| pool.eligible.is_disjoint(&nodes) || pool.eligible.is_subset(&nodes))
}

impl Mobility {
    fn new(problem: &Problem, rates: MoveRates, metric: MetricId) -> Self {
        let mut mobility = Self { staying: vec![0; problem.nodes.len()], free: (0, 0), rate: (1, 0) };
        let amount = |load| u64::from(problem.load(load)[metric]);
        for (id, partition) in problem.partition_ids().zip(&problem.partitions) {
            let roles = partition.running.iter().map(|running| running.loads).chain([partition.fresh]);
            let roles = roles.map(|loads| (amount(loads.secondary), amount(loads.primary)));
            let (heaviest, gain, loss) = roles.fold((0, 0, 0), |(heaviest, gain, loss), (secondary, primary)| {
                (
                    secondary.max(primary).max(heaviest),
                    primary.saturating_sub(secondary).max(gain),
                    secondary.saturating_sub(primary).max(loss),
                )
            });
            for replica in partition.today() {
                let load = amount(partition.load_of(replica));
                *if problem.may_stay(id, replica.node) {
                    &mut mobility.staying[replica.node]
                } else {
                    &mut mobility.free.0
                } += load;
            }
            mobility.free.0 += u64::from(partition.wanted - partition.kept) * amount(partition.fresh.secondary);
            mobility.free.1 += (partition.running.len() as u64 - u64::from(partition.kept)) * heaviest;
            mobility.consider((rates.per_move)(partition), heaviest);
            match partition.primary {
                Some(_) => mobility.consider((rates.per_swap)(problem), gain + loss),
                None => mobility.free = (mobility.free.0 + gain, mobility.free.1 + loss),
            }
        }
        mobility
    }

    fn consider(&mut self, cost: u64, load: u64) {
        if u128::from(cost) * u128::from(self.rate.1) < u128::from(self.rate.0) * u128::from(load) {
            self.rate = (cost, load);
        }
    }

    /// The least load that must be paid for to bring `term` to `ceiling`, over all windows.
    fn least_shift(&self, term: &BalanceTerm, ceiling: u64) -> u64 {
        let loads = || term.nodes.iter().map(|&node| self.staying[node]);
        let lacking =
            |floor: u64| loads().map(|load| floor.saturating_sub(load)).sum::<u64>().saturating_sub(self.free.0);
        let above = |floor: u64| {
            let top = term.highest_at(floor, ceiling);
            loads().map(|load| load.saturating_sub(top)).sum::<u64>().saturating_sub(self.free.1)
        };
        // One rises with the floor and the other falls, so their maximum is least where they cross.
        let crossing = least(0, loads().max().unwrap_or(0), |floor| lacking(floor) >= above(floor));
        [crossing.saturating_sub(1), crossing]
            .map(|floor| lacking(floor).max(above(floor)))
            .into_iter()
            .min()
            .unwrap_or(0)
    }
}
