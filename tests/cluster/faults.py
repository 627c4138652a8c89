"""Responses that the proxy can send instead of forwarding a request.

`Proxy.fault` is a function of a `RecordedRequest`. It returns None to forward the request, or a responder from this
module: a function of the HTTP request handler.
"""

import json
import time


def build_response(status, body, headers=None):
    """Return a responder that sends `body`: as plain text if it is a string, otherwise as JSON."""

    def send_response(handler):
        content = body.encode() if isinstance(body, str) else json.dumps(body).encode() + b"\n"
        handler.send_response(status)
        content_type = "text/plain" if isinstance(body, str) else "application/json"
        for name, value in {"Content-Type": content_type, "Content-Length": len(content), **(headers or {})}.items():
            handler.send_header(name, value)
        handler.end_headers()
        handler.wfile.write(content)

    return send_response


def _build_failure_status(code, reason, message):
    return {
        "kind": "Status",
        "apiVersion": "v1",
        "status": "Failure",
        "code": code,
        "reason": reason,
        "message": message,
    }


def build_rejection(code, reason, message="injected", headers=None):
    """Return a responder that sends a Status object with the HTTP status `code`."""
    return build_response(code, _build_failure_status(code, reason, message), headers)


def build_delay(request_delay=0, response_delay=0):
    """Return a responder that forwards the request, and delays each direction by that many seconds."""

    def forward_with_delay(handler):
        time.sleep(request_delay)
        handler.forward_request(response_delay)

    return forward_with_delay


reject_as_unreachable = build_rejection(
    503, "ServiceUnavailable", "error trying to reach service: dial tcp: i/o timeout"
)
send_expired_event = build_response(
    200, {"type": "ERROR", "object": _build_failure_status(410, "Expired", "too old resource version")}
)


def freeze_request(handler):
    """Keep the connection open, and send nothing, until the proxy is closed."""
    handler.server.proxy.closed.wait()
    handler.close_connection = True


def drop_connection(handler):
    """Close the connection without a response."""
    handler.close_connection = True


def truncate_response(handler):
    """Forward the request, and close the connection halfway through the first chunk of the response body."""
    handler.recorded_request.is_truncated = True
    handler.forward_request()
