from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ..plugin_utils._readiness import get_readiness

DOCUMENTATION = r"""
name: readiness
short_description: Get the readiness state of a Kubernetes object, with the reason
description:
  - Evaluates an object with the readiness rules of M(kubeready.core.wait_resources). It makes no API request, so it
    skips the heartbeat, crash-loop and webhook checks.
  - A custom resource with no status is C(pending), unless its kind is known to have none. A DaemonSet with zero desired
    pods is C(ready).
version_added: 1.0.0
author: kubeready maintainers (!UNKNOWN)
options:
  _input:
    description: One Kubernetes object, with its C(apiVersion) and C(kind).
    type: dict
    required: true
seealso:
  - plugin: kubeready.core.ready
    plugin_type: test
"""

EXAMPLES = r"""
- name: Show why a Deployment is not ready
  ansible.builtin.debug:
    msg: "{{ (web | kubeready.core.readiness).message }}"
  vars:
    web:
      apiVersion: apps/v1
      kind: Deployment
      spec: {replicas: 3}
      status: {observedGeneration: 1, replicas: 3, updatedReplicas: 3, availableReplicas: 1}
"""

RETURN = r"""
_value:
  description: The object's readiness.
  type: dict
  contains:
    state:
      description: C(ready), C(pending), C(stuck) (has an error, but may recover) or C(failed) (needs a change).
      type: str
    reason:
      description: The cause as one CamelCase word, such as C(TooFewAvailable).
      type: str
    message:
      description: The cause in one line, such as C(1 of 3 updated replicas available).
      type: str
"""


class FilterModule:
    def filters(self) -> dict[str, Callable[..., Any]]:
        return {"readiness": get_readiness}
