//! The system services of a cluster whose manifest Service Fabric writes itself.

use quorate_models::Name;

use super::Result;
use super::item::Item;

pub(super) const STATELESS: [&str; 2] = ["DnsService", "ResourceMonitorService"];

/// A target and a minimum replica set size.
pub(super) type Sizes = (u32, u32);

/// The reliability levels, each with the primary nodes that it needs. Azure raises the last one's target to 9.
const RELIABILITY: [(&str, (u32, Sizes)); 6] = [
    ("None", (1, (1, 1))),
    ("Iron", (1, (1, 1))),
    ("Bronze", (3, (3, 3))),
    ("Silver", (5, (5, 3))),
    ("Gold", (7, (7, 5))),
    ("Platinum", (9, (7, 5))),
];

/// Who generates a cluster's manifest.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Host {
    Standalone,
    Azure,
}

/// What a configuration or a template says of the manifest that will be generated from it.
pub(super) struct Generated {
    pub(super) primary_types: Vec<Name>,
    /// The primary nodes that its reliability level needs, if it names one.
    pub(super) needed_nodes: Option<u32>,
    host: Host,
    pub(super) sections: Vec<Name>,
}

impl Generated {
    pub(super) fn read(properties: &Item, host: Host) -> Result<Self> {
        let upgrades = if host == Host::Azure { "UpgradeService" } else { "UpgradeOrchestrationService" };
        let mut sections: Vec<Name> = ["ImageStoreService", "FaultAnalysisService", upgrades].map(Name::from).into();
        sections.extend(properties.names("addOnFeatures")?.iter().map(|feature| Name::from(usual_spelling(feature))));
        sections.extend(properties.or_default::<bool>("eventStoreServiceEnabled")?.then(|| "EventStoreService".into()));
        let level = properties.get("reliabilityLevel").map(|level| level.choose(&RELIABILITY)).transpose()?;
        Ok(Self { primary_types: Vec::new(), needed_nodes: level.map(|level| level.0), host, sections })
    }

    /// The sizes at the highest reliability level that `nodes` primary nodes allow.
    pub(super) fn sizes(&self, nodes: u32) -> Sizes {
        let (needed, (target, minimum)) =
            RELIABILITY.iter().map(|level| level.1).rfind(|level| level.0 <= nodes).unwrap_or(RELIABILITY[0].1);
        (if self.host == Host::Azure { needed } else { target }, minimum)
    }

    pub(super) fn constraint(&self) -> String {
        self.primary_types.iter().map(|name| format!("NodeType == {name}")).collect::<Vec<_>>().join(" || ")
    }
}

/// Names match in any case, and decide a service's kind and name.
pub(super) fn usual_spelling(section: &str) -> &str {
    let mut known = STATELESS.into_iter().chain(["RepairManager", "BackupRestoreService", "EventStoreService"]);
    known.find(|name| name.eq_ignore_ascii_case(section)).unwrap_or(section)
}
