//! XML to an [`Item`]. roxmltree's own messages quote the input, so they are not passed on.

use rustc_hash::FxHashSet;

use super::{Data, Item, Reader, Result};
use crate::Diagnostic;

/// The most attributes of one element, and namespace prefixes in a file. roxmltree compares each pair.
const MAX_NAMES: usize = 100;

impl Reader {
    pub(super) fn xml(&self) -> Result<Item> {
        self.check_markup()?;
        let document = roxmltree::Document::parse(self.text()).map_err(|error| self.xml_error(&error))?;
        self.element(document.root_element(), 1)
    }

    /// Counts tags and attributes from above, before roxmltree makes room for them.
    fn check_markup(&self) -> Result<()> {
        let (text, mut values, mut attributes) = (self.text(), 0, 0);
        for (at, mark) in text.bytes().enumerate().filter(|(_, byte)| matches!(byte, b'<' | b'=')) {
            let is_attribute = || text[at + 1..].trim_ascii_start().starts_with(['"', '\'']);
            attributes = if mark == b'<' { 0 } else { attributes + usize::from(is_attribute()) };
            // Text may follow each tag.
            values += 1 + usize::from(mark == b'<');
            self.check_count(at, values)?;
            if attributes > MAX_NAMES {
                return Err(self.error(at, format!("an element has at most {MAX_NAMES} attributes")));
            }
        }
        let mut prefixes = FxHashSet::default();
        for (at, mark) in text.match_indices("xmlns:") {
            prefixes.insert(text[at + mark.len()..].split(['=', ':']).next());
            if prefixes.len() > MAX_NAMES {
                return Err(self.error(at, format!("a file has at most {MAX_NAMES} namespace prefixes")));
            }
        }
        Ok(())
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
}
