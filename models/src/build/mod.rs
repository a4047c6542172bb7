//! Validation: from a [`Description`] to a [`Problem`].

mod balance;
mod groups;
mod metrics;
mod near_miss;
mod nodes;
mod partitions;
mod pools;
mod properties;
mod services;
mod spaces;

use std::sync::Arc;

use rustc_hash::{FxBuildHasher, FxHashMap};

pub use near_miss::{Inspector, Remark};

use crate::description::Service;
use crate::{Cost, Description, Finding, Name, Problem, limits};

type Result<T> = std::result::Result<T, Finding>;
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
        Ok(Self { padded, ..Self::build(shared, warnings)? })
    }

    /// The problem in which the spaces around names count, if it has any. Stored certificates may be for that one.
    pub fn with_spaces(&self) -> Option<Self> {
        Self::build(self.padded.clone()?, Vec::new()).ok()
    }

    fn build(shared: Arc<Description>, mut warnings: Vec<Finding>) -> Result<Self> {
        let description = &*shared;
        let setting = |value, key: &str| cost(value).map_err(|finding| finding.under(key).under("settings"));
        let mut metrics = metrics::MetricTable::new(description)?;
        let node_names = Names::new("nodes", "node", description.nodes.iter().map(|node| &node.name))?;
        let (nodes, trees) = nodes::build(description, &metrics, &mut warnings)?;
        let (groups, memberships) = groups::build(description, &metrics)?;
        let mut problem = Self {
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
            swap_cost: setting(description.settings.swap_cost.unwrap_or(0.1), "swapCost")?,
            cluster_move_cost: setting(description.settings.cluster_move_cost.unwrap_or(0.0), "clusterMoveCost")?,
            loads: Vec::new(),
            couplings: Default::default(),
        };
        services::build(description, &node_names, memberships, &mut problem)?;
        partitions::build(description, &node_names, &mut metrics, &mut problem)?;
        problem.loads = metrics.into_loads();
        problem.balance = balance::build(&problem)?;
        Ok(problem)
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

fn replica_count(service: &Service, nodes: usize) -> u64 {
    let target = u64::try_from(service.target).map_or(nodes as u64, |target| target.min(limits::MAX_TARGET.into()));
    let running: usize = service.partitions.listed().iter().map(|partition| partition.replicas.len()).sum();
    service.partitions.count().saturating_mul(target).max(running as u64)
}

fn cost(value: f64) -> Result<Cost> {
    Cost::from_decimal(value).filter(|_| value <= limits::MAX_COST).ok_or_else(|| {
        Finding::new(format!(
            "a cost runs from 0 to {} with at most one decimal, and this is {value}",
            limits::MAX_COST
        ))
    })
}

fn amount(value: u64) -> Result<u64> {
    if value > limits::MAX_AMOUNT {
        let finding = Finding::new(format!("{value} is above the limit of {}", limits::MAX_AMOUNT));
        return Err(finding.help("use a larger unit for this metric"));
    }
    Ok(value)
}

/// The positions of a list's items, by their unique names.
struct Names<'a> {
    kind: &'static str,
    positions: FxHashMap<&'a str, usize>,
}

impl<'a> Names<'a> {
    fn new(list: &str, kind: &'static str, names: impl Iterator<Item = &'a Name>) -> Result<Self> {
        let mut positions = FxHashMap::with_capacity_and_hasher(names.size_hint().0, FxBuildHasher);
        for (index, name) in names.enumerate() {
            let message = match positions.insert(name.as_str(), index) {
                _ if name.is_empty() => format!("this {kind} has an empty name"),
                Some(first) => format!("the {kind} name `{name}` is already used by {list}[{first}]"),
                None => continue,
            };
            return Err(Finding::new(message).under("name").in_item(list, index));
        }
        Ok(Self { kind, positions })
    }

    fn find(&self, name: &str) -> Result<usize> {
        self.positions
            .get(name)
            .copied()
            .ok_or_else(|| Finding::unknown(self.kind, name, self.positions.keys().copied()))
    }

    /// Like `find`, but with no list at all a name is only a label.
    fn find_if_listed(&self, name: Option<&Name>) -> Result<Option<usize>> {
        name.filter(|_| !self.positions.is_empty()).map(|name| self.find(name)).transpose()
    }
}
