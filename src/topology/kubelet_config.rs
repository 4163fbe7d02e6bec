//! The kubelet's configuration, which has its topology policy.

use std::path::{Path, PathBuf};

use serde_json::Value;
use tokio_rustls::rustls::pki_types::CertificateDer;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::{ClientConfig, RootCertStore};

use super::Error;
use super::kubelet::TIME_LIMIT;
use crate::cluster::pinned;

/// Where it is read.
pub enum ConfigSource {
    File(PathBuf),
    /// With the file that holds the token.
    Url(String, PathBuf),
}

impl ConfigSource {
    /// `folder` is the kubelet's own.
    pub async fn read(&self, folder: Option<&Path>) -> Result<Value, Error> {
        let read = |path: &Path| {
            std::fs::read_to_string(path).map_err(|error| Error::at(path.display())(&error))
        };
        let (url, token_file) = match self {
            Self::File(path) => {
                return serde_saphyr::from_str(&read(path)?)
                    .map_err(|error| Error::at(path.display())(&error));
            }
            Self::Url(url, token_file) => (url, token_file),
        };
        let token = read(token_file)?;
        let get = async |tls: ClientConfig| {
            let client = reqwest::Client::builder().tls_backend_preconfigured(tls);
            let client = client.no_proxy().timeout(TIME_LIMIT).build()?;
            client
                .get(url)
                .bearer_auth(token.trim())
                .send()
                .await?
                .error_for_status()?
                .bytes()
                .await
        };
        // The token goes to a server that the cluster's authority has signed, or that has the kubelet's key.
        let mut authority = RootCertStore::empty();
        let chain = CertificateDer::pem_file_iter(token_file.with_file_name("ca.crt"));
        authority.add_parsable_certificates(chain.into_iter().flatten().flatten());
        #[expect(deprecated, reason = "it takes the provider that the program has installed")]
        let mut tls =
            ClientConfig::builder().with_root_certificates(authority).with_no_client_auth();
        let mut answer = get(tls.clone()).await;
        if answer.as_ref().is_err_and(reqwest::Error::is_connect) {
            pinned::accept_only(&mut tls, folder.map(certificates).unwrap_or_default());
            answer = get(tls).await;
        }
        let bytes = answer.map_err(|error| Error::at(url)(&error))?;
        let mut all: Value =
            serde_json::from_slice(&bytes).map_err(|error| Error::at(url)(&error))?;
        Ok(all["kubeletconfig"].take())
    }
}

/// The link to the current one leads out of the pod's mount, so all that it has served with count.
fn certificates(folder: &Path) -> Vec<Vec<u8>> {
    let files = std::fs::read_dir(folder.join("pki")).into_iter().flatten().flatten();
    let serving = files.filter(|file| {
        let name = file.file_name();
        name == "kubelet.crt" || name.to_string_lossy().starts_with("kubelet-server-")
    });
    serving
        .filter_map(|file| Some(CertificateDer::from_pem_file(file.path()).ok()?.to_vec()))
        .collect()
}
