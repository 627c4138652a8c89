"""Removal of an object's values from an error message.

Validation errors and admission webhooks quote the values that they reject: verbatim, JSON-escaped, base64-encoded or
decoded.
"""

from __future__ import annotations

import base64
import json
import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from typing import Any

REDACTED = "(not shown)"
_QUOTED_VALUE = re.compile(
    r'((?:Invalid|Unsupported|Duplicate) value: |, got )("(?:\\.|[^"\\])*"|\S*[{\[].*[}\]]|[^\s:]+)', re.DOTALL
)
_SECRET_WORD = re.compile(r"[\w-]{6,}")
_MIN_REDACTED_LENGTH = 4
# A shorter value may be a common word, so it is redacted only as a whole word.
_MIN_SUBSTRING_LENGTH = 8
_MAX_MESSAGE_LENGTH = 20_000


def _iter_encodings(node: Any) -> Iterator[str]:
    """Yield each scalar under `node` as text, base64-encoded and, where it is valid base64, decoded."""
    if isinstance(node, (dict, list)):
        for child in node.values() if isinstance(node, dict) else node:
            yield from _iter_encodings(child)
    elif not isinstance(node, bool) and node is not None:
        yield str(node)
        yield base64.b64encode(str(node).encode(errors="replace")).decode()
        with suppress(ValueError):
            yield base64.b64decode(str(node), validate=True).decode()


def _iter_value_spans(message: str, values: Iterable[str]) -> Iterator[tuple[int, int]]:
    for value in values:
        if len(value) >= _MIN_REDACTED_LENGTH and value in message:
            pattern = re.escape(value)
            if len(value) < _MIN_SUBSTRING_LENGTH:
                pattern = rf"(?<![\w.-]){pattern}(?![\w-])"
            yield from (match.span() for match in re.finditer(pattern, message))


def _list_public_spans(message: str, public_values: Iterable[Any]) -> list[tuple[int, int]]:
    patterns = (rf"(?<![\w-]){re.escape(str(value))}(?![\w-])" for value in public_values if value)
    return [match.span() for pattern in patterns for match in re.finditer(pattern, message)]


def redact_values(message: str, content: Any, secrets: Any, public_values: Collection[Any] = ()) -> str:
    """Return `message` without the values in `content`, except where one is all or part of one of `public_values`.

    Each word of a value in `secrets`, such as the password in a URL, is also removed.
    """
    values = {line.strip() for text in _iter_encodings(content) for line in (text, *text.splitlines())}
    values.update(word for text in _iter_encodings(secrets) for word in _SECRET_WORD.findall(text))
    values.difference_update(public_values)
    variants = {variant for value in values for variant in (value, json.dumps(value, ensure_ascii=False)[1:-1])}
    message = _QUOTED_VALUE.sub(rf"\1{REDACTED}", message[:_MAX_MESSAGE_LENGTH])
    public_spans = _list_public_spans(message, (*public_values, REDACTED))
    parts, position = [], 0
    for start, end in sorted(_iter_value_spans(message, variants)):
        if any(public_start <= start and end <= public_end for public_start, public_end in public_spans):
            continue
        # Overlapping values share one replacement.
        if start >= position:
            parts += [message[position:start], REDACTED]
        position = max(position, end)
    return "".join(parts) + message[position:]
