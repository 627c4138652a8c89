"""A simulated kubelet, the only simulated component. It writes pod status and removes terminating pods.

A keyword in a pod's image selects its status: missing, crash, oom, unhealthy, slow, exit0 or exit1. A pod with any
other image is Running and Ready, except for the pods of wait_network, for which see probe_pods.py.
"""

import threading
import uuid
from contextlib import suppress
from typing import NamedTuple

import urllib3

from .api import ApiError
from .objects import build_condition, build_event
from .probe_pods import ProbePodSimulator, is_probe_pod

_WATCH_ERRORS = (ApiError, urllib3.exceptions.HTTPError, OSError, ValueError)


class _PodOutcome(NamedTuple):
    phase: str
    container_status: dict
    # The reason and message of the Warning event to create.
    warning: tuple | None = None
    is_ready: bool = False


def _build_exit_state(exit_code, reason="Error"):
    return {"terminated": {"exitCode": exit_code, "reason": reason}}


def _build_crash_loop(last_state, restart_count):
    waiting = {"reason": "CrashLoopBackOff", "message": f"back-off restarting ({uuid.uuid4()})"}
    status = {"state": {"waiting": waiting}, "lastState": last_state, "restartCount": restart_count}
    return _PodOutcome("Running", status, ("BackOff", "Back-off restarting failed container"))


def _select_outcome(image):
    if "missing" in image:
        waiting = {"reason": "ImagePullBackOff", "message": f'Back-off pulling image "{image}"'}
        warning = "Failed", f'Failed to pull image "{image}": not found'
        return _PodOutcome("Pending", {"state": {"waiting": waiting}}, warning)
    if "crash" in image:
        return _build_crash_loop(_build_exit_state(3), restart_count=4)
    if "oom" in image:
        return _build_crash_loop(_build_exit_state(137, "OOMKilled"), restart_count=2)
    if "unhealthy" in image:
        warning = "Unhealthy", "Readiness probe failed: HTTP probe failed with statuscode: 503"
        return _PodOutcome("Running", {"state": {"running": {}}}, warning)
    if "slow" in image:
        return _PodOutcome("Pending", {"state": {"waiting": {"reason": "ContainerCreating"}}})
    if "exit1" in image:
        return _PodOutcome("Failed", {"state": _build_exit_state(1)})
    if "exit" in image:
        return _PodOutcome("Succeeded", {"state": _build_exit_state(0, "Completed")})
    return _PodOutcome("Running", {"state": {"running": {}}}, is_ready=True)


class SimulatedKubelet:
    def __init__(self, api):
        self._api = api
        self._stopped = threading.Event()
        self._started_uids = set()
        self.probe_pods = ProbePodSimulator()
        threading.Thread(target=self._watch_pods, daemon=True).start()

    def stop(self):
        self._stopped.set()

    def _watch_pods(self):
        while not self._stopped.wait(0.2):
            with suppress(*_WATCH_ERRORS):
                for event_type, pod in self._api.watch_collection("/api/v1/pods", timeout=50):
                    if self._stopped.is_set():
                        return
                    if event_type != "DELETED" and pod["spec"].get("nodeName"):
                        with suppress(ApiError):
                            self._sync_pod({"apiVersion": "v1", "kind": "Pod", **pod})

    def _sync_pod(self, pod):
        uid = pod["metadata"]["uid"]
        if pod["metadata"].get("deletionTimestamp"):
            # By the time this event is read, a StatefulSet may have created another pod with the same name.
            self._api.delete_object(pod, preconditions={"uid": uid})
        elif uid not in self._started_uids:
            image = pod["spec"]["containers"][0]["image"]
            if is_probe_pod(pod) and _select_outcome(image).is_ready:
                self._api.set_status(pod, self.probe_pods.build_status(pod))
            else:
                self.run_pod(pod, image)
            self._started_uids.add(uid)

    def run_pod(self, pod, as_image):
        """Write the status that the image name `as_image` selects. A test can call it again to change the status."""
        outcome = _select_outcome(as_image)
        common_fields = {"imageID": "", "ready": outcome.is_ready, "restartCount": 0, **outcome.container_status}
        if outcome.warning:
            self._api.create_object(build_event(pod, *outcome.warning))
        status = {
            "phase": outcome.phase,
            "conditions": [
                build_condition("PodScheduled"),
                build_condition("Initialized"),
                build_condition("Ready", outcome.is_ready),
            ],
            "containerStatuses": [
                {"name": container["name"], "image": container["image"], **common_fields}
                for container in pod["spec"]["containers"]
            ],
            "podIP": "10.244.0.7",
            "podIPs": [{"ip": "10.244.0.7"}],
        }
        self._api.set_status(pod, status)
