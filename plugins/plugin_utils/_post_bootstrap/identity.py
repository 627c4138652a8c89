"""Identifies the cluster that a task connected to, and the names of its nodes."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

# The registered result of a task.
TaskResult = Mapping[str, Any]

_COMMON_OPTIONS = {"state": "present", "min_count": 0, "if_permitted": True, "part": "identity"}
# The API server creates the Service default/kubernetes when it first starts. Unlike the kube-system Namespace, it is
# readable with the RBAC permissions that the stages need anyway.
IDENTITY_ENTRIES = (
    {
        "kind": "Service",
        "namespace": "default",
        "field_selectors": "metadata.name=kubernetes",
        "extract": "{cluster_uid: metadata.uid}",
        **_COMMON_OPTIONS,
    },
    {"kind": "Node", "extract": "{node_addresses: status.addresses[].address}", **_COMMON_OPTIONS},
)


class ClusterIdentity(NamedTuple):
    # Empty if RBAC or `ignore` hides the Service.
    uid: str
    # The name, the addresses and the short names of every Node.
    node_aliases: frozenset[str]
    # The host name of the machine that connected.
    client_host: str


def expand_aliases(names: Iterable[str]) -> frozenset[str]:
    """Return `names` in lower case, and the first label of each that is a DNS name."""
    full_names = {str(name).lower() for name in names if name}
    return frozenset(full_names | {name.partition(".")[0] for name in full_names if not name[-1].isdigit()})


def read_identity(result: TaskResult) -> ClusterIdentity | None:
    """Return the identity from a task that had IDENTITY_ENTRIES, or None unless the task succeeded."""
    if not result.get("ready"):
        return None
    uid, node_names = "", []
    for row in result.get("resources", ()):
        value = row.get("value")
        if isinstance(value, Mapping):
            uid = value.get("cluster_uid", uid)
            if "node_addresses" in value:
                node_names += [row["name"], *(value["node_addresses"] or ())]
    return ClusterIdentity(uid, expand_aliases(node_names), result.get("client_host", ""))
