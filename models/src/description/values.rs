//! Values that have more than one written form.

use std::borrow::Cow;
use std::fmt;
use std::marker::PhantomData;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::{self, Deserializer, Visitor};
use serde::{Deserialize, Serialize, Serializer};

use super::{Name, Partition, Text};

/// An object's entries in their written order. Validation refuses a repeated key.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Map<T>(pub Vec<(Name, T)>);

/// Loads or capacities, by metric.
pub type Amounts = Map<u64>;

impl<T> Map<T> {
    /// The value of `key`.
    pub fn get(&self, key: &str) -> Option<&T> {
        self.0.iter().find(|(name, _)| name.as_str() == key).map(|(_, value)| value)
    }

    /// Sets the value of `key`.
    pub fn insert(&mut self, key: &str, value: T) {
        match self.0.iter_mut().find(|(name, _)| name.as_str() == key) {
            Some(entry) => entry.1 = value,
            None => self.0.push((key.into(), value)),
        }
    }
}

impl<K: Into<Name>, T> FromIterator<(K, T)> for Map<T> {
    fn from_iter<I: IntoIterator<Item = (K, T)>>(entries: I) -> Self {
        Self(entries.into_iter().map(|(key, value)| (key.into(), value)).collect())
    }
}

impl<T: Serialize> Serialize for Map<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|(key, value)| (key, value)))
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Map<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Entries<T>(PhantomData<T>);
        impl<'de, T: Deserialize<'de>> Visitor<'de> for Entries<T> {
            type Value = Map<T>;

            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("an object")
            }
            fn visit_map<A: de::MapAccess<'de>>(self, mut access: A) -> Result<Map<T>, A::Error> {
                std::iter::from_fn(|| access.next_entry::<Name, T>().transpose()).collect()
            }
        }
        deserializer.deserialize_map(Entries(PhantomData))
    }
}

/// The cost of moving one replica.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum MoveCost {
    /// 0.
    Zero,
    /// 1.
    Low,
    /// 15.
    Medium,
    /// 40.
    High,
    /// 40, and moved only where nothing else helps.
    VeryHigh,
    /// A number with at most one decimal.
    #[serde(untagged)]
    Number(f64),
}

impl MoveCost {
    const NAMES: [&str; 5] = ["zero", "low", "medium", "high", "very-high"];
    const LEVELS: [Self; 5] = [Self::Zero, Self::Low, Self::Medium, Self::High, Self::VeryHigh];
}

impl<'de> Deserialize<'de> for MoveCost {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = Text::deserialize(deserializer)?;
        // Service Fabric's own spelling is `VeryHigh`.
        let letters = |name: &str| name.trim().replace('-', "").to_ascii_lowercase();
        let level = || Self::NAMES.iter().position(|name| letters(name) == letters(&text));
        let number = text.trim().parse().ok().map(Self::Number);
        let cost = number.or_else(|| level().map(|index| Self::LEVELS[index]));
        cost.ok_or_else(|| de::Error::unknown_variant(&text, &Self::NAMES))
    }
}

/// A service's partitions.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(untagged)]
pub enum Partitions {
    /// This many new partitions, with the ids "0", "1" and so on.
    Count(u64),
    /// Partitions with their ids and replicas.
    List(Vec<Partition>),
}

impl Default for Partitions {
    fn default() -> Self {
        Self::Count(1)
    }
}

impl Partitions {
    /// How many there are.
    pub fn count(&self) -> u64 {
        match self {
            Self::Count(count) => *count,
            Self::List(list) => list.len() as u64,
        }
    }

    /// The partitions that are written out; none for a count.
    pub fn listed(&self) -> &[Partition] {
        match self {
            Self::Count(_) => &[],
            Self::List(list) => list,
        }
    }

    /// The same, to be changed.
    pub fn listed_mut(&mut self) -> &mut [Partition] {
        match self {
            Self::Count(_) => &mut [],
            Self::List(list) => list,
        }
    }
}

impl<'de> Deserialize<'de> for Partitions {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        // `#[serde(untagged)]` would buffer the whole list and lose the places of errors within it.
        struct CountOrList;
        impl<'de> Visitor<'de> for CountOrList {
            type Value = Partitions;

            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("a whole number or a list of partitions")
            }
            fn visit_u64<E>(self, count: u64) -> Result<Partitions, E> {
                Ok(Partitions::Count(count))
            }
            fn visit_f64<E: de::Error>(self, count: f64) -> Result<Partitions, E> {
                let whole = (count >= 0.0 && count.fract() == 0.0).then_some(Partitions::Count(count as u64));
                whole.ok_or_else(|| E::invalid_type(de::Unexpected::Float(count), &self))
            }
            fn visit_str<E: de::Error>(self, text: &str) -> Result<Partitions, E> {
                text.trim()
                    .parse()
                    .map(Partitions::Count)
                    .map_err(|_| E::invalid_type(de::Unexpected::Str(text), &self))
            }
            fn visit_seq<A: de::SeqAccess<'de>>(self, access: A) -> Result<Partitions, A::Error> {
                Vec::deserialize(de::value::SeqAccessDeserializer::new(access)).map(Partitions::List)
            }
        }
        deserializer.deserialize_any(CountOrList)
    }
}

impl JsonSchema for MoveCost {
    fn schema_name() -> Cow<'static, str> {
        "MoveCost".into()
    }
    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"anyOf": [{"enum": Self::NAMES}, {"type": "number", "minimum": 0}]})
    }
}

impl<T: JsonSchema> JsonSchema for Map<T> {
    fn schema_name() -> Cow<'static, str> {
        format!("MapOf{}", T::schema_name()).into()
    }
    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": "object", "additionalProperties": generator.subschema_for::<T>()})
    }
    fn inline_schema() -> bool {
        true
    }
}
