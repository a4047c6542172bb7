//! What-if changes, as a plan or as flags give them.
#![no_main]

use quorate_formats::{WhatIf, json};
use quorate_fuzz::{SHOP, decode, exercise, shown};
use quorate_models::Problem;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Some(source) = decode(bytes) else { return };
    let flag = |line| Vec::from_iter(source.text.lines().nth(line).map(String::from));
    for changes in [json::read(&source), WhatIf::new(&SHOP.description, &flag(0), &flag(1), &flag(2))] {
        let shop = || Problem::new(SHOP.description.clone()).expect("the example is valid");
        if let Some(problem) = shown(changes.and_then(|changes| changes.apply(shop()))) {
            exercise(&problem);
        }
    }
});
