//! Application groups and shared packages.

use std::collections::BTreeMap;

use quorate_models::{GroupId, GroupMetric, MetricId, NodeId, Objective, Rule, Violation};

use super::Encoder;
use crate::formulation::choices::{NodeChoices, Source, load_of, total};
use crate::formulation::model::{Int, Origin, Sum};
use crate::linear::Halt;

/// What groups add to the load of their replicas.
type Surcharges = BTreeMap<(NodeId, MetricId), Sum>;

impl Encoder<'_> {
    pub(super) fn add_groups(&mut self, guests: &[Vec<NodeChoices>]) -> Result<Surcharges, Halt> {
        let problem = self.problem;
        let mut members: Vec<BTreeMap<NodeId, Vec<NodeChoices>>> = vec![BTreeMap::new(); problem.groups.len()];
        for (node, guests) in problem.node_ids().zip(guests) {
            for &guest in guests {
                for &group in &problem.service_of(guest.0.id).groups {
                    members[group].entry(node).or_default().push(guest);
                }
            }
        }
        let mut surcharges = Surcharges::new();
        for (id, members) in (0..).map(GroupId).zip(&members) {
            let (group, mut hosts) = (&problem.groups[id], Sum::default());
            for (&node, guests) in members {
                self.poll()?;
                let hosted = self.add_host(guests);
                for limit in &group.metrics {
                    let load = load_of(problem, guests, limit.metric);
                    if let Some(most) = limit.node_capacity {
                        self.model.at_most(over_capacity(id, limit).node(node), &load, hosted.clone() * most);
                    }
                    let surcharge = hosted.clone() * limit.shared + self.unused_reservation(limit, load, &hosted);
                    *surcharges.entry((node, limit.metric)).or_default() += surcharge;
                }
                hosts += hosted;
            }
            if let Some(most) = group.maximum_nodes {
                self.model.at_most(Violation::new(Rule::MaximumNodes).group(id), hosts, Int::from(most));
            }
            let everywhere: Vec<NodeChoices> = members.values().flatten().copied().collect();
            group.metrics.iter().for_each(|limit| self.add_total_capacity(id, limit, &everywhere));
        }
        Ok(surcharges)
    }

    /// Returns a variable that is 1 exactly if one of `guests` has a replica.
    fn add_host(&mut self, guests: &[NodeChoices]) -> Sum {
        let (hosted, mut replicas) = (self.model.integer(1), Sum::default());
        for &(own, here) in guests {
            self.model.at_most(Origin::Definition, total(here), hosted.clone() * own.per_node);
            replicas += total(here);
        }
        self.model.at_most(Origin::Definition, &hosted, replicas);
        hosted
    }

    fn unused_reservation(&mut self, limit: &GroupMetric, load: Sum, hosted: &Sum) -> Sum {
        if limit.reservation == 0 {
            return Sum::default();
        }
        let most = self.model.range(&load).1;
        let (unused, shortfall) = (self.model.integer(limit.reservation), hosted.clone() * limit.reservation - load);
        self.model.at_most(Origin::Definition, &shortfall, &unused);
        // Only `imbalance` could gain from load that is not there.
        if self.needs(Objective::Imbalance) {
            let is_short = self.model.integer(1);
            self.model.at_most(Origin::Definition, &unused, shortfall + is_short.negated() * most);
            self.model.at_most(Origin::Definition, &unused, is_short * limit.reservation);
        }
        unused
    }

    fn add_total_capacity(&mut self, id: GroupId, limit: &GroupMetric, guests: &[NodeChoices]) {
        let Some(capacity) = limit.total_capacity.map(Int::from) else { return };
        let load = load_of(self.problem, guests, limit.metric);
        let spare = (self.model.range(&load).1 - capacity).max(0);
        let grows = self.model.integer(1);
        for choice in guests.iter().flat_map(|&(_, here)| here) {
            if choice.source == Source::New && self.problem.load(choice.load)[limit.metric] > 0 {
                let most = self.model.uppers[choice.var.0];
                self.model.at_most(Origin::Definition, choice.var, grows.clone() * most);
            }
        }
        self.model.at_most(over_capacity(id, limit), load, grows.negated() * spare + capacity);
    }
}

fn over_capacity(id: GroupId, limit: &GroupMetric) -> Violation {
    Violation::new(Rule::ApplicationCapacity).group(id).metric(limit.metric)
}
