"""The plain module: the execution mode for `async` tasks, and for targets on which the remote agent cannot run."""

from __future__ import annotations

import gc
import json
import os
import select
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from ansible.module_utils import basic

from .agent.bootstrap import install_importer
from .target import Message, run_serialized_request
from .zip_imports import enable_thread_safe_zip_imports

# The only argument that the action plugin passes: JSON with the serialized WaitRequest and its credentials.
REQUEST_ARGUMENT = "_wait_request"
# Without `async`, the only result key: the messages as JSON. The action plugin prints and finalizes their result.
MESSAGES_KEY = "wait_messages"
_SENSITIVE_OPTIONS = ("kubeconfig", "definition")
_STDOUT_DESCRIPTOR = 1

# The rest of module_utils is imported inside the functions, so that its compilation counts toward the timeout.


class _RequestModule(basic.AnsibleModule):  # type: ignore[misc]
    """Keeps REQUEST_ARGUMENT out of `params`, which Ansible logs and returns as `invocation`.

    no_log cannot do that: ansible-core 2.22 returns each no_log value, which an async job writes to its result file.
    """

    def _load_params(self) -> None:
        super()._load_params()
        self.request_argument: str = self.params.pop(REQUEST_ARGUMENT)


def _remove_payload_file(module: basic.AnsibleModule) -> None:
    """Without pipelining, the arguments are in the AnsiballZ file, which a killed controller would never remove."""
    # Not the property `tmpdir`, which creates a directory if Ansible has passed none.
    if module._tmpdir:
        with suppress(OSError):
            for payload_path in Path(module._tmpdir).glob("AnsiballZ_*.py"):
                payload_path.unlink()


def _exit_on_hangup() -> None:
    """Without a terminal, nothing signals a module whose controller has exited."""
    poller = select.poll()
    # With an empty event mask, poll() reports only a hang-up, an error or an unsupported descriptor.
    poller.register(_STDOUT_DESCRIPTOR, 0)
    if any(events & (select.POLLHUP | select.POLLERR) for _descriptor, events in poller.poll()):
        os._exit(1)


def _exit_with_result(module: basic.AnsibleModule, result: dict[str, Any]) -> None:
    from .results import finalize_result

    result = finalize_result(result, no_log=module.no_log, is_async=True)
    for warning in result.pop("warnings", []):
        module.warn(warning)
    if result.pop("failed", False):
        module.fail_json(**result)
    module.exit_json(**result)


def _run_for_action_plugin(*, start_time: float) -> None:
    module = _RequestModule({}, supports_check_mode=True)
    _remove_payload_file(module)
    parameters = json.loads(module.request_argument)
    # Importing allocates many objects and frees few, so garbage collection would only slow it down.
    gc.disable()
    install_importer(parameters["libraries"])
    if not parameters["is_async"]:
        threading.Thread(target=_exit_on_hangup, daemon=True).start()
    messages: list[Message] = []
    result = run_serialized_request(parameters["request"], messages.append, start_time=start_time, has_progress=False)
    if parameters["is_async"]:
        _exit_with_result(module, result)
    module.exit_json(**{MESSAGES_KEY: json.dumps([*messages, {"result": result}])})


def _run_standalone(module_name: str) -> None:
    """Parse the arguments of a module that runs without its action plugin, and run the wait."""
    from .._options.argument_specs import SPECS
    from .._options.errors import OptionError
    from .._options.parsers.task import parse_options
    from .._options.validation import validate_arguments
    from .request import WaitRequest, compute_spent_time
    from .results import build_error_result
    from .runner import run_wait

    argument_spec = {
        name: {**option, "no_log": True} if name in _SENSITIVE_OPTIONS else option
        for name, option in SPECS[module_name].items()
    }
    module = basic.AnsibleModule(argument_spec, supports_check_mode=True)
    _remove_payload_file(module)
    arguments = {name: module.params[name] for name in argument_spec if module.params[name] is not None}
    try:
        if "definition" in arguments or ("src" in arguments and not arguments["remote_src"]):
            raise OptionError("src and definition require the action plugin, which reads manifests on the controller")
        options = parse_options(module_name, validate_arguments(module_name, arguments))
    except OptionError as error:
        result = build_error_result(str(error))
    else:
        spent_before_task = compute_spent_time(options.timeout_from, time.time())
        result = run_wait(
            WaitRequest(
                options,
                check_mode=module.check_mode,
                no_log=module.no_log,
                verbosity=module._verbosity,
                spent_before_task=spent_before_task,
            )
        )
    _exit_with_result(module, result)


def main(module_name: str) -> None:
    enable_thread_safe_zip_imports()
    if REQUEST_ARGUMENT in (basic._load_params() or {}):
        _run_for_action_plugin(start_time=time.monotonic())
    else:
        _run_standalone(module_name)
