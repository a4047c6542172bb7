//! The warnings of one import, each said once.

use rustc_hash::FxHashSet;

use super::fields::bearing::Bearings;
use super::item::Item;
use crate::Diagnostic;

const MAX_WARNINGS: usize = 1000;

#[derive(Default)]
pub(super) struct Warnings {
    said: FxHashSet<String>,
    list: Vec<Diagnostic>,
    pub(super) bearings: Bearings,
}

impl Warnings {
    pub(super) fn at(&mut self, item: &Item, message: impl Into<String>) {
        self.add(message.into(), |message| item.error(message));
    }

    pub(super) fn general(&mut self, message: impl Into<String>) {
        self.add(message.into(), Diagnostic::new);
    }

    /// `locate` runs only for a warning that is kept, since finding a line takes a pass over the file.
    pub(super) fn add(&mut self, message: String, locate: impl FnOnce(String) -> Diagnostic) {
        if self.said.insert(message.clone()) && self.list.len() < MAX_WARNINGS {
            self.list.push(locate(message));
        }
    }

    /// Says that Service Fabric would not accept `what`, for the reason `why`.
    pub(super) fn rejected(&mut self, item: &Item, what: &str, why: &str) {
        self.at(item, format!("Service Fabric rejects `{what}`: {why}"));
    }

    pub(super) fn into_list(mut self) -> Vec<Diagnostic> {
        let more = self.said.len() - self.list.len();
        self.list.extend((more > 0).then(|| Diagnostic::new(format!("there are {more} more warnings"))));
        self.list
    }
}
