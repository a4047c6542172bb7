//! Names, and text that may be written as a number.

use std::borrow::Cow;
use std::fmt;

use compact_str::{CompactString, ToCompactString};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::{Deserializer, Visitor};
use serde::{Deserialize, Serialize};

/// A name. Short ones need no allocation, which matters at a million replicas.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[schemars(inline)]
pub struct Name(#[schemars(with = "String")] CompactString);

/// Text that may be written as a number or a Boolean.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub struct Text(CompactString);

macro_rules! string_like {
    ($($name:ident),*) => {$(
        impl $name {
            /// The text.
            #[inline]
            pub fn as_str(&self) -> &str {
                &self.0
            }

            pub(crate) fn text_mut(&mut self) -> &mut CompactString {
                &mut self.0
            }
        }

        impl std::ops::Deref for $name {
            type Target = str;

            #[inline]
            fn deref(&self) -> &str {
                &self.0
            }
        }

        impl<T: Into<CompactString>> From<T> for $name {
            fn from(text: T) -> Self {
                Self(text.into())
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
                self.0.fmt(f)
            }
        }
    )*};
}
string_like!(Name, Text);

/// `name` without the spaces around it, which do not count. Those that no editor shows go too.
#[inline]
pub fn trim_name(name: &str) -> &str {
    match name.as_bytes() {
        [first, .., last] if first.is_ascii_graphic() && last.is_ascii_graphic() => name,
        _ => name.trim_matches(|c: char| c.is_whitespace() || matches!(c, '\u{200b}' | '\u{feff}')),
    }
}

/// Looks `name` up as it is written, and failing that without the spaces around it.
#[inline]
pub fn look_up<'a, T>(name: &'a str, mut find: impl FnMut(&'a str) -> Option<T>) -> Option<T> {
    find(name).or_else(|| Some(trim_name(name)).filter(|bare| bare.len() < name.len()).and_then(find))
}

/// Each level of the fault domain `path`, from the top, with the path as far as that level.
pub fn fault_levels(path: &str) -> impl Iterator<Item = (&str, &str)> + Clone {
    let path = trim_name(path);
    let mut end = if path.get(..3).is_some_and(|scheme| scheme.eq_ignore_ascii_case("fd:")) { 3 } else { 0 };
    let levels = path[end..].split('/').map(move |level| {
        end += level.len() + 1;
        (trim_name(level), &path[..end - 1])
    });
    levels.filter(|(level, _)| !level.is_empty())
}

/// Whether the fault domain `inner` is `outer` or lies below it.
pub fn is_within(inner: &str, outer: &str) -> bool {
    let mut inner = fault_levels(inner).map(|(level, _)| level);
    fault_levels(outer).next().is_some() && fault_levels(outer).all(|(level, _)| inner.next() == Some(level))
}

impl Text {
    /// Its newtype name in serde. A reader that knows it hands over a number as it was spelt.
    pub const SERDE_NAME: &str = "quorate::Text";
}

impl<'de> Deserialize<'de> for Text {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Scalar;
        impl<'de> Visitor<'de> for Scalar {
            type Value = CompactString;

            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("text, a number or a Boolean")
            }
            fn visit_newtype_struct<D: Deserializer<'de>>(self, inner: D) -> Result<CompactString, D::Error> {
                inner.deserialize_any(self)
            }
            fn visit_str<E>(self, value: &str) -> Result<CompactString, E> {
                Ok(value.into())
            }
            fn visit_bool<E>(self, value: bool) -> Result<CompactString, E> {
                Ok(value.to_compact_string())
            }
            fn visit_i64<E>(self, value: i64) -> Result<CompactString, E> {
                Ok(value.to_compact_string())
            }
            fn visit_u64<E>(self, value: u64) -> Result<CompactString, E> {
                Ok(value.to_compact_string())
            }
            fn visit_f64<E>(self, value: f64) -> Result<CompactString, E> {
                Ok(value.to_compact_string())
            }
        }
        deserializer.deserialize_newtype_struct(Self::SERDE_NAME, Scalar).map(Self)
    }
}

impl JsonSchema for Text {
    fn schema_name() -> Cow<'static, str> {
        "Text".into()
    }
    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": ["string", "number", "boolean"]})
    }
}
