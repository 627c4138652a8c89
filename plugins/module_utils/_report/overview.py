"""Overview: a snapshot of a wait for reporting, with the status of each object and of each selection."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from operator import itemgetter
from typing import Any, NamedTuple

from .._client.api_client import ApiClient
from .._client.errors import NoSuchKindError
from .._common.formatting import format_truncated_list
from .._common.resource_types import ALL_NAMESPACES, ApiResource, ObjectKey
from .._conditions.checks.check import ResourceCheck
from .._conditions.model.context import NotSyncedError
from .._conditions.model.evaluation import Evaluation
from .._conditions.model.reasons import COUNT_MISMATCH, NO_ANSWER
from .._conditions.model.status import (
    FAILED,
    MISSING,
    READY,
    SEVERITY,
    STUCK,
    PendingOn,
    ResourceStatus,
    State,
    make_pending,
)
from .._engine.check_state import CheckState

_NOT_FOUND = Evaluation(ResourceStatus(MISSING, "NotFound", "missing"))
# A failure of one of these kinds causes many others, so it is reported first.
_ROOT_CAUSE_KINDS = ("API server", "Component", "Node", "Helm release")
_MAX_LISTED_NAMES = 10


class ReadyEntry(NamedTuple):
    key: ObjectKey
    status: ResourceStatus
    ready_since: float
    extracted_value: Any = None


class Selection(NamedTuple):
    """The check that selects an object, and the resource that serves its kind."""

    resource: ApiResource
    check: ResourceCheck


class Cause(NamedTuple):
    message: str
    # Lines to show under `message`: a termination message, log lines, or a kubectl command.
    details: tuple[str, ...] = ()


class UnreadyEntry:
    """An unready object or, if `key` has no name, a whole selection or a subject such as the API server."""

    def __init__(self, title: str, key: ObjectKey, evaluation: Evaluation, selection: Selection | None) -> None:
        self.title = title
        self.key = key
        self.status = evaluation.status
        self.hints = evaluation.hints
        # None unless the API server is responding, so that the diagnosis does not send requests in vain.
        self.selection = selection
        # The diagnosis sets these two.
        self.causes: list[Cause] = []
        self.logs_by_pod: dict[str, list[str]] = {}

    @property
    def is_missing(self) -> bool:
        return self.status.state is MISSING or self.status.reason == COUNT_MISMATCH

    @property
    def has_causes(self) -> bool:
        """Whether the diagnosis has pods or events to examine."""
        return bool(self.status.blocking_pods or self.hints)

    @property
    def has_pending_reads(self) -> bool:
        """Whether the object is unready by its own status, and its dependent objects have not been listed yet."""
        return self.status.pending_on is PendingOn.RESPONSE and self.hints is not None

    @property
    def is_root_cause(self) -> bool:
        return self.key.kind in _ROOT_CAUSE_KINDS and self.status.state is not MISSING

    @property
    def has_error(self) -> bool:
        return self.is_root_cause or self.status.state in (STUCK, FAILED) or bool(self.status.pod_problem)

    @property
    def sort_key(self) -> tuple[bool, int, bool, str]:
        return not self.is_root_cause, -SEVERITY[self.status.state], not self.status.pod_problem, self.title


class Overview:
    def __init__(self, check_states: Iterable[CheckState], client: ApiClient) -> None:
        self._client = client
        self._ready: dict[tuple[ObjectKey, CheckState | None], ReadyEntry] = {}
        self._unready: dict[ObjectKey, UnreadyEntry] = {}
        # Unready objects that are counted but not reported, such as those that a count range allows.
        self._tolerated: dict[ObjectKey, State] = {}
        self.unready_selections: list[UnreadyEntry] = []
        # Ready subjects that are not objects, such as the API server.
        self.ready_subjects: list[ReadyEntry] = []
        # What `state: absent` has found absent. A success lists it, so that a misspelt name is noticed.
        self.absent: list[str] = []
        # By description, the checks that RBAC forbade, and the objects that they were for.
        self.skipped_checks: dict[str, dict[ObjectKey, None]] = {}
        # How many more objects the counts require than exist.
        self.missing_count = 0
        for check_state in check_states:
            self._add_check(check_state)
        self.unready_objects = sorted(self._unready.values(), key=lambda entry: entry.sort_key)
        self.ready_objects = [entry for entry in self._ready.values() if entry.key not in self._unready]

    def list_unready_entries(self) -> list[UnreadyEntry]:
        """Return the unready objects and selections, root causes first."""
        return sorted(self.unready_objects + self.unready_selections, key=lambda entry: not entry.is_root_cause)

    def exclude_unanswered_entries(self) -> None:
        """Stop reporting the objects that have had no response, which an early end of the wait has cut short.

        The summary still counts them.
        """
        unanswered = {
            entry.key: entry.status.state for entry in self.unready_objects if entry.status.reason == NO_ANSWER
        }
        self._tolerated.update(unanswered)
        self._unready = {key: entry for key, entry in self._unready.items() if key not in unanswered}
        self.unready_objects = [entry for entry in self.unready_objects if entry.key not in unanswered]
        self.unready_selections = [entry for entry in self.unready_selections if entry.status.reason != NO_ANSWER]

    def count_by_state(self) -> dict[str, int]:
        """Return the result's `summary`."""
        counts = Counter(entry.status.state for entry in self.unready_objects)
        if self._tolerated:
            counted_keys = self._unready.keys() | {key for key, _check_state in self._ready}
            counts.update(state for key, state in self._tolerated.items() if key not in counted_keys)
        return {state.value: len(self.ready_objects) if state is READY else counts[state] for state in State}

    def _add_check(self, check_state: CheckState) -> None:
        check = check_state.resource_check
        selection_key, selection_title = self._describe_selection(check_state)
        if check_state.is_skipped:
            self.skipped_checks.setdefault(f"list {selection_title}", {})
            return
        resource = check_state.informers[0].resource if check_state.informers else None
        selection = Selection(resource, check) if check and resource and check_state.is_synced else None
        # Two checks that extract from the same object give two entries.
        entry_owner = check_state if check and check.requirement.extract else None
        ready_since, max_count = check_state.counter.ready_since, check_state.counter.constraint.max_count
        tolerates_unready = check_state.is_satisfied or (max_count is not None and len(ready_since) > max_count)
        for key, evaluation in self._iter_evaluations(check_state, selection_key):
            status = evaluation.status
            if status.state is READY:
                self._add_ready(ReadyEntry(key, status, ready_since[key], evaluation.extracted_value), entry_owner)
            elif tolerates_unready:
                self._tolerated[key] = status.state
            elif key.name:
                self._unready.setdefault(key, UnreadyEntry(str(key), key, evaluation, selection))
            else:
                self.unready_selections.append(UnreadyEntry(str(key), key, evaluation, selection))
        self._add_selection(check_state, UnreadyEntry(selection_title, selection_key, _NOT_FOUND, selection))

    def _add_ready(self, entry: ReadyEntry, owner: CheckState | None) -> None:
        for description in entry.status.skipped_checks:
            self.skipped_checks.setdefault(description, {})[entry.key] = None
        if entry.key.name:
            self._ready[entry.key, owner] = entry
        else:
            self.ready_subjects.append(entry)

    def _describe_selection(self, check_state: CheckState) -> tuple[ObjectKey, str]:
        """Return the check's selection as a key without a name, and as a title."""
        check = check_state.resource_check
        if not check:
            key = next(iter(check_state.check.get_initial_evaluations()))._replace(name="")
            return key, key.kind
        # The kind as the user wrote it represents a resource that discovery has not resolved.
        kinds = list({informer.resource or informer.kind: None for informer in check_state.informers})
        kind_names = " or ".join(kind.kind if isinstance(kind, ApiResource) else kind.name for kind in kinds)
        is_namespaced = any(not isinstance(kind, ApiResource) or kind.namespaced for kind in kinds)
        namespaces = [namespace or self._client.namespace for namespace in check.namespaces] if is_namespaced else []
        single_namespace = namespaces[0] if len(namespaces) == 1 and ALL_NAMESPACES not in namespaces else ""
        key = ObjectKey(kinds[0].group or "", kind_names, single_namespace, "")
        return key, check.describe_selection(kind_names, namespaces)

    def _add_selection(self, check_state: CheckState, entry: UnreadyEntry) -> None:
        """Record what applies to the selection as a whole: a read error, absence, or a wrong count."""
        counter, constraint = check_state.counter, check_state.counter.constraint
        if not check_state.is_synced:
            is_partly_unlisted = any(not informer.has_synced for informer in check_state.informers)
            if not constraint.names and (not counter.evaluations or is_partly_unlisted):
                entry.status = self._build_error_status(check_state)
                self.unready_selections.append(entry)
        elif constraint.absent:
            if check_state.is_satisfied:
                check = check_state.resource_check
                selectors = check.describe_selection("", []) if check else ""
                titles = [f"{entry.key._replace(name=name)} {selectors}".rstrip() for name in sorted(constraint.names)]
                self.absent += titles or [entry.title]
        elif message := counter.describe_count_mismatch():
            if not constraint.names:
                expected_count = constraint.exact_count or constraint.get_min_count(0)
                self.missing_count += max(expected_count - counter.match_count, 0)
            if constraint.exact_count is not None and counter.match_count:
                names = sorted(key.name for key, _evaluation in counter.iter_evaluations())
                message += f": {format_truncated_list(names, max_items=_MAX_LISTED_NAMES)}"
            entry.status = make_pending(COUNT_MISMATCH, message)
            if counter.match_count:
                entry.selection = None
            self.unready_selections.append(entry)

    def _build_error_status(self, check_state: CheckState) -> ResourceStatus:
        last_error = next((informer.last_error for informer in check_state.informers if informer.last_error), None)
        error = last_error or NotSyncedError.from_pending_request(self._client.pending_description)
        return make_pending(error.reason, str(error))

    def _iter_evaluations(
        self, check_state: CheckState, selection_key: ObjectKey
    ) -> Iterator[tuple[ObjectKey, Evaluation]]:
        counter, informers = check_state.counter, check_state.informers
        if check_state.is_synced:
            yield from sorted(counter.iter_evaluations(), key=itemgetter(0))
            yield from ((selection_key._replace(name=name), _NOT_FOUND) for name in counter.get_missing_names())
            return
        # A read error never means that an object is absent, and an object cached before the error is no longer ready.
        error_status = self._build_error_status(check_state)
        resources = [(informer.resource, informer.is_synced) for informer in informers if informer.resource]
        synced_kinds = {(resource.group, resource.kind) for resource, _is_synced in resources}
        synced_kinds -= {(resource.group, resource.kind) for resource, is_synced in resources if not is_synced}
        for key, evaluation in counter.iter_evaluations():
            if (key.group, key.kind) in synced_kinds:
                yield key, evaluation
                continue
            last_status = evaluation.status
            suffix = "" if last_status.state is READY else f"; last seen: {last_status.format_with_reason()}"
            yield key, Evaluation(error_status._replace(message=error_status.message + suffix))
        is_kind_unknown = any(isinstance(informer.last_error, NoSuchKindError) for informer in informers)
        if is_kind_unknown and not counter.constraint.absent:
            error_status = error_status._replace(state=MISSING, message=f"missing; {error_status.message}")
        for name in sorted(counter.constraint.names - {key.name for key in counter.evaluations}):
            yield selection_key._replace(name=name), Evaluation(error_status)
