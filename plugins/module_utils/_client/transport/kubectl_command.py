"""Runs the user's kubectl command, and converts its stderr to HTTP statuses and errors."""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Generator, Sequence
from typing import Any

from ..config.settings import describe_unreadable_file
from ..errors import ClientError, ConfigError, FatalError, ReadTimeoutError, build_status_error
from ..request import RequestAttempt
from ..subprocesses import CommandError, SubprocessManager

# Kubernetes distributions install kubectl in these directories, which sudo's PATH may omit.
_FALLBACK_DIRECTORIES = ("/usr/local/bin", "/opt/bin", "/snap/bin")
_RESPONSE_HEADERS_PATTERN = re.compile(
    rb'(?:Response Status: |"Response" status=")(\d{3})(?:.*?\sDate: ([^\n]+GMT))?', re.DOTALL
)
_LOG_LINE_PATTERN = re.compile(
    r"^[IWEF]\d{4} (?:[^\n]*\[\{\n.*?^\}\])?[^\n]*\n?|^(?:\t| >|Warning: |[0-9a-f]{8}  )[^\n]*\n?",
    re.MULTILINE | re.DOTALL,
)
_SERVER_ERROR_PATTERN = re.compile(r"Error from server(?: \(\w+\))?: (.*)", re.DOTALL)
_PERMISSION_DENIED_PATTERN = re.compile(r"open (.+): permission denied")


def parse_kubectl_error(stderr: str, status: int = 0) -> ClientError:
    """Convert kubectl's stderr to an error. `status` is the HTTP status of the last response, or 0."""
    message = _LOG_LINE_PATTERN.sub("", stderr).strip() or "it failed with no error message"
    server_error = _SERVER_ERROR_PATTERN.search(message)
    # After a 404 for an object, kubectl also reads its namespace, so `status` may be that of the namespace.
    status = 404 if message.startswith("Error from server (NotFound)") else status
    if status >= 300:
        return build_status_error(status, server_error[1] if server_error else message)
    permission_error = _PERMISSION_DENIED_PATTERN.search(message)
    if permission_error:
        return FatalError(describe_unreadable_file(permission_error[1]))
    if "Insufficient permissions to access MicroK8s" in message:
        return FatalError("this user may not use MicroK8s; try become: true")
    # kubectl prompted for a user name, and has no terminal.
    if message == "error: EOF":
        return ConfigError("kubectl has no credentials, so none were sent: give a kubeconfig or client_cert")
    if message.startswith(("error: unknown ", "Error: unknown ")):
        return FatalError(f"kubectl: {message}")
    return ClientError(f"kubectl: {message}")


def record_logged_headers(attempt: RequestAttempt, stderr: bytes) -> None:
    """Record the status and the Date header that kubectl has logged to `stderr` at -v=8."""
    responses = _RESPONSE_HEADERS_PATTERN.findall(stderr)
    if not responses:
        return
    # kubectl follows a redirect, but a backend's response is the first one. Otherwise use the last: kubectl retries.
    status, date = responses[0 if attempt.request.is_proxied else -1]
    attempt.record_headers(int(status), date.decode(errors="replace"))
    if attempt.request.is_proxied and 300 <= attempt.status < 400:
        raise build_status_error(attempt.status, "a redirect")


def _find_executable(name: str) -> str:
    directories = list(dict.fromkeys([*os.get_exec_path(), *_FALLBACK_DIRECTORIES]))
    executable = name if os.sep in name else shutil.which(name, path=os.pathsep.join(directories))
    if not executable:
        raise ConfigError(f"the kubectl command {name} does not exist in any of {', '.join(directories)}")
    return executable


class KubectlCommand:
    def __init__(self, argv: Sequence[str], subprocesses: SubprocessManager) -> None:
        self.program = _find_executable(argv[0])
        self._argv = [self.program, *argv[1:]]
        self._subprocesses = subprocesses

    def stream_output(
        self, arguments: Sequence[str], read_timeout: float, attempt: RequestAttempt | None = None, **options: Any
    ) -> Generator[bytes, None, None]:
        """Yield stdout, or raise ClientError. Cancelling `attempt` kills kubectl.

        `options` are those of SubprocessManager.stream_output.
        """
        on_start = attempt.set_interrupt if attempt else None
        try:
            yield from self._subprocesses.stream_output(
                [*self._argv, *arguments], read_timeout, **{"on_start": on_start, **options}
            )
        except TimeoutError:
            raise ReadTimeoutError(f"kubectl got no response (timed out after {read_timeout:g}s)") from None
        except CommandError as error:
            raise parse_kubectl_error(str(error), attempt.status if attempt else 0) from None
        except FileNotFoundError:
            raise ConfigError(f"the kubectl command {self.program} does not exist") from None
        except OSError as error:
            raise ConfigError(f"the kubectl command {self.program} cannot be run: {error.strerror}") from None
