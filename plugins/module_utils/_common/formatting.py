"""Formatting of text for messages."""

from __future__ import annotations

from collections.abc import Iterable

_MAX_TEXT_LENGTH = 500


def format_count(count: int, noun: str) -> str:
    return f"{count} {noun}" if count == 1 else f"{count} {noun}s"


def format_truncated_list(items: Iterable[str], *, max_items: int = 3, separator: str = ", ") -> str:
    """Join the first `max_items` of `items`, and state how many were omitted."""
    all_items = list(items)
    omitted_count = len(all_items) - max_items
    return separator.join(all_items[:max_items]) + (f" (and {omitted_count} more)" if omitted_count > 0 else "")


def sanitize_text(text: str, *, max_length: int = _MAX_TEXT_LENGTH) -> str:
    """Return `text` as one line with control characters escaped, so that it is safe to print in a terminal."""
    line = " ".join(text[: max_length * 4].split())
    if not line.isprintable():
        line = "".join(character if character.isprintable() else ascii(character)[1:-1] for character in line)
    return line if len(line) <= max_length else f"{line[: max_length - 3]}..."


def format_duration(seconds: float) -> str:
    """Return a duration such as 0.04s, 1.5s or 1h30m."""
    if seconds < 9.95:
        return f"{round(seconds, 2 if seconds < 0.1 else 1):g}s"
    total_minutes, remaining_seconds = divmod(round(seconds), 60)
    parts = zip((*divmod(total_minutes, 60), remaining_seconds), "hms")
    return "".join(f"{amount}{unit}" for amount, unit in parts if amount)
