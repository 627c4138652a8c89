"""Builds what a target runs: the scripts that start and poll the remote agent, and the plain module's argument."""

from __future__ import annotations

import json
import re
from functools import cache
from importlib.util import find_spec, resolve_name
from pathlib import Path
from typing import Any

from ...module_utils._execution.agent import bootstrap, poll_client
from ...module_utils._execution.request import WaitRequest
from ...module_utils._execution.serialization import serialize_request
from .bytecode_cache import Bytecode

_MODULE_UTILS_DIRECTORY = Path(bootstrap.__file__).parents[2]
# The modules and packages of module_utils that the agent never imports.
_EXCLUDED_MODULES = (
    "_options.parsers",
    "_options.validation",
    "_execution.module",
    "_execution.zip_imports",
    "_execution.agent.bootstrap",
)
# No target writes YAML, and the C extension cannot be sent. yaml/__init__.py only needs these names to exist.
_OMITTED_YAML_MODULES = ("yaml.cyaml", "yaml.emitter", "yaml.representer", "yaml.serializer")
_YAML_DUMPER_STUB = "Dumper = SafeDumper = None"
# What nearly every task imports, in this order. A thread imports the HTTPS transport and PyYAML to connect early.
_ENTRY_MODULES = (
    f"{bootstrap.PACKAGE_NAME}._options.builders.connection",
    f"{bootstrap.PACKAGE_NAME}._client.transport.https",
    "yaml.loader",
    f"{bootstrap.PACKAGE_NAME}._execution.runner",
)
_RELATIVE_IMPORT = re.compile(r"^from (\.[\w.]*) import (.*)", re.MULTILINE)
# Older Pythons cannot parse bootstrap.py, so the version check precedes its exec(). Removing "" from sys.path keeps
# files in the command's working directory from shadowing modules.
_PREAMBLE = """import sys
sys.path[:] = [path for path in sys.path if path]
if sys.version_info < (3, 9):
    sys.exit("Python 3.9 or later is required, but the interpreter is " + sys.version.split()[0])
"""
# Even inside single quotes, csh rejects a line break and expands "!", and fish unescapes a double backslash.
_LOGIN_SHELL_ESCAPES = str.maketrans({"\n": r"\n", **{character: rf"\x{ord(character):x}" for character in "\\!\"'"}})


def _read_package_sources(directory: Path, package_name: str) -> dict[str, str]:
    """Return the source text of each module under `directory`, by module name."""
    return {
        ".".join((package_name, *path.relative_to(directory).with_suffix("").parts)): path.read_text(encoding="utf-8")
        for path in directory.rglob("*.py")
        # Editors and macOS leave files such as ._name.py, which are not modules.
        if path.stem.isidentifier()
    }


@cache
def _read_library_sources(package_name: str) -> dict[str, str]:
    """Return the sources of the controller's copy of a library, or none if it is not installed."""
    spec = find_spec(package_name)
    sources = _read_package_sources(Path(spec.origin).parent, package_name) if spec and spec.origin else {}
    if package_name == "yaml":
        sources["yaml.dumper"] = _YAML_DUMPER_STUB
    return {name: source for name, source in sources.items() if name not in _OMITTED_YAML_MODULES}


def _select_library_sources(*, uses_expressions: bool) -> dict[str, str]:
    return {**_read_library_sources("yaml"), **(_read_library_sources("jmespath") if uses_expressions else {})}


def _compress_json(value: object) -> str:
    return bootstrap.compress_payload(json.dumps(value).encode())


@cache
def read_agent_sources() -> dict[str, str]:
    """Return the source text of each module of module_utils that the agent can import, by its name on the target."""
    excluded_prefixes = tuple(f"{bootstrap.PACKAGE_NAME}.{name}." for name in _EXCLUDED_MODULES)
    sources = _read_package_sources(_MODULE_UTILS_DIRECTORY, bootstrap.PACKAGE_NAME)
    agent_sources = {name: source for name, source in sources.items() if not f"{name}.".startswith(excluded_prefixes)}
    return {f"{bootstrap.PACKAGE_NAME}.__init__": "", **agent_sources}


@cache
def encode_agent_sources(*, uses_expressions: bool, omitted_names: frozenset[str]) -> str:
    """Return the agent's sources and libraries without `omitted_names`, for bootstrap.install_importer."""
    sources = {**read_agent_sources(), **_select_library_sources(uses_expressions=uses_expressions)}
    return _compress_json({name: source for name, source in sources.items() if name not in omitted_names})


@cache
def compute_import_order() -> list[str]:
    """Return the modules that _ENTRY_MODULES import at their top level, depth first. An error costs only time."""
    sources = {**read_agent_sources(), **_read_library_sources("yaml")}
    visited_names: dict[str, None] = {}

    def visit_module(name: str) -> None:
        if name in sources and name not in visited_names:
            visited_names[name] = None
            for relative_name, members in _RELATIVE_IMPORT.findall(sources[name]):
                base_name = resolve_name(relative_name, name.rpartition(".")[0])
                for imported_name in (base_name, *(f"{base_name}.{member}" for member in members.split(", "))):
                    visit_module(imported_name)

    for entry_name in _ENTRY_MODULES:
        visit_module(entry_name)
    return list(visited_names)


def build_launch_script(
    request: WaitRequest, agent_parameters: dict[str, Any], bytecode: Bytecode, script_path: str
) -> bytes:
    """Return the script that starts the agent. It deletes `script_path`, which is empty with pipelining."""
    parameters = {
        "agent": {"serialized_request": serialize_request(request), **agent_parameters},
        "import_order": [] if bytecode.data else compute_import_order(),
        "bytecode_version": bytecode.version,
        # At the verbosity of the request log, Ansible prints the output of each command.
        "exports_bytecode": not request.has_request_log,
    }
    sources = encode_agent_sources(uses_expressions=request.options.uses_expressions, omitted_names=bytecode.names)
    bootstrap_source = Path(bootstrap.__file__).read_text(encoding="utf-8")
    call = f"bootstrap_agent({sources!r}, {bytecode.data!r}, {_compress_json(parameters)!r}, {script_path!r})"
    return f"{_PREAMBLE}exec({bootstrap_source!r})\n{call}\n".encode()


def build_poll_script(socket_name: str, *, timeout: float) -> str:
    """Return a script of one line, which passes through any login shell as a command-line argument."""
    poll_client_source = Path(poll_client.__file__).read_text(encoding="utf-8")
    script = f"{poll_client_source}\npoll_agent({socket_name!r}, timeout={timeout:.1f})\n"
    return f'exec("{script.translate(_LOGIN_SHELL_ESCAPES)}")'


def build_module_argument(request: WaitRequest, *, is_async: bool) -> str:
    """Return the value of the plain module's REQUEST_ARGUMENT. It contains the task's credentials."""
    libraries = _compress_json(_select_library_sources(uses_expressions=request.options.uses_expressions))
    return json.dumps({"request": serialize_request(request), "libraries": libraries, "is_async": is_async})
