"""The shared implementation of the `readiness` filter and the `ready` test."""

from __future__ import annotations

from typing import Any

from ansible.errors import AnsibleFilterError
from jinja2 import Undefined

from ..module_utils._common.formatting import sanitize_text
from ..module_utils._common.unstructured import is_list_object
from ..module_utils._conditions.readiness import compute_status


def get_readiness(obj: Any) -> dict[str, str]:
    if isinstance(obj, Undefined):
        obj._fail_with_undefined_error()
    if not isinstance(obj, dict):
        suggestion = "for a list, use map or select" if isinstance(obj, list) else "for text, apply from_yaml first"
        raise AnsibleFilterError(f"kubeready.core expects one Kubernetes object as a dict; {suggestion}")
    # A List and a Status are in the core API group, so they would pass as kinds that need only to exist.
    if is_list_object(obj):
        raise AnsibleFilterError("kubeready.core expects one Kubernetes object; for a List, map over its ['items']")
    if (obj.get("apiVersion"), obj.get("kind")) == ("v1", "Status"):
        raise AnsibleFilterError("kubeready.core expects a Kubernetes object, but got an API response of kind Status")
    status = compute_status(obj)
    return {
        "state": status.state.value,
        "reason": sanitize_text(status.reason),
        "message": sanitize_text(status.message),
    }
