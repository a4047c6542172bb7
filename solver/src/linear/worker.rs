//! A thread for HiGHS or varisat, so that the caller can watch the clock while they work.
//!
//! The thread owns all that it uses. When the caller has heard enough, it tells the thread to stop and waits for its end.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::thread::JoinHandle;

use varisat::{CnfFormula, ExtendFormula, Solver};

use super::halt::Halt;
use crate::parameters::linear::{JOIN_TIMEOUT, POLL_INTERVAL, STACK_SIZE};

/// The caller's end. Dropping it abandons the work, and waits for the thread.
pub(super) struct Worker<T> {
    events: Receiver<T>,
    is_abandoned: Arc<AtomicBool>,
    thread: Option<JoinHandle<()>>,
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
        let thread = thread.map_err(|error| Halt::TooLarge(format!("no thread could be started for it: {error}")))?;
        Ok(Self { events, is_abandoned, thread: Some(thread) })
    }

    /// The next event, if one comes within [`POLL_INTERVAL`].
    pub(super) fn poll(&self) -> Result<Option<T>, Halt> {
        match self.events.recv_timeout(POLL_INTERVAL) {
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
        loop {
            match self.events.recv_timeout(JOIN_TIMEOUT) {
                Ok(_) => {}
                Err(RecvTimeoutError::Timeout) => return,
                // A panic has been printed, and `poll` has reported it if the answer was still wanted.
                Err(RecvTimeoutError::Disconnected) => return drop(self.thread.take().map(JoinHandle::join)),
            }
        }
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

    /// Gives `formula` to `solver`, unless the work is abandoned first. A large one takes seconds.
    pub(super) fn load(&self, solver: &mut Solver, formula: &CnfFormula) -> Result<(), Halt> {
        for clause in formula.iter() {
            if self.is_abandoned() {
                return Err(Halt::Stopped);
            }
            solver.add_clause(clause);
        }
        Ok(())
    }
}

/// A sink for varisat's proof that fails after `effort` bytes, or once the work is abandoned. varisat has no interrupt,
/// but it stops when its proof cannot be written.
pub(super) struct ProofLimit<'a, T> {
    pub(super) link: &'a Link<T>,
    pub(super) effort: usize,
}

impl<T> io::Write for ProofLimit<'_, T> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.effort = self.effort.saturating_sub(bytes.len());
        if self.effort == 0 || self.link.is_abandoned() { Err(io::ErrorKind::TimedOut.into()) } else { Ok(bytes.len()) }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
