"""Builds the check for `helm_release`, which adds the checks of a release's objects once it is deployed."""

from __future__ import annotations

from functools import partial

from ..._common.resource_types import ObjectKey
from ..._common.unstructured import KubeObject, get_annotation, get_string, get_timestamp
from ..._conditions.checks.check import ObjectFilter, ProbeCheck, ResourceCheck
from ..._conditions.checks.count_constraint import CountConstraint
from ..._conditions.dependent.helm_release import check_release_absent, check_release_deployed
from ..._conditions.model.evaluation import Evaluation, build_probe_evaluation
from ..._manifests.helm import HelmRelease
from ..._manifests.objects import Manifest
from ..manifest_selections import filter_manifests, select_manifest_objects
from ..wait_options import HelmReleaseTarget, ManifestOptions
from .selections import build_requirement, build_resource_check


def _build_named_checks(options: ManifestOptions, manifests: list[Manifest], namespace: str) -> list[ResourceCheck]:
    """The objects outlive the API versions in a stored manifest, so any served version of their kinds is accepted."""
    checks = map(build_resource_check, select_manifest_objects(manifests, namespace, options._replace(kinds=())))
    return [
        check._replace(kinds=tuple(kind._replace(allows_other_version=True) for kind in check.kinds))
        for check in checks
    ]


def _build_generated_checks(options: ManifestOptions, manifest: Manifest, release: HelmRelease) -> list[ResourceCheck]:
    """Helm does not record the name that the API server generated, so the object is selected by its metadata."""

    def is_created_by_revision(_key: ObjectKey, obj: KubeObject) -> bool:
        return (
            get_string(obj, "metadata.generateName") == manifest["name"]
            and get_annotation(obj, "meta.helm.sh/release-name") == release.name
            and (get_timestamp(obj, "metadata.creationTimestamp") or 0) >= release.creation_time
        )

    return [
        check._replace(
            count_constraint=CountConstraint(allow_empty=True),
            label_selector="app.kubernetes.io/managed-by=Helm",
            filters=(ObjectFilter(f"generateName {manifest['name']}", is_created_by_revision),),
        )
        for check in _build_named_checks(options._replace(allow_expired_jobs=False), [manifest], release.namespace)
    ]


def _build_object_checks(options: ManifestOptions, release: HelmRelease) -> list[ResourceCheck]:
    manifests = filter_manifests(list(release.objects), options.kinds)
    named = [manifest for manifest in manifests if "generated" not in manifest]
    checks = _build_named_checks(options, named, release.namespace)
    for manifest in manifests:
        # An object that its manifest leaves idle has nothing to wait for.
        if "generated" in manifest and "idle" not in manifest:
            checks += _build_generated_checks(options, manifest, release)
    return checks


def _build_release_evaluation(target: HelmReleaseTarget, name: str) -> Evaluation:
    if target.manifest_options.requirement.state == "absent":
        return build_probe_evaluation("", partial(check_release_absent, name, target.namespace))
    build_checks = partial(_build_object_checks, target.manifest_options)
    run = partial(
        check_release_deployed, name, target.namespace, build_checks, requires_objects=target.requires_objects
    )
    return build_probe_evaluation("", run)


def build_release_check(target: HelmReleaseTarget) -> ProbeCheck:
    # If jmespath is missing, fail before the wait and not once the release is deployed.
    build_requirement(target.manifest_options.requirement)
    evaluations = {
        ObjectKey("", "Helm release", target.namespace, name): _build_release_evaluation(target, name)
        for name in target.names
    }
    return ProbeCheck(evaluations, part=target.manifest_options.part)
