//! Checks the replicas' loads against what their nodes report.

use std::collections::BTreeMap;

use quorate_models::{Layout, NodeLoads, Problem};
use rustc_hash::FxHashMap;

use super::{Call, Replies};
use crate::fabric::item::Item;
use crate::fabric::warnings::Warnings;
use crate::fabric::{Result, governance, service};

/// A capture takes time, during which loads change. Sums that differ by less than this share are taken to agree.
const TOLERANCE: f64 = 0.05;

/// Warns where the replicas' loads do not add up to what their node reports, since something is then missing or stale.
pub(in crate::fabric) fn compare_node_loads(
    replies: &Replies,
    problem: &Problem,
    warnings: &mut Warnings,
) -> Result<()> {
    let report = |node: &quorate_models::Node| replies.single(&Call::NodeLoad(node.name.clone()));
    if !replies.has_replica_lists() || problem.nodes.iter().all(|node| report(node).is_none()) {
        return Ok(());
    }
    let metrics: FxHashMap<&str, _> =
        problem.metrics.iter().map(|metric| &*metric.name).zip(problem.metric_ids()).collect();
    let sums = NodeLoads::new(problem, &Layout::today(problem));
    let mut gaps = BTreeMap::<&str, Vec<_>>::new();
    for (id, node) in problem.node_ids().zip(&problem.nodes) {
        for entry in report(node).map_or(Ok(&[][..]), |reply| reply.list("NodeLoadMetricInformation"))? {
            // The system services count in the built-in metrics in ways that no reply shows.
            let name = governance::metric_name(entry.required("Name")?);
            let Some(&metric) = metrics.get(name).filter(|_| !service::is_built_in(name)) else { continue };
            // `NodeLoad` is cut to a whole number, which says little of cores.
            let (keys, unit) = if name == governance::CORES {
                (&["CurrentNodeLoad"][..], 1e6)
            } else {
                (&["CurrentNodeLoad", "NodeLoad"][..], 1.0)
            };
            let Some(reported) = entry.any(keys).map(Item::read::<f64>).transpose()? else { continue };
            let (sum, limit) = (sums.on(id)[metric] as f64 / unit, node.capacities[metric].and_then(|own| own.total));
            let is_over = |load: f64| limit.is_some_and(|limit| (load * unit).round() > limit as f64);
            if (sum - reported).abs() > TOLERANCE * sum.max(reported) || is_over(sum) != is_over(reported) {
                gaps.entry(name).or_default().push((sum, reported, &node.name, entry));
            }
        }
    }
    for (name, nodes) in gaps {
        let widest = nodes.iter().max_by(|a, b| (a.0 - a.1).abs().total_cmp(&(b.0 - b.1).abs()));
        let Some((sum, reported, node, entry)) = widest else { continue };
        let message = format!(
            "the replicas' loads of `{name}` do not add up to the node's on {} of {} nodes; on `{node}` they make {sum}, and the node reports {reported}",
            nodes.len(),
            problem.nodes.len()
        );
        let help = "plans use the replicas' loads; a service may be left out, or its load may have changed meanwhile";
        warnings.add(message, |message| entry.error(message).help(help));
    }
    Ok(())
}
