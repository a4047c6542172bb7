//! A model file, and the problem that states its task.

use indexmap::IndexSet;
use quorate_models::description::{
    Amounts, Avoid, CostTerms, Distances, DomainRule, Map, Metric, MoveCost, Near, Node, Partition, Partitions, Policy,
    PolicyKind, Replica, Service, Settings, Span, Stranded,
};
use quorate_models::limits::{MAX_COST, MAX_DISTANCE_VALUES, MAX_FACTOR, MAX_METRICS, MAX_NODES, MAX_PARTITIONS};
use quorate_models::{Description, Name, PartitionId};
use rustc_hash::FxBuildHasher;

use super::Processes;
use crate::numbers::{Numbers, metric_name};
use crate::{Diagnostic, Source};

const NEIGHBOURHOOD: &str = "Neighbourhood";
/// The property that machines share if the costs of moves do not tell them apart.
const SITE: &str = "Site";
const MOST_WEIGHT: u64 = MAX_COST as u64;

type Distinct<T> = IndexSet<T, FxBuildHasher>;

pub(super) struct Model {
    metrics: Vec<Metric>,
    nodes: Vec<Node>,
    /// The least number of locations of each service, and the services that it depends on.
    services: Vec<(u32, Vec<usize>)>,
    /// The service, the load and the move cost of each process.
    processes: Vec<(usize, Amounts, u64)>,
    cost: CostTerms,
}

/// The costs of moves between machines. Most machines repeat another's row, so each is kept once.
#[derive(Default)]
struct MoveTable {
    rows: Distinct<Vec<u32>>,
    row_of: Vec<usize>,
}

impl Model {
    pub(super) fn read(source: &Source) -> Result<Self, Diagnostic> {
        let (mut numbers, mut metrics, mut cost) = (Numbers::new(source), Vec::new(), CostTerms::default());
        for name in (0..numbers.take("the number of resources", MAX_METRICS as u64)? as usize).map(metric_name) {
            let transient = numbers.take("whether a resource is transient", 1)? == 1;
            cost.excess.0.push((name.as_str().into(), numbers.take("a resource's weight", MOST_WEIGHT)?));
            metrics.push(Metric { name: name.into(), transient, ..Metric::default() });
        }
        let (mut nodes, table) = read_machines(&mut numbers, metrics.len())?;
        let services = read_services(&mut numbers)?;
        let mut processes = Vec::new();
        for _ in 0..numbers.take("the number of processes", MAX_PARTITIONS)? {
            let service = numbers.take_index("a process's service", services.len())?;
            let load = numbers.take_amounts("a process's requirement", metrics.len())?;
            processes.push((service, load, numbers.take("a process's move cost", MOST_WEIGHT)?));
        }
        for _ in 0..numbers.take("the number of balance costs", MAX_METRICS as u64)? {
            let mut resource = || numbers.take_index("a balance cost's resource", metrics.len()).map(metric_name);
            let (metric, needs) = (resource()?.into(), resource()?.into());
            let ratio = numbers.take("a balance cost's target", MAX_FACTOR as u64)?;
            let weight = numbers.take("a balance cost's weight", MOST_WEIGHT)?;
            cost.stranded.push(Stranded { metric, needs, ratio, weight });
        }
        cost.objectives.insert("move-cost", numbers.take("the weight of process moves", MOST_WEIGHT)?);
        cost.busiest_service = numbers.take("the weight of service moves", MOST_WEIGHT)?;
        let weight = numbers.take("the weight of machine moves", table.most_weight())?;
        numbers.finish("the weight of machine moves")?;
        cost.distances =
            table.into_distances(weight as u32, &mut nodes).map_err(|it| Diagnostic::in_file(&source.path, it))?;
        let model = Self { metrics, nodes, services, processes, cost };
        model.check_services().map(|()| model).map_err(|message| Diagnostic::in_file(&source.path, message))
    }

    pub(super) fn machine_count(&self) -> usize {
        self.nodes.len()
    }

    pub(super) fn process_count(&self) -> usize {
        self.processes.len()
    }

    /// Refuses the rules that no assignment can keep for want of processes, which a problem could not state.
    fn check_services(&self) -> Result<(), String> {
        let mut sizes = vec![0; self.services.len()];
        self.processes.iter().for_each(|&(service, ..)| sizes[service] += 1);
        for (service, (spread, needs)) in self.services.iter().enumerate() {
            if *spread > sizes[service] {
                return Err(format!("service {service} has fewer processes than its {spread} locations"));
            }
            if let Some(needed) = needs.iter().find(|&&needed| sizes[needed] == 0 && sizes[service] > 0) {
                return Err(format!("service {service} depends on service {needed}, which has no process"));
            }
        }
        Ok(())
    }

    /// The problem in which each process runs on its machine among `homes`. A service without processes is left out.
    pub(super) fn describe(self, homes: &[usize]) -> (Description, Processes) {
        let (mut replicas, mut order) = (vec![Vec::new(); self.services.len()], Vec::new());
        for ((service, load, cost), &home) in self.processes.into_iter().zip(homes) {
            order.push((service, replicas[service].len() as u32));
            let (node, move_cost) = (self.nodes[home].name.clone(), Some(MoveCost::Number(cost as f64)));
            replicas[service].push(Replica { node, load: Some(load), move_cost, ..Replica::default() });
        }
        let (mut services, mut ids) = (Vec::new(), Vec::new());
        for (index, (rules, replicas)) in self.services.into_iter().zip(replicas).enumerate() {
            ids.push(PartitionId::new(services.len()));
            services.extend((!replicas.is_empty()).then(|| describe_service(index, rules, replicas)));
        }
        let replicas = order.into_iter().map(|(service, origin)| (ids[service], origin)).collect();
        let processes = Processes { replicas, machines: self.nodes.len() };
        let settings = Settings { domain_rule: Some(DomainRule::None), ..Settings::default() };
        let (metrics, nodes, cost) = (self.metrics, self.nodes, Some(self.cost));
        (Description { settings, metrics, nodes, cost, services, ..Description::default() }, processes)
    }
}

fn read_machines(numbers: &mut Numbers, resources: usize) -> Result<(Vec<Node>, MoveTable), Diagnostic> {
    let (machines, mut nodes, mut table) =
        (numbers.take("the number of machines", MAX_NODES as u64)?, Vec::new(), MoveTable::default());
    for machine in 0..machines {
        let neighbourhood = numbers.take("a machine's neighbourhood", u32::MAX.into())?;
        let location = numbers.take("a machine's location", u32::MAX.into())?;
        nodes.push(Node {
            name: format!("m{machine}").into(),
            fault_domain: Some(format!("fd:/l{location}").into()),
            properties: Map::from_iter([(NEIGHBOURHOOD, neighbourhood.to_string().into())]),
            capacities: numbers.take_amounts("a machine's capacity", resources)?,
            soft_limits: numbers.take_amounts("a machine's safety capacity", resources)?,
            ..Node::default()
        });
        let cost_to = |other| match other == machine {
            true => numbers.take("the cost of staying on a machine", 0),
            false => numbers.take("the cost of a move to a machine", u32::MAX.into()),
        };
        let row = (0..machines).map(cost_to).map(|cost| Ok(cost? as u32)).collect::<Result<_, Diagnostic>>()?;
        table.row_of.push(table.rows.insert_full(row).0);
    }
    Ok((nodes, table))
}

fn read_services(numbers: &mut Numbers) -> Result<Vec<(u32, Vec<usize>)>, Diagnostic> {
    let count = numbers.take("the number of services", MAX_PARTITIONS)?;
    let service = |_| {
        let spread = numbers.take("a service's least number of locations", MAX_NODES as u64)? as u32;
        let needs = 0..numbers.take("a service's number of dependencies", count)?;
        let needs = needs.map(|_| numbers.take_index("a dependency", count as usize)).collect::<Result<_, _>>()?;
        Ok((spread, needs))
    };
    (0..count).map(service).collect()
}

fn describe_service(index: usize, (spread, needs): (u32, Vec<usize>), replicas: Vec<Replica>) -> Service {
    let name_of = |index: usize| Name::from(format!("s{index}"));
    let near = |needed| Near { service: name_of(needed), within: NEIGHBOURHOOD.into() };
    let has_several = replicas.len() > 1;
    Service {
        name: name_of(index),
        target: replicas.len() as i64,
        near: needs.into_iter().filter(|&needed| needed != index).map(near).collect(),
        span: Vec::from_iter((spread > 1).then(|| Span { across: "FaultDomain".into(), at_least: spread })),
        // Together these keep one process on a machine, and still let one arrive where another leaves.
        policies: Vec::from_iter(has_several.then_some(Policy { kind: PolicyKind::MultiplePerNode, domain: None })),
        avoid: Vec::from_iter(has_several.then(|| Avoid { service: name_of(index), at_most: 0 })),
        partitions: Partitions::List(vec![Partition { id: "0".into(), replicas, ..Partition::default() }]),
        ..Service::default()
    }
}

impl MoveTable {
    /// The highest weight with which every cost still fits a table of distances.
    fn most_weight(&self) -> u64 {
        (u32::MAX / self.rows.iter().flatten().copied().fold(1, u32::max)).into()
    }

    /// The table by site, with each of `nodes` given its own; `None` if no move costs anything.
    fn into_distances(self, weight: u32, nodes: &mut [Node]) -> Result<Option<Distances>, String> {
        if weight == 0 || self.rows.iter().flatten().all(|&cost| cost == 0) {
            return Ok(None);
        }
        let (mut sites, mut firsts) = (Distinct::default(), Vec::new());
        for (machine, node) in nodes.iter_mut().enumerate() {
            let column = Vec::from_iter(self.rows.iter().map(|row| row[machine]));
            let (site, is_new) = sites.insert_full((self.row_of[machine], column));
            if site == MAX_DISTANCE_VALUES {
                return Err(format!("more than {MAX_DISTANCE_VALUES} machines have move costs of their own"));
            }
            firsts.extend(is_new.then_some(machine));
            node.properties.insert(SITE, site.to_string().into());
        }
        let row = |&from: &usize| firsts.iter().map(|&to| weight * self.rows[self.row_of[from]][to]).collect();
        let values = (0..firsts.len()).map(|site| site.to_string().into()).collect();
        Ok(Some(Distances { between: SITE.into(), values, costs: firsts.iter().map(row).collect() }))
    }
}
