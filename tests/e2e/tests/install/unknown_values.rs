//! Values that the chart does not know: they cause a warning and have no effect.

use dromos_e2e::{get_project_path, merge_json};
use serde_json::{Map, Value, json};

use crate::common::{CHART_PATH, build_test_values};
use crate::rendering::{
    RenderedChart, UNKNOWN_VALUES_HEADING, WARNING_PREFIX, render_chart, render_notes,
};

#[tokio::test]
async fn notes_list_unknown_values() {
    let known_values = build_test_values(json!({
        "global": {"anything": 1},
        "agones": {
            "ping": {"udp": {"workers": 8}},
            "controller": {"numWorkers": 5, "labels": {"team": "games"}},
            "image": {"sdk": {"securityContext": {"procMount": "Default"}}},
        },
    }));
    let notes = render_notes(&[], &known_values).await;
    assert!(!notes.contains(UNKNOWN_VALUES_HEADING), "{notes}");

    let unknown_values = json!({
        "agones": {"controller": {"replica": 3}, "ping": {"udp": {"size": 1}}},
        "gameservers": {"nodeSelector": {"pool": "games"}},
    });
    let notes = render_notes(&[], &merge_json(known_values, unknown_values)).await;
    let listed_paths = notes
        .split_once(UNKNOWN_VALUES_HEADING)
        .expect("the notes list unknown values")
        .1;
    let expected = [
        "agones.controller.replica",
        "agones.ping.udp.size",
        "gameservers.nodeSelector",
    ];
    assert_eq!(
        listed_paths.split_whitespace().collect::<Vec<_>>(),
        expected
    );
}

#[tokio::test]
async fn manifest_comments_list_unknown_values() {
    let values = build_test_values(
        json!({"agones": {"controller": {"replica": 3}}, "multiline\nspec: 1\rkind: 2": true}),
    );
    let manifests = render_chart(&[], &values).await.assert_success();
    assert!(manifests.contains(&format!("{WARNING_PREFIX}{UNKNOWN_VALUES_HEADING}\n")));
    assert!(manifests.contains(&format!("{WARNING_PREFIX}  agones.controller.replica\n")));
    assert_eq!(
        RenderedChart::with_flags(&[], &values).await.0,
        RenderedChart::with_values(json!({})).await.0
    );
}

fn collect_key_names(known: &Value, names: &mut Vec<String>) {
    for (name, subtree) in known.as_object().into_iter().flatten() {
        names.push(name.clone());
        collect_key_names(subtree, names);
    }
}

/// Returns values that set, in every object of the `known` tree, each of `names` that is unknown
/// there.
fn build_unknown_values(known: &Map<String, Value>, names: &[String]) -> Value {
    let mut values = json!({});
    for name in names {
        match known.get(name) {
            None => values[name] = json!("unknown"),
            Some(Value::Object(subtree)) => values[name] = build_unknown_values(subtree, names),
            Some(_) => {}
        }
    }
    values
}

#[tokio::test]
async fn unknown_values_do_not_change_manifests() {
    let known_text =
        std::fs::read_to_string(get_project_path(CHART_PATH).join("files/known-values.json"))
            .unwrap();
    let known: Value = serde_json::from_str(&known_text).unwrap();
    // Templates use `source` internally.
    let mut names = vec!["source".to_owned()];
    collect_key_names(&known, &mut names);
    names.sort();
    names.dedup();

    let base_values = json!({"agones": {"image": {"registry": "local"}}});
    let values = merge_json(
        build_unknown_values(known.as_object().unwrap(), &names),
        base_values.clone(),
    );
    let expected = render_chart(&[], &base_values).await.assert_success();
    let manifests = render_chart(&[], &values).await.assert_success();
    let actual: String = manifests
        .split_inclusive('\n')
        .filter(|line| !line.starts_with(WARNING_PREFIX))
        .collect();
    let first_difference = actual
        .lines()
        .zip(expected.lines())
        .find(|(actual, expected)| actual != expected);
    assert_eq!(first_difference, None);
    assert_eq!(actual.len(), expected.len());
}
