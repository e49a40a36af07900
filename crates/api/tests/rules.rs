//! Properties of the rules that several parts share.

use std::collections::HashSet;

use dromos_api::template::is_semantically_equal;
use dromos_api::{Counter, List, metadata};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

fn build_pod_template(container: Value) -> Value {
    json!({"spec": {"containers": [container]}})
}

fn build_pod_with_cpu(cpu: Value) -> Value {
    build_pod_template(json!({"resources": {"requests": {"cpu": cpu}}}))
}

#[test]
fn go_client_round_trip_is_semantically_equal() {
    let written = json!({"spec": {
        "hostNetwork": false,
        "containers": [{"name": "a", "args": [], "ports": [{"hostPort": 0}]}],
    }});
    let round_trip = json!({
        "metadata": {"creationTimestamp": null},
        "spec": {"containers": [{"name": "a", "resources": {}, "ports": [{}]}]},
    });
    assert!(is_semantically_equal(&written, &round_trip));
    for (one, other) in [
        (json!(0.5), "500m"),
        (json!("1024Mi"), "1Gi"),
        (json!("1e3"), "1k"),
        (json!(0), "0"),
    ] {
        assert!(
            is_semantically_equal(&build_pod_with_cpu(one), &build_pod_with_cpu(other.into())),
            "{other}"
        );
    }
}

#[test]
fn zero_that_changes_a_pod_is_a_change() {
    for changed in [
        build_pod_template(json!({"securityContext": {"runAsUser": 0}})),
        build_pod_template(json!({"securityContext": {"allowPrivilegeEscalation": false}})),
        build_pod_template(json!({"args": [""]})),
        build_pod_with_cpu(json!(0)),
        json!({"spec": {"containers": [{}], "terminationGracePeriodSeconds": 0}}),
        json!({"spec": {"containers": [{}]}, "metadata": {"labels": {"canary": ""}}}),
    ] {
        assert!(
            !is_semantically_equal(&build_pod_template(json!({})), &changed),
            "{changed}"
        );
    }
    let build_with_term =
        |term: Value| json!({"spec": {"affinity": {"podAffinity": {"required": [term]}}}});
    for key in ["namespaceSelector", "labelSelector"] {
        assert!(
            !is_semantically_equal(
                &build_with_term(json!({})),
                &build_with_term(json!({key: {}}))
            ),
            "{key}"
        );
        assert!(
            is_semantically_equal(
                &build_with_term(json!({key: {"matchLabels": {}}})),
                &build_with_term(json!({key: {}}))
            ),
            "{key}"
        );
    }
    assert!(!is_semantically_equal(
        &json!({}),
        &json!({"storageClassName": ""})
    ));
    let build_with_value =
        |value: &str| build_pod_template(json!({"env": [{"name": "limits", "value": value}]}));
    assert!(!is_semantically_equal(
        &build_with_value("1000m"),
        &build_with_value("1")
    ));
}

#[test]
fn keys_follow_kubernetes() {
    for key in ["a", "A.b_c-9", "example.com/a", &"k".repeat(63)] {
        assert_eq!(metadata::check_key(key), Ok(()), "{key}");
    }
    for key in [
        "",
        "-a",
        "a.",
        "a b",
        "/a",
        "a/",
        "a/b/c",
        "Example.com/a",
        "a..b/c",
        "é",
        &"k".repeat(64),
    ] {
        assert!(metadata::check_key(key).is_err(), "{key}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    })]

    #[test]
    fn quantities_are_equal_when_their_numbers_are(one in 0u32..5000, other in 0u32..5000) {
        let millis = build_pod_with_cpu(format!("{one}m").into());
        let decimal = build_pod_with_cpu(format!("{}.{:03}", other / 1000, other % 1000).into());
        prop_assert_eq!(is_semantically_equal(&millis, &decimal), one == other);
        let mebibytes = build_pod_with_cpu(format!("{one}Mi").into());
        let kibibytes = build_pod_with_cpu(format!("{}Ki", one * 1024).into());
        prop_assert!(is_semantically_equal(&mebibytes, &kibibytes));
    }

    #[test]
    fn any_text_as_a_quantity_equals_only_numbers(
        text in "[-+]?[0-9.]{0,45}([eE][-+]?[0-9]{1,11}|[a-zA-Zé]{0,2})",
    ) {
        let generated = build_pod_with_cpu(text.into());
        let non_numeric = build_pod_with_cpu("not one".into());
        prop_assert!(!is_semantically_equal(&generated, &non_numeric));
    }

    #[test]
    fn counter_stays_within_its_capacity(
        steps in prop::collection::vec((0..3, any::<i64>()), 1..20),
    ) {
        let mut counter = Counter::default();
        for (step, number) in steps {
            match step {
                0 => counter.add(number),
                1 => counter.set_count(number),
                _ => counter.set_capacity(number),
            }
            prop_assert!((0..=counter.capacity).contains(&counter.count));
        }
    }

    #[test]
    fn new_values_keep_the_order_of_those_that_stay(
        initial_values in prop::collection::vec("[a-h]", 0..10),
        new_values in prop::collection::vec("[a-h]", 0..10),
        capacity in 0i64..10,
    ) {
        let mut list = List { capacity, values: Vec::new() };
        let mut old_values = initial_values;
        old_values.retain(|value| list.add(value).is_ok());
        prop_assert_eq!(&list.values, &old_values);
        list.set_values(&new_values);
        let mut retained = old_values;
        retained.retain(|value| new_values.contains(value));
        prop_assert!(list.values.starts_with(&retained));
        let unique_count = HashSet::<&String>::from_iter(&new_values).len();
        prop_assert_eq!(list.values.len(), unique_count.min(capacity as usize));
        prop_assert_eq!(list.values.len(), HashSet::<&String>::from_iter(&list.values).len());
    }
}
