//! A cost on each replica's place: for having none, or for being away from today's node or role.

use num_integer::gcd;
use quorate_models::{MoveRates, Partition, Problem};

use crate::formulation::choices::{Choice, Choices, Source};
use crate::formulation::model::{Int, Sum};
use crate::formulation::writer::CostWriter;

/// How many replicas the partition with the choices `own` lacks.
pub(super) fn unplaced(problem: &Problem, own: &Choices) -> Sum {
    let placed = if own.size.low == own.size.high { Int::from(own.size.high).into() } else { own.placed(problem) };
    Sum::from(Int::from(problem.partitions[own.id].wanted)) - placed
}

/// How many of its replicas move. Counting the survivors that do not stay takes far fewer terms than counting arrivals.
pub(super) fn count_moves(problem: &Problem, own: &Choices) -> Sum {
    Sum::from(Int::from(problem.partitions[own.id].kept)) - own.count(|choice| matches!(choice.source, Source::Stay(_)))
}

/// What the changes of the partition with the choices `own` cost at `rates`.
pub(super) fn write_moves(writer: &mut CostWriter, rates: MoveRates, own: &Choices) -> Sum {
    let (problem, partition) = (writer.problem, &writer.problem.partitions[own.id]);
    let rate_of = |members: &Vec<u32>| (rates.per_move)(partition.price(Some(members[0])));
    let least_rate = own.classes.iter().map(rate_of).min().unwrap_or(0);
    let crosses = |choice: &Choice| {
        let cluster = problem.nodes[choice.replica.node].cluster;
        partition.home_of(choice.replica).is_some_and(|home| problem.nodes[home].cluster != cluster)
    };
    let mut cost = count_moves(problem, own) * least_rate + own.count(crosses) * (rates.per_crossing)(problem);
    for (class, members) in own.classes.iter().enumerate().filter(|(_, members)| rate_of(members) > least_rate) {
        let stays = |choice: &Choice| matches!(choice.source, Source::Stay(at) if members.binary_search(&at).is_ok());
        // A surplus replica that does not stay may be dropped instead of moving.
        let moves = if partition.running.len() > partition.kept as usize {
            own.count(|choice| choice.source == Source::Move(class))
        } else {
            Sum::from(members.len() as Int) - own.count(stays)
        };
        cost += moves * (rate_of(members) - least_rate);
    }
    if let Some(primary) = partition.primary.filter(|_| (rates.per_swap)(problem) > 0) {
        cost += write_swap(writer, own, primary) * (rates.per_swap)(problem);
    }
    cost
}

/// A variable that is 1 unless today's `primary` leads where it is, or leaves and its class leads elsewhere.
fn write_swap(writer: &mut CostWriter, own: &Choices, primary: u32) -> Sum {
    let sources = [Source::Stay(primary), Source::Move(own.class_of(primary))];
    let leads = own.count(|choice| choice.replica.primary && sources.contains(&choice.source));
    let follows = own.count(|choice| !choice.replica.primary && choice.source == sources[0]);
    let swaps = writer.model.integer(1);
    writer.at_most(leads.negated(), &swaps);
    writer.at_most(follows, &swaps);
    swaps
}

/// Every value of an objective with these `rates` is a multiple of this, so a bound can be rounded up to one.
pub(crate) fn gcd_of_values(problem: &Problem, rates: MoveRates) -> u64 {
    let swaps = problem.partitions.iter().any(|partition| partition.primary.is_some());
    let others = [(rates.per_crossing)(problem), u64::from(swaps) * (rates.per_swap)(problem)];
    problem.partitions.iter().flat_map(Partition::prices).map(rates.per_move).chain(others).fold(0, gcd).max(1)
}

/// No layout has a higher value of an objective with these `rates`.
pub(crate) fn highest_value(problem: &Problem, rates: MoveRates) -> u64 {
    let (per_crossing, per_swap) = ((rates.per_crossing)(problem), (rates.per_swap)(problem));
    let most = |own: &Partition| {
        own.running.iter().map(|running| (rates.per_move)(running.price) + per_crossing).sum::<u64>() + per_swap
    };
    problem.partitions.iter().map(most).sum()
}
