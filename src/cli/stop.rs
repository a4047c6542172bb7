//! Ctrl-C and SIGTERM.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

/// The shell's status for a command that Ctrl-C ended.
const INTERRUPTED: i32 = 130;

/// From the first call on, a signal sets this flag instead of ending the process. A second signal ends it.
pub(super) fn flag() -> Arc<AtomicBool> {
    static FLAG: OnceLock<Arc<AtomicBool>> = OnceLock::new();
    Arc::clone(FLAG.get_or_init(|| {
        let flag = Arc::new(AtomicBool::new(false));
        let (raised, mut first) = (Arc::clone(&flag), None);
        let installed = ctrlc::set_handler(move || {
            raised.store(true, Ordering::Relaxed);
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
