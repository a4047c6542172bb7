//! Baseline schedulers to score against the optimum. They prove nothing, and may end on an illegal layout.

mod anneal;
mod energy;
mod greedy;
mod place;
mod quota;
mod ranking;
mod state;
mod steps;

use quorate_models::{Layout, Objective, PartitionId, Placement, Problem, Subproblem, Values, open_ceilings};

use crate::Options;
use crate::deadline::Deadline;
use crate::parameters::baselines as tuning;
use place::{Placer, Request};
use ranking::Preference;
use state::Room;

/// A built-in heuristic scheduler.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Heuristic {
    /// The largest partitions first, each replica on the first node that takes it.
    FirstFitDecreasing,
    /// The largest partitions first, each replica on the emptiest node that takes it.
    LeastLoaded,
    /// Random placement and repair, then simulated annealing, in the manner of Service Fabric.
    Annealing,
}

impl Heuristic {
    /// Every heuristic.
    pub const ALL: [Self; 3] = [Self::FirstFitDecreasing, Self::LeastLoaded, Self::Annealing];

    /// Its name on the command line.
    pub fn name(self) -> &'static str {
        match self {
            Self::FirstFitDecreasing => "first-fit",
            Self::LeastLoaded => "least-loaded",
            Self::Annealing => "annealing",
        }
    }

    /// Its layout for `problem`, on one thread. Only the checker can say whether that is legal.
    ///
    /// It follows the objectives, the ceilings, the time limit, the seed and the stop flag of `options`.
    pub fn schedule(self, problem: &Problem, options: &Options) -> Layout {
        let folded = problem.ceilings.ceiling(Objective::Peak).map(|_| {
            let mut folded = Subproblem::from(problem.clone());
            folded.fold_utilisation();
            folded.build()
        });
        let problem = folded.as_ref().unwrap_or(problem);
        let task = Task::new(problem, options, Deadline::of(options).share(tuning::TIME_SHARE));
        let preference = match self {
            Self::FirstFitDecreasing => Preference::First,
            Self::LeastLoaded => Preference::Emptiest,
            Self::Annealing => Preference::Random,
        };
        let mut placer = Placer::new(problem, preference, options.seed, task.deadline.clone());
        greedy::run(&mut placer, &task);
        if self == Self::Annealing { anneal::run(placer, &task) } else { placer.state.layout }
    }
}

/// A quick guess at a layout with all but `spare` replicas, at any cost, in which some partitions `start` elsewhere.
///
/// It may overload a few nodes.
pub fn complete(
    problem: &Problem,
    start: Vec<(PartitionId, Placement)>,
    spare: u64,
    deadline: &Deadline,
) -> Option<Layout> {
    let mut placer = Placer::new(problem, Preference::Random, 0, deadline.clone());
    start.into_iter().for_each(|(id, placement)| placer.state.replace(id, placement));
    placer.commit();
    greedy::complete(&mut placer, &Task::new(problem, &Options::default(), deadline.clone()), spare)?;
    Some(placer.state.layout)
}

/// A test of whether a partition is seen to have a full placement, if no node were ever full.
pub fn fits_its_rules<'a>(problem: &'a Problem, deadline: &Deadline) -> impl FnMut(PartitionId) -> bool + use<'a> {
    let mut placer = Placer::new(problem, Preference::Random, 0, deadline.clone());
    move |id| {
        let least = problem.partitions[id].wanted as usize;
        let is_placed =
            placer.place(id, Request { least, attempts: tuning::QUICK_ATTEMPTS, ..Request::within(Room::Any) });
        placer.state.roll_back(0);
        placer.commit();
        is_placed
    }
}

/// How far `values` are above the `ceilings` on moves, in tenths of the cost of an ordinary move.
fn overspent(values: &Values, ceilings: &Values) -> u64 {
    let above = |objective: Objective| values[objective].saturating_sub(ceilings[objective]);
    above(Objective::MoveCost) + above(Objective::Moves) * Objective::MoveCost.scale()
}

/// What a heuristic is asked for.
struct Task {
    order: Vec<Objective>,
    ceilings: Values,
    deadline: Deadline,
}

impl Task {
    fn new(problem: &Problem, options: &Options, deadline: Deadline) -> Self {
        let ceilings = open_ceilings(problem, options.max_move_cost);
        Self { order: Objective::order(problem, &options.minimize), ceilings, deadline }
    }

    fn is_over(&self) -> bool {
        self.deadline.is_past()
    }

    /// The first objective that the user chose.
    fn goal(&self) -> Objective {
        let implied = [Objective::Unplaced, Objective::Reserve, Objective::VeryHighMoves];
        self.order.iter().copied().find(|objective| !implied.contains(objective)).unwrap_or(Objective::MoveCost)
    }

    /// Whether staying within the normal limits ranks above the goal.
    fn spares_reserve(&self) -> bool {
        self.order.iter().take_while(|&&objective| objective != self.goal()).any(|&first| first == Objective::Reserve)
    }
}
