//! The Lease in `tests/fixtures/format-1` parses.

use dromos_core::model::CacheEntry;
use dromos_k8s::Lease;

#[test]
fn stored_lease_contains_holder_and_address() {
    let text = include_str!("../../../tests/fixtures/format-1/lease.json");
    let lease = Lease::from_raw(serde_json::from_str(text).unwrap()).unwrap();
    assert!(lease.spec.holder_identity.starts_with("agones-controller-"));
    let address = lease.meta.annotation("dromos/address").unwrap();
    assert!(address.starts_with("10.78."));
}
