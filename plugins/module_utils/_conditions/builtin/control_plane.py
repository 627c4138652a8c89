"""Rules for CRDs, APIServices, ComponentStatuses, Namespaces and FlowSchemas."""

from __future__ import annotations

from ..._common.unstructured import (
    KubeObject,
    get_condition,
    get_dicts,
    get_string,
)
from ..model.status import ResourceStatus, make_pending, make_ready, make_stuck
from .single_condition import get_status_from_condition


def get_served_versions(obj: KubeObject) -> list[str]:
    served = [
        get_string(version, "name") for version in get_dicts(obj, "spec.versions") if version.get("served") is True
    ]
    # A v1beta1 CRD can have a single spec.version, without a `served` flag.
    return served or list(filter(None, [get_string(obj, "spec.version")]))


def get_crd_status(obj: KubeObject) -> ResourceStatus:
    names_accepted = get_condition(obj, "NamesAccepted")
    if names_accepted.is_false:
        return make_stuck(
            names_accepted.reason or "NamesNotAccepted",
            f"spec.names conflicts with another CRD: {names_accepted.message}",
        )
    for condition in (get_condition(obj, "Established"), names_accepted):
        if not condition.is_true:
            return make_pending("NotEstablished", str(condition))
    versions = get_served_versions(obj)
    if not versions:
        return make_stuck("NoVersionServed", f"0 of {len(get_dicts(obj, 'spec.versions'))} versions are served")
    return make_ready("Established", f"serves {', '.join(versions)}")


def get_api_service_status(obj: KubeObject) -> ResourceStatus:
    return get_status_from_condition(obj, "Available")


def get_component_status(obj: KubeObject) -> ResourceStatus:
    return get_status_from_condition(obj, "Healthy", path="conditions")


def get_namespace_status(obj: KubeObject) -> ResourceStatus:
    phase = get_string(obj, "status.phase")
    return (
        make_ready(phase, "Active")
        if phase == "Active"
        else make_pending("NotActive", f"status.phase is {phase or 'not set'}")
    )


def get_flow_schema_status(obj: KubeObject) -> ResourceStatus:
    """The Dangling condition is absent if API Priority and Fairness is disabled."""
    dangling = get_condition(obj, "Dangling")
    if dangling.is_true:
        return make_stuck(dangling.type, str(dangling))
    return make_ready("Exists", "exists, and is not dangling")
