//! Mutual TLS for the labelling API.

use std::path::PathBuf;
use std::sync::Arc;

use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::crypto::CryptoProvider;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::rustls::server::WebPkiClientVerifier;
use tokio_rustls::rustls::{RootCertStore, ServerConfig, version};
use x509_parser::extensions::GeneralName;

pub struct Files {
    pub authority: PathBuf,
    pub certificate: PathBuf,
    pub key: PathBuf,
}

#[derive(Debug, thiserror::Error)]
#[error("{0} cannot be used: {1}")]
pub struct Unusable(&'static str, String);

fn of<E: ToString>(flag: &'static str) -> impl Fn(E) -> Unusable {
    move |error| Unusable(flag, error.to_string())
}

impl Files {
    /// It is called for each connection, so a renewed certificate needs no restart.
    pub fn acceptor(&self) -> Result<TlsAcceptor, Unusable> {
        let read =
            |path: &PathBuf| CertificateDer::pem_file_iter(path)?.collect::<Result<Vec<_>, _>>();
        let provider = CryptoProvider::get_default()
            .cloned()
            .ok_or("none is installed")
            .map_err(of("the cryptography library"))?;
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(read(&self.authority).map_err(of("-ca-file"))?);
        let clients =
            WebPkiClientVerifier::builder_with_provider(Arc::new(roots), provider.clone())
                .build()
                .map_err(of("-ca-file"))?;
        let (chain, key) = (
            read(&self.certificate).map_err(of("-cert-file"))?,
            PrivateKeyDer::from_pem_file(&self.key).map_err(of("-key-file"))?,
        );
        let builder = ServerConfig::builder_with_provider(provider)
            .with_protocol_versions(&[&version::TLS13])
            .map_err(of("TLS 1.3"))?
            .with_client_cert_verifier(clients);
        let mut config =
            builder.with_single_cert(chain, key).map_err(of("-cert-file with -key-file"))?;
        config.alpn_protocols = vec![b"h2".into()];
        Ok(Arc::new(config).into())
    }
}

/// Its common name, and its alternative names.
pub fn names_in(certificate: &CertificateDer) -> Vec<String> {
    let Ok((_, parsed)) = x509_parser::parse_x509_certificate(certificate) else {
        return Vec::new();
    };
    let alternatives = parsed
        .subject_alternative_name()
        .ok()
        .flatten()
        .into_iter()
        .flat_map(|all| &all.value.general_names);
    let alternatives = alternatives
        .filter_map(|name| if let GeneralName::DNSName(name) = name { Some(*name) } else { None });
    parsed
        .subject()
        .iter_common_name()
        .filter_map(|name| name.as_str().ok())
        .chain(alternatives)
        .map(String::from)
        .collect()
}
