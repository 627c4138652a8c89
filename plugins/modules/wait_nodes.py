#!/usr/bin/python
# Copyright (c) kubeready maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later

from __future__ import annotations

DOCUMENTATION = r"""
module: wait_nodes
short_description: Wait for Kubernetes nodes
description:
  - Waits until the selected nodes are ready at the same time. By default it selects all registered nodes, and requires
    at least one.
  - A node is ready when C(Ready) is true, C(NetworkUnavailable) is not, it has no startup taint, and it has a current
    heartbeat (a response from its kubelet, or a renewal of its Lease). Cordoning does not affect readiness.
options:
  names:
    description: Node names, case-insensitive. Every named node must exist.
    type: raw
    aliases: [name]
  role:
    description:
      - Selects only nodes with this role. V(control-plane) also matches the legacy C(master) role label.
      - V(worker) matches a node with the C(worker) role label, or with none of C(control-plane), C(master) and C(etcd).
    type: str
    choices: [control-plane, worker]
  state:
    description:
      - The required state of each node.
      - V(present) requires only that the node is registered.
      - V(drained) requires a cordoned node on which only DaemonSet, static and finished pods remain.
    type: str
    choices: [ready, present, absent, drained]
    default: ready
  cni:
    description:
      - With V(false), a node is ready if it has a current heartbeat and its kubelet reports no error other than a
        missing network plugin. Use it before a CNI plugin is installed.
      - C(NetworkUnavailable) is then ignored, and a startup taint only adds a note.
    type: bool
    default: true
  schedulable:
    description:
      - With V(true), each node must also be uncordoned, and free of the built-in C(NoSchedule) and C(NoExecute) taints.
        Custom taints are ignored.
      - With V(false), each node must be cordoned. Omit the option to accept both.
    type: bool
  drainable:
    description: With V(true), waits until no PodDisruptionBudget (PDB) blocks the eviction of a pod on the node.
    type: bool
  version:
    description:
      - The required kubelet version, as a quoted string. V(1.34) and V(v1.34.3) both match C(v1.34.3+k3s1); V(1.3) does
        not.
    type: raw
  min_version:
    description: The minimum kubelet version, as a quoted string. A release candidate is lower than its release.
    type: raw
version_added: 1.0.0
author: kubeready maintainers (!UNKNOWN)
extends_documentation_fragment:
  - kubeready.core.wait
  - kubeready.core.wait.set
  - kubeready.core.wait.tests
"""

EXAMPLES = r"""
- name: Wait for six nodes
  kubeready.core.wait_nodes:
    count: 6
    timeout: 5m

- name: Wait until two workers are schedulable
  kubeready.core.wait_nodes:
    role: worker
    min_count: 2
    schedulable: true

- name: Wait for three kubelets, before installing the CNI plugin
  kubeready.core.wait_nodes:
    count: 3
    cni: false

- name: Wait for an upgraded node
  kubeready.core.wait_nodes:
    names: [node-1]
    version: "1.34"
"""

RETURN = r"""
ready:
  description: Whether all conditions were met.
  returned: always
  type: bool
msg:
  description: The outcome in one line.
  returned: always
  type: str
elapsed:
  description: The duration of the wait, in seconds.
  returned: unless an option is invalid or the connection to the target is lost
  type: float
server:
  description: The URL of the API server; empty if no kubeconfig could be read.
  returned: with RV(elapsed)
  type: str
notes:
  description: Checks that were skipped, and statuses that may surprise. RV(msg) ends with the same text.
  returned: when ready
  type: list
  elements: str
summary:
  description: The nodes, counted by state.
  returned: with RV(elapsed)
  type: dict
  contains:
    ready:
      description: The number of objects that passed.
      type: int
    pending:
      description: The number of objects that are not ready yet.
      type: int
    missing:
      description: The number of named objects that do not exist.
      type: int
    stuck:
      description: The number of objects with an error that may clear by itself.
      type: int
    failed:
      description: The number of objects that cannot recover without a change.
      type: int
resources:
  description: The nodes that passed.
  returned: when ready
  type: list
  elements: dict
  contains:
    kind:
      description: The object's kind.
      type: str
    name:
      description: The object's name.
      type: str
    elapsed:
      description: Seconds from the start of the task until it passed.
      type: float
    value:
      description: The result of O(extract).
      returned: with O(extract)
      type: raw
pending:
  description: The nodes that did not pass, most severe first, up to 50.
  returned: with RV(elapsed), when not ready
  type: list
  elements: dict
  contains:
    kind:
      description: The object's kind.
      type: str
    name:
      description: The object's name.
      type: str
    state:
      description: C(pending), C(missing), C(stuck) or C(failed).
      type: str
    reason:
      description: The cause as one CamelCase word.
      type: str
    message:
      description: The cause in one line.
      type: str
    causes:
      description: Diagnosis lines, such as Warning events and similar names.
      type: list
      elements: str
    pods:
      description: Always empty for this module.
      type: list
      elements: dict
value:
  description: The result of O(extract).
  returned: when ready, with O(extract) and exactly one object
  type: raw
explanation:
  description: The lines of the diagnosis, which a task without C(async) prints on stderr instead.
  returned: with C(async), when not ready
  type: list
  elements: str
requests:
  description: The most recent API requests, which a task without C(async) prints instead.
  returned: with C(async), at verbosity C(-vvv) or higher
  type: list
  elements: str
"""

from ..module_utils._execution.module import main

if __name__ == "__main__":
    main("wait_nodes")
