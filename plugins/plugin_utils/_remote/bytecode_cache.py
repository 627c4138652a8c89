"""Keeps the bytecode that a target has compiled until the end of the run, so that its later tasks compile nothing.

The controller never loads the bytecode, and returns it only to the host and the user that produced it. A target can
therefore run no code with it that it could not run already.
"""

from __future__ import annotations

import hashlib
import json
import os
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from ansible import constants


class Bytecode(NamedTuple):
    # The target's sys.version.
    version: str = ""
    # The modules that `data` contains.
    names: frozenset[str] = frozenset()
    data: str = ""


class BytecodeCache:
    """One file in Ansible's local temporary directory, which the workers share and Ansible deletes at exit."""

    def __init__(self, target_identity: tuple[str, ...]) -> None:
        digest = hashlib.sha256(json.dumps(target_identity).encode()).hexdigest()
        self._path = Path(constants.DEFAULT_LOCAL_TMP, f"kubeready-bytecode-{digest}")

    def load_bytecode(self) -> Bytecode:
        try:
            entry = json.loads(self._path.read_bytes())
            return Bytecode(str(entry["version"]), frozenset(entry["names"]), str(entry["data"]))
        except (OSError, ValueError, LookupError, TypeError):
            return Bytecode()

    def store_bytecode(self, entry: dict[str, Any]) -> None:
        """Store what bootstrap.export_bytecode has returned. A failure only makes the next task compile again."""
        partial_path = self._path.with_suffix(f".{os.getpid()}")
        with suppress(OSError):
            partial_path.write_text(json.dumps(entry))
            partial_path.replace(self._path)

    def clear(self) -> None:
        self._path.unlink(missing_ok=True)
