//! Chooses the question to branch on.
//!
//! A question is worth the product of what its two answers add to the bound. That is guessed from
//! what is at stake, and then from what the same question gave elsewhere in the tree.

use rustc_hash::FxHashMap;

use super::decision::{Decision, Question, Test};
use super::master::{Master, Pattern};
use super::relaxation::{Change, Relaxation, ReplicaDecision};

/// A share of the mix below this is noise.
const NEGLIGIBLE: f64 = 0.02;
/// A change with more of the mix than this is tried first.
const LEANING: f64 = 0.4;

/// A decision, with what is needed to learn from it.
#[derive(Clone, Copy)]
pub(super) struct Split {
    pub(super) decision: Decision,
    /// The share of the mix that it rules out.
    distance: f64,
    stake: f64,
    /// The relaxation's value before it.
    before: f64,
}

impl Split {
    pub(super) fn opposite(self) -> Self {
        Self {
            decision: Decision { answer: !self.decision.answer, ..self.decision },
            distance: 1.0 - self.distance,
            ..self
        }
    }
}

#[derive(Clone, Copy, Default)]
struct Mean {
    sum: f64,
    count: f64,
}

impl Mean {
    fn add(&mut self, value: f64) {
        *self = Self { sum: self.sum + value, count: self.count + 1.0 };
    }

    fn with_prior(self, prior: f64) -> f64 {
        (self.sum + prior) / (self.count + 1.0)
    }
}

/// Gains in the bound, for each unit of distance.
#[derive(Default)]
pub(super) struct PseudoCosts {
    by_decision: FxHashMap<Decision, Mean>,
    /// For each unit of stake too.
    by_kind: FxHashMap<(std::mem::Discriminant<Test>, bool), Mean>,
}

impl PseudoCosts {
    pub(super) fn learn(&mut self, split: Split, after: f64) {
        let gain = (after - split.before).max(0.0) / split.distance.max(0.1);
        self.by_decision.entry(split.decision).or_default().add(gain);
        self.by_kind.entry(kind(split.decision)).or_default().add(gain / split.stake);
    }

    fn expected_gain(&self, split: Split) -> f64 {
        let rate = self.by_kind.get(&kind(split.decision)).copied().unwrap_or_default().with_prior(1.0);
        split.distance
            * self.by_decision.get(&split.decision).copied().unwrap_or_default().with_prior(rate * split.stake)
    }

    /// The best question on which the mix, of this `value`, is undecided, with the answer that it leans to.
    pub(super) fn choose(&self, relaxation: &Relaxation, master: &Master, value: f64) -> Option<Split> {
        let splits = master.pools.iter().enumerate().filter(|(_, pool)| pool.len() > 1).flat_map(|(block, pool)| {
            let doubtful = departures(relaxation, block, pool)
                .into_iter()
                .filter(|&(_, share)| share.min(1.0 - share) > NEGLIGIBLE);
            doubtful.map(|(question, share)| {
                let decision = Decision { question, answer: !question.answer(relaxation, &[]) };
                let split =
                    Split { decision, distance: 1.0 - share, stake: stake(relaxation, question), before: value };
                if share > LEANING { split } else { split.opposite() }
            })
        });
        let worth = |split: Split| (self.expected_gain(split) + 1e-6) * (self.expected_gain(split.opposite()) + 1e-6);
        splits.map(|split| (worth(split), split)).max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, split)| split)
    }
}

fn kind(decision: Decision) -> (std::mem::Discriminant<Test>, bool) {
    (std::mem::discriminant(&decision.question.test), decision.answer)
}

/// For each question, the share of a block's mix that answers it otherwise than today.
fn departures(relaxation: &Relaxation, block: usize, pool: &[Pattern]) -> FxHashMap<Question, f64> {
    let mut shares = FxHashMap::default();
    for pattern in pool.iter().filter(|pattern| pattern.weight > 0.0) {
        for &Change { partition, node, origin, fate, .. } in &pattern.changes {
            let today = origin.map(|origin| relaxation.today(partition, origin));
            let arrives = if let ReplicaDecision::Arrive(class) = fate { Some(Test::Arrives(class)) } else { None };
            for test in [Test::Stays, Test::Leads, Test::Drops].into_iter().chain(arrives) {
                if test.holds(fate) != today.is_some_and(|today| test.holds(today)) {
                    *shares.entry(Question { block, partition, node, origin, test }).or_default() += pattern.weight;
                }
            }
        }
    }
    shares
}

/// Large and costly replicas come first; roles and destinations matter less than who leaves.
fn stake(relaxation: &Relaxation, question: Question) -> f64 {
    let (dense, partition) =
        (relaxation.context.dense, &relaxation.context.dense.problem.partitions[question.partition]);
    let loads = partition.loads(question.origin);
    let stake = match question.test {
        Test::Stays | Test::Drops => {
            dense.size(loads.secondary) * (1.0 + partition.move_cost.0 as f64 / relaxation.context.prices.cheap_move)
        }
        Test::Leads => 0.5 * (dense.size(loads.primary) - dense.size(loads.secondary)).abs(),
        Test::Arrives(class) => 0.1 * dense.size(class.load),
    };
    stake + 1e-3
}
