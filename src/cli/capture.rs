//! `quorate capture`.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use indicatif::{ProgressBar, ProgressStyle};
use quorate::capture::{Options, capture};
use quorate::formats::problem_file;

use super::Answer;
use super::flags::parse_seconds;
use super::output::{self, Output};

#[derive(clap::Subcommand)]
pub(super) enum Command {
    Capture(Capture),
}

/// Read a running cluster into a problem file, with GET requests only
#[derive(clap::Args)]
#[command(after_help = "Example:\n  quorate capture --endpoint https://cluster.example:19080 \
    --cert client.pem --ca cluster.pem -o problem.json")]
pub(super) struct Capture {
    /// The cluster's HTTP gateway, usually on port 19080
    #[arg(long, value_name = "URL")]
    endpoint: String,
    /// The client certificate, as PEM or PFX; a PFX file's password is read from QUORATE_CERT_PASSWORD
    #[arg(long, value_name = "FILE", visible_alias = "pem")]
    cert: Option<PathBuf>,
    /// The private key, if the PEM certificate does not hold it
    #[arg(long, value_name = "PEM", requires = "cert")]
    key: Option<PathBuf>,
    /// Trust this issuer, or exactly this cluster certificate under any host name [default: the system's]
    #[arg(long, value_name = "PEM")]
    ca: Option<PathBuf>,
    /// The most requests that are open at once [default: 8]
    #[arg(long, value_name = "N")]
    concurrency: Option<usize>,
    /// The time allowed for one request [default: 30]
    #[arg(long, value_name = "SECONDS", value_parser = parse_seconds)]
    timeout: Option<Duration>,
    /// How often a failed request is repeated [default: 4]
    #[arg(long, value_name = "N")]
    retries: Option<u32>,
    /// Write the problem here [default: standard output]
    #[arg(short, long, value_name = "PROBLEM")]
    output: Option<PathBuf>,
}

impl Command {
    pub(super) fn run(self) -> Result<Answer> {
        let Self::Capture(command) = self;
        let inputs: Vec<_> = [&command.cert, &command.key, &command.ca].into_iter().flatten().collect();
        let output = Output::new(command.output.as_deref(), &inputs)?;
        let style = ProgressStyle::with_template("{elapsed:>4}  {wide_bar}  {pos} of {len} requests")?;
        let bar = ProgressBar::new(0).with_style(style);
        bar.enable_steady_tick(Duration::from_millis(200));
        let captured = capture(&command.options(), &|progress| {
            bar.set_length(progress.known as u64);
            bar.inc(1);
        });
        bar.finish_and_clear();
        let captured = captured?;
        output::warn_all(&captured.warnings);
        output.write(|out| problem_file::write(out, &captured.description))?;
        output.describe(&problem_file::validate(captured.description)?)?;
        Ok(Answer::Yes)
    }
}

impl Capture {
    fn options(self) -> Options {
        let mut options = Options::new(self.endpoint);
        (options.certificate, options.key, options.trusted) = (self.cert, self.key, self.ca);
        options.password.0 = std::env::var("QUORATE_CERT_PASSWORD").unwrap_or_default();
        options.concurrency = self.concurrency.unwrap_or(options.concurrency);
        options.timeout = self.timeout.unwrap_or(options.timeout);
        options.retries = self.retries.unwrap_or(options.retries);
        options
    }
}
