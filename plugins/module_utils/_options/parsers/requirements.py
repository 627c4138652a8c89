"""Parses the options that say what each object must satisfy."""

from __future__ import annotations

from typing import Any

from ..._conditions.model.requirement import ExpectedCondition
from ..._conditions.model.versions import VersionConstraint
from ..active_check_options import ACTIVE_CHECK_OPTIONS
from ..argument_specs import READINESS_OVERRIDES, Options
from ..values import build_option_error, parse_duration, parse_list, parse_matching, parse_optional, parse_string
from ..wait_options import KindRestriction, RequirementOptions
from .expressions import parse_expression

_KIND_RESTRICTIONS = (
    *(KindRestriction(name, option.kinds_description, option.kinds) for name, option in ACTIVE_CHECK_OPTIONS.items()),
    KindRestriction("revision", "Flux and Argo CD", allows_custom_resources=True),
)


def get_kind_restrictions(options: Options) -> tuple[KindRestriction, ...]:
    return tuple(restriction for restriction in _KIND_RESTRICTIONS if restriction.option in options)


def parse_version_constraint(options: Options) -> VersionConstraint | None:
    option = "min_version" if "min_version" in options else "version"
    if option not in options:
        return None
    description = 'a version, such as "1.34" or v1.34.3'
    version = parse_matching(option, options[option], r"v?\d+(\.\d+)*([+-][\w.+-]+)?", description)
    return VersionConstraint(version, is_minimum=option == "min_version")


def _parse_condition(option: str, value: Any) -> ExpectedCondition:
    if isinstance(value, dict) and "type" in value and set(value) <= {"type", "status", "reason"}:
        condition_type, status, reason = value["type"], value.get("status", True), value.get("reason")
    elif isinstance(value, str):
        condition_type, separator, status = value.partition("=")
        status, reason = status if separator else "True", None
    else:
        raise build_option_error(
            option, value, "not a condition; write Available, Degraded=False, or {type, status, reason}"
        )
    status = str(status).strip().capitalize()
    if status not in ("True", "False", "Unknown"):
        raise build_option_error(option, value, "the status must be True, False or Unknown, as in Degraded=False")
    return ExpectedCondition(
        type=parse_matching(option, condition_type, r"[\w./ -]+", "a condition type"),
        status=status,
        reason=parse_string(option, reason) if reason else "",
    )


def _parse_conditions(option: str, value: Any) -> tuple[ExpectedCondition, ...]:
    conditions = tuple(_parse_condition(option, item) for item in parse_list(option, value))
    statuses: dict[str, str] = {}
    for condition in conditions:
        if statuses.setdefault(condition.type.lower(), condition.status) != condition.status:
            problem = "all conditions must hold, and one type cannot have two statuses; use expect"
            raise build_option_error(option, value, problem)
    return conditions


def _parse_phases(option: str, value: Any) -> tuple[str, ...]:
    # Some operators report a sentence as the phase, and its commas do not separate phases.
    is_sentence = isinstance(value, str) and " " in value.replace(", ", "")
    phases = [value] if is_sentence else parse_list(option, value)
    return tuple(parse_matching(option, phase, r".+", "a phase") for phase in phases)


def _parse_image_tag(option: str, value: Any) -> str:
    return parse_matching(option, value, r"\w[\w.-]*", "a tag; give only what follows the colon")


def _parse_revision(option: str, value: Any) -> str:
    return parse_matching(option, value, r"\S{1,300}", "a commit, tag or version")


def parse_requirement(options: Options) -> RequirementOptions:
    """`options["rules"]`, if set, is the result of parse_rules."""
    requires_cni = options.get("cni", True)
    # `cni: false` modifies the readiness rule, so it implies that rule.
    is_ready_by_default = READINESS_OVERRIDES.isdisjoint(options) or not requires_cni
    state = options.get("state") or ("ready" if is_ready_by_default else "present")
    return RequirementOptions(
        state=state,
        min_uptime=parse_duration("min_uptime", options["min_uptime"]),
        conditions=parse_optional(options, "conditions", _parse_conditions) or (),
        phases=parse_optional(options, "phase", _parse_phases) or (),
        image_tag=parse_optional(options, "image_tag", _parse_image_tag),
        schedulable=options.get("schedulable"),
        drainable="drainable" in options,
        kubelet_version=parse_version_constraint(options),
        revision=parse_optional(options, "revision", _parse_revision),
        active_checks=tuple(
            option.parse(name, options[name]) for name, option in ACTIVE_CHECK_OPTIONS.items() if name in options
        ),
        expect=parse_optional(options, "expect", parse_expression),
        fail_if=parse_optional(options, "fail_if", parse_expression),
        extract=parse_optional(options, "extract", parse_expression),
        check_generation=options.get("check_generation", True),
        require_pods=options.get("require_pods", False),
        allow_unplaced=options.get("allow_unplaced", False),
        requires_cni=requires_cni,
        # Only the state "ready" uses a readiness rule.
        rules=options.get("rules", ()) if state == "ready" and requires_cni else (),
    )
