//! One row's multiplier in the augmented Lagrangian, and the penalty parameter that moves it.

use quorate_proof::Row;

use crate::bounds::patterns::relaxation::Relaxation;
use crate::dense::pattern::RowKind;
use crate::parameters::branch_and_price::{
    LEAST_PENALTY, OTHER_ROW_PENALTY, PENALTY_DECAY, PENALTY_GROWTH, PRIMARY_ROW_PENALTY, STEADY_STEPS,
    ZONE_ROW_PENALTY,
};

#[derive(Clone, Copy)]
pub(super) struct Multiplier {
    /// `estimate + penalty · violation`, kept up to date as weights shift. The price is this, cut off at zero.
    pub(super) trial: f64,
    /// The estimate of the row's dual value, which stays fixed between updates.
    pub(super) estimate: f64,
    /// The penalty parameter.
    pub(super) penalty: f64,
    /// The last change of the estimate, divided by the penalty parameter.
    last_step: f64,
}

impl Multiplier {
    /// The multiplier of a row that has `room` and that no pattern uses yet.
    pub(super) fn new(penalty: f64, room: f64) -> Self {
        Self { trial: -penalty * room, estimate: 0.0, penalty, last_step: 0.0 }
    }

    pub(super) fn price(&self) -> f64 {
        self.trial.max(0.0)
    }

    /// By how much the master's solution passes the row's limit. It is negative if the row has slack.
    pub(super) fn violation(&self) -> f64 {
        (self.trial - self.estimate) / self.penalty
    }

    /// Moves the estimate to the price. While it keeps moving one way the penalty grows, so that it arrives sooner.
    pub(super) fn update(&mut self, least_penalty: f64) {
        let (violation, step) = (self.violation(), (self.price() - self.estimate) / self.penalty);
        let is_steady = step * self.last_step > STEADY_STEPS;
        self.penalty =
            if is_steady { self.penalty * PENALTY_GROWTH } else { (self.penalty * PENALTY_DECAY).max(least_penalty) };
        (self.estimate, self.last_step) = (self.price(), step);
        self.trial = self.estimate + self.penalty * violation;
    }
}

/// Accounts for `weight` more of a pattern with these `coefficients`.
pub(super) fn add_weight(multipliers: &mut [Multiplier], coefficients: &[(u32, f32)], weight: f64) {
    for &(row, coefficient) in coefficients {
        let multiplier = &mut multipliers[row as usize];
        multiplier.trial += multiplier.penalty * f64::from(coefficient) * weight;
    }
}

/// The mean of the positive estimates, which sets the scale of the penalty parameters.
#[derive(Clone, Copy, Default)]
pub(super) struct MeanPrices {
    /// Rows about primaries are kept apart, since a swap costs far less than a move.
    primaries: f64,
    others: f64,
}

impl MeanPrices {
    pub(super) fn new(relaxation: &Relaxation, multipliers: &[Multiplier]) -> Self {
        let mut sums = [(0.0, 1.0); 2];
        for (multiplier, row) in multipliers.iter().zip(&relaxation.rows) {
            if multiplier.estimate > 0.0 && !matches!(row.kind, RowKind::Zone(..)) {
                let sum = &mut sums[usize::from(!is_about_primaries(row.kind))];
                *sum = (sum.0 + multiplier.estimate, sum.1 + 1.0);
            }
        }
        let [primaries, others] = sums.map(|(sum, count)| sum / count);
        Self { primaries, others }
    }

    /// The least penalty parameter of a row, which is a share of what its price is likely to be.
    pub(super) fn least_penalty(self, relaxation: &Relaxation, kind: RowKind) -> f64 {
        let (context, costs) = (relaxation.context, relaxation.scale);
        let least = LEAST_PENALTY * (costs.least * costs.cheap_move).sqrt();
        match kind {
            RowKind::Zone(..) => {
                ZONE_ROW_PENALTY * costs.cheap_move * context.zones.count as f64
                    / context.dense.problem.nodes.len() as f64
            }
            _ if is_about_primaries(kind) => least.max(PRIMARY_ROW_PENALTY * self.primaries),
            _ => least.max(OTHER_ROW_PENALTY * self.others),
        }
    }
}

fn is_about_primaries(kind: RowKind) -> bool {
    matches!(kind, RowKind::Count(_, Row::FewestPrimaries | Row::MostPrimaries))
}
