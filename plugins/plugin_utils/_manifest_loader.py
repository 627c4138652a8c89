"""Finds and decrypts the manifests of `src` on the controller, and reads them with those of `definition`."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from ansible.errors import AnsibleError
from ansible.parsing.vault import is_encrypted

from ..module_utils._manifests.objects import ManifestError
from ..module_utils._options.argument_specs import Options
from ..module_utils._options.errors import OptionError
from ..module_utils._options.manifest_loader import ManifestLoader
from ..module_utils._options.values import build_option_error, parse_paths


def _read_file(data_loader: Any, path: str) -> bytes:
    content = Path(path).read_bytes()
    try:
        # The public get_real_file would write the decrypted content to disk. This private method decrypts in memory.
        return data_loader._get_file_contents(path)[0] if is_encrypted(content) else content
    except AnsibleError as error:
        raise OptionError(f"src: cannot read {path}: {error}") from None


def _resolve_paths(src: Any, find_file: Callable[[str, str], str]) -> Iterator[Path]:
    for path in parse_paths("src", src):
        try:
            yield Path(find_file("files", os.path.expanduser(path)))
        except AnsibleError:
            problem = "no such file or directory on the controller; for a path on the target, set remote_src: true"
            raise build_option_error("src", path, problem) from None


def load_manifests(
    manifest_arguments: Options,
    validated: Options,
    find_file: Callable[[str, str], str],
    data_loader: Any,
    *,
    deadline: float,
) -> Options:
    """Return the value of `definition` that parse_options takes. Raises OptionError or DeadlineExceededError.

    `find_file` searches Ansible's file search path, and `data_loader` is Ansible's DataLoader, for vaulted files.
    """
    keeps_content = validated["state"] == "accepted"
    loader = ManifestLoader(partial(_read_file, data_loader), deadline=deadline, keeps_content=keeps_content)
    try:
        for name, value in manifest_arguments.items():
            if name == "src":
                for path in _resolve_paths(value, find_file):
                    loader.add_path(path, recursive=validated["recursive"])
            else:
                loader.add_definition(value)
    except ManifestError as error:
        raise OptionError(str(error)) from None
    if not validated["remote_src"]:
        loader.reject_empty_manifests(" and ".join(manifest_arguments))
    return {"objects": loader.objects, "left_out": loader.skipped_files}
