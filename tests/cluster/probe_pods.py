"""The status that a kubelet would write for the pods of wait_network. No script runs: tests choose each outcome."""

import itertools

from .faults import build_response

RUN_LABEL = "kubeready-network-check"


def is_probe_pod(pod):
    return RUN_LABEL in pod["metadata"].get("labels", {})


def is_client_pod(pod):
    return pod["metadata"]["labels"].get("app.kubernetes.io/component") == "client"


def list_destinations(client_pod):
    """Return the (kind, value) pairs that a client pod is to check."""
    _namespace, *arguments = client_pod["spec"]["containers"][0]["args"]
    return list(zip(arguments[::2], arguments[1::2], strict=True))


def build_probe_status(pod, phase, state, **fields):
    container = pod["spec"]["containers"][0]
    container_status = {"name": container["name"], "image": container["image"], "imageID": "", "state": state}
    return {"phase": phase, "containerStatuses": [{**container_status, "ready": False, "restartCount": 0}], **fields}


def serve_pod_logs(request):
    """A proxy fault that responds to log requests as a kubelet would."""
    return build_response(200, "") if request.path.endswith("/log") else None


class ProbePodSimulator:
    """Every pod starts, and reaches every destination, unless a test replaces one of the two functions."""

    def __init__(self):
        # Returns a pod's status, or None to let it start.
        self.get_start_fault = lambda _pod: None
        # Returns the outcome for a client's node, the kind of destination, and the destination's node or address.
        self.get_outcome = lambda _node, _kind, _destination: "ok"
        self.pods = []
        self._nodes_by_pod = {}
        self._address_numbers = itertools.count()

    def build_status(self, pod):
        self.pods.append(pod)
        node = self._nodes_by_pod[pod["metadata"]["name"]] = pod["spec"]["nodeName"]
        if status := self.get_start_fault(pod):
            return status
        high, low = divmod(next(self._address_numbers), 250)
        address = f"10.244.{high}.{low + 1}"
        addresses = {"podIP": address, "podIPs": [{"ip": address}]}
        if not is_client_pod(pod):
            return build_probe_status(pod, "Running", {"running": {}}, **addresses)
        lines = [
            f"{index} {self.get_outcome(node, kind, self._nodes_by_pod.get(value.partition('/')[2], value))}"
            for index, (kind, value) in enumerate(list_destinations(pod))
        ]
        message = "\n".join([*lines, "domain cluster.local", "resolver 10.96.0.10", "api 10.96.0.1 443"])
        return build_probe_status(pod, "Succeeded", {"terminated": {"exitCode": 0, "message": message}}, **addresses)
