"""Typed access to the fields of an unstructured object, by dotted path. A value of the wrong type reads as absent."""

from __future__ import annotations

from datetime import datetime
from functools import lru_cache
from operator import methodcaller
from typing import Any, NamedTuple

KubeObject = dict[str, Any]

_MAX_INT_DIGITS = 19
_split_path = lru_cache(maxsize=None)(methodcaller("split", "."))


def get_field(obj: Any, path: str) -> Any:
    try:
        for key in _split_path(path):
            obj = obj.get(key)
    except AttributeError:
        return None
    return obj


def get_string(obj: Any, path: str) -> str:
    value = get_field(obj, path)
    return value if isinstance(value, str) else ""


def parse_int(value: Any) -> int | None:
    if isinstance(value, int):
        return None if isinstance(value, bool) else value
    if isinstance(value, float):
        return int(value) if value.is_integer() else None
    if isinstance(value, str) and value.isdecimal() and len(value) <= _MAX_INT_DIGITS:
        return int(value)
    return None


def get_int(obj: Any, path: str, default: int = 0) -> int:
    value = parse_int(get_field(obj, path))
    return default if value is None else value


def parse_timestamp(text: str) -> float | None:
    """Return whole seconds since the epoch, or None for invalid `text`. The API writes all timestamps in UTC."""
    try:
        return datetime.fromisoformat(text[:19] + "+00:00").timestamp() if text else None
    except ValueError:
        return None


def get_timestamp(obj: Any, path: str) -> float | None:
    return parse_timestamp(get_string(obj, path))


def get_dict(obj: Any, path: str) -> KubeObject:
    value = get_field(obj, path)
    return value if isinstance(value, dict) else {}


def get_dicts(obj: Any, path: str) -> list[KubeObject]:
    value = get_field(obj, path)
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def get_strings(obj: Any, path: str) -> list[str]:
    value = get_field(obj, path)
    return [item for item in value if isinstance(item, str)] if isinstance(value, list) else []


def get_label(obj: KubeObject, key: str) -> str:
    value = get_dict(obj, "metadata.labels").get(key)
    return value if isinstance(value, str) else ""


def get_annotation(obj: KubeObject, key: str) -> str:
    value = get_dict(obj, "metadata.annotations").get(key)
    return value if isinstance(value, str) else ""


def get_group_and_kind(obj: KubeObject) -> tuple[str, str]:
    return get_string(obj, "apiVersion").rpartition("/")[0], get_string(obj, "kind")


def is_list_object(obj: KubeObject) -> bool:
    """A custom kind may also end in List, but its objects have a metadata.name."""
    return get_string(obj, "kind").endswith("List") and "items" in obj and not get_field(obj, "metadata.name")


def get_controller_reference(obj: KubeObject) -> KubeObject:
    """Return the ownerReference with `controller: true`, or an empty dict."""
    return next((owner for owner in get_dicts(obj, "metadata.ownerReferences") if owner.get("controller") is True), {})


class Condition(NamedTuple):
    type: str
    status: str = ""
    reason: str = ""
    message: str = ""
    observed_generation: int | None = None

    @classmethod
    def from_dict(cls, raw: KubeObject) -> Condition:
        # This avoids get_string for speed: it runs for every object, and several times for some.
        type_name, status, reason, message = raw.get("type"), raw.get("status"), raw.get("reason"), raw.get("message")
        return cls(
            type_name if isinstance(type_name, str) else "",
            str(status).capitalize() if isinstance(status, (str, bool)) else "",
            reason if isinstance(reason, str) else "",
            message if isinstance(message, str) else "",
            parse_int(raw.get("observedGeneration")),
        )

    @property
    def is_true(self) -> bool:
        return self.status == "True"

    @property
    def is_false(self) -> bool:
        return self.status == "False"

    def __str__(self) -> str:
        if not self.status:
            return f"no {self.type} condition yet"
        reason_suffix = f" ({self.reason})" if self.reason and self.reason != self.type else ""
        return f"{self.type} is {self.status}{reason_suffix}" + (f": {self.message}" if self.message else "")


def get_conditions(obj: Any, path: str = "status.conditions") -> list[Condition]:
    """Return one condition of each type. If an operator keeps a history, that is the last entry."""
    conditions = map(Condition.from_dict, get_dicts(obj, path))
    return list({condition.type: condition for condition in conditions if condition.type}.values())


def get_condition(obj: Any, condition_type: str, path: str = "status.conditions") -> Condition:
    """Return the last condition of `condition_type`. Its status is empty if `obj` has none."""
    entries = get_field(obj, path)
    if isinstance(entries, list):
        for raw in reversed(entries):
            if isinstance(raw, dict) and raw.get("type") == condition_type:
                return Condition.from_dict(raw)
    return Condition(condition_type)
