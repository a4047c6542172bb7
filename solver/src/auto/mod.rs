//! The tuned path: local search and lower bounds side by side, until they meet.

mod counting;
mod covering;
mod demand;
mod flow;
mod frame;
mod levelling;
mod limits;
mod patterns;
mod prover;
mod regions;
mod search;
mod shape;
mod spread;

use std::num::NonZeroUsize;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use quorate_models::{Objective, Values};

use counting::Counter;
pub(crate) use flow::Network;
use frame::Frame;
pub(crate) use frame::WIDE;
use limits::Limits;
pub(crate) use patterns::{grow_tree, prove_knapsack};
use prover::Prover;
pub(crate) use regions::Appraiser;
pub(crate) use search::tidy;
use search::{Prices, Searcher, State, Suggestion, Survey};

use crate::board::Board;

/// The most replicas that all searchers together hold, unless one alone holds more.
const SEARCHED_REPLICAS: usize = 1_000_000;

/// What every worker reads.
struct Context<'a> {
    board: &'a Board<'a>,
    frame: &'a Frame<'a>,
    survey: Survey,
    /// Each partition placed legally on its own, capacities aside.
    start: State<'a>,
    /// The replicas that the domain rules alone leave unplaced.
    least_unplaced: u64,
    prices: Prices,
    /// Every move cost is a multiple of this.
    cost_grain: u64,
    zones: patterns::Zones,
    threads: usize,
    counter: Mutex<Counter>,
    /// The prover's latest word to the search.
    suggestion: Mutex<Option<Suggestion>>,
}

pub(crate) fn solve(board: &Board) {
    if board.is_over() {
        return;
    }
    let frame = Frame::new(board.problem, &board.order);
    let Some(context) = Context::new(board, &frame) else { return };
    // The search begins differently if not everything can fit.

    for objective in [Objective::Unplaced, Objective::Reserve] {
        context.count(objective, &context.hopeful_ceilings(objective));
    }
    // Each searcher has its own copy of the layout. Threads beyond them only help with pricing.
    let searchers = (SEARCHED_REPLICAS / context.start.slots.len().max(1)).max(1);
    let side_by_side = |pool: &rayon::ThreadPool| {
        pool.broadcast(|thread| {
            let _guard = AbortOnPanic(board);
            match thread.index() {
                0 => context.prove_and_search(false),
                index if index <= searchers => context.search(index as u64),
                _ => {}
            }
        });
    };
    if context.threads == 1 || crate::with_pool(context.threads, side_by_side).is_none() {
        context.prove_and_search(true);
    }
}

/// A panic in one thread would otherwise show only once the others have run to the time limit.
struct AbortOnPanic<'a>(&'a Board<'a>);

impl Drop for AbortOnPanic<'_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.0.abort();
        }
    }
}

impl<'a> Context<'a> {
    fn new(board: &'a Board<'a>, frame: &'a Frame<'a>) -> Option<Self> {
        let problem = board.problem;
        let mut ceilings = board.open_ceilings();
        ceilings[Objective::Reserve] = 0;
        let mut start = State::new(board, frame);
        let prices = Prices::new(problem);
        start.set_limits(&Limits::implied(frame, &ceilings));
        start.reset_weights(prices.cheap_move);
        let survey = start.survey()?;
        start.work = 0;
        let least_unplaced = problem
            .partitions
            .iter()
            .zip(&survey.alone)
            .map(|(partition, alone)| u64::from(partition.wanted - alone.count))
            .sum();
        board.prove(Objective::Unplaced, &board.open_ceilings(), least_unplaced);
        let swaps = problem.partitions.iter().any(|partition| partition.primary.is_some());
        let costs = problem.partitions.iter().map(|partition| partition.move_cost.0);
        let cost_grain =
            costs.chain([problem.cluster_move_cost.0, u64::from(swaps) * problem.swap_cost.0]).fold(0, gcd).max(1);
        let threads =
            board.options.threads.or_else(|| std::thread::available_parallelism().ok()).map_or(1, NonZeroUsize::get);
        Some(Self {
            board,
            frame,
            survey,
            start,
            least_unplaced,
            prices,
            cost_grain,
            zones: patterns::Zones::new(problem),
            threads,
            counter: Mutex::default(),
            suggestion: Mutex::default(),
        })
    }

    fn search(&self, helper: u64) {
        if self.survey.is_placed {
            let mut searcher = Searcher::new(self, self.board.options.seed.wrapping_add(helper));
            let (born, mut lent) = (Instant::now(), Duration::ZERO);
            while !self.board.is_over() {
                searcher.step();
                // Lends the thread to the prover's pricing, for up to half of the time.
                let started = Instant::now();
                if lent < born.elapsed() / 2 && rayon::yield_now() == Some(rayon::Yield::Executed) {
                    lent += started.elapsed();
                }
            }
            searcher.publish();
        }
    }

    /// Proves, and searches whenever there is nothing to prove. If `shares`, the two get equal work.
    fn prove_and_search(&self, shares: bool) {
        let mut prover = Prover::new(self);
        let mut searcher = None;
        while !self.board.is_over() {
            let searched = searcher.as_ref().map_or(0, Searcher::work);
            let may_search = self.survey.is_placed || self.board.best().is_some();
            let is_searchers_turn = may_search && shares && searched < prover.work();
            if is_searchers_turn || !prover.step(if shares { searched } else { 2 * searched + prover.work() / 2 }) {
                if !may_search {
                    return;
                }
                searcher.get_or_insert_with(|| Searcher::new(self, self.board.options.seed)).step();
            }
        }
        searcher.iter_mut().for_each(Searcher::publish);
        if self.board.options.certify {
            prover.certify();
        }
    }

    /// Posts the bound that counting gives, unless that is done. Returns whether it was not.
    fn count(&self, objective: Objective, ceilings: &Values) -> bool {
        self.counter.lock().unwrap_or_else(PoisonError::into_inner).count(self, objective, ceilings)
    }

    fn suggest(&self, suggestion: Suggestion) {
        *self.suggestion.lock().unwrap_or_else(PoisonError::into_inner) = Some(suggestion);
    }

    fn take_suggestion(&self) -> Option<Suggestion> {
        self.suggestion.lock().unwrap_or_else(PoisonError::into_inner).take()
    }

    /// How many replicas a layout within `ceilings` may leave out beyond what the domain rules force.
    fn slack(&self, ceilings: &Values) -> u64 {
        ceilings[Objective::Unplaced].saturating_sub(self.least_unplaced)
    }

    /// The ceilings on `unplaced` and `reserve`, where they come before `objective`, if they meet their bounds.
    fn hopeful_ceilings(&self, objective: Objective) -> Values {
        let mut ceilings = self.board.open_ceilings();
        let is_early = |earlier: &&Objective| {
            **earlier != objective && matches!(earlier, Objective::Unplaced | Objective::Reserve)
        };
        for &earlier in self.board.order.iter().take_while(is_early) {
            ceilings[earlier] = self.board.bound(earlier, &ceilings);
        }
        ceilings
    }

    /// Whether node patterns and their rows say all that a layout within `ceilings` must keep.
    fn is_decomposable(&self, ceilings: &Values) -> bool {
        let problem = self.frame.problem;
        self.slack(ceilings) == 0
            && matches!(ceilings[Objective::Reserve], 0 | u64::MAX)
            && matches!(ceilings[Objective::VeryHighMoves], 0 | u64::MAX)
            && [Objective::Nodes, Objective::Imbalance].iter().all(|&objective| ceilings[objective] == u64::MAX)
            && problem
                .services
                .iter()
                .all(|service| service.affinity.is_none() && service.groups.is_empty() && !service.multiple_per_node)
    }

    /// The values of `objective` are multiples of this.
    fn grain(&self, objective: Objective) -> f64 {
        if objective == Objective::MoveCost { self.cost_grain as f64 } else { 1.0 }
    }

    /// Puts a bound on the board; one that no layout within the ceilings can meet refutes them.
    fn post(&self, objective: Objective, ceilings: &Values, bound: u64) {
        if bound > ceilings[objective] || bound == Board::IMPOSSIBLE {
            self.board.refute(ceilings);
        } else {
            self.board.prove(objective, ceilings, bound);
        }
    }
}

fn gcd(a: u64, b: u64) -> u64 {
    if b == 0 { a } else { gcd(b, a % b) }
}

/// The least number from `low` to `high` that passes `test`, given that all above it do; `high` if none does.
pub(crate) fn least(mut low: u64, mut high: u64, mut test: impl FnMut(u64) -> bool) -> u64 {
    while low < high {
        let middle = low + (high - low) / 2;
        if test(middle) { high = middle } else { low = middle + 1 }
    }
    low
}
