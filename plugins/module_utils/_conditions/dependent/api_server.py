"""Checks of the API server and of the control plane's static pods."""

from __future__ import annotations

from collections.abc import Callable

from ..._common.formatting import format_count, format_truncated_list
from ..._common.index_queries import IndexQuery, IndexSpec
from ..._common.probes import AnonymousApiProbe, ApiHealthProbe, ProbeResult, ServerInfo
from ..._common.resource_types import KindName, ObjectKey
from ..builtin.nodes import has_role
from ..model.context import EvaluationContext, NotSyncedError
from ..model.status import PodSummary, ResourceStatus, make_pending, make_ready
from ..model.versions import VersionConstraint
from .workload_pods import POD_INDEX, find_blocking_pods, make_pending_on_pods

_STATIC_PODS = IndexQuery(POD_INDEX, "kube-system", ("Node", ""))
_STATIC_COMPONENTS = ("kube-apiserver", "kube-controller-manager", "kube-scheduler")
_CONTROL_PLANE_NODES = IndexQuery(
    IndexSpec(
        KindName("Node"), lambda node: ("", True) if has_role(node, "control-plane") else None, metadata_only=True
    ),
    "",
    "",
    label_selector="node-role.kubernetes.io/control-plane",
)


def _get_server_result(
    probe: ApiHealthProbe | AnonymousApiProbe, context: EvaluationContext
) -> ProbeResult[ServerInfo]:
    """While the request is pending, the error names the probe's own host and not the configured server."""
    try:
        return context.get_probe_result(probe)
    except NotSyncedError as error:
        if probe.host and error.is_request_pending:
            raise NotSyncedError.from_pending_request(probe.host) from None
        raise


def check_api_health(constraint: VersionConstraint | None, host: str, context: EvaluationContext) -> ResourceStatus:
    """Check /readyz, the credentials and the version. An empty `host` is the configured server."""
    result = _get_server_result(ApiHealthProbe(host), context)
    if not result.succeeded:
        return make_pending("NotReady", result.error)
    address, version = result.value
    if constraint and (mismatch := constraint.describe_mismatch(version)):
        return make_pending("OtherVersion", f"the server version is {mismatch}")
    message = f"runs {version}" if host else f"{address} runs {version}"
    return make_ready("Serving", message)._replace(server_version=version)


def check_api_reachable(host: str, context: EvaluationContext) -> ResourceStatus:
    """Check only that an API server responds, for `authenticate: false`."""
    result = _get_server_result(AnonymousApiProbe(host), context)
    if not result.succeeded:
        return make_pending("NotAServer", result.error)
    address, version = result.value
    return make_ready("Answers", "responds" if host else f"{address} responds")._replace(server_version=version)


def _build_node_key(name: str) -> ObjectKey:
    return ObjectKey("", "Node", "", name)


def check_missing_static_pods(
    is_ignored: Callable[[ObjectKey], bool], context: EvaluationContext
) -> ResourceStatus | None:
    """Block if a control-plane node lacks the static pod of a component that another node runs as a static pod."""
    try:
        pods = context.list_objects(_STATIC_PODS).values()
    except NotSyncedError:
        # check_static_pods reports this error.
        return None
    # The kubelet appends its node's name to the name of a mirror pod.
    components = [name for name in _STATIC_COMPONENTS if any(pod.name == f"{name}-{pod.node}" for pod in pods)]
    if not components:
        return None
    node_names = sorted(key.name for key in context.list_objects(_CONTROL_PLANE_NODES) if not is_ignored(key))
    pod_names = {pod.name for pod in pods}
    missing = [
        f"{node_name} has no {component} pod"
        for node_name in node_names
        for component in components
        if (pod_name := f"{component}-{node_name}") not in pod_names
        and not is_ignored(ObjectKey("", "Pod", "kube-system", pod_name))
    ]
    if not missing:
        return None
    return make_pending("StaticPodMissing", f"{format_truncated_list(missing)}, unlike other control-plane nodes")


def list_static_pods(is_ignored: Callable[[ObjectKey], bool], context: EvaluationContext) -> list[PodSummary]:
    all_pods = context.list_objects(_STATIC_PODS)
    return [pod for key, pod in all_pods.items() if not (is_ignored(key) or is_ignored(_build_node_key(pod.node)))]


def check_static_pods(
    is_ignored: Callable[[ObjectKey], bool], context: EvaluationContext, *, min_uptime: float
) -> ResourceStatus:
    pods = list_static_pods(is_ignored, context)
    blocking_pods = find_blocking_pods(pods, context, min_uptime=min_uptime)
    if not blocking_pods:
        return make_ready("Ready", f"{format_count(len(pods), 'pod')} ready" if pods else "there are none")
    names = format_truncated_list(pod.name for pod in blocking_pods)
    return make_pending_on_pods("NotReady", f"{len(blocking_pods)} of {len(pods)} not ready: {names}", blocking_pods)
