"""Compiles modules on a second core while the agent imports others. Compiling is half of a cold start."""

from __future__ import annotations

import marshal
import os
import socket
from collections.abc import Callable, Iterable
from contextlib import suppress
from types import CodeType

_MAX_MESSAGE_BYTES = 1 << 20


class ParallelCompiler:
    """Forks a process that compiles `names` in order, and exits when it is done or stopped. Raises OSError."""

    def __init__(self, names: Iterable[str], compile_module: Callable[[str], CodeType]) -> None:
        self._reader, writer = socket.socketpair(type=socket.SOCK_SEQPACKET)
        with writer:
            if os.fork():
                return
            try:
                # Ansible waits for every process that holds the command's output.
                os.closerange(0, 3)
                self._reader.close()
                for name in names:
                    writer.send(marshal.dumps((name, compile_module(name))))
            finally:
                # After any error, the agent compiles the remaining modules itself.
                os._exit(0)

    def receive_code_objects(self) -> dict[str, CodeType]:
        """Return what has been compiled since the last call, without blocking."""
        code_objects = {}
        with suppress(OSError):
            while message := self._reader.recv(_MAX_MESSAGE_BYTES, socket.MSG_DONTWAIT):
                name, code = marshal.loads(message)  # noqa: S302
                code_objects[name] = code
        return code_objects

    def stop(self) -> None:
        with suppress(OSError):
            self._reader.shutdown(socket.SHUT_RD)
