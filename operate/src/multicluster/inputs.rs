//! Puts together what the problem, the channel and the silos say.

use quorate_formats::{Diagnostic, Source, json, parse_time};
use quorate_models::{Description, Finding, NodeState, description};
use rustc_hash::{FxHashMap, FxHashSet};

use super::record::{Sighting, read_sightings};
use super::{Channel, Configuration, Network, Silo};

/// The multi-cluster as these inputs show it.
///
/// Each node of `cluster` that names a cluster and is not down is a silo. It has seen the problem's own
/// configuration, unless the file of `sightings` says otherwise.
pub fn read_network(
    cluster: Option<&Description>,
    channel: Option<&Channel>,
    sightings: Option<&Source>,
) -> Result<Network, Diagnostic> {
    let mut network = Network { channel: channel.and_then(Channel::configuration), ..Network::default() };
    if let Some(cluster) = cluster {
        let recorded = cluster.multi_cluster.configuration.as_ref().map(parse).transpose();
        network.recorded = recorded.map_err(|finding| Diagnostic::new("").about(&finding.under("multiCluster")))?;
        network.default.clone_from(&cluster.multi_cluster.default);
        for (node, id) in cluster.nodes.iter().filter_map(|node| Some((node, node.cluster.clone()?))) {
            match node.state {
                NodeState::Down => network.known.push(id),
                _ => network.silos.push(Silo { name: node.name.clone(), cluster: id, seen: network.recorded.clone() }),
            }
        }
    }
    let Some(source) = sightings else { return Ok(network) };
    let positions: FxHashMap<_, _> = network.silos.iter().map(|silo| silo.name.clone()).zip(0..).collect();
    let down = cluster.iter().flat_map(|cluster| &cluster.nodes).filter(|node| node.state == NodeState::Down);
    let (down, mut listed): (FxHashSet<_>, _) = (down.map(|node| &node.name).collect(), FxHashSet::default());
    for (index, Sighting { name, cluster, configuration }) in read_sightings(source)?.into_iter().enumerate() {
        let refuse = |finding: Finding| json::locate(source, &finding.in_item("silos", index));
        let seen = configuration.as_ref().map(parse).transpose().map_err(refuse)?;
        match (positions.get(&name), cluster) {
            _ if !listed.insert(name.clone()) => return Err(refuse(Finding::new(format!("`{name}` is listed twice")))),
            _ if down.contains(&name) => {}
            (Some(&at), cluster) => {
                let silo: &mut Silo = &mut network.silos[at];
                if cluster.is_some_and(|id| id != silo.cluster) {
                    return Err(refuse(Finding::new(format!(
                        "the problem has `{name}` in the cluster `{}`",
                        silo.cluster
                    ))));
                }
                silo.seen = seen;
            }
            (None, Some(cluster)) => network.silos.push(Silo { name, cluster, seen }),
            (None, None) => {
                let unknown = Finding::unknown("silo", &name, positions.keys().map(|known| known.as_str()));
                let help =
                    unknown.help.clone().unwrap_or_else(|| "give its `cluster`, or a problem that has it".into());
                return Err(refuse(unknown.help(help).under("name")));
            }
        }
    }
    Ok(network)
}

fn parse(written: &description::Configuration) -> Result<Configuration, Finding> {
    let timestamp =
        parse_time(&written.timestamp).map_err(|finding| finding.under("timestamp").under("configuration"))?;
    Ok(Configuration { clusters: written.clusters.clone(), timestamp, comment: written.comment.clone() })
}
