//! A work queue of keys. One task at a time reconciles a key, and a key that is enqueued meanwhile
//! is reconciled again. Tasks are shared fairly between namespaces.

use std::collections::HashMap;
use std::fmt::Display;
use std::hash::Hash;
use std::sync::Arc;
use std::time::{Duration, Instant};

use dromos_core::backoff::compute_backoff_delay;
use dromos_core::fairness::FairQueue;
use dromos_core::model::Key;
use dromos_server::metrics::Registry;
use futures::StreamExt;
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio_util::time::{DelayQueue, delay_queue};
use tracing::Instrument;

use crate::metrics::QueueMetrics;

const MAX_RETRY_DELAY: Duration = Duration::from_secs(10);
/// Longer delays are reduced to this. The reconciler then returns the remainder.
const MAX_REQUEUE_DELAY: Duration = Duration::from_hours(24);

/// When to requeue a key after its reconcile. Enqueuing the key earlier cancels the timer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    /// Not until it is enqueued again.
    AwaitChange,
    /// After this delay.
    RequeueAfter(Duration),
    /// After a delay that grows with each consecutive failure.
    RetryWithBackoff,
}

/// Identifies an item of a [`Queue`]. Its `Display` is the `object` field of the reconcile's span.
pub trait QueueKey: Clone + Display + Eq + Hash + Send + 'static {
    /// The namespace whose share of tasks the item uses. It is empty for cluster-scoped items.
    fn namespace(&self) -> Arc<str> {
        Arc::default()
    }
}

impl QueueKey for Key {
    fn namespace(&self) -> Arc<str> {
        self.namespace.clone()
    }
}

/// The name of a namespace.
impl QueueKey for Arc<str> {
    fn namespace(&self) -> Arc<str> {
        self.clone()
    }
}

/// A share of the tasks. Retries have their own, so that objects whose writes time out do not delay
/// the other objects of their namespace.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Tenant {
    namespace: Arc<str>,
    is_retry: bool,
}

/// A work queue, which [`Queue::run`] drives.
pub struct Queue<K> {
    name: &'static str,
    sender: mpsc::UnboundedSender<K>,
    receiver: mpsc::UnboundedReceiver<K>,
    metrics: QueueMetrics,
}

impl<K> Drop for Queue<K> {
    fn drop(&mut self) {
        self.metrics.depth.set(0);
    }
}

impl<K: QueueKey> Queue<K> {
    /// `name` labels the queue's metrics in `registry`, and its spans.
    pub fn new(name: &'static str, registry: &Registry) -> Self {
        let (sender, receiver) = mpsc::unbounded_channel();
        Self {
            name,
            sender,
            receiver,
            metrics: QueueMetrics::register(registry, name),
        }
    }

    /// Returns a sender that enqueues keys. Sending fails once the queue is dropped, which lets a
    /// listener of [`Cache::add_listener`](crate::Cache::add_listener) remove itself.
    pub fn sender(&self) -> mpsc::UnboundedSender<K> {
        self.sender.clone()
    }

    /// Runs up to `concurrency` tasks for one namespace, in order of arrival, and fewer when
    /// several namespaces are busy. It never returns, and dropping it aborts the tasks.
    pub async fn run<F>(mut self, concurrency: usize, reconcile: impl Fn(K) -> F)
    where
        F: Future<Output = Action> + Send + 'static,
    {
        let mut schedule = Schedule::<K>::new(concurrency);
        let mut tasks = JoinSet::<(Tenant, K, Action)>::new();
        loop {
            tokio::select! {
                // New keys come first, so that a burst for one key costs one reconcile.
                biased;
                Some(key) = self.receiver.recv() => schedule.enqueue(key),
                Some(result) = tasks.join_next() => {
                    let (tenant, key, action) = result.expect("a reconcile panicked");
                    if action == Action::RetryWithBackoff {
                        self.metrics.retries.inc();
                    }
                    schedule.finish(&tenant, key, action);
                }
                Some(expired) = schedule.timers.next() => {
                    schedule.enqueue_expired(expired.into_inner());
                }
            }
            while let Ok(key) = self.receiver.try_recv() {
                schedule.enqueue(key);
            }
            while let Some((tenant, key, queued_at)) = schedule.start_next() {
                self.metrics.started.inc();
                self.metrics
                    .wait_seconds
                    .observe(queued_at.elapsed().as_secs_f64());
                let span = tracing::info_span!("reconcile", queue = self.name, object = %key);
                let task = reconcile(key.clone()).instrument(span);
                let work_seconds = self.metrics.work_seconds.clone();
                let started_at = Instant::now();
                tasks.spawn(async move {
                    let action = task.await;
                    work_seconds.observe(started_at.elapsed().as_secs_f64());
                    (tenant, key, action)
                });
            }
            self.metrics.depth.set(schedule.ready.len() as i64);
        }
    }
}

#[derive(Default)]
struct KeyState {
    /// Whether the key was enqueued since its last reconcile started.
    is_dirty: bool,
    is_running: bool,
    failure_count: u32,
    timer: Option<delay_queue::Key>,
}

impl KeyState {
    fn get_tenant(&self, key: &impl QueueKey) -> Tenant {
        Tenant {
            namespace: key.namespace(),
            is_retry: self.failure_count > 0,
        }
    }
}

/// The keys that are queued, running or waiting for a timer.
struct Schedule<K> {
    states: HashMap<K, KeyState>,
    /// Queued keys, with the time at which each was queued.
    ready: FairQueue<(K, Instant), Tenant>,
    timers: DelayQueue<K>,
}

impl<K: QueueKey> Schedule<K> {
    fn new(concurrency: usize) -> Self {
        Self {
            states: HashMap::new(),
            ready: FairQueue::new(concurrency),
            timers: DelayQueue::new(),
        }
    }

    fn enqueue(&mut self, key: K) {
        let state = self.states.entry(key.clone()).or_default();
        if let Some(timer) = state.timer.take() {
            self.timers.remove(&timer);
        }
        if !state.is_dirty && !state.is_running {
            self.ready
                .push(state.get_tenant(&key), (key, Instant::now()));
        }
        state.is_dirty = true;
    }

    /// Enqueues a `key` whose timer has already been removed from `timers`.
    fn enqueue_expired(&mut self, key: K) {
        self.states.entry(key.clone()).or_default().timer = None;
        self.enqueue(key);
    }

    /// Marks the next eligible key as running, and returns it with the time at which it was queued.
    fn start_next(&mut self) -> Option<(Tenant, K, Instant)> {
        let (tenant, (key, queued_at)) = self.ready.pop()?;
        let state = self.states.entry(key.clone()).or_default();
        state.is_dirty = false;
        state.is_running = true;
        Some((tenant, key, queued_at))
    }

    fn finish(&mut self, tenant: &Tenant, key: K, action: Action) {
        self.ready.release(tenant);
        let state = self.states.entry(key.clone()).or_default();
        state.is_running = false;
        if action == Action::RetryWithBackoff {
            state.failure_count += 1;
        } else {
            state.failure_count = 0;
        }
        if state.is_dirty {
            self.ready
                .push(state.get_tenant(&key), (key, Instant::now()));
            return;
        }
        let delay = match action {
            Action::AwaitChange => {
                self.states.remove(&key);
                return;
            }
            Action::RequeueAfter(delay) => delay.min(MAX_REQUEUE_DELAY),
            Action::RetryWithBackoff => compute_backoff_delay(state.failure_count, MAX_RETRY_DELAY),
        };
        state.timer = Some(self.timers.insert(key, delay));
    }
}
