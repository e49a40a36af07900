//! The limits of `FairSemaphore`.

use dromos_k8s::FairSemaphore;
use futures::FutureExt;

#[test]
fn semaphore_limits_each_namespace_and_the_total() {
    let semaphore = FairSemaphore::new(1, 2);
    let try_acquire = |namespace| semaphore.acquire(namespace).now_or_never();
    let first = try_acquire("a");
    assert!(first.is_some() && try_acquire("a").is_none());
    let second = try_acquire("b");
    assert!(second.is_some() && try_acquire("c").is_none());
    drop(first);
    assert!(try_acquire("c").is_some());
}
