//! What Service Fabric refuses when a service is created, though Quorate can plan it.
//!
//! What cannot be planned either, such as a minimum above the target, is an error when the problem is built.

use quorate_models::description::{Kind, PolicyKind, Service};

use super::{METRICS, SCALING, inherited, partitioning};
use crate::fabric::item::Item;
use crate::fabric::warnings::Warnings;
use crate::fabric::{Result, governance};

/// Warns of each reason for which `service`, as read from `definition`, would not be created.
pub(in crate::fabric) fn warn_of_rejection(
    service: &Service,
    definition: &Item,
    service_type: Option<&Item>,
    is_exclusive: bool,
    warnings: &mut Warnings,
) -> Result<()> {
    let is_stateful = service.kind == Kind::Stateful;
    let type_kind = service_type.map(|kind| kind.get("Kind").and_then(Item::optional_value).unwrap_or(&*kind.key));
    let other_kind = if is_stateful { "stateless" } else { "stateful" };
    let foreign = if is_stateful {
        &["InstanceCount"][..]
    } else {
        &["TargetReplicaSetSize", "MinReplicaSetSize", "AuxiliaryReplicaCount"]
    };
    for key in foreign.iter().filter(|key| definition.has(key)) {
        warnings.at(definition, format!("`{}` is not {other_kind}, so `{key}` is ignored", service.name));
    }
    let metrics = inherited(METRICS, definition, service_type)?;
    let has_secondary_load =
        |metric: &Item| metric.optional::<u32>("SecondaryDefaultLoad").is_ok_and(|load| load > Some(0));
    let shares_nodes = service.policies.iter().any(|policy| policy.kind == PolicyKind::MultiplePerNode);
    let has_quorum = service.target >= 3 && i64::from(service.auxiliary) < service.target.saturating_add(1) / 2;
    let faults = [
        (
            service.target == -1 && service.affinity.is_some(),
            "a service on every node cannot have affinity, which is ignored",
        ),
        (service.minimum == Some(0), "`MinReplicaSetSize` is at least 1"),
        (!is_stateful && metrics.iter().any(has_secondary_load), "a stateless service has no `SecondaryDefaultLoad`"),
        (
            type_kind.is_some_and(|kind| kind.to_lowercase().starts_with(other_kind)),
            "one of it and its type is stateful, and the other is not",
        ),
        (shares_nodes && !is_exclusive, "several instances on a node need `ExclusiveProcess`"),
        (service.auxiliary > 0 && !has_quorum, "auxiliary replicas must be fewer than half of a target of 3 or more"),
    ];
    let reasons = faults.into_iter().filter_map(|(holds, why)| holds.then_some(why));
    for why in reasons.chain(scaling_faults(service, definition)?) {
        warnings.rejected(definition, &service.name, why);
    }
    Ok(())
}

fn scaling_faults(service: &Service, definition: &Item) -> Result<Vec<&'static str>> {
    let policies = inherited(SCALING, definition, None)?;
    let mut faults = Vec::from_iter((policies.len() > 1).then_some("a service can have one scaling policy"));
    // A manifest names the kind of a trigger or a mechanism in its tag, and a template in a field.
    for part in policies.iter().flat_map(Item::members) {
        let kind = part.get("Kind").and_then(Item::optional_value).unwrap_or(&*part.key).to_lowercase();
        if kind.contains("instancecount") && service.kind == Kind::Stateful {
            faults.push("only a stateless service can scale its number of instances");
        }
        if kind.contains("namedpartition") && !partitioning::is_numbered(definition, &service.partitions)? {
            faults.push("scaling by partitions needs partitions that are named 0, 1, 2 and so on");
        }
        let is_declared =
            |name| governance::METRICS.contains(&name) || service.load.iter().any(|load| load.get(name).is_some());
        let metric = part.get("MetricName").and_then(Item::optional_value).map(governance::metric_name);
        if metric.is_some_and(|name| !is_declared(name)) {
            faults.push("it scales by a metric that it does not declare");
        }
    }
    Ok(faults)
}
