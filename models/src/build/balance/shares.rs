//! Fair shares: load that can be split freely, spread as evenly as the places where it may go allow.
//!
//! This is the lexicographically optimal flow (Megiddo, 1974), found by Fujishige's decomposition. All classes of nodes
//! are offered one level. Load that a maximum flow cannot place marks the classes that must lie above that level, and
//! those and the rest are then levelled apart. It is exact, so a layout has the same `imbalance` on every machine.

use std::collections::VecDeque;

use fixedbitset::FixedBitSet;
use rustc_hash::FxHashSet;

/// Load that may go to any of some classes.
pub(super) struct Supply<'a> {
    pub(super) classes: &'a FixedBitSet,
    pub(super) amount: u64,
}

/// So much load is spread over so much room.
#[derive(Clone, Copy)]
pub(super) struct Level {
    pub(super) load: u64,
    pub(super) room: u64,
}

/// The level of each class, given its room, which is at least 1. Each supply has a class to go to.
pub(super) fn level(rooms: &[u64], supplies: &[Supply]) -> Vec<Level> {
    let mut levels = vec![Level { load: 0, room: 1 }; rooms.len()];
    let mut usable = FixedBitSet::with_capacity(rooms.len());
    supplies.iter().for_each(|supply| usable.union_with(supply.classes));
    let mut flow = Flow::new(rooms.len(), supplies);
    let mut parts = vec![(usable, Vec::from_iter(0..supplies.len()))];
    while let Some((classes, own)) = parts.pop() {
        let load = own.iter().map(|&supply| supplies[supply].amount).sum();
        let level = Level { load, room: classes.ones().map(|class| rooms[class]).sum() };
        let above = flow.classes_above(level, rooms, &classes, &own);
        if above.is_clear() {
            classes.ones().for_each(|class| levels[class] = level);
            continue;
        }
        let rest = &classes ^ &above;
        let (confined, free) = own.into_iter().partition(|&supply| supplies[supply].classes.is_disjoint(&rest));
        parts.extend([(above, confined), (rest, free)]);
    }
    levels
}

/// A flow from supplies to classes, in units that make a level whole.
struct Flow<'a> {
    supplies: &'a [Supply<'a>],
    /// What each class can still take.
    spare: Vec<u128>,
    /// The classes where that is more than nothing.
    open: FixedBitSet,
    /// What each class has taken from each supply.
    taken: Vec<Vec<(usize, u128)>>,
    /// The supply from which the last search reached each class, and the class from which it reached each supply.
    parents: (Vec<usize>, Vec<usize>),
}

impl<'a> Flow<'a> {
    fn new(classes: usize, supplies: &'a [Supply<'a>]) -> Self {
        let parents = (vec![0; classes], vec![0; supplies.len()]);
        Self { supplies, spare: vec![0; classes], open: FixedBitSet::new(), taken: vec![Vec::new(); classes], parents }
    }

    /// Fills `classes` up to `level` from the supplies `own`, and returns those that the load which is left is confined to.
    fn classes_above(&mut self, level: Level, rooms: &[u64], classes: &FixedBitSet, own: &[usize]) -> FixedBitSet {
        for class in classes.ones() {
            self.spare[class] = u128::from(level.load) * u128::from(rooms[class]);
            self.taken[class].clear();
        }
        self.open.clone_from(classes);
        let mut live = classes.clone();
        for &supply in own {
            let mut left = u128::from(self.supplies[supply].amount) * u128::from(level.room);
            while left > 0 {
                let Some(end) = self.search(supply, &mut live) else { break };
                left -= self.augment(supply, end, left);
            }
        }
        classes ^ &live
    }

    /// The nearest open class that load of `source` can reach by displacing other load.
    /// If there is none, no later path can lead through the classes that it reached, so they are `live` no longer.
    fn search(&mut self, source: usize, live: &mut FixedBitSet) -> Option<usize> {
        if let Some(class) = self.reach_open(source) {
            return Some(class);
        }
        let (mut unseen, mut seen) = (live.clone(), FxHashSet::from_iter([source]));
        let mut queue = VecDeque::from([source]);
        while let Some(supply) = queue.pop_front() {
            if let Some(class) = self.reach_open(supply) {
                return Some(class);
            }
            for class in (self.supplies[supply].classes & &unseen).ones() {
                unseen.remove(class);
                self.parents.0[class] = supply;
                for &(other, _) in self.taken[class].iter().filter(|&&(other, _)| seen.insert(other)) {
                    self.parents.1[other] = class;
                    queue.push_back(other);
                }
            }
        }
        *live = unseen;
        None
    }

    /// Ends the search in an open class of `supply`, if it has one.
    fn reach_open(&mut self, supply: usize) -> Option<usize> {
        let words = self.supplies[supply].classes.as_slice().iter().zip(self.open.as_slice());
        let (index, word) = words.map(|(own, open)| own & open).enumerate().find(|&(_, word)| word != 0)?;
        let class = index * usize::BITS as usize + word.trailing_zeros() as usize;
        self.parents.0[class] = supply;
        Some(class)
    }

    /// Sends up to `most` along the path that the search found from `source` to `end`, and returns how much.
    fn augment(&mut self, source: usize, end: usize, most: u128) -> u128 {
        let before = |&(_, supply): &(usize, usize)| {
            (supply != source).then(|| self.parents.1[supply]).map(|class| (class, self.parents.0[class]))
        };
        let path = Vec::from_iter(std::iter::successors(Some((end, self.parents.0[end])), before));
        // Each supply on the way gives up to its predecessor what it has in the class before.
        let displaced = || path.windows(2).map(|pair| (pair[1].0, pair[0].1));
        let sent = displaced().map(|(class, supply)| *self.entry(class, supply)).fold(most, u128::min);
        let sent = sent.min(self.spare[end]);
        path.iter().for_each(|&(class, supply)| *self.entry(class, supply) += sent);
        for (class, supply) in displaced() {
            *self.entry(class, supply) -= sent;
            self.taken[class].retain(|&(_, amount)| amount > 0);
        }
        self.spare[end] -= sent;
        self.open.set(end, self.spare[end] > 0);
        sent
    }

    fn entry(&mut self, class: usize, supply: usize) -> &mut u128 {
        let taken = &mut self.taken[class];
        let index = taken.iter().rposition(|&(other, _)| other == supply).unwrap_or_else(|| {
            taken.push((supply, 0));
            taken.len() - 1
        });
        &mut taken[index].1
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The definition: take the set of classes whose confined load is densest, level it, and go on with the rest.
    fn by_subsets(rooms: &[u64], supplies: &[(u32, u64)]) -> Vec<f64> {
        let (mut levels, mut left) = (vec![0.0; rooms.len()], (1u32 << rooms.len()) - 1);
        let members = |set: u32| (0..rooms.len()).filter(move |class| set >> class & 1 == 1);
        while left != 0 {
            let density = |set: u32| {
                let confined = supplies.iter().filter(|&&(own, _)| own & left != 0 && own & left & !set == 0);
                let room: u64 = members(set).map(|class| rooms[class]).sum();
                confined.map(|&(_, amount)| amount).sum::<u64>() as f64 / room as f64
            };
            let sets = (1..=left).filter(|set| set & !left == 0);
            let densest = sets.max_by(|&a, &b| density(a).total_cmp(&density(b))).unwrap();
            members(densest).for_each(|class| levels[class] = density(densest));
            left &= !densest;
        }
        levels
    }

    #[test]
    fn levels_match_a_search_of_every_set_of_classes() {
        let mut rng = fastrand::Rng::with_seed(5);
        for _ in 0..2000 {
            let rooms = Vec::from_iter((0..rng.usize(1..8)).map(|_| rng.u64(1..9)));
            let mut set = || (rng.u32(..) & rng.u32(..) & ((1 << rooms.len()) - 1)) | 1 << rng.usize(..rooms.len());
            let sets = Vec::from_iter((0..8).map(|_| set()));
            let plain = Vec::from_iter(sets.iter().take(rng.usize(..9)).map(|&set| (set, rng.u64(1..30))));
            let bits = |&set: &u32| FixedBitSet::with_capacity_and_blocks(rooms.len(), [set as usize]);
            let classes = Vec::from_iter(sets.iter().map(bits));
            let supplies = classes.iter().zip(&plain).map(|(classes, &(_, amount))| Supply { classes, amount });
            let levels = level(&rooms, &Vec::from_iter(supplies));
            let levels = Vec::from_iter(levels.iter().map(|level| level.load as f64 / level.room as f64));
            assert_eq!(levels, by_subsets(&rooms, &plain), "{rooms:?} {plain:?}");
        }
    }
}
