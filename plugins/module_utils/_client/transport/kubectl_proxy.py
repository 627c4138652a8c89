"""Sends a request to a backend through `kubectl proxy`, which returns a redirect instead of following it.

`kubectl get --raw` follows redirects, and adds its credentials to each request. The API server rewrites a Location
header only if it names the backend, so a pod could direct those credentials to any host.
"""

from __future__ import annotations

import os
import socket
import tempfile
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack, closing, suppress

from ..errors import ClientError, FatalError
from ..request import RequestAttempt
from .http_messages import EXCHANGE_ERRORS, iter_body, read_status_error, translate_error, write_request
from .sockets import SocketStream

# Starts kubectl. The parameters are those of KubectlCommand.stream_output, without the global flags.
KubectlRunner = Callable[..., Generator[bytes, None, None]]

# Explicit values override a kuberc. By default, kubectl rejects a pod's path that contains /exec or /attach.
_PROXY_ARGUMENTS = ("proxy", "--port=8001", "--api-prefix=/", "--reject-paths=^$")
_LISTEN_FAILURE = "listen unix"
# kubectl logs this before it answers 500 for a request that it could not forward.
_FORWARDING_FAILURE = b"Error while proxying request"


class ProxyUnavailableError(Exception):
    """The kubectl command cannot serve a socket to this process. No request was sent."""


def _start_proxy(
    run_kubectl: KubectlRunner, attempt: RequestAttempt, timeout: float, exit_stack: ExitStack
) -> tuple[SocketStream, Callable[[], bytes]]:
    """Return the only connection to a new proxy, and a function that stops the proxy and returns its stderr.

    The socket is in a private directory, which is removed once this process has connected. kubectl addresses that
    directory by an inherited file descriptor. Behind `docker exec`, `ssh` or `sudo` it therefore exits at once,
    instead of leaving an authenticated proxy that this process can neither reach nor stop.
    """
    stderr_versions, kill_functions = [b""], []

    def record_start(kill_process: Callable[[], None]) -> None:
        kill_functions.append(kill_process)
        attempt.set_interrupt(kill_process)

    def stop_proxy() -> bytes:
        kill_functions[0]()
        with suppress(ClientError):
            b"".join(output)
        return stderr_versions[-1]

    try:
        with tempfile.TemporaryDirectory(prefix="kubeready-") as directory, ExitStack() as directory_stack:
            descriptor = os.open(directory, os.O_RDONLY)
            directory_stack.callback(os.close, descriptor)
            socket_path = f"/proc/self/fd/{descriptor}/socket"
            output = run_kubectl(
                [*_PROXY_ARGUMENTS, f"--unix-socket={socket_path}"],
                timeout,
                inherited_descriptors=(descriptor,),
                on_start=record_start,
                on_stderr=stderr_versions.append,
            )
            exit_stack.enter_context(closing(output))
            # kubectl prints this path when it is listening. A wrapper may print other text first.
            stdout = b""
            while socket_path.encode() not in stdout and (chunk := next(output, b"")):
                stdout += chunk
            proxy_socket = exit_stack.enter_context(socket.socket(socket.AF_UNIX))
            proxy_socket.settimeout(timeout)
            proxy_socket.connect(socket_path)
    except (OSError, ClientError) as error:
        if attempt.is_cancelled:
            raise ClientError("the request was cancelled") from None
        if isinstance(error, (OSError, FatalError)) or _LISTEN_FAILURE in str(error):
            raise ProxyUnavailableError from None
        raise
    return SocketStream(proxy_socket), stop_proxy


def send_through_proxy(
    run_kubectl: KubectlRunner, attempt: RequestAttempt, path: str, timeout: float
) -> Iterator[bytes]:
    """Yield the body of a successful response. Raises ClientError or ProxyUnavailableError."""
    with ExitStack() as exit_stack:
        stream, stop_proxy = _start_proxy(run_kubectl, attempt, timeout, exit_stack)
        try:
            headers = [("Host", "localhost"), ("Accept", attempt.request.accept)]
            response = write_request(stream, "GET", path, headers).getresponse()
            status_error = read_status_error(response) if response.status >= 300 else None
            if status_error and response.status == 500 and _FORWARDING_FAILURE in stop_proxy():
                raise ClientError(f"kubectl: {status_error.detail.strip()}")
            attempt.record_headers(response.status, "")
            if status_error:
                raise status_error
            yield from iter_body(response, is_streamed=True)
        except EXCHANGE_ERRORS as error:
            raise translate_error(error, "the API server through kubectl proxy", timeout) from None
