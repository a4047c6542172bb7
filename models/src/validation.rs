//! What every part of a description is validated with: ranges of numbers, and lists of unique names.

use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::{Cost, Finding, Name, limits};

pub(crate) type Result<T> = std::result::Result<T, Finding>;

/// A cost as written, if it is in range.
pub(crate) fn cost(value: f64) -> Result<Cost> {
    Cost::from_decimal(value).filter(|_| value <= limits::MAX_COST).ok_or_else(|| {
        Finding::new(format!(
            "a cost runs from 0 to {} with at most one decimal, and this is {value}",
            limits::MAX_COST
        ))
    })
}

/// A load or a capacity as written, if it is in range.
pub(crate) fn amount(value: u64) -> Result<u64> {
    if value > limits::MAX_AMOUNT {
        let finding = Finding::new(format!("{value} is above the limit of {}", limits::MAX_AMOUNT));
        return Err(finding.help("use a larger unit for this metric"));
    }
    Ok(value)
}

/// The positions of a list's items, by their unique names.
pub(crate) struct Names<'a> {
    kind: &'static str,
    positions: FxHashMap<&'a str, usize>,
}

impl<'a> Names<'a> {
    pub(crate) fn new(list: &str, kind: &'static str, names: impl Iterator<Item = &'a Name>) -> Result<Self> {
        let mut positions = FxHashMap::with_capacity_and_hasher(names.size_hint().0, FxBuildHasher);
        for (index, name) in names.enumerate() {
            let message = match positions.insert(name.as_str(), index) {
                _ if name.is_empty() => format!("this {kind} has an empty name"),
                Some(first) => format!("the {kind} name `{name}` is already used by {list}[{first}]"),
                None => continue,
            };
            return Err(Finding::new(message).under("name").in_item(list, index));
        }
        Ok(Self { kind, positions })
    }

    pub(crate) fn find(&self, name: &str) -> Result<usize> {
        self.positions
            .get(name)
            .copied()
            .ok_or_else(|| Finding::unknown(self.kind, name, self.positions.keys().copied()))
    }

    /// Like `find`, but with no list at all a name is only a label.
    pub(crate) fn find_if_listed(&self, name: Option<&Name>) -> Result<Option<usize>> {
        name.filter(|_| !self.positions.is_empty()).map(|name| self.find(name)).transpose()
    }
}
