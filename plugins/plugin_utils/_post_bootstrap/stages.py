"""The stages of the post_bootstrap role, and the objects that each waits for."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from ...module_utils._options.argument_specs import Options
from ...module_utils._options.values import parse_list

# The role's variables, by name without the prefix post_bootstrap_. `preset` is the distribution's preset.
Variables = Mapping[str, Any]

API, NODES, NETWORK, RESOURCES, SETTLED = "api", "nodes", "network", "resources", "settled"
_WEBHOOK_KINDS = ("MutatingWebhookConfiguration", "ValidatingWebhookConfiguration")


class Stage(NamedTuple):
    name: str
    # Returns entries for the `resources` option of wait_resources.
    build_entries: Callable[[Variables], list[Any]]
    # Converts those entries to the options of the module that tasks/stages.yml calls for this stage.
    build_options: Callable[[list[Any]], Options] = lambda entries: {"resources": entries}
    needs_nodes: bool = False
    needs_pod_network: bool = False
    # The report has the status `skipped` if the stage passes without a matching object.
    is_skipped_if_empty: bool = False
    # Shown if the stage is unmet and no object matches.
    empty_hint: str = ""


def _build_api_options(entries: list[Any]) -> Options:
    return dict(entries[0]["api"])


def _build_node_entry(variables: Variables, **selection: Any) -> Options:
    return {"kind": "Node", "cni": variables["cni"], **selection}


def _build_control_plane_entries(variables: Variables) -> list[Options]:
    selection, count = variables["preset"]["control_plane"], variables["control_plane_count"]
    if count is None:
        return [_build_node_entry(variables, **selection)] if selection else []
    return [_build_node_entry(variables, **(selection or {"role": "control-plane"}), count=count)] if int(count) else []


def _build_node_entries(variables: Variables) -> list[Options]:
    expected = {"count": variables["node_count"], "name": variables["node_names"]}
    selections = [{option: value} for option, value in expected.items() if value is not None] or [{}]
    if variables["cni"]:
        selections[0]["require_scheduling"] = True
    return [_build_node_entry(variables, **selection) for selection in selections]


def _build_dns_entries(variables: Variables) -> list[Options]:
    preset, override = variables["preset"]["dns"], variables["dns"]
    if override is None:
        return [{**preset, "allow_unplaced": True}]
    defaults = {"kind": preset["kind"], "namespace": preset["namespace"], "require_pods": True, "allow_unplaced": True}
    is_entry = isinstance(override, dict) and override.keys() & {"kind", "name", "names", "label_selectors"}
    return [{**defaults, **override} if is_entry else {**defaults, "label_selectors": override}]


def _build_system_entries(variables: Variables) -> list[Options]:
    return [*variables["preset"]["system"], *variables["preset"]["extra_system"]]


def _build_webhook_entries(_variables: Variables) -> list[Options]:
    return [{"kind": kind, "allow_empty": True, "if_permitted": True} for kind in _WEBHOOK_KINDS]


def _build_crd_entries(variables: Variables) -> list[Options]:
    return [{"kind": "crd", "name": variables["crds"]}] if variables["crds"] else []


def _build_user_entries(variables: Variables) -> list[Any]:
    return parse_list("post_bootstrap_resources", variables["resources"]) if variables["resources"] else []


STAGES = (
    Stage(API, lambda _variables: [{"api": {}}], _build_api_options),
    Stage("components", lambda _variables: [{"api": {"components": True}}], _build_api_options),
    Stage(
        "control_plane",
        _build_control_plane_entries,
        needs_nodes=True,
        empty_hint="If the control plane is hosted, set post_bootstrap_control_plane_count: 0.",
    ),
    Stage(
        NODES,
        _build_node_entries,
        needs_nodes=True,
        empty_hint="If nodes are provisioned only for the first workload, set post_bootstrap_node_count: 0.",
    ),
    Stage("dns", _build_dns_entries, needs_pod_network=True, is_skipped_if_empty=True),
    Stage("system", _build_system_entries, needs_pod_network=True),
    # wait_network has no entry form, so neither the initial check nor `settled` includes it.
    Stage(NETWORK, lambda _variables: [], needs_pod_network=True),
    Stage("api_services", lambda _variables: [{"kind": "APIService"}], needs_pod_network=True),
    Stage("webhooks", _build_webhook_entries, needs_pod_network=True, is_skipped_if_empty=True),
    Stage("crds", _build_crd_entries),
    Stage(RESOURCES, _build_user_entries),
    # The plan gives this stage the entries of all the others.
    Stage(SETTLED, lambda _variables: []),
)
STAGE_NAMES = tuple(stage.name for stage in STAGES)
