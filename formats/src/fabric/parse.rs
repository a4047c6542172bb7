//! XML or JSON text to an [`Item`]. The parsers' own messages quote the input, so they are not passed on.

use std::cell::OnceCell;
use std::collections::hash_map::Entry;
use std::sync::Arc;

use jsonc_parser::ast::Value;
use jsonc_parser::common::Ranged;
use jsonc_parser::errors::ParseErrorKind;
use jsonc_parser::{CollectOptions, ParseOptions, ParseStringErrorKind};
use rustc_hash::FxHashMap;

use super::Result;
use super::item::{Data, Item};
use crate::{Diagnostic, Source};

/// The deepest nesting of elements, objects and lists.
pub(super) const MAX_DEPTH: usize = 64;
/// The largest Service Fabric file or reply, in bytes.
pub const MAX_DOCUMENT_BYTES: usize = 64 << 20;

pub(super) fn parse(source: Source) -> Result<Item> {
    if source.text.len() > MAX_DOCUMENT_BYTES {
        let message = format!("a Service Fabric file has at most {MAX_DOCUMENT_BYTES} bytes");
        return Err(Diagnostic::in_file(&source.path, message));
    }
    let text = source.text.trim_start_matches(|c: char| c.is_whitespace() || c == '\u{feff}');
    let (first, start) = (text.chars().next(), source.text.len() - text.len());
    let reader = Reader { source: Arc::new(source), start };
    match first {
        Some('<') => reader.xml(),
        Some('{' | '[' | '/') => reader.json(),
        Some(_) => Err(reader.error(0, "this is neither XML nor JSON")),
        None => Err(Diagnostic::in_file(&reader.source.path, "the file is empty")),
    }
}

struct Reader {
    source: Arc<Source>,
    /// Where the document starts, after any blank space.
    start: usize,
}

impl Reader {
    fn text(&self) -> &str {
        &self.source.text[self.start..]
    }

    fn error(&self, offset: usize, message: impl Into<String>) -> Diagnostic {
        Diagnostic::at(&self.source, self.start + offset, message)
    }

    fn item(&self, key: &str, offset: usize, data: Data) -> Item {
        Item { key: key.into(), source: Arc::clone(&self.source), offset: self.start + offset, data }
    }

    fn check_depth(&self, offset: usize, depth: usize) -> Result<()> {
        if depth > MAX_DEPTH {
            return Err(self.error(offset, format!("the nesting is deeper than {MAX_DEPTH} levels")));
        }
        Ok(())
    }

    fn xml(&self) -> Result<Item> {
        let document = roxmltree::Document::parse(self.text()).map_err(|error| self.xml_error(&error))?;
        self.element(document.root_element(), 1)
    }

    fn element(&self, node: roxmltree::Node, depth: usize) -> Result<Item> {
        self.check_depth(node.range().start, depth)?;
        let mut members: Vec<Item> = (node.attributes().filter(|attribute| attribute.namespace().is_none()))
            .map(|attribute| self.item(attribute.name(), attribute.range().start, Data::Text(attribute.value().into())))
            .collect();
        let attributes = members.len();
        for child in node.children().filter(roxmltree::Node::is_element) {
            members.push(self.element(child, depth + 1)?);
        }
        let data = if members.is_empty() {
            let parts = node.children().filter(roxmltree::Node::is_text).filter_map(|part| part.text());
            Data::Text(parts.collect::<String>().into())
        } else {
            Data::Element { members: members.into(), attributes }
        };
        Ok(self.item(node.tag_name().name(), node.range().start, data))
    }

    fn xml_error(&self, error: &roxmltree::Error) -> Diagnostic {
        use roxmltree::Error::*;
        let (text, position) = (self.text(), error.pos());
        let line: usize = text.split_inclusive('\n').take(position.row as usize - 1).map(str::len).sum();
        let column: usize = text[line..].chars().take(position.col as usize - 1).map(char::len_utf8).sum();
        let here = line + column;
        let (offset, cause) = match error {
            DtdDetected => (text.find("<!DOCTYPE").unwrap_or(0), "a DOCTYPE and its entities are not allowed"),
            UnclosedRootNode | UnexpectedEndOfStream | NoRootNode => (text.len(), "the file ends too early"),
            UnexpectedCloseTag(..) => (here, "this closing tag does not match the open element"),
            UnknownEntityReference(..) | MalformedEntityReference(_) => (here, "write this `&` as `&amp;`"),
            InvalidAttributeValue(_) | InvalidChar(_, b'<', _) => (here, "write `<` in a value as `&lt;`"),
            InvalidName(_) => (here, "a name is expected here; in text, write `<` as `&lt;`"),
            DuplicatedAttribute(..) => (here, "this attribute is given twice"),
            UnknownNamespace(..) => (here, "this namespace prefix is not declared"),
            UnexpectedDeclaration(_) => (here, "the `<?xml` declaration must come first"),
            InvalidComment(_) => (here, "a comment cannot hold `--`"),
            InvalidChar2("a quote", ..) => (here, "a value must stand in straight quotes"),
            _ => (here, "this character is not expected here"),
        };
        self.error(offset, format!("not valid XML: {cause}"))
    }

    fn json(&self) -> Result<Item> {
        let options = ParseOptions { allow_missing_commas: false, ..ParseOptions::default() };
        let parse = |text| jsonc_parser::parse_to_ast(text, &CollectOptions::default(), &options);
        let joined = OnceCell::new();
        let parsed = parse(self.text()).or_else(|error| match error.kind() {
            ParseErrorKind::String(ParseStringErrorKind::UnexpectedControlCharacter) => {
                parse(joined.get_or_init(|| join_lines_in_strings(self.text()))).map_err(|_| error)
            }
            _ => Err(error),
        });
        let parsed = parsed.map_err(|error| {
            let cause = match error.kind() {
                ParseErrorKind::String(ParseStringErrorKind::InvalidUnicodeEscapeSequence(_)) => {
                    "invalid escape".into()
                }
                ParseErrorKind::NestingDepthExceeded => format!("the nesting is deeper than {MAX_DEPTH} levels"),
                kind => kind.to_string().to_lowercase(),
            };
            self.error(error.range().start, format!("not valid JSON: {cause}"))
        })?;
        self.value("the file", &parsed.value.ok_or_else(|| self.error(0, "the file holds only comments"))?, 1)
    }

    fn value(&self, key: &str, value: &Value, depth: usize) -> Result<Item> {
        self.check_depth(value.start(), depth)?;
        let data = match value {
            Value::NullKeyword(_) => Data::Null,
            Value::BooleanLit(literal) => Data::Bool(literal.value),
            Value::NumberLit(literal) => Data::Number(literal.value.into()),
            Value::StringLit(literal) => Data::Text(literal.value.as_ref().into()),
            Value::Array(list) => Data::List(
                list.elements.iter().map(|member| self.value(key, member, depth + 1)).collect::<Result<_>>()?,
            ),
            Value::Object(object) => Data::Object(self.fields(object, depth)?.into()),
        };
        Ok(self.item(key, value.start(), data))
    }

    fn fields(&self, object: &jsonc_parser::ast::Object, depth: usize) -> Result<Vec<Item>> {
        let mut fields: Vec<Item> = Vec::with_capacity(object.properties.len());
        let mut positions = FxHashMap::default();
        for property in &object.properties {
            let field = self.value(property.name.as_str(), &property.value, depth + 1)?;
            match positions.entry(property.name.as_str()) {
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
