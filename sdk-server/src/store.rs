//! Shares the write buffer between SDK calls and background tasks, and delivers its notifications.
//!
//! Lock order: `buffer`, then one of `journal`, `waiters` or the watch backlog.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use parking_lot::Mutex;
use tokio::sync::{Notify, broadcast, mpsc, oneshot};
use tokio::time::timeout;

use crate::journal::Journal;
use crate::limits::{MAX_WATCH_BACKLOG_BYTES, MAX_WATCH_BACKLOG_VERSIONS};
use crate::pool::{Lease, Pool};
use crate::snapshot::Snapshot;
use crate::writes::{AcceptError, Mutation, SidecarEvent, StateChange, WriteBuffer, WriteResult};

/// Further events are discarded.
const MAX_QUEUED_EVENTS: usize = 32;

/// A version in the watch backlog, which may be evicted before a watcher reads it.
pub type SnapshotLease = Lease<Arc<Snapshot>>;

pub struct Store {
    buffer: Mutex<WriteBuffer>,
    journal: Option<Mutex<Journal>>,
    /// The sender for each [`PendingWrite`], by sequence number.
    waiters: Mutex<BTreeMap<u64, oneshot::Sender<WriteResult>>>,
    buffer_changed: Notify,
    version_sender: broadcast::Sender<SnapshotLease>,
    watch_backlog: Pool<Arc<Snapshot>>,
    event_sender: mpsc::Sender<SidecarEvent>,
}

impl Store {
    pub fn new(
        buffer: WriteBuffer,
        journal: Option<Journal>,
    ) -> (Arc<Self>, mpsc::Receiver<SidecarEvent>) {
        let (event_sender, event_receiver) = mpsc::channel(MAX_QUEUED_EVENTS);
        let store = Self {
            buffer: Mutex::new(buffer),
            journal: journal.map(Mutex::new),
            waiters: Mutex::default(),
            buffer_changed: Notify::new(),
            version_sender: broadcast::Sender::new(MAX_WATCH_BACKLOG_VERSIONS),
            watch_backlog: Pool::new(MAX_WATCH_BACKLOG_BYTES),
            event_sender,
        };
        // Opening the journal may have produced events.
        store.deliver_notifications(&mut store.buffer.lock());
        (Arc::new(store), event_receiver)
    }

    pub fn has_journal(&self) -> bool {
        self.journal.is_some()
    }

    pub fn read<T>(&self, read: impl FnOnce(&WriteBuffer) -> T) -> T {
        read(&self.buffer.lock())
    }

    /// Runs `update`, journals its changes, and wakes the tasks that wait for them.
    pub fn update<T>(&self, update: impl FnOnce(&mut WriteBuffer) -> T) -> T {
        let mut buffer = self.buffer.lock();
        let output = update(&mut buffer);
        if let Some(journal) = &self.journal {
            journal.lock().append_changes(&mut buffer);
        }
        self.deliver_notifications(&mut buffer);
        output
    }

    fn deliver_notifications(&self, buffer: &mut WriteBuffer) {
        let notifications = buffer.take_notifications();
        for (sequence, result) in notifications.completions {
            if let Some(sender) = self.waiters.lock().remove(&sequence) {
                let _ = sender.send(result);
            }
        }
        if notifications.has_new_version && self.version_sender.receiver_count() > 0 {
            let snapshot = buffer.snapshot().clone();
            let lease = self
                .watch_backlog
                .insert_value(snapshot, buffer.stored().encoded_bytes);
            let _ = self.version_sender.send(lease);
        }
        if notifications.should_wake_tasks {
            self.buffer_changed.notify_waiters();
        }
        for event in notifications.events {
            let _ = self.event_sender.try_send(event);
        }
    }

    /// Waits until `find` returns a value.
    pub async fn wait_for_value<T>(&self, mut find: impl FnMut(&WriteBuffer) -> Option<T>) -> T {
        loop {
            let buffer_changed = self.buffer_changed.notified();
            if let Some(value) = self.read(&mut find) {
                return value;
            }
            buffer_changed.await;
        }
    }

    /// Waits until `condition` is true.
    pub fn wait_until(&self, condition: impl Fn(&WriteBuffer) -> bool) -> impl Future<Output = ()> {
        self.wait_for_value(move |buffer| condition(buffer).then_some(()))
    }

    /// Returns the stored version and a receiver for all later ones, with no gap between them.
    pub fn subscribe(&self) -> (Arc<Snapshot>, broadcast::Receiver<SnapshotLease>) {
        self.read(|buffer| (buffer.snapshot().clone(), self.version_sender.subscribe()))
    }

    /// Queues a state change that the sidecar makes by itself. It is discarded if the queue is
    /// full.
    pub fn enqueue_state_change(&self, change: StateChange) {
        let _ = self.update(|buffer| buffer.accept(Mutation::State(change), Timestamp::now()));
    }

    /// Queues a state change or a flush, and returns a handle for its result.
    pub fn submit(&self, mutation: Mutation) -> Result<PendingWrite<'_>, AcceptError> {
        self.submit_if(mutation, |_| Ok(()))
    }

    /// Like [`Self::submit`], but first runs `check_precondition` under the same lock.
    pub fn submit_if<E: From<AcceptError>>(
        &self,
        mutation: Mutation,
        check_precondition: impl FnOnce(&WriteBuffer) -> Result<(), E>,
    ) -> Result<PendingWrite<'_>, E> {
        self.update(|buffer| {
            check_precondition(buffer)?;
            let sequence = buffer.accept_awaited(mutation, Timestamp::now())?;
            let (sender, receiver) = oneshot::channel();
            self.waiters.lock().insert(sequence, sender);
            Ok(PendingWrite {
                store: self,
                sequence,
                receiver,
            })
        })
    }

    /// Makes the server Ready when its stored reservation expires, even one from before a restart.
    pub async fn expire_reservations(self: Arc<Self>) {
        loop {
            let deadline = self
                .wait_for_value(|buffer| buffer.stored().reserved_until())
                .await;
            let is_superseded =
                |buffer: &WriteBuffer| buffer.stored().reserved_until() != Some(deadline);
            let remaining = Timestamp::now().duration_until(deadline);
            let remaining = Duration::try_from(remaining).unwrap_or_default();
            if timeout(remaining, self.wait_until(is_superseded))
                .await
                .is_err()
            {
                self.enqueue_state_change(StateChange::Expire(deadline));
                self.wait_until(is_superseded).await;
            }
        }
    }
}

/// A submitted mutation. Dropping this handle stops the wait, but not the write.
///
/// The drop locks the buffer, so it must not happen inside [`Store::read`] or [`Store::update`].
pub struct PendingWrite<'a> {
    store: &'a Store,
    sequence: u64,
    receiver: oneshot::Receiver<WriteResult>,
}

impl PendingWrite<'_> {
    /// Waits until the mutation is stored or dropped.
    pub async fn wait_for_result(mut self) -> WriteResult {
        let result = (&mut self.receiver).await;
        result.expect("a sender is removed only to send, or when this handle is dropped")
    }
}

impl Drop for PendingWrite<'_> {
    fn drop(&mut self) {
        let mut buffer = self.store.buffer.lock();
        buffer.cancel_wait(self.sequence);
        self.store.waiters.lock().remove(&self.sequence);
    }
}
