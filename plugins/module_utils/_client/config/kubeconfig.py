"""Loads kubeconfig files, and selects the cluster and the user as kubectl does.

The kubernetes package merges files in a different order, fails on an empty file, and falls back to other clusters.
"""

from __future__ import annotations

import json
import os
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from ..errors import ConfigError, FatalError
from .settings import ConnectionSettings, describe_unreadable_file, strip_url_credentials

_MAX_FILE_BYTES = 16 << 20
_SECTIONS = {"clusters": "cluster", "users": "user", "contexts": "context"}
_PATH_KEYS = ("certificate-authority", "client-certificate", "client-key", "tokenFile")
SERVICE_ACCOUNT_DIRECTORY = Path("/var/run/secrets/kubernetes.io/serviceaccount")


class ResolvedContext(NamedTuple):
    cluster: dict[str, Any]
    user: dict[str, Any]
    namespace: str = "default"
    context: str = ""


def read_file(path: str, description: str) -> bytes:
    try:
        with Path(path).open("rb") as file:
            content = file.read(_MAX_FILE_BYTES + 1)
    except (FileNotFoundError, NotADirectoryError):
        raise ConfigError(f"the {description} {path} does not exist") from None
    except PermissionError:
        raise FatalError(describe_unreadable_file(f"the {description} {path}")) from None
    except (OSError, ValueError) as error:
        raise FatalError(f"cannot read the {description} {path}: {getattr(error, 'strerror', error)}") from None
    if len(content) > _MAX_FILE_BYTES:
        raise FatalError(f"the {description} {path} is larger than {_MAX_FILE_BYTES >> 20} MiB")
    return content


def _parse_document(content: bytes, path: str) -> Any:
    if content.startswith(b"$ANSIBLE_VAULT"):
        raise FatalError(f"the kubeconfig {path} is vaulted; give it as a dict, with lookup('file', ...) | from_yaml")
    with suppress(ValueError, RecursionError):
        return json.loads(content.strip() or b"{}") or {}
    try:
        # Imported late: a target that lacks PyYAML compiles the controller's copy on every task.
        import yaml
    except ImportError:
        raise FatalError(
            f"the kubeconfig {path} is not JSON, and this host lacks the Python package PyYAML; "
            "install it, or set the kubectl option to this host's kubectl"
        ) from None
    try:
        return yaml.load(content, getattr(yaml, "CSafeLoader", yaml.SafeLoader)) or {}  # noqa: S506
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        # The YAML parser's message can quote the line, which may contain a private key.
        mark = getattr(error, "problem_mark", None)
        line = f" at line {mark.line + 1}" if mark else ""
        raise ConfigError(f"the kubeconfig {path} is not valid YAML{line}") from None


class _MergedKubeconfig:
    """Merged kubeconfig files. The first file that sets an entry or current-context takes precedence."""

    def __init__(self, origin: str) -> None:
        self.origin = origin
        self.current_context = ""
        self.entries: dict[str, dict[str, dict[str, Any]]] = {entry_type: {} for entry_type in _SECTIONS.values()}

    def add_document(self, document: Any, base_directory: str) -> None:
        try:
            self.current_context = self.current_context or str(document.get("current-context") or "")
            for section, entry_type in _SECTIONS.items():
                for entry in document.get(section) or []:
                    self.entries[entry_type].setdefault(
                        str(entry["name"]), _normalize_entry(entry.get(entry_type) or {}, base_directory)
                    )
        except (AttributeError, KeyError, TypeError):
            raise ConfigError(f"the kubeconfig {self.origin} is incomplete, or not a kubeconfig") from None

    def get_entry(self, entry_type: str, name: Any) -> dict[str, Any]:
        entries_by_name = self.entries[entry_type]
        if str(name) not in entries_by_name:
            available_names = f" (it has {', '.join(entries_by_name)})" if entries_by_name else ""
            raise ConfigError(f'the kubeconfig {self.origin} has no {entry_type} "{name}"{available_names}')
        return entries_by_name[str(name)]

    def select_context(self, name: str) -> ResolvedContext:
        if not name:
            problem = "sets no current-context" if any(self.entries.values()) else "is empty"
            raise ConfigError(f"the kubeconfig {self.origin} {problem}")
        context = self.get_entry("context", name)
        user = self.get_entry("user", context["user"]) if context.get("user") else {}
        return ResolvedContext(
            self.get_entry("cluster", context.get("cluster")), user, str(context.get("namespace", "default")), name
        )


def _normalize_entry(entry: dict[str, Any], base_directory: str) -> dict[str, Any]:
    """Return `entry` without empty fields, and with relative paths resolved against `base_directory`."""
    entry = {key: value for key, value in entry.items() if value not in (None, "")}
    entry.update({key: os.path.join(base_directory, entry[key]) for key in _PATH_KEYS if key in entry})
    command = entry.get("exec", {}).get("command", "")
    if os.sep in command:
        entry["exec"] = {**entry["exec"], "command": os.path.join(base_directory, command)}
    return entry


def _load_files(path_list: str) -> _MergedKubeconfig:
    merged, missing_paths = _MergedKubeconfig(path_list), []
    paths = [os.path.expanduser(path) for path in path_list.split(os.pathsep) if path]
    # An EKS cluster's ARN contains colons, and is often used as the kubeconfig's file name.
    paths = [path_list] if len(paths) > 1 and os.path.exists(path_list) else paths
    for path in paths:
        try:
            content = read_file(path, "kubeconfig")
        except ConfigError:
            missing_paths.append(path)
        else:
            merged.add_document(_parse_document(content, path), os.path.dirname(os.path.abspath(path)))
    if missing_paths == paths:
        raise ConfigError(f"the kubeconfig {path_list} does not exist")
    return merged


def _load_in_cluster_config() -> ResolvedContext | None:
    host = os.environ.get("KUBERNETES_SERVICE_HOST")
    port = os.environ.get("KUBERNETES_SERVICE_PORT")
    token = SERVICE_ACCOUNT_DIRECTORY / "token"
    if not (host and port and token.exists()):
        return None
    address = f"[{host}]" if ":" in host else host
    return ResolvedContext(
        {"server": f"https://{address}:{port}", "certificate-authority": str(SERVICE_ACCOUNT_DIRECTORY / "ca.crt")},
        {"tokenFile": str(token)},
        read_file(str(token.with_name("namespace")), "namespace file").decode().strip(),
    )


def _load_context(settings: ConnectionSettings, pinned_context: str) -> ResolvedContext:
    if isinstance(settings.kubeconfig, dict):
        merged = _MergedKubeconfig("given inline")
        merged.add_document(settings.kubeconfig, os.getcwd())
    else:
        explicit_path = settings.kubeconfig or os.environ.get("KUBECONFIG")
        default_path = os.path.expanduser("~/.kube/config")
        in_cluster_context = (
            None if explicit_path or settings.context or os.path.exists(default_path) else _load_in_cluster_config()
        )
        if in_cluster_context:
            return in_cluster_context
        merged = _load_files(explicit_path or default_path)
    return merged.select_context(settings.context or pinned_context or merged.current_context)


def _exclude_keys(entry: dict[str, Any], *prefixes: str) -> dict[str, Any]:
    return {key: value for key, value in entry.items() if not key.startswith(prefixes)}


def resolve_context(settings: ConnectionSettings, pinned_context: str = "") -> ResolvedContext:
    """Return the kubeconfig's cluster and user entries, overridden by the options in `settings`."""
    resolved_context = _load_context(settings, pinned_context) if settings.uses_kubeconfig else ResolvedContext({}, {})
    cluster, user = dict(resolved_context.cluster), dict(resolved_context.user)
    if not (settings.host or cluster.get("server")):
        raise ConfigError(f'the cluster of context "{resolved_context.context}" has no server')
    cluster["server"] = strip_url_credentials(settings.host or str(cluster["server"]))
    if settings.ca_cert:
        cluster = {
            **_exclude_keys(cluster, "certificate-authority", "insecure"),
            "certificate-authority": settings.ca_cert,
        }
    if settings.validate_certs is not None:
        cluster["insecure-skip-tls-verify"] = not settings.validate_certs
    if settings.tls_server_name:
        cluster["tls-server-name"] = settings.tls_server_name
    if settings.proxy:
        cluster["proxy-url"] = settings.proxy
    # Never send two identities: the server would use the certificate's. Never send kubeconfig credentials over HTTP.
    if settings.api_key or settings.client_cert or cluster["server"].startswith("http:"):
        user = _exclude_keys(user, "token", "client-", "exec", "auth-provider", "username", "password")
    if settings.impersonate_user:
        user = {**_exclude_keys(user, "as"), "as": settings.impersonate_user}
    user_overrides = {
        "token": settings.api_key,
        "client-certificate": settings.client_cert,
        "client-key": settings.client_key,
        "as-groups": settings.impersonate_groups,
    }
    user.update({key: value for key, value in user_overrides.items() if value})
    return resolved_context._replace(cluster=cluster, user=user)
