//! What the fuzz targets share.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use quorate_formats::fabric::Imported;
use quorate_formats::{Diagnostic, Source, problem_file};
use quorate_models::{Layout, Problem};

/// The problem that plans and certificates are read against.
pub static SHOP: LazyLock<Problem> = LazyLock::new(|| {
    let source = Source::new(path("shop.json"), include_str!("../../datasets/examples/shop.json"));
    problem_file::read(&source).expect("the example is valid").0
});

/// A path among folders that do not exist, so that the importer finds no neighbours on disk.
pub fn path(name: &str) -> PathBuf {
    Path::new("no/such/folder/at/all").join(name)
}

/// `bytes` as a file's text.
pub fn decode(bytes: &[u8]) -> Option<Source> {
    shown(Source::decode(&path("input"), bytes))
}

/// Renders the error, as the command line would.
pub fn shown<T>(result: Result<T, Diagnostic>) -> Option<T> {
    result.inspect_err(|error| assert!(!error.to_string().is_empty())).ok()
}

/// A problem that was accepted can be checked, and what is written of it reads back with the same verdict.
pub fn exercise(problem: &Problem) {
    if problem.partitions.len() + problem.nodes.len() > 10_000 {
        return;
    }
    let judge = |problem: &Problem| {
        let report = quorate_models::check(problem, &Layout::today(problem));
        let messages: Vec<String> = report.violations.iter().map(|violation| violation.describe(problem)).collect();
        (report.values, messages)
    };
    let written = Source::new(path("written.json"), problem_file::to_string(&problem.description));
    let (again, _) = problem_file::read(&written).expect("what Quorate writes, it reads");
    assert_eq!(judge(problem), judge(&again));
}

/// Whatever the importer accepts is a valid problem.
pub fn exercise_import(result: Result<Imported, Diagnostic>) {
    if let Some(imported) = shown(result) {
        exercise(&Problem::new(imported.description).expect("an imported problem is valid"));
    }
}
