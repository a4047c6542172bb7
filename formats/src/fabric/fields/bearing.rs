//! What a field means for placement.

use quorate_models::Name;
use rustc_hash::FxHashMap;

#[derive(Clone, Copy)]
pub(super) enum Bearing {
    Read,
    Unmodelled(usize),
    Idle,
    Unknown { meant: Option<&'static str> },
}

/// What was found out about each key so far, by owner. Long lists repeat the same few keys.
#[derive(Default)]
pub(in crate::fabric) struct Bearings(pub(super) FxHashMap<&'static str, FxHashMap<Name, Bearing>>);
