"""Rules for Gatekeeper, in which each pod reports on an object in its own entry of status.byPod."""

from __future__ import annotations

from ..._common.formatting import format_count
from ..._common.unstructured import KubeObject, get_dicts, get_field, get_int, get_string
from ..generic.custom_resource import get_first_error
from ..model.status import ResourceStatus, get_worst_status, make_pending, make_ready, make_stuck
from .shared_rules import NOT_RECONCILED, RuleTable, get_config_only_status

# The API groups whose entries have `enforced`. Gatekeeper omits the field if it is false.
_ENFORCED_GROUP_PREFIXES = ("constraints.", "mutations.")


def _check_pod_entry(obj: KubeObject, entry: KubeObject) -> ResourceStatus | None:
    pod, observed = get_string(entry, "id"), get_int(entry, "observedGeneration")
    if observed < (generation := get_int(obj, "metadata.generation")):
        return make_pending(
            "OldGeneration", f"pod {pod}: observedGeneration ({observed}) is behind metadata.generation ({generation})"
        )
    if error := get_first_error(entry, "errors"):
        return make_stuck("Error", f"pod {pod}: {error}")
    if get_string(obj, "apiVersion").startswith(_ENFORCED_GROUP_PREFIXES) and entry.get("enforced") is not True:
        return make_pending("NotEnforced", f"pod {pod} does not enforce it yet")
    return None


def _get_status_from_pod_entries(obj: KubeObject) -> ResourceStatus:
    entries = get_dicts(obj, "status.byPod")
    if not entries:
        return NOT_RECONCILED
    if blocking_status := get_worst_status(filter(None, (_check_pod_entry(obj, entry) for entry in entries))):
        return blocking_status
    if get_string(obj, "kind") == "ConstraintTemplate" and get_field(obj, "status.created") is not True:
        return make_pending("NotCreated", "status.created is not true: the constraint's CRD does not exist yet")
    return make_ready("Loaded", f"loaded by {format_count(len(entries), 'Gatekeeper pod')}")


def _get_config_status(obj: KubeObject) -> ResourceStatus | None:
    """Only recent versions of Gatekeeper write a status for these kinds."""
    return _get_status_from_pod_entries(obj) if get_dicts(obj, "status.byPod") else get_config_only_status(obj)


RULES: RuleTable = {
    **{
        (f"{area}.gatekeeper.sh", "*"): _get_status_from_pod_entries
        for area in ("constraints", "mutations", "templates")
    },
    **{
        (f"{area}.gatekeeper.sh", "*"): _get_config_status
        for area in ("config", "expansion", "externaldata", "syncset")
    },
}
