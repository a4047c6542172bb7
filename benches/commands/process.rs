//! Runs one process and measures it.

use std::fs::{File, read_to_string};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::Result;
use wait4::Wait4;

/// A process that is still running by now is ended.
const PATIENCE: Duration = Duration::from_secs(15);
const POLL: Duration = Duration::from_micros(250);

pub(crate) struct Usage {
    pub(crate) wall: Duration,
    pub(crate) peak_bytes: u64,
    /// `None` if it was ended.
    pub(crate) exit_code: Option<i32>,
    /// What it wrote to standard error.
    pub(crate) messages: String,
}

pub(crate) fn run(command: &mut Command, folder: &Path) -> Result<Usage> {
    let log = folder.join("messages.txt");
    command.current_dir(folder).stdin(Stdio::null()).stdout(Stdio::null()).stderr(File::create(&log)?);
    let started = Instant::now();
    let mut child = command.spawn()?;
    let ended = loop {
        if let Some(ended) = child.try_wait4()? {
            break ended;
        }
        if started.elapsed() > PATIENCE {
            child.kill()?;
            break child.wait4()?;
        }
        std::thread::sleep(POLL);
    };
    let wall = started.elapsed();
    Ok(Usage { wall, peak_bytes: ended.rusage.maxrss, exit_code: ended.status.code(), messages: read_to_string(log)? })
}
