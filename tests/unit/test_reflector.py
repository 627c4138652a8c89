"""The reflector's list and watch loop, run on the test's thread with a fake clock and a scripted ListerWatcher."""

from types import SimpleNamespace

import pytest
from ansible_collections.kubeready.core.plugins.module_utils._client import errors
from ansible_collections.kubeready.core.plugins.module_utils._client.cache.interfaces import ListResult
from ansible_collections.kubeready.core.plugins.module_utils._client.cache.reflector import Reflector
from ansible_collections.kubeready.core.plugins.module_utils._client.cache.source import (
    ObjectChange,
    PollSettings,
    Snapshot,
)
from ansible_collections.kubeready.core.plugins.module_utils._client.request import Request, RequestAttempt
from ansible_collections.kubeready.core.plugins.module_utils._client.verbs import ResourceQuery
from ansible_collections.kubeready.core.plugins.module_utils._client.watch_limiter import WatchLimiter
from ansible_collections.kubeready.core.plugins.module_utils._common.resource_types import BUILT_IN_BY_NAME

from tests.unit.fake_clock import FakeClock

POD = BUILT_IN_BY_NAME["pod"]
# Watch script step: request a confirmation, which cancels the watch.
CONFIRM = "confirm"
REFUSED = errors.ClientError("connection refused")


class EndOfScript(BaseException):
    pass


def build_pod(version):
    return {"metadata": {"name": "web", "resourceVersion": str(version)}}


class FakeListerWatcher:
    """Serves one pod. Each step is ("list", version or error) or ("watch", *versions or errors or CONFIRM)."""

    kind, resource, reflector = "Pod", None, None

    def __init__(self, client, steps, is_client_responsive):
        self.client, self.steps, self.is_client_responsive = client, list(steps), is_client_responsive
        self.watches = []

    def pop_step(self, verb):
        if not self.steps:
            raise EndOfScript
        if self.is_client_responsive:
            self.client.last_response_time = self.client.clock.now
        expected_verb, *outcomes = self.steps.pop(0)
        assert verb == expected_verb, f"{len(self.steps)} steps before the end"
        return outcomes

    def list_objects(self, handle_object):
        [outcome] = self.pop_step("list")
        if isinstance(outcome, Exception):
            raise outcome
        self.resource, now = POD, self.client.clock.now
        handle_object(build_pod(outcome), POD)
        return ListResult(now, now, str(outcome), ResourceQuery(POD), is_atomic=True)

    def is_complete(self, _keys):
        return False

    def build_watch_attempt(self, _query, resource_version, *, timeout):
        self.watches.append((resource_version, timeout))
        return RequestAttempt(Request("/pods", read_timeout=timeout), clock=self.client.clock)

    def iter_watch_events(self, _query, attempt):
        for outcome in self.pop_step("watch"):
            if isinstance(outcome, Exception):
                raise outcome
            if outcome == CONFIRM:
                self.reflector.request_confirmation()
                return
            yield "MODIFIED", build_pod(outcome)
        attempt.record_headers(200, "")
        self.client.clock.advance(attempt.request.read_timeout)


def run_reflector(*steps, replay_events=False, is_client_responsive=True, max_watches=5):
    """Assert that the requests match `steps`. Return the posted events and each watch's (resourceVersion, timeout)."""
    clock, events = FakeClock(), []
    limiter = WatchLimiter(max_watches=max_watches, clock=clock)
    client = SimpleNamespace(clock=clock, watch_limiter=limiter, latency=None, last_response_time=0)
    lister = FakeListerWatcher(client, steps, is_client_responsive)

    def post_event(event):
        if isinstance(event, Exception) and not isinstance(event, errors.ClientError):
            raise event
        events.append(event)

    def get_version(_key, obj, _resource):
        return int(obj["metadata"]["resourceVersion"])

    lister.reflector = Reflector(client, lister, get_version, PollSettings(1, replay_events=replay_events), post_event)
    lister.reflector.start_watching()
    with pytest.raises(EndOfScript):
        lister.reflector._run_loop()
    return events, lister.watches


def summarize_events(events):
    """Return a list of versions for a snapshot, a version for a change, and the exception for an error."""
    return [
        list(event.changes.values())
        if isinstance(event, Snapshot)
        else event.value
        if isinstance(event, ObjectChange)
        else event
        for event in events
    ]


def test_watch_starts_at_list_version_and_resumes_at_last_event():
    events, watches = run_reflector(("list", 1), ("watch", 2), ("watch", 3, REFUSED))
    assert summarize_events(events) == [[1], 2, 3]
    assert watches == [("1", 6), ("2", 6), ("3", 6)]


def test_watch_expired_relists_and_reports_gap():
    events, watches = run_reflector(("list", 1), ("watch", errors.ExpiredError("410")), ("list", 5))
    assert summarize_events(events) == [[1], [5]]
    assert [event.read_info.has_gap for event in events] == [False, True]
    assert watches[-1] == ("5", 6)


def test_confirmation_without_changes_posts_empty_snapshot():
    events, _watches = run_reflector(("list", 1), ("watch", CONFIRM), ("list", 1))
    assert summarize_events(events) == [[1], []]


def test_confirmation_with_replay_events_runs_short_watch_first():
    events, watches = run_reflector(("list", 1), ("watch", CONFIRM), ("list", 1), ("watch",), replay_events=True)
    assert summarize_events(events) == [[1], []]
    assert watches[1] == ("1", 1)


def test_lagging_watch_is_replayed_before_snapshot():
    events, _watches = run_reflector(("list", 1), ("watch", CONFIRM), ("list", 3), ("watch", 2, 3))
    assert summarize_events(events) == [[1], 2, 3, []]
    assert not events[-1].read_info.has_gap


def test_replay_without_events_relists_and_reports_gap():
    events, _watches = run_reflector(("list", 1), ("watch", CONFIRM), ("list", 3), ("watch",), ("list", 3))
    assert summarize_events(events) == [[1], [3]]
    assert events[-1].read_info.has_gap


def test_forbidden_watch_falls_back_to_polling_then_watches_again():
    events, _watches = run_reflector(
        ("list", 1), ("watch", errors.ForbiddenError("403")), *[("list", 1)] * 5, ("watch", 2)
    )
    assert [event.read_info.is_polled for event in events[:-1]] == [False, True, True, True, True, False]
    assert events[-1].value == 2


def test_watch_failure_after_successful_relist_falls_back_to_polling():
    events, _watches = run_reflector(
        ("list", 1), *[("watch", REFUSED)] * 3, ("list", 1), ("watch", REFUSED), ("list", 1)
    )
    assert [event.read_info.is_polled for event in events] == [False, False, True]


def test_first_list_failure_is_reported_immediately():
    events, _watches = run_reflector(("list", REFUSED), ("list", 1))
    assert summarize_events(events) == [REFUSED, [1]]


@pytest.mark.parametrize(
    ("is_client_responsive", "failure_count", "is_reported"),
    [(False, 2, False), (False, 7, True), (True, 7, False), (True, 20, True)],
)
def test_failures_after_sync_are_reported_only_as_outage(is_client_responsive, failure_count, is_reported):
    steps = [("list", 1), ("watch", CONFIRM), *[("list", REFUSED)] * failure_count]
    events, _watches = run_reflector(*steps, is_client_responsive=is_client_responsive)
    assert (REFUSED in events) == is_reported


def test_stalled_watches_beside_idle_watches_are_no_outage():
    stalled_watches = [("watch", errors.StalledWatchError("no response"))] * 7
    events, _watches = run_reflector(("list", 1), *stalled_watches, is_client_responsive=False)
    assert summarize_events(events) == [[1]]


def test_quiet_watch_is_followed_by_periodic_relist():
    events, _watches = run_reflector(("list", 1), *[("watch",)] * 11, ("list", 1))
    assert summarize_events(events) == [[1], []]


def test_saturated_limiter_restricts_reflector_to_short_watches():
    _events, watches = run_reflector(("list", 1), ("watch",), max_watches=0)
    assert watches == [("1", 1), ("1", 1)]
