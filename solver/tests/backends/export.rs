//! Exported files, read back by HiGHS's and varisat's own parsers.

use std::ffi::CString;

use highs::{ColProblem, HighsModelStatus, Model};
use quorate_models::{Layout, Problem, Subproblem, Values};
use quorate_solver::Backend;
use quorate_solver::linear::{Format, export};

use crate::exhaustive::{legal_layouts, optimum};
use crate::tiny::Case;

/// Cases whose node names would break any file that held them as they are.
fn cases(count: u64) -> impl Iterator<Item = (Case, Problem, Vec<(Layout, Values)>)> {
    Case::many(count).filter_map(|case| {
        let mut problem = Subproblem::from(case.problem());
        for node in problem.nodes_mut() {
            node.name = format!("{}\nEnd\r\nENDATA\n0 \"\u{2028}\\ {}", node.name, "é".repeat(50)).into();
        }
        let problem = problem.build();
        let layouts = legal_layouts(&problem, case.budget)?;
        Some((case, problem, layouts))
    })
}

fn exported(case: &Case, problem: &Problem, format: Format) -> String {
    let mut text = String::new();
    export(problem, &case.options(Backend::Sat), format, &mut text).unwrap_or_else(|error| panic!("{error}\n{case}"));
    assert!(text.is_ascii() && text.lines().all(|line| format == Format::Cnf || line.len() <= 255), "{case}");
    text
}

#[allow(unsafe_code, reason = "the safe crates cannot read a model file")]
fn solve_with_highs(text: &str, extension: &str) -> Option<f64> {
    let path = format!("{}/export-{}.{extension}", env!("CARGO_TARGET_TMPDIR"), std::process::id());
    std::fs::write(&path, text).expect("a writable folder");
    let (mut model, name) = (Model::new(ColProblem::new()), CString::new(path.as_str()).expect("a path"));
    // SAFETY: the instance is live, and the name is a C string that outlasts the call.
    let status = unsafe { highs_sys::Highs_readModel(model.as_mut_ptr(), name.as_ptr()) };
    std::fs::remove_file(path).expect("the file was just written");
    assert_eq!(status, highs_sys::STATUS_OK, "{text}");
    model.set_option("mip_rel_gap", 0.0);
    model.set_option("threads", 1);
    let solved = model.solve();
    assert!(matches!(solved.status(), HighsModelStatus::Optimal | HighsModelStatus::Infeasible), "{text}");
    (solved.status() == HighsModelStatus::Optimal).then(|| solved.objective_value())
}

#[test]
fn mps_and_lp_files_have_the_optimum_of_the_last_objective() {
    for (case, problem, layouts) in cases(100) {
        let order = case.order(&problem);
        let last = order.len() - 1;
        let expected = optimum(&layouts, &order).map(|best| best[last] as f64 / order[last].scale() as f64);
        for (format, extension) in [(Format::Mps, "mps"), (Format::Lp, "lp")] {
            match (solve_with_highs(&exported(&case, &problem, format), extension), expected) {
                (Some(found), Some(expected)) => {
                    assert!((found - expected).abs() < 0.01 + 1e-9 * expected, "{found} for {expected}: {case}");
                }
                (found, expected) => assert_eq!(found, expected, "{format:?}: {case}"),
            }
        }
    }
}

#[test]
fn a_cnf_file_is_satisfied_by_legal_layouts_within_its_ceilings() {
    let mut satisfied = 0;
    for (case, problem, layouts) in cases(150) {
        let text = exported(&case, &problem, Format::Cnf);
        let mut solver = varisat::Solver::new();
        solver.add_dimacs_cnf(text.as_bytes()).expect("a DIMACS file");
        assert_eq!(solver.solve().expect("an answer"), !layouts.is_empty(), "{case}");
        let Some(model) = solver.model() else { continue };
        let order = case.order(&problem);
        let (earlier, placed) = (&order[..order.len() - 1], read_legend(&text, &model));
        let best = optimum(&layouts, earlier);
        let mut within = layouts.iter().filter(|(_, values)| Some(values.ranked(earlier)) == best);
        assert!(within.any(|(layout, _)| describe(&problem, layout) == placed), "{placed:?}\n{case}");
        satisfied += 1;
    }
    crate::assert_tested(satisfied);
}

/// The replicas that the comments say `model` places, each as far as its node's plain name.
fn read_legend(text: &str, model: &[varisat::Lit]) -> Vec<String> {
    let is_true = |number: &str| model.contains(&varisat::Lit::from_dimacs(number.parse().expect("a variable")));
    let mut placed = Vec::new();
    for (bits, meaning) in text.lines().filter_map(|line| line.strip_prefix("c ")?.split_once(" = ")) {
        let count = bits.split(',').enumerate().map(|(place, bit)| usize::from(is_true(bit)) << place).sum();
        placed.extend(std::iter::repeat_n(meaning.split('\\').next().unwrap_or_default().to_owned(), count));
    }
    placed.sort();
    placed
}

fn describe(problem: &Problem, layout: &Layout) -> Vec<String> {
    let mut placed = Vec::new();
    for (partition, placement) in problem.partitions.iter().zip(&layout.placements) {
        for replica in placement {
            let role = if replica.primary { "primary" } else { "replica" };
            let service = &problem.services[partition.service].name;
            placed.push(format!("{role} of \"{service}\" \"{}\" on \"n{}", partition.id, replica.node.0));
        }
    }
    placed.sort();
    placed
}
