//! A running service's partitions, replicas and reported loads.

use quorate_models::Name;
use quorate_models::description::{Amounts, Kind, Partition, Partitions, Service};

use super::loads::{PRIMARY_REPORTS, Reports};
use super::replicas::{Nodes, ReplicaSet};
use super::{Call, Replies, call};
use crate::fabric::cluster::Cluster;
use crate::fabric::draft::Draft;
use crate::fabric::fields::replies as fields;
use crate::fabric::item::Item;
use crate::fabric::{Result, governance, service};

pub(super) struct PartitionReader<'a> {
    replies: &'a Replies,
    nodes: Nodes,
    has_replica_lists: bool,
    has_replica_loads: bool,
    separates_loads: bool,
}

impl<'a> PartitionReader<'a> {
    pub(super) fn new(replies: &'a Replies, cluster: Option<&Cluster>, draft: &Draft) -> Result<Self> {
        Ok(Self {
            replies,
            nodes: draft.description.nodes.iter().map(|node| (node.name.clone(), node.state)).collect(),
            has_replica_lists: replies.has_replica_lists(),
            has_replica_loads: replies.0.keys().any(|call| matches!(call, Call::ReplicaLoad(..))),
            separates_loads: cluster.map_or(Ok(true), |cluster| cluster.settings.separates_loads())?,
        })
    }

    /// The cores and memory in a service's load reports, for when its application manifest is not at hand.
    pub(super) fn governed_load(&self, partitions: Option<&[&Item]>) -> Result<Amounts> {
        let mut load = Amounts::default();
        let first = partitions.and_then(<[_]>::first).map(|listed| call::partition_id(listed)).transpose()?;
        let Some(report) = first.and_then(|id| self.replies.single(&Call::PartitionLoad(id))) else { return Ok(load) };
        for metric in report.list(PRIMARY_REPORTS)? {
            let name = governance::metric_name(metric.required("Name")?);
            // Unlike a node's, a partition's cores are reported in millionths.
            if governance::METRICS.contains(&name) && metric.required::<u32>("Value")? > 0 {
                load.insert(name, metric.required::<u32>("Value")?.into());
            }
        }
        Ok(load)
    }

    pub(super) fn read(
        &self,
        list: &[&Item],
        definition: &Item,
        service: &mut Service,
        draft: &mut Draft,
    ) -> Result<()> {
        let described = service.partitions.count();
        if (list.len() as u64) < described {
            let message = format!("`{}` has {described} partitions, and only {} are listed", service.name, list.len());
            return Err(definition
                .error(message)
                .help("a page is missing, or the service is being created; fetch it again"));
        }
        read_sizes(list, definition, service, draft)?;
        let mut partitions = Vec::with_capacity(list.len());
        for listed in list {
            fields::PARTITION.check(listed, &mut draft.warnings);
            if call::is_leaving(listed) {
                draft.warnings.at(listed, format!("a partition of `{}` is going away, and is left out", service.name));
            } else {
                partitions.push(self.read_partition(listed, service, draft)?);
            }
        }
        if service.auxiliary > 0 {
            service::warn_of_auxiliaries(&service.name, definition, draft);
        }
        partitions.sort_by(|a, b| a.id.cmp(&b.id));
        service.partitions = Partitions::List(partitions);
        Ok(())
    }

    fn read_partition(&self, listed: &Item, service: &mut Service, draft: &mut Draft) -> Result<Partition> {
        let id = call::partition_id(listed)?;
        let set = match self.replies.listed(&Call::Replicas(id.clone()))? {
            Some(replicas) => ReplicaSet::read(&replicas, &self.nodes, service, &mut draft.warnings)?,
            None if self.has_replica_lists => {
                return Err(
                    listed.error(format!("no reply lists the replicas of this partition of `{}`", service.name))
                );
            }
            None => {
                draft.warnings.general("no reply lists any replicas, so all partitions are taken as new");
                ReplicaSet::default()
            }
        };
        let auxiliary = set.members.iter().filter(|member| member.is_auxiliary).count() as u32;
        service.auxiliary = service.auxiliary.max(auxiliary).max(listed.or_default("AuxiliaryReplicaCount")?);
        let is_reported_lost = service.kind == Kind::Stateful && listed.says("PartitionStatus", &["InQuorumLoss"]);
        let mut partition = Partition {
            id: id.as_str().into(),
            quorum_lost: is_reported_lost || set.lacks_quorum,
            ..Partition::default()
        };
        if partition.quorum_lost {
            draft.warnings.at(listed, format!("`{}` has a partition in quorum loss", service.name));
        }
        let own = |replica: &Name| self.replies.single(&Call::ReplicaLoad(id.clone(), replica.clone()));
        let reports = Reports {
            shared: self.replies.single(&Call::PartitionLoad(id.clone())),
            own: self.separates_loads.then(|| {
                set.members
                    .iter()
                    .map(|member| member.id.as_ref().filter(|_| self.has_replica_loads).and_then(own))
                    .collect()
            }),
        };
        if service.load.is_some() && reports.is_empty() {
            draft.warnings.at(listed, format!("`{}` has its default loads where no reply reports any", service.name));
        }
        reports.fill_in(&mut partition, set.members, service, &mut draft.warnings)?;
        Ok(partition)
    }
}

/// A partition's own size is the newer fact, since scaling changes it and not the description.
fn read_sizes(list: &[&Item], definition: &Item, service: &mut Service, draft: &mut Draft) -> Result<()> {
    let mut sizes = std::collections::BTreeSet::new();
    for listed in list.iter().filter(|listed| listed.any(&["TargetReplicaSetSize", "InstanceCount"]).is_some()) {
        let mut own = Service { kind: service.kind, ..Service::default() };
        service::read_sizes(listed, &mut own)?;
        sizes.insert((own.target, own.minimum));
    }
    if sizes.len() > 1 {
        draft
            .warnings
            .at(definition, format!("the partitions of `{}` differ in size; all get the largest", service.name));
    }
    if let Some(&(target, minimum)) = sizes.last().filter(|size| service.target != -1 && size.0 != 0) {
        (service.target, service.minimum) = (target, minimum.or(service.minimum));
    }
    Ok(())
}
