//! `dromos check`, compared with the validation of a real cluster.

use dromos_e2e::{
    Namespace, build_allocation, build_autoscaler, build_buffer_policy, build_fleet,
    build_game_server, get_string, merge_json,
};
use serde_json::{Value, json};

use super::run_dromos;

/// Returns patches that a user might make. Each is applied to every kind, and leaves only some
/// kinds valid.
fn build_patches() -> Value {
    json!([
        {},
        {"metadata": {"name": "Upper"}},
        {"metadata": {"name": "n".repeat(64)}},
        {"metadata": {"labels": {"version": 1.5}}},
        {"metadata": {"labels": {"a b": "c"}}},
        {"metadata": {"annotation": {}}},
        {"metadata": {"annotations": {"dromos/wait": "1h", "dromos/evict-idle": "maybe"}}},
        {"spec": null},
        {"status": {"state": "Ready"}},
        {"spec": {"replicas": -1}},
        {"spec": {"replicas": null}},
        {"spec": {"scheduling": "Distributed"}},
        {"spec": {"scheduling": "Spread"}},
        {"spec": {"health": {"periodSeconds": 0}}},
        {"spec": {"health": {"periodSeconds": -5}}},
        {"spec": {"health": {"disabled": "yes"}}},
        {"spec": {"ports": [{"containerPort": 70000}]}},
        {"spec": {"ports": [{"containerPort": 7654, "hostPort": 7000}]}},
        {"spec": {"ports": [{"containerPort": 7654, "protocl": "TCP"}]}},
        {"spec": {"ports": [{"containerPort": 7654, "range": "named", "protocol": "TCPUDP"}]}},
        {"spec": {"ports": [null]}},
        {"spec": {"container": "other"}},
        {"spec": {"counters": {"rooms": {"count": 5}}}},
        {"spec": {"counters": {"rooms": {"count": 5, "capacity": 2}}}},
        {"spec": {"lists": {"players": {"capacity": 1001}}}},
        {"spec": {"template": {"spec": {"nodeSelecter": {}}}}},
        {"spec": {"strategy": {"rollingUpdate": {"maxSurge": 3}}}},
        {"spec": {"strategy": {"rollingUpdate": {"maxSurge": "300%"}}}},
        {"spec": {"priorities": [{"type": "Counter", "key": "rooms"}]}},
        {"spec": {"fleetName": ""}},
        {"spec": {"policy": {"buffer": {"bufferSize": "10%", "minReplicas": 1}}}},
        {"spec": {"policy": {"buffer": {"minReplicas": 99}}}},
        {"spec": {
            "policy": {"type": "Webhook", "webhook": {"url": "https://a.example", "caBundle": "?"}},
        }},
        {"spec": {"sync": {"fixedInterval": {"seconds": 0}}}},
        {"spec": {"selectors": [{"matchExpressions": [{"key": "a", "operator": "In"}]}]}},
        {"spec": {"weight": -1}},
    ])
}

#[tokio::test]
async fn check_rejects_same_objects_as_cluster() {
    let ns = Namespace::new_idle("cli-check").await;
    let policy = json!({
        "apiVersion": "multicluster.agones.dev/v1",
        "kind": "GameServerAllocationPolicy",
        "metadata": {"name": "a"},
        "spec": {"priority": 1, "weight": 1, "connectionInfo": {"namespace": "games"}},
    });
    let base_objects = [
        build_game_server("a", &[]),
        build_fleet("a", 1, &[]),
        build_autoscaler("a", build_buffer_policy(2, 9), 5),
        build_allocation("a"),
        policy,
    ];
    let patches: Vec<Value> = serde_json::from_value(build_patches()).unwrap();
    let mut objects = Vec::new();
    for base_object in &base_objects {
        for patch in &patches {
            objects.push(merge_json(base_object.clone(), patch.clone()));
        }
    }

    let input: String = objects
        .iter()
        .map(|object| format!("---\n{object}\n"))
        .collect();
    let report = run_dromos(
        &ns,
        "check - -o json --values tests/cluster/values.yaml",
        &input,
    )
    .await
    .stdout;
    let report: Value = serde_json::from_str(&report).unwrap();
    let mut accepted_count = 0;
    let mut disagreements = Vec::new();
    for (object, document_number) in objects.iter().zip(1..) {
        let check_error = report["faults"]
            .as_array()
            .unwrap()
            .iter()
            .find(|error| error["document"] == document_number);
        let collection = ns.objects(
            get_string(object, "/apiVersion"),
            get_string(object, "/kind"),
        );
        let path = format!("{}?dryRun=All&fieldValidation=Strict", collection.path());
        let cluster_error = ns.cluster.request("POST", &path, object).await.err();
        if cluster_error.is_none() {
            accepted_count += 1;
        }
        if check_error.is_some() != cluster_error.is_some() {
            disagreements.push(format!(
                "{object}\n  check: {check_error:?}\n  cluster: {cluster_error:?}"
            ));
        }
    }
    assert!(disagreements.is_empty(), "{}", disagreements.join("\n"));
    assert!(
        (20..objects.len() - 20).contains(&accepted_count),
        "{accepted_count} were accepted"
    );
}
