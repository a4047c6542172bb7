//! One request with its pages and repeats. No message quotes a reply, since the manifest holds secrets.

use std::io::ErrorKind;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use quorate_formats::fabric::{Call, MAX_DOCUMENT_BYTES, Reply};
use quorate_formats::{Diagnostic, Source};
use rustc_hash::FxHashSet;
use ureq::Agent;
use ureq::http::{Response, Uri};
use ureq::unversioned::resolver::DefaultResolver;

use super::Options;
use super::tls::{Handshake, TlsConnector};

const GIVE_CERTIFICATE: &str = "give a client certificate that the cluster accepts with --cert";
const MAX_PAGES: usize = 100_000;
const LONGEST_WAIT: Duration = Duration::from_secs(30);

pub(super) struct Client<'a> {
    agent: Agent,
    base: String,
    options: &'a Options,
    /// Set once an optional request has failed for good. Repeating each of the others would take hours.
    skips_optional: AtomicBool,
}

/// Why one attempt failed.
struct Failure {
    error: Diagnostic,
    /// The least wait before another attempt, if one could help.
    retry_after: Option<Duration>,
}

impl<'a> Client<'a> {
    pub(super) fn new(options: &'a Options) -> Result<Self, Diagnostic> {
        let base = base_url(&options.endpoint)?;
        if base.starts_with("http:") && (options.certificate.is_some() || options.trusted.is_some()) {
            return Err(Diagnostic::new("certificates need an https:// endpoint"));
        }
        // A redirect, or a proxy from the environment, would take the requests to a host that the user did not name.
        let settings = Agent::config_builder()
            .proxy(None)
            .max_redirects(0)
            .http_status_as_error(false)
            .timeout_global(Some(options.timeout))
            .max_idle_connections(options.concurrency)
            .max_idle_connections_per_host(options.concurrency)
            .user_agent(concat!("quorate/", env!("CARGO_PKG_VERSION")))
            .accept("application/json");
        let agent = Agent::with_parts(settings.build(), TlsConnector::new(options)?, DefaultResolver::default());
        Ok(Self { agent, base, options, skips_optional: AtomicBool::new(false) })
    }

    /// Every page of the reply; none if the cluster has nothing to say and `call` allows that.
    pub(super) fn fetch(&self, call: &Call) -> Result<Vec<Reply>, Diagnostic> {
        let (mut pages, mut tokens) = (Vec::new(), FxHashSet::default());
        let mut target = call.target(None);
        while let Some(page) = self.persist(call, &target)? {
            let token = page.continuation()?.map(str::to_owned);
            pages.push(page);
            let Some(token) = token else { break };
            target = call.target(Some(&token));
            if !tokens.insert(token) || pages.len() >= MAX_PAGES {
                return Err(Diagnostic::in_file(Path::new(&label(&target)), "the listing's pages never end"));
            }
        }
        Ok(pages)
    }

    fn persist(&self, call: &Call, target: &str) -> Result<Option<Reply>, Diagnostic> {
        let (mut wait, mut retries) = (self.options.backoff, self.options.retries);
        loop {
            if call.is_optional() && self.skips_optional.load(Relaxed) {
                return Ok(None);
            }
            match self.attempt(call, target) {
                Ok(reply) => return Ok(reply),
                Err(Failure { retry_after: Some(least), .. }) if retries > 0 => {
                    // The jitter keeps the threads from all coming back at once.
                    std::thread::sleep(
                        wait.min(LONGEST_WAIT).mul_f64(0.5 + fastrand::f64()).max(least).min(LONGEST_WAIT),
                    );
                    (wait, retries) = (wait.saturating_mul(2), retries - 1);
                }
                Err(_) if call.is_optional() => self.skips_optional.store(true, Relaxed),
                Err(failure) => return Err(failure.error),
            }
        }
    }

    fn attempt(&self, call: &Call, target: &str) -> Result<Option<Reply>, Failure> {
        let label = label(target);
        let place = Path::new(&label);
        let failed = |error| self.explain(place, &error);
        let mut response = self.agent.get(format!("{}{target}", self.base)).call().map_err(failed)?;
        let body = response.body_mut().with_config().limit(MAX_DOCUMENT_BYTES as u64).read_to_vec().map_err(failed)?;
        let passing = |error| Failure { error, retry_after: Some(Duration::ZERO) };
        match response.status().as_u16() {
            200 if !body.is_empty() => {
                let source = Source::decode(place, &body).map_err(passing)?;
                Reply::parse(call.clone(), source).map(Some).map_err(passing)
            }
            200 | 204 if call.may_go_unanswered() => Ok(None),
            400 | 404 if call.may_be_refused() => Ok(None),
            200 | 204 | 400 | 404 if call.is_optional() => Ok(None),
            200 | 204 => {
                let error = Diagnostic::in_file(place, "the reply is empty");
                Err(passing(error.help("if something was deleted during the capture, run it again")))
            }
            _ => Err(self.explain_status(place, &response, &body)),
        }
    }

    fn explain_status<B>(&self, place: &Path, response: &Response<B>, body: &[u8]) -> Failure {
        let status = response.status();
        let code = error_code(body).map(|code| format!(" ({code})")).unwrap_or_default();
        let error = Diagnostic::in_file(place, format!("the cluster answered {status}{code}"));
        let mut schemes = response.headers().get_all("www-authenticate").iter().filter_map(|value| value.to_str().ok());
        let wants_windows = schemes.any(|scheme| scheme.starts_with("Negotiate") || scheme.starts_with("NTLM"));
        let error = match status.as_u16() {
            300..=399 => error.help("redirects are not followed; give the cluster's own HTTP gateway as the endpoint"),
            401 if wants_windows => error.help("the cluster asks for Windows authentication; save its replies with `Invoke-WebRequest -UseDefaultCredentials`, and import them"),
            401 | 403 => error.help(GIVE_CERTIFICATE),
            404 => error.help("check the endpoint; if something was deleted during the capture, run it again"),
            _ => error,
        };
        let asked = response.headers().get("retry-after").and_then(|value| value.to_str().ok()?.parse().ok());
        let may_pass = status.is_server_error() || matches!(status.as_u16(), 408 | 429);
        Failure { error, retry_after: may_pass.then(|| Duration::from_secs(asked.unwrap_or(0))) }
    }

    fn explain(&self, place: &Path, error: &ureq::Error) -> Failure {
        let here = |message: String| Diagnostic::in_file(place, message);
        let (error, may_pass) = match error {
            ureq::Error::Timeout(_) => {
                let message = format!("no reply from {} within {} s", self.base, self.options.timeout.as_secs_f64());
                (here(message).help("raise --timeout, or lower --concurrency"), true)
            }
            ureq::Error::BodyExceedsLimit(limit) => (here(format!("the reply is larger than {limit} bytes")), false),
            ureq::Error::Other(cause) => match cause.downcast_ref() {
                Some(Handshake::Untrusted(_)) => (
                    here(cause.to_string()).help("give the cluster's own certificate, or its issuer's, with --ca"),
                    false,
                ),
                _ => (here(cause.to_string()).help(format!("check the port, and {GIVE_CERTIFICATE}")), true),
            },
            ureq::Error::Io(cause) if cause.kind() == ErrorKind::ConnectionRefused => {
                (here(format!("cannot reach {}: {cause}", self.base)), true)
            }
            ureq::Error::Io(cause) => {
                let error = here(format!("the connection to {} failed: {cause}", self.base));
                (error.help(format!("check the endpoint, and {GIVE_CERTIFICATE}")), true)
            }
            ureq::Error::Protocol(_) => (here(format!("{} does not answer in HTTP", self.base)), true),
            other => (here(format!("cannot reach {}: {other}", self.base)), false),
        };
        Failure { error, retry_after: may_pass.then_some(Duration::ZERO) }
    }
}

/// What messages call a request.
fn label(target: &str) -> String {
    format!("GET {}", target.split('?').next().unwrap_or_default())
}

/// Service Fabric's name for an error. The message beside it is free text, and is not shown.
fn error_code(body: &[u8]) -> Option<String> {
    let reply: serde_json::Value = serde_json::from_slice(body).ok()?;
    let code =
        reply["Error"]["Code"].as_str().filter(|code| code.starts_with("FABRIC_E_") || code.starts_with("E_"))?;
    (code.len() <= 100 && code.bytes().all(|byte| byte.is_ascii_uppercase() || byte == b'_')).then(|| code.to_owned())
}

fn base_url(endpoint: &str) -> Result<String, Diagnostic> {
    let refuse = |cause: &str| Diagnostic::new(format!("the endpoint {cause}")).help("write it as https://HOST:19080");
    let endpoint = endpoint.trim();
    let whole = if endpoint.contains("://") { endpoint.to_owned() } else { format!("https://{endpoint}") };
    if whole.contains('@') {
        return Err(refuse("cannot hold a user name or a password"));
    }
    let uri: Uri = whole.parse().map_err(|_| refuse("is not a URL"))?;
    let (Some(scheme @ ("http" | "https")), Some(authority), None) = (uri.scheme_str(), uri.authority(), uri.query())
    else {
        return Err(refuse("must be an http:// or https:// address without a query"));
    };
    // People paste the address of Service Fabric Explorer, which the gateway serves too.
    let path = Some(uri.path()).filter(|path| !path.to_lowercase().starts_with("/explorer")).unwrap_or_default();
    Ok(format!("{scheme}://{authority}{}", path.trim_end_matches('/')))
}
