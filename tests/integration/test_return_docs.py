"""Each module's RETURN block lists exactly the keys, nested ones included, that real runs of the module return."""

import importlib
import json

import pytest
import yaml

from tests.cluster import faults, objects
from tests.cluster.control_plane import ControlPlane
from tests.cluster.kubelet import SimulatedKubelet
from tests.cluster.probe_pods import serve_pod_logs
from tests.support.ansible import build_single_pass_task, build_task

# Ansible documents these itself: the common return values, and the keys that its async wrapper adds.
ANSIBLE_KEYS = {
    *("changed", "failed", "invocation", "exception", "warnings", "deprecations"),
    *("ansible_job_id", "started", "finished", "results_file", "stdout", "stdout_lines", "stderr", "stderr_lines"),
}
ASYNC_KEYWORDS = {"async": 120, "poll": 1}


@pytest.fixture(scope="module")
def bare_control_plane():
    """A dedicated cluster, because `components` reads kube-system, which other tests modify."""
    with ControlPlane() as running_control_plane:
        yield running_control_plane


def list_documented_keys(entries, prefix=""):
    """Yield the dotted path of each key in a RETURN block."""
    for name, entry in entries.items():
        yield prefix + name
        yield from list_documented_keys(entry.get("contains", {}), f"{prefix}{name}.")


def list_returned_keys(value, prefix=""):
    """Yield the dotted path of each key in a result. List indexes and the user-defined names in `parts` are omitted."""
    if isinstance(value, list):
        for item in value:
            yield from list_returned_keys(item, prefix)
    elif isinstance(value, dict):
        for name, child in value.items():
            if not prefix and (name in ANSIBLE_KEYS or name.startswith("_ansible_")):
                continue
            yield prefix + name
            # wait_network's `nodes` has node names and check names as keys.
            if name != "nodes":
                yield from list_returned_keys(list(child.values()) if name == "parts" else child, f"{prefix}{name}.")


def assert_keys_match_docs(modes, module, ready_options, unready_options):
    """Run `module` once to success and once to failure in each execution mode, and compare the keys with RETURN."""
    tasks = [build_task(module, **ready_options), build_single_pass_task(module, **unready_options)]
    outcomes = modes.run_tasks(*tasks)
    # An async task returns `requests` only at -vvv.
    outcomes += modes.run_tasks(
        *({**task, **ASYNC_KEYWORDS} for task in tasks), modes=["in_process"], arguments=["-vvv"]
    )
    results = [result for outcome in outcomes for result in outcome]
    assert [result.get("ready") for result in results] == [True, False] * 3, json.dumps(results, indent=1)

    plugin = importlib.import_module(f"ansible_collections.kubeready.core.plugins.modules.{module}")
    returned_keys = set(list_returned_keys(results))
    assert returned_keys == set(list_documented_keys(yaml.safe_load(plugin.RETURN)))


def create_crashed_pod(api, proxy, name, namespace, **pod_options):
    """Create a pod in CrashLoopBackOff. The proxy serves its log, because the cluster has no kubelet."""
    pod = objects.build_pod(name, namespace, ready=False, **pod_options)
    container_status = objects.build_container_status(
        {"waiting": {"reason": "CrashLoopBackOff"}}, restartCount=3, lastState=objects.build_terminated_state(5, 1)
    )
    pod["status"]["containerStatuses"] = [container_status]
    api.create_object(pod)
    proxy.fault = lambda request: faults.build_response(200, "panic") if request.path.endswith("/log") else None


def write_manifest_directory(ansible, manifest):
    """Return a directory with `manifest` and one other file, which the result lists in `left_out`."""
    directory = ansible.directory / "manifests"
    directory.mkdir()
    (directory / "object.json").write_text(json.dumps(manifest))
    (directory / "notes.txt").write_text("not a manifest")
    return directory


def test_wait_api_result_keys_match_docs(modes, api, proxy):
    static_pod_metadata = objects.build_owner_metadata("Node", "node-1")
    create_crashed_pod(api, proxy, "etcd", "kube-system", metadata=static_pod_metadata, nodeName="node-1")
    assert_keys_match_docs(
        modes,
        "wait_api",
        ready_options={"components": True, "hosts": "{{ address }}", "ignore": "pod/kube-system/etcd"},
        unready_options={"components": True, "hosts": "{{ address }}", "min_version": "99.0", "log_lines": 1},
    )


def test_wait_nodes_result_keys_match_docs(modes, api, namespace):
    api.create_objects([objects.build_node("ready"), objects.build_node("unready", ready=False)])
    api.create_object(objects.build_pod("web", namespace, labels={"app": "web"}, nodeName="ready"))
    api.create_object(objects.build_pdb("web", namespace, {"app": "web"}, disruptions_allowed=0))
    assert_keys_match_docs(
        modes,
        "wait_nodes",
        ready_options={"names": "ready", "extract": "metadata.name"},
        unready_options={"names": ["ready", "unready", "missing"], "drainable": True, "log_lines": 1},
    )


def test_wait_network_result_keys_match_docs(modes, api, proxy, namespace):
    api.create_objects([objects.build_node("ready"), objects.build_node("unready", ready=False)])
    proxy.fault = serve_pod_logs
    kubelet = SimulatedKubelet(api)
    try:
        assert_keys_match_docs(
            modes,
            "wait_network",
            ready_options={"namespace": namespace, "names": "ready"},
            unready_options={"namespace": namespace},
        )
    finally:
        kubelet.stop()


def test_wait_crds_result_keys_match_docs(modes, ansible, api, group):
    crd = objects.build_crd("Widget", group)
    api.create_object(crd)
    assert_keys_match_docs(
        modes,
        "wait_crds",
        ready_options={"src": write_manifest_directory(ansible, crd)},
        unready_options={"names": f"gadgets.{group}", "log_lines": 1},
    )


def test_wait_resources_result_keys_match_docs(modes, ansible, api, proxy, namespace):
    config_map = objects.build_minimal_object("ConfigMap", "settings", namespace)
    api.create_object(config_map)
    create_crashed_pod(api, proxy, "web", namespace)
    assert_keys_match_docs(
        modes,
        "wait_resources",
        ready_options={
            "src": write_manifest_directory(ansible, config_map),
            "extract": "metadata.name",
            "resources": [{"api": {}, "part": "server"}],
        },
        unready_options={"resources": ["pod/web"], "log_lines": 1},
    )
