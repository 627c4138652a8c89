"""The action plugin of all four modules: parses the options, selects the execution mode and finalizes the result."""

from __future__ import annotations

import os
import time
from functools import partial
from pathlib import Path
from typing import Any

from ansible import constants
from ansible.executor.interpreter_discovery import discover_interpreter
from ansible.plugins.action import ActionBase

from ..module_utils._common.formatting import sanitize_text
from ..module_utils._common.log import LOGGER
from ..module_utils._execution.debug_log import forward_debug_log
from ..module_utils._execution.request import WaitRequest, compute_spent_time
from ..module_utils._execution.results import (
    build_error_result,
    build_read_timeout_result,
    finalize_result,
)
from ..module_utils._execution.runner import run_wait
from ..module_utils._options.argument_specs import COMMON, NEVER_EMPTY, SPECS, Options
from ..module_utils._options.builders.timing import build_timing
from ..module_utils._options.errors import OptionError
from ..module_utils._options.parsers.task import parse_options
from ..module_utils._options.parsers.timing import parse_timing
from ..module_utils._options.validation import validate_arguments
from ..module_utils._options.values import build_empty_error, parse_boolean, to_plain_data
from ..module_utils._options.wait_options import WaitOptions
from ..module_utils._report.result import Result
from ._execution_mode import find_remote_agent_reason, is_auto_interpreter
from ._preload import preload_plugins
from ._progress_writer import ProgressWriter
from ._remote.action_adapter import ActionAdapter
from ._remote.session import RemoteSession, RemoteWaitError

preload_plugins()

TaskVars = dict[str, Any]

_MANIFEST_OPTIONS = ("src", "definition", "resource_definition")
# For these options null conventionally means "unset", and that changes neither the checks nor the cluster or user.
_NULLABLE_OPTIONS = frozenset(
    alias for name in COMMON.keys() - NEVER_EMPTY for alias in (name, *COMMON[name].get("aliases", ()))
)
# The variable that makes a host use the plain module, if it is false.
_REMOTE_AGENT_VARIABLE = "kubeready_remote_agent"
_INTERPRETER_FACT = "discovered_interpreter_python"


class _ManifestTimeoutError(Exception):
    """The timeout expired before the manifests were read. `result` is the task's result."""

    def __init__(self, result: Result) -> None:
        super().__init__(result["msg"])
        self.result = result


class WaitAction(ActionBase):
    _supports_async = True
    module_name = ""

    def run(self, tmp: Any = None, task_vars: Any = None) -> Result:
        base_result: Result = super().run(tmp, task_vars)
        start_time = time.time()
        try:
            request = self._build_request(start_time)
            progress_writer = self._create_progress_writer(request.options, task_vars)
            allows_agent = self._is_remote_agent_allowed(task_vars)
        except OptionError as error:
            result = build_error_result(str(error))
        except _ManifestTimeoutError as error:
            result = error.result
        else:
            request = request._replace(elapsed=time.time() - start_time)
            with forward_debug_log(request, partial(self._write_debug, task_vars)):
                if self._task.async_val:
                    return {**base_result, **self._start_async_module(request, task_vars)}
                result = self._run_request(request, task_vars, progress_writer, allows_agent=allows_agent)
            for line in result.get("requests", ()):
                self._display.vvv(line, task_vars.get("inventory_hostname"))
            if progress_writer:
                progress_writer.write_result(result, is_forced=bool(request.options.label))
        return {**base_result, **finalize_result(result, no_log=bool(self._task.no_log))}

    def _build_request(self, start_time: float) -> WaitRequest:
        """Parse the task's arguments, before any connection to the target. Raises OptionError."""
        arguments, manifest_arguments = self._split_arguments()
        validated = validate_arguments(self.module_name, arguments)
        spent_before_task = compute_spent_time(validated["timeout_from"], start_time)
        if validated.get("remote_src"):
            validated["src"] = manifest_arguments.pop("src", None)
        if manifest_arguments:
            validated["definition"] = self._load_manifests(
                manifest_arguments, validated, timeout_start_time=start_time - spent_before_task
            )
        return WaitRequest(
            parse_options(self.module_name, validated),
            check_mode=bool(self._task.check_mode),
            no_log=bool(self._task.no_log),
            verbosity=self._display.verbosity,
            spent_before_task=spent_before_task,
        )

    def _split_arguments(self) -> tuple[Options, Options]:
        """Return the task's ordinary arguments, and separately those that supply manifests."""
        for name, value in self._task.args.items():
            if value is None and name not in _NULLABLE_OPTIONS:
                raise build_empty_error(name)
        arguments = to_plain_data({name: value for name, value in self._task.args.items() if value is not None})
        manifest_options = _MANIFEST_OPTIONS if "definition" in SPECS[self.module_name] else ()
        manifest_arguments = {name: arguments.pop(name) for name in manifest_options if name in arguments}
        return arguments, manifest_arguments

    def _load_manifests(self, manifest_arguments: Options, validated: Options, *, timeout_start_time: float) -> Options:
        from ..module_utils._options.manifest_loader import DeadlineExceededError, compute_read_deadline
        from ._manifest_loader import load_manifests

        check_mode = bool(self._task.check_mode)
        timeout = build_timing(parse_timing(validated), check_mode=check_mode).timeout
        deadline = compute_read_deadline(timeout_start_time + timeout - time.time())
        try:
            return load_manifests(manifest_arguments, validated, self._find_needle, self._loader, deadline=deadline)
        except DeadlineExceededError:
            result = build_read_timeout_result(timeout, check_mode=check_mode, on_timeout=validated["on_timeout"])
            raise _ManifestTimeoutError(result) from None

    def _create_progress_writer(self, options: WaitOptions, task_vars: TaskVars) -> ProgressWriter | None:
        is_enabled = options.progress
        if is_enabled is None:
            is_enabled = parse_boolean("KUBEREADY_PROGRESS", os.environ.get("KUBEREADY_PROGRESS") or "true")
        if not is_enabled or self._task.no_log:
            return None
        if options.label:
            return ProgressWriter(sanitize_text(options.label))
        is_only_host = self._task.run_once or len(task_vars.get("ansible_play_batch", ())) <= 1
        return ProgressWriter("" if is_only_host else str(task_vars["inventory_hostname"]))

    def _write_debug(self, task_vars: TaskVars, line: str) -> None:
        self._display.vvvv(line, task_vars.get("inventory_hostname"))

    def _get_host_vars(self, task_vars: TaskVars) -> TaskVars:
        """Return the variables of the host that runs the task."""
        delegate = self._task.delegate_to
        return task_vars["ansible_delegated_vars"][delegate] if delegate else task_vars

    def _is_remote_agent_allowed(self, task_vars: TaskVars) -> bool:
        setting = self._get_host_vars(task_vars).get(_REMOTE_AGENT_VARIABLE, True)
        return parse_boolean(_REMOTE_AGENT_VARIABLE, str(self._templar.template(setting)))

    def _create_session(
        self, request: WaitRequest, task_vars: TaskVars, progress_writer: ProgressWriter | None
    ) -> RemoteSession:
        return RemoteSession(
            ActionAdapter(self),
            str(self._task.delegate_to or task_vars["inventory_hostname"]),
            request,
            write_progress=progress_writer.write_line if progress_writer else None,
            write_debug=partial(self._write_debug, task_vars),
        )

    def _run_request(
        self, request: WaitRequest, task_vars: TaskVars, progress_writer: ProgressWriter | None, *, allows_agent: bool
    ) -> Result:
        host_vars = self._get_host_vars(task_vars)
        interpreter_setting = constants.config.get_config_value("INTERPRETER_PYTHON", variables=host_vars)
        interpreter = str(self._templar.template(interpreter_setting))
        reason = find_remote_agent_reason(ActionAdapter(self), request.options, interpreter)
        if reason is None:
            LOGGER.debug("execution mode: in process")
            return self._run_in_process(request, progress_writer)
        from ._remote.agent_runner import AgentRunner, AgentUnavailableError

        session = self._create_session(request, task_vars, progress_writer)
        facts: dict[str, str] = {}
        try:
            if allows_agent:
                LOGGER.debug("execution mode: remote agent, because %s", reason)
                interpreter, facts = self._resolve_interpreter(session, interpreter, host_vars)
                try:
                    result = AgentRunner(session, interpreter).run_wait()
                except AgentUnavailableError as error:
                    result = self._run_plain_module(session, task_vars, reason=str(error))
            else:
                result = self._run_plain_module(session, task_vars, reason=f"{_REMOTE_AGENT_VARIABLE} is false")
        except RemoteWaitError as error:
            result = error.result
        return {**result, "ansible_facts": facts} if facts else result

    def _resolve_interpreter(
        self, session: RemoteSession, interpreter: str, host_vars: TaskVars
    ) -> tuple[str, dict[str, str]]:
        """Return the path of the target's Python, and the facts that cache a discovery."""
        if not is_auto_interpreter(interpreter):
            return interpreter, {}
        if cached_path := host_vars.get("ansible_facts", {}).get(_INTERPRETER_FACT):
            return cached_path, {}
        path = session.call_target(
            partial(discover_interpreter, self, "python", interpreter, host_vars),
            timeout=session.compute_command_timeout(),
            activity="starting",
        )
        # Without delegate_facts, Ansible would store the delegate's interpreter as a fact of the inventory host.
        is_cacheable = not self._task.delegate_to or self._task.delegate_facts
        return path, {_INTERPRETER_FACT: path} if is_cacheable else {}

    def _run_in_process(self, request: WaitRequest, progress_writer: ProgressWriter | None) -> Result:
        # Relative paths resolve as in a module, which on a local connection runs in the playbook's directory.
        previous_directory = Path.cwd()
        os.chdir(self._loader.get_basedir())
        try:
            return run_wait(request, write_progress=progress_writer.write_line if progress_writer else None)
        finally:
            os.chdir(previous_directory)

    def _run_plain_module(self, session: RemoteSession, task_vars: TaskVars, *, reason: str) -> Result:
        from ._remote.module_runner import run_plain_module

        LOGGER.debug("execution mode: plain module, because %s", reason)
        return run_plain_module(session, self.module_name, task_vars)

    def _start_async_module(self, request: WaitRequest, task_vars: TaskVars) -> Result:
        from ._remote.module_runner import start_async_module

        LOGGER.debug("execution mode: plain module, because the task uses async")
        return start_async_module(self._create_session(request, task_vars, None), self.module_name, task_vars)
