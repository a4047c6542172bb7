//! Certificate and key files. No message quotes one.

use std::io::Read;
use std::path::Path;

use native_tls::{Certificate, Identity, TlsConnector};
use quorate_formats::{Diagnostic, Source};

use super::Options;

const MAX_BYTES: u64 = 4 << 20;

pub(super) fn read_trusted(path: &Path) -> Result<Vec<Certificate>, Diagnostic> {
    let bytes = read(path)?;
    let certificates = match as_pem(path, &bytes) {
        Some(text) => blocks(&text, "CERTIFICATE").map(|block| Certificate::from_pem(block.as_bytes())).collect(),
        None => Certificate::from_der(&bytes).map(|only| vec![only]),
    };
    let missing = || Diagnostic::in_file(path, "the file holds no valid certificate in PEM or DER form");
    certificates.ok().filter(|list| !list.is_empty()).ok_or_else(missing)
}

pub(super) fn read_identity(path: &Path, options: &Options) -> Result<Identity, Diagnostic> {
    let bytes = read(path)?;
    let Some(text) = as_pem(path, &bytes) else {
        return Identity::from_pkcs12(&bytes, &options.password.0).map_err(|_| {
            let error =
                Diagnostic::in_file(path, "the file is neither PEM nor a PFX file that opens with the password");
            error.help("set QUORATE_CERT_PASSWORD; convert an old PFX file with `openssl pkcs12 -legacy -nodes`")
        });
    };
    let mut chain: Vec<&str> = blocks(&text, "CERTIFICATE").collect();
    if chain.is_empty() {
        return Err(Diagnostic::in_file(path, "the file holds no certificate"));
    }
    let key_path = options.key.as_deref().unwrap_or(path);
    let key_text = as_pem(key_path, &read(key_path)?).unwrap_or_default();
    let key = blocks(&key_text, "PRIVATE KEY").next().ok_or_else(|| {
        let error = Diagnostic::in_file(key_path, "the file holds no unencrypted private key in PKCS #8 form");
        error.help("give one with --key; `openssl pkey -in old.pem -out key.pem` converts other forms")
    })?;
    // Exports from Windows and Key Vault may put the issuers first.
    for _ in 0..chain.len() {
        let identity = Identity::from_pkcs8(chain.join("\n").as_bytes(), key.as_bytes()).ok();
        if let Some(identity) = identity.filter(|own| TlsConnector::builder().identity(own.clone()).build().is_ok()) {
            return Ok(identity);
        }
        chain.rotate_left(1);
    }
    Err(Diagnostic::in_file(key_path, "the key does not belong to the client certificate, or one of them is damaged"))
}

fn read(path: &Path) -> Result<Vec<u8>, Diagnostic> {
    let mut bytes = Vec::new();
    match std::fs::File::open(path).and_then(|file| file.take(MAX_BYTES + 1).read_to_end(&mut bytes)) {
        Ok(size) if size as u64 <= MAX_BYTES => Ok(bytes),
        Ok(_) => Err(Diagnostic::in_file(path, format!("a certificate file has at most {MAX_BYTES} bytes"))),
        Err(error) => Err(Diagnostic::in_file(path, format!("cannot read the file: {error}"))),
    }
}

fn as_pem(path: &Path, bytes: &[u8]) -> Option<String> {
    Source::decode(path, bytes).ok().map(|source| source.text).filter(|text| text.contains("-----BEGIN "))
}

/// Each PEM block with `label`. A file often mixes keys, certificates and remarks, and the library takes one kind.
fn blocks<'a>(text: &'a str, label: &str) -> impl Iterator<Item = &'a str> + use<'a> {
    let (begin, end) = (format!("-----BEGIN {label}-----"), format!("-----END {label}-----"));
    let mut rest = text;
    std::iter::from_fn(move || {
        let from = &rest[rest.find(&begin)?..];
        let (block, after) = from.split_at(from.find(&end)? + end.len());
        rest = after;
        Some(block)
    })
}
