"""Which commit, tag or chart version a Flux or Argo CD object has applied."""

from __future__ import annotations

import re

from ..._common.unstructured import KubeObject, get_dicts, get_string, get_strings
from ..model.status import ResourceStatus, make_pending

_DIGEST = re.compile(r"[0-9a-f]{40,}")
# Flux appends 12 digits of the commit or digest to a chart's version, and then the generation if it has valuesFiles.
_CHART_VERSION_DIGEST = re.compile(r"[+._-]([0-9a-f]{12})(?:\.\d+)?$")
_MIN_DIGEST_PREFIX_LENGTH = 4


def _list_flux_revisions(obj: KubeObject) -> list[str]:
    paths = ("lastAppliedRevision", "lastAppliedOriginRevision", "artifact.revision")
    # A HelmRelease's history begins with its newest release.
    latest_releases = [
        release for release in get_dicts(obj, "status.history")[:1] if get_string(release, "status") == "deployed"
    ]
    revisions = [get_string(release, key) for release in latest_releases for key in ("chartVersion", "ociDigest")]
    return revisions + [get_string(obj, f"status.{path}") for path in paths]


def _list_argo_revisions(obj: KubeObject) -> list[str]:
    if get_string(obj, "status.sync.status") != "Synced":
        return []
    # Argo CD resolves a tag to a commit, so the tag appears only in status.sync.comparedTo.
    target_revisions = [
        get_string(source, "targetRevision") for source in get_dicts(obj, "status.sync.comparedTo.sources")
    ]
    target_revisions.append(get_string(obj, "status.sync.comparedTo.source.targetRevision"))
    return [get_string(obj, "status.sync.revision"), *get_strings(obj, "status.sync.revisions"), *target_revisions]


def _matches_revision(applied: str, expected: str) -> bool:
    """Whether `expected` identifies `applied`, such as 1.2.3+abc, v1@sha1:abc or (older Flux) main/abc."""
    short_digests = _CHART_VERSION_DIGEST.findall(applied)
    digests = _DIGEST.findall(applied) + short_digests
    reference = re.sub(rf"[@/](\w+:)?{_DIGEST.pattern}$", "", applied).removeprefix("refs/tags/")
    prefix = re.sub(r"^sha\d+:", "", expected.lower())
    is_prefix = len(prefix) >= _MIN_DIGEST_PREFIX_LENGTH and any(digest.startswith(prefix) for digest in digests)
    is_extension = any(digest.startswith(tuple(short_digests)) for digest in re.findall(r"[0-9a-f]{12,}$", prefix))
    return is_prefix or is_extension or expected in (applied, reference, reference.partition("+")[0])


def check_revision(expected: str, obj: KubeObject) -> ResourceStatus | None:
    applied = list(filter(None, _list_flux_revisions(obj) + _list_argo_revisions(obj)))
    if any(_matches_revision(revision, expected) for revision in applied):
        return None
    return make_pending(
        "OtherRevision", f"the applied revision is {applied[0] if applied else 'not set'}, expected {expected}"
    )
