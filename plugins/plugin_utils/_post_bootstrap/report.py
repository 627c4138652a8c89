"""The outcome of the role for one host: post_bootstrap_report, and the text that the role prints."""

from __future__ import annotations

from typing import Any, NamedTuple

from ...module_utils._common.formatting import format_duration, format_truncated_list
from ...module_utils._execution.rule_notes import NOTE_PREFIX
from ...module_utils._report.messages import append_notes
from .host_groups import HostGroups
from .host_state import is_failure
from .identity import TaskResult
from .plan import Plan
from .stages import API, NETWORK, NODES, STAGES, Stage

READY, SKIPPED, UNMET = "ready", "skipped", "unmet"
_BAR_WIDTH = 32
_NOTHING_TO_WAIT_FOR = "nothing to wait for"
_NO_EXPECTED_NODES = "No node count or names were stated, so these are all the registered nodes."


class StageOutcome(NamedTuple):
    name: str
    status: str
    message: str = ""
    # None if the stage had no task of its own.
    elapsed: float | None = None
    is_reached: bool = True
    pending: tuple[Any, ...] = ()
    notes: tuple[str, ...] = ()
    hint: str = ""


class Outcome(NamedTuple):
    # The host that ran the wait.
    host: str
    elapsed: float
    stages: list[StageOutcome]
    is_failed: bool = False
    # The message to fail this host with. Empty unless the role has failed although no task of this host has.
    failure_message: str = ""

    @property
    def is_ready(self) -> bool:
        return all(stage.status != UNMET for stage in self.stages)


def _has_passed_check(network_result: TaskResult) -> bool:
    return any(check["state"] == "passed" for checks in network_result["nodes"].values() for check in checks.values())


def _evaluate_result(stage: Stage, plan: Plan, result: TaskResult) -> StageOutcome:
    message, notes = result.get("msg", ""), tuple(result.get("notes", ()))
    outcome = StageOutcome(stage.name, READY, message, result.get("elapsed"), notes=notes)
    is_empty = "summary" in result and not any(result["summary"].values())
    if not result.get("ready"):
        hint = stage.empty_hint if is_empty else ""
        return outcome._replace(status=UNMET, pending=tuple(result.get("pending", ())), hint=hint)
    if is_empty and stage.is_skipped_if_empty:
        message = append_notes(f"{_NOTHING_TO_WAIT_FOR}.", list(notes)) if notes else _NOTHING_TO_WAIT_FOR
        return outcome._replace(status=SKIPPED, message=message)
    if result.get("unchecked") and not _has_passed_check(result):
        return outcome._replace(status=SKIPPED)
    if stage.name == NODES and not plan["has_expected_nodes"]:
        return outcome._replace(message=f"{message} {_NO_EXPECTED_NODES}")
    return outcome


def evaluate_stages(plan: Plan, results: dict[str, TaskResult]) -> list[StageOutcome]:
    outcomes: list[StageOutcome] = []
    for stage in STAGES:
        unmet_name = next((outcome.name for outcome in outcomes if outcome.status == UNMET), None)
        if stage.name in results:
            outcome = _evaluate_result(stage, plan, results[stage.name])
        elif stage.name not in plan["stages"]:
            outcome = StageOutcome(stage.name, SKIPPED, plan["skip_reasons"].get(stage.name, _NOTHING_TO_WAIT_FOR))
        elif unmet_name:
            outcome = StageOutcome(stage.name, SKIPPED, f"not reached, because {unmet_name} is unmet", is_reached=False)
        else:
            outcome = StageOutcome(stage.name, UNMET, "not reached in time")
        outcomes.append(outcome)
    return outcomes


def _describe_missing_membership(groups: HostGroups) -> str:
    state = groups.own_state
    cause = (state.get_result("kubeconfig_wait") or state.get_result("initial_check")).get("msg", "").rstrip(".")
    peer_names = groups.list_checked_peers()
    if not peer_names:
        return f"{cause}, and no other host of the play could reach a cluster."
    return (
        f"{cause}, and {state.name} is not a Node of the cluster of {format_truncated_list(peer_names)}: no Node has a "
        f"name or address that only this host has ({', '.join(sorted(state.aliases))}). If this host is not meant to "
        "join, or its Node has another name, set post_bootstrap_host."
    )


def build_outcome(groups: HostGroups, now: float) -> Outcome:
    own_state = groups.own_state
    plan, elapsed = own_state.plan, now - own_state.plan["start_time"]
    state = groups.find_finished_wait()
    if not state and not groups.find_membership(own_state):
        message = _describe_missing_membership(groups)
        is_failed = plan["on_timeout"] == "fail" and not plan["is_check_mode"]
        stages = evaluate_stages(plan, {API: {"msg": message, "elapsed": round(elapsed, 3)}})
        if not is_failed:
            stages[0] = stages[0]._replace(notes=(message,))
        return Outcome(own_state.name, elapsed, stages, is_failed, message if is_failed else "")
    results = (state or own_state).stage_results
    failed_name = next((name for name, result in results.items() if is_failure(result)), None)
    outcome = Outcome(
        (state or own_state).name, elapsed, evaluate_stages(plan, results), bool(failed_name) or not state
    )
    if state and state is not own_state and failed_name:
        message = f"The stage {failed_name} is unmet. {state.name} ran the wait for this cluster and reports the cause."
        return outcome._replace(failure_message=message)
    return outcome


def _build_stage_row(stage: StageOutcome) -> dict[str, Any]:
    message = f"{stage.message.rstrip('.')}. {stage.hint}" if stage.hint else stage.message
    row = {"name": stage.name, "status": stage.status, "elapsed": stage.elapsed or 0, "msg": message}
    return {**row, "pending": list(stage.pending)} if stage.status == UNMET else row


def build_report(outcome: Outcome) -> dict[str, Any]:
    return {
        "ready": outcome.is_ready,
        "elapsed": round(outcome.elapsed, 3),
        "host": outcome.host,
        "failed": outcome.is_failed,
        "stages": list(map(_build_stage_row, outcome.stages)),
    }


def _format_headline(outcome: Outcome) -> str:
    return f"{'Ready' if outcome.is_ready else 'Not ready'} after {format_duration(outcome.elapsed)}"


def _list_notes(outcome: Outcome) -> list[str]:
    """The network stage prints its own notes, and `settled` repeats the others, except those about `rules`."""
    *stages, settled = outcome.stages
    notes = [note for stage in stages if stage.name != NETWORK for note in stage.notes]
    return list(dict.fromkeys(notes + [note for note in settled.notes if note.startswith(NOTE_PREFIX)]))


def format_summary(outcome: Outcome, own_name: str) -> str:
    """Return one line for a cluster that was ready from the start."""
    if outcome.host != own_name:
        return f"{_format_headline(outcome)}, as checked by {outcome.host}"
    ready_names = ", ".join(stage.name for stage in outcome.stages if stage.status == READY)
    return append_notes(f"{_format_headline(outcome)}: {ready_names or _NOTHING_TO_WAIT_FOR}.", _list_notes(outcome))


def format_timeline(outcome: Outcome) -> list[str]:
    """Each bar starts where the previous one ended. The bars fit 80 columns inside a debug message."""
    timed_stages = [stage for stage in outcome.stages if stage.status != SKIPPED]
    scale = _BAR_WIDTH / max(sum(stage.elapsed or 0 for stage in timed_stages), 1.0)
    lines, start = [], 0.0
    for stage in outcome.stages:
        line = f"{stage.name:<14}{stage.status if stage.is_reached else 'not reached':<8}"
        if stage.status != SKIPPED and stage.elapsed is not None:
            end = start + stage.elapsed * scale
            offset = min(round(start), _BAR_WIDTH - 1)
            bar = " " * offset + (("#" if stage.status == READY else "x") * (round(end) - offset) or ".")
            line += f"{format_duration(stage.elapsed):>7} |{bar:<{_BAR_WIDTH}}|"
            start = end
        lines.append(line.rstrip())
    hints = [stage.hint for stage in outcome.stages if stage.hint]
    return [*lines, *hints, *(f"Note: {note}" for note in _list_notes(outcome)), _format_headline(outcome)]
