from types import SimpleNamespace
from urllib.parse import parse_qsl, urlsplit

import pytest
from ansible_collections.kubeready.core.plugins.module_utils._client.probes import pod_logs
from ansible_collections.kubeready.core.plugins.module_utils._client.probes.executor import REGISTRATIONS, ProbeClients
from ansible_collections.kubeready.core.plugins.module_utils._client.probes.regex import RegexMatcher
from ansible_collections.kubeready.core.plugins.module_utils._client.request import Response
from ansible_collections.kubeready.core.plugins.module_utils._client.subprocesses import SubprocessManager
from ansible_collections.kubeready.core.plugins.module_utils._common.probes import LogMatchProbe, LogTailProbe

from tests.cluster.container_log import SimulatedLog

from .fake_clock import FakeClock


class CountingSubprocessManager(SubprocessManager):
    command_count = 0

    def stream_output(self, *arguments, **keywords):
        self.command_count += 1
        return super().stream_output(*arguments, **keywords)


class LogHarness:
    def __init__(self):
        self.clock, self.subprocesses = FakeClock(), CountingSubprocessManager()
        self.matcher = RegexMatcher(self.subprocesses)
        self.log = None
        # The time that a request takes to reach the kubelet.
        self.request_delay = 0

    def send_request(self, request):
        self.clock.advance(self.request_delay)
        return Response(200, self.log.read_text(dict(parse_qsl(urlsplit(request.path).query))).encode(), 0, 0)

    def create_runner(self, probe, lines):
        self.log = SimulatedLog(lines, self.clock.get_monotonic_time)
        client = SimpleNamespace(clock=self.clock, latency=0, send_request=self.send_request)
        return REGISTRATIONS[type(probe)].create_runner(probe, ProbeClients(client, None, self.matcher))

    def create_search(self, pattern, lines):
        return self.create_runner(LogMatchProbe("default", "web", "app", pattern, run_id=0), lines)


@pytest.fixture
def harness():
    harness = LogHarness()
    yield harness
    harness.matcher.close()
    harness.subprocesses.close()


def test_log_search_after_first_read_fetches_only_new_lines_in_one_process(harness):
    search = harness.create_search(r"^ready \d+$", ["starting"] * 1000)
    assert search().error == "does not match"
    for line in ("loading", "ready 1"):
        harness.log.append_line(line)
        harness.clock.advance(10)
        assert search().succeeded is (line == "ready 1")
    assert search().succeeded
    assert harness.log.response_sizes == [9000, len("loading\n"), len("ready 1\n")]
    assert harness.subprocesses.command_count == 1


def test_log_search_with_delayed_request_skips_no_line(harness):
    search = harness.create_search("ready", ["starting"])
    assert not search().succeeded
    harness.log.append_line("ready")
    harness.request_delay = 10
    assert [search().succeeded, search().succeeded] == [False, True]


def test_log_search_with_line_hidden_by_clock_step_finds_it_in_a_full_read(harness):
    search = harness.create_search("ready", ["starting"])
    assert not search().succeeded
    harness.log = SimulatedLog(["starting", "ready"], harness.clock.get_monotonic_time)
    assert not search().succeeded
    harness.clock.advance(60)
    assert search().succeeded


@pytest.mark.parametrize(
    ("pattern", "is_match"),
    [(r"(?s)starting.*ready", True), (r"starting\nready", True), (r"starting[\s\S]+ready", True), (r"\Aready", False)],
)
def test_log_search_with_multiline_pattern_matches_the_whole_log(harness, pattern, is_match):
    search = harness.create_search(pattern, ["starting"])
    assert not search().succeeded
    harness.log.append_line("ready")
    assert search().succeeded is is_match


@pytest.mark.parametrize(("line_count", "line_bytes"), [(20_000, 900), (20, 1 << 20)])
def test_log_search_with_tail_above_byte_limit_includes_the_newest_line(harness, line_count, line_bytes):
    assert harness.create_search("ready", [*["x" * line_bytes] * line_count, "ready"])().succeeded


def test_log_search_with_line_cut_by_byte_limit_does_not_match_its_prefix(harness):
    padding = "x" * (pod_logs._MAX_LOG_BYTES - len("\nready"))
    result = harness.create_search("^ready$", [padding, "ready: false"])()
    assert result.error == "does not match in its first 8 MiB or its last 10000 lines"


@pytest.mark.parametrize(("line_bytes", "expected_count"), [(400, 200), (10_000, 81)])
def test_log_tail_with_long_lines_ends_with_the_newest(harness, line_bytes, expected_count):
    lines = [str(index).ljust(line_bytes) for index in range(300)]
    probe = LogTailProbe("default", "web", "app", is_previous=False, line_count=200)
    assert harness.create_runner(probe, lines)().value == lines[-expected_count:]
