//! The steps that every run takes: compiling expressions, reading, validating, checking, and solving to a proof.

use std::hint::black_box;
use std::sync::Arc;

use criterion::{BenchmarkId, Criterion, SamplingMode, Throughput};
use quorate::formats::{Source, problem_file};
use quorate::{Description, Family, Layout, Options, Problem, Status};
use quorate_grammar::{Constraint, Pass};

const EXPRESSION: &str = "(HasSSD == true && Generation >= 4) || !(NodeType == Compute) && FaultDomain ^ fd:/dc1";
const PROPERTIES: [(&str, &str); 4] =
    [("HasSSD", "true"), ("Generation", "5"), ("NodeType", "Storage"), ("FaultDomain", "fd:/dc1/rack0")];

fn main() {
    let mut criterion = Criterion::default().sample_size(20).configure_from_args();
    measure_expressions(&mut criterion);
    measure_problems(&mut criterion);
    measure_proofs(&mut criterion);
    criterion.final_summary();
}

fn generate(family: Family, nodes: usize, partitions: usize) -> Description {
    quorate::generate(family, nodes, partitions, 1).expect("the size is within the limits")
}

fn measure_expressions(criterion: &mut Criterion) {
    let compile = || Constraint::parse(black_box(EXPRESSION)).expect("the expression is sound");
    let property = |name: &str| black_box(&PROPERTIES).iter().find(|pair| pair.0 == name).map(|pair| pair.1);
    let constraint = compile();
    criterion
        .benchmark_group("expression")
        .bench_function("compile", |bencher| bencher.iter(compile))
        .bench_function("evaluate", |bencher| bencher.iter(|| constraint.matches(Pass::Ordinary, property)));
}

/// Throughput is in partitions, and should not fall as the size grows.
fn measure_problems(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("problem");
    for (nodes, partitions) in [(15, 60), (100, 3_000), (1_000, 30_000)] {
        let description = Arc::new(generate(Family::Routine, nodes, partitions));
        let source = Source::new("problem.json", problem_file::to_string(&description));
        let validate = || Problem::new(Arc::clone(&description)).expect("a generated problem is valid");
        let problem = validate();
        let layout = Layout::today(&problem);
        let id = |name| BenchmarkId::new(name, format!("{nodes}-{partitions}"));
        group
            .throughput(Throughput::Elements(partitions as u64))
            .bench_function(id("read"), |bencher| bencher.iter(|| problem_file::read(&source).expect("it is read")))
            .bench_function(id("new"), |bencher| bencher.iter(validate))
            .bench_function(id("check"), |bencher| bencher.iter(|| quorate::check(&problem, &layout, None)));
    }
}

fn measure_proofs(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("proof");
    group.sampling_mode(SamplingMode::Flat).sample_size(10);
    let sizes = [(15, 60), (30, 200), (60, 600)].map(|size| (Family::Routine, size));
    for (family, (nodes, partitions)) in sizes.into_iter().chain([(Family::Count, (15, 60))]) {
        let problem = Problem::new(generate(family, nodes, partitions)).expect("a generated problem is valid");
        let solve = || quorate::solve(&problem, &Options::default()).expect("the options are sound");
        group.bench_function(BenchmarkId::new(family.name(), format!("{nodes}-{partitions}")), |bencher| {
            bencher.iter(|| assert_eq!(solve().status, Status::Optimal));
        });
    }
}
