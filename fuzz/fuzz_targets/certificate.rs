//! Certificates for the shop example. None may confirm a bound above its optimum.
#![no_main]

use quorate_fuzz::{SHOP, decode, shown};
use quorate_models::Objective;
use quorate_proof::{Certificate, Verifier};

const OPTIMUM: [(Objective, u64); 3] = [(Objective::Unplaced, 0), (Objective::Reserve, 0), (Objective::MoveCost, 21)];

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Some(certificate) = decode(bytes).and_then(|source| shown(Certificate::from_json(&source))) else { return };
    // The real encoder is the solver's. These clauses can be satisfied, so no lemmas may refute them.
    let encoder = |_: &_| Some(vec![vec![1, 2], vec![-1, 3], vec![-2, -3], vec![2, 3]]);
    let verifier = Verifier { problem: &SHOP, encoder: &encoder, stop: &|| false };
    let bounds = verifier.confirm(None, &OPTIMUM, certificate.evidence()).unwrap_or_default();
    for (bound, (objective, optimum)) in bounds.into_iter().zip(OPTIMUM) {
        assert!(bound <= optimum, "a false bound on {objective} was confirmed");
    }
});
