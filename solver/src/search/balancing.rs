//! Trades distance from the bands against the cost of moves, by descent and by annealing.
//!
//! Both minimise the [penalty](super::band_tracker) plus a price on the cost, within the state's limits. They commit
//! each layout that is the best so far within the budget: the least `imbalance`, and then the least cost.

use quorate_models::NodeId;

use super::band_moves::Request;
use super::cost_scale::CostScale;
use super::index_set::pick;
use super::moves::Move;
use super::state::State;
use crate::dense::slots::NOWHERE;
use crate::parameters::balancing as tuning;

/// The terms on which balance is bought.
pub(crate) struct Trade {
    /// The penalty that a tenth of move cost is worth.
    pub(crate) price: f64,
    most_cost: f64,
    /// If the budget binds, the price grows e-fold with each such sum that is spent beyond it, and falls likewise below it.
    stiffness: Option<f64>,
    /// The value and the cost of the committed layout.
    pub(crate) best: (u64, f64),
}

impl Trade {
    /// The trade that starts from the layout of `state`, which it commits.
    pub(crate) fn new(state: &mut State, most_cost: f64, price: f64) -> Self {
        state.commit();
        let value = if state.cost <= most_cost { state.bands().value() } else { u64::MAX };
        Self { price, most_cost, stiffness: None, best: (value, state.cost) }
    }

    fn affords(&self, state: &State) -> bool {
        state.cost <= self.most_cost && state.moves <= state.most_moves
    }

    /// How the price at `cost` differs from the usual one.
    fn factor(&self, cost: f64) -> f64 {
        let exponent = |stiffness: f64| (cost - self.most_cost) / stiffness;
        self.stiffness.map_or(1.0, |own| exponent(own).clamp(-tuning::MOST_EXPONENT, tuning::MOST_EXPONENT).exp())
    }

    /// What is minimised. Its slope in the cost is the price at that cost.
    fn merit(&self, state: &State) -> f64 {
        let spending = self.stiffness.map_or(state.cost, |stiffness| {
            let beyond = (state.cost - self.most_cost - tuning::MOST_EXPONENT * stiffness).max(0.0);
            (stiffness + beyond) * self.factor(state.cost)
        });
        state.bands().penalty + self.price * spending
    }

    fn price_at(&self, cost: f64) -> f64 {
        self.price * self.factor(cost)
    }

    /// Commits the layout of `state` if it is no worse than the best so far.
    fn keep_if_best(&mut self, state: &mut State) {
        let rank = (state.bands().value(), state.cost);
        if rank <= self.best && self.affords(state) {
            self.best = rank;
            state.commit();
        }
    }
}

impl State<'_> {
    /// A price at which hardly any move pays.
    pub(crate) fn prohibitive_price(&self, scale: CostScale) -> f64 {
        self.bands().penalties.iter().copied().fold(1.0, f64::max) / scale.least
    }

    /// The price at which the moves so far would be about as large as they are dear.
    pub(crate) fn usual_price(&self, scale: CostScale) -> f64 {
        let sizes = self.slots.iter().filter(|slot| slot.has_moved()).map(|slot| self.bands().size(slot));
        sizes.sum::<f64>() / self.cost.max(scale.least)
    }

    /// Makes the moves that pay, at a price that falls each round, until the value is at most `goal`, the budget is
    /// spent, or nothing gains any more.
    pub(crate) fn descend_into_bands(&mut self, trade: &mut Trade, goal: u64) {
        let dearest = self.slots.iter().map(|slot| slot.move_cost.max(self.swap_cost(slot))).fold(1.0, f64::max);
        let usual_cost = self.slots.iter().map(|slot| slot.move_cost).sum::<f64>() / self.slots.len().max(1) as f64;
        let charge = if trade.most_cost.is_finite() { 0.0 } else { tuning::DESCENT_CHARGE };
        self.bands_mut().set_charge(charge);
        let mut stalls = 0;
        while trade.best.0 > goal && trade.affords(self) && stalls < tuning::ROUNDS_TO_END {
            let (before, mut nodes) = (trade.best.0, self.bands().outside.members().to_vec());
            self.rng.shuffle(&mut nodes);
            for node in nodes {
                if self.shared.is_over() {
                    return self.roll_back();
                }
                self.relieve_bands(NodeId(node), trade, usual_cost);
            }
            let is_free = trade.price * dearest < tuning::NEGLIGIBLE_PENALTY;
            let has_gained = trade.best.0 as f64 <= tuning::PROGRESS * before as f64;
            stalls = if is_free && !has_gained { stalls + 1 } else { 0 };
            let decay = if trade.best.0 == before { tuning::IDLE_PRICE_DECAY } else { tuning::PRICE_DECAY };
            trade.price = (trade.price * decay).max(f64::MIN_POSITIVE);
        }
        self.roll_back();
    }

    /// Makes the moves that pay on the overloaded nodes, at a falling price, for a few rounds.
    pub(crate) fn relieve_overloads(&mut self, trade: &mut Trade, usual_cost: f64) {
        for _ in 0..tuning::OVERLOAD_ROUNDS {
            for node in self.overloaded.members().to_vec() {
                self.relieve_bands(NodeId(node), trade, usual_cost);
            }
            trade.price *= tuning::PRICE_DECAY;
        }
        self.commit();
    }

    /// Makes moves and short chains of them at `node`, while they pay.
    fn relieve_bands(&mut self, node: NodeId, trade: &mut Trade, usual_cost: f64) {
        let mut misses = 0;
        // Beside a huge penalty, rounding errors can pass for gains without end, so the chains are counted too.
        for turn in 1..=self.slots.len() + tuning::MISSES as usize {
            let is_done = misses == tuning::MISSES || self.bands().node_costs[node] == 0;
            if is_done || !trade.affords(self) || self.is_over_at(turn) {
                break;
            }
            self.begin();
            let own = self.bands().penalties[node];
            // Moved replicas can move again for nothing, so tiny gains would never end.
            let least_gain =
                (tuning::LEAST_GAIN_SHARE * own).min(tuning::LEAST_GAIN_IN_MOVES * trade.price * usual_cost);
            let step = self.best_band_move(Request::new(node, trade.price, own));
            if step.is_some_and(|step| self.try_chain(step, trade, -least_gain - tuning::LEAST_GAIN)) {
                trade.keep_if_best(self);
            } else {
                misses += 1;
            }
        }
    }

    /// One episode of annealing around `centre`, where the budget does not bind. Amounts that stay outside their bands
    /// gain weight while the value is above `goal`. It ends on the best layout so far.
    pub(crate) fn anneal_in_bands(&mut self, centre: NodeId, trade: &mut Trade, goal: u64, scale: CostScale) {
        let (mut focus, steps) = self.choose_episode(centre);
        let (cost, size) = self.reference_change(&focus, scale);
        (trade.price, trade.stiffness) =
            (size / cost / (tuning::MOST_FIRST_WEIGHT * tuning::FIRST_WEIGHT_RANGE.powf(self.rng.f64())), None);
        self.bands_mut().set_charge(tuning::CHARGE);
        let mut cooling =
            Cooling::new(cost * tuning::HEAT * (tuning::LEAST_HEAT_FACTOR + self.rng.f64()), steps, scale);
        let period = tuning::STEPS_PER_ADAPTATION * focus.len();
        for step in 1..steps + steps / tuning::OVERTIME_DIVISOR {
            let is_behind = self.bands().value() > goal.min(trade.best.0);
            if (step > steps && !is_behind) || self.is_over_at(step) {
                break;
            }
            self.begin();
            let threshold = trade.price * cooling.next_threshold(&mut self.rng);
            if self
                .propose_band_move(&focus, trade.price_at(self.cost), threshold)
                .is_some_and(|step| self.try_chain(step, trade, threshold))
            {
                for node in self.nodes_since(0).filter(|&node| node != NOWHERE && self.bands().node_costs[node] > 0) {
                    focus.extend((!focus.contains(&node.0)).then_some(node.0));
                }
                trade.keep_if_best(self);
            }
            if step % period == 0 {
                let growth = if step > steps { tuning::OVERTIME_WEIGHT_GROWTH } else { tuning::WEIGHT_GROWTH };
                let weigh = |weight: f64, is_outside: bool| match is_outside && is_behind {
                    true => (weight * growth).min(tuning::MOST_WEIGHT),
                    false => (weight * tuning::WEIGHT_DECAY).max(tuning::LEAST_WEIGHT),
                };
                focus.iter().for_each(|&node| self.bands_mut().reweigh(NodeId(node), weigh));
            }
        }
        focus.iter().for_each(|&node| self.bands_mut().reweigh(NodeId(node), |_, _| 1.0));
        self.roll_back();
    }

    /// One episode of annealing around `centre`, where the budget binds. The state may end a little beyond that, and
    /// the price then rises, as in the exponential method of multipliers.
    pub(crate) fn anneal_at_budget(&mut self, centre: NodeId, trade: &mut Trade, scale: CostScale) {
        let (focus, steps) = self.choose_episode(centre);
        let (cost, _) = self.reference_change(&focus, scale);
        trade.stiffness =
            Some((tuning::STIFFNESS * trade.most_cost).max(tuning::STIFFNESS_IN_MOVES * scale.cheap_move));
        self.bands_mut().set_charge(0.0);
        let mut cooling = Cooling::new(cost * tuning::HEAT * self.rng.f64(), steps, scale);
        self.begin();
        let (mut least, mut mark) = (trade.merit(self), 0);
        for step in 1..steps {
            if self.is_over_at(step) {
                break;
            }
            let threshold = trade.price * cooling.next_threshold(&mut self.rng);
            if self
                .propose_band_move(&focus, trade.price_at(self.cost), threshold)
                .is_some_and(|step| self.try_chain(step, trade, threshold))
            {
                trade.keep_if_best(self);
                // A commit has emptied the trail, so the episode cannot go back beyond it.
                if trade.merit(self) <= least || self.mark() == 0 {
                    (least, mark) = (trade.merit(self), self.mark());
                }
            }
        }
        self.undo(mark);
        let factor = trade.factor(self.cost + tuning::BUDGET_MARGIN * scale.cheap_move).powf(tuning::PRICE_STEP);
        trade.price = (trade.price * factor).clamp(tuning::LEAST_PRICE, tuning::LEAST_PRICE.recip());
    }

    /// Reads the clock, if it is due at this `step` of an episode.
    fn is_over_at(&self, step: usize) -> bool {
        step as u64 & self.dense.clock_mask(tuning::STEPS_PER_CLOCK) == 0 && self.shared.is_over()
    }

    /// The nodes of an episode and its steps. Most are short, and each doubling in length gets an equal share of the work.
    fn choose_episode(&mut self, centre: NodeId) -> (Vec<u32>, usize) {
        let stretch = f64::from(1 << self.rng.u32(..).trailing_zeros().min(tuning::MOST_DOUBLINGS)).sqrt();
        let mut focus = vec![centre.0];
        for _ in 0..(1.0 + self.rng.f64() * tuning::MOST_NODES * stretch) as usize {
            let from = NodeId(focus[self.rng.usize(..focus.len())]);
            let partner = self.draw_partner(from).filter(|node| !focus.contains(&node.0));
            focus.extend(partner.map(|node| node.0));
        }
        // Until each node has had its share of short episodes, long ones would keep the others waiting.
        let affordable = self.work as f64 / (tuning::WORK_PER_STEP * self.residents.len() as f64);
        let steps_per_node = affordable.clamp(tuning::LEAST_STEPS_PER_NODE, tuning::STEPS_PER_NODE);
        let steps = (steps_per_node * focus.len() as f64 * stretch) as usize;
        (focus, steps)
    }

    /// The cost of a random move at `focus`, and the size of its replica. Failing that, those of a replica there.
    fn reference_change(&mut self, focus: &[u32], scale: CostScale) -> (f64, f64) {
        for draw in 0..2 * tuning::REFERENCE_DRAWS {
            let (node, wants_move) = (focus[self.rng.usize(..focus.len())] as usize, draw < tuning::REFERENCE_DRAWS);
            let list = if wants_move { &self.changes_at[node] } else { &self.residents[node] };
            let slot = pick(list, &mut self.rng).map(|id| &self.slots[id]);
            if let Some(slot) = slot.filter(|slot| slot.has_moved() || !wants_move) {
                return (slot.move_cost.max(scale.least), self.bands().size(slot).max(tuning::LEAST_SIZE));
            }
        }
        (scale.cheap_move, 1.0)
    }

    /// Makes an allowed move, and then the best move at the worse end of the last one, a few times. Keeps them if they add
    /// no violation and the merit rises by no more than `threshold`, and returns whether it did.
    fn try_chain(&mut self, first: Move, trade: &Trade, threshold: f64) -> bool {
        let (start, allowed, strain) = (self.mark(), trade.merit(self) + threshold, self.strain());
        let (mut mark, most_cost) = (start, self.cost + self.move_weights.precedence());
        self.perform(first);
        for link in 0.. {
            let fits = self.strain() <= strain && self.cost < most_cost;
            if fits && trade.merit(self) <= allowed {
                return self.mark() > start;
            }
            let need = |node: &NodeId| (self.penalties[*node] > 0.0, self.bands().penalties[*node]);
            let ends = || self.nodes_since(start).filter(|&node| node != NOWHERE);
            let worst = ends().max_by(|a, b| need(a).partial_cmp(&need(b)).expect("penalties are numbers"));
            let Some(node) = worst.filter(|_| link < tuning::CHAIN_LENGTH) else { break };
            let partner = self.nodes_since(mark).find(|&other| other != node && other != NOWHERE);
            // A link that makes up too little of what is lacking seldom leads anywhere.
            let share = if link + 1 == tuning::CHAIN_LENGTH { 1.0 } else { tuning::LINK_SHARE };
            let lack = allowed - trade.merit(self);
            let below = if fits { share * lack } else { lack.max(0.0) + self.bands().penalties[node] };
            let tabu = self.changed_since(mark).next_back();
            let Some(step) =
                self.best_band_move(Request { partner, tabu, ..Request::new(node, trade.price_at(self.cost), below) })
            else {
                break;
            };
            mark = self.mark();
            self.perform(step);
        }
        self.undo(start);
        false
    }
}

/// A temperature that falls geometrically over an episode, in tenths of move cost.
struct Cooling {
    temperature: f64,
    factor: f64,
}

impl Cooling {
    fn new(temperature: f64, steps: usize, scale: CostScale) -> Self {
        let last = (tuning::HEAT * scale.least).max(tuning::LAST_HEAT_SHARE * temperature);
        Self { temperature, factor: (last / temperature).min(1.0).powf(1.0 / steps as f64) }
    }

    /// The rise that the next step may make, by the Metropolis rule.
    fn next_threshold(&mut self, rng: &mut fastrand::Rng) -> f64 {
        self.temperature *= self.factor;
        -self.temperature * (1.0 - rng.f64()).ln()
    }
}
