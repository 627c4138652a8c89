"""How the evaluator treats manifest Jobs that ttlSecondsAfterFinished deletes."""

from datetime import UTC, datetime

import pytest
from ansible_collections.kubeready.core.plugins.module_utils._common.resource_types import KindName
from ansible_collections.kubeready.core.plugins.module_utils._conditions.checks.check import ResourceCheck
from ansible_collections.kubeready.core.plugins.module_utils._conditions.checks.count_constraint import CountConstraint
from ansible_collections.kubeready.core.plugins.module_utils._conditions.model.requirement import Requirement

from .engine_builders import (
    build_object,
)
from .fake_informers import EvaluatorHarness


def build_job_harness():
    """Return a wait for the Jobs "migrate", which has a TTL of 60 seconds, and "other"."""
    constraint = CountConstraint(frozenset({"migrate", "other"}))
    check = ResourceCheck((KindName("Job"),), Requirement(min_uptime=0), constraint, job_ttls={"migrate": 60})
    return EvaluatorHarness(check)


def build_job(harness, name, *, age_seconds, is_complete=True):
    created = datetime.fromtimestamp(harness.clock.get_wall_time() - age_seconds, UTC)
    status = {"conditions": [{"type": "Complete", "status": "True"}]} if is_complete else {"active": 1}
    metadata = {"name": name, "namespace": "default", "creationTimestamp": f"{created:%Y-%m-%dT%H:%M:%SZ}"}
    return {"metadata": metadata, "spec": {"ttlSecondsAfterFinished": 60}, "status": status}


def test_job_placeholder_later_apply_time_is_reevaluated():
    harness = build_job_harness()
    harness.reflectors[0].post_snapshot(build_job(harness, "other", age_seconds=100))
    jobs, events = harness.reflectors
    events.post_snapshot()
    assert (harness.get_status("migrate").reason, harness.get_aggregate_status()) == ("Vanished", "SATISFIED")
    jobs.post_change(build_job(harness, "other", age_seconds=5))
    assert (harness.get_status("migrate").reason, harness.get_aggregate_status()) == ("NotFound", "UNSATISFIED")


def test_job_placeholder_created_job_replaces_it():
    harness = build_job_harness()
    harness.reflectors[0].post_snapshot(build_job(harness, "other", age_seconds=100))
    jobs, events = harness.reflectors
    events.post_snapshot()
    jobs.post_change(build_job(harness, "migrate", age_seconds=0, is_complete=False))
    assert (harness.get_status("migrate").state, harness.get_confirmation_sources()) == ("pending", {jobs})


@pytest.mark.parametrize(
    ("event_reason", "expected_state"), [("Completed", "ready"), ("BackoffLimitExceeded", "failed"), ("", "missing")]
)
def test_job_deleted_between_lists_gets_state_from_events(event_reason, expected_state):
    harness = build_job_harness()
    job = build_job(harness, "migrate", age_seconds=100, is_complete=False)
    harness.reflectors[0].post_snapshot(job)
    harness.reflectors[0].post_snapshot(deleted=[job])
    event = {**build_object("event"), "reason": event_reason, "involvedObject": {"name": "migrate"}}
    (events,) = (reflector for reflector in harness.reflectors if reflector.scope.kind.name == "Event")
    events.post_snapshot(event)
    assert harness.get_status("migrate").state == expected_state


@pytest.mark.parametrize(("is_complete", "expected_status"), [(True, "SATISFIED"), (False, "UNSATISFIED")])
def test_job_deletion_event_keeps_only_finished_job(is_complete, expected_status):
    harness = build_job_harness()
    job = build_job(harness, "migrate", age_seconds=100, is_complete=is_complete)
    harness.reflectors[0].post_snapshot(job, build_job(harness, "other", age_seconds=100))
    harness.reflectors[0].post_deletion(job)
    assert harness.get_aggregate_status() == expected_status
