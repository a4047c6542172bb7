//! The spread in the linear model.

use quorate_models::BalanceTerm;

use crate::formulation::model::{Int, Sum};
use crate::formulation::writer::{CostWriter, Load, Stopped};

/// Writes the rows that measure the spread of `loads`.
pub(in crate::objectives) fn write(writer: &mut CostWriter, loads: &[Vec<Load>]) -> Result<Sum, Stopped> {
    let mut imbalance = Sum::default();
    for term in &writer.problem.balance {
        let loads = term.nodes.iter().map(|&node| &loads[node][term.metric]);
        let most = loads.clone().map(|load| load.most).max().unwrap_or(0);
        let (lowest, highest) = (writer.model.integer(most), writer.model.integer(most));
        for load in loads {
            writer.poll()?;
            writer.at_most(&lowest, &load.sum);
            writer.at_most(&load.sum, &highest);
        }
        let worst = term.value(0, most).min(writer.ceiling);
        let (excess, value) = (writer.model.integer(term.excess_at(worst).min(most)), writer.model.integer(worst));
        let tolerated = tolerated(writer, term, lowest, most);
        writer.at_most(highest, tolerated + &excess);
        writer.at_most(excess * term.weight, value.clone() * term.scale);
        imbalance += value;
    }
    Ok(imbalance)
}

/// A sum that can rise to [`BalanceTerm::tolerated`] or to `most`, whichever is less, and not above the former.
fn tolerated(writer: &mut CostWriter, term: &BalanceTerm, lowest: Sum, most: u64) -> Sum {
    // Each ground for tolerance is a fraction, and one of them is chosen.
    let mut grounds = vec![(lowest.clone() + 1, 1u64)];
    grounds.extend((term.activity > 1).then(|| (Int::from(term.activity).into(), 1)));
    grounds.extend((term.threshold > 1000).then(|| (lowest.clone() * term.threshold, 1000)));
    if grounds.len() == 1 {
        return lowest + 1;
    }
    let (tolerated, mut chosen) = (writer.model.integer(most), Sum::default());
    for (numerator, denominator) in grounds {
        let applies = writer.model.integer(1);
        let waiver = applies.negated() * most * denominator;
        writer.at_most(tolerated.clone() * denominator, numerator + waiver);
        chosen += applies;
    }
    writer.model.between(writer.objective, 1, chosen, 1);
    tolerated
}
