#!/usr/bin/python
# Copyright (c) kubeready maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later

from __future__ import annotations

DOCUMENTATION = r"""
module: wait_crds
short_description: Wait until CustomResourceDefinitions (CRDs) can be used
description:
  - A CRD is ready when the next task can use its kind. That requires the conditions C(Established) and
    C(NamesAccepted), a served version, and an entry in API discovery.
  - With O(src) or O(definition), the module waits for the CRDs in the manifests.
options:
  names:
    description: CRD names such as V(widgets.example.com), or V(widgets.example.com/v1) to require a served version.
    type: raw
    aliases: [name]
  state:
    description: The required state of each CRD.
    type: str
    choices: [ready, present, absent]
    default: ready
version_added: 1.0.0
author: kubeready maintainers (!UNKNOWN)
extends_documentation_fragment:
  - kubeready.core.wait
  - kubeready.core.wait.set
  - kubeready.core.wait.manifests
"""

EXAMPLES = r"""
- name: Wait for cert-manager's CRDs
  kubeready.core.wait_crds:
    names:
      - certificates.cert-manager.io/v1
      - issuers.cert-manager.io

- name: Wait for the CRDs of an operator's manifests
  kubeready.core.wait_crds:
    src: manifests/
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
  description: The CRDs, counted by state.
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
  description: The CRDs that passed.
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
  description: The CRDs that did not pass, most severe first, up to 50.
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
left_out:
  description: The files in O(src) that were skipped or contain no object, each with the reason.
  returned: with RV(elapsed), if there are such files
  type: list
  elements: str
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
    main("wait_crds")
