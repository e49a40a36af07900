//! Validation and schedules of FleetAutoscalers.

use super::*;

fn build_autoscaler(policy: Value) -> FleetAutoscaler {
    serde_json::from_value(json!({"spec": {"fleetName": "duel", "policy": policy}})).unwrap()
}

fn collect_invalid_fields(autoscaler: &FleetAutoscaler, old: Option<&FleetAutoscaler>) -> String {
    let errors = autoscaler.validate(old, &Settings::default());
    Vec::from_iter(
        errors
            .as_slice()
            .iter()
            .map(|error| error.field.trim_start_matches("spec.policy.")),
    )
    .join(" ")
}

fn build_buffer_policy(size: Value, min: i32, max: i32) -> Value {
    let buffer = json!({"bufferSize": size, "minReplicas": min, "maxReplicas": max});
    json!({"type": "Buffer", "buffer": buffer})
}

fn build_schedule_policy(mut schedule: Value) -> Value {
    schedule["policy"] = build_buffer_policy(json!(1), 0, 5);
    json!({"type": "Schedule", "schedule": schedule})
}

#[test]
fn invalid_policy_is_rejected_at_its_field() {
    let build_webhook = |endpoint: Value| json!({"type": "Webhook", "webhook": endpoint});
    let build_period = |period: Value| build_schedule_policy(json!({"activePeriod": period}));
    let wrap_in_schedule =
        |policy: Value| json!({"type": "Schedule", "schedule": {"policy": policy}});
    let entry_with_id =
        json!({"id": "a", "type": "Buffer", "buffer": {"bufferSize": 1, "maxReplicas": 1}});
    let plugin =
        json!({"type": "Wasm", "wasm": {"from": {"url": {"url": "http://plugins/scale.wasm"}}}});
    let cases = [
        (build_buffer_policy(json!(2), 0, 2), ""),
        (build_buffer_policy(json!("30%"), 1, 2), ""),
        (build_buffer_policy(json!(0), 0, 2), "buffer.bufferSize"),
        (build_buffer_policy(json!(3), 0, 2), "buffer.maxReplicas"),
        (build_buffer_policy(json!(3), 2, 9), "buffer.minReplicas"),
        (build_buffer_policy(json!(1), 5, 4), "buffer.minReplicas"),
        (
            build_buffer_policy(json!("100%"), 0, 4),
            "buffer.bufferSize buffer.minReplicas",
        ),
        (
            json!({"type": "List", "list": {"key": "k", "bufferSize": "5%", "maxCapacity": 9}}),
            "list.minCapacity",
        ),
        (wrap_in_schedule(build_buffer_policy(json!(4), 3, 7)), ""),
        (wrap_in_schedule(build_buffer_policy(json!(0), 0, 7)), ""),
        (wrap_in_schedule(build_buffer_policy(json!(9), 0, 7)), ""),
        (
            wrap_in_schedule(build_buffer_policy(json!("10%"), 0, 7)),
            "",
        ),
        (
            wrap_in_schedule(build_buffer_policy(json!(-1), 8, 7)),
            "schedule.policy.buffer.bufferSize schedule.policy.buffer.minReplicas",
        ),
        (
            json!({"type": "Chain", "chain": [build_buffer_policy(json!(4), 3, 7)]}),
            "chain[0].buffer.minReplicas",
        ),
        (json!({"type": "Counter"}), "counter"),
        (build_webhook(json!({})), "webhook"),
        (build_webhook(json!({"url": "scaler/path"})), "webhook.url"),
        (
            build_webhook(
                json!({"url": "http://scaler", "service": {"name": "a", "namespace": "b"}}),
            ),
            "webhook.url",
        ),
        (
            build_webhook(json!({"service": {"name": "a/b?", "namespace": "b"}})),
            "webhook.service",
        ),
        (
            build_webhook(json!({"url": "https://scaler", "caBundle": "aGk="})),
            "webhook.caBundle",
        ),
        (
            build_period(json!({
                "startCron": "0/15 9-17 ? JAN MON-FRI",
                "timezone": "Asia/Tokyo",
                "duration": "1.5h",
            })),
            "",
        ),
        (
            build_period(json!({"startCron": "0 0 0 * * *"})),
            "schedule.activePeriod.startCron",
        ),
        (build_period(json!({"startCron": "@every 1h30m"})), ""),
        (
            build_period(json!({"startCron": "@every"})),
            "schedule.activePeriod.startCron",
        ),
        (
            build_period(json!({"startCron": "@every hour"})),
            "schedule.activePeriod.startCron",
        ),
        (
            build_period(json!({"startCron": "@reboot"})),
            "schedule.activePeriod.startCron",
        ),
        (
            build_period(json!({"startCron": "TZ=UTC 0 0 * * *"})),
            "schedule.activePeriod.startCron",
        ),
        (
            build_period(json!({"timezone": "Mars/Olympus"})),
            "schedule.activePeriod.timezone",
        ),
        (
            build_period(json!({"duration": "-1h"})),
            "schedule.activePeriod.duration",
        ),
        (
            json!({"type": "Schedule", "schedule": {"policy": {"type": "Chain"}}}),
            "schedule.policy.type",
        ),
        (json!({"type": "Chain", "chain": []}), "chain"),
        (json!({"type": "Chain", "chain": vec![&plugin; 4]}), ""),
        (json!({"type": "Chain", "chain": vec![&plugin; 5]}), "chain"),
        (
            json!({"type": "Chain", "chain": [entry_with_id, entry_with_id, {"type": "Chain"}]}),
            "chain[1].id chain[2].type",
        ),
    ];
    for (policy, expected_fields) in cases {
        assert_eq!(
            collect_invalid_fields(&build_autoscaler(policy.clone()), None),
            expected_fields,
            "{policy}"
        );
    }
}

#[test]
fn expired_schedule_is_rejected_only_when_new() {
    let expired = build_autoscaler(build_schedule_policy(
        json!({"between": {"start": null, "end": "2020-01-01T00:00:00+02:00"}}),
    ));
    assert_eq!(
        collect_invalid_fields(&expired, None),
        "schedule.between.end"
    );
    assert_eq!(collect_invalid_fields(&expired, Some(&expired)), "");
}

#[test]
fn annotations_hold_durations() {
    let mut autoscaler = build_autoscaler(build_buffer_policy(json!(1), 0, 5));
    let annotations = [
        (SCALE_DOWN_DELAY_ANNOTATION, "2m30s"),
        (SCALE_TO_ZERO_ANNOTATION, "true"),
    ];
    autoscaler.metadata.annotations = Some(
        annotations
            .map(|(key, value)| (key.into(), value.into()))
            .into(),
    );
    assert_eq!(crate::parse_duration("2m30s"), Ok(Duration::from_secs(150)));
    assert_eq!(
        collect_invalid_fields(&autoscaler, None),
        "metadata.annotations.dromos/scale-to-zero-after"
    );
}

#[test]
fn service_path_is_escaped() {
    let endpoint: Endpoint = serde_json::from_value(
        json!({"service": {"name": "scaler", "namespace": "ops", "path": "a b?c#d"}}),
    )
    .unwrap();
    assert_eq!(
        endpoint.uri().unwrap(),
        "http://scaler.ops.svc:8000/a%20b%3Fc%23d"
    );
}

#[test]
fn period_follows_daylight_saving_time() {
    let period = json!({"timezone": "Europe/Berlin", "startCron": "0 18 * * *", "duration": "2h"});
    let autoscaler = build_autoscaler(build_schedule_policy(
        json!({"activePeriod": period, "between": {"end": "2026-04-01T00:00:00Z"}}),
    ));
    let schedule = autoscaler.spec.policy.schedule.unwrap();
    for (time, expected) in [
        ("2026-03-28T16:58:29Z", false),
        ("2026-03-28T16:58:30Z", true),
        ("2026-03-28T18:59:59Z", true),
        ("2026-03-28T19:00:00Z", false),
        ("2026-03-29T16:00:00Z", true),
        ("2026-03-29T18:00:00Z", false),
        ("2026-04-01T16:30:00Z", false),
    ] {
        assert_eq!(
            schedule.is_active(time.parse().unwrap()),
            Ok(expected),
            "{time}"
        );
    }
}

#[test]
fn cron_that_never_fires_is_never_active() {
    let autoscaler = build_autoscaler(build_schedule_policy(
        json!({"activePeriod": {"startCron": "0 0 30 2 *", "duration": "1h"}}),
    ));
    assert_eq!(
        autoscaler
            .spec
            .policy
            .schedule
            .unwrap()
            .is_active(jiff::Timestamp::now()),
        Ok(false)
    );
}

fn is_schedule_active(schedule: Value, now: jiff::Timestamp) -> bool {
    build_autoscaler(build_schedule_policy(schedule))
        .spec
        .policy
        .schedule
        .unwrap()
        .is_active(now)
        .unwrap()
}

#[test]
fn each_descriptor_starts_a_period_at_its_time() {
    for (descriptor, origin, period_start) in [
        ("@yearly", None, "2027-01-01T00:00:00Z"),
        ("@annually", None, "2027-01-01T00:00:00Z"),
        ("@monthly", None, "2027-02-01T00:00:00Z"),
        ("@weekly", None, "2027-01-10T00:00:00Z"),
        ("@daily", None, "2027-01-12T00:00:00Z"),
        ("@midnight", None, "2027-01-12T00:00:00Z"),
        ("@hourly", None, "2027-01-12T07:00:00Z"),
        ("@every 1h", None, "2027-01-12T07:00:00Z"),
        (
            "@every 1h30m",
            Some("2027-01-12T00:07:00Z"),
            "2027-01-12T04:37:00Z",
        ),
    ] {
        let period = json!({"startCron": descriptor, "duration": "10m"});
        let schedule = json!({"between": {"start": origin}, "activePeriod": period});
        let period_start: jiff::Timestamp = period_start.parse().unwrap();
        for (offset_seconds, expected) in [(-91, false), (-90, true), (599, true), (600, false)] {
            let now = period_start + jiff::SignedDuration::from_secs(offset_seconds);
            assert_eq!(
                is_schedule_active(schedule.clone(), now),
                expected,
                "{descriptor} at {now}"
            );
        }
    }
}

#[test]
fn interval_within_duration_and_lead_time_is_always_active() {
    for (descriptor, duration) in [
        ("@every 10m", "8m30s"),
        ("@every 10m", ""),
        ("@every 0", "1s"),
        ("@every 5ms", "1s"),
    ] {
        let schedule = json!({"activePeriod": {"startCron": descriptor, "duration": duration}});
        for second in 0..600 {
            let now = jiff::Timestamp::from_second(second).unwrap();
            assert!(
                is_schedule_active(schedule.clone(), now),
                "{descriptor} for {duration:?} at {now}"
            );
        }
    }
}
