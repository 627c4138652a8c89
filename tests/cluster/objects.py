"""Builders of small Kubernetes objects."""

import base64
import uuid
from datetime import UTC, datetime, timedelta

# It has the form of a PEM certificate, but verifies no server.
CA_BUNDLE = base64.b64encode(b"-----BEGIN CERTIFICATE-----\nY2E=\n-----END CERTIFICATE-----\n").decode()
CONTROL_PLANE_LABELS = {"node-role.kubernetes.io/control-plane": ""}


MINIMAL_KINDS = {
    **dict.fromkeys(("ConfigMap", "LimitRange", "Secret", "ServiceAccount"), ("v1", {})),
    "ControllerRevision": ("apps/v1", {"data": {}}),
    "Lease": ("coordination.k8s.io/v1", {}),
    "NetworkPolicy": ("networking.k8s.io/v1", {}),
    "PodTemplate": ("v1", {"template": {"spec": {"containers": [{"name": "app", "image": "app:1"}]}}}),
    "Role": ("rbac.authorization.k8s.io/v1", {}),
    "Service": ("v1", {"spec": {"clusterIP": "None"}}),
}


def format_timestamp(seconds_ago=0):
    return (datetime.now(UTC) - timedelta(seconds=seconds_ago)).strftime("%Y-%m-%dT%H:%M:%SZ")


def build_object(api_version, kind, name, namespace=None, labels=None, metadata=None, **body):
    metadata = {"name": name, "namespace": namespace, "labels": labels, **(metadata or {})}
    return {
        "apiVersion": api_version,
        "kind": kind,
        "metadata": {key: value for key, value in metadata.items() if value},
        **{key: value for key, value in body.items() if value is not None},
    }


def build_condition(kind, status=True, reason=None, message=None, **fields):
    condition = {"type": kind, "status": str(status), "reason": reason, "message": message, **fields}
    return {
        "lastTransitionTime": format_timestamp(),
        **{key: value for key, value in condition.items() if value is not None},
    }


def build_namespace(name, **fields):
    return build_object("v1", "Namespace", name, **fields)


def build_minimal_object(kind, name, namespace):
    """Return an object of a kind in MINIMAL_KINDS. These kinds are ready as soon as they exist."""
    api_version, body = MINIMAL_KINDS[kind]
    return build_object(api_version, kind, name, namespace, **body)


def build_node_status(ready=True, version="v1.34.3", **fields):
    ready_condition = (
        build_condition("Ready")
        if ready
        else build_condition("Ready", False, "KubeletNotReady", "cni plugin not initialized")
    )
    capacity = {"cpu": "8", "memory": "32Gi", "pods": "110"}
    conditions = [ready_condition, build_condition("MemoryPressure", False)]
    return {
        "conditions": conditions,
        "capacity": capacity,
        "allocatable": capacity,
        "nodeInfo": {"kubeletVersion": version},
        **fields,
    }


def build_node(name, ready=True, labels=None, spec=None, **status):
    labels = {"kubernetes.io/hostname": name, **(labels or {})}
    return build_object("v1", "Node", name, labels=labels, spec=spec, status=build_node_status(ready, **status))


def build_lease(name, seconds_ago=0, clock_skew=0, namespace="kube-node-lease"):
    """Return a Lease renewed `seconds_ago` by a holder whose clock is `clock_skew` seconds ahead."""
    renew_time = (datetime.now(UTC) + timedelta(seconds=clock_skew - seconds_ago)).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
    spec = {"holderIdentity": "holder", "renewTime": renew_time}
    spec["leaseDurationSeconds"] = 40 if namespace == "kube-node-lease" else 15
    return build_object("coordination.k8s.io/v1", "Lease", name, namespace, {"test": "yes"}, spec=spec)


def build_webhook(name, namespace, service, ca_bundle=CA_BUNDLE, rules=()):
    """Return a ValidatingWebhookConfiguration. With no `rules`, the API server never calls the webhook."""
    client = {"service": {"namespace": namespace, "name": service}, "caBundle": ca_bundle}
    hook = {"name": "a.example.com", "clientConfig": client, "rules": rules, "sideEffects": "None"}
    hooks = [{**hook, "admissionReviewVersions": ["v1"], "timeoutSeconds": 2}]
    return build_object("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", name, webhooks=hooks)


def build_pod_spec(image="app:1", **fields):
    return {"containers": [{"name": "app", "image": image}], **fields}


def build_pod_status(ready=True, phase="Running"):
    return {"phase": phase, "conditions": [build_condition("Ready", ready)]}


def build_pod(name, namespace, image="app:1", ready=True, phase="Running", labels=None, metadata=None, **spec):
    return build_object(
        "v1",
        "Pod",
        name,
        namespace,
        labels,
        metadata,
        spec=build_pod_spec(image, **spec),
        status=build_pod_status(ready, phase),
    )


def build_owned_pod(workload, name, containers=(), ready=True, metadata=None, **fields):
    """Return a pod as the controller of `workload` would create it, with the container statuses `containers`."""
    kind, owner, labels = workload["kind"], workload["metadata"]["name"], workload["spec"]["selector"]["matchLabels"]
    if kind == "Deployment":
        kind, owner, labels = "ReplicaSet", f"{owner}-abc", {**labels, "pod-template-hash": "abc"}
    metadata = {**build_owner_metadata(kind, owner), **(metadata or {})}
    pod = build_pod(name, workload["metadata"]["namespace"], ready=ready, labels=labels, metadata=metadata, **fields)
    return {**pod, "status": {**pod["status"], "containerStatuses": list(containers)}}


def build_container_status(state, ready=False, **fields):
    return {"name": "app", "image": "app:1", "imageID": "", "ready": ready, "restartCount": 0, "state": state, **fields}


def build_running_container(seconds, **fields):
    return build_container_status({"running": {"startedAt": format_timestamp(seconds)}}, ready=True, **fields)


def build_terminated_state(seconds_ago, duration, exit_code=1, reason="Error", **fields):
    timestamps = {"startedAt": format_timestamp(seconds_ago + duration), "finishedAt": format_timestamp(seconds_ago)}
    return {"terminated": {"exitCode": exit_code, "reason": reason, **timestamps, **fields}}


IMAGE_PULL_BACKOFF_CONTAINER = build_container_status(
    {"waiting": {"reason": "ImagePullBackOff", "message": 'Back-off pulling image "app:1"'}}
)


def build_owner_metadata(kind, name):
    owner = {"apiVersion": "apps/v1", "kind": kind, "name": name, "uid": f"uid-of-{name}", "controller": True}
    return {"ownerReferences": [owner]}


def build_workload(kind, name, namespace, image="app:1", labels=None, status=None, pod_spec=None, **spec):
    labels = labels or {"app": name}
    template = {"metadata": {"labels": labels}, "spec": build_pod_spec(image, **(pod_spec or {}))}
    service = {"serviceName": name} if kind == "StatefulSet" else {}
    spec = {"selector": {"matchLabels": labels}, "template": template, **service, **spec}
    return build_object("apps/v1", kind, name, namespace, labels, spec=spec, status=status)


def build_rollout_status(replicas=1, available=None, generation=1):
    available = replicas if available is None else available
    counts = {
        "replicas": replicas,
        "updatedReplicas": replicas,
        "readyReplicas": available,
        "availableReplicas": available,
    }
    return {"observedGeneration": generation, **counts}


def build_deployment(name, namespace, ready=True, **fields):
    """Return a Deployment that includes its status, for a control plane without controllers."""
    return build_workload("Deployment", name, namespace, status=build_rollout_status(1, int(ready)), **fields)


def build_job(name, namespace, image="exit0", labels=None, restart_policy="Never", status=None, **spec):
    template = {"spec": build_pod_spec(image, restartPolicy=restart_policy)}
    return build_object("batch/v1", "Job", name, namespace, labels, spec={"template": template, **spec}, status=status)


def build_pvc(name, namespace, storage_class=None):
    spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    return build_object(
        "v1", "PersistentVolumeClaim", name, namespace, spec={**spec, "storageClassName": storage_class}
    )


def build_service(name, namespace, kind="ClusterIP", **spec):
    return build_object("v1", "Service", name, namespace, spec={"type": kind, "ports": [{"port": 80}], **spec})


def build_endpoint_slice(service, namespace, *pods, address_type="IPv4"):
    """Return an EndpointSlice of `service`. Each of `pods` is (pod name, whether it is ready, node name)."""
    prefix = {"IPv4": "192.0.2.", "IPv6": "2001:db8::"}[address_type]
    endpoints = [
        {
            "addresses": [f"{prefix}{number}"],
            "conditions": {"ready": is_ready},
            "nodeName": node,
            "targetRef": {"kind": "Pod", "name": name, "namespace": namespace},
        }
        for number, (name, is_ready, node) in enumerate(pods, start=1)
    ]
    name, labels = f"{service}-{address_type.lower()}", {"kubernetes.io/service-name": service}
    body = {"addressType": address_type, "endpoints": endpoints}
    return build_object("discovery.k8s.io/v1", "EndpointSlice", name, namespace, labels, **body)


def build_crd(kind, group, status=True, served=True, plural=None, scope="Namespaced", schema=None):
    plural = plural or f"{kind.lower()}s"
    version = {
        "name": "v1",
        "served": served,
        "storage": True,
        "schema": {"openAPIV3Schema": schema or {"type": "object", "x-kubernetes-preserve-unknown-fields": True}},
        "subresources": {"status": {}} if status else {},
    }
    spec = {"group": group, "scope": scope, "names": {"kind": kind, "plural": plural}, "versions": [version]}
    approval = (
        {"annotations": {"api-approved.kubernetes.io": "unapproved, for tests"}} if group.endswith("k8s.io") else None
    )
    return build_object(
        "apiextensions.k8s.io/v1", "CustomResourceDefinition", f"{plural}.{group}", metadata=approval, spec=spec
    )


def build_unavailable_api_service(group):
    """Return an APIService whose Service does not exist, so that the API server has no address to connect to."""
    spec = {"group": group, "version": "v1", "groupPriorityMinimum": 100, "versionPriority": 1}
    spec.update(service={"namespace": "default", "name": "absent"}, insecureSkipTLSVerify=True)
    return build_object("apiregistration.k8s.io/v1", "APIService", f"v1.{group}", spec=spec)


def build_event(involved_object, reason, message, seconds_ago=0):
    metadata = involved_object["metadata"]
    reference = {
        "kind": involved_object["kind"],
        **{key: metadata[key] for key in ("name", "namespace", "uid") if key in metadata},
    }
    name, namespace = f"{metadata['name']}.{uuid.uuid4().hex[:12]}", metadata.get("namespace", "default")
    body = {"type": "Warning", "reason": reason, "message": message, "lastTimestamp": format_timestamp(seconds_ago)}
    return build_object("v1", "Event", name, namespace, involvedObject=reference, **body)


def build_role_and_binding(user, rules, namespace=None):
    """Return a Role with `rules` and its RoleBinding to `user`, or the cluster-scoped kinds without `namespace`."""
    rbac, role = "rbac.authorization.k8s.io", "Role" if namespace else "ClusterRole"
    name = f"{user}-{uuid.uuid4().hex[:6]}"
    binding = {"roleRef": {"apiGroup": rbac, "kind": role, "name": name}, "subjects": [{"kind": "User", "name": user}]}
    return [
        build_object(f"{rbac}/v1", role, name, namespace, rules=rules),
        build_object(f"{rbac}/v1", f"{role}Binding", name, namespace, **binding),
    ]


def build_pdb(name, namespace, labels, disruptions_allowed=None):
    """Return a PodDisruptionBudget. It includes a status only if `disruptions_allowed` is set."""
    counts = {"currentHealthy": 1, "desiredHealthy": 1, "expectedPods": 1, "observedGeneration": 1}
    status = None if disruptions_allowed is None else {**counts, "disruptionsAllowed": disruptions_allowed}
    spec = {"minAvailable": 1, "selector": {"matchLabels": labels}}
    return build_object("policy/v1", "PodDisruptionBudget", name, namespace, spec=spec, status=status)
