//! A Service whose endpoint is the test's own process.

use serde_json::json;
use tokio::net::TcpListener;

use crate::{Cluster, Namespace};

impl Namespace {
    /// Serves `router` on port 8000 of a new Service. Its DNS name resolves after a short delay.
    pub async fn serve_as_service(&self, name: &str, router: axum::Router) {
        let listener = self
            .cluster
            .spawn(TcpListener::bind((Cluster::NODE_IP, 0)))
            .await
            .unwrap()
            .expect("cannot bind the listener");
        let port = listener
            .local_addr()
            .expect("the listener has no address")
            .port();
        self.cluster
            .spawn(axum::serve(listener, router).into_future());
        let service = json!({"metadata": {"name": name}, "spec": {"ports": [{"port": 8000}]}});
        self.objects("v1", "Service").create(&service).await;
        let slice = json!({
            "metadata": {"name": name, "labels": {"kubernetes.io/service-name": name}},
            "addressType": "IPv4",
            "ports": [{"name": "", "port": port}],
            "endpoints": [{"addresses": [Cluster::NODE_IP]}],
        });
        self.objects("discovery.k8s.io/v1", "EndpointSlice")
            .create(&slice)
            .await;
    }
}
