//! Rules `budget` and `utilisation`: the ceilings on objectives that every legal layout is within.

use std::borrow::Cow;

use crate::description::Settings;
use crate::violation::Facts;
use crate::{Description, MetricId, NodeId, NodeLoads, Objective, Problem, Rule, Values, Violation, counted};

impl Settings {
    /// States `ceiling` for `objective`, if that is one which the settings can limit.
    pub fn set_ceiling(&mut self, objective: Objective, ceiling: Option<u64>) {
        match objective {
            Objective::Moves => self.max_moves = ceiling,
            Objective::Peak => self.max_utilisation = ceiling.map(|thousandths| thousandths as f64 / 1000.0),
            _ => {}
        }
    }
}

impl Problem {
    /// The most load of `metric` on `node` in a legal layout: its total limit, or less under a ceiling on utilisation.
    #[inline]
    pub fn most_load(&self, node: NodeId, metric: MetricId) -> Option<u64> {
        Some(self.load_limit(node, metric, &self.ceilings)).filter(|&limit| limit < u64::MAX)
    }

    /// The problem with another `ceiling` on `moves` or `peak`, or with none. Its description stays as it is.
    pub fn with_ceiling(&self, objective: Objective, ceiling: Option<u64>) -> Self {
        let mut changed = self.clone();
        changed.parts.ceilings[objective] = ceiling.unwrap_or(u64::MAX);
        let leniency = &mut changed.parts.leniency;
        for stricter in leniency.literal.iter_mut().chain(&mut leniency.measured) {
            *stricter = stricter.with_ceiling(objective, ceiling).into();
        }
        changed
    }

    /// The problem as it would be if its settings stated no ceiling. So would any that is made from its description.
    pub fn without_ceilings(&self) -> Cow<'_, Self> {
        if self.ceilings == Values::UNLIMITED {
            return Cow::Borrowed(self);
        }
        let mut description = Description::clone(&self.description);
        self.ceilings.limited().for_each(|(objective, _)| description.settings.set_ceiling(objective, None));
        Cow::Owned(Self::new(description).expect("a valid problem stays so without its ceilings"))
    }
}

impl Objective {
    /// The rule that a layout breaks if it is above the ceiling on this objective.
    pub fn ceiling_rule(self) -> Rule {
        if self == Self::Peak { Rule::Utilisation } else { Rule::Budget }
    }

    /// The flag that sets its ceiling.
    pub fn ceiling_flag(self) -> String {
        format!("--max-{}", if self == Self::Peak { "utilisation" } else { self.name() })
    }

    /// A `ceiling` on it in words, such as "20 moves", that fit after "within".
    pub fn describe_ceiling(self, ceiling: u64) -> String {
        match self {
            Self::Moves => counted(ceiling as usize, "move"),
            Self::Peak => format!("{} utilisation", self.format(ceiling)),
            _ => format!("a move cost of {}", self.format(ceiling)),
        }
    }
}

/// Holds a layout with these `values` and `loads` to the ceilings of `problem`.
pub(crate) fn check(problem: &Problem, values: &Values, loads: &NodeLoads, violations: &mut Vec<Violation>) {
    for (objective, ceiling) in problem.ceilings.limited().filter(|&(objective, most)| values[objective] > most) {
        if objective != Objective::Peak {
            violations.push(Violation::above_ceiling(objective).amounts(values[objective], ceiling));
            continue;
        }
        // The user has to know which nodes are too full.
        for node in problem.node_ids() {
            for (metric, &load) in problem.metric_ids().zip(loads.on(node)) {
                let used = problem.nodes[node].capacities[metric].map_or(0, |capacity| capacity.utilisation(load));
                let breach = Violation::above_ceiling(objective).node(node).metric(metric);
                violations.extend((used > ceiling).then(|| breach.amounts(used, ceiling)));
            }
        }
    }
}

/// What the ceiling on utilisation adds to `breach`: the points that `loads` would have more if it were the total limit.
pub(crate) fn points(problem: &Problem, loads: &NodeLoads) -> u64 {
    let Some(ceiling) = problem.ceilings.ceiling(Objective::Peak) else { return 0 };
    let pairs = problem.node_ids().flat_map(|node| problem.nodes[node].capacities.iter().zip(loads.on(node)));
    let extra = pairs.filter_map(|(capacity, &load)| {
        let capacity = capacity.as_ref()?;
        let above = |limit: u64| capacity.utilisation(load.saturating_sub(limit));
        Some(above(capacity.load_at(ceiling)).saturating_sub(capacity.total.map_or(0, above)))
    });
    extra.fold(0, u64::saturating_add).saturating_mul(Rule::Capacity.points())
}

pub(super) fn describe(Facts { violation, node, metric, found, limit, .. }: &Facts) -> String {
    let objective = violation.objective.unwrap_or(Objective::MoveCost);
    let [shown, most] = [*found, *limit].map(|amount| objective.format(amount));
    match objective {
        Objective::Peak => format!("{node} uses {shown} of its {metric}; the ceiling is {most}"),
        Objective::Moves => format!("the plan has {}; the budget is {most}", counted(*found as usize, "move")),
        _ => format!("the moves cost {shown}; the budget is {most}"),
    }
}
