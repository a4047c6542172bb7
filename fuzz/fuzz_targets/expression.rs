//! Placement expressions.
#![no_main]

use quorate_grammar::{Constraint, Pass};

libfuzzer_sys::fuzz_target!(|text: &str| {
    match Constraint::parse(text) {
        Ok(constraint) => {
            for value in [None, Some("true"), Some("-1.5"), Some("fd:/dc0/rack1"), Some(text)] {
                constraint.matches(Pass::Ordinary, |_| value);
                constraint.matches(Pass::Primary, |_| value);
            }
            constraint.directive("FDPolicy");
        }
        Err(error) => assert!(text.get(error.span).is_some(), "the error points outside the text"),
    }
});
