//! Defaults and validation of Fleets and GameServerSets.

use super::*;
use crate::ObjectMeta;

fn build_fleet(mut spec: Value) -> Fleet {
    spec["template"]["spec"] =
        json!({"template": {"spec": {"containers": [{"name": "game", "image": "game:1"}]}}});
    serde_json::from_value(
        json!({"metadata": {"name": "duel", "namespace": "games"}, "spec": spec}),
    )
    .unwrap()
}

fn collect_errors<T: Admit>(object: &T, old: Option<&T>) -> String {
    object.validate(old, &Settings::default()).to_string()
}

#[test]
fn defaults_set_the_strategy_and_not_the_template() {
    let fleet =
        build_fleet(json!({"scheduling": "", "strategy": {"rollingUpdate": {"maxSurge": 3}}}));
    let strategy =
        json!({"type": "RollingUpdate", "rollingUpdate": {"maxSurge": 3, "maxUnavailable": "25%"}});
    assert_eq!(
        fleet.defaults(None, &Settings::default())["spec"],
        json!({"scheduling": "Packed", "strategy": strategy})
    );
}

#[test]
fn replacement_gets_the_default_strategy_and_edit_does_not() {
    let settings = Settings::default();
    let old = build_fleet(json!({"strategy": {"type": "Recreate"}}));
    let mut new = build_fleet(json!({}));
    assert_eq!(
        new.defaults(Some(&old), &settings),
        new.defaults(None, &settings)
    );

    new.metadata.annotations = Some([(names::VERSION_ANNOTATION.into(), "1.60.0".into())].into());
    let metadata = json!({"annotations": {names::VERSION_ANNOTATION: "1.60.0"}});
    assert_eq!(
        new.defaults(Some(&old), &settings),
        json!({"metadata": metadata, "spec": {"scheduling": "Packed"}})
    );
}

#[test]
fn update_may_not_drop_the_strategy() {
    let old = build_fleet(json!({"strategy": {"type": "Recreate"}}));
    assert_eq!(collect_errors(&old, None), "");
    assert_eq!(
        collect_errors(&build_fleet(json!({})), Some(&old)),
        concat!(
            r#"spec.strategy.type: Unsupported value: "": "#,
            r#"supported values: "RollingUpdate", "Recreate""#
        )
    );
}

#[test]
fn surge_is_a_positive_number_or_a_proper_percentage() {
    let build_with_surge = |surge| {
        build_fleet(
            json!({"strategy": {"type": "RollingUpdate", "rollingUpdate": {"maxSurge": surge}}}),
        )
    };
    for valid_surge in [json!(1), json!("1%"), json!("99%")] {
        assert_eq!(collect_errors(&build_with_surge(valid_surge), None), "");
    }
    for invalid_surge in [
        json!(0),
        json!(-1),
        json!("0%"),
        json!("100%"),
        json!("5"),
        json!("a lot"),
    ] {
        assert!(
            collect_errors(&build_with_surge(invalid_surge), None)
                .starts_with("spec.strategy.rollingUpdate.maxSurge: Invalid value")
        );
    }
}

#[test]
fn every_error_names_its_field() {
    let mut fleet = build_fleet(json!({
        "strategy": {"type": "Recreate"},
        "allocationOverflow": {"labels": {"not a key": "x"}},
        "template": {"metadata": {"labels": {"mode": "x".repeat(64)}}},
    }));
    fleet.metadata.annotations = Some([(EVICT_IDLE_ANNOTATION.into(), "yes".into())].into());
    let errors = fleet.validate(None, &Settings::default());
    assert_eq!(
        Vec::from_iter(errors.as_slice().iter().map(|error| &error.field)),
        [
            "spec.template.metadata.labels",
            "spec.allocationOverflow.labels",
            "metadata.annotations.dromos/evict-idle"
        ]
    );
}

#[test]
fn set_template_accepts_only_equivalent_updates() {
    let spec = SetSpec {
        template: build_fleet(json!({})).spec.template,
        ..SetSpec::default()
    };
    let old = GameServerSet::new(Kind::SET, ObjectMeta::default(), spec);
    let mut new = old.clone();
    new.spec.template.spec.template["spec"]["containers"][0]["resources"] = json!({});
    assert_eq!(collect_errors(&new, Some(&old)), "");
    new.spec.template.spec.template["spec"]["containers"][0]["image"] = "game:2".into();
    assert_eq!(
        collect_errors(&new, Some(&old)),
        "spec.template: Forbidden: template values cannot be updated after creation"
    );
}

#[test]
fn scaled_percentage_is_rounded_and_at_least_one() {
    let tenth = IntOrPercent::Text("10%".into());
    assert_eq!(
        [
            tenth.scale_rounding_up(11),
            tenth.scale_rounding_down(19),
            tenth.scale_rounding_down(3)
        ],
        [2, 1, 1]
    );
}
