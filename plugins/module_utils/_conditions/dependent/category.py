"""The check for `kind: all`. CRDs can join that category, so only discovery knows its kinds."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from ..._common.formatting import format_count, format_truncated_list
from ..._common.probes import CategoryProbe
from ..._common.resource_types import KindName
from ..model.context import EvaluationContext
from ..model.status import ResourceStatus, make_pending, make_ready


def expand_category_all(
    other_kinds: tuple[KindName, ...],
    build_checks: Callable[[tuple[KindName, ...]], Sequence[Any]],
    context: EvaluationContext,
) -> ResourceStatus:
    """Add to the wait the checks that `build_checks` returns for `other_kinds` and the kinds of the category."""
    result = context.get_probe_result(CategoryProbe("all"))
    if not result.succeeded:
        return make_pending("NoKinds", 'discovery lists no kind in the category "all"')
    category_kinds, unavailable_versions = result.value
    kinds = tuple(dict.fromkeys((*other_kinds, *(KindName(kind, group) for kind, group in category_kinds))))
    context.add_checks(kinds, partial(build_checks, kinds))
    message = f'the category "all" has {format_count(len(category_kinds), "kind")}'
    if unavailable_versions:
        message += f", excluding {format_truncated_list(unavailable_versions)}, which is unavailable"
    return make_ready("Listed", message)
