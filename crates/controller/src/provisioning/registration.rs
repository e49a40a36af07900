//! The objects that register the extensions with the API server, and their `caBundle` fields.

use dromos_api::patch::MetadataPatch;
use dromos_api::{Kind, Map};
use dromos_core::model::Key;
use dromos_k8s::{ApiClient, ApiError, ignore_not_found};
use k8s_openapi::ByteString;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// An object that configures how the API server calls the extensions.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Registration {
    MutatingWebhook,
    ValidatingWebhook,
    AllocationApiService,
}

/// An entry of a webhook configuration. A patch replaces the whole list, and k8s-openapi's types
/// would drop the fields that are newer than they are, so this type preserves unknown fields.
#[derive(Clone, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Webhook {
    pub client_config: ClientConfig,
    #[serde(flatten)]
    other_fields: Map<Value>,
}

#[derive(Clone, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ClientConfig {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ca_bundle: Option<ByteString>,
    #[serde(flatten)]
    other_fields: Map<Value>,
}

/// A merge patch that replaces the `webhooks` of a webhook configuration.
#[derive(Serialize)]
pub struct WebhooksPatch<'a> {
    #[serde(skip_serializing_if = "MetadataPatch::is_empty")]
    pub metadata: MetadataPatch,
    pub webhooks: &'a [Webhook],
}

/// A webhook configuration, which has `webhooks`, or an APIService, which has `spec`.
#[derive(Deserialize)]
struct RegistrationObject {
    metadata: ObjectMeta,
    webhooks: Option<Vec<Webhook>>,
    #[serde(default)]
    spec: ApiServiceSpec,
}

#[derive(Default, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
struct ApiServiceSpec {
    ca_bundle: Option<ByteString>,
}

#[derive(Serialize)]
struct ApiServicePatch {
    metadata: MetadataPatch,
    spec: ApiServiceSpec,
}

impl Registration {
    pub fn kind(self) -> Kind {
        match self {
            Self::MutatingWebhook => Kind::MUTATING_WEBHOOKS,
            Self::ValidatingWebhook => Kind::VALIDATING_WEBHOOKS,
            Self::AllocationApiService => Kind::API_SERVICE,
        }
    }

    pub fn key(self) -> Key {
        let name = match self {
            Self::MutatingWebhook => "agones-mutation-webhook",
            Self::ValidatingWebhook => "agones-validation-webhook",
            Self::AllocationApiService => "v1.allocation.agones.dev",
        };
        Key::new("", name)
    }

    /// Sets every `caBundle` of the object to `pem`. Does nothing if Helm has not created the
    /// object yet. Its creation triggers another reconcile.
    pub async fn set_ca_bundle(self, client: &ApiClient, pem: &[u8]) -> Result<(), ApiError> {
        let kind = self.kind();
        let key = self.key();
        let response = client.get_with_kind::<RegistrationObject>(kind, &key).await;
        let Some(object) = ignore_not_found(response)? else {
            return Ok(());
        };
        let ca_bundle = Some(ByteString(pem.to_vec()));
        let metadata = MetadataPatch {
            resource_version: object.metadata.resource_version,
            ..MetadataPatch::default()
        };
        if let Some(current_webhooks) = object.webhooks {
            let mut webhooks = current_webhooks.clone();
            for webhook in &mut webhooks {
                webhook.client_config.ca_bundle = ca_bundle.clone();
            }
            if webhooks != current_webhooks {
                let patch = WebhooksPatch {
                    metadata,
                    webhooks: &webhooks,
                };
                client.merge_patch::<IgnoredAny>(kind, &key, &patch).await?;
            }
        } else if kind == Kind::API_SERVICE && object.spec.ca_bundle != ca_bundle {
            let patch = ApiServicePatch {
                metadata,
                spec: ApiServiceSpec { ca_bundle },
            };
            client.merge_patch::<IgnoredAny>(kind, &key, &patch).await?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn webhook_keeps_unknown_fields() {
        let original = json!({
            "name": "a",
            "futureField": 1,
            "clientConfig": {"caBundle": "YQ==", "futureField": {"b": 2}},
        });
        let webhook: Webhook = serde_json::from_str(&original.to_string()).unwrap();
        assert_eq!(
            webhook.client_config.ca_bundle,
            Some(ByteString(b"a".into()))
        );
        assert_eq!(json!(webhook), original);
    }
}
