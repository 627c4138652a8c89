"""Parses the options for `src`, `definition` and `helm_release`."""

from __future__ import annotations

from ..._common.resource_types import BUILT_IN_BY_NAME, KindName, get_built_in_resource
from ..argument_specs import ASSERTIONS, Options
from ..manifest_targets import build_manifest_targets
from ..values import build_option_error, parse_list, parse_matching, parse_optional, parse_paths
from ..wait_options import HelmReleaseTarget, ManifestOptions, RemoteManifestTarget, RequirementOptions, Target
from .exclusions import TARGET_EXCLUSIONS, reject_conflicts
from .names import parse_ignore_patterns, parse_kind, parse_namespaces
from .requirements import get_kind_restrictions, parse_requirement

_RELEASE_NAME = r"[a-z0-9]([a-z0-9.-]{0,51}[a-z0-9])?"


def _parse_single_namespace(options: Options) -> str:
    namespace, *other_namespaces = parse_namespaces(options)
    if other_namespaces:
        problem = "manifests and releases take one namespace, not a list"
        raise build_option_error("namespace", options["namespace"], problem)
    return namespace


def _parse_kinds(options: Options) -> tuple[KindName, ...]:
    return tuple(parse_kind("kinds", value) for value in parse_optional(options, "kinds", parse_list) or ())


def _requires_only_completion(options: Options, requirement: RequirementOptions) -> bool:
    """A deleted Job cannot be shown to satisfy anything beyond completion."""
    job_rules = (rule for rule in requirement.rules if get_built_in_resource(rule.kind) is BUILT_IN_BY_NAME["job"])
    if any(rule.reads_fields for rule in job_rules):
        return False
    return requirement.state == "ready" and options.keys().isdisjoint((*ASSERTIONS, "fail_if"))


def _parse_manifest_options(options: Options) -> ManifestOptions:
    requirement = parse_requirement(options)
    return ManifestOptions(
        kinds=_parse_kinds(options),
        kind_restrictions=get_kind_restrictions(options),
        requirement=requirement,
        match_images=options.get("match_images", True),
        allow_expired_jobs=_requires_only_completion(options, requirement),
        ignore=parse_ignore_patterns(options.get("ignore")),
        part=options.get("part", ""),
    )


def parse_manifest_targets(options: Options) -> list[Target]:
    """`definition` is the result of the manifest loader, which has also read `src`, except with `remote_src`."""
    reject_conflicts(options, TARGET_EXCLUSIONS)
    manifests, namespace = options["definition"]["objects"], _parse_single_namespace(options)
    manifest_options = _parse_manifest_options(options)
    if options.get("remote_src"):
        paths = parse_paths("src", options["src"])
        return [RemoteManifestTarget(paths, options.get("recursive"), manifests, namespace, manifest_options)]
    return build_manifest_targets(manifests, namespace, manifest_options)


def parse_helm_release_target(options: Options) -> HelmReleaseTarget:
    reject_conflicts(options, TARGET_EXCLUSIONS)
    return HelmReleaseTarget(
        names=tuple(
            parse_matching("helm_release", value, _RELEASE_NAME, "the name of a release")
            for value in parse_list("helm_release", options["helm_release"])
        ),
        namespace=_parse_single_namespace(options),
        manifest_options=_parse_manifest_options(options),
        requires_objects=not options.keys().isdisjoint(("kinds", *ASSERTIONS)),
    )
