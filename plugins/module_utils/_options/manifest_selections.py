"""Converts manifests to selections: on the controller for `src` and `definition`, during the wait for a release."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from typing import TYPE_CHECKING

from .._common.resource_types import KindName, get_built_in_resource, get_plural
from .._common.unstructured import get_group_and_kind
from .._conditions.checks.count_constraint import CountConstraint
from .errors import OptionError
from .ignore_patterns import drop_ignored_selections
from .kind_restrictions import reject_unsupported_kinds
from .values import build_option_error
from .wait_options import ManifestOptions, SelectionTarget

if TYPE_CHECKING:
    # Only for annotations: importing it requires PyYAML.
    from .._manifests.objects import Manifest

# The difflib ratio from which an entry of `kinds` counts as a misspelling of a kind in the manifests.
_MIN_TYPO_SIMILARITY = 0.85


def _has_kind(manifest: Manifest, kind: KindName) -> bool:
    group, resource = get_group_and_kind(manifest)[0], get_built_in_resource(kind)
    spellings = manifest["kind"].lower(), get_plural(manifest["kind"])
    return kind.group in (None, group) and (resource.plural if resource else kind.name.lower()) in spellings


def _reject_misspelled_kinds(kinds: Iterable[KindName], manifests: list[Manifest]) -> None:
    for kind in kinds:
        if get_built_in_resource(kind) or any(_has_kind(manifest, kind) for manifest in manifests):
            continue
        from difflib import get_close_matches

        candidates = sorted({manifest["kind"].lower() for manifest in manifests})
        if matches := get_close_matches(kind.name.lower(), candidates, n=1, cutoff=_MIN_TYPO_SIMILARITY):
            raise build_option_error("kinds", str(kind), f"the manifests have no such kind; did you mean {matches[0]}?")


def filter_manifests(manifests: list[Manifest], kinds: tuple[KindName, ...]) -> list[Manifest]:
    """Return the manifests that have one of `kinds`, or all if `kinds` is empty. Raises OptionError for no match."""
    if not kinds:
        return manifests
    _reject_misspelled_kinds(kinds, manifests)
    matching = [manifest for manifest in manifests if any(_has_kind(manifest, kind) for kind in kinds)]
    if all("hook" in manifest for manifest in matching):
        actual_kinds = ", ".join(sorted({manifest["kind"] for manifest in manifests}))
        raise OptionError(f"the manifests contain no {' or '.join(map(str, kinds))}; they contain {actual_kinds}")
    return matching


def select_manifest_objects(
    manifests: list[Manifest], default_namespace: str, options: ManifestOptions
) -> list[SelectionTarget]:
    """Return one selection for each kind and namespace in `manifests`. Helm hooks get their own, and may be missing."""
    manifests = filter_manifests(manifests, options.kinds)
    kinds = dict.fromkeys(KindName.parse(manifest["kind"], manifest["apiVersion"]) for manifest in manifests)
    reject_unsupported_kinds(options.kind_restrictions, kinds, hint="; select the other objects with kinds")
    is_absent = options.requirement.state == "absent"
    groups: defaultdict[tuple[KindName, str, bool], list[Manifest]] = defaultdict(list)
    for manifest in manifests:
        # `helm uninstall` does not delete hooks.
        if not (is_absent and "hook" in manifest):
            kind = KindName.parse(manifest["kind"], manifest["apiVersion"])
            groups[kind, manifest.get("namespace") or default_namespace, "hook" in manifest].append(manifest)
    tracks_job_ttls = options.allow_expired_jobs and any("ttl" in manifest for manifest in manifests)
    selections = []
    for (kind, namespace, is_hook), group in groups.items():
        names = frozenset(manifest["name"] for manifest in group)
        images = {manifest["name"]: manifest["images"] for manifest in group if "images" in manifest}
        job_ttls = {manifest["name"]: manifest["ttl"] for manifest in group if "ttl" in manifest and not is_hook}
        selections.append(
            SelectionTarget(
                kinds=(kind,),
                namespaces=(namespace,),
                requirement=options.requirement,
                count_constraint=CountConstraint(names, allow_missing=is_hook, absent=is_absent),
                ignore=options.ignore,
                part=options.part,
                from_manifest=True,
                images=images if options.match_images else None,
                idle_names=frozenset(manifest["name"] for manifest in group if "idle" in manifest),
                install_hook_names=frozenset(manifest["name"] for manifest in group if "install_only" in manifest),
                job_ttls=job_ttls if tracks_job_ttls else None,
            )
        )
    return drop_ignored_selections(selections)
