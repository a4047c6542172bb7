//! Takes the spaces from around every name, since they do not count.
//!
//! Where one list has two names that differ in nothing else, they were meant as two. Those stay as they are written.
//! So does the value of a property, which is no name: Service Fabric compares it with its spaces.

use std::borrow::Cow;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::description::{Partitions, Service};
use crate::{Description, Finding, Name, trim_name};

/// What a text names.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum NameKind {
    Metric,
    Node,
    NodeType,
    Service,
    /// A partition of the service at this position.
    Partition(usize),
    Application,
    Package,
    Property,
    Cluster,
    Tag,
    FaultDomain,
    UpgradeDomain,
}

/// Defines `$walk`, which visits each name with its kind and, if its list allows no repeat, that list's number.
macro_rules! define_walk {
    ($walk:ident $(<$life:lifetime>)?, $text:ty, $visit:ident, $references:ident $(, $mutable:tt)?) => {
        fn $walk$(<$life>)?(description: &$($life)? $($mutable)? Description, mut visit: impl FnMut(NameKind, Option<usize>, $text)) {
            let mut lists = 0..;
            macro_rules! name {
                ($kind:expr, $list:expr, $name:expr) => { visit($kind, $list, $name.$visit()) };
            }
            macro_rules! each {
                ($kind:expr, $list:expr, $names:expr) => {
                    IntoIterator::into_iter(& $($mutable)? $names).for_each(|one| name!($kind, $list, one))
                };
            }
            macro_rules! amounts {
                ($map:expr) => {{
                    let list = lists.next();
                    for (metric, _) in & $($mutable)? $map.0 {
                        name!(NameKind::Metric, list, metric);
                    }
                }};
            }
            macro_rules! load {
                ($load:expr) => {
                    if let Some(load) = & $($mutable)? $load {
                        amounts!(load);
                    }
                };
            }
            macro_rules! declarations {
                ($owner:expr) => {{
                    amounts!($owner.capacities);
                    amounts!($owner.soft_limits);
                    let list = lists.next();
                    for (property, _) in & $($mutable)? $owner.properties.0 {
                        name!(NameKind::Property, list, property);
                    }
                }};
            }
            let top = lists.next();
            for metric in & $($mutable)? description.metrics {
                name!(NameKind::Metric, top, metric.name);
            }
            for node_type in & $($mutable)? description.node_types {
                name!(NameKind::NodeType, top, node_type.name);
                declarations!(node_type);
            }
            for node in & $($mutable)? description.nodes {
                name!(NameKind::Node, top, node.name);
                each!(NameKind::NodeType, None, node.node_type);
                each!(NameKind::FaultDomain, None, node.fault_domain);
                each!(NameKind::UpgradeDomain, None, node.upgrade_domain);
                each!(NameKind::Tag, None, node.tags);
                each!(NameKind::Cluster, None, node.cluster);
                declarations!(node);
            }
            if let Some(configuration) = & $($mutable)? description.multi_cluster.configuration {
                each!(NameKind::Cluster, top, configuration.clusters);
            }
            if let Some(clusters) = & $($mutable)? description.multi_cluster.default {
                let list = lists.next();
                each!(NameKind::Cluster, list, *clusters);
            }
            for application in & $($mutable)? description.applications {
                name!(NameKind::Application, top, application.name);
                let list = lists.next();
                for metric in & $($mutable)? application.metrics {
                    name!(NameKind::Metric, list, metric.name);
                }
            }
            for package in & $($mutable)? description.packages {
                name!(NameKind::Package, top, package.name);
                amounts!(package.load);
            }
            if let Some(cost) = & $($mutable)? description.cost {
                amounts!(cost.excess);
                for entry in & $($mutable)? cost.stranded {
                    name!(NameKind::Metric, None, entry.metric);
                    name!(NameKind::Metric, None, entry.needs);
                }
                if let Some(distances) = & $($mutable)? cost.distances {
                    name!(NameKind::Property, None, distances.between);
                }
            }
            for (index, service) in (0..).zip(& $($mutable)? description.services) {
                name!(NameKind::Service, top, service.name);
                load!(service.load);
                load!(service.primary_load);
                each!(NameKind::Node, None, service.blocked_nodes);
                each!(NameKind::Tag, None, service.tags_required_to_place);
                each!(NameKind::Tag, None, service.tags_required_to_run);
                each!(NameKind::Application, None, service.application);
                each!(NameKind::Package, None, service.package);
                $references(service, |other| name!(NameKind::Service, None, other));
                for entry in & $($mutable)? service.near {
                    name!(NameKind::Property, None, entry.within);
                }
                for entry in & $($mutable)? service.span {
                    name!(NameKind::Property, None, entry.across);
                }
                for policy in & $($mutable)? service.policies {
                    each!(NameKind::FaultDomain, None, policy.domain);
                }
                let Partitions::List(partitions) = & $($mutable)? service.partitions else { continue };
                for partition in partitions {
                    name!(NameKind::Partition(index), top, partition.id);
                    load!(partition.load);
                    load!(partition.primary_load);
                    for replica in & $($mutable)? partition.replicas {
                        name!(NameKind::Node, None, replica.node);
                        load!(replica.load);
                    }
                }
            }
        }
    };
}
define_walk!(each_name<'a>, &'a str, as_str, each_reference);
define_walk!(each_name_mut, &mut compact_str::CompactString, text_mut, each_reference_mut, mut);

fn each_reference<'a>(service: &'a Service, visit: impl FnMut(&'a Name)) {
    service.references().for_each(visit);
}

fn each_reference_mut(service: &mut Service, mut visit: impl FnMut(&mut Name)) {
    service.retain_references(|_, name| {
        visit(name);
        true
    });
}

/// `description` without the spaces, or `None` if it has none to lose.
pub(super) fn trim_names(description: &Description, warnings: &mut Vec<Finding>) -> Option<Description> {
    let mut is_padded = false;
    each_name(description, |kind, _, name| is_padded |= trimmed(kind, name).is_some());
    is_padded.then_some(())?;
    let (mut spellings, mut distinct) = (FxHashMap::default(), FxHashSet::default());
    let mut padded = FxHashSet::default();
    each_name(description, |kind, list, name| {
        padded.extend(list.and(trimmed(kind, name)).map(|_| (kind, trim_name(name))));
    });
    each_name(description, |kind, list, name| {
        let key = (kind, trim_name(name));
        let Some(list) = list.filter(|_| padded.contains(&key)) else { return };
        let first = *spellings.entry((list, key)).or_insert(name);
        if first != name && distinct.insert(key) {
            let message = format!("`{first}` and `{name}` stand in one list, so their spaces count and they are two");
            warnings.push(Finding::new(message).help("rename one, or remove it if they are the same"));
        }
    });
    let mut tidy = description.clone();
    each_name_mut(&mut tidy, |kind, _, name| {
        if let Some(bare) = trimmed(kind, name).filter(|bare| !distinct.contains(&(kind, &**bare))) {
            *name = bare.as_ref().into();
        }
    });
    Some(tidy)
}

/// `name` without its spaces, if it has any. A blank name stays, and a blank domain is none.
#[inline]
fn trimmed(kind: NameKind, name: &str) -> Option<Cow<'_, str>> {
    let is_padded = |text: &str| trim_name(text).len() < text.len();
    match kind {
        NameKind::FaultDomain => {
            name.split('/').any(is_padded).then(|| name.split('/').map(trim_name).collect::<Vec<_>>().join("/").into())
        }
        _ if !is_padded(name) => None,
        _ => Some(trim_name(name).into()).filter(|bare: &Cow<str>| kind == NameKind::UpgradeDomain || !bare.is_empty()),
    }
}
