//! The work queue, on a paused clock.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use dromos_core::model::Key;
use dromos_k8s::{Action, Queue};
use dromos_server::metrics::Registry;
use tokio::time::{Instant, sleep};

type Runs = Arc<Mutex<Vec<(char, u128)>>>;

fn build_key(name: char) -> Key {
    Key::new("games", name.to_string())
}

/// Each run takes 100 ms and is logged with the millisecond at which it started.
fn spawn_queue(queue: Queue<Key>, concurrency: usize, get_action: fn(usize) -> Action) -> Runs {
    let runs = Runs::default();
    let started_at = Instant::now();
    let log = runs.clone();
    tokio::spawn(queue.run(concurrency, move |key| {
        let mut log = log.lock().unwrap();
        log.push((
            key.name.chars().next().unwrap(),
            started_at.elapsed().as_millis(),
        ));
        let action = get_action(log.len());
        async move {
            sleep(Duration::from_millis(100)).await;
            action
        }
    }));
    runs
}

#[tokio::test(start_paused = true)]
async fn key_enqueued_while_running_is_reconciled_once_more() {
    let queue = Queue::new("test", &Registry::default());
    let sender = queue.sender();
    for key in "aabc".chars() {
        sender.send(build_key(key)).unwrap();
    }
    let runs = spawn_queue(queue, 2, |_| Action::AwaitChange);
    sleep(Duration::from_millis(50)).await;
    for key in "aa".chars() {
        sender.send(build_key(key)).unwrap();
    }
    sleep(Duration::from_secs(60)).await;
    let mut runs = runs.lock().unwrap().clone();
    runs.sort();
    assert_eq!(runs, [('a', 0), ('a', 100), ('b', 0), ('c', 100)]);
}

#[tokio::test(start_paused = true)]
async fn enqueuing_cancels_the_requeue_timer() {
    let queue = Queue::new("test", &Registry::default());
    let sender = queue.sender();
    sender.send(build_key('a')).unwrap();
    let runs = spawn_queue(queue, 1, |count| {
        if count < 3 {
            Action::RequeueAfter(Duration::from_secs(1))
        } else {
            Action::AwaitChange
        }
    });
    sleep(Duration::from_millis(500)).await;
    sender.send(build_key('a')).unwrap();
    sleep(Duration::from_secs(60)).await;
    assert_eq!(*runs.lock().unwrap(), [('a', 0), ('a', 500), ('a', 1600)]);
}

#[tokio::test(start_paused = true)]
async fn failures_back_off_and_never_stop() {
    let queue = Queue::new("test", &Registry::default());
    queue.sender().send(build_key('a')).unwrap();
    let runs = spawn_queue(queue, 1, |_| Action::RetryWithBackoff);
    sleep(Duration::from_secs(100)).await;
    let count = runs.lock().unwrap().len();
    assert!((15..30).contains(&count), "{count}");
}

#[tokio::test(start_paused = true)]
async fn hanging_namespaces_do_not_delay_another() {
    let queue = Queue::new("test", &Registry::default());
    let sender = queue.sender();
    let (completion_sender, mut completions) = tokio::sync::mpsc::unbounded_channel();
    tokio::spawn(queue.run(32, move |key: Key| {
        let completion_sender = completion_sender.clone();
        async move {
            if key.namespace.starts_with("hanging") {
                std::future::pending::<()>().await;
            }
            completion_sender.send(key).unwrap();
            Action::AwaitChange
        }
    }));
    for namespace_index in 0..10 {
        for index in 0..160 {
            sender
                .send(Key::new(
                    format!("hanging-{namespace_index}"),
                    index.to_string(),
                ))
                .unwrap();
        }
        sleep(Duration::from_secs(1)).await;
    }
    for index in 0..100 {
        sender.send(Key::new("healthy", index.to_string())).unwrap();
    }
    sleep(Duration::from_secs(1)).await;
    assert_eq!(
        std::iter::from_fn(|| completions.try_recv().ok()).count(),
        100
    );
}
