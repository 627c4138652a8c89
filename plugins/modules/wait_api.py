#!/usr/bin/python
# Copyright (c) kubeready maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later

from __future__ import annotations

DOCUMENTATION = r"""
module: wait_api
short_description: Wait until the Kubernetes API server is ready and accepts the credentials
description:
  - Waits until the kubeconfig exists, C(/readyz) succeeds, and an authenticated request succeeds.
  - On failure, the message names the failing checks.
options:
  components:
    description:
      - Whether to also require that the scheduler and the controller manager renew their leader Leases, unless they
        run without leader election, and that the static pods in C(kube-system) are ready.
    type: bool
  version:
    description:
      - The required API server version, as a quoted string. V(1.34) and V(v1.34.3) both match C(v1.34.3+k3s1); V(1.3)
        does not.
    type: raw
  min_version:
    description: The minimum API server version, as a quoted string. A release candidate is lower than its release.
    type: raw
  hosts:
    description:
      - API servers to check individually instead of the kubeconfig's server, with the kubeconfig's credentials.
      - Each is a URL, or a hostname or IP address with an optional port (default 6443). All must pass, unless
        O(min_count) is set.
    type: raw
  min_count:
    description: How many of O(hosts) must pass, as a number or a percentage such as V(51%).
    type: raw
  authenticate:
    description:
      - With V(false), any response from an API server passes, even a 401. Use this on a node that has not joined the
        cluster yet.
      - The API server's certificate is still verified, unless O(validate_certs) is false.
    type: bool
    default: true
version_added: 1.0.0
author: kubeready maintainers (!UNKNOWN)
extends_documentation_fragment:
  - kubeready.core.wait
"""

EXAMPLES = r"""
- name: Wait for the API server
  kubeready.core.wait_api:
    timeout: 5m

- name: Wait on a k3s node until the API server has been ready for 10 seconds
  kubeready.core.wait_api:
    kubeconfig: /etc/rancher/k3s/k3s.yaml
    stable_for: 10s
  become: true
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
  description: The URL of the API server, or the URLs of O(hosts); empty if no kubeconfig could be read.
  returned: with RV(elapsed)
  type: str
notes:
  description: Checks that were skipped, and statuses that may surprise. RV(msg) ends with the same text.
  returned: when ready
  type: list
  elements: str
summary:
  description: The API servers in O(hosts) and the O(components), counted by state.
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
  description: The API servers in O(hosts) and the O(components) that passed.
  returned: when ready
  type: list
  elements: dict
  contains:
    kind:
      description: C(API server) or C(Component).
      type: str
    name:
      description: The URL of the API server, or the name of the component.
      type: str
    namespace:
      description: C(kube-system).
      returned: for the static pods
      type: str
    elapsed:
      description: Seconds from the start of the task until it passed.
      type: float
pending:
  description: The API servers in O(hosts) and the O(components) that did not pass, most severe first, up to 50.
  returned: with RV(elapsed), when not ready
  type: list
  elements: dict
  contains:
    kind:
      description: C(API server) or C(Component).
      type: str
    name:
      description: The URL of the API server, or the name of the component.
      type: str
    namespace:
      description: C(kube-system).
      returned: for the static pods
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
      description: Up to 20 unready static pods.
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
version:
  description: The API server's version.
  returned: when ready, if the API server reported it
  type: str
  sample: v1.34.3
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
    main("wait_api")
