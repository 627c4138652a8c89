"""The remote agent: runs a wait on a target, and serves its messages on a Unix socket.

Ansible returns a command's output only when the command exits. The wait therefore runs in a detached process, and
short commands (poll_client.py) fetch its messages. The process exits when its result is fetched, when no poll client
connects within `idle_timeout`, or when one hangs up and the controller does not reconnect.
"""

from __future__ import annotations

import errno
import json
import os
import select
import socket
import struct
import sys
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from ..target import Message, run_serialized_request
from .poll_client import MESSAGES_MARKER, STOP_TIMEOUT, poll_agent

_FIRST_POLL_SECONDS = 2.0
# struct ucred: pid, uid and gid.
_PEER_CREDENTIALS = struct.Struct("3i")


class _MessageQueue:
    """A queue whose `descriptor` is readable after put(). put() never blocks, and any thread may call it."""

    def __init__(self) -> None:
        self._messages: deque[Message] = deque()
        self._wakeup_reader, self._wakeup_writer = socket.socketpair()

    @property
    def descriptor(self) -> int:
        return self._wakeup_reader.fileno()

    def put(self, *messages: Message) -> None:
        self._messages.extend(messages)
        # If the socket buffer is full, the reader is already readable.
        with suppress(BlockingIOError):
            self._wakeup_writer.send(b".", socket.MSG_DONTWAIT)

    def drain_messages(self) -> list[Message]:
        with suppress(BlockingIOError):
            self._wakeup_reader.recv(1 << 16, socket.MSG_DONTWAIT)
        return [self._messages.popleft() for _index in range(len(self._messages))]


def _is_same_user(peer: socket.socket) -> bool:
    """An abstract socket leaves no file behind, but it has no file permissions either: any user can connect."""
    credentials = peer.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, _PEER_CREDENTIALS.size)
    _pid, uid, _gid = _PEER_CREDENTIALS.unpack(credentials)
    return bool(uid == os.geteuid())


def _handle_poll(peer: socket.socket, message_queue: _MessageQueue, unacknowledged: list[Message]) -> bool:
    """Send the messages to the poll client `peer`, and return whether the agent should keep running.

    Raises ConnectionError if `peer` hangs up. The messages then remain in `unacknowledged`, for the next poll client.
    """
    timeout = float(peer.makefile("rb").readline() or 0)
    if timeout == STOP_TIMEOUT:
        return False
    descriptors = [peer.fileno(), message_queue.descriptor]
    # The poll client sends nothing more before the response, so a readable `peer` has hung up.
    if peer.fileno() in select.select(descriptors, [], [], 0 if unacknowledged else timeout)[0]:
        raise ConnectionResetError
    unacknowledged += message_queue.drain_messages()
    peer.sendall(json.dumps(unacknowledged).encode() + b"\n")
    if not peer.recv(16):
        raise ConnectionResetError
    has_result = any("result" in message for message in unacknowledged)
    unacknowledged.clear()
    return not has_result


def _serve_polls(
    listener: socket.socket, message_queue: _MessageQueue, *, idle_timeout: float, can_reconnect: bool
) -> None:
    unacknowledged: list[Message] = []
    try:
        deadline = time.monotonic() + idle_timeout
        while select.select([listener], [], [], max(deadline - time.monotonic(), 0))[0]:
            with listener.accept()[0] as peer:
                if not _is_same_user(peer):
                    continue
                try:
                    is_running = _handle_poll(peer, message_queue, unacknowledged)
                except ConnectionError:
                    is_running = can_reconnect
            if not is_running:
                break
            deadline = time.monotonic() + idle_timeout
    finally:
        # SubprocessManager has a reaper process that kills any remaining subprocesses.
        os._exit(0)


def _detach_process() -> None:
    """Ansible treats a command as finished only when no process holds its terminal or its pipes."""
    os.setsid()
    null_descriptor = os.open(os.devnull, os.O_RDWR)
    for descriptor in (0, 1, 2):
        os.dup2(null_descriptor, descriptor)


def _fork_agent(socket_name: str) -> socket.socket | None:
    """Return the listener in the agent's process, and None in this one. Raises OSError if the agent cannot run."""
    if sys.platform != "linux":
        raise OSError("only Linux has abstract sockets")
    if os.getpid() == 1:
        raise OSError("the command is PID 1, so its exit would kill the agent")
    listener = socket.socket(socket.AF_UNIX)
    try:
        listener.bind("\0" + socket_name)
    except OSError as error:
        # Ansible has repeated the launch command after a dropped connection, and the first agent is still running.
        if error.errno != errno.EADDRINUSE:
            raise
    else:
        listener.listen()
        if not os.fork():
            return listener
    listener.close()
    return None


def start_agent(
    serialized_request: str,
    socket_name: str,
    *,
    idle_timeout: float,
    can_reconnect: bool,
    start_time: float,
    export_bytecode: Callable[[], dict[str, Any] | None],
) -> None:
    """Fork the agent, and act as its first poll client.

    `idle_timeout` is how many seconds the controller may take to start the next poll client. `can_reconnect` is whether
    Ansible retries a command whose connection drops. `start_time` is the monotonic time at which this process started.
    """
    try:
        listener = _fork_agent(socket_name)
    except OSError as error:
        print(MESSAGES_MARKER + json.dumps([{"unavailable": str(error)}]))
        return
    if not listener:
        poll_agent(socket_name, timeout=_FIRST_POLL_SECONDS)
        os._exit(0)
    _detach_process()
    message_queue = _MessageQueue()
    server_thread = threading.Thread(
        target=lambda: _serve_polls(listener, message_queue, idle_timeout=idle_timeout, can_reconnect=can_reconnect),
        daemon=True,
    )
    server_thread.start()
    result = run_serialized_request(serialized_request, message_queue.put, start_time=start_time, has_progress=True)
    message_queue.put({"bytecode": export_bytecode()}, {"result": result})
    server_thread.join()
