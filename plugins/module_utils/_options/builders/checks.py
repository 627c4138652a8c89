"""Builds the checks for each target. A target host compiles what it imports, so rare builders are imported late."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ..._conditions.checks.check import Check
from ..errors import build_missing_library_error
from ..wait_options import (
    ApiServerTarget,
    CategoryTarget,
    DryRunTarget,
    HelmReleaseTarget,
    SelectionTarget,
    WaitOptions,
)
from .selections import build_resource_check, build_scheduling_check


def _build_selection_checks(target: SelectionTarget) -> list[Check]:
    check = build_resource_check(target)
    return [check, build_scheduling_check(target)] if target.require_scheduling else [check]


def _build_category_checks(target: CategoryTarget) -> list[Check]:
    from .category import build_category_check

    return [build_category_check(target)]


def _build_helm_release_checks(target: HelmReleaseTarget) -> list[Check]:
    try:
        from .helm_releases import build_release_check
    except ImportError:
        raise build_missing_library_error("PyYAML", "install it on the controller, which sends it to targets") from None
    return [build_release_check(target)]


def _build_dry_run_checks(target: DryRunTarget) -> list[Check]:
    from .dry_run import build_dry_run_check

    return [build_dry_run_check(target)]


def _build_api_server_checks(target: ApiServerTarget) -> list[Check]:
    from .api_server import build_api_server_checks

    return build_api_server_checks(target)


_BUILDERS: dict[type, Callable[[Any], list[Check]]] = {
    SelectionTarget: _build_selection_checks,
    CategoryTarget: _build_category_checks,
    HelmReleaseTarget: _build_helm_release_checks,
    DryRunTarget: _build_dry_run_checks,
    ApiServerTarget: _build_api_server_checks,
}


def build_checks(options: WaitOptions) -> list[Check]:
    """Raises OptionError if a library is missing, or for an invalid expression if the controller lacks jmespath."""
    return [check for target in options.targets for check in _BUILDERS[type(target)](target)]
