//! Validation: from a [`Description`] to a [`Problem`].

mod balance;
mod ceilings;
mod cost;
pub(crate) mod metrics;
mod near_miss;
mod nodes;
mod partitions;
mod pools;
mod properties;
mod seeds;
mod services;
mod spaces;

use std::borrow::Cow;
use std::sync::Arc;

use rustc_hash::FxBuildHasher;

pub use near_miss::{Inspector, Remark};
pub(crate) use properties::Selector;

use crate::description::{Partitions, Service};
use crate::rules::{self, group};
use crate::validation::{Names, Result, cost};
use crate::{Description, Finding, NodeState, Problem, ProblemParts, leniency, limits};

/// Values without repeats, numbered as they come.
type Distinct<T> = indexmap::IndexSet<T, FxBuildHasher>;

impl Problem {
    /// Validates `description`, and resolves its names, expressions and adaptive choices.
    ///
    /// Spaces around a name do not count. [`Problem::doubts`] has what should be shown to the user.
    pub fn new(description: impl Into<Arc<Description>>) -> Result<Self> {
        let (mut shared, mut warnings): (Arc<Description>, _) = (description.into(), Vec::new());
        check_size(&shared)?;
        let padded = spaces::trim_names(&shared, &mut warnings).map(|tidy| std::mem::replace(&mut shared, tidy.into()));
        let mut problem = Self::build(shared, warnings)?;
        problem.parts.padded = padded;
        Ok(problem)
    }

    /// The problem in which the spaces around names count, if it has any. Stored certificates may be for that one.
    pub fn with_spaces(&self) -> Option<Self> {
        Self::build(self.padded.clone()?, Vec::new()).ok()
    }

    /// The services' pools and domain rules while the draining nodes are still up. Its partitions mean nothing.
    pub fn rules_before_draining(&self) -> Cow<'_, Self> {
        if self.description.nodes.iter().all(|node| node.state != NodeState::Draining) {
            return Cow::Borrowed(self);
        }
        let mut description = Description::clone(&self.description);
        description.services.iter_mut().for_each(|service| service.partitions = Partitions::Count(1));
        let draining = description.nodes.iter_mut().filter(|node| node.state == NodeState::Draining);
        draining.for_each(|node| node.state = NodeState::Up);
        Self::new(description).map_or(Cow::Borrowed(self), Cow::Owned)
    }

    fn build(shared: Arc<Description>, mut warnings: Vec<Finding>) -> Result<Self> {
        let description = &*shared;
        let setting = |value, key: &str| cost(value).map_err(|finding| finding.under(key).under("settings"));
        let mut metrics = metrics::MetricTable::new(description)?;
        let node_names = Names::new("nodes", "node", description.nodes.iter().map(|node| &node.name))?;
        let (nodes, trees) = nodes::build(description, &metrics, &mut warnings)?;
        let (groups, memberships) = group::build(description, &metrics)?;
        let parts = ProblemParts {
            description: Arc::clone(&shared),
            padded: None,
            warnings,
            metrics: metrics.metrics(),
            nodes,
            trees,
            pools: Vec::new(),
            services: Vec::new(),
            partitions: Vec::new(),
            groups,
            balance: Vec::new(),
            cost: None,
            swap_cost: setting(description.settings.swap_cost.unwrap_or(0.1), "swapCost")?,
            cluster_move_cost: setting(description.settings.cluster_move_cost.unwrap_or(0.0), "clusterMoveCost")?,
            leniency: Default::default(),
            ceilings: ceilings::build(description)?,
            loads: Vec::new(),
        };
        let mut problem = Self { parts, couplings: Default::default() };
        let service_names =
            Names::new("services", "service", description.services.iter().map(|service| &service.name))?;
        services::build(description, &node_names, &mut problem)?;
        let couplings = rules::build_couplings(&problem, &service_names, &memberships)?;
        partitions::build(description, &node_names, &mut metrics, &mut problem)?;
        problem.parts.cost = cost::build(&problem, &metrics)?;
        problem.parts.loads = metrics.into_loads();
        problem.set_couplings(couplings);
        problem.cost.iter().try_for_each(|function| cost::check_range(&problem, function))?;
        if let Some(limits) = rules::transient::build(&problem) {
            let mut couplings = std::mem::take(&mut problem.couplings.all);
            couplings.push(limits);
            problem.set_couplings(couplings);
        }
        if description.settings.keep_seeds == Some(true) {
            seeds::pin_replicas(&mut problem);
        }
        problem.parts.balance = balance::build(&problem)?;
        leniency::apply(problem)
    }
}

/// Refuses what is too large before anything is expanded.
fn check_size(description: &Description) -> Result<()> {
    if description.version != limits::VERSION {
        let finding = Finding::new(format!("version {} is not supported", description.version));
        return Err(finding.help(format!("this release reads version {}", limits::VERSION)).under("version"));
    }
    if description.nodes.len() > limits::MAX_NODES {
        return Err(Finding::new(format!("there are more than {} nodes", limits::MAX_NODES)).under("nodes"));
    }
    let (mut partitions, mut replicas) = (0u64, 0u64);
    for (index, service) in description.services.iter().enumerate() {
        partitions = partitions.saturating_add(service.partitions.count());
        replicas = replicas.saturating_add(replica_count(service, description.nodes.len()));
        for (count, limit, things) in
            [(partitions, limits::MAX_PARTITIONS, "partitions"), (replicas, limits::MAX_REPLICAS, "replicas")]
        {
            if count > limit {
                let finding = Finding::new(format!("this takes the problem past its limit of {limit} {things}"));
                return Err(finding.under("partitions").in_item("services", index));
            }
        }
    }
    Ok(())
}

/// The replicas that `service` wants or has, whichever are more.
pub(crate) fn replica_count(service: &Service, nodes: usize) -> u64 {
    let target = u64::try_from(service.target).map_or(nodes as u64, |target| target.min(limits::MAX_TARGET.into()));
    let running: usize = service.partitions.listed().iter().map(|partition| partition.replicas.len()).sum();
    service.partitions.count().saturating_mul(target).max(running as u64)
}
