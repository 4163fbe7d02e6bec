//! Fetches an image's compatibility artifact.

use std::time::Duration;

use docker_credential::{CredentialRetrievalError, DockerCredential};
use oci_client::client::{ClientConfig, ClientProtocol};
use oci_client::manifest::OciManifest;
use oci_client::secrets::RegistryAuth;
use oci_client::{Client, Reference};

use super::session::Session;

const ARTIFACT_TYPE: &str = "application/vnd.nfd.image-compatibility.v1alpha1";
const CREATED: &str = "org.opencontainers.image.created";
const MAX_BYTES: i64 = 1 << 20;
const TIME_LIMIT: Duration = Duration::from_secs(60);

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("it is not an image's name")]
    Name(#[from] oci_client::ParseError),
    #[error(transparent)]
    Registry(#[from] oci_client::errors::OciDistributionError),
    #[error(transparent)]
    Request(#[from] reqwest::Error),
    #[error("the registry's reply cannot be read")]
    Json(#[from] serde_json::Error),
    #[error("the registry's reply cannot be used: {0}")]
    Reply(&'static str),
    #[error("Docker's credentials cannot be read")]
    Credentials(#[source] CredentialRetrievalError),
    #[error("the registry has not answered within a minute")]
    Timeout(#[from] tokio::time::error::Elapsed),
    #[error("it has no image for the platform {0}")]
    NoPlatform(String),
    #[error(
        "it has no compatibility artifact; if that is attached to the image of one platform, give --platform"
    )]
    NoArtifact,
    #[error("its compatibility artifact has no file of at most {MAX_BYTES} bytes")]
    NoFile,
}

pub async fn fetch(
    image: &str,
    platform: Option<&str>,
    is_plain_http: bool,
) -> Result<Vec<u8>, Error> {
    let protocol = if is_plain_http { ClientProtocol::Http } else { ClientProtocol::Https };
    let client = Client::try_from(ClientConfig { protocol, ..ClientConfig::default() })?;
    let image = image.parse()?;
    let session = Session::new(&image, is_plain_http)?;
    tokio::time::timeout(TIME_LIMIT, pull(&client, &session, &image, platform)).await?
}

async fn credentials(session: &Session, image: &Reference) -> Result<RegistryAuth, Error> {
    use CredentialRetrievalError::{
        ConfigNotFound, ConfigReadError, HelperFailure, NoCredentialConfigured,
    };
    let server = if image.registry() == "docker.io" {
        "https://index.docker.io/v1/"
    } else {
        image.registry()
    };
    match docker_credential::get_credential(server) {
        Ok(DockerCredential::UsernamePassword(user, password)) => {
            Ok(RegistryAuth::Basic(user, password))
        }
        Ok(DockerCredential::IdentityToken(token)) => session.exchange(&token).await,
        // A helper also fails for a registry that it has nothing for.
        Err(ConfigNotFound | ConfigReadError | NoCredentialConfigured | HelperFailure { .. }) => {
            Ok(RegistryAuth::Anonymous)
        }
        Err(other) => Err(Error::Credentials(other)),
    }
}

async fn pull(
    client: &Client,
    session: &Session,
    image: &Reference,
    platform: Option<&str>,
) -> Result<Vec<u8>, Error> {
    let auth = credentials(session, image).await?;
    let digest = match (client.pull_manifest(image, &auth).await?, platform) {
        ((OciManifest::ImageIndex(index), _), Some(wanted)) => {
            let fitting = index.manifests.into_iter().find(|entry| {
                entry.platform.as_ref().is_some_and(|one| {
                    let name = format!(
                        "{}/{}/{}/",
                        one.os,
                        one.architecture,
                        one.variant.as_deref().unwrap_or_default()
                    );
                    let (wanted, version) = wanted
                        .split_once(':')
                        .map_or((wanted, None), |(name, version)| (name, Some(version)));
                    name.starts_with(&format!("{wanted}/"))
                        && version.is_none_or(|version| one.os_version.as_deref() == Some(version))
                })
            });
            fitting.ok_or_else(|| Error::NoPlatform(wanted.into()))?.digest
        }
        ((_, digest), _) => digest,
    };
    let token = client.auth(image, &auth, oci_client::RegistryOperation::Pull).await?;
    let granted = token.map_or(auth.clone(), RegistryAuth::Bearer);
    let referrers = match session.referrers(&digest, &granted).await? {
        Some(all) => all,
        // The library then reads the tag that stands in for them.
        None => {
            client
                .pull_referrers(&image.clone_with_digest(digest), Some(ARTIFACT_TYPE))
                .await?
                .manifests
        }
    };
    // A registry may ignore the filter. An undated artifact counts as the oldest.
    let newest = referrers
        .into_iter()
        .filter(|one| one.artifact_type.as_deref() == Some(ARTIFACT_TYPE))
        .max_by_key(|one| {
            one.annotations
                .as_ref()
                .and_then(|all| all.get(CREATED)?.parse::<k8s_openapi::jiff::Timestamp>().ok())
        });
    let artifact = image.clone_with_digest(newest.ok_or(Error::NoArtifact)?.digest);
    let (manifest, _) = client.pull_image_manifest(&artifact, &auth).await?;
    let file = manifest.layers.first().filter(|layer| (0..=MAX_BYTES).contains(&layer.size));
    let file = file.ok_or(Error::NoFile)?;
    // A registry that sends more than it has stated runs into the end of this.
    let mut content = vec![0; file.size as usize];
    client.pull_blob(&artifact, file, std::io::Cursor::new(&mut content[..])).await?;
    Ok(content)
}
