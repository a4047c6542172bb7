//! Vector bin packing files.
#![no_main]

use quorate_formats::{problem_file, vbp};
use quorate_fuzz::{decode, exercise, shown};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Some(problem) = decode(bytes).and_then(|source| shown(vbp::read(&source).and_then(problem_file::validate))) {
        exercise(&problem);
    }
});
