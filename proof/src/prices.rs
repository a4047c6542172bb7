//! The bound on the cost of moves.
//!
//! Put any price of at least 0 on each row. A legal layout keeps the rows, so its cost is at least
//! its priced cost less what the rows' limits are worth. The priced cost is a sum over nodes, and
//! each node's part is at least the optimum of a knapsack. Questions split the layouts into cases,
//! each with prices of its own.

use rayon::prelude::*;
use smallvec::SmallVec;

use super::knapsack::Offer;
use super::rows::{Derived, Fate, Kind};
use super::{Branch, Case, FINE_BITS, IMPOSSIBLE, Knapsack, PRICE_BITS, PriceTree, Question, Rows, Scope, Stop, Test};
use quorate_models::{LoadId, NodeId, PartitionId};

/// Whether the cases cover every layout, and each costs more than the scope allows.
pub(super) fn refutes(scope: &Scope, tree: &PriceTree, stop: Stop) -> Option<bool> {
    let rows = Rows::new(scope, tree.very_high, &tree.rows, stop)?;
    let (gcd, ceiling) = rows.gcd_and_ceiling();
    let bound = |case: &Case, answers: &[(Question, bool)]| {
        let duals = Duals::new(&rows, &tree.zones, case, answers)?;
        let least = |node| duals.knapsack(NodeId::new(node)).least(case.knapsacks.get(node)?, stop);
        let parts: Option<Vec<_>> = (0..scope.problem.nodes.len()).into_par_iter().map(least).collect();
        Some(duals.bound(&parts?, gcd))
    };
    let (mut answers, mut branches) = (Vec::new(), tree.branches.iter());
    loop {
        let case = match branches.next()? {
            Branch::Ask(question) => {
                answers.push((*question, true));
                continue;
            }
            Branch::Case(case) => case,
        };
        if bound(case, &answers)? <= ceiling {
            return Some(false);
        }
        while answers.pop_if(|(_, answer)| !*answer).is_some() {}
        let Some((_, answer)) = answers.last_mut() else { return Some(branches.next().is_none()) };
        *answer = false;
    }
}

/// The prices of one case, arranged by partition. Sums are in units of 2^-[`FINE_BITS`].
pub struct Duals<'a> {
    rows: &'a Rows<'a>,
    case: &'a Case,
    answers: &'a [(Question, bool)],
    zones: &'a [u8],
    /// For each pool, the zones where it takes replicas.
    destinations: Vec<Vec<u8>>,
    priced: Vec<SmallVec<[(&'a Derived, u64); 1]>>,
    /// For each partition, the kinds whose arrivals are counted. To overlook any other arrival costs nothing.
    kinds: Vec<SmallVec<[Kind; 2]>>,
    /// The partitions whose arrivals may earn something, or are asked about.
    bidders: Vec<PartitionId>,
    /// What the limits are worth.
    worth: i128,
}

impl<'a> Duals<'a> {
    /// `None` if the prices do not fit the rows, or add up to more than 64 bits. That keeps all sums within 128.
    pub fn new(rows: &'a Rows<'a>, zones: &'a [u8], case: &'a Case, answers: &'a [(Question, bool)]) -> Option<Self> {
        let problem = rows.scope.problem;
        case.prices.iter().chain(&case.zone_prices).try_fold(0u64, |sum, &price| sum.checked_add(price))?;
        let zones = if case.zone_prices.is_empty() { &[] } else { zones.get(..problem.nodes.len())? };
        let open =
            |pool: &quorate_models::Pool| distinct(pool.arrive.ones().map_while(|node| zones.get(node).copied()));
        let (priced, kinds) = (vec![SmallVec::new(); problem.partitions.len()], Vec::new());
        let destinations = problem.pools.iter().map(open).collect();
        let mut this = Self { rows, case, answers, zones, destinations, priced, kinds, bidders: Vec::new(), worth: 0 };
        this.kinds.resize(problem.partitions.len(), SmallVec::new());
        for (derived, &price) in rows.derived.get(..case.prices.len())?.iter().zip(&case.prices) {
            let id = derived.partition;
            this.worth += (i128::from(price) * i128::from(derived.limit)) << (FINE_BITS - PRICE_BITS);
            derived.members.iter().filter(|_| price > 0).for_each(|&member| this.priced[member].push((derived, price)));
            this.bidders.extend((price > 0 && derived.kind.is_some()).then_some(id));
            let kind = derived.kind.filter(|kind| !this.kinds[id].contains(kind));
            this.kinds[id].extend(kind);
        }
        // An arrival pays for changing clusters. Where none is counted, the least that they all pay is.
        let tolls = problem.partition_ids().filter(|&id| this.kinds[id].is_empty()).map(|id| rows.tolls[id]);
        this.worth -= tolls.map(i128::from).sum::<i128>() << FINE_BITS;
        let asked = answers.iter().filter_map(|(question, _)| this.asked_row(question)).map(|row| row.partition);
        this.bidders = distinct(this.bidders.iter().copied().chain(asked));
        for (&zone, rooms) in zones.iter().zip(&rows.rooms) {
            this.worth = this.worth.checked_add(this.zone_price(zone, rooms))?;
        }
        Some(this)
    }

    /// The row whose arrivals `question` asks about, if that takes part in this case.
    fn asked_row(&self, question: &Question) -> Option<&'a Derived> {
        let Test::Arrives(row) = question.test else { return None };
        let row = self.rows.derived[..self.case.prices.len()].get(row as usize)?;
        (row.partition.0 == question.partition && row.kind.is_some()).then_some(row)
    }

    fn zone_price(&self, zone: u8, amounts: &[impl Copy + Into<i128>]) -> i128 {
        let prices = self.case.zone_prices.iter().skip(usize::from(zone) * amounts.len());
        prices.zip(amounts).map(|(&price, &amount)| i128::from(price) * amount.into()).sum()
    }

    /// The choices on `node`: a group for each running replica, then one for each partition that may arrive.
    pub fn knapsack(&self, node: NodeId) -> Knapsack {
        let (problem, residents) = (self.rows.scope.problem, &self.rows.residents[node]);
        let answers: Vec<_> = self.answers.iter().filter(|(question, _)| question.node == node.0).collect();
        // A question that says nothing of a choice rules out nothing.
        let is_admitted = |id: PartitionId, origin: Option<u32>, fate: Option<Fate>| {
            answers.iter().filter(|(question, _)| question.partition == id.0).all(|(question, answer)| {
                let (is_meant, holds) = match (question.test, self.asked_row(question)) {
                    (Test::Stays(meant), _) => (origin == Some(meant), matches!(fate, Some(Fate::Stay { .. }))),
                    (Test::Leads(meant), _) => (origin == Some(meant), fate.is_some_and(Fate::leads)),
                    (Test::Drops(meant), _) => (origin == Some(meant), fate == Some(Fate::Drop)),
                    (_, row) => {
                        (origin.is_none() && row.is_some(), fate == row.and_then(|row| row.kind).map(Fate::Arrive))
                    }
                };
                !is_meant || holds == *answer
            })
        };
        let mut offers = Vec::new();
        for (group, &(id, origin)) in residents.iter().enumerate() {
            let fates = self.rows.fates(id, origin).filter(|&fate| is_admitted(id, Some(origin), Some(fate)));
            offers.extend(fates.map(|fate| self.offer(group, id, Some(origin), node, fate)));
        }
        for (group, &id) in (residents.len()..).zip(&self.bidders) {
            let may_arrive = |kind: &&Kind| {
                problem.may_arrive(id, node) && (!kind.primary || problem.pool_of(id).primary[node.index()])
            };
            offers.extend(is_admitted(id, None, None).then_some(Offer { group, cost: 0, load: &[] }));
            let fates = self.kinds[id].iter().filter(may_arrive).map(|&kind| Fate::Arrive(kind));
            let fates = fates.filter(|&fate| is_admitted(id, None, Some(fate)));
            offers.extend(fates.map(|fate| self.offer(group, id, None, node, fate)));
        }
        Knapsack::new(offers, residents.len(), residents.len() + self.bidders.len(), &self.rows.rooms[node])
    }

    fn offer(&self, group: usize, id: PartitionId, origin: Option<u32>, node: NodeId, fate: Fate) -> Offer<'a> {
        let problem = self.rows.scope.problem;
        let term = |&(row, price): &(&Derived, u64)| {
            i128::from(price) * i128::from(self.rows.coefficient(row, id, node, fate))
        };
        let rows: i128 = self.priced[id].iter().map(term).sum();
        let in_zone = |zone: &u8, load: LoadId| self.zone_price(*zone, problem.load(load));
        let load = match fate {
            Fate::Stay { primary } => Some(problem.partitions[id].loads(origin).of(primary)),
            Fate::Arrive(kind) => Some(kind.load),
            Fate::Leave { .. } | Fate::Drop => None,
        };
        let zone = match fate {
            // With no arrival to pay for it, a replica pays for the cheapest zone as it leaves.
            Fate::Leave { kind, .. } if self.kinds[id].is_empty() => {
                self.destinations[problem.service_of(id).pool].iter().map(|zone| in_zone(zone, kind.load)).min()
            }
            _ => self.zones.get(node.index()).zip(load).map(|(zone, load)| in_zone(zone, load)),
        };
        let own = i128::from(self.rows.cost(id, origin, node, fate)) << FINE_BITS;
        let cost = own + (rows << (FINE_BITS - PRICE_BITS)) + zone.unwrap_or(0);
        Offer { group, cost, load: load.map_or(&[], |load| problem.load(load)) }
    }

    /// The least value of any layout in this case, given each node's [`Knapsack::least`].
    pub fn bound(&self, parts: &[i128], gcd: u64) -> u64 {
        if parts.contains(&Knapsack::IMPOSSIBLE) {
            return IMPOSSIBLE;
        }
        let sum = parts.iter().sum::<i128>().saturating_sub(self.worth).max(0) as u128;
        u64::try_from(sum.div_ceil(u128::from(gcd) << FINE_BITS) * u128::from(gcd)).unwrap_or(IMPOSSIBLE)
    }
}

fn distinct<T: Ord>(items: impl Iterator<Item = T>) -> Vec<T> {
    items.collect::<std::collections::BTreeSet<_>>().into_iter().collect()
}
