"""Prints a task's progress lines. They go to stderr, because stdout may carry the JSON of a callback plugin."""

from __future__ import annotations

import textwrap

from ansible.utils.display import Display

from ..module_utils._report.result import Result


class ProgressWriter:
    def __init__(self, label: str) -> None:
        self._prefix = f"  [{label}] " if label else "  "
        self._has_written = False

    def write_line(self, line: str) -> None:
        """Print `line` and its continuation lines. They are not wrapped, so that a command in them can be copied."""
        Display().display(textwrap.indent(line, self._prefix), stderr=True, screen_only=False)
        self._has_written = True

    def write_result(self, result: Result, *, is_forced: bool) -> None:
        """Print the `explanation` of a failed wait, or the `msg` of a success if it follows progress or `is_forced`."""
        # A result without `summary` is an error outside the wait, which Ansible prints.
        if "summary" not in result:
            return
        success_lines = [result["msg"]] if self._has_written or is_forced else []
        for line in result.get("explanation") or success_lines:
            self.write_line(line)
