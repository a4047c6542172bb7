//! Runs an outside program that may crash, hang, flood its output or leave children behind.

use std::io::{self, Read, Write};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use super::run::{Failure, Grade};
use crate::{Options, Problem};

/// How much of the end of standard error is kept.
const ERROR_TAIL: usize = 1024;

/// What a program may take beyond the time limit, to start and to write.
const GRACE: Duration = Duration::from_millis(500);

#[derive(Clone, Copy)]
pub(super) struct Limits {
    time: Duration,
    output_bytes: usize,
}

impl Limits {
    /// What a program gets for `problem`, which it reads in `input_bytes`.
    pub(super) fn new(problem: &Problem, options: &Options, input_bytes: usize) -> Self {
        let output_bytes = (16 << 20) + 4 * input_bytes + 1024 * problem.most_replicas() as usize;
        Self { time: options.time_limit + GRACE, output_bytes }
    }
}

/// The program's standard output, and how long it ran. It and its children are ended before this returns.
pub(super) fn run(
    command: &mut Command,
    input: Vec<u8>,
    limits: Limits,
    stop: &AtomicBool,
) -> io::Result<(Result<Vec<u8>, Failure>, Duration)> {
    #[cfg(unix)]
    std::os::unix::process::CommandExt::process_group(command, 0);
    let started = Instant::now();
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
    let (Some(mut stdin), Some(stdout), Some(stderr)) = (child.stdin.take(), child.stdout.take(), child.stderr.take())
    else {
        unreachable!("all three are piped")
    };
    // A program need not read its input, so a failed write means nothing.
    thread::spawn(move || stdin.write_all(&input));
    let output = Drain::start(stdout.take(limits.output_bytes as u64 + 1), usize::MAX);
    let errors = Drain::start(stderr, ERROR_TAIL);
    let status = loop {
        let status = child.try_wait();
        let is_over =
            started.elapsed() > limits.time || stop.load(Relaxed) || output.bytes().len() > limits.output_bytes;
        if is_over || !matches!(status, Ok(None)) {
            break status;
        }
        thread::sleep((started.elapsed() / 100).clamp(Duration::from_micros(100), Duration::from_millis(10)));
    };
    let time = started.elapsed();
    end_family(&mut child);
    let output = output.finish();
    let answer = match status? {
        _ if output.len() > limits.output_bytes => {
            Err((Grade::Flooded, format!("it wrote over {} bytes", limits.output_bytes)))
        }
        None => Err((Grade::TimedOut, format!("it was ended after {:.1} s", time.as_secs_f64()))),
        Some(status) if status.success() => Ok(output),
        Some(status) => Err((Grade::Crashed, describe_crash(status, &errors.finish()))),
    };
    Ok((answer, time))
}

fn describe_crash(status: ExitStatus, errors: &[u8]) -> String {
    let errors = String::from_utf8_lossy(errors);
    let last = errors.lines().map(str::trim).rfind(|line| !line.is_empty());
    last.map_or_else(|| status.to_string(), |line| format!("{status}; {}", line.chars().take(200).collect::<String>()))
}

/// Each step fails if there is nothing left to end, which is the aim.
fn end_family(child: &mut Child) {
    #[cfg(unix)]
    let _ = nix::sys::signal::killpg(nix::unistd::Pid::from_raw(child.id() as i32), nix::sys::signal::Signal::SIGKILL);
    #[cfg(windows)]
    let _ = Command::new("taskkill").args(["/F", "/T", "/PID", &child.id().to_string()]).output();
    let _ = child.kill();
    let _ = child.wait();
}

/// A thread that empties a pipe.
struct Drain {
    bytes: Arc<Mutex<Vec<u8>>>,
    thread: JoinHandle<()>,
}

impl Drain {
    /// Keeps the last `kept` bytes.
    fn start(mut pipe: impl Read + Send + 'static, kept: usize) -> Self {
        let bytes = Arc::new(Mutex::new(Vec::new()));
        let shared = Arc::downgrade(&bytes);
        let thread = thread::spawn(move || {
            let mut chunk = vec![0; 1 << 16];
            loop {
                let (count, bytes) = match (pipe.read(&mut chunk), shared.upgrade()) {
                    (Err(error), _) if error.kind() == io::ErrorKind::Interrupted => continue,
                    (Ok(count @ 1..), Some(bytes)) => (count, bytes),
                    _ => return,
                };
                let mut bytes = bytes.lock().unwrap_or_else(PoisonError::into_inner);
                bytes.extend_from_slice(&chunk[..count]);
                let surplus = bytes.len().saturating_sub(kept);
                bytes.drain(..surplus);
            }
        });
        Self { bytes, thread }
    }

    fn bytes(&self) -> MutexGuard<'_, Vec<u8>> {
        self.bytes.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Waits for the end of the pipe, but not for long: a child that left the family may hold it open.
    fn finish(self) -> Vec<u8> {
        let asked = Instant::now();
        while !self.thread.is_finished() && asked.elapsed() < Duration::from_secs(1) {
            thread::sleep(Duration::from_micros(200));
        }
        std::mem::take(&mut self.bytes())
    }
}
