//! A set of small numbers with constant-time change and random choice.

use smallvec::SmallVec;

use crate::parameters::descent::RANKED_REPLICAS;

const ABSENT: u32 = u32::MAX;

pub(super) type Sample = SmallVec<[u32; RANKED_REPLICAS]>;

#[derive(Clone, Default)]
pub(crate) struct IndexSet {
    members: Vec<u32>,
    /// For each number, its index in `members`.
    positions: Vec<u32>,
}

impl IndexSet {
    /// An empty set for the numbers below `size`.
    pub(crate) fn new(size: usize) -> Self {
        Self { members: Vec::new(), positions: vec![ABSENT; size] }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.members.is_empty()
    }

    pub(crate) fn members(&self) -> &[u32] {
        &self.members
    }

    /// Inserts or removes `index`.
    pub(crate) fn set(&mut self, index: usize, present: bool) {
        let position = self.positions[index];
        if present && position == ABSENT {
            self.positions[index] = self.members.len() as u32;
            self.members.push(index as u32);
        } else if !present && position != ABSENT {
            self.members.swap_remove(position as usize);
            if let Some(&moved) = self.members.get(position as usize) {
                self.positions[moved as usize] = position;
            }
            self.positions[index] = ABSENT;
        }
    }
}

/// A random item of `list`.
pub(crate) fn pick(list: &[u32], rng: &mut fastrand::Rng) -> Option<usize> {
    (!list.is_empty()).then(|| list[rng.usize(..list.len())] as usize)
}

/// Up to `most` consecutive entries of `list`, from a random start.
pub(super) fn sample(list: &[u32], most: usize, rng: &mut fastrand::Rng) -> Sample {
    let (before, after) = list.split_at(rng.usize(..=list.len()));
    let mut sample = Sample::from_slice(&after[..most.min(after.len())]);
    sample.extend_from_slice(&before[..(most - sample.len()).min(before.len())]);
    sample
}
