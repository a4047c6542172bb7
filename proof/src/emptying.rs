//! The least that it costs to empty a node, or to take load off it, wherever that load goes.

use quorate_models::{MetricId, MoveRates, NodeId, Problem, RoleLoads, Values};

/// What emptying each node adds to an objective on moves.
pub struct EmptyingCosts {
    /// By node, what emptying it costs beyond the moves that it needs if it stays in use.
    pub by_node: Vec<u64>,
    /// The cost that comes on top: of moving the replicas that may not stay, and of relieving the overloaded nodes.
    pub(super) forced: u64,
}

impl EmptyingCosts {
    /// The costs at these `rates`, in the layouts that keep the limits on load of `ceilings`.
    pub fn new(problem: &Problem, rates: MoveRates, ceilings: &Values) -> Self {
        let (mut residents, mut forced) = (vec![Vec::new(); problem.nodes.len()], 0);
        for (id, partition) in problem.partition_ids().zip(&problem.partitions) {
            // A surplus replica may be dropped for nothing.
            let survivors = partition.running.iter().filter(|_| partition.running.len() == partition.kept as usize);
            for own in survivors.filter(|own| problem.may_stay(id, own.node)) {
                residents[own.node].push((own.loads, (rates.per_move)(own.price)));
            }
            forced += rates.least_cost(problem, id, 0);
        }
        let spared = |(node, own): (NodeId, &Vec<(RoleLoads, u64)>)| {
            let relief = |metric| relief_cost(problem, own, metric, problem.load_limit(node, metric, ceilings));
            let relief = problem.metric_ids().map(relief).max().unwrap_or(0);
            forced += relief;
            own.iter().map(|&(_, cost)| cost).sum::<u64>() - relief
        };
        let by_node = problem.node_ids().zip(&residents).map(spared).collect();
        Self { by_node, forced }
    }
}

/// The least that it costs to bring the `residents` of a node within `limit`, each in the role with less load.
fn relief_cost(problem: &Problem, residents: &[(RoleLoads, u64)], metric: MetricId, limit: u64) -> u64 {
    let moves = residents.iter().map(|&(loads, cost)| {
        let [secondary, primary] = problem.role_amounts(loads, metric);
        (secondary.min(primary), cost)
    });
    match moves.clone().map(|(load, _)| load).sum::<u64>().saturating_sub(limit) {
        0 => 0,
        excess => Shedding::new(moves).least_cost(excess).expect("moving all of them sheds all their load"),
    }
}

/// The moves that could take the load of one metric off one node. Nodes that could be opened for a load are alike.
pub struct Shedding {
    /// The load and the cost of the first so many moves, with the most load for its cost first.
    thriftiest: Vec<(u64, u64)>,
    /// The most load, and apart from that the least cost, of so many moves.
    extremes: Vec<(u64, u64)>,
}

impl Shedding {
    /// Takes the load and the cost of each move.
    pub fn new(moves: impl IntoIterator<Item = (u64, u64)>) -> Self {
        let mut moves: Vec<(u64, u64)> = Vec::from_iter(moves.into_iter().filter(|&(load, _)| load > 0));
        moves.sort_by(|a, b| (u128::from(b.0) * u128::from(a.1)).cmp(&(u128::from(a.0) * u128::from(b.1))));
        let (mut loads, mut costs): (Vec<u64>, Vec<u64>) = moves.iter().copied().unzip();
        loads.sort_unstable();
        costs.sort_unstable();
        Self { thriftiest: running_sums(moves), extremes: running_sums(loads.into_iter().rev().zip(costs)) }
    }

    /// The higher of two bounds on the cost of taking `load` off: by moves that may be split, and by their number.
    /// `None` if all the moves together fall short.
    pub fn least_cost(&self, load: u64) -> Option<u64> {
        let [last, fewest] =
            [&self.thriftiest, &self.extremes].map(|sums| sums.partition_point(|&(moved, _)| moved < load));
        let Some(before) = last.checked_sub(1).map(|at| self.thriftiest[at]) else { return Some(0) };
        let upto = self.thriftiest.get(last)?;
        let part = (u128::from(load - before.0) * u128::from(upto.1 - before.1)).div_ceil((upto.0 - before.0).into());
        Some((before.1 + part as u64).max(self.extremes[fewest].1))
    }
}

/// The sums of the first so many `pairs`, from none to all.
fn running_sums(pairs: impl IntoIterator<Item = (u64, u64)>) -> Vec<(u64, u64)> {
    let sums = pairs.into_iter().scan((0, 0), |sum, (load, cost)| {
        *sum = (load.saturating_add(sum.0), cost + sum.1);
        Some(*sum)
    });
    [(0, 0)].into_iter().chain(sums).collect()
}

#[cfg(test)]
mod tests {
    use super::Shedding;

    #[test]
    fn no_set_of_moves_sheds_a_load_for_less_than_the_bound() {
        let moves = [(9, 30), (4, 10), (4, 15), (0, 1), (3, 0), (7, 40), (1, 10)];
        let shedding = Shedding::new(moves);
        let sum_of = |set: u32| {
            let chosen = (0..moves.len()).filter(|index| set >> index & 1 == 1);
            chosen.fold((0, 0), |sum, index| (sum.0 + moves[index].0, sum.1 + moves[index].1))
        };
        for load in 0..=29 {
            let cheapest = (0..1 << moves.len()).map(sum_of).filter(|sum| sum.0 >= load).map(|sum| sum.1).min();
            assert_eq!(shedding.least_cost(load).is_some(), cheapest.is_some(), "{load}");
            assert!(shedding.least_cost(load) <= cheapest, "{load}");
        }
        assert_eq!([3, 7, 28].map(|load| shedding.least_cost(load)), [0, 10, 105].map(Some));
        // Half of a second move would do, but moves are whole.
        assert_eq!(Shedding::new([(4, 10); 3]).least_cost(6), Some(20));
    }
}
