"""The creation of one object, which is repeated with backoff until the API server accepts it."""

from __future__ import annotations

import json
import math
import re

from ..._common.probes import ObjectWriter, WriteProbe, WriteResponse
from ..._common.resource_types import get_plural
from ..._common.unstructured import KubeObject
from ..model.context import NotSyncedError
from .pods import format_detail
from .reader import DENIAL_CONFIRMATION_SECONDS, RunReader
from .settings import CheckResult, CheckState, make_failure, make_forbidden, make_skipped

_MAX_RETRY_SECONDS = 10.0
_OBJECT_PREFIX = re.compile(r'^[\w.]+ "[^"]*" is (forbidden|invalid): ')
_RBAC_DENIAL = re.compile(r'cannot create resource "')
_QUOTA_DENIAL = re.compile(r"(exceeded|failed|insufficient) quota")
# These have the status of a policy decision, but mean that a controller or the cluster is not working yet.
_CLUSTER_FAULT = re.compile(
    r"error looking up service account|status unknown for quota|not yet ready to handle request|is being terminated"
    r"|failed calling webhook|failed to allocate"
)


def compute_retry_delay(attempt_count: int) -> float:
    """Return the seconds between attempt number `attempt_count` and the next."""
    return min(2.0 ** min(attempt_count - 1, 10), _MAX_RETRY_SECONDS)


def classify_rejection(kind: str, namespace: str, response: WriteResponse) -> CheckResult:
    noun = "pod" if kind == "Pod" else kind
    detail = format_detail(_OBJECT_PREFIX.sub("", response.error))
    if response.status == 404 or response.status >= 500 or _CLUSTER_FAULT.search(response.error):
        return make_failure("NotCreated", f"cannot create the {noun}: {detail}")
    if _RBAC_DENIAL.search(response.error):
        return make_forbidden(f"create {get_plural(kind)} in {namespace}")
    if _QUOTA_DENIAL.search(response.error):
        hint = "raise the quota, or set namespace to another one"
        return make_skipped("QuotaExceeded", f"a ResourceQuota rejected the {noun}: {detail}", hint)
    hint = "exempt it from the policy, or set namespace or image to one that the policy allows"
    return make_skipped("AdmissionDenied", f"admission rejected the {noun}: {detail}", hint, is_permanent=True)


class Creation:
    def __init__(self, writer: ObjectWriter, manifest: KubeObject, replaced_pod: str = "") -> None:
        """The pod `replaced_pod` is deleted first, so that a retry needs no additional quota or address."""
        self._writer = writer
        self._manifest = manifest
        self._content = json.dumps(manifest)
        self._replaced_pod = replaced_pod
        self._attempt_count = 0
        self._retry_time = -math.inf
        # Set once the object exists.
        self.response: WriteResponse | None = None
        # Why the latest attempt failed.
        self.problem: CheckResult | None = None

    def reconcile_object(self, reader: RunReader) -> None:
        """Send the request if it is due, and record its response."""
        if self.response:
            return
        if reader.has_elapsed(self._retry_time):
            self._poll_request(reader)
        reader.is_attempt_in_progress |= not self.problem

    def _poll_request(self, reader: RunReader) -> None:
        kind, namespace = self._manifest["kind"], self._manifest["metadata"]["namespace"]
        probe = WriteProbe(self._writer, self._content, self._replaced_pod, attempt=self._attempt_count)
        try:
            response = reader.context.get_probe_result(probe).value
        except NotSyncedError as error:
            if not error.is_request_pending:
                self.problem = make_failure(error.reason, f"cannot create the {kind}: {error}")
            return
        # The next evaluation does not request this probe, which stops it before it is repeated.
        reader.context.requeue_at(reader.now)
        self._attempt_count += 1
        if not response.error:
            self.response, self.problem = response, None
            return
        problem = classify_rejection(kind, namespace, response)
        # A first denial is repeated before it counts: RBAC, a quota or a policy may not have been loaded yet.
        if problem.state is CheckState.SKIPPED and self._attempt_count == 1:
            self._retry_time = reader.now + DENIAL_CONFIRMATION_SECONDS
        else:
            self.problem, self._retry_time = problem, reader.now + compute_retry_delay(self._attempt_count)
