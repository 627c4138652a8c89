"""Reads the manifests of `src` and `definition`: on the controller, or with `remote_src` on the target."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from .._common.formatting import format_truncated_list
from .._common.unstructured import get_dict
from .._manifests.objects import (
    MAX_MANIFEST_BYTES,
    Manifest,
    iter_manifests,
    parse_manifests,
)
from .errors import OptionError

_MANIFEST_SUFFIXES = (".yaml", ".yml", ".json")
# Reading gets at least this long, however little of the timeout remains.
_MIN_READ_SECONDS = 1.0


class DeadlineExceededError(Exception):
    """The task's deadline passed while its manifests were being read."""


def compute_read_deadline(remaining_seconds: float) -> float:
    return time.time() + max(remaining_seconds, _MIN_READ_SECONDS)


def build_read_error(path: Path, error: OSError) -> OptionError:
    return OptionError(f"src: cannot read {error.filename or path}: {error.strerror}")


def _is_manifest_file(path: Path) -> bool:
    return path.suffix.lower() in _MANIFEST_SUFFIXES


def _is_ignored_file(path: Path) -> bool:
    # A hidden file with a manifest suffix is read, unless it is macOS metadata (._) or an editor's lock file (.#).
    return path.name.startswith(("._", ".#") if _is_manifest_file(path) else ".")


def _is_registered_result(value: Any) -> bool:
    return isinstance(value, dict) and "kind" not in value and bool(value.keys() & {"changed", "result", "results"})


class ManifestLoader:
    """Collects manifests in `objects`, and in `skipped_files` each file that supplied none, with the reason."""

    def __init__(
        self, read_file: Callable[[str], bytes], *, deadline: float = math.inf, keeps_content: bool = False
    ) -> None:
        """`deadline` is in seconds since the epoch. `keeps_content` retains each whole object, for a dry run."""
        self._read_file = read_file
        self._deadline = deadline
        self._keeps_content = keeps_content
        self._total_bytes = 0
        self.objects: list[Manifest] = []
        self.skipped_files: list[str] = []

    def add_path(self, path: Path, recursive: bool | None = None) -> None:
        """Add a file or a directory. If `recursive` is None, a manifest in a subdirectory is an error."""
        try:
            for file_path in list(self._iter_manifest_files(path, recursive)) if path.is_dir() else [path]:
                self._add_file(file_path)
        except OSError as error:
            raise build_read_error(path, error) from None

    def add_definition(self, value: Any, origin: str = "definition") -> None:
        """Add YAML text, an object, a registered result or a list of those. Errors name it as `origin`."""
        if isinstance(value, list):
            for item_number, item in enumerate(value, 1):
                self.add_definition(item, f"{origin}, item {item_number}")
        elif _is_registered_result(value):
            self._add_registered_result(value, origin)
        elif isinstance(value, dict) or value is None:
            self.objects += iter_manifests(value, origin, keeps_content=self._keeps_content)
        else:
            content = str(value).encode(errors="replace")
            self._count_bytes(len(content), origin)
            self.objects += self._parse_content(content, origin)

    def reject_empty_manifests(self, options: str) -> None:
        """Raise OptionError if no object must exist. `options` names the options that supplied the manifests."""
        if all("hook" in manifest for manifest in self.objects):
            skipped_note = f"; skipped: {format_truncated_list(self.skipped_files)}" if self.skipped_files else ""
            raise OptionError(
                f"{options}: the manifests contain no objects to wait for, other than Helm hooks{skipped_note}"
            )

    def _walk_directory(self, directory: Path, visited_directories: set[Path]) -> Iterator[Path]:
        """Yield the files at any depth. `visited_directories` breaks symlink loops."""
        self._check_deadline()
        visited_directories.add(directory.resolve())
        for path in sorted(directory.iterdir()):
            if not path.is_dir():
                if not _is_ignored_file(path):
                    yield path
            elif not path.name.startswith(".") and path.resolve() not in visited_directories:
                yield from self._walk_directory(path, visited_directories)

    def _iter_manifest_files(self, directory: Path, recursive: bool | None) -> Iterator[Path]:
        for path in self._walk_directory(directory, set()):
            if recursive or path.parent == directory:
                if _is_manifest_file(path):
                    yield path
                else:
                    self.skipped_files.append(f"{path} (not .yaml, .yml or .json)")
            elif recursive is None and _is_manifest_file(path):
                raise OptionError(
                    f"src: {directory} has manifests in a subdirectory, such as {path.relative_to(directory)}; "
                    "set recursive: true to include them, or recursive: false to skip them"
                )

    def _add_file(self, path: Path) -> None:
        if not path.is_file():
            raise OptionError(f"src: {path} is not a file or a directory")
        self._count_bytes(path.stat().st_size, str(path))
        manifests = self._parse_content(self._read_file(str(path)), str(path))
        self.objects += manifests
        if not manifests:
            self.skipped_files.append(f"{path} (no object)")

    def _add_registered_result(self, result: dict[str, Any], origin: str) -> None:
        if result.get("failed") or result.get("error"):
            raise OptionError(f"{origin}: this is the registered result of a task that failed, so it may lack objects")
        if result.get("skipped") and "results" not in result:
            return
        objects_key = next((key for key in ("results", "result", "resources") if key in result), None)
        if not objects_key:
            raise OptionError(
                f"{origin}: this registered result contains no objects; for command or helm_template, pass its stdout"
            )
        # The response to a deletion is a Status, not the deleted object.
        if get_dict(result, objects_key).get("kind") != "Status":
            self.add_definition(result[objects_key], origin)

    def _parse_content(self, content: bytes, origin: str) -> list[Manifest]:
        return parse_manifests(content, origin, self._check_deadline, keeps_content=self._keeps_content)

    def _check_deadline(self) -> None:
        if time.time() > self._deadline:
            raise DeadlineExceededError

    def _count_bytes(self, byte_count: int, origin: str) -> None:
        self._check_deadline()
        self._total_bytes += byte_count
        if self._total_bytes > MAX_MANIFEST_BYTES:
            raise OptionError(f"{origin}: the manifests are larger than the limit of {MAX_MANIFEST_BYTES >> 20} MiB")
