//! Partitions and their running replicas.

use rustc_hash::FxHashSet;

use super::metrics::{DEFAULT_METRICS, MetricTable, has_default_metrics};
use crate::description::{self, Amounts, MoveCost, Partitions};
use crate::validation::{Names, Result, cost};
use crate::{
    Description, Finding, MovePrice, NodeId, NodeState, Partition, Problem, RoleLoads, Running, ServiceId, Target,
};

pub(super) fn build(
    description: &Description,
    nodes: &Names,
    metrics: &mut MetricTable,
    problem: &mut Problem,
) -> Result<()> {
    let mut partitions = Vec::with_capacity(problem.services.last().map_or(0, |last| last.partitions.end));
    let mut builder = Builder { problem, nodes, metrics, last_user: vec![usize::MAX; problem.nodes.len()] };
    for (index, written) in description.services.iter().enumerate() {
        builder
            .service(ServiceId::new(index), written, &mut partitions)
            .map_err(|finding| finding.in_item("services", index))?;
    }
    problem.parts.partitions = partitions;
    Ok(())
}

struct Builder<'a, 'b> {
    problem: &'a Problem,
    nodes: &'a Names<'a>,
    metrics: &'a mut MetricTable<'b>,
    /// For each node, the latest partition with a replica there.
    last_user: Vec<usize>,
}

/// What a service hands down to its partitions.
struct Inherited<'a> {
    id: ServiceId,
    written: &'a description::Service,
    /// The default metrics that a secondary and a primary count in.
    counted: [&'a [&'a str]; 2],
}

impl Builder<'_, '_> {
    fn service(
        &mut self,
        id: ServiceId,
        written: &description::Service,
        partitions: &mut Vec<Partition>,
    ) -> Result<()> {
        let counted = match (has_default_metrics(written), self.problem.services[id].stateful) {
            (false, _) => [&[][..]; 2],
            (true, true) => [&DEFAULT_METRICS[1..], &DEFAULT_METRICS],
            (true, false) => [&DEFAULT_METRICS[2..]; 2],
        };
        let service = Inherited { id, written, counted };
        // Built first so that a fault in the service's own fields is reported there.
        let new = self.partition(&service, &description::Partition::default(), 0)?;
        if let Partitions::Count(count) = written.partitions {
            partitions.extend((0..count).map(|index| Partition { id: index.to_string().into(), ..new.clone() }));
        }
        let mut ids = FxHashSet::default();
        for (index, listed) in written.partitions.listed().iter().enumerate() {
            let partition = if ids.insert(&listed.id) {
                self.partition(&service, listed, partitions.len())
            } else {
                Err(Finding::new(format!("the partition id `{}` is used twice", listed.id)).under("id"))
            };
            partitions.push(partition.map_err(|finding| finding.in_item("partitions", index))?);
        }
        Ok(())
    }

    fn partition(&mut self, service: &Inherited, written: &description::Partition, serial: usize) -> Result<Partition> {
        let problem = self.problem;
        let rules = &problem.services[service.id];
        let primary_load =
            written.primary_load.as_ref().or(service.written.primary_load.as_ref()).filter(|_| rules.stateful);
        let move_cost = written.move_cost.or(service.written.move_cost).unwrap_or(MoveCost::Low);
        let mut partition = Partition {
            service: service.id,
            id: written.id.clone(),
            wanted: 0,
            kept: 0,
            fresh_price: price(move_cost)?,
            fresh: self.loads(service, written.load.as_ref().or(service.written.load.as_ref()), primary_load)?,
            running: Default::default(),
            primary: None,
            allowance: None,
        };
        let mut has_primary = false;
        for (index, replica) in written.replicas.iter().enumerate() {
            let here = |finding: Finding| finding.in_item("replicas", index);
            let refuse = |key: &str, message: String| Err(here(Finding::new(message).under(key)));
            let node = NodeId::new(self.nodes.find(&replica.node).map_err(|finding| here(finding.under("node")))?);
            if std::mem::replace(&mut self.last_user[node], serial) == serial && !rules.multiple_per_node {
                return refuse("node", format!("the partition already has a replica on `{}`", replica.node));
            }
            if replica.primary && !rules.stateful {
                return refuse("primary", "a stateless service has no primary".into());
            }
            let loads = match &replica.load {
                Some(own) => self.loads(service, Some(own), primary_load).map_err(here)?,
                None => partition.fresh,
            };
            let price = replica.move_cost.map_or(Ok(partition.fresh_price), price).map_err(here)?;
            if problem.nodes[node].state == NodeState::Down {
                continue;
            }
            if replica.primary {
                if std::mem::replace(&mut has_primary, true) {
                    return refuse("primary", "the partition already has a primary".into());
                }
                partition.primary = Some(partition.running.len() as u32);
            }
            let pinned = replica.pinned && !problem.nodes[node].is_leaving();
            if pinned && rules.target == Target::EveryNode && !problem.pools[rules.pool].stay[node.index()] {
                let message =
                    format!("the service may not use `{}`, so a target of -1 drops this instance", replica.node);
                return refuse("pinned", message);
            }
            partition.running.push(Running { node, loads, price, pinned });
        }
        (partition.wanted, partition.kept) = self.sizes(&partition);
        Ok(partition)
    }

    fn loads(&mut self, service: &Inherited, own: Option<&Amounts>, as_primary: Option<&Amounts>) -> Result<RoleLoads> {
        let secondary = self.metrics.intern(own, service.counted[0]).map_err(|finding| finding.under("load"))?;
        if as_primary.is_none() && service.counted[0] == service.counted[1] {
            return Ok(RoleLoads { secondary, primary: secondary });
        }
        let primary = self.metrics.intern(as_primary.or(own), service.counted[1]);
        Ok(RoleLoads { secondary, primary: primary.map_err(|finding| finding.under("primaryLoad"))? })
    }

    /// How many replicas the partition wants, and how many running ones it keeps.
    fn sizes(&self, partition: &Partition) -> (u32, u32) {
        let service = &self.problem.services[partition.service];
        let pool = &self.problem.pools[service.pool];
        let running_where =
            |test: &dyn Fn(NodeId) -> bool| partition.running.iter().filter(|r| test(r.node)).count() as u32;
        match service.target {
            Target::Count(target) => {
                let wanted = target.max(running_where(&|node| self.problem.nodes[node].state == NodeState::Paused));
                (wanted, wanted.min(partition.running.len() as u32))
            }
            Target::EveryNode => {
                let elsewhere = running_where(&|node| pool.stay[node.index()] && !pool.arrive[node.index()]);
                ((pool.arrive.count_ones(..) as u32 + elsewhere).max(1), running_where(&|node| pool.stay[node.index()]))
            }
        }
    }
}

fn price(move_cost: MoveCost) -> Result<MovePrice> {
    let cost = cost(match move_cost {
        MoveCost::Zero => 0.0,
        MoveCost::Low => 1.0,
        MoveCost::Medium => 15.0,
        MoveCost::High | MoveCost::VeryHigh => 40.0,
        MoveCost::Number(value) => value,
    });
    let cost = cost.map_err(|finding| finding.under("moveCost"))?;
    Ok(MovePrice { very_high: move_cost == MoveCost::VeryHigh, cost })
}
