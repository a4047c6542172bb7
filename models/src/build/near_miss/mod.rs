//! Names that nearly match another, or match nothing, and so change the answer without breaking a rule.

mod likeness;
mod metrics;
mod placement;
mod twins;

pub use placement::{Inspector, Remark};

use crate::{Finding, Problem};

/// The most warnings of each sort.
const MOST_WARNINGS: usize = 100;

impl Problem {
    /// The problem's `warnings`, and the near misses among the names.
    ///
    /// Those are looked for only now, so that a problem which a solver derives does not pay for them.
    pub fn doubts(&self) -> Vec<Finding> {
        let description = &*self.description;
        [self.warnings.clone(), metrics::find(self), twins::find(description), placement::find(description)].concat()
    }
}

fn suggestion(name: &str) -> String {
    format!("did you mean `{name}`?")
}
