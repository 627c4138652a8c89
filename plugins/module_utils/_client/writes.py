"""The only requests that change the cluster. Only the network probes may import this module.

A write is never hedged, and never repeated once it has been sent. If it raises a ClientError whose `status` is 0, the
server may or may not have applied it.
"""

from __future__ import annotations

import json
from contextlib import suppress

from .._common.unstructured import KubeObject
from .api_client import ApiClient, decode_json
from .errors import NotFoundError
from .request import Request, WriteOperation

# The API server waits up to 30 s for an admission webhook.
_TIMEOUT_SECONDS = 40


def create_object(client: ApiClient, path: str, obj: KubeObject, *, timeout: float = _TIMEOUT_SECONDS) -> KubeObject:
    """Create `obj` in the collection `path`, and return it as stored. Raises ConflictError if its name is taken."""
    request = Request(path, read_timeout=timeout, write=WriteOperation("POST", json.dumps(obj).encode()))
    return decode_json(client.send_request(request).body)


def delete_object(client: ApiClient, path: str, *, timeout: float = _TIMEOUT_SECONDS) -> None:
    """Delete the object `path` if it exists. The garbage collector deletes its dependents afterwards."""
    url = f"{path}{'&' if '?' in path else '?'}propagationPolicy=Background"
    with suppress(NotFoundError):
        client.send_request(Request(url, read_timeout=timeout, write=WriteOperation("DELETE")))
