//! What every reconciler is given, and the one way in which they write.

use std::fmt::Debug;
use std::future::ready;
use std::sync::Arc;

use futures::future::BoxFuture;
use futures::{FutureExt, StreamExt, stream};
use kube::api::{DeleteParams, Patch, PatchParams, Preconditions};
use kube::core::NamespaceResourceScope;
use kube::{Api, Resource};
use prometheus_client::registry::Registry;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::json;
use tokio::sync::watch;

use super::cache::Caches;
use super::config::Config;
use super::election::Leadership;
use super::metrics::Metrics;
use super::options::Options;
use super::outside::{Notices, Queries};
use crate::cluster::Connection;
use crate::cluster::request::{Error, Result, send};
use crate::model::object::Seen;
use crate::model::views::SecretView;
use crate::model::world::Settings;

/// What all reconcilers share.
pub struct Context {
    pub connection: Connection,
    pub config: watch::Receiver<Arc<Config>>,
    pub options: Options,
    pub settings: Arc<Settings>,
    pub caches: Caches,
    pub metrics: Metrics,
    pub queries: Queries,
    pub notices: Notices,
    /// `None` when there is no election.
    leadership: Option<Leadership>,
}

impl Context {
    pub fn new(
        connection: Connection,
        config: watch::Receiver<Arc<Config>>,
        options: Options,
        leadership: Option<Leadership>,
        registry: &mut Registry,
    ) -> Self {
        let (caches, metrics) = (Caches::default(), Metrics::new(registry));
        let settings = Arc::new(options.settings(&connection.namespace));
        let (queries, notices) = Default::default();
        Self {
            connection,
            config,
            options,
            settings,
            caches,
            metrics,
            queries,
            notices,
            leadership,
        }
    }

    pub fn config(&self) -> Arc<Config> {
        self.config.borrow().clone()
    }

    pub fn api<K: Resource<DynamicType = ()>>(&self) -> Api<K> {
        Api::all(self.connection.client.clone())
    }

    pub fn api_in<K: Resource<DynamicType = (), Scope = NamespaceResourceScope>>(
        &self,
        namespace: &str,
    ) -> Api<K> {
        Api::namespaced(self.connection.client.clone(), namespace)
    }

    /// A Secret of the operator's namespace that a policy names.
    pub async fn secret(&self, name: &str) -> std::result::Result<Arc<SecretView>, String> {
        self.caches.secrets.known().await;
        let namespace = &self.settings.namespace;
        self.caches
            .secrets
            .get_in(namespace, name)
            .ok_or_else(|| format!("there is no Secret {name} in the namespace {namespace}"))
    }

    pub async fn write<T>(
        &self,
        step: impl Fn() -> String,
        request: impl Future<Output = kube::Result<T>>,
    ) -> Result<T> {
        let sending = send(&step, request);
        match &self.leadership {
            Some(leadership) => {
                leadership.guard(sending).await.unwrap_or_else(|| Err(Error::NotLeader(step())))
            }
            None => sending.await,
        }
    }

    /// Replaces the whole status of `object`, unless the object has changed since it was read.
    pub async fn write_status<K>(
        &self,
        api: &Api<K>,
        object: &Seen,
        status: &impl Serialize,
    ) -> Result
    where
        K: Resource<DynamicType = ()> + Clone + DeserializeOwned + Debug,
    {
        let name = &object.name;
        let patch = serde_json::from_value(json!([
            {"op": "replace", "path": "/metadata/resourceVersion", "value": object.resource_version},
            {"op": "add", "path": "/status", "value": status},
        ]));
        let request = async {
            let patch = Patch::<()>::Json(patch.map_err(kube::Error::SerdeError)?);
            api.patch_status(name, &PatchParams::default(), &patch).await
        };
        self.write(|| format!("writing the status of {} {name}", K::kind(&())), request)
            .await
            .map(drop)
    }

    /// Deletes `object`, unless it has changed since it was read.
    pub async fn delete<K>(&self, api: &Api<K>, object: &Seen) -> Result
    where
        K: Resource<DynamicType = ()> + Clone + DeserializeOwned + Debug,
    {
        let name = &object.name;
        let preconditions = Preconditions {
            uid: object.uid.clone(),
            resource_version: object.resource_version.clone(),
        };
        let params = DeleteParams::default().preconditions(preconditions);
        self.write(|| format!("deleting {} {name}", K::kind(&())), api.delete(name, &params))
            .await
            .map(drop)
    }

    /// Runs independent writes a few at a time. One that fails does not stop the others.
    /// Each future is made when its turn comes, since one takes kilobytes and there may be one a node.
    pub fn write_all<'a>(
        &self,
        writes: impl Iterator<Item: Future<Output = Result> + Send> + Send + 'a,
    ) -> BoxFuture<'a, Result> {
        let results = stream::iter(writes).buffer_unordered(self.config().parallelism().into());
        results.fold(Ok(()), |first, next| ready(first.and(next))).boxed()
    }
}
