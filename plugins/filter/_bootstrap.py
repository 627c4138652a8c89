"""Private filters of the post_bootstrap role. They can change in any release.

Each reads the current host and the other hosts of the play from the template's variables.
"""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import Any

from ansible.errors import AnsibleFilterError
from jinja2 import pass_context
from jinja2.runtime import Context

from ..module_utils._options.argument_specs import Options
from ..module_utils._options.errors import OptionError
from ..plugin_utils._post_bootstrap import report, task_options
from ..plugin_utils._post_bootstrap.host_groups import HostGroups
from ..plugin_utils._post_bootstrap.identity import TaskResult, read_identity
from ..plugin_utils._post_bootstrap.plan import Plan, build_plan
from ..plugin_utils._post_bootstrap.stages import Variables
from ..plugin_utils._post_bootstrap.variables import parse_variables

DOCUMENTATION = r"""
name: _bootstrap
short_description: Private filters of the post_bootstrap role
description:
  - Private to the role C(kubeready.core.post_bootstrap). They can change in any release.
version_added: 1.0.0
author: kubeready maintainers (!UNKNOWN)
"""


def _load_groups(context: Context, host: str) -> HostGroups:
    return HostGroups(host, context["ansible_play_hosts_all"], context["ansible_play_hosts"], context["hostvars"])


def _load_outcome(context: Context, host: str) -> report.Outcome:
    return report.build_outcome(_load_groups(context, host), time.time())


def plan_stages(context: Context, variables: Variables, defined_names: list[str]) -> Plan:
    try:
        return build_plan(
            parse_variables(variables, defined_names),
            start_time=time.time(),
            host_count=len(context["ansible_play_hosts_all"]),
            is_check_mode=bool(context["ansible_check_mode"]),
        )
    except OptionError as error:
        raise AnsibleFilterError(str(error)) from None


def is_leader(context: Context, host: str) -> bool:
    return _load_groups(context, host).is_leader()


def find_delegate(context: Context, host: str) -> str:
    """Return the host on which the modules run for `host`, or an empty string if its cluster is unknown."""
    groups = _load_groups(context, host)
    membership = groups.find_membership(groups.own_state)
    return membership.delegate if membership else ""


def get_wait_status(context: Context, host: str) -> str:
    """Return `ready` or `unmet` if a wait that applies to `host` has finished, and otherwise `pending`."""
    state = _load_groups(context, host).find_finished_wait()
    if not state:
        return "pending"
    return report.READY if state.is_ready else report.UNMET


def is_stage_due(context: Context, host: str, stage_name: str) -> bool:
    return _load_groups(context, host).own_state.is_stage_due(stage_name, time.time())


def needs_identification(context: Context, host: str) -> bool:
    state = _load_groups(context, host).own_state
    return state.plan["needs_identity"] and state.has_kubeconfig and not state.identity


def is_node_in(context: Context, host: str, result: TaskResult) -> bool:
    groups = _load_groups(context, host)
    return groups.is_node(groups.own_state, read_identity(result))


def list_search_peers(context: Context, host: str) -> list[str]:
    groups = _load_groups(context, host)
    is_last_search = not compute_search_interval(context, host)
    is_repeated_search = bool(groups.own_state.get_result("kubeconfig_wait"))
    return groups.list_search_peers(is_exhaustive=is_last_search or is_repeated_search)


def compute_search_interval(context: Context, host: str) -> float:
    return task_options.compute_search_interval(_load_groups(context, host).own_state.plan, time.time())


def build_common_options(context: Context, variables: Variables, peer: str = "") -> Options:
    """`peer` is the host on which the task runs, unless post_bootstrap_host names it."""
    uses_peer = peer and peer != context["inventory_hostname"] and not context["_post_bootstrap_plan"]["explicit_host"]
    return task_options.build_common_options(variables, context["hostvars"][peer] if uses_peer else None)


def build_identity_options(context: Context, common_options: Options) -> Options:
    state = _load_groups(context, context["inventory_hostname"]).own_state
    return task_options.build_identity_options(common_options, state, time.time())


def build_stage_options(context: Context, common_options: Options, stage_name: str) -> Options:
    host = context["inventory_hostname"]
    label = stage_name if host == context["ansible_play_batch"][0] else f"{host} {stage_name}"
    state = _load_groups(context, host).own_state
    return {**task_options.build_stage_options(common_options, state, stage_name, time.time()), "label": label}


def build_report(context: Context, host: str) -> dict[str, Any]:
    return report.build_report(_load_outcome(context, host))


def format_summary(context: Context, host: str) -> str:
    return report.format_summary(_load_outcome(context, host), host)


def format_timeline(context: Context, host: str) -> list[str]:
    return report.format_timeline(_load_outcome(context, host))


def get_failure_message(context: Context, host: str) -> str:
    return _load_outcome(context, host).failure_message


_FILTERS: tuple[Callable[..., Any], ...] = (
    build_common_options,
    build_identity_options,
    build_report,
    build_stage_options,
    compute_search_interval,
    find_delegate,
    format_summary,
    format_timeline,
    get_failure_message,
    get_wait_status,
    is_leader,
    is_node_in,
    is_stage_due,
    list_search_peers,
    needs_identification,
    plan_stages,
)


class FilterModule:
    def filters(self) -> dict[str, Callable[..., Any]]:
        return {f"_{function.__name__}": pass_context(function) for function in _FILTERS}
