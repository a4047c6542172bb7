//! Service Fabric's manifests, configurations and ARM templates: alone, and beside a cluster.
#![no_main]

use quorate_formats::fabric::import;
use quorate_fuzz::{SHOP, decode, exercise_import};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Some(source) = decode(bytes) else { return };
    let sources = [source];
    exercise_import(import(None, &sources));
    let mut cluster = (*SHOP.description).clone();
    cluster.services.clear();
    exercise_import(import(Some(cluster), &sources));
});
