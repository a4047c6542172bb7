//! Seeded synthetic problems: a cluster in good order, to which something then happens.

mod cluster;
mod events;
mod family;
mod placing;
mod workload;

use fastrand::Rng;
use quorate_formats::Diagnostic;
use quorate_models::description::{Amounts, Metric, Partition, Replica};
use quorate_models::{Description, limits};

pub use family::Family;

const METRICS: [&str; 3] = ["Cpu", "Memory", "Disk"];

/// Makes a problem of about `nodes` nodes and `partitions` partitions; some families add more of each.
///
/// The same arguments give the same problem. It need not have a legal layout, least of all below 15 nodes.
pub fn generate(family: Family, nodes: usize, partitions: usize, seed: u64) -> Result<Description, Diagnostic> {
    // Half of each limit leaves room for what a family adds.
    let (most_nodes, most_partitions) = (limits::MAX_NODES / 2, limits::MAX_PARTITIONS as usize / 2);
    if !(3..=most_nodes).contains(&nodes) || !(1..=most_partitions).contains(&partitions) {
        let message = format!("a generated problem has 3 to {most_nodes} nodes and 1 to {most_partitions} partitions");
        return Err(Diagnostic::new(message));
    }
    let recipe = blake3::hash(format!("{family} {nodes} {partitions} {seed}").as_bytes());
    let rng = &mut Rng::with_seed(recipe.as_bytes()[..8].iter().fold(0, |seed, &byte| seed << 8 | u64::from(byte)));
    let mut description = Description { nodes: cluster::nodes(family, nodes, rng), ..Description::default() };
    description.services = workload::services(family, &description.nodes, partitions, "Svc", rng);
    if family != Family::Empty {
        placing::place(family, &description.nodes, &mut description.services, rng);
    }
    events::happen(family, &mut description, rng);
    description.node_types = cluster::node_types(family, &description, rng);
    if family == Family::Ragged {
        description.metrics.push(Metric { name: "Memory".into(), buffer: Some(0.05), ..Metric::default() });
    }
    description.settings.swap_cost = (family == Family::Count).then_some(1.0);
    Ok(description)
}

fn to_amounts(values: [u64; 3]) -> Amounts {
    METRICS.into_iter().zip(values).collect()
}

fn from_amounts(amounts: Option<&Amounts>) -> [u64; 3] {
    amounts.map_or([0; 3], |amounts| std::array::from_fn(|metric| amounts.0[metric].1))
}

fn load_of(partition: &Partition, replica: &Replica) -> [u64; 3] {
    let as_primary = partition.primary_load.as_ref().filter(|_| replica.primary);
    from_amounts(as_primary.or(replica.load.as_ref()).or(partition.load.as_ref()))
}

fn pick<T: Copy>(choices: &[T], rng: &mut Rng) -> T {
    choices[rng.u32(..choices.len() as u32) as usize]
}

fn uniform(low: f64, high: f64, rng: &mut Rng) -> f64 {
    low + (high - low) * rng.f64()
}

/// By the Box-Muller transform.
fn log_normal(sigma: f64, rng: &mut Rng) -> f64 {
    let radius = (-2.0 * (1.0 - rng.f64()).ln()).sqrt();
    (sigma * radius * (std::f64::consts::TAU * rng.f64()).cos()).exp()
}
