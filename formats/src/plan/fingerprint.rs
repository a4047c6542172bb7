//! Ties a plan to the problem that it was made for.

use quorate_models::description::Map;
use quorate_models::{Description, Name, Problem};
use rustc_hash::FxHashMap;
use serde::Serialize;

use crate::plan_file::Fingerprint;

/// Digests what the description says, not how its file was formatted.
pub(super) fn take(description: &Description) -> Fingerprint {
    let Description {
        version: _,
        settings,
        metrics,
        node_types,
        nodes,
        multi_cluster,
        applications,
        packages,
        cost,
        services,
    } = description;
    let sections = [
        ("settings", digest(settings)),
        ("metrics", digest(metrics)),
        ("nodeTypes", digest(node_types)),
        ("multiCluster", digest(multi_cluster)),
        ("applications", digest(applications)),
        ("packages", digest(packages)),
    ];
    // Stored plans lack this section, so it is there only for a problem that has it.
    let cost = cost.iter().map(|terms| ("cost", digest(terms)));
    Fingerprint {
        sections: sections.into_iter().chain(cost).collect(),
        nodes: Map(nodes.iter().map(|node| (node.name.clone(), digest(node))).collect()),
        services: Map(services.iter().map(|service| (service.name.clone(), digest(service))).collect()),
    }
}

fn digest(part: &impl Serialize) -> Name {
    let json = serde_json::to_vec(part).expect("a description has a JSON form");
    blake3::hash(&json).to_hex()[..12].into()
}

/// The first way in which `problem` is not the one that had the `recorded` fingerprint.
///
/// A stored plan may have digests of names with spaces around them.
pub(super) fn first_difference(recorded: &Fingerprint, problem: &Problem) -> Option<String> {
    let fits_as_written = || problem.padded.as_ref().is_some_and(|padded| compare(recorded, padded).is_none());
    compare(recorded, &problem.description).filter(|_| !fits_as_written())
}

fn compare(recorded: &Fingerprint, description: &Description) -> Option<String> {
    let now = take(description);
    let parts = [
        ("node", &recorded.nodes, &now.nodes),
        ("service", &recorded.services, &now.services),
        ("section", &recorded.sections, &now.sections),
    ];
    parts.into_iter().find_map(|(kind, then, now)| {
        let mut unmatched: FxHashMap<&Name, &Name> = then.0.iter().map(|(name, digest)| (name, digest)).collect();
        let changed = now.0.iter().find_map(|(name, digest)| match unmatched.remove(name) {
            None => Some((name, "is new")),
            Some(old) => (old != digest).then_some((name, "has changed")),
        });
        let gone = || then.0.iter().find(|(name, _)| unmatched.contains_key(name)).map(|(name, _)| (name, "is gone"));
        changed.or_else(gone).map(|(name, how)| format!("the {kind} `{name}` {how}"))
    })
}
