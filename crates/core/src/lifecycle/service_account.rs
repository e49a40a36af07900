//! Detects revoked sidecar tokens. Deleting a service account revokes the tokens of its Pods, even
//! if an account with the same name is created again.

use jiff::{SignedDuration, Timestamp};

use crate::model::{Meta, Pod};

/// The kubelet replaces every token within this interval.
const TOKEN_RENEWAL_INTERVAL: SignedDuration = SignedDuration::from_hours(1);

/// Whether `pod` may still have the token of an earlier service account with the name of `account`.
pub fn is_token_revoked(pod: &Pod, account: &Meta, now: Timestamp) -> bool {
    // A Pod gets its token from the kubelet, so an unbound Pod has none.
    let has_token = !pod.node.is_empty();
    has_token && pod.meta.created_at < account.created_at && is_recently_created(account, now)
}

/// Whether tokens that were issued before the creation of `account` may still be mounted.
pub fn is_recently_created(account: &Meta, now: Timestamp) -> bool {
    now.duration_since(account.created_at) < TOKEN_RENEWAL_INTERVAL
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn token_is_revoked_only_in_older_bound_pod_until_renewal() {
        let to_timestamp = |second| Timestamp::from_second(second).unwrap();
        let build_meta = |second| Meta {
            created_at: to_timestamp(second),
            ..Meta::default()
        };
        let account = build_meta(100);
        let cases = [
            (99, "n", 101, true),
            (100, "n", 101, false),
            (99, "", 101, false),
            (99, "n", 3700, false),
        ];
        for (created_at, node_name, now, expected) in cases {
            let pod = Pod {
                meta: build_meta(created_at),
                node: node_name.into(),
                ..Pod::default()
            };
            assert_eq!(
                is_token_revoked(&pod, &account, to_timestamp(now)),
                expected,
                "created_at={created_at} node_name={node_name:?} now={now}"
            );
        }
    }
}
