//! Problem files, and files of services.
#![no_main]

use quorate_formats::{FileKind, problem_file};
use quorate_fuzz::{decode, exercise, shown};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Some(source) = decode(bytes) else { return };
    FileKind::of(&source);
    shown(problem_file::read_services(&source));
    if let Some((problem, _)) = shown(problem_file::read(&source)) {
        exercise(&problem);
    }
});
