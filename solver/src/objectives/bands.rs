//! A convex cost on each node's distance from its bands, in the linear model.

use quorate_models::{BalanceTerm, Band, Measure};

use crate::formulation::choices::NodeChoices;
use crate::formulation::model::{Int, Sum};
use crate::formulation::writer::{CostWriter, Load, Stopped};

/// A distance of up to this many grains is written in unary, on which varisat propagates best. Stored proofs rest on it.
const MOST_IN_UNARY: u64 = 24;

/// Writes the rows that measure `imbalance`, given the `loads` and the placement variables of each node.
pub(super) fn write(
    writer: &mut CostWriter,
    loads: &[Vec<Load>],
    choices: &[Vec<NodeChoices>],
) -> Result<Sum, Stopped> {
    let (problem, mut imbalance) = (writer.problem, Sum::default());
    for term in problem.balance.iter().filter(|term| term.counts()) {
        for (node, band) in problem.node_ids().filter_map(|node| Some((node, term.band(node)?))) {
            writer.poll()?;
            imbalance += match term.measure {
                Measure::Load(metric) => write_cost(writer, band, &loads[node][metric]),
                Measure::Primaries | Measure::Replicas => {
                    write_cost(writer, band, &count(writer, term, &choices[node]))
                }
            };
        }
    }
    Ok(imbalance)
}

/// The amount of a `term` that counts replicas, on the node with these `choices`.
fn count(writer: &CostWriter, term: &BalanceTerm, choices: &[NodeChoices]) -> Load {
    let before = |index: usize| choices.partition_point(|(own, _)| own.id.index() < index);
    let own = term.partitions.as_ref().map_or(choices, |range| &choices[before(range.start)..before(range.end)]);
    let amounts = own
        .iter()
        .flat_map(|&(_, here)| here)
        .map(|choice| (choice.var, Int::from(term.amount(writer.problem, choice.load, choice.replica.primary))));
    let sum = Sum::weighted(amounts);
    let most = own.iter().map(|(own, _)| u64::from(own.per_node)).sum::<u64>();
    Load { most: most.min(writer.model.range(&sum).1 as u64), sum }
}

/// Returns a sum that is at least the cost of `load`.
fn write_cost(writer: &mut CostWriter, band: &Band, load: &Load) -> Sum {
    let furthest = band.distance(0).max(band.distance(load.most)).min(band.reach(writer.ceiling));
    let grains = furthest.div_ceil(band.grain());
    let (distance, cost) =
        if grains <= MOST_IN_UNARY { in_unary(writer, band, grains) } else { by_lines(writer, band, grains) };
    writer.at_most(&load.sum, distance.clone() + Int::from(band.high));
    writer.at_most(Int::from(band.low), distance + &load.sum);
    cost
}

/// A distance of up to so many `grains` and its cost, with a 0/1 variable for each grain.
fn in_unary(writer: &mut CostWriter, band: &Band, grains: u64) -> (Sum, Sum) {
    let cost_at = |grains: u64| band.cost(band.high + grains * band.grain());
    let (mut distance, mut cost, mut previous) = (Sum::default(), Sum::default(), Sum::from(1));
    for grain in 1..=grains {
        let is_reached = writer.model.integer(1);
        writer.at_most(&is_reached, std::mem::replace(&mut previous, is_reached.clone()));
        distance += is_reached.clone() * band.grain();
        cost += is_reached * (cost_at(grain) - cost_at(grain - 1));
    }
    (distance, cost)
}

/// A distance of up to so many `grains`, and a cost that lies above each line that it can reach.
fn by_lines(writer: &mut CostWriter, band: &Band, grains: u64) -> (Sum, Sum) {
    let (furthest, unit) = (grains * band.grain(), u128::from(band.weight * band.grain()));
    let distance = writer.model.integer(grains) * band.grain();
    // The cost times the share spares each line the division by the share, which varisat finds hard.
    let scaled = writer.model.integer((band.scaled_cost(furthest) / unit) as Int) * unit as Int;
    for line in band.lines().take_while(|line| line.start < furthest) {
        writer.at_most(distance.clone() * line.slope as Int, scaled.clone() + line.offset as Int);
    }
    let cost = writer.model.integer(band.cost(band.high + furthest));
    writer.at_most(scaled, cost.clone() * band.share);
    (distance, cost)
}
