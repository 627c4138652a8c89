import pytest
from ansible_collections.kubeready.core.plugins.module_utils._common.formatting import format_duration
from ansible_collections.kubeready.core.plugins.module_utils._report.progress import ProgressReporter, ProgressStatus


def simulate_progress(duration, get_ready_count):
    """Return the lines that a wait of `duration` seconds writes, with a tick every 0.1 s."""
    lines = []
    reporter = ProgressReporter(write=lines.append)
    for elapsed in (tick / 10 for tick in range(duration * 10)):
        if reporter.is_due(elapsed):
            status = ProgressStatus(get_ready_count(elapsed), 900, "Node a: not yet")
            reporter.write_status(status, elapsed=elapsed, remaining=600 - elapsed)
    return lines


def test_unchanged_status_is_repeated_every_30_seconds():
    assert simulate_progress(65, lambda _elapsed: 12) == [
        "12 of 900 ready, 9m59s left: Node a: not yet",
        "still 12 of 900 ready, 9m29s left: Node a: not yet",
        "still 12 of 900 ready, 8m59s left: Node a: not yet",
    ]


def test_changing_status_is_rate_limited():
    assert 20 < len(simulate_progress(120, lambda elapsed: int(elapsed * 5))) < 32


@pytest.mark.parametrize(
    ("seconds", "text"), [(0.04, "0.04s"), (1.26, "1.3s"), (59.7, "1m"), (300, "5m"), (5401, "1h30m1s")]
)
def test_format_duration_rounds_to_a_readable_precision(seconds, text):
    assert format_duration(seconds) == text
