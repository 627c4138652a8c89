"""Parsers for scalar and list values. Each error names the option and the value, and never quotes a secret."""

from __future__ import annotations

import binascii
import json
import re
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from .errors import OptionError as OptionError

Value = TypeVar("Value")

NOT_SHOWN = "(not shown)"
MAX_DURATION_SECONDS = 30 * 86400
_MAX_QUOTED_LENGTH = 200
_SECONDS_PER_UNIT = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}
_TRUE_STRINGS = ("true", "yes", "on", "1", "y", "t")
_FALSE_STRINGS = ("false", "no", "off", "0", "n", "f")
_FILE_CONTENT_HINTS = {"src": "; give manifests as definition", "kubeconfig": "; pass its text through `| from_yaml`"}

# Patterns that most tasks use are compiled on import, which happens once, before Ansible forks its workers.
_NUMBER = re.compile(r"\d+(?:\.\d+)?")
_DURATION_TERM = re.compile(rf"({_NUMBER.pattern})\s*(ms|s|m|h|d)\s*")
_DURATION = re.compile(f"({_DURATION_TERM.pattern})+")
_DOCUMENT = re.compile(r"\n|-----BEGIN|\beyJ[\w-]{8,}|[{,]\s*[\"']\w+[\"']\s*:|\b(?:apiVersion|data|stringData):\s")
_BASE64 = re.compile(r"(?:[A-Za-z0-9+/]{4}){10,}(?:[A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?")


def is_file_content(value: Any) -> bool:
    """Return whether `value` looks like a manifest, a key or a token, as plain text or in base64."""
    if isinstance(value, list):
        return any(map(is_file_content, value))
    if not isinstance(value, str):
        return isinstance(value, dict)
    text = value.strip()
    if _BASE64.fullmatch(text) and (text.endswith("=") or binascii.a2b_base64(text).isascii()):
        return True
    return bool(_DOCUMENT.search(text))


def redact_tokens(text: str) -> str:
    """Return `text` with "..." in place of each JWT and each base64 string."""
    return re.sub(r"eyJ[\w.-]+|[\w+/=-]{20,}", lambda match: "..." if is_file_content(match[0]) else match[0], text)


def quote_value(value: Any) -> str:
    """Return `value` for a message. Every message that quotes the value of an option must use this function."""
    quoted = repr(value)
    return NOT_SHOWN if is_file_content(value) or len(quoted) > _MAX_QUOTED_LENGTH else quoted


def build_option_error(option: str, value: Any, problem: str) -> OptionError:
    return OptionError(f"{option}: {quote_value(value)}: {problem}")


def build_empty_error(option: str) -> OptionError:
    return OptionError(f"{option} is empty; set a value, or omit the option (for a variable, `| default(omit, true)`)")


def reject_file_content(option: str, value: Any) -> None:
    """Protect an option that later messages quote, such as a path, a name or an address."""
    for item in value if isinstance(value, list) else [value]:
        if isinstance(item, str) and is_file_content(item):
            hint = _FILE_CONTENT_HINTS.get(option, "")
            raise OptionError(f"{option} holds what looks like the content of a file, not a name{hint}")


def to_plain_data(value: Any) -> Any:
    """Return a copy of `value` without Ansible's types for vaulted, tagged and lazy values."""
    return json.loads(json.dumps(value, default=str, skipkeys=True))


def parse_optional(options: Mapping[str, Any], option: str, parse: Callable[[str, Any], Value]) -> Value | None:
    """Return the result of `parse` for `option`, or None if it is unset."""
    return None if options.get(option) is None else parse(option, options[option])


def parse_boolean(option: str, text: str) -> bool:
    """Parse the value of an environment variable."""
    if text.lower() not in (*_TRUE_STRINGS, *_FALSE_STRINGS):
        raise build_option_error(option, text, "neither true nor false")
    return text.lower() in _TRUE_STRINGS


def parse_duration(option: str, value: Any) -> float:
    """Return the duration in seconds."""
    text = str(value).strip().lower()
    if _NUMBER.fullmatch(text):
        seconds = float(text)
    elif _DURATION.fullmatch(text):
        seconds = sum(float(number) * _SECONDS_PER_UNIT[unit] for number, unit in _DURATION_TERM.findall(text))
    else:
        raise build_option_error(option, value, "not a duration; use seconds, or a value such as 90s, 5m or 1h30m")
    if seconds > MAX_DURATION_SECONDS:
        raise build_option_error(option, value, "longer than the limit of 30d")
    return seconds


def parse_string(option: str, value: Any) -> str:
    """Return a non-empty string. A float or a boolean is rejected, because YAML has lost its spelling."""
    if isinstance(value, float):
        raise build_option_error(
            option, value, 'YAML read this as a number, and 1.30 becomes 1.3; put it in quotes, as in "1.30"'
        )
    if isinstance(value, bool) or not isinstance(value, (str, int)):
        raise build_option_error(option, value, "must be a string; put it in quotes")
    text = str(value).strip()
    if not text:
        raise build_empty_error(option)
    return text


def parse_list(option: str, value: Any) -> list[Any]:
    """Return a non-empty list, from a list, a comma-separated string or a single value."""
    if isinstance(value, str):
        value = [item.strip() for item in value.split(",") if item.strip()]
    if value in ([], {}):
        raise build_empty_error(option)
    return value if isinstance(value, list) else [value]


def parse_paths(option: str, value: Any) -> tuple[str, ...]:
    """Parse one path or a list. A comma is part of a path."""
    reject_file_content(option, value)
    paths = parse_list(option, value if isinstance(value, list) else [value])
    return tuple(parse_matching(option, path, r"[^\0]+", "a path") for path in paths)


def parse_matching(option: str, value: Any, pattern: str | re.Pattern[str], description: str) -> str:
    """Return a string that matches all of `pattern`. The error message is "not `description`"."""
    text = parse_string(option, value)
    reject_file_content(option, text)
    if not re.fullmatch(pattern, text):
        raise build_option_error(option, value, f"not {description}")
    return text
