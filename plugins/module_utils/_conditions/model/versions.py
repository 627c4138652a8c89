"""Comparison of the Kubernetes versions that kubelets and API servers report."""

from __future__ import annotations

import re
from typing import NamedTuple

_PRE_RELEASE = re.compile(r"-(alpha|beta|rc)")


def _get_sort_key(version: str) -> tuple[list[int], bool, list[int]]:
    """Return (release numbers, is not a pre-release, suffix numbers).

    A vendor suffix, as in v1.34.3-eks-1 or v1.34.3+k3s2, does not mark a pre-release.
    """
    release, suffix = re.split(r"(?=[+-]|$)", version, maxsplit=1)
    numbers, build = ([int(digits) for digits in re.findall(r"\d{1,18}", part)] for part in (release, suffix))
    return [*numbers, 0, 0][:3], not _PRE_RELEASE.match(suffix), build


class VersionConstraint(NamedTuple):
    version: str
    is_minimum: bool

    def describe_mismatch(self, actual_version: str) -> str:
        """Return how `actual_version` violates the constraint, or "" if it satisfies it."""
        if self.is_minimum:
            is_satisfied = bool(actual_version) and _get_sort_key(actual_version) >= _get_sort_key(self.version)
        else:
            is_satisfied = bool(re.match(rf"v?{re.escape(self.version.removeprefix('v'))}($|[.+-])", actual_version))
        return (
            ""
            if is_satisfied
            else f"{actual_version or 'of unknown version'}, not {self.version}{' or later' * self.is_minimum}"
        )
