"""Compares the actual and desired counts in a status, whatever their field names are."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from ..._common.unstructured import KubeObject, get_dict, get_field, get_string, parse_int
from ..model.status import READY, ResourceStatus, make_pending, make_ready
from .keywords import is_run_to_completion_kind, split_words

_READY_WORDS = frozenset(("ready", "available", "healthy"))
_UNAVAILABLE_WORDS = frozenset(("unavailable", "unready"))
_DESIRED_WORDS = frozenset(("desired", "expected", "wanted", "total"))
_IGNORED_WORDS = frozenset(("number", "num", "count", "of", "current", "scheduled", "updated"))
# A field name with one of these words is a threshold or a limit, not an actual count.
_LIMIT_WORDS = frozenset(("min", "max", "minimum", "maximum", "not", "non", "last", "seconds", "generation"))
_SCALE_KEYS = ("replicas", "size", "instances")
_DEFAULT_NOUNS = ("replica", "size", "machine")
# For any other noun, such as bytes or addresses, "available" means unused.
_REPLICA_NOUNS = ("replica", "pod", "node", "machine", "instance", "member", "worker", "broker")
# With one of these words in a key of the spec, status.replicas can exceed spec.replicas permanently.
_REPLICA_MULTIPLIER_WORDS = frozenset(
    ("autoscale", "autoscaler", "autoscaling", "hpa", "max", "scaling", "shard", "shards")
)
# The ready counts that Go operators declare with omitempty, so that 0 is absent from the status.
_OMITTABLE_COUNT_KEYS = ("readyReplicas", "readyInstances", "availableReplicas")
_FRACTION = re.compile(r"(\d{1,9})/(\d{1,9})")


class _CountField(NamedTuple):
    """The meaning of a count's field name, such as readyReplicas."""

    noun: str
    is_desired: bool
    is_ready: bool
    is_unavailable: bool
    is_updated: bool
    is_unqualified: bool


@lru_cache(maxsize=1024)
def _parse_count_key(key: str) -> _CountField | None:
    words = split_words(key)
    if not _LIMIT_WORDS.isdisjoint(words):
        return None
    noun_words = [
        word
        for word in words
        if word not in _READY_WORDS | _UNAVAILABLE_WORDS | _DESIRED_WORDS | _IGNORED_WORDS and word != "uptodate"
    ]
    noun, is_desired = " ".join(noun_words).removesuffix("s"), not _DESIRED_WORDS.isdisjoint(words)
    if (
        {"available", "unavailable", "updated"}.intersection(words)
        and noun not in _REPLICA_NOUNS
        and "number" not in words
    ):
        return None
    return _CountField(
        noun=noun,
        is_desired=is_desired,
        is_ready=not is_desired and not _READY_WORDS.isdisjoint(words),
        is_unavailable=not _UNAVAILABLE_WORDS.isdisjoint(words),
        is_updated=not is_desired and ("updated" in words or "uptodate" in words),
        is_unqualified=set(words) <= {*noun_words, "count", "number", "num"},
    )


def _list_counts(block: KubeObject) -> list[tuple[str, _CountField, int]]:
    integers = ((key, parse_int(value)) for key, value in block.items() if isinstance(key, str))
    return [(key, field, value) for key, value in integers if value is not None and (field := _parse_count_key(key))]


def _find_desired_count(noun: str, block: KubeObject, spec: KubeObject) -> tuple[int, bool] | None:
    """Return the desired count of `noun` and whether it comes from `spec`, or None if no field has it."""
    status_counts, spec_counts = _list_counts(block), _list_counts(spec)
    nouns = [noun] if noun else ["", *_DEFAULT_NOUNS]
    candidates = (
        *((value, True) for _key, field, value in spec_counts if field.is_unqualified and field.noun in nouns and noun),
        # Prefer the same noun: `currentHealthy` must reach `desiredHealthy`, not `expectedPods`.
        *(
            (value, False)
            for candidate_noun in nouns
            for _key, field, value in status_counts
            if field.is_desired and field.noun == candidate_noun
        ),
        *((value, True) for key, _field, value in spec_counts if key in _SCALE_KEYS and noun in ("", "replica", "pod")),
        *((value, False) for _key, field, value in status_counts if field.is_unqualified and field.noun in nouns),
    )
    return candidates[0] if candidates else None


def is_partitioned(obj: KubeObject) -> bool:
    """Whether the update strategy has a partition, which deliberately leaves some replicas outdated."""
    strategy = get_dict(obj, "spec.updateStrategy")
    return bool(strategy.get("partition") or get_field(strategy, "rollingUpdate.partition"))


def iter_count_statuses(
    block: KubeObject, spec: KubeObject, *, allow_outdated: bool = False, prefix: str = ""
) -> Iterator[ResourceStatus]:
    for key, field, actual in _list_counts(block):
        if field.is_unavailable and actual and not prefix:
            yield make_pending("TooFewReplicas", f"{prefix}{key} is {actual}")
        is_compared = field.is_ready or (field.is_updated and not allow_outdated)
        desired_count = _find_desired_count(field.noun, block, spec) if is_compared else None
        if not desired_count:
            continue
        desired, is_in_spec = desired_count
        message = f"{prefix}{key} is {actual} of {desired}"
        if actual < desired:
            yield make_pending("TooFewReplicas", message)
        # A newly initialized status is all zeros, so 0 of 0 is ready only if the spec sets the 0.
        elif field.is_ready and (desired or is_in_spec):
            yield make_ready("ReplicasReady", message)


def check_surplus_replicas(status: KubeObject, spec: KubeObject) -> ResourceStatus | None:
    """Return pending while a scale-down or a rollout with surge has not removed its extra replicas."""
    actual, desired = parse_int(status.get("replicas")), parse_int(spec.get("replicas"))
    if actual is None or desired is None or actual <= desired:
        return None
    if any(not _REPLICA_MULTIPLIER_WORDS.isdisjoint(split_words(str(key))) for key in spec):
        return None
    return make_pending("TooManyReplicas", f"replicas is {actual}, but spec.replicas is {desired}")


def get_omitted_count_statuses(obj: KubeObject) -> dict[str, ResourceStatus]:
    """If the status has no ready count, return by key the status that would result from a count of 0."""
    status, spec = get_dict(obj, "status"), get_dict(obj, "spec")
    # A run that has completed has no ready replicas.
    if is_run_to_completion_kind(get_string(obj, "kind")):
        return {}
    if not status or any(field.is_ready for _key, field, _value in _list_counts(status)):
        return {}
    return {
        key: result
        for key in _OMITTABLE_COUNT_KEYS
        for result in iter_count_statuses({**status, key: 0}, spec, allow_outdated=True)
        if result.state is not READY
    }


def iter_fraction_statuses(block: KubeObject, *, allow_zero_total: bool = False) -> Iterator[ResourceStatus]:
    """Yield a status for each field of `block` with a value such as "2/3"."""
    for key, value in block.items():
        match = _FRACTION.fullmatch(value) if isinstance(value, str) and isinstance(key, str) else None
        if (
            match
            and (allow_zero_total or int(match[2]))
            and {"ready", "replicas", "available"}.intersection(split_words(key))
        ):
            is_below_total = int(match[1]) < int(match[2])
            yield (make_pending if is_below_total else make_ready)(
                "TooFewReplicas" if is_below_total else "ReplicasReady", f"{key} is {value}"
            )
