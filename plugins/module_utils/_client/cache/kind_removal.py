"""Distinguishes a kind whose CRD was deleted from one that is misspelled or temporarily not served."""

from __future__ import annotations

from difflib import SequenceMatcher

from ..._common.resource_types import BUILT_IN_BY_NAME, BUILT_IN_GROUPS, KindName, get_plural
from ..api_client import ApiClient
from ..discovery import Discovery
from ..errors import NoSuchKindError, ServerError
from ..request import Request
from ..verbs import ResourceQuery, get_object, iter_pages

_MIN_SIMILARITY = 0.8


def _is_similar(first: str, second: str) -> bool:
    return SequenceMatcher(None, first.lower(), second.lower()).ratio() >= _MIN_SIMILARITY


def confirm_kind_removed(client: ApiClient, discovery: Discovery, kind: KindName, *, is_kind_verified: bool) -> None:
    """Raise unless the server is ready and has no such kind. `is_kind_verified` skips the check for typos."""
    if not kind.group or kind.group in BUILT_IN_GROUPS:
        raise NoSuchKindError(
            f"the server has no kind {kind}; to count a removed CRD as absent, name its group in api_version"
        )
    # An API server that is starting omits existing kinds from discovery.
    client.send_request(Request("/readyz"))
    served = discovery.get_served_resources(kind.group)
    if served.unavailable_versions:
        raise ServerError(
            f"cannot determine whether the kind {kind} exists: {', '.join(served.unavailable_versions)} is unavailable"
        )
    spellings = {kind.name.lower(), get_plural(kind.name)}
    for resource in served.resources:
        is_exact_match = resource.matches_name(kind.name) or kind.name.lower() in resource.short_names
        if is_exact_match or (
            not is_kind_verified and (_is_similar(kind.name, resource.kind) or _is_similar(kind.name, resource.plural))
        ):
            raise NoSuchKindError(f"the server has no kind {kind}, but has {resource.kind} in {resource.api_version}")
    crd_query = ResourceQuery(BUILT_IN_BY_NAME["crd"], metadata_only=True)
    for name in [item["metadata"]["name"] for page in iter_pages(client, crd_query) for item in page.items]:
        plural, _dot, group = name.partition(".")
        if group != kind.group:
            if not is_kind_verified and plural in spellings and _is_similar(group, kind.group):
                raise NoSuchKindError(f"the server has no kind {kind}, but has {name}")
        elif not any(resource.plural == plural for resource in served.resources):
            crd = get_object(client, ResourceQuery(BUILT_IN_BY_NAME["crd"], name=name))
            if crd and spellings & {plural, crd["spec"]["names"]["kind"].lower()}:
                raise NoSuchKindError(
                    f"the CRD {name} still exists, but is not served, so its objects cannot be listed"
                )
