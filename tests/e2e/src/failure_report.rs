//! Prints a failed test's objects, the system's logs and the panic message.

use std::cell::RefCell;
use std::panic;
use std::sync::Once;

use crate::{Cluster, SYSTEM_NAMESPACE};

thread_local! {
    static LAST_PANIC_MESSAGE: RefCell<String> = const { RefCell::new(String::new()) };
}

/// Installs a hook that records each thread's last panic message for [`print_report`].
pub fn install_panic_hook() {
    static HOOK_INSTALLED: Once = Once::new();
    HOOK_INSTALLED.call_once(|| {
        let previous_hook = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            LAST_PANIC_MESSAGE.set(info.to_string());
            previous_hook(info);
        }));
    });
}

/// Prints the report for `namespace`. The panic message is last, since a truncated log keeps its
/// end.
pub fn print_report(cluster: &Cluster, namespace: &str) {
    let kinds = "fleets,gameserversets,gameservers,pods,events";
    let get_args = ["get", "-n", namespace, kinds];
    let logs_args = [
        "logs",
        "-n",
        SYSTEM_NAMESPACE,
        "-l",
        "agones.dev/role",
        "--prefix",
        "--tail=15",
    ];
    for args in [&get_args[..], &logs_args] {
        let mut kubectl = cluster.build_command("kubectl");
        if let Ok(output) = kubectl.args(args).as_std_mut().output() {
            eprintln!("{}", String::from_utf8_lossy(&output.stdout));
        }
    }
    LAST_PANIC_MESSAGE.with_borrow(|message| eprintln!("The test {message}"));
}
