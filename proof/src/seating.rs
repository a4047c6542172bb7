//! The cheapest seats for one partition under its domain limits and its quotas together, by branch and bound.
//!
//! Two trees of limits make a flow, but a quota is a third dimension, and prices on it leave a gap. Every limit here is a
//! range on the count in a set of nodes. Seats that are in the same sets form a *kind*, whose cheapest seats go first. Each
//! step finds the unmet lower limit that the fewest kinds can serve, and either takes one more of its cheapest kind or
//! closes that kind. So no choice is tried twice, and none is left out unless it cannot beat the best so far.

use quorate_models::{CountRange, PartitionId, Problem, Tree};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::{Seat, Stop};

/// The seats that a search for a bound may look at, beyond those of its first few descents.
pub const BOUND_EFFORT: u64 = 2_000_000;
/// Any search may descend this often, so that a wide partition gets to a choice.
const DESCENTS: u64 = 3;

/// What a search for seats has found.
pub struct Seating {
    /// The position among the seats of each replica of the cheapest choice that was found.
    pub chosen: Option<Vec<usize>>,
    /// No choice costs less; `None` if there is proved to be none.
    pub least: Option<i64>,
    /// The seats that were looked at.
    pub work: u64,
}

/// Seats `count` replicas of partition `id`. Each seat comes with its cost, and of equal ones the earlier is tried first.
pub fn choose_seats(
    problem: &Problem,
    id: PartitionId,
    count: u32,
    seats: &[(Seat, i64)],
    effort: u64,
    stop: Stop,
) -> Seating {
    let mut search = Search::new(problem, id, count, seats);
    let step_work = (seats.len() + search.floors.len()) as u64 + 1;
    let effort = effort + DESCENTS * u64::from(count) * step_work;
    let mut seating = Seating { chosen: None, least: None, work: step_work };
    if !search.take_required() {
        return seating;
    }
    // Each entry is a kind, and whether it is closed or has had one more seat taken.
    let (mut path, mut best) = (Vec::<(usize, bool)>::new(), None::<i64>);
    loop {
        let (bound, next) = search.assess().unzip();
        if seating.work == step_work {
            seating.least = bound;
        }
        seating.work += step_work;
        match next.filter(|_| best.is_none_or(|best| bound < Some(best))) {
            Some(Some(kind)) => {
                search.change(kind, true);
                path.push((kind, false));
            }
            leaf => {
                if leaf.is_some() {
                    (best, seating.chosen) = (bound, Some(search.chosen()));
                }
                if best == seating.least || !search.backtrack(&mut path) {
                    return Seating { least: best, ..seating };
                }
            }
        }
        if seating.work > effort || stop() {
            return seating;
        }
    }
}

/// A range on the replicas in a set of nodes.
struct Limit {
    range: CountRange,
    held: u32,
    /// Limits of one family have no node in common.
    family: usize,
    /// Whether it is a quota's, which is worth a bound of its own.
    is_quota: bool,
}

#[derive(Default)]
struct Kind {
    /// The limits whose sets hold its seats.
    limits: SmallVec<[usize; 8]>,
    /// The positions in [`Search::order`] of its seats.
    seats: Vec<usize>,
    room: u32,
    taken: u32,
    is_closed: bool,
    /// How many more can be taken, as of the last assessment.
    open: u32,
}

/// One seat, with the room of the earlier seats of its kind.
struct Entry {
    position: usize,
    seat: Seat,
    cost: i64,
    kind: usize,
    before: u32,
}

struct Search {
    limits: Vec<Limit>,
    /// The limits that have a lower end.
    floors: Vec<usize>,
    families: usize,
    kinds: Vec<Kind>,
    /// The seats: the required ones, and then the cheapest first.
    order: Vec<Entry>,
    missing: u32,
    cost: i64,
}

impl Search {
    fn new(problem: &Problem, id: PartitionId, count: u32, seats: &[(Seat, i64)]) -> Self {
        let (mut limits, mut families) = (Vec::new(), 0);
        let mut add = |range: CountRange, family, is_quota| {
            (range.low > 0 || range.high < count).then(|| {
                limits.push(Limit { range, held: 0, family, is_quota });
                limits.len() - 1
            })
        };
        let of_domains = Tree::BOTH.map(|tree| {
            let (domains, first) = (&problem.trees[tree].domains, families);
            families += domains.last().map_or(0, |leaf| leaf.depth as usize);
            let ranges = domains.iter().zip(problem.domain_limits(id, tree, count));
            Vec::from_iter(
                ranges.map(|(domain, range)| add(range, first + domain.depth.checked_sub(1)? as usize, false)),
            )
        });
        // What a quota's own nodes cannot hold is a lower limit on all the others.
        let of_quotas = Vec::from_iter(problem.quotas_of(id).iter().map(|quota| {
            let most = problem.quota_limit(id, quota).min(count);
            families += 1;
            let ranges = [CountRange { low: count - most, high: count }, CountRange { low: 0, high: most }];
            (quota, ranges.map(|range| add(range, families - 1, true)))
        }));
        let mut positions = Vec::from_iter(0..seats.len());
        positions.sort_by_key(|&position| (!seats[position].0.is_required, seats[position].1));
        let (mut known, mut kinds, mut order) = (FxHashMap::default(), Vec::<Kind>::new(), Vec::new());
        for position in positions {
            let (seat, cost) = seats[position];
            let mut own = SmallVec::<[usize; 8]>::new();
            for tree in Tree::BOTH {
                let path = problem.trees[tree].path(problem.nodes[seat.node].domains[tree]);
                own.extend(path.filter_map(|domain| of_domains[tree][domain]));
            }
            own.extend(of_quotas.iter().filter_map(|(quota, sides)| sides[usize::from(quota.limits(seat.node))]));
            let kind = *known.entry(own).or_insert_with_key(|own| {
                kinds.push(Kind { limits: own.clone(), ..Kind::default() });
                kinds.len() - 1
            });
            let before = kinds[kind].room;
            kinds[kind].room = before.saturating_add(seat.room);
            kinds[kind].seats.push(order.len());
            order.push(Entry { position, seat, cost, kind, before });
        }
        let floors = (0..limits.len()).filter(|&limit| limits[limit].range.low > 0).collect();
        Self { limits, floors, families, kinds, order, missing: count, cost: 0 }
    }

    /// Takes each required seat, and returns whether the limits allow that.
    fn take_required(&mut self) -> bool {
        let required = self.order.iter().take_while(|entry| entry.seat.is_required);
        Vec::from_iter(required.map(|entry| entry.kind)).into_iter().all(|kind| {
            let is_open = self.room_left(&self.kinds[kind]) > 0;
            is_open.then(|| self.change(kind, true)).is_some()
        })
    }

    fn room_left(&self, kind: &Kind) -> u32 {
        let own = if kind.is_closed { 0 } else { self.missing.min(kind.room - kind.taken) };
        kind.limits.iter().map(|&limit| self.limits[limit].range.high - self.limits[limit].held).fold(own, u32::min)
    }

    /// The seat of a kind's replica with this `number`, from 0.
    fn seat_of(&self, kind: &Kind, number: u32) -> &Entry {
        &self.order[kind.seats[kind.seats.partition_point(|&seat| self.order[seat].before <= number) - 1]]
    }

    /// Takes the next seat of `kind`, or gives the last one back.
    fn change(&mut self, kind: usize, takes: bool) {
        let (own, sign) = (&self.kinds[kind], if takes { 1 } else { -1 });
        self.cost += i64::from(sign) * self.seat_of(own, own.taken - u32::from(!takes)).cost;
        for &limit in &own.limits {
            self.limits[limit].held = self.limits[limit].held.wrapping_add_signed(sign);
        }
        self.kinds[kind].taken = own.taken.wrapping_add_signed(sign);
        self.missing = self.missing.wrapping_add_signed(-sign);
    }

    /// Goes back to the last seat that was taken, and closes its kind instead. Returns whether there was one.
    fn backtrack(&mut self, path: &mut Vec<(usize, bool)>) -> bool {
        while let Some((kind, was_closed)) = path.pop() {
            self.kinds[kind].is_closed = !was_closed;
            if !was_closed {
                self.change(kind, false);
                path.push((kind, true));
                return true;
            }
        }
        false
    }

    /// The least that any completion costs, and the kind to branch on unless all are seated; `None` at a dead end.
    fn assess(&mut self) -> Option<(i64, Option<usize>)> {
        let lack = |limit: &Limit| limit.range.low.saturating_sub(limit.held);
        // By limit, the kinds that can serve it and their room.
        let mut supplies = vec![(0u32, 0u64); self.limits.len()];
        for kind in 0..self.kinds.len() {
            let open = self.room_left(&self.kinds[kind]);
            self.kinds[kind].open = open;
            for &limit in self.kinds[kind].limits.iter().filter(|_| open > 0) {
                supplies[limit] = (supplies[limit].0 + 1, supplies[limit].1 + u64::from(open));
            }
        }
        let unmet = || self.floors.iter().copied().filter(|&limit| lack(&self.limits[limit]) > 0);
        let mut lacks = vec![0; self.families];
        for limit in unmet() {
            let own = &self.limits[limit];
            lacks[own.family] += lack(own);
            (u64::from(lack(own)) <= supplies[limit].1 && lacks[own.family] <= self.missing).then_some(())?;
        }
        let mut least = self.least_rest(None, 0)?;
        for limit in unmet().filter(|&limit| self.limits[limit].is_quota) {
            least = least.max(self.least_rest(Some(limit), lack(&self.limits[limit]))?);
        }
        let scarcest = unmet().min_by_key(|&limit| supplies[limit].0);
        let serves = |entry: &Entry| scarcest.is_none_or(|limit| self.kinds[entry.kind].limits.contains(&limit));
        Some((self.cost + least, self.open_seats().find(|(entry, _)| serves(entry)).map(|(entry, _)| entry.kind)))
    }

    /// The seats that could still be taken, the cheapest first, each with its room.
    fn open_seats(&self) -> impl Iterator<Item = (&Entry, u32)> {
        self.order.iter().filter_map(|entry| {
            let kind = &self.kinds[entry.kind];
            let end = entry.before.saturating_add(entry.seat.room).min(kind.taken + kind.open);
            Some((entry, end.checked_sub(entry.before.max(kind.taken)).filter(|&room| room > 0)?))
        })
    }

    /// The cost of the cheapest open seats for the missing replicas, of which `lack` are in the set of `limit`.
    fn least_rest(&self, limit: Option<usize>, mut lack: u32) -> Option<i64> {
        let (mut free, mut cost, mut seats) = (self.missing - lack, 0, self.open_seats());
        while lack + free > 0 {
            let (entry, room) = seats.next()?;
            let serves = limit.is_some_and(|limit| self.kinds[entry.kind].limits.contains(&limit));
            let needed = if serves { room.min(lack) } else { 0 };
            let others = (room - needed).min(free);
            (lack, free) = (lack - needed, free - others);
            cost += entry.cost * i64::from(needed + others);
        }
        Some(cost)
    }

    fn chosen(&self) -> Vec<usize> {
        self.kinds.iter().flat_map(|kind| (0..kind.taken).map(|number| self.seat_of(kind, number).position)).collect()
    }
}
