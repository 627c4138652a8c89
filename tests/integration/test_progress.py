"""The causes that progress lines show while a task is still waiting."""

import re

from tests.cluster import objects
from tests.support.ansible import build_task
from tests.support.modes import ALL_MODES


def test_progress_shows_causes_and_the_remaining_uptime_before_the_wait_ends(modes, api, proxy, namespace):
    # This Deployment sorts first by name, and the missing ConfigMap by state, but neither has a failing pod.
    rolling = api.create_object(objects.build_deployment("api", namespace, ready=False))
    owner = api.create_object(objects.build_deployment("web", namespace, ready=False))
    backing_off = objects.build_container_status(
        {"waiting": {"reason": "CrashLoopBackOff"}}, restartCount=2, lastState=objects.build_terminated_state(2, 50)
    )
    crashing = api.create_object(objects.build_owned_pod(owner, "web-1", [backing_off], ready=False))
    pulling = objects.build_owned_pod(owner, "web-2", [objects.IMAGE_PULL_BACKOFF_CONTAINER], ready=False)
    pulling = api.create_object(pulling)
    api.create_object(objects.build_event(pulling, "FailedToRetrieveImagePullSecret", "no Secret registry-login"))
    task = build_task(
        "wait_resources", resources=["deploy/api", "deploy/web", "cm/late"], min_uptime=600, log_lines=5, timeout=140
    )
    run = modes.start(task, modes=ALL_MODES)

    def wait_for_line(pattern):
        modes.wait_until(lambda mode: re.search(rf"(?m)^  \[{mode}\] .*{pattern}$", run.stderr), pattern)

    wait_for_line(r'1 pod \(web-1\): CrashLoopBackOff: container "app" terminated with exit code 1 after 50s.*')
    wait_for_line(f"    kubectl logs -n {namespace} web-1 -c app --previous")
    wait_for_line(r"1 pod \(web-2\): ImagePullBackOff.*")
    wait_for_line(r"1 pod \(web-2\): FailedToRetrieveImagePullSecret: no Secret registry-login")
    started = api.create_object(objects.build_owned_pod(owner, "web-3", [objects.build_running_container(60)]))
    api.create_object(objects.build_minimal_object("ConfigMap", "late", namespace))
    for pod in (crashing, pulling):
        api.delete_object(pod)
    for deployment in (rolling, owner):
        api.set_status(deployment, objects.build_rollout_status())
    wait_for_line(r"but pod web-3 must run for longer to rule out a crash loop \([789]m\w* more\)")
    api.delete_object(started)
    assert [result["ready"] for result in run.get_host_results()] == [True] * len(ALL_MODES)
    assert run.stderr.count("no Secret registry-login") == len(ALL_MODES)
    assert not [request for request in proxy.requests if request.path.endswith("/log")]
