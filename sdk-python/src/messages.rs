//! Converts a `GameServer` to instances of the classes in `dromos.messages`.

use std::collections::HashMap;

use dromos_sdk::{GameServer, ObjectMeta, Spec, Status};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::PyDict;

type Object<'py> = Bound<'py, PyAny>;

/// Calls the class `$outer_class.$class` with keyword arguments: the fields copied from `$source`,
/// then computed values, then, after `;`, optional values.
macro_rules! build_message {
    (
        $outer_class:ident.$class:ident,
        $source:ident {$($plain:ident),*}
        $(, $name:ident = $value:expr)*
        $(; $($optional:ident = $optional_value:expr),*)?
    ) => {{
        let py = $outer_class.py();
        let fields = PyDict::new(py);
        $(fields.set_item(intern!(py, stringify!($plain)), $source.$plain)?;)*
        $(fields.set_item(intern!(py, stringify!($name)), $value)?;)*
        $($(if let Some(value) = $optional_value {
            fields.set_item(intern!(py, stringify!($optional)), value?)?;
        })*)?
        $outer_class.getattr(intern!(py, stringify!($class)))?.call((), Some(&fields))
    }};
}

/// Converts to `dromos.messages.GameServer`.
pub struct GameServerMessage(pub GameServer);

impl<'py> IntoPyObject<'py> for GameServerMessage {
    type Target = PyAny;
    type Output = Object<'py>;
    type Error = PyErr;

    fn into_pyobject(self, py: Python<'py>) -> PyResult<Object<'py>> {
        static MODULE: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
        let import_module = || PyResult::Ok(py.import("dromos.messages")?.into_any().unbind());
        let module = MODULE.get_or_try_init(py, import_module)?.bind(py);
        let class = &module.getattr(intern!(py, "GameServer"))?;
        let server = self.0;
        let metadata = server
            .object_meta
            .map(|metadata| convert_metadata(module, class, metadata));
        let spec = server.spec.map(|spec| convert_spec(class, spec));
        let status = server
            .status
            .map(|status| convert_status(module, class, status));
        build_message!(module.GameServer, server {};
            object_meta = metadata, spec = spec, status = status)
    }
}

fn convert_metadata<'py>(
    module: &Object<'py>,
    server_class: &Object<'py>,
    metadata: ObjectMeta,
) -> PyResult<Object<'py>> {
    let string_map_class = module.getattr(intern!(module.py(), "_Strings"))?;
    build_message!(
        server_class.ObjectMeta,
        metadata {
            name,
            namespace,
            uid,
            resource_version,
            generation,
            creation_timestamp,
            deletion_timestamp
        },
        annotations = string_map_class.call1((metadata.annotations,))?,
        labels = string_map_class.call1((metadata.labels,))?
    )
}

fn convert_spec<'py>(server_class: &Object<'py>, spec: Spec) -> PyResult<Object<'py>> {
    let class = server_class.getattr(intern!(server_class.py(), "Spec"))?;
    let health = spec.health.map(|health| {
        build_message!(
            class.Health,
            health {
                disabled,
                period_seconds,
                failure_threshold,
                initial_delay_seconds
            }
        )
    });
    build_message!(server_class.Spec, spec {}; health = health)
}

fn convert_status<'py>(
    module: &Object<'py>,
    server_class: &Object<'py>,
    status: Status,
) -> PyResult<Object<'py>> {
    let py = server_class.py();
    let class = server_class.getattr(intern!(py, "Status"))?;
    let ports = status
        .ports
        .into_iter()
        .map(|port| build_message!(class.Port, port { name, port }));
    let addresses = status
        .addresses
        .into_iter()
        .map(|address| build_message!(class.Address, address { address }, type = address.r#type));
    let counters = convert_entries(status.counters, |counter| {
        build_message!(class.CounterStatus, counter { count, capacity })
    })?;
    let lists = convert_entries(status.lists, |list| {
        build_message!(class.ListStatus, list { capacity, values })
    })?;
    let players = status.players.map(|players| {
        build_message!(
            class.PlayerStatus,
            players {
                count,
                capacity,
                ids
            }
        )
    });
    build_message!(
        server_class.Status,
        status { state, address },
        ports = ports.collect::<PyResult<Vec<_>>>()?,
        addresses = addresses.collect::<PyResult<Vec<_>>>()?,
        counters = module.call_method1(intern!(py, "_Counters"), (counters,))?,
        lists = module.call_method1(intern!(py, "_Lists"), (lists,))?;
        players = players
    )
}

fn convert_entries<'py, T>(
    entries: HashMap<String, T>,
    convert_value: impl Fn(T) -> PyResult<Object<'py>>,
) -> PyResult<Vec<(String, Object<'py>)>> {
    entries
        .into_iter()
        .map(|(key, value)| Ok((key, convert_value(value)?)))
        .collect()
}
