"""create_object and delete_object, on both transports, against a real API server."""

import json
from contextlib import closing

import pytest
from ansible_collections.kubeready.core.plugins.module_utils._client import errors
from ansible_collections.kubeready.core.plugins.module_utils._client.api_client import ApiClient
from ansible_collections.kubeready.core.plugins.module_utils._client.config.settings import ConnectionSettings
from ansible_collections.kubeready.core.plugins.module_utils._client.writes import create_object, delete_object

from tests.cluster import binaries, faults, objects
from tests.cluster.control_plane import build_kubeconfig


@pytest.fixture(params=["https", "kubectl"])
def settings(request, control_plane, proxy, tmp_path):
    cluster = {**control_plane.cluster_config, "server": proxy.get_url("writer")}
    (tmp_path / "config").write_text(json.dumps(build_kubeconfig(cluster, {"token": control_plane.admin_token})))
    kubectl = (binaries.get_kubernetes_binary("kubectl"),) if request.param == "kubectl" else ()
    return ConnectionSettings(kubeconfig=str(tmp_path / "config"), kubectl=kubectl)


@pytest.fixture
def client(settings):
    with closing(ApiClient(settings)) as api_client:
        yield api_client


def test_create_and_delete_job_report_conflict_and_ignore_absence(client, api, namespace):
    """A Job's default propagation policy is Orphan, whose finalizer would keep it here: no controller is running."""
    path, job = f"/apis/batch/v1/namespaces/{namespace}/jobs", objects.build_job("one", namespace)
    created = create_object(client, path, job)
    assert created["metadata"]["uid"] == api.get_object(job)["metadata"]["uid"]
    with pytest.raises(errors.ConflictError, match="already exists"):
        create_object(client, path, job)
    delete_object(client, f"{path}/one")
    assert not api.list_objects("batch/v1", "Job", namespace)
    delete_object(client, f"{path}/one")


@pytest.mark.parametrize(
    ("name", "user", "expected_status", "expected_detail"),
    [("Not_Valid", None, 422, "RFC 1123 subdomain"), ("one", "nobody", 403, 'User "nobody" cannot create')],
)
def test_rejected_create_has_status_and_server_message(
    settings, namespace, name, user, expected_status, expected_detail
):
    config_map = objects.build_minimal_object("ConfigMap", name, namespace)
    with (
        closing(ApiClient(settings._replace(impersonate_user=user))) as client,
        pytest.raises(errors.ClientError) as raised,
    ):
        create_object(client, f"/api/v1/namespaces/{namespace}/configmaps", config_map)
    assert raised.value.status == expected_status
    assert expected_detail in raised.value.detail


def test_create_without_response_is_sent_once(client, proxy, namespace):
    client.get_json("/api")
    proxy.fault = lambda _request: faults.drop_connection
    with pytest.raises(errors.ClientError) as raised:
        create_object(client, f"/api/v1/namespaces/{namespace}/configmaps", {"metadata": {"name": "one"}})
    assert raised.value.status == 0
    assert [request.method for request in proxy.requests].count("POST") == 1
