"""Rejects an option for a kind that can never satisfy it."""

from __future__ import annotations

from collections.abc import Iterable

from .._common.resource_types import KindName, get_built_in_resource
from .errors import OptionError
from .wait_options import KindRestriction


def reject_unsupported_kinds(
    restrictions: tuple[KindRestriction, ...], kinds: Iterable[KindName], *, hint: str = ""
) -> None:
    for kind in kinds:
        resource = get_built_in_resource(kind)
        for restriction in restrictions:
            if not (resource.kind in restriction.built_in_kinds if resource else restriction.allows_custom_resources):
                raise OptionError(
                    f"{restriction.option} is for {restriction.description}, "
                    f"and does not apply to the kind {kind.name}{hint}"
                )
