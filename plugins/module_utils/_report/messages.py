"""The sentences of a result or a progress line, built from an Overview."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from .._common.formatting import format_count, format_truncated_list, sanitize_text
from .overview import Cause, Overview, ReadyEntry, UnreadyEntry

_MAX_BLOCKERS = 8


class Blocker(NamedTuple):
    """One line of a failure message, for the objects that are unready for the same reason."""

    message: str
    cause_lines: tuple[str, ...] = ()


def format_cause_lines(causes: Iterable[Cause]) -> list[str]:
    """Return each cause as one line, followed by its indented details."""
    lines = []
    for cause in causes:
        lines += [sanitize_text(cause.message), *(f"  {sanitize_text(detail)}" for detail in cause.details)]
    return lines


def _describe_entry(entry: ReadyEntry) -> str:
    return sanitize_text(f"{entry.key}: {entry.status.message}" if entry.key.name else entry.status.message)


def list_notes(overview: Overview) -> list[str]:
    """Return what a success must disclose: surprising statuses, and checks that were skipped."""
    ready_objects = overview.ready_objects
    # The message of a single object is already the main sentence.
    surprising = [_describe_entry(entry) for entry in ready_objects if entry.status.has_note and len(ready_objects) > 1]
    notes = [format_truncated_list(surprising, separator="; ")] if surprising else []
    notes += [_describe_entry(entry) for entry in overview.ready_subjects if entry.status.has_note]
    for description, keys in overview.skipped_checks.items():
        objects = f" ({format_truncated_list(map(str, keys), max_items=1)})" if keys else ""
        notes.append(sanitize_text(f"not checked: no permission to {description}{objects}"))
    return notes


def describe_success(overview: Overview) -> str:
    """Return one sentence that says what was found ready."""
    subjects = (entry for entry in overview.ready_subjects if entry.status.message and not entry.status.has_note)
    ready_objects, parts = overview.ready_objects, list(dict.fromkeys(map(_describe_entry, subjects)))
    kinds = {entry.key.kind for entry in ready_objects}
    if len(ready_objects) == 1 or (parts and kinds <= {"Component"}):
        parts += map(_describe_entry, ready_objects)
    elif ready_objects:
        parts.append(format_count(len(ready_objects), f"{kinds.pop()} object" if len(kinds) == 1 else "object"))
    elif overview.absent:
        parts.append(f"there is no {sanitize_text(format_truncated_list(overview.absent, separator=', no '))}")
    return f"{'; '.join(parts) or 'no matching objects'}."


def append_notes(message: str, notes: list[str]) -> str:
    return f"{message} Note: {'; '.join(notes)}." if notes else message


def list_blockers(entries: Iterable[UnreadyEntry]) -> list[Blocker]:
    """Return what blocks the wait, in the order of `entries`."""
    groups: dict[tuple[str, tuple[Cause, ...]], list[UnreadyEntry]] = {}
    for entry in entries:
        # Workloads with equal replica counts can have different causes. Pods and nodes are grouped by message alone.
        is_grouped_by_message = entry.hints is not None and entry.key.kind in ("Pod", "Node")
        group_key = entry.status.format_with_reason(), () if is_grouped_by_message else tuple(entry.causes)
        groups.setdefault(group_key, []).append(entry)
    blockers = []
    for first, *others in list(groups.values())[:_MAX_BLOCKERS]:
        title = first.title
        if others:
            title += f" and {others[0].title}" if len(others) == 1 else f" and {len(others)} more"
        message = f"{sanitize_text(title)}: {sanitize_text(first.status.format_with_reason())}"
        blockers.append(Blocker(message, tuple(format_cause_lines(first.causes))))
    omitted_count = sum(map(len, list(groups.values())[_MAX_BLOCKERS:]))
    return [*blockers, Blocker(f"and {omitted_count} more")] if omitted_count else blockers


def format_single_line(headline: str, blockers: list[Blocker]) -> str:
    parts = [f"{message} [{'; '.join(map(str.strip, causes))}]" if causes else message for message, causes in blockers]
    return f"{headline} {'; '.join(parts)}".rstrip()


def format_indented_lines(headline: str, blockers: list[Blocker]) -> list[str]:
    lines = [headline]
    for blocker in blockers:
        lines += [f"  {blocker.message}", *(f"    {line}" for line in blocker.cause_lines)]
    return lines
