//! When two names are so alike that one is probably a slip for the other.
//!
//! The members of a series are not alike: `Cpu1` and `Cpu2`, `zone-a` and `zone-b`, `Cpu` and `Gpu`.

use crate::trim_name;

/// A name without what people vary unawares: letter case, separators, quotes and leading zeros.
pub(super) fn fold(name: &str) -> String {
    letters(name).map(|(letter, _)| letter).collect()
}

/// The characters of [`fold`], each with whether it begins a word.
fn letters(name: &str) -> impl Iterator<Item = (char, bool)> {
    let is_separator = |c: char| "-_.'\"".contains(c) || trim_name(c.encode_utf8(&mut [0; 4])).is_empty();
    let (mut rest, mut previous, mut kept) = (name.chars().peekable(), ' ', ' ');
    std::iter::from_fn(move || {
        loop {
            let current = rest.next()?;
            let before = std::mem::replace(&mut previous, current);
            let precedes_digit = rest.peek().is_some_and(char::is_ascii_digit);
            let letter = match current {
                // `1-1` is not `11`.
                _ if is_separator(current) && kept.is_ascii_digit() && precedes_digit => '-',
                _ if is_separator(current) => continue,
                '0' if !kept.is_ascii_digit() && precedes_digit => continue,
                _ => current.to_lowercase().next().unwrap_or(current),
            };
            kept = letter;
            return Some((letter, !before.is_alphabetic() || (before.is_lowercase() && current.is_uppercase())));
        }
    })
}

/// A name, ready to be compared with many.
pub(super) struct Spelling {
    letters: Vec<char>,
    begins_word: Vec<bool>,
}

impl Spelling {
    pub(super) fn of(name: &str) -> Self {
        let (letters, begins_word) = letters(name).unzip();
        Self { letters, begins_word }
    }

    pub(super) fn folds_like(&self, other: &Self) -> bool {
        self.letters == other.letters
    }

    /// Whether they fold alike, or but for one letter that is added, changed or swapped with the next.
    pub(super) fn is_near(&self, other: &Self) -> bool {
        /// Among shorter names, any two are near.
        const SHORTEST: usize = 3;
        let (one, two) = (&self.letters, &other.letters);
        if one.len().abs_diff(two.len()) > 1 {
            return false;
        }
        let start = one.iter().zip(two).take_while(|(a, b)| a == b).count();
        let end = one[start..].iter().rev().zip(two[start..].iter().rev()).take_while(|(a, b)| a == b).count();
        match (&one[start..one.len() - end], &two[start..two.len() - end]) {
            ([], []) => true,
            _ if one.len().max(two.len()) < SHORTEST => false,
            (left, right) if left.iter().chain(right).all(|letter| !letter.is_alphabetic()) => false,
            ([], [_]) => !other.marks_series(start),
            ([_], []) => !self.marks_series(start),
            ([_], [_]) => !(self.is_acronym_head(start) || (self.marks_series(start) && other.marks_series(start))),
            ([a, b], [c, d]) => (a, b) == (d, c),
            _ => false,
        }
    }

    /// Whether one is the other with a unit after it, as with `Memory` and `MemoryInMb`.
    pub(super) fn differs_by_unit(&self, other: &Self) -> bool {
        const UNITS: [&str; 11] = ["kb", "mb", "gb", "tb", "kib", "mib", "gib", "bytes", "cores", "milli", "percent"];
        let is_unit = |tail: &[char]| {
            let tail = tail.strip_prefix(&['i', 'n']).unwrap_or(tail);
            UNITS.iter().any(|unit| unit.chars().eq(tail.iter().copied()))
        };
        let (one, two) = (self.letters.as_slice(), other.letters.as_slice());
        one.strip_prefix(two).or(two.strip_prefix(one)).is_some_and(is_unit)
    }

    fn word_length(&self, start: usize) -> usize {
        let goes_on = |&at: &usize| !self.begins_word[at] && self.letters[at].is_alphabetic();
        1 + (start + 1..self.letters.len()).take_while(goes_on).count()
    }

    /// Whether the letter at `position` is a later word of its own, like the `B` of `DiskB`.
    fn marks_series(&self, position: usize) -> bool {
        position > 0 && self.begins_word[position] && self.word_length(position) == 1
    }

    /// Whether `position` is the first letter of a name that begins like `Cpu` or `RxBytes`.
    fn is_acronym_head(&self, position: usize) -> bool {
        position == 0 && self.word_length(0) <= 3
    }
}
