//! A running service's partitions, replicas and reported loads.

use quorate_models::Name;
use quorate_models::description::{Amounts, Kind, Partition, Partitions, PolicyKind, Replica, Service};
use rustc_hash::FxHashSet;

use super::{Call, Replies, call};
use crate::fabric::draft::Draft;
use crate::fabric::item::Item;
use crate::fabric::{Result, governance, service};

const PRIMARY_REPORTS: &str = "PrimaryLoadMetricReports";

pub(super) struct PartitionReader<'a> {
    replies: &'a Replies,
    nodes: FxHashSet<Name>,
    has_replica_lists: bool,
}

impl<'a> PartitionReader<'a> {
    pub(super) fn new(replies: &'a Replies, draft: &Draft) -> Self {
        Self {
            replies,
            nodes: draft.description.nodes.iter().map(|node| node.name.clone()).collect(),
            has_replica_lists: replies.0.keys().any(|call| matches!(call, Call::Replicas(_))),
        }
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
            let id = call::partition_id(listed)?;
            let mut partition = Partition { id: id.as_str().into(), ..Partition::default() };
            match self.replies.listed(&Call::Replicas(id.clone()))? {
                Some(replicas) => partition.replicas = self.read_replicas(&replicas, service, draft)?,
                None if self.has_replica_lists => {
                    return Err(
                        listed.error(format!("no reply lists the replicas of this partition of `{}`", service.name))
                    );
                }
                None => draft.warnings.general("no reply lists any replicas, so all partitions are taken as new"),
            }
            match self.replies.single(&Call::PartitionLoad(id)) {
                Some(report) => read_loads(report, service, &mut partition)?,
                None if service.load.is_some() => {
                    draft
                        .warnings
                        .at(listed, format!("`{}` has its default loads where no reply reports any", service.name));
                }
                None => {}
            }
            partitions.push(partition);
        }
        partitions.sort_by(|a, b| a.id.cmp(&b.id));
        service.partitions = Partitions::List(partitions);
        Ok(())
    }

    fn read_replicas(&self, list: &[&Item], service: &Service, draft: &mut Draft) -> Result<Vec<Replica>> {
        let mut replicas = Vec::with_capacity(list.len());
        for listed in list {
            let status: &str = listed.required("ReplicaStatus")?;
            if !status.eq_ignore_ascii_case("Ready") {
                let message = format!(
                    "`{}` has replicas that are not ready; only those being built count as running",
                    service.name
                );
                draft.warnings.at(listed, message);
                if !status.eq_ignore_ascii_case("InBuild") {
                    continue;
                }
            }
            let node: Name = listed.required("NodeName")?;
            if !self.nodes.contains(&node) {
                let error = listed.error(format!("this replica is on `{node}`, which is not among the nodes"));
                return Err(error.help("the replies must come from one cluster at one time"));
            }
            let primary = listed.or_default::<&str>("ReplicaRole")?.eq_ignore_ascii_case("Primary");
            replicas.push(Replica { node, primary: primary && service.kind == Kind::Stateful, load: None });
        }
        replicas.sort_by(|a, b| (!a.primary, &a.node).cmp(&(!b.primary, &b.node)));
        let before = replicas.clone();
        replicas.iter_mut().skip(1).for_each(|replica| replica.primary = false);
        if !service.policies.iter().any(|policy| policy.kind == PolicyKind::MultiplePerNode) {
            let mut used = FxHashSet::default();
            replicas.retain(|replica| used.insert(replica.node.clone()));
        }
        if replicas != before {
            let message = format!(
                "`{}` was read while it changed; a second primary or a second replica on a node is not counted",
                service.name
            );
            draft.warnings.at(list[0], message);
        }
        Ok(replicas)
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

fn read_loads(report: &Item, service: &Service, partition: &mut Partition) -> Result<()> {
    let Some(default) = &service.load else { return Ok(()) };
    let reported = |key, default: &Amounts| {
        let mut load = default.clone();
        for metric in report.list(key)? {
            let name = governance::metric_name(metric.required("Name")?);
            if default.get(name).is_some() && !service::is_built_in(name) && !governance::METRICS.contains(&name) {
                load.insert(name, metric.required::<u32>("Value")?.into());
            }
        }
        Result::Ok(load)
    };
    // An instance's load is in the primary's list.
    let primary = reported(PRIMARY_REPORTS, service.primary_load.as_ref().unwrap_or(default))?;
    let has_secondaries = service.kind == Kind::Stateful && service.target > 1;
    let load = if has_secondaries { reported("SecondaryLoadMetricReports", default)? } else { primary.clone() };
    let is_own = service.kind == Kind::Stateful && primary != *service.primary_load.as_ref().unwrap_or(&load);
    partition.primary_load = is_own.then_some(primary);
    partition.load = (load != *default).then_some(load);
    Ok(())
}
