//! Wall time and peak memory of every command and of the library's and Python's calls, on problems of many shapes.
//!
//! `cargo bench --bench commands -- [CASE [STEP]]` runs the cases and steps whose names hold those words, each once.
//! `QUORATE` names another binary to time, and `PYTHON` an interpreter that can import the package.
//! `capture` needs a server, and has a benchmark of its own.

mod cases;
mod library;
mod process;
mod shapes;
mod steps;

use std::io::{Write, stdout};
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use cases::Case;
use steps::Step;

fn main() -> Result<()> {
    let words: Vec<String> = std::env::args().skip(1).filter(|word| word != "--bench").collect();
    let word = |index: usize| words.get(index).map_or("", String::as_str);
    // A child's peak memory counts from its parent's, so whatever holds a problem runs in a child too.
    match word(0) {
        "--write" => cases::all().iter().find(|case| case.name == word(1)).context("no such case")?.write(),
        "--library" => library::time_calls(steps::TIME_LIMIT),
        case => run(case, word(1)),
    }
}

fn run(case_filter: &str, step_filter: &str) -> Result<()> {
    writeln!(stdout(), "{:24}{:24}{:>9}{:>7}  result", "case", "step", "seconds", "MiB")?;
    for case in cases::all().iter().filter(|case| case.name.contains(case_filter)) {
        let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("commands").join(&case.name);
        prepare(case, &folder)?;
        for step in steps::choose(case, step_filter)? {
            measure(case, step, &folder)?;
        }
    }
    Ok(())
}

/// Leaves the case's input files, and nothing else, in `folder`.
fn prepare(case: &Case, folder: &Path) -> Result<()> {
    if folder.exists() {
        std::fs::remove_dir_all(folder)?;
    }
    std::fs::create_dir_all(folder)?;
    let status = Command::new(std::env::current_exe()?).args(["--write", &case.name]).current_dir(folder).status()?;
    ensure!(status.success(), "cannot write the files of {}", case.name);
    Ok(())
}

fn measure(case: &Case, mut step: Step, folder: &Path) -> Result<()> {
    let usage = process::run(&mut step.command, folder)?;
    let result = step.describe(&usage, folder)?;
    let (seconds, mib) = (usage.wall.as_secs_f64(), usage.peak_bytes >> 20);
    Ok(writeln!(stdout(), "{:24}{:24}{seconds:9.3}{mib:7}  {result}", case.name, step.name)?)
}
