"""Runs subprocesses that are killed when the task exits, even on SIGKILL."""

from __future__ import annotations

import os
import selectors
import signal
import subprocess
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import IO

from .errors import ClientError

# A killed task runs no cleanup. This shell reads process group IDs from stdin, and kills the last line's at EOF.
_REAPER_COMMAND = ("/bin/sh", "-c", 'while read -r line; do groups=$line; done; [ -z "$groups" ] || kill -9 $groups')
_CHUNK_BYTES = 1 << 18
_MAX_STDERR_BYTES = 1 << 16


class CommandError(Exception):
    """A command exited with a nonzero code. The message is its stderr."""


def _write_stdin(pipe: IO[bytes], content: bytes) -> None:
    with suppress(OSError, ValueError), pipe:
        pipe.write(content)


def _iter_output(process: subprocess.Popen[bytes], read_timeout: float) -> Iterator[tuple[bool, bytes]]:
    """Yield (is_stdout, chunk) until stdout closes. A grandchild process may keep stderr open."""
    with selectors.DefaultSelector() as selector:
        selector.register(process.stdout or 0, selectors.EVENT_READ, True)
        selector.register(process.stderr or 0, selectors.EVENT_READ, False)
        has_exited = False
        while readable := selector.select(0 if has_exited else read_timeout):
            for key, _events in sorted(readable, key=lambda pair: pair[0].data):
                chunk = os.read(key.fd, _CHUNK_BYTES)
                if chunk:
                    yield key.data, chunk
                    continue
                selector.unregister(key.fileobj)
                if key.data:
                    process.wait()
                    has_exited = True
        if not has_exited:
            raise TimeoutError


def _kill_process_group(process: subprocess.Popen[bytes]) -> None:
    if process.returncode is None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)


class SubprocessManager:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._processes: set[subprocess.Popen[bytes]] = set()
        self._reaper: subprocess.Popen[bytes] | None = None
        self._is_closed = False

    def stream_output(
        self,
        argv: Sequence[str],
        read_timeout: float,
        env: Mapping[str, str] | None = None,
        stdin: bytes | None = None,
        on_start: Callable[[Callable[[], None]], None] | None = None,
        on_stderr: Callable[[bytes], None] | None = None,
        inherited_descriptors: Sequence[int] = (),
    ) -> Iterator[bytes]:
        """Yield a command's stdout. Raises OSError, CommandError, or TimeoutError if idle for `read_timeout`.

        `on_start` receives a function that kills the command. `on_stderr` receives the stderr accumulated so far.
        """
        process = self._start_process(argv, env, inherited_descriptors, has_stdin=stdin is not None)
        stderr = b""
        try:
            if on_start:
                on_start(lambda: _kill_process_group(process))
            if stdin is not None:
                pipe, process.stdin = process.stdin, None
                threading.Thread(target=_write_stdin, args=(pipe, stdin), daemon=True).start()
            for is_stdout, chunk in _iter_output(process, read_timeout):
                if is_stdout:
                    yield chunk
                    continue
                stderr = (stderr + chunk)[-_MAX_STDERR_BYTES:]
                if on_stderr:
                    on_stderr(stderr)
            if process.returncode:
                raise CommandError(stderr.decode(errors="replace").strip() or f"exit code {process.returncode}")
        finally:
            with process, self._lock:
                self._terminate_process(process)

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
            for process in list(self._processes):
                self._terminate_process(process)
            if self._reaper:
                self._reaper.communicate()

    def _start_process(
        self,
        argv: Sequence[str],
        env: Mapping[str, str] | None,
        inherited_descriptors: Sequence[int],
        *,
        has_stdin: bool,
    ) -> subprocess.Popen[bytes]:
        with self._lock:
            if self._is_closed:
                raise ClientError("the task has ended")
            if not self._reaper:
                devnull = subprocess.DEVNULL
                self._reaper = subprocess.Popen(
                    _REAPER_COMMAND,
                    bufsize=0,
                    stdin=subprocess.PIPE,
                    stdout=devnull,
                    stderr=devnull,
                    start_new_session=True,
                )
            # A new session detaches the command from the terminal, and lets killpg reach a wrapper's children.
            process = subprocess.Popen(
                argv,
                stdin=subprocess.PIPE if has_stdin else subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                env=env,
                pass_fds=inherited_descriptors,
                start_new_session=True,
            )
            self._processes.add(process)
            self._update_reaper()
            return process

    def _terminate_process(self, process: subprocess.Popen[bytes]) -> None:
        if process not in self._processes:
            return
        _kill_process_group(process)
        self._processes.remove(process)
        self._update_reaper()

    def _update_reaper(self) -> None:
        if self._reaper and self._reaper.stdin:
            self._reaper.stdin.write(" ".join(f"-{process.pid}" for process in self._processes).encode() + b"\n")
