"""Allocation of a transport's limited watch slots."""

from contextlib import ExitStack
from functools import partial

import pytest
from ansible_collections.kubeready.core.plugins.module_utils._client.watch_limiter import WatchLimiter

from tests.unit.fake_clock import FakeClock


def build_limiter(clock, *, satisfied, unsatisfied):
    limiter = WatchLimiter(max_watches=5, clock=clock)
    sources = [("satisfied", index) for index in range(satisfied)]
    sources += [("unsatisfied", index) for index in range(unsatisfied)]
    for source in sources:
        getattr(limiter, f"mark_{source[0]}")(source)
        with limiter.register_watch(source, lambda: None):
            pass
    return limiter, sources


@pytest.mark.parametrize(
    ("satisfied", "unsatisfied", "expected_states"),
    [
        (4, 1, set()),
        (5, 1, {"satisfied"}),
        (29, 1, {"satisfied"}),
        (20, 4, {"satisfied"}),
        (1, 5, {"satisfied", "unsatisfied"}),
        (0, 6, {"unsatisfied"}),
    ],
)
def test_must_share_when_saturated_prefers_unsatisfied_sources(satisfied, unsatisfied, expected_states):
    limiter, sources = build_limiter(FakeClock(), satisfied=satisfied, unsatisfied=unsatisfied)
    assert {source[0] for source in sources if limiter.must_share(source)} == expected_states


def test_register_watch_on_saturation_interrupts_satisfied_watches():
    limiter, interrupted = WatchLimiter(max_watches=5), []
    limiter.mark_unsatisfied("pending")
    with ExitStack() as open_watches:

        def open_watch(source):
            return open_watches.enter_context(limiter.register_watch(source, partial(interrupted.append, source)))

        for source in "abcde":
            limiter.mark_satisfied(source)
            assert open_watch(source)
        assert not interrupted
        assert open_watch("pending")
        assert interrupted == list("abcde")


def test_newly_satisfied_source_is_demoted_after_delay():
    clock, source = FakeClock(), ("unsatisfied", 0)
    limiter, _sources = build_limiter(clock, satisfied=5, unsatisfied=1)
    for clock.now, is_low_priority in ((100, False), (109, False), (110, True)):
        limiter.mark_satisfied(source)
        assert limiter.is_low_priority(source) == is_low_priority
    limiter.mark_unsatisfied(source)
    assert not limiter.is_low_priority(source)


def test_acquire_slot_limits_low_priority_watches_to_two_of_five():
    limiter = WatchLimiter(max_watches=5)
    with ExitStack() as open_watches:
        for _index in range(2):
            open_watches.enter_context(limiter.acquire_slot(is_low_priority=True))
        assert not limiter._low_priority_slots.acquire(blocking=False)
        for _index in range(3):
            open_watches.enter_context(limiter.acquire_slot(is_low_priority=False))
        assert not limiter._slots.acquire(blocking=False)
