//! Captures 10,000 partitions from a TLS server on loopback, which shares the machine.

#[path = "../tests/fabric/gateway.rs"]
mod gateway;
#[path = "../tests/fabric/server.rs"]
mod server;

use criterion::{Criterion, SamplingMode};

const PARTITIONS: usize = 10_000;

fn main() {
    let mut criterion = Criterion::default().sample_size(10).configure_from_args();
    let mut group = criterion.benchmark_group("capture");
    group.sampling_mode(SamplingMode::Flat);
    group.bench_function(format!("{PARTITIONS} partitions"), |bencher| {
        let server = server::Server::start("cluster.invalid", gateway::replies(PARTITIONS), 500, |_, _| None);
        bencher.iter(|| quorate::capture::capture(&server.options(), &|_| {}).expect("the capture succeeds"));
    });
    group.finish();
    criterion.final_summary();
}
