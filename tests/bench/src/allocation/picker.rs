//! The latency of one pick in the allocation engine by server count, without a cluster.

use std::sync::Arc;
use std::time::{Duration, Instant};

use dromos_api::{Counter, State};
use dromos_core::allocation::{Effect, NodeHealth, Picker, Request};
use dromos_core::model::{Key, Server};
use jiff::Timestamp;
use serde_json::{Value, json};

use crate::measure::{Bench, percentile};
use crate::report::Figure;

const PICK_COUNT: usize = 500;
const SERVERS_PER_NODE: usize = 50;

pub fn run(bench: &Bench) {
    let table = bench
        .report
        .table("One pick, from the request to its patch, median");
    let broad_selector = json!({"matchLabels": {"agones.dev/fleet": "a"}});
    let counter_selector = json!({
        "matchLabels": {"agones.dev/fleet": "a"},
        "counters": {"rooms": {"minAvailable": 5}},
    });
    for (count, column) in [(1000, "1,000 servers"), (100_000, "100,000 servers")] {
        for _ in 0..bench.runs {
            let mut fixture = PickerFixture::new(count);
            let first_pick_latency = fixture.measure_pick(&json!({"selectors": [broad_selector]}));
            let mut record = |row, spec: &dyn Fn(usize) -> Value| {
                let latencies: Vec<_> = (0..PICK_COUNT)
                    .map(|index| fixture.measure_pick(&spec(index)))
                    .collect();
                table.record(row, column, Figure::Time(percentile(&latencies, 50)));
            };
            record(
                "Broad: any of a Fleet, Packed",
                &|_| json!({"selectors": [broad_selector]}),
            );
            record(
                "Broad: Distributed",
                &|_| json!({"selectors": [broad_selector], "scheduling": "Distributed"}),
            );
            let priorities = json!([{"type": "Counter", "key": "rooms"}]);
            record(
                "Broad: a counter and a priority",
                &|_| json!({"selectors": [counter_selector], "priorities": priorities}),
            );
            record("Narrow: a label of one server, new each time", &|index| {
                json!({
                    "selectors": [
                        {"matchLabels": {"agones.dev/fleet": "a", "id": index.to_string()}},
                    ],
                })
            });
            table.record(
                "The first use of a broad selector",
                column,
                Figure::Time(first_pick_latency),
            );
        }
    }
}

struct PickerFixture(Picker);

impl PickerFixture {
    fn new(count: usize) -> Self {
        let mut picker = Picker::new(1);
        for index in 0..count {
            let mut server = Server::default();
            server.meta.key = Key::new("games", format!("a-{index}"));
            server.meta.labels = [
                ("agones.dev/fleet".into(), "a".into()),
                ("id".into(), index.to_string()),
            ]
            .into();
            server.status.state = State::Ready;
            server.status.node_name = format!("node-{}", index / SERVERS_PER_NODE);
            server.status.counters = [(
                "rooms".into(),
                Counter {
                    count: index as i64 % 10,
                    capacity: 10,
                },
            )]
            .into();
            picker.update_node(&server.status.node_name, NodeHealth::Ready);
            picker.update_pod(&server.meta.key, true);
            picker.update_server(Arc::new(server));
        }
        picker.advance(Timestamp::now());
        Self(picker)
    }

    /// Returns the time to pick a server for `spec`. The server is Ready again afterwards.
    fn measure_pick(&mut self, spec: &Value) -> Duration {
        let spec = serde_json::from_value(spec.clone()).expect("invalid allocation spec");
        let started_at = Instant::now();
        let request_id = self.0.submit(Request {
            namespace: "games".into(),
            spec,
            ..Request::default()
        });
        let effects = self.0.advance(Timestamp::now());
        let latency = started_at.elapsed();
        let [Effect::Write(write)] = &effects[..] else {
            panic!("no server was picked: {effects:?}")
        };
        let mut server = Server::clone(&write.base);
        server.meta.resource_version += 1;
        self.0.abandon(request_id);
        self.0.update_server(Arc::new(server));
        self.0.advance(Timestamp::now());
        latency
    }
}
