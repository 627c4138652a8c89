"""Heartbeats of nodes and leader-elected components. A node and its pods stay Ready for 50 s after a power loss."""

from __future__ import annotations

import math
from collections.abc import Hashable
from typing import NamedTuple

from ..._common.index_queries import IndexQuery, IndexSpec
from ..._common.probes import KubeletHealthProbe
from ..._common.resource_types import KindName
from ..._common.unstructured import KubeObject, get_dicts, get_int, get_string, parse_timestamp
from ..model.context import EvaluationContext, NotSyncedError, TrackedValue
from ..model.status import PENDING, READY, PendingOn, ResourceStatus, make_pending, make_ready, make_ready_with_note

LEADER_COMPONENTS = ("kube-scheduler", "kube-controller-manager")
LIST_NODE_LEASES = "list leases in kube-node-lease"

_NODE_LEASE_NAMESPACE = "kube-node-lease"
_NO_HEARTBEAT = "NoSignOfLife"
# A kubelet that takes longer than this to respond counts as silent, even if the request has not timed out.
_KUBELET_RESPONSE_SECONDS = 1.5
# In a cluster with more nodes than this, only the Leases of the nodes that run the selected pods are read.
_MAX_PREFETCHED_LEASES = 50
# With more nodes than this, no kubelet is probed and a recent renewTime is sufficient.
_MAX_PROBED_NODES = 100
# A kubelet renews every quarter of leaseDurationSeconds (10 s of 40). A heartbeat is valid for 1.5 such intervals.
_MIN_NODE_HEARTBEAT_SECONDS = 15
_NODE_HEARTBEAT_FRACTION = 3 / 8
# A leader renews every 2 s of a 15 s Lease, and proportionally less often with a longer one.
_DEFAULT_LEADER_LEASE_SECONDS = 15
_LEADER_HEARTBEAT_FRACTION = 1 / 3
# The fraction of a leader heartbeat's validity after which the next renewal is due.
_LEADER_RENEWAL_DUE_FRACTION = 0.6
# A standby tries to acquire a released or expired Lease about every 2 s.
_LEADER_TAKEOVER_SECONDS = 5
# A renewTime further in the future than this comes from a wrong clock, and is ignored.
_MAX_CLOCK_ERROR_SECONDS = 2


class Lease(NamedTuple):
    # spec.renewTime verbatim. A change of this text is a heartbeat, whatever the holder's clock says.
    renew_time_text: str
    # The earlier of spec.renewTime and the server's time of the last write, so that a fast clock cannot look fresh.
    renew_time: float
    duration_seconds: int
    holder: str


def _index_lease(obj: KubeObject) -> tuple[Hashable, Lease]:
    renew_time_text = get_string(obj, "spec.renewTime")
    write_times = [get_string(entry, "time") for entry in get_dicts(obj, "metadata.managedFields")]
    renew_time = parse_timestamp(min(renew_time_text, max(write_times, default=renew_time_text))) or 0
    duration_seconds, holder = get_int(obj, "spec.leaseDurationSeconds"), get_string(obj, "spec.holderIdentity")
    return get_string(obj, "metadata.name"), Lease(renew_time_text, renew_time, duration_seconds, holder)


def _index_leader_lease(obj: KubeObject) -> tuple[Hashable, Lease] | None:
    return _index_lease(obj) if get_string(obj, "metadata.name") in LEADER_COMPONENTS else None


NODE_LEASE_INDEX = IndexSpec(KindName("Lease"), _index_lease, skip_confirmation=True)
ALL_NODE_LEASES = IndexQuery(NODE_LEASE_INDEX, _NODE_LEASE_NAMESPACE, None)
NODE_LEASE_PREFETCH = IndexQuery(NODE_LEASE_INDEX, _NODE_LEASE_NAMESPACE, None, max_objects=_MAX_PREFETCHED_LEASES)
_LEADER_LEASE_INDEX = IndexSpec(KindName("Lease"), _index_leader_lease, skip_confirmation=True)


def _observe_lease(query: IndexQuery[Lease], context: EvaluationContext) -> tuple[Lease | None, TrackedValue]:
    """Return the Lease, and since when this wait has seen its current renewTime.

    A renewal during an outage of the informer may be old, so tracking starts again after each outage.
    """
    try:
        lease = next(iter(context.list_objects(query).values()), None)
    except NotSyncedError:
        context.track_value((query, "synced"), False)
        raise
    sync_time = context.track_value((query, "synced"), True).first_seen
    return lease, context.track_value((query, sync_time), lease and lease.renew_time_text)


def _get_observed_renewal(tracked: TrackedValue) -> float:
    """Return the monotonic time at which this wait last saw the Lease renewed, or -inf."""
    return tracked.first_seen if tracked.has_changed else -math.inf


def _get_reported_renewal(lease: Lease, context: EvaluationContext) -> float:
    """Return the Lease's own renew_time as a monotonic time."""
    age = context.server_time - lease.renew_time
    return context.now - max(age, 0) if age > -_MAX_CLOCK_ERROR_SECONDS else -math.inf


def _is_recent(timestamp: float, max_age: float, context: EvaluationContext) -> bool:
    """Return whether `timestamp` is less than `max_age` old. If so, requeue the check for when it no longer is."""
    if context.now >= timestamp + max_age:
        return False
    context.requeue_at(timestamp + max_age)
    return True


def _make_overdue_status(
    query: IndexQuery[Lease], reason: str, message: str, context: EvaluationContext, *, grace_seconds: float
) -> ResourceStatus:
    """For the first `grace_seconds` the status is provisional, so that even a single pass waits for a renewal."""
    overdue_since = context.track_value((query, "overdue"), None).first_seen
    is_provisional = _is_recent(overdue_since, grace_seconds, context)
    return ResourceStatus(PENDING, reason, message, pending_on=PendingOn.TIMER if is_provisional else None)


def _build_node_lease_query(name: str) -> IndexQuery[Lease]:
    return IndexQuery(NODE_LEASE_INDEX, _NODE_LEASE_NAMESPACE, name, field_selector=f"metadata.name={name}")


def _get_max_heartbeat_age(query: IndexQuery[Lease], lease: Lease, context: EvaluationContext) -> float:
    # No cached Lease lags by more than the duration of this wait.
    event_delay = min(context.get_max_event_delay(query), context.now - context.start_time)
    return max(_MIN_NODE_HEARTBEAT_SECONDS, lease.duration_seconds * _NODE_HEARTBEAT_FRACTION) + event_delay


def _record_kubelet_outcome(name: str, context: EvaluationContext, *, is_silent: bool) -> None:
    context.track_value((KubeletHealthProbe(name), is_silent), True)


def _was_kubelet_silent(name: str, context: EvaluationContext) -> bool:
    """Return whether every outcome that _record_kubelet_outcome has recorded for the node `name` is silence."""
    was_silent, has_other_outcome = (
        context.track_value((KubeletHealthProbe(name), is_silent), False).has_changed for is_silent in (True, False)
    )
    return was_silent and not has_other_outcome


def _check_kubelet(
    name: str, context: EvaluationContext, *, max_age: float, should_probe: bool
) -> ResourceStatus | None:
    """For a node without a recent renewal: return None if its kubelet responds. The message has no subject."""
    query, message = _build_node_lease_query(name), "has no heartbeat: its Lease has not been renewed"
    if should_probe:
        try:
            result = context.get_probe_result(KubeletHealthProbe(name))
        except NotSyncedError as error:
            if error.is_request_pending:
                request_time = context.track_value((query, "probed"), None).first_seen
                if not _is_recent(request_time, _KUBELET_RESPONSE_SECONDS, context):
                    _record_kubelet_outcome(name, context, is_silent=True)
                message += ", and its kubelet has not responded yet"
                return ResourceStatus(PENDING, _NO_HEARTBEAT, message, pending_on=PendingOn.RESPONSE)
            _record_kubelet_outcome(name, context, is_silent=False)
        else:
            _record_kubelet_outcome(name, context, is_silent=not result.succeeded)
            if result.succeeded and _is_recent(result.request_time, max_age, context):
                return None
            message += ", and its kubelet does not respond"
    return _make_overdue_status(query, _NO_HEARTBEAT, message, context, grace_seconds=max_age)


def check_node_heartbeat(name: str, node_status: ResourceStatus, context: EvaluationContext) -> ResourceStatus | None:
    """Block a ready node until its Lease is renewed or its kubelet responds.

    The Lease of a node that is not ready is tracked too, so that a renewal is known by the time it turns Ready.
    """
    query = _build_node_lease_query(name)
    lease, tracked = _observe_lease(query, context)
    renewal = _get_observed_renewal(tracked)
    if not (lease and node_status.state is READY):
        return None
    max_age = _get_max_heartbeat_age(query, lease, context)
    should_probe = context.peer_count <= _MAX_PROBED_NODES
    if _is_recent(renewal if should_probe else max(renewal, _get_reported_renewal(lease, context)), max_age, context):
        if not (should_probe and _was_kubelet_silent(name, context)):
            return None
        note = "its Lease is renewed, but its kubelet did not respond through the API server's proxy"
        return make_ready_with_note(node_status.reason, f"{node_status.message}; {note}")
    status = _check_kubelet(name, context, max_age=max_age, should_probe=should_probe)
    return status and status._replace(message=f"{node_status.message}, but the node {status.message}")


def check_lease_overdue(name: str, context: EvaluationContext, *, node_count: int = 1) -> ResourceStatus | None:
    """Block what runs on the node `name` while its Lease is overdue. The caller checks `node_count` nodes in all.

    A recent renewTime is sufficient, so a live node adds no wait. An old one may come from a slow clock, so a
    renewal that this wait observes, or a response from the kubelet, overrides it.
    """
    query = _build_node_lease_query(name)
    lease = next(iter(context.list_objects(query).values()), None)
    if not lease:
        return None
    max_age = _get_max_heartbeat_age(query, lease, context)
    if _is_recent(_get_reported_renewal(lease, context), max_age, context):
        return None
    if _is_recent(_get_observed_renewal(_observe_lease(query, context)[1]), max_age, context):
        return None
    should_probe = max(context.peer_count, node_count) <= _MAX_PROBED_NODES
    status = _check_kubelet(name, context, max_age=max_age, should_probe=should_probe)
    return status and status._replace(message=f"node {name} {status.message}")


def check_leader_lease(component: str, namespace: str, context: EvaluationContext) -> ResourceStatus | None:
    """Return whether `component` is renewing its leader-election Lease in `namespace`, or None if there is no Lease."""
    query = IndexQuery(_LEADER_LEASE_INDEX, namespace, component)
    lease, tracked = _observe_lease(query, context)
    renewal = _get_observed_renewal(tracked)
    if not lease:
        return None
    if not lease.holder:
        return make_pending("NoLeader", "is not running: its Lease has no holderIdentity")
    max_age = (lease.duration_seconds or _DEFAULT_LEADER_LEASE_SECONDS) * _LEADER_HEARTBEAT_FRACTION
    max_age += context.get_max_event_delay(query)
    # A renewal from before the wait counts only if the next one was not yet due when the Lease was first read.
    reported_renewal = _get_reported_renewal(lease, context)
    if reported_renewal > tracked.first_seen - max_age * _LEADER_RENEWAL_DUE_FRACTION:
        renewal = max(renewal, reported_renewal)
    if _is_recent(renewal, max_age, context):
        return make_ready("Leading", "renews its Lease")
    message = f"is not running: {lease.holder} has stopped renewing its Lease"
    return _make_overdue_status(query, "NotRenewing", message, context, grace_seconds=2 * max_age)


def is_takeover_possible(component: str, namespace: str, context: EvaluationContext) -> bool:
    """Return whether the Lease of `component` was renewed so recently that a standby may not have acquired it yet."""
    query = IndexQuery(_LEADER_LEASE_INDEX, namespace, component)
    lease, tracked = _observe_lease(query, context)
    if not lease:
        return False
    max_age = (lease.duration_seconds if lease.holder else 0) + _LEADER_TAKEOVER_SECONDS
    return _is_recent(min(_get_reported_renewal(lease, context), tracked.first_seen), max_age, context)
