"""Whether the scheduler or the controller manager runs. Its Lease in kube-system can be a leftover."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping
from typing import NamedTuple, TypeVar

from ..._common.index_queries import IndexQuery, IndexSpec
from ..._common.resource_types import KindName, ObjectKey
from ..._common.unstructured import KubeObject, get_string, get_strings
from ..builtin.control_plane import get_component_status
from ..builtin.pods import get_main_container, get_pod_status
from ..model.context import EvaluationContext, NotSyncedError
from ..model.status import READY, PendingOn, ResourceStatus, make_pending, make_ready, make_ready_with_note
from .leases import LEADER_COMPONENTS, check_leader_lease, is_takeover_possible

Value = TypeVar("Value")

_NAMESPACE = "kube-system"
# On OpenShift, only the bootstrap scheduler uses kube-system. The controller manager's Lease stays there.
_OPENSHIFT_NAMESPACES = {"kube-scheduler": "openshift-kube-scheduler"}
# The values that Go's strconv.ParseBool reads as false, in lower case.
_DISABLING_FLAGS = {f"--leader-elect={value}" for value in ("false", "f", "0")}
_LEFTOVER = "its Lease in kube-system is a leftover"


class _StaticPod(NamedTuple):
    is_ready: bool
    # None if a configuration file decides.
    uses_leader_election: bool | None


def _index_static_pod(pod: KubeObject) -> tuple[Hashable, _StaticPod] | None:
    # The kubelet appends its node's name to the name of a mirror pod.
    component = get_string(pod, "metadata.name").removesuffix(f"-{get_string(pod, 'spec.nodeName')}")
    if component not in LEADER_COMPONENTS:
        return None
    container = get_main_container(pod)
    # An argument can be a whole shell command.
    words = " ".join([*get_strings(container, "command"), *get_strings(container, "args")]).lower().split()
    flags = [word for word in words if word.partition("=")[0] == "--leader-elect"]
    has_config_file = any(word.partition("=")[0] == "--config" for word in words)
    default = None if has_config_file else True
    uses_leader_election = flags[-1] not in _DISABLING_FLAGS if flags else default
    return component, _StaticPod(get_pod_status(pod).state is READY, uses_leader_election)


def _index_component_status(obj: KubeObject) -> tuple[Hashable, bool]:
    return f"kube-{get_string(obj, 'metadata.name')}", get_component_status(obj).state is READY


_STATIC_POD_INDEX = IndexSpec(KindName("Pod"), _index_static_pod)
_COMPONENT_STATUS_INDEX = IndexSpec(KindName("ComponentStatus"), _index_component_status)


def _read_if_permitted(read_value: Callable[[], Value]) -> Value | None:
    try:
        return read_value()
    except NotSyncedError as error:
        if error.is_forbidden:
            return None
        raise


def _list_if_permitted(query: IndexQuery[Value], context: EvaluationContext) -> Mapping[ObjectKey, Value]:
    return _read_if_permitted(lambda: context.list_objects(query)) or {}


def _check_without_election(component: str, status: ResourceStatus, context: EvaluationContext) -> ResourceStatus:
    """Return ready if `component` runs without leader election, and otherwise `status`, which is that of its Lease."""
    pods = _list_if_permitted(IndexQuery(_STATIC_POD_INDEX, _NAMESPACE, component), context).values()
    if any(pod.is_ready and pod.uses_leader_election is False for pod in pods):
        return make_ready_with_note("NoLeaderElection", f"runs with --leader-elect=false; {_LEFTOVER}")
    if any(pod.uses_leader_election for pod in pods):
        return status
    if pods and all(pod.uses_leader_election is False for pod in pods):
        return make_pending("NotReady", "is not running: its static pod is not ready")
    # For a ComponentStatus, the API server requests /healthz from the component's default port on its own host.
    if not any(_list_if_permitted(IndexQuery(_COMPONENT_STATUS_INDEX, "", component), context).values()):
        return status
    if is_takeover_possible(component, _NAMESPACE, context):
        return status._replace(pending_on=PendingOn.TIMER)
    message = f"its ComponentStatus is Healthy, so leader election is assumed to be off and {_LEFTOVER}"
    return make_ready_with_note("NoLeaderElection", message)


def _check_openshift_lease(component: str, context: EvaluationContext) -> ResourceStatus | None:
    namespace = _OPENSHIFT_NAMESPACES.get(component)
    return _read_if_permitted(lambda: check_leader_lease(component, namespace, context)) if namespace else None


def check_leader(component: str, context: EvaluationContext) -> ResourceStatus:
    """Return whether an instance of `component` runs. If it renews its Lease in kube-system, nothing else is read."""
    status = check_leader_lease(component, _NAMESPACE, context)
    if status and status.state is READY:
        return status
    if openshift_status := _check_openshift_lease(component, context):
        return openshift_status
    if not status:
        return make_ready("NoLease", "has no leader-election Lease to check")
    try:
        return _check_without_election(component, status, context)
    except NotSyncedError as error:
        return status._replace(pending_on=PendingOn.RESPONSE) if error.is_request_pending else status
