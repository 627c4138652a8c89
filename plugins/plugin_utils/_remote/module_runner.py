"""Runs a wait as a plain module, which reports no progress."""

from __future__ import annotations

from typing import Any

from ...module_utils._execution.module import MESSAGES_KEY, REQUEST_ARGUMENT
from ...module_utils._report.result import Result
from .payload import build_module_argument
from .session import MIN_LAUNCH_SECONDS, RemoteSession
from .supervision import clean_up_on_interrupt

_ERROR_KEYS = ("module_stdout", "module_stderr", "msg")
# This includes building the AnsiballZ archive, which takes a busy controller many seconds.
_MIN_ASYNC_LAUNCH_SECONDS = 45.0


def _execute_module(session: RemoteSession, name: str, task_vars: dict[str, Any], *, is_async: bool) -> Result:
    arguments = {REQUEST_ARGUMENT: build_module_argument(session.request, is_async=is_async)}
    if is_async:
        timeout = session.compute_command_timeout(min_seconds=_MIN_ASYNC_LAUNCH_SECONDS)
    else:
        # One command both starts the module and blocks for the whole wait.
        timeout = max(session.remaining_seconds, 0) + MIN_LAUNCH_SECONDS
    with clean_up_on_interrupt(session.adapter.remove_temp_directory):
        return session.call_target(
            lambda: session.adapter.execute_module(f"kubeready.core.{name}", arguments, task_vars),
            timeout=timeout,
            activity="starting" if is_async else "running",
        )


def start_async_module(session: RemoteSession, module_name: str, task_vars: dict[str, Any]) -> Result:
    """Return the status of the async job. The module finalizes the result of the wait."""
    return _execute_module(session, module_name, task_vars, is_async=True)


def run_plain_module(session: RemoteSession, module_name: str, task_vars: dict[str, Any]) -> Result:
    """Return a result for finalize_result. Raises the errors of RemoteSession."""
    output = _execute_module(session, module_name, task_vars, is_async=False)
    if MESSAGES_KEY not in output:
        raise session.build_error(" ".join(str(output[key]).strip() for key in _ERROR_KEYS if output.get(key)))
    result = dict(session.process_messages(output[MESSAGES_KEY])["result"])
    # These facts cache Ansible's interpreter discovery.
    return {**result, "ansible_facts": output["ansible_facts"]} if output.get("ansible_facts") else result
