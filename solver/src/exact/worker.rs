//! A thread that nobody waits for.
//!
//! HiGHS and varisat may go for seconds without a chance to stop. So their thread owns all that it
//! uses and is never joined: the caller listens for as long as it likes, and the run ends when it next can.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::time::Duration;

use super::Halt;

/// Both solvers recurse, and deeply on large models.
const STACK_SIZE: usize = 64 << 20;

/// The caller's end. Dropping it abandons the work.
pub(super) struct Worker<T> {
    events: Receiver<T>,
    is_abandoned: Arc<AtomicBool>,
}

/// The thread's end.
pub(super) struct Link<T> {
    events: Sender<T>,
    is_abandoned: Arc<AtomicBool>,
}

impl<T: Send + 'static> Worker<T> {
    /// Starts `work`, whose result is the last event.
    pub(super) fn start(work: impl FnOnce(&Link<T>) -> T + Send + 'static) -> Result<Self, Halt> {
        let (sender, events) = channel();
        let is_abandoned = Arc::new(AtomicBool::new(false));
        let link = Link { events: sender, is_abandoned: Arc::clone(&is_abandoned) };
        let thread = std::thread::Builder::new().stack_size(STACK_SIZE).spawn(move || link.send(work(&link)));
        thread.map_err(|error| Halt::Failed(format!("no thread could be started: {error}")))?;
        Ok(Self { events, is_abandoned })
    }

    /// The next event, if one comes within two milliseconds.
    pub(super) fn poll(&self) -> Result<Option<T>, Halt> {
        match self.events.recv_timeout(Duration::from_millis(2)) {
            Ok(event) => Ok(Some(event)),
            Err(RecvTimeoutError::Timeout) => Ok(None),
            Err(RecvTimeoutError::Disconnected) => Err(Halt::Failed("a solver ended without an answer".into())),
        }
    }

    /// The next event, unless `is_over` says to stop first.
    pub(super) fn wait(&self, is_over: &dyn Fn() -> bool) -> Result<T, Halt> {
        while !is_over() {
            if let Some(event) = self.poll()? {
                return Ok(event);
            }
        }
        Err(Halt::Stopped)
    }
}

impl<T> Drop for Worker<T> {
    fn drop(&mut self) {
        self.is_abandoned.store(true, Relaxed);
    }
}

impl<T> Link<T> {
    pub(super) fn send(&self, event: T) {
        // An error only means that nobody listens any more.
        let _ = self.events.send(event);
    }

    pub(super) fn is_abandoned(&self) -> bool {
        self.is_abandoned.load(Relaxed)
    }
}

/// varisat has no interrupt, but it stops when its proof cannot be written.
pub(super) struct Brake<'a, T> {
    pub(super) link: &'a Link<T>,
    pub(super) effort: usize,
}

impl<T> io::Write for Brake<'_, T> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.effort = self.effort.saturating_sub(bytes.len());
        if self.effort == 0 || self.link.is_abandoned() { Err(io::ErrorKind::TimedOut.into()) } else { Ok(bytes.len()) }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
