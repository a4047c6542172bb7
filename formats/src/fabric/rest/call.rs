//! The GET requests that describe a cluster, and which reply leads to which request.

use std::fmt::Write;

use quorate_models::Name;
use rustc_hash::FxHashSet;

use super::{loads, node_status, replicas};
use crate::Source;
use crate::fabric::item::{Data, Item};
use crate::fabric::parse::parse;
use crate::fabric::{Result, SYSTEM_PREFIX};

pub(super) const SYSTEM: &str = "fabric:/System";

/// One GET request. Applications and services go by their `fabric:/` names, and partitions by their ids.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Call {
    /// The cluster manifest.
    ClusterManifest,
    /// The metrics' thresholds and buffers.
    ClusterLoad,
    /// The nodes.
    Nodes,
    /// One node's capacities.
    NodeLoad(Name),
    /// The applications.
    Applications,
    /// One application's node counts and capacities.
    ApplicationLoad(Name),
    /// The manifest of an application type and version.
    ApplicationManifest(Name, Name),
    /// The service types of an application type and version.
    ServiceTypes(Name, Name),
    /// One application's services.
    Services(Name),
    /// One service's description.
    Description(Name),
    /// One service's partitions.
    Partitions(Name),
    /// One partition's replicas.
    Replicas(Name),
    /// One partition's reported loads.
    PartitionLoad(Name),
    /// The reported load of one replica, by the ids of its partition and of itself.
    ReplicaLoad(Name, Name),
}

impl Call {
    /// The requests from whose replies all others follow.
    pub fn first() -> Vec<Self> {
        vec![Self::ClusterManifest, Self::Nodes, Self::Applications, Self::Services(SYSTEM.into())]
    }

    /// The path and query, for the page that `continuation` names or else for the first.
    pub fn target(&self, continuation: Option<&str>) -> String {
        let id = |name: &Name| escape(&id_of(name));
        let of_type = |name: &Name, what: &str, version: &Name| {
            format!(
                "/ApplicationTypes/{}/$/{what}?api-version=6.0&ApplicationTypeVersion={}",
                escape(name),
                escape(version)
            )
        };
        let target = match self {
            Self::ClusterManifest => "/$/GetClusterManifest?api-version=6.0".into(),
            Self::ClusterLoad => "/$/GetLoadInformation?api-version=6.0".into(),
            Self::Nodes => "/Nodes?api-version=6.3".into(),
            Self::NodeLoad(node) => format!("/Nodes/{}/$/GetLoadInformation?api-version=6.0", escape(node)),
            Self::Applications => "/Applications?api-version=6.1".into(),
            Self::ApplicationLoad(name) => format!("/Applications/{}/$/GetLoadInformation?api-version=6.0", id(name)),
            Self::ApplicationManifest(name, version) => of_type(name, "GetApplicationManifest", version),
            Self::ServiceTypes(name, version) => of_type(name, "GetServiceTypes", version),
            Self::Services(name) => format!("/Applications/{}/$/GetServices?api-version=6.0", id(name)),
            Self::Description(name) => format!("/Services/{}/$/GetDescription?api-version=6.0", id(name)),
            Self::Partitions(name) => format!("/Services/{}/$/GetPartitions?api-version=6.4", id(name)),
            Self::Replicas(partition) => format!("/Partitions/{}/$/GetReplicas?api-version=6.0", escape(partition)),
            Self::PartitionLoad(partition) => {
                format!("/Partitions/{}/$/GetLoadInformation?api-version=6.0", escape(partition))
            }
            Self::ReplicaLoad(partition, replica) => {
                let [partition, replica] = [partition, replica].map(|id| escape(id));
                format!("/Partitions/{partition}/$/GetReplicas/{replica}/$/GetLoadInformation?api-version=6.0")
            }
        };
        match continuation {
            // The gateway does not decode a token, so only what cannot stand in a query's value is escaped.
            Some(token) => {
                format!("{target}&ContinuationToken={}", escape_all_but(b"-._~!$%'()*+,/:;=?@[]^{|}", token))
            }
            None => target,
        }
    }

    /// Whether a healthy cluster may have nothing to say to this request.
    pub fn may_go_unanswered(&self) -> bool {
        matches!(self, Self::ApplicationLoad(_)) || self.may_be_refused()
    }

    /// Whether the request only refines another reply, so that a capture goes on whatever becomes of it.
    pub fn is_optional(&self) -> bool {
        matches!(self, Self::ReplicaLoad(..))
    }

    /// Whether the request is about a system service, of which other replies tell enough.
    pub fn may_be_refused(&self) -> bool {
        match self {
            Self::Description(name) => name.starts_with(SYSTEM_PREFIX),
            // The core system services' partitions have fixed ids.
            Self::PartitionLoad(partition) => partition.starts_with("00000000-0000-0000-0000-"),
            _ => false,
        }
    }

    pub(super) fn is_paged(&self) -> bool {
        matches!(self, Self::Nodes | Self::Applications | Self::Services(_) | Self::Partitions(_) | Self::Replicas(_))
    }
}

/// An application's or a service's name as it stands in a path.
pub(super) fn id_of(name: &str) -> String {
    name.strip_prefix("fabric:/").unwrap_or(name).replace('/', "~")
}

fn escape(text: &str) -> String {
    escape_all_but(b"-._~", text)
}

fn escape_all_but(marks: &[u8], text: &str) -> String {
    text.bytes().fold(String::with_capacity(text.len()), |mut escaped, byte| {
        if byte.is_ascii_alphanumeric() || marks.contains(&byte) {
            escaped.push(byte.into());
        } else {
            let _ = write!(escaped, "%{byte:02X}");
        }
        escaped
    })
}

/// One parsed reply, or one page of one.
#[derive(Clone, Debug)]
pub struct Reply {
    pub(super) call: Call,
    pub(super) body: Item,
}

impl Reply {
    /// Parses what the cluster sent in answer to `call`.
    pub fn parse(call: Call, source: Source) -> Result<Self> {
        let reply = Self { call, body: parse(source)? };
        match reply.call {
            Call::ClusterManifest | Call::ApplicationManifest(..) => {
                reply.body.required::<&str>("Manifest").map(drop)?
            }
            _ if reply.call.is_paged() => items(&reply.body).map(drop)?,
            _ => {}
        }
        Ok(reply)
    }

    /// The token for the next page, unless this is the last.
    pub fn continuation(&self) -> Result<Option<&str>> {
        continuation(&self.body)
    }

    /// The requests about the things that this reply lists.
    pub fn follow_ups(&self) -> Result<Vec<Call>> {
        let mut calls = Vec::new();
        for listed in if self.call.is_paged() { items(&self.body)? } else { &[] } {
            match self.call {
                Call::Nodes if node_status::is_running(listed)? => calls.push(Call::NodeLoad(listed.required("Name")?)),
                Call::Applications if !listed.says("Status", &["Deleting"]) => {
                    let name: Name = listed.required("Name")?;
                    let (kind, version): (Name, Name) = (listed.required("TypeName")?, listed.required("TypeVersion")?);
                    calls.extend([Call::Services(name.clone()), Call::ApplicationLoad(name)]);
                    calls.extend([
                        Call::ApplicationManifest(kind.clone(), version.clone()),
                        Call::ServiceTypes(kind, version),
                    ]);
                }
                Call::Services(_) if !is_leaving(listed) => {
                    calls.extend([
                        Call::Description(listed.required("Name")?),
                        Call::Partitions(listed.required("Name")?),
                    ]);
                }
                Call::Partitions(_) if !is_leaving(listed) => {
                    calls.extend([Call::Replicas(partition_id(listed)?), Call::PartitionLoad(partition_id(listed)?)]);
                }
                _ => {}
            }
        }
        Ok(calls)
    }

    /// The requests for single replicas' loads, which follow from a partition's replicas and its loads together.
    pub fn replica_follow_ups(replies: &[Self]) -> Result<Vec<Call>> {
        let mut reporting = FxHashSet::default();
        for reply in replies {
            if let Call::PartitionLoad(partition) = &reply.call
                && loads::has_reports(&reply.body)?
            {
                reporting.insert(partition);
            }
        }
        let mut calls = Vec::new();
        for reply in replies {
            let Call::Replicas(partition) = &reply.call else { continue };
            let listed = if reporting.contains(partition) { items(&reply.body)? } else { &[] };
            let ids = listed.iter().filter(|listed| replicas::has_own_load(listed)).filter_map(replicas::id);
            calls.extend(ids.map(|replica| Call::ReplicaLoad(partition.clone(), replica)));
        }
        Ok(calls)
    }
}

/// The members of a page, or of a bare list.
pub(super) fn items(body: &Item) -> Result<&[Item]> {
    if matches!(body.data, Data::List(_)) { body.read() } else { body.required("Items") }
}

pub(super) fn continuation(body: &Item) -> Result<Option<&str>> {
    body.optional("ContinuationToken")
}

pub(super) fn partition_id(listed: &Item) -> Result<Name> {
    Ok(listed.need("PartitionInformation")?.required::<Name>("Id")?.to_lowercase().into())
}

/// Whether a listed service or partition has no replicas any more, or soon will have none.
pub(super) fn is_leaving(listed: &Item) -> bool {
    ["ServiceStatus", "PartitionStatus"].iter().any(|key| listed.says(key, &["Deleting", "Disabled", "Disabling"]))
}
