"""Runs a serialized WaitRequest on a target, for the remote agent and for the plain module."""

from __future__ import annotations

import gc
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .._client.api_client import ApiClient
    from .request import WaitRequest

# A dict with one key: `progress`, `debug`, `result`, `bytecode` or `unavailable`.
Message = dict[str, Any]
MessageSender = Callable[[Message], None]


def _start_https_client(request: WaitRequest) -> ApiClient | None:
    """Connect on a thread, so that the TCP and TLS handshakes overlap with compiling the runner.

    Errors are ignored here, because run_wait encounters and reports them again.
    """
    from .._common.threads import start_thread
    from .._options.builders.connection import create_api_client
    from .._options.errors import OptionError

    with suppress(OptionError):
        client = create_api_client(request.options.connection)
        start_thread(client.connect)
        return client
    return None


def _run_request(
    serialized_request: str, start_time: float, send_message: MessageSender, *, has_progress: bool
) -> dict[str, Any]:
    # Imported here, so that the agent serves polls while these modules compile, and reports their errors.
    from .serialization import deserialize_request

    request = deserialize_request(serialized_request)
    with ExitStack() as stack:
        if request.has_debug_log:
            from .debug_log import forward_debug_log

            stack.enter_context(forward_debug_log(request, lambda line: send_message({"debug": line})))
        client = None if request.options.uses_kubectl else _start_https_client(request)
        from .runner import run_wait

        # The caller has disabled garbage collection for the imports.
        gc.enable()
        # On a busy host, compiling the sources takes a significant part of a short timeout.
        request = request._replace(elapsed=request.elapsed + time.monotonic() - start_time)
        write_progress = (lambda line: send_message({"progress": line})) if has_progress else None
        return run_wait(request, write_progress=write_progress, client=client)


def run_serialized_request(
    serialized_request: str, send_message: MessageSender, *, start_time: float, has_progress: bool
) -> dict[str, Any]:
    """Return a result for finalize_result. `start_time` is the monotonic time at which this process started."""
    try:
        return _run_request(serialized_request, start_time, send_message, has_progress=has_progress)
    except Exception as error:
        import traceback

        # The exception's own message is omitted, because it may contain a credential. From ansible-core 2.19 on,
        # `exception` is not shown by default, so the message names the innermost frame.
        frame = traceback.extract_tb(error.__traceback__)[-1]
        cause = f"{type(error).__name__} in {frame.name}, line {frame.lineno} of {frame.filename.rpartition('/')[2]}"
        return {
            "failed": True,
            "ready": False,
            "msg": f"The wait ended with an internal error ({cause}); please report this.",
            "exception": "".join(traceback.format_tb(error.__traceback__)),
        }
