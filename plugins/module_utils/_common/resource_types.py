"""The names of kinds, and the built-in kinds that every supported server has."""

from __future__ import annotations

import re
from typing import NamedTuple

CONTEXT_NAMESPACE = ""
ALL_NAMESPACES = "*"

VERSION_PATTERN = re.compile(r"v\d+((alpha|beta)\d+)?")


class ObjectKey(NamedTuple):
    """The identity of an object. `namespace` is empty for a cluster-scoped kind."""

    group: str
    kind: str
    namespace: str
    name: str

    def __str__(self) -> str:
        return f"{self.kind} {self.namespace}/{self.name}" if self.namespace else f"{self.kind} {self.name}".rstrip()


class ApiResource(NamedTuple):
    """A kind as one version of the API serves it."""

    group: str
    version: str
    kind: str
    plural: str
    namespaced: bool
    short_names: tuple[str, ...] = ()
    singular: str = ""
    has_status: bool = True
    categories: tuple[str, ...] = ()

    @property
    def api_version(self) -> str:
        return f"{self.group}/{self.version}" if self.group else self.version

    def matches_name(self, name: str) -> bool:
        return name.lower() in (self.kind.lower(), self.plural, self.singular)


class KindName(NamedTuple):
    """A kind as the user wrote it. A `group` or `version` of None matches any."""

    name: str
    group: str | None = None
    version: str | None = None
    # If the server does not serve the kind in `version`, its preferred version is used.
    allows_other_version: bool = False

    @classmethod
    def parse(cls, kind: str, api_version: str = "") -> KindName:
        """Parse `deploy`, `deployments.apps` or `deployments.v1.apps`."""
        name, dot, suffix = kind.partition(".")
        if not api_version:
            version, _dot, group = suffix.lower().partition(".")
            if VERSION_PATTERN.fullmatch(version):
                return cls(name, group, version)
            return cls(name, suffix.lower() if dot else None)
        group, slash, version = api_version.rpartition("/")
        if slash or VERSION_PATTERN.fullmatch(version):
            return cls(name, group, version)
        return cls(name, api_version)

    def drop_version(self) -> KindName:
        """Return this kind in any version. The kinds of the group "extensions" have moved to other built-in groups."""
        return KindName(self.name, None if self.group == "extensions" else self.group)

    def __str__(self) -> str:
        group_version = "/".join(filter(None, (self.group, self.version)))
        return f"{self.name} in {group_version}" if group_version else self.name


def get_plural(kind: str) -> str:
    """Return the regular English plural of `kind`, which is the resource name of every built-in kind."""
    name = kind.lower()
    if name == "endpoints":
        return name
    if name.endswith(("s", "x", "ch", "sh")):
        return name + "es"
    return re.sub(r"(?<![aeiou])y$", "ie", name) + "s"


# A leading / marks a cluster-scoped kind. Short names follow the colons.
_BUILT_IN = {
    "v1": """/ComponentStatus:cs ConfigMap:cm Endpoints:ep Event:ev LimitRange:limits /Namespace:ns /Node:no
        /PersistentVolume:pv PersistentVolumeClaim:pvc Pod:po PodTemplate ReplicationController:rc
        ResourceQuota:quota Secret Service:svc ServiceAccount:sa""",
    "admissionregistration.k8s.io/v1": "/MutatingWebhookConfiguration /ValidatingWebhookConfiguration",
    "apiextensions.k8s.io/v1": "/CustomResourceDefinition:crd:crds",
    "apiregistration.k8s.io/v1": "/APIService",
    "apps/v1": "ControllerRevision DaemonSet:ds Deployment:deploy ReplicaSet:rs StatefulSet:sts",
    "autoscaling/v2": "HorizontalPodAutoscaler:hpa",
    "batch/v1": "CronJob:cj Job",
    "certificates.k8s.io/v1": "/CertificateSigningRequest:csr",
    "coordination.k8s.io/v1": "Lease",
    "discovery.k8s.io/v1": "EndpointSlice",
    "networking.k8s.io/v1": "Ingress:ing /IngressClass NetworkPolicy:netpol",
    "node.k8s.io/v1": "/RuntimeClass",
    "policy/v1": "PodDisruptionBudget:pdb",
    "rbac.authorization.k8s.io/v1": "/ClusterRole /ClusterRoleBinding Role RoleBinding",
    "scheduling.k8s.io/v1": "/PriorityClass:pc",
    "storage.k8s.io/v1": "/CSIDriver /CSINode CSIStorageCapacity /StorageClass:sc /VolumeAttachment",
}


def _parse_resource(api_version: str, entry: str) -> ApiResource:
    group, _slash, version = api_version.rpartition("/")
    kind, *short_names = entry.lstrip("/").split(":")
    return ApiResource(group, version, kind, get_plural(kind), not entry.startswith("/"), tuple(short_names))


BUILT_IN_RESOURCES = [
    _parse_resource(api_version, entry) for api_version, entries in _BUILT_IN.items() for entry in entries.split()
]
BUILT_IN_GROUPS = frozenset(resource.group for resource in BUILT_IN_RESOURCES) | {
    "authentication.k8s.io",
    "authorization.k8s.io",
    "events.k8s.io",
    "extensions",
    "flowcontrol.apiserver.k8s.io",
    "internal.apiserver.k8s.io",
    "resource.k8s.io",
}
BUILT_IN_BY_NAME = {
    name: resource
    for resource in BUILT_IN_RESOURCES
    for name in (resource.kind.lower(), resource.plural, *resource.short_names)
}


def get_built_in_resource(kind: KindName) -> ApiResource | None:
    """Return the resource of `kind` if it is built in, and therefore needs no discovery."""
    resource = BUILT_IN_BY_NAME.get(kind.name.lower())
    if resource and kind.group in (None, resource.group) and kind.version in (None, resource.version):
        return resource
    return None


def matches_resource(kind: KindName, resource: ApiResource) -> bool:
    """Return whether `kind` names `resource`. As with kubectl, a built-in kind hides a custom resource of its name."""
    if built_in_resource := get_built_in_resource(kind):
        return (built_in_resource.group, built_in_resource.kind) == (resource.group, resource.kind)
    has_name = resource.matches_name(kind.name) or kind.name.lower() in resource.short_names
    return has_name and kind.group in (None, resource.group)
