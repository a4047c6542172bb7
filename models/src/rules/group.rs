//! Rules `maximum-nodes` and `application-capacity`, and what application groups and shared packages charge their hosts.

use std::collections::BTreeMap;

use smallvec::SmallVec;

use crate::build::metrics::MetricTable;
use crate::description::{Application, Package, Service};
use crate::validation::{Names, Result, amount};
use crate::violation::Facts;
use crate::{
    Coupling, CouplingId, Description, Finding, GroupId, Layout, MetricId, Name, NodeId, NodeLoads, PartitionId,
    Problem, Renumbered, Rule, Violation, counted,
};

/// The groups of one service: its application, then its package.
pub(crate) type Membership = SmallVec<[GroupId; 2]>;

/// Services that are limited or charged together: an application group or a shared package.
#[derive(Clone, Debug)]
pub struct Group {
    /// Its name.
    pub name: Name,
    /// The most nodes that may host it.
    pub maximum_nodes: Option<u32>,
    /// Its limits and charges.
    pub metrics: Vec<GroupMetric>,
    /// The loads above its capacity for a node that may stay.
    allowances: BTreeMap<(NodeId, MetricId), u64>,
}

/// A group's limits and charges on one metric.
#[derive(Clone, Copy, Debug, Default)]
pub struct GroupMetric {
    /// The metric.
    pub metric: MetricId,
    /// A package's process: charged once on each hosting node, on top of the replicas' loads.
    pub shared: u64,
    /// Each hosting node is charged for at least this much load from the group's replicas.
    pub reservation: u64,
    /// The most load from the group's replicas on one node.
    pub node_capacity: Option<u64>,
    /// The most load from the group's replicas in all. It binds only if a new replica has some of this load.
    pub total_capacity: Option<u64>,
}

impl GroupMetric {
    /// What a hosting node is charged beyond the `load` of the group's replicas there.
    #[inline]
    pub fn surcharge(&self, load: u64) -> u64 {
        self.shared + self.reservation.saturating_sub(load)
    }
}

impl Group {
    /// The most load from its replicas on `node`, under `limit`, which is one of its own.
    #[inline]
    pub fn node_limit(&self, limit: &GroupMetric, node: NodeId) -> Option<u64> {
        limit.node_capacity.map(|most| self.allowances.get(&(node, limit.metric)).copied().unwrap_or(most))
    }

    /// Raises the limit that `violation` breaks to what it found.
    pub(crate) fn allow(&mut self, violation: &Violation) {
        let Some((found, _)) = violation.amounts else { return };
        match (violation.node, violation.metric) {
            (Some(node), Some(metric)) => _ = self.allowances.insert((node, metric), found),
            (None, Some(metric)) => {
                let limits = self.metrics.iter_mut().filter(|limit| limit.metric == metric);
                limits.for_each(|limit| limit.total_capacity = Some(found));
            }
            (_, None) => self.maximum_nodes = Some(found as u32),
        }
    }

    /// Removes the limits of each rule that `is_lifted`. What the group charges its hosts stays.
    pub(crate) fn lift(&mut self, is_lifted: impl Fn(Rule) -> bool) {
        self.maximum_nodes.take_if(|_| is_lifted(Rule::MaximumNodes));
        for limit in self.metrics.iter_mut().filter(|_| is_lifted(Rule::ApplicationCapacity)) {
            (limit.node_capacity, limit.total_capacity) = (None, None);
        }
    }
}

/// The partitions of one group.
#[derive(Clone, Debug)]
pub struct GroupMembers {
    /// The group, whose limits and charges are in [`groups`](crate::ProblemParts::groups).
    pub id: GroupId,
    /// Its partitions, in order. There may be none.
    pub partitions: Vec<PartitionId>,
}

impl GroupMembers {
    /// The group in a subproblem, where it still has its id in the whole.
    pub(super) fn restricted_to(&self, kept: &[Renumbered]) -> Self {
        Self { id: self.id, partitions: kept.iter().map(|member| member.new).collect() }
    }
}

/// Groups come first among the couplings, so a group has the same number as either.
impl From<GroupId> for CouplingId {
    #[inline]
    fn from(group: GroupId) -> Self {
        Self(group.0)
    }
}

/// Returns the groups that bear on placement, and those of each service.
pub(crate) fn build(description: &Description, metrics: &MetricTable) -> Result<(Vec<Group>, Vec<Membership>)> {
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
    Ok(Group { name: written.name.clone(), maximum_nodes, metrics: limits, allowances: BTreeMap::new() })
}

fn package(written: &Package, metrics: &MetricTable) -> Result<Group> {
    let mut charges = Vec::new();
    let read = metrics
        .read(&written.load, |metric, shared| charges.push(GroupMetric { metric, shared, ..GroupMetric::default() }));
    read.map_err(|finding| finding.under("load"))?;
    Ok(Group { name: written.name.clone(), maximum_nodes: None, metrics: charges, allowances: BTreeMap::new() })
}

/// A coupling for each group, from the `memberships` of each service.
pub(super) fn list_members(problem: &Problem, memberships: &[Membership]) -> Vec<Coupling> {
    let mut members = vec![Vec::new(); problem.groups.len()];
    for (service, groups) in problem.services.iter().zip(memberships) {
        groups.iter().for_each(|&group| members[group].extend(service.partitions.clone().map(PartitionId::new)));
    }
    (0..).map(GroupId).zip(members).map(|(id, partitions)| Coupling::Group(GroupMembers { id, partitions })).collect()
}

/// Judges the nodes that a group uses, and its load on each of them and in all.
pub(crate) fn check(
    problem: &Problem,
    members: &GroupMembers,
    layout: &Layout,
    loads: &NodeLoads,
    violations: &mut Vec<Violation>,
) {
    let (id, group) = (members.id, &problem.groups[members.id]);
    let broken = |rule| Violation::new(rule).group(id);
    let hosts = loads.hosted.range((id, NodeId(0))..).take_while(|((group, _), _)| *group == id);
    let used = hosts.clone().count() as u64;
    if let Some(most) = group.maximum_nodes.filter(|&most| used > most.into()) {
        violations.push(broken(Rule::MaximumNodes).amounts(used, most.into()));
    }
    for (index, limit) in group.metrics.iter().enumerate() {
        let over = |load, most| broken(Rule::ApplicationCapacity).metric(limit.metric).amounts(load, most);
        for (&(_, node), sums) in hosts.clone() {
            if let Some(most) = group.node_limit(limit, node).filter(|&most| sums[index] > most) {
                violations.push(over(sums[index], most).node(node));
            }
        }
        let total: u64 = hosts.clone().map(|(_, sums)| sums[index]).sum();
        if let Some(most) =
            limit.total_capacity.filter(|&most| total > most && grows(problem, members, layout, limit.metric))
        {
            violations.push(over(total, most));
        }
    }
}

/// Whether a new replica of the group has any load of `metric`.
fn grows(problem: &Problem, members: &GroupMembers, layout: &Layout, metric: MetricId) -> bool {
    members.partitions.iter().any(|&id| {
        let mut new = layout.placements[id].iter().filter(|replica| replica.origin.is_none());
        new.any(|&replica| problem.load(problem.partitions[id].load_of(replica))[metric] > 0)
    })
}

pub(super) fn describe_maximum_nodes(Facts { group, found, limit, .. }: &Facts) -> String {
    format!("{group} uses {found} nodes; its maximum is {limit}")
}

pub(super) fn describe_capacity(Facts { violation, group, node, metric, found, limit, .. }: &Facts) -> String {
    match violation.node {
        Some(_) => format!("{group} puts {found} of {metric} on {node}; its limit for a node is {limit}"),
        None => format!("{group} grows to {found} of {metric}; its total capacity is {limit}"),
    }
}

/// What a cause says of `group`: a clause for each limit that it has under `rule`.
pub(super) fn describe_limits(problem: &Problem, group: GroupId, rule: Rule) -> Vec<String> {
    let Group { name, maximum_nodes, metrics, .. } = &problem.groups[group];
    if rule == Rule::MaximumNodes {
        let say = |most| format!("{name} uses at most {}", counted(most as usize, "node"));
        return Vec::from_iter(maximum_nodes.map(say));
    }
    let clauses = metrics.iter().flat_map(|limit| {
        let metric = &problem.metrics[limit.metric].name;
        let limits = [(limit.node_capacity, "on a node"), (limit.total_capacity, "in all")];
        limits.map(|(most, place)| Some(format!("{name} has at most {} of {metric} {place}", most?)))
    });
    clauses.flatten().collect()
}
