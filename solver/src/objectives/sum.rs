//! The weighted sum that a problem states: costs on each replica's place, and hinges on each node's loads.

use quorate_models::{CostFunction, NodeId};

use super::places::{count_moves, write_moves};
use crate::formulation::choices::{Choice, Choices, Source};
use crate::formulation::model::{Int, Sum};
use crate::formulation::writer::{CostWriter, Load, Stopped};

/// Writes the rows that measure `function`, given the placement variables, the nodes in use and their loads.
pub(super) fn write(
    writer: &mut CostWriter,
    function: &CostFunction,
    (all, used, loads): (&[Choices], &Sum, &[Vec<Load>]),
) -> Result<Sum, Stopped> {
    let (problem, mut value) = (writer.problem, used.clone() * function.per_node);
    for own in all {
        writer.poll()?;
        for &(rates, weight) in &function.moves {
            value += write_moves(writer, rates, own) * weight;
        }
        let distance = |choice: &Choice| {
            let home = problem.partitions[own.id].home_of(choice.replica);
            let home = home.filter(|_| matches!(choice.source, Source::Move(_)))?;
            Some((choice.var, function.distances.as_ref()?.between(home, choice.replica.node).into()))
        };
        value += Sum::weighted(own.list.iter().filter_map(distance));
    }
    if function.busiest_service > 0 {
        let kept = |partitions: std::ops::Range<usize>| problem.partitions[partitions].iter().map(|own| own.kept).sum();
        let most = writer.model.integer(problem.whole_services().map(kept).max().unwrap_or(0u32));
        for partitions in problem.whole_services() {
            let moves = all[partitions].iter().fold(Sum::default(), |sum, own| sum + count_moves(problem, own));
            writer.at_most(moves, &most);
        }
        value += most * function.busiest_service;
    }
    for hinge in &function.hinges {
        for (node, loads) in (0..).map(NodeId).zip(loads) {
            let Some(threshold) = hinge.thresholds[node] else { continue };
            writer.poll()?;
            let (mut above, mut most) = (Sum::from(-Int::from(threshold)), -Int::from(threshold));
            for &(metric, factor) in &hinge.terms {
                above += loads[metric].sum.clone() * factor;
                most += Int::from(factor.max(0)) * Int::from(loads[metric].most);
            }
            let excess = writer.model.integer(most.max(0));
            writer.at_most(above, &excess);
            value += excess * hinge.weight;
        }
    }
    Ok(value)
}
