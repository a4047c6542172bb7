//! The gossip channel's record, the list of silos, and what-if changes as a plan or a flag gives them.
#![no_main]

use quorate_formats::multicluster::{Record, read_sightings};
use quorate_formats::{WhatIf, Source, json};
use quorate_fuzz::{SHOP, decode, exercise, path, shown};
use quorate_models::{Problem};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Some(source) = decode(bytes) else { return };
    shown(read_sightings(&source));
    if let Some(record) = shown(Record::read(&source, Default::default())) {
        let written = Source::new(path("written.json"), record.to_json());
        let again = Record::read(&written, Default::default()).expect("what Quorate writes, it reads");
        assert_eq!((record.clusters, record.timestamp), (again.clusters, again.timestamp));
    }
    let flag = |line| Vec::from_iter(source.text.lines().nth(line).map(String::from));
    for changes in [json::read(&source), WhatIf::new(&SHOP.description, &flag(0), &flag(1), &flag(2))] {
        let shop = || Problem::new(SHOP.description.clone()).expect("the example is valid");
        if let Some(problem) = shown(changes.and_then(|changes| changes.apply(shop()))) {
            exercise(&problem);
        }
    }
});
