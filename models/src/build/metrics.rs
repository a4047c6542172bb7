//! Metric names, their limits, and the table of distinct loads.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::Distinct;
use crate::description::{self, Amounts, Service};
use crate::validation::{Names, Result, amount};
use crate::{Capacity, Description, Finding, LoadId, Metric, MetricId, Name, Problem, limits};

/// Service Fabric's default metrics. A primary counts in all, a secondary in the last two, an instance in the last.
pub(super) const DEFAULT_METRICS: [&str; 3] = ["PrimaryCount", "ReplicaCount", "Count"];
const GOVERNANCE_PREFIX: &str = "servicefabric:/_";

/// A load's amounts above zero, in the order of their metrics.
type Row = SmallVec<[(MetricId, u32); 4]>;

pub(crate) struct MetricTable<'a> {
    settings: &'a [description::Metric],
    names: Vec<&'a str>,
    ids: FxHashMap<&'a str, MetricId>,
    rows: Distinct<Row>,
}

impl<'a> MetricTable<'a> {
    pub(super) fn new(description: &'a Description) -> Result<Self> {
        let settings = description.metrics.as_slice();
        Names::new("metrics", "metric", settings.iter().map(|metric| &metric.name))?;
        for (index, metric) in settings.iter().enumerate() {
            check_margins(metric).map_err(|finding| finding.in_item("metrics", index))?;
        }
        let limited = description.applications.iter().flat_map(|application| &application.metrics);
        let defaults = description.services.iter().any(has_default_metrics).then_some(DEFAULT_METRICS);
        let mentions = (settings.iter().map(|metric| metric.name.as_str()))
            .chain(amounts_of(description).flat_map(|map| &map.0).map(|(name, _)| name.as_str()))
            .chain(limited.map(|metric| metric.name.as_str()))
            .chain(defaults.into_iter().flatten());
        let (mut names, mut ids) = (Vec::new(), FxHashMap::default());
        for name in mentions {
            if ids.contains_key(name) {
                continue;
            }
            if names.len() == limits::MAX_METRICS {
                return Err(Finding::new(format!("there are more than {} metrics", names.len())).under("metrics"));
            }
            ids.insert(name, MetricId::new(names.len()));
            names.push(name);
        }
        check_cells(description.nodes.len() * names.len()).map_err(|finding| finding.under("nodes"))?;
        Ok(Self { settings, names, ids, rows: Distinct::default() })
    }

    pub(super) fn metrics(&self) -> Vec<Metric> {
        self.names.iter().map(|&name| Metric { name: Name::from(name) }).collect()
    }

    pub(super) fn count(&self) -> usize {
        self.names.len()
    }

    pub(crate) fn id(&self, name: &str) -> MetricId {
        self.ids[name]
    }

    /// Passes each entry of `amounts`, validated, to `take`.
    pub(crate) fn read(&self, amounts: &Amounts, mut take: impl FnMut(MetricId, u64)) -> Result<()> {
        let mut seen = [0u64; limits::MAX_METRICS.div_ceil(64)];
        for (name, value) in &amounts.0 {
            let metric = self.id(name);
            let (word, bit) = (&mut seen[metric.index() / 64], 1 << (metric.index() % 64));
            if std::mem::replace(word, *word | bit) & bit != 0 {
                return Err(Finding::new(format!("the metric `{name}` is given twice")).under(name.as_str()));
            }
            take(metric, amount(*value).map_err(|finding| finding.under(name.as_str()))?);
        }
        Ok(())
    }

    /// The id of the load that has `amounts`, and 1 for each of the `counted` metrics.
    pub(super) fn intern(&mut self, amounts: Option<&Amounts>, counted: &[&str]) -> Result<LoadId> {
        let mut row = Row::new();
        if let Some(amounts) = amounts {
            self.read(amounts, |metric, value| row.push((metric, value as u32)))?;
            row.retain(|(_, amount)| *amount > 0);
        }
        row.extend(counted.iter().map(|name| (self.id(name), 1)));
        row.sort_unstable();
        let id = LoadId::new(self.rows.insert_full(row).0);
        check_cells(self.rows.len() * self.count()).map(|()| id)
    }

    pub(super) fn into_loads(self) -> Vec<u32> {
        let mut loads = vec![0; self.rows.len() * self.count()];
        for (index, row) in self.rows.iter().enumerate() {
            row.iter().for_each(|&(metric, amount)| loads[index * self.count() + metric.index()] = amount);
        }
        loads
    }

    pub(super) fn capacity(&self, metric: MetricId, declared: u64) -> Capacity {
        let setting = self.settings.get(metric.index());
        let buffer = setting.and_then(|metric| metric.buffer).unwrap_or(0.0);
        let overbooking = setting.and_then(|metric| metric.overbooking).unwrap_or(0.0);
        Capacity {
            declared,
            // In doubles on purpose: Service Fabric makes 929 of 1000 with a buffer of 0.07.
            normal: (declared as f64 * (1.0 - buffer)) as u64,
            total: (overbooking >= 0.0).then(|| declared + decimal_share(declared, overbooking)),
        }
    }
}

impl Problem {
    /// The metrics of which a replica, a package or a reservation has any load.
    pub fn loaded_metrics(&self) -> Vec<MetricId> {
        let mut is_loaded = vec![false; self.metrics.len()];
        for row in self.loads.chunks(self.metrics.len().max(1)) {
            is_loaded.iter_mut().zip(row).for_each(|(own, &amount)| *own |= amount > 0);
        }
        for charge in self.groups.iter().flat_map(|group| &group.metrics) {
            is_loaded[charge.metric] |= charge.surcharge(0) > 0;
        }
        self.metric_ids().filter(|&metric| is_loaded[metric]).collect()
    }
}

/// ⌊amount · share⌋, with `share` taken as the decimal that was written, not as its nearest double.
fn decimal_share(amount: u64, share: f64) -> u64 {
    if share == 0.0 {
        return 0;
    }
    let written = share.to_string();
    let (whole, fraction) = written.split_once('.').unwrap_or((&written, ""));
    let digit = |byte: u8| u64::from(byte - b'0');
    let whole = whole.bytes().fold(0, |sum, byte| sum * 10 + digit(byte));
    amount * whole + fraction.bytes().rev().fold(0, |carry, byte| (amount * digit(byte) + carry) / 10)
}

fn check_cells(cells: usize) -> Result<()> {
    if cells > limits::MAX_CELLS {
        return Err(Finding::new(format!("the loads or capacities need more than {} numbers", limits::MAX_CELLS)));
    }
    Ok(())
}

fn check_margins(metric: &description::Metric) -> Result<()> {
    let (buffer, overbooking) = (metric.buffer.unwrap_or(0.0), metric.overbooking.unwrap_or(0.0));
    if !(0.0..=1.0).contains(&buffer) {
        let finding = Finding::new(format!("a buffer runs from 0 to 1, and this is {buffer}"));
        return Err(finding.help("write 15% as 0.15").under("buffer"));
    }
    if overbooking != -1.0 && !(0.0..=limits::MAX_FACTOR).contains(&overbooking) {
        let message = format!("overbooking is -1, or runs from 0 to {}, and this is {overbooking}", limits::MAX_FACTOR);
        return Err(Finding::new(message).under("overbooking"));
    }
    if buffer != 0.0 && overbooking != 0.0 {
        let finding = Finding::new(format!("the metric `{}` has both a buffer and overbooking", metric.name));
        return Err(finding.help("Service Fabric allows one or the other").under("overbooking"));
    }
    Ok(())
}

/// Every list of capacities or soft limits, and every load.
pub(super) fn amounts_of(description: &Description) -> impl Iterator<Item = &Amounts> {
    (description.node_types.iter().map(|node_type| &node_type.capacities))
        .chain(description.nodes.iter().map(|node| &node.capacities))
        .chain(description.packages.iter().map(|package| &package.load))
        .chain(description.services.iter().flat_map(loads_of))
        .chain(description.node_types.iter().map(|node_type| &node_type.soft_limits))
        .chain(description.nodes.iter().map(|node| &node.soft_limits))
}

pub(super) fn loads_of(service: &Service) -> impl Iterator<Item = &Amounts> {
    let below = service.partitions.listed().iter().flat_map(|partition| {
        [&partition.load, &partition.primary_load]
            .into_iter()
            .chain(partition.replicas.iter().map(|replica| &replica.load))
    });
    [&service.load, &service.primary_load].into_iter().chain(below).flatten()
}

/// Service Fabric gives the default metrics to a service that declares none but governed resources.
pub(super) fn has_default_metrics(service: &Service) -> bool {
    loads_of(service).flat_map(|map| &map.0).all(|(name, _)| name.starts_with(GOVERNANCE_PREFIX))
}
