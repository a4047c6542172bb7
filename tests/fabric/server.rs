//! A gateway on loopback that demands a client certificate, pages its listings, and fails on request.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use quorate::capture::Options;
use rcgen::{CertificateParams, CertifiedIssuer, IsCa, KeyPair};
use rustls::pki_types::PrivateKeyDer;
use rustls::server::WebPkiClientVerifier;
use rustls::{RootCertStore, ServerConfig, ServerConnection, StreamOwned};
use serde_json::json;
use tempfile::TempDir;

use crate::gateway::Replies;

/// Gets a request's target and how often it was seen before, and may return a whole HTTP response to send instead.
/// The connection closes after such a response.
type Fault = dyn Fn(&str, usize) -> Option<String> + Send + Sync;

pub(crate) struct Server {
    address: SocketAddr,
    /// Holds `client.pem`, the server's `cluster.pem`, and `issuer.pem`, which signed both.
    pub(crate) folder: TempDir,
    pub(crate) state: Arc<State>,
}

pub(crate) struct State {
    replies: Replies,
    page_size: usize,
    fault: Box<Fault>,
    /// How often each request line came.
    pub(crate) requests: Mutex<std::collections::HashMap<String, usize>>,
    open: AtomicUsize,
    pub(crate) most_open: AtomicUsize,
    stopped: AtomicBool,
}

pub(crate) fn response(status: u16, headers: &str, body: &str) -> String {
    format!("HTTP/1.1 {status} -\r\n{headers}Content-Length: {}\r\n\r\n{body}", body.len())
}

impl Server {
    /// The server's certificate is for `host`.
    pub(crate) fn start(
        host: &str,
        replies: Replies,
        page_size: usize,
        fault: impl Fn(&str, usize) -> Option<String> + Send + Sync + 'static,
    ) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let config = issue_certificates(host, &folder);
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let state = Arc::new(State {
            replies,
            page_size,
            fault: Box::new(fault),
            requests: Mutex::default(),
            open: AtomicUsize::new(0),
            most_open: AtomicUsize::new(0),
            stopped: AtomicBool::new(false),
        });
        let server = Self { address: listener.local_addr().unwrap(), folder, state: Arc::clone(&state) };
        std::thread::spawn(move || {
            for socket in listener.incoming().flatten().take_while(|_| !state.stopped.load(SeqCst)) {
                let (state, config) = (Arc::clone(&state), Arc::clone(&config));
                std::thread::spawn(move || state.serve(socket, config));
            }
        });
        server
    }

    pub(crate) fn options(&self) -> Options {
        let mut options = Options::new(format!("https://{}", self.address));
        options.certificate = Some(self.folder.path().join("client.pem"));
        options.trusted = Some(self.folder.path().join("cluster.pem"));
        options.backoff = Duration::from_millis(1);
        options
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.state.stopped.store(true, SeqCst);
        // Wakes the listener so that it sees the flag.
        let _ = TcpStream::connect(self.address);
    }
}

fn issue_certificates(host: &str, folder: &TempDir) -> Arc<ServerConfig> {
    let mut authority = CertificateParams::default();
    authority.is_ca = IsCa::Ca(rcgen::BasicConstraints::Unconstrained);
    authority.distinguished_name.push(rcgen::DnType::CommonName, "Test issuer");
    let issuer = CertifiedIssuer::self_signed(authority, KeyPair::generate().unwrap()).unwrap();
    let [(own, own_key), (client, client_key)] = [host, "client.invalid"].map(|name| {
        let key = KeyPair::generate().unwrap();
        (CertificateParams::new([name.to_owned()]).unwrap().signed_by(&key, &issuer).unwrap(), key)
    });
    let identity = issuer.pem() + &client.pem() + &client_key.serialize_pem();
    for (name, text) in [("issuer.pem", issuer.pem()), ("cluster.pem", own.pem()), ("client.pem", identity)] {
        std::fs::write(folder.path().join(name), text).unwrap();
    }
    #[allow(deprecated, reason = "a test server needs no post-quantum key exchange")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let mut roots = RootCertStore::empty();
    roots.add(issuer.der().clone()).unwrap();
    let clients = WebPkiClientVerifier::builder_with_provider(roots.into(), Arc::clone(&provider)).build().unwrap();
    let builder = ServerConfig::builder_with_provider(provider).with_safe_default_protocol_versions().unwrap();
    let key = PrivateKeyDer::Pkcs8(own_key.serialize_der().into());
    builder.with_client_cert_verifier(clients).with_single_cert(vec![own.der().clone()], key).unwrap().into()
}

impl State {
    fn serve(&self, socket: TcpStream, config: Arc<ServerConfig>) -> io::Result<()> {
        socket.set_nodelay(true)?;
        let mut stream = BufReader::new(StreamOwned::new(ServerConnection::new(config).unwrap(), socket));
        loop {
            let head = stream.by_ref().lines().take_while(|line| !line.as_ref().is_ok_and(String::is_empty));
            let Some(line) = head.collect::<io::Result<Vec<_>>>()?.into_iter().next() else { return Ok(()) };
            let seen = *self.requests.lock().unwrap().entry(line.clone()).and_modify(|count| *count += 1).or_insert(1);
            let target = line.split(' ').nth(1).unwrap();
            self.most_open.fetch_max(self.open.fetch_add(1, SeqCst) + 1, SeqCst);
            let fault = (self.fault)(target, seen - 1);
            self.open.fetch_sub(1, SeqCst);
            let closing = fault.map(|fault| fault.replacen("\r\n", "\r\nConnection: close\r\n", 1));
            stream.get_mut().write_all(closing.clone().unwrap_or_else(|| self.answer(target)).as_bytes())?;
            stream.get_mut().flush()?;
            if closing.is_some() {
                return Ok(());
            }
        }
    }

    fn answer(&self, target: &str) -> String {
        let (path, query) = target.split_once('?').unwrap();
        let Some(reply) = self.replies.get(path) else {
            return response(404, "", r#"{"Error": {"Code": "FABRIC_E_DOES_NOT_EXIST", "Message": "NEVERSHOWN"}}"#);
        };
        let Some(items) = reply["Items"].as_array() else { return response(200, "", &reply.to_string()) };
        // As in a real gateway, the token is not decoded. A client escapes only what a query cannot hold.
        let start =
            query.split_once("&ContinuationToken=fabric:/+%41=%20%26").map_or(0, |(_, start)| start.parse().unwrap());
        let end = items.len().min(start + self.page_size);
        let token = if end < items.len() { format!("fabric:/+%41= &{end}") } else { String::new() };
        response(200, "", &json!({"ContinuationToken": token, "Items": items[start..end]}).to_string())
    }
}
