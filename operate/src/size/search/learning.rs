//! From a fleet that failed to cuts that hold for every fleet, and so to a higher bound.

use quorate_models::{NodeState, PartitionId};
use quorate_solver::engine::count_replicas;

use super::{FEW_OFFERS, Search};
use crate::size::fleet::Fleet;
use crate::size::master::{Cut, Master};
use crate::size::packing::{cannot_hold, list_cuts};
use crate::size::request::Phase;
use crate::size::trial::{FEW_REPLICAS, Failed};

impl Search<'_> {
    /// Adds the cuts that can be proved from a fleet that `failed`.
    pub(super) fn learn(&mut self, fleet: &Fleet, failed: &Failed, blamed: &[usize]) {
        let (Master { catalogue, failures, regions, .. }, known) = (&self.master, self.master.cuts.len());
        let (catalogue, failures, regions, problem) = (*catalogue, *failures, *regions, &catalogue.problem);
        let (phase, lost) = failed.loss.as_ref().map_or((Phase::Steady, &[][..]), |(_, lost)| (Phase::Rebuilt, lost));
        for region in blamed.iter().map(|&index| &regions[index]).filter(|_| count_replicas(problem) <= FEW_REPLICAS) {
            let mut ids = Vec::from_iter(
                region.services.iter().flat_map(|&id| problem.services[id].partitions.clone()).map(PartitionId::new),
            );
            ids.sort_unstable();
            let is_due = failed.loss.as_ref().is_none_or(|&(index, _)| failures[index].shortfalls.is_empty());
            if is_due && cannot_hold(catalogue, fleet, lost, &ids, phase, &self.effort) {
                self.master.cuts.extend(list_cuts(catalogue, failures, &region.offers, fleet, lost, phase));
            }
        }
        // Every part of a fleet at the bound is cheaper, and so is refuted already.
        let is_at_bound =
            Some(catalogue.price(&fleet.counts)) <= self.bound && catalogue.types.iter().all(|own| own.price.0 > 0);
        if self.master.cuts.len() == known
            && failed.is_proved
            && is_at_bound
            && catalogue.offers.len() <= FEW_OFFERS
            && self.ignores_history()
        {
            self.master.cuts.push(Cut::beyond(&fleet.counts));
        }
        if self.master.cuts.len() > known {
            self.raise_bound();
        }
    }

    /// Whether the layouts that a fleet can have are the same wherever the replicas run beforehand.
    fn ignores_history(&self) -> bool {
        let problem = &self.master.catalogue.problem;
        // Only a running replica may be the primary, so it must not matter which one that is.
        let limited = problem.metric_ids().filter(|&metric| {
            problem.nodes.iter().any(|node| node.capacities[metric].is_some())
                || problem.groups.iter().flat_map(|group| &group.metrics).any(|limit| limit.metric == metric)
        });
        let limited = Vec::from_iter(limited);
        let ignores_roles = |id: PartitionId| {
            let mut amounts = limited.iter().map(|&metric| problem.role_amounts(problem.partitions[id].fresh, metric));
            amounts.all(|[secondary, primary]| secondary == primary)
                && problem.pool_of(id).primary.is_full()
                && problem.service_of(id).affinity.is_none_or(|tie| !tie.aligned)
        };
        problem.nodes.iter().all(|node| node.state != NodeState::Paused)
            && problem.partition_ids().all(ignores_roles)
            && problem.pools.iter().all(|pool| pool.stay == pool.arrive)
            && problem.partitions.iter().all(|own| !own.has_pins() && own.distinct_loads().len() == 1)
            && problem.groups.iter().flat_map(|group| &group.metrics).all(|limit| limit.total_capacity.is_none())
    }
}
