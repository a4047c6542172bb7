//! Fault and upgrade domain trees, and the rules that spread a partition over them.

use std::ops::Range;

use fixedbitset::FixedBitSet;

use crate::{DomainId, Name, Rule};

/// One of the two domain trees. It indexes any `[T; 2]`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Tree {
    /// Fault domains, to any depth.
    Fault,
    /// Upgrade domains, one level deep.
    Upgrade,
}

impl Tree {
    /// What one of its domains is called.
    pub fn kind(self) -> &'static str {
        if self == Self::Fault { "fault domain" } else { "upgrade domain" }
    }

    /// Both trees, in index order.
    pub const BOTH: [Self; 2] = [Self::Fault, Self::Upgrade];

    /// The rule that spreads a partition over it.
    pub fn rule(self) -> Rule {
        if self == Self::Fault { Rule::FaultDomain } else { Rule::UpgradeDomain }
    }
}

impl<T> std::ops::Index<Tree> for [T; 2] {
    type Output = T;

    #[inline]
    fn index(&self, tree: Tree) -> &T {
        &self[tree as usize]
    }
}

impl<T> std::ops::IndexMut<Tree> for [T; 2] {
    #[inline]
    fn index_mut(&mut self, tree: Tree) -> &mut T {
        &mut self[tree as usize]
    }
}

/// One domain.
#[derive(Clone, Debug)]
pub struct Domain {
    /// Its name for people, such as `fd:/dc1/rack0`.
    pub name: Name,
    /// The domain above it; the root is its own parent.
    pub parent: DomainId,
    /// Its level; the root's is 0.
    pub depth: u32,
    /// The indices of the domains just below it.
    pub children: Range<usize>,
}

/// Domains in breadth-first order, so parents come first and siblings are adjacent. Leaves share one depth.
#[derive(Clone, Debug)]
pub struct DomainTree {
    /// Every domain, the root first.
    pub domains: Vec<Domain>,
}

impl DomainTree {
    /// The domain that holds every node.
    pub const ROOT: DomainId = DomainId(0);

    /// `domain` and its ancestors, upwards, without the root.
    #[inline]
    pub fn path(&self, domain: DomainId) -> impl Iterator<Item = DomainId> + Clone + '_ {
        std::iter::successors(Some(domain), |&at| Some(self.domains[at].parent)).take_while(|&at| at != Self::ROOT)
    }

    /// How many children of `parent` are in `live`.
    #[inline]
    pub fn live_children(&self, parent: DomainId, live: &FixedBitSet) -> u32 {
        live.count_ones(self.domains[parent].children.clone()) as u32
    }

    /// The highest domain with two or more children in `live`, and how many it has.
    pub fn first_branch(&self, live: &FixedBitSet) -> Option<(DomainId, u32)> {
        let mut parent = Self::ROOT;
        loop {
            match self.live_children(parent, live) {
                0 => return None,
                1 => parent = DomainId::new(self.domains[parent].children.clone().find(|&child| live[child])?),
                count => return Some((parent, count)),
            }
        }
    }

    /// The counts that `spread` allows in each domain when `count` replicas are placed in all.
    ///
    /// `pinned` has the leaf of each replica that cannot move, and `strays` that of each that may stay outside the
    /// `live` domains or leave. If no other replica is outside them, a layout that keeps `spread` keeps these limits.
    /// Without strays the reverse holds too.
    pub(crate) fn limits(
        &self,
        spread: Spread,
        live: &FixedBitSet,
        count: u32,
        [pinned, strays]: [&[DomainId]; 2],
    ) -> Vec<CountRange> {
        let mut limits = vec![CountRange { low: 0, high: count }; self.domains.len()];
        limits[Self::ROOT].low = count;
        match spread {
            Spread::Free => {}
            Spread::AtMost { parent, limit } => {
                limits[self.domains[parent].children.clone()]
                    .iter_mut()
                    .for_each(|range| range.high = limit.min(count));
            }
            Spread::Even => {
                let mut in_dead_children = vec![CountRange { low: 0, high: 0 }; self.domains.len()];
                for (leaves, is_certain) in [(pinned, true), (strays, false)] {
                    for domain in leaves.iter().flat_map(|&leaf| self.path(leaf)).filter(|at| !live[at.index()]) {
                        let dead = &mut in_dead_children[self.domains[domain].parent];
                        (dead.low, dead.high) = (dead.low + u32::from(is_certain), dead.high + 1);
                    }
                }
                for parent in live.ones().map(DomainId::new).filter(|&id| !self.domains[id].children.is_empty()) {
                    let (range, dead) = (limits[parent], in_dead_children[parent]);
                    let children = self.live_children(parent, live);
                    let share = CountRange {
                        low: range.low.saturating_sub(dead.high) / children,
                        high: range.high.saturating_sub(dead.low).div_ceil(children),
                    };
                    self.domains[parent]
                        .children
                        .clone()
                        .filter(|&child| live[child])
                        .for_each(|child| limits[child] = share);
                }
            }
        }
        limits
    }
}

/// A service's rule for one tree, with the adaptive choice already made.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Spread {
    /// No rule.
    Free,
    /// Max difference: the counts in the live children of each live domain differ by at most 1.
    Even,
    /// Quorum safe or non-packing.
    AtMost {
        /// The domain whose children, live or not, are limited.
        parent: DomainId,
        /// The most replicas in each.
        limit: u32,
    },
}

impl Spread {
    /// The quorum safe rule for `target` replicas over the `live` domains of `tree`.
    pub fn quorum_safe(tree: &DomainTree, live: &FixedBitSet, target: u32) -> Self {
        tree.first_branch(live)
            .map_or(Self::Free, |(parent, domains)| Self::AtMost { parent, limit: quorum_limit(target, domains) })
    }
}

/// The most of `target` replicas that the quorum safe rule lets one of so many `domains` hold.
fn quorum_limit(target: u32, domains: u32) -> u32 {
    let limit = (target.saturating_sub(1) / 2).max(1);
    limit + u32::from(domains.saturating_mul(limit) < target)
}

/// A service's rule for one tree, whatever nodes the cluster has. On given nodes it comes to a [`Spread`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum SpreadRule {
    /// No rule.
    Free,
    /// Max difference.
    Even,
    /// Quorum safe.
    QuorumSafe,
    /// Quorum safe on a small, regular grid, and otherwise max difference.
    Adaptive,
    /// One replica to a top-level domain.
    NonPacking,
}

impl SpreadRule {
    /// The fewest of `target` replicas in each of so many live `domains` at the first branch, on at least so many `nodes`.
    pub fn least_share(self, target: u32, domains: u32, nodes: u64) -> u32 {
        let even = target / domains;
        let left_by_others = |limit: u32| target.saturating_sub((domains - 1).saturating_mul(limit));
        // The other side of a regular grid divides the target too, so it is no longer than that.
        let may_be_regular = target.is_multiple_of(domains) && nodes <= u64::from(domains) * u64::from(target);
        match self {
            Self::Free => 0,
            Self::QuorumSafe => left_by_others(quorum_limit(target, domains)),
            Self::Adaptive if may_be_regular => even.min(left_by_others(quorum_limit(target, domains))),
            Self::Even | Self::Adaptive => even,
            Self::NonPacking => left_by_others(1).min(1),
        }
    }
}

/// The fewest and the most replicas allowed somewhere.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct CountRange {
    /// The fewest.
    pub low: u32,
    /// The most.
    pub high: u32,
}
