//! The near misses behind a conflict: a value in another letter case, a misspelt property, a tag that no node has.

use std::sync::{Mutex, PoisonError};

use quorate_models::{Inspector, Problem, Remark, ServiceId};

use crate::{Assumption, Conflict, Exclusion};

const MOST_SERVICES: usize = 20;
const MOST_HINTS: usize = 5;

pub(crate) struct NearMisses<'a> {
    problem: &'a Problem,
    /// It is made when it is first needed, which most runs never do.
    inspector: Mutex<Option<Inspector<'a>>>,
}

impl<'a> NearMisses<'a> {
    pub(crate) fn new(problem: &'a Problem) -> Self {
        Self { problem, inspector: Mutex::default() }
    }

    pub(super) fn find(&self, conflict: &Conflict, services: &[ServiceId]) -> Vec<String> {
        let mut hints = Vec::new();
        for citation in &conflict.citations {
            let Assumption::Excluded(reason) = citation.assumption else { continue };
            for hint in services.iter().take(MOST_SERVICES).flat_map(|&service| self.for_exclusion(service, reason)) {
                if hints.len() < MOST_HINTS && !hints.contains(&hint) {
                    hints.push(hint);
                }
            }
        }
        hints
    }

    pub(crate) fn for_exclusion(&self, service: ServiceId, reason: Exclusion) -> Vec<String> {
        let written = &self.problem.description.services[service];
        let tags = match reason {
            Exclusion::TagsToRun => Some(&written.tags_required_to_run),
            Exclusion::TagsToPlace => Some(&written.tags_required_to_place),
            Exclusion::Constraint | Exclusion::ClusterConstraint => None,
            _ => return Vec::new(),
        };
        let mut inspector = self.inspector.lock().unwrap_or_else(PoisonError::into_inner);
        let inspector = inspector.get_or_insert_with(|| Inspector::new(&self.problem.description));
        let remarks = match tags {
            Some(tags) => tags.iter().filter_map(|tag| inspector.tag(tag)).take(MOST_HINTS).collect(),
            None if reason == Exclusion::Constraint => inspector.expression(&written.expression()),
            None => inspector.expression(&self.problem.description.settings.constraint),
        };
        let sentence = |Remark { message, help, .. }| help.into_iter().fold(message, |text, help| text + "; " + &help);
        remarks.into_iter().take(MOST_HINTS).map(sentence).collect()
    }
}
