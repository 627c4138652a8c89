from collections import Counter
from pathlib import Path
from types import ModuleType

import pytest
from ansible_collections.kubeready.core.plugins.module_utils._client.cache.source import ReadInfo
from ansible_collections.kubeready.core.plugins.module_utils._engine import state_machine

from .wait_simulation import Simulation, iter_oracle_violations

SEEDS = range(1500)
SLOW_PROBE_SEEDS = range(300)


class WaitDriver:
    """Steps one wait on the sources `a` and `b`. `module` is state_machine or a mutant of it."""

    def __init__(self, module, **timing):
        self.module, self.timing, self.state = module, module.Timing(30, **timing), module.State(0, 30)

    def run_step(self, now, status="SATISFIED", source=None, read=None, *, has_pending_reads=False):
        """Return the actions of the decision, as text."""
        module = self.module
        observation = module.Observation(
            module.AggregateStatus[status], frozenset("ab"), has_pending_reads, source, read
        )
        decision = module.decide_next_step(self.timing, self.state, observation, now)
        self.state = decision.state
        actions = [
            decision.outcome and decision.outcome.name,
            decision.sources_to_confirm and f"confirm {''.join(sorted(decision.sources_to_confirm))}",
            decision.should_start_watches and "watch",
        ]
        return [action for action in actions if action]

    def run_initial_reads(self, read_of_b, status="SATISFIED"):
        read_of_a = ReadInfo(0, 0.1, resource_version=5)
        assert self.run_step(0.1, "UNSATISFIED", "a", read_of_a, has_pending_reads=True) == []
        return self.run_step(read_of_b.response_time, status, "b", read_of_b)


def assert_consistent_initial_reads_succeed(module):
    read = ReadInfo(0, 0.9, resource_version=9, max_object_version=5)
    assert WaitDriver(module).run_initial_reads(read) == ["SATISFIED"]


def assert_slow_initial_reads_are_confirmed(module):
    driver = WaitDriver(module)
    assert driver.run_initial_reads(ReadInfo(0, 1.15)) == ["confirm ab", "watch"]
    assert driver.run_step(1.6, source="a", read=ReadInfo(1.5, 1.6)) == []
    assert driver.run_step(2, source="b", read=ReadInfo(1.5, 2)) == ["SATISFIED"]


def assert_latest_initial_read_needs_no_confirmation(module):
    driver = WaitDriver(module)
    assert driver.run_initial_reads(ReadInfo(1.1, 1.2)) == ["confirm a", "watch"]
    assert driver.run_step(1.3, source="a", read=ReadInfo(1.2, 1.3)) == ["SATISFIED"]


def assert_refresh_rounds_double_the_read_age(module):
    """After three rounds of repetitions, a read is valid for 8 s."""
    driver = WaitDriver(module)
    driver.run_initial_reads(ReadInfo(0, 1.5))
    driver.state = driver.state._replace(refresh_count=3)
    assert driver.run_step(1.5, source="a", read=ReadInfo(1.5, 1.5)) == []
    assert driver.run_step(8.5, source="b", read=ReadInfo(1.5, 8.5)) == ["SATISFIED"]


def assert_expired_initial_reads_are_confirmed(module):
    driver = WaitDriver(module)
    driver.run_step(0.1, "UNSATISFIED", "a", ReadInfo(0, 0.1), has_pending_reads=True)
    driver.run_step(0.2, "UNSATISFIED", "b", ReadInfo(0, 0.2), has_pending_reads=True)
    assert driver.run_step(8) == ["confirm ab", "watch"]


def assert_expired_confirmation_is_repeated(module):
    driver = WaitDriver(module)
    driver.run_initial_reads(ReadInfo(0, 1.5))
    assert driver.run_step(1.6, source="a", read=ReadInfo(1.5, 1.6)) == []
    assert driver.run_step(20) == []
    assert driver.run_step(21, source="b", read=ReadInfo(20.5, 21)) == ["confirm a"]
    assert driver.run_step(22) == []
    # The read of `b` took 19.5 s, so repeating it after 5 s would only make that of `a` older.
    assert driver.run_step(26, source="a", read=ReadInfo(21, 26)) == ["SATISFIED"]


def assert_object_newer_than_a_list_is_confirmed(module):
    read = ReadInfo(0, 0.2, resource_version=9, max_object_version=6)
    assert WaitDriver(module).run_initial_reads(read) == ["confirm ab"]


def assert_non_atomic_list_is_confirmed(module):
    read = ReadInfo(0, 5, is_atomic=False)
    observation = module.Observation(module.AggregateStatus.SATISFIED, frozenset("a"), event_source="a", read=read)
    decision = module.decide_next_step(module.Timing(30), module.State(0, 30), observation, 5)
    assert (decision.outcome, decision.sources_to_confirm) == (None, {"a"})


def assert_second_event_ends_initial_read(module):
    for second_read in (None, ReadInfo(0.1, 0.2)):
        driver = WaitDriver(module)
        driver.run_step(0.1, "UNSATISFIED", "a", ReadInfo(0, 0.1), has_pending_reads=True)
        driver.run_step(0.2, "UNSATISFIED", "a", second_read, has_pending_reads=True)
        assert driver.run_step(0.3, "SATISFIED", "b", ReadInfo(0, 0.3)) == ["confirm ab"]


def assert_regression_or_gap_restarts_stable_for(module):
    driver = WaitDriver(module, stable_for=5)
    assert driver.run_initial_reads(ReadInfo(0, 0.2)) == ["watch"]
    driver.run_step(2, "UNSATISFIED", "a")
    driver.run_step(3, "SATISFIED", "a")
    assert driver.run_step(7) == []
    driver.run_step(7.5, source="b", read=ReadInfo(7, 7.5, has_gap=True))
    assert driver.run_step(12) == []
    assert driver.run_step(12.5) == ["confirm ab"]


def assert_unseen_changes_cause_limited_retries(module):
    driver = WaitDriver(module)

    def poll_sources(now):
        read = ReadInfo(now - 0.5, now, is_polled=True, has_unseen_changes=True)
        return [
            *driver.run_step(now, source="a", read=read),
            *driver.run_step(now + 0.1, source="b", read=read),
            *driver.run_step(now + 0.4),
        ]

    assert driver.run_initial_reads(ReadInfo(0, 1.5)) == ["confirm ab", "watch"]
    assert "SATISFIED" not in poll_sources(3)
    driver.run_step(4, "UNSATISFIED", "a")
    assert driver.run_step(5) == ["confirm ab"]
    successes = ["SATISFIED" in poll_sources(now) for now in (6, 8, 10, 12)]
    assert successes[:2] == [False, False]
    assert successes[-1]


def assert_confirmations_are_rate_limited(module):
    driver, actions = WaitDriver(module), []
    driver.run_initial_reads(ReadInfo(0, 0.2), "UNSATISFIED")
    for index in range(100):
        actions += driver.run_step(1 + index / 100, "UNSATISFIED" if index % 2 else "SATISFIED", "a")
    assert actions == ["confirm ab"] * 4


def assert_failure_outcomes(module):
    assert WaitDriver(module).run_step(30, "UNSATISFIED") == ["TIMED_OUT"]
    assert WaitDriver(module).run_step(5, "STUCK") == ["STUCK"]
    assert WaitDriver(module).run_step(0, "REJECTED", has_pending_reads=True) == ["REJECTED"]
    assert [WaitDriver(module).run_step(now, "FAILED", has_pending_reads=True) for now in (0.5, 1)] == [[], ["FAILED"]]


def assert_single_pass_waits_for_reads_and_timers(module):
    driver = WaitDriver(module, single_pass=True)
    assert driver.run_step(5, "UNSATISFIED", has_pending_reads=True) == []
    assert driver.run_step(6, "PENDING_ON_TIMER") == ["watch"]
    assert driver.run_step(7, "UNSATISFIED") == ["TIMED_OUT"]


@pytest.mark.parametrize(
    "scenario",
    [
        assert_consistent_initial_reads_succeed,
        assert_slow_initial_reads_are_confirmed,
        assert_latest_initial_read_needs_no_confirmation,
        assert_refresh_rounds_double_the_read_age,
        assert_expired_initial_reads_are_confirmed,
        assert_expired_confirmation_is_repeated,
        assert_object_newer_than_a_list_is_confirmed,
        assert_non_atomic_list_is_confirmed,
        assert_second_event_ends_initial_read,
        assert_regression_or_gap_restarts_stable_for,
        assert_unseen_changes_cause_limited_retries,
        assert_confirmations_are_rate_limited,
        assert_failure_outcomes,
        assert_single_pass_waits_for_reads_and_timers,
    ],
)
def test_state_machine_scripted_scenario_passes(scenario):
    scenario(state_machine)


def test_state_machine_random_histories_agree_with_oracle():
    assert list(iter_oracle_violations(state_machine, SEEDS)) == []
    outcome_counts = Counter(Simulation(seed, converges=False).run_wait(state_machine)[0] for seed in range(100))
    assert min(outcome_counts["SATISFIED"], outcome_counts["TIMED_OUT"]) > 5


def test_state_machine_random_histories_with_slow_probes_agree_with_oracle():
    assert list(iter_oracle_violations(state_machine, SLOW_PROBE_SEEDS, has_slow_probes=True)) == []


def build_mutant(original, replacement):
    """Return a copy of state_machine in which the source text `original` is replaced."""
    source = Path(state_machine.__file__).read_text()
    assert source.count(original) == 1
    mutant = ModuleType(state_machine.__name__)
    mutant.__package__ = state_machine.__package__
    exec(source.replace(original, replacement), mutant.__dict__)
    return mutant


@pytest.mark.parametrize(
    ("original", "replacement"),
    [
        ("max(read.max_object_version for read in reads) <= min(read.resource_version for read in reads)", "True"),
        ("if _do_versions_agree(reads):", "if True:"),
        (" and not timing.stable_for", ""),
        (" or has_gap", ""),
        ("state.last_reads[source].info.request_time < stable_at", "False"),
        ("satisfied_since + timing.stable_for", "satisfied_since"),
        ("satisfied_since=None, confirmation_retries=0, ", "confirmation_retries=0, "),
        ("state.confirmation_times.get(source, -math.inf) < stable_at", "source not in state.confirmation_times"),
        ("should_start_watches=True", "should_start_watches=False"),
    ],
)
def test_oracle_mutated_guard_is_detected(original, replacement):
    assert next(iter_oracle_violations(build_mutant(original, replacement), SEEDS), None)


@pytest.mark.parametrize(
    ("original", "replacement"),
    [
        ("and not _get_expired_sources(state, observation.sources, now)", ""),
        ("if not expired:", "if True:"),
    ],
)
def test_oracle_mutated_read_expiry_reports_old_read(original, replacement):
    violations = iter_oracle_violations(build_mutant(original, replacement), SLOW_PROBE_SEEDS, has_slow_probes=True)
    assert "success on an old read" in (violation for _seed, violation in violations)


@pytest.mark.parametrize(
    ("original", "replacement", "scenario"),
    [
        ("spread <= MAX_INITIAL_READ_SPREAD_SECONDS", "True", assert_slow_initial_reads_are_confirmed),
        ("[source].info.request_time <", "[source].info.response_time <", assert_slow_initial_reads_are_confirmed),
        (" and reads[0].is_atomic", "", assert_non_atomic_list_is_confirmed),
        ("= source in state.last_reads", "= False", assert_second_event_ends_initial_read),
        ("= source in observation.sources", "= False", assert_second_event_ends_initial_read),
        ("state.phase is Phase.INITIAL_READ and not timing", "not timing", assert_confirmations_are_rate_limited),
        (
            " or now < state.last_confirmation_time + MIN_CONFIRMATION_INTERVAL_SECONDS",
            "",
            assert_confirmations_are_rate_limited,
        ),
        ("if now < stable_at:", "if False:", assert_regression_or_gap_restarts_stable_for),
        (
            "satisfied_since=None, confirmation_retries=state",
            "confirmation_retries=state",
            assert_unseen_changes_cause_limited_retries,
        ),
        (
            "state.confirmation_retries >= MAX_CONFIRMATION_RETRIES",
            "False",
            assert_unseen_changes_cause_limited_retries,
        ),
        ("confirmation_retries=0, ", "", assert_unseen_changes_cause_limited_retries),
        ("now >= state.deadline", "False", assert_failure_outcomes),
        ("has_pending_reads and _is_in_grace_period(state, now)", "False", assert_failure_outcomes),
        (" and not has_pending_reads", "", assert_single_pass_waits_for_reads_and_timers),
        (" and status is not AggregateStatus.PENDING_ON_TIMER", "", assert_single_pass_waits_for_reads_and_timers),
    ],
)
def test_scenario_mutated_guard_is_detected(original, replacement, scenario):
    mutant = build_mutant(original, replacement)
    with pytest.raises(AssertionError):
        scenario(mutant)
