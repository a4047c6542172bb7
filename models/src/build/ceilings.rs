//! Reads the ceilings on objectives from the settings.

use crate::description::Settings;
use crate::leniency::{soft_rules, tolerated_rules};
use crate::validation::Result;
use crate::{Description, Finding, Objective, Rule, Values};

/// The ceilings that the settings of `description` state.
pub(super) fn build(description: &Description) -> Result<Values> {
    let Settings { max_moves, max_utilisation, ref tolerate, soft_rules: ref soft, .. } = description.settings;
    let is_overbooked = description.metrics.iter().any(|metric| metric.overbooking.is_some_and(|share| share != 0.0));
    let mut lenient =
        tolerate.iter().flat_map(|name| tolerated_rules(name)).chain(soft.iter().flat_map(|name| soft_rules(name)));
    let may_pass_capacity = is_overbooked || lenient.any(|rules| rules.contains(Rule::Capacity));
    let thousandths = |share: f64| {
        match share {
        // The small term keeps 0.973, which a double holds as slightly less, at 973.
        _ if share >= 0.001 && (share <= 1.0 || may_pass_capacity) => Ok((share * 1000.0 + 1e-6) as u64),
        _ => Err(Finding::new(format!(
            "a ceiling on utilisation runs from 0.1% to 100% unless a metric has overbooking or capacity may be broken, and this is {:.1}%",
            share * 100.0
        ))
        .help("a problem file writes 90% as 0.9")
        .under("maxUtilisation")
        .under("settings")),
    }
    };
    Ok(Values::UNLIMITED
        .with(Objective::Moves, max_moves.unwrap_or(u64::MAX))
        .with(Objective::Peak, max_utilisation.map_or(Ok(u64::MAX), thousandths)?))
}
