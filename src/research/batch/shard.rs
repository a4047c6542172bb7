//! One machine's share of a batch.

use std::str::FromStr;

use serde::Deserialize;

/// Every `N`th job, written `I/N`. `N/N` is `0/N`, so `I` may run from 0 or from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub struct Shard {
    pub(super) index: usize,
    pub(super) count: usize,
}

impl Shard {
    pub(super) fn holds(self, position: usize) -> bool {
        position % self.count == self.index % self.count
    }
}

impl FromStr for Shard {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let numbers =
            text.split_once('/').and_then(|(index, count)| index.trim().parse().ok().zip(count.trim().parse().ok()));
        let shard = numbers.map(|(index, count)| Self { index, count });
        (shard.filter(|shard| shard.count > 0 && shard.index <= shard.count))
            .ok_or("a shard is I/N, with I from 0 to N-1 or from 1 to N")
    }
}

impl TryFrom<String> for Shard {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse()
    }
}
