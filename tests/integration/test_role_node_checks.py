"""The checks of the role's stages that compare nodes: scheduling, static pods, and pods on ignored nodes."""

import pytest

from tests.cluster import objects
from tests.cluster.objects import CONTROL_PLANE_LABELS, build_condition, build_node
from tests.support.ansible import build_single_pass_task

CORDONED = {"unschedulable": True}
TAINTED = {"taints": [{"key": "node-role.kubernetes.io/control-plane", "effect": "NoSchedule"}]}
UNDER_PRESSURE = [build_condition("Ready"), build_condition("DiskPressure")]


def run_tasks(ansible, control_plane, *tasks):
    defaults = {"group/kubeready.core.wait": {"kubeconfig": control_plane.kubeconfig}}
    return ansible.start_play(tasks, ignore_errors=True, module_defaults=defaults).get_results_by_host()["controller"]


def test_role_nodes_stage_with_no_schedulable_worker_is_unmet_and_taints_are_a_note(ansible, control_plane, api):
    api.create_object(build_node("server", labels=CONTROL_PLANE_LABELS, spec=TAINTED))
    api.create_object(build_node("cordoned", spec=CORDONED))
    api.create_object(build_node("full", conditions=UNDER_PRESSURE))
    api.create_object(build_node("free"))
    variables = {
        "post_bootstrap_kubeconfig": control_plane.kubeconfig,
        "post_bootstrap_timeout": 0,
        "post_bootstrap_on_timeout": "warn",
        "post_bootstrap_skip": ["components", "dns", "system", "network", "api_services", "webhooks", "settled"],
    }
    tasks = []
    for ignore in ([], ["node/free"], ["node/free", "node/server"], ["node/f*", "node/cordoned"]):
        role = {"name": "kubeready.core.post_bootstrap"}
        tasks.append({"ansible.builtin.import_role": role, "vars": {"post_bootstrap_ignore": ignore}})
        tasks.append({"name": "show", "ansible.builtin.debug": {"msg": "{{ post_bootstrap_report.stages[3] }}"}})
    records = ansible.start_play(tasks, vars=variables).wait_for_exit().read_records()
    healthy, no_worker, no_node, tainted = (record["result"]["msg"] for record in records if record["task"] == "show")
    assert [stage["status"] for stage in (healthy, no_worker, no_node, tainted)] == ["ready", "unmet", "unmet", "ready"]
    assert "Note" not in healthy["msg"]
    assert (
        "every worker is cordoned or under resource pressure: cordoned (cordoned), full (DiskPressure)"
        in no_worker["msg"]
    )
    assert "every node is cordoned or under resource pressure" in no_node["msg"]
    assert "Note: every schedulable node is tainted, so pods need a toleration: node-role." in tainted["msg"]


@pytest.fixture
def _clean_kube_system_pods(api):
    yield
    for pod in api.list_objects("v1", "Pod", "kube-system"):
        api.delete_object(pod, grace_period_seconds=0)


@pytest.mark.usefixtures("_clean_kube_system_pods")
def test_components_control_plane_node_without_a_static_pod_is_unmet(ansible, control_plane, api):
    api.create_object(build_node("worker"))
    for node_name, components in (("cp1", ("kube-apiserver", "kube-scheduler")), ("cp2", ("kube-apiserver",))):
        api.create_object(build_node(node_name, labels=CONTROL_PLANE_LABELS))
        metadata = objects.build_owner_metadata("Node", node_name)
        for component in components:
            api.create_object(
                objects.build_pod(f"{component}-{node_name}", "kube-system", metadata=metadata, nodeName=node_name)
            )
    missing, node_ignored, pod_ignored = run_tasks(
        ansible,
        control_plane,
        *(
            build_single_pass_task("wait_api", components=True, min_uptime=0, ignore=ignore)
            for ignore in ([], ["node/cp2"], ["pod/kube-system/kube-scheduler-cp2"])
        ),
    )
    assert missing["msg"].endswith("cp2 has no kube-scheduler pod, unlike other control-plane nodes")
    assert [result["ready"] for result in (missing, node_ignored, pod_ignored)] == [False, True, True]


def test_daemon_set_pods_on_ignored_nodes_do_not_block(ansible, control_plane, api, namespace):
    # name: (desiredNumberScheduled, updatedNumberScheduled, pod-template-generation of the pod on the healthy node)
    cases = {"current": (2, 2, "1"), "stale-ignored": (2, 1, "1"), "stale": (2, 1, "0"), "incomplete": (3, 3, "1")}
    for name, (desired_count, updated_count, generation) in cases.items():
        daemon_set = api.create_object(objects.build_workload("DaemonSet", name, namespace))
        counts = {"desiredNumberScheduled": desired_count, "updatedNumberScheduled": updated_count}
        counts.update(numberAvailable=1, numberReady=1, currentNumberScheduled=2, numberMisscheduled=0)
        api.set_status(daemon_set, {"observedGeneration": 1, **counts})
        labels = {**daemon_set["spec"]["selector"]["matchLabels"], "pod-template-generation": generation}
        metadata = objects.build_owner_metadata("DaemonSet", name)
        for node in ("healthy", "broken"):
            api.create_object(
                objects.build_pod(
                    f"{name}-{node}",
                    namespace,
                    ready=node == "healthy",
                    labels=labels,
                    metadata=metadata,
                    nodeName=node,
                )
            )
    unignored, other_ignored, ignored = run_tasks(
        ansible,
        control_plane,
        *(
            build_single_pass_task(kind="ds", namespace=namespace, min_uptime=0, ignore=ignore)
            for ignore in ([], ["node/healthy"], ["node/broken"])
        ),
    )
    assert len(unignored["pending"]) == len(other_ignored["pending"]) == len(cases)
    assert [row["name"] for row in ignored["pending"]] == ["incomplete", "stale"]
