//! Confirms a change by making it in the description and solving a conflict's partitions again.

use quorate_models::{Description, Layout, PartitionId, Problem, Target, description};
use quorate_solver::engine::Answer;
use rustc_hash::FxHashSet;

use super::change::Change;
use super::oracle::Oracle;
use super::question::{Demand, Subject};

/// Some partitions under every rule, to be solved after a change. Live domains and adaptive choices are made anew.
pub(super) struct Trial<'a> {
    subject: &'a Subject<'a>,
    /// The cluster with only the services that are asked about.
    description: Description,
    /// Each partition as its service's position in `description` and its own in that service, with any cap on its count.
    partitions: Vec<(usize, usize, Option<u32>)>,
    demand: Demand,
}

impl<'a> Trial<'a> {
    pub(super) fn new(subject: &'a Subject<'a>, asked: &[(PartitionId, u32)], demand: Demand) -> Self {
        let (problem, whole) = (subject.problem, &*subject.problem.description);
        let (mut services, mut partitions) = (Vec::<description::Service>::new(), Vec::new());
        for &(id, count) in asked {
            let (partition, service) = (&problem.partitions[id], problem.service_of(id));
            if services.last().is_none_or(|last| last.name != service.name) {
                services.push(whole.services[partition.service].clone());
            }
            let cap = Some(count).filter(|&count| count < partition.wanted);
            partitions.push((services.len() - 1, id.index() - service.partitions.start, cap));
        }
        let present: FxHashSet<_> = asked.iter().map(|&(id, _)| &problem.service_of(id).name).collect();
        services.iter_mut().for_each(|service| service.retain_references(|_, name| present.contains(&*name)));
        let description = Description {
            cost: None,
            version: whole.version,
            settings: whole.settings.clone(),
            metrics: whole.metrics.clone(),
            node_types: whole.node_types.clone(),
            nodes: whole.nodes.clone(),
            multi_cluster: whole.multi_cluster.clone(),
            applications: whole.applications.clone(),
            packages: whole.packages.clone(),
            services,
        };
        Self { subject, description, partitions, demand }
    }

    /// Whether it asks for every replica of the problem.
    pub(super) fn is_whole(&self) -> bool {
        let problem = self.subject.problem;
        self.partitions.len() == problem.partitions.len()
            && self.partitions.iter().all(|&(.., cap)| cap.is_none())
            && (self.demand == Demand::FULL || problem.partitions.iter().all(|own| own.kept == own.wanted))
    }

    /// A layout that meets the demand after `change`, if one is found.
    pub(super) fn run(&self, oracle: &Oracle, change: &Change) -> Option<Layout> {
        if !oracle.has_time_for(self.subject.problem, self.partitions.len()) {
            return None;
        }
        let mut description = self.description.clone();
        change.apply(self.subject.problem, &mut description);
        let changed = Problem::new(description).ok()?;
        let budget = change.budget(self.subject.budget);
        let asked = self.partitions.iter().map(|&(service, offset, cap)| {
            let id = PartitionId::new(changed.services[service].partitions.start + offset);
            let partition = &changed.partitions[id];
            let cap = cap.filter(|_| changed.services[service].target != Target::EveryNode);
            (id, cap.map_or(partition.wanted, |cap| cap.max(changed.least_count(id)).min(partition.wanted)))
        });
        let limits = changed.unmeasured();
        let subject = Subject::new(&limits, budget);
        match oracle.ask(&subject, &subject.question(asked.collect(), self.demand)) {
            Answer::Possible(layout) => Some(layout),
            _ => None,
        }
    }
}
