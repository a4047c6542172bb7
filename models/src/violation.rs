//! A broken rule, as data and in the user's own names.

use crate::{
    CouplingId, DomainId, GroupId, MetricId, Name, NodeId, Objective, PartitionId, Problem, QuotaId, Rule, Tree,
};

/// One breach of a rule, with whatever it concerns.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[allow(missing_docs, reason = "each field is named for its type")]
pub struct Violation {
    pub rule: Rule,
    pub partition: Option<PartitionId>,
    pub node: Option<NodeId>,
    pub metric: Option<MetricId>,
    pub group: Option<GroupId>,
    /// The group or the sharing limit that is broken. No single partition is to blame for those.
    pub coupling: Option<CouplingId>,
    /// A domain of the tree that `rule` names.
    pub domain: Option<DomainId>,
    /// The objective that is above its ceiling.
    pub objective: Option<Objective>,
    /// A quota of the partition's service.
    pub quota: Option<QuotaId>,
    /// What was counted, and the limit that it breaks.
    pub amounts: Option<(u64, u64)>,
}

#[allow(missing_docs, reason = "each method sets the field of its name")]
impl Violation {
    pub fn new(rule: Rule) -> Self {
        Self {
            rule,
            partition: None,
            node: None,
            metric: None,
            group: None,
            coupling: None,
            domain: None,
            objective: None,
            quota: None,
            amounts: None,
        }
    }

    pub fn partition(self, partition: PartitionId) -> Self {
        Self { partition: Some(partition), ..self }
    }

    pub fn node(self, node: NodeId) -> Self {
        Self { node: Some(node), ..self }
    }

    pub fn metric(self, metric: MetricId) -> Self {
        Self { metric: Some(metric), ..self }
    }

    pub fn group(self, group: GroupId) -> Self {
        Self { group: Some(group), ..self.coupling(group.into()) }
    }

    pub fn coupling(self, coupling: CouplingId) -> Self {
        Self { coupling: Some(coupling), ..self }
    }

    pub fn quota(self, quota: QuotaId) -> Self {
        Self { quota: Some(quota), ..self }
    }

    pub fn amounts(self, found: u64, limit: u64) -> Self {
        Self { amounts: Some((found, limit)), ..self }
    }
}

impl Violation {
    /// A breach of the ceiling on `objective`.
    pub fn above_ceiling(objective: Objective) -> Self {
        Self { objective: Some(objective), ..Self::new(objective.ceiling_rule()) }
    }

    /// The name of the domain that it concerns.
    pub fn domain_name<'a>(&self, problem: &'a Problem) -> Option<&'a str> {
        Some(&problem.trees[self.tree()].domains[self.domain?].name)
    }

    fn tree(&self) -> Tree {
        if self.rule == Rule::FaultDomain { Tree::Fault } else { Tree::Upgrade }
    }

    /// The name of the service that it concerns: that of its partition, or the one that states its coupling.
    pub fn service_name<'a>(&self, problem: &'a Problem) -> Option<&'a Name> {
        Some(&problem.service_of(self.partition.or_else(|| Some(self.parties(problem)?[0]))?).name)
    }

    /// The name of the service that its coupling sets a limit on.
    pub fn other_service_name<'a>(&self, problem: &'a Problem) -> Option<&'a Name> {
        Some(&problem.service_of(self.parties(problem)?[1]).name)
    }

    fn parties(&self, problem: &Problem) -> Option<[PartitionId; 2]> {
        problem.couplings()[self.coupling?].parties()
    }

    /// The violation without what was measured. It stays the same while the breach grows or shrinks.
    pub fn subject(&self) -> Self {
        // Of the replicas that are apart from their parent, the checker names only the first.
        Self { node: self.node.filter(|_| self.rule != Rule::Affinity), domain: None, amounts: None, ..*self }
    }

    /// One sentence for a person.
    pub fn describe(&self, problem: &Problem) -> String {
        let (found, limit) = self.amounts.unwrap_or_default();
        self.rule.describe(&Facts {
            problem,
            violation: self,
            partition: self.partition.map_or_else(String::new, |id| problem.partition_name(id)),
            node: self.node.map_or("", |id| &problem.nodes[id].name),
            metric: self.metric.map_or("", |id| &problem.metrics[id].name),
            group: self.group.map_or("", |id| &problem.groups[id].name),
            domain: self.domain.map_or_else(String::new, |id| problem.domain_title(self.tree(), id)),
            found,
            limit,
        })
    }
}

/// What a rule words its violation with. A name is empty, and an amount 0, where the violation has none.
pub(crate) struct Facts<'a> {
    pub(crate) problem: &'a Problem,
    pub(crate) violation: &'a Violation,
    pub(crate) partition: String,
    pub(crate) node: &'a str,
    pub(crate) metric: &'a str,
    pub(crate) group: &'a str,
    pub(crate) domain: String,
    pub(crate) found: u64,
    pub(crate) limit: u64,
}
