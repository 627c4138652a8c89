"""Every recipe runs as written: it waits while one step is missing, and succeeds after that step."""

import json
from pathlib import Path

import pytest
import yaml

from tests.cluster import faults, objects
from tests.cluster.control_plane import ControlPlane
from tests.cluster.helm import Helm
from tests.cluster.objects import build_object
from tests.cluster.processes import wait_until
from tests.support import docs
from tests.support.ansible import LOCAL_HOST_VARS


def prepare_original_recipes(api):
    """Create the objects for the recipes of 1.0.0. Return {task name: function that satisfies the task}."""
    for name in ("cilium", "cert-manager", "ingress", "shop", "operators"):
        api.create_object(objects.build_namespace(name))
    for kind, group in (("Subscription", "operators.coreos.com"), ("ClusterServiceVersion", "operators.coreos.com")):
        api.create_object(objects.build_crd(kind, group))
    api.create_object(objects.build_crd("Application", "argoproj.io", status=False))
    node = api.create_object(
        objects.build_node("node-1", labels={"accelerator": "nvidia"}, spec={"unschedulable": True})
    )
    api.set_status(node, {"nodeInfo": {"bootID": "old"}, "capacity": {"nvidia.com/gpu": "0"}})
    api.create_object(objects.build_pod("elsewhere", "cilium", labels={"k8s-app": "cilium"}, nodeName="node-2"))
    service_labels = {"kubernetes.io/service-name": "cert-manager-webhook"}
    empty_slice = build_object(
        "discovery.k8s.io/v1", "EndpointSlice", "empty", "cert-manager", service_labels, addressType="IPv4"
    )
    api.create_object(empty_slice)
    full_slice = {
        **empty_slice,
        "metadata": {**empty_slice["metadata"], "name": "full"},
        "endpoints": [{"addresses": ["10.0.0.1"]}],
    }
    gateway = api.create_object(objects.build_service("gateway", "ingress", "LoadBalancer"))
    secret = api.create_object(build_object("v1", "Secret", "tls", "shop", data={"tls.key": ""}))
    worker, web = (
        api.create_object(objects.build_deployment(name, "shop", ready=False, replicas=2))
        for name in ("worker-a", "web")
    )
    olm = "operators.coreos.com/v1"
    subscription = api.create_object(
        build_object(olm, "Subscription", "postgres", "operators", status={"state": "UpgradePending"})
    )
    version = api.create_object(
        build_object(olm, "ClusterServiceVersion", "postgres.v1", "operators", status={"phase": "Installing"})
    )
    application = api.create_object(build_object("argoproj.io/v1", "Application", "shop", "shop"))
    synced = {"status": {"health": {"status": "Healthy"}, "sync": {"status": "Synced"}}}
    preview = api.create_object(objects.build_namespace("preview"))
    api.delete_object(preview)
    for name in "abc":
        api.create_object(
            objects.build_pod(f"etcd-{name}", "kube-system", "etcd:3.6.4-0", labels={"component": "etcd"})
        )
    old_etcd_pod = api.create_object(
        objects.build_pod("etcd-old", "kube-system", "etcd:3.5.21-0", labels={"component": "etcd"})
    )
    return {
        "Wait for every node of the inventory": lambda: api.create_object(objects.build_node("node-2")),
        "Wait for the node to come back": lambda: api.set_status(node, {"nodeInfo": {"bootID": "new"}}),
        "Wait for the new kubelet": lambda: api.set_status(node, {"nodeInfo": {"kubeletVersion": "v1.35.0"}}),
        "Wait for Cilium on this node": lambda: api.create_object(
            objects.build_pod("here", "cilium", labels={"k8s-app": "cilium"}, nodeName="node-1")
        ),
        "Wait for the device plugin": lambda: api.set_status(node, {"capacity": {"nvidia.com/gpu": "2"}}),
        "Wait for the webhook to have a backend": lambda: api.create_object(full_slice),
        "Wait for the address, and keep it as gateway.value": lambda: api.set_status(
            gateway, {"loadBalancer": {"ingress": [{"hostname": "lb.example.com"}]}}
        ),
        "Wait for the certificate's key": lambda: api.patch_object(secret, {"data": {"tls.key": "a2V5"}}),
        "Wait for the workers": lambda: api.set_status(worker, objects.build_rollout_status(2)),
        "Wait until something serves": lambda: api.set_status(web, objects.build_rollout_status(2, 1)),
        "Wait for everything in it": lambda: api.set_status(web, objects.build_rollout_status(2)),
        "Wait for the subscription to name its version": lambda: api.set_status(
            subscription, {"state": "AtLatestKnown", "installedCSV": "postgres.v1"}
        ),
        "Wait for that version to install": lambda: api.set_status(version, {"phase": "Succeeded"}),
        "Wait until all are healthy and synced, and stay so": lambda: api.patch_object(application, synced),
        "Wait for the namespace to go": lambda: api.send_request(
            "PUT", f"{api.get_object_path(preview)}/finalize", {**api.get_object(preview), "spec": {}}
        ),
        "Wait for exactly three members on the new image": lambda: api.delete_object(old_etcd_pod),
    }


def prepare_later_recipes(api, proxy, helm):
    """Like `prepare_original_recipes`, for the recipes that were added after 1.0.0."""
    shop, node = "shop", objects.build_node("node-1")
    api.create_object(objects.build_crd("Kustomization", "kustomize.toolkit.fluxcd.io"))
    status = {"conditions": [objects.build_condition("Ready")], "lastAppliedRevision": f"main@sha1:{'0' * 40}"}
    apps = api.create_object(
        build_object("kustomize.toolkit.fluxcd.io/v1", "Kustomization", "apps", shop, status=status)
    )
    protected_pod = api.create_object(
        objects.build_pod("protected", "operators", labels={"app": "protected"}, nodeName="node-1")
    )
    pdb = api.create_object(objects.build_pdb("protected", "operators", {"app": "protected"}, disruptions_allowed=0))
    api.create_objects(
        [
            objects.build_service("web", shop),
            objects.build_pod("db", shop),
            objects.build_webhook("cert-manager-webhook", shop, "web"),
        ]
    )
    assert helm.upgrade_release(shop, [objects.build_deployment("cart", shop)]).wait() == 0
    service_labels = {"kubernetes.io/service-name": "web"}
    endpoints = build_object(
        "discovery.k8s.io/v1",
        "EndpointSlice",
        "web",
        shop,
        service_labels,
        addressType="IPv4",
        endpoints=[{"addresses": ["10.0.0.1"]}],
    )
    responders = {"/readyz": faults.build_rejection(503, "Down"), "/proxy/": faults.build_response(404, "no such page")}

    def select_fault(request):
        # One recipe sends no credentials. Its requests are dropped until its step adds the key "anonymous".
        is_dropped = "anonymous" not in responders and not request.headers["Authorization"]
        return (
            faults.drop_connection
            if is_dropped
            else next(
                (responder for suffix, responder in list(responders.items()) if request.path.endswith(suffix)), None
            )
        )

    proxy.fault = select_fault

    def finish_drain():
        api.delete_object(protected_pod)
        api.create_object(objects.build_node("node-3", ready=False))

    return {
        "Wait until no PDB blocks the drain": lambda: api.set_status(pdb, {"disruptionsAllowed": 1}),
        "Wait until the node is drained": finish_drain,
        "Wait for 80% of the nodes": lambda: api.set_status(objects.build_node("node-3"), node["status"]),
        "Wait for every API server": lambda: responders.pop("/readyz"),
        "Wait until the API server responds": lambda: responders.update(anonymous=None),
        "Wait until the webhook is reachable": lambda: api.create_object(endpoints),
        "Wait until a dry run of the Issuer succeeds": lambda: api.create_object(
            objects.build_crd("Issuer", "cert-manager.io")
        ),
        "Wait for the health check": lambda: responders.update(
            {"/healthz": faults.build_response(200, {"status": "up"})}
        ),
        "Wait for the database's startup log line": lambda: responders.update(
            {"/log": faults.build_response(200, "ready to accept connections")}
        ),
        "Wait for everything in the release": lambda: api.set_status(
            objects.build_deployment("cart", shop), objects.build_rollout_status()
        ),
        "Wait for the commit": lambda: api.set_status(apps, {"lastAppliedRevision": f"main@sha1:4f2c9ab{'0' * 33}"}),
        "Wait for all workloads": lambda: api.set_status(
            objects.build_deployment("web", shop), objects.build_rollout_status(2)
        ),
    }


@pytest.fixture
def control_plane():
    """A control plane for this test only, because the recipes use fixed object names."""
    with ControlPlane() as dedicated_control_plane:
        yield dedicated_control_plane


def run_recipes(modes, tasks, steps, **variables):
    ansible = modes.ansible
    group = ansible.directory / "group.ini"
    group.write_text("[k8s_nodes]\nnode-1\nnode-2\n")
    env = {
        "KUBECONFIG": str(modes.get_kubeconfig_path("in_process")),
        "PATH": f"{ansible.directory}:{ansible.env['PATH']}",
    }
    run = ansible.start_play(tasks, {"node-1": {**LOCAL_HOST_VARS, **variables}}, ["-i", group, "--limit=node-1"], env)
    stderr_offset = 0
    for index, name in enumerate(task["name"] for task in tasks):
        if name.startswith("Wait"):

            def is_waiting(index=index, stderr_offset=stderr_offset):
                lines, finished_count = run.stderr[stderr_offset:], len(run.read_records())
                assert finished_count <= index, f"{tasks[index]['name']} did not wait:\n{run.output}"
                assert run.process.poll() is None, run.output
                return finished_count == index and " left: " in lines.rpartition("Ready after")[2]

            wait_until(is_waiting, name)
            stderr_offset = len(run.stderr)
            steps[name]()
    assert "lb.example.com" in [result.get("value") for result in run.get_host_results()[0]]


def test_recipes_of_version_1_0_0_wait_then_succeed(modes, ansible, api):
    helm = ansible.directory / "helm"
    helm.write_text(f"#!/bin/sh\necho '{json.dumps(objects.build_deployment('web', None))}'\n")
    helm.chmod(0o755)
    tasks = yaml.safe_load(Path(__file__).with_name("released_recipes.txt").read_text())
    run_recipes(modes, tasks, prepare_original_recipes(api))


def test_recipes_in_the_manual_wait_then_succeed(modes, ansible, api, control_plane, proxy):
    proxy.set_certificate(
        *control_plane.certificate_authority.issue_server_certificate(names=["kubernetes"]).write_files(
            ansible.directory / "server"
        )
    )
    steps = {
        **prepare_original_recipes(api),
        **prepare_later_recipes(api, proxy, Helm(ansible.directory, control_plane.kubeconfig, "shop")),
    }
    run_recipes(
        modes, docs.read_example_tasks("docs/recipes.md"), steps, api_addresses=[proxy.get_url("a"), proxy.get_url("b")]
    )
