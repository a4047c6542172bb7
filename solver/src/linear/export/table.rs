//! A model in the subset that every reader takes: one relation a row, no empty row, no constant in the objective.

use quorate_models::Objective;

use crate::formulation::model::{Int, Model, Origin, Sum, Var};

pub(super) struct Table {
    pub(super) uppers: Vec<Int>,
    /// The objective's weight for each variable, in the units of a plan.
    pub(super) costs: Vec<String>,
    pub(super) lines: Vec<Line>,
}

pub(super) struct Line {
    pub(super) name: String,
    pub(super) terms: Vec<(Var, Int)>,
    pub(super) relation: std::cmp::Ordering,
    pub(super) limit: Int,
}

impl Table {
    pub(super) fn new(mut model: Model, objective: Objective) -> Self {
        use std::cmp::Ordering::{Equal, Greater, Less};
        let one = model.variable(1);
        model.between(Origin::Definition, 1, Sum::from(one), 1);
        let mut weights = vec![0; model.uppers.len()];
        model.objective.terms.iter().for_each(|&(var, weight)| weights[var.0] += weight);
        weights[one.0] = model.objective.constant;
        let cost = |weight: Int| match objective.scale() {
            1 => weight.to_string(),
            scale => (weight as f64 / scale as f64).to_string(),
        };
        let mut lines = Vec::new();
        for row in model.rows {
            let stem = match row.origin {
                Origin::Rule(violation) => violation.rule.name().replace('-', "_"),
                Origin::Objective(objective) => objective.name().replace('-', "_"),
                Origin::Definition => "helper".into(),
            };
            let sides =
                if row.low == row.high { vec![(Equal, row.low)] } else { vec![(Greater, row.low), (Less, row.high)] };
            for (relation, limit) in sides.into_iter().filter_map(|(relation, limit)| Some((relation, limit?))) {
                // An LP reader may take a name that begins with `e` for an exponent.
                let name = format!("r{}_{stem}", lines.len());
                lines.push(match row.terms.as_slice() {
                    [] => Line { name, terms: vec![(one, 1)], relation, limit: limit + 1 },
                    terms => Line { name, terms: terms.to_vec(), relation, limit },
                });
            }
        }
        Self { uppers: model.uppers, costs: weights.into_iter().map(cost).collect(), lines }
    }
}
