//! Long work without the GIL, which Ctrl-C still ends.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;
use quorate::Options;

const POLL: Duration = Duration::from_millis(50);
/// How long an interrupted call waits for its work. Reading a large file cannot be stopped, and ends alone.
const PATIENCE: Duration = Duration::from_secs(1);

/// Runs `work` on a thread of its own, since Python handles signals only on its main thread.
///
/// When a signal handler raises, the `stop` flag of `options` is set and the exception goes to the caller.
pub(crate) fn run_interruptibly<T: Send + 'static>(
    py: Python,
    options: Options,
    work: impl FnOnce(Options) -> PyResult<T> + Send + 'static,
) -> PyResult<T> {
    let (stop, (sender, receiver)) = (Arc::clone(&options.stop), mpsc::channel());
    std::thread::Builder::new().stack_size(8 << 20).spawn(move || sender.send(work(options)).is_ok())?;
    let receiver = Mutex::new(receiver);
    let wait =
        |time| py.detach(|| receiver.lock().map_or(Err(RecvTimeoutError::Disconnected), |own| own.recv_timeout(time)));
    loop {
        match wait(POLL) {
            Ok(result) => return result,
            Err(RecvTimeoutError::Disconnected) => {
                return Err(PyRuntimeError::new_err("internal error, please report it"));
            }
            Err(RecvTimeoutError::Timeout) => py.check_signals().inspect_err(|_| {
                stop.store(true, Relaxed);
                drop(wait(PATIENCE));
            })?,
        }
    }
}
