//! The counter and list calls of [`Sdk`] and [`Beta`].
//!
//! Both use the beta service, since Agones before 1.63 has these methods on no other.

use dromos_proto::beta::sdk_client::SdkClient;
use dromos_proto::beta::{
    AddListValueRequest, Counter, CounterUpdateRequest, GetCounterRequest, GetListRequest, List,
    RemoveListValueRequest, UpdateCounterRequest, UpdateListRequest,
};
use dromos_proto::well_known::FieldMask;
use tonic::Status;

use crate::beta::Beta;
use crate::connection::{CallKind, Connection, rpc};
use crate::define_calls::define_calls;
use crate::errors::Result;
use crate::sdk::Sdk;

// The minimum `amount` of an increment or decrement. The two differ in the `agones` crate too.
impl Sdk {
    const MIN_AMOUNT: i64 = 0;
}

impl Beta {
    const MIN_AMOUNT: i64 = i64::MIN;
}

define_calls!(
    #[also_for(Beta)]
    /// The counters and lists that the GameServer declares. Reads include writes that are not yet
    /// stored.
    impl Sdk {
        /// Returns the count of the counter `key`.
        pub async fn get_counter_count(&mut self, key: &str) -> Result<i64> {
            Ok(get_counter(&self.connection, key).await?.count)
        }

        /// Returns the capacity of the counter `key`.
        pub async fn get_counter_capacity(&mut self, key: &str) -> Result<i64> {
            Ok(get_counter(&self.connection, key).await?.capacity)
        }

        /// Adds `amount` to a count. Fails if the result would exceed the capacity. Zero only
        /// checks that the counter exists, and only [`Beta`] accepts a negative `amount`.
        pub async fn increment_counter(&mut self, key: &str, amount: i64) -> Result<()> {
            check_amount(amount, Self::MIN_AMOUNT)?;
            add_to_count(&self.connection, key, amount).await
        }

        /// Subtracts `amount` from a count. Fails if the result would be negative. Zero only checks
        /// that the counter exists, and only [`Beta`] accepts a negative `amount`.
        pub async fn decrement_counter(&mut self, key: &str, amount: i64) -> Result<()> {
            check_amount(amount, Self::MIN_AMOUNT)?;
            add_to_count(&self.connection, key, amount.saturating_neg()).await
        }

        /// Sets the count to `amount`, which must be from zero to the capacity.
        pub async fn set_counter_count(&mut self, key: &str, amount: i64) -> Result<()> {
            let update = CounterUpdateRequest {
                count: Some(amount.into()),
                ..build_empty_update(key)
            };
            update_counter(&self.connection, CallKind::IdempotentWrite, update).await
        }

        /// Sets a counter's capacity. A count above `amount` is clamped to it.
        pub async fn set_counter_capacity(&mut self, key: &str, amount: i64) -> Result<()> {
            let update = CounterUpdateRequest {
                capacity: Some(amount.into()),
                ..build_empty_update(key)
            };
            update_counter(&self.connection, CallKind::IdempotentWrite, update).await
        }

        /// Returns the maximum number of values in the list `key`.
        pub async fn get_list_capacity(&mut self, key: &str) -> Result<i64> {
            Ok(get_list(&self.connection, key).await?.capacity)
        }

        /// Sets a list's capacity, up to the sidecar's limit (1000 by default). Truncates a longer
        /// list.
        pub async fn set_list_capacity(&mut self, key: &str, amount: i64) -> Result<()> {
            let request = UpdateListRequest {
                list: Some(List {
                    name: key.to_owned(),
                    capacity: amount,
                    values: Vec::new(),
                }),
                update_mask: Some(FieldMask {
                    paths: vec!["capacity".to_owned()],
                }),
            };
            rpc!(
                self.connection,
                IdempotentWrite,
                SdkClient.update_list(request)
            )
            .await?;
            Ok(())
        }

        /// Returns whether the list `key` contains `value`.
        pub async fn list_contains(&mut self, key: &str, value: &str) -> Result<bool> {
            let list = get_list(&self.connection, key).await?;
            Ok(list.values.iter().any(|element| element == value))
        }

        /// Returns the number of values in the list `key`.
        pub async fn get_list_length(&mut self, key: &str) -> Result<usize> {
            Ok(get_list(&self.connection, key).await?.values.len())
        }

        /// Returns the values of the list `key`, oldest first.
        pub async fn get_list_values(&mut self, key: &str) -> Result<Vec<String>> {
            Ok(get_list(&self.connection, key).await?.values)
        }

        /// Appends `value`. Fails if the list is full or already contains it.
        pub async fn append_list_value(&mut self, key: &str, value: &str) -> Result<()> {
            let request = AddListValueRequest {
                name: key.to_owned(),
                value: value.to_owned(),
            };
            rpc!(
                self.connection,
                NonIdempotentWrite,
                SdkClient.add_list_value(request)
            )
            .await?;
            Ok(())
        }

        /// Removes `value`. Fails if the list does not contain it.
        pub async fn delete_list_value(&mut self, key: &str, value: &str) -> Result<()> {
            let request = RemoveListValueRequest {
                name: key.to_owned(),
                value: value.to_owned(),
            };
            rpc!(
                self.connection,
                NonIdempotentWrite,
                SdkClient.remove_list_value(request)
            )
            .await?;
            Ok(())
        }
    }
);

fn check_amount(amount: i64, min_amount: i64) -> Result<()> {
    if amount < min_amount {
        let message = format!("amount must be at least {min_amount}, not {amount}");
        return Err(Status::invalid_argument(message).into());
    }
    Ok(())
}

async fn add_to_count(connection: &Connection, key: &str, count_diff: i64) -> Result<()> {
    if count_diff == 0 {
        // The sidecar rejects an update that sets no field.
        get_counter(connection, key).await?;
        return Ok(());
    }
    let update = CounterUpdateRequest {
        count_diff,
        ..build_empty_update(key)
    };
    update_counter(connection, CallKind::NonIdempotentWrite, update).await
}

async fn get_counter(connection: &Connection, key: &str) -> Result<Counter> {
    let request = GetCounterRequest {
        name: key.to_owned(),
    };
    rpc!(connection, Read, SdkClient.get_counter(request)).await
}

async fn update_counter(
    connection: &Connection,
    kind: CallKind,
    update: CounterUpdateRequest,
) -> Result<()> {
    let request = UpdateCounterRequest {
        counter_update_request: Some(update),
    };
    let send_request =
        |channel, request| async move { SdkClient::new(channel).update_counter(request).await };
    connection.call(kind, request, send_request).await?;
    Ok(())
}

async fn get_list(connection: &Connection, key: &str) -> Result<List> {
    let request = GetListRequest {
        name: key.to_owned(),
    };
    rpc!(connection, Read, SdkClient.get_list(request)).await
}

fn build_empty_update(key: &str) -> CounterUpdateRequest {
    CounterUpdateRequest {
        name: key.to_owned(),
        ..Default::default()
    }
}
