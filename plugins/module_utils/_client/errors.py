"""The errors of the API client. The `reason` of each class appears in a task's result."""

from __future__ import annotations


class ClientError(Exception):
    """An error that a retry may resolve. The message never contains a credential."""

    reason = "Unreachable"

    def __init__(self, message: str, status: int = 0, detail: str = "", retry_after: float = 0) -> None:
        super().__init__(message)
        # The HTTP status code and the server's message, if there was a response.
        self.status = status
        self.detail = detail
        self.retry_after = retry_after


class FatalError(ClientError):
    """An error that no retry can resolve."""

    reason = "Refused"


class UnsafeRedirectError(FatalError):
    """A proxied request was not sent, because the transport would follow a redirect with its credentials."""


class ConfigError(ClientError):
    reason = "NoConfiguration"


class TlsError(ClientError):
    """The client or the server rejected the other's certificate."""


class ReadTimeoutError(ClientError):
    """No data arrived within the read timeout."""


class StalledWatchError(ReadTimeoutError):
    """A watch got no response while later requests did. It does not count toward the fallback to polling."""


class UnauthorizedError(ClientError):
    reason = "Unauthorized"


class ForbiddenError(ClientError):
    reason = "Forbidden"


class NotFoundError(ClientError):
    reason = "NotFound"


class NoSuchKindError(ClientError):
    reason = "NoSuchKind"


class MethodNotAllowedError(FatalError):
    """The kind does not support the verb."""


class ConflictError(ClientError):
    """HTTP 409: the object already exists, or has changed."""

    reason = "Conflict"


class ExpiredError(ClientError):
    """A resource version or a continue token is too old."""

    reason = "Outdated"


class ServerError(ClientError):
    reason = "ServerError"


class TooManyRequestsError(ServerError):
    """HTTP 429: the server is reachable, and is throttling requests."""


class ResponseTooLargeError(ServerError):
    """The response body exceeds Request.max_bytes."""


_ERROR_TYPE_BY_STATUS: dict[int, type[ClientError]] = {
    400: FatalError,
    401: UnauthorizedError,
    403: ForbiddenError,
    404: NotFoundError,
    405: MethodNotAllowedError,
    409: ConflictError,
    410: ExpiredError,
    422: FatalError,
    429: TooManyRequestsError,
}


def build_status_error(status: int, detail: str, retry_after: float = 0) -> ClientError:
    description = "Unauthorized: it does not accept the credentials" if status == 401 else detail.strip()
    return _ERROR_TYPE_BY_STATUS.get(status, ServerError)(
        f"the server answered {status}: {description}", status, detail, retry_after
    )


def build_anonymous_error(status: int, detail: str) -> ClientError:
    message = f"the server answered {status}, and no credentials were sent: give a kubeconfig, api_key or client_cert"
    return _ERROR_TYPE_BY_STATUS[status](message, status, detail)
