import base64
import json

import pytest
from ansible_collections.kubeready.core.plugins.module_utils._client.config import credentials, kubeconfig
from ansible_collections.kubeready.core.plugins.module_utils._client.config.settings import ConnectionSettings
from ansible_collections.kubeready.core.plugins.module_utils._client.errors import ConfigError

from tests.cluster import control_plane

SERVER = {"server": "https://127.0.0.1:1", "insecure-skip-tls-verify": True}
JWT = f"e30.{base64.urlsafe_b64encode(json.dumps({'exp': 2**32}).encode()).decode().rstrip('=')}.c2ln"


def get_authorization_header(user, cluster=SERVER):
    resolved_context = kubeconfig.resolve_context(
        ConnectionSettings(kubeconfig=control_plane.build_kubeconfig(cluster, user))
    )
    return dict(credentials.load_credentials(resolved_context, None).headers).get("Authorization")


@pytest.mark.parametrize(
    ("user", "expected_header"),
    [
        ({}, None),
        ({"token": "abc\n"}, "Bearer abc"),
        ({"username": "a", "password": "b"}, "Basic YTpi"),
        ({"auth-provider": {"name": "oidc", "config": {"id-token": JWT}}}, f"Bearer {JWT}"),
    ],
)
def test_credentials_by_user_type_build_authorization_header(user, expected_header):
    assert get_authorization_header(user) == expected_header


def test_kubeconfig_token_over_http_is_not_sent():
    assert get_authorization_header({"token": "abc"}, {"server": "http://127.0.0.1:1"}) is None


@pytest.mark.parametrize("user", [{"token": "secret\nvalue"}, {"client-certificate-data": "c2VjcmV0"}])
def test_invalid_credential_is_not_quoted_in_error(user):
    with pytest.raises(ConfigError) as raised:
        get_authorization_header(user)
    assert "secret" not in str(raised.value)


def test_pinned_context_overrides_current_context():
    first, second = (control_plane.build_kubeconfig({"server": f"https://{name}"}, {}, name=name) for name in "ab")
    merged = {**second, **{section: first[section] + second[section] for section in ("clusters", "users", "contexts")}}
    assert (
        kubeconfig.resolve_context(ConnectionSettings(kubeconfig=merged), pinned_context="a").cluster["server"]
        == "https://a"
    )


def test_service_account_is_used_only_without_kubeconfig_or_context(monkeypatch, tmp_path):
    for name, content in (("token", "abc"), ("namespace", "tools\n")):
        (tmp_path / name).write_text(content)
    monkeypatch.setattr(kubeconfig, "SERVICE_ACCOUNT_DIRECTORY", tmp_path)
    monkeypatch.delenv("KUBECONFIG", raising=False)
    for variable, value in (("HOME", tmp_path), ("KUBERNETES_SERVICE_HOST", "::1"), ("KUBERNETES_SERVICE_PORT", 443)):
        monkeypatch.setenv(variable, str(value))
    resolved_context = kubeconfig.resolve_context(ConnectionSettings())
    assert (resolved_context.cluster["server"], resolved_context.namespace) == ("https://[::1]:443", "tools")
    for settings in (ConnectionSettings(context="other"), ConnectionSettings(kubeconfig=str(tmp_path / "absent"))):
        with pytest.raises(ConfigError, match="does not exist"):
            kubeconfig.resolve_context(settings)
