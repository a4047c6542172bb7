//! Finds the conflicts of a problem: those of partitions alone, then sums, then whatever else the solver proved.

use quorate_models::{Layout, PartitionId, Rule, Target};
use rustc_hash::FxHashMap;

use super::alone::classify;
use super::assumption::Assumption;
use super::conflict::Shortfall;
use super::counting::count_shortfalls;
use super::minimal_core::Refuted;
use super::oracle::Oracle;
use super::question::{Demand, Question, Subject};
use quorate_solver::engine::Answer;
use quorate_solver::engine::{Crowding, find_crowding, involved};

/// What is known of each partition taken alone.
pub(super) struct Diagnosis<'a> {
    subject: &'a Subject<'a>,
    /// By partition, a number of replicas that no layout exceeds; `None` if it has no legal placement.
    most: Vec<Option<u32>>,
}

impl<'a> Diagnosis<'a> {
    pub(super) fn new(subject: &'a Subject<'a>) -> Self {
        Self { subject, most: subject.problem.partitions.iter().map(|partition| Some(partition.wanted)).collect() }
    }

    /// The replicas that are proved to stay unplaced even on an otherwise empty cluster.
    pub(super) fn unplaced_alone(&self) -> u64 {
        let pairs = self.subject.problem.partitions.iter().zip(&self.most);
        pairs.map(|(partition, most)| u64::from(partition.wanted - most.unwrap_or(partition.wanted))).sum()
    }

    /// The partitions that cannot be placed in full even alone, or alone with their affinity parent.
    pub(super) fn try_alone(&mut self, oracle: &Oracle) -> Vec<Refuted> {
        let (classes, mut found) = (classify(self.subject, &oracle.deadline), Vec::new());
        for class in classes.iter().take_while(|_| !oracle.deadline.is_past()) {
            found.extend(self.try_one(oracle, class));
        }
        for class in classes.iter().take_while(|_| !oracle.deadline.is_past()) {
            found.extend(self.try_with_parent(oracle, class));
        }
        found
    }

    fn try_one(&mut self, oracle: &Oracle, class: &[PartitionId]) -> Option<Refuted> {
        let (problem, id) = (self.subject.problem, class[0]);
        let wanted = problem.partitions[id].wanted;
        let mut question = self.unbudgeted(vec![(id, wanted)], Demand::Survival);
        let fullest = match oracle.place_most(self.subject, &question) {
            Answer::Possible(Layout { mut placements }) => {
                Some(placements.pop().filter(|all| all.len() < wanted as usize)?)
            }
            Answer::Impossible => None,
            Answer::Undecided => return None,
        };
        let most = fullest.as_ref().map(|placement| placement.len() as u32);
        class.iter().for_each(|&member| self.most[member] = most);
        let shortfall = match most {
            Some(available) => {
                question.demand = Demand::Replicas { spare: (wanted - available - 1).into() };
                Some(Shortfall::Replicas { needed: wanted, available })
            }
            None => {
                let staying = problem.partitions[id].running.iter().map(|running| running.node);
                let staying =
                    staying.filter(|&node| problem.may_stay(id, node) && !problem.pool_of(id).arrive[node.index()]);
                let available = (problem.pool_of(id).arrive.count_ones(..) + staying.count()) as u32;
                let needed = problem.least_count(id);
                let is_short = available < needed && (available == 0 || !problem.service_of(id).multiple_per_node);
                is_short.then_some(Shortfall::Replicas { needed, available })
            }
        };
        Some(Refuted { alike: class.to_vec(), shortfall, fullest, ..Refuted::new(question) })
    }

    fn try_with_parent(&self, oracle: &Oracle, class: &[PartitionId]) -> Option<Refuted> {
        let parent = self.subject.problem.service_of(class[0]).affinity?.parent;
        let mut pair = [class[0], parent];
        pair.sort_unstable();
        let refute = |demand| {
            let question = self.unbudgeted(self.asked(pair, demand), demand);
            let is_refuted =
                question.partitions.len() == 2 && matches!(oracle.ask(self.subject, &question), Answer::Impossible);
            is_refuted.then(|| Refuted { alike: class.to_vec(), ..Refuted::new(question) })
        };
        refute(Demand::Survival).or_else(|| refute(Demand::FULL))
    }

    /// What sums prove of the partitions that can be placed alone. Only the graver demand that fails is reported.
    pub(super) fn count(&self) -> Vec<Refuted> {
        let mut counted = [Demand::Survival, Demand::FULL].into_iter().map(|demand| self.count_for(demand));
        counted.find(|found| !found.is_empty()).unwrap_or_else(|| self.count_room())
    }

    /// The new replicas for which the budget cannot make room.
    fn count_room(&self) -> Vec<Refuted> {
        let subject = self.subject;
        let Some(budget) = subject.budget else { return Vec::new() };
        let all = subject.question(self.asked(subject.problem.partition_ids(), Demand::FULL), Demand::FULL);
        let derived = subject.derive(&all);
        let refute = |Crowding { mut partitions, nodes, needed, available, oversize }| {
            let asked = involved(&derived, &partitions).into_iter().map(|id| all.partitions[id]).collect();
            partitions.iter_mut().for_each(|id| *id = all.partitions[*id].0);
            let shortfall = Some(Shortfall::Room { partitions, nodes, needed, available, oversize });
            Refuted { shortfall, ..Refuted::new(subject.question(asked, Demand::FULL)) }
        };
        find_crowding(&derived, budget).into_iter().map(refute).collect()
    }

    /// Shortfalls on the same nodes make one conflict, under the relatively largest.
    fn count_for(&self, demand: Demand) -> Vec<Refuted> {
        let subject = self.subject;
        let all = subject.question(self.asked(subject.problem.partition_ids(), demand), demand);
        let mut counted = count_shortfalls(&subject.derive(&all), demand, subject.budget);
        if counted.len() > 1 {
            // No budget would help while load does not fit.
            counted.retain(|(shortfall, _)| shortfall.nodes().is_some());
        }
        counted.sort_by(|a, b| b.0.ratio().total_cmp(&a.0.ratio()));
        let (mut positions, mut found) = (FxHashMap::default(), Vec::<Refuted>::new());
        for (shortfall, mut members) in counted {
            let position = *positions.entry(shortfall.nodes().cloned()).or_insert(found.len());
            if let Some(known) = found.get_mut(position) {
                known.lesser_shortfalls.push(shortfall);
                continue;
            }
            members.sort_unstable();
            members.dedup();
            let mut question = subject.question(members.iter().map(|&id| all.partitions[id]).collect(), demand);
            // The rules that are cited should be those behind the sum.
            question.assumptions.retain(|assumption| match (assumption, &shortfall) {
                (Assumption::Capacity(cited), Shortfall::Load { metric, .. }) => cited == metric,
                (Assumption::Ceiling(cited), Shortfall::Budget { objective, .. }) => cited == objective,
                (_, Shortfall::Budget { .. }) => matches!(assumption, Assumption::Excluded(_) | Assumption::EveryNode),
                _ => true,
            });
            found.push(Refuted { shortfall: Some(shortfall), ..Refuted::new(question) });
        }
        found
    }

    /// The question that is impossible if the problem is infeasible.
    pub(super) fn survival(&self) -> Refuted {
        let partitions = self.asked(self.subject.problem.partition_ids(), Demand::Survival);
        Refuted::new(self.subject.question(partitions, Demand::Survival))
    }

    /// The question that is impossible if every layout leaves more unplaced than [`Diagnosis::unplaced_alone`].
    pub(super) fn completion(&self) -> Refuted {
        let problem = self.subject.problem;
        let (mut partitions, mut spare) = (self.asked(problem.partition_ids(), Demand::FULL), 0);
        for id in problem.partition_ids().filter(|&id| self.is_short_on_every_node(id)) {
            let wanted = problem.partitions[id].wanted;
            spare += u64::from(wanted - self.most[id].unwrap_or(wanted));
            partitions.push((id, wanted));
        }
        partitions.sort_unstable();
        Refuted::new(self.subject.question(partitions, Demand::Replicas { spare }))
    }

    /// Those of `ids` on which `demand` bears, each with as many replicas as it could have alone.
    fn asked(&self, ids: impl IntoIterator<Item = PartitionId>, demand: Demand) -> Vec<(PartitionId, u32)> {
        let ask = |id: PartitionId| {
            let (partition, most) = (&self.subject.problem.partitions[id], self.most[id]?);
            match demand {
                Demand::Survival => (partition.kept > 0).then_some((id, partition.wanted)),
                Demand::Replicas { .. } => (most > 0 && !self.is_short_on_every_node(id)).then_some((id, most)),
            }
        };
        ids.into_iter().filter_map(ask).collect()
    }

    /// With `target: -1` the nodes fix the count, so no lower one can be asked for.
    fn is_short_on_every_node(&self, id: PartitionId) -> bool {
        let problem = self.subject.problem;
        problem.service_of(id).target == Target::EveryNode
            && self.most[id].is_some_and(|most| most > 0 && most < problem.partitions[id].wanted)
    }

    fn unbudgeted(&self, partitions: Vec<(PartitionId, u32)>, demand: Demand) -> Question {
        let mut question = self.subject.question(partitions, demand);
        question.assumptions.retain(|assumption| assumption.rule() != Rule::Budget);
        question
    }
}
