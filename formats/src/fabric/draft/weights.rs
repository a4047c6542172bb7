//! Service Fabric's metric weights, which are any number, as the problem's four levels.

use quorate_models::description::{Kind, Weight};

use super::Draft;
use crate::fabric::{SYSTEM_PREFIX, governance};

const WEIGHTS: [(Weight, f64); 4] =
    [(Weight::Zero, 0.0), (Weight::Low, 0.1), (Weight::Medium, 0.3), (Weight::High, 1.0)];

/// What a service that declares no metric gets, and whether a stateless one does too.
const DEFAULT_METRICS: [(&str, Weight, bool); 3] =
    [("PrimaryCount", Weight::High, false), ("ReplicaCount", Weight::Medium, false), ("Count", Weight::Low, true)];

impl Draft {
    /// Service Fabric takes the mean over the services, unless the cluster sets a weight.
    pub(super) fn average_weights(&mut self) {
        let value = |weight: &Weight| WEIGHTS.iter().find(|(level, _)| level == weight).map_or(0.0, |level| level.1);
        let plain = self.description.services.iter().filter(|service| {
            let mut metrics = service.load.iter().flat_map(|load| &load.0);
            !service.name.starts_with(SYSTEM_PREFIX) && metrics.all(|(name, _)| governance::METRICS.contains(&&**name))
        });
        for (name, weight, counts_instances) in DEFAULT_METRICS {
            if let Some(weights) = self.weights.get_mut(&name.into()) {
                weights.extend(
                    plain.clone().filter(|service| counts_instances || service.kind == Kind::Stateful).map(|_| weight),
                );
            }
        }
        for (name, weights) in std::mem::take(&mut self.weights) {
            if self.metric(&name, None).weight.is_none() {
                self.set_weight(&name, weights.iter().map(value).sum::<f64>() / weights.len() as f64);
            }
        }
    }

    pub(in crate::fabric) fn set_weight(&mut self, metric: &str, weight: f64) {
        let distance = |level: &&(Weight, f64)| (level.1 - weight).abs();
        let counted = WEIGHTS[1..].iter().min_by(|a, b| distance(a).total_cmp(&distance(b))).filter(|_| weight > 0.0);
        let (level, value) = *counted.unwrap_or(&WEIGHTS[0]);
        if (value - weight).abs() > 1e-9 {
            self.warnings
                .general(format!("the weight {weight:.2} of `{metric}` is taken as the nearest level, {value}"));
        }
        self.metric(metric, None).weight = Some(level);
    }
}
