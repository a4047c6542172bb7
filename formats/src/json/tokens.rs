//! JSON's punctuation, over jsonc-parser's scanner.

use std::borrow::Cow;
use std::mem::discriminant;

use jsonc_parser::errors::{ParseError, ParseErrorKind};
use jsonc_parser::tokens::Token;
use jsonc_parser::{ParseStringErrorKind, Scanner, ScannerOptions};
use quorate_models::Step;
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::{Error, MAX_DEPTH, same_name};

type Result<T> = std::result::Result<T, Error>;

pub(crate) struct Tokens<'a> {
    scanner: Scanner<'a>,
    peeked: Option<Token<'a>>,
    depth: usize,
    /// Whether reading failed on a line break, a tab or the like within a string.
    pub(crate) met_raw_control: bool,
}

impl<'a> Tokens<'a> {
    pub(crate) fn new(text: &'a str) -> Self {
        let options = ScannerOptions {
            allow_hexadecimal_numbers: false,
            allow_non_finite_numbers: false,
            ..ScannerOptions::default()
        };
        Self { scanner: Scanner::new(text, &options), peeked: None, depth: 0, met_raw_control: false }
    }

    /// Where the token last taken or peeked at begins.
    pub(crate) fn offset(&self) -> usize {
        self.scanner.token_start()
    }

    #[inline]
    fn scan(&mut self) -> Result<Option<Token<'a>>> {
        loop {
            match self.scanner.scan() {
                Ok(Some(Token::CommentLine(_) | Token::CommentBlock(_))) => {}
                Ok(token) => return Ok(token),
                Err(error) => return Err(self.malformed(&error)),
            }
        }
    }

    #[cold]
    fn malformed(&mut self, error: &ParseError) -> Error {
        use ParseStringErrorKind::{InvalidUnicodeEscapeSequence, UnexpectedControlCharacter};
        self.met_raw_control = matches!(error.kind(), ParseErrorKind::String(UnexpectedControlCharacter));
        let cause = match error.kind() {
            // The scanner's message would quote the text.
            ParseErrorKind::String(InvalidUnicodeEscapeSequence(_)) => "invalid escape".into(),
            kind => kind.to_string().to_lowercase(),
        };
        Error::new(format!("this is not valid JSON: {cause}")).at(error.range().start)
    }

    #[inline]
    pub(crate) fn take(&mut self) -> Result<Token<'a>> {
        match self.peeked.take() {
            Some(token) => Ok(token),
            None => self.scan()?.ok_or_else(|| self.error("the file ends too early")),
        }
    }

    #[inline]
    pub(crate) fn peek(&mut self) -> Result<&Token<'a>> {
        let token = self.take()?;
        Ok(self.peeked.insert(token))
    }

    #[cold]
    pub(super) fn error(&self, message: impl Into<String>) -> Error {
        Error::new(message).at(self.offset())
    }

    #[cold]
    pub(crate) fn unexpected(&self, expected: &str, found: &Token) -> Error {
        let kind = match found {
            Token::OpenBrace => "an object".into(),
            Token::OpenBracket => "a list".into(),
            Token::String(_) => "text".into(),
            Token::Word(_) => return self.error(format!("expected {expected}")).help("put text in double quotes"),
            Token::Number(_) => "a number".into(),
            other => format!("`{}`", other.as_str()),
        };
        self.error(format!("expected {expected}, found {kind}"))
    }

    pub(crate) fn finish(&mut self) -> Result<()> {
        self.scan()?.map_or(Ok(()), |token| Err(self.unexpected("the end of the file", &token)))
    }

    pub(crate) fn open_object(&mut self) -> Result<()> {
        match self.take()? {
            Token::OpenBrace => self.descend(),
            other => Err(self.unexpected("an object", &other)),
        }
    }

    pub(crate) fn open_list(&mut self) -> Result<()> {
        match self.take()? {
            Token::OpenBracket => self.descend(),
            other => Err(self.unexpected("a list", &other)),
        }
    }

    fn descend(&mut self) -> Result<()> {
        self.depth += 1;
        if self.depth > MAX_DEPTH {
            return Err(self.error(format!("lists and objects nest more than {MAX_DEPTH} deep")));
        }
        Ok(())
    }

    pub(super) fn is_at_top(&self) -> bool {
        self.depth == 1
    }

    /// Passes the comma before an item and takes the item's first token, or passes `close`.
    #[inline]
    fn next_part(&mut self, first: bool, close: &Token) -> Result<Option<Token<'a>>> {
        let mut token = self.take()?;
        let closes = |token: &Token| discriminant(token) == discriminant(close);
        if !first && !closes(&token) {
            if !matches!(token, Token::Comma) {
                return Err(self.unexpected(&format!("`,` or `{}`", close.as_str()), &token));
            }
            token = self.take()?;
        }
        if closes(&token) {
            self.depth -= 1;
            return Ok(None);
        }
        Ok(Some(token))
    }

    /// Moves to a list's next item, or past the list's end.
    pub(crate) fn next_item(&mut self, first: bool) -> Result<bool> {
        self.peeked = self.next_part(first, &Token::CloseBracket)?;
        Ok(self.peeked.is_some())
    }

    /// Moves to an object's next value and returns its key with the key's offset, or moves past the object's end.
    pub(crate) fn next_key(&mut self, first: bool) -> Result<Option<(Cow<'a, str>, usize)>> {
        let key = match self.next_part(first, &Token::CloseBrace)? {
            None => return Ok(None),
            Some(Token::String(key)) => key,
            Some(Token::Word(key)) => key.into(),
            Some(other) => return Err(self.unexpected("a key", &other)),
        };
        let offset = self.offset();
        match self.take()? {
            Token::Colon => Ok(Some((key, offset))),
            other => Err(self.unexpected("`:`", &other)),
        }
    }

    pub(super) fn skip_value(&mut self) -> Result<()> {
        IgnoredAny::deserialize(self).map(drop)
    }

    /// Passes a value by its brackets alone, for a search that the real reading follows or precedes.
    pub(super) fn leap_value(&mut self) -> Result<()> {
        let (mut token, mut open) = (self.take()?, 0);
        loop {
            match token {
                Token::OpenBrace | Token::OpenBracket => open += 1,
                Token::CloseBrace | Token::CloseBracket => open -= 1,
                _ => {}
            }
            if open <= 0 {
                return Ok(());
            }
            token = self.scan()?.ok_or_else(|| self.error("the file ends too early"))?;
        }
    }

    /// Moves to the value one `step` inside the next value, and tells whether there is one.
    pub(super) fn enter(&mut self, step: &Step) -> Result<bool> {
        if matches!(step, Step::Key(_)) { self.open_object() } else { self.open_list() }?;
        let mut position = 0;
        loop {
            let found = match step {
                Step::Index(index) => self.next_item(position == 0)?.then_some(position == *index),
                Step::Key(name) => self.next_key(position == 0)?.map(|(key, _)| same_name(&key, name)),
            };
            if found != Some(false) {
                return Ok(found.is_some());
            }
            self.leap_value()?;
            position += 1;
        }
    }
}
