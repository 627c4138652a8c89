"""The options that add an active check. A row of ACTIVE_CHECK_OPTIONS is all that _options needs for another one."""

from __future__ import annotations

import re
import warnings
from collections.abc import Callable
from typing import Any, NamedTuple
from urllib.parse import quote, unquote

from .._common.probes import HttpRequestSpec
from .._conditions.dependent.active_checks import ActiveCheck, HttpCheck, LogCheck
from .errors import OptionError
from .values import build_option_error, parse_list, parse_matching, parse_string, reject_file_content

_MAX_PATTERN_LENGTH = 2000
_MAX_PATH_LENGTH = 2000
_MAX_PORT = 65535
_HTTP_KEYS = ("path", "port", "scheme", "status", "body")
_POD_KINDS = frozenset(("Pod", "Deployment", "StatefulSet", "DaemonSet", "ReplicaSet", "ReplicationController", "Job"))


class ActiveCheckOption(NamedTuple):
    argument_spec: dict[str, Any]
    # The built-in kinds that support the check, and how an error message names them.
    kinds: frozenset[str]
    kinds_description: str
    # Takes the option's name and value. The value can be any text, so this must call reject_file_content on each part
    # that a message quotes.
    parse: Callable[[str, Any], ActiveCheck]


def _parse_regex(option: str, value: Any) -> str:
    # Leading and trailing spaces are significant, so the stripped result of parse_string is not used.
    parse_string(option, value)
    pattern = str(value)
    if len(pattern) > _MAX_PATTERN_LENGTH:
        raise OptionError(f"{option}: longer than {_MAX_PATTERN_LENGTH} characters")
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            re.compile(pattern)
    except (re.error, OverflowError, RecursionError) as error:
        raise build_option_error(option, value, f"not a regular expression: {error}") from None
    return pattern


def parse_http_path(option: str, value: Any) -> str:
    """Return a percent-encoded path that stays under the proxy path of the Service or pod.

    Any proxy on the way to the pod may decode the path and resolve its dot segments, so the decoded form is checked.
    """
    text = parse_string(option, value)
    path, separator, query = text.partition("?")
    reject_file_content(option, path)
    decoded = path
    while decoded != (decoded := unquote(decoded)):
        pass
    if len(text) > _MAX_PATH_LENGTH or "#" in text or "://" in path or not (decoded + query).isprintable():
        raise build_option_error(option, value, "not a path, such as /healthz or /ready?full=1")
    if {"..", "."}.intersection(re.split(r"[/\\;]", decoded)) or "//" in decoded or "\\" in decoded:
        raise build_option_error(option, value, "a path cannot contain a . or .. segment, // or a backslash")
    encoded = quote(f"/{path.removeprefix('/')}{separator}{query}", safe="/?%=&:@,+;!$'()*")
    return re.sub(r"%(?![0-9A-Fa-f]{2})", "%25", encoded)


def _parse_port(option: str, value: Any) -> str:
    port = parse_matching(option, value, r"[a-z0-9-]{1,63}", "a port name or number")
    if port.isdecimal() and not 0 < int(port) <= _MAX_PORT:
        raise build_option_error(option, value, f"must be from 1 to {_MAX_PORT}")
    return port


def _parse_statuses(option: str, value: Any) -> tuple[int, ...]:
    return tuple(
        int(parse_matching(option, status, r"[2-5]\d\d", "an HTTP status, such as 200"))
        for status in parse_list(option, value)
    )


def _parse_http_check(option: str, value: Any) -> HttpCheck:
    fields = {"path": value} if isinstance(value, str) else value
    if not isinstance(fields, dict) or not fields.keys() <= set(_HTTP_KEYS):
        raise OptionError(f"{option} takes a path, or a dict of {', '.join(_HTTP_KEYS)}")
    request = HttpRequestSpec(
        path=parse_http_path(f"{option}: path", fields.get("path", "/")),
        scheme=parse_matching(f"{option}: scheme", fields.get("scheme", "http"), "(?i)https?", "http or https").lower(),
        expected_statuses=_parse_statuses(f"{option}: status", fields["status"]) if "status" in fields else None,
        body_pattern=_parse_regex(f"{option}: body", fields["body"]) if "body" in fields else "",
    )
    return HttpCheck(request, _parse_port(f"{option}: port", fields["port"]) if "port" in fields else "")


def _parse_log_check(option: str, value: Any) -> LogCheck:
    return LogCheck(_parse_regex(option, value))


ACTIVE_CHECK_OPTIONS = {
    "http": ActiveCheckOption(
        {"type": "raw"}, _POD_KINDS | {"Service"}, "Services, pods and workloads", _parse_http_check
    ),
    "log": ActiveCheckOption({"type": "raw"}, _POD_KINDS, "pods and workloads", _parse_log_check),
}
