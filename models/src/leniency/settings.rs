//! The settings `tolerate` and `softRules`.

use crate::validation::Result;
use crate::{Finding, Layout, Problem, Rule, Subproblem, Violation, check};

/// The name that stands for every rule that can be tolerated.
const ALL: &str = "all";

/// A set of rules.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RuleSet(u64);

impl RuleSet {
    /// Whether `rule` is one of them.
    #[inline]
    pub fn contains(self, rule: Rule) -> bool {
        self.0 >> rule as u32 & 1 == 1
    }

    /// Whether there is none.
    #[inline]
    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    /// The rules, in order.
    pub fn iter(self) -> impl Iterator<Item = Rule> {
        Rule::ALL.iter().copied().filter(move |&rule| self.contains(rule))
    }
}

impl FromIterator<Rule> for RuleSet {
    fn from_iter<I: IntoIterator<Item = Rule>>(rules: I) -> Self {
        Self(rules.into_iter().fold(0, |bits, rule| bits | 1 << rule as u32))
    }
}

impl Rule {
    /// Whether a layout may break it anew, at a cost in `breach`.
    pub fn can_be_soft(self) -> bool {
        matches!(
            self,
            Self::FaultDomain
                | Self::UpgradeDomain
                | Self::Capacity
                | Self::PreferredPrimary
                | Self::Affinity
                | Self::MaximumNodes
                | Self::ApplicationCapacity
                | Self::Avoid
                | Self::Quota
                | Self::Near
                | Self::Span
        )
    }

    /// Whether today's violations of it can be left as they are.
    pub fn can_be_tolerated(self) -> bool {
        self.can_be_soft() || matches!(self, Self::Eligibility | Self::Minimum)
    }
}

impl Violation {
    /// Whether `tolerate` can let it stay. A node that is leaving the cluster must be emptied whatever is tolerated.
    pub fn can_be_tolerated(&self, problem: &Problem) -> bool {
        let is_eviction = self.rule == Rule::Eligibility && self.node.is_some_and(|id| problem.nodes[id].is_leaving());
        self.rule.can_be_tolerated() && !is_eviction
    }
}

/// The rules that `name` stands for in the setting `tolerate`.
pub fn tolerated_rules(name: &str) -> Result<RuleSet> {
    if name.trim().eq_ignore_ascii_case(ALL) {
        return Ok(Rule::ALL.iter().copied().filter(|rule| rule.can_be_tolerated()).collect());
    }
    find_rule(name, Rule::can_be_tolerated, "tolerated", &[ALL])
}

/// The rules that `name` stands for in the setting `softRules`.
pub fn soft_rules(name: &str) -> Result<RuleSet> {
    find_rule(name, Rule::can_be_soft, "soft", &[])
}

fn find_rule(name: &str, suits: fn(Rule) -> bool, quality: &str, other_names: &[&'static str]) -> Result<RuleSet> {
    let suitable = Rule::ALL.iter().filter(|&&rule| suits(rule)).map(|rule| rule.name());
    let choices = Vec::from_iter(suitable.chain(other_names.iter().copied()));
    let choose = || format!("choose from {}", choices.join(", "));
    match Rule::ALL.iter().find(|rule| rule.name().eq_ignore_ascii_case(name.trim())) {
        Some(&rule) if suits(rule) => Ok([rule].into_iter().collect()),
        Some(rule) => Err(Finding::new(format!("the rule `{rule}` cannot be {quality}")).help(choose())),
        None => {
            let finding = Finding::unknown("rule", name, choices.iter().copied());
            Err(if finding.help.is_some() { finding } else { finding.help(choose()) })
        }
    }
}

/// Validates the two settings, and gives `problem` an allowance for each violation of today that it tolerates.
pub(crate) fn apply(mut problem: Problem) -> Result<Problem> {
    let read = |key: &str, names: &[crate::Name], rules_of: fn(&str) -> Result<RuleSet>| {
        names.iter().enumerate().try_fold(RuleSet::default(), |all, (index, name)| {
            let rules = rules_of(name).map_err(|finding| finding.in_item(key, index).under("settings"))?;
            Ok(RuleSet(all.0 | rules.0))
        })
    };
    let settings = &problem.description.settings;
    let tolerated = read("tolerate", &settings.tolerate, tolerated_rules)?;
    let soft = read("softRules", &settings.soft_rules, soft_rules)?;
    if !tolerated.is_empty() {
        let today = Layout::today(&problem);
        let mut violations = check(&problem, &today).violations;
        violations.retain(|violation| tolerated.contains(violation.rule) && violation.can_be_tolerated(&problem));
        if !violations.is_empty() {
            problem = tolerate(problem, &today, &violations);
        }
    }
    (problem.parts.leniency.tolerated, problem.parts.leniency.soft) = (tolerated, soft);
    Ok(problem)
}

fn tolerate(literal: Problem, today: &Layout, violations: &[Violation]) -> Problem {
    let mut tolerant = Subproblem::from(literal.clone());
    tolerant.allow(today, violations);
    // `reserve` comes before the cost of moves, so an overload that counted there would be mended after all.
    for violation in violations.iter().filter(|violation| violation.rule == Rule::Capacity) {
        if let (Some(node), Some(metric), Some((load, _))) = (violation.node, violation.metric, violation.amounts) {
            tolerant.nodes_mut()[node].capacities[metric].iter_mut().for_each(|capacity| capacity.normal = load);
        }
    }
    let mut tolerant = tolerant.build();
    tolerant.parts.leniency.literal = Some(literal.into());
    tolerant
}
