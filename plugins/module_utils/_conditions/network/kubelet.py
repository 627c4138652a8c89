"""The `kubelet` check: the API server serves a probe pod's log, for which it must connect to the pod's kubelet."""

from __future__ import annotations

from ..._common.index_queries import IndexQuery, IndexSpec
from ..._common.probes import KubeletLogProbe
from ..._common.resource_types import KindName
from ..._common.unstructured import KubeObject, get_dicts, get_string
from ..model.context import NotSyncedError
from .manifests import CONTAINER_NAME
from .pods import format_detail
from .reader import ForbiddenReadError, RunReader
from .settings import CheckResult, make_failure, make_forbidden, make_in_progress, make_passed


def _index_pending_csr(csr: KubeObject) -> tuple[str, str] | None:
    if get_string(csr, "status.certificate") or get_dicts(csr, "status.conditions"):
        return None
    return get_string(csr, "spec.username"), get_string(csr, "metadata.name")


_PENDING_CSR_INDEX = IndexSpec(
    KindName("CertificateSigningRequest"),
    _index_pending_csr,
    field_selector="spec.signerName=kubernetes.io/kubelet-serving",
    skip_confirmation=True,
)


def check_kubelet(node: str, namespace: str, pod: str, reader: RunReader) -> CheckResult:
    try:
        result = reader.context.get_probe_result(KubeletLogProbe(namespace, pod, CONTAINER_NAME))
    except NotSyncedError as error:
        try:
            reader.raise_if_forbidden(error, f"get pods/log in {namespace}")
        except ForbiddenReadError as denial:
            return make_forbidden(str(denial))
        return make_in_progress(str(error))
    if result.succeeded:
        return make_passed("the API server reached the kubelet")
    message = f"the API server cannot reach the kubelet: {format_detail(result.error)}"
    if csr_names := reader.list_optional(IndexQuery(_PENDING_CSR_INDEX, "", f"system:node:{node}")):
        message += f"; the serving CSR {max(csr_names)} is pending"
    return make_failure("KubeletUnreachable", message)
