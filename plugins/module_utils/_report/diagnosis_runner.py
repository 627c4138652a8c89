"""Scheduling of the diagnosis. Its requests start before the deadline, so that a slow server does not delay the end."""

from __future__ import annotations

from functools import partial

from .._common.resource_types import ALL_NAMESPACES
from .._conditions.model.context import EvaluationContext
from .._engine.wait_loop import WaitLoop
from .overview import Cause, Overview, UnreadyEntry

MAX_PENDING_ROWS = 50

# A task may end 2 s after its deadline. The diagnosis gets half of that; the rest is for returning the result.
_DEADLINE_GRACE_SECONDS = 1.0
# The limit if the wait ends well before its deadline.
_MAX_DIAGNOSIS_SECONDS = 15.0
# The reads of a diagnosis are allowed this long, plus five round trips. They start that long before the deadline.
_MIN_READ_SECONDS = 1.5
_PASS_INTERVAL_SECONDS = 0.5
# Events that follow each other within this time are handled by one pass.
_BATCH_SECONDS = 0.005
_ALWAYS_PRESENT_NAMESPACES = {ALL_NAMESPACES, "default", "kube-system"}


class DiagnosisRunner:
    """Repeats a Diagnosis until the responses that it needs have arrived. That module is imported only when needed."""

    def __init__(self, loop: WaitLoop, log_lines: int) -> None:
        self._loop = loop
        self._log_lines = log_lines
        self._get_time = loop.client.clock.get_monotonic_time
        self._next_pass_time = 0.0
        self._has_progress_reads = self._has_started_final_diagnosis = False
        # False if the last pass was still waiting for a response.
        self.is_complete = True

    def _build_overview(self) -> Overview:
        return Overview(self._loop.evaluator.check_states, self._loop.client)

    def _diagnose_entries(self, overview: Overview, context: EvaluationContext) -> None:
        from .diagnosis import Diagnosis

        diagnosis = Diagnosis(context, log_lines=self._log_lines)
        for entry in overview.unready_objects[:MAX_PENDING_ROWS] + overview.unready_selections[:MAX_PENDING_ROWS]:
            diagnosis.add_causes(entry)
        has_pending_reads = any(entry.has_pending_reads for entry in overview.unready_objects)
        self.is_complete = diagnosis.is_complete and not has_pending_reads

    def _release_progress_reads(self) -> None:
        if self._has_progress_reads:
            self._has_progress_reads = False
            self._loop.evaluator.run_diagnosis(lambda _context: None)

    def list_known_causes(self, entry: UnreadyEntry | None) -> list[Cause]:
        """Return the causes of `entry` for a progress line. A later call also has the responses that this one requests.

        This reads no log, and suggests no name for a missing object, which may simply not have been created yet.
        """
        if self._has_started_final_diagnosis or not (entry and entry.has_causes):
            self._release_progress_reads()
            return []
        from .diagnosis import Diagnosis

        self._has_progress_reads = True
        self._loop.evaluator.run_diagnosis(lambda context: Diagnosis(context, log_lines=0).add_causes(entry))
        return entry.causes

    def _run_pass(self, overview: Overview) -> None:
        # The responses that the progress lines use can be several seconds old.
        self._release_progress_reads()
        self._has_started_final_diagnosis = True
        self._loop.evaluator.run_diagnosis(partial(self._diagnose_entries, overview))

    def _estimate_read_seconds(self) -> float:
        return min(_MIN_READ_SECONDS + 5 * (self._loop.client.latency or 0), _MAX_DIAGNOSIS_SECONDS)

    def _get_deadline(self, max_seconds: float) -> float:
        return min(self._loop.state.deadline + _DEADLINE_GRACE_SECONDS, self._get_time() + max_seconds)

    def prefetch_causes(self) -> None:
        """Start the requests of the diagnosis if the deadline is near. Call it on every tick."""
        loop = self._loop
        is_due = self._get_time() >= max(loop.state.deadline - self._estimate_read_seconds(), self._next_pass_time)
        if is_due and not loop.evaluator.has_pending_reads:
            self._run_pass(self._build_overview())
            self._next_pass_time = self._get_time() + _PASS_INTERVAL_SECONDS

    def _list_empty_namespaces(self) -> list[str]:
        """Return the namespaces that the checks name and in which they found no object."""
        check_states = self._loop.evaluator.check_states
        namespaces = {
            namespace or self._loop.client.namespace
            for state in check_states
            if (check := state.resource_check) and (not state.counter.evaluations or len(check.namespaces) > 1)
            if any(informer.resource and informer.resource.namespaced for informer in state.informers)
            for namespace in check.namespaces
        } - _ALWAYS_PRESENT_NAMESPACES
        if namespaces:
            namespaces -= {key.namespace for state in check_states for key in state.counter.evaluations}
        return sorted(namespaces)

    def describe_missing_namespaces(self) -> list[str]:
        """Return notes for a success that found nothing in a namespace, whose name may be misspelt."""
        namespaces = self._list_empty_namespaces()
        if not namespaces:
            return []
        from .diagnosis import Diagnosis

        def find_missing(context: EvaluationContext) -> tuple[list[str], bool]:
            diagnosis = Diagnosis(context, log_lines=0)
            return list(filter(diagnosis.is_namespace_missing, namespaces)), diagnosis.is_complete

        deadline = self._get_deadline(self._estimate_read_seconds())
        while True:
            missing, is_complete = self._loop.evaluator.run_diagnosis(find_missing)
            if is_complete or self._get_time() >= deadline:
                return [f"the namespace {name} does not exist" for name in missing]
            self._loop.receive_event(deadline)

    def _receive_event_batch(self, deadline: float) -> None:
        self._loop.receive_event(deadline)
        while self._get_time() < deadline and self._loop.receive_event(self._get_time() + _BATCH_SECONDS)[0]:
            pass
        self._loop.evaluator.process_queue(self._get_time())

    def finish_diagnosis(self) -> Overview:
        """Return the overview of the wait as it ended, with all the causes that can be found in time."""
        deadline = self._get_deadline(_MAX_DIAGNOSIS_SECONDS)
        overview = self._build_overview()
        while True:
            self._run_pass(overview)
            if self.is_complete or self._get_time() >= deadline:
                return overview
            self._receive_event_batch(deadline)
            # A later overview has the pods that were still being listed. It is not used if an object has recovered.
            later = self._build_overview()
            has_same_selections = len(later.unready_selections) == len(overview.unready_selections)
            if has_same_selections and later.count_by_state() == overview.count_by_state():
                overview = later
