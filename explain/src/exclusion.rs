//! The reasons behind rule `eligibility`, and the nodes that each keeps a service from.

use std::cell::RefCell;
use std::collections::BTreeSet;

use quorate_models::description::{self, Amounts, Configuration, MultiCluster, NodeType};
use quorate_models::{Description, Name, NodeSet, NodeState, Problem, ServiceId};
use rustc_hash::{FxHashMap, FxHashSet};

/// Why a node takes no replica of a service.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Exclusion {
    /// It takes only stateless services, and this one is stateful.
    StatelessOnly,
    /// It fails the cluster's constraint, and this is no system service.
    ClusterConstraint,
    /// It fails the constraint or a domain policy.
    Constraint,
    /// It is on the block list.
    Blocked,
    /// It lacks a tag that is required to run.
    TagsToRun,
    /// It lacks a tag that is required to place.
    TagsToPlace,
    /// Its cluster is not joined.
    NotJoined,
    /// It is draining.
    Draining,
    /// It is down.
    Down,
    /// It is paused, which also keeps its replicas as they are.
    Paused,
}

impl Exclusion {
    /// Every reason, the most lasting first.
    pub const ALL: [Self; 10] = {
        use Exclusion::*;
        [
            StatelessOnly,
            ClusterConstraint,
            Constraint,
            Blocked,
            TagsToRun,
            TagsToPlace,
            NotJoined,
            Draining,
            Down,
            Paused,
        ]
    };

    /// The state of the nodes that it excludes, if that is what it goes by.
    pub fn state(self) -> Option<NodeState> {
        match self {
            Self::Draining => Some(NodeState::Draining),
            Self::Down => Some(NodeState::Down),
            Self::Paused => Some(NodeState::Paused),
            _ => None,
        }
    }
}

/// Takes a service's pool apart again, into the nodes that each reason excludes.
pub(super) struct Exclusions<'a> {
    problem: &'a Problem,
    /// For each service, the first one with the same expression, block list and tags, and kind and system status if those matter.
    peers: Vec<ServiceId>,
    failing: RefCell<FxHashMap<ServiceId, NodeSet>>,
    /// By reason, the nodes that it keeps every service from to which it applies.
    closed: [NodeSet; Exclusion::ALL.len()],
}

impl<'a> Exclusions<'a> {
    pub(super) fn new(problem: &'a Problem) -> Self {
        let mut first = FxHashMap::default();
        let kind_matters = problem.nodes.iter().any(|node| node.stateless_only);
        let peer = |(id, written): (u32, &'a description::Service)| {
            let lists = [&written.blocked_nodes, &written.tags_required_to_run, &written.tags_required_to_place];
            let (kind, is_bound) =
                (kind_matters.then_some(written.kind), written.is_bound_by(&problem.description.settings));
            *first.entry((written.expression(), lists, kind, is_bound)).or_insert(ServiceId(id))
        };
        let peers = (0..).zip(&problem.description.services).map(peer).collect();
        let mut closed = Exclusion::ALL.map(|reason| {
            problem.nodes_where(|node| {
                Some(node.state) == reason.state()
                    || (reason == Exclusion::NotJoined && !node.joined)
                    || (reason == Exclusion::StatelessOnly && node.stateless_only)
            })
        });
        if let Ok(Some(mut nodes)) = problem.description.application_nodes() {
            nodes.toggle_range(..);
            closed[Exclusion::ClusterConstraint as usize] = nodes;
        }
        Self { problem, peers, failing: RefCell::default(), closed }
    }

    /// Whether `reason` could keep `service` from any node.
    pub(super) fn applies(&self, service: ServiceId, reason: Exclusion) -> bool {
        let written = &self.problem.description.services[service];
        match reason {
            Exclusion::StatelessOnly if !self.problem.services[service].stateful => false,
            Exclusion::ClusterConstraint if written.is_system() => false,
            Exclusion::Constraint => !written.expression().is_empty(),
            Exclusion::Blocked => !written.blocked_nodes.is_empty(),
            Exclusion::TagsToRun => !written.tags_required_to_run.is_empty(),
            Exclusion::TagsToPlace => !written.tags_required_to_place.is_empty(),
            _ => !self.closed[reason as usize].is_clear(),
        }
    }

    /// Evaluates the constraints of `services` in one pass over the cluster, for [`Exclusions::nodes`] to look up.
    pub(super) fn prepare(&self, services: impl IntoIterator<Item = ServiceId>) {
        let mut failing = self.failing.borrow_mut();
        let is_due = |&peer: &ServiceId| !failing.contains_key(&peer) && self.applies(peer, Exclusion::Constraint);
        let peers: BTreeSet<ServiceId> = services.into_iter().map(|id| self.peer(id)).filter(is_due).collect();
        if !peers.is_empty() {
            failing.extend(peers.iter().copied().zip(fail_constraints(self.problem, &peers)));
        }
    }

    /// A service that the same reasons keep from the same nodes.
    pub(super) fn peer(&self, service: ServiceId) -> ServiceId {
        self.peers[service]
    }

    /// The nodes that `reason` keeps `service` from, whatever other reasons do.
    pub(super) fn nodes(&self, service: ServiceId, reason: Exclusion) -> NodeSet {
        let (problem, written) = (self.problem, &self.problem.description.services[service]);
        let lacking = |tags: &[Name]| {
            let mut nodes = NodeSet::with_capacity(problem.nodes.len());
            let lacks = |&node: &usize| tags.iter().any(|tag| !problem.description.nodes[node].tags.contains(tag));
            nodes.extend((0..problem.nodes.len()).filter(lacks));
            nodes
        };
        match reason {
            _ if !self.applies(service, reason) => NodeSet::with_capacity(problem.nodes.len()),
            Exclusion::Constraint => {
                self.prepare([service]);
                self.failing.borrow()[&self.peer(service)].clone()
            }
            Exclusion::Blocked => {
                let blocked = FxHashSet::from_iter(&written.blocked_nodes);
                problem.nodes_where(|node| blocked.contains(&node.name))
            }
            Exclusion::TagsToRun => lacking(&written.tags_required_to_run),
            Exclusion::TagsToPlace => lacking(&written.tags_required_to_place),
            _ => self.closed[reason as usize].clone(),
        }
    }

    /// Each of `reasons` with the nodes that it keeps `service` from and no earlier one does.
    pub(super) fn attribute(&self, service: ServiceId, reasons: &[Exclusion]) -> Vec<(Exclusion, NodeSet)> {
        let mut taken = NodeSet::with_capacity(self.problem.nodes.len());
        let own_nodes = |&reason: &Exclusion| {
            let mut nodes = self.nodes(service, reason);
            nodes.difference_with(&taken);
            taken.union_with(&nodes);
            (reason, nodes)
        };
        reasons.iter().map(own_nodes).collect()
    }
}

/// For each of `services`, the nodes that would not be eligible even if they were up, joined and not blocked.
fn fail_constraints(problem: &Problem, services: &BTreeSet<ServiceId>) -> Vec<NodeSet> {
    let cluster = &problem.description;
    let up = |node: &description::Node| description::Node {
        state: NodeState::Up,
        capacities: Amounts::default(),
        ..node.clone()
    };
    let bare = |kind: &NodeType| NodeType { capacities: Amounts::default(), ..kind.clone() };
    let clusters: FxHashSet<&Name> = cluster.nodes.iter().flat_map(|node| &node.cluster).collect();
    let joined = Configuration { clusters: clusters.into_iter().cloned().collect(), ..Configuration::default() };
    let probe = |&id: &ServiceId| {
        let (name, constraint) = (cluster.services[id].name.clone(), cluster.services[id].expression());
        description::Service { name, target: 1, constraint, ..Default::default() }
    };
    let open = Problem::new(Description {
        node_types: cluster.node_types.iter().map(bare).collect(),
        nodes: cluster.nodes.iter().map(up).collect(),
        multi_cluster: MultiCluster { configuration: Some(joined), default: None },
        services: services.iter().map(probe).collect(),
        ..Description::default()
    });
    let open = open.expect("these parts of a valid problem are valid");
    let everything = open.nodes_where(|_| true);
    open.services.iter().map(|service| &everything ^ &open.pools[service.pool].eligible).collect()
}
