//! Services with skewed sizes, not yet placed.

use fastrand::Rng;
use quorate_models::description::{Kind, MoveCost, Node, Partition, Partitions, Service};

use super::cluster::{CONSTRAINTS, is_among};
use super::{Family, log_normal, pick, to_amounts};

/// A constraint that leaves fewer nodes than this is not used.
const SMALLEST_POOL: usize = 10;

pub(super) fn services(family: Family, nodes: &[Node], partitions: usize, stem: &str, rng: &mut Rng) -> Vec<Service> {
    let constraints = CONSTRAINTS.map(|(text, types)| {
        if nodes.iter().filter(|node| is_among(node, types)).count() < SMALLEST_POOL { "" } else { text }
    });
    let (mut services, mut left, widest) = (Vec::new(), partitions, (partitions / 25).max(1));
    while left > 0 {
        let count = pick(&[1, 1, 1, 2, 4, 8, 16, 32], rng).min(widest).min(left);
        left -= count;
        let stateful = rng.f64() < 0.75;
        let size = log_normal(0.8, rng).min(8.0);
        let shape = [(); 3].map(|()| size * log_normal(0.5, rng));
        let target: i64 = pick(if stateful { &[3, 3, 3, 5, 5] } else { &[2, 3, 4, 5] }, rng);
        let move_cost = match rng.u8(..10) {
            _ if !stateful || family == Family::Count => None,
            0..3 => None,
            3..8 => Some(MoveCost::Medium),
            _ => Some(MoveCost::High),
        };
        services.push(Service {
            name: format!("fabric:/App/{stem}{}", services.len()).into(),
            kind: if stateful { Kind::Stateful } else { Kind::Stateless },
            target: target.min(nodes.len() as i64 - 1),
            constraint: constraints[pick(&[0, 0, 0, 1, 2], rng)].into(),
            move_cost,
            partitions: Partitions::List((0..count).map(|id| partition(family, id, stateful, shape, rng)).collect()),
            ..Service::default()
        });
    }
    services
}

fn partition(family: Family, id: usize, stateful: bool, shape: [f64; 3], rng: &mut Rng) -> Partition {
    let [cpu, memory, disk] = shape.map(|size| 1 + (100.0 * size * log_normal(0.3, rng)) as u64);
    Partition {
        id: id.to_string().into(),
        load: Some(to_amounts([cpu, memory, disk])),
        primary_load: (stateful && family != Family::Flat).then(|| to_amounts([cpu * 2, memory * 5 / 4, disk])),
        move_cost: (family == Family::Ragged).then_some(MoveCost::Number((1 + disk / 20) as f64)),
        ..Partition::default()
    }
}

/// Every partition of generated services.
pub(super) fn partitions_mut(service: &mut Service) -> &mut [Partition] {
    match &mut service.partitions {
        Partitions::List(list) => list,
        Partitions::Count(_) => &mut [],
    }
}
