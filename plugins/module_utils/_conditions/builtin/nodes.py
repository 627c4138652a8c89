"""The rule for Nodes, and the checks behind the options of wait_nodes."""

from __future__ import annotations

from ..._common.unstructured import Condition, KubeObject, get_condition, get_dict, get_dicts, get_field, get_string
from ..model.status import ResourceStatus, make_pending, make_ready, make_ready_with_note
from ..model.versions import VersionConstraint

_CONTROL_PLANE_LABELS = (
    "node-role.kubernetes.io/control-plane",
    "node-role.kubernetes.io/master",
    # RKE1 and MicroK8s.
    "node-role.kubernetes.io/controlplane",
    "node.kubernetes.io/microk8s-controlplane",
)
_ROLE_LABEL_PREFIX = "node-role.kubernetes.io/"
_BUILT_IN_TAINT_PREFIXES = ("node.kubernetes.io/", "node.cloudprovider.kubernetes.io/")
# The keys of the taints that a controller or node agent removes once the node is initialized. The prefixes are those
# that the cluster autoscaler and the node readiness controller reserve for such taints.
_STARTUP_TAINT_PREFIXES = (
    "ignore-taint.cluster-autoscaler.kubernetes.io/",
    "startup-taint.cluster-autoscaler.kubernetes.io/",
    "readiness.k8s.io/",
)
_STARTUP_TAINT_SUFFIXES = ("uninitialized", "unregistered", "not-ready", "notready")
# This taint only mirrors the Ready condition, which is read directly.
_NOT_READY_TAINT = "node.kubernetes.io/not-ready"
_CORDON_TAINT = "node.kubernetes.io/unschedulable"
# A node without a network plugin has these taints.
_NO_CNI_TAINTS = (_NOT_READY_TAINT, "node.kubernetes.io/network-unavailable")
# In lower case, how the kubelet and the container runtimes describe a missing network plugin.
_NO_CNI_PHRASES = ("network not ready", "networkpluginnotready", "cni plugin", "cni config")
_READY = make_ready("Ready", "Ready is True")
_KUBELET_READY = make_ready("KubeletReady", "Ready is False only because of a missing network plugin")


def _is_startup_taint(key: str) -> bool:
    return key != _NOT_READY_TAINT and (
        key.startswith(_STARTUP_TAINT_PREFIXES) or key.lower().endswith(_STARTUP_TAINT_SUFFIXES)
    )


def _get_startup_taint(obj: KubeObject) -> str | None:
    return next(filter(_is_startup_taint, get_blocking_taint_keys(obj)), None)


def get_node_status(obj: KubeObject) -> ResourceStatus:
    ready_condition = get_condition(obj, "Ready")
    if not ready_condition.is_true:
        return make_pending(ready_condition.reason or "NotReady", str(ready_condition))
    network_unavailable = get_condition(obj, "NetworkUnavailable")
    if network_unavailable.is_true:
        return make_pending("NetworkUnavailable", str(network_unavailable))
    if taint := _get_startup_taint(obj):
        return make_pending("Tainted", f"Ready is True, but the node still has the startup taint {taint}")
    return _READY


def _lacks_only_cni(ready_condition: Condition) -> bool:
    """The kubelet reports at most one network error, and puts brackets around a list of several errors."""
    message = ready_condition.message.lower()
    is_single_error = ready_condition.status == "False" and not message.startswith("[")
    return is_single_error and any(phrase in message for phrase in _NO_CNI_PHRASES)


def get_node_status_without_cni(obj: KubeObject) -> ResourceStatus:
    """The rule for `cni: false`. NetworkUnavailable is not read, because the network plugin sets it."""
    ready_condition = get_condition(obj, "Ready")
    if not (ready_condition.is_true or _lacks_only_cni(ready_condition)):
        return get_node_status(obj)
    status = _READY if ready_condition.is_true else _KUBELET_READY
    # The add-on that removes a startup taint can itself need the pod network.
    if taint := _get_startup_taint(obj):
        return make_ready_with_note(status.reason, f"{status.message} (the startup taint {taint} remains)")
    return status


def has_role(obj: KubeObject, role: str) -> bool:
    labels = get_dict(obj, "metadata.labels")
    in_control_plane = any(key in labels for key in _CONTROL_PLANE_LABELS)
    if role == "worker":
        return (
            not (in_control_plane or f"{_ROLE_LABEL_PREFIX}etcd" in labels) or f"{_ROLE_LABEL_PREFIX}worker" in labels
        )
    return in_control_plane


def get_blocking_taint_keys(obj: KubeObject, prefixes: tuple[str, ...] = ("",)) -> list[str]:
    return [
        get_string(taint, "key")
        for taint in get_dicts(obj, "spec.taints")
        if get_string(taint, "effect") in ("NoSchedule", "NoExecute") and get_string(taint, "key").startswith(prefixes)
    ]


def is_node_initialized(obj: KubeObject) -> bool:
    """Whether the DaemonSet controller would create a pod on this node for a DaemonSet that selects it."""
    return get_node_status(obj) is _READY and not set(get_blocking_taint_keys(obj, _BUILT_IN_TAINT_PREFIXES)) - {
        _CORDON_TAINT
    }


def check_schedulable(obj: KubeObject, *, requires_cni: bool = True) -> ResourceStatus | None:
    if get_field(obj, "spec.unschedulable") is True:
        return make_pending("Cordoned", "cordoned")
    allowed_taints = () if requires_cni else _NO_CNI_TAINTS
    taints = [key for key in get_blocking_taint_keys(obj, _BUILT_IN_TAINT_PREFIXES) if key not in allowed_taints]
    return make_pending("Tainted", f"tainted with {', '.join(taints)}") if taints else None


def check_cordoned(obj: KubeObject) -> ResourceStatus | None:
    return None if get_field(obj, "spec.unschedulable") is True else make_pending("NotCordoned", "not cordoned")


def check_kubelet_version(constraint: VersionConstraint, obj: KubeObject) -> ResourceStatus | None:
    mismatch = constraint.describe_mismatch(get_string(obj, "status.nodeInfo.kubeletVersion"))
    return make_pending("OtherVersion", f"the kubelet is {mismatch}") if mismatch else None
