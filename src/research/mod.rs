//! Many problems at once: scoring schedulers, and replanning a fleet.

pub mod batch;
pub mod bench;
mod inputs;
mod settings;
mod sheet;

pub use inputs::{Input, find_inputs};
pub use settings::{Balance, Settings};

use serde::Serialize;

/// Identifies `content` by what it says, not by how its file was formatted.
fn digest(content: &impl Serialize) -> String {
    let mut hasher = std::io::BufWriter::new(blake3::Hasher::new());
    serde_json::to_writer(&mut hasher, content).expect("what is digested has a JSON form");
    hasher.into_inner().expect("a hasher takes any bytes").finalize().to_hex()[..32].into()
}

/// Seconds, to the microsecond.
fn to_seconds(time: std::time::Duration) -> f64 {
    time.as_micros() as f64 / 1e6
}

/// Runs `work`, and turns a panic into its message, so that one problem cannot end a whole run.
fn contain<T>(work: impl FnOnce() -> Result<T, String>) -> Result<T, String> {
    std::panic::catch_unwind(std::panic::AssertUnwindSafe(work)).unwrap_or_else(|panic| {
        let message = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref().copied());
        Err(format!("internal error, please report it: {}", message.unwrap_or("a panic")))
    })
}
