//! One tree for XML and JSON, in which every value knows its place.
//!
//! Keys match in any case and numbers may be text, as in Service Fabric's own readers. Spaces around a key or a
//! value do not count, and an empty value is absent. No error quotes a value, since any of them may be a secret.

use std::sync::Arc;

use quorate_models::Name;

use super::Result;
use crate::{Diagnostic, Source};

/// A JSON value, an XML element or an XML attribute.
#[derive(Clone, Debug)]
pub(super) struct Item {
    /// Its key or tag. The members of a list share the list's.
    pub(super) key: Name,
    pub(super) source: Arc<Source>,
    pub(super) offset: usize,
    pub(super) data: Data,
}

#[derive(Clone, Debug)]
pub(super) enum Data {
    Null,
    Bool(bool),
    Number(Arc<str>),
    Text(Arc<str>),
    List(Arc<[Item]>),
    Object(Arc<[Item]>),
    /// The first `attributes` members are attributes, and the rest are child elements.
    Element {
        members: Arc<[Item]>,
        attributes: usize,
    },
    /// A value that could not be worked out, and why. It is an error only if placement depends on it.
    Unknown(Arc<str>),
}

impl Item {
    /// Other content at the same place.
    pub(super) fn with(&self, data: Data) -> Self {
        Self { key: self.key.clone(), source: Arc::clone(&self.source), offset: self.offset, data }
    }

    /// The same value under another key.
    pub(super) fn named(&self, key: &str) -> Self {
        Self { key: key.into(), ..self.clone() }
    }

    pub(super) fn error(&self, message: impl Into<String>) -> Diagnostic {
        Diagnostic::at(&self.source, self.offset, message)
    }

    pub(super) fn is(&self, key: &str) -> bool {
        self.key.eq_ignore_ascii_case(key)
    }

    /// An object's fields, or an element's attributes and children.
    pub(super) fn members(&self) -> &[Item] {
        match &self.data {
            Data::Object(members) | Data::Element { members, .. } => members,
            _ => &[],
        }
    }

    pub(super) fn all(&self, key: &str) -> impl Iterator<Item = &Item> {
        self.members().iter().filter(move |member| member.is(key) && !matches!(member.data, Data::Null))
    }

    /// Whether this is null, or text with nothing in it. Templates write that for a setting that is not wanted.
    pub(super) fn is_blank(&self) -> bool {
        match &self.data {
            Data::Text(text) => text.trim_start().is_empty(),
            other => matches!(other, Data::Null),
        }
    }

    /// Whether this is blank, or a list or an object with nothing in it.
    pub(super) fn is_empty(&self) -> bool {
        self.is_blank() || matches!(&self.data, Data::List(members) | Data::Object(members) if members.is_empty())
    }

    /// The member `key`, unless it is absent or blank. Any part of an unknown value is unknown.
    pub(super) fn get(&self, key: &str) -> Option<&Item> {
        self.written(key).filter(|member| !member.is_blank())
    }

    /// Like [`Item::get`], for the few places where empty text is a value.
    pub(super) fn written(&self, key: &str) -> Option<&Item> {
        if matches!(self.data, Data::Unknown(_)) {
            return Some(self);
        }
        // sfctl moves what its models do not know to `additionalProperties`.
        self.all(key).next().or_else(|| self.all("additionalProperties").next()?.all(key).next())
    }

    /// The first of `keys` that is there, for a fact that each format names differently.
    pub(super) fn any(&self, keys: &[&str]) -> Option<&Item> {
        keys.iter().find_map(|key| self.get(key))
    }

    pub(super) fn has(&self, key: &str) -> bool {
        self.get(key).is_some()
    }

    pub(super) fn descend(&self, keys: &[&str]) -> Option<&Item> {
        keys.iter().try_fold(self, |item, key| item.get(key))
    }

    pub(super) fn need(&self, key: &str) -> Result<&Item> {
        self.get(key).ok_or_else(|| match self.written(key) {
            Some(blank) => blank.error(format!("`{key}` cannot be empty")),
            None => self.error(format!("`{key}` is missing here")),
        })
    }

    pub(super) fn read<'a, T: Value<'a>>(&'a self) -> Result<T> {
        T::from_item(self).ok_or_else(|| self.mismatch(T::EXPECTED))
    }

    /// This as a `T`, for where any other value is as good as none.
    pub(super) fn optional_value<'a, T: Value<'a>>(&'a self) -> Option<T> {
        T::from_item(self)
    }

    /// Whether the member `key` is one of `words`.
    pub(super) fn says(&self, key: &str, words: &[&str]) -> bool {
        let word = self.get(key).and_then(Item::optional_value::<&str>);
        word.is_some_and(|word| is_one_of(word, words))
    }

    pub(super) fn required<'a, T: Value<'a>>(&'a self, key: &str) -> Result<T> {
        self.need(key)?.read()
    }

    pub(super) fn optional<'a, T: Value<'a>>(&'a self, key: &str) -> Result<Option<T>> {
        self.get(key).map(Item::read).transpose()
    }

    /// The member `key`, or empty, zero or false.
    pub(super) fn or_default<'a, T: Value<'a> + Default>(&'a self, key: &str) -> Result<T> {
        self.optional(key).map(Option::unwrap_or_default)
    }

    /// The members of the list, or the children of the element, `key`; none if it is absent.
    pub(super) fn list(&self, key: &str) -> Result<&[Item]> {
        self.or_default(key)
    }

    /// The names in the list `key`, without the blank ones.
    pub(super) fn names(&self, key: &str) -> Result<Vec<Name>> {
        self.list(key)?.iter().filter(|member| !member.is_blank()).map(Item::read).collect()
    }

    /// The meaning of the word that this is.
    pub(super) fn choose<T: Copy>(&self, choices: &[(&str, T)]) -> Result<T> {
        let word: &str = self.read()?;
        let found = choices.iter().find(|(name, _)| name.eq_ignore_ascii_case(word));
        found.map(|&(_, meaning)| meaning).ok_or_else(|| {
            self.mismatch(&format!("one of {}", choices.iter().map(|(name, _)| *name).collect::<Vec<_>>().join(", ")))
        })
    }

    /// The named values under `key`; none if it is absent.
    pub(super) fn pairs(&self, key: &str) -> Result<Vec<Item>> {
        self.get(key).map_or(Ok(Vec::new()), Item::as_pairs)
    }

    /// The values of a JSON object, or of a list of `Name` and `Value` pairs, each keyed by its name.
    pub(super) fn as_pairs(&self) -> Result<Vec<Item>> {
        const PAIR_KEYS: [&str; 5] = ["Name", "Key", "IsEncrypted", "Type", "additionalProperties"];
        if let Data::Object(fields) = &self.data {
            return Ok(fields.iter().filter(|field| !matches!(field.data, Data::Null)).cloned().collect());
        }
        let pair = |pair: &Item| {
            let name = pair.get("Key").map_or_else(|| pair.required("Name"), Item::read)?;
            Ok(match pair.any(&["Value", "DefaultValue"]) {
                _ if pair.optional("IsEncrypted").is_ok_and(|flag| flag == Some(true)) => {
                    pair.with(Data::Unknown("it is encrypted".into())).named(name)
                }
                Some(value) => value.named(name),
                // Whatever else it holds may be a misspelt value.
                None if !pair
                    .members()
                    .iter()
                    .all(|member| member.is_blank() || PAIR_KEYS.iter().any(|key| member.is(key))) =>
                {
                    pair.with(Data::Unknown("it has no `Value`".into())).named(name)
                }
                None => pair.with(Data::Text("".into())).named(name),
            })
        };
        self.read::<&[Item]>()?.iter().filter(|member| !member.is_empty()).map(pair).collect()
    }

    /// A scalar's text with its spaces. A Boolean is spelt as it reaches a cluster.
    pub(super) fn spelling(&self) -> Option<&str> {
        match &self.data {
            Data::Text(text) | Data::Number(text) => Some(text),
            Data::Bool(value) => Some(if *value { "True" } else { "False" }),
            _ => None,
        }
    }

    pub(super) fn mismatch(&self, expected: &str) -> Diagnostic {
        match &self.data {
            Data::Unknown(reason) => self.error(format!("`{}` has no usable value: {reason}", self.key)),
            _ => self.error(format!("`{}` must be {expected}", self.key)),
        }
    }
}

/// Service Fabric's fixed words match in any case.
pub(super) fn is_one_of(word: &str, words: &[&str]) -> bool {
    words.iter().any(|other| other.eq_ignore_ascii_case(word))
}

/// What an [`Item`] can be read as.
pub(super) trait Value<'a>: Sized {
    const EXPECTED: &'static str;

    fn from_item(item: &'a Item) -> Option<Self>;
}

impl<'a> Value<'a> for &'a str {
    const EXPECTED: &'static str = "text";

    fn from_item(item: &'a Item) -> Option<Self> {
        item.spelling().map(str::trim)
    }
}

impl Value<'_> for Name {
    const EXPECTED: &'static str = "a name";

    fn from_item(item: &Item) -> Option<Self> {
        <&str>::from_item(item).filter(|name| !name.is_empty()).map(Name::from)
    }
}

impl<'a> Value<'a> for &'a [Item] {
    const EXPECTED: &'static str = "a list";

    fn from_item(item: &'a Item) -> Option<Self> {
        match &item.data {
            Data::List(members) => Some(members),
            Data::Element { members, attributes } => Some(&members[*attributes..]),
            _ => item.is_empty().then_some(&[]),
        }
    }
}

impl Value<'_> for bool {
    const EXPECTED: &'static str = "true or false";

    fn from_item(item: &Item) -> Option<Self> {
        match <&str>::from_item(item)?.to_ascii_lowercase().as_str() {
            "true" | "1" => Some(true),
            "false" | "0" => Some(false),
            _ => None,
        }
    }
}

impl Value<'_> for f64 {
    const EXPECTED: &'static str = "a number, with a point for decimals";

    fn from_item(item: &Item) -> Option<Self> {
        <&str>::from_item(item)?.parse().ok().filter(|number: &f64| number.is_finite())
    }
}

impl Value<'_> for i64 {
    const EXPECTED: &'static str = "a whole number";

    fn from_item(item: &Item) -> Option<Self> {
        let text = <&str>::from_item(item)?;
        let whole = text.split_once('.').filter(|(_, decimals)| decimals.bytes().all(|digit| digit == b'0'));
        whole.map_or(text, |(whole, _)| whole).parse().ok()
    }
}

impl Value<'_> for u32 {
    const EXPECTED: &'static str = "a whole number from 0 to 4294967295";

    fn from_item(item: &Item) -> Option<Self> {
        i64::from_item(item)?.try_into().ok()
    }
}

/// How many leading parts the paths of two documents have in common.
pub(super) fn shared_folders(first: &Item, second: &Item) -> usize {
    let [first, second] = [first, second].map(|item| std::path::absolute(&item.source.path).unwrap_or_default());
    first.components().zip(second.components()).take_while(|(a, b)| a == b).count()
}
