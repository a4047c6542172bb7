//! The rules of legal layouts.

mod permissions;

use std::sync::OnceLock;

use crate::{Affinity, CouplingId, GroupId, PartitionId, Problem};

/// One instance of a rule that joins partitions, so that none of them can be placed without regard to the others.
///
/// Match on it without a wildcard arm: the compiler then names every place that a new rule must reach.
#[derive(Clone, Debug)]
pub enum Coupling {
    /// An application group or a shared package.
    Group(GroupMembers),
    /// A child partition that follows its parent.
    Affinity(AffinityPair),
}

impl Coupling {
    /// The partitions that it joins, each once.
    pub fn members(&self) -> &[PartitionId] {
        match self {
            Self::Group(group) => &group.partitions,
            Self::Affinity(pair) => &pair.members,
        }
    }
}

/// The partitions of one group.
#[derive(Clone, Debug)]
pub struct GroupMembers {
    /// The group, whose limits and charges are in `Problem::groups`.
    pub id: GroupId,
    /// Its partitions, in order. There may be none.
    pub partitions: Vec<PartitionId>,
}

/// A child partition and the parent that it follows.
#[derive(Clone, Copy, Debug)]
pub struct AffinityPair {
    /// The parent, and how closely the child follows it.
    pub affinity: Affinity,
    /// The child, then the parent.
    members: [PartitionId; 2],
}

impl AffinityPair {
    /// The partition that follows.
    #[inline]
    pub fn child(&self) -> PartitionId {
        self.members[0]
    }
}

/// A problem's couplings and, for each partition, those that it is a member of. A copy works them out anew.
#[derive(Debug, Default)]
pub(crate) struct Couplings(OnceLock<(Vec<Coupling>, Vec<Vec<CouplingId>>)>);

impl Clone for Couplings {
    fn clone(&self) -> Self {
        Self::default()
    }
}

impl Problem {
    /// Every coupling, by [`CouplingId`]: the groups in the order of their ids, then affinities in that of their children.
    pub fn couplings(&self) -> &[Coupling] {
        &self.indexed_couplings().0
    }

    /// The couplings that `partition` is a member of, in order. With none, only node capacities tie it to others.
    pub fn couplings_of(&self, partition: PartitionId) -> &[CouplingId] {
        &self.indexed_couplings().1[partition]
    }

    /// Must follow any edit of the services of a problem whose couplings have been read.
    pub fn forget_couplings(&mut self) {
        self.couplings = Couplings::default();
    }

    fn indexed_couplings(&self) -> &(Vec<Coupling>, Vec<Vec<CouplingId>>) {
        self.couplings.0.get_or_init(|| {
            let empty = |id| GroupMembers { id: GroupId::new(id), partitions: Vec::new() };
            let (mut groups, mut pairs) = ((0..self.groups.len()).map(empty).collect::<Vec<_>>(), Vec::new());
            for id in self.partition_ids() {
                let service = self.service_of(id);
                service.groups.iter().for_each(|&group| groups[group].partitions.push(id));
                pairs
                    .extend(service.affinity.map(|affinity| AffinityPair { affinity, members: [id, affinity.parent] }));
            }
            let all: Vec<_> =
                groups.into_iter().map(Coupling::Group).chain(pairs.into_iter().map(Coupling::Affinity)).collect();
            let mut by_partition = vec![Vec::new(); self.partitions.len()];
            for (id, coupling) in (0..).map(CouplingId).zip(&all) {
                coupling.members().iter().for_each(|&member| by_partition[member].push(id));
            }
            (all, by_partition)
        })
    }
}
