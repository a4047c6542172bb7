//! Application groups and shared packages.

use smallvec::SmallVec;

use super::metrics::MetricTable;
use super::{Names, Result, amount};
use crate::description::{Application, Package, Service};
use crate::{Description, Finding, Group, GroupId, GroupMetric};

pub(super) type Membership = SmallVec<[GroupId; 2]>;

/// Returns the groups that bear on placement, and those of each service.
pub(super) fn build(description: &Description, metrics: &MetricTable) -> Result<(Vec<Group>, Vec<Membership>)> {
    let applications = Names::new("applications", "application", description.applications.iter().map(|a| &a.name))?;
    let packages = Names::new("packages", "package", description.packages.iter().map(|package| &package.name))?;
    let mut groups = Vec::new();
    let mut keep = |group: Group| {
        (group.maximum_nodes.is_some() || !group.metrics.is_empty()).then(|| {
            groups.push(group);
            GroupId::new(groups.len() - 1)
        })
    };
    let (mut application_ids, mut package_ids) = (Vec::new(), Vec::new());
    for (index, written) in description.applications.iter().enumerate() {
        application_ids
            .push(keep(application(written, metrics).map_err(|finding| finding.in_item("applications", index))?));
    }
    for (index, written) in description.packages.iter().enumerate() {
        package_ids.push(keep(package(written, metrics).map_err(|finding| finding.in_item("packages", index))?));
    }
    let membership = |service: &Service| {
        let application = applications.find_if_listed(service.application.as_ref());
        let application = application.map_err(|finding| finding.under("application"))?;
        let package = service.package.as_ref().map(|name| packages.find(name)).transpose();
        let package = package.map_err(|finding| finding.under("package"))?;
        let ids = [application.and_then(|index| application_ids[index]), package.and_then(|index| package_ids[index])];
        Ok(ids.into_iter().flatten().collect())
    };
    let memberships = (description.services.iter().enumerate())
        .map(|(index, service)| membership(service).map_err(|finding: Finding| finding.in_item("services", index)))
        .collect::<Result<_>>()?;
    Ok((groups, memberships))
}

fn application(written: &Application, metrics: &MetricTable) -> Result<Group> {
    Names::new("metrics", "metric", written.metrics.iter().map(|metric| &metric.name))?;
    let mut limits = Vec::new();
    for (index, metric) in written.metrics.iter().enumerate() {
        let checked = |value, key: &str| amount(value).map_err(|finding| finding.under(key).in_item("metrics", index));
        limits.push(GroupMetric {
            metric: metrics.id(&metric.name),
            shared: 0,
            reservation: checked(metric.reservation, "reservation")?,
            node_capacity: metric.node_capacity.map(|value| checked(value, "nodeCapacity")).transpose()?,
            total_capacity: metric.total_capacity.map(|value| checked(value, "totalCapacity")).transpose()?,
        });
    }
    let maximum_nodes = Some(written.maximum_nodes).filter(|&most| most > 0);
    Ok(Group { name: written.name.clone(), maximum_nodes, metrics: limits })
}

fn package(written: &Package, metrics: &MetricTable) -> Result<Group> {
    let mut charges = Vec::new();
    let read = metrics
        .read(&written.load, |metric, shared| charges.push(GroupMetric { metric, shared, ..GroupMetric::default() }));
    read.map_err(|finding| finding.under("load"))?;
    Ok(Group { name: written.name.clone(), maximum_nodes: None, metrics: charges })
}
