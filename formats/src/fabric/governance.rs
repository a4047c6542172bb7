//! Resource governance: the cores and memory that a service package reserves.

use quorate_models::description::Amounts;
use quorate_models::limits;
use rustc_hash::FxHashSet;

use super::Result;
use super::fields::applications as fields;
use super::item::Item;
use super::warnings::Warnings;

/// Counted in millionths of a core, as inside Service Fabric.
pub(super) const CORES: &str = "servicefabric:/_CpuCores";
const MEMORY: &str = "servicefabric:/_MemoryInMB";
pub(super) const METRICS: [&str; 2] = [CORES, MEMORY];

/// Microsoft's documentation has spelt the two governed metrics in several cases.
pub(super) fn metric_name(written: &str) -> &str {
    METRICS.into_iter().find(|name| name.eq_ignore_ascii_case(written)).unwrap_or(written)
}

/// A load or capacity in the problem's unit for `metric`.
pub(super) fn amount(metric: &str, written: &Item) -> Result<u64> {
    if metric != CORES {
        return written.read::<u32>().map(u64::from);
    }
    millionths(written.read()?).ok_or_else(|| written.mismatch("a number of cores from 0 to 4294"))
}

fn millionths(cores: f64) -> Option<u64> {
    Some((cores * 1e6).ceil())
        .filter(|amount| (0.0..=limits::MAX_AMOUNT as f64).contains(amount))
        .map(|amount| amount as u64)
}

/// What the policies of a `ServiceManifestImport` reserve for one process of `package`.
pub(super) fn reserved(package: &str, import: &Item, warnings: &mut Warnings) -> Result<Amounts> {
    let Some(policies) = import.get("Policies") else { return Ok(Amounts::default()) };
    fields::IMPORT_POLICIES.check(policies, warnings);
    let whole = policies.get("ServicePackageResourceGovernancePolicy");
    let parts: Vec<_> = policies.all("ResourceGovernancePolicy").collect();
    parts.iter().chain(&whole).for_each(|policy| fields::GOVERNANCE.check(policy, warnings));
    let mut code = FxHashSet::default();
    if let Some(second) =
        parts.iter().find(|part| part.get("CodePackageRef").is_some_and(|name| !code.insert(name.spelling())))
    {
        warnings.rejected(second, package, "a code package has two governance policies; both are counted");
    }
    let mut load = Amounts::default();
    for (metric, key, least, rule) in [
        (CORES, "CpuCores", 100, "`CpuCores` is at least 0.0001"),
        (MEMORY, "MemoryInMB", 4, "`MemoryInMB` is at least 4"),
    ] {
        let request = |policy: &Item| policy.get(key).map_or(Ok(0), |written| amount(metric, written));
        let (whole, parts) =
            (whole.map_or(Ok(0), request)?, parts.iter().copied().map(request).collect::<Result<Vec<_>>>()?);
        if parts.iter().chain([&whole]).any(|request| (1..least).contains(request)) {
            warnings.rejected(policies, package, rule);
        }
        if metric == MEMORY && parts.contains(&0) && parts.iter().any(|&request| request > 0) {
            warnings.rejected(policies, package, "`MemoryInMB` is given for all code packages or for none");
        }
        let total = if whole > 0 { whole } else { parts.iter().sum() };
        load.0.extend((total > 0).then(|| (metric.into(), total)));
    }
    Ok(load)
}

/// Whether each replica of the service that `owner` describes has a process of its own.
pub(super) fn is_exclusive(owner: &Item) -> Result<bool> {
    let modes = [("SharedProcess", false), ("ExclusiveProcess", true)];
    owner.get("ServicePackageActivationMode").map_or(Ok(false), |mode| mode.choose(&modes))
}
