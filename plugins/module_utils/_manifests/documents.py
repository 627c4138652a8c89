"""Parses YAML and JSON documents into dicts, lists and strings.

A YAML loader would fail on values that are irrelevant here (a bare `=`, a tag, an invalid date), read the name `no` as
false, and expand aliases without limit. Building values from the parser's events avoids all three.
"""

from __future__ import annotations

import io
import json
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import yaml

from .._common.unstructured import get_field

MAX_ALIASED_VALUES = 1_000_000
MAX_NESTING_DEPTH = 200
_NULLS = ("", "~", "null", "Null", "NULL")
_RESOLVER = yaml.resolver.Resolver()
_TEMPLATE_MARKER = re.compile(rb"\{%|\{#|\{\{")
_WHITESPACE = re.compile(r"\s*")

UNRENDERED_TEMPLATE_MESSAGE = (
    "the manifest has unrendered {{ }} or {% %}; if this is a template, render it and pass it as definition"
)
NO_BREAK_SPACE_HINT = "a non-breaking space, as copied from a web page? Replace it with a plain one"
_HINTS = {
    rb"^\s*```": "a Markdown fence? Remove that line",
    rb"\xc2\xa0": NO_BREAK_SPACE_HINT,
    rb"(^|\s)/[/*]": "a comment? JSON has none, and one in YAML begins with #",
    rb"\t": "a tab? YAML is indented with spaces",
}
# The key that replaces `{{ ... }}`, which YAML parses as a mapping whose key is itself a mapping.
TEMPLATE_KEY = "{{"


class DocumentSyntaxError(Exception):
    def __init__(self, line: int, message: str) -> None:
        super().__init__(message)
        self.line = line


def format_syntax_hint(*texts: bytes) -> str:
    """Return the likely cause of a syntax error in `texts`, in parentheses, or "" if none is recognized."""
    return next(
        (f" ({cause})" for pattern, cause in _HINTS.items() if any(re.search(pattern, text) for text in texts)), ""
    )


def _build_mapping(keys_and_values: list[Any], line: int) -> dict[str, Any]:
    pairs = [
        (key if isinstance(key, str) else TEMPLATE_KEY, value)
        for key, value in zip(keys_and_values[::2], keys_and_values[1::2])
        if key is not None
    ]
    mapping = dict(pairs)
    # Without a --- separator, the second manifest would silently overwrite the first.
    if "apiVersion" in mapping and len(mapping) < len(pairs) and [key for key, _value in pairs].count("kind") > 1:
        raise DocumentSyntaxError(line, "an object has two kinds; is a --- line missing?")
    merged = mapping.pop("<<", None)
    for source in merged if isinstance(merged, list) else [merged]:
        if isinstance(source, dict):
            mapping = {**source, **mapping}
    return mapping


def _parse_plain_scalar(text: str) -> Any:
    """Convert a plain scalar as Kubernetes does, without timestamps or base 60 numbers."""
    tag = _RESOLVER.resolve(yaml.ScalarNode, text, (True, False))
    try:
        return yaml.safe_load(text) if tag.endswith(("int", "float", "bool")) and ":" not in text else text
    except ValueError:
        return text


def get_typed_field(document: dict[str, Any], path: str) -> Any:
    """Return a boolean or numeric field. Without `is_typed`, parse_documents returns a YAML scalar as a string."""
    value = get_field(document, path)
    return _parse_plain_scalar(value) if isinstance(value, str) else value


class _TabSeparatorLoader(yaml.SafeLoader):  # type: ignore[misc,unused-ignore]
    """Accepts a tab between tokens, as libyaml and kubectl do. PyYAML's Python scanner accepts only a space."""

    # The last line whose indentation the scanner has passed.
    _content_line = -1

    def peek(self, index: int = 0) -> str:
        # The scanner copies the text of a scalar with prefix(), so the tabs in a value are preserved.
        character: str = super().peek(index)
        if character == "\t" and (self.flow_level or self._content_line == self.line):
            return " "
        if not (index or character.isspace()):
            self._content_line = self.line
        return character


def _select_loader(content: bytes) -> Any:
    """A target that has no PyYAML of its own has no C parser."""
    return getattr(yaml, "CSafeLoader", _TabSeparatorLoader if b"\t" in content else yaml.SafeLoader)


class _DocumentBuilder:
    def __init__(self, *, is_typed: bool) -> None:
        self._is_typed = is_typed
        # For each open collection: its start event, its items, and the value count at its start.
        self._open_collections: list[tuple[Any, list[Any], int]] = []
        self._anchors: dict[str, tuple[Any, int]] = {}
        self._value_count = self._aliased_count = 0

    def iter_documents(self, events: Iterator[Any]) -> Iterator[tuple[int, Any]]:
        for event in events:
            event_type, start_event, start_count = type(event), event, self._value_count
            if event_type is yaml.ScalarEvent:
                value: Any = None if event.value in _NULLS and not event.style else event.value
                self._value_count += 1
                if self._is_typed and value and event.implicit[0] and not self._is_at_key():
                    value = _parse_plain_scalar(value)
            elif event_type is yaml.MappingStartEvent or event_type is yaml.SequenceStartEvent:
                self._start_collection(event)
                continue
            elif event_type is yaml.MappingEndEvent or event_type is yaml.SequenceEndEvent:
                start_event, value, start_count = self._open_collections.pop()
                if event_type is yaml.MappingEndEvent:
                    value = _build_mapping(value, start_event.start_mark.line + 1)
            elif event_type is yaml.AliasEvent:
                value = self._resolve_alias(event)
            else:
                continue
            if start_event.anchor and event_type is not yaml.AliasEvent:
                self._anchors[start_event.anchor] = value, self._value_count - start_count
            if self._open_collections:
                self._open_collections[-1][1].append(value)
            else:
                yield start_event.start_mark.line + 1, value

    def _is_at_key(self) -> bool:
        return (
            bool(self._open_collections)
            and type(self._open_collections[-1][0]) is yaml.MappingStartEvent
            and not len(self._open_collections[-1][1]) % 2
        )

    def _start_collection(self, event: Any) -> None:
        if len(self._open_collections) >= MAX_NESTING_DEPTH:
            raise DocumentSyntaxError(event.start_mark.line + 1, f"nested more than {MAX_NESTING_DEPTH} levels deep")
        self._open_collections.append((event, [], self._value_count))
        self._value_count += 1

    def _resolve_alias(self, event: Any) -> Any:
        line = event.start_mark.line + 1
        if event.anchor not in self._anchors:
            raise DocumentSyntaxError(line, "an alias refers to an undefined anchor, or is recursive")
        value, size = self._anchors[event.anchor]
        self._value_count += size
        self._aliased_count += size
        if self._aliased_count > MAX_ALIASED_VALUES:
            raise DocumentSyntaxError(line, f"YAML aliases expand to more than {MAX_ALIASED_VALUES:,} values")
        return value


class _DeadlineStream(io.BytesIO):
    """Calls `check_time` on each read. The YAML parser reads a few kilobytes at a time."""

    def __init__(self, content: bytes, check_time: Callable[[], None]) -> None:
        super().__init__(content)
        self._check_time = check_time

    def read(self, size: int | None = -1) -> bytes:
        self._check_time()
        return super().read(size)


def _parse_json_documents(content: bytes, check_time: Callable[[], None]) -> list[tuple[int, Any]]:
    """Parse one JSON value, or a concatenated stream of values as jq writes it."""
    text, parsed, line, line_offset = content.decode(json.detect_encoding(content)), [], 1, 0
    offset, decoder = len(text) - len(text.lstrip()), json.JSONDecoder()
    while offset < len(text):
        check_time()
        line, line_offset = line + text.count("\n", line_offset, offset), offset
        value, offset = decoder.raw_decode(text, offset)
        parsed.append((line, value))
        offset = _WHITESPACE.match(text, offset).end()  # type: ignore[union-attr]
    return parsed


def parse_documents(
    content: bytes, check_time: Callable[[], None], *, is_typed: bool = False
) -> Iterable[tuple[int, Any]]:
    """Return (first line number, value) for each document. Errors never quote `content`, which may be a Secret."""
    try:
        # JSON is tried first, because YAML parsers reject some valid JSON, such as an escaped surrogate pair.
        return _parse_json_documents(content, check_time)
    except (ValueError, RecursionError):
        return _iter_yaml_documents(content, check_time, is_typed=is_typed)


def _iter_yaml_documents(
    content: bytes, check_time: Callable[[], None], *, is_typed: bool
) -> Iterator[tuple[int, Any]]:
    try:
        yield from _DocumentBuilder(is_typed=is_typed).iter_documents(
            yaml.parse(_DeadlineStream(content, check_time), _select_loader(content))
        )
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        nearby_lines = content.split(b"\n", line)[max(line - 2, 0) : line]
        if any(map(_TEMPLATE_MARKER.search, nearby_lines)):
            raise DocumentSyntaxError(line, UNRENDERED_TEMPLATE_MESSAGE) from None
        raise DocumentSyntaxError(line, f"not valid YAML: {error.problem}{format_syntax_hint(*nearby_lines)}") from None
    except yaml.reader.ReaderError as error:
        raise DocumentSyntaxError(
            content.count(b"\n", 0, error.position) + 1, f"not UTF-8 text: {error.reason}"
        ) from None
