//! The tree of branch and price, with the prices of each branch, before any knapsack is proved.

use std::sync::Arc;

use quorate_models::Objective;
use quorate_proof::{BranchVariable, Case, Row, Test};

use crate::dense::pattern::RowKind;

#[derive(Default)]
pub(crate) struct PricedBranch {
    /// What its prices proved in the search, to the nearest double.
    pub(crate) bound: f64,
    /// The price of each row, which is at least 0 and in the units of a [`Case`].
    prices: Arc<[i64]>,
    /// The question, and the branches for no and yes.
    split: Option<(BranchVariable, [usize; 2])>,
}

pub(crate) struct Draft {
    pub(crate) objective: Objective,
    pub(crate) zones: Vec<u8>,
    rows: Vec<RowKind>,
    /// The root is first.
    branches: Vec<PricedBranch>,
}

/// A step of a tree's top part, in the order of a certificate.
pub(crate) enum Cut<'a> {
    Ask(BranchVariable),
    /// The prices for a case, and the answers that lead there.
    Case(&'a PricedBranch, Vec<(BranchVariable, bool)>),
}

impl Draft {
    pub(crate) fn new(objective: Objective, zones: Vec<u8>, rows: Vec<RowKind>) -> Self {
        Self { objective, zones, rows, branches: vec![PricedBranch::default()] }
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
            let next = self.branches.len();
            if self.branches[at].split.is_none() {
                self.branches.extend([PricedBranch::default(), PricedBranch::default()]);
            }
            at = self.branches[at].split.get_or_insert((question, [next, next + 1])).1[usize::from(answer)];
        }
        (self.branches[at].bound, self.branches[at].prices) = (bound, prices);
    }

    /// Visits the smallest top part whose cases are all above `floor`, as far as the tree has one.
    /// Each comes with its question or its prices, and with the answers that lead there.
    fn walk<'a>(
        &'a self,
        floor: f64,
        mut visit: impl FnMut(Result<&'a PricedBranch, BranchVariable>, &[(BranchVariable, bool)]),
    ) {
        let (mut waiting, mut answers) = (vec![(0, &self.branches[0], 0, None)], Vec::new());
        while let Some((at, inherited, depth, answer)) = waiting.pop() {
            answers.truncate(depth);
            answers.extend(answer);
            let own: &PricedBranch = &self.branches[at];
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
    pub(crate) fn measure(&self, floor: f64) -> (usize, f64) {
        let (mut cases, mut least) = (0, f64::INFINITY);
        self.walk(floor, |step, _| {
            step.into_iter().for_each(|branch| (cases, least) = (cases + 1, least.min(branch.bound)))
        });
        (cases, least)
    }

    /// The top part that gets above `floor`, with the rows that it needs.
    pub(crate) fn cut(&self, floor: f64) -> (Numbering<'_>, Vec<Cut<'_>>) {
        let mut is_needed: Vec<bool> =
            self.rows.iter().map(|row| matches!(row, RowKind::Count(_, Row::Arrivals(..)))).collect();
        self.walk(floor, |step, _| {
            let prices = step.map_or(&[][..], |branch| &branch.prices);
            is_needed.iter_mut().zip(prices).for_each(|(is_needed, &price)| *is_needed |= price > 0);
        });
        let kept = (0..self.rows.len()).filter(|&row| is_needed[row] && matches!(self.rows[row], RowKind::Count(..)));
        let (numbering, mut steps) = (Numbering { rows: &self.rows, kept: kept.collect() }, Vec::new());
        self.walk(floor, |step, answers| {
            let renumbered = answers.iter().map(|&(question, answer)| (numbering.question(question), answer));
            steps.push(match step {
                Ok(branch) => Cut::Case(branch, renumbered.collect()),
                Err(question) => Cut::Ask(numbering.question(question)),
            });
        });
        (numbering, steps)
    }
}

/// Which of the relaxation's rows a certificate has.
pub(crate) struct Numbering<'a> {
    rows: &'a [RowKind],
    kept: Vec<usize>,
}

impl Numbering<'_> {
    pub(crate) fn rows(&self) -> Vec<(u32, Row)> {
        let count =
            |&row: &usize| if let RowKind::Count(id, rule) = self.rows[row] { Some((id.0, rule)) } else { None };
        self.kept.iter().filter_map(count).collect()
    }

    fn question(&self, question: BranchVariable) -> BranchVariable {
        let Test::Arrives(row) = question.test else { return question };
        BranchVariable {
            test: Test::Arrives(self.kept.partition_point(|&kept| kept < row as usize) as u32),
            ..question
        }
    }

    /// The prices of `branch` as a case, with no knapsack proved yet.
    pub(crate) fn case(&self, branch: &PricedBranch, metrics: usize) -> Case {
        let prices = self.kept.iter().map_while(|&row| Some(branch.prices.get(row)?.unsigned_abs())).collect();
        let mut zone_prices = Vec::new();
        for (row, &price) in self.rows.iter().zip(branch.prices.iter()).filter(|&(_, &price)| price > 0) {
            let &RowKind::Zone(zone, metric) = row else { continue };
            let index = usize::from(zone) * metrics + metric.index();
            zone_prices.resize(zone_prices.len().max(index + 1), 0);
            zone_prices[index] = price.unsigned_abs();
        }
        Case { prices, zone_prices, knapsacks: Vec::new() }
    }
}
