"""Failed Jobs and terminated pods that their owners no longer count, and install hooks that no upgrade runs again."""

import pytest
from ansible_collections.kubeready.core.plugins.module_utils._conditions.checks.status_counter import StatusCounter
from ansible_collections.kubeready.core.plugins.module_utils._conditions.model.context import NotSyncedError
from ansible_collections.kubeready.core.plugins.module_utils._conditions.model.evaluation import Evaluation
from ansible_collections.kubeready.core.plugins.module_utils._conditions.model.status import SUPERSEDED, make_ready

from tests.cluster import objects
from tests.cluster.objects import build_condition, build_owner_metadata, format_timestamp

from .support import FakeContext, get_object_key, parse_checks
from .test_built_in_edge_cases import assert_status
from .test_related_object_checks import evaluate_against_manifest


def build_run(name, condition, seconds_ago=0, cron_job="nightly"):
    job = objects.build_job(name, "shop", status={"conditions": [build_condition(condition)] if condition else []})
    owner = build_owner_metadata("CronJob", cron_job) if cron_job else {}
    job["metadata"].update(owner, creationTimestamp=format_timestamp(seconds_ago))
    return job


def build_cron_job(scheduled_ago, succeeded_ago):
    times = {"lastScheduleTime": format_timestamp(scheduled_ago), "lastSuccessfulTime": format_timestamp(succeeded_ago)}
    return objects.build_object("batch/v1", "CronJob", "nightly", "shop", status=times)


def build_pod(name, owner_kind, owner_name, phase="Failed"):
    metadata = build_owner_metadata(owner_kind, owner_name)
    return objects.build_pod(name, "shop", ready=phase == "Running", phase=phase, metadata=metadata)


FAILED_RUN = build_run("nightly-9", "Failed", 600)
SAME_SECOND_RUN = build_run("nightly-10", "Complete")
SAME_SECOND_RUN["metadata"]["creationTimestamp"] = FAILED_RUN["metadata"]["creationTimestamp"]


@pytest.mark.parametrize(
    ("others", "reason"),
    [
        ([build_run("manual", "Complete", 300)], "Superseded"),
        ([SAME_SECOND_RUN], "Superseded"),
        ([build_cron_job(300, 290)], "Superseded"),
        ([build_run("nightly-10", None)], "NewerRunActive"),
        ([], None),
        ([build_run("nightly-8", "Complete", 900)], None),
        ([build_run("nightly-10", "Failed")], None),
        ([build_run("weekly-10", "Complete", cron_job="weekly")], None),
        ([build_cron_job(300, 900)], None),
        # An older run that overlapped the failed run succeeded last.
        ([build_cron_job(601, 10)], None),
    ],
)
def test_failed_cron_job_run_and_its_pod_count_until_a_newer_run_succeeds(others, reason):
    context = FakeContext(FAILED_RUN, *others)
    job_status, pod_status = map(context.evaluate, (FAILED_RUN, build_pod("a", "Job", "nightly-9")))
    if not reason:
        assert_status(job_status, "failed", "the Job failed")
        assert_status(pod_status, "stuck", "the pod has terminated")
        return
    assert (job_status.reason, pod_status.reason) == (reason, reason)
    message = (
        "no longer counts it" if reason == "Superseded" else "newer Job nightly-10 of its CronJob has not finished"
    )
    assert_status(job_status, "pending", message)


@pytest.mark.parametrize("options", [{"name": "nightly-9"}, {"fail_if": "status.conditions"}])
def test_failed_cron_job_run_named_or_matching_fail_if_stays_failed(options):
    assert FakeContext(build_run("nightly-10", "Complete")).evaluate(FAILED_RUN, **options).state == "failed"


def test_failed_cron_job_run_unread_owner_is_pending_unless_forbidden():
    class UnsyncedContext(FakeContext):
        def list_objects(self, _query):
            raise NotSyncedError("ServerError", "the server answered 500")

    assert_status(UnsyncedContext().evaluate(FAILED_RUN), "pending", "cannot read its owner: the server answered 500")
    assert_status(FakeContext(forbidden=["CronJob"]).evaluate(FAILED_RUN), "failed", "the Job failed")


@pytest.mark.parametrize(("condition", "is_superseded"), [("Complete", True), ("Failed", False), (None, False)])
def test_failed_pod_of_a_job_counts_until_the_job_completes(condition, is_superseded):
    status = FakeContext(build_run("once", condition, cron_job=None)).evaluate(build_pod("a", "Job", "once"))
    assert status.reason == ("Superseded" if is_superseded else "PodFailed")


@pytest.mark.parametrize(
    ("desired", "available", "running_count", "is_superseded"),
    [(0, 0, 0, True), (1, 1, 1, True), (2, 1, 1, False), (2, 2, 1, False)],
)
def test_evicted_replica_counts_until_its_owner_has_enough_ready_pods(desired, available, running_count, is_superseded):
    status = objects.build_rollout_status(desired, available)
    owner = objects.build_workload("ReplicaSet", "web", "shop", replicas=desired, status=status)
    evicted = build_pod("evicted", "ReplicaSet", "web")
    running = [build_pod(f"web-{index}", "ReplicaSet", "web", "Running") for index in range(running_count)]
    assert FakeContext(owner, evicted, *running).evaluate(evicted).reason == (
        "Superseded" if is_superseded else "PodFailed"
    )


def test_status_counter_superseded_object_is_excluded_from_the_count():
    [check] = parse_checks(kind="job", count=1)
    counter, old_key = StatusCounter(check.count_constraint), get_object_key(FAILED_RUN)
    counter.update(old_key, Evaluation(SUPERSEDED), now=0)
    assert counter.describe_count_mismatch() == "0 found, expected exactly 1"
    counter.update(get_object_key(SAME_SECOND_RUN), Evaluation(make_ready("Complete", "")), now=0)
    assert counter.is_satisfied()
    counter.update(old_key, None, now=0)
    assert (counter.is_satisfied(), counter.match_count) == (True, 1)


@pytest.mark.parametrize(
    ("hook", "condition", "state"),
    [
        ("post-install", "Complete", "ready"),
        ("pre-install", "Complete", "ready"),
        ("post-install", None, "pending"),
        ("post-install", "Failed", "pending"),
        ("post-install,post-upgrade", "Complete", "pending"),
    ],
)
def test_hook_with_previous_image_is_ready_only_if_completed_and_install_only(hook, condition, state):
    manifest = objects.build_job("seed", "shop", image="app:2")
    manifest["metadata"]["annotations"] = {"helm.sh/hook": hook}
    status = evaluate_against_manifest(manifest, build_run("seed", condition, cron_job=None))
    assert_status(status, state, 'has the image "exit0"; the manifest has "app:2"')
    assert status.has_note == (state == "ready")
