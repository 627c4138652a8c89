"""The first code that a target runs.

It is sent as source text, followed by a call of bootstrap_agent, so it must not import from this collection.
"""

from __future__ import annotations

import binascii
import gc
import json
import marshal
import os
import sys
import time
import zlib
from contextlib import suppress
from importlib.machinery import ModuleSpec, PathFinder
from types import CodeType
from typing import Any

# The name of module_utils on the target.
PACKAGE_NAME = "kubeready_core"
SCRIPT_REMOVED_MARKER = "kubeready-removed"
STALE_BYTECODE_MARKER = "kubeready-stale-bytecode"
# The target's own PyYAML takes precedence, because only an installed copy can have the fast C parser.
_FALLBACK_PACKAGE = "yaml"


def _is_installed_fallback(name: str) -> bool:
    if name.partition(".")[0] != _FALLBACK_PACKAGE:
        return False
    # A directory named yaml without __init__.py has a spec, but no origin.
    installed_spec = PathFinder.find_spec(_FALLBACK_PACKAGE)
    return bool(installed_spec and installed_spec.origin)


class InMemoryImporter:
    """Imports from source text and code objects by module name, so that no file is left on the target."""

    def __init__(self, sources: dict[str, str], code_objects: dict[str, CodeType]) -> None:
        self._sources, self._code_objects = sources, code_objects
        self._has_compiled = False
        self._parallel_compiler: Any = None

    def _has_module(self, name: str) -> bool:
        return name in self._sources or name in self._code_objects

    def find_spec(self, name: str, *_unused: Any) -> ModuleSpec | None:
        is_package = self._has_module(f"{name}.__init__")
        if not (is_package or self._has_module(name)) or _is_installed_fallback(name):
            return None
        return ModuleSpec(name, self, is_package=is_package)  # type: ignore[arg-type]

    def create_module(self, _spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: Any) -> None:
        name = module.__name__
        key = name if self._has_module(name) else f"{name}.__init__"
        if self._parallel_compiler:
            received = self._parallel_compiler.receive_code_objects()
            if any(received_name in self._code_objects for received_name in received):
                # The two processes have met, so the other would only repeat what this one has compiled.
                self._parallel_compiler.stop()
            self._code_objects.update(received)
        if key not in self._code_objects:
            self._code_objects[key] = self._compile_module(key)
            self._has_compiled = True
        exec(self._code_objects[key], vars(module))  # noqa: S102

    def _compile_module(self, key: str) -> CodeType:
        return compile(self._sources[key], key.removesuffix(".__init__"), "exec", dont_inherit=True)

    def start_parallel_compiler(self, import_order: list[str]) -> None:
        """Compile the modules in `import_order` from the last to the first, if this host has a second core."""
        if sys.platform != "linux" or len(os.sched_getaffinity(0)) < 2:
            return
        module = __import__(f"{PACKAGE_NAME}._execution.agent.parallel_compiler", fromlist=["ParallelCompiler"])
        names = (name for name in reversed(import_order) if not _is_installed_fallback(name))
        with suppress(OSError):
            self._parallel_compiler = module.ParallelCompiler(names, self._compile_module)

    def export_bytecode(self) -> dict[str, Any] | None:
        """Return all code objects in the form that bootstrap_agent accepts, or None if none was compiled here."""
        if not self._has_compiled:
            return None
        code_objects = dict(self._code_objects)
        return {
            "version": sys.version,
            "names": list(code_objects),
            "data": compress_payload(marshal.dumps(code_objects)),
        }


def compress_payload(content: bytes) -> str:
    return binascii.b2a_base64(zlib.compress(content, level=1), newline=False).decode()


def decompress_payload(encoded: str) -> bytes:
    return zlib.decompress(binascii.a2b_base64(encoded))


def install_importer(encoded_sources: str, encoded_bytecode: str = "") -> InMemoryImporter:
    """Make the modules in both arguments importable. They are compressed dicts, as JSON and marshalled."""
    # The bytecode is what export_bytecode returned for the same user on this host.
    code_objects = marshal.loads(decompress_payload(encoded_bytecode)) if encoded_bytecode else {}  # noqa: S302
    importer = InMemoryImporter(json.loads(decompress_payload(encoded_sources)), code_objects)
    sys.meta_path.insert(0, importer)
    return importer


def bootstrap_agent(encoded_sources: str, encoded_bytecode: str, encoded_parameters: str, script_path: str) -> None:
    """`script_path` is the file that contains this script and the request. It is empty with pipelining."""
    start_time = time.monotonic()
    # Importing allocates many objects and frees few, so garbage collection would only slow it down.
    gc.disable()
    if script_path and os.access(os.path.dirname(script_path), os.W_OK):
        os.unlink(script_path)
        os.rmdir(os.path.dirname(script_path))
        print(SCRIPT_REMOVED_MARKER, flush=True)
    parameters = json.loads(decompress_payload(encoded_parameters))
    if encoded_bytecode and parameters["bytecode_version"] != sys.version:
        sys.exit(STALE_BYTECODE_MARKER)
    importer = install_importer(encoded_sources, encoded_bytecode)
    if not encoded_bytecode:
        importer.start_parallel_compiler(parameters["import_order"])
    server = __import__(f"{PACKAGE_NAME}._execution.agent.server", fromlist=["start_agent"])
    export_bytecode = importer.export_bytecode if parameters["exports_bytecode"] else lambda: None
    server.start_agent(**parameters["agent"], start_time=start_time, export_bytecode=export_bytecode)
