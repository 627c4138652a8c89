"""The server pod and the client pod of one node, from their creation to their replacement."""

from __future__ import annotations

import itertools
import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ..._common.index_queries import IndexQuery
from ..._common.probes import ObjectWriter
from ..._common.unstructured import KubeObject
from .creation import Creation, compute_retry_delay
from .manifests import CLIENT, SERVER, ManifestFactory
from .nodes import NodeSummary
from .pods import IMAGE_UNUSABLE, POD_FAILED, POD_WARNING_INDEX, ProbePod, make_start_failure
from .reader import RunReader
from .settings import CheckResult, make_failure
from .traffic import OK, ClientReport, Destination, Server, build_client_arguments, parse_client_report

# The reason of a pod that is late with no error. It may still start, so the attempt is in progress.
SLOW_START = "SlowStart"

# Most pods start sooner, so a healthy cluster's events are rarely listed.
_EVENT_LOOKUP_SECONDS = 3.0
_SLOW_START_SECONDS = 10.0
# A created pod that no list or watch event has shown after this long was deleted in between.
_MAX_UNSEEN_SECONDS = 30.0
# Keeps the pods and the Job alive until the task has reported its timeout.
_LIFETIME_MARGIN_SECONDS = 5


class RunEnvironment:
    """What all pods of one run share."""

    def __init__(self, writer: ObjectWriter, manifests: ManifestFactory, namespace: str, *, deadline: float) -> None:
        self.writer = writer
        self.manifests = manifests
        self.namespace = namespace
        self.job_uid = ""
        self._deadline = deadline
        self._pod_numbers = itertools.count(1)

    def compute_lifetime(self, now: float) -> int:
        """Return activeDeadlineSeconds for an object that is created at the monotonic time `now`."""
        return math.ceil(max(self._deadline - now, 0)) + _LIFETIME_MARGIN_SECONDS

    def generate_pod_name(self, component: str) -> str:
        return f"{self.manifests.name}-{component}-{next(self._pod_numbers)}"


class PodSlot:
    """Holds one pod at a time. `problem` is kept while a replacement starts, so that the report does not flap."""

    def __init__(self, environment: RunEnvironment) -> None:
        self._environment = environment
        self._creation: Creation | None = None
        self._was_seen = False
        self.name = ""
        self.pod: ProbePod | None = None
        self.problem: CheckResult | None = None
        self.attempt_count = 0
        self.start_time = -math.inf
        # When the pod was first seen to have ended; None while it can still run.
        self.end_time: float | None = -math.inf

    def is_retry_due(self, reader: RunReader) -> bool:
        if reader.single_pass and self.problem:
            return False
        return self.end_time is not None and reader.has_elapsed(self.end_time + compute_retry_delay(self.attempt_count))

    def replace_pod(self, manifest: KubeObject, reader: RunReader) -> None:
        self._creation = Creation(self._environment.writer, manifest, self.name)
        self.name, self.pod, self._was_seen = manifest["metadata"]["name"], None, False
        self.start_time, self.end_time = reader.now, None
        self.attempt_count += 1
        self._creation.reconcile_object(reader)

    def discard_pod(self) -> None:
        """Ignore the current pod from now on. Its replacement deletes it."""
        self.pod, self.problem, self.end_time = None, None, -math.inf

    def update_status(self, pods: Mapping[str, ProbePod], reader: RunReader) -> None:
        if not self._creation or self.end_time is not None:
            return
        self.pod = pod = pods.get(self.name)
        self._was_seen |= bool(pod)
        if not (self._was_seen or self._creation.response):
            self._creation.reconcile_object(reader)
            self.problem, self.start_time = self._creation.problem or self.problem, reader.now
        elif pod and not pod.has_ended:
            self.problem = None if pod.is_running else pod.problem or self._diagnose_start(reader)
        elif self._was_seen or reader.has_elapsed(self.start_time + _MAX_UNSEEN_SECONDS):
            self.end_time = reader.now
            self.problem = (pod and pod.problem) or make_failure("PodDeleted", "the pod was stopped or deleted")
        else:
            reader.is_attempt_in_progress = True

    def _diagnose_start(self, reader: RunReader) -> CheckResult | None:
        """The kubelet retries a failed sandbox by itself, and reports the error only in an Event."""
        if reader.has_elapsed(self.start_time + _EVENT_LOOKUP_SECONDS):
            warnings = reader.list_optional(IndexQuery(POD_WARNING_INDEX, self._environment.namespace, self.name))
            if warnings:
                return make_start_failure(max(warnings).message)
        reader.is_attempt_in_progress = True
        if reader.has_elapsed(self.start_time + _SLOW_START_SECONDS):
            return make_start_failure("it is still Pending, and no Warning event was found")._replace(reason=SLOW_START)
        # A pod that exists has passed admission, and one with another image may succeed.
        return self.problem if self.problem and self.problem.reason == POD_FAILED else None


class TimedReport(NamedTuple):
    report: ClientReport
    # The monotonic times at which the client pod was created, and at which its report arrived.
    start_time: float
    end_time: float


class NodeProbe:
    def __init__(self, environment: RunEnvironment, node: NodeSummary, images: Sequence[str]) -> None:
        """`images` are tried in order."""
        self._environment = environment
        self._images = list(images)
        self._client_destinations: Sequence[Destination] = ()
        self.node = node
        self.server_slot = PodSlot(environment)
        self.client_slot = PodSlot(environment)
        self.latest: TimedReport | None = None
        # `latest` is too old to support a success.
        self.is_outdated = False

    def update_node(self, node: NodeSummary) -> None:
        """After a reboot or a period of NotReady, only pods that start afterwards are evidence."""
        if node.incarnation != self.node.incarnation or node.is_ready != self.node.is_ready:
            self.latest = None
            for slot in (self.server_slot, self.client_slot):
                slot.discard_pod()
        self.node = node

    def get_server(self) -> Server | None:
        pod = self.server_slot.pod
        return Server(self.node.name, pod.name, pod.addresses) if pod and pod.is_running else None

    def reconcile_server(self, pods: Mapping[str, ProbePod], reader: RunReader) -> None:
        slot, environment = self.server_slot, self._environment
        slot.update_status(pods, reader)
        has_other_image = bool(slot.problem and slot.problem.reason == IMAGE_UNUSABLE and self._images[1:])
        if has_other_image:
            slot.problem = None
            del self._images[0]
        if has_other_image or slot.is_retry_due(reader):
            name, lifetime = environment.generate_pod_name(SERVER), environment.compute_lifetime(reader.now)
            manifest = environment.manifests.build_server_pod(
                name, self.node.name, self._images[0], environment.job_uid, lifetime=lifetime
            )
            slot.replace_pod(manifest, reader)

    def update_client_status(self, pods: Mapping[str, ProbePod], reader: RunReader) -> None:
        slot = self.client_slot
        if slot.end_time is not None:
            return
        slot.update_status(pods, reader)
        if slot.pod and slot.pod.output is not None:
            report = parse_client_report(slot.pod.output, self._client_destinations)
            self.latest, self.is_outdated, slot.problem = TimedReport(report, slot.start_time, reader.now), False, None
        reader.is_attempt_in_progress |= bool(slot.pod and slot.pod.is_running)

    def get_report(self, destinations: Sequence[Destination]) -> ClientReport | None:
        """Return the latest report, without the outcomes of pods and endpoints that are not in `destinations`."""
        if not self.latest:
            return None
        outcomes = self.latest.report.outcomes
        return self.latest.report._replace(outcomes={key: outcomes[key] for key in destinations if key in outcomes})

    def reconcile_client(self, destinations: Sequence[Destination], reader: RunReader) -> None:
        """Start a client, unless one is running or the latest report shows that all of `destinations` work."""
        slot, environment = self.client_slot, self._environment
        outcomes = self.latest.report.outcomes if self.latest else {}
        has_passed = not slot.problem and all(outcomes.get(destination) == OK for destination in destinations)
        has_failed = any(outcomes.get(destination, OK) != OK for destination in destinations)
        if slot.end_time is None or (has_passed and not self.is_outdated) or (has_failed and reader.single_pass):
            return
        if (self.is_outdated and not slot.problem) or slot.is_retry_due(reader):
            self._client_destinations = destinations
            name, lifetime = environment.generate_pod_name(CLIENT), environment.compute_lifetime(reader.now)
            arguments = build_client_arguments(destinations)
            manifest = environment.manifests.build_client_pod(
                name, self.node.name, self._images[0], environment.job_uid, arguments, lifetime=lifetime
            )
            slot.replace_pod(manifest, reader)
        elif not slot.problem and any(destination not in outcomes for destination in destinations):
            reader.is_attempt_in_progress = True
