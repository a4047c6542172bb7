//! Proves the knapsacks of as much of a draft as the time and the file allow.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Instant;

use quorate_models::{NodeId, Objective};
use quorate_proof::{Branch, BranchVariable, Case, Duals, IMPOSSIBLE, PRICE_BITS, PriceTree, Rows, Scope};
use rayon::prelude::*;

use crate::bounds::knapsack::prove_knapsack;
use crate::deadline::Deadline;
use crate::parameters::certificates::{
    MOST_EFFORT, MOST_NUMBERS, PRECISION, ROOT_HURRY, SIZE_SAFETY, SPARE_SHARE, TIME_SAFETY, WORK_PER_SECOND,
};
use crate::records::draft::{Cut, Draft};

/// A tree, and the bound that the verifier finds for it.
pub(super) struct Proved {
    pub(super) tree: PriceTree,
    pub(super) bound: u64,
    numbers: usize,
}

/// What a tree has to show.
#[derive(Clone, Copy)]
pub(super) struct Goal {
    /// The bound must be above this.
    pub(super) ceiling: u64,
    gcd: u64,
}

impl Goal {
    pub(super) fn new(scope: &Scope, objective: Objective) -> Option<Self> {
        // A certificate's tree can name only some objectives.
        (PriceTree::on(objective).objective() == objective).then_some(())?;
        let (gcd, ceiling) = Rows::new(scope, objective, &[], &|| false)?.gcd_and_ceiling();
        Some(Self { ceiling, gcd })
    }

    /// Bounds are rounded up, so any above this will do.
    pub(super) fn floor(self) -> f64 {
        (self.ceiling / self.gcd * self.gcd) as f64
    }
}

/// The root first, and then the largest top part that should fit, up to one that shows `goal`.
pub(super) fn prove(scope: &Scope, draft: &Draft, goal: Goal, deadline: &Deadline) -> Option<Proved> {
    let (gcd, highest) = (goal.gcd, goal.floor());
    let job = |floor: f64, hurry| Job { scope, draft, deadline, floor, highest, hurry, numbers: 1.into() }.run();
    let mut started = Instant::now();
    let mut best = job(f64::NEG_INFINITY, ROOT_HURRY)?;
    let (mut cases, mut tried) = (1, best.bound as f64 - gcd as f64);
    while best.bound <= goal.ceiling && tried < highest {
        let in_time = TIME_SAFETY * deadline.left().as_secs_f64() / started.elapsed().as_secs_f64();
        let most = (cases as f64 * in_time.min(SIZE_SAFETY * MOST_NUMBERS as f64 / best.numbers as f64)) as usize;
        let floor = highest_floor(draft, tried, highest.min(draft.measure(highest).1.next_down()), gcd as f64, most);
        let Some(floor) = floor else { break };
        (started, cases, tried) = (Instant::now(), draft.measure(floor).0, floor);
        match job(floor, 1.0) {
            Some(proved) if proved.bound > best.bound => best = proved,
            _ => break,
        }
    }
    Some(best)
}

/// The highest multiple of `gcd` above `low`, and up to `high`, that `most` cases get above.
fn highest_floor(draft: &Draft, low: f64, high: f64, gcd: f64, most: usize) -> Option<f64> {
    let (first, mut high) = ((low / gcd).floor() as i64, (high / gcd).floor() as i64);
    let mut low = first;
    while low < high {
        let middle = low + (high - low + 1) / 2;
        if draft.measure(middle as f64 * gcd).0 <= most { low = middle } else { high = middle - 1 }
    }
    (low > first).then_some(low as f64 * gcd)
}

struct Job<'a> {
    scope: &'a Scope<'a>,
    draft: &'a Draft,
    deadline: &'a Deadline,
    /// Each case should get above this.
    floor: f64,
    /// No case need get further than above this.
    highest: f64,
    /// The job may take the time that is left over this.
    hurry: f64,
    /// How many the tree has so far.
    numbers: AtomicUsize,
}

impl Job<'_> {
    fn run(&self) -> Option<Proved> {
        let (numbering, steps) = self.draft.cut(self.floor);
        let (objective, problem) = (self.draft.objective, self.scope.problem);
        let tree = PriceTree { zones: self.draft.zones.clone(), rows: numbering.rows(), ..PriceTree::on(objective) };
        let rows = Rows::new(self.scope, objective, &tree.rows, &|| self.deadline.is_past())?;
        let gcd = rows.gcd_and_ceiling().0;
        let prove = |step: &Cut| match step {
            Cut::Ask(question) => Some((Branch::Split(*question), IMPOSSIBLE)),
            Cut::Case(branch, answers) => {
                let case = numbering.case(branch, problem.metrics.len());
                self.take_room(case.prices.len())?;
                let (case, bound) = self.prove_case(&rows, gcd, case, answers, branch.bound)?;
                Some((Branch::Case(case), bound))
            }
        };
        let (branches, bounds): (Vec<_>, Vec<_>) = steps.par_iter().map(prove).collect::<Option<_>>()?;
        Some(Proved {
            tree: PriceTree { branches, ..tree },
            bound: bounds.into_iter().min()?,
            numbers: self.numbers.load(Relaxed),
        })
    }

    /// Fails once the tree is too large, so that no more of it is made than can be kept.
    fn take_room(&self, numbers: usize) -> Option<()> {
        (self.numbers.fetch_add(numbers, Relaxed) <= MOST_NUMBERS).then_some(())
    }

    /// A case whose prices prove `claimed` may lose most of what that has to spare.
    fn prove_case(
        &self,
        rows: &Rows,
        gcd: u64,
        case: Case,
        answers: &[(BranchVariable, bool)],
        claimed: f64,
    ) -> Option<(Case, u64)> {
        let (nodes, stop) = (self.scope.problem.nodes.len(), || self.deadline.is_past());
        let duals = Duals::new(rows, &self.draft.zones, &case, answers)?;
        let needed = if claimed > self.highest { self.highest } else { self.floor };
        let spare = match (claimed - needed).min(self.highest + 1.0) {
            _ if needed.is_infinite() => (claimed.next_down() % gcd as f64).max(PRECISION * claimed),
            spare => spare.max(0.0),
        };
        let tolerance = SPARE_SHARE * spare / nodes as f64 * f64::from(1 << PRICE_BITS);
        let share = self.deadline.left().as_secs_f64() * rayon::current_num_threads().min(nodes) as f64 / nodes as f64;
        let effort = (WORK_PER_SECOND * share / self.hurry).min(MOST_EFFORT) as u64;
        let prove = |node| {
            let knapsack = (!stop()).then(|| duals.knapsack(NodeId::new(node)))?;
            let proof = prove_knapsack(&knapsack, tolerance, effort);
            self.take_room(1 + proof.len())?;
            Some((knapsack.least(&proof, &stop)?, proof))
        };
        let (parts, knapsacks): (Vec<_>, Vec<_>) = (0..nodes).into_par_iter().map(prove).collect::<Option<_>>()?;
        let bound = duals.bound(&parts, gcd);
        drop(duals);
        Some((Case { knapsacks, ..case }, bound))
    }
}
