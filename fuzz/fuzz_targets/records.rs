//! The gossip channel's record, and the list of silos.
#![no_main]

use quorate_formats::Source;
use quorate_fuzz::{decode, path, shown};
use quorate_operate::multicluster::{Record, read_sightings};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Some(source) = decode(bytes) else { return };
    shown(read_sightings(&source));
    if let Some(record) = shown(Record::read(&source, Default::default())) {
        let written = Source::new(path("written.json"), record.to_json());
        let again = Record::read(&written, Default::default()).expect("what Quorate writes, it reads");
        assert_eq!((record.clusters, record.timestamp), (again.clusters, again.timestamp));
    }
});
