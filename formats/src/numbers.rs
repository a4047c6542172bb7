//! Reads a file that is a plain list of whole numbers, as public benchmarks are.

use std::str::SplitWhitespace;

use quorate_models::description::Amounts;
use quorate_models::limits::MAX_AMOUNT;

use crate::{Diagnostic, Source};

pub(crate) struct Numbers<'a> {
    source: &'a Source,
    words: SplitWhitespace<'a>,
    /// The word that was read last.
    last: &'a str,
}

impl<'a> Numbers<'a> {
    pub(crate) fn new(source: &'a Source) -> Self {
        Self { source, words: source.text.split_whitespace(), last: &source.text[..0] }
    }

    /// The next number, which is `what` and at most `most`.
    pub(crate) fn take(&mut self, what: &str, most: u64) -> Result<u64, Diagnostic> {
        let Some(word) = self.words.next() else {
            let end = self.source.text.trim_end().len();
            return Err(Diagnostic::at(self.source, end, format!("the file ends where {what} should be")));
        };
        self.last = word;
        let number = word.parse().ok().filter(|&number| number <= most);
        number.ok_or_else(|| self.refuse(format!("{what} must be a whole number from 0 to {most}")))
    }

    /// The next number, which is `what` and an index into `count` things.
    pub(crate) fn take_index(&mut self, what: &str, count: usize) -> Result<usize, Diagnostic> {
        let index = self.take(what, count.saturating_sub(1) as u64)? as usize;
        if index < count { Ok(index) } else { Err(self.refuse(format!("there is none that could be {what}"))) }
    }

    /// An amount for each of the metrics `R0`, `R1` and so on.
    pub(crate) fn take_amounts(&mut self, what: &str, metrics: usize) -> Result<Amounts, Diagnostic> {
        (0..metrics).map(|index| Ok((metric_name(index), self.take(what, MAX_AMOUNT)?))).collect()
    }

    /// Refuses anything after `last`, the thing that the file should end with.
    pub(crate) fn finish(mut self, last: &str) -> Result<(), Diagnostic> {
        let Some(word) = self.words.next() else { return Ok(()) };
        self.last = word;
        Err(self.refuse(format!("the file goes on after {last}")))
    }

    /// An error at the number that was read last.
    pub(crate) fn refuse(&self, message: String) -> Diagnostic {
        Diagnostic::at(self.source, self.last.as_ptr().addr() - self.source.text.as_ptr().addr(), message)
    }
}

pub(crate) fn metric_name(index: usize) -> String {
    format!("R{index}")
}
