"""Which nodes are checked, and which image the pods of each node use."""

from __future__ import annotations

import re
import zlib
from collections import Counter, defaultdict
from collections.abc import Container, Iterable, Sequence
from itertools import zip_longest
from typing import NamedTuple

from ..._common.index_queries import IndexSpec
from ..._common.resource_types import KindName
from ..._common.unstructured import KubeObject, get_condition, get_dicts, get_field, get_label, get_string, get_strings

DEFAULT_IMAGE = "registry.k8s.io/e2e-test-images/busybox:1.37.0-2"

_BUSYBOX_REFERENCE = re.compile(r"(?:[^@]*/)?(?:mirrored-library-)?busybox:(?P<tag>[\w.-]+)")
_MINOR_VERSION = re.compile(r"v?1\.(\d{1,4})")
# The nslookup of an older BusyBox cannot query a given server and port.
_MIN_BUSYBOX_MINOR_VERSION = 30
# (label, value) pairs of nodes that no kubelet with a container runtime of its own serves.
_VIRTUAL_NODE_LABELS = ("type", "virtual-kubelet"), ("type", "kwok"), ("eks.amazonaws.com/compute-type", "fargate")
_VIRTUAL_NODE_TAINTS = "virtual-kubelet.io/provider", "kwok.x-k8s.io/node"


class NodeSummary(NamedTuple):
    name: str
    # (uid, bootID). Results from before a change of either do not describe this node.
    incarnation: tuple[str, str] = ("", "")
    zone: str = ""
    is_ready: bool = True
    # "windows", "virtual" or "cordoned" if the node is not checked.
    exclusion: str = ""
    busybox_images: tuple[str, ...] = ()


def _get_exclusion(node: KubeObject) -> str:
    if "windows" in (get_label(node, "kubernetes.io/os"), get_string(node, "status.nodeInfo.operatingSystem")):
        return "windows"
    has_virtual_taint = any(taint.get("key") in _VIRTUAL_NODE_TAINTS for taint in get_dicts(node, "spec.taints"))
    if has_virtual_taint or any(get_label(node, key) == value for key, value in _VIRTUAL_NODE_LABELS):
        return "virtual"
    return "cordoned" if get_field(node, "spec.unschedulable") is True else ""


def _is_usable_busybox(reference: str) -> bool:
    match = _BUSYBOX_REFERENCE.fullmatch(reference)
    version = match and _MINOR_VERSION.match(match["tag"])
    return bool(match) and (not version or int(version[1]) >= _MIN_BUSYBOX_MINOR_VERSION)


def summarize_node(node: KubeObject) -> NodeSummary:
    references = (name for image in get_dicts(node, "status.images") for name in get_strings(image, "names"))
    return NodeSummary(
        name=get_string(node, "metadata.name"),
        incarnation=(get_string(node, "metadata.uid"), get_string(node, "status.nodeInfo.bootID")),
        zone=get_label(node, "topology.kubernetes.io/zone"),
        is_ready=get_condition(node, "Ready").is_true,
        exclusion=_get_exclusion(node),
        busybox_images=tuple(sorted(name for name in references if "busybox" in name and _is_usable_busybox(name))),
    )


NODE_INDEX = IndexSpec(KindName("Node"), lambda node: (None, summarize_node(node)))


def sample_nodes(nodes: Sequence[NodeSummary], current_names: Container[str], *, max_nodes: int) -> list[NodeSummary]:
    """Return up to `max_nodes` of `nodes` in order of name, taken from each zone in turn.

    `current_names` are preferred, so that a node that joins does not replace pods. The other nodes are ordered by a
    hash, which spreads the sample over node pools and selects the same nodes when the task is repeated.
    """
    if len(nodes) <= max_nodes:
        return sorted(nodes)
    by_zone: defaultdict[str, list[NodeSummary]] = defaultdict(list)
    for node in sorted(nodes, key=lambda node: (node.name not in current_names, zlib.crc32(node.name.encode()))):
        by_zone[node.zone].append(node)
    interleaved = [node for row in zip_longest(*by_zone.values()) for node in row if node]
    return sorted(interleaved[:max_nodes])


def find_common_image(nodes: Iterable[NodeSummary]) -> str:
    """Return the BusyBox image that most of `nodes` list, or DEFAULT_IMAGE if they list none."""
    counts = Counter(image for node in nodes for image in node.busybox_images)
    return max(sorted(counts), key=counts.__getitem__, default=DEFAULT_IMAGE)


def list_image_candidates(node: NodeSummary, common_image: str) -> tuple[str, ...]:
    """Return the images to try on `node`, in order. One that it lists comes first, because it needs no registry."""
    fallbacks = common_image, DEFAULT_IMAGE
    listed = [image for image in fallbacks if image in node.busybox_images] or node.busybox_images[-1:]
    return tuple(dict.fromkeys((*listed, *fallbacks)))
