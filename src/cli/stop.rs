//! Ctrl-C and SIGTERM.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

/// The shell's status for a command that Ctrl-C ended.
const INTERRUPTED: i32 = 130;
/// How long after a signal the input may still take to arrive.
const PATIENCE: Duration = Duration::from_millis(500);

/// How many inputs are being read.
static READING: AtomicUsize = AtomicUsize::new(0);

/// Does `read`, which may wait on a terminal or a pipe for ever. A signal ends such a wait, and the process with it.
pub(super) fn while_reading<T>(read: impl FnOnce() -> T) -> T {
    READING.fetch_add(1, Ordering::Relaxed);
    let input = read();
    READING.fetch_sub(1, Ordering::Relaxed);
    input
}

fn end_if_reading() {
    loop {
        std::thread::sleep(PATIENCE);
        if READING.load(Ordering::Relaxed) > 0 {
            std::process::exit(INTERRUPTED);
        }
    }
}

/// From the first call on, a signal sets this flag instead of ending the process. A second signal ends it.
pub(super) fn flag() -> Arc<AtomicBool> {
    static FLAG: OnceLock<Arc<AtomicBool>> = OnceLock::new();
    Arc::clone(FLAG.get_or_init(|| {
        let flag = Arc::new(AtomicBool::new(false));
        let (raised, mut first) = (Arc::clone(&flag), None);
        let installed = ctrlc::set_handler(move || {
            if !raised.swap(true, Ordering::Relaxed) {
                // If no thread can be started, a second signal still ends the process.
                _ = std::thread::Builder::new().spawn(end_if_reading);
            }
            // Tools such as `timeout` signal both the process and its group; that counts as once.
            if first.get_or_insert_with(std::time::Instant::now).elapsed().as_millis() > 250 {
                std::process::exit(INTERRUPTED);
            }
        });
        if let Err(error) = installed {
            super::output::warn(format_args!("Ctrl-C will end the run without a result: {error}"));
        }
        flag
    }))
}
