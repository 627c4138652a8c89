"""The JSON form of a WaitRequest, for the remote agent and the async module.

Scalars and lists are plain JSON. Every other value is a JSON object with one key that names its type, so a dict from
the user is never mistaken for a typed value.
"""

from __future__ import annotations

import json
from importlib import import_module
from typing import Any

from .request import WaitRequest

# module_utils is in ansible_collections on the controller and in a module, but is a top-level package in the agent.
_PACKAGE_PREFIX = __name__.rsplit(".", 2)[0] + "."
_COLLECTION_TYPES = {"tuple": tuple, "frozenset": frozenset}


def _encode_value(value: Any) -> Any:
    value_type = type(value)
    if value is None or isinstance(value, (str, int, float)):
        return value
    if isinstance(value, list):
        return [_encode_value(item) for item in value]
    if isinstance(value, dict) and all(isinstance(key, str) for key in value):
        return {"dict": {key: _encode_value(item) for key, item in value.items()}}
    if value_type in _COLLECTION_TYPES.values():
        return {value_type.__name__: [_encode_value(item) for item in value]}
    if _is_own_named_tuple(value_type):
        type_name = f"{value_type.__module__.removeprefix(_PACKAGE_PREFIX)}:{value_type.__name__}"
        return {type_name: [_encode_value(item) for item in value]}
    raise TypeError(f"a WaitRequest cannot contain this {value_type.__name__}: it has no JSON form")


def _decode_value(encoded: Any) -> Any:
    if isinstance(encoded, list):
        return [_decode_value(item) for item in encoded]
    if not isinstance(encoded, dict):
        return encoded
    [(type_name, content)] = encoded.items()
    if type_name == "dict":
        return {key: _decode_value(item) for key, item in content.items()}
    if type_name in _COLLECTION_TYPES:
        return _COLLECTION_TYPES[type_name](_decode_value(content))
    return _import_named_tuple(type_name)._make(_decode_value(content))


def _is_own_named_tuple(candidate: Any) -> bool:
    is_named_tuple = isinstance(candidate, type) and issubclass(candidate, tuple) and hasattr(candidate, "_fields")
    return is_named_tuple and candidate.__module__.startswith(_PACKAGE_PREFIX)


def _import_named_tuple(type_name: str) -> Any:
    module_name, _separator, class_name = type_name.partition(":")
    named_tuple = getattr(import_module(_PACKAGE_PREFIX + module_name), class_name, None)
    if not _is_own_named_tuple(named_tuple):
        raise TypeError(f"{type_name} is not a NamedTuple of module_utils")
    return named_tuple


def serialize_request(request: WaitRequest) -> str:
    """Return `request` as JSON. The text contains the task's credentials."""
    return json.dumps(_encode_value(request), separators=(",", ":"))


def deserialize_request(text: str) -> WaitRequest:
    request: WaitRequest = _decode_value(json.loads(text))
    return request
