"""Probes that read discovery, or objects that need no watch."""

from __future__ import annotations

from itertools import islice
from typing import Any

from ..._common.probes import (
    CategoryKinds,
    CategoryProbe,
    DefaultNamespaceProbe,
    DiscoveryProbe,
    ListProbe,
    MinimumProbe,
    ObjectProbe,
    ProbeResult,
)
from ..._common.threads import map_in_parallel
from ..verbs import ResourceQuery, iter_pages
from .executor import ProbeClients, register_executor

_MINIMUM_PROBE_PAGE_SIZE = 20
_MAX_LIST_PROBE_PAGES = 4


@register_executor(DefaultNamespaceProbe)
def _get_default_namespace(_probe: DefaultNamespaceProbe, clients: ProbeClients) -> ProbeResult[str]:
    clients.api.connect()
    return ProbeResult(clients.api.namespace)


@register_executor(CategoryProbe)
def _list_category_kinds(probe: CategoryProbe, clients: ProbeClients) -> ProbeResult[CategoryKinds]:
    core_group, named_groups = map_in_parallel(clients.discovery.get_served_resources, ["", None])
    resources = core_group.resources + named_groups.resources
    kinds = {(resource.kind, resource.group) for resource in resources if probe.category in resource.categories}
    category = CategoryKinds(tuple(sorted(kinds)), tuple(named_groups.unavailable_versions))
    return ProbeResult(category, succeeded=bool(kinds))


@register_executor(DiscoveryProbe)
def _list_group_resources(probe: DiscoveryProbe, clients: ProbeClients) -> ProbeResult[frozenset[tuple[str, str]]]:
    resources = clients.discovery.get_served_resources(probe.group).resources
    served = frozenset((resource.version, resource.plural) for resource in resources)
    return ProbeResult(served, succeeded=not probe.expected or probe.expected in served)


@register_executor(MinimumProbe)
def _find_minimum(probe: MinimumProbe, clients: ProbeClients) -> ProbeResult[float]:
    for page in iter_pages(clients.api, ResourceQuery(probe.resource), size=_MINIMUM_PROBE_PAGE_SIZE):
        minimum = min(filter(None, map(probe.measure, page.items)), default=None)
        if minimum:
            return ProbeResult(minimum)
    return ProbeResult(0, succeeded=False)


@register_executor(ListProbe)
def _list_objects(probe: ListProbe[Any], clients: ProbeClients) -> ProbeResult[list[Any]]:
    query = ResourceQuery(
        probe.resource,
        probe.namespace,
        probe.name,
        probe.label_selector,
        probe.field_selector,
        metadata_only=probe.metadata_only,
    )
    pages = islice(iter_pages(clients.api, query), _MAX_LIST_PROBE_PAGES)
    return ProbeResult([probe.transform(obj) for page in pages for obj in page.items])


@register_executor(ObjectProbe)
def _read_object(probe: ObjectProbe[Any], clients: ProbeClients) -> ProbeResult[Any]:
    """This lists by name instead of using get, because the name was found with the `list` permission."""
    items = next(iter_pages(clients.api, ResourceQuery(probe.resource, probe.namespace, probe.name))).items
    return ProbeResult(probe.transform(items[0]) if items else None, succeeded=bool(items))
