"""Helpers for tests of rules and checks that need no cluster."""

import math

from ansible_collections.kubeready.core.plugins.module_utils._common.resource_types import (
    BUILT_IN_BY_NAME,
    ApiResource,
    ObjectKey,
)
from ansible_collections.kubeready.core.plugins.module_utils._conditions.checks.dependent_runner import (
    run_dependent_checks,
)
from ansible_collections.kubeready.core.plugins.module_utils._conditions.model.context import (
    NotSyncedError,
    TrackedValue,
)
from ansible_collections.kubeready.core.plugins.module_utils._options.builders.checks import build_checks
from ansible_collections.kubeready.core.plugins.module_utils._options.parsers.task import parse_options
from ansible_collections.kubeready.core.plugins.module_utils._options.validation import validate_arguments

WIDGETS = ApiResource("example.com", "v1", "Widget", "widgets", namespaced=True)


def parse_task(module="wait_resources", **arguments):
    """Return the WaitOptions of a task. A list as `definition` is taken as the manifest loader's objects."""
    options = validate_arguments(module, arguments)
    if isinstance(options.get("definition"), list):
        options["definition"] = {"objects": options["definition"]}
    return parse_options(module, options)


def parse_checks(module="wait_resources", **arguments):
    return build_checks(parse_task(module, **arguments))


def get_object_key(obj):
    metadata = obj["metadata"]
    return ObjectKey("", obj["kind"], metadata.get("namespace", ""), metadata["name"])


class FakeContext:
    """An EvaluationContext over a list of objects and a table of probe results, with a clock that the test sets."""

    def __init__(self, *objects, server_time=0, forbidden=(), probe_results=None):
        """`forbidden` lists kind names and probe classes. `probe_results` maps a probe class to its ProbeResult."""
        self.objects, self.forbidden, self.probe_results = list(objects), forbidden, probe_results or {}
        self.start_time = self.now = 0
        self.applied_at, self.peer_count, self.sent_probes = -math.inf, 1, []
        self._server_start_time, self._tracked_values = server_time, {}

    @property
    def server_time(self):
        return self._server_start_time + self.now

    def _check_permission(self, subject):
        if subject in self.forbidden:
            raise NotSyncedError("Forbidden", "forbidden", is_forbidden=True)

    def list_objects(self, query):
        self._check_permission(query.spec.kind.name)
        entries = {
            get_object_key(obj): query.spec.transform(obj)
            for obj in self.objects
            if obj["kind"] == query.spec.kind.name and query.namespace in ("", get_object_key(obj).namespace)
        }
        return {key: entry[1] for key, entry in entries.items() if entry and entry[0] == query.key}

    def get_probe_result(self, probe):
        self._check_permission(type(probe))
        self.sent_probes.append(probe)
        return self.probe_results[type(probe)]

    def get_max_event_delay(self, _query):
        return 0

    def track_value(self, key, value):
        if key not in self._tracked_values or self._tracked_values[key][0] != value:
            self._tracked_values[key] = value, TrackedValue(self.now, key in self._tracked_values)
        return self._tracked_values[key][1]

    def requeue_at(self, timestamp):
        assert timestamp > self.now

    def evaluate(self, obj, now=None, module="wait_resources", **options):
        """Return the final status of `obj` at the time `now`, for a task with `options`."""
        self.now = self.now if now is None else now
        [check] = parse_checks(module, **({"kind": obj["kind"]} if module == "wait_resources" else {}), **options)
        resource = BUILT_IN_BY_NAME.get(obj["kind"].lower(), WIDGETS)
        return run_dependent_checks(check.evaluate_object(get_object_key(obj), obj, resource), self).status
