//! One partition's replicas: which of them run, which are lost, and whether a quorum is left.

use quorate_models::description::{Kind, PolicyKind, Replica, Service};
use quorate_models::{Name, NodeState};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::fabric::Result;
use crate::fabric::fields::replies as fields;
use crate::fabric::item::{Item, is_one_of};
use crate::fabric::warnings::Warnings;

pub(super) type Nodes = FxHashMap<Name, NodeState>;

const AUXILIARY_ROLES: [&str; 3] = ["ActiveAuxiliary", "IdleAuxiliary", "PrimaryAuxiliary"];
const VOTING_ROLES: [&str; 4] = ["Primary", "ActiveSecondary", "ActiveAuxiliary", "PrimaryAuxiliary"];
/// The roles of replicas that are being built or are no longer wanted, and so have no part in a quorum.
const IDLE_ROLES: [&str; 3] = ["None", "IdleSecondary", "IdleAuxiliary"];

/// A replica that the problem lists.
pub(super) struct Member {
    pub(super) replica: Replica,
    pub(super) id: Option<Name>,
    pub(super) is_auxiliary: bool,
    /// False for one that was lost with its node.
    pub(super) runs: bool,
}

#[derive(Default)]
pub(super) struct ReplicaSet {
    /// The primary comes first.
    pub(super) members: Vec<Member>,
    /// Whether half or more of those that form the quorum are down, whatever their nodes are.
    pub(super) lacks_quorum: bool,
}

pub(super) fn id(replica: &Item) -> Option<Name> {
    replica.any(&["ReplicaId", "InstanceId", "ReplicaOrInstanceId"])?.optional_value()
}

/// One entry of a list of replicas.
#[derive(Clone, Copy)]
struct Listed<'a> {
    item: &'a Item,
    status: &'a str,
    role: &'a str,
}

impl<'a> Listed<'a> {
    fn new(item: &'a Item) -> Result<Self> {
        Ok(Self { item, status: item.required("ReplicaStatus")?, role: item.or_default("ReplicaRole")? })
    }

    fn runs(self) -> bool {
        is_one_of(self.status, &["Ready", "InBuild"])
    }

    /// Until a reconfiguration ends, the replicas of the previous configuration are needed too.
    fn votes(self) -> bool {
        !is_one_of(self.role, &IDLE_ROLES) || self.item.says("PreviousReplicaRole", &VOTING_ROLES)
    }

    fn member(self, may_lead: bool) -> Result<Member> {
        let primary = may_lead && is_one_of(self.role, &["Primary"]);
        Ok(Member {
            replica: Replica { node: self.item.required("NodeName")?, primary, ..Replica::default() },
            id: id(self.item),
            is_auxiliary: is_one_of(self.role, &AUXILIARY_ROLES),
            runs: self.runs(),
        })
    }
}

/// Whether the partition's load reports may be another replica's. A primary has a list to itself.
pub(super) fn has_own_load(replica: &Item) -> bool {
    Listed::new(replica).is_ok_and(|listed| listed.runs() && !is_one_of(listed.role, &["Primary"]))
}

impl ReplicaSet {
    pub(super) fn read(list: &[&Item], nodes: &Nodes, service: &Service, warnings: &mut Warnings) -> Result<Self> {
        let is_stateful = service.kind == Kind::Stateful;
        let (mut members, mut down, mut voters) = (Vec::with_capacity(list.len()), Vec::new(), 0);
        for &item in list {
            fields::REPLICA.check(item, warnings);
            let listed = Listed::new(item)?;
            if !is_one_of(listed.status, &["Ready"]) {
                let message = format!(
                    "`{}` has replicas that are not ready; only those being built count as running",
                    service.name
                );
                warnings.at(item, message);
            }
            if listed.runs() {
                let member = listed.member(is_stateful)?;
                if !nodes.contains_key(&member.replica.node) {
                    let error = item
                        .error(format!("this replica is on `{}`, which is not among the nodes", member.replica.node));
                    return Err(error.help("the replies must come from one cluster at one time"));
                }
                members.push(member);
                voters += usize::from(listed.votes());
            } else if is_one_of(listed.status, &["Down"]) && listed.votes() {
                down.push(listed);
            }
        }
        if settle(&mut members, service) {
            let message = format!(
                "`{}` was read while it changed; a second primary or a second replica on a node is not counted",
                service.name
            );
            warnings.at(list[0], message);
        }
        // A replica stays in the list for days after another has taken its place.
        down.truncate(usize::try_from(service.target).map_or(usize::MAX, |target| target.saturating_sub(voters)));
        let lacks_quorum = is_stateful && !down.is_empty() && down.len() >= voters;
        for listed in down.into_iter().filter(|listed| listed.item.has("NodeName")) {
            let lost = listed.member(is_stateful && !members.iter().any(|member| member.replica.primary))?;
            let node = &lost.replica.node;
            if nodes.get(node) == Some(&NodeState::Down) && members.iter().all(|member| member.replica.node != *node) {
                members.push(lost);
            }
        }
        sort(&mut members);
        Ok(Self { members, lacks_quorum })
    }
}

fn sort(members: &mut [Member]) {
    members.sort_by(|a, b| (!a.replica.primary, &a.replica.node).cmp(&(!b.replica.primary, &b.replica.node)));
}

/// Leaves one primary, and one replica on each node. Returns whether that changed anything.
fn settle(members: &mut Vec<Member>, service: &Service) -> bool {
    sort(members);
    let (before, has_second_primary) = (members.len(), members.get(1).is_some_and(|second| second.replica.primary));
    members.iter_mut().skip(1).for_each(|member| member.replica.primary = false);
    if !service.policies.iter().any(|policy| policy.kind == PolicyKind::MultiplePerNode) {
        let mut used = FxHashSet::default();
        members.retain(|member| used.insert(member.replica.node.clone()));
    }
    has_second_primary || members.len() < before
}
