//! Takes the spaces from around every name, since they do not count.
//!
//! Where one list has two names that differ in nothing else, they were meant as two. Those stay as they are written.
//! So does the value of a property, which is no name: Service Fabric compares it with its spaces.

use std::borrow::Cow;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::description::Partitions;
use crate::{Description, Finding, trim_name};

/// What a text names.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Kind {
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
    ($walk:ident, $text:ty, $visit:ident $(, $mutable:tt)?) => {
        fn $walk<'a>(description: &'a $($mutable)? Description, mut visit: impl FnMut(Kind, Option<usize>, $text)) {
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
                        name!(Kind::Metric, list, metric);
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
                    let list = lists.next();
                    for (property, _) in & $($mutable)? $owner.properties.0 {
                        name!(Kind::Property, list, property);
                    }
                }};
            }
            let top = lists.next();
            for metric in & $($mutable)? description.metrics {
                name!(Kind::Metric, top, metric.name);
            }
            for node_type in & $($mutable)? description.node_types {
                name!(Kind::NodeType, top, node_type.name);
                declarations!(node_type);
            }
            for node in & $($mutable)? description.nodes {
                name!(Kind::Node, top, node.name);
                each!(Kind::NodeType, None, node.node_type);
                each!(Kind::FaultDomain, None, node.fault_domain);
                each!(Kind::UpgradeDomain, None, node.upgrade_domain);
                each!(Kind::Tag, None, node.tags);
                each!(Kind::Cluster, None, node.cluster);
                declarations!(node);
            }
            if let Some(configuration) = & $($mutable)? description.multi_cluster.configuration {
                each!(Kind::Cluster, top, configuration.clusters);
            }
            if let Some(clusters) = & $($mutable)? description.multi_cluster.default {
                let list = lists.next();
                each!(Kind::Cluster, list, *clusters);
            }
            for application in & $($mutable)? description.applications {
                name!(Kind::Application, top, application.name);
                let list = lists.next();
                for metric in & $($mutable)? application.metrics {
                    name!(Kind::Metric, list, metric.name);
                }
            }
            for package in & $($mutable)? description.packages {
                name!(Kind::Package, top, package.name);
                amounts!(package.load);
            }
            for (index, service) in (0..).zip(& $($mutable)? description.services) {
                name!(Kind::Service, top, service.name);
                load!(service.load);
                load!(service.primary_load);
                each!(Kind::Node, None, service.blocked_nodes);
                each!(Kind::Tag, None, service.tags_required_to_place);
                each!(Kind::Tag, None, service.tags_required_to_run);
                each!(Kind::Application, None, service.application);
                each!(Kind::Package, None, service.package);
                if let Some(affinity) = & $($mutable)? service.affinity {
                    name!(Kind::Service, None, affinity.parent);
                }
                for policy in & $($mutable)? service.policies {
                    each!(Kind::FaultDomain, None, policy.domain);
                }
                let Partitions::List(partitions) = & $($mutable)? service.partitions else { continue };
                for partition in partitions {
                    name!(Kind::Partition(index), top, partition.id);
                    load!(partition.load);
                    load!(partition.primary_load);
                    for replica in & $($mutable)? partition.replicas {
                        name!(Kind::Node, None, replica.node);
                        load!(replica.load);
                    }
                }
            }
        }
    };
}
define_walk!(each_name, &'a str, as_str);
define_walk!(each_name_mut, &'a mut compact_str::CompactString, text_mut, mut);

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
fn trimmed(kind: Kind, name: &str) -> Option<Cow<'_, str>> {
    let is_padded = |text: &str| trim_name(text).len() < text.len();
    match kind {
        Kind::FaultDomain => {
            name.split('/').any(is_padded).then(|| name.split('/').map(trim_name).collect::<Vec<_>>().join("/").into())
        }
        _ if !is_padded(name) => None,
        _ => Some(trim_name(name).into()).filter(|bare: &Cow<str>| kind == Kind::UpgradeDomain || !bare.is_empty()),
    }
}
