//! A replica's *footprint*: what it adds to each term of `imbalance`, in either role.

use quorate_models::{BalanceTerm, Measure, PartitionId, Problem, RoleLoads};
use rustc_hash::FxHashMap;

/// What a replica adds to one term.
#[derive(Clone, Copy)]
pub(crate) struct Entry {
    pub(crate) term: usize,
    /// As a secondary, and as the primary.
    pub(crate) amounts: [f64; 2],
}

/// The distinct footprints, by number. They leave out a term that has neither a band nor a capacity.
pub(crate) struct Footprints {
    entries: Vec<Entry>,
    /// The first entry of each footprint, and then the number of entries.
    starts: Vec<u32>,
    /// For each partition in turn, the footprint of each running replica and of a new one.
    numbers: Vec<u32>,
    /// Where each partition starts in `numbers`, and then their count.
    firsts: Vec<u32>,
    /// By term, the mean of the replicas' amounts that are not zero.
    pub(crate) typical: Vec<f64>,
}

impl Footprints {
    pub(crate) fn new(problem: &Problem) -> Self {
        let is_limited = |term: &BalanceTerm| match term.measure {
            Measure::Load(metric) => problem.nodes.iter().any(|node| node.capacities[metric].is_some()),
            Measure::Primaries | Measure::Replicas => false,
        };
        let matters = Vec::from_iter(problem.balance.iter().map(|term| term.counts() || is_limited(term)));
        let (mut entries, mut starts, mut numbers, mut firsts) = (Vec::new(), vec![0], Vec::new(), vec![0]);
        let mut known = FxHashMap::default();
        for (id, partition) in problem.partition_ids().zip(&problem.partitions) {
            let (terms, stateful) = (problem.balance_terms_of(id), problem.service_of(id).stateful);
            let last_term = terms.clone().next_back();
            let mut add = |loads: RoleLoads| {
                let entry = |term: usize| {
                    let amount = |primary| problem.balance[term].amount(problem, loads.of(primary), primary) as f64;
                    Entry { term, amounts: [amount(false), amount(stateful)] }
                };
                entries.extend(
                    terms.clone().filter(|&term| matters[term]).map(entry).filter(|own| own.amounts != [0.0; 2]),
                );
                starts.push(entries.len() as u32);
                starts.len() as u32 - 2
            };
            for loads in partition.running.iter().map(|running| running.loads).chain([partition.fresh]) {
                numbers.push(*known.entry((loads, stateful, last_term)).or_insert_with(|| add(loads)));
            }
            firsts.push(numbers.len() as u32);
        }
        let mut footprints = Self { entries, starts, numbers, firsts, typical: Vec::new() };
        let mut sums = vec![(0.0, 0.0f64); problem.balance.len()];
        for entry in footprints.numbers.iter().flat_map(|&number| footprints.entries(number)) {
            let (sum, count) = &mut sums[entry.term];
            (*sum, *count) = (*sum + entry.amounts[0].max(entry.amounts[1]), *count + 1.0);
        }
        footprints.typical = sums.into_iter().map(|(sum, count)| (sum / count.max(1.0)).max(1.0)).collect();
        footprints
    }

    /// The footprint of the running replica `origin` of `partition`, or of a new one if it has no such.
    pub(crate) fn of(&self, partition: PartitionId, origin: u32) -> u32 {
        let (first, end) = (self.firsts[partition.index()], self.firsts[partition.index() + 1]);
        self.numbers[(first + origin.min(end - first - 1)) as usize]
    }

    #[inline]
    pub(crate) fn entries(&self, number: u32) -> &[Entry] {
        &self.entries[self.starts[number as usize] as usize..self.starts[number as usize + 1] as usize]
    }
}
