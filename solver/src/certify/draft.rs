//! The prover's tree, with the prices of each branch, before any knapsack is proved.

use std::sync::Arc;

use quorate_models::{MetricId, Objective};
use quorate_proof::{BranchVariable, Case, Row, Test};

/// What one of the prover's prices is for.
#[derive(Clone, Copy)]
pub(crate) enum Line {
    /// A row of a partition.
    Row(u32, Row),
    /// The load in a zone.
    Zone { zone: u8, metric: MetricId },
}

#[derive(Default)]
pub(super) struct Fork {
    /// What its prices proved in the search, to the nearest double.
    pub(super) bound: f64,
    /// The price of each line, which is at least 0 and in the units of a [`Case`].
    prices: Arc<[i64]>,
    /// The question, and the forks for no and yes.
    split: Option<(BranchVariable, [usize; 2])>,
}

pub(crate) struct Draft {
    pub(super) objective: Objective,
    pub(super) zones: Vec<u8>,
    lines: Vec<Line>,
    /// The root is first.
    forks: Vec<Fork>,
}

/// A step of a tree's top part, in the order of a certificate.
pub(super) enum Cut<'a> {
    Ask(BranchVariable),
    /// The prices for a case, and the answers that lead there.
    Case(&'a Fork, Vec<(BranchVariable, bool)>),
}

impl Draft {
    pub(crate) fn new(objective: Objective, zones: Vec<u8>, lines: Vec<Line>) -> Self {
        Self { objective, zones, lines, forks: vec![Fork::default()] }
    }

    /// Adds the branch at the end of `path`.
    pub(crate) fn insert(
        &mut self,
        path: impl Iterator<Item = (BranchVariable, bool)>,
        bound: f64,
        prices: Arc<[i64]>,
    ) {
        let mut at = 0;
        for (question, answer) in path {
            let next = self.forks.len();
            if self.forks[at].split.is_none() {
                self.forks.extend([Fork::default(), Fork::default()]);
            }
            at = self.forks[at].split.get_or_insert((question, [next, next + 1])).1[usize::from(answer)];
        }
        (self.forks[at].bound, self.forks[at].prices) = (bound, prices);
    }

    /// Visits the smallest top part whose cases are all above `floor`, as far as the tree has one.
    /// Each comes with its question or its prices, and with the answers that lead there.
    fn walk<'a>(
        &'a self,
        floor: f64,
        mut visit: impl FnMut(Result<&'a Fork, BranchVariable>, &[(BranchVariable, bool)]),
    ) {
        let (mut waiting, mut answers) = (vec![(0, &self.forks[0], 0, None)], Vec::new());
        while let Some((at, inherited, depth, answer)) = waiting.pop() {
            answers.truncate(depth);
            answers.extend(answer);
            let own: &Fork = &self.forks[at];
            let best = if own.bound >= inherited.bound { own } else { inherited };
            let Some((question, [no, yes])) = own.split.filter(|_| best.bound <= floor) else {
                visit(Ok(best), &answers);
                continue;
            };
            visit(Err(question), &answers);
            waiting
                .extend([(no, false), (yes, true)].map(|(at, yes)| (at, best, answers.len(), Some((question, yes)))));
        }
    }

    /// How many cases it takes to get above `floor`, and the least of their bounds.
    pub(super) fn measure(&self, floor: f64) -> (usize, f64) {
        let (mut cases, mut least) = (0, f64::INFINITY);
        self.walk(floor, |step, _| {
            step.into_iter().for_each(|fork| (cases, least) = (cases + 1, least.min(fork.bound)))
        });
        (cases, least)
    }

    /// The top part that gets above `floor`, with the rows that it needs.
    pub(super) fn cut(&self, floor: f64) -> (Numbering<'_>, Vec<Cut<'_>>) {
        let mut is_needed: Vec<bool> =
            self.lines.iter().map(|line| matches!(line, Line::Row(_, Row::Arrivals(..)))).collect();
        self.walk(floor, |step, _| {
            let prices = step.map_or(&[][..], |fork| &fork.prices);
            is_needed.iter_mut().zip(prices).for_each(|(is_needed, &price)| *is_needed |= price > 0);
        });
        let kept = (0..self.lines.len()).filter(|&line| is_needed[line] && matches!(self.lines[line], Line::Row(..)));
        let (numbering, mut steps) = (Numbering { lines: &self.lines, kept: kept.collect() }, Vec::new());
        self.walk(floor, |step, answers| {
            let renumbered = answers.iter().map(|&(question, answer)| (numbering.question(question), answer));
            steps.push(match step {
                Ok(fork) => Cut::Case(fork, renumbered.collect()),
                Err(question) => Cut::Ask(numbering.question(question)),
            });
        });
        (numbering, steps)
    }
}

/// Which of the prover's rows a certificate has.
pub(super) struct Numbering<'a> {
    lines: &'a [Line],
    kept: Vec<usize>,
}

impl Numbering<'_> {
    pub(super) fn rows(&self) -> Vec<(u32, Row)> {
        let row = |&line: &usize| if let Line::Row(id, row) = self.lines[line] { Some((id, row)) } else { None };
        self.kept.iter().filter_map(row).collect()
    }

    fn question(&self, question: BranchVariable) -> BranchVariable {
        let Test::Arrives(line) = question.test else { return question };
        BranchVariable {
            test: Test::Arrives(self.kept.partition_point(|&kept| kept < line as usize) as u32),
            ..question
        }
    }

    /// The prices of `fork` as a case, with no knapsack proved yet.
    pub(super) fn case(&self, fork: &Fork, metrics: usize) -> Case {
        let prices = self.kept.iter().map_while(|&line| Some(fork.prices.get(line)?.unsigned_abs())).collect();
        let mut zone_prices = Vec::new();
        for (line, &price) in self.lines.iter().zip(fork.prices.iter()).filter(|&(_, &price)| price > 0) {
            let &Line::Zone { zone, metric } = line else { continue };
            let index = usize::from(zone) * metrics + metric.index();
            zone_prices.resize(zone_prices.len().max(index + 1), 0);
            zone_prices[index] = price.unsigned_abs();
        }
        Case { prices, zone_prices, knapsacks: Vec::new() }
    }
}
