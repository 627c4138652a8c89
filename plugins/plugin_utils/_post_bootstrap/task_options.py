"""The module options of the role's tasks. They can contain credentials, so they are never stored as facts."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ...module_utils._options.argument_specs import Options
from ...module_utils._options.values import parse_duration, parse_list
from .host_state import HostState
from .identity import IDENTITY_ENTRIES
from .plan import Plan
from .stages import Variables
from .variables import PREFIX

_CREDENTIAL_OPTIONS = ("api_key", "proxy")
# Ansible runs the hosts of a play in lockstep, so the wait for another cluster can use up this host's timeout. A stage
# then still gets this long, unless the host's own waits have used up the timeout too.
_MIN_DELAYED_STAGE_SECONDS = 60
_MIN_SEARCH_INTERVAL_SECONDS = 2
# Each search is a nested include. An interval that grows with the elapsed time keeps their number logarithmic.
_SEARCH_INTERVAL_FRACTION = 1 / 3


def build_common_options(variables: Variables, peer_variables: Mapping[str, Any] | None = None) -> Options:
    """Return the options of every task. `peer_variables` are those of the host that lends its kubeconfig, if any."""
    if peer_variables is not None:
        # This host's inline credentials are never sent to another host.
        connection = {
            name: value
            for name, value in variables["connection"].items()
            if name not in _CREDENTIAL_OPTIONS and not isinstance(value, Mapping)
        }
        kubeconfig = "" if isinstance(variables["kubeconfig"], Mapping) else variables["kubeconfig"]
        variables = {**variables, "kubeconfig": kubeconfig, "connection": connection}
        for name in ("kubeconfig", "context", "kubectl", "connection"):
            variables[name] = peer_variables.get(PREFIX + name, variables[name])
    options = {name: variables[name] for name in ("kubeconfig", "context", "kubectl", "ignore") if variables[name]}
    return {**options, **variables["connection"]}


def _build_deadline_options(state: HostState, now: float) -> Options:
    timeout, start_time = state.plan["timeout"], state.plan["start_time"]
    if state.plan["needs_identity"]:
        min_remaining = min(_MIN_DELAYED_STAGE_SECONDS, timeout - state.spent_seconds)
        start_time = max(start_time, now + min_remaining - timeout)
    return {"timeout": timeout, "timeout_from": start_time, "on_timeout": state.plan["on_timeout"]}


def build_stage_options(common_options: Options, state: HostState, stage_name: str, now: float) -> Options:
    stage_options = state.plan["stages"][stage_name]
    deadline_options = _build_deadline_options(state, now)
    options = {**common_options, **deadline_options, **stage_options}
    # post_bootstrap_network can set these two. It adds to the role's `ignore`, and cannot extend the role's deadline.
    if common_options.get("ignore") and stage_options.get("ignore"):
        options["ignore"] = parse_list("ignore", common_options["ignore"]) + parse_list("ignore", options["ignore"])
    if "timeout" in stage_options:
        stage_timeout = parse_duration("timeout", stage_options["timeout"])
        is_shorter = now + stage_timeout < deadline_options["timeout_from"] + deadline_options["timeout"]
        options.update({"timeout_from": now} if is_shorter else deadline_options)
    return options


def build_identity_options(common_options: Options, state: HostState, now: float) -> Options:
    """Return the options that wait for the API server and identify its cluster. An ignored Node is still a member."""
    options = {name: value for name, value in common_options.items() if name != "ignore"}
    entries = [{"api": {}}, *IDENTITY_ENTRIES]
    return {**options, **_build_deadline_options(state, now), "resources": entries, "stable_for": 0}


def compute_search_interval(plan: Plan, now: float) -> float:
    """Return how long to wait for a kubeconfig before the next search, or 0 if there is no time for another."""
    elapsed = now - plan["start_time"]
    interval = max(elapsed * _SEARCH_INTERVAL_FRACTION, _MIN_SEARCH_INTERVAL_SECONDS)
    return 0 if plan["is_check_mode"] else round(max(min(interval, plan["timeout"] - elapsed), 0), 1)
