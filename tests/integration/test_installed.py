"""The collection when installed by ansible-galaxy, outside the checkout."""

import json
import subprocess

import pytest

from tests.cluster import objects
from tests.support.package import build_tarball, copy_checkout


def create_git_source(ansible):
    repository = copy_checkout(ansible.directory / "repository")
    author = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
    for arguments in (["init", "-q"], ["add", "."], [*author, "commit", "-qm", "test"]):
        subprocess.run(["git", *arguments], cwd=repository, env=ansible.env, check=True)
    return f"git+file://{repository}"


@pytest.mark.parametrize("build_source", [build_tarball, create_git_source])
def test_installed_collection_runs_modules_ad_hoc_and_the_role(
    ansible, control_plane, api, namespace, group, build_source
):
    install_directory = ansible.directory / "installed"
    ansible.env.update(ANSIBLE_COLLECTIONS_PATH=str(install_directory), KUBECONFIG=str(control_plane.kubeconfig))
    ansible.start_command("ansible-galaxy", "collection", "install", build_source(ansible)).wait_for_exit()
    for obj in (
        objects.build_node("a"),
        objects.build_crd("Widget", group),
        objects.build_deployment("coredns", namespace),
    ):
        api.create_object(obj)
    for module, arguments, expected_message in (
        ("wait_api", "timeout=30", " runs v"),
        ("wait_nodes", "count=1 conditions=Ready,MemoryPressure=False", "Node a: Ready is True"),
        ("wait_crds", f"names=widgets.{group}", "serves v1"),
        ("wait_resources", f"kind=deploy name=coredns namespace={namespace} image_tag=1", "1 of 1 replicas available"),
    ):
        [result] = ansible.start_command(
            "ansible", "localhost", "-m", f"kubeready.core.{module}", "-a", arguments
        ).get_host_results()
        assert expected_message in result["msg"]
    variables = {
        "post_bootstrap_dns": {"namespace": namespace, "name": "coredns"},
        "post_bootstrap_skip": ["system", "network"],
    }
    run = ansible.start_command(
        "ansible-playbook", "kubeready.core.post_bootstrap", "-e", json.dumps(variables)
    ).wait_for_exit()
    assert run.read_records()[-1]["result"]["results"][0]["_post_bootstrap_summary"].startswith("Ready after ")


def test_filter_and_test_plugins_evaluate_one_object_and_reject_lists(ansible):
    ready, waiting = objects.build_deployment("a", "b"), objects.build_deployment("c", "d", ready=False)
    expressions = [
        "waiting | kubeready.core.readiness",
        "[ready is kubeready.core.ready, waiting is kubeready.core.ready]",
        "[ready] | kubeready.core.readiness",
        "absent is kubeready.core.ready",
        "{'apiVersion': 'v1', 'kind': 'List', 'items': [waiting]} is kubeready.core.ready",
    ]
    tasks = [{"ansible.builtin.debug": {"msg": f"{{{{ {expression} }}}}"}} for expression in expressions]
    run = ansible.start_play(tasks, vars={"ready": ready, "waiting": waiting}, ignore_errors=True)
    [(status, test_results, list_error, undefined, list_kind_error)] = run.get_host_results()
    assert status["msg"] == {
        "state": "pending",
        "reason": "TooFewAvailable",
        "message": "0 of 1 updated replicas available",
    }
    assert test_results["msg"] == [True, False]
    assert "for a list, use map or select" in list_error["msg"]
    assert "for a List, map over its" in list_kind_error["msg"]
    assert "'absent' is undefined" in undefined["msg"]
