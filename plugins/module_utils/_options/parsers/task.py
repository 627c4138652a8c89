"""Parses the validated arguments of a task into WaitOptions. Each module has one function that returns its targets."""

from __future__ import annotations

from collections.abc import Callable

from ..argument_specs import Options
from ..errors import OptionError
from ..values import build_option_error
from ..wait_options import Target, WaitOptions
from . import exclusions
from .api_server import parse_api_server_target
from .connection import parse_connection
from .entries import drop_unset, expand_entries
from .exclusions import reject_conflicts
from .manifests import parse_helm_release_target, parse_manifest_targets
from .network import parse_network_targets
from .rules import parse_rules
from .selections import parse_selection_targets
from .timing import parse_timing


def _parse_wait_api(options: Options) -> list[Target]:
    return [parse_api_server_target(options)]


def _parse_wait_network(options: Options) -> list[Target]:
    return [*parse_network_targets(options)]


def _parse_wait_nodes(options: Options) -> list[Target]:
    return parse_selection_targets({**options, "kind": "node"})


def _parse_wait_crds(options: Options) -> list[Target]:
    reject_conflicts(options, exclusions.CRD_EXCLUSIONS)
    targets: list[Target] = []
    if "definition" in options:
        targets += parse_manifest_targets({**options, "kinds": "CustomResourceDefinition"})
    if "name" in options or "definition" not in options:
        targets += parse_selection_targets({**options, "kind": "crd"})
    return targets


def _parse_entry(options: Options) -> list[Target]:
    if "api" in options:
        return [parse_api_server_target(options)]
    if "helm_release" in options:
        return [parse_helm_release_target(options)]
    return parse_selection_targets(options)


def _reject_unused_options(options: Options, entries: list[Options]) -> None:
    """Reject the options of wait_resources that apply to none of its targets."""
    has_manifests = "definition" in options or "helm_release" in options
    if not entries:
        reject_conflicts(options, exclusions.SOURCE_EXCLUSIONS)
    elif all("api" in entry or "helm_release" in entry for entry in entries):
        reject_conflicts(options, exclusions.NO_SELECTION_EXCLUSIONS)
    if has_manifests:
        if not entries:
            reject_conflicts(options, exclusions.DRY_RUN_EXCLUSIONS)
        return
    if entries and all("api" in entry for entry in entries):
        reject_conflicts(options, exclusions.API_ONLY_EXCLUSIONS)
    if "kinds" in options and not any("helm_release" in entry for entry in entries):
        problem = "only filters src, definition and helm_release; did you mean kind?"
        raise build_option_error("kinds", options["kinds"], problem)
    if options.get("state") == "accepted":
        raise build_option_error("state", "accepted", "a dry run needs manifests; give src or definition")


def _parse_wait_resources(options: Options) -> list[Target]:
    entries = expand_entries(options) if "resources" in options else []
    _reject_unused_options(options, entries)
    if options.keys().isdisjoint(("resources", "definition", "helm_release")):
        return parse_selection_targets(options)
    targets = [target for entry in entries for target in _parse_entry(entry)]
    if "definition" in options:
        targets += parse_manifest_targets(options)
    if "helm_release" in options:
        targets.append(parse_helm_release_target(options))
    return targets


_TARGET_PARSERS: dict[str, Callable[[Options], list[Target]]] = {
    "wait_api": _parse_wait_api,
    "wait_crds": _parse_wait_crds,
    "wait_network": _parse_wait_network,
    "wait_nodes": _parse_wait_nodes,
    "wait_resources": _parse_wait_resources,
}


def parse_options(module: str, validated: Options) -> WaitOptions:
    """Parse the result of validate_arguments. Raises OptionError for all invalid input that the controller can detect.

    `validated["definition"]`, if set, is the result of the manifest loader: {"objects": [...], "left_out": [...]}.
    """
    timing, connection = parse_timing(validated), parse_connection(validated)
    # wait_nodes, wait_network and wait_crds have `names` where wait_resources has `name`.
    options = drop_unset({"name": validated.get("names"), **validated})
    if options.get("remote_src"):
        if "src" not in options:
            raise OptionError("remote_src applies only to src, which is not set")
        options.setdefault("definition", {"objects": []})
    options["rules"] = parse_rules(options.get("rules", []))
    targets = _TARGET_PARSERS[module](options)
    if not targets:
        raise build_option_error("ignore", validated["ignore"], "leaves nothing to wait for")
    return WaitOptions(
        connection=connection,
        timing=timing,
        targets=tuple(targets),
        on_timeout=validated["on_timeout"],
        log_lines=validated["log_lines"],
        timeout_from=validated["timeout_from"],
        progress=validated["progress"],
        label=validated["label"] or "",
        rules=options["rules"],
        skipped_files=tuple(options.get("definition", {}).get("left_out", ())),
    )
