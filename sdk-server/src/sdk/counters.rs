//! The counter calls. Their errors have the code Unknown and the text that Agones's clients match.

use dromos_api::Counter;
use dromos_proto::sdk;
use tonic::Status;

use super::status::accept_mutation;
use crate::limits::truncate_input;
use crate::writes::{CounterChange, Mutation, WriteBuffer};

pub fn get_counter(buffer: &WriteBuffer, name: String) -> Result<sdk::Counter, Status> {
    let Counter { count, capacity } = find_counter(buffer, &name)?;
    Ok(sdk::Counter {
        name,
        count,
        capacity,
    })
}

pub fn update_counter(
    buffer: &mut WriteBuffer,
    request: sdk::UpdateCounterRequest,
) -> Result<sdk::Counter, Status> {
    let request = request.counter_update_request.unwrap_or_default();
    let change = CounterChange {
        capacity: request.capacity.map(|capacity| capacity.value),
        count: request.count.map(|count| count.value),
        difference: request.count_diff,
    };
    if change == CounterChange::default() {
        return Err(Status::unknown(
            "invalid argument. CounterUpdateRequest must set count, capacity or countDiff",
        ));
    }
    validate_change(find_counter(buffer, &request.name)?, change)?;
    accept_mutation(buffer, Mutation::Counter(request.name.clone(), change))?;
    get_counter(buffer, request.name)
}

fn find_counter(buffer: &WriteBuffer, name: &str) -> Result<Counter, Status> {
    match buffer.view().status.counters.get(name) {
        Some(counter) => Ok(*counter),
        None => Err(Status::unknown(format!(
            "counter not found: {}",
            truncate_input(name)
        ))),
    }
}

/// The count must be within the capacity both before and after `change.difference` is added.
fn validate_change(mut counter: Counter, change: CounterChange) -> Result<(), Status> {
    let capacity = change.capacity.unwrap_or(counter.capacity);
    if capacity < 0 {
        return Err(Status::unknown(format!(
            "out of range. Capacity must be greater than or equal to 0. Found Capacity: {capacity}"
        )));
    }
    counter.set_capacity(capacity);
    let base_count = i128::from(change.count.unwrap_or(counter.count));
    let final_count = base_count + i128::from(change.difference);
    for count in [base_count, final_count] {
        if count < 0 || count > capacity.into() {
            return Err(Status::unknown(format!(
                "out of range. Count must be within range [0,Capacity]. \
                 Found Count: {count}, Capacity: {capacity}"
            )));
        }
    }
    Ok(())
}
