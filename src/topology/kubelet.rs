//! What the kubelet says of its resources and its pods.

use std::path::Path;
use std::time::Duration;

use prost::Message;
use tonic::transport::Endpoint;

use super::Error;

pub const TIME_LIMIT: Duration = Duration::from_secs(10);
/// A full node's list of pods can outgrow gRPC's usual 4 MiB.
const MAX_ANSWER_BYTES: usize = 16 << 20;

#[derive(Message)]
pub struct Pods {
    #[prost(message, repeated, tag = "1")]
    pub pods: Vec<Pod>,
}

#[derive(Message)]
pub struct Pod {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(string, tag = "2")]
    pub namespace: String,
    #[prost(message, repeated, tag = "3")]
    pub containers: Vec<Container>,
}

/// The kubelet lists only the CPUs and memory that a container has for itself.
#[derive(Message)]
pub struct Container {
    #[prost(message, repeated, tag = "2")]
    pub devices: Vec<Devices>,
    #[prost(int64, repeated, tag = "3")]
    pub cpus: Vec<i64>,
    #[prost(message, repeated, tag = "4")]
    pub memory: Vec<Memory>,
}

#[derive(Message)]
pub struct Allocatable {
    #[prost(message, repeated, tag = "1")]
    pub devices: Vec<Devices>,
    #[prost(int64, repeated, tag = "2")]
    pub cpus: Vec<i64>,
    #[prost(message, repeated, tag = "3")]
    pub memory: Vec<Memory>,
}

#[derive(Message)]
pub struct Devices {
    #[prost(string, tag = "1")]
    pub resource: String,
    #[prost(string, repeated, tag = "2")]
    pub ids: Vec<String>,
    #[prost(message, optional, tag = "3")]
    pub topology: Option<Topology>,
}

#[derive(Message)]
pub struct Memory {
    #[prost(string, tag = "1")]
    pub resource: String,
    #[prost(uint64, tag = "2")]
    pub bytes: u64,
    #[prost(message, optional, tag = "3")]
    pub topology: Option<Topology>,
}

#[derive(Message)]
pub struct Topology {
    #[prost(message, repeated, tag = "1")]
    pub nodes: Vec<NumaNode>,
}

#[derive(Message)]
pub struct NumaNode {
    #[prost(int64, tag = "1")]
    pub id: i64,
}

pub async fn resources(socket: &Path) -> Result<(Allocatable, Pods), Error> {
    let failed = Error::at(format!("the kubelet's socket {}", socket.display()));
    let endpoint = Endpoint::from_shared(format!("unix://{}", socket.display()))
        .map_err(|error| failed(&error))?;
    let channel = endpoint
        .timeout(TIME_LIMIT)
        .connect_timeout(TIME_LIMIT)
        .connect()
        .await
        .map_err(|error| failed(&error))?;
    let mut client = tonic::client::Grpc::new(channel).max_decoding_message_size(MAX_ANSWER_BYTES);
    let allocatable = call(&mut client, "/v1.PodResourcesLister/GetAllocatableResources")
        .await
        .map_err(|error| failed(&error))?;
    Ok((
        allocatable,
        call(&mut client, "/v1.PodResourcesLister/List").await.map_err(|error| failed(&error))?,
    ))
}

async fn call<T: Message + Default + 'static>(
    client: &mut tonic::client::Grpc<tonic::transport::Channel>,
    method: &'static str,
) -> Result<T, tonic::Status> {
    client.ready().await.map_err(|error| tonic::Status::from_error(error.into()))?;
    let path = http::uri::PathAndQuery::from_static(method);
    Ok(client
        .unary(tonic::Request::new(()), path, tonic_prost::ProstCodec::default())
        .await?
        .into_inner())
}
