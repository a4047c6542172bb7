//! Certificates: true claims are confirmed, and false ones never are.
//!
//! `QUORATE_CASES` sets how many problems each property test draws, and `QUORATE_SEED` the first seed.

mod command;
#[path = "../../solver/tests/support/exhaustive.rs"]
mod exhaustive;
mod forgery;
mod loads;
mod regions;
mod replicas;
mod seating;
mod soundness;
#[path = "../support/mod.rs"]
mod support;
#[path = "../../solver/tests/support/tiny.rs"]
mod tiny;

use std::num::NonZeroUsize;
use std::time::Duration;

use fastrand::Rng;
use quorate::proof::Evidence;
use quorate::{Certificate, Options, Plan, Problem, Verification};
use serde_json::Value;

fn one_thread() -> Options {
    Options { threads: Some(NonZeroUsize::MIN), ..Options::default() }
}

/// Verifies as a forger would have it: with digests that fit.
fn verify_resealed(problem: &Problem, plan: &Plan, evidence: Evidence) -> Verification {
    quorate::verify(problem, plan, &Certificate::new(problem, plan, evidence), Duration::MAX)
}

/// `evidence` with a few numbers, words or list items changed; `None` if that no longer reads as evidence.
fn mutate<T: serde::Serialize + serde::de::DeserializeOwned>(evidence: &T, rng: &mut Rng) -> Option<T> {
    let mut value = serde_json::to_value(evidence).unwrap();
    for _ in 0..rng.usize(1..=3) {
        mutate_value(&mut value, rng);
    }
    serde_json::from_value(value).ok()
}

fn mutate_value(value: &mut Value, rng: &mut Rng) {
    const ROWS: [&str; 6] =
        ["fewest-primaries", "most-primaries", "fewest-drops", "most-drops", "fewest-moves", "most-moves"];
    let is_rich = |value: &&mut Value| value.as_array().is_none_or(|items| !items.is_empty()) && !value.is_null();
    let inner = match value {
        Value::Array(items) if !items.is_empty() && rng.u8(..8) == 0 => {
            let (one, other) = (rng.usize(..items.len()), rng.usize(..items.len()));
            match rng.u8(..3) {
                0 => drop(items.remove(one)),
                1 => items.insert(one, items[other].clone()),
                _ => items.swap(one, other),
            }
            return;
        }
        Value::Array(items) => items.iter_mut().filter(is_rich).collect(),
        Value::Object(fields) => {
            let evidence = fields.iter_mut().filter(|(key, _)| !["objective", "bound"].contains(&key.as_str()));
            evidence.map(|(_, value)| value).filter(is_rich).collect()
        }
        Value::Number(number) => {
            let old = number.as_i128().unwrap();
            let edges = [0, -old, u32::MAX.into(), i32::MIN.into(), 1 << 58, u64::MAX.into()];
            let near = [old + 1, old - 1, 2 * old, old / 2, old << 10, rng.i128(0..6), rng.i128(0..1 << 24)];
            let new = if rng.u8(..4) == 0 { rng.choice(edges) } else { rng.choice(near) };
            new.and_then(serde_json::Number::from_i128).into_iter().for_each(|new| *number = new);
            return;
        }
        Value::Bool(flag) => return *flag ^= true,
        Value::String(word) if ROWS.contains(&word.as_str()) => return *word = rng.choice(ROWS).unwrap().into(),
        _ => Vec::new(),
    };
    rng.choice(inner).into_iter().for_each(|inner| mutate_value(inner, rng));
}
