//! The tolerant `Deserializer`. The type that is asked for decides how a scalar is read.

use std::borrow::Cow;

use jsonc_parser::tokens::Token;
use quorate_models::description::Text;
use serde::de::value::{CowStrDeserializer, MapAccessDeserializer};
use serde::de::{DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};

use super::{Error, Tokens, same_name};

type Result<T> = std::result::Result<T, Error>;
type Names = &'static [&'static str];

impl<'a> Tokens<'a> {
    /// Takes a scalar of any kind as it is spelt.
    fn spelling(&mut self, expected: &str) -> Result<Cow<'a, str>> {
        match self.take()? {
            Token::String(text) => Ok(text),
            Token::Number(text) => Ok(text.into()),
            Token::Boolean(value) => Ok(if value { "true" } else { "false" }.into()),
            other => Err(self.unexpected(expected, &other)),
        }
    }

    fn whole<T: TryFrom<i128>>(&mut self, lowest: i128, highest: i128) -> Result<T> {
        let text = self.spelling("a whole number")?;
        let value = parse_whole(text.trim()).ok_or_else(|| match parse_decimal(&text) {
            Some(value) => self.error(format!("expected a whole number, found {value}")),
            None => self.error("expected a whole number").help("write it in digits alone, such as 1000"),
        })?;
        T::try_from(value).map_err(|_| match value {
            ..0 if lowest == 0 => self.error(format!("{} is negative", text.trim())),
            _ => self.error(format!("{} is outside the range from {lowest} to {highest}", text.trim())),
        })
    }

    fn object<V: Visitor<'a>>(&mut self, fields: Option<Names>, keeps_null: bool, visitor: V) -> Result<V::Value> {
        self.open_object()?;
        let start = self.offset();
        let mut entries = Entries { tokens: self, fields, keeps_null, key: None, done: false };
        let value = visitor.visit_map(&mut entries);
        // A repeated key is noticed at that key; a missing one only at the end.
        let offset = entries.key.as_ref().filter(|_| !entries.done).map_or(start, |(_, offset)| *offset);
        value.map_err(|error| error.at(offset))
    }

    fn placed<T>(&self, result: Result<T>) -> Result<T> {
        result.map_err(|error| error.at(self.offset()))
    }
}

/// Also reads `5.0` and `1e3`, as spreadsheets and dynamic languages write whole numbers.
fn parse_whole(text: &str) -> Option<i128> {
    match text.parse::<u64>() {
        Ok(value) => Some(value.into()),
        Err(_) => text.parse().ok().or_else(|| parse_decimal(text).filter(|x| x.fract() == 0.0).map(|x| x as i128)),
    }
}

fn parse_decimal(text: &str) -> Option<f64> {
    text.trim().parse().ok().filter(|value: &f64| value.is_finite())
}

/// The one of `names` that `written` stands for, or else `written`.
fn respell<'a>(written: Cow<'a, str>, names: Names) -> Cow<'a, str> {
    if names.contains(&&*written) {
        return written;
    }
    names.iter().find(|name| same_name(name, &written)).map_or(written, |&name| name.into())
}

fn visit_text<'a, V: Visitor<'a>>(text: Cow<'a, str>, visitor: V) -> Result<V::Value> {
    match text {
        Cow::Borrowed(text) => visitor.visit_borrowed_str(text),
        Cow::Owned(text) => visitor.visit_string(text),
    }
}

macro_rules! whole_numbers {
    ($($method:ident $visit:ident $number:ty,)*) => {$(
        fn $method<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
            let value = self.whole(<$number>::MIN.into(), <$number>::MAX.into())?;
            self.placed(visitor.$visit(value))
        }
    )*};
}

impl<'a> Deserializer<'a> for &mut Tokens<'a> {
    type Error = Error;

    fn deserialize_any<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
        match self.peek()? {
            Token::OpenBrace => return self.object(None, true, visitor),
            Token::OpenBracket => return self.deserialize_seq(visitor),
            _ => {}
        }
        let value = match self.take()? {
            Token::String(text) => visit_text(text, visitor),
            Token::Boolean(value) => visitor.visit_bool(value),
            Token::Null => visitor.visit_unit(),
            Token::Number(text) => match (text.parse(), text.parse()) {
                (Ok(value), _) => visitor.visit_u64(value),
                (_, Ok(value)) => visitor.visit_i64(value),
                _ => visitor.visit_f64(parse_decimal(text).ok_or_else(|| self.error("this number is too large"))?),
            },
            other => Err(self.unexpected("a value", &other)),
        };
        self.placed(value)
    }

    fn deserialize_bool<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
        let text = self.spelling("true or false")?;
        let value = [false, true].into_iter().zip(["false", "true"]).find(|(_, name)| same_name(&text, name));
        self.placed(value.ok_or_else(|| Error::new("expected true or false")).and_then(|(v, _)| visitor.visit_bool(v)))
    }

    whole_numbers! {
        deserialize_u8 visit_u8 u8,
        deserialize_u16 visit_u16 u16,
        deserialize_u32 visit_u32 u32,
        deserialize_u64 visit_u64 u64,
        deserialize_i8 visit_i8 i8,
        deserialize_i16 visit_i16 i16,
        deserialize_i32 visit_i32 i32,
        deserialize_i64 visit_i64 i64,
    }

    fn deserialize_f64<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
        let value = parse_decimal(&self.spelling("a number")?);
        let value = value.ok_or_else(|| self.error("expected a number").help("write it with a point, such as 0.15"))?;
        self.placed(visitor.visit_f64(value))
    }

    fn deserialize_f32<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
        self.deserialize_f64(visitor)
    }

    fn deserialize_str<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
        let text = self.spelling("text")?;
        self.placed(visit_text(text, visitor))
    }

    fn deserialize_string<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
        self.deserialize_str(visitor)
    }

    fn deserialize_option<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
        if !matches!(self.peek()?, Token::Null) {
            return visitor.visit_some(self);
        }
        self.take()?;
        visitor.visit_none()
    }

    fn deserialize_newtype_struct<V: Visitor<'a>>(self, name: &'static str, visitor: V) -> Result<V::Value> {
        if name == Text::SERDE_NAME { self.deserialize_str(visitor) } else { visitor.visit_newtype_struct(self) }
    }

    fn deserialize_seq<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
        self.open_list()?;
        let start = self.offset();
        let mut items = Items { tokens: self, count: 0, done: false };
        let value = visitor.visit_seq(&mut items).map_err(|error| error.at(start))?;
        if !items.done && items.tokens.next_item(items.count == 0)? {
            return Err(items.tokens.error(format!("expected only {} items in this list", items.count)));
        }
        Ok(value)
    }

    fn deserialize_map<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
        self.object(None, false, visitor)
    }

    fn deserialize_struct<V: Visitor<'a>>(self, _: &'static str, fields: Names, visitor: V) -> Result<V::Value> {
        self.object(Some(fields), false, visitor)
    }

    fn deserialize_enum<V: Visitor<'a>>(self, _: &'static str, variants: Names, visitor: V) -> Result<V::Value> {
        if *self.peek()? != Token::OpenBrace {
            let name = respell(self.spelling("text")?, variants);
            return self.placed(visitor.visit_enum(CowStrDeserializer::new(name)));
        }
        self.open_object()?;
        let mut entries = Entries { tokens: self, fields: Some(variants), keeps_null: true, key: None, done: false };
        let value = visitor.visit_enum(MapAccessDeserializer::new(&mut entries));
        let value = self.placed(value)?;
        self.next_key(false)?.map_or(Ok(value), |_| Err(self.error("expected only one key in this object")))
    }

    serde::forward_to_deserialize_any! {
        <V: Visitor<'a>>
        i128 u128 char bytes byte_buf unit unit_struct tuple tuple_struct identifier ignored_any
    }
}

struct Items<'t, 'a> {
    tokens: &'t mut Tokens<'a>,
    count: usize,
    done: bool,
}

impl<'a> SeqAccess<'a> for Items<'_, 'a> {
    type Error = Error;

    fn next_element_seed<T: DeserializeSeed<'a>>(&mut self, seed: T) -> Result<Option<T::Value>> {
        self.done = self.done || !self.tokens.next_item(self.count == 0)?;
        if self.done {
            return Ok(None);
        }
        self.count += 1;
        let item = seed.deserialize(&mut *self.tokens);
        item.map(Some).map_err(|error| error.at(self.tokens.offset()).under(self.count - 1))
    }
}

struct Entries<'t, 'a> {
    tokens: &'t mut Tokens<'a>,
    /// A struct's field names; a map's keys are taken as they are written.
    fields: Option<Names>,
    keeps_null: bool,
    /// The latest key, with its offset.
    key: Option<(Cow<'a, str>, usize)>,
    done: bool,
}

impl<'a> MapAccess<'a> for Entries<'_, 'a> {
    type Error = Error;

    fn next_key_seed<K: DeserializeSeed<'a>>(&mut self, seed: K) -> Result<Option<K::Value>> {
        while let Some((written, offset)) = self.tokens.next_key(self.key.is_none())? {
            // Editors find a file's schema through this key.
            let is_for_editors = self.tokens.is_at_top()
                && written == "$schema"
                && self.fields.is_some_and(|fields| !fields.contains(&"$schema"));
            let key = respell(written, self.fields.unwrap_or_default());
            self.key = Some((key.clone(), offset));
            if is_for_editors || (!self.keeps_null && matches!(self.tokens.peek()?, Token::Null)) {
                self.tokens.skip_value()?;
                continue;
            }
            return seed.deserialize(Key(key)).map(Some);
        }
        self.done = true;
        Ok(None)
    }

    fn next_value_seed<V: DeserializeSeed<'a>>(&mut self, seed: V) -> Result<V::Value> {
        let value = seed.deserialize(&mut *self.tokens);
        let key = self.key.as_ref().map_or("", |(key, _)| key);
        value.map_err(|error| error.at(self.tokens.offset()).under(key))
    }
}

/// An object's key. Unlike serde's own string deserializers, it also fills a newtype.
struct Key<'a>(Cow<'a, str>);

impl<'a> Deserializer<'a> for Key<'a> {
    type Error = Error;

    fn deserialize_any<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
        visit_text(self.0, visitor)
    }

    fn deserialize_newtype_struct<V: Visitor<'a>>(self, _: &'static str, visitor: V) -> Result<V::Value> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_enum<V: Visitor<'a>>(self, _: &'static str, variants: Names, visitor: V) -> Result<V::Value> {
        visitor.visit_enum(CowStrDeserializer::new(respell(self.0, variants)))
    }

    serde::forward_to_deserialize_any! {
        <V: Visitor<'a>>
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf option unit
        unit_struct seq tuple tuple_struct map struct identifier ignored_any
    }
}
