//! Charges the cores and memory that service packages reserve, and notes their fixed ports.

use quorate_models::Name;
use quorate_models::description::{Package, Service};

use super::Draft;
use crate::fabric::governance::is_exclusive;
use crate::fabric::item::Item;
use crate::fabric::{Result, application};

impl Draft {
    /// Charges `load` to each replica of an exclusive process, or once on each node to a shared `package`.
    ///
    /// `service` is the next to be added.
    pub(in crate::fabric) fn charge(
        &mut self,
        service: &mut Service,
        application::Package { load, ports }: &application::Package,
        package: Name,
        owner: &Item,
    ) -> Result<()> {
        if !ports.is_empty() {
            let process = (!is_exclusive(owner)?).then_some(&package);
            self.listeners.add(self.description.services.len(), process, ports);
        }
        if load.0.is_empty() {
            return Ok(());
        }
        if is_exclusive(owner)? {
            for own in [Some(service.load.get_or_insert_default()), service.primary_load.as_mut()].into_iter().flatten()
            {
                load.0.iter().for_each(|(metric, amount)| own.insert(metric, *amount));
            }
        } else {
            if self.packages.insert(package.clone()) {
                self.description.packages.push(Package { name: package.clone(), load: load.clone() });
            }
            service.package = Some(package);
        }
        for (metric, _) in &load.0 {
            self.governed.entry(metric.clone()).or_insert_with(|| owner.clone());
        }
        Ok(())
    }

    /// A node finds its own cores and memory when it starts, so they are seldom in a file.
    pub(super) fn warn_of_missing_capacities(&mut self) {
        let description = &self.description;
        let capacities = || {
            let of_types = description.node_types.iter().map(|node_type| &node_type.capacities);
            of_types.chain(description.nodes.iter().map(|node| &node.capacities))
        };
        for (metric, origin) in &self.governed {
            if capacities().all(|capacities| capacities.get(metric).is_none()) {
                let message = format!("no node has a capacity for `{metric}`, so it is unlimited here");
                let help = "real nodes offer 80% of their machine; give the node types that capacity, or use `quorate capture`";
                self.warnings.add(message, |message| origin.error(message).help(help));
            }
        }
    }
}
