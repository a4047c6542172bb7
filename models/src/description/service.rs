//! Services, their replicas and their groups as they are written down.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Amounts, DomainRule, MoveCost, Name, Partitions, Settings, Text, is_default};
use crate::Rule;

/// How the names of Service Fabric's own services begin.
pub const SYSTEM_PREFIX: &str = "fabric:/System/";

/// One service.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Service {
    /// Its name.
    pub name: Name,
    /// Stateful or stateless.
    pub kind: Kind,
    /// Replicas in each partition, or -1 for one instance on each eligible node.
    pub target: i64,
    /// MinReplicaSetSize: a partition with any replica has at least this many.
    #[serde(default, skip_serializing_if = "is_default")]
    pub minimum: Option<u32>,
    /// How many of each partition's replicas are auxiliary. They are planned as full secondaries, with a warning.
    #[serde(default, skip_serializing_if = "is_default")]
    pub auxiliary: u32,
    /// A placement expression.
    #[serde(default, skip_serializing_if = "is_default")]
    pub constraint: String,
    /// Replaces the settings' domain rules.
    #[serde(default, skip_serializing_if = "is_default")]
    pub domain_rule: Option<DomainRule>,
    /// The cost of moving one replica. Default: low.
    #[serde(default, skip_serializing_if = "is_default")]
    pub move_cost: Option<MoveCost>,
    /// The load of one replica, by metric.
    #[serde(default, skip_serializing_if = "is_default")]
    pub load: Option<Amounts>,
    /// The load of a primary, where it differs.
    #[serde(default, skip_serializing_if = "is_default")]
    pub primary_load: Option<Amounts>,
    /// The service whose replicas this one follows.
    #[serde(default, skip_serializing_if = "is_default")]
    pub affinity: Option<Affinity>,
    /// The services that it shares a node with only up to a limit.
    #[serde(default, skip_serializing_if = "is_default")]
    pub avoid: Vec<Avoid>,
    /// The services that each of its replicas shares a domain with.
    #[serde(default, skip_serializing_if = "is_default")]
    pub near: Vec<Near>,
    /// The fewest domains that each partition is in.
    #[serde(default, skip_serializing_if = "is_default")]
    pub span: Vec<Span>,
    /// How many of each partition's replicas are on certain nodes.
    #[serde(default, skip_serializing_if = "is_default")]
    pub quotas: Vec<Quota>,
    /// Whether its own replicas, and its own primaries, count in `imbalance`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub spread: bool,
    /// Placement policies.
    #[serde(default, skip_serializing_if = "is_default")]
    pub policies: Vec<Policy>,
    /// Nodes that the service may not use.
    #[serde(default, skip_serializing_if = "is_default")]
    pub blocked_nodes: Vec<Name>,
    /// Tags that a node needs to take a replica.
    #[serde(default, skip_serializing_if = "is_default")]
    pub tags_required_to_place: Vec<Name>,
    /// Tags that a node needs to take or keep a replica.
    #[serde(default, skip_serializing_if = "is_default")]
    pub tags_required_to_run: Vec<Name>,
    /// Its application group.
    #[serde(default, skip_serializing_if = "is_default")]
    pub application: Option<Name>,
    /// The package whose process it shares.
    #[serde(default, skip_serializing_if = "is_default")]
    pub package: Option<Name>,
    /// Whether it has an auto-scaling policy, which selects the quorum safe rule.
    #[serde(default, skip_serializing_if = "is_default")]
    pub auto_scaling: bool,
    /// Whether each partition has one activation over all joined clusters.
    #[serde(default, skip_serializing_if = "is_default")]
    pub single_instance: bool,
    /// A list, or a count of new partitions. Default: 1.
    #[serde(default, skip_serializing_if = "is_default")]
    pub partitions: Partitions,
}

/// The fields of a service that name other services. It lists every field, so a new one does not compile until it is here.
macro_rules! references {
    ($service:expr) => {{
        let Service {
            affinity,
            avoid,
            near,
            span: _,
            name: _,
            kind: _,
            target: _,
            minimum: _,
            auxiliary: _,
            constraint: _,
            domain_rule: _,
            move_cost: _,
            load: _,
            primary_load: _,
            quotas: _,
            spread: _,
            policies: _,
            blocked_nodes: _,
            tags_required_to_place: _,
            tags_required_to_run: _,
            application: _,
            package: _,
            auto_scaling: _,
            single_instance: _,
            partitions: _,
        } = $service;
        (affinity, avoid, near)
    }};
}

impl Service {
    /// Whether it is one of Service Fabric's own.
    pub fn is_system(&self) -> bool {
        self.name.starts_with(SYSTEM_PREFIX)
    }

    /// Whether `settings` have a constraint for the whole cluster, and it binds this service.
    pub fn is_bound_by(&self, settings: &Settings) -> bool {
        !settings.constraint.is_empty() && !self.is_system()
    }

    /// The services that its rules name.
    pub fn references(&self) -> impl Iterator<Item = &Name> {
        let (affinity, avoid, near) = references!(self);
        let entries = avoid.iter().map(|entry| &entry.service).chain(near.iter().map(|entry| &entry.service));
        affinity.iter().map(|affinity| &affinity.parent).chain(entries)
    }

    /// Drops each entry of a rule that names a service, unless it `is_kept`. That may also respell the name.
    pub fn retain_references(&mut self, mut is_kept: impl FnMut(Rule, &mut Name) -> bool) {
        let (affinity, avoid, near) = references!(self);
        affinity.take_if(|affinity| !is_kept(Rule::Affinity, &mut affinity.parent));
        avoid.retain_mut(|entry| is_kept(Rule::Avoid, &mut entry.service));
        near.retain_mut(|entry| is_kept(Rule::Near, &mut entry.service));
    }

    /// The expression that Service Fabric evaluates: the constraint with the policies appended.
    ///
    /// Like Service Fabric it does not bracket the constraint, so after `A || B` a policy binds `B` alone.
    pub fn expression(&self) -> String {
        let mut text = self.constraint.clone();
        for (kind, term, joiner) in [
            (PolicyKind::InvalidDomain, "FaultDomain !^ ", " && "),
            (PolicyKind::RequiredDomain, "FaultDomain ^ ", " || "),
            (PolicyKind::PreferredPrimaryDomain, "FaultDomain ^P ", " || "),
        ] {
            let domains =
                self.policies.iter().filter(|policy| policy.kind == kind).filter_map(|policy| policy.domain.as_ref());
            let terms: Vec<String> = domains.map(|domain| format!("{term}{domain}")).collect();
            if !terms.is_empty() {
                let before = if matches!(text.trim(), "" | "true") { String::new() } else { format!("{text} && ") };
                text = format!("{before}({})", terms.join(joiner));
            }
        }
        text
    }
}

/// Whether replicas have roles.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Kind {
    /// One replica of each partition is its primary.
    Stateful,
    /// Instances are alike.
    #[default]
    Stateless,
}

/// One partition and its replicas today.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Partition {
    /// Its id, unique within the service.
    pub id: Text,
    /// Replaces the service's `load`, whole.
    #[serde(default, skip_serializing_if = "is_default")]
    pub load: Option<Amounts>,
    /// Replaces the service's `primaryLoad`, whole.
    #[serde(default, skip_serializing_if = "is_default")]
    pub primary_load: Option<Amounts>,
    /// Replaces the service's `moveCost`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub move_cost: Option<MoveCost>,
    /// Where it runs today.
    #[serde(default, skip_serializing_if = "is_default")]
    pub replicas: Vec<Replica>,
    /// Whether the cluster reports it in quorum loss. That is also known from replicas on down nodes.
    #[serde(default, skip_serializing_if = "is_default")]
    pub quorum_lost: bool,
}

/// One replica today.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Replica {
    /// Its node.
    pub node: Name,
    /// Whether it is the primary.
    #[serde(default, skip_serializing_if = "is_default")]
    pub primary: bool,
    /// Replaces its partition's `load`, whole, and travels with it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub load: Option<Amounts>,
    /// Replaces its partition's `moveCost`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub move_cost: Option<MoveCost>,
    /// Whether it stays on its node, unless that is draining or down.
    #[serde(default, skip_serializing_if = "is_default")]
    pub pinned: bool,
}

/// A child service's tie to its parent.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Affinity {
    /// The parent service, which has one partition and no parent of its own.
    pub parent: Name,
    /// Whether the primaries share a node too. Default: true.
    #[serde(default, skip_serializing_if = "is_default")]
    pub aligned: Option<bool>,
}

/// A limit on another service, on each node that has a replica of this one.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Avoid {
    /// The service to avoid, which may be this one.
    pub service: Name,
    /// The most of its replicas on such a node, besides the first if a service avoids itself. Default: 0.
    #[serde(default, skip_serializing_if = "is_default")]
    pub at_most: u32,
}

/// A service that each replica of this one needs nearby.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Near {
    /// The service. Each of its partitions has a replica nearby.
    pub service: Name,
    /// The property, such as `FaultDomain`, in whose value two nodes that are near agree.
    pub within: Name,
}

/// The fewest domains that each partition is in.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Span {
    /// The property, such as `FaultDomain`, whose values tell the domains apart.
    pub across: Name,
    /// How many.
    pub at_least: u32,
}

/// Limits on how many of each partition's replicas are on the nodes that match an expression.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Quota {
    /// A placement expression.
    pub constraint: String,
    /// The fewest replicas on matching nodes. Default: 0.
    #[serde(default, skip_serializing_if = "is_default")]
    pub at_least: u32,
    /// The most replicas on matching nodes. Default: no limit.
    #[serde(default, skip_serializing_if = "is_default")]
    pub at_most: Option<u32>,
}

/// A placement policy.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Policy {
    /// What it asks.
    pub kind: PolicyKind,
    /// The fault domain, for the three kinds that name one.
    #[serde(default, skip_serializing_if = "is_default")]
    pub domain: Option<Text>,
}

/// The kinds of placement policy.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum PolicyKind {
    /// No replica is in the domain.
    #[default]
    InvalidDomain,
    /// Every replica is in one of the required domains.
    RequiredDomain,
    /// The primary is in one of the preferred domains, while any of them has an up node.
    PreferredPrimaryDomain,
    /// Each top-level fault domain holds at most one replica.
    NonPacking,
    /// A new partition gets all of its replicas or none.
    AllOrNothing,
    /// A node may hold several instances of a partition.
    MultiplePerNode,
}

/// An application group.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Application {
    /// Its name.
    pub name: Name,
    /// The most nodes that it may use; 0 is no limit.
    #[serde(default, skip_serializing_if = "is_default")]
    pub maximum_nodes: u32,
    /// The number of nodes' reservations that admission holds back for it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub minimum_nodes: u32,
    /// Its capacities and reservations.
    #[serde(default, skip_serializing_if = "is_default")]
    pub metrics: Vec<ApplicationMetric>,
}

/// An application's limits on one metric.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct ApplicationMetric {
    /// The metric.
    pub name: Name,
    /// The least that each node which hosts the application is charged.
    #[serde(default, skip_serializing_if = "is_default")]
    pub reservation: u64,
    /// The most load that it may put on one node.
    #[serde(default, skip_serializing_if = "is_default")]
    pub node_capacity: Option<u64>,
    /// The most load, over all nodes, at which it may still get new replicas.
    #[serde(default, skip_serializing_if = "is_default")]
    pub total_capacity: Option<u64>,
}

/// A service package with a shared, governed process.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Package {
    /// Its name.
    pub name: Name,
    /// What each node that hosts any of its replicas is charged, once.
    pub load: Amounts,
}
