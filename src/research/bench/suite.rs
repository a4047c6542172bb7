//! A named set of generated problems, with what is proved about each.

use std::io::{self, Write};

use quorate_formats::{json, problem_file};
use quorate_models::{Finding, limits};
use serde::{Deserialize, Serialize};

use super::{Bench, Reference, Scores};
use crate::research::digest;
use crate::{Diagnostic, Family, Options, Source, generate};

/// A suite file.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Suite {
    #[serde(default = "current_version")]
    version: u32,
    #[serde(rename = "suite", skip_serializing_if = "Option::is_none")]
    name: Option<String>,
    /// Its problems.
    pub problems: Vec<SuiteProblem>,
}

/// The arguments of [`generate`], and what is recorded about their problem.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SuiteProblem {
    family: String,
    nodes: usize,
    partitions: usize,
    seed: u64,
    /// Of the generated problem, so that a change to the generator cannot pass unnoticed.
    digest: Option<String>,
    reference: Option<Reference>,
}

fn current_version() -> u32 {
    limits::VERSION
}

impl Suite {
    /// The suite that ships with Quorate: each family of [`generate`] at two sizes.
    pub fn core() -> Result<Self, Diagnostic> {
        Self::read(&Source::new("core", include_str!("../../../datasets/suite/core.json")))
    }

    /// Reads a suite file.
    pub fn read(source: &Source) -> Result<Self, Diagnostic> {
        let suite: Self = json::read_versioned(source)?;
        for (index, problem) in suite.problems.iter().enumerate() {
            let locate =
                |message| json::locate(source, &Finding::new(message).under("family").in_item("problems", index));
            problem.family.parse::<Family>().map_err(locate)?;
        }
        Ok(suite)
    }

    /// Writes the suite file, with a line for each problem.
    pub fn write_json(&self, out: &mut dyn Write) -> io::Result<()> {
        json::write(out, self, 1)
    }
}

impl SuiteProblem {
    /// Drops what is recorded, so that [`SuiteProblem::score`] proves it anew.
    pub fn forget(&mut self) {
        (self.digest, self.reference) = (None, None);
    }

    /// Scores the schedulers of `bench` on the family's objective, with no budget, and records the reference.
    pub fn score(&mut self, bench: &Bench) -> Result<Scores, Diagnostic> {
        let name = format!("{}-{}-{}-{}", self.family, self.nodes, self.partitions, self.seed);
        let family: Family = self.family.parse().map_err(Diagnostic::new)?;
        let problem = match generate(family, self.nodes, self.partitions, self.seed).and_then(problem_file::validate) {
            Ok(problem) => problem,
            Err(error) => return Ok(Scores::failed(&name, &error)),
        };
        let made = digest(&*problem.description);
        if self.digest.as_ref().is_some_and(|recorded| *recorded != made) {
            let error = Diagnostic::new("the generator no longer makes the problem that the suite records");
            return Ok(Scores::failed(&name, &error.help("record the suite again with --update-suite")));
        }
        let known = self.digest.replace(made).and(self.reference.clone());
        let options = Options { minimize: vec![family.objective()], max_move_cost: None, ..bench.options.clone() };
        let scores = Bench { options, ..bench.clone() }.score(&name, &problem, known)?;
        self.reference.clone_from(&scores.reference);
        Ok(scores)
    }
}
