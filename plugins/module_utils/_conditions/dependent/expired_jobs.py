"""Placeholders for manifest Jobs that do not exist, and that ttlSecondsAfterFinished may have deleted."""

from __future__ import annotations

import math
from collections.abc import Hashable
from functools import partial
from typing import NamedTuple

from ..._common.index_queries import IndexQuery, IndexSpec
from ..._common.resource_types import KindName, ObjectKey
from ..._common.unstructured import KubeObject, get_dicts, get_field, get_string, get_timestamp
from ..model.context import EvaluationContext, get_server_start_time
from ..model.evaluation import DependentCheck, Evaluation
from ..model.status import MISSING, ResourceStatus, make_failed, make_ready_with_note

_FAILURE_REASONS = (
    "BackoffLimitExceeded",
    "DeadlineExceeded",
    "PodFailurePolicy",
    "MaxFailedIndexesExceeded",
    "FailedIndexes",
)
_APPLYING_MANAGERS = ("kubectl", "helm", "openapi")
_ASSUMED_COMPLETE = make_ready_with_note(
    "Vanished", "does not exist; assumed to have completed and been deleted by ttlSecondsAfterFinished"
)


class _FinalEvent(NamedTuple):
    timestamp: float
    reason: str
    message: str


def _index_final_event(event: KubeObject) -> tuple[Hashable, _FinalEvent] | None:
    reason = get_string(event, "reason")
    if reason not in (*_FAILURE_REASONS, "Completed"):
        return None
    timestamp = get_timestamp(event, "lastTimestamp") or get_timestamp(event, "metadata.creationTimestamp") or 0
    return get_string(event, "involvedObject.name"), _FinalEvent(timestamp, reason, get_string(event, "message"))


_FINAL_EVENT_INDEX = IndexSpec(KindName("Event", ""), _index_final_event, field_selector="involvedObject.kind=Job")


def _make_missing(explanation: str) -> ResourceStatus:
    return ResourceStatus(MISSING, "NotFound", f"missing; {explanation}")


def get_apply_time(obj: KubeObject) -> float:
    """Return when `obj` was created, or last changed by a client that applies manifests."""
    apply_times = [
        get_timestamp(entry, "time")
        for entry in get_dicts(obj, "metadata.managedFields")
        if not entry.get("subresource") and not get_field(entry, "fieldsV1.f:status")
        if entry.get("operation") == "Apply" or get_string(entry, "manager").lower().startswith(_APPLYING_MANAGERS)
    ]
    return max(filter(None, [get_timestamp(obj, "metadata.creationTimestamp"), *apply_times]), default=-math.inf)


def _check_ttl_elapsed(ttl: int, context: EvaluationContext) -> ResourceStatus:
    if context.applied_at == -math.inf:
        return _make_missing("it may have finished, but no other object of the manifests exists to show that")
    # A deletion after the start of the wait would have been observed. The 1 s allows for truncated timestamps.
    if ttl and get_server_start_time(context) + 1 < context.applied_at + ttl:
        return _make_missing(f"ttlSecondsAfterFinished ({ttl}) cannot have elapsed since the manifests were applied")
    return _ASSUMED_COMPLETE


def _check_final_event(job: ObjectKey, context: EvaluationContext, *, was_observed: bool) -> ResourceStatus | None:
    event = max(context.list_objects(IndexQuery(_FINAL_EVENT_INDEX, job.namespace, job.name)).values(), default=None)
    if event and event.reason in _FAILURE_REASONS:
        return make_failed(event.reason, f"failed, and has been deleted: {event.message}")
    if was_observed:
        return _ASSUMED_COMPLETE if event else _make_missing("it was deleted before it was seen to finish")
    return None


def build_placeholder(job: ObjectKey, ttl: int | None) -> Evaluation:
    """`ttl` is None for a Job that was running at one poll and absent at the next: only events show its outcome."""
    checks = [DependentCheck("list events", partial(_check_final_event, job, was_observed=ttl is None))]
    if ttl is not None:
        checks.append(DependentCheck("", partial(_check_ttl_elapsed, ttl)))
    return Evaluation(ResourceStatus(MISSING, "NotFound", "missing"), tuple(checks), is_placeholder=True)
