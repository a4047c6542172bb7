//! A convex cost on each node's distance from its bands, in the linear model.

use quorate_models::{BalanceTerm, Band, Measure};

use crate::formulation::choices::NodeChoices;
use crate::formulation::model::{Int, Sum};
use crate::formulation::writer::{CostWriter, Load, Stopped};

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

/// Returns a variable that is at least the cost of `load`: it lies above each line that can be reached.
fn write_cost(writer: &mut CostWriter, band: &Band, load: &Load) -> Sum {
    let furthest = band.distance(0).max(band.distance(load.most)).min(band.reach(writer.ceiling));
    let distance = writer.model.integer(furthest.div_ceil(band.grain())) * band.grain();
    writer.at_most(&load.sum, distance.clone() + Int::from(band.high));
    writer.at_most(Int::from(band.low), distance.clone() + &load.sum);
    // One sum of the distance at its rates spares each line the division by the share, which varisat finds hard.
    let unit = u128::from(band.weight * band.grain());
    let most = band.scaled_cost(furthest.next_multiple_of(band.grain())) / unit;
    let scaled = writer.model.integer(most as Int) * unit as Int;
    for line in band.lines().take_while(|line| line.start < furthest) {
        writer.at_most(distance.clone() * line.slope as Int, scaled.clone() + line.offset as Int);
    }
    let cost = writer.model.integer(band.cost(band.high + furthest));
    writer.at_most(scaled, cost.clone() * band.share);
    cost
}
