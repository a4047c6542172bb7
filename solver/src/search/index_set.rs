//! A set of small numbers with constant-time change and random choice.

const ABSENT: u32 = u32::MAX;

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
