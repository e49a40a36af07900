//! A semaphore that is shared fairly between namespaces.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// Permits for work that always ends. A namespace queues for at most its own limit of the shared
/// permits, so a backlog in one namespace delays another by one round at most.
pub struct FairSemaphore {
    namespace_limit: usize,
    namespaces: Mutex<HashMap<Arc<str>, Weak<Semaphore>>>,
    shared: Arc<Semaphore>,
}

/// Released on drop.
pub struct FairPermit {
    _shared: OwnedSemaphorePermit,
    _namespace: OwnedSemaphorePermit,
}

impl FairSemaphore {
    /// `namespace_limit` and `total_limit` are numbers of permits.
    pub fn new(namespace_limit: usize, total_limit: usize) -> Self {
        Self {
            namespace_limit,
            namespaces: Mutex::default(),
            shared: Arc::new(Semaphore::new(total_limit)),
        }
    }

    /// Waits for a permit on behalf of `namespace`.
    pub async fn acquire(&self, namespace: &str) -> FairPermit {
        let namespace_permit = self
            .get_semaphore(namespace)
            .acquire_owned()
            .await
            .expect("the semaphore is never closed");
        let shared_permit = self
            .shared
            .clone()
            .acquire_owned()
            .await
            .expect("the semaphore is never closed");
        FairPermit {
            _shared: shared_permit,
            _namespace: namespace_permit,
        }
    }

    fn get_semaphore(&self, namespace: &str) -> Arc<Semaphore> {
        let mut namespaces = self.namespaces.lock();
        if let Some(semaphore) = namespaces.get(namespace).and_then(Weak::upgrade) {
            return semaphore;
        }
        namespaces.retain(|_, semaphore| semaphore.strong_count() > 0);
        let semaphore = Arc::new(Semaphore::new(self.namespace_limit));
        namespaces.insert(namespace.into(), Arc::downgrade(&semaphore));
        semaphore
    }
}
