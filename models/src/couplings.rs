//! A problem's couplings, and which of them each partition is a member of.

use smallvec::{SmallVec, smallvec};

use crate::{Coupling, CouplingId, Form, PartitionId, Problem, Replica, Rule, Violation};

/// A partition's id in a problem, and in a subproblem of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Renumbered {
    pub(crate) old: PartitionId,
    pub(crate) new: PartitionId,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Couplings {
    pub(crate) all: Vec<Coupling>,
    of_partition: MemberIndex,
    sharing_limits_of_partition: MemberIndex,
}

/// Some couplings, listed by member in one array. It is empty if they have no members.
#[derive(Clone, Debug, Default)]
struct MemberIndex {
    /// Where each partition's entries start, and where the last one's end.
    starts: Vec<usize>,
    entries: Vec<CouplingId>,
}

impl MemberIndex {
    fn new(partitions: usize, couplings: &[Coupling], is_listed: impl Fn(&Coupling) -> bool) -> Self {
        let listed = || couplings.iter().enumerate().filter(|(_, coupling)| is_listed(coupling));
        let mut entries = vec![CouplingId(0); listed().map(|(_, coupling)| coupling.members().len()).sum()];
        if entries.is_empty() {
            return Self::default();
        }
        // A counting sort: each start is first the partition's end, and falls as its entries are filled in backwards.
        let mut starts = vec![0; partitions + 1];
        listed().flat_map(|(_, coupling)| coupling.members()).for_each(|&member| starts[member] += 1);
        (1..starts.len()).for_each(|at| starts[at] += starts[at - 1]);
        for (id, coupling) in listed().rev() {
            for &member in coupling.members() {
                starts[member] -= 1;
                entries[starts[member]] = CouplingId::new(id);
            }
        }
        Self { starts, entries }
    }

    #[inline]
    fn of(&self, partition: PartitionId) -> &[CouplingId] {
        match self.starts.get(partition.index() + 1) {
            Some(&end) => &self.entries[self.starts[partition]..end],
            None => &[],
        }
    }
}

impl Coupling {
    /// The rules that the checker may name when it is broken.
    pub fn rules(&self) -> SmallVec<[Rule; 2]> {
        match self.form() {
            Form::Group(_) => smallvec![Rule::MaximumNodes, Rule::ApplicationCapacity],
            Form::Affinity(_) => smallvec![Rule::Affinity],
            Form::Sharing(rule) | Form::Domains(rule) => smallvec![rule],
            Form::Arrivals(_) => smallvec![Rule::Transient],
        }
    }
}

impl Problem {
    /// Every coupling, by [`CouplingId`]. The groups come first, in the order of their own ids.
    #[inline]
    pub fn couplings(&self) -> &[Coupling] {
        &self.couplings.all
    }

    /// The couplings that `partition` is a member of, in order. With none, only node capacities tie it to others.
    #[inline]
    pub fn couplings_of(&self, partition: PartitionId) -> &[CouplingId] {
        self.couplings.of_partition.of(partition)
    }

    /// Those of [`Problem::couplings_of`] that have the form [`Form::Sharing`].
    #[inline]
    pub fn sharing_limits_of(&self, partition: PartitionId) -> &[CouplingId] {
        self.couplings.sharing_limits_of_partition.of(partition)
    }

    /// Reports how coupling `id` is broken where `placement_of` has its members, if its form is `Domains` or `Arrivals`.
    pub fn check_placements<'a>(
        &self,
        id: CouplingId,
        placement_of: impl Fn(PartitionId) -> &'a [Replica],
        violations: &mut Vec<Violation>,
    ) {
        let coupling = &self.couplings()[id];
        match coupling.form() {
            Form::Domains(rule) => {
                let (found, limit) = coupling.lacking_domains(self, placement_of);
                violations.extend((found > limit).then(|| Violation::new(rule).coupling(id).amounts(found, limit)));
            }
            Form::Arrivals(limits) => limits.check(self, placement_of, |found| violations.push(found.coupling(id))),
            Form::Group(_) | Form::Affinity(_) | Form::Sharing(_) => {}
        }
    }

    /// The couplings that can still bind if only `partitions`, which are in order, are placed.
    pub fn couplings_among(&self, partitions: impl IntoIterator<Item = PartitionId>) -> Vec<CouplingId> {
        self.restrict_couplings(partitions).into_iter().map(|(id, _)| id).collect()
    }

    /// Each of [`Problem::couplings_among`], with what it becomes when `partitions` are numbered from 0.
    pub(crate) fn restrict_couplings(
        &self,
        partitions: impl IntoIterator<Item = PartitionId>,
    ) -> Vec<(CouplingId, Coupling)> {
        let mut memberships = Vec::new();
        for (new, old) in (0..).map(PartitionId).zip(partitions) {
            memberships.extend(self.couplings_of(old).iter().map(|&id| (id, Renumbered { old, new })));
        }
        memberships.sort_unstable();
        let restrict = |run: &[(CouplingId, Renumbered)]| {
            let (id, kept): (_, SmallVec<[_; 4]>) = (run[0].0, run.iter().map(|&(_, member)| member).collect());
            Some((id, self.couplings()[id].restricted_to(&kept)?))
        };
        memberships.chunk_by(|a, b| a.0 == b.0).filter_map(restrict).collect()
    }

    /// Indexes `all` by member, and copies to each service its parent and its groups, which hot loops read there.
    pub(crate) fn set_couplings(&mut self, all: Vec<Coupling>) {
        let (services, partitions) = (&mut self.parts.services, &self.parts.partitions);
        services.iter_mut().for_each(|service| (service.affinity, service.groups) = Default::default());
        for coupling in &all {
            match coupling.form() {
                Form::Group(group) => {
                    for run in group.partitions.chunk_by(|&a, &b| partitions[a].service == partitions[b].service) {
                        services[partitions[run[0]].service].groups.push(group.id);
                    }
                }
                Form::Affinity(pair) => services[partitions[pair.child()].service].affinity = Some(pair.affinity),
                Form::Sharing(_) | Form::Domains(_) | Form::Arrivals(_) => {}
            }
        }
        let is_sharing_limit = |coupling: &Coupling| matches!(coupling.form(), Form::Sharing(_));
        self.couplings = Couplings {
            of_partition: MemberIndex::new(partitions.len(), &all, |_| true),
            sharing_limits_of_partition: MemberIndex::new(partitions.len(), &all, is_sharing_limit),
            all,
        };
    }
}
