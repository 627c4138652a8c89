"""The generic rule for custom resources.

Each _iter_* function derives statuses from one kind of field in .status. The most severe status is the result, so ready
requires at least one ready status and no other.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

from ..._common.unstructured import (
    KubeObject,
    get_condition,
    get_conditions,
    get_dict,
    get_dicts,
    get_field,
    get_group_and_kind,
    get_int,
    get_string,
    get_strings,
    parse_int,
)
from ..model.generations import check_condition_generation, check_status_version
from ..model.reasons import NO_EVIDENCE, SCALED_TO_ZERO
from ..model.status import (
    FAILED,
    READY,
    STUCK,
    ResourceStatus,
    get_worst_status,
    make_failed,
    make_pending,
    make_ready,
    make_ready_with_note,
    make_stuck,
)
from .conditions import find_summary_condition, get_lone_condition_status, iter_condition_statuses
from .keywords import (
    HEALTHY,
    PROGRESSING,
    UNHEALTHY,
    UNKNOWN,
    classify_phase,
    is_completion,
    is_in_progress,
    is_run_to_completion_kind,
    is_terminal_failure,
    split_words,
)
from .replica_counts import check_surplus_replicas, is_partitioned, iter_count_statuses, iter_fraction_statuses
from .rule_hints import build_rule_option, format_rule

# A status with the keyword that it was derived from: a condition type, a phase, a flag name, or "" for any other.
Evidence = tuple[str, ResourceStatus]

_PHASE_KEYS = ("phase", "state", "status", "health", "result", "compliant")
_POSITIVE_FLAG_NAMES = """ready isReady readyToUse available healthy succeeded success successful synced
    applied pass passed reconciled valid completed connected reachable deployed provisioned installed"""
# The value of each boolean field in a healthy object.
_HEALTHY_FLAG_VALUES = {
    **dict.fromkeys(_POSITIVE_FLAG_NAMES.split(), "true"),
    **dict.fromkeys(("failed", "degraded", "error"), "false"),
}
_ERROR_KEYS = ("error", "errorMessage", "errMsg", "failureMessage", "failureReason")
_ERROR_LIST_KEYS = ("errors", "validationErrors")
_EARLY_PHASES = ("initialized", "initialised")
_NON_CURRENT_WORD_LIST = (
    "history last previous desired target expected spec events transition transitions timestamps attempts revisions"
)
_NON_CURRENT_WORDS = frozenset(_NON_CURRENT_WORD_LIST.split())
# Fields copied from a cloud provider's API, in which "state" can mean anything.
_PROVIDER_KEYS = ("atProvider", "outputs")
_SCHEDULE_TIME_KEYS = ("nextScheduleTime", "lastScheduleTime", "lastExecutionTime")
_MAX_COMPONENT_DEPTH = 3


def _is_current_state_key(key: Any) -> bool:
    """Whether `key` describes the current state, not a past or desired one."""
    return isinstance(key, str) and (key.startswith("lastOperation") or _NON_CURRENT_WORDS.isdisjoint(split_words(key)))


def _iter_components(status: KubeObject) -> Iterator[tuple[str, list[KubeObject]]]:
    """Yield (key, components) for each dict, list of dicts or map of dicts in `status`, such as listeners."""
    for key, value in status.items():
        if isinstance(value, (dict, list)) and _is_current_state_key(key) and "onditions" not in key:
            is_map = isinstance(value, dict) and all(isinstance(component, dict) for component in value.values())
            candidates = value if isinstance(value, list) else value.values() if is_map else [value]
            yield key, [component for component in candidates if isinstance(component, dict)]


def _iter_component_condition_statuses(obj: KubeObject, status: KubeObject) -> Iterator[ResourceStatus]:
    for key, components in _iter_components(status):
        condition_lists = (
            get_conditions(component, "conditions") for component in components if "conditions" in component
        )
        results = [
            get_worst_status(result for _type, result in iter_condition_statuses(obj, conditions, is_component=True))
            for conditions in condition_lists
        ]
        # A component without evidence is pending only if another component under the same key has evidence.
        for result in results if any(results) else ():
            component_result = result or make_pending("NoStatus", "no condition indicates readiness")
            yield component_result._replace(message=f"{key}: {component_result.message}")


def get_status_from_phrase(name: str, phrase: str, detail: str = "") -> ResourceStatus | None:
    category = classify_phase(phrase)
    if category == UNKNOWN:
        return None
    reason = "".join(keyword.capitalize() for keyword in split_words(phrase)[:4])
    message = f"{name} is {phrase}" + (f": {detail}" if detail and category != HEALTHY else "")
    return {HEALTHY: make_ready, PROGRESSING: make_pending, UNHEALTHY: make_stuck}[category](reason, message)


def _list_qualified_phase_keys(block: KubeObject) -> list[str]:
    """Return the keys of `block` that end in a phase key, such as clusterStatus and currentState."""
    return [
        key
        for key in block
        if _is_current_state_key(key) and key.lower().endswith(_PHASE_KEYS) and key not in _PHASE_KEYS
    ]


def _iter_phase_evidence(block: KubeObject, keys: Iterable[str] = _PHASE_KEYS, prefix: str = "") -> Iterator[Evidence]:
    for key in keys:
        phrase = block.get(key)
        if isinstance(phrase, str):
            result = get_status_from_phrase(
                prefix + key, phrase, get_string(block, "message") or get_string(block, "reason")
            )
            if result:
                yield phrase, result


def _iter_early_phase_evidence(status: KubeObject) -> Iterator[Evidence]:
    for key in _PHASE_KEYS:
        phrase = get_string(status, key)
        if phrase.lower() in _EARLY_PHASES:
            yield phrase, make_pending("Initialized", f"{key} is {phrase}, which is only a preliminary step")


def _iter_flag_evidence(block: KubeObject, prefix: str = "") -> Iterator[Evidence]:
    for key, value in block.items():
        flag = str(value).lower() if key in _HEALTHY_FLAG_VALUES and isinstance(value, (bool, str)) else ""
        if flag == _HEALTHY_FLAG_VALUES.get(key) == "true":
            yield key, make_ready("Ready", f"{prefix}{key} is true")
        elif flag in ("true", "false") and flag != _HEALTHY_FLAG_VALUES[key]:
            yield key, make_pending("NotReady", f"{prefix}{key} is {flag}")


def get_first_error(block: KubeObject, key: str) -> str:
    """Return the first message in the list at `key`, whose items are strings or objects with a `message`."""
    messages = get_strings(block, key) + [get_string(error, "message") for error in get_dicts(block, key)]
    return next(filter(None, messages), "")


def _iter_error_statuses(status: KubeObject) -> Iterator[ResourceStatus]:
    for key in _ERROR_KEYS:
        error = get_string(status, key) or get_string(status, f"{key}.message")
        if error and error.lower() != "false":
            yield make_stuck("Error", error)
    for key in _ERROR_LIST_KEYS:
        if error := get_first_error(status, key):
            yield make_stuck("Error", error)


def _iter_blocking_component_statuses(
    block: KubeObject, prefix: str = "", *, depth: int = 1
) -> Iterator[ResourceStatus]:
    """Yield the component statuses that override a True summary condition.

    Such a component is unhealthy, has an error, has too few replicas or has an operation in progress.
    """
    for key, components in _iter_components(block):
        path = f"{prefix}{key}."
        for component in components if key not in _PROVIDER_KEYS else ():
            for phase_key in _PHASE_KEYS:
                is_health = "health" in (key, phase_key)
                for phrase, result in _iter_phase_evidence(component, [phase_key], path):
                    if result.state is STUCK or (result.state is not READY and (is_health or is_in_progress(phrase))):
                        yield result
            yield from (
                result
                for result in iter_count_statuses(component, {}, allow_outdated=True, prefix=path)
                if result.state is not READY
            )
            if depth < _MAX_COMPONENT_DEPTH:
                yield from _iter_blocking_component_statuses(component, path, depth=depth + 1)


def _iter_secondary_evidence(obj: KubeObject, status: KubeObject) -> Iterator[Evidence]:
    """Yield weaker evidence, which may describe one component and not the whole object."""
    yield from (
        ("", result) for result in (*_iter_component_condition_statuses(obj, status), *_iter_error_statuses(status))
    )
    yield from _iter_phase_evidence(status, _list_qualified_phase_keys(status))
    for key, components in _iter_components(status):
        for component in components:
            yield from _iter_phase_evidence(component, prefix=f"{key}.")
            yield from (
                (flag, result)
                for flag, result in _iter_flag_evidence(component, f"{key}.")
                if result.state is not READY
            )
            yield from (
                ("", result)
                for result in (
                    *iter_fraction_statuses(component, allow_zero_total=True),
                    *iter_count_statuses(component, {}, allow_outdated=True, prefix=f"{key}."),
                )
            )


def _iter_run_statuses(status: KubeObject, evidence: list[Evidence]) -> Iterator[ResourceStatus]:
    """Adapt `evidence` to a kind that runs to completion: only completion is ready, and failure is terminal."""
    phases = {get_string(status, key) for key in _PHASE_KEYS if key != "health"} - {""}
    for keyword, result in evidence:
        is_outcome = keyword in phases or keyword in ("Failed", "Complete", "Completed")
        if result.state is STUCK and is_outcome and is_terminal_failure(f"{keyword} {result.reason}"):
            yield result._replace(state=FAILED)
        elif result.state is not READY or is_completion(keyword):
            yield result
        elif keyword in phases or result.reason == "Running":
            yield make_pending(result.reason, f"{result.message}, but the run has not completed")


def get_custom_resource_status(obj: KubeObject) -> ResourceStatus:
    """Compute the status of a custom resource from its conditions, phases, boolean fields and counts."""
    status = {"status": obj["status"]} if isinstance(obj.get("status"), str) else get_dict(obj, "status")
    stalled, conditions = get_condition(obj, "Stalled"), get_conditions(obj)
    if stalled.is_true:
        return check_condition_generation(obj, stalled) or make_failed(stalled.reason or "Stalled", str(stalled))
    counts = (
        *iter_count_statuses(status, get_dict(obj, "spec"), allow_outdated=is_partitioned(obj)),
        *iter_fraction_statuses(status),
        check_surplus_replicas(status, get_dict(obj, "spec")),
    )
    evidence = [*iter_condition_statuses(obj, conditions), *_iter_phase_evidence(status), *_iter_flag_evidence(status)]
    evidence += [
        ("", result)
        for result in (*counts, *_iter_blocking_component_statuses(status), check_status_version(obj))
        if result
    ]
    if find_summary_condition(conditions).is_true:
        qualified_phases = _iter_phase_evidence(status, _list_qualified_phase_keys(status))
        evidence += [
            (phrase, result) for phrase, result in qualified_phases if result.state is STUCK or is_in_progress(phrase)
        ]
    else:
        evidence += (*_iter_early_phase_evidence(status), *_iter_secondary_evidence(obj, status))
    runs_to_completion = is_run_to_completion_kind(get_string(obj, "kind")) and not get_field(obj, "spec.schedule")
    results = _iter_run_statuses(status, evidence) if runs_to_completion else (result for _keyword, result in evidence)
    result = get_worst_status(results)
    if not (result or runs_to_completion or any(get_string(status, key) for key in _PHASE_KEYS)):
        result = get_lone_condition_status(obj, conditions) or _get_idle_status(obj, status)
    return result or _make_no_evidence_status(obj, status)


def _get_idle_status(obj: KubeObject, status: KubeObject) -> ResourceStatus | None:
    """Return ready for an object that its controller has processed, and that has nothing to run at present."""
    if get_conditions(obj) or status.get("active"):
        return None
    if get_field(obj, "spec.schedule") and (key := next(filter(status.get, _SCHEDULE_TIME_KEYS), None)):
        return make_ready("Scheduled", f"scheduled; {key} is {status[key]}")
    if parse_int(get_field(obj, "spec.replicas")) == 0 and get_int(status, "observedGeneration"):
        return make_ready_with_note(SCALED_TO_ZERO, "scaled to 0 replicas")
    return None


def _make_no_evidence_status(obj: KubeObject, status: KubeObject) -> ResourceStatus:
    observations = [f"{key} is {status[key]}" for key in _PHASE_KEYS if get_string(status, key)]
    observations += [f"{condition.type} is {condition.status}" for condition in get_conditions(status, "conditions")]
    detail = f" ({', '.join(observations[:3])})" if observations else ""
    rule = format_rule(*get_group_and_kind(obj), build_rule_option(obj, _PHASE_KEYS))
    return make_pending(
        NO_EVIDENCE,
        f"no status field indicates readiness{detail}; specify what to wait for with conditions, phase or expect, "
        f"or if this status means ready, add {rule}",
    )
