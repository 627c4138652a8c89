"""Starts the remote agent on a target, and polls it for progress lines, debug records and the result."""

from __future__ import annotations

import secrets
import shlex
import time
from functools import partial

from ...module_utils._execution.agent.bootstrap import SCRIPT_REMOVED_MARKER, STALE_BYTECODE_MARKER
from ...module_utils._execution.agent.poll_client import MESSAGES_MARKER, STOP_TIMEOUT
from ...module_utils._execution.target import Message
from ...module_utils._report.result import Result
from .action_adapter import CommandResult
from .bytecode_cache import BytecodeCache
from .payload import build_launch_script, build_poll_script
from .session import RemoteSession
from .supervision import clean_up_on_interrupt

# A poll blocks for a third of the remaining timeout, within these limits.
_MIN_POLL_SECONDS = 1.0
_MAX_POLL_SECONDS = 5.0
# Near or after the deadline, a poll command may still run this much longer than its poll.
_POLL_GRACE_SECONDS = 3.0
_SCRIPT_NAME = "kubeready.py"
# Python's exit code if it cannot open its script.
_MISSING_SCRIPT_EXIT_CODE = 2


class AgentUnavailableError(Exception):
    """The agent cannot run on this target. The message is the reason."""


class AgentRunner:
    def __init__(self, session: RemoteSession, interpreter: str) -> None:
        self._session = session
        self._adapter = adapter = session.adapter
        self._python_command = f"{adapter.build_environment_prefix()} {interpreter}"
        self._is_pipelining_enabled = adapter.is_pipelining_enabled
        self._can_reconnect = adapter.retry_count > 0
        self._socket_name = f"kubeready-{secrets.token_hex(16)}"
        self._bytecode_cache = BytecodeCache((session.host_name, interpreter, *adapter.target_identity))

    def run_wait(self) -> Result:
        """Return a result for finalize_result. Raises AgentUnavailableError, and the errors of RemoteSession."""
        start_time = time.monotonic()
        with clean_up_on_interrupt(self._clean_up_target):
            messages = self._launch_agent()
            # The agent sends its first progress line no sooner than _MIN_POLL_SECONDS after the wait starts. The
            # rest of the launch time estimates how long this target takes to start a command.
            startup_seconds = max(time.monotonic() - start_time - _MIN_POLL_SECONDS, 0)
            while not messages:
                messages = self._poll_agent(startup_seconds=startup_seconds)
        self._session.flush_progress()
        if "unavailable" in messages:
            raise AgentUnavailableError(messages["unavailable"])
        if messages.get("bytecode"):
            self._bytecode_cache.store_bytecode(messages["bytecode"])
        return dict(messages["result"])

    def _clean_up_target(self) -> None:
        self._adapter.remove_temp_directory()
        # Such an agent cannot distinguish an interrupt from a dropped connection.
        if self._can_reconnect:
            self._execute_poll_command(timeout=STOP_TIMEOUT)

    def _launch_agent(self) -> Message:
        call_target = partial(self._session.call_target, self._execute_launch_command, activity="starting")
        output = call_target(timeout=self._session.compute_command_timeout())
        if STALE_BYTECODE_MARKER in output.stdout + output.stderr:
            # An earlier task has replaced the target's Python.
            self._bytecode_cache.clear()
            output = call_target(timeout=self._session.compute_command_timeout())
        if self._can_reconnect and output.return_code == _MISSING_SCRIPT_EXIT_CODE:
            # Ansible may have repeated the command after the first attempt had started the agent and deleted the file.
            return self._poll_agent(startup_seconds=self._session.connect_seconds)
        return self._parse_output(output)

    def _execute_launch_command(self) -> CommandResult:
        agent_parameters = {
            "socket_name": self._socket_name,
            "idle_timeout": self._session.connect_seconds,
            "can_reconnect": self._can_reconnect,
        }

        def build_script(script_path: str) -> bytes:
            bytecode = self._bytecode_cache.load_bytecode()
            return build_launch_script(self._session.request, agent_parameters, bytecode, script_path)

        if self._is_pipelining_enabled:
            return self._adapter.execute_command(self._python_command, build_script(""))
        script_path = self._adapter.upload_file(_SCRIPT_NAME, build_script)
        output = self._adapter.execute_command(f"{self._python_command} {shlex.quote(script_path)}", None)
        # The script deletes its own directory, unless an unprivileged become user lacks the permission.
        if SCRIPT_REMOVED_MARKER in output.stdout:
            self._adapter.release_temp_directory()
        self._adapter.remove_temp_directory()
        return output

    def _poll_agent(self, *, startup_seconds: float) -> Message:
        poll_seconds = min(max(self._session.remaining_seconds / 3, _MIN_POLL_SECONDS), _MAX_POLL_SECONDS)
        output = self._session.call_target(
            partial(self._execute_poll_command, timeout=poll_seconds),
            timeout=self._session.compute_command_timeout(
                min_seconds=poll_seconds + _POLL_GRACE_SECONDS + startup_seconds
            ),
            activity="polling",
        )
        return self._parse_output(output)

    def _execute_poll_command(self, *, timeout: float) -> CommandResult:
        script, python_command = build_poll_script(self._socket_name, timeout=timeout), f"{self._python_command} -I -S"
        if self._is_pipelining_enabled:
            return self._adapter.execute_command(python_command, script.encode())
        return self._adapter.execute_command(f"{python_command} -c {shlex.quote(script)}", None)

    def _parse_output(self, output: CommandResult) -> Message:
        """Return the messages that end the polling, or an empty dict."""
        # A login script or sudo may have printed lines before the marker.
        _banner, marker, remainder = output.stdout.partition(MESSAGES_MARKER)
        try:
            return self._session.process_messages(remainder.partition("\n")[0])
        except ValueError:
            detail = "the agent process was killed" if marker else (output.stderr + output.stdout).strip()
            raise self._session.build_error(detail or f"the command exited with code {output.return_code}") from None
