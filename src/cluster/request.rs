//! One request with a time limit, and why it has failed.

use std::fmt::Debug;
use std::time::Duration;

use kube::api::ListParams;
use kube::{Api, Resource};
use serde::de::DeserializeOwned;

use super::status_code;

const REQUEST_TIMEOUT: Duration = Duration::from_secs(20);

/// Each variant holds what the request was for.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Request(String, #[source] kube::Error),
    #[error("{0}: the API server did not answer in time")]
    Timeout(String),
    /// A check made before a write has found the snapshot out of date.
    #[error("{0}: it has changed since it was read")]
    Outdated(String),
    #[error("{0}: the Lease has not been renewed in time")]
    NotLeader(String),
}

pub type Result<T = ()> = std::result::Result<T, Error>;

impl Error {
    pub fn code(&self) -> Option<u16> {
        if let Self::Request(_, error) = self { status_code(error) } else { None }
    }

    /// The write was planned on a cache that had not caught up, which is routine.
    pub fn is_stale(&self) -> bool {
        matches!(self, Self::Outdated(_)) || matches!(self.code(), Some(404 | 409))
    }

    pub fn reason(&self) -> &'static str {
        match (self, self.code()) {
            (Self::Timeout(_), _) => "Timeout",
            (Self::NotLeader(_), _) => "NotLeader",
            _ if self.is_stale() => "Stale",
            (_, Some(401 | 403)) => "Forbidden",
            (_, Some(429)) => "Throttled",
            (_, Some(..500)) => "Refused",
            _ => "Unavailable",
        }
    }
}

/// Sends one request with a time limit. `step` says what it was for.
pub async fn send<T>(
    step: impl FnOnce() -> String,
    request: impl Future<Output = kube::Result<T>>,
) -> Result<T> {
    match tokio::time::timeout(REQUEST_TIMEOUT, request).await {
        Ok(answer) => answer.map_err(|error| Error::Request(step(), error)),
        Err(_) => Err(Error::Timeout(step())),
    }
}

/// Lists a kind page by page. `None` if the cluster does not have it.
pub async fn list<K>(api: Api<K>, params: ListParams) -> Result<Option<Vec<K>>>
where
    K: Resource<DynamicType = ()> + Clone + DeserializeOwned + Debug,
{
    const PAGE_SIZE: u32 = 100;
    let (mut all, mut params) = (Vec::new(), params.limit(PAGE_SIZE));
    loop {
        let page = match send(|| format!("listing {}", K::plural(&())), api.list(&params)).await {
            Err(error) if error.code() == Some(404) => return Ok(None),
            page => page?,
        };
        all.extend(page.items);
        params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
        if params.continue_token.is_none() {
            return Ok(Some(all));
        }
    }
}
