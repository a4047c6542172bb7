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
    // Where loads are reported, each of a partition's two secondaries is asked for its own.
    for (loads, are_reported) in [("default loads", false), ("reported loads", true)] {
        group.bench_function(format!("{PARTITIONS} partitions, {loads}"), |bencher| {
            let mut replies = gateway::replies(PARTITIONS);
            for reply in
                replies.values_mut().filter(|reply| !are_reported && reply["PrimaryLoadMetricReports"].is_array())
            {
                for list in ["PrimaryLoadMetricReports", "SecondaryLoadMetricReports"] {
                    reply[list]
                        .as_array_mut()
                        .into_iter()
                        .flatten()
                        .for_each(|report| report["LastReportedUtc"] = "0001-01-01T00:00:00Z".into());
                }
            }
            let server = server::Server::start("cluster.invalid", replies, 500, |_, _| None);
            bencher.iter(|| quorate::capture::capture(&server.options(), &|_| {}).expect("the capture succeeds"));
        });
    }
    group.finish();
    criterion.final_summary();
}
