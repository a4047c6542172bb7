//! Plans for the shop example, and the checker on their layouts.
#![no_main]

use quorate_formats::json;
use quorate_formats::layout::{Fit, from_entries};
use quorate_formats::plan_file::PlanFile;
use quorate_fuzz::{SHOP, decode, shown};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Some(source) = decode(bytes) else { return };
    let Some(PlanFile { layout: Some(entries), .. }) = shown(json::read_versioned(&source)) else { return };
    for fit in [Fit::Exact, Fit::ToCheck, Fit::Loose] {
        let layout = from_entries(&SHOP, &entries, fit).map_err(|finding| json::locate(&source, &finding));
        for violation in shown(layout).into_iter().flat_map(|layout| quorate_models::check(&SHOP, &layout).violations) {
            violation.describe(&SHOP);
        }
    }
});
