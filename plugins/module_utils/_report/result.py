"""The result of a task whose wait has ended."""

from __future__ import annotations

from typing import Any

from .._common.formatting import format_count, format_duration, sanitize_text
from .._common.resource_types import ObjectKey
from .._conditions.model.status import PodSummary
from .._engine.state_machine import WaitOutcome
from .._engine.wait_loop import WaitLoop
from . import messages
from .diagnosis_runner import MAX_PENDING_ROWS, DiagnosisRunner
from .overview import Overview, ReadyEntry, UnreadyEntry

Result = dict[str, Any]

_MAX_POD_ROWS = 20


def _build_key_row(key: ObjectKey) -> Result:
    if key.namespace:
        return {"kind": key.kind, "name": key.name, "namespace": key.namespace}
    return {"kind": key.kind, "name": key.name}


def _build_ready_row(entry: ReadyEntry, start_time: float) -> Result:
    row = _build_key_row(entry.key)
    row["elapsed"] = round(entry.ready_since - start_time, 3)
    if entry.extracted_value is not None:
        row["value"] = entry.extracted_value
    return row


def _build_pod_row(pod: PodSummary, log_lines: list[str] | None) -> Result:
    crash = pod.crash
    message = ": ".join(filter(None, (str(crash), crash.termination_message))) if crash else pod.status.message
    return {
        "name": pod.name,
        "node": pod.node,
        "reason": sanitize_text(pod.status.reason),
        "message": sanitize_text(message),
        "container": crash.container if crash else pod.main_container,
        "restarts": pod.restart_count,
        **({"log": "\n".join(map(sanitize_text, log_lines))} if log_lines else {}),
    }


def _build_pending_row(entry: UnreadyEntry) -> Result:
    pods = entry.status.blocking_pods[:_MAX_POD_ROWS]
    return {
        **_build_key_row(entry.key),
        "state": entry.status.state.value,
        "reason": sanitize_text(entry.status.reason),
        "message": sanitize_text(entry.status.message),
        "causes": messages.format_cause_lines(entry.causes),
        "pods": [_build_pod_row(pod, entry.logs_by_pod.get(pod.name)) for pod in pods],
    }


def _summarize_success(overview: Overview, notes: list[str]) -> Result:
    message = messages.append_notes(messages.describe_success(overview), notes)
    return {"msg": message, "notes": notes, "summary": overview.count_by_state()}


def _summarize_part(loop: WaitLoop, part: str) -> Result:
    overview = Overview((state for state in loop.evaluator.check_states if state.check.part == part), loop.client)
    return _summarize_success(overview, messages.list_notes(overview))


def _list_polling_notes(loop: WaitLoop) -> list[str]:
    informers = loop.evaluator.check_informers
    kinds = sorted({informer.resource.kind for informer in informers if informer.was_polled and informer.resource})
    if not (kinds and loop.timing.stable_for):
        return []
    interval = format_duration(loop.timing.poll_interval)
    return [f"{', '.join(kinds)} could only be polled, so an unready period under {interval} may have been missed"]


def build_success_result(loop: WaitLoop, elapsed: float, diagnosis: DiagnosisRunner, task_notes: list[str]) -> Result:
    """`task_notes` are notes that do not come from the wait itself."""
    overview = Overview(loop.evaluator.check_states, loop.client)
    rows = [_build_ready_row(entry, loop.state.start_time) for entry in overview.ready_objects]
    result: Result = {"ready": True, "resources": rows}
    if len(rows) == 1 and "value" in rows[0]:
        result["value"] = rows[0]["value"]
    part_names = {state.check.part for state in loop.evaluator.check_states}
    if any(part_names):
        result["parts"] = {part: _summarize_part(loop, part) for part in sorted(part_names)}
    statuses = (entry.status for entry in overview.ready_subjects + overview.ready_objects)
    if version := next((status.server_version for status in statuses if status.server_version), ""):
        result["version"] = sanitize_text(version)
    # describe_missing_namespaces is called last, because it applies further events, which must not change the rows.
    notes = [*messages.list_notes(overview), *_list_polling_notes(loop), *diagnosis.describe_missing_namespaces()]
    result.update(_summarize_success(overview, notes + task_notes))
    return {**result, "msg": f"Ready after {format_duration(elapsed)}: {result['msg']}"}


def _format_headline(loop: WaitLoop, outcome: WaitOutcome, overview: Overview, elapsed: float) -> str:
    timing, satisfied_since = loop.timing, loop.state.satisfied_since
    duration = timing.timeout if outcome is WaitOutcome.TIMED_OUT else elapsed
    headline = "Not ready" if timing.single_pass else f"Not ready after {format_duration(duration)}"
    if overview.unready_objects:
        total_count = sum(overview.count_by_state().values())
        headline += f": {len(overview.unready_objects)} of {format_count(total_count, 'object')}"
    if outcome is WaitOutcome.STUCK:
        return f"{headline}, stuck for {format_duration(timing.stuck_timeout or 0)} (stuck_timeout)."
    if outcome is not WaitOutcome.TIMED_OUT:
        return f"{headline}, and waiting will not help."
    if satisfied_since is None:
        return f"{headline}."
    satisfied_for = format_duration(loop.state.start_time + elapsed - satisfied_since)
    required = f" (stable_for is {format_duration(timing.stable_for)})" if timing.stable_for else ""
    return (
        f"{headline}: everything appeared ready for the last {satisfied_for}{required}, but was not confirmed in time."
    )


def build_failure_result(loop: WaitLoop, outcome: WaitOutcome, diagnosis: DiagnosisRunner, elapsed: float) -> Result:
    overview = diagnosis.finish_diagnosis()
    if outcome is not WaitOutcome.TIMED_OUT:
        overview.exclude_unanswered_entries()
    headline = _format_headline(loop, outcome, overview, elapsed)
    blockers = messages.list_blockers(overview.list_unready_entries())
    if not diagnosis.is_complete:
        blockers.append(messages.Blocker("the diagnosis is incomplete, because the API server was slow"))
    return {
        "ready": False,
        "msg": messages.format_single_line(headline, blockers),
        "summary": overview.count_by_state(),
        "pending": [_build_pending_row(entry) for entry in overview.unready_objects[:MAX_PENDING_ROWS]],
        "explanation": messages.format_indented_lines(headline, blockers),
    }
