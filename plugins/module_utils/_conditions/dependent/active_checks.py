"""The active checks for the `http` and `log` options. No message contains a response body or a log line."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import NamedTuple, Protocol

from ..._common.formatting import format_count
from ..._common.probes import HttpProbe, HttpRequestSpec, LogMatchProbe
from ..._common.unstructured import KubeObject, get_dicts, get_int, get_string
from ..model.context import EvaluationContext, map_collecting_errors
from ..model.evaluation import DependentCheck
from ..model.status import READY, PodSummary, ResourceStatus, get_worst_status, make_failed, make_pending, make_ready
from .pod_uptime import summarize_pod
from .workload_pods import Workload

# The first argument is the pod's namespace.
PodCheck = Callable[[str, PodSummary, EvaluationContext], ResourceStatus]


class ActiveCheck(Protocol):
    """The parsed value of an option such as `http`. It must be a NamedTuple, so that it can be serialized."""

    def build_check(self, obj: KubeObject) -> DependentCheck: ...


def _check_current_pods(
    check_pod: PodCheck, namespace: str, workload: Workload, context: EvaluationContext
) -> ResourceStatus:
    pods = sorted(
        (pod for pod in workload.list_current_pods(context) if not pod.is_terminated), key=lambda pod: pod.name
    )
    statuses = map_collecting_errors(lambda pod: check_pod(namespace, pod, context), pods)
    worst = get_worst_status(statuses)
    if not worst:
        return make_pending("NoPods", "the workload has no pod to check")
    if worst.state is READY:
        return worst
    blocking = tuple(pod._replace(status=status) for pod, status in zip(pods, statuses) if status.state is not READY)
    message = f"{len(blocking)} of {format_count(len(pods), 'pod')}: {worst.message}"
    return worst._replace(message=message, blocking_pods=blocking)


def build_pod_check(description: str, check_pod: PodCheck, obj: KubeObject) -> DependentCheck:
    """Return a check that applies `check_pod` to the pod `obj`, or to each current pod of the workload `obj`."""
    namespace = get_string(obj, "metadata.namespace")
    if obj["kind"] == "Pod":
        return DependentCheck(description, partial(check_pod, namespace, summarize_pod(obj)), is_optional=False)
    run = partial(_check_current_pods, check_pod, namespace, Workload.from_object(obj))
    return DependentCheck(description, run, is_optional=False)


class HttpCheck(NamedTuple):
    """The parsed `http` option."""

    request: HttpRequestSpec
    # A port name or number. Empty selects the only port.
    port: str = ""

    def build_check(self, obj: KubeObject) -> DependentCheck:
        description = "send the http request"
        if obj["kind"] != "Service":
            return build_pod_check(description, self._check_pod, obj)
        ports = tuple((get_string(port, "name"), get_int(port, "port")) for port in get_dicts(obj, "spec.ports"))
        namespace, name = get_string(obj, "metadata.namespace"), get_string(obj, "metadata.name")
        run = partial(self._check_backend, "services", namespace, name, ports)
        return DependentCheck(description, run, is_optional=False)

    def _check_pod(self, namespace: str, pod: PodSummary, context: EvaluationContext) -> ResourceStatus:
        return self._check_backend("pods", namespace, pod.name, pod.ports, context)

    def _check_backend(
        self, plural: str, namespace: str, name: str, ports: tuple[tuple[str, int], ...], context: EvaluationContext
    ) -> ResourceStatus:
        matching_ports = {number for port_name, number in ports if self.port in ("", port_name, str(number))}
        # A container need not declare the ports that it listens on.
        if plural == "pods" and self.port.isdecimal():
            matching_ports = {int(self.port)}
        if len(matching_ports) != 1:
            declared = ", ".join(f"{number} ({label})" if label else str(number) for label, number in ports) or "none"
            if self.port:
                return make_pending("NoPort", f"has no port {self.port}; declared ports: {declared}")
            return make_failed("NoPort", f"http needs a port; declared ports: {declared}")
        result = context.get_probe_result(HttpProbe(plural, namespace, name, matching_ports.pop(), self.request))
        # The query string may contain a token.
        request_line = f"GET {self.request.path.partition('?')[0]}"
        if result.succeeded:
            return make_ready("Answers", f"{request_line} returned {result.value}")
        return make_pending("NoHttpAnswer", f"{request_line} {result.error}")


class LogCheck(NamedTuple):
    """The parsed `log` option."""

    pattern: str

    def build_check(self, obj: KubeObject) -> DependentCheck:
        return build_pod_check("read the log", self._check_pod, obj)

    def _check_pod(self, namespace: str, pod: PodSummary, context: EvaluationContext) -> ResourceStatus:
        # A match stays valid for one run of a container. A restart or a new pod needs a new probe.
        run_id = pod.uid, pod.restart_count
        probe = LogMatchProbe(namespace, pod.name, pod.main_container, self.pattern, run_id=run_id)
        result = context.get_probe_result(probe)
        subject = f'the log of container "{pod.main_container}"'
        if result.succeeded:
            return make_ready("Logged", f"{subject} matches")
        return make_pending("NotLogged", f"{subject} {result.error}")
