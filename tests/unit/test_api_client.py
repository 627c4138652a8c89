"""Retries, hedging and kubeconfig reloads, with a fake clock and a scripted transport. No thread is started."""

from contextlib import suppress
from itertools import pairwise

import pytest
from ansible_collections.kubeready.core.plugins.module_utils._client import errors
from ansible_collections.kubeready.core.plugins.module_utils._client import request as request_module
from ansible_collections.kubeready.core.plugins.module_utils._client.api_client import ApiClient
from ansible_collections.kubeready.core.plugins.module_utils._client.config.settings import ConnectionSettings
from ansible_collections.kubeready.core.plugins.module_utils._client.request import Request, RequestAttempt
from ansible_collections.kubeready.core.plugins.module_utils._client.transport.base import Endpoint

from tests.unit.fake_clock import FakeClock

REQUEST = Request("/api")
LIST_REQUEST = Request("/api/v1/pods", list_key="pods")
REFUSED = errors.ClientError("connection refused")


class Stall(BaseException):
    """Ends an attempt with no chunk and no error. To the caller, that is a stalled connection."""


class LimitedClock(FakeClock):
    def advance(self, seconds):
        super().advance(seconds)
        if self.now > 1300:
            raise TimeoutError("still waiting after 300s")


class FakeTransport:
    def __init__(self, factory, pinned_endpoint):
        self.factory = factory
        self.endpoint = Endpoint(pinned_endpoint.server or factory.server, factory.namespace)
        self.has_server_changed = self.endpoint.server != factory.server

    def send_request(self, attempt):
        """Run the next script: a list of chunks to yield, exceptions to raise and functions to call."""
        self.factory.attempts.append(attempt)
        for step in self.factory.scripts.pop(0):
            if isinstance(step, BaseException):
                raise step
            if callable(step):
                step()
            else:
                attempt.record_headers(200, "Sat, 09 Jan 2027 14:00:00 GMT")
                yield step


class FakeTransportFactory:
    max_requests, max_watches, max_proxied_requests = 2, 1, 1
    has_expired_credentials = False

    def __init__(self):
        self.server, self.namespace = "https://first", "first"
        self.scripts, self.attempts, self.pinned_endpoints = [], [], []
        self.invalidation_count = 0

    def invalidate_credentials(self):
        self.invalidation_count += 1

    def create_transport(self, pinned_endpoint):
        self.pinned_endpoints.append(pinned_endpoint)
        return FakeTransport(self, pinned_endpoint)


@pytest.fixture
def factory():
    return FakeTransportFactory()


@pytest.fixture
def client(factory, monkeypatch):
    def run_inline(target):
        with suppress(Stall):
            target()

    monkeypatch.setattr(request_module, "start_daemon_thread", run_inline)
    return ApiClient(ConnectionSettings(), clock=LimitedClock(), transport_factory=factory)


def send_request(client, *scripts, request=REQUEST):
    client.transport_factory.scripts = list(scripts)
    client.transport_factory.attempts.clear()
    return client.send_request(request).body


def test_connection_failure_after_recent_response_is_retried_twice_without_delay(client):
    send_request(client, [b"{}"])
    assert send_request(client, [REFUSED], [REFUSED], [b"ok"]) == b"ok"
    assert client.clock.now == 1000
    with pytest.raises(errors.ClientError, match="refused"):
        send_request(client, [REFUSED], [REFUSED], [REFUSED], [b"ok"])


@pytest.mark.parametrize(
    ("idle_seconds", "script"), [(11, [REFUSED]), (0, [errors.ServerError("500")]), (0, [b"partial", REFUSED])]
)
def test_failure_when_idle_or_after_response_is_not_retried(client, idle_seconds, script):
    send_request(client, [b"{}"])
    client.clock.advance(idle_seconds)
    with pytest.raises(errors.ClientError):
        send_request(client, script, [b"ok"])


def test_stalled_request_is_hedged_with_backoff(client, factory):
    send_request(client, [b"{}"])
    assert send_request(client, *[[Stall()]] * 8, [b"ok"]) == b"ok"
    start_times = [attempt.start_time for attempt in factory.attempts]
    assert [int(later - earlier) for earlier, later in pairwise(start_times)] == [1, 1, 1, 1, 1, 1, 2, 4]


def test_hedged_request_keeps_only_first_and_latest_attempt_open(client, factory):
    open_states = []

    def record_open_states():
        open_states.extend(not attempt.is_cancelled for attempt in factory.attempts)

    send_request(client, *[[Stall()]] * 3, [record_open_states, b"ok"])
    assert open_states == [True, False, False, True]
    assert all(attempt.is_cancelled for attempt in factory.attempts)


def test_open_request_holds_a_request_slot(client):
    acquired = []
    send_request(
        client, [lambda: acquired.extend(client._request_slots.acquire(blocking=False) for _ in range(2)), b"ok"]
    )
    assert acquired == [True, False]


def get_hedge_delays(client, *, stall_count):
    """Return the whole seconds between the attempts of a list that is sent `stall_count` times without a response."""
    attempts = client.transport_factory.attempts

    def record_send():
        attempts[-1].record_send()

    send_request(client, *[[record_send, Stall()]] * stall_count, [b"ok"], request=LIST_REQUEST)
    return [int(later.start_time - earlier.start_time) for earlier, later in pairwise(attempts)]


@pytest.mark.parametrize(
    ("previous_seconds", "expected_delays"), [(None, [8, 16, 32]), (0, [1, 16, 32]), (4, [10, 20, 40])]
)
def test_sent_list_is_hedged_early_only_if_it_was_fast_before(client, previous_seconds, expected_delays):
    if previous_seconds is not None:
        send_request(client, [lambda: client.clock.advance(previous_seconds), b"{}"], request=LIST_REQUEST)
    for _index in range(10):
        send_request(client, [b"{}"])
    assert get_hedge_delays(client, stall_count=3) == expected_delays


@pytest.mark.parametrize(("elapsed_seconds", "expected_delays"), [(0, [1, 1, 2, 2]), (31, [8, 16, 32, 64])])
def test_sent_list_is_hedged_early_shortly_after_a_frozen_endpoint(client, elapsed_seconds, expected_delays):
    send_request(client, [Stall()], [b"{}"])
    client.clock.advance(elapsed_seconds)
    assert get_hedge_delays(client, stall_count=4) == expected_delays


def test_list_stalled_in_handshake_is_hedged_early_and_sent_once(client, factory):
    send_request(client, [b"{}"])
    states = []

    def send_and_record_states():
        factory.attempts[-1].record_send()
        states.extend(attempt.is_cancelled for attempt in factory.attempts)

    send_request(client, [Stall()], [send_and_record_states, b"ok"], request=LIST_REQUEST)
    assert (states, int(client.clock.now)) == ([True, False], 1001)


@pytest.mark.parametrize(
    "fields",
    [
        {"is_proxied": True},
        {"dry_run": request_module.DryRun("apply", b"{}")},
        {"write": request_module.WriteOperation("DELETE")},
    ],
)
def test_proxied_dry_run_or_write_request_is_not_hedged(client, factory, fields):
    with pytest.raises(TimeoutError):
        send_request(client, [Stall()], [b"ok"], request=REQUEST._replace(**fields))
    assert len(factory.attempts) == 1


def test_stalled_body_times_out(client):
    with pytest.raises(errors.ReadTimeoutError, match="stalled for 12s"):
        send_request(client, [b"partial", Stall()])


@pytest.mark.parametrize(
    ("other_request_delay", "expected_error"), [(2, errors.StalledWatchError), (0.5, TimeoutError)]
)
def test_watch_without_response_fails_only_if_later_request_succeeds(
    client, factory, other_request_delay, expected_error
):
    factory.scripts = [
        [lambda: client.clock.advance(other_request_delay), lambda: send_request(client, [b"{}"]), Stall()]
    ]
    with pytest.raises(expected_error):
        list(client.stream_watch(RequestAttempt(REQUEST, clock=client.clock)))


@pytest.mark.parametrize(("elapsed_seconds", "expected_error"), [(0, errors.StalledWatchError), (31, TimeoutError)])
def test_watch_without_response_fails_shortly_after_a_frozen_endpoint(client, factory, elapsed_seconds, expected_error):
    send_request(client, [Stall()], [b"{}"])
    client.clock.advance(elapsed_seconds)
    factory.scripts = [[Stall()]]
    with pytest.raises(expected_error):
        list(client.stream_watch(RequestAttempt(REQUEST, clock=client.clock)))


@pytest.mark.parametrize("is_replay", [False, True])
def test_only_a_replay_watch_leaves_the_watch_slot_free(client, factory, is_replay):
    acquired, attempt = [], RequestAttempt(REQUEST, clock=client.clock)
    attempt.is_replay = is_replay
    factory.scripts = [[lambda: acquired.append(client.watch_limiter._slots.acquire(blocking=False)), b"{}"]]
    list(client.stream_watch(attempt))
    assert acquired == [is_replay]


def test_timed_out_handshake_does_not_count_as_latency(client):
    send_request(client, [b"{}"])
    send_request(client, [lambda: client.clock.advance(9), REFUSED], [lambda: client.clock.advance(0.5), b"{}"])
    assert client.latency == 0.5


def test_watch_events_split_across_chunks_are_reassembled(client, factory):
    factory.scripts = [[b'{"a"', b': 1}\n\n{"b"', b": 2}"]]
    assert list(client.stream_watch(RequestAttempt(REQUEST, clock=client.clock))) == [{"a": 1}, {"b": 2}]


@pytest.mark.parametrize(
    ("error_type", "elapsed_seconds", "expected_loads"),
    [
        (errors.UnauthorizedError, 0, 2),
        (errors.TlsError, 0, 2),
        (errors.ForbiddenError, 0, 1),
        (errors.ForbiddenError, 2, 2),
        (errors.ServerError, 2, 1),
    ],
)
def test_kubeconfig_is_reloaded_only_after_credential_errors(
    client, factory, error_type, elapsed_seconds, expected_loads
):
    send_request(client, [b"{}"])
    client.clock.advance(elapsed_seconds)
    with pytest.raises(error_type):
        send_request(client, [error_type("failed")])
    client.connect()
    assert len(factory.pinned_endpoints) == expected_loads
    assert factory.invalidation_count == (error_type is errors.UnauthorizedError)


@pytest.mark.parametrize(("has_response", "expected_name"), [(True, "first"), (False, "second")])
def test_endpoint_is_pinned_by_first_response(client, factory, has_response, expected_name):
    if has_response:
        send_request(client, [b"{}"])
    with pytest.raises(errors.TlsError):
        send_request(client, [errors.TlsError("failed")])
    factory.server, factory.namespace = "https://second", "second"
    assert (client.connect().endpoint.server, client.namespace) == (f"https://{expected_name}", expected_name)


def test_reload_after_403_ignores_credentials_of_another_server(client, factory):
    send_request(client, [b"{}"])
    transport, factory.server = client.connect(), "https://second"
    client.clock.advance(2)
    with pytest.raises(errors.ForbiddenError):
        send_request(client, [errors.ForbiddenError("failed")])
    assert client.connect() is transport


def test_server_clock_uses_date_header_and_ignores_invalid_one(client):
    send_request(client, [b"{}"])
    client.server_clock.record_date_header("not a date", 1000)
    assert client.server_clock.get_server_time(1010) == 1_799_503_210
