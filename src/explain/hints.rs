//! Near misses: a value in another letter case, a misspelt property, a tag that no node has.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::OnceLock;

use quorate_grammar::{Comparison, Constraint, Operator};
use quorate_models::{Problem, ServiceId, closest};
use quorate_solver::explain::{Conflict, Exclusion, Premise};

use super::words::{agree, list_some};
use crate::summary::page::counted;

const MOST_SERVICES: usize = 20;
const MOST_HINTS: usize = 5;

/// For each property, how many nodes have each value.
type Census<'a> = BTreeMap<&'a str, BTreeMap<&'a str, usize>>;

pub(super) struct NearMisses<'a> {
    problem: &'a Problem,
    census: OnceLock<Census<'a>>,
}

impl<'a> NearMisses<'a> {
    pub(super) fn new(problem: &'a Problem) -> Self {
        Self { problem, census: OnceLock::new() }
    }

    pub(super) fn find(&self, conflict: &Conflict, services: &[ServiceId]) -> Vec<String> {
        let mut hints = BTreeSet::new();
        for (citation, &service) in
            conflict.citations.iter().flat_map(|one| services.iter().take(MOST_SERVICES).map(move |id| (one, id)))
        {
            if let Premise::Excluded(reason) = citation.premise {
                hints.extend(self.for_exclusion(service, reason));
            }
        }
        hints.into_iter().take(MOST_HINTS).collect()
    }

    pub(super) fn for_exclusion(&self, service: ServiceId, reason: Exclusion) -> Vec<String> {
        let written = &self.problem.description.services[service];
        let tags = match reason {
            Exclusion::TagsToRun => &written.tags_required_to_run,
            Exclusion::TagsToPlace => &written.tags_required_to_place,
            Exclusion::Constraint => {
                let Ok(constraint) = Constraint::parse(&written.expression()) else { return Vec::new() };
                let comparisons = constraint.comparisons().iter().filter(|one| one.operator != Operator::Directive);
                return comparisons.filter_map(|one| self.for_comparison(one)).take(MOST_HINTS).collect();
            }
            _ => return Vec::new(),
        };
        let known: BTreeSet<&str> =
            self.problem.description.nodes.iter().flat_map(|node| &node.tags).map(|tag| tag.as_str()).collect();
        let unknown = tags.iter().filter(|tag| !known.contains(tag.as_str())).take(MOST_HINTS);
        unknown.map(|tag| format!("no node has the tag `{tag}`{}", suggest(tag, known.iter().copied()))).collect()
    }

    fn census(&self) -> &Census<'a> {
        self.census.get_or_init(|| {
            let mut census = Census::new();
            for (name, value) in self.problem.description.node_properties().flatten() {
                *census.entry(name).or_default().entry(value).or_default() += 1;
            }
            census
        })
    }

    fn for_comparison(&self, comparison: &Comparison) -> Option<String> {
        let Comparison { property, operator, constant } = comparison;
        let Some(values) = self.census().get(property.as_str()) else {
            return Some(format!(
                "no node has the property `{property}`{}",
                suggest(property, self.census().keys().copied())
            ));
        };
        let have = |count| format!("{} {}", counted(count, "node"), agree(count, "has", "have"));
        let is_match = matches!(operator, Operator::Equal | Operator::Prefix);
        let lowered = Comparison { constant: constant.to_lowercase(), ..comparison.clone() };
        let differs_in_case = |value: &str| {
            is_match && comparison.test(value) == Some(false) && lowered.test(&value.to_lowercase()) == Some(true)
        };
        if let Some((value, &count)) = values.iter().find(|(value, _)| differs_in_case(value)) {
            return Some(format!(
                "{} `{property}` = `{value}`, which is not `{constant}`: letter case matters",
                have(count)
            ));
        }
        if let Some((value, &count)) = values.iter().find(|(value, _)| comparison.test(value).is_none()) {
            return Some(format!(
                "{} `{property}` = `{value}`, which this operator cannot compare with `{constant}`",
                have(count)
            ));
        }
        if values.keys().all(|value| comparison.test(value) == Some(false)) {
            let known = list_some(values.keys().map(|value| format!("`{value}`")), values.len());
            let near = if is_match { suggest(constant, values.keys().copied()) } else { String::new() };
            return Some(format!(
                "no node passes the test of `{property}` against `{constant}`; its values are {known}{near}"
            ));
        }
        let without = self.problem.nodes.len() - values.values().sum::<usize>();
        let is_negative = matches!(operator, Operator::NotEqual | Operator::NotPrefix);
        (without > 0 && is_negative)
            .then(|| format!("{} no `{property}`, and a missing property fails even a negative test", have(without)))
    }
}

fn suggest<'a>(name: &str, known: impl Iterator<Item = &'a str>) -> String {
    closest(name, known).map_or_else(String::new, |near| format!("; did you mean `{near}`?"))
}
