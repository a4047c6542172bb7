//! The warnings of one import, each said once.

use rustc_hash::FxHashSet;

use super::item::Item;
use crate::Diagnostic;

const MAX_WARNINGS: usize = 1000;

#[derive(Default)]
pub(super) struct Warnings {
    said: FxHashSet<String>,
    list: Vec<Diagnostic>,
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

    /// Points out keys that are nearly one of `known`. Other keys are normal: most do not bear on placement.
    pub(super) fn check_spelling(&mut self, item: &Item, known: &[&str]) {
        item.members().iter().for_each(|member| self.check_name(&member.key, member, known));
    }

    pub(super) fn check_name(&mut self, name: &str, origin: &Item, known: &[&str]) {
        let distances = (known.iter().filter(|key| key.len().abs_diff(name.len()) <= 2))
            .map(|key| (strsim::osa_distance(&key.to_lowercase(), &name.to_lowercase()), key));
        if let Some((1..=2, meant)) = distances.min() {
            self.at(origin, format!("`{name}` is ignored; did you mean `{meant}`?"));
        }
    }

    pub(super) fn into_list(mut self) -> Vec<Diagnostic> {
        let more = self.said.len() - self.list.len();
        self.list.extend((more > 0).then(|| Diagnostic::new(format!("there are {more} more warnings"))));
        self.list
    }
}
