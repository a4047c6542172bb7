//! Bounds the work of evaluating a template.

use std::cell::Cell;
use std::sync::Arc;

use crate::fabric::item::{Data, Item};
use crate::fabric::parse::MAX_DEPTH;

/// One step is one value, or 16 bytes of text.
const MAX_STEPS: usize = 5_000_000;
const MAX_RECURSION: usize = 128;

/// A value, or why there is none.
pub(super) type Evaluated<T = Item> = Result<T, Arc<str>>;

#[derive(Default)]
pub(super) struct Budget {
    steps: Cell<usize>,
    depth: Cell<usize>,
}

impl Budget {
    pub(super) fn is_spent(&self) -> bool {
        self.steps.get() > MAX_STEPS
    }

    pub(super) fn spend(&self, steps: usize) -> Evaluated<()> {
        self.steps.set(self.steps.get().saturating_add(steps));
        if self.is_spent() { Err("the template takes too much work".into()) } else { Ok(()) }
    }

    /// Pays for a whole value. Values share their parts, so a short template can describe a vast one.
    pub(super) fn weigh(&self, item: &Item, depth: usize) -> Evaluated<()> {
        if depth > MAX_DEPTH {
            return Err("the value nests too deeply".into());
        }
        self.spend(1 + (item.key.len() + item.spelling().map_or(0, str::len)) / 16)?;
        match &item.data {
            Data::List(members) | Data::Object(members) => {
                members.iter().try_for_each(|member| self.weigh(member, depth + 1))
            }
            _ => Ok(()),
        }
    }

    pub(super) fn nested<T>(&self, work: impl FnOnce() -> Evaluated<T>) -> Evaluated<T> {
        self.spend(1)?;
        if self.depth.get() >= MAX_RECURSION {
            return Err("the expressions nest too deeply".into());
        }
        self.depth.set(self.depth.get() + 1);
        let result = work();
        self.depth.set(self.depth.get() - 1);
        result
    }
}
