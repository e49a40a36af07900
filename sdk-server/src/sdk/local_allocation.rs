//! Allocates the server in local mode, with the validation and actions that the allocator uses.

use dromos_api::allocation::{
    AllocationSpec, CounterAction, Direction, FieldNames, ListAction, Metadata,
};
use dromos_api::names::LAST_ALLOCATED_ANNOTATION;
use dromos_api::size::MAX_SERVER_BYTES;
use dromos_api::{FieldErrorKind, FieldErrors, GameServerStatus, State};
use dromos_proto::v1::{LocalAllocation, local_allocation};
use jiff::Timestamp;
use tonic::Status;

use crate::limits::truncate_input;
use crate::stdout::print_line;
use crate::writes::{AcceptError, WriteBuffer, measure_server};

pub fn allocate_server(
    buffer: &mut WriteBuffer,
    request: LocalAllocation,
    allocation_id: String,
    max_list_items: i64,
) -> Result<(), Status> {
    let spec = convert_request(request, max_list_items)?;
    let mut server = buffer.stored().clone();
    let state = server.status.state;
    if !matches!(state, State::Ready | State::Allocated) {
        return Err(Status::resource_exhausted(format!(
            "the state is {:?}, not Ready or Allocated",
            state.as_str()
        )));
    }
    check_action_targets(&spec, &server.status)?;

    spec.apply_to_status(&mut server.status);
    server.metadata.labels.extend(spec.metadata.labels);
    server
        .metadata
        .annotations
        .extend(spec.metadata.annotations);
    let encoded_bytes = measure_server(&server);
    if encoded_bytes > MAX_SERVER_BYTES && encoded_bytes > measure_server(buffer.stored()) {
        return Err(AcceptError::TooLarge { encoded_bytes }.into());
    }
    let annotations = &mut server.metadata.annotations;
    annotations.insert(LAST_ALLOCATED_ANNOTATION.to_owned(), allocation_id);
    buffer.replace_stored(server, Timestamp::now());
    print_line!("The server is Allocated from outside.");
    Ok(())
}

/// Rejects an action on an undeclared counter or list. A cluster would allocate and emit a warning,
/// but in local mode the name is most likely a typo.
fn check_action_targets(spec: &AllocationSpec, status: &GameServerStatus) -> Result<(), Status> {
    let build_not_found = |kind: &str, name: &str| {
        Status::invalid_argument(format!("{kind} not found: {}", truncate_input(name)))
    };
    for name in spec.counters.keys() {
        if !status.counters.contains_key(name) {
            return Err(build_not_found("counter", name));
        }
    }
    for name in spec.lists.keys() {
        if !status.lists.contains_key(name) {
            return Err(build_not_found("list", name));
        }
    }
    Ok(())
}

/// Converts and validates `request`.
fn convert_request(
    request: LocalAllocation,
    max_list_items: i64,
) -> Result<AllocationSpec, Status> {
    let mut errors = FieldErrors::default();
    let metadata = request.metadata.unwrap_or_default();
    let mut spec = AllocationSpec {
        metadata: Metadata {
            labels: metadata.labels.into_iter().collect(),
            annotations: metadata.annotations.into_iter().collect(),
        },
        ..AllocationSpec::default()
    };
    for (name, action) in request.counters {
        let action = convert_counter_action(&name, action, &mut errors);
        spec.counters.insert(name, action);
    }
    for (name, action) in request.lists {
        spec.lists.insert(name, convert_list_action(action));
    }

    spec.validate(&FieldNames::SERVICE, &mut errors);
    for name in spec.remove_excess_capacities(max_list_items) {
        errors.add(
            FieldErrorKind::Invalid,
            format_args!("lists[{}].capacity", truncate_input(&name)),
            format_args!("must be between 0 and {max_list_items}"),
        );
    }
    if errors.is_empty() {
        Ok(spec)
    } else {
        Err(Status::invalid_argument(errors.to_string()))
    }
}

fn convert_counter_action(
    name: &str,
    action: local_allocation::CounterAction,
    errors: &mut FieldErrors,
) -> CounterAction {
    let direction = match action.action.as_str() {
        "Increment" => Some(Direction::Increment),
        "Decrement" => Some(Direction::Decrement),
        "" => None,
        unknown => {
            let field = format!("counters[{}].action", truncate_input(name));
            errors.invalid(field, unknown, "use Increment or Decrement");
            None
        }
    };
    CounterAction {
        action: direction,
        amount: action.amount.map(|amount| amount.value),
        capacity: action.capacity.map(|capacity| capacity.value),
    }
}

fn convert_list_action(action: local_allocation::ListAction) -> ListAction {
    ListAction {
        add_values: action.add_values,
        delete_values: action.delete_values,
        capacity: action.capacity.map(|capacity| capacity.value),
    }
}
