"""Conversion of kubectl's stderr to client errors."""

import pytest
from ansible_collections.kubeready.core.plugins.module_utils._client.transport.kubectl_command import (
    parse_kubectl_error,
)

DEBUG_LOG = 'I0102 10:00:00 round_trippers.go:527] "Request" headers=<\n\tAuthorization: Bearer <masked>\n >\n'


@pytest.mark.parametrize(
    ("stderr", "status", "reason", "message"),
    [
        (f"{DEBUG_LOG}Error from server (Forbidden): no", 403, "Forbidden", "the server answered 403: no"),
        (
            "error: You must be logged in to the server (Unauthorized)",
            401,
            "Unauthorized",
            "not accept the credentials",
        ),
        ("error: unknown flag: --raw", 0, "Refused", "kubectl: error: unknown flag: --raw"),
        (f"{DEBUG_LOG}The connection was refused", 0, "Unreachable", "kubectl: The connection was refused"),
        ("Insufficient permissions to access MicroK8s.\nYou can try", 0, "Refused", "try become: true"),
    ],
)
def test_parse_kubectl_error_returns_reason_and_message(stderr, status, reason, message):
    error = parse_kubectl_error(stderr, status)
    assert error.reason == reason
    assert str(error).endswith(message)
