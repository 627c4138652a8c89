"""Builders of objects with a realistic size."""

import json

import yaml

from tests.cluster import objects
from tests.cluster.objects import build_condition, build_object


def build_node(name, ready=True, labels=None):
    """Return a Node of about 3 kB, with the status fields that a kubelet reports."""
    well_known_labels = {
        "kubernetes.io/arch": "amd64",
        "kubernetes.io/os": "linux",
        "topology.kubernetes.io/zone": "zone-a",
    }
    node = objects.build_node(name, ready, {**well_known_labels, **(labels or {})}, {"podCIDR": "10.244.1.0/24"})
    status = node["status"]
    status["conditions"] += [
        build_condition(condition_type, False, f"KubeletHasNo{condition_type}", f"kubelet has no {condition_type}")
        for condition_type in ("DiskPressure", "PIDPressure")
    ]
    status["addresses"] = [{"type": "InternalIP", "address": "127.0.0.1"}, {"type": "Hostname", "address": "localhost"}]
    status["nodeInfo"].update(bootID="b" * 36, machineID="m" * 32, osImage="Debian 12", kernelVersion="6.1.0")
    status["images"] = [
        {"names": [f"example.com/app-{index}@sha256:{'0' * 64}", f"example.com/app-{index}:1"], "sizeBytes": 10**8}
        for index in range(5)
    ]
    return node


def build_lease(name):
    """Return a Lease valid for 2 hours: two cores cannot renew thousands every 10 s. It costs the same to read."""
    lease = objects.build_lease(name)
    return {**lease, "spec": {**lease["spec"], "leaseDurationSeconds": 7200}}


def build_deployment_with_pod(name, namespace, **deployment_options):
    """Return a Deployment and its one pod, which has no readiness probe and has run for 10 minutes."""
    deployment = objects.build_deployment(name, namespace, **deployment_options)
    pod = objects.build_owned_pod(deployment, f"{name}-1", [objects.build_running_container(600)], nodeName="node-1")
    pod["spec"]["containers"] = build_pod(name, namespace)["spec"]["containers"]
    pod["status"]["conditions"] += map(build_condition, ("Initialized", "ContainersReady", "PodScheduled"))
    return [deployment, pod]


def build_deployments_with_pods(count):
    """Return the Deployments app-0, app-1... of the default namespace, and their pods."""
    return [obj for index in range(count) for obj in build_deployment_with_pod(f"app-{index}", "default")]


def build_pod(name, namespace):
    env = [{"name": f"SETTING_{index}", "value": "some value"} for index in range(5)]
    pod = build_object(
        "v1", "Pod", name, namespace, {"app": "load"}, objects.build_owner_metadata("ReplicaSet", "load")
    )
    return {**pod, "spec": {"containers": [{"name": "app", "image": "example.com/app:1", "env": env}]}}


def build_crd(index, description_repeats=1):
    """Return a CRD with 150 fields. `description_repeats` scales its size."""
    fields = {
        f"field{number}": {"type": "string", "description": f"What field {number} is for." * description_repeats}
        for number in range(150)
    }
    schema = {"type": "object", "properties": {"spec": {"type": "object", "properties": fields}}}
    return objects.build_crd(f"Kind{index}x", f"group{index % 10}.example.com", schema=schema)


def build_mixed_objects(namespaces, count_per_namespace):
    """Return equal numbers of Deployments, Services, ConfigMaps, Secrets and ServiceAccounts, plus the pods."""
    manifests = []
    for namespace in namespaces:
        for name in (f"app-{index}" for index in range(count_per_namespace // 5)):
            manifests += [
                *build_deployment_with_pod(name, namespace),
                objects.build_service(name, namespace, clusterIP="None"),
                build_object("v1", "ConfigMap", name, namespace, data={"config": "setting = value\n" * 30}),
                build_object("v1", "Secret", name, namespace, stringData={"password": "x" * 32}),
                build_object("v1", "ServiceAccount", name, namespace),
            ]
    return manifests


def exclude_pods(manifests):
    return [manifest for manifest in manifests if manifest["kind"] != "Pod"]


def write_manifests(path, manifests):
    # The JSON round trip copies shared dictionaries, which PyYAML would write as anchors.
    path.write_text(yaml.safe_dump_all(json.loads(json.dumps(manifests))))
    return path
