//! Prices on domain limits: the potentials of one partition's min-cost flow.
//!
//! Here a limit may be broken, at a price above that of all arrivals. So a flow always exists, and
//! it is that dear exactly if the count is impossible.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use quorate_models::{DomainId, Layout, PartitionId, Problem, Tree};
use quorate_proof::{DomainPrices, Facts, fewest_arrivals, seats};
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use crate::deadline::Deadline;
use crate::dense::network::Network;
use crate::parameters::certificates::MOST_NUMBERS;

/// What can be shown of each partition beyond what needs no evidence. A partition that does no worse in `layout` is skipped.
pub(super) fn find(problem: &Problem, layout: Option<&Layout>, deadline: &Deadline) -> Vec<DomainPrices> {
    let mut facts = Facts::new(problem);
    let falls_short = |id: PartitionId, (most, moves): (u32, u32)| {
        let partition = &problem.partitions[id];
        layout.is_none_or(|layout| {
            let placement = &layout.placements[id];
            let moved = placement.iter().filter(|&&replica| partition.moves(replica)).count();
            placement.len() < most as usize || moved > moves as usize
        })
    };
    let mut open: Vec<_> = problem.partition_ids().filter(|&id| falls_short(id, facts.best(id))).collect();
    let mut spreads = Vec::new();
    let numbers = AtomicUsize::new(0);
    while !open.is_empty() && !facts.is_hopeless() {
        let price = |&id: &PartitionId| {
            let has_means = !deadline.is_past() && numbers.load(Relaxed) <= MOST_NUMBERS;
            let spread = has_means.then(|| price(problem, id, facts.best(id), deadline))??;
            numbers.fetch_add(8 + 2 * spread.prices.iter().map(Vec::len).sum::<usize>(), Relaxed);
            Some(spread)
        };
        let found: Vec<DomainPrices> = open.par_iter().filter_map(price).collect();
        open.clear();
        for spread in found {
            let id = PartitionId(spread.partition);
            let before = facts.best(id);
            if facts.is_hopeless() || deadline.is_past() || facts.learn(&spread, &|| deadline.is_past()).is_none() {
                break;
            }
            open.extend((facts.best(id).0 < before.0).then_some(id));
            spreads.push(spread);
        }
    }
    spreads
}

/// Prices that rule out `count` replicas, or show more than `moves` moves, if there are any.
fn price(problem: &Problem, id: PartitionId, (count, moves): (u32, u32), deadline: &Deadline) -> Option<DomainPrices> {
    let own = &problem.partitions[id];
    let mut stays = seats(problem, id).take_while(|seat| !seat.is_arrival);
    if count == own.running.len() as u32 && stays.nth(count.checked_sub(1)? as usize).is_some() {
        let mut violations = Vec::new();
        quorate_models::check_partition(problem, id, &own.today(), &mut violations);
        violations.first()?;
    }
    let (penalty, faults) = (i128::from(count) + 1, problem.trees[Tree::Fault].domains.len());
    // The network's source and sink are its first two vertices.
    let vertex = |tree: Tree, domain: DomainId| match (tree, domain.index()) {
        (_, 0) => tree as usize,
        (Tree::Fault, index) => 1 + index,
        (Tree::Upgrade, index) => faults + index,
    };
    let ends = |tree: Tree, domain: DomainId| {
        let (own, parent) = (vertex(tree, domain), vertex(tree, problem.trees[tree].domains[domain].parent));
        if tree == Tree::Fault { (parent, own) } else { (own, parent) }
    };
    let domains = |tree: Tree| (1..problem.trees[tree].domains.len()).map(DomainId::new);
    let vertices = faults + problem.trees[Tree::Upgrade].domains.len();
    let mut network = Network::with_vertices(vertices);
    let mut cost = 0;
    for tree in Tree::BOTH {
        let limits = problem.domain_limits(id, tree, count);
        for domain in domains(tree) {
            let (range, (from, to)) = (limits[domain], ends(tree, domain));
            cost += penalty * i128::from(range.low);
            for (room, price) in [(range.low, -penalty), (range.high - range.low, 0), (count + 1, penalty)] {
                if room > 0 {
                    network.connect(from, to, room, price);
                }
            }
        }
    }
    // Required seats outweigh the penalties along any path.
    let required = -2 * penalty * (faults as i128 + 4);
    let mut cells: FxHashMap<_, u32> = FxHashMap::default();
    for seat in seats(problem, id) {
        let price = if seat.is_required { required } else { seat.is_arrival.into() };
        cost -= price.min(0);
        let room = cells.entry((problem.nodes[seat.node].domains, price)).or_default();
        *room = (*room + seat.room).min(count + 1);
    }
    for (([fault, upgrade], price), room) in cells {
        network.connect(vertex(Tree::Fault, fault), vertex(Tree::Upgrade, upgrade), room, price);
    }
    if !network.send(count, &|| deadline.is_past()) {
        return (!deadline.is_past()).then(|| DomainPrices { partition: id.0, prices: Default::default() });
    }
    let potentials = potentials(&network, vertices);
    let priced = |tree| {
        let price = |domain: DomainId| {
            let (from, to) = ends(tree, domain);
            Some((domain.0, i32::try_from(potentials[to] - potentials[from]).ok().filter(|&price| price != 0)?))
        };
        domains(tree).filter_map(price).collect()
    };
    cost -= network.arcs().skip(1).step_by(2).map(|(.., flow, price)| i128::from(flow) * price).sum::<i128>();
    let known = count - own.kept + moves;
    // The verifier searches under the quotas by itself, for each partition that has prices.
    let is_searched_higher =
        || fewest_arrivals(problem, id, count, &|| deadline.is_past()).is_none_or(|least| least > known);
    let is_news = cost > i128::from(known) || (!problem.quotas_of(id).is_empty() && is_searched_higher());
    is_news.then(|| DomainPrices { partition: id.0, prices: Tree::BOTH.map(priced) })
}

/// The cheapest way to each vertex from any other, over the arcs that have room.
fn potentials(network: &Network, vertices: usize) -> Vec<i128> {
    let (mut potentials, mut has_changed) = (vec![0; vertices], true);
    while std::mem::take(&mut has_changed) {
        for (from, to, _, price) in network.arcs().filter(|&(_, _, room, _)| room > 0) {
            has_changed |= potentials[from] + price < potentials[to];
            potentials[to] = potentials[to].min(potentials[from] + price);
        }
    }
    potentials
}
