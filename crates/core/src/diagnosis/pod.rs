//! Finds why a Pod does not run its game.

use dromos_api::{Kind, names};

use super::context::ServerContext;
use super::pod_details::{ContainerExit, ContainerStatus, PodDetails};
use super::report::Cause;

const CREATE_MISSING_OBJECT: &str = "Create what it names, or correct the template.";

/// The scheduler reports why a Pod is unschedulable only as text.
struct SchedulingFailure {
    message_fragment: &'static str,
    summary: &'static str,
    remediation: &'static str,
}

/// The first entry that matches applies.
const SCHEDULING_FAILURES: [SchedulingFailure; 5] = [
    SchedulingFailure {
        message_fragment: "Insufficient",
        summary: "No node has room for the Pod.",
        remediation: "Add nodes, or ask for less in the container's resources.requests.",
    },
    SchedulingFailure {
        message_fragment: "Too many pods",
        summary: "Every node runs as many Pods as it may.",
        remediation: "Add nodes.",
    },
    SchedulingFailure {
        message_fragment: "free ports",
        summary: "The Pod's host port is taken on every node.",
        remediation: "Add nodes, free the port, or widen the port range.",
    },
    SchedulingFailure {
        message_fragment: "affinity",
        summary: "No node meets the Pod's nodeSelector or affinity.",
        remediation: "Compare them with `kubectl get nodes --show-labels`.",
    },
    SchedulingFailure {
        message_fragment: "taint",
        summary: "Every node has a taint that the Pod does not tolerate.",
        remediation: "Add nodes for games, or a toleration.",
    },
];

/// Diagnoses the Pod of a server that has not reached Ready yet.
pub fn diagnose_pending_pod(context: &ServerContext, pod: &PodDetails) -> Cause {
    if pod.spec.node_name.is_none() {
        return diagnose_unscheduled_pod(pod);
    }
    let game_name = context.server.container.as_str();
    for container in pod.iter_containers() {
        if let Some(cause) = diagnose_container(container, game_name) {
            return cause;
        }
    }
    if pod
        .find_container(game_name)
        .is_some_and(ContainerStatus::is_running)
    {
        return Cause::new("The game runs, but has not called Ready.")
            .with_remediation("It must connect to the SDK and call Ready once it has loaded.")
            .with_current_log(game_name);
    }
    for container in &pod.status.init_container_statuses {
        let name = &container.name;
        if container.is_running() && !pod.is_native_sidecar(name) {
            return Cause::new(format!(
                "The game waits for the init container {name} to finish."
            ))
            .with_current_log(name);
        }
    }
    let Some(warning) = context.find_last_warning(Kind::POD) else {
        return Cause::new("The node is starting the Pod, and may be pulling its images.");
    };
    let cause = match warning.reason.as_str() {
        "FailedMount" | "FailedAttachVolume" => {
            Cause::new("A volume cannot be mounted.").with_remediation(CREATE_MISSING_OBJECT)
        }
        _ => Cause::new("The node has not got the Pod started."),
    };
    cause.with_detail(&warning.message)
}

/// Returns how the container `game_name` failed or exited, if it did.
pub fn diagnose_game_container(pod: &PodDetails, game_name: &str) -> Option<Cause> {
    diagnose_container(pod.find_container(game_name)?, game_name)
}

fn diagnose_unscheduled_pod(pod: &PodDetails) -> Cause {
    let mut conditions = pod.status.conditions.iter();
    let Some(condition) = conditions
        .find(|condition| condition.kind == "PodScheduled" && condition.status == "False")
    else {
        return Cause::new("The Pod waits for the scheduler to choose a node.");
    };
    // The rest of the message is about evicting other Pods, which seldom applies.
    let message = condition
        .message
        .split(" preemption:")
        .next()
        .unwrap_or_default();
    let known_failure = SCHEDULING_FAILURES
        .iter()
        .find(|failure| message.contains(failure.message_fragment));
    let cause = match known_failure {
        Some(failure) => Cause::new(failure.summary).with_remediation(failure.remediation),
        None => Cause::new("No node can take the Pod."),
    };
    cause.with_detail(message)
}

/// Returns how `container` failed, if it did. For the game, an exit with code 0 counts too.
fn diagnose_container(container: &ContainerStatus, game_name: &str) -> Option<Cause> {
    let name = container.name.as_str();
    let subject = match name {
        names::SIDECAR_CONTAINER => "The SDK sidecar".into(),
        _ if name == game_name => "The game".into(),
        _ => format!("The container {name}"),
    };
    let waiting = &container.state.waiting;
    let cause = match waiting.reason.as_str() {
        "ErrImagePull" | "ImagePullBackOff" | "ErrImageNeverPull" | "InvalidImageName" => {
            Cause::new(format!("The image {} cannot be pulled.", container.image))
                .with_detail(&waiting.message)
                .with_remediation("Check its name and tag, and the template's imagePullSecrets.")
        }
        "CreateContainerConfigError" | "CreateContainerError" | "RunContainerError" => {
            Cause::new(format!("{subject} cannot be started."))
                .with_detail(&waiting.message)
                .with_remediation(CREATE_MISSING_OBJECT)
        }
        "CrashLoopBackOff" => {
            let cause = match &container.last_state.terminated {
                Some(exit) => describe_exit(&subject, exit),
                None => Cause::new(format!("{subject} exited with an unknown code.")),
            };
            cause.with_previous_log(name)
        }
        _ => {
            let exit = container.state.terminated.as_ref()?;
            if exit.exit_code == 0 && name != game_name {
                return None;
            }
            describe_exit(&subject, exit).with_current_log(name)
        }
    };
    Some(cause)
}

fn describe_exit(subject: &str, exit: &ContainerExit) -> Cause {
    match exit.reason.as_str() {
        "OOMKilled" => Cause::new(format!("{subject} ran out of memory."))
            .with_remediation("Raise its resources.limits.memory."),
        "StartError" => Cause::new(format!("{subject} cannot be started."))
            .with_detail(&exit.message)
            .with_remediation("Check its command and its image."),
        _ => Cause::new(format!("{subject} exited with code {}.", exit.exit_code))
            .with_detail(&exit.message),
    }
}
