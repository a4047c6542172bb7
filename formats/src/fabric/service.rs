//! One service's definition. A manifest, a REST reply and an ARM resource say the same in different words.

use quorate_grammar::Constraint;
use quorate_models::Name;
use quorate_models::description::{
    Affinity, Amounts, Application, ApplicationMetric, Kind, MoveCost, Partitions, Policy, PolicyKind, Service, Weight,
};

use super::draft::Draft;
use super::item::Item;
use super::{Result, governance};

/// The loads of a primary, a secondary and an instance, whatever the service declares.
const BUILT_IN_METRICS: [(&str, [u64; 3]); 5] = [
    ("PrimaryCount", [1, 0, 0]),
    ("ReplicaCount", [1, 1, 0]),
    ("Count", [1, 1, 1]),
    ("SecondaryCount", [0, 1, 0]),
    ("InstanceCount", [0, 0, 1]),
];
const WEIGHTS: [(&str, Weight); 4] =
    [("Zero", Weight::Zero), ("Low", Weight::Low), ("Medium", Weight::Medium), ("High", Weight::High)];
const MOVE_COSTS: [(&str, MoveCost); 5] = [
    ("Zero", MoveCost::Zero),
    ("Low", MoveCost::Low),
    ("Medium", MoveCost::Medium),
    ("High", MoveCost::High),
    ("VeryHigh", MoveCost::VeryHigh),
];
const POLICIES: [(&str, PolicyKind); 10] = [
    ("InvalidDomain", PolicyKind::InvalidDomain),
    ("RequiredDomain", PolicyKind::RequiredDomain),
    ("RequireDomain", PolicyKind::RequiredDomain),
    ("PreferredPrimaryDomain", PolicyKind::PreferredPrimaryDomain),
    ("PreferPrimaryDomain", PolicyKind::PreferredPrimaryDomain),
    ("RequiredDomainDistribution", PolicyKind::NonPacking),
    ("RequireDomainDistribution", PolicyKind::NonPacking),
    ("NonPartiallyPlace", PolicyKind::AllOrNothing),
    ("NonPartiallyPlaceService", PolicyKind::AllOrNothing),
    ("AllowMultipleStatelessInstancesOnNode", PolicyKind::MultiplePerNode),
];
const FIELDS: [&str; 9] = [
    "PlacementConstraints",
    "LoadMetrics",
    "ServiceCorrelations",
    "ServicePlacementPolicies",
    "DefaultMoveCost",
    "TargetReplicaSetSize",
    "MinReplicaSetSize",
    "InstanceCount",
    "ServiceScalingPolicies",
];

pub(super) fn is_built_in(metric: &str) -> bool {
    BUILT_IN_METRICS.iter().any(|(name, _)| *name == metric)
}

/// Reads `definition`. What it does not mention is taken from its service type.
pub(super) fn read(name: Name, definition: &Item, service_type: Option<&Item>, draft: &mut Draft) -> Result<Service> {
    draft.warnings.check_spelling(definition, &FIELDS);
    let inherited = |keys: &[&str]| definition.any(keys).or_else(|| service_type?.any(keys));
    let list = |keys: &[&str]| inherited(keys).map_or(Ok(&[][..]), Item::read::<&[Item]>);
    let mut service = Service {
        kind: read_kind(&name, definition, draft)?,
        name,
        constraint: inherited(&["PlacementConstraints"]).map_or(Ok(""), Item::read)?.into(),
        partitions: Partitions::Count(count_partitions(definition)?),
        policies: list(&["ServicePlacementPolicies"])?.iter().map(read_policy).collect::<Result<_>>()?,
        auto_scaling: !list(&["ServiceScalingPolicies", "ScalingPolicies"])?.is_empty(),
        tags_required_to_place: read_tags(definition, "TagsRequiredToPlace")?,
        tags_required_to_run: read_tags(definition, "TagsRequiredToRun")?,
        ..Service::default()
    };
    read_sizes(definition, &mut service)?;
    if definition.optional("IsDefaultMoveCostSpecified")? != Some(false) {
        service.move_cost = definition.get("DefaultMoveCost").map(|cost| cost.choose(&MOVE_COSTS)).transpose()?;
    }
    read_metrics(list(&["LoadMetrics", "ServiceLoadMetrics"])?, &mut service, draft)?;
    read_affinity(list(&["ServiceCorrelations", "CorrelationScheme"])?, &mut service, draft)?;
    warn_of_unmodelled(definition, &service.name, draft)?;
    Ok(service)
}

/// Refuses a malformed constraint at its own line, which may be in a parameter file.
pub(super) fn check_constraint(
    service: &Service,
    definition: &Item,
    service_type: Option<&Item>,
    draft: &mut Draft,
) -> Result<()> {
    if !draft.constraints.insert(service.constraint.clone()) {
        return Ok(());
    }
    let Err(error) = Constraint::parse(&service.constraint) else { return Ok(()) };
    let written =
        [Some(definition), service_type].into_iter().flatten().find_map(|item| item.get("PlacementConstraints"));
    let written = written.unwrap_or(definition);
    // A single word may be any parameter that was put here by mistake, such as a password.
    if !service.constraint.contains([' ', '(']) {
        let error = written.error(format!("the constraint of `{}` is malformed", service.name));
        return Err(error.help("write it as `Property == Value`"));
    }
    let located = written.error(format!("`{}`: {}", service.name, error.message));
    Err(located.underline(&service.constraint, error.span).help(error.help))
}

fn read_kind(name: &Name, definition: &Item, draft: &mut Draft) -> Result<Kind> {
    let word = definition.optional::<&str>("ServiceKind")?.unwrap_or(&definition.key).to_lowercase();
    if word.starts_with("stateful") {
        return Ok(Kind::Stateful);
    }
    // sfctl does not know the newest kind, and gives it none.
    if !word.starts_with("stateless") {
        if !word.starts_with("selfreconfiguring") && !definition.has("InstanceCount") {
            return Err(definition.error(format!("`{name}` is neither stateful nor stateless")));
        }
        draft.warnings.at(definition, format!("`{name}` reconfigures itself; it is planned as a stateless service"));
    }
    Ok(Kind::Stateless)
}

pub(super) fn read_sizes(written: &Item, service: &mut Service) -> Result<()> {
    if service.kind == Kind::Stateful {
        service.target = written.optional("TargetReplicaSetSize")?.unwrap_or(1);
        service.minimum = written.optional("MinReplicaSetSize")?;
    } else {
        service.target = written.optional("InstanceCount")?.unwrap_or(1);
    }
    Ok(())
}

fn count_partitions(definition: &Item) -> Result<u64> {
    let schemes = ["UniformInt64Partition", "NamedPartition", "PartitionDescription"];
    let Some(scheme) = definition.any(&schemes) else { return Ok(1) };
    let count = match (scheme.any(&["PartitionCount", "Count"]), scheme.get("Names")) {
        _ if scheme.is("NamedPartition") => scheme.all("Partition").count() as u64,
        (_, Some(names)) => names.read::<&[Item]>()?.len() as u64,
        (Some(count), None) => count.read::<u32>()?.into(),
        (None, None) if scheme.is("UniformInt64Partition") => scheme.required::<u32>("PartitionCount")?.into(),
        (None, None) => 1,
    };
    if count == 0 {
        return Err(scheme.error("a service has at least one partition"));
    }
    Ok(count)
}

fn read_policy(written: &Item) -> Result<Policy> {
    let kind = written.need("Type")?.choose(&POLICIES)?;
    let names_domain =
        matches!(kind, PolicyKind::InvalidDomain | PolicyKind::RequiredDomain | PolicyKind::PreferredPrimaryDomain);
    let domain = names_domain.then(|| written.required::<&str>("DomainName")).transpose()?;
    Ok(Policy { kind, domain: domain.map(Into::into) })
}

fn read_tags(definition: &Item, key: &str) -> Result<Vec<Name>> {
    let Some(written) = definition.get("ServiceTags").unwrap_or(definition).get(key) else { return Ok(Vec::new()) };
    let tags = if written.has("Count") || written.has("Tags") { written.list("Tags")? } else { written.read()? };
    tags.iter().map(|tag| tag.get("Name").unwrap_or(tag).read()).collect()
}

fn read_metrics(metrics: &[Item], service: &mut Service, draft: &mut Draft) -> Result<()> {
    let (mut load, mut primary_load) = (Amounts::default(), Amounts::default());
    for written in metrics {
        draft.warnings.check_spelling(written, &["PrimaryDefaultLoad", "SecondaryDefaultLoad", "DefaultLoad"]);
        let name = governance::metric_name(written.required("Name")?);
        let amount = |key| written.or_default::<u32>(key).map(u64::from);
        let [primary, secondary, instance] = match BUILT_IN_METRICS.iter().find(|built_in| built_in.0 == name) {
            Some(&(_, fixed)) => fixed,
            None => {
                let (primary, instance) = (amount("PrimaryDefaultLoad")?, amount("DefaultLoad")?);
                let secondary = if service.target == 1 { primary } else { amount("SecondaryDefaultLoad")? };
                if service.kind == Kind::Stateful && instance > 0 && primary == 0 {
                    draft.warnings.at(written, format!("`{}` is stateful, so `DefaultLoad` is ignored", service.name));
                }
                // Before `DefaultLoad` existed, an instance's load was written as the primary's.
                [primary, secondary, if instance > 0 { instance } else { primary }]
            }
        };
        load.0.push((name.into(), if service.kind == Kind::Stateful { secondary } else { instance }));
        primary_load.0.push((name.into(), primary));
        if let Some(weight) = written.get("Weight") {
            draft.weights.entry(name.into()).or_default().push(weight.choose(&WEIGHTS)?);
        }
    }
    service.primary_load = (service.kind == Kind::Stateful && primary_load != load).then_some(primary_load);
    service.load = (!metrics.is_empty()).then_some(load);
    Ok(())
}

fn read_affinity(correlations: &[Item], service: &mut Service, draft: &mut Draft) -> Result<()> {
    let Some(first) = correlations.first() else { return Ok(()) };
    let schemes = [("Affinity", true), ("AlignedAffinity", true), ("NonAlignedAffinity", false)];
    let aligned = first.need("Scheme")?.choose(&schemes)?;
    service.affinity = Some(Affinity { parent: first.required("ServiceName")?, aligned: Some(aligned) });
    if let Some(second) = correlations.get(1) {
        draft.warnings.at(second, format!("`{}` can have one parent, so only the first is kept", service.name));
    }
    Ok(())
}

fn warn_of_unmodelled(definition: &Item, name: &Name, draft: &mut Draft) -> Result<()> {
    if definition.or_default::<u32>("AuxiliaryReplicaCount")? > 0 {
        draft.warnings.at(definition, format!("the auxiliary replicas of `{name}` are planned as full secondaries"));
    }
    let sensitivity = definition.any(&["ServiceSensitivityDescription", "ServiceSensitivity"]);
    let is_set = |field: &Item| field.spelling().is_some_and(|text| !matches!(text, "0" | "False" | "false"));
    if let Some(sensitivity) = sensitivity.filter(|sensitivity| sensitivity.members().iter().any(is_set)) {
        draft
            .warnings
            .at(sensitivity, format!("the sensitivity of `{name}` is not modelled; give it a high move cost"));
    }
    if let Some(members) = definition.get("Members") {
        draft.warnings.at(members, format!("the service group `{name}` is planned without its members' own loads"));
    }
    Ok(())
}

/// Reads an application's node counts and capacities, from an ARM resource or a REST reply.
pub(super) fn read_group(name: Name, written: &Item, draft: &mut Draft) -> Result<()> {
    let mut group = Application {
        name,
        maximum_nodes: written.or_default("MaximumNodes")?,
        minimum_nodes: written.or_default("MinimumNodes")?,
        metrics: Vec::new(),
    };
    for metric in written.list("Metrics")?.iter().chain(written.list("ApplicationLoadMetricInformation")?) {
        let name = governance::metric_name(metric.required("Name")?);
        let limit =
            |key| Ok(metric.get(key).map(|limit| governance::amount(name, limit)).transpose()?.filter(|&n| n > 0));
        let mut reservation = limit("ReservationCapacity")?.unwrap_or(0);
        // A load report sums the reservation over the minimum of nodes, and omits the limit for one node.
        if metric.has("ApplicationLoad") {
            reservation /= u64::from(group.minimum_nodes.max(1));
            draft
                .warnings
                .at(metric, format!("the cluster does not report whether `{}` has a limit on each node", group.name));
        }
        group.metrics.push(ApplicationMetric {
            name: name.into(),
            reservation,
            node_capacity: limit("MaximumCapacity")?,
            total_capacity: limit("TotalApplicationCapacity")?.or(limit("ApplicationCapacity")?),
        });
    }
    if group.maximum_nodes > 0 || !group.metrics.is_empty() {
        draft.description.applications.push(group);
    }
    Ok(())
}
