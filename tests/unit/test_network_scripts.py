"""The pods' scripts in a real BusyBox, without capabilities, in network, mount and PID namespaces of their own."""

import json
import shutil
import subprocess
import sys

import pytest
from ansible_collections.kubeready.core.plugins.module_utils._conditions.network import scripts, traffic
from ansible_collections.kubeready.core.plugins.module_utils._conditions.network.traffic import Destination

from tests.cluster import binaries
from tests.support.ansible import REPOSITORY_ROOT

RESOLV_CONF = "search shop.svc.corp.test svc.corp.test corp.test\nnameserver 127.0.0.53\noptions ndots:5"
# The addresses are those of tests/unit/network_sandbox.py.
EXPECTED_OUTCOMES = {
    Destination(traffic.PEER, "127.0.0.1:8080", "server-1"): "ok",
    Destination(traffic.PEER, "[::1]:8080", "server-1"): "ok",
    Destination(traffic.PEER, "127.0.0.1:8080", "server-2"): "wrong-server",
    Destination(traffic.PEER, "127.0.0.1:8081", "server-1"): "stalled",
    Destination(traffic.PEER, "127.0.0.1:8082", "server-1"): "timeout",
    Destination(traffic.PEER, "127.0.0.1:8083", "server-1"): "refused",
    Destination(traffic.NEW_SERVICE, "127.0.0.1:8080"): "ok",
    Destination(traffic.NEW_SERVICE, "127.0.0.1:8083"): "refused",
    Destination(traffic.API): "ok",
    Destination(traffic.RESOLVER): "ok",
    Destination(traffic.DNS_ENDPOINT, "[::1]:5353"): "ok",
    Destination(traffic.DNS_ENDPOINT, "127.0.0.1:5354"): "NXDOMAIN",
    Destination(traffic.DNS_ENDPOINT, "127.0.0.1:5355"): "wrong-address",
    Destination(traffic.DNS_ENDPOINT, "127.0.0.1:5356"): "timeout",
    Destination(traffic.DNS_NAME, "example.test"): "ok",
    Destination(traffic.DNS_NAME, "kubernetes.default"): "ok",
    Destination(traffic.DNS_NAME, "kubernetes.default."): "NXDOMAIN",
    Destination(traffic.DNS_NAME, "$(mkdir created); mkdir created"): "NXDOMAIN",
}


@pytest.fixture
def run_client(tmp_path):
    """A function that runs the client script beside the server script, and returns the client's report."""
    (tmp_path / "bin").mkdir()
    busybox = shutil.copy(binaries.get_busybox_binary(), tmp_path / "bin")
    subprocess.run([busybox, "--install", "-s", tmp_path / "bin"], check=True)
    (tmp_path / "www").mkdir()

    def run(destinations, resolv_conf=RESOLV_CONF, api_port=8080):
        (tmp_path / "resolv.conf").write_text(resolv_conf)
        arguments = traffic.build_client_arguments(destinations)
        parameters = {
            "server": ["sh", "-c", scripts.SERVER_SCRIPT, "sh", "server-result", "www", "server-1"],
            "client": ["sh", "-c", scripts.CLIENT_SCRIPT, "sh", "result", "shop", *arguments],
            "env": {
                "PATH": str(tmp_path / "bin"),
                "KUBERNETES_SERVICE_HOST": "127.0.0.1",
                "KUBERNETES_SERVICE_PORT": str(api_port),
                # Admission can inject a proxy into every pod.
                "http_proxy": "http://127.0.0.1:1",
            },
        }
        unshare = ["unshare", "--map-root-user", "--net", "--mount", "--pid", "--fork", "--kill-child"]
        sandbox = [sys.executable, REPOSITORY_ROOT / "tests/unit/network_sandbox.py", json.dumps(parameters)]
        subprocess.run([*unshare, *sandbox], cwd=tmp_path, check=True, timeout=120)
        return traffic.parse_client_report((tmp_path / "result").read_text(), destinations)

    return run


def test_client_script_reports_outcome_of_every_destination(run_client, tmp_path):
    report = run_client(list(EXPECTED_OUTCOMES))
    assert report == (EXPECTED_OUTCOMES, "corp.test", "127.0.0.53", "127.0.0.1:8080")
    assert not (tmp_path / "created").exists()


def test_client_script_without_cluster_domain_or_api_reports_failures(run_client):
    destinations = [Destination(traffic.RESOLVER), Destination(traffic.API)]
    report = run_client(destinations, resolv_conf="nameserver 127.0.0.53\n", api_port=8083)
    assert list(report.outcomes.values()) == ["no-domain", "refused"]
