//! One run of HiGHS in a child process, which can be ended at any moment.
//!
//! HiGHS calls its interrupt callback only between steps. One step, such as presolve or the first linear program, can
//! take minutes on a large model, and some steps ignore its time limit too. Only a process can be stopped within one.
#![allow(unsafe_code, reason = "the standard library cannot fork")]

use std::io::{self, ErrorKind, Read, Write};
use std::os::fd::{AsRawFd, FromRawFd};
use std::os::unix::net::UnixStream;

use highs::Model;
use highs_sys::{HighsInt, MODEL_STATUS_REACHED_INTERRUPT, MODEL_STATUS_SOLVE_ERROR};

use super::callback::{End, Observer, solve_observed};
use crate::parameters::linear::POLL_INTERVAL;

/// The first byte of each message from the child. Doubles follow: a solution, a bound, or a status and a value.
const SOLUTION: u8 = 0;
const BOUND: u8 = 1;
const END: u8 = 2;

/// Like [`solve_observed`], but stops as soon as `observer` says so. Returns `None` if no child could be made.
pub(super) fn solve_in_child(model: &mut Model, values: &mut [f64], observer: &mut impl Observer) -> Option<End> {
    let (mut ours, theirs) = UnixStream::pair().ok()?;
    ours.set_read_timeout(Some(POLL_INTERVAL)).ok()?;
    // SAFETY: the child never returns from `serve`, and takes no lock that another thread may have held at the fork.
    // It allocates only through the C library, which guards its allocator across a fork.
    let child = match unsafe { libc::fork() } {
        -1 => return None,
        0 => serve(model, values, &theirs),
        child => child,
    };
    drop(theirs);
    let heard = listen(&mut ours, values, observer);
    let is_running = heard.as_ref().is_err_and(|error| error.kind() != ErrorKind::UnexpectedEof);
    // SAFETY: neither call takes a pointer that is not null. The child's socket is open, so its id is still its own.
    unsafe {
        if is_running {
            libc::kill(child, libc::SIGKILL);
        }
        while libc::waitpid(child, std::ptr::null_mut(), 0) == -1
            && io::Error::last_os_error().kind() == ErrorKind::Interrupted
        {}
    }
    Some(
        heard.unwrap_or((
            if observer.is_over() { MODEL_STATUS_REACHED_INTERRUPT } else { MODEL_STATUS_SOLVE_ERROR },
            0.0,
        )),
    )
}

/// Passes the child's messages to `observer`, up to its last one.
fn listen(socket: &mut UnixStream, values: &mut [f64], observer: &mut impl Observer) -> io::Result<End> {
    let number = |bytes: &[u8; 8]| f64::from_ne_bytes(*bytes);
    loop {
        let tag = receive(socket, 1, observer)?[0];
        let count = if tag == SOLUTION { values.len() } else { 1 + usize::from(tag == END) };
        let bytes = receive(socket, 8 * count, observer)?;
        let numbers = bytes.as_chunks().0;
        match tag {
            SOLUTION => {
                values.iter_mut().zip(numbers).for_each(|(value, bytes)| *value = number(bytes));
                observer.improve(values);
            }
            BOUND => observer.raise(number(&numbers[0])),
            _ => return Ok((number(&numbers[0]) as HighsInt, number(&numbers[1]))),
        }
    }
}

fn receive(socket: &mut UnixStream, length: usize, observer: &impl Observer) -> io::Result<Vec<u8>> {
    let (mut bytes, mut filled) = (vec![0; length], 0);
    while filled < length {
        match socket.read(&mut bytes[filled..]) {
            Ok(0) => return Err(ErrorKind::UnexpectedEof.into()),
            _ if observer.is_over() => return Err(ErrorKind::TimedOut.into()),
            Ok(count) => filled += count,
            Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => {}
            Err(error) => return Err(error),
        }
    }
    Ok(bytes)
}

/// The whole life of the child.
fn serve(model: &mut Model, values: &mut [f64], socket: &UnixStream) -> ! {
    // SAFETY: these calls take no pointers. Nothing in the child uses the files that they close.
    let socket = unsafe {
        // Ctrl-C reaches the whole process group, and the parent decides what follows.
        libc::signal(libc::SIGINT, libc::SIG_IGN);
        libc::signal(libc::SIGTERM, libc::SIG_IGN);
        #[cfg(target_os = "linux")]
        libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL as libc::c_ulong);
        libc::dup2(socket.as_raw_fd(), 0);
        close_inherited_files();
        UnixStream::from_raw_fd(0)
    };
    let mut sender = Sender { socket, bound: f64::NEG_INFINITY, is_orphan: false };
    let (status, objective) = solve_observed(model, values, &mut sender);
    sender.send(END, &[status.into(), objective]);
    // SAFETY: this ends the child without running the parent's exit handlers.
    unsafe { libc::_exit(0) }
}

/// A pipe or a connection that the parent closes would otherwise stay open for as long as the child runs.
unsafe fn close_inherited_files() {
    /// Without `close_range`, only the descriptors below this are closed.
    const MOST_FILES: libc::c_int = 4096;
    // SAFETY: the caller uses no file but number 0.
    unsafe {
        #[cfg(target_os = "linux")]
        if libc::syscall(libc::SYS_close_range, 1, libc::c_uint::MAX, 0) == 0 {
            return;
        }
        (1..MOST_FILES).for_each(|file| _ = libc::close(file));
    }
}

/// The child's observer. It allocates nothing, as Rust's allocator may not be safe to use after a fork.
struct Sender {
    socket: UnixStream,
    bound: f64,
    is_orphan: bool,
}

impl Sender {
    fn send(&mut self, tag: u8, numbers: &[f64]) {
        /// The buffer on the stack holds this many numbers.
        const BATCH: usize = 1024;
        let mut buffer = [[0; 8]; BATCH];
        self.is_orphan |= self.socket.write_all(&[tag]).is_err();
        for batch in numbers.chunks(BATCH) {
            buffer.iter_mut().zip(batch).for_each(|(bytes, number)| *bytes = number.to_ne_bytes());
            self.is_orphan |= self.socket.write_all(buffer[..batch.len()].as_flattened()).is_err();
        }
    }
}

impl Observer for Sender {
    fn improve(&mut self, values: &[f64]) {
        self.send(SOLUTION, values);
    }

    fn raise(&mut self, bound: f64) {
        if bound > self.bound {
            self.bound = bound;
            self.send(BOUND, &[bound]);
        }
    }

    fn is_over(&self) -> bool {
        self.is_orphan
    }
}
