//! A weighted sum in binary, compared with a constant.
//!
//! rustsat's adder takes memory in proportion to the constant, and loads run to 2^32.

use std::collections::VecDeque;

use rustsat::OutOfMemory;
use rustsat::encodings::CollectClauses;
use rustsat::instances::ManageVars;
use rustsat::types::{Clause, Lit};

/// Requires the weights of the true literals to add up to at most `high`.
pub(super) fn write_at_most(
    terms: &[(Lit, u128)],
    high: u128,
    clauses: &mut impl CollectClauses,
    variables: &mut impl ManageVars,
) -> Result<(), OutOfMemory> {
    let is_set = |number: u128, place: usize| number >> place & 1 == 1;
    let total: u128 = terms.iter().map(|&(_, weight)| weight).sum();
    let (mut digits, mut carries) = (Vec::new(), VecDeque::new());
    for place in 0..(u128::BITS - total.max(high).leading_zeros()) as usize {
        let mut column: VecDeque<Lit> = std::mem::take(&mut carries);
        column.extend(terms.iter().filter(|&&(_, weight)| is_set(weight, place)).map(|&(literal, _)| literal));
        while column.len() > 1 {
            let inputs: Vec<Lit> = column.drain(..column.len().min(3)).collect();
            // The outputs get the signs with which setting every variable to false, as varisat first does, adds up.
            let ones = inputs.iter().filter(|input| input.is_neg()).count();
            let [sum, carry] = [ones % 2 == 1, ones > 1].map(|is_one| variables.new_var().lit(is_one));
            write_adder(&inputs, sum, carry, clauses)?;
            column.push_back(sum);
            carries.push_back(carry);
        }
        digits.push(column.pop_front());
    }
    // The sum is too high if it has a 1 where `high` has a 0, and also each 1 of `high` above that.
    let mut above = Vec::new();
    for (place, digit) in digits.into_iter().enumerate().rev() {
        match (digit, is_set(high, place)) {
            (Some(digit), true) => above.push(!digit),
            (Some(digit), false) => clauses.add_clause(above.iter().copied().chain([!digit]).collect())?,
            (None, true) => break,
            (None, false) => {}
        }
    }
    Ok(())
}

/// Makes `sum` and `carry` the binary count of two or three `inputs`.
fn write_adder(inputs: &[Lit], sum: Lit, carry: Lit, clauses: &mut impl CollectClauses) -> Result<(), OutOfMemory> {
    let size = inputs.len() as u32;
    for set in 0..1u32 << size {
        let members = || (0..).zip(inputs).filter(move |(index, _)| set >> index & 1 == 1).map(|(_, &input)| input);
        let differs = (0..).zip(inputs).map(|(index, &input)| if set >> index & 1 == 1 { !input } else { input });
        clauses.add_clause(differs.chain([if set.count_ones() % 2 == 1 { sum } else { !sum }]).collect::<Clause>())?;
        if set.count_ones() == 2 {
            clauses.add_clause(members().map(|input| !input).chain([carry]).collect())?;
        }
        if set.count_ones() == size - 1 {
            clauses.add_clause(members().chain([!carry]).collect())?;
        }
    }
    Ok(())
}
