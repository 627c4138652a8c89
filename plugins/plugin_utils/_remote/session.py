"""What the remote agent and the plain module share on the controller: the deadline, timeouts and messages."""

from __future__ import annotations

import json
import queue
import time
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

from ansible.errors import AnsibleConnectionFailure

from ...module_utils._common.formatting import format_duration, sanitize_text
from ...module_utils._execution.request import WaitRequest
from ...module_utils._execution.results import build_error_result
from ...module_utils._execution.target import Message
from ...module_utils._options.builders.timing import build_timing
from ...module_utils._report.result import Result
from .action_adapter import ActionAdapter
from .supervision import RemoteCall

Output = TypeVar("Output")

# A command times out this long after the wait's deadline, which leaves the target time for its diagnosis.
_DEADLINE_GRACE_SECONDS = 1.8
# Starting a wait gets at least this long, however short the timeout is.
MIN_LAUNCH_SECONDS = 15.0
# A command that does not block for the whole wait never runs longer than this, however distant the deadline is.
_MAX_COMMAND_SECONDS = 45.0
# The time that a poll command needs to connect to the agent.
_POLL_CONNECT_SECONDS = 0.6
# Added to Ansible's connection timeout to give the time that one login may take.
_LOGIN_GRACE_SECONDS = 2.0
# Before retry n, counted from 0, Ansible's ssh plugin pauses for 2**n - 1 seconds, up to this limit.
_MAX_RETRY_PAUSE_SECONDS = 30

_MAX_OUTPUT_LENGTH = 400
_MAX_MESSAGE_LENGTH = 1500


class RemoteWaitError(Exception):
    """The target is reachable, but has returned no result. `result` is the task's result."""

    def __init__(self, result: Result) -> None:
        super().__init__(result["msg"])
        self.result = result


class RemoteSession:
    def __init__(
        self,
        adapter: ActionAdapter,
        host_name: str,
        request: WaitRequest,
        *,
        write_progress: Callable[[str], None] | None,
        write_debug: Callable[[str], None],
    ) -> None:
        self.adapter = adapter
        self.host_name = host_name
        self._request = request
        self._write_progress = write_progress
        self._write_debug = write_debug
        self._task_start_time = time.monotonic() - request.elapsed
        timing = build_timing(
            request.options.timing, check_mode=request.check_mode, spent_before_task=request.spent_before_task
        )
        self._deadline = self._task_start_time + timing.timeout - timing.spent_before_task
        self._pending_progress_lines: list[str] = []
        self._last_progress_line = ""
        adapter.prepare_for_threads()

    @property
    def request(self) -> WaitRequest:
        """The request, with the time that the task has taken until now."""
        return self._request._replace(elapsed=time.monotonic() - self._task_start_time)

    @property
    def remaining_seconds(self) -> float:
        return self._deadline - time.monotonic()

    @property
    def connect_seconds(self) -> float:
        """How long Ansible may take to start a command, with all its retries."""
        retry_count = self.adapter.retry_count
        pause_seconds: int = sum(min(2**index - 1, _MAX_RETRY_PAUSE_SECONDS) for index in range(retry_count))
        return (self.adapter.connection_timeout + _LOGIN_GRACE_SECONDS) * (retry_count + 1) + pause_seconds

    def compute_command_timeout(self, *, min_seconds: float = MIN_LAUNCH_SECONDS) -> float:
        timeout = max(self.remaining_seconds + _DEADLINE_GRACE_SECONDS, min_seconds)
        return min(timeout, max(_MAX_COMMAND_SECONDS, self.connect_seconds))

    def call_target(self, function: Callable[[], Output], *, timeout: float, activity: str) -> Output:
        """Return `function()`. Raises AnsibleConnectionFailure if the connection closes or `timeout` seconds pass."""
        deadline, call = time.monotonic() + timeout, RemoteCall(function)
        try:
            # Users press Ctrl-C in response to a progress line, and the agent notices that immediately only while a
            # poll client is connected. Progress is therefore printed once this command has had time to connect.
            with suppress(queue.Empty):
                return call.wait_for_result(timeout=_POLL_CONNECT_SECONDS)
            self.flush_progress()
            return call.wait_for_result(timeout=deadline - time.monotonic())
        except queue.Empty:
            call.abort()
            # Removing the directory would block on the same connection.
            self.adapter.release_temp_directory()
            problem, detail = f"timed out after {format_duration(timeout)}", ""
        except AnsibleConnectionFailure as error:
            # Ansible's own message describes a host that the task has never reached.
            if activity != "polling":
                raise
            problem, detail = "was closed", str(error)
        summary = f"The connection to {self.host_name} {problem} while {activity} the remote wait"
        # From 2.19, Ansible prints this message even under no_log.
        message = f"{summary}." if self._request.no_log else self._format_message(summary, detail)
        raise AnsibleConnectionFailure(message)

    def _format_message(self, summary: str, detail: str) -> str:
        detail = detail.strip()[-_MAX_OUTPUT_LENGTH:]
        last_progress = f" Last progress: {self._last_progress_line}" if self._last_progress_line else ""
        message = f"{summary}: {detail}.{last_progress}" if detail else f"{summary}.{last_progress}"
        return sanitize_text(message, max_length=_MAX_MESSAGE_LENGTH)

    def build_error(self, detail: str) -> RemoteWaitError:
        """`detail` is what the target has printed. Unlike the `explanation`, it is not safe to show under no_log."""
        summary = f"The remote wait on {self.host_name} failed"
        result = build_error_result(self._format_message(summary, detail), max_length=_MAX_MESSAGE_LENGTH)
        return RemoteWaitError({**result, "explanation": [f"{summary}."]})

    def process_messages(self, messages_json: str) -> Message:
        """Handle the progress and debug messages, and return the others as one dict. Raises ValueError."""
        other_messages: Message = {}
        for message in json.loads(messages_json):
            if "debug" in message:
                self._write_debug(message["debug"])
            elif "progress" in message:
                self._last_progress_line = message["progress"]
                self._pending_progress_lines.append(self._last_progress_line)
            else:
                other_messages.update(message)
        return other_messages

    def flush_progress(self) -> None:
        lines, self._pending_progress_lines = self._pending_progress_lines, []
        if self._write_progress:
            for line in lines:
                self._write_progress(line)
