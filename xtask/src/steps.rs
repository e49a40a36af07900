//! Runs the steps of a task, and combines their results.

use std::thread;
use std::time::Instant;

use anyhow::{Context, Result, ensure};

/// Prints `name` before `step` runs, and its result and duration afterwards.
pub fn run_step<T>(name: &str, step: impl FnOnce() -> Result<T>) -> Result<T> {
    eprintln!("==> {name}");
    let started_at = Instant::now();
    let result = step().with_context(|| name.to_owned());
    let status = if result.is_ok() { "done" } else { "FAILED" };
    let elapsed_seconds = started_at.elapsed().as_secs();
    eprintln!("==> {name}: {status} after {elapsed_seconds} s");
    result
}

/// Runs `first` on this thread and `second` on a new one.
pub fn run_in_parallel<A, B: Send>(
    first: impl FnOnce() -> A,
    second: impl FnOnce() -> B + Send,
) -> (A, B) {
    thread::scope(|scope| {
        let second_thread = scope.spawn(second);
        let first_result = first();
        let second_result = second_thread.join().expect("a step panicked");
        (first_result, second_result)
    })
}

/// Fails with the messages of all errors in `results`, so that one run reports them all.
pub fn collect_errors(results: impl IntoIterator<Item = Result<()>>) -> Result<()> {
    let messages: Vec<_> = results
        .into_iter()
        .filter_map(Result::err)
        .map(|error| format!("{error:#}"))
        .collect();
    ensure!(messages.is_empty(), "{}", messages.join("\n"));
    Ok(())
}
