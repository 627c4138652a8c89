"""What the status of a probe pod shows: that it runs, its report, or why it has not started."""

from __future__ import annotations

import re
from typing import NamedTuple

from ..._common.formatting import sanitize_text
from ..._common.index_queries import IndexSpec
from ..._common.resource_types import KindName
from ..._common.unstructured import KubeObject, get_dict, get_dicts, get_field, get_int, get_label, get_string
from .manifests import CONTAINER_NAME, RUN_LABEL
from .settings import CheckResult, make_failure, make_skipped

IMAGE_UNUSABLE, POD_FAILED = "ImageUnusable", "PodFailed"

_MAX_DETAIL_LENGTH = 300
_IMAGE_PULL_REASONS = "ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName", "RegistryUnavailable"
_NORMAL_WAITING_REASONS = "", "ContainerCreating", "PodInitializing"
# The runtime's error if the image has no shell, or is for another architecture.
_SHELL_ERROR = re.compile(r'"sh": executable file not found|exec format error')
# Text that differs between pods with the same fault, or that says nothing about it.
_RUNTIME_NOISE = re.compile(r'rpc error: code = \w+ desc = | \\?"[0-9a-f]{64}\\?"')


class ProbePod(NamedTuple):
    name: str
    addresses: tuple[str, ...] = ()
    is_running: bool = False
    # The pod will not run again.
    has_ended: bool = False
    # The termination message, if the container exited with code 0.
    output: str | None = None
    # Why the pod has ended otherwise, or cannot start.
    problem: CheckResult | None = None


class PodWarning(NamedTuple):
    timestamp: str
    message: str


def format_detail(text: str) -> str:
    """Return the text of another program on one line, short enough to leave room for a hint in the same message."""
    return sanitize_text(_RUNTIME_NOISE.sub("", text), max_length=_MAX_DETAIL_LENGTH)


def _describe_state(state: KubeObject) -> str:
    return format_detail(": ".join(filter(None, (get_string(state, "reason"), get_string(state, "message")))))


def _make_image_result(image: str, problem: str) -> CheckResult:
    hint = "set image to a BusyBox image that the nodes have or can pull"
    return make_skipped(IMAGE_UNUSABLE, f"the image {image} {problem}", hint)


def _find_end_cause(pod: KubeObject, terminated: KubeObject, image: str) -> CheckResult:
    status = get_dict(pod, "status")
    if get_string(status, "reason").startswith("OutOf"):
        cause = f"the node is full: {get_string(status, 'reason')}"
        return make_skipped("NodeFull", cause, "make room for two pods, or add the node to ignore")
    if get_string(status, "reason") or not terminated:
        return make_failure(POD_FAILED, f"the pod failed: {_describe_state(status) or 'no reason is given'}")
    message = get_string(terminated, "message")
    if match := re.fullmatch(r"missing (\w+)\s*", message):
        return _make_image_result(image, f"lacks {match[1]}")
    if _SHELL_ERROR.search(message):
        return _make_image_result(image, "lacks a shell that runs on this node")
    exit_code = get_int(terminated, "exitCode")
    return make_failure(POD_FAILED, f"the pod failed: {_describe_state(terminated)} (exit code {exit_code})")


def _find_container(pod: KubeObject, path: str) -> KubeObject:
    """Admission may have added other containers."""
    return next((container for container in get_dicts(pod, path) if container.get("name") == CONTAINER_NAME), {})


def summarize_pod(pod: KubeObject) -> ProbePod:
    addresses = tuple(filter(None, (get_string(entry, "ip") for entry in get_dicts(pod, "status.podIPs"))))
    summary = ProbePod(get_string(pod, "metadata.name"), addresses)
    image = get_string(_find_container(pod, "spec.containers"), "image")
    state = get_dict(_find_container(pod, "status.containerStatuses"), "state")
    terminated, waiting = get_dict(state, "terminated"), get_dict(state, "waiting")
    if get_field(terminated, "exitCode") == 0:
        return summary._replace(has_ended=True, output=get_string(terminated, "message"))
    if terminated or get_string(pod, "status.phase") == "Failed":
        return summary._replace(has_ended=True, problem=_find_end_cause(pod, terminated, image))
    if get_field(pod, "metadata.deletionTimestamp"):
        return summary._replace(has_ended=True)
    if get_string(waiting, "reason") in _IMAGE_PULL_REASONS:
        detail = format_detail(get_string(waiting, "message") or get_string(waiting, "reason"))
        return summary._replace(problem=_make_image_result(image, f"cannot be pulled: {detail}"))
    if get_string(waiting, "reason") not in _NORMAL_WAITING_REASONS:
        return summary._replace(problem=make_start_failure(_describe_state(waiting)))
    return summary._replace(is_running="running" in state and bool(addresses))


def make_start_failure(detail: str) -> CheckResult:
    return make_failure("PodNotStarted", f"the pod has not started: {detail}")


def _index_warning(event: KubeObject) -> tuple[str, PodWarning]:
    timestamp = get_string(event, "lastTimestamp") or get_string(event, "metadata.creationTimestamp")
    return get_string(event, "involvedObject.name"), PodWarning(timestamp, _describe_state(event))


# By run ID.
PROBE_POD_INDEX = IndexSpec(KindName("Pod"), lambda pod: (get_label(pod, RUN_LABEL), summarize_pod(pod)))
# By pod name.
POD_WARNING_INDEX = IndexSpec(
    KindName("Event"), _index_warning, field_selector="type=Warning,involvedObject.kind=Pod", skip_confirmation=True
)
