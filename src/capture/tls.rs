//! Connections for ureq, through the system's TLS library. No request is ever sent to an unverified server.
//!
//! The system's library is used because a Windows cluster asks for the client certificate by renegotiation.
//! A cluster's certificate is usually self-signed and names no host. Trusting exactly that certificate is safe,
//! since the server must still prove that it holds the key; ureq has no setting for it, hence this connector.

use std::error::Error;
use std::io::{self, Read, Write};
use std::sync::atomic::{AtomicBool, Ordering};

use native_tls::{HandshakeError, TlsStream};
use quorate_formats::Diagnostic;
use ureq::unversioned::transport::{
    Buffers, ConnectionDetails, Connector, LazyBuffers, NextTimeout, TcpConnector, Transport, TransportAdapter,
};

use super::{Options, certificates};

type Stream = TlsStream<TransportAdapter>;

/// Why there is no connection, in the library's words.
#[derive(Debug, thiserror::Error)]
pub(super) enum Handshake {
    #[error("the cluster's certificate is not trusted: {0}")]
    Untrusted(String),
    #[error("the TLS handshake failed: {0}")]
    Failed(String),
}

impl From<Handshake> for ureq::Error {
    fn from(failure: Handshake) -> Self {
        Self::Other(Box::new(failure))
    }
}

#[derive(Debug)]
pub(super) struct TlsConnector {
    /// Checks the issuer, the dates and the host name.
    by_issuer: native_tls::TlsConnector,
    /// Leaves the check to [`TlsConnector::connect_pinned`].
    by_pin: native_tls::TlsConnector,
    pinned: Vec<Vec<u8>>,
    /// Set once the server has shown a pinned certificate, which saves later connections the first attempt.
    is_pinned: AtomicBool,
}

impl TlsConnector {
    pub(super) fn new(options: &Options) -> Result<Self, Diagnostic> {
        let failed = |error| Diagnostic::new(format!("cannot set up TLS: {error}"));
        let mut builder = native_tls::TlsConnector::builder();
        builder.min_protocol_version(Some(native_tls::Protocol::Tlsv12));
        if let Some(path) = &options.certificate {
            builder.identity(certificates::read_identity(path, options)?);
        }
        let mut pinned = Vec::new();
        for certificate in options.trusted.as_deref().map_or(Ok(Vec::new()), certificates::read_trusted)? {
            pinned.push(certificate.to_der().map_err(failed)?);
            builder.disable_built_in_roots(true).add_root_certificate(certificate);
        }
        let by_issuer = builder.build().map_err(failed)?;
        let by_pin = builder.danger_accept_invalid_certs(true).danger_accept_invalid_hostnames(true).build();
        Ok(Self { by_issuer, by_pin: by_pin.map_err(failed)?, pinned, is_pinned: AtomicBool::new(false) })
    }

    fn connect_verified(&self, details: &ConnectionDetails) -> Result<Stream, ureq::Error> {
        if self.is_pinned.load(Ordering::Relaxed) {
            return self.connect_pinned(details, "it changed during the capture".into());
        }
        match shake_hands(&self.by_issuer, details)? {
            Ok(stream) => Ok(stream),
            Err(cause) if !self.pinned.is_empty() => self.connect_pinned(details, cause),
            // The libraries tell a failed verification from other failures only in words.
            Err(cause) if cause.contains("certificate") && !cause.contains("alert") => {
                Err(Handshake::Untrusted(cause).into())
            }
            Err(cause) => Err(Handshake::Failed(cause).into()),
        }
    }

    fn connect_pinned(&self, details: &ConnectionDetails, otherwise: String) -> Result<Stream, ureq::Error> {
        let stream = shake_hands(&self.by_pin, details)?.map_err(Handshake::Failed)?;
        let shown = stream.peer_certificate().ok().flatten().and_then(|certificate| certificate.to_der().ok());
        let is_pinned = shown.is_some_and(|shown| self.pinned.contains(&shown));
        self.is_pinned.store(is_pinned, Ordering::Relaxed);
        if is_pinned { Ok(stream) } else { Err(Handshake::Untrusted(otherwise).into()) }
    }
}

fn open_socket(details: &ConnectionDetails) -> Result<Box<dyn Transport>, ureq::Error> {
    let socket = Connector::<()>::connect(&TcpConnector::default(), details, None)?;
    Ok(Box::new(socket.ok_or(ureq::Error::ConnectionFailed)?))
}

/// The outer error is the network's, and the inner one is that of TLS.
fn shake_hands(
    tls: &native_tls::TlsConnector,
    details: &ConnectionDetails,
) -> Result<Result<Stream, String>, ureq::Error> {
    let mut socket = TransportAdapter::new(open_socket(details)?, details.current_time.clone());
    socket.set_timeout(details.timeout);
    match tls.connect(details.uri.host().unwrap_or_default().trim_matches(['[', ']']), socket) {
        Ok(stream) => Ok(Ok(stream)),
        Err(HandshakeError::WouldBlock(_)) => Err(ureq::Error::Timeout(details.timeout.reason)),
        Err(HandshakeError::Failure(error)) => match error.source().and_then(|cause| cause.downcast_ref::<io::Error>())
        {
            Some(cause) => Err(io::Error::new(cause.kind(), cause.to_string()).into()),
            None => Ok(Err(error.to_string())),
        },
    }
}

impl Connector for TlsConnector {
    type Out = Box<dyn Transport>;

    fn connect(&self, details: &ConnectionDetails, _: Option<()>) -> Result<Option<Self::Out>, ureq::Error> {
        if !details.needs_tls() {
            return open_socket(details).map(Some);
        }
        let buffers = LazyBuffers::new(details.config.input_buffer_size(), details.config.output_buffer_size());
        Ok(Some(Box::new(TlsTransport { buffers, stream: self.connect_verified(details)? })))
    }
}

struct TlsTransport {
    buffers: LazyBuffers,
    stream: Stream,
}

impl std::fmt::Debug for TlsTransport {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.debug_struct("TlsTransport").finish_non_exhaustive()
    }
}

impl Transport for TlsTransport {
    fn buffers(&mut self) -> &mut dyn Buffers {
        &mut self.buffers
    }

    fn transmit_output(&mut self, amount: usize, timeout: NextTimeout) -> Result<(), ureq::Error> {
        self.stream.get_mut().set_timeout(timeout);
        Ok(self.stream.write_all(&self.buffers.output()[..amount])?)
    }

    fn await_input(&mut self, timeout: NextTimeout) -> Result<bool, ureq::Error> {
        self.stream.get_mut().set_timeout(timeout);
        let received = self.stream.read(self.buffers.input_append_buf())?;
        self.buffers.input_appended(received);
        Ok(received > 0)
    }

    fn is_open(&mut self) -> bool {
        self.stream.get_mut().get_mut().is_open()
    }

    fn is_tls(&self) -> bool {
        true
    }
}
