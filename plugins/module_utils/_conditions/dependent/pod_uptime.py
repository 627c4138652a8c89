"""Pod summaries, and the check that a Ready pod's containers have run long enough to rule out a crash loop."""

from __future__ import annotations

import math

from ..._common.unstructured import (
    KubeObject,
    get_dict,
    get_dicts,
    get_field,
    get_int,
    get_label,
    get_string,
    get_timestamp,
)
from ..builtin import pods
from ..builtin.hints import get_diagnostic_hints
from ..model.context import EvaluationContext
from ..model.details import ContainerCrash, ContainerRun
from ..model.status import PENDING, READY, PendingOn, PodProblem, PodSummary, ResourceStatus
from ..readiness import get_deletion_status

# The longest uptime that is required to rule out a crash loop. A first run that lasted longer was not part of one.
_MAX_CRASH_LOOP_RUN_SECONDS = 60
# After a run of this length, the kubelet resets the container's restart back-off, however often it restarted before.
_BACK_OFF_RESET_SECONDS = 600
# Timestamps are truncated to whole seconds, and a kubelet takes about a second to report an exit.
_EXIT_REPORT_MARGIN_SECONDS = 2


def _get_crash(container_status: KubeObject) -> ContainerCrash | None:
    is_previous = not get_field(container_status, "state.terminated")
    state_field = "lastState" if is_previous else "state"
    terminated = get_dict(container_status, f"{state_field}.terminated")
    if not terminated or pods.is_terminated_by_reboot(container_status, state_field):
        return None
    restart_count = get_int(container_status, "restartCount")
    is_restarting = restart_count > 0 and "running" not in get_dict(container_status, "state")
    if not (terminated.get("exitCode") or is_previous or is_restarting):
        return None
    # During the back-off, restartCount does not yet include the run that has just exited.
    is_backing_off = bool(is_previous and get_field(container_status, "state.waiting"))
    return ContainerCrash(
        container=get_string(container_status, "name"),
        exit_description=pods.describe_exit(container_status, state_field),
        run_seconds=pods.get_run_seconds(container_status, state_field),
        restart_count=restart_count + is_backing_off,
        termination_message=get_string(terminated, "message"),
        is_previous=is_previous,
    )


def _get_previous_run_seconds(container_status: KubeObject) -> float | None:
    """Return None if the container has no previous run, or if a node reboot ended it."""
    if not container_status.get("lastState") or pods.is_terminated_by_reboot(container_status, "lastState"):
        return None
    return pods.get_run_seconds(container_status, "lastState")


def _is_after_long_run(container_status: KubeObject) -> bool:
    is_first_restart = get_int(container_status, "restartCount") <= 1
    threshold = _MAX_CRASH_LOOP_RUN_SECONDS if is_first_restart else _BACK_OFF_RESET_SECONDS
    return (_get_previous_run_seconds(container_status) or 0) > threshold


def _get_crash_loop_seconds(container_status: KubeObject, start_time: float) -> float:
    """Return the uptime that the run begun at `start_time` needs to rule out a crash loop."""
    previous_run_seconds = _get_previous_run_seconds(container_status)
    if previous_run_seconds is None or _is_after_long_run(container_status):
        return 0
    if previous_run_seconds <= _MAX_CRASH_LOOP_RUN_SECONDS:
        return previous_run_seconds + _EXIT_REPORT_MARGIN_SECONDS
    exit_time = get_timestamp(container_status, "lastState.terminated.finishedAt") or 0
    return exit_time + _MAX_CRASH_LOOP_RUN_SECONDS - start_time


def _get_node_clock_lag(pod: KubeObject) -> float:
    """If status.startTime precedes creationTimestamp, the node's clock is behind by at least the difference."""
    creation_time, start_time = get_timestamp(pod, "metadata.creationTimestamp"), get_timestamp(pod, "status.startTime")
    return max(creation_time - start_time, 0) if creation_time and start_time else 0


def get_container_runs(pod: KubeObject) -> tuple[ContainerRun, ...]:
    """Return the running containers of `pod` that have no readiness probe or have restarted."""
    runs = []
    for container_status in pods.get_container_statuses(pod):
        start_time = get_timestamp(container_status, "state.running.startedAt")
        if not start_time:
            continue
        name = get_string(container_status, "name")
        crash_loop_seconds = _get_crash_loop_seconds(container_status, start_time)
        specs = get_dicts(pod, "spec.containers") + get_dicts(pod, "spec.initContainers")
        has_probe = any(spec.get("name") == name and spec.get("readinessProbe") for spec in specs)
        is_after_long_run = _is_after_long_run(container_status)
        if crash_loop_seconds > 0 or is_after_long_run or not has_probe:
            restart_count = get_int(container_status, "restartCount")
            corrected_start_time = start_time + _get_node_clock_lag(pod)
            runs.append(
                ContainerRun(
                    name, restart_count, corrected_start_time, has_probe, crash_loop_seconds, is_after_long_run
                )
            )
    return tuple(runs)


def summarize_pod(pod: KubeObject) -> PodSummary:
    deletion_status = get_deletion_status(pod)
    status, container_statuses = deletion_status or pods.get_pod_status(pod), pods.get_container_statuses(pod)
    is_ready = status.state is READY
    runs = get_container_runs(pod) if is_ready else ()
    restarted_names = {run.container for run in runs if run.crash_loop_seconds > 0}
    crashes = (
        _get_crash(container)
        for container in container_statuses
        if get_string(container, "name") in restarted_names or not (is_ready or container.get("ready"))
    )
    crash = next(filter(None, crashes), None)
    ports = (port for container in get_dicts(pod, "spec.containers") for port in get_dicts(container, "ports"))
    return PodSummary(
        name=get_string(pod, "metadata.name"),
        uid=get_string(pod, "metadata.uid"),
        node=get_string(pod, "spec.nodeName"),
        status=status,
        runs=runs,
        template_hash=get_label(pod, "pod-template-hash"),
        is_terminating=bool(deletion_status),
        is_terminated=pods.is_terminated(pod),
        main_container=get_string(pods.get_main_container(pod), "name"),
        restart_count=sum(get_int(container, "restartCount") for container in container_statuses),
        ports=tuple((get_string(port, "name"), get_int(port, "containerPort")) for port in ports),
        lineage=pods.get_lineage(pod),
        crash=crash,
        hints=get_diagnostic_hints(pod) if crash or not is_ready else None,
    )


def _get_remaining_uptime(pod: PodSummary, run: ContainerRun, required: float, context: EvaluationContext) -> float:
    """Return the seconds until `run` has been up for `required` seconds."""
    # startedAt is truncated, so the real start may be up to a second later.
    remaining = run.start_time + 1 + required - context.server_time
    if remaining <= 0:
        return remaining
    # If the node's clock is ahead, the time for which this wait has seen the run bounds the delay.
    first_seen = context.track_value((pod.uid, run.container), (run.restart_count, run.start_time)).first_seen
    return min(remaining, first_seen + required - context.now)


def check_uptime(pod: PodSummary, context: EvaluationContext, *, min_uptime: float) -> ResourceStatus | None:
    """Return why the Ready `pod` must run for longer, or None. A `min_uptime` of 0 disables the check."""
    for run in pod.runs if min_uptime else ():
        required = max(run.crash_loop_seconds, 0 if run.has_probe and not run.is_after_long_run else min_uptime)
        remaining = _get_remaining_uptime(pod, run, required, context)
        if remaining <= 0:
            continue
        end_time = context.now + remaining
        context.requeue_at(end_time)
        if run.crash_loop_seconds >= required and pod.crash:
            message = f"{pod.crash}; it must run for {math.ceil(required)}s to rule out a crash loop"
            return ResourceStatus(
                PENDING, "Restarted", message, pod_problem=PodProblem.RECOVERING, uptime_end_time=end_time
            )
        cause = "has restarted" if run.is_after_long_run else "has no readiness probe"
        message = f'container "{run.container}" {cause}, and has not run for {required:g}s yet'
        pod_problem = PodProblem.RECOVERING if pod.crash else None
        return ResourceStatus(
            PENDING,
            "JustStarted",
            message,
            pending_on=PendingOn.TIMER,
            pod_problem=pod_problem,
            uptime_end_time=end_time,
        )
    return None


def check_selected_pod(pod: PodSummary, context: EvaluationContext, *, min_uptime: float) -> ResourceStatus | None:
    """Like check_uptime, for a pod that the task selects directly: the pod is its own blocking pod."""
    status = check_uptime(pod, context, min_uptime=min_uptime)
    return status and status._replace(blocking_pods=(pod._replace(status=status),))
