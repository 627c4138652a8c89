"""The steps that turn the outcome of a wait into the result of an Ansible task."""

from __future__ import annotations

from .._common.formatting import format_duration, sanitize_text
from .._engine.state_machine import WaitOutcome
from .._report.result import Result

_MAX_ERROR_LENGTH = 1000
_NO_LOG_ERROR = "The task failed with an error that no_log hides; run it without no_log to see the message."
# The action plugin prints these keys. An async task cannot print, so it returns them.
_PRINTED_KEYS = ("explanation", "requests")


def build_error_result(message: str, *, max_length: int = _MAX_ERROR_LENGTH) -> Result:
    """Return the result of a task that fails whatever `on_timeout` is, for example on an invalid option."""
    return {"changed": False, "failed": True, "ready": False, "msg": sanitize_text(message, max_length=max_length)}


def apply_failure_policy(result: Result, outcome: WaitOutcome, *, check_mode: bool, on_timeout: str) -> Result:
    """Mark the `result` of an unsatisfied wait as a failure or a warning. Check mode only reports it."""
    if check_mode and outcome is not WaitOutcome.REJECTED:
        return result
    if on_timeout == "warn" and outcome in (WaitOutcome.TIMED_OUT, WaitOutcome.STUCK):
        return {**result, "warnings": [result["msg"]]}
    return {**result, "failed": True}


def build_read_timeout_result(timeout: float, *, check_mode: bool, on_timeout: str) -> Result:
    """Return the result of a task whose `timeout` expired before its manifests were read."""
    message = f"Not ready after {format_duration(timeout)}: the manifests were still being read."
    result = {"changed": False, "ready": False, "msg": message, "explanation": [message]}
    return apply_failure_policy(result, WaitOutcome.TIMED_OUT, check_mode=check_mode, on_timeout=on_timeout)


def finalize_result(result: Result, *, no_log: bool, is_async: bool = False) -> Result:
    """Return `result` as Ansible receives it. Every result passes through here once, in every execution mode.

    From 2.19, Ansible prints a failure's `msg` and all warnings even under `no_log`. They are therefore replaced with
    the first line of `explanation`, which names no object.
    """
    keeps_printed_keys = is_async and not no_log
    final_result = {key: value for key, value in result.items() if keeps_printed_keys or key not in _PRINTED_KEYS}
    if no_log and not result["ready"]:
        explanation = result.get("explanation")
        final_result["msg"] = explanation[0] if explanation else _NO_LOG_ERROR
        if result.get("warnings"):
            final_result["warnings"] = [final_result["msg"]]
    return final_result
