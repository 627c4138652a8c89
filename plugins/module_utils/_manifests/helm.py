"""Decodes one revision of a Helm release from its storage Secret."""

from __future__ import annotations

import base64
import json
import re
import zlib
from typing import NamedTuple

from .._common.redaction import redact_values
from .._common.unstructured import KubeObject, get_field, get_string, get_timestamp
from .objects import MAX_MANIFEST_BYTES, NAMESPACE_PATTERN, Manifest, ManifestError, parse_manifests

_GZIP_WBITS = 16 + zlib.MAX_WBITS
# The prefix of a failed release's description, which repeats the release's name and status.
_FAILURE_PREFIX = re.compile(r'^\w+ "[^"]*" failed: ')


class HelmRelease(NamedTuple):
    name: str = ""
    description: str = ""
    objects: tuple[Manifest, ...] = ()
    # The default namespace of `objects`. It differs from the Secret's with Flux's targetNamespace, for example.
    namespace: str = ""
    # The creationTimestamp of the Secret. Helm creates it before the objects of the revision.
    creation_time: float = 0
    # The error message if the release cannot be decoded.
    problem: str = ""


def decode_release(secret: KubeObject) -> HelmRelease:
    try:
        compressed, decompressor = (
            base64.b64decode(base64.b64decode(get_string(secret, "data.release"))),
            zlib.decompressobj(_GZIP_WBITS),
        )
        decompressed = decompressor.decompress(compressed, MAX_MANIFEST_BYTES)
        if decompressor.unconsumed_tail:
            return HelmRelease(problem=f"the release is larger than the limit of {MAX_MANIFEST_BYTES >> 20} MiB")
        record = json.loads(decompressed)
        is_deployed = get_string(secret, "metadata.labels.status") == "deployed"
        content = get_string(record, "manifest").encode() if is_deployed else b""
        objects = parse_manifests(content, "the release manifest", lambda: None, allows_generated=True)
    except (ValueError, zlib.error, RecursionError):
        return HelmRelease(problem="the Secret does not contain a valid Helm release")
    except ManifestError as error:
        return HelmRelease(problem=str(error))
    namespace = get_string(record, "namespace") or get_string(secret, "metadata.namespace")
    if not NAMESPACE_PATTERN.fullmatch(namespace):
        return HelmRelease(problem="the namespace in the release is not a valid name")
    name, values = get_string(record, "name"), get_field(record, "config")
    description = _FAILURE_PREFIX.sub("", get_string(record, "info.description"))
    return HelmRelease(
        name=name,
        description=redact_values(description, values, values, (name, namespace)),
        objects=tuple(objects),
        namespace=namespace,
        creation_time=get_timestamp(secret, "metadata.creationTimestamp") or 0,
    )
