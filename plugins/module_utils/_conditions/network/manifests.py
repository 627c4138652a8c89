"""The objects that one run creates: a Job that owns the others, a Service, and the pods."""

from __future__ import annotations

from collections.abc import Sequence

from ..._common.unstructured import KubeObject
from .scripts import CLIENT_SCRIPT, SERVER_PORT, SERVER_SCRIPT
from .settings import NetworkSettings

# Every object has this label, whose value is the run ID.
RUN_LABEL = "kubeready-network-check"
SERVER, CLIENT = "server", "client"
CONTAINER_NAME = "probe"

_COMPONENT_LABEL = "app.kubernetes.io/component"
_DOCUMENT_ROOT = "/www"
_TERMINATION_MESSAGE_PATH = "/dev/termination-log"
_NOBODY_ID = 65534


def escape_variable_references(text: str) -> str:
    """Return `text` for a container's `command` or `args`, where the kubelet expands $(NAME) and reduces $$ to $."""
    return text.replace("$", "$$")


class ManifestFactory:
    def __init__(self, settings: NetworkSettings, run_id: str) -> None:
        self._settings = settings
        self._run_id = run_id
        # The name of the Job and of the Service, and the prefix of the pods' names.
        self.name = f"kubeready-{run_id}"
        self.label_selector = f"{RUN_LABEL}={run_id}"

    def get_pod_labels(self, component: str) -> dict[str, str]:
        return {RUN_LABEL: self._run_id, _COMPONENT_LABEL: component, "sidecar.istio.io/inject": "false"}

    def build_job(self, image: str, *, lifetime: int) -> KubeObject:
        """Return a Job that starts no pod. After `lifetime` seconds it fails, and is deleted with all that it owns."""
        template = {
            "metadata": {"labels": {RUN_LABEL: self._run_id}},
            "spec": self._build_pod_spec(image, "true", ()),
        }
        return {
            "apiVersion": "batch/v1",
            "kind": "Job",
            "metadata": {"name": self.name, "namespace": self._settings.namespace, "labels": {RUN_LABEL: self._run_id}},
            "spec": {
                "parallelism": 0,
                "completions": 1,
                "activeDeadlineSeconds": lifetime,
                "ttlSecondsAfterFinished": 0,
                "template": template,
            },
        }

    def build_service(self, job_uid: str) -> KubeObject:
        return {
            "apiVersion": "v1",
            "kind": "Service",
            "metadata": self._build_metadata(self.name, {RUN_LABEL: self._run_id}, job_uid),
            "spec": {
                "selector": {RUN_LABEL: self._run_id, _COMPONENT_LABEL: SERVER},
                "ports": [{"name": "http", "port": SERVER_PORT}],
                "ipFamilyPolicy": "PreferDualStack",
                # A pod becomes an endpoint as soon as it has an address, without a further status update.
                "publishNotReadyAddresses": True,
            },
        }

    def build_server_pod(self, name: str, node: str, image: str, job_uid: str, *, lifetime: int) -> KubeObject:
        spec = self._build_pod_spec(image, SERVER_SCRIPT, (_DOCUMENT_ROOT, name))
        spec["volumes"] = [{"name": "www", "emptyDir": {}}]
        spec["containers"][0]["volumeMounts"] = [{"name": "www", "mountPath": _DOCUMENT_ROOT}]
        return self._build_pod(name, SERVER, {**spec, "nodeName": node, "activeDeadlineSeconds": lifetime}, job_uid)

    def build_client_pod(
        self, name: str, node: str, image: str, job_uid: str, arguments: Sequence[str], *, lifetime: int
    ) -> KubeObject:
        spec = self._build_pod_spec(image, CLIENT_SCRIPT, (self._settings.namespace, *arguments))
        return self._build_pod(name, CLIENT, {**spec, "nodeName": node, "activeDeadlineSeconds": lifetime}, job_uid)

    def _build_metadata(self, name: str, labels: dict[str, str], job_uid: str) -> KubeObject:
        # Without `controller: true`, the Job controller ignores the object, and only the garbage collector acts on it.
        owner = {"apiVersion": "batch/v1", "kind": "Job", "name": self.name, "uid": job_uid}
        return {"name": name, "namespace": self._settings.namespace, "labels": labels, "ownerReferences": [owner]}

    def _build_pod(self, name: str, component: str, spec: KubeObject, job_uid: str) -> KubeObject:
        metadata = self._build_metadata(name, self.get_pod_labels(component), job_uid)
        metadata["annotations"] = {
            "cluster-autoscaler.kubernetes.io/safe-to-evict": "true",
            "linkerd.io/inject": "disabled",
        }
        return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}

    def _build_pod_spec(self, image: str, script: str, arguments: Sequence[str]) -> KubeObject:
        """With nodeName, the scheduler never sees the pod, so it cannot preempt a pod or trigger an autoscaler."""
        container = {
            "name": CONTAINER_NAME,
            "image": image,
            "imagePullPolicy": "IfNotPresent",
            "command": ["sh", "-c", escape_variable_references(script), "sh", _TERMINATION_MESSAGE_PATH],
            "args": list(map(escape_variable_references, arguments)),
            "terminationMessagePath": _TERMINATION_MESSAGE_PATH,
            "terminationMessagePolicy": "FallbackToLogsOnError",
            # Requests of 0 fit on a node whose CPU and memory are fully requested. A quota may require all four.
            "resources": {"requests": {"cpu": "0", "memory": "0"}, "limits": {"cpu": "500m", "memory": "64Mi"}},
            "securityContext": {
                "allowPrivilegeEscalation": False,
                "readOnlyRootFilesystem": True,
                "capabilities": {"drop": ["ALL"]},
            },
        }
        return {
            "containers": [container],
            "restartPolicy": "Never",
            # A deletion removes the pod object at once, even if its kubelet is down.
            "terminationGracePeriodSeconds": 0,
            "automountServiceAccountToken": False,
            "enableServiceLinks": False,
            "tolerations": [{"operator": "Exists"}],
            "imagePullSecrets": [{"name": name} for name in self._settings.image_pull_secrets],
            "securityContext": {
                "runAsNonRoot": True,
                "runAsUser": _NOBODY_ID,
                "runAsGroup": _NOBODY_ID,
                "seccompProfile": {"type": "RuntimeDefault"},
            },
        }
