"""An informer factory whose event sources have no thread and send no request: a test posts their events."""

from types import SimpleNamespace

from ansible_collections.kubeready.core.plugins.module_utils._client.cache.source import (
    ObjectChange,
    PollSettings,
    ReadInfo,
    Snapshot,
)
from ansible_collections.kubeready.core.plugins.module_utils._client.watch_limiter import WatchLimiter
from ansible_collections.kubeready.core.plugins.module_utils._common.resource_types import (
    ObjectKey,
    get_built_in_resource,
)
from ansible_collections.kubeready.core.plugins.module_utils._engine.evaluator import Evaluator
from ansible_collections.kubeready.core.plugins.module_utils._engine.informer_factory import InformerFactory
from ansible_collections.kubeready.core.plugins.module_utils._engine.state_machine import Timing

from .fake_clock import FakeClock


def build_fake_client():
    """Return the attributes of ApiClient that the engine reads."""
    clock = FakeClock()
    return SimpleNamespace(
        clock=clock,
        namespace="default",
        latency=None,
        pending_description="the API server",
        server_clock=SimpleNamespace(get_server_time=lambda timestamp: timestamp + clock.epoch_offset),
        watch_limiter=WatchLimiter(max_watches=100, clock=clock),
    )


class FakeSource:
    def __init__(self, clock, post_event):
        self.clock, self.post_event = clock, post_event
        self.is_running = self.is_watching = False
        self.confirmation_count = 0

    def start(self):
        self.is_running = True

    def start_watching(self):
        self.is_watching = True

    def request_confirmation(self):
        self.confirmation_count += 1

    def stop(self):
        self.is_running = False


class FakeReflector(FakeSource):
    def __init__(self, clock, post_event, scope, transform):
        super().__init__(clock, post_event)
        self.scope, self._transform = scope, transform
        self._resource = get_built_in_resource(scope.kind)

    def _get_key(self, obj):
        metadata = obj["metadata"]
        return ObjectKey(self._resource.group, self._resource.kind, metadata.get("namespace", ""), metadata["name"])

    def _transform_object(self, obj):
        typed_object = {"apiVersion": self._resource.api_version, "kind": self._resource.kind, **obj}
        return self._transform(self._get_key(obj), typed_object, self._resource)

    def post_snapshot(self, *objects, deleted=(), **read_fields):
        changes = {self._get_key(obj): self._transform_object(obj) for obj in objects}
        changes.update({self._get_key(obj): None for obj in deleted})
        self.post_event(Snapshot(ReadInfo(self.clock.now, self.clock.now, **read_fields), changes, self._resource))

    def post_change(self, obj):
        self.post_event(ObjectChange(self._get_key(obj), self._transform_object(obj)))

    def post_deletion(self, obj):
        self.post_event(ObjectChange(self._get_key(obj), None))


class FakeProber(FakeSource):
    def __init__(self, clock, post_event, probe):
        super().__init__(clock, post_event)
        self.probe = probe

    def post_result(self, result):
        self.post_event(Snapshot(ReadInfo(self.clock.now, self.clock.now), {self.probe: result}))


class FakeInformerFactory(InformerFactory):
    def __init__(self, client, poll_settings, post_event):
        super().__init__(client, poll_settings, post_event)
        # In the order of creation, including those that were stopped.
        self.reflectors, self.probers = [], []

    def create_reflector(self, scope, transform, post_event):
        self.reflectors.append(FakeReflector(self.client.clock, post_event, scope, transform))
        return self.reflectors[-1]

    def create_prober(self, probe, post_event):
        self.probers.append(FakeProber(self.client.clock, post_event, probe))
        return self.probers[-1]


class EvaluatorHarness:
    """An Evaluator that processes its queue after every event and every advance of the clock."""

    def __init__(self, *checks, **timing):
        self.client = build_fake_client()
        self.clock = self.client.clock
        self.factory = FakeInformerFactory(self.client, PollSettings(2, replay_events=False), self._apply_event)
        self.reflectors, self.probers = self.factory.reflectors, self.factory.probers
        self.evaluator = Evaluator(checks, self.factory, Timing(300, **timing), self.clock.now)
        self.advance_clock(0)

    def _apply_event(self, informer, event):
        self.evaluator.apply_event(informer, event, self.clock.now)
        self.advance_clock(0)

    def advance_clock(self, seconds):
        self.clock.advance(seconds)
        self.evaluator.process_queue(self.clock.now)

    def get_aggregate_status(self):
        return self.evaluator.get_aggregate_status().name

    def get_status(self, name):
        """Return the ResourceStatus of the only object called `name`."""
        (status,) = (
            evaluation.status
            for state in self.evaluator.check_states
            for key, evaluation in state.counter.evaluations.items()
            if key.name == name
        )
        return status

    def get_confirmation_sources(self):
        return {informer.source for informer in self.evaluator.get_confirmation_informers()}
