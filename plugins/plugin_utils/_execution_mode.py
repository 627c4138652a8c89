"""Decides whether a wait may run in the Ansible worker process instead of in the remote agent."""

from __future__ import annotations

import sys
from importlib.util import find_spec
from pathlib import Path

from ..module_utils._options.wait_options import WaitOptions
from ._remote.action_adapter import ActionAdapter


def is_auto_interpreter(interpreter: str) -> bool:
    """Return whether `interpreter` is one of Ansible's discovery modes, such as auto_silent, instead of a path."""
    return interpreter.startswith("auto")


def _is_current_interpreter(interpreter: str) -> bool:
    configured_path, current_path = Path(interpreter), Path(sys.executable)
    # Virtual environments link to the same binary, and differ only in the directory of the link.
    return configured_path.parent == current_path.parent and configured_path.resolve() == current_path.resolve()


def find_remote_agent_reason(adapter: ActionAdapter, options: WaitOptions, interpreter: str) -> str | None:
    """Return why the task requires the remote agent, or None if running it in process gives the same result."""
    if not adapter.is_local:
        return "the connection is not local"
    if adapter.uses_become:
        return "the task uses become"
    if adapter.build_environment_prefix():
        return "the task sets environment"
    if not is_auto_interpreter(interpreter):
        return None if _is_current_interpreter(interpreter) else f"ansible_python_interpreter is {interpreter}"
    # With interpreter discovery any Python is acceptable, so this one is used if it has the required libraries.
    if options.uses_expressions and not find_spec("jmespath"):
        return "the controller's Python lacks jmespath"
    return None
