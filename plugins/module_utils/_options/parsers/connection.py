"""Parses the connection options."""

from __future__ import annotations

import shlex
from typing import Any

from ..._client.config.settings import ConnectionSettings
from ..argument_specs import CONNECTION, Options
from ..connection_values import validate_connection
from ..errors import OptionError
from ..values import build_option_error, parse_list, parse_optional, parse_string


def _parse_command(option: str, value: Any) -> tuple[str, ...]:
    try:
        words = value if isinstance(value, list) else shlex.split(parse_string(option, value))
    except ValueError as error:
        raise build_option_error(option, value, f"not a command line: {error}") from None
    command = tuple(parse_string(option, word) for word in parse_list(option, words))
    if any(argument.startswith(("--token", "--password")) for argument in command[1:]):
        raise OptionError(f"{option}: --token and --password would show in the process list; use a kubeconfig file")
    return command


def parse_connection(validated: Options) -> ConnectionSettings:
    fields = {option: validated[option] for option in CONNECTION}
    if fields["impersonate_groups"] is not None:
        fields["impersonate_groups"] = tuple(fields["impersonate_groups"])
    options = ConnectionSettings(**fields, kubectl=parse_optional(validated, "kubectl", _parse_command) or ())
    validate_connection(options)
    return options
