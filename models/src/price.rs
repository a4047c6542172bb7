//! What nodes cost, and how many of a type a fleet may have. Only sizing reads these.

use std::fmt;

use crate::description::NodeType;
use crate::validation::Result;
use crate::{Finding, limits};

/// A price in ten-thousandths, as clouds quote an hour.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Price(pub u64);

impl Price {
    /// The price of a node whose type states none.
    pub const ONE: Self = Self(10_000);

    /// The price as it is written.
    pub fn to_decimal(self) -> f64 {
        self.0 as f64 / Self::ONE.0 as f64
    }

    fn from_decimal(value: f64) -> Option<Self> {
        let price = Self((value * Self::ONE.0 as f64).round() as u64);
        (value <= limits::MAX_COST && price.to_decimal() == value).then_some(price)
    }
}

impl fmt::Display for Price {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.to_decimal().fmt(f)
    }
}

impl NodeType {
    /// The price of one node, in the description of a valid problem.
    pub fn unit_price(&self) -> Price {
        self.price.and_then(Price::from_decimal).unwrap_or(Price::ONE)
    }

    /// Validates its price and its counts.
    pub(crate) fn check_terms(&self) -> Result<()> {
        let refuse = |key: &str, message: String| Err(Finding::new(message).under(key));
        let least = self.at_least;
        match (self.price.filter(|&price| Price::from_decimal(price).is_none()), self.at_most) {
            (Some(price), _) => refuse(
                "price",
                format!("a price runs from 0 to {} with at most four decimals, and this is {price}", limits::MAX_COST),
            ),
            _ if least as usize > limits::MAX_NODES => {
                refuse("atLeast", format!("a cluster has at most {} nodes, and this is {least}", limits::MAX_NODES))
            }
            (_, Some(most)) if most < least => {
                refuse("atMost", format!("`atMost` is {most}, which is below the {least} of `atLeast`"))
            }
            _ => Ok(()),
        }
    }
}
