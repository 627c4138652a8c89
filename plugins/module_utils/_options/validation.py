"""Validates task arguments with Ansible's ArgumentSpecValidator. No other file of _options imports Ansible."""

from __future__ import annotations

import math
from typing import Any

from ansible.module_utils.common.arg_spec import ArgumentSpecValidator

from .._client.config.settings import ConnectionSettings
from .active_check_options import ACTIVE_CHECK_OPTIONS
from .argument_specs import API_ENTRY, EXPRESSIONS, RESOURCE_ENTRY, RULE_ENTRY, SPECS, ArgumentSpec, Options
from .builders.connection import mask_credentials
from .errors import OptionError
from .values import build_empty_error, build_option_error, is_file_content, parse_list, reject_file_content

MAX_LOG_LINES = 200
# The values of these options can legitimately look like file content.
_FREE_TEXT_OPTIONS = {"api_key", "definition", *ACTIVE_CHECK_OPTIONS, *EXPRESSIONS}


def _apply_spec(spec: ArgumentSpec, arguments: Options, task_spec: ArgumentSpec | None = None) -> Options:
    """`task_spec` is set if `arguments` are an entry of one of that task's options."""
    # The type "path" would expand `~` and `$VAR` here, and not on the host that reads the file.
    spec = {name: {**option, "type": "str"} if option["type"] == "path" else option for name, option in spec.items()}
    result = ArgumentSpecValidator(spec).validate(arguments)
    options: Options = {name: value for name, value in result.validated_parameters.items() if name in spec}
    if not result.error_messages:
        return options
    if result.unsupported_parameters:
        from .unknown_options import describe_unknown_options

        # Ansible reports a suboption as the tuple of its parent's name and its own.
        unknown_options = sorted(
            ".".join(path) if isinstance(path, tuple) else path for path in result.unsupported_parameters
        )
        if is_file_content(unknown_options):
            raise OptionError("Unsupported parameters, whose names look like the content of a file")
        raise OptionError(describe_unknown_options(unknown_options, spec, task_spec))
    # Ansible's message quotes the value, which may be a secret.
    for name, value in arguments.items():
        is_strict = spec.get(name, {}).get("type") not in ("raw", "str") or "choices" in spec[name]
        if is_strict and is_file_content(value):
            raise build_option_error(name, value, "not a valid value for this option")
    credentials = ConnectionSettings(kubeconfig=options.get("kubeconfig"), api_key=options.get("api_key"))
    raise OptionError(mask_credentials(str(result.errors.msg), credentials))


def _validate_entry(list_option: str, spec: ArgumentSpec, entry: Options) -> Options:
    """Return one entry of `list_option` with only the options that it sets."""
    for option, value in entry.items():
        if value is None and option in spec:
            raise OptionError(f"{list_option}: {build_empty_error(option)}")
    try:
        options = _apply_spec(spec, entry, SPECS["wait_resources"])
    except OptionError as error:
        raise OptionError(f"{list_option}: {error}") from None
    return {option: value for option, value in options.items() if value is not None}


def _validate_resource_entry(entry: Any) -> Any:
    # A kind/name string is parsed later.
    if not isinstance(entry, dict):
        return entry
    if "metadata" in entry:
        raise OptionError("resources contains a manifest; give manifests as definition")
    return _validate_entry("resources", API_ENTRY if "api" in entry else RESOURCE_ENTRY, entry)


def _validate_rule_entry(entry: Any) -> Options:
    if not (isinstance(entry, dict) and any(option in RULE_ENTRY for option in entry)):
        raise build_option_error("rules", entry, "not a rule; write a list such as [{kind: Widget, phase: Active}]")
    return _validate_entry("rules", RULE_ENTRY, entry)


def validate_rules(rules: Any) -> list[Options]:
    """An empty list is accepted, because it makes no check weaker. Raises OptionError."""
    return list(map(_validate_rule_entry, rules if isinstance(rules, list) else [rules]))


def validate_arguments(module: str, arguments: Options) -> Options:
    """Return every option of `module` under its canonical name, with defaults applied. Raises OptionError."""
    options = _apply_spec(SPECS[module], arguments)
    # This also covers options that no parser reads, such as `label`, because results and logs can echo them.
    for option in options.keys() - _FREE_TEXT_OPTIONS:
        reject_file_content(option, options[option])
    if not 0 <= options["log_lines"] <= MAX_LOG_LINES:
        raise build_option_error("log_lines", options["log_lines"], f"must be from 0 to {MAX_LOG_LINES}")
    if not 0 <= (options["timeout_from"] or 0) < math.inf:
        raise build_option_error("timeout_from", options["timeout_from"], "not a time in seconds since the epoch")
    if options.get("resources") is not None:
        options["resources"] = list(map(_validate_resource_entry, parse_list("resources", options["resources"])))
    if options.get("rules") is not None:
        options["rules"] = validate_rules(options["rules"])
    return options
