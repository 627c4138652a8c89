"""Validation of the role's variables, beyond what meta/argument_specs.yml can express."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable

from ...module_utils._options.errors import OptionError
from ...module_utils._options.parsers.rules import parse_rules
from ...module_utils._options.validation import validate_rules
from ...module_utils._options.values import build_option_error, parse_list, to_plain_data
from .stages import STAGE_NAMES, Variables

PREFIX = "post_bootstrap_"
_APPROXIMATE_PREFIX = re.compile(r"post_?bo+t?s?tr?ap+_*", re.IGNORECASE)
_MIN_NAME_SIMILARITY = 0.8
# Before ansible-core 2.19, a template renders null as an empty string.
_NULLABLE = ("host", "node_count", "node_names", "control_plane_count", "dns", "recursive", "match_images")


def reject_misspelt_names(defined_names: Iterable[str], role_names: Collection[str]) -> None:
    """Raise OptionError if one of `defined_names` resembles a role variable. `role_names` have no prefix."""
    valid_names = {PREFIX + name for name in (*role_names, "report")}
    for name in sorted(set(defined_names) - valid_names):
        if prefix := _APPROXIMATE_PREFIX.match(name):
            from difflib import get_close_matches

            suffix = name[prefix.end() :].lower()
            for match in get_close_matches(suffix, role_names, n=1, cutoff=_MIN_NAME_SIMILARITY):
                raise OptionError(f"{name} is not a variable of the role; did you mean {PREFIX}{match}?")


def parse_variables(raw_variables: Variables, defined_names: Iterable[str]) -> Variables:
    """Return the variables as plain data. `defined_names` are the host's variable names. Raises OptionError."""
    variables = to_plain_data(raw_variables)
    reject_misspelt_names(defined_names, variables.keys() - {"preset"})
    for name in ("connection", "network"):
        if not isinstance(variables[name], dict):
            raise OptionError(f"{PREFIX}{name} must be a dict; with -e, give the variables as JSON")
    skipped_stages = parse_list(f"{PREFIX}skip", variables["skip"]) if variables["skip"] else []
    for name in skipped_stages:
        if name not in STAGE_NAMES:
            raise build_option_error(f"{PREFIX}skip", name, f"not a stage; the stages are {', '.join(STAGE_NAMES)}")
    try:
        variables["rules"] = validate_rules(variables["rules"] or [])
        parse_rules(variables["rules"])
    except OptionError as error:
        # Each of these messages starts with "rules".
        raise OptionError(f"{PREFIX}{error}") from None
    return {**variables, **{name: None for name in _NULLABLE if variables[name] == ""}, "skip": skipped_stages}
