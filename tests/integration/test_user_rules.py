"""`rules` and `cni`, in the modules and in the role."""

import re

import yaml

from tests.cluster import faults, objects
from tests.cluster.helm import Helm
from tests.cluster.objects import build_condition, build_node, build_object
from tests.support.ansible import build_single_pass_task, build_task
from tests.support.modes import MODES_WITH_PLAIN_MODULE


def test_rules_in_all_modes_apply_to_every_source_and_the_suggestion_works(modes, api, control_plane, namespace, group):
    crd = objects.build_crd("Widget", group)
    crd["spec"]["names"]["shortNames"] = ["wd"]
    api.create_objects([crd, objects.build_crd("Gadget", group)])
    widget = api.create_object(build_object(f"{group}/v1", "Widget", "a", namespace, status={"state": "Frobnicated"}))
    gadget = api.create_object(build_object(f"{group}/v1", "Gadget", "a", namespace))
    deployment = objects.build_deployment("web", namespace, ready=False)
    helm = Helm(modes.ansible.directory, control_plane.kubeconfig, namespace)
    assert helm.upgrade_release("shop", [deployment]).wait() == 0
    definition = [widget, gadget]
    typo = {"kind": "Widgit", "state": "present"}
    [unreadable] = modes.run_tasks(build_single_pass_task(definition=definition, rules=[typo]), modes=["in_process"])
    assert f"Note: rules: applied to no object: Widgit (did you mean Widget.{group}?)" in unreadable["msg"]
    suggestions = [re.search(r"add (rules: .*)", row["message"])[1] for row in unreadable["pending"]]
    pasted_rules = [rule for text in suggestions for rule in yaml.safe_load(text)["rules"]]
    assert len(pasted_rules) == 2

    rules = [*pasted_rules, {"kind": "deploy", "expect": "spec.replicas == `1`"}]
    entries = [{"kind": "all"}, f"deploy/{namespace}/web"]
    own_state = {"kind": "deploy", "state": "ready"}
    all_results = modes.run_tasks(
        build_task("wait_resources", definition=definition, helm_release="shop", resources=entries, rules=rules),
        build_single_pass_task(resources=[own_state], rules=rules[2:]),
        build_task("wait_resources", definition=[widget], rules=[{"kind": "wd", "fail_if": "status.state"}]),
        modes=MODES_WITH_PLAIN_MODULE,
    )
    for replaced, overridden, failed in all_results:
        assert (replaced["ready"], replaced.get("notes")) == (True, []), replaced["msg"]
        assert {row["kind"] for row in replaced["resources"]} >= {"Widget", "Gadget", "Deployment"}
        assert [row["name"] for row in overridden["pending"]] == ["web"]
        assert "deploy (its objects have their own state" in overridden["msg"]
        assert [(row["state"], row["reason"]) for row in failed["pending"]] == [("failed", "FailIf")]


def test_nodes_without_cni_need_a_live_kubelet_with_no_other_error(modes, api, proxy):
    runtime_down = build_condition("Ready", False, "KubeletNotReady", "[container runtime is down, network not ready]")
    api.create_objects([build_node("alive", ready=False), build_node("broken", conditions=[runtime_down])])
    lease = api.create_object(objects.build_lease("alive", 900))
    respond = faults.build_response(200, "ok")
    proxy.fault = lambda request: respond if request.path.endswith("/alive/proxy/healthz") else None
    try:
        all_results = modes.run_tasks(build_single_pass_task("wait_nodes", cni=False), modes=MODES_WITH_PLAIN_MODULE)
    finally:
        api.delete_object(lease)
    for result in all_results:
        assert (result["summary"]["ready"], [row["name"] for row in result["pending"]]) == (1, ["broken"])
        assert "container runtime is down" in result["msg"]


def test_role_rules_apply_in_all_stages_and_an_unused_rule_is_noted_once(ansible, control_plane, api, namespace):
    api.create_object(build_node("a", ready=False))
    api.create_object(objects.build_deployment("web", namespace, ready=False))
    variables = {
        "post_bootstrap_kubeconfig": control_plane.kubeconfig,
        # With stable_for, each stage runs its own task.
        "post_bootstrap_connection": {"stable_for": 0.1},
        "post_bootstrap_timeout": 60,
        "post_bootstrap_cni": False,
        "post_bootstrap_skip": ["components"],
        "post_bootstrap_resources": [f"deploy/{namespace}/web"],
        "post_bootstrap_rules": [{"kind": "deploy", "state": "present"}, {"kind": "Ingress", "state": "present"}],
    }
    role_task = {"ansible.builtin.import_role": {"name": "kubeready.core.post_bootstrap"}}
    run = ansible.start_play([role_task], vars=variables).wait_for_exit()
    assert run.stdout.count("Note: rules: applied to no object: Ingress") == 1, run.output
    assert "no object: deploy" not in run.output
