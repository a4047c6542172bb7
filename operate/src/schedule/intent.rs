//! Which steps a partition may take next, and the room that each needs.

use quorate_models::NodeId;

use super::route::{Change, Charges, Route, Score};
use quorate_solver::engine::Charge;

/// How far a step may fall short of its partition's best order. Each is tried only when those before it are stuck.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Leeway {
    None,
    /// It may use room that the plan does not leave for it.
    Borrow,
    /// It may need constraints ignored.
    BreakRules,
    /// It may expose the partition.
    Expose,
}

impl Leeway {
    pub(super) fn admits(self, score: Score, best: Score) -> bool {
        match self {
            Self::None => score <= best,
            Self::Borrow => (score.exposure(), score.breaches()) <= (best.exposure(), best.breaches()),
            Self::BreakRules => score.exposure() <= best.exposure(),
            Self::Expose => true,
        }
    }
}

/// How stuck the waves must be before a step is sent with constraints ignored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Force {
    /// The cluster accepts the step as it is.
    None,
    /// No other step can end the objection, so waiting would not help.
    Needed,
    /// Other steps could end it, but this one takes load off a node that holds them up.
    Relieving,
    /// Other steps could end it.
    Early,
}

/// A route with its next changes.
#[derive(Clone)]
pub(super) struct Traveller<'a> {
    pub(super) route: Route<'a>,
    /// The changes that may come next, each with the score of the best order that begins with it; best first.
    pub(super) choices: Vec<(Change, Score)>,
    /// Each pair is a member's position, and a cell in which a staging node for it would spare the partition its exposure.
    ///
    /// A staging node holds a replica for a while, on its way to its planned node.
    pub(super) stagings: Vec<(usize, usize)>,
}

/// A change, with the room that it needs.
pub(super) struct Intent {
    pub(super) change: Change,
    /// Its own gains, and those of the steps that end the exposure which it begins.
    pub(super) needs: Vec<Charge>,
    /// The nodes of the next of those steps.
    pub(super) next_nodes: Vec<NodeId>,
}

impl<'a> Traveller<'a> {
    pub(super) fn new(route: Route<'a>) -> Self {
        Self::without_staging(route).with_staging()
    }

    pub(super) fn without_staging(route: Route<'a>) -> Self {
        Self { choices: route.choices(), route, stagings: Vec::new() }
    }

    /// Looks for staging nodes, if even the best order exposes the partition.
    pub(super) fn with_staging(self) -> Self {
        let Self { route, choices, .. } = self;
        let mut stagings = Vec::new();
        if !route.verdict.exposed && choices.first().is_some_and(|(_, best)| best.exposed > 0) {
            let movers = route.members.iter().enumerate().filter(|(_, member)| {
                member.detours == 0 && member.at.zip(member.goal).is_some_and(|(at, goal)| at != goal)
            });
            for (position, _) in movers {
                for (cell, nodes) in route.setting.cells.iter().enumerate() {
                    let Some(&node) = nodes.iter().find(|&&node| route.may_park_on(node)) else { continue };
                    let score = route.detour_score(Change::Go(position, Some(node)));
                    stagings.extend(score.filter(|score| score.exposed == 0).map(|score| (score, (position, cell))));
                }
            }
            stagings.sort_unstable();
        }
        Self { route, choices, stagings: stagings.into_iter().map(|(_, staging)| staging).collect() }
    }

    /// The score of the best order of the steps that are left.
    pub(super) fn best(&self) -> Score {
        self.choices.first().map_or_else(Score::default, |&(_, score)| score)
    }

    /// Whether even its best order puts the partition at risk, and no spare node helps.
    pub(super) fn is_at_risk(&self) -> bool {
        self.best().at_risk > 0 && self.stagings.is_empty()
    }

    /// The changes that `leeway` admits next.
    pub(super) fn intents(&self, leeway: Leeway) -> impl Iterator<Item = Intent> {
        let waits_for_staging = leeway < Leeway::Expose && !self.stagings.is_empty();
        let admitted = self.choices.iter().filter(move |&&(_, score)| leeway.admits(score, self.best()));
        admitted.filter(move |_| !waits_for_staging).map(move |&(change, score)| {
            let mut intent = Intent::alone(&self.route, change);
            if score.exposed > 0 && leeway < Leeway::Expose {
                intent.cover_exposure(&self.route);
            }
            intent
        })
    }
}

impl Intent {
    pub(super) fn alone(route: &Route, change: Change) -> Self {
        Self { change, needs: route.charges(change).0.to_vec(), next_nodes: Vec::new() }
    }

    /// An exposure begins only when there is room to end it, so that it lasts as few waves as it can.
    fn cover_exposure(&mut self, route: &Route) {
        let mut ahead = route.after(self.change);
        while ahead.verdict.exposed {
            let Some(&(change, _)) = ahead.choices().first() else { break };
            let (gains, releases) = ahead.charges(change);
            if self.next_nodes.is_empty() {
                self.next_nodes = nodes_of(&gains, &releases);
            }
            self.needs.extend(gains);
            ahead = ahead.after(change);
        }
    }
}

/// The nodes that a step takes load to or from, each once.
pub(super) fn nodes_of(gains: &Charges, releases: &Charges) -> Vec<NodeId> {
    let mut nodes: Vec<_> = gains.iter().chain(releases).map(|charge| charge.node).collect();
    nodes.sort_unstable();
    nodes.dedup();
    nodes
}
