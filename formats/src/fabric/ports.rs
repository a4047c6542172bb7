//! Fixed ports, which only one process on a node can listen on.
//!
//! Service Fabric does not place by ports, and a process that finds its port taken fails. A package's endpoints belong
//! to its activation: the replicas in one shared process have one between them, and an exclusive process has its own.

use std::collections::{BTreeMap, BTreeSet};

use quorate_models::description::{Avoid, PolicyKind, Service};
use quorate_models::{Name, limits};

use super::Result;
use super::item::{Item, is_one_of};
use super::warnings::Warnings;

/// An endpoint whose port the manifests fix.
#[derive(Clone)]
pub(super) struct FixedPort {
    number: u32,
    protocol: Protocol,
    origin: Item,
}

#[derive(Clone, Copy, PartialEq)]
enum Protocol {
    Tcp,
    Udp,
    /// Also HTTPS. Processes can share such a port through HTTP.sys, and no manifest says whether they use that.
    Http,
}

/// The fixed ports of a service `manifest`, as its `import` into an application overrides them.
pub(super) fn fixed_ports(manifest: &Item, import: &Item) -> Result<Vec<FixedPort>> {
    let endpoints = |owner: &'_ Item, key| {
        owner.descend(&[key, "Endpoints"]).map_or(Vec::new(), |list| list.all("Endpoint").cloned().collect())
    };
    let (overrides, mut ports) = (endpoints(import, "ResourceOverrides"), Vec::new());
    for endpoint in endpoints(manifest, "Resources").iter().filter(|_| !has_own_address(import)) {
        let name: &str = endpoint.or_default("Name")?;
        let replacement = overrides.iter().find(|other| other.get("Name").and_then(Item::optional_value) == Some(name));
        let value = |key| replacement.and_then(|other| other.get(key)).or(endpoint.get(key));
        let Some(origin) = value("Port") else { continue };
        let number = origin.optional_value().filter(|&number| number <= u16::MAX.into());
        let number: u32 = number.ok_or_else(|| origin.mismatch("a port from 0 to 65535"))?;
        let protocol = match value("Protocol").map_or(Ok("tcp"), Item::read)? {
            written if is_one_of(written, &["http", "https"]) => Protocol::Http,
            written if is_one_of(written, &["udp"]) => Protocol::Udp,
            _ => Protocol::Tcp,
        };
        // Port 0 asks the node for any free port.
        ports.extend((number > 0).then(|| FixedPort { number, protocol, origin: origin.clone() }));
    }
    Ok(ports)
}

/// Whether the package's containers have addresses of their own, so that their ports are not the node's.
fn has_own_address(import: &Item) -> bool {
    let hosts = import.get("Policies").into_iter().flat_map(|policies| policies.all("ContainerHostPolicies"));
    hosts.flat_map(|host| host.all("NetworkConfig")).any(|network| network.says("NetworkType", &["Open", "Isolated"]))
}

/// The services that listen on each fixed port, by its number and whether it is a UDP port.
#[derive(Default)]
pub(super) struct Listeners(BTreeMap<(u32, bool), Vec<Listener>>);

struct Listener {
    /// Its position among the services.
    service: usize,
    /// The package whose process it shares; none if each replica has its own.
    process: Option<Name>,
    port: FixedPort,
}

impl Listeners {
    /// Notes that the `service` at this position listens on `ports`, in a shared `process` or else in exclusive ones.
    pub(super) fn add(&mut self, service: usize, process: Option<&Name>, ports: &[FixedPort]) {
        for port in ports {
            let listeners = self.0.entry((port.number, port.protocol == Protocol::Udp)).or_default();
            if listeners.last().is_none_or(|last| last.service != service || last.port.protocol != port.protocol) {
                listeners.push(Listener { service, process: process.cloned(), port: port.clone() });
            }
        }
    }

    /// Makes the `services` whose processes would need one port avoid each other.
    pub(super) fn keep_apart(&self, services: &mut [Service], warnings: &mut Warnings) -> Result<()> {
        let (mut pairs, mut compared) = (BTreeSet::new(), 0);
        for listeners in self.0.values() {
            let (mut kept_apart, mut may_share) = (None, None);
            for (position, own) in listeners.iter().enumerate() {
                compared += position as u64;
                if compared > limits::MAX_AVOID_RULES {
                    let most = limits::MAX_AVOID_RULES;
                    return Err(own
                        .port
                        .origin
                        .error(format!("more than {most} pairs of services have one fixed port")));
                }
                for other in listeners[..=position].iter().filter(|other| own.may_meet(other, services)) {
                    if [own, other].iter().all(|listener| listener.port.protocol == Protocol::Http) {
                        may_share.get_or_insert((own, other));
                    } else {
                        kept_apart.get_or_insert((own, other));
                        pairs.insert((own.service, other.service));
                    }
                }
            }
            let outcomes = [
                (kept_apart, "plans keep them on different nodes by `avoid`, which the cluster does not know"),
                (
                    may_share,
                    "plans let them share a node, as HTTP.sys allows; with a server such as Kestrel, add `avoid`",
                ),
            ];
            for ((own, other), outcome) in outcomes.into_iter().filter_map(|(pair, outcome)| Some((pair?, outcome))) {
                let [name, other_name] = [own, other].map(|listener| &services[listener.service].name);
                let who = if name == other_name {
                    format!("the processes of `{name}`")
                } else {
                    format!("`{other_name}` and `{name}`")
                };
                warnings.at(&own.port.origin, format!("{who} have the fixed port {}; {outcome}", own.port.number));
            }
        }
        for (own, other) in pairs {
            let service = services[other].name.clone();
            services[own].avoid.push(Avoid { service, at_most: 0 });
        }
        Ok(())
    }
}

impl Listener {
    /// Whether a node could run one process for this listener and another for `other`.
    fn may_meet(&self, other: &Self, services: &[Service]) -> bool {
        let service = &services[self.service];
        let has_several_on_a_node = service.partitions.count() > 1
            || service.policies.iter().any(|policy| policy.kind == PolicyKind::MultiplePerNode);
        (self.process.is_none() || self.process != other.process)
            && (self.service != other.service || has_several_on_a_node)
    }
}
