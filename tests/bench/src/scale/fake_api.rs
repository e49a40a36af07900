//! An in-memory fake of the Kubernetes API, sufficient for an idle controller and for allocation.
//!
//! It identifies objects by resource and name alone, and generates the numerous ones on request.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use axum::body::{Body, Bytes};
use axum::extract::State;
use axum::response::{IntoResponse, Response};
use axum::{Json, Router};
use dromos_e2e::{get_name, merge_json};
use http::{Method, StatusCode, Uri};
use serde_json::{Value, json};
use tokio::sync::watch;

/// Greater than the `resourceVersion` of any generated object.
const FIRST_RESOURCE_VERSION: usize = 1_000_000_000;

/// Generates the objects of one resource.
pub struct ObjectGenerator {
    pub count: usize,
    /// Returns the JSON of the object with this index, whose name must end in `-` and the index.
    pub generate: Box<dyn Fn(usize) -> String + Send + Sync>,
}

#[derive(Default)]
pub struct ApiState {
    /// By plural resource name.
    pub generators: HashMap<&'static str, ObjectGenerator>,
    /// By plural and name. These take precedence over generated objects.
    pub objects: BTreeMap<(String, String), Value>,
    /// Each write's plural and result. Its index determines its `resourceVersion`.
    pub writes: Vec<(String, Value)>,
}

pub type Api = Arc<watch::Sender<ApiState>>;

impl ApiState {
    pub fn find(&self, plural: &str, name: &str) -> Option<Value> {
        if let Some(object) = self.objects.get(&(plural.into(), name.into())) {
            return Some(object.clone());
        }
        let index = name.rsplit('-').next()?.parse().ok()?;
        let generator = self.generators.get(plural)?;
        serde_json::from_str(&(generator.generate)(index)).ok()
    }

    fn list(&self, plural: &str, query: &Query) -> String {
        let mut continue_token = String::new();
        let items: Vec<String> =
            if let Some(ObjectGenerator { count, generate }) = self.generators.get(plural) {
                let first = query.get_number("continue").unwrap_or(0);
                let end = query
                    .get_number("limit")
                    .map_or(*count, |limit| (first + limit).min(*count));
                if end < *count {
                    continue_token = end.to_string();
                }
                (first..end).map(generate).collect()
            } else {
                let matching = self.objects.iter().filter(|((resource, _), object)| {
                    resource == plural && query.matches_object(object)
                });
                matching.map(|(_, object)| object.to_string()).collect()
            };
        // A page of generated objects reflects no write, so a watch from its version must deliver
        // all writes.
        let version = if self.generators.contains_key(plural) {
            FIRST_RESOURCE_VERSION
        } else {
            FIRST_RESOURCE_VERSION + self.writes.len()
        };
        let metadata = json!({"resourceVersion": version.to_string(), "continue": continue_token});
        format!(r#"{{"metadata":{metadata},"items":[{}]}}"#, items.join(","))
    }

    fn write(&mut self, plural: &str, mut object: Value) -> Value {
        object["metadata"]["resourceVersion"] = (FIRST_RESOURCE_VERSION + self.writes.len() + 1)
            .to_string()
            .into();
        self.objects
            .insert((plural.into(), get_name(&object).into()), object.clone());
        self.writes.push((plural.into(), object.clone()));
        object
    }

    fn handle_object_request(
        &mut self,
        method: &Method,
        plural: &str,
        name: &str,
        body: Value,
    ) -> Result<Value, StatusCode> {
        if method == Method::POST {
            let server_fields = json!({
                "metadata": {
                    "uid": self.writes.len().to_string(),
                    "creationTimestamp": jiff::Timestamp::now(),
                },
            });
            return Ok(self.write(plural, merge_json(body, server_fields)));
        }
        let stored = self.find(plural, name).ok_or(StatusCode::NOT_FOUND)?;
        let version = &body["metadata"]["resourceVersion"];
        match *method {
            Method::GET => Ok(stored),
            Method::PATCH
                if version.is_null() || *version == stored["metadata"]["resourceVersion"] =>
            {
                Ok(self.write(plural, merge_json(stored, body)))
            }
            Method::PATCH => Err(StatusCode::CONFLICT),
            _ => Err(StatusCode::METHOD_NOT_ALLOWED),
        }
    }
}

#[derive(Clone)]
struct Query(String);

impl Query {
    fn get(&self, key: &str) -> Option<&str> {
        self.0
            .split('&')
            .find_map(|pair| pair.strip_prefix(key)?.strip_prefix('='))
    }

    fn get_number(&self, key: &str) -> Option<usize> {
        self.get(key)?.parse().ok()
    }

    fn matches_object(&self, object: &Value) -> bool {
        self.get("fieldSelector")
            .is_none_or(|selector| selector == format!("metadata.name%3D{}", get_name(object)))
    }
}

pub fn build_router(api: Api) -> Router {
    Router::new().fallback(handle_request).with_state(api)
}

async fn handle_request(State(api): State<Api>, method: Method, uri: Uri, body: Bytes) -> Response {
    // The prefix is `/apis/GROUP/VERSION` or `/api/VERSION`, and splitting yields an empty first
    // segment.
    let prefix_length = if uri.path().starts_with("/apis/") {
        4
    } else {
        3
    };
    let segments: Vec<&str> = uri.path().split('/').skip(prefix_length).collect();
    let segments = if segments.len() > 2 && segments[0] == "namespaces" {
        &segments[2..]
    } else {
        &segments[..]
    };
    let [plural, name] = [0, 1].map(|index| segments.get(index).copied().unwrap_or_default());
    let query = Query(uri.query().unwrap_or_default().into());
    if query.get("watch").is_some() {
        return stream_watch_events(&api, plural.into(), query).into_response();
    }
    if method == Method::GET && name.is_empty() {
        return api.borrow().list(plural, &query).into_response();
    }
    let body = serde_json::from_slice(&body).unwrap_or_default();
    let mut result = Err(StatusCode::NOT_FOUND);
    api.send_modify(|state| result = state.handle_object_request(&method, plural, name, body));
    result
        .map(Json)
        .map_err(|code| (code, Json(json!({"kind": "Status", "code": code.as_u16()}))))
        .into_response()
}

fn stream_watch_events(api: &Api, plural: String, query: Query) -> Body {
    let delivered_count = query
        .get_number("resourceVersion")
        .unwrap_or(0)
        .saturating_sub(FIRST_RESOURCE_VERSION);
    Body::from_stream(futures::stream::unfold(
        (api.subscribe(), delivered_count),
        move |(mut changes, delivered_count)| {
            let plural = plural.clone();
            let query = query.clone();
            async move {
                let state = changes
                    .wait_for(|state| state.writes.len() > delivered_count)
                    .await
                    .ok()?;
                let matching =
                    state.writes[delivered_count..]
                        .iter()
                        .filter(|(resource, object)| {
                            *resource == plural && query.matches_object(object)
                        });
                let lines: String = matching
                    .map(|(_, object)| {
                        format!("{}\n", json!({"type": "MODIFIED", "object": object}))
                    })
                    .collect();
                let delivered_count = state.writes.len();
                drop(state);
                Some((Ok::<_, !>(lines), (changes, delivered_count)))
            }
        },
    ))
}
