//! Finds containers with no image. A cluster admits such an object, and then rejects each of its
//! Pods.

use dromos_api::{FieldErrors, Kind, names, template};
use serde_json::Value;

use super::spelling;

/// Returns an error for each container without an image in the Pod template of `object`, if its
/// kind has one.
pub fn check_images(object: &Value) -> FieldErrors {
    let mut errors = FieldErrors::default();
    let (server, server_field) = if object["kind"] == Kind::GAME_SERVER.name {
        (object, "")
    } else if object["kind"] == Kind::FLEET.name || object["kind"] == Kind::SET.name {
        (&object["spec"]["template"], "spec.template.")
    } else {
        return errors;
    };
    let has_pod = server["metadata"]["annotations"][names::DEV_ADDRESS_ANNOTATION].is_null();
    if !has_pod {
        return errors;
    }
    for list in ["initContainers", "containers"] {
        let containers = template::get_containers(&server["spec"]["template"], list);
        for (index, container) in containers.iter().enumerate() {
            if is_image_missing(container) {
                let field = format!("{server_field}spec.template.spec.{list}[{index}].image");
                errors.required(
                    field,
                    "Kubernetes rejects a Pod whose container has no image",
                );
            }
        }
    }
    errors
}

/// False if `container` is not a map or has a misspelled `image` key: the schema reports those.
fn is_image_missing(container: &Value) -> bool {
    let Some(fields) = container.as_object() else {
        return false;
    };
    if fields
        .keys()
        .any(|key| key != "image" && spelling::is_similar(key, "image"))
    {
        return false;
    }
    match &container["image"] {
        Value::Null => true,
        Value::String(image) => image.trim().is_empty(),
        _ => false,
    }
}
