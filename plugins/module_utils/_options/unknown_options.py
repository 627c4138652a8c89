"""The error message for options that an argument spec does not have."""

from __future__ import annotations

from difflib import get_close_matches
from typing import NamedTuple

from .argument_specs import SPECS, ArgumentSpec

_MIN_NAME_SIMILARITY = 0.7


class _Replacement(NamedTuple):
    # The hint applies only if the argument spec has this option. Empty if it always applies.
    option: str
    hint: str


# The options of kubernetes.core's k8s_info and k8s that have another name here, or no purpose.
_REPLACEMENTS = {
    "wait": _Replacement("", "omit it, because this module always waits"),
    "wait_condition": _Replacement("conditions", "use conditions, which takes the same {type, status, reason}"),
    "wait_sleep": _Replacement("", "omit it, because changes are watched; poll_interval sets how often probes repeat"),
    "wait_timeout": _Replacement("", "set timeout on the task"),
    "hidden_fields": _Replacement("", "omit it, because the result has only the fields that extract selects"),
    "api": _Replacement("api_version", "use api_version"),
    "version": _Replacement("api_version", "use api_version, or wait_nodes or wait_api for a Kubernetes version"),
    "inline": _Replacement("definition", "use definition"),
    "template": _Replacement("definition", "pass the result of the template lookup as definition"),
    "username": _Replacement("", "Kubernetes has no basic authentication; use api_key, client_cert or kubeconfig"),
    "password": _Replacement("", "Kubernetes has no basic authentication; use api_key, client_cert or kubeconfig"),
    "proxy_headers": _Replacement("", "put the credentials in the URL of proxy"),
    "persist_config": _Replacement("", "omit it, because the kubeconfig is never written"),
}


def _list_names(spec: ArgumentSpec) -> list[str]:
    return [alias for name, option in spec.items() for alias in (name, *option.get("aliases", ()))]


def _find_hint(path: str, spec: ArgumentSpec, task_spec: ArgumentSpec | None) -> str:
    """`path` is the name of an unknown option, which for a suboption follows its parent's name and a dot."""
    parent, _dot, name = path.rpartition(".")
    spec = spec.get(parent, {}).get("options", spec)
    replacement = _REPLACEMENTS.get(name)
    if replacement and (not replacement.option or replacement.option in spec):
        return replacement.hint
    # An option of the task is not a misspelling of a similar option of its entries, except in the plural.
    if task_spec and name in _list_names(task_spec) and name.removesuffix("s") not in spec:
        return "an option of the task, not of this entry"
    if matches := get_close_matches(name.lower(), _list_names(spec), n=1, cutoff=_MIN_NAME_SIMILARITY):
        return f"did you mean {matches[0]}?"
    actual_name = replacement.option if replacement else name
    modules = [module for module, module_spec in SPECS.items() if actual_name in _list_names(module_spec)]
    return f"use {' or '.join(modules)}, with {actual_name}" if modules else ""


def describe_unknown_options(paths: list[str], spec: ArgumentSpec, task_spec: ArgumentSpec | None) -> str:
    """`task_spec` is the spec of the enclosing task if `spec` is that of an entry of a list option."""
    hints = {path: _find_hint(path, spec, task_spec) for path in paths}
    unknown_options = ", ".join(f"{path} ({hint})" if hint else path for path, hint in hints.items())
    suboption_spec = spec.get(paths[0].rpartition(".")[0], {}).get("options", spec)
    supported = "" if all(hints.values()) else f" Supported parameters include: {', '.join(sorted(suboption_spec))}."
    return f"Unsupported parameters: {unknown_options}.{supported}"
