"""Paths for data that must never reach a disk."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from ..._common.threads import start_daemon_thread


def create_memfd(content: bytes) -> int | None:
    """Return the descriptor of a file in memory, or None if this Python or this kernel has no memfd_create."""
    try:
        descriptor = os.memfd_create("kubeready")
    except (AttributeError, OSError):
        return None
    os.pwrite(descriptor, content, 0)
    return descriptor


def _create_pipe(content: bytes) -> int:
    read_descriptor, write_descriptor = os.pipe()

    def write_content() -> None:
        with suppress(BrokenPipeError), open(write_descriptor, "wb") as pipe:
            pipe.write(content)

    # `content` may be larger than the pipe's buffer.
    start_daemon_thread(write_content)
    return read_descriptor


@contextmanager
def open_memory_file(content: bytes) -> Iterator[str]:
    """Yield a path from which this process can read `content` once."""
    descriptor = create_memfd(content)
    if descriptor is None:
        descriptor = _create_pipe(content)
    try:
        yield f"/dev/fd/{descriptor}"
    finally:
        os.close(descriptor)
