//! An in-process API server that has one Secret, which a test can update.

use std::convert::Infallible;
use std::sync::Arc;

use axum::body::Body;
use dromos_server::{SecretData, Watched};
use hyper::{Request, Response};
use k8s_openapi::ByteString;
use serde_json::{Value, json};
use tokio::sync::{Mutex, mpsc};

pub struct FakeSecret {
    event_sender: mpsc::UnboundedSender<String>,
}

impl FakeSecret {
    /// Returns the Secret, which does not exist yet, and a value that watches it with `parse`.
    pub fn watch<T: Send + Sync + 'static>(
        parse: fn(&SecretData) -> Result<T, dromos_server::Error>,
    ) -> (Self, Watched<T>) {
        let (event_sender, event_receiver) = mpsc::unbounded_channel();
        let event_receiver = Arc::new(Mutex::new(event_receiver));
        let service = tower::service_fn(move |request: Request<kube::client::Body>| {
            let query = request.uri().query().unwrap_or_default();
            let body = if query.contains("watch=true") {
                build_watch_body(event_receiver.clone())
            } else {
                Body::from(r#"{"metadata": {"resourceVersion": "1"}, "items": []}"#)
            };
            async { Ok::<_, Infallible>(Response::new(body)) }
        });
        let client = kube::Client::new(service, "system");
        let watched = Watched::from_secret(client, "system", "secret", parse);
        (Self { event_sender }, watched)
    }

    /// Replaces the Secret's data with `entries`, each of which is a name and a value.
    pub fn set_entries(&self, entries: &[(&str, &str)]) {
        let mut data = json!({});
        for (name, value) in entries {
            data[name] = json!(ByteString(value.as_bytes().to_vec()));
        }
        let secret: Value = json!({"metadata": {"name": "secret"}, "data": data});
        let event = json!({"type": "MODIFIED", "object": secret});
        self.event_sender.send(format!("{event}\n")).unwrap();
    }
}

fn build_watch_body(events: Arc<Mutex<mpsc::UnboundedReceiver<String>>>) -> Body {
    Body::from_stream(futures::stream::unfold(events, async |events| {
        let event = events.lock().await.recv().await?;
        Some((Ok::<_, Infallible>(event), events))
    }))
}
