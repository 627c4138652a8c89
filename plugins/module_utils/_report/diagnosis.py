"""Diagnosis: finds the causes of a failed wait in pods, PVCs, events and logs, as a user would with kubectl."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from difflib import get_close_matches
from typing import Any, NamedTuple, TypeVar

from .._common.formatting import format_count, format_truncated_list
from .._common.probes import ListProbe, LogTailProbe, Probe
from .._common.resource_types import BUILT_IN_BY_NAME, ApiResource, ObjectKey
from .._common.unstructured import KubeObject, get_string, get_timestamp
from .._conditions.model.context import EvaluationContext, NotSyncedError
from .._conditions.model.details import ContainerCrash, DiagnosticHints
from .._conditions.model.reasons import CRASH_LOOP_BACK_OFF
from .._conditions.model.status import READY, PodSummary
from .._conditions.readiness import compute_status
from .overview import Cause, Selection, UnreadyEntry

Value = TypeVar("Value")

_MAX_PROBES = 30
_MAX_CAUSES = 5
_MAX_DIAGNOSED_NODES = 3
_MAX_SUGGESTIONS = 3
_MAX_EVENT_AGE_SECONDS = 1800
# Events with these reasons repeat what the pod's status says more briefly.
_REDUNDANT_EVENT_REASONS = ("BackOff", "FailedScheduling")
# IP addresses and IDs, which differ between pods in messages that have the same cause.
_POD_SPECIFIC_TEXT = re.compile(r"\d+\.\d+\.\d+\.\d+|\[[0-9a-f:]+\]|[0-9a-f-]{32,}")


class _WarningEvent(NamedTuple):
    timestamp: float
    object_uid: str
    reason: str
    message: str

    def __str__(self) -> str:
        return self.message if self.message.startswith(self.reason) else f"{self.reason}: {self.message}"

    @property
    def is_readiness_failure(self) -> bool:
        """The kubelet uses one reason for all probe types, and names the type at the start of the message."""
        return self.reason == "Unhealthy" and self.message.startswith("Readiness")


class _Dependency(NamedTuple):
    name: str
    uid: str
    # Empty if the object is ready.
    problem: str


def _parse_warning_event(event: KubeObject) -> _WarningEvent:
    paths = ("series.lastObservedTime", "lastTimestamp", "eventTime", "metadata.creationTimestamp")
    timestamp = next(filter(None, (get_timestamp(event, path) for path in paths)), 0)
    return _WarningEvent(timestamp, *(get_string(event, path) for path in ("involvedObject.uid", "reason", "message")))


def _summarize_dependency(obj: KubeObject) -> _Dependency:
    status = compute_status(obj)
    problem = "" if status.state is READY else status.format_with_reason()
    return _Dependency(get_string(obj, "metadata.name"), get_string(obj, "metadata.uid"), problem)


def _get_namespace_and_name(obj: KubeObject) -> tuple[str, str]:
    return get_string(obj, "metadata.namespace"), get_string(obj, "metadata.name")


def _group_by_message(pod_messages: Iterable[tuple[PodSummary, str]]) -> list[tuple[list[PodSummary], str]]:
    """Return the pods with equivalent messages, with one of those messages, largest group first."""
    groups: dict[str, tuple[list[PodSummary], str]] = {}
    for pod, message in pod_messages:
        group_key = _POD_SPECIFIC_TEXT.sub("", message.replace(pod.name, ""))
        groups.setdefault(group_key, ([], message))[0].append(pod)
    return sorted(groups.values(), key=lambda group: len(group[0]), reverse=True)


def _format_pod_prefix(pods: list[PodSummary], entry: UnreadyEntry) -> str:
    if entry.key.kind == "Pod":
        return ""
    return f"1 pod ({pods[0].name}): " if len(pods) == 1 else f"{format_count(len(pods), 'pod')}: "


class Diagnosis:
    """One pass over the cached data. What the pass does not find is requested, for the next pass."""

    def __init__(self, context: EvaluationContext, *, log_lines: int) -> None:
        self._context = context
        self._log_lines = log_lines
        self._probes: set[Probe[Any]] = set()
        # By namespace, and then by the UID of the involved object.
        self._warning_events: dict[str, dict[str, list[_WarningEvent]]] = {}
        # False if a request is still pending.
        self.is_complete = True

    def _get_probe_value(self, probe: Probe[Value]) -> Value | None:
        """Return None if the value is unavailable. That omits a cause, but never fails the wait."""
        if probe not in self._probes and len(self._probes) >= _MAX_PROBES:
            return None
        self._probes.add(probe)
        try:
            return self._context.get_probe_result(probe).value
        except NotSyncedError as error:
            self.is_complete = self.is_complete and not error.is_request_pending
            return None

    def _list_names(self, resource: ApiResource, namespace: str, **selectors: str) -> list[tuple[str, str]] | None:
        probe = ListProbe(resource, namespace, _get_namespace_and_name, metadata_only=True, **selectors)
        return self._get_probe_value(probe)

    def is_namespace_missing(self, name: str) -> bool:
        return self._list_names(BUILT_IN_BY_NAME["ns"], "", name=name) == []

    def add_causes(self, entry: UnreadyEntry) -> None:
        """Set `entry.causes` and `entry.logs_by_pod`."""
        selection = entry.selection
        causes: Iterable[Cause] = ()
        if entry.has_causes:
            awaits_deletion = selection and selection.check.count_constraint.absent
            causes = self._iter_object_warnings(entry) if awaits_deletion else self._iter_causes(entry)
        elif selection and entry.is_missing:
            causes = map(Cause, self._iter_suggestions(entry.key, selection))
        entry.causes = list(causes)[:_MAX_CAUSES]

    def _iter_object_warnings(self, entry: UnreadyEntry) -> Iterator[Cause]:
        # The events of a pod that is its own blocking pod are reported with the blocking pods.
        if entry.hints and not (entry.key.kind == "Pod" and entry.status.blocking_pods):
            for event in self._list_warnings(entry.key.namespace, entry.hints, entry.status.message):
                yield Cause(str(event))

    def _iter_causes(self, entry: UnreadyEntry) -> Iterator[Cause]:
        """Yield the causes from the most fundamental: dependencies, crashes, pod statuses, then events."""
        pods = entry.status.blocking_pods
        all_hints = filter(None, (entry.hints, *(pod.hints for pod in pods)))
        yield from self._iter_dependency_causes({key for hints in all_hints for key in hints.dependencies})
        for group, _message in _group_by_message((pod, pod.crash.exit_description) for pod in pods if pod.crash):
            # The pods are at different points of the same crash loop. The one with the most restarts represents them.
            pod = max(group, key=lambda member: (member.restart_count, member.name))
            if pod.crash:
                yield self._describe_crash(entry, group, pod, pod.crash)
        pod_statuses = [] if entry.key.kind == "Pod" else [pod for pod in pods if not pod.crash]
        for group, message in _group_by_message((pod, pod.status.format_with_reason()) for pod in pod_statuses):
            yield Cause(_format_pod_prefix(group, entry) + message)
        pod_warnings = (
            (pod, str(event))
            for pod in pods
            if pod.hints
            for event in self._list_warnings(entry.key.namespace, pod.hints, pod.status.message)
            if not (pod.crash and event.is_readiness_failure)
        )
        for group, message in _group_by_message(pod_warnings):
            yield Cause(_format_pod_prefix(group, entry) + message)
        yield from self._iter_object_warnings(entry)

    def _describe_crash(
        self, entry: UnreadyEntry, group: list[PodSummary], pod: PodSummary, crash: ContainerCrash
    ) -> Cause:
        namespace = entry.key.namespace
        details = [crash.termination_message] if crash.termination_message.strip() else []
        probe = LogTailProbe(
            namespace, pod.name, crash.container, is_previous=crash.is_previous, line_count=self._log_lines
        )
        if self._log_lines and (log_lines := self._get_probe_value(probe)):
            entry.logs_by_pod.update(dict.fromkeys((member.name for member in group), log_lines))
            details += log_lines
        else:
            previous_flag = " --previous" if crash.is_previous else ""
            details.append(f"kubectl logs -n {namespace} {pod.name} -c {crash.container}{previous_flag}")
        is_backing_off = any(member.status.reason == CRASH_LOOP_BACK_OFF for member in group)
        reason = f"{CRASH_LOOP_BACK_OFF}: " if is_backing_off else ""
        return Cause(f"{_format_pod_prefix(group, entry)}{reason}{crash}", tuple(details))

    def _iter_dependency_causes(self, keys: set[ObjectKey]) -> Iterator[Cause]:
        # A list of all nodes can be very large, so nodes are read by name.
        scopes = sorted(key for key in keys if key.kind == "Node")[:_MAX_DIAGNOSED_NODES]
        scopes += sorted({key._replace(name="") for key in keys if key.kind != "Node"})
        for group, kind, namespace, name in scopes:
            probe = ListProbe(BUILT_IN_BY_NAME[kind.lower()], namespace, _summarize_dependency, name=name)
            for dependency in self._get_probe_value(probe) or []:
                key = ObjectKey(group, kind, namespace, dependency.name)
                if key in keys and dependency.problem:
                    title = f"PVC {key.name}" if kind == "PersistentVolumeClaim" else key
                    events = self._list_warnings(namespace, DiagnosticHints(dependency.uid), "")
                    yield Cause("; ".join([f"{title}: {dependency.problem}", *map(str, events)]))

    def _get_warning_events(self, namespace: str, uid: str) -> list[_WarningEvent]:
        """Return the Warning events of the object `uid`, oldest first."""
        # The events of cluster-scoped objects are in the namespace `default`.
        namespace = namespace or "default"
        if namespace not in self._warning_events:
            events_by_uid = self._warning_events[namespace] = defaultdict(list)
            probe = ListProbe(BUILT_IN_BY_NAME["event"], namespace, _parse_warning_event, field_selector="type=Warning")
            for event in sorted(self._get_probe_value(probe) or []):
                events_by_uid[event.object_uid].append(event)
        return self._warning_events[namespace].get(uid, [])

    def _list_warnings(self, namespace: str, hints: DiagnosticHints, status_message: str) -> list[_WarningEvent]:
        """Return the latest Warning event of each reason, unless it is obsolete or repeats `status_message`."""
        min_timestamp = max(hints.min_event_time, self._context.server_time - _MAX_EVENT_AGE_SECONDS)
        latest_by_reason = {
            event.reason: event
            for event in self._get_warning_events(namespace, hints.uid)
            if event.timestamp >= min_timestamp
            if event.reason not in (*_REDUNDANT_EVENT_REASONS, *hints.obsolete_reasons)
            if event.message not in status_message and not re.fullmatch(r"Error: \w+", event.message)
        }
        return list(latest_by_reason.values())

    def _iter_suggestions(self, key: ObjectKey, selection: Selection) -> Iterator[str]:
        """Yield what the user may have meant by a name or a selector that matches nothing."""
        resource, check = selection
        if key.name:
            names = [name for _namespace, name in self._list_names(resource, key.namespace) or []]
            if key.name in names:
                if check.label_selector or check.field_selector or check.where or check.filters:
                    yield f"it exists, but is not a {check.describe_selection(resource.kind, [])}"
                return
            similar = get_close_matches(key.name, names, cutoff=0.75)
            similar += [name for name in names if name.lower().startswith(key.name.lower()) and name not in similar]
            if similar:
                yield f"did you mean {', '.join(similar[:_MAX_SUGGESTIONS])}?"
        if key.namespace and self.is_namespace_missing(key.namespace):
            yield f"there is no namespace {key.namespace}"
        if key.namespace and (key.name or check.label_selector):
            matches = self._list_names(
                resource, "", name=key.name, label_selector=check.label_selector, field_selector=check.field_selector
            )
            if other_namespaces := sorted({namespace for namespace, _name in matches or []} - {key.namespace}):
                subject = "an object of this name exists" if key.name else "matching objects exist"
                yield f"{subject} in namespace {format_truncated_list(other_namespaces)}"
