"""API discovery: lists the resources that the server serves, and resolves kind names to them."""

from __future__ import annotations

import threading
from collections import defaultdict
from typing import Any, NamedTuple

from .._common.resource_types import BUILT_IN_GROUPS, BUILT_IN_RESOURCES, ApiResource, KindName, get_built_in_resource
from .._common.threads import map_in_parallel
from .api_client import ApiClient
from .errors import FatalError, NoSuchKindError, NotFoundError, ServerError, TooManyRequestsError
from .request import JSON

_AGGREGATED_ACCEPT = "".join(
    f"{JSON};g=apidiscovery.k8s.io;v={version};as=APIGroupDiscoveryList," for version in ("v2", "v2beta1")
)
# Long enough for the reflectors of one task to share a response.
_CACHE_TTL_SECONDS = 0.25


class ServedResources(NamedTuple):
    resources: list[ApiResource]
    # API versions that are registered but do not respond.
    unavailable_versions: list[str]


def _parse_aggregated_version(group: str, version: dict[str, Any]) -> list[ApiResource]:
    return [
        ApiResource(
            group,
            version["version"],
            (entry.get("responseKind") or {}).get("kind", ""),
            entry["resource"],
            entry.get("scope") == "Namespaced",
            tuple(entry.get("shortNames") or ()),
            entry.get("singularResource", ""),
            any(subresource["subresource"] == "status" for subresource in entry.get("subresources") or ()),
            tuple(entry.get("categories") or ()),
        )
        for entry in version.get("resources") or ()
    ]


def _parse_resource_list(group: str, version: str, document: dict[str, Any]) -> list[ApiResource]:
    entries = {entry["name"]: entry for entry in document.get("resources") or ()}
    return [
        ApiResource(
            group,
            version,
            entry["kind"],
            plural,
            entry["namespaced"],
            tuple(entry.get("shortNames") or ()),
            entry.get("singularName", ""),
            f"{plural}/status" in entries,
            tuple(entry.get("categories") or ()),
        )
        for plural, entry in entries.items()
        if "/" not in plural
    ]


class Discovery:
    def __init__(self, client: ApiClient) -> None:
        self._connection = client
        self._locks: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)
        self._response_cache: dict[str, tuple[float, dict[str, Any]]] = {}
        self._built_in_cache: dict[tuple[str, str], ServedResources] = {}

    def _get_cached_json(self, path: str, accept: str = JSON) -> dict[str, Any]:
        with self._locks[path]:
            if (
                path not in self._response_cache
                or self._connection.clock.get_monotonic_time() - self._response_cache[path][0] > _CACHE_TTL_SECONDS
            ):
                document = self._connection.get_json(path, accept)
                self._response_cache[path] = self._connection.clock.get_monotonic_time(), document
            return self._response_cache[path][1]

    def _get_group_version(self, group: str, version: str) -> ServedResources:
        if (group, version) in self._built_in_cache:
            return self._built_in_cache[group, version]
        try:
            document = self._get_cached_json(f"/apis/{group}/{version}" if group else f"/api/{version}")
        except NotFoundError:
            return ServedResources([], [])
        except TooManyRequestsError:
            raise
        except ServerError:
            return ServedResources([], [f"{group}/{version}".lstrip("/")])
        served = ServedResources(_parse_resource_list(group, version, document), [])
        if group in BUILT_IN_GROUPS:
            self._built_in_cache[group, version] = served
        return served

    def get_served_resources(self, group: str | None) -> ServedResources:
        """Return the resources of `group`, or of all groups if it is None, with each preferred version first."""
        if group == "":
            return self._get_group_version("", "v1")
        group_list = self._get_cached_json("/apis", _AGGREGATED_ACCEPT + JSON)
        if group_list.get("kind") == "APIGroupDiscoveryList":
            parts = [
                ServedResources([], [f"{name}/{version['version']}"])
                if version.get("freshness") == "Stale"
                else ServedResources(_parse_aggregated_version(name, version), [])
                for name, versions in (
                    (item["metadata"]["name"], item.get("versions")) for item in group_list["items"] or ()
                )
                if group in (None, name)
                for version in versions or ()
            ]
        elif group_list.get("kind") == "APIGroupList":
            group_versions = [
                (entry["name"], version["version"])
                for entry in group_list["groups"]
                if group in (None, entry["name"])
                for version in entry["versions"]
            ]
            parts = map_in_parallel(lambda pair: self._get_group_version(*pair), group_versions)
        else:
            raise ServerError("the response to /apis is not a Kubernetes discovery document")
        return ServedResources(
            [resource for part in parts for resource in part.resources],
            [version for part in parts for version in part.unavailable_versions],
        )

    def resolve_kind(self, kind: KindName) -> ApiResource:
        built_in_resource = get_built_in_resource(kind)
        if built_in_resource:
            return built_in_resource
        version_resources = self._get_group_version(kind.group or "", kind.version) if kind.version else None
        served = version_resources or self.get_served_resources(kind.group)
        matches = _find_by_name(kind.name, served.resources)
        if not matches and kind.allows_other_version and not served.unavailable_versions:
            return self.resolve_kind(kind.drop_version())
        if not matches:
            raise self._build_missing_kind_error(kind, served)
        built_in_matches = [resource for resource in matches if resource.group in BUILT_IN_GROUPS]
        qualified_names = sorted({f"{resource.plural}.{resource.group}" for resource in matches})
        if not built_in_matches and len({resource.group for resource in matches}) > 1:
            raise FatalError(
                f"kind {kind.name} is ambiguous: it can mean {' or '.join(qualified_names)}; set kind to one of them"
            )
        return (built_in_matches or matches)[0]

    def _build_missing_kind_error(self, kind: KindName, served: ServedResources) -> NoSuchKindError | ServerError:
        if served.unavailable_versions:
            return ServerError(
                f"cannot determine whether the kind {kind} exists: "
                f"{', '.join(served.unavailable_versions)} is unavailable"
            )
        from difflib import get_close_matches

        names = {resource.kind.lower(): resource.kind for resource in (*served.resources, *BUILT_IN_RESOURCES)}
        similar_kinds = [names[name] for name in get_close_matches(kind.name.lower(), names, n=1, cutoff=0.8)]
        hint = "is its CRD installed?"
        if similar_kinds and similar_kinds[0].lower() != kind.name.lower():
            hint = f"did you mean {similar_kinds[0]}?"
        elif kind.group in BUILT_IN_GROUPS:
            hint = "check api_version"
        return NoSuchKindError(f"the server has no kind {kind} ({hint})")


def _find_by_name(name: str, resources: list[ApiResource]) -> list[ApiResource]:
    by_name = [resource for resource in resources if resource.matches_name(name)]
    return by_name or [resource for resource in resources if name.lower() in resource.short_names]
