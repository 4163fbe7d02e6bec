//! TLS for the servers that tests set up.

use std::net::SocketAddr;
use std::sync::Arc;

use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::rustls::ServerConfig;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::{TlsAcceptor, server::TlsStream};

use crate::Cluster;

pub struct TlsListener(TcpListener, TlsAcceptor);

impl TlsListener {
    pub fn new(cluster: &Cluster, listener: TcpListener) -> Self {
        // Any self-signed certificate will do, and the API server has made one.
        let chain = CertificateDer::pem_file_iter(cluster.path("certs/apiserver.crt")).unwrap();
        let key = PrivateKeyDer::from_pem_file(cluster.path("certs/apiserver.key")).unwrap();
        #[expect(
            deprecated,
            reason = "ring lacks only post-quantum algorithms, and kube uses it too"
        )]
        let provider = tokio_rustls::rustls::crypto::ring::default_provider();
        let tls = ServerConfig::builder_with_provider(provider.into());
        let tls = tls.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
        let mut tls = tls.with_single_cert(chain.map(Result::unwrap).collect(), key).unwrap();
        tls.alpn_protocols = vec![b"h2".into(), b"http/1.1".into()];
        Self(listener, Arc::new(tls).into())
    }
}

impl axum::serve::Listener for TlsListener {
    type Io = TlsStream<TcpStream>;
    type Addr = SocketAddr;

    async fn accept(&mut self) -> (Self::Io, SocketAddr) {
        loop {
            let (connection, address) = self.0.accept().await.unwrap();
            if let Ok(connection) = self.1.accept(connection).await {
                return (connection, address);
            }
        }
    }

    fn local_addr(&self) -> std::io::Result<SocketAddr> {
        self.0.local_addr()
    }
}
