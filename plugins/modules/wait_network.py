#!/usr/bin/python
# Copyright (c) kubeready maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later

from __future__ import annotations

DOCUMENTATION = r"""
module: wait_network
short_description: Wait until a Kubernetes cluster can run workloads
description:
  - Starts two temporary BusyBox pods on each selected node, and waits until they start, reach each other, connect to
    Services and resolve names, and until the API server reaches each kubelet. A failed check is repeated until the
    timeout.
  - Windows, virtual and cordoned nodes are left out. If no node remains, the task keeps waiting.
  - This is the only module of the collection that writes to the cluster. It creates a Job, a Service and pods in
    O(namespace), and deletes them when it ends. If the task is killed, the cluster deletes them soon after the timeout.
    The task reports no change, and in check mode it creates nothing and returns RV(ready=false).
  - O(min_uptime) and O(log_lines) have no effect.
options:
  names:
    description: Node names, case-insensitive. Every named node must exist. By default, all nodes are selected.
    type: raw
    aliases: [name]
  label_selectors:
    description: Label selectors that a node must all match, as a string, a list or a dict.
    type: raw
  checks:
    description:
      - The checks to make on each node, as a list. Defaults to all.
      - V(pod_start) requires that a new pod starts and gets an address.
      - V(pod_to_pod) requires that the pod transfers 64 kB from a pod on each node, or on 8 others above 20 nodes.
      - V(service) requires that the pod connects to the Service C(default/kubernetes) and to a new Service.
      - V(dns) requires that the pod resolves the name of C(default/kubernetes) through its resolver and through each
        ready DNS endpoint.
      - V(kubelet) requires that the API server reaches the kubelet, as C(kubectl logs) needs.
    type: raw
  dns_names:
    description: Up to 20 further names that each pod must resolve through its resolver.
    type: raw
  namespace:
    description: The namespace of the temporary objects. It must exist.
    type: raw
    default: kube-system
  image:
    description:
      - An image with BusyBox 1.30 or later. Defaults to a BusyBox image that the nodes list, or else
        C(registry.k8s.io/e2e-test-images/busybox:1.37.0-2).
    type: raw
  image_pull_secrets:
    description: The names of Secrets in O(namespace) with which O(image) is pulled.
    type: raw
  max_nodes:
    description: If more nodes are eligible, a sample of this many is checked, spread across zones.
    type: int
    default: 100
  best_effort:
    description:
      - With V(true), a check that cannot be made passes with a warning, and is listed in RV(unchecked). The causes are
        a missing permission, a rejection by admission or a quota, a full node, an unusable image, a NetworkPolicy that
        blocks the pods, and no eligible node.
      - A check that is made and fails still fails the task.
    type: bool
    default: false
version_added: 3.0.0
author: kubeready maintainers (!UNKNOWN)
extends_documentation_fragment:
  - kubeready.core.wait
"""

EXAMPLES = r"""
- name: Wait until every node can run workloads
  kubeready.core.wait_network:
    timeout: 5m

- name: Check DNS on a node that has just joined, including an external name
  kubeready.core.wait_network:
    names: [node-4]
    checks: [pod_start, dns]
    dns_names: [registry.example.com]

- name: Check an air-gapped cluster
  kubeready.core.wait_network:
    image: registry.example.com/library/busybox:1.37
    image_pull_secrets: [registry-login]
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
  description: The nodes that were left out, the size of a sample, and the lines of RV(unchecked).
  returned: with RV(elapsed)
  type: list
  elements: str
unchecked:
  description: For each cause, the checks that could not be made and how to enable them. Empty if all were made.
  returned: with RV(elapsed)
  type: list
  elements: str
nodes:
  description:
    - For each checked node and each of O(checks), a dict of C(state) and C(message).
    - C(state) is C(passed), C(failed), C(pending) (no result yet), C(blocked) (by the failure of another check or node)
      or C(skipped) (it cannot be made).
  returned: with RV(elapsed)
  type: dict
  sample: {node1: {kubelet: {state: passed, message: the API server reached the kubelet}}}
excluded_nodes:
  description: For each selected node that was left out, C(windows), C(virtual) or C(cordoned).
  returned: with RV(elapsed)
  type: dict
run_id:
  description: The value of the label C(kubeready-network-check) on the objects that the task created.
  returned: with RV(elapsed)
  type: str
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
pending:
  description: The nodes at fault, most severe first, up to 50.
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
      description: Always empty for this module, because RV(pending[].message) includes the cause.
      type: list
      elements: str
    pods:
      description: Always empty for this module.
      type: list
      elements: dict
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
    main("wait_network")
