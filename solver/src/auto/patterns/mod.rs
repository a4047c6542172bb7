//! Branch and price over node patterns: the bound on the cost of moves.
//!
//! The branches that are open, or that had to be given up, cover every legal layout that is
//! cheaper than the incumbent. So the least of their bounds is a bound on the whole.

mod decision;
mod knapsack;
mod master;
mod pricing;
mod relaxation;
mod zones;

use std::collections::BinaryHeap;
use std::sync::Arc;

use quorate_models::{Objective, Values};
use rustc_hash::FxHashMap;

use decision::{Decision, Question, Test};
use knapsack::Goal;
use master::Master;
use pricing::{Pricer, Tariff};
use rayon::prelude::*;
use relaxation::Relaxation;
pub(super) use relaxation::{Change, Fate};
pub(super) use zones::Zones;

use super::Context;
use super::search::Searcher;

#[derive(Clone, Default)]
struct Branch {
    bound: f64,
    decisions: Vec<Decision>,
    centres: Option<Arc<[f32]>>,
}

impl PartialEq for Branch {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}
impl Eq for Branch {}
impl PartialOrd for Branch {
    fn partial_cmp(&self, other: &Self) -> Option<std::cmp::Ordering> {
        Some(self.cmp(other))
    }
}
impl Ord for Branch {
    fn cmp(&self, other: &Self) -> std::cmp::Ordering {
        other.bound.total_cmp(&self.bound)
    }
}

pub(super) struct Tree<'a> {
    pub(super) ceilings: Values,
    relaxation: Relaxation<'a>,
    master: Master,

    follower: Searcher<'a>,
    current: Option<Branch>,
    /// The current branch's decisions, by block.
    decisions: Vec<Vec<Decision>>,
    rounds: u32,
    open: BinaryHeap<Branch>,
    /// The least bound of any branch that could be neither closed nor split.
    abandoned: f64,
    /// No layout costs more.
    dearest: f64,
    rng: fastrand::Rng,
    pricing_work: u64,
    nodes: u64,
    total_rounds: u64,
    plunge: u32,
 follows: u32,
 follow_share: f64,
    best_prices: Vec<f64>,
    best_bound: f64,
    routes_left: usize,
}

impl<'a> Tree<'a> {
    pub(super) fn new(context: &'a Context<'a>, objective: Objective, ceilings: &Values) -> Self {
        let problem = context.frame.problem;
        let relaxation = Relaxation::new(context, objective, ceilings);
        let dearest = |partition: &quorate_models::Partition| {
            partition.running.len() as u64 * (partition.move_cost.0 + problem.cluster_move_cost.0).max(1)
                + problem.swap_cost.0
        };
        Self {
            ceilings: *ceilings,
            master: Master::new(&relaxation),

            follower: Searcher::new(context, context.board.options.seed ^ 0x5eed),
            current: Some(Branch::default()),
            decisions: vec![Vec::new(); relaxation.blocks.len()],
            rounds: 0,
            open: BinaryHeap::new(),
            abandoned: f64::INFINITY,
            dearest: problem.partitions.iter().map(dearest).sum::<u64>().min(ceilings[objective]) as f64,
            rng: fastrand::Rng::with_seed(context.board.options.seed),
            pricing_work: 0,
            nodes: 0,
            total_rounds: 0,
            plunge: 0, follows: 0, follow_share: 1.0,
            best_prices: Vec::new(),
            best_bound: f64::NEG_INFINITY,
            routes_left: (tune!("RL", 20000.0) as usize / problem.nodes.len().max(1)).max(8),
            relaxation,
        }
    }

    pub(super) fn objective(&self) -> Objective {
        self.relaxation.objective
    }

    pub(super) fn work(&self) -> u64 {
        self.pricing_work + self.master.work + self.follower.work()
    }

    pub(super) fn is_finished(&self) -> bool {
        self.current.is_none()
    }

    /// The least value that a layout within the ceilings is not yet known to reach.
    fn cutoff(&self) -> f64 {
        let is_within =
            |values: &Values| Objective::ALL.into_iter().all(|objective| values[objective] <= self.ceilings[objective]);
        let values = self.relaxation.context.board.best().map(|best| best.report.values).filter(is_within);
        values.map_or(self.dearest + 1.0, |values| values[self.objective()] as f64)
    }

    /// The least value that a layout with this bound can have.
    fn rounded(&self, bound: f64) -> f64 {
        let grain = self.relaxation.context.grain(self.objective());
        (bound / grain).ceil() * grain
    }

    /// One round of pricing and repricing in the current branch.
    pub(super) fn step(&mut self) {
        let Some(mut branch) = self.current.take() else { return };
        let cutoff = self.cutoff();
        let is_root = branch.decisions.is_empty();
        let explores =
            self.rounds % tune!("GP", 1.0) as u32 != 0 && self.master.pools.iter().all(|pool| !pool.is_empty());
        let bound = if explores {
            self.explore();
            0.0
        } else {
            self.price((cutoff - branch.bound).min(0.1 * branch.bound))
        };
        branch.bound = branch.bound.max(bound);
        self.rounds += 1;
        self.total_rounds += 1;
        if self.rounded(branch.bound) >= cutoff {
            self.enter_best_branch();
            return self.report();
        }
        if self.master.pools.iter().any(Vec::is_empty) {
            self.current = Some(branch);
            return;
        }
        for _ in 0..tune!("INN", 2.0) as usize {
            let first = self.master.sweep();
            for _ in 0..tune!("SW", 15.0) as usize {
                if self.master.sweep() <= first * tune!("SR", 0.1) {
                    break;
                }
            }
            self.master.recentre(&self.relaxation);
        }
        self.master.forget();
        let (estimate, overrun) = self.master.estimate();
        let gap = cutoff - branch.bound;
        let precision = if is_root { tune!("RPR", 0.05) } else { tune!("NPR", 0.3) };
        let is_converged = estimate - branch.bound <= precision * gap
            && overrun < tune!("OVR", 0.15)
            && self.rounded(estimate) < cutoff;
        let is_settled =
            is_converged || self.rounds > if is_root { tune!("RMAX", 300.0) } else { tune!("NMAX", 30.0) } as u32;
        if tune!("LOG", 0.0) > 1.0
            || (tune!("LOG", 0.0) > 0.0
                && (is_root && self.total_rounds % 10 == 1 || !is_root && self.total_rounds % 500 == 0))
        {
            eprintln!(
                "{:.3}s r{} n{} open {} d{} L {bound:.2} best {:.2} est {estimate:.2} over {overrun:.2} cut {cutoff} rows {} routed {} pats {} work p{} m{} f{}",
                self.relaxation.context.board.options.time_limit.as_secs_f64()
                    - self.relaxation.context.board.time_left().as_secs_f64(),
                self.total_rounds,
                self.nodes,
                self.open.len(),
                branch.decisions.len(),
                branch.bound,
                self.relaxation.rows.len(),
                self.relaxation.joints.iter().filter(|j| j.is_routed).count(),
                self.master.pools.iter().map(Vec::len).sum::<usize>(),
                self.pricing_work / 100000,
                self.master.work / 100000,
                self.follower.work() / 100000
            );
        }
        let question = is_settled.then(|| self.most_doubtful()).flatten();
        if is_settled {
            self.routes_left = self.routes_left.max(8);
        }
        let is_leaf = is_settled && question.is_none();
        let may_follow =
            (self.follower.work() as f64) < self.follow_share * (self.pricing_work + self.master.work) as f64;
        let has_grown = (is_leaf
            || (is_root && (is_settled || self.rounds % 2 == 1 && (may_follow || self.routes_left > 0)))
            || (is_settled && may_follow))
            && self.follow(is_leaf || may_follow, is_leaf);
        match question {
            _ if has_grown && (is_root || is_leaf) => {
                self.rounds = self.rounds.min(tune!("RMAX", 300.0) as u32 / 2);
                self.current = Some(branch);
            }
            Some(decision) => self.split(branch, decision),
            None if is_leaf && self.rounds > 200 + 200 * u32::from(is_root) => {
                self.abandoned = self.abandoned.min(branch.bound);
                self.enter_best_branch();
            }
            None => self.current = Some(branch),
        }
        self.report();
    }

    /// Prices the blocks in turns, with little effort, and lets the prices react after each turn.
    fn explore(&mut self) {
        let turns = tune!("GT", 4.0) as usize;
        for turn in 0..turns {
            let tariff = Tariff::new(&self.relaxation, self.master.prices().collect());
            let blocks: Vec<usize> = (turn..self.decisions.len()).step_by(turns).collect();
            self.quote(&tariff, &blocks, tune!("GTOL", 0.05), tune!("GE", 3000.0) as u64);
            for _ in 0..tune!("GS", 2.0) as usize {
                blocks.iter().for_each(|&block| _ = self.master.improve(block));
            }
            self.master.sweep();
        }
    }

    /// Prices `blocks`, keeps their new patterns, and returns the bound of each.
    fn quote(&mut self, tariff: &Tariff, blocks: &[usize], tolerance: f64, effort: u64) -> Vec<f64> {
        let Self { relaxation, master, decisions, .. } = &*self;
        let quote = |pricer: &mut Pricer, &block: &usize| {
            let below = master.cheapest(block, &tariff.prices);
            let effort =
                if relaxation.context.board.is_over() { 0 } else { effort << (4 * u32::from(below.is_infinite())) };
            pricer.quote(relaxation, tariff, block, &decisions[block], Goal { below, tolerance, effort })
        };
        let quotes: Vec<_> = match rayon::current_thread_index().filter(|_| relaxation.context.threads > 1) {
            Some(_) => {
                blocks.par_iter().with_max_len(blocks.len().div_ceil(32)).map_init(Pricer::default, quote).collect()
            }
            None => {
                let mut pricer = Pricer::default();
                blocks.iter().map(|block| quote(&mut pricer, block)).collect()
            }
        };
        if tune!("LOG", 0.0) > 1.0 {
            eprint!(
                "[slack {:.1} items {}] ",
                quotes.iter().map(|q| q.best - q.bound).sum::<f64>(),
                quotes.iter().map(|q| q.items).sum::<usize>()
            );
        }
        let keep = |(quote, &block): (pricing::Quote, &usize)| {
            self.pricing_work += quote.work;
            quote.pattern.into_iter().for_each(|changes| self.master.add(&mut self.relaxation, block, changes));
            quote.bound
        };
        quotes.into_iter().zip(blocks).map(keep).collect()
    }

    /// Prices every block at one set of prices, and returns the bound that this proves.
    fn price(&mut self, gap: f64) -> f64 {
        const RESOLUTION: f64 = (1 << 16) as f64;
        let pull = if self.rounds == 0 { 0.0 } else { tune!("SM", 0.3) };
        let anchors = self.best_prices.iter().copied().chain(std::iter::repeat(0.0));
        let prices = self
            .master
            .prices()
            .zip(anchors)
            .map(|(price, anchor)| ((price + pull * (anchor - price)) * RESOLUTION).round() / RESOLUTION)
            .collect();
        let tariff = Tariff::new(&self.relaxation, prices);
        let mut terms: Vec<f64> =
            self.relaxation.rows.iter().zip(&tariff.prices).map(|(row, price)| -price * row.room).collect();
        let nodes = self.relaxation.context.frame.problem.nodes.len() as f64;
        let tolerance = (tune!("TOL", 0.02) * gap / nodes).max(1e-4);
        let blocks: Vec<usize> = (0..self.decisions.len()).collect();
        terms.extend(self.quote(&tariff, &blocks, tolerance, tune!("KE", 5000.0) as u64 * u64::from(4 + self.rounds)));
        let bound: f64 = terms.iter().sum();
        if self.rounds == 0 || bound > self.best_bound {
            (self.best_bound, self.best_prices) = (bound, tariff.prices);
        }
        if bound.is_infinite() { bound } else { bound - 1e-11 * terms.iter().map(|term| term.abs()).sum::<f64>() }
    }

    /// Rounds the mix to a layout. Returns whether that showed the relaxation to need more rows.
    fn follow(&mut self, finishes: bool, is_leaf: bool) -> bool {
        let mut changes = self.master.round(&mut self.rng);
        let mut troubled = self.follower.follow(&self.ceilings, &mut changes);
        troubled.retain(|&partition| !self.relaxation.joints[partition].is_routed);
        if troubled.len() > self.routes_left.max(tune!("ZT", 50.0) as usize)
            && self.nodes == 0
            && self.relaxation.pool_zones()
        {
            self.master.clear();
            self.master.reroute(&self.relaxation);
            self.routes_left = 0;
            return true;
        }
        if is_leaf && self.rounds > 10 {
            troubled.extend(
                changes
                    .iter()
                    .filter(|change| matches!(change.fate, Fate::Leave { .. }))
                    .map(|change| change.partition),
            );
            troubled.extend(&self.relaxation.unsettled);
        }
        if finishes && self.total_rounds as f64 > tune!("FA", 0.0) {
            self.follows += 1;
            let patience = (self.follows.ilog2() + self.follows.min(3) - 1).min(self.rng.u32(3..7));
            let patience = if tune!("PP", 0.0) > 0.0 { tune!("PP", 0.0) as u32 } else { patience };
 self.follow_share = if self.follower.finish_following(5_000 + tune!("FE", 500.0) as u64 * changes.len() as u64, patience) { 2.0 } else { tune!("FS", 0.3) };
        }
        let most = if is_leaf { usize::MAX } else { self.routes_left };
        let routed = troubled.into_iter().filter(|&partition| self.relaxation.route(partition)).take(most).count();
        self.routes_left = self.routes_left.saturating_sub(routed);
        if routed > 0 {
            self.master.reroute(&self.relaxation);
        }
        routed > 0
    }

    /// The question on which the mix is most usefully undecided, with the answer that it leans to.
    fn most_doubtful(&self) -> Option<Decision> {
        let (relaxation, frame) = (&self.relaxation, self.relaxation.context.frame);
        let mut best: Option<(f64, Decision)> = None;
        for (block, pool) in self.master.pools.iter().enumerate().filter(|(_, pool)| pool.len() > 1) {
            let mut differing: FxHashMap<Question, f64> = FxHashMap::default();
            for pattern in pool.iter().filter(|pattern| pattern.weight > 0.0) {
                for &Change { partition, node, origin, fate, .. } in &pattern.changes {
                    let today = origin.map(|origin| relaxation.today(partition, origin));
                    let arrives = if let Fate::Arrive(class) = fate { Some(Test::Arrives(class)) } else { None };
                    for test in [Test::Stays, Test::Leads, Test::Drops].into_iter().chain(arrives) {
                        if test.holds(fate) != today.is_some_and(|today| test.holds(today)) {
                            *differing.entry(Question { block, partition, node, origin, test }).or_default() +=
                                pattern.weight;
                        }
                    }
                }
            }
            for (question, share) in differing.into_iter().filter(|&(_, share)| share.min(1.0 - share) > 0.02) {
                let partition = &frame.problem.partitions[question.partition];
                let loads = partition.loads(question.origin);
                let stake = match question.test {
                    Test::Stays | Test::Drops => {
                        frame.size(loads.secondary).powf(tune!("BS", 1.0))
                            * (1.0 + partition.move_cost.0 as f64 / relaxation.context.prices.cheap_move)
                                .powf(tune!("BC", 1.0))
                    }
                    Test::Leads => tune!("BL", 0.5) * (frame.size(loads.primary) - frame.size(loads.secondary)).abs(),
                    Test::Arrives(class) => tune!("BA", 0.1) * frame.size(class.load),
                };
                let score = (stake + 1e-6) * share.min(1.0 - share);
                if best.is_none_or(|(most, _)| score > most) {
                    best = Some((
                        score,
                        Decision { question, answer: question.answer(relaxation, &[]) != (share > tune!("BD", 0.4)) },
                    ));
                }
            }
        }
        best.map(|(_, decision)| decision)
    }

    fn split(&mut self, mut branch: Branch, decision: Decision) {
        let mut other = Branch { centres: Some(self.master.centres().into()), ..branch.clone() };
        other.decisions.push(Decision { answer: !decision.answer, ..decision });
        self.open.push(other);
        branch.decisions.push(decision);
        let least = self.open.peek().map_or(branch.bound, |open| open.bound);
        let is_diving = self.plunge % tune!("DIV", 20.0) as u32 == 0;
        if !is_diving && branch.bound > least + tune!("PLG", 0.3) * (self.cutoff() - least) {
            branch.centres = Some(self.master.centres().into());
            self.open.push(branch);
            return self.enter_best_branch();
        }
        branch.centres = None;
        self.enter(branch);
    }

    fn enter_best_branch(&mut self) {
        self.plunge += 1;
        let cutoff = self.cutoff();
        match self.open.pop().filter(|branch| self.rounded(branch.bound) < cutoff) {
            Some(branch) => self.enter(branch),
            None => self.open.clear(),
        }
    }

    fn enter(&mut self, branch: Branch) {
        self.decisions.iter_mut().for_each(Vec::clear);
        branch.decisions.iter().for_each(|&decision| self.decisions[decision.question.block].push(decision));
        self.master.restrict(&self.relaxation, &self.decisions, branch.centres.as_deref());
        for _ in 0..tune!("WS", 10.0) as usize {
            self.master.sweep();
        }
        (self.current, self.rounds) = (Some(branch), 0);
        self.nodes += 1;
    }

    fn report(&self) {
        let least =
            self.current.iter().chain(self.open.peek()).map(|branch| branch.bound).fold(self.abandoned, f64::min);
        let bound = self.rounded(least).min(self.cutoff());
        let bound = if bound > self.dearest { crate::Board::IMPOSSIBLE } else { bound as u64 };
        self.relaxation.context.post(self.objective(), &self.ceilings, bound);
    }
}
