"""Matching of a user's regular expression. Python cannot interrupt a match, so it runs in a killable subprocess."""

from __future__ import annotations

import json
import os
import sys
import threading
from collections.abc import Generator
from contextlib import closing, suppress
from typing import Any

from ..subprocesses import CommandError, SubprocessManager

NO_MATCH = "does not match"

_MATCH_TIMEOUT_SECONDS = 5
_MAX_PROCESSES = 4
_METACHARACTERS = frozenset(r".^$*+?{}[]\|()")
# Writes one byte when it has started. For each request, a JSON line and then the content, it writes 1 or 0.
_SEARCH_SCRIPT = """import json, os, re, signal, sys
requests = open(int(sys.argv[1]), "rb")
os.write(1, b".")
for header in requests:
    pattern, size = json.loads(header)
    text = requests.read(size).decode(errors="replace")
    signal.alarm(60)
    os.write(1, b"1" if re.search(pattern, text, re.MULTILINE) else b"0")
    signal.alarm(0)"""

# The value sent is (pattern, content), and the value yielded is whether they match.
_SearchProcess = Generator[bool, tuple[str, bytes], None]


def _run_search_process(subprocesses: SubprocessManager) -> _SearchProcess:
    """Start a process on the first `next`, and kill it when the generator ends.

    Raises CommandError or OSError, which includes TimeoutError.
    """
    read_descriptor, write_descriptor = os.pipe()
    command = [sys.executable, "-I", "-S", "-c", _SEARCH_SCRIPT, str(read_descriptor)]
    output: Any = subprocesses.stream_output(
        command, read_timeout=_MATCH_TIMEOUT_SECONDS, inherited_descriptors=[read_descriptor]
    )
    with open(write_descriptor, "wb") as requests, closing(output):
        try:
            response = next(output, b"")
        finally:
            os.close(read_descriptor)
        while response:
            pattern, content = yield response == b"1"
            requests.write(json.dumps([pattern, len(content)]).encode() + b"\n")
            requests.write(content)
            requests.flush()
            del content
            response = next(output, b"")
    raise CommandError("the search process has exited")


class RegexMatcher:
    """Starts up to _MAX_PROCESSES search processes on demand, and reuses them. Thread-safe."""

    def __init__(self, subprocesses: SubprocessManager) -> None:
        self._subprocesses = subprocesses
        self._slots = threading.Semaphore(_MAX_PROCESSES)
        self._idle_processes: list[_SearchProcess] = []
        self._is_closed = False

    def describe_mismatch(self, pattern: str, content: bytes) -> str:
        """Return "" if `content` matches `pattern`, otherwise a verb phrase that quotes neither of them."""
        if _METACHARACTERS.isdisjoint(pattern):
            return "" if pattern.encode() in content else NO_MATCH
        with self._slots:
            try:
                process = self._take_process()
                is_match = process.send((pattern, content))
            except (OSError, CommandError):
                return f"could not be matched in {_MATCH_TIMEOUT_SECONDS}s; simplify the regular expression"
            self._idle_processes.append(process)
        if self._is_closed:
            self.close()
        return "" if is_match else NO_MATCH

    def close(self) -> None:
        """Kill the idle processes. A busy one is killed after its match, or by SubprocessManager.close."""
        self._is_closed = True
        with suppress(IndexError):
            while True:
                self._idle_processes.pop().close()

    def _take_process(self) -> _SearchProcess:
        with suppress(IndexError):
            return self._idle_processes.pop()
        process = _run_search_process(self._subprocesses)
        next(process)
        return process
