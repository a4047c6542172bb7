//! Percentages, as flags and scenarios give them.

use std::fmt;
use std::str::FromStr;

use quorate_models::description::Text;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

/// A share from 0% up, written `5%` or `5`.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub struct Percent(f64);

impl Percent {
    /// The percentage whose 100% is a `fraction` of 1.
    pub fn of(fraction: f64) -> Self {
        Self(round_off(fraction * 100.0))
    }

    /// The share as a problem file states it, where 1 is 100%.
    pub fn fraction(self) -> f64 {
        round_off(self.0 / 100.0)
    }

    /// Refuses more than 100%. `what` names the value in the message.
    pub fn at_most_whole(self, what: &str) -> Result<Self, String> {
        if self.0 <= 100.0 { Ok(self) } else { Err(format!("{what} is at most 100%, not {self}")) }
    }
}

/// Takes off the error of a division in binary, so that 97.3% is recorded as 0.973.
fn round_off(number: f64) -> f64 {
    format!("{number:.12}").parse().unwrap_or(number)
}

impl FromStr for Percent {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim();
        let digits = text.strip_suffix('%').unwrap_or(text);
        match digits.trim().parse::<f64>() {
            // Whoever writes 0.9 may well mean 90%.
            Ok(number) if digits == text && number > 0.0 && number < 1.0 => {
                Err(format!("`{text}` could mean {} or {}; write one of them", Self::of(number), Self(number)))
            }
            Ok(number) if number.is_finite() && number >= 0.0 => Ok(Self(number.abs())),
            _ => Err(format!("expected a percentage from 0% up, such as 5%, not `{text}`")),
        }
    }
}

impl fmt::Display for Percent {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}%", self.0)
    }
}

impl Serialize for Percent {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Percent {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Text::deserialize(deserializer)?.to_string().parse().map_err(de::Error::custom)
    }
}
