//! One service's definition. A manifest, a REST reply and an ARM resource say the same in different words.

mod group;
mod partitioning;
mod rejected;

use quorate_grammar::Constraint;
use quorate_models::Name;
use quorate_models::description::{Affinity, Amounts, Kind, MoveCost, Policy, PolicyKind, Service, Weight};

use super::draft::Draft;
use super::fields::applications as fields;
use super::item::{Data, Item};
use super::{Result, governance};
pub(super) use group::read_group;
pub(super) use rejected::warn_of_rejection;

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
/// In the order of the numbers that replicas report them by.
pub(super) const MOVE_COSTS: [(&str, MoveCost); 5] = [
    ("Zero", MoveCost::Zero),
    ("Low", MoveCost::Low),
    ("Medium", MoveCost::Medium),
    ("High", MoveCost::High),
    ("VeryHigh", MoveCost::VeryHigh),
];
const METRICS: &[&str] = &["LoadMetrics", "ServiceLoadMetrics"];
const SCALING: &[&str] = &["ServiceScalingPolicies", "ScalingPolicies"];
const CORRELATIONS: &[&str] = &["ServiceCorrelations", "CorrelationScheme"];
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

pub(super) fn is_built_in(metric: &str) -> bool {
    BUILT_IN_METRICS.iter().any(|(name, _)| *name == metric)
}

/// The constraint that applies, as it is written.
///
/// In a manifest even an empty element replaces the type's. A template goes through REST, where empty means absent.
fn constraint<'a>(definition: &'a Item, service_type: Option<&'a Item>) -> Option<&'a Item> {
    const KEY: &str = "PlacementConstraints";
    let own =
        if matches!(definition.data, Data::Element { .. }) { definition.written(KEY) } else { definition.get(KEY) };
    own.or_else(|| service_type?.get(KEY))
}

/// The service's own list under one of `keys`, or its type's if that is absent or empty.
fn inherited<'a>(keys: &[&str], definition: &'a Item, service_type: Option<&'a Item>) -> Result<&'a [Item]> {
    let lists =
        [Some(definition), service_type].into_iter().flatten().flat_map(|item| keys.iter().map(|key| item.list(key)));
    lists.into_iter().find(|list| !matches!(list, Ok([]))).unwrap_or(Ok(&[]))
}

/// Reads `definition`, with the constraint, metrics and policies of its type where it has none.
pub(super) fn read(name: Name, definition: &Item, service_type: Option<&Item>, draft: &mut Draft) -> Result<Service> {
    fields::SERVICE.check(definition, &mut draft.warnings);
    service_type.inspect(|service_type| fields::SERVICE_TYPE.check(service_type, &mut draft.warnings));
    let list = |keys| inherited(keys, definition, service_type);
    let policies = list(&["ServicePlacementPolicies"])?.iter().map(|policy| read_policy(policy, draft));
    let policies = policies.collect::<Result<_>>()?;
    let mut service = Service {
        kind: read_kind(&name, definition, draft)?,
        partitions: partitioning::read(&name, definition, &mut draft.warnings)?,
        name,
        constraint: constraint(definition, service_type).map_or(Ok(""), Item::read)?.into(),
        policies,
        auto_scaling: !list(SCALING)?.is_empty(),
        tags_required_to_place: read_tags(definition, "TagsRequiredToPlace")?,
        tags_required_to_run: read_tags(definition, "TagsRequiredToRun")?,
        ..Service::default()
    };
    read_sizes(definition, &mut service)?;
    if definition.optional("IsDefaultMoveCostSpecified")? != Some(false) {
        service.move_cost = definition.get("DefaultMoveCost").map(|cost| cost.choose(&MOVE_COSTS)).transpose()?;
    }
    read_metrics(list(METRICS)?, &mut service, draft)?;
    read_affinity(list(CORRELATIONS)?, &mut service, draft)?;
    if service.auxiliary > 0 {
        warn_of_auxiliaries(&service.name, definition, draft);
    }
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
    let written = constraint(definition, service_type).unwrap_or(definition);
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
        service.auxiliary = written.or_default("AuxiliaryReplicaCount")?;
    } else {
        service.target = written.optional("InstanceCount")?.unwrap_or(1);
    }
    Ok(())
}

fn read_policy(written: &Item, draft: &mut Draft) -> Result<Policy> {
    fields::POLICY.check(written, &mut draft.warnings);
    let kind = written.need("Type")?.choose(&POLICIES)?;
    let names_domain =
        matches!(kind, PolicyKind::InvalidDomain | PolicyKind::RequiredDomain | PolicyKind::PreferredPrimaryDomain);
    let domain = names_domain.then(|| written.required::<&str>("DomainName")).transpose()?;
    Ok(Policy { kind, domain: domain.map(Into::into) })
}

fn read_tags(definition: &Item, key: &str) -> Result<Vec<Name>> {
    let Some(written) = definition.get("ServiceTags").unwrap_or(definition).get(key) else { return Ok(Vec::new()) };
    let tags = if matches!(written.data, Data::Object(_)) || written.has("Tags") {
        written.list("Tags")?
    } else {
        written.read()?
    };
    tags.iter().filter(|tag| !tag.is_blank()).map(|tag| tag.get("Name").unwrap_or(tag).read()).collect()
}

fn read_metrics(metrics: &[Item], service: &mut Service, draft: &mut Draft) -> Result<()> {
    let (mut load, mut primary_load) = (Amounts::default(), Amounts::default());
    for written in metrics {
        fields::METRIC.check(written, &mut draft.warnings);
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
        let weight = written.get("Weight").map_or(Ok(Weight::Low), |weight| weight.choose(&WEIGHTS))?;
        draft.weights.entry(name.into()).or_default().push(weight);
    }
    service.primary_load = (service.kind == Kind::Stateful && primary_load != load).then_some(primary_load);
    service.load = (!metrics.is_empty()).then_some(load);
    Ok(())
}

fn read_affinity(correlations: &[Item], service: &mut Service, draft: &mut Draft) -> Result<()> {
    let Some(first) = correlations.first() else { return Ok(()) };
    fields::CORRELATION.check(first, &mut draft.warnings);
    let schemes = [("Affinity", true), ("AlignedAffinity", true), ("NonAlignedAffinity", false)];
    let aligned = first.need("Scheme")?.choose(&schemes)?;
    service.affinity = Some(Affinity { parent: first.required("ServiceName")?, aligned: Some(aligned) });
    if let Some(second) = correlations.get(1) {
        draft.warnings.rejected(second, &service.name, "a service can have one parent; only the first is kept");
    }
    Ok(())
}

pub(super) fn warn_of_auxiliaries(name: &str, origin: &Item, draft: &mut Draft) {
    let message = format!("`{name}` has auxiliary replicas, which Quorate cannot tell from full secondaries");
    let help = "a plan may make one the primary, which the cluster refuses";
    draft.warnings.add(message, |message| origin.error(message).help(help));
}
