from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ..module_utils._conditions.model.status import READY
from ..plugin_utils._readiness import get_readiness

DOCUMENTATION = r"""
name: ready
short_description: Whether a Kubernetes object is ready
description:
  - True if P(kubeready.core.readiness#filter) returns the state C(ready). It makes no API request.
version_added: 1.0.0
author: kubeready maintainers (!UNKNOWN)
options:
  _input:
    description: One Kubernetes object, with its C(apiVersion) and C(kind).
    type: dict
    required: true
"""

EXAMPLES = r"""
- name: List the PVCs that are not ready
  ansible.builtin.debug:
    msg: "{{ pvcs | reject('kubeready.core.ready') | map(attribute='metadata.name') }}"
  vars:
    pvcs:
      - {apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: logs}, status: {phase: Bound}}
      - {apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}, status: {phase: Pending}}
"""

RETURN = r"""
_value:
  description: Whether the object is ready.
  type: bool
"""


def is_ready(obj: Any) -> bool:
    return get_readiness(obj)["state"] == READY


class TestModule:
    def tests(self) -> dict[str, Callable[..., Any]]:
        return {"ready": is_ready}
