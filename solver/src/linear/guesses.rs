//! Guesses that the early stages meet their bounds.
//!
//! Most problems place all the replicas that counting allows, and keep out of the reserve. Assuming so gives a tighter
//! model, and any layout of that model ends those stages at once.

use quorate_models::{Objective, Values};

use crate::SharedState;

/// The later stages as they would be if `unplaced`, and `reserve` where it comes next, met their bounds.
/// The guess that assumes most is first.
pub(super) fn guessed_stages(shared: &SharedState) -> Vec<(Objective, Values)> {
    let mut ceilings = shared.open_ceilings();
    let is_guessed = |pair: &&[Objective]| matches!(pair[0], Objective::Unplaced | Objective::Reserve);
    let stages = shared.order.windows(2).take_while(is_guessed).map(|pair| {
        ceilings[pair[0]] = shared.bound(pair[0], &ceilings);
        (pair[1], ceilings)
    });
    let mut stages: Vec<_> = stages.collect();
    stages.reverse();
    stages
}
