//! Replays a branch-and-price proof of a bound on the cost of moves.
//!
//! The linking rows are relaxed with Lagrangian prices of at least 0. A legal layout keeps the rows, so its cost is at
//! least its priced cost less the priced limits. The priced cost splits into one knapsack for each node. Branching
//! variables divide the layouts among the leaves of a tree, and each leaf has prices of its own.

use quorate_models::{LoadId, NodeId, PartitionId};
use rayon::prelude::*;
use smallvec::SmallVec;

use super::knapsack::Offer;
use super::rows::{ArrivalClass, Decision, LinkingRow};
use super::{
    Branch, BranchVariable, Case, FINE_BITS, IMPOSSIBLE, Knapsack, PRICE_BITS, PriceTree, Rows, Scope, Stop, Test,
};

/// Whether the tree is complete, and the bound of each leaf is more than the scope allows.
pub(super) fn refutes(scope: &Scope, tree: &PriceTree, stop: Stop) -> Option<bool> {
    let rows = Rows::new(scope, tree.objective(), &tree.rows, stop)?;
    let (gcd, ceiling) = rows.gcd_and_ceiling();
    let bound = |case: &Case, path: &[(BranchVariable, bool)]| {
        let duals = Duals::new(&rows, &tree.zones, case, path)?;
        let least = |node| duals.knapsack(NodeId::new(node)).least(case.knapsacks.get(node)?, stop);
        let parts: Option<Vec<_>> = (0..scope.problem.nodes.len()).into_par_iter().map(least).collect();
        Some(duals.bound(&parts?, gcd))
    };
    let (mut path, mut branches) = (Vec::new(), tree.branches.iter());
    loop {
        let case = match branches.next()? {
            Branch::Split(variable) => {
                path.push((*variable, true));
                continue;
            }
            Branch::Case(case) => case,
        };
        if bound(case, &path)? <= ceiling {
            return Some(false);
        }
        while path.pop_if(|(_, value)| !*value).is_some() {}
        let Some((_, value)) = path.last_mut() else { return Some(branches.next().is_none()) };
        *value = false;
    }
}

/// The prices of one leaf, arranged by partition. Sums are in units of 2^-[`FINE_BITS`].
pub struct Duals<'a> {
    rows: &'a Rows<'a>,
    case: &'a Case,
    /// The branching variables that are fixed on the way from the root.
    path: &'a [(BranchVariable, bool)],
    zones: &'a [u8],
    /// For each pool, the zones where it takes replicas.
    destinations: Vec<Vec<u8>>,
    priced: Vec<SmallVec<[(&'a LinkingRow, u64); 1]>>,
    /// For each partition, the classes whose arrivals are counted. To overlook any other arrival costs nothing.
    classes: Vec<SmallVec<[ArrivalClass; 2]>>,
    /// The partitions whose arrivals have a price or are branched on, so that a knapsack must consider them.
    candidates: Vec<PartitionId>,
    /// The sum of each limit times its price, which the bound subtracts.
    priced_limits: i128,
}

impl<'a> Duals<'a> {
    /// `None` if the prices do not fit the rows, or add up to more than 64 bits. That keeps all sums within 128.
    pub fn new(
        rows: &'a Rows<'a>,
        zones: &'a [u8],
        case: &'a Case,
        path: &'a [(BranchVariable, bool)],
    ) -> Option<Self> {
        let problem = rows.scope.problem;
        case.prices.iter().chain(&case.zone_prices).try_fold(0u64, |sum, &price| sum.checked_add(price))?;
        let zones = if case.zone_prices.is_empty() { &[] } else { zones.get(..problem.nodes.len())? };
        let open =
            |pool: &quorate_models::Pool| distinct(pool.arrive.ones().map_while(|node| zones.get(node).copied()));
        let (priced, classes) = (vec![SmallVec::new(); problem.partitions.len()], Vec::new());
        let destinations = problem.pools.iter().map(open).collect();
        let mut this =
            Self { rows, case, path, zones, destinations, priced, classes, candidates: Vec::new(), priced_limits: 0 };
        this.classes.resize(problem.partitions.len(), SmallVec::new());
        for (linking, &price) in rows.linking.get(..case.prices.len())?.iter().zip(&case.prices) {
            let id = linking.partition;
            this.priced_limits += (i128::from(price) * i128::from(linking.limit)) << (FINE_BITS - PRICE_BITS);
            linking.members.iter().filter(|_| price > 0).for_each(|&member| this.priced[member].push((linking, price)));
            this.candidates.extend((price > 0 && linking.class.is_some()).then_some(id));
            let class = linking.class.filter(|class| !this.classes[id].contains(class));
            this.classes[id].extend(class);
        }
        // An arrival pays for changing clusters. A partition without arrival rows pays its least such cost instead.
        let crossing_costs =
            problem.partition_ids().filter(|&id| this.classes[id].is_empty()).map(|id| rows.crossing_costs[id]);
        this.priced_limits -= crossing_costs.map(i128::from).sum::<i128>() << FINE_BITS;
        let branched = path.iter().filter_map(|(variable, _)| this.branched_row(variable)).map(|row| row.partition);
        this.candidates = distinct(this.candidates.iter().copied().chain(branched));
        for (&zone, rooms) in zones.iter().zip(&rows.rooms) {
            this.priced_limits = this.priced_limits.checked_add(this.zone_price(zone, rooms))?;
        }
        Some(this)
    }

    /// The row whose arrivals `variable` branches on, if that row takes part in this leaf.
    fn branched_row(&self, variable: &BranchVariable) -> Option<&'a LinkingRow> {
        let Test::Arrives(row) = variable.test else { return None };
        let row = self.rows.linking[..self.case.prices.len()].get(row as usize)?;
        (row.partition.0 == variable.partition && row.class.is_some()).then_some(row)
    }

    fn zone_price(&self, zone: u8, amounts: &[impl Copy + Into<i128>]) -> i128 {
        let prices = self.case.zone_prices.iter().skip(usize::from(zone) * amounts.len());
        prices.zip(amounts).map(|(&price, &amount)| i128::from(price) * amount.into()).sum()
    }

    /// The choices on `node`: a group for each running replica, then one for each partition that may arrive.
    pub fn knapsack(&self, node: NodeId) -> Knapsack {
        let (problem, residents) = (self.rows.scope.problem, &self.rows.residents[node]);
        let path: Vec<_> = self.path.iter().filter(|(variable, _)| variable.node == node.0).collect();
        // A branching variable restricts only the choices that it is about.
        let is_admitted = |id: PartitionId, origin: Option<u32>, decision: Option<Decision>| {
            path.iter().filter(|(variable, _)| variable.partition == id.0).all(|(variable, value)| {
                let (is_meant, holds) = match (variable.test, self.branched_row(variable)) {
                    (Test::Stays(meant), _) => (origin == Some(meant), matches!(decision, Some(Decision::Stay { .. }))),
                    (Test::Leads(meant), _) => (origin == Some(meant), decision.is_some_and(Decision::leads)),
                    (Test::Drops(meant), _) => (origin == Some(meant), decision == Some(Decision::Drop)),
                    (_, row) => (
                        origin.is_none() && row.is_some(),
                        decision == row.and_then(|row| row.class).map(Decision::Arrive),
                    ),
                };
                !is_meant || holds == *value
            })
        };
        let mut offers = Vec::new();
        for (group, &(id, origin)) in residents.iter().enumerate() {
            let decisions =
                self.rows.decisions(id, origin).filter(|&decision| is_admitted(id, Some(origin), Some(decision)));
            offers.extend(decisions.map(|decision| self.offer(group, id, Some(origin), node, decision)));
        }
        for (group, &id) in (residents.len()..).zip(&self.candidates) {
            let may_arrive = |class: &&ArrivalClass| {
                problem.may_arrive(id, node) && (!class.primary || problem.may_lead_on(id, node))
            };
            offers.extend(is_admitted(id, None, None).then_some(Offer { group, cost: 0, load: &[] }));
            let decisions = self.classes[id].iter().filter(may_arrive).map(|&class| Decision::Arrive(class));
            let decisions = decisions.filter(|&decision| is_admitted(id, None, Some(decision)));
            offers.extend(decisions.map(|decision| self.offer(group, id, None, node, decision)));
        }
        Knapsack::new(offers, residents.len(), residents.len() + self.candidates.len(), &self.rows.rooms[node])
    }

    fn offer(&self, group: usize, id: PartitionId, origin: Option<u32>, node: NodeId, decision: Decision) -> Offer<'a> {
        let problem = self.rows.scope.problem;
        let term = |&(row, price): &(&LinkingRow, u64)| {
            i128::from(price) * i128::from(self.rows.coefficient(row, id, node, decision))
        };
        let rows: i128 = self.priced[id].iter().map(term).sum();
        let in_zone = |zone: &u8, load: LoadId| self.zone_price(*zone, problem.load(load));
        let load = match decision {
            Decision::Stay { primary } => Some(problem.partitions[id].loads(origin).of(primary)),
            Decision::Arrive(class) => Some(class.load),
            Decision::Leave { .. } | Decision::Drop => None,
        };
        let zone = match decision {
            // With no arrival to pay for it, a replica pays for the cheapest zone as it leaves.
            Decision::Leave { class, .. } if self.classes[id].is_empty() => {
                self.destinations[problem.service_of(id).pool].iter().map(|zone| in_zone(zone, class.load)).min()
            }
            _ => self.zones.get(node.index()).zip(load).map(|(zone, load)| in_zone(zone, load)),
        };
        let own = i128::from(self.rows.cost(id, origin, node, decision)) << FINE_BITS;
        let cost = own + (rows << (FINE_BITS - PRICE_BITS)) + zone.unwrap_or(0);
        Offer { group, cost, load: load.map_or(&[], |load| problem.load(load)) }
    }

    /// The least value of any layout in this leaf, given each node's [`Knapsack::least`].
    pub fn bound(&self, parts: &[i128], gcd: u64) -> u64 {
        if parts.contains(&Knapsack::IMPOSSIBLE) {
            return IMPOSSIBLE;
        }
        let sum = parts.iter().sum::<i128>().saturating_sub(self.priced_limits).max(0) as u128;
        u64::try_from(sum.div_ceil(u128::from(gcd) << FINE_BITS) * u128::from(gcd)).unwrap_or(IMPOSSIBLE)
    }
}

fn distinct<T: Ord>(items: impl Iterator<Item = T>) -> Vec<T> {
    items.collect::<std::collections::BTreeSet<_>>().into_iter().collect()
}
