"""Proxy selection from options and environment variables."""

import pytest
from ansible_collections.kubeready.core.plugins.module_utils._client.config.http_proxy import select_proxy


@pytest.mark.parametrize(
    ("server", "configured", "no_proxy", "expected_proxy"),
    [
        ("https://api.example.org", "", None, "http://from-env:1"),
        ("https://127.0.0.1:6443", "", None, ""),
        ("https://10.1.2.3:6443", "", None, ""),
        ("https://api.corp.test", "", None, ""),
        ("https://notcorp.test", "", None, "http://from-env:1"),
        ("https://api.corp.test", "http://configured:1", None, "http://configured:1"),
        ("https://api.example.org:6443", "http://configured:1", "example.org:6443", ""),
    ],
)
def test_select_proxy_follows_kubectl_rules(monkeypatch, server, configured, no_proxy, expected_proxy):
    monkeypatch.setenv("HTTPS_PROXY", "from-env:1")
    monkeypatch.setenv("NO_PROXY", "10.0.0.0/8, .corp.test")
    assert select_proxy(server, configured, no_proxy) == expected_proxy
