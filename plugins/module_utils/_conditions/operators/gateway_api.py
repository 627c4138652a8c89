"""Rules for the Gateway API. Each parent of a route accepts the route independently."""

from __future__ import annotations

from ..._common.unstructured import KubeObject, get_dict, get_dicts, get_int, get_string
from ..generic.custom_resource import get_custom_resource_status
from ..model.status import READY, ResourceStatus, get_worst_status, make_pending
from .shared_rules import (
    RuleTable,
    get_config_only_status,
    make_condition_rule,
)


def _format_parent_reference(reference: KubeObject, namespace: str) -> str:
    kind = get_string(reference, "kind") or "Gateway"
    name = f"{kind} {get_string(reference, 'namespace') or namespace}/{get_string(reference, 'name')}"
    section = get_string(reference, "sectionName") or get_int(reference, "port")
    return f"{name} ({section})" if section else name


def _get_reference_key(reference: KubeObject) -> tuple[str, str]:
    return get_string(reference, "kind") or "Gateway", get_string(reference, "name")


def _get_observed_generation(entry: KubeObject) -> int:
    return max((get_int(condition, "observedGeneration") for condition in get_dicts(entry, "conditions")), default=0)


def get_route_status(obj: KubeObject) -> ResourceStatus | None:
    """Evaluate each of spec.parentRefs: status.parents can lack a parent, or keep one that was removed."""
    namespace, entries = get_string(obj, "metadata.namespace"), get_dicts(obj, "status.parents")
    if not entries:
        return None
    statuses = []
    for parent in (_format_parent_reference(entry, namespace) for entry in get_dicts(obj, "spec.parentRefs")):
        parent_entries = [
            entry for entry in entries if _format_parent_reference(get_dict(entry, "parentRef"), namespace) == parent
        ]
        newest_entries = [
            entry
            for entry in parent_entries
            if _get_observed_generation(entry) == max(map(_get_observed_generation, parent_entries))
        ]
        entry_statuses = [
            get_custom_resource_status({**obj, "status": {"conditions": entry.get("conditions")}})
            for entry in newest_entries
        ]
        status = get_worst_status(entry_statuses) or make_pending("NoStatus", "the route is not accepted yet")
        statuses.append(status if status.state is READY else status._replace(message=f"{parent}: {status.message}"))
    return get_worst_status(statuses)


def _is_left_behind(entry: KubeObject, current_entries: list[KubeObject], policy: KubeObject) -> bool:
    """Whether the outdated `entry` of status.ancestors is for an ancestor that `policy` no longer has."""
    ancestor = _get_reference_key(get_dict(entry, "ancestorRef"))
    references = get_dicts(policy, "spec.targetRefs") or [get_dict(policy, "spec.targetRef")]
    targets = set(map(_get_reference_key, references))
    if ancestor in targets:
        return False
    # The ancestors of another kind of target, such as a Service, are not in the spec. But a controller that has
    # written the current generation has written it for all of its ancestors.
    controllers = {get_string(current_entry, "controllerName") for current_entry in current_entries}
    return all(kind == ancestor[0] for kind, _name in targets) or get_string(entry, "controllerName") in controllers


def get_policy_status(obj: KubeObject) -> ResourceStatus | None:
    """Apply the generic rule without the entries of status.ancestors that no controller will update again."""
    entries, generation = get_dicts(obj, "status.ancestors"), get_int(obj, "metadata.generation")
    current_entries = [entry for entry in entries if not 0 < _get_observed_generation(entry) < generation]
    if not current_entries:
        return None
    entries = [
        entry for entry in entries if entry in current_entries or not _is_left_behind(entry, current_entries, obj)
    ]
    return get_custom_resource_status({**obj, "status": {**get_dict(obj, "status"), "ancestors": entries}})


RULES: RuleTable = {
    ("gateway.networking.k8s.io", "Gateway"): make_condition_rule("Programmed"),
    ("gateway.networking.k8s.io", "ReferenceGrant"): get_config_only_status,
}
