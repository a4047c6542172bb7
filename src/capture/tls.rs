//! The client's identity, and whom it trusts. Verification cannot be turned off.
//!
//! A cluster's certificate is usually self-signed and names no host. Trusting exactly that certificate is safe,
//! since the server must still prove that it holds the key.

use std::path::Path;
use std::sync::Arc;

use quorate_formats::{Diagnostic, Source};
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{self, CryptoProvider};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{CertificateError, ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme};
use ureq::Agent;
use ureq::config::ConfigBuilder;
use ureq::tls::{Certificate, ClientCert, PrivateKey, TlsConfig};
use ureq::typestate::AgentScope;
use ureq::unversioned::resolver::DefaultResolver;
use ureq::unversioned::transport::{Connector, TcpConnector};

use super::Options;
use super::transport::TlsConnector;

const CONVERT: &str = "convert a .pfx file with `openssl pkcs12 -in client.pfx -out client.pem -nodes`";

pub(super) fn agent(settings: ConfigBuilder<AgentScope>, options: &Options) -> Result<Agent, Diagnostic> {
    #[allow(deprecated, reason = "ring lacks post-quantum key exchange, but builds anywhere with only a C compiler")]
    let provider = Arc::new(crypto::ring::default_provider());
    let identity = options.certificate.as_deref().map(|path| Identity::read(path, options.key.as_deref(), &provider));
    let identity = identity.transpose()?;
    let Some(trusted) = &options.trusted else {
        let tls = TlsConfig::builder().unversioned_rustls_crypto_provider(provider);
        return Ok(settings.tls_config(tls.client_cert(identity.map(|own| own.for_ureq)).build()).build().new_agent());
    };
    let verifier = Trusted::new(read_certificates(trusted)?, Arc::clone(&provider));
    let builder = ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions();
    let builder = builder.map_err(|error| Diagnostic::new(format!("cannot set up TLS: {error}")))?;
    let builder = builder.dangerous().with_custom_certificate_verifier(Arc::new(verifier));
    let config = match identity {
        Some(own) => builder.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(own.for_rustls))),
        None => builder.with_no_client_auth(),
    };
    let connector = TcpConnector::default().chain(TlsConnector(Arc::new(config)));
    Ok(Agent::with_parts(settings.build(), connector, DefaultResolver::default()))
}

/// The message and the likely fix, if `error` is one of TLS that no repeat will mend.
pub(super) fn explain(error: &ureq::Error) -> Option<(String, &'static str)> {
    const TRUST: &str = "give the cluster's own certificate, or its issuer's, with --ca";
    let cause = match error {
        ureq::Error::Rustls(cause) => cause,
        ureq::Error::Io(cause) => cause.get_ref()?.downcast_ref()?,
        _ => return None,
    };
    Some(match cause {
        rustls::Error::InvalidCertificate(flaw) => {
            use CertificateError::*;
            let flaw = match flaw {
                NotValidForName | NotValidForNameContext { .. } => "is for another host name",
                Expired | ExpiredContext { .. } => "has expired",
                _ => "is not trusted",
            };
            (format!("the cluster's certificate {flaw}"), TRUST)
        }
        rustls::Error::AlertReceived(alert) => (
            format!("the cluster refused the connection ({alert:?})"),
            "give a client certificate that it accepts with --cert",
        ),
        other => (format!("TLS failed: {other}"), "check the port; a cluster without security is reached by http://"),
    })
}

struct Identity {
    for_rustls: CertifiedKey,
    for_ureq: ClientCert,
}

impl Identity {
    fn read(certificate: &Path, key: Option<&Path>, provider: &CryptoProvider) -> Result<Self, Diagnostic> {
        let (mut chain, key_path) = (read_certificates(certificate)?, key.unwrap_or(certificate));
        let text = read_pem(key_path)?;
        let (Ok(key), Ok(same_key)) =
            (PrivateKeyDer::from_pem_slice(text.as_bytes()), PrivateKey::from_pem(text.as_bytes()))
        else {
            let error = Diagnostic::in_file(key_path, "the file holds no unencrypted private key");
            return Err(error.help(format!("give one with --key, or {CONVERT}")));
        };
        // Exports from Windows and Key Vault may put the issuers first.
        for _ in 0..chain.len() {
            if let Ok(for_rustls) = CertifiedKey::from_der(chain.clone(), key.clone_key(), provider) {
                let chain: Vec<_> = chain.iter().map(|der| Certificate::from_der(der).to_owned()).collect();
                return Ok(Self { for_rustls, for_ureq: ClientCert::new_with_certs(&chain, same_key) });
            }
            chain.rotate_left(1);
        }
        Err(Diagnostic::in_file(
            key_path,
            "the key does not belong to the client certificate, or is of an unsupported kind",
        ))
    }
}

fn read_pem(path: &Path) -> Result<String, Diagnostic> {
    let help = |error: Diagnostic| if path.is_file() { error.help(format!("PEM is needed; {CONVERT}")) } else { error };
    Source::read(path).map(|source| source.text).map_err(help)
}

fn read_certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>, Diagnostic> {
    let certificates: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(read_pem(path)?.as_bytes()).collect();
    let missing = || Diagnostic::in_file(path, "the file holds no valid PEM certificate").help(CONVERT);
    certificates.ok().filter(|list| !list.is_empty()).ok_or_else(missing)
}

/// Accepts one of its certificates under any name, and what they issued under the right name.
#[derive(Debug)]
struct Trusted {
    certificates: Vec<CertificateDer<'static>>,
    roots: RootCertStore,
    provider: Arc<CryptoProvider>,
}

impl Trusted {
    fn new(certificates: Vec<CertificateDer<'static>>, provider: Arc<CryptoProvider>) -> Self {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(certificates.iter().cloned());
        Self { certificates, roots, provider }
    }
}

impl ServerCertVerifier for Trusted {
    fn verify_server_cert(
        &self,
        own: &CertificateDer,
        issuers: &[CertificateDer],
        name: &ServerName,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        if !self.certificates.contains(own) {
            let (parsed, algorithms) =
                (ParsedCertificate::try_from(own)?, self.provider.signature_verification_algorithms.all);
            rustls::client::verify_server_cert_signed_by_trust_anchor(&parsed, &self.roots, issuers, now, algorithms)?;
            rustls::client::verify_server_name(&parsed, name)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls12_signature(
            message,
            certificate,
            signature,
            &self.provider.signature_verification_algorithms,
        )
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls13_signature(
            message,
            certificate,
            signature,
            &self.provider.signature_verification_algorithms,
        )
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.provider.signature_verification_algorithms.supported_schemes()
    }
}
