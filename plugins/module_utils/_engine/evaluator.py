"""Evaluator: keeps the status of every check up to date. The cost of an event does not depend on the object count."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple, TypeVar

from .._client.cache.source import SourceEvent
from .._client.errors import FatalError
from .._common.resource_types import ObjectKey
from .._common.sets import set_membership
from .._conditions.checks.check import Check
from .._conditions.checks.dependent_runner import run_dependent_checks
from .._conditions.model.context import EvaluationContext
from .._conditions.model.evaluation import Evaluation
from .._conditions.model.status import PendingOn
from .check_state import CheckEventHandlers, CheckInformer, CheckState, group_subscriptions
from .dependency_tracker import DependencyTracker
from .evaluation_context import AddedChecks, EvaluationEffects, InformerContext, WaitEnvironment
from .informer_factory import InformerFactory
from .informers import Informer
from .state_machine import AggregateStatus, Timing
from .work_queue import WorkQueue

Result = TypeVar("Result")
# One object of one check: the item of the work queue.
Entry = tuple[CheckState, ObjectKey]

_NO_EFFECTS = EvaluationEffects()


class _ChildChecks(NamedTuple):
    """The checks that one entry has added, such as those for the objects of a Helm release."""

    token: Hashable
    check_states: list[CheckState]


class Evaluator:
    """apply_event only stores data and marks entries dirty. The statuses are current after process_queue."""

    def __init__(self, checks: Sequence[Check], factory: InformerFactory, timing: Timing, now: float) -> None:
        self._factory = factory
        self._client = factory.client
        self._timing = timing
        self._work_queue: WorkQueue[Entry] = WorkQueue()
        self._tracker = DependencyTracker(factory, self._work_queue)
        self._environment = WaitEnvironment(factory, self._tracker, start_time=now, tracked_values={})
        # An ordered set.
        self.check_states: dict[CheckState, None] = {}
        self.check_informers: set[CheckInformer] = set()
        self._child_checks: dict[Entry, _ChildChecks] = {}
        # The latest Evaluation.applied_at, and the entries whose status depends on it.
        self._applied_at = -math.inf
        self._placeholders: set[Entry] = set()
        # The checks whose membership in _unsatisfied_states and _failed_states must be recomputed.
        self._dirty_states: set[CheckState] = set()
        self._unsatisfied_states: set[CheckState] = set()
        self._failed_states: set[CheckState] = set()
        self._has_fatal_error = False
        self._informers_without_response: set[CheckInformer] = set()
        self._entries_pending_on_response: set[Entry] = set()
        self._entries_pending_on_timer: set[Entry] = set()
        # The tracker's confirmation informers, and their union with the synced check informers.
        self._confirmation_cache: tuple[frozenset[Informer], frozenset[Informer]] | None = None
        self._add_checks(checks, now)

    @property
    def next_requeue_time(self) -> float:
        return self._work_queue.next_due_time

    @property
    def has_pending_reads(self) -> bool:
        """Whether a check's informer, or a dependency of an entry, has had neither a response nor an error yet."""
        return bool(self._informers_without_response or self._entries_pending_on_response)

    def apply_event(self, informer: Informer, event: SourceEvent, now: float) -> None:
        if isinstance(event, FatalError):
            self._has_fatal_error = True
        informer.apply_event(event, now)

    def process_queue(self, now: float) -> None:
        """Evaluate the entries that are dirty or due at `now`, start their reads, and update the checks' statuses."""
        server_time = self._client.server_clock.get_server_time(now)
        while True:
            for entry in self._work_queue.pop_due_items(now):
                self._evaluate_entry(entry, now, server_time)
            # An informer that is replaced queues its dependents, whose statuses have then lost their source.
            self._tracker.reconcile_informers()
            if not self._work_queue.has_dirty_items:
                break
        while self._dirty_states:
            self._update_check_status(self._dirty_states.pop())

    def run_diagnosis(self, function: Callable[[EvaluationContext], Result]) -> Result:
        """Return `function(context)`, and start the reads that it requested. They replace those of the last call."""
        now = self._client.clock.get_monotonic_time()
        server_time = self._client.server_clock.get_server_time(now)
        context = InformerContext(
            self._environment, now=now, server_time=server_time, applied_at=self._applied_at, peer_count=0
        )
        result = function(context)
        self._tracker.set_diagnosis_dependencies(context.get_effects().dependencies)
        self._tracker.reconcile_informers()
        return result

    def get_aggregate_status(self) -> AggregateStatus:
        """Return any status but STUCK, for which see is_stuck."""
        if not self._unsatisfied_states:
            return AggregateStatus.SATISFIED
        if self._has_fatal_error:
            return AggregateStatus.REJECTED
        if self._failed_states:
            return AggregateStatus.FAILED
        return AggregateStatus.PENDING_ON_TIMER if self._entries_pending_on_timer else AggregateStatus.UNSATISFIED

    def is_stuck(self, now: float) -> bool:
        """Return whether a check has exceeded stuck_timeout. This scans the stuck objects: call it once per tick."""
        stuck_timeout = self._timing.stuck_timeout
        return stuck_timeout is not None and any(
            check_state.is_synced and check_state.counter.is_stuck_since(now - stuck_timeout)
            for check_state in self._unsatisfied_states
        )

    def get_confirmation_informers(self) -> frozenset[Informer]:
        """Return the informers that a success is based on, and must therefore read again."""
        dependency_informers = self._tracker.get_confirmation_informers()
        if not self._confirmation_cache or self._confirmation_cache[0] is not dependency_informers:
            synced_informers = {informer for informer in self.check_informers if informer.is_synced}
            self._confirmation_cache = dependency_informers, dependency_informers | synced_informers
        return self._confirmation_cache[1]

    def _add_checks(self, checks: Sequence[Check], now: float) -> list[CheckState]:
        check_states = [CheckState(check) for check in checks]
        self.check_states.update(dict.fromkeys(check_states))
        self._dirty_states.update(check_states)
        handlers = CheckEventHandlers(on_evaluation=self._store_evaluation, on_response=self._handle_response)
        for kind, subscriptions in group_subscriptions(check_states):
            informer = CheckInformer(kind, subscriptions, lambda: self._client.namespace, handlers)
            self.check_informers.add(informer)
            self._informers_without_response.add(informer)
            self._factory.start_reflector(informer, informer.build_list_scope(), informer.transform_object)
        for check_state in check_states:
            for query in check_state.check.get_prefetch_queries():
                self._tracker.request_query(query)
            for key, evaluation in check_state.check.get_initial_evaluations().items():
                self._store_evaluation(check_state, key, evaluation, now)
        self._confirmation_cache = None
        return check_states

    def _remove_checks(self, check_states: list[CheckState], now: float) -> None:
        """`check_states` is a whole result of _add_checks, so no other check shares their informers."""
        for check_state in check_states:
            for key in list(check_state.provisional_evaluations):
                self._store_evaluation(check_state, key, None, now)
            del self.check_states[check_state]
            for state_set in (self._dirty_states, self._unsatisfied_states, self._failed_states):
                state_set.discard(check_state)
        for informer in {informer for check_state in check_states for informer in check_state.informers}:
            self.check_informers.discard(informer)
            self._informers_without_response.discard(informer)
            self._factory.stop_informer(informer)
        self._confirmation_cache = None

    def _handle_response(self, informer: CheckInformer) -> None:
        self._informers_without_response.discard(informer)
        self._dirty_states.update(informer.checks)
        self._confirmation_cache = None

    def _store_evaluation(
        self, check_state: CheckState, key: ObjectKey, evaluation: Evaluation | None, now: float
    ) -> None:
        """Queue `evaluation` if it has dependent or active checks, otherwise count it. None removes the object."""
        self._dirty_states.add(check_state)
        if evaluation and evaluation.applied_at > self._applied_at:
            self._applied_at = evaluation.applied_at
            self._work_queue.add_all(self._placeholders)
        entry = check_state, key
        if evaluation and (evaluation.dependent_checks or evaluation.active_checks):
            check_state.provisional_evaluations[key] = evaluation
            self._work_queue.add(entry)
            set_membership(self._placeholders, entry, is_member=evaluation.is_placeholder)
            return
        if check_state.provisional_evaluations.pop(key, None):
            self._work_queue.remove_item(entry)
            self._placeholders.discard(entry)
            self._apply_effects(entry, _NO_EFFECTS, None, now)
        check_state.counter.update(key, evaluation, now)

    def _evaluate_entry(self, entry: Entry, now: float, server_time: float) -> None:
        check_state, key = entry
        context = InformerContext(
            self._environment,
            now=now,
            server_time=server_time,
            applied_at=self._applied_at,
            peer_count=len(check_state.provisional_evaluations),
        )
        evaluation = run_dependent_checks(check_state.provisional_evaluations[key], context)
        check_state.counter.update(key, evaluation, now)
        self._dirty_states.add(check_state)
        self._apply_effects(entry, context.get_effects(), evaluation.status.pending_on, now)

    def _apply_effects(
        self, entry: Entry, effects: EvaluationEffects, pending_on: PendingOn | None, now: float
    ) -> None:
        dependencies, requeue_time, added_checks = effects
        self._tracker.set_dependencies(entry, dependencies)
        set_membership(self._entries_pending_on_response, entry, is_member=pending_on is PendingOn.RESPONSE)
        set_membership(self._entries_pending_on_timer, entry, is_member=pending_on is PendingOn.TIMER)
        if requeue_time < math.inf:
            self._work_queue.add_at(entry, requeue_time)
        if added_checks or entry in self._child_checks:
            self._update_child_checks(entry, added_checks, now)

    def _update_child_checks(self, entry: Entry, added_checks: AddedChecks | None, now: float) -> None:
        """Replace the checks that `entry` has added, unless their token is unchanged."""
        children = self._child_checks.get(entry)
        if children and added_checks and children.token == added_checks.token:
            return
        if children:
            del self._child_checks[entry]
            self._remove_checks(children.check_states, now)
        if added_checks:
            check_states = self._add_checks(added_checks.build_checks(), now)
            self._child_checks[entry] = _ChildChecks(added_checks.token, check_states)

    def _update_check_status(self, check_state: CheckState) -> None:
        is_unsatisfied = not check_state.is_satisfied
        set_membership(self._unsatisfied_states, check_state, is_member=is_unsatisfied)
        for informer in check_state.informers:
            set_membership(informer.unsatisfied_states, check_state, is_member=is_unsatisfied)
            self._factory.update_watch_priority(informer, is_satisfied=not informer.unsatisfied_states)
        has_failed = check_state.is_synced and check_state.counter.has_failed(fail_fast=self._timing.fail_fast)
        set_membership(self._failed_states, check_state, is_member=has_failed)
