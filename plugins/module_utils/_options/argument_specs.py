"""The argument spec of each module, and the groups of options that the parsers refer to."""

from __future__ import annotations

from typing import Any

from .active_check_options import ACTIVE_CHECK_OPTIONS

ArgumentSpec = dict[str, dict[str, Any]]
# Option values by name, before they are parsed.
Options = dict[str, Any]

# The fallback of each option is K8S_AUTH_ plus its name or alias, in the environment of the host that connects.
CONNECTION: ArgumentSpec = {
    "kubeconfig": {"type": "raw"},
    "context": {"type": "str"},
    "host": {"type": "str"},
    "api_key": {"type": "str", "no_log": True},
    "ca_cert": {"type": "path", "aliases": ["ssl_ca_cert"]},
    "client_cert": {"type": "path", "aliases": ["cert_file"]},
    "client_key": {"type": "path", "aliases": ["key_file"], "no_log": False},
    "validate_certs": {"type": "bool", "aliases": ["verify_ssl"]},
    "tls_server_name": {"type": "str"},
    "proxy": {"type": "str", "no_log": True},
    "no_proxy": {"type": "str"},
    "impersonate_user": {"type": "str"},
    "impersonate_groups": {"type": "list", "elements": "str"},
}
# If an empty value counted as unset, an empty variable would silently select another cluster or user.
NEVER_EMPTY = frozenset(("kubeconfig", "context", "host", "api_key", "impersonate_user", "kubectl"))

# Most options are raw, because Ansible's list type would split `env in (a,b)` and its str type turns 1.30 into "1.3".
COMMON: ArgumentSpec = {
    **CONNECTION,
    "kubectl": {"type": "raw"},
    "timeout": {"type": "raw", "default": "10m", "aliases": ["wait_timeout"]},
    "stable_for": {"type": "raw", "default": 0},
    "fail_fast": {"type": "bool", "default": True},
    "stuck_timeout": {"type": "raw"},
    "on_timeout": {"type": "str", "default": "fail", "choices": ["fail", "warn"]},
    "poll_interval": {"type": "raw", "default": "2s"},
    "min_uptime": {"type": "raw", "default": "5s"},
    "ignore": {"type": "raw"},
    "log_lines": {"type": "int", "default": 0},
    "timeout_from": {"type": "float"},
    "progress": {"type": "bool"},
    "label": {"type": "str"},
}

COUNTS: ArgumentSpec = {
    "count": {"type": "int"},
    "min_count": {"type": "raw"},
    "max_count": {"type": "int"},
    "allow_empty": {"type": "bool"},
}
_STATES = ["ready", "present", "absent"]
_MANIFESTS: ArgumentSpec = {
    "src": {"type": "raw"},
    "remote_src": {"type": "bool", "default": False},
    "recursive": {"type": "bool"},
    "definition": {"type": "raw", "aliases": ["resource_definition"]},
}
_SINGLE_KIND: ArgumentSpec = {
    "names": {"type": "raw", "aliases": ["name"]},
    "label_selectors": {"type": "raw"},
    "state": {"type": "str", "default": "ready", "choices": _STATES},
    **COUNTS,
}
_OBJECT_QUERIES: ArgumentSpec = {
    "where": {"type": "str"},
    "conditions": {"type": "raw"},
    "expect": {"type": "str"},
    "extract": {"type": "str"},
}
_VERSIONS: ArgumentSpec = {"version": {"type": "raw"}, "min_version": {"type": "raw"}}
NODE_ONLY: ArgumentSpec = {
    "role": {"type": "str", "choices": ["control-plane", "worker"]},
    "schedulable": {"type": "bool"},
    "drainable": {"type": "bool"},
    "cni": {"type": "bool"},
    **_VERSIONS,
}
_ANY_KIND: ArgumentSpec = {
    "kind": {"type": "raw"},
    "api_version": {"type": "str"},
    "name": {"type": "raw", "aliases": ["names"]},
    "namespace": {"type": "raw"},
    "all_namespaces": {"type": "bool"},
    "label_selectors": {"type": "raw"},
    "field_selectors": {"type": "raw"},
    "helm_release": {"type": "raw"},
    "phase": {"type": "raw"},
    "revision": {"type": "raw"},
    **{name: option.argument_spec for name, option in ACTIVE_CHECK_OPTIONS.items()},
    "image_tag": {"type": "raw"},
    "fail_if": {"type": "str"},
    "check_generation": {"type": "bool"},
    **_OBJECT_QUERIES,
    **COUNTS,
}
_API_SERVER: ArgumentSpec = {
    "components": {"type": "bool"},
    "authenticate": {"type": "bool", "default": True},
    "hosts": {"type": "raw"},
    "min_count": COUNTS["min_count"],
    **_VERSIONS,
}
NETWORK: ArgumentSpec = {
    "names": _SINGLE_KIND["names"],
    "label_selectors": _SINGLE_KIND["label_selectors"],
    "checks": {"type": "raw"},
    "dns_names": {"type": "raw"},
    "namespace": {"type": "raw", "default": "kube-system"},
    "image": {"type": "raw"},
    "image_pull_secrets": {"type": "raw", "no_log": False},
    "max_nodes": {"type": "int", "default": 100},
    "best_effort": {"type": "bool", "default": False},
}

# An entry of `resources` that selects objects or a Helm release.
RESOURCE_ENTRY: ArgumentSpec = {
    **_ANY_KIND,
    **NODE_ONLY,
    "state": {"type": "str", "choices": [*_STATES, "drained"]},
    "min_uptime": {"type": "raw"},
    "require_pods": {"type": "bool"},
    "allow_unplaced": {"type": "bool"},
    "critical": {"type": "bool"},
    "require_scheduling": {"type": "bool"},
    "if_permitted": {"type": "bool"},
    "part": {"type": "str"},
}
# An entry of `resources` that has the options of wait_api under the key `api`.
API_ENTRY: ArgumentSpec = {"api": {"type": "dict", "options": _API_SERVER}, "part": RESOURCE_ENTRY["part"]}
# An entry of `rules`.
RULE_ENTRY: ArgumentSpec = {
    **{name: _ANY_KIND[name] for name in ("kind", "api_version", "conditions", "phase", "expect", "fail_if")},
    "state": {"type": "str", "choices": ["ready", "present"]},
    "allow_unused": {"type": "bool"},
}

SPECS: dict[str, ArgumentSpec] = {
    "wait_api": {**COMMON, **_API_SERVER},
    "wait_crds": {**COMMON, **_SINGLE_KIND, **_MANIFESTS},
    "wait_network": {**COMMON, **NETWORK},
    "wait_nodes": {
        **COMMON,
        **_SINGLE_KIND,
        **_OBJECT_QUERIES,
        **NODE_ONLY,
        "cni": {"type": "bool", "default": True},
        "state": {**_SINGLE_KIND["state"], "choices": [*_STATES, "drained"]},
    },
    "wait_resources": {
        **COMMON,
        **_ANY_KIND,
        **_MANIFESTS,
        "check_generation": {"type": "bool", "default": True},
        "state": {"type": "str", "choices": [*_STATES, "accepted"]},
        "resources": {"type": "raw"},
        "kinds": {"type": "raw"},
        "rules": {"type": "raw"},
        "match_images": {"type": "bool", "default": True},
    },
}

EXPRESSIONS = ("where", "expect", "fail_if", "extract")
# With one of these options, the default `state` is "present": the option replaces the readiness rule.
READINESS_OVERRIDES = frozenset(("conditions", "phase", "expect"))
# The options that select objects and count them.
SELECTION = ("kind", "api_version", "name", "label_selectors", "field_selectors", "where", "all_namespaces", *COUNTS)
# The options that require more of an object than its `state`.
ASSERTIONS = (
    "conditions",
    "phase",
    "image_tag",
    "expect",
    "extract",
    "schedulable",
    "version",
    "min_version",
    "drainable",
    "revision",
    *ACTIVE_CHECK_OPTIONS,
)
