"""Reads the manifests of `remote_src: true` on the host that connects. Importing this module requires PyYAML."""

from __future__ import annotations

import os
from pathlib import Path

from .._manifests.objects import ManifestError
from .._options.errors import OptionError
from .._options.manifest_loader import DeadlineExceededError, ManifestLoader, build_read_error, compute_read_deadline
from .._options.manifest_targets import build_manifest_targets
from .._options.values import build_option_error
from .._options.wait_options import RemoteManifestTarget, Target, WaitOptions

_VAULT_HEADER = b"$ANSIBLE_VAULT;"


def _read_file(path: str) -> bytes:
    content = Path(path).read_bytes()
    if content.startswith(_VAULT_HEADER):
        raise OptionError(f"src: {path} is encrypted with Ansible Vault, which only the controller can decrypt")
    return content


def _resolve_path(text: str) -> Path:
    """Expand `~` and `$VAR` as for a module option of type path."""
    path = Path(os.path.expanduser(os.path.expandvars(text))).absolute()
    try:
        path.stat()
    except (FileNotFoundError, NotADirectoryError):
        raise build_option_error("src", str(path), "no such file or directory on the target") from None
    except OSError as error:
        raise build_read_error(path, error) from None
    return path


def _load_manifests(target: RemoteManifestTarget, *, deadline: float) -> ManifestLoader:
    keeps_content = target.manifest_options.requirement.state == "accepted"
    loader = ManifestLoader(_read_file, deadline=deadline, keeps_content=keeps_content)
    try:
        for path in target.paths:
            loader.add_path(_resolve_path(path), recursive=target.recursive)
    except ManifestError as error:
        raise OptionError(str(error)) from None
    loader.objects += target.definition_objects
    loader.reject_empty_manifests("src")
    return loader


def resolve_remote_manifests(options: WaitOptions, *, remaining_seconds: float) -> WaitOptions | None:
    """Return `options` without a RemoteManifestTarget, or None if the timeout expires first. Raises OptionError."""
    deadline = compute_read_deadline(remaining_seconds)
    targets: list[Target] = []
    skipped_files = list(options.skipped_files)
    for target in options.targets:
        if not isinstance(target, RemoteManifestTarget):
            targets.append(target)
            continue
        try:
            loader = _load_manifests(target, deadline=deadline)
        except DeadlineExceededError:
            return None
        targets += build_manifest_targets(loader.objects, target.namespace, target.manifest_options)
        skipped_files += loader.skipped_files
    if not targets:
        raise OptionError("ignore: leaves nothing to wait for")
    return options._replace(targets=tuple(targets), skipped_files=tuple(skipped_files))
