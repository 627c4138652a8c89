"""The plan of one run of the role on one host: which stages run, and with which options."""

from __future__ import annotations

import hashlib
import json
from typing import Any, TypedDict

from ...module_utils._options.argument_specs import CONNECTION, Options
from ...module_utils._options.errors import OptionError
from ...module_utils._options.parsers.task import parse_options
from ...module_utils._options.validation import validate_arguments
from ...module_utils._options.values import parse_duration
from .identity import IDENTITY_ENTRIES
from .stages import NETWORK, RESOURCES, SETTLED, STAGES, Stage, Variables

# A single pass ends as soon as its result is known, so this limit only matters for a slow or unresponsive server.
_MAX_INITIAL_CHECK_SECONDS = 30
# The initial check can use up its limit waiting for a heartbeat. It leaves the rest of a short timeout to the stages,
# which need it to reach the unmet one and report the cause.
_INITIAL_CHECK_FRACTION = 1 / 4
_MIN_INITIAL_CHECK_SECONDS = 5
_CONNECTION_VARIABLES = ("kubeconfig", "context", "kubectl")


class Plan(TypedDict):
    """Stored as a fact, which -v prints, so it contains no credentials."""

    # Equal for hosts that require the same of their clusters.
    requirements_digest: str
    start_time: float
    timeout: float
    on_timeout: str
    is_check_mode: bool
    # The value of post_bootstrap_host, or empty.
    explicit_host: str
    # The play has other hosts, so results must identify their cluster.
    needs_identity: bool
    # With stable_for, a single check proves no stage.
    needs_stability: bool
    has_expected_nodes: bool
    # The options of the initial check. Empty if there is nothing to check.
    initial_check: Options
    # By stage name in execution order, the module options of the stages that run.
    stages: dict[str, Options]
    skip_reasons: dict[str, str]


def _find_skip_reason(stage: Stage, variables: Variables, *, is_check_mode: bool) -> str:
    if stage.name in variables["skip"]:
        return "named in post_bootstrap_skip"
    if (stage.needs_nodes or stage.needs_pod_network) and str(variables["node_count"]) == "0":
        return "needs nodes, and node_count is 0"
    if stage.needs_pod_network and not variables["cni"]:
        return "needs pod networking, and cni is false"
    return "check mode creates no pods" if stage.name == NETWORK and is_check_mode else ""


def _validate_stage(stage_name: str, module: str, options: Options) -> None:
    try:
        parse_options(module, validate_arguments(module, options))
    except OptionError as error:
        raise OptionError(f"post_bootstrap, stage {stage_name}: {error}") from None


def _build_manifest_options(variables: Variables) -> Options:
    if not variables["manifests"] or RESOURCES in variables["skip"]:
        return {}
    options = {name: variables[name] for name in ("recursive", "match_images") if variables[name] is not None}
    return {"src": variables["manifests"], **options}


def _build_combined_options(entries: dict[str, list[Any]], variables: Variables, *, needs_identity: bool) -> Options:
    """Return the options that check all stages at once. The user's entries and manifests have no `part`."""
    combined = [
        entry if name == RESOURCES else {**entry, "part": name}
        for name, stage_entries in entries.items()
        for entry in stage_entries
    ]
    options = _build_manifest_options(variables)
    if needs_identity and (combined or options):
        combined += IDENTITY_ENTRIES
    options = {**options, "resources": combined} if combined else options
    return {**options, "rules": variables["rules"]} if options and variables["rules"] else options


def _build_stage_options(entries: dict[str, list[Any]], combined: Options, variables: Variables) -> dict[str, Options]:
    options = {stage.name: stage.build_options(entries[stage.name]) for stage in STAGES if entries.get(stage.name)}
    if RESOURCES in options:
        _validate_stage(RESOURCES, "wait_resources", options[RESOURCES])
    if manifest_options := _build_manifest_options(variables):
        options[RESOURCES] = {**options.get(RESOURCES, {}), **manifest_options}
    if variables["rules"]:
        # A stage has only some of the kinds, so only the check of all stages reports an unused rule.
        rules = [{**rule, "allow_unused": True} for rule in variables["rules"]]
        for stage_options in options.values():
            if stage_options.keys() & {"resources", "src"}:
                stage_options["rules"] = rules
    if NETWORK in entries:
        options[NETWORK] = {"best_effort": True, **variables["network"]}
        _validate_stage(NETWORK, "wait_network", options[NETWORK])
    if SETTLED in entries and combined:
        options[SETTLED] = combined
    return {name: options[name] for name in entries if name in options}


def _compute_requirements_digest(variables: Variables, *, is_check_mode: bool) -> str:
    requirements = {**variables, "is_check_mode": is_check_mode}
    # The connection is a requirement too if it replaces the cluster's identity (post_bootstrap_host), or if the user's
    # objects may rely on the default namespace of its context.
    if not (variables["host"] or variables["resources"] or variables["manifests"]):
        requirements.update(dict.fromkeys(_CONNECTION_VARIABLES))
        requirements["connection"] = {
            name: value for name, value in variables["connection"].items() if name not in (*CONNECTION, "kubectl")
        }
    return hashlib.sha256(json.dumps(requirements, sort_keys=True).encode()).hexdigest()


def build_plan(variables: Variables, *, start_time: float, host_count: int, is_check_mode: bool) -> Plan:
    """Raises OptionError, so that a mistake in a late stage is reported before the early stages wait."""
    skip_reasons = {
        stage.name: reason
        for stage in STAGES
        if (reason := _find_skip_reason(stage, variables, is_check_mode=is_check_mode))
    }
    entries = {stage.name: stage.build_entries(variables) for stage in STAGES if stage.name not in skip_reasons}
    needs_identity = host_count > 1 and not variables["host"]
    combined = _build_combined_options(entries, variables, needs_identity=needs_identity)
    timeout = parse_duration("post_bootstrap_timeout", variables["timeout"])
    check_share = max(timeout * _INITIAL_CHECK_FRACTION, _MIN_INITIAL_CHECK_SECONDS)
    check_timeout = min(check_share, timeout, _MAX_INITIAL_CHECK_SECONDS)
    check_options = {"timeout": check_timeout, "stable_for": 0, "log_lines": 0, "progress": False}
    return Plan(
        requirements_digest=_compute_requirements_digest(variables, is_check_mode=is_check_mode),
        start_time=start_time,
        timeout=timeout,
        on_timeout=variables["on_timeout"],
        is_check_mode=is_check_mode,
        explicit_host=variables["host"] or "",
        needs_identity=needs_identity,
        needs_stability=bool(parse_duration("stable_for", variables["connection"].get("stable_for") or 0)),
        has_expected_nodes=variables["node_count"] is not None or variables["node_names"] is not None,
        initial_check={**combined, **check_options} if combined else {},
        stages=_build_stage_options(entries, combined, variables),
        skip_reasons=skip_reasons,
    )
