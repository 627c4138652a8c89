"""Converts the manifests of `src` and `definition` to targets, on the host that has read `src`."""

from __future__ import annotations

import json
from typing import TYPE_CHECKING

from .._common.resource_types import CONTEXT_NAMESPACE, KindName, ObjectKey, get_built_in_resource
from .._common.unstructured import get_group_and_kind, get_string
from .errors import OptionError
from .ignore_patterns import is_ignored
from .manifest_selections import filter_manifests, select_manifest_objects
from .wait_options import DryRunObject, DryRunTarget, ManifestOptions, Target

if TYPE_CHECKING:
    from .._manifests.objects import Manifest

_MAX_OBJECTS = 1000


def _index_crds(manifests: list[Manifest]) -> dict[tuple[str, str], str]:
    """Return the name of each CRD in `manifests`, by the group and kind that it defines."""
    crds = [json.loads(manifest["content"]) for manifest in manifests if manifest["kind"] == "CustomResourceDefinition"]
    return {
        (get_string(crd, "spec.group"), get_string(crd, "spec.names.kind")): get_string(crd, "metadata.name")
        for crd in crds
    }


def _build_object_key(manifest: Manifest, default_namespace: str) -> ObjectKey:
    resource = get_built_in_resource(KindName.parse(manifest["kind"], manifest["apiVersion"]))
    is_cluster_scoped = resource and not resource.namespaced
    namespace = CONTEXT_NAMESPACE if is_cluster_scoped else manifest.get("namespace") or default_namespace
    return ObjectKey(get_group_and_kind(manifest)[0], manifest["kind"], namespace, manifest["name"])


def _build_dry_run_targets(manifests: list[Manifest], default_namespace: str, options: ManifestOptions) -> list[Target]:
    """Return one target, or none if `ignore` matches every manifest."""
    if len(manifests) > _MAX_OBJECTS:
        raise OptionError(f"state: accepted takes up to {_MAX_OBJECTS} objects; select fewer with kinds")
    crd_names = _index_crds(manifests)
    namespaces = {manifest["name"] for manifest in manifests if manifest["kind"] == "Namespace"}
    objects: dict[ObjectKey, DryRunObject] = {}
    for manifest in manifests:
        key = _build_object_key(manifest, default_namespace)
        if (key.group, key.kind) in crd_names:
            prerequisite = f"the CRD {crd_names[key.group, key.kind]}"
        else:
            prerequisite = f"the Namespace {key.namespace}" if key.namespace in namespaces else ""
        obj = DryRunObject(key, manifest["content"], prerequisite)
        if objects.setdefault(key, obj) != obj:
            raise OptionError(f"state: accepted: the manifests contain {key} twice, with different content")
    unignored = tuple(obj for obj in objects.values() if not is_ignored(options.ignore, obj.key))
    return [DryRunTarget(unignored, options.part)] if unignored else []


def build_manifest_targets(manifests: list[Manifest], default_namespace: str, options: ManifestOptions) -> list[Target]:
    """Raises OptionError."""
    if options.requirement.state == "accepted":
        return _build_dry_run_targets(filter_manifests(manifests, options.kinds), default_namespace, options)
    return [*select_manifest_objects(manifests, default_namespace, options)]
