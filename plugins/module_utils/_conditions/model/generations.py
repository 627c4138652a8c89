"""Checks that a status describes the current spec of its object. Each returns None if it does."""

from __future__ import annotations

import re

from ..._common.unstructured import Condition, KubeObject, get_field, get_int, get_string, parse_int
from .status import ResourceStatus, make_pending

_OBSERVED_GENERATION_KEYS = (
    "observedGeneration",
    "lastObservedGeneration",
    "reconciledGeneration",
    "lastReconciledGeneration",
)
_SEMANTIC_VERSION = re.compile(r"v?(\d+\.\d+\.\d+)([+-].*)?")


def check_status_generation(obj: KubeObject) -> ResourceStatus | None:
    # Some operators write a hash instead of a number. A hash has no order, so it is ignored.
    status = obj.get("status")
    key = next(filter(status.__contains__, _OBSERVED_GENERATION_KEYS), None) if isinstance(status, dict) else None
    observed = parse_int(get_field(status, key)) if key else None
    if observed is None:
        return None
    current = get_int(obj, "metadata.generation")
    if current > 0 and observed < current:
        return make_pending("OldGeneration", f"status.{key} ({observed}) is behind metadata.generation ({current})")
    return None


def check_condition_generation(obj: KubeObject, condition: Condition) -> ResourceStatus | None:
    current = get_int(obj, "metadata.generation")
    # A controller that does not track generations serializes an unset observedGeneration as 0.
    if condition.observed_generation and condition.observed_generation < current:
        return make_pending(
            "OldGeneration",
            f"condition {condition.type}: observedGeneration ({condition.observed_generation}) "
            f"is behind metadata.generation ({current})",
        )
    return None


def check_status_version(obj: KubeObject) -> ResourceStatus | None:
    """Compare spec.version with the running version, which many operators report instead of a generation."""
    running_version = get_string(obj, "status.currentVersion") or get_string(obj, "status.version")
    desired, actual = (
        _SEMANTIC_VERSION.fullmatch(get_string(obj, "spec.version")),
        _SEMANTIC_VERSION.fullmatch(running_version),
    )
    if desired and actual and desired[1] != actual[1] and not get_int(obj, "status.observedGeneration"):
        return make_pending(
            "OldVersion", f"the version in status ({running_version}) differs from spec.version ({desired[0]})"
        )
    return None


def strip_generation(obj: KubeObject) -> KubeObject:
    """Return a copy of `obj` without metadata.generation, so that every generation check passes."""
    metadata = obj.get("metadata")
    return {**obj, "metadata": {**metadata, "generation": None}} if isinstance(metadata, dict) else obj
