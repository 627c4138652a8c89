#!/usr/bin/python
# Copyright (c) kubeready maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later

from __future__ import annotations

DOCUMENTATION = r"""
module: wait_resources
short_description: Wait for Kubernetes objects of any kind
description:
  - Waits until all selected objects meet their conditions at the same time, based on up-to-date reads.
  - The task keeps waiting while no object matches, or while a kind, an object or an RBAC permission is missing.
  - Readiness covers more than C(status). A workload's pods must not be in a crash loop, and an admission webhook must
    respond.
options:
  kind:
    description:
      - The kind as written for kubectl, such as V(Deployment), V(deploy) or V(certificates.cert-manager.io), or a list.
      - V(workloads) selects Deployments, StatefulSets, DaemonSets and Jobs, except Jobs owned by a CronJob. V(all)
        selects what C(kubectl get all) shows.
    type: raw
  api_version:
    description: The API group and version, such as V(apps/v1). Defaults to the API server's preferred version.
    type: str
  name:
    description: An object name, or a list. Every named object must exist.
    type: raw
    aliases: [names]
  namespace:
    description:
      - The namespace, or a list. Defaults to the context's namespace, then C(default).
      - It also applies to O(helm_release), and to manifests that specify no namespace.
    type: raw
  all_namespaces:
    description: Whether to select objects in all namespaces.
    type: bool
  field_selectors:
    description: Field selectors that must all match, as a string or a list.
    type: raw
  resources:
    description:
      - Selections to wait for together, each as C(kind/name), C(kind/namespace/name) or a dict. The task's options are
        the defaults for each entry.
      - A dict takes this module's selection, condition and count options. For nodes it also takes the options of
        M(kubeready.core.wait_nodes). The key C(api) holds options of M(kubeready.core.wait_api).
      - The keys C(require_pods), C(allow_unplaced), C(require_scheduling), C(critical), C(if_permitted) and C(part)
        are described in C(docs/waiting.md).
    type: raw
  kinds:
    description: Restricts the objects from O(src), O(definition) and O(helm_release) to these kinds.
    type: raw
  rules:
    description:
      - A list of dicts, each of which replaces the built-in readiness rule for its C(kind) wherever that kind occurs,
        in a selection, in manifests or in a Helm release.
      - The keys are C(kind), C(api_version), C(state) (V(ready) or V(present)), C(conditions), C(phase), C(expect) and
        C(fail_if), which have the meaning and the defaults of the options with those names.
      - Rules apply only where O(state) is V(ready), and not to an entry of O(resources) that has its own C(state),
        C(conditions), C(phase) or C(expect).
      - A rule that applies to no object adds a note, unless it has C(allow_unused=true).
    type: raw
  match_images:
    description:
      - Whether a workload from manifests must run the manifest's image tags or digests. A different registry, or a
        digest appended to the tag, still matches.
    type: bool
    default: true
  state:
    description:
      - The required state of each object. Defaults to V(ready), or to V(present) if O(conditions), O(phase) or
        O(expect) is set.
      - V(accepted) requires that a server-side dry run of each object in O(src) and O(definition) succeeds.
      - A kind whose CRD was deleted counts as V(absent) only if O(api_version) or O(kind) names its API group.
    type: str
    choices: [ready, present, absent, accepted]
  helm_release:
    description:
      - The name of a Helm release in O(namespace), or a list. Its latest revision must be deployed, and all its objects
        ready. The release is read from Helm's Secrets, so no helm binary is needed.
    type: raw
  revision:
    description:
      - A commit, tag or chart version that a Flux or Argo CD object must have applied. A commit hash can be abbreviated
        to four or more characters.
    type: raw
  http:
    description:
      - An HTTP GET check of a Service, or of each pod, sent through the API server's proxy.
      - A path, or a dict of C(path) (default C(/)), C(port) (default is the object's only port), C(scheme) (default
        C(http)), C(status) (default is any 2xx) and C(body) (a regular expression).
    type: raw
  log:
    description: A regular expression that the log of each current pod's main container must match.
    type: raw
  phase:
    description: The required value of C(status.phase), or a list of accepted values.
    type: raw
  image_tag:
    description: The exact image tag of the main container of a pod or workload, as a quoted string.
    type: raw
  fail_if:
    description: A JMESPath expression that fails the task as soon as it is true for an object.
    type: str
  check_generation:
    description:
      - Whether a status or condition must be for the object's current generation (C(observedGeneration)) to match.
    type: bool
    default: true
version_added: 1.0.0
author: kubeready maintainers (!UNKNOWN)
extends_documentation_fragment:
  - kubeready.core.wait
  - kubeready.core.wait.set
  - kubeready.core.wait.tests
  - kubeready.core.wait.manifests
"""

EXAMPLES = r"""
- name: Wait for a rollout
  kubeready.core.wait_resources:
    kind: Deployment
    name: coredns
    namespace: kube-system

- name: Wait for everything in a directory of manifests
  kubeready.core.wait_resources:
    src: manifests/
    stuck_timeout: 2m

- name: Wait for manifests that are on the target
  kubeready.core.wait_resources:
    src: /etc/kubernetes/addons
    remote_src: true
  become: true

- name: Wait for a Helm release, with other rules for two of its kinds
  kubeready.core.wait_resources:
    helm_release: shop
    namespace: shop
    rules:
      - {kind: Ingress, state: present}
      - {kind: databases.example.com, phase: Serving, fail_if: "status.phase == 'Corrupt'"}

- name: Wait for several objects together
  kubeready.core.wait_resources:
    namespace: shop
    resources:
      - deploy/web
      - job/migrate
      - {kind: Pod, label_selectors: app=cache, min_count: 2}
      - {kind: Secret, name: old-password, state: absent}

- name: Wait for a load balancer address, and register it as gateway.value
  kubeready.core.wait_resources:
    resources: [svc/gateway]
    namespace: ingress
    extract: status.loadBalancer.ingress[0].ip
  register: gateway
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
  returned: unless an option is invalid, reading the manifests times out, or the connection to the target is lost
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
  description: The objects, counted by state.
  returned: with RV(elapsed)
  type: dict
  contains: &state_counts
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
  description: The objects that passed.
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
    namespace:
      description: The object's namespace.
      returned: for a namespaced object
      type: str
    elapsed:
      description: Seconds from the start of the task until it passed.
      type: float
    value:
      description: The result of O(extract).
      returned: with O(extract)
      type: raw
pending:
  description: The objects that did not pass, most severe first, up to 50.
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
    namespace:
      description: The object's namespace.
      returned: for a namespaced object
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
      description: Diagnosis lines, such as pod errors, container crashes and Warning events.
      type: list
      elements: str
    pods:
      description: Up to 20 unready pods of the object.
      type: list
      elements: dict
      contains:
        name:
          description: The pod's name.
          type: str
        node:
          description: The pod's node; empty if it is not scheduled.
          type: str
        reason:
          description: The cause as one CamelCase word, such as C(CrashLoopBackOff).
          type: str
        message:
          description: The cause in one line.
          type: str
        container:
          description: The crashed container, or else the main container.
          type: str
        restarts:
          description: The total restart count of the pod's containers.
          type: int
        log:
          description: The last log lines of the crashed container.
          returned: with O(log_lines), if the log could be read
          type: str
value:
  description: The result of O(extract).
  returned: when ready, with O(extract) and exactly one object
  type: raw
version:
  description: The API server's version.
  returned: when ready, if O(resources) has an C(api) entry and the API server reported its version
  type: str
  sample: v1.34.3
left_out:
  description: The files in O(src) that were skipped or contain no object, each with the reason.
  returned: with RV(elapsed), if there are such files
  type: list
  elements: str
parts:
  description:
    - Maps each C(part) name in O(resources) to a dict with the keys below. Entries with no C(part) are reported under
      the empty string.
  returned: when ready, if an entry sets C(part)
  type: dict
  contains:
    msg:
      description: The outcome of the part in one line.
      type: str
    notes:
      description: The part's notes.
      type: list
      elements: str
    summary:
      description: The part's objects, counted by state.
      type: dict
      contains: *state_counts
client_host:
  description: The host name of the machine that connected to the API server.
  returned: with RV(elapsed), if an entry sets C(part)
  type: str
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
    main("wait_resources")
