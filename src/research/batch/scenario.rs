//! The file of scenarios: named changes to a cluster, and to what is asked of it.

use quorate_formats::{WhatIf, json, replace_settings};
use quorate_models::Finding;
use quorate_models::description::{self, Text};
use rustc_hash::FxHashSet;
use serde::{Deserialize, Deserializer, Serialize};

use crate::research::{Balance, Settings};
use crate::{Diagnostic, Options, Percent, Problem, Source};

/// Each field but `name` is the flag of `solve` with that name.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct Scenario {
    pub(super) name: String,
    #[serde(default, deserialize_with = "read_one_or_more")]
    down: Vec<String>,
    #[serde(default, deserialize_with = "read_one_or_more")]
    drain: Vec<String>,
    #[serde(default, deserialize_with = "read_one_or_more")]
    add_nodes: Vec<String>,
    #[serde(default, deserialize_with = "read_one_or_more")]
    minimize: Vec<String>,
    balance: Option<Balance>,
    #[serde(default, deserialize_with = "read_one_or_more")]
    tolerate: Vec<String>,
    max_move_cost: Option<f64>,
    max_moves: Option<u64>,
    max_utilisation: Option<Percent>,
    gap: Option<Percent>,
    pub(super) best_effort: Option<bool>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    #[serde(rename = "version")]
    _version: Option<u32>,
    scenarios: Vec<Scenario>,
}

pub(super) fn read(source: &Source) -> Result<Vec<Scenario>, Diagnostic> {
    let File { mut scenarios, .. } = json::read_versioned(source)?;
    if scenarios.is_empty() {
        return Err(Diagnostic::in_file(&source.path, "the file has no scenarios"));
    }
    scenarios.iter_mut().for_each(|scenario| scenario.name = scenario.name.trim().into());
    let mut names = FxHashSet::default();
    for (index, scenario) in scenarios.iter().enumerate() {
        let wrong = |message: &str| json::locate(source, &Finding::new(message).in_item("scenarios", index));
        if scenario.name.is_empty() {
            return Err(wrong("a scenario needs a name, which its plans take too"));
        }
        if !names.insert(&scenario.name) {
            return Err(wrong(&format!("an earlier scenario is named `{}` too", scenario.name)));
        }
        scenario
            .adjust(Options::default())
            .and(scenario.flags().for_problem())
            .map_err(|error| wrong(error.message()))?;
    }
    Ok(scenarios)
}

impl Scenario {
    fn flags(&self) -> Settings {
        let Self { balance, max_move_cost, max_moves, max_utilisation, gap, .. } = *self;
        Settings {
            minimize: self.minimize.clone(),
            tolerate: self.tolerate.clone(),
            balance,
            max_move_cost,
            max_moves,
            max_utilisation,
            gap,
            ..Settings::default()
        }
    }

    pub(super) fn adjust(&self, options: Options) -> Result<Options, Diagnostic> {
        self.flags().apply(options)
    }

    /// Its changes to `problem`. Its own settings go on top of the `shared` ones of the whole batch.
    pub(super) fn resolve(&self, problem: &Problem, shared: &description::Settings) -> Result<WhatIf, Diagnostic> {
        let settings = replace_settings(shared, &self.flags().for_problem()?);
        Ok(WhatIf { settings, ..WhatIf::new(&problem.description, &self.down, &self.drain, &self.add_nodes)? })
    }
}

fn read_one_or_more<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged, expecting = "expected text, or a list of texts")]
    enum Written {
        One(Text),
        More(Vec<Text>),
    }
    Ok(match Written::deserialize(deserializer)? {
        Written::One(text) => vec![text.to_string()],
        Written::More(texts) => texts.iter().map(Text::to_string).collect(),
    })
}
