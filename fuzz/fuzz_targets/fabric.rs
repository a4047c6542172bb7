//! Service Fabric's manifests, configurations and ARM templates: alone, and beside a cluster.
//!
//! A form feed separates one file from the next.
#![no_main]

use quorate_formats::fabric::import;
use quorate_fuzz::{SHOP, decode, exercise_import};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let sources: Vec<_> = bytes.split(|&byte| byte == b'\x0c').filter_map(decode).collect();
    exercise_import(import(None, &sources));
    let mut cluster = (*SHOP.description).clone();
    cluster.services.clear();
    exercise_import(import(Some(cluster), &sources));
});
