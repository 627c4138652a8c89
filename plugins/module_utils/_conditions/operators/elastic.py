"""Rules for Elastic Cloud on Kubernetes."""

from __future__ import annotations

from ..._common.unstructured import KubeObject, get_dicts, get_int
from ..generic.custom_resource import get_custom_resource_status
from ..model.status import STUCK, ResourceStatus, make_pending
from .shared_rules import RuleTable


def _check_node_count(obj: KubeObject) -> ResourceStatus | None:
    """Health is green with one available instance, and for Elasticsearch as soon as all shards are assigned."""
    desired = sum(get_int(node_set, "count") for node_set in get_dicts(obj, "spec.nodeSets"))
    desired, available = desired or get_int(obj, "spec.count"), get_int(obj, "status.availableNodes")
    if available >= desired:
        return None
    message, status = f"{available} of {desired} nodes available", get_custom_resource_status(obj)
    if status.state is STUCK:
        return status._replace(message=f"{status.message}; {message}")
    return make_pending("TooFewNodes", message)


RULES: RuleTable = {
    (f"{application}.k8s.elastic.co", "*"): _check_node_count
    for application in ("apm", "elasticsearch", "enterprisesearch", "kibana", "logstash", "maps")
}
