"""The checks for `helm_release`. Importing this module requires PyYAML."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

from ..._common.formatting import format_truncated_list
from ..._common.index_queries import IndexQuery, IndexSpec
from ..._common.probes import DefaultNamespaceProbe, ObjectProbe
from ..._common.resource_types import BUILT_IN_BY_NAME, KindName
from ..._common.unstructured import KubeObject, get_group_and_kind, get_label, get_string, parse_int
from ..._manifests.helm import HelmRelease, decode_release
from ..._manifests.objects import Manifest
from ..model.context import EvaluationContext, NotSyncedError
from ..model.status import MISSING, ResourceStatus, make_failed, make_pending, make_ready, make_ready_with_note

# Kubernetes 1.25 removed this kind with its objects, but it remains in the manifest of an older revision.
_REMOVED_KINDS = {("extensions", "PodSecurityPolicy"), ("policy", "PodSecurityPolicy")}


class _Revision(NamedTuple):
    number: int
    status: str
    secret_name: str
    secret_uid: str

    def __str__(self) -> str:
        return f"revision {self.number} is {self.status}"


def _index_revision(secret: KubeObject) -> tuple[Hashable, _Revision]:
    return get_label(secret, "name"), _Revision(
        number=parse_int(get_label(secret, "version")) or 0,
        status=get_label(secret, "status"),
        secret_name=get_string(secret, "metadata.name"),
        secret_uid=get_string(secret, "metadata.uid"),
    )


# Only the Secret of the latest revision is read with its data.
_REVISION_INDEX = IndexSpec(KindName("Secret"), _index_revision, metadata_only=True)


def _resolve_namespace(namespace: str, context: EvaluationContext) -> str:
    return namespace or context.get_probe_result(DefaultNamespaceProbe()).value


def _find_latest_revision(name: str, namespace: str, context: EvaluationContext) -> _Revision | None:
    query = IndexQuery(_REVISION_INDEX, namespace, name, label_selector=f"owner=helm,name={name}")
    return max(context.list_objects(query).values(), default=None)


def _is_namespace_missing(namespace: str, context: EvaluationContext) -> bool:
    """Return False if the namespace exists or cannot be read."""
    try:
        return not context.get_probe_result(ObjectProbe(BUILT_IN_BY_NAME["ns"], "", namespace, bool)).succeeded
    except NotSyncedError as error:
        if error.is_request_pending:
            raise
        return False


def check_release_absent(name: str, namespace: str, context: EvaluationContext) -> ResourceStatus:
    namespace = _resolve_namespace(namespace, context)
    revision = _find_latest_revision(name, namespace, context)
    if revision and revision.status != "uninstalled":
        return make_pending("StillExists", str(revision))
    suffix = ", which does not exist" if _is_namespace_missing(namespace, context) else ""
    return make_ready("Absent", f"not installed in namespace {namespace}{suffix}")


def _iter_object_notes(objects: Iterable[Manifest]) -> Iterator[str]:
    """Yield a note for each of `objects` that the wait does not require to exist."""
    for manifest in objects:
        if get_group_and_kind(manifest) in _REMOVED_KINDS:
            yield f"{manifest['kind']} {manifest['name']} is not checked, because Kubernetes has removed that kind"
        elif "generated" in manifest:
            yield f"{manifest['kind']} {manifest['name']}* has only generateName, so it need not exist"


def check_release_deployed(
    name: str,
    namespace: str,
    build_checks: Callable[[HelmRelease], Sequence[Any]],
    context: EvaluationContext,
    *,
    requires_objects: bool,
) -> ResourceStatus:
    """Check that the latest revision is deployed, and add `build_checks(release)` to the wait.

    `requires_objects` is set if the task has options that apply to the objects, so that an empty release fails.
    """
    namespace = _resolve_namespace(namespace, context)
    revision = _find_latest_revision(name, namespace, context)
    if not revision:
        return ResourceStatus(MISSING, "NotFound", f"missing: namespace {namespace} has no release of that name")
    probe = ObjectProbe(BUILT_IN_BY_NAME["secret"], namespace, revision.secret_name, decode_release, cache_key=revision)
    release = context.get_probe_result(probe).value
    if not release:
        return make_pending("NotDeployed", str(revision))
    if release.problem:
        return make_failed("Unreadable", f"{revision}, but {release.problem}")
    if revision.status == "failed":
        return make_failed("Failed", f"{revision}: {release.description}")
    if revision.status != "deployed":
        return make_pending("NotDeployed", f"{revision}: {release.description}")
    if objects := tuple(manifest for manifest in release.objects if get_group_and_kind(manifest) not in _REMOVED_KINDS):
        context.add_checks(revision, partial(build_checks, release._replace(objects=objects)))
    elif requires_objects:
        return make_failed("Empty", f"{revision}, but contains no object to which the task's options apply")
    if notes := list(_iter_object_notes(release.objects)):
        return make_ready_with_note("Deployed", f"{revision}; {format_truncated_list(notes, separator='; ')}")
    return make_ready("Deployed", str(revision))
