//! The solver's options as plain data, for other processes and languages.

use std::num::NonZeroUsize;
use std::time::Duration;

use quorate_models::description::{self, Text};
use quorate_models::tolerated_rules;
use serde::{Deserialize, Deserializer, Serialize, de};

use crate::{Backend, Cost, Diagnostic, Objective, Options, Percent};

/// The back ends by name.
pub(super) const BACKENDS: [(&str, Backend); 3] =
    [("auto", Backend::Auto), ("ilp", Backend::Ilp), ("sat", Backend::Sat)];

/// The command line's solver flags. What is left out takes its default.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct Settings {
    /// Objectives by name. An entry may hold several, with commas between them.
    pub minimize: Vec<String>,
    /// Whether to minimise `imbalance` and then `move-cost`, and with what band.
    pub balance: Option<Balance>,
    /// The rules whose violations of today may stay, or `all`. An entry may hold several, with commas between them.
    pub tolerate: Vec<String>,
    /// The most that the moves may cost.
    pub max_move_cost: Option<f64>,
    /// The most replicas that may change node.
    pub max_moves: Option<u64>,
    /// The most of any capacity that a node may use.
    pub max_utilisation: Option<Percent>,
    /// Seconds for each problem.
    pub time_limit: Option<f64>,
    /// Stop once every objective is proved to be this close to its optimum.
    pub gap: Option<Percent>,
    /// How many threads to use.
    pub threads: Option<NonZeroUsize>,
    /// The seed.
    pub seed: Option<u64>,
    /// `auto`, `ilp` or `sat`.
    pub backend: Option<String>,
}

/// The value of `--balance`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(untagged)]
pub enum Balance {
    /// Whether to balance, within the problem's own band.
    Asked(bool),
    /// Balance within this band.
    Within(Percent),
}

impl<'de> Deserialize<'de> for Balance {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = Text::deserialize(deserializer)?.to_string();
        text.parse().map(Self::Asked).or_else(|_| text.parse().map(Self::Within)).map_err(de::Error::custom)
    }
}

impl Settings {
    /// The part that replaces the problem file's `settings`, for [`WhatIf::settings`](crate::operate::WhatIf::settings).
    pub fn for_problem(&self) -> Result<description::Settings, Diagnostic> {
        let band = match self.balance {
            Some(Balance::Within(band)) => Some(band.at_most_whole("the band of a balance").map_err(Diagnostic::new)?),
            _ => None,
        };
        let tolerate =
            self.tolerate.iter().flat_map(|names| names.split(',')).map(|name| match tolerated_rules(name) {
                Ok(_) => Ok(name.trim().into()),
                Err(finding) => Err(finding.help.into_iter().fold(Diagnostic::new(finding.message), Diagnostic::help)),
            });
        let tolerate = tolerate.collect::<Result<_, _>>()?;
        Ok(description::Settings {
            tolerate,
            band: band.map(Percent::fraction),
            max_moves: self.max_moves,
            max_utilisation: self.max_utilisation.map(Percent::fraction),
            ..Default::default()
        })
    }

    /// `seconds` as a time limit, unless it is negative or no number.
    pub fn to_time_limit(seconds: f64) -> Option<Duration> {
        // A deadline much further off would overflow the clock.
        const TEN_YEARS: f64 = 3.2e8;
        (seconds >= 0.0).then(|| Duration::from_secs_f64(seconds.min(TEN_YEARS)))
    }

    /// `options` with each setting that is given here replaced.
    pub fn apply(&self, mut options: Options) -> Result<Options, Diagnostic> {
        if !self.minimize.is_empty() {
            let names = self.minimize.iter().flat_map(|names| names.split(','));
            options.minimize = names.map(str::parse::<Objective>).collect::<Result<_, _>>().map_err(Diagnostic::new)?;
        }
        match self.balance {
            // A scenario can opt out of a batch's `--balance`.
            Some(Balance::Asked(false)) if self.minimize.is_empty() => {
                options.minimize.retain(|&objective| objective != Objective::Imbalance);
            }
            None | Some(Balance::Asked(false)) => {}
            Some(_) if self.minimize.is_empty() => options.minimize = vec![Objective::Imbalance, Objective::MoveCost],
            Some(_) if options.minimize[0] != Objective::Imbalance => {
                let first = options.minimize[0];
                let error = format!("--balance minimises imbalance first, but --minimize puts {first} first");
                return Err(
                    Diagnostic::new(error).help(format!("leave one out, or write --minimize {first},imbalance"))
                );
            }
            Some(_) if options.minimize.contains(&Objective::MoveCost) => {}
            Some(_) => options.minimize.push(Objective::MoveCost),
        }
        if let Some(cost) = self.max_move_cost {
            let wrong = || Diagnostic::new("a budget is a number from 0 up, with at most one decimal");
            options.max_move_cost = Some(Cost::from_decimal(cost).ok_or_else(wrong)?);
        }
        if let Some(seconds) = self.time_limit {
            let wrong = || Diagnostic::new("a time limit is a number of seconds from 0 up");
            options.time_limit = Self::to_time_limit(seconds).ok_or_else(wrong)?;
            options.is_untimed = false;
        }
        if let Some(gap) = self.gap {
            options.gap = Some(gap.at_most_whole("a gap").map_err(Diagnostic::new)?.fraction());
        }
        if let Some(name) = &self.backend {
            let wrong = || Diagnostic::new(format!("there is no back end named `{name}`; choose from auto, ilp, sat"));
            options.backend = BACKENDS.iter().find(|(known, _)| known.eq_ignore_ascii_case(name)).ok_or_else(wrong)?.1;
        }
        options.threads = self.threads.or(options.threads);
        options.seed = self.seed.unwrap_or(options.seed);
        Ok(options)
    }
}
