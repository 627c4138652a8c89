"""What wait_network adds to a wait: its temporary objects, their deletion, and its keys in the result."""

from __future__ import annotations

import os
import queue
from collections.abc import Callable
from functools import cache, partial

from .._client.api_client import ApiClient
from .._client.errors import ClientError
from .._client.probes.network import TemporaryObjects
from .._common.formatting import format_duration, sanitize_text
from .._common.resource_types import ObjectKey
from .._common.threads import start_thread
from .._conditions.checks.check import Check
from .._conditions.network.engine_check import NetworkCheck
from .._conditions.network.manifests import ManifestFactory
from .._conditions.network.run import CHECK_MODE_MESSAGE, NetworkRun
from .._engine.state_machine import Timing
from .._options.ignore_patterns import is_ignored
from .._options.wait_options import NetworkTarget
from .._report.messages import append_notes
from .._report.result import Result
from .request import WaitRequest

_RUN_ID_BYTES = 5
# The deletion may use the rest of the timeout, within these bounds. A task may end up to 2 s after its deadline.
_MIN_CLEANUP_SECONDS = 1.5
_MAX_CLEANUP_SECONDS = 15.0
# A note is a message, with its own limit, after a list of checks and nodes.
_MAX_NOTE_LENGTH = 1000
_NO_LOG_WARNING = "The network check is incomplete, for a reason that no_log hides."


class NetworkTask:
    def __init__(
        self, target: NetworkTarget, request: WaitRequest, client: ApiClient, timing: Timing, start_time: float
    ) -> None:
        settings = target.settings
        self._request = request
        self._clock = client.clock
        self._best_effort = settings.best_effort
        self._run_id = os.urandom(_RUN_ID_BYTES).hex()
        self._deadline = start_time + timing.timeout - timing.spent_before_task
        label_selector = ManifestFactory(settings, self._run_id).label_selector
        self._objects = TemporaryObjects(client, settings.namespace, label_selector)
        self._objects_description = f"the objects with the label {label_selector} in {settings.namespace}"
        self._wait_for_cleanup: Callable[[float], None] | None = None
        self._cleanup_deadline = 0.0
        self._is_closed = False
        run = NetworkRun(
            settings,
            self._run_id,
            None if request.check_mode else self._objects,
            cache(lambda name: is_ignored(target.ignore, ObjectKey("", "Node", "", name))),
            deadline=self._deadline,
            stable_for=timing.stable_for,
        )
        self._check = NetworkCheck(run, single_pass=timing.single_pass)
        self.checks: list[Check] = [self._check.build_check()]
        # The run implements stable_for itself, because only further client pods can show that traffic still passes.
        self.timing = timing._replace(stable_for=0)

    def start_cleanup(self) -> Callable[[float], None]:
        """Freeze the statuses and start the deletion, once. Return the function that waits for it."""
        if not self._wait_for_cleanup:
            self._check.stop()
            now = self._clock.get_monotonic_time()
            duration = min(max(self._deadline - now, _MIN_CLEANUP_SECONDS), _MAX_CLEANUP_SECONDS)
            self._cleanup_deadline = now + duration
            self._wait_for_cleanup = start_thread(partial(self._objects.delete_all, max_write_wait=duration / 3))
        return self._wait_for_cleanup

    def close(self) -> str:
        """Wait for the deletion, once. Return a warning if it is incomplete, or ""."""
        if self._is_closed:
            return ""
        self._is_closed = True
        wait_for_cleanup = self.start_cleanup()
        try:
            wait_for_cleanup(self._cleanup_deadline - self._clock.get_monotonic_time())
        except (ClientError, queue.Empty) as error:
            cause = str(error) or "no response from the API server in time"
            return f"could not delete {self._objects_description}; the cluster deletes them after the timeout: {cause}"
        return ""

    def complete_result(self, result: Result, *, elapsed: float) -> Result:
        """Finish the deletion, and return `result` with each node's checks and with what was not checked."""
        summary, cleanup_warning = self._check.summary, self.close()
        unchecked = [CHECK_MODE_MESSAGE] if self._request.check_mode else summary.list_unchecked()
        unchecked = [sanitize_text(line, max_length=_MAX_NOTE_LENGTH) for line in unchecked]
        warnings = list(unchecked) if self._best_effort and not self._request.check_mode else []
        notes = [*map(sanitize_text, summary.notes), *unchecked]
        if cleanup_warning:
            warnings.append(sanitize_text(cleanup_warning))
            notes.append(warnings[-1])
        result = {
            **result,
            "run_id": self._run_id,
            "nodes": {
                node: {
                    check: {"state": outcome.state.value, "message": sanitize_text(outcome.message)}
                    for check, outcome in results.items()
                }
                for node, results in summary.results.items()
            },
            "excluded_nodes": dict(summary.excluded_nodes),
            "unchecked": unchecked,
            "notes": notes,
        }
        if result["ready"]:
            result["msg"] = append_notes(
                f"Ready after {format_duration(elapsed)}: {summary.describe_success()}.", notes
            )
        if warnings:
            # Ansible prints warnings even under no_log.
            result["warnings"] = [
                *result.get("warnings", ()),
                *([_NO_LOG_WARNING] if self._request.no_log else warnings),
            ]
        return result
