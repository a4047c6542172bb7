//! The syntax of a template expression, such as `concat(variables('types')[0].name, 'x')`.

use crate::fabric::parse::MAX_DEPTH;

pub(super) enum Expression<'a> {
    Text(String),
    Number(i64),
    Call(&'a str, Vec<Expression<'a>>),
    /// A value and an index or a property name.
    Member(Box<[Expression<'a>; 2]>),
}

/// Parses the text between the outer brackets. `None` if it is malformed or nests too deeply.
pub(super) fn parse(text: &str) -> Option<Expression<'_>> {
    let mut parser = Parser { rest: text };
    parser.expression(0).filter(|_| parser.rest.trim().is_empty())
}

struct Parser<'a> {
    rest: &'a str,
}

impl<'a> Parser<'a> {
    fn take(&mut self, symbol: char) -> Option<()> {
        self.rest = self.rest.trim_start().strip_prefix(symbol)?;
        Some(())
    }

    fn word(&mut self, also: &[char]) -> Option<&'a str> {
        let text = self.rest.trim_start();
        let end = text.find(|c: char| !c.is_alphanumeric() && !also.contains(&c)).unwrap_or(text.len());
        self.rest = &text[end..];
        (end > 0).then(|| &text[..end])
    }

    fn expression(&mut self, depth: usize) -> Option<Expression<'a>> {
        let mut value = (depth < MAX_DEPTH).then(|| self.atom(depth))??;
        for depth in depth + 1..MAX_DEPTH {
            let member = if self.take('.').is_some() {
                Expression::Text(self.word(&['_', '$'])?.into())
            } else if self.take('[').is_some() {
                let index = self.expression(depth)?;
                self.take(']').map(|()| index)?
            } else {
                return Some(value);
            };
            value = Expression::Member(Box::new([value, member]));
        }
        None
    }

    fn atom(&mut self, depth: usize) -> Option<Expression<'a>> {
        if self.take('\'').is_some() {
            return self.quoted().map(Expression::Text);
        }
        let name = self.word(&['_', '-', '.'])?;
        if let Ok(number) = name.parse() {
            return Some(Expression::Number(number));
        }
        self.take('(')?;
        let mut arguments = Vec::new();
        while self.take(')').is_none() {
            if !arguments.is_empty() {
                self.take(',')?;
            }
            arguments.push(self.expression(depth + 1)?);
        }
        Some(Expression::Call(name, arguments))
    }

    /// A doubled quote stands for one.
    fn quoted(&mut self) -> Option<String> {
        let mut text = String::new();
        loop {
            let (part, rest) = self.rest.split_once('\'')?;
            text.push_str(part);
            self.rest = rest;
            let Some(rest) = rest.strip_prefix('\'') else { return Some(text) };
            text.push('\'');
            self.rest = rest;
        }
    }
}
