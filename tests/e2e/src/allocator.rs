//! Clients of the allocator service that share no code with it.

use std::net::SocketAddr;

use base64::prelude::{BASE64_STANDARD, Engine};
use dromos_proto::allocation::allocation_service_client::AllocationServiceClient;
use http_body_util::BodyExt;
use serde_json::{Value, json};
use tokio::net::TcpStream;
use tonic::Status;
use tonic::transport::{Certificate, Channel, ClientTlsConfig, Endpoint, Identity};

use crate::{Cluster, SYSTEM_NAMESPACE, TEST_TIMEOUT, get_string, wait_until};

/// The address and credentials of an allocator service. The certificates and the key are PEM.
#[derive(Clone)]
pub struct AllocatorService {
    pub address: SocketAddr,
    pub server_name: String,
    pub ca_certificate: String,
    pub certificate: String,
    pub key: String,
}

/// A gRPC client with one connection, which reconnects automatically.
#[derive(Clone)]
pub struct AllocatorClient(AllocationServiceClient<Channel>);

/// Decodes the entry `name` of `secret`.
pub fn decode_secret_entry(secret: &Value, name: &str) -> String {
    let encoded = secret["data"][name]
        .as_str()
        .unwrap_or_else(|| panic!("no {name} in {}", secret["metadata"]));
    String::from_utf8(BASE64_STANDARD.decode(encoded).expect("invalid base64"))
        .expect("invalid UTF-8")
}

impl Cluster {
    /// Returns the allocator Service's address, with the default client certificate.
    pub async fn get_allocator_service(&self) -> AllocatorService {
        let wait_for_object = async |namespace, kind, name| {
            self.objects_in(namespace, "v1", kind)
                .wait_until(name, "present", |_| true)
                .await
        };
        let service = wait_for_object(SYSTEM_NAMESPACE, "Service", "agones-allocator").await;
        let client_secret = wait_for_object("default", "Secret", "allocator-client.default").await;
        let address = SocketAddr::new(
            get_string(&service, "/spec/clusterIP")
                .parse()
                .expect("invalid clusterIP"),
            443,
        );
        self.wait_until_reachable(address).await;
        AllocatorService {
            address,
            server_name: format!("agones-allocator.{SYSTEM_NAMESPACE}.svc"),
            ca_certificate: decode_secret_entry(
                &wait_for_object(SYSTEM_NAMESPACE, "Secret", "allocator-tls-ca").await,
                "tls-ca.crt",
            ),
            certificate: decode_secret_entry(&client_secret, "tls.crt"),
            key: decode_secret_entry(&client_secret, "tls.key"),
        }
    }

    /// Waits until `address` accepts connections. kube-proxy routes a Service's address some time
    /// after its Pods are ready.
    pub async fn wait_until_reachable(&self, address: SocketAddr) {
        let connect = async || {
            self.spawn(TcpStream::connect(address))
                .await
                .expect("the connect task failed")
                .map(drop)
        };
        wait_until("the Service to accept connections", connect).await;
    }
}

impl AllocatorService {
    /// Returns a copy that connects directly to the replica `pod`.
    pub fn for_pod(&self, pod: &Value) -> Self {
        Self {
            address: SocketAddr::new(
                get_string(pod, "/status/podIP")
                    .parse()
                    .expect("invalid podIP"),
                8443,
            ),
            ..self.clone()
        }
    }

    pub fn connect_channel(&self) -> Channel {
        let tls = ClientTlsConfig::new()
            .domain_name(&self.server_name)
            .ca_certificate(Certificate::from_pem(&self.ca_certificate))
            .identity(Identity::from_pem(&self.certificate, &self.key));
        let endpoint =
            Endpoint::from_shared(format!("https://{}", self.address)).expect("invalid address");
        endpoint
            .tls_config(tls)
            .expect("invalid certificates")
            .timeout(TEST_TIMEOUT)
            .connect_lazy()
    }

    pub fn connect_grpc(&self) -> AllocatorClient {
        AllocatorClient(AllocationServiceClient::new(self.connect_channel()))
    }

    /// Sends one POST over a new connection, without a client certificate if `certificate` is
    /// empty.
    pub async fn post(
        &self,
        path: &str,
        headers: &[(&str, &str)],
        body: impl ToString,
    ) -> Result<http::Response<Value>, kube::Error> {
        let encode_credential =
            |pem: &str| (!self.certificate.is_empty()).then(|| BASE64_STANDARD.encode(pem));
        let kubeconfig = json!({
            "current-context": "test",
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
            "clusters": [{"name": "test", "cluster": {
                "server": format!("https://{}", self.address),
                "tls-server-name": self.server_name,
                "certificate-authority-data": BASE64_STANDARD.encode(&self.ca_certificate),
            }}],
            "users": [{"name": "test", "user": {
                "client-certificate-data": encode_credential(&self.certificate),
                "client-key-data": encode_credential(&self.key),
            }}],
        });
        let kubeconfig = serde_json::from_value(kubeconfig).expect("invalid kubeconfig");
        let mut config = kube::Config::from_custom_kubeconfig(kubeconfig, &Default::default())
            .await
            .expect("invalid kubeconfig context");
        config.default_retry = false;
        config.proxy_url = None;
        let mut request = http::Request::post(path);
        for (name, value) in headers {
            request = request.header(*name, *value);
        }
        let request = request
            .body(body.to_string().into_bytes().into())
            .expect("invalid request");
        let (head, body) = kube::Client::try_from(config)?
            .send(request)
            .await?
            .into_parts();
        let body = serde_json::from_slice(&body.collect().await?.to_bytes())
            .map_err(kube::Error::SerdeError)?;
        Ok(http::Response::from_parts(head, body))
    }
}

impl AllocatorClient {
    /// Calls `Allocate`. `request` and the response use protobuf's JSON mapping.
    pub async fn allocate(
        &self,
        request: &Value,
        metadata: &[(&'static str, &str)],
    ) -> Result<Value, Status> {
        let mut grpc_request = tonic::Request::new(
            serde::Deserialize::deserialize(request).expect("invalid AllocationRequest"),
        );
        for (name, value) in metadata {
            grpc_request
                .metadata_mut()
                .insert(*name, value.parse().expect("invalid metadata value"));
        }
        Ok(json!(
            self.0.clone().allocate(grpc_request).await?.into_inner()
        ))
    }
}
