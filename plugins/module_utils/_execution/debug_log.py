"""Forwards the records of LOGGER to the output of a task that runs at -vvvv."""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from .._common.formatting import sanitize_text
from .._common.log import LOGGER
from .._options.builders.connection import mask_credentials
from .request import WaitRequest


class _ForwardingHandler(logging.Handler):
    def __init__(self, request: WaitRequest, write_line: Callable[[str], None]) -> None:
        super().__init__()
        self._connection_options = request.options.connection
        self._write_line: Callable[[str], None] | None = write_line

    def emit(self, record: logging.LogRecord) -> None:
        if self._write_line:
            # Mask first: truncation could leave a part of a credential, which would no longer match.
            message = mask_credentials(record.getMessage(), self._connection_options)
            self._write_line(sanitize_text(f"kubeready: {message}"))

    def close(self) -> None:
        # Wait for any emit(): a daemon thread that is still writing at exit would hold Ansible's queue lock forever.
        self.acquire()
        self._write_line = None
        self.release()
        super().close()


@contextmanager
def forward_debug_log(request: WaitRequest, write_line: Callable[[str], None]) -> Iterator[None]:
    """Pass each record to `write_line`, on the thread that logs it, if `request.has_debug_log`."""
    if not request.has_debug_log:
        yield
        return
    handler, previous_level = _ForwardingHandler(request, write_line), LOGGER.level
    LOGGER.addHandler(handler)
    LOGGER.setLevel(logging.DEBUG)
    try:
        yield
    finally:
        LOGGER.setLevel(previous_level)
        LOGGER.removeHandler(handler)
        handler.close()
