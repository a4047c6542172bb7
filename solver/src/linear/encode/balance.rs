//! Objective `imbalance`.

use quorate_models::{BalanceTerm, Objective::Imbalance};

use super::Encoder;
use super::nodes::Load;
use crate::formulation::model::{Int, Sum};
use crate::linear::halt::Halt;

impl Encoder<'_> {
    pub(super) fn measure_imbalance(&mut self, loads: &[Vec<Load>]) -> Result<(), Halt> {
        if !self.needs(Imbalance) {
            return Ok(());
        }
        let mut imbalance = Sum::default();
        for term in &self.problem.balance {
            let loads = term.nodes.iter().map(|&node| &loads[node][term.metric]);
            let most = loads.clone().map(|load| load.most).max().unwrap_or(0);
            let (lowest, highest) = (self.model.integer(most), self.model.integer(most));
            for load in loads {
                self.poll()?;
                self.model.at_most(Imbalance, &lowest, &load.sum);
                self.model.at_most(Imbalance, &load.sum, &highest);
            }
            let worst = term.value(0, most).min(self.goal.ceilings[Imbalance]);
            let (excess, value) = (self.model.integer(term.excess_at(worst).min(most)), self.model.integer(worst));
            let tolerated = self.tolerated(term, lowest, most);
            self.model.at_most(Imbalance, highest, tolerated + &excess);
            self.model.at_most(Imbalance, excess * term.weight, value.clone() * term.scale);
            imbalance += value;
        }
        self.measure(Imbalance, imbalance);
        Ok(())
    }

    /// A sum that can rise to [`BalanceTerm::tolerated`] or to `most`, whichever is less, and not above the former.
    fn tolerated(&mut self, term: &BalanceTerm, lowest: Sum, most: u64) -> Sum {
        // Each ground for tolerance, as a numerator and a denominator.
        let mut grounds = vec![(lowest.clone() + 1, 1u64)];
        grounds.extend((term.activity > 1).then(|| (Int::from(term.activity).into(), 1)));
        grounds.extend((term.threshold > 1000).then(|| (lowest.clone() * term.threshold, 1000)));
        if grounds.len() == 1 {
            return lowest + 1;
        }
        let (tolerated, mut chosen) = (self.model.integer(most), Sum::default());
        for (numerator, denominator) in grounds {
            let applies = self.model.integer(1);
            let waiver = applies.negated() * most * denominator;
            self.model.at_most(Imbalance, tolerated.clone() * denominator, numerator + waiver);
            chosen += applies;
        }
        self.model.between(Imbalance, 1, chosen, 1);
        tolerated
    }
}
