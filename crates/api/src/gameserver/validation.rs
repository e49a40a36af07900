//! The rules of a GameServer that compare fields. The short messages are Agones's, which clients
//! match.

use std::collections::HashSet;
use std::net::IpAddr;

use super::{GameServer, GameServerSpec, Port, PortPolicy, limits};
use crate::names::{DEV_ADDRESS_ANNOTATION, JOURNAL_VOLUME, TOKEN_VOLUME};
use crate::{FieldErrorKind, FieldErrors, Map, Settings, metadata, template};

pub(super) fn validate(
    server: &GameServer,
    old: Option<&GameServer>,
    settings: &Settings,
) -> FieldErrors {
    let mut errors = FieldErrors::default();
    let dev_address = server.annotation(DEV_ADDRESS_ANNOTATION);
    limits::validate_server(server, old, &mut errors);
    let Some(old) = old else {
        metadata::validate_identity(&server.metadata, settings, &mut errors);
        server
            .spec
            .validate_fields(dev_address, "spec", settings, &mut errors);
        return errors;
    };
    let mut spec = server.spec.clone();
    if dev_address.is_some() != old.annotation(DEV_ADDRESS_ANNOTATION).is_some() {
        errors.forbidden(
            format_dev_address_field(),
            "cannot be added or removed; make a new GameServer",
        );
        return errors;
    }
    if dev_address.is_none() {
        let immutable_fields = [
            ("spec.ports", spec.ports == old.spec.ports),
            ("spec.container", spec.container == old.spec.container),
            ("spec.sdkServer", spec.sdk_server == old.spec.sdk_server),
        ];
        for (field, is_unchanged) in immutable_fields {
            if is_unchanged {
                continue;
            }
            errors.forbidden(
                field,
                "cannot be changed, since the Pod is made from it; make a new GameServer",
            );
        }
        // The stored ports were valid when they were made, and now hold assigned host ports.
        for (index, port) in std::mem::take(&mut spec.ports).iter().enumerate() {
            spec.validate_port_container(port, &format!("spec.ports[{index}]"), &mut errors);
        }
    }
    spec.validate_fields(dev_address, "spec", settings, &mut errors);
    errors
}

fn format_dev_address_field() -> String {
    format!("metadata.annotations.{DEV_ADDRESS_ANNOTATION}")
}

impl GameServerSpec {
    /// Adds the errors of a spec that has its defaults and is at `field`.
    /// `dev_address` is the annotation of a development server.
    pub fn validate(
        &self,
        dev_address: Option<&str>,
        field: &str,
        settings: &Settings,
        errors: &mut FieldErrors,
    ) {
        self.validate_fields(dev_address, field, settings, errors);
        limits::validate_template(self, field, errors);
    }

    fn validate_fields(
        &self,
        dev_address: Option<&str>,
        field: &str,
        settings: &Settings,
        errors: &mut FieldErrors,
    ) {
        match dev_address {
            Some(address) => self.validate_development(address, field, errors),
            None => {
                self.validate_container(field, errors);
                self.validate_ports(field, settings, errors);
                self.validate_sdk_ports(field, errors);
                self.validate_volumes(field, errors);
            }
        }
        self.validate_lists(field, settings, errors);
        template::validate(
            &self.template,
            &format!("{field}.template"),
            settings,
            errors,
        );
    }

    fn validate_development(&self, address: &str, field: &str, errors: &mut FieldErrors) {
        if address.parse::<IpAddr>().is_err() {
            errors.invalid(
                format_dev_address_field(),
                address,
                "must be a valid IP address",
            );
        }
        for (index, port) in self.ports.iter().enumerate() {
            if port.host_port == 0 {
                errors.required(
                    format_args!("{field}.ports[{index}].hostPort"),
                    DEV_ADDRESS_ANNOTATION,
                );
            }
            if port.port_policy != PortPolicy::Static {
                errors.required(
                    format_args!("{field}.ports[{index}].portPolicy"),
                    "PortPolicy must be Static",
                );
            }
        }
    }

    fn validate_container(&self, field: &str, errors: &mut FieldErrors) {
        let containers = template::get_containers(&self.template, "containers");
        if containers.is_empty() {
            return errors.required(
                format_args!("{field}.template.spec.containers"),
                "the game needs a container",
            );
        }
        let field = format!("{field}.container");
        if self.container.is_empty() && containers.len() > 1 {
            errors.required(
                &field,
                "Container is required when using multiple containers in the pod template",
            );
        }
        if !containers
            .iter()
            .any(|container| container["name"] == *self.container)
        {
            errors.invalid(
                field,
                &self.container,
                format_args!("Could not find a container named {}", self.container),
            );
        }
    }

    fn validate_ports(&self, field: &str, settings: &Settings, errors: &mut FieldErrors) {
        let mut port_counts_by_range = Map::<usize>::new();
        for (index, port) in self.ports.iter().enumerate() {
            let field = format!("{field}.ports[{index}]");
            validate_port_numbers(port, &field, errors);
            self.validate_port_container(port, &field, errors);
            if !port.is_dynamic() {
                continue;
            }
            let port_count = port_counts_by_range.entry(port.range.clone()).or_default();
            *port_count += 1;
            let cause = match settings.port_ranges.get(&port.range) {
                None => {
                    let range_names: Vec<_> =
                        settings.port_ranges.keys().map(String::as_str).collect();
                    let known_ranges = range_names.join(", ");
                    format!("no such port range; the install has: {known_ranges}")
                }
                Some(range) if *port_count == range.size() + 1 => {
                    format!(
                        "the server asks for more ports than the {} in this range",
                        range.size()
                    )
                }
                Some(_) => continue,
            };
            errors.invalid(format_args!("{field}.range"), &port.range, cause);
        }
    }

    fn validate_port_container(&self, port: &Port, field: &str, errors: &mut FieldErrors) {
        // It is empty only while the game's container is not named, which is a separate error.
        if !port.container.is_empty()
            && !template::has_long_running_container(&self.template, &port.container)
        {
            let cause = "Container must be empty or the name of a container in the pod template";
            errors.invalid(format_args!("{field}.container"), &port.container, cause);
        }
    }

    fn validate_sdk_ports(&self, field: &str, errors: &mut FieldErrors) {
        let http_port = self.sdk_server.http_port;
        if self.sdk_server.grpc_port == http_port {
            errors.invalid(
                format_args!("{field}.sdkServer.httpPort"),
                http_port,
                "must differ from grpcPort",
            );
        }
    }

    fn validate_volumes(&self, field: &str, errors: &mut FieldErrors) {
        let mut validate_names = |entries: &serde_json::Value, path: &str| {
            for (index, entry) in entries.as_array().into_iter().flatten().enumerate() {
                let name = entry["name"].as_str().unwrap_or_default();
                if [TOKEN_VOLUME, JOURNAL_VOLUME].contains(&name) {
                    let name_field = format_args!("{field}.template.spec.{path}[{index}].name");
                    errors.invalid(
                        name_field,
                        name,
                        "is reserved for a volume that only the SDK sidecar mounts",
                    );
                }
            }
        };
        validate_names(&self.template["spec"]["volumes"], "volumes");
        for list in ["initContainers", "containers"] {
            for (index, container) in template::get_containers(&self.template, list)
                .iter()
                .enumerate()
            {
                validate_names(
                    &container["volumeMounts"],
                    &format!("{list}[{index}].volumeMounts"),
                );
            }
        }
    }

    fn validate_lists(&self, field: &str, settings: &Settings, errors: &mut FieldErrors) {
        let max_items = settings.list_max_items;
        for (key, list) in &self.lists {
            let field = format!("{field}.lists[{key}]");
            if list.capacity > max_items {
                errors.invalid(
                    format_args!("{field}.capacity"),
                    list.capacity,
                    format_args!("must be at most {max_items}"),
                );
            }
            if list.count() > max_items {
                errors.add(
                    FieldErrorKind::TooLong,
                    format_args!("{field}.values"),
                    format_args!("at most {max_items} values"),
                );
            }
            let mut seen_values = HashSet::new();
            for (index, value) in list.values.iter().enumerate() {
                if seen_values.insert(value) {
                    continue;
                }
                errors.add(
                    FieldErrorKind::Duplicate,
                    format_args!("{field}.values[{index}]"),
                    format_args!("{value:?}"),
                );
            }
        }
    }
}

fn validate_port_numbers(port: &Port, field: &str, errors: &mut FieldErrors) {
    let container_port = format!("{field}.containerPort");
    match (port.port_policy, port.container_port) {
        (PortPolicy::Dynamic | PortPolicy::Static, 0) => {
            errors.required(
                container_port,
                "ContainerPort must be defined for Dynamic and Static PortPolicies",
            );
        }
        (PortPolicy::Passthrough, 1..) => {
            errors.required(
                container_port,
                "ContainerPort cannot be specified with Passthrough PortPolicy",
            );
        }
        _ => {}
    }
    let host_port = format!("{field}.hostPort");
    match (port.port_policy, port.host_port) {
        (PortPolicy::Static, 0) => errors.required(
            host_port,
            "HostPort must be defined for the Static PortPolicy",
        ),
        (PortPolicy::Dynamic | PortPolicy::Passthrough, 1..) => {
            errors.forbidden(
                host_port,
                "HostPort cannot be specified with a Dynamic or Passthrough PortPolicy",
            );
        }
        (PortPolicy::None, 1..) => errors.forbidden(
            host_port,
            "HostPort cannot be specified with the None PortPolicy",
        ),
        _ => {}
    }
}
