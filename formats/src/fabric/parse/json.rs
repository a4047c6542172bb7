//! JSON to an [`Item`].

use std::collections::hash_map::Entry;

use jsonc_parser::tokens::Token;
use rustc_hash::FxHashMap;

use super::{Data, Item, Reader, Result};
use crate::json::{Error, Tokens};

impl Reader {
    pub(super) fn json(&self) -> Result<Item> {
        let read = |text: &str| {
            let mut builder = Builder { reader: self, tokens: Tokens::new(text), values: 0 };
            (builder.document(), builder.tokens.met_raw_control)
        };
        match read(self.text()) {
            (Err(error), true) => read(&join_lines_in_strings(self.text())).0.map_err(|_| error),
            (result, _) => result,
        }
    }
}

struct Builder<'a> {
    reader: &'a Reader,
    tokens: Tokens<'a>,
    values: usize,
}

impl<'a> Builder<'a> {
    fn document(&mut self) -> Result<Item> {
        let item = self.value("the file", 1)?;
        self.step(Tokens::finish).map(|()| item)
    }

    fn step<T>(&mut self, step: impl FnOnce(&mut Tokens<'a>) -> std::result::Result<T, Error>) -> Result<T> {
        step(&mut self.tokens).map_err(|error| error.into_diagnostic(&self.reader.source, self.reader.start))
    }

    fn value(&mut self, key: &str, depth: usize) -> Result<Item> {
        let first = self.step(|tokens| tokens.peek().cloned())?;
        let offset = self.tokens.offset();
        self.values += 1;
        self.reader.check_count(offset, self.values)?;
        self.reader.check_depth(offset, depth)?;
        let data = match first {
            Token::OpenBrace => Data::Object(self.fields(depth)?.into()),
            Token::OpenBracket => Data::List(self.members(key, depth)?.into()),
            _ => self.step(scalar)?,
        };
        Ok(self.reader.item(key, offset, data))
    }

    fn members(&mut self, key: &str, depth: usize) -> Result<Vec<Item>> {
        self.step(Tokens::open_list)?;
        let mut members = Vec::new();
        while self.step(|tokens| tokens.next_item(members.is_empty()))? {
            members.push(self.value(key, depth + 1)?);
        }
        Ok(members)
    }

    fn fields(&mut self, depth: usize) -> Result<Vec<Item>> {
        self.step(Tokens::open_object)?;
        let (mut fields, mut positions) = (Vec::new(), FxHashMap::default());
        while let Some((key, _)) = self.step(|tokens| tokens.next_key(fields.is_empty()))? {
            let field = self.value(&key, depth + 1)?;
            match positions.entry(key) {
                Entry::Vacant(entry) => {
                    entry.insert(fields.len());
                    fields.push(field);
                }
                Entry::Occupied(entry) => {
                    let first: &mut Item = &mut fields[*entry.get()];
                    if field.spelling().is_none() || field.spelling() != first.spelling() {
                        *first = field.with(Data::Unknown("its key is given twice".into()));
                    }
                }
            }
        }
        Ok(fields)
    }
}

fn scalar(tokens: &mut Tokens) -> std::result::Result<Data, Error> {
    Ok(match tokens.take()? {
        Token::Null => Data::Null,
        Token::Boolean(value) => Data::Bool(value),
        Token::Number(text) => Data::Number(text.into()),
        Token::String(text) => Data::Text(text.into()),
        other => return Err(tokens.unexpected("a value", &other)),
    })
}

/// An ARM template's strings may span lines. Their breaks become spaces, so every offset stays as it was.
fn join_lines_in_strings(mut rest: &str) -> String {
    let mut joined = String::with_capacity(rest.len());
    while let Some(start) = rest.find(['"', '/']) {
        let (before, token) = rest.split_at(start);
        let mut is_escaped = false;
        let closes = |c: char| {
            let is_end = c == '"' && !is_escaped;
            is_escaped = c == '\\' && !is_escaped;
            is_end
        };
        let end = match token.as_bytes() {
            [b'"', ..] => token[1..].find(closes).map(|last| last + 2),
            [_, b'/', ..] => token.find('\n'),
            _ => token.find("*/").map(|last| last + 2),
        };
        let (token, after) = token.split_at(end.unwrap_or(token.len()));
        joined.extend([before, &token.replace(['\r', '\n', '\t'], " ")]);
        rest = after;
    }
    joined + rest
}
