"""A real control plane on loopback: etcd, kube-apiserver, and optionally the controller manager and scheduler."""

import base64
import json
import secrets
import shutil
import tempfile
from contextlib import contextmanager
from pathlib import Path

from . import binaries
from .api import AdminClient
from .kubelet import SimulatedKubelet
from .pki import CertificateAuthority
from .processes import kill_process, reserve_port, spawn_process, wait_until

_UNPRIVILEGED_USER_COUNT = 40


def encode_base64(pem):
    return base64.b64encode(pem).decode()


def build_kubeconfig(cluster, user, namespace=None, name="test"):
    context = {"cluster": name, "user": name, **({"namespace": namespace} if namespace else {})}
    return {
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": name,
        "clusters": [{"name": name, "cluster": cluster}],
        "users": [{"name": name, "user": user}],
        "contexts": [{"name": name, "context": context}],
    }


class ControlPlane:
    """With `controllers=False`, nothing reconciles objects, so a test can write any status."""

    def __init__(self, controllers=False):
        self._has_controllers = controllers
        self._processes = {}
        self._ports = {name: reserve_port() for name in ("api", "second", "etcd", "peer", "scheduler")}
        self.kubelet = None
        self.directory = Path(tempfile.mkdtemp(prefix="kubeready-"))
        self.server = f"https://127.0.0.1:{self._get_port('api')}"
        self.certificate_authority = CertificateAuthority()
        self.ca_file, self._ca_key = self.certificate_authority.key_pair.write_files(self.directory / "ca")
        self.serving_certificate_files = self.certificate_authority.issue_server_certificate().write_files(
            self.directory / "serving"
        )
        self.admin_key_pair = self.certificate_authority.issue_client_certificate("admin", "system:masters")
        self.admin_token = secrets.token_hex(16)
        # (name, token) of users with no RBAC permissions. A test pops one, so none is reused.
        self.unprivileged_users = [
            (f"user-{number}", secrets.token_hex(16)) for number in range(_UNPRIVILEGED_USER_COUNT)
        ]
        token_lines = [
            f"{self.admin_token},admin,admin,system:masters",
            *(f"{token},{name},{name}" for name, token in self.unprivileged_users),
        ]
        (self.directory / "tokens.csv").write_text("\n".join(token_lines))
        self.cluster_config = {
            "server": self.server,
            "certificate-authority-data": encode_base64(self.certificate_authority.key_pair.certificate),
        }
        self.admin_credentials = {
            "client-certificate-data": encode_base64(self.admin_key_pair.certificate),
            "client-key-data": encode_base64(self.admin_key_pair.key),
        }
        self.kubeconfig = self.directory / "admin.conf"
        self.kubeconfig.write_text(json.dumps(build_kubeconfig(self.cluster_config, self.admin_credentials)))
        self.api = AdminClient(self.server, self.ca_file, self.admin_token)

    def __enter__(self):
        try:
            self._start_etcd()
            self.start_api_server()
            if self._has_controllers:
                self._start_controllers()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_exc_info):
        if self.kubelet:
            self.kubelet.stop()
        for process in self._processes.values():
            kill_process(process)
        for reservation in self._ports.values():
            reservation.close()
        shutil.rmtree(self.directory)

    def _get_port(self, name):
        return self._ports[name].getsockname()[1]

    def _start_component(self, program, flags, name=None):
        argv = [binaries.get_kubernetes_binary(program), *(f"--{flag}={value}" for flag, value in flags.items())]
        self._processes[name or program] = spawn_process(
            argv, self.directory / f"{name or program}.log", {"GOGC": "400"}
        )

    def _start_etcd(self):
        client, peer = (f"http://127.0.0.1:{self._get_port(name)}" for name in ("etcd", "peer"))
        flags = {
            "data-dir": self.directory / "etcd",
            "listen-client-urls": client,
            "advertise-client-urls": client,
            "listen-peer-urls": peer,
            "initial-advertise-peer-urls": peer,
            "initial-cluster": f"default={peer}",
            "unsafe-no-fsync": "true",
        }
        self._start_component("etcd", flags)

    def start_api_server(self):
        self._start_component("kube-apiserver", self._build_api_server_flags("api"))
        wait_until(self._is_ready, "the API server", timeout=120)

    @property
    def second_server(self):
        return f"https://127.0.0.1:{self._get_port('second')}"

    @contextmanager
    def run_second_api_server(self):
        """Run a second kube-apiserver on the same etcd, and yield its process."""
        self._start_component("kube-apiserver", self._build_api_server_flags("second"), "second")
        try:
            api = AdminClient(self.second_server, self.ca_file, self.admin_token)
            wait_until(lambda: api.is_available("/readyz"), "the second API server", timeout=120)
            yield self._processes["second"]
        finally:
            kill_process(self._processes.pop("second"))

    @contextmanager
    def run_scheduler(self, flags):
        """Run a kube-scheduler with the additional `flags` until the block exits, and then send it SIGKILL."""
        certificate, key = self.serving_certificate_files
        serving_flags = {"bind-address": "127.0.0.1", "secure-port": self._get_port("scheduler")}
        serving_flags.update({"tls-cert-file": certificate, "tls-private-key-file": key})
        self._start_component("kube-scheduler", {"kubeconfig": self.kubeconfig, **serving_flags, **flags}, "scheduler")
        try:
            wait_until(lambda: self._is_ready() and self.is_scheduler_healthy(), "the scheduler")
            yield
        finally:
            kill_process(self._processes.pop("scheduler"))

    def is_scheduler_healthy(self):
        """Return whether the scheduler of `run_scheduler` passes /healthz."""
        server = f"https://127.0.0.1:{self._get_port('scheduler')}"
        return AdminClient(server, self.ca_file, self.admin_token).is_available("/healthz")

    def _build_api_server_flags(self, port_name):
        certificate, key = self.serving_certificate_files
        # Nothing would remove the not-ready taint: the node lifecycle controller is off, as no kubelet sends
        # heartbeats. Without controllers, nothing creates ServiceAccounts or removes PVC finalizers either.
        disabled_plugins = ["TaintNodesByCondition"] + (
            [] if self._has_controllers else ["ServiceAccount", "StorageObjectInUseProtection"]
        )
        return {
            "etcd-servers": f"http://127.0.0.1:{self._get_port('etcd')}",
            "bind-address": "127.0.0.1",
            "advertise-address": "127.0.0.1",
            "secure-port": self._get_port(port_name),
            "endpoint-reconciler-type": "none",
            "tls-cert-file": certificate,
            "tls-private-key-file": key,
            "client-ca-file": self.ca_file,
            "token-auth-file": self.directory / "tokens.csv",
            "authorization-mode": "RBAC",
            "service-account-issuer": "https://localhost",
            "service-account-key-file": key,
            "service-account-signing-key-file": key,
            "service-cluster-ip-range": "127.96.0.0/16",
            "disable-admission-plugins": ",".join(disabled_plugins),
        }

    def _is_ready(self):
        for program, process in self._processes.items():
            if process.poll() is not None:
                log_tail = (self.directory / f"{program}.log").read_text()[-2000:]
                raise RuntimeError(f"{program} exited with code {process.returncode}:\n{log_tail}")
        return self.api.is_available("/readyz") and self.api.is_available("/api/v1/namespaces/default")

    def kill_api_server(self):
        kill_process(self._processes.pop("kube-apiserver"))

    def send_signal_to_etcd(self, signal_number):
        self._processes["etcd"].send_signal(signal_number)

    def _start_controllers(self):
        common_flags = {"kubeconfig": self.kubeconfig, "leader-elect": "false", "secure-port": 0, "kube-api-qps": 500}
        flags = {
            "controllers": "*,-nodelifecycle",
            "flex-volume-plugin-dir": self.directory / "flex",
            "cluster-signing-cert-file": self.ca_file,
            "cluster-signing-key-file": self._ca_key,
        }
        self._start_component("kube-controller-manager", {**common_flags, **flags})
        self._start_component("kube-scheduler", common_flags)
        self.kubelet = SimulatedKubelet(self.api)
        service_account_path = "/api/v1/namespaces/default/serviceaccounts/default"
        wait_until(lambda: self._is_ready() and self.api.is_available(service_account_path), "the controller manager")
