//! Reads a live cluster through its REST interface, with GET requests only.
//!
//! ```no_run
//! use quorate::capture::{Options, capture};
//!
//! let mut options = Options::new("https://cluster.example:19080");
//! options.certificate = Some("client.pem".into());
//! options.trusted = Some("cluster.pem".into());
//! let captured = capture(&options, &|_| {})?;
//! assert!(!captured.description.nodes.is_empty());
//! # Ok::<(), quorate::Diagnostic>(())
//! ```

mod certificates;
mod client;
mod tls;

use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use quorate_formats::Diagnostic;
use quorate_formats::fabric::{Call, Imported, Reply, import_replies};
use rayon::prelude::*;
use rustc_hash::FxHashSet;

use client::Client;

/// The most requests that may be open at once.
const MAX_CONCURRENCY: usize = 64;

/// Where a cluster is, and how to ask it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// The HTTP gateway, such as `https://cluster.example:19080`.
    pub endpoint: String,
    /// The client certificate: a PFX file, or a PEM file that also holds the key unless `key` is set.
    pub certificate: Option<PathBuf>,
    /// A PEM file with the client certificate's key.
    pub key: Option<PathBuf>,
    /// The password of a PFX file.
    pub password: Password,
    /// A PEM file that replaces the system's authorities: with the cluster's issuer, or with the cluster's own
    /// certificate, which is then accepted under any host name.
    pub trusted: Option<PathBuf>,
    /// How many requests may be open at once: 1 to 64.
    pub concurrency: usize,
    /// The time allowed for one attempt at one request.
    pub timeout: Duration,
    /// How often a request is repeated after a failure that may pass.
    pub retries: u32,
    /// The wait before the first repeat; it doubles each time.
    pub backoff: Duration,
}

impl Options {
    /// The defaults for `endpoint`.
    pub fn new(endpoint: impl Into<String>) -> Self {
        Self {
            endpoint: endpoint.into(),
            certificate: None,
            key: None,
            password: Password::default(),
            trusted: None,
            concurrency: 8,
            timeout: Duration::from_secs(30),
            retries: 4,
            backoff: Duration::from_millis(250),
        }
    }
}

/// Text that debug output does not show.
#[derive(Clone, Default)]
pub struct Password(pub String);

impl std::fmt::Debug for Password {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("Password(..)")
    }
}

/// How far a capture has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Progress {
    /// The requests that were answered.
    pub done: usize,
    /// The requests that are known so far; each listing adds more.
    pub known: usize,
}

/// Reads the whole cluster, or fails: it never returns a part of one.
pub fn capture(options: &Options, report: &(dyn Fn(Progress) + Sync)) -> Result<Imported, Diagnostic> {
    if !(1..=MAX_CONCURRENCY).contains(&options.concurrency) {
        return Err(Diagnostic::new(format!("the concurrency runs from 1 to {MAX_CONCURRENCY}")));
    }
    let client = Client::new(options)?;
    let pool = rayon::ThreadPoolBuilder::new().num_threads(options.concurrency).build();
    let pool = pool.map_err(|error| Diagnostic::new(format!("cannot start threads: {error}")))?;
    let (mut replies, done) = (Vec::new(), AtomicUsize::new(0));
    let mut wave = Call::first();
    let mut asked: FxHashSet<Call> = wave.iter().cloned().collect();
    while !wave.is_empty() {
        let fetch = |call: &Call| {
            let pages = client.fetch(call)?;
            report(Progress { done: done.fetch_add(1, Ordering::Relaxed) + 1, known: asked.len() });
            Ok(pages)
        };
        let answers: Result<Vec<Vec<Reply>>, Diagnostic> =
            pool.install(|| wave.par_iter().with_max_len(1).map(fetch).collect());
        let answers: Vec<Reply> = answers?.into_iter().flatten().collect();
        wave = Reply::replica_follow_ups(&answers)?;
        for reply in &answers {
            wave.extend(reply.follow_ups()?);
        }
        wave.retain(|call| asked.insert(call.clone()));
        replies.extend(answers);
    }
    import_replies(replies)
}
