"""Dependent checks of custom resources whose own status is ready. Imported only if a wait has such a resource."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Mapping
from functools import partial

from ..._common.index_queries import IndexQuery, IndexSpec
from ..._common.probes import StatusFieldsProbe
from ..._common.resource_types import ApiResource, KindName
from ..._common.unstructured import KubeObject, get_string
from ..generic.replica_counts import get_omitted_count_statuses
from ..model.context import EvaluationContext
from ..model.evaluation import DependentCheck
from ..model.requirement import Requirement
from ..model.status import READY, ResourceStatus, make_pending
from ..readiness import compute_status

_OLM_GROUP = "operators.coreos.com"


def _index_status(obj: KubeObject) -> tuple[Hashable, ResourceStatus]:
    return get_string(obj, "metadata.name"), compute_status(obj)


_CLUSTER_SERVICE_VERSION_INDEX = IndexSpec(KindName("ClusterServiceVersion", _OLM_GROUP), _index_status)


def _check_installed_version(namespace: str, name: str, context: EvaluationContext) -> ResourceStatus | None:
    """A Subscription is AtLatestKnown as soon as its ClusterServiceVersion exists, whatever the phase of that is."""
    query = IndexQuery(_CLUSTER_SERVICE_VERSION_INDEX, namespace, name, field_selector=f"metadata.name={name}")
    status = next(iter(context.list_objects(query).values()), None)
    if not status:
        return make_pending("NotInstalled", f"ClusterServiceVersion {name} does not exist")
    return None if status.state is READY else status._replace(message=f"ClusterServiceVersion {name}: {status.message}")


def _check_omitted_counts(
    resource: ApiResource, statuses: Mapping[str, ResourceStatus], context: EvaluationContext
) -> ResourceStatus | None:
    """A ready count that the schema declares and the status omits is 0. `statuses` has the result for each key."""
    result = context.get_probe_result(StatusFieldsProbe(resource))
    if not result.succeeded:
        return make_pending("NoSchema", result.error)
    return next((status for key, status in statuses.items() if key in result.value), None)


def iter_custom_resource_checks(
    obj: KubeObject, resource: ApiResource, requirement: Requirement
) -> Iterator[DependentCheck]:
    if (resource.group, resource.kind) == (_OLM_GROUP, "Subscription"):
        # A task that extracts this field waits for the name of the ClusterServiceVersion, to wait for that next.
        if requirement.extract and "installedCSV" in requirement.extract.field_names:
            return
        namespace, name = get_string(obj, "metadata.namespace"), get_string(obj, "status.installedCSV")
        yield DependentCheck("list clusterserviceversions", partial(_check_installed_version, namespace, name))
    elif statuses := get_omitted_count_statuses(obj):
        yield DependentCheck("read the CRD's schema", partial(_check_omitted_counts, resource, statuses))
