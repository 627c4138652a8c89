"""How long a Ready pod must have run, on a clock that the test sets."""

import time

import pytest

from tests.cluster import objects
from tests.cluster.objects import build_running_container, build_terminated_state

from .support import FakeContext

DEPLOYMENT = objects.build_deployment("web", "shop")


def build_context(*cluster_objects, **options):
    return FakeContext(*cluster_objects, server_time=time.time(), **options)


def build_pod(container_status, has_probe=False, **options):
    pod = objects.build_owned_pod(DEPLOYMENT, "web-1", [container_status], **options)
    pod["spec"]["containers"][0]["readinessProbe"] = {"tcpSocket": {"port": 80}} if has_probe else None
    return pod


def build_restarted_container(uptime, previous_run, exit_age=None, **options):
    last_state = build_terminated_state(uptime if exit_age is None else exit_age, previous_run, **options)
    return build_running_container(uptime, restartCount=2, lastState=last_state)


@pytest.mark.parametrize(
    ("build_status", "has_probe", "pending_reason", "ready_time"),
    [
        (lambda: build_running_container(1), True, None, 0),
        (lambda: build_running_container(60), False, None, 0),
        (lambda: build_running_container(1), False, "JustStarted", 5),
        # A node clock that is ten minutes ahead adds no delay.
        (lambda: build_running_container(-600), False, "JustStarted", 5),
        (lambda: build_restarted_container(10, previous_run=30), True, "Restarted", 24),
        (lambda: build_restarted_container(1, previous_run=3), False, "Restarted", 5),
        # The restart back-off exceeds a minute.
        (lambda: build_restarted_container(1, previous_run=20, exit_age=161), True, "Restarted", 22),
        (lambda: build_restarted_container(40, previous_run=30), True, None, 0),
        (lambda: build_restarted_container(10, previous_run=300), True, "Restarted", 52),
        (lambda: build_restarted_container(70, previous_run=86400), True, None, 0),
        (lambda: build_restarted_container(8, previous_run=3000, exit_code=255, reason="Unknown"), False, None, 0),
    ],
)
def test_ready_pod_and_its_deployment_are_pending_until_the_required_uptime(
    build_status, has_probe, pending_reason, ready_time
):
    pod = build_pod(build_status(), has_probe)
    for obj, ready_reason in ((pod, "Ready"), (DEPLOYMENT, "Available")):
        context = build_context(pod)
        status = context.evaluate(obj)
        assert (status.state, status.reason) == (
            ("pending", pending_reason) if pending_reason else ("ready", ready_reason)
        )
        assert context.evaluate(obj, min_uptime=0).state == "ready"
        assert context.evaluate(obj, now=ready_time).state == "ready"


def test_deployment_message_names_the_restarted_pod_and_its_required_uptime():
    status = build_context(build_pod(build_restarted_container(10, previous_run=30), has_probe=True)).evaluate(
        DEPLOYMENT
    )
    assert status.message.endswith("but pod web-1 must run for longer to rule out a crash loop")
    assert status.blocking_pods[0].status.message.endswith("it must run for 32s to rule out a crash loop")


def test_new_container_on_a_node_with_a_slow_clock_still_needs_min_uptime():
    pod = build_pod(build_running_container(600), metadata={"creationTimestamp": objects.format_timestamp()})
    pod["status"]["startTime"] = objects.format_timestamp(601)
    context = build_context(pod)
    assert [context.evaluate(pod, now).state for now in (0, 5)] == ["pending", "ready"]


def test_terminating_evicted_or_unreadable_pods_do_not_block_a_ready_deployment():
    terminating = build_pod(build_running_container(1), metadata={"deletionTimestamp": objects.format_timestamp()})
    evicted = {**build_pod(build_running_container(1)), "status": {"phase": "Failed", "reason": "Evicted"}}
    for context in (
        build_context(),
        build_context(terminating),
        build_context(evicted),
        build_context(forbidden=["Pod"]),
    ):
        assert context.evaluate(DEPLOYMENT).state == "ready"
