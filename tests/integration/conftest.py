"""Fixtures for tests against a real etcd and kube-apiserver. Each xdist worker starts its own."""

import uuid

import pytest

from tests.cluster import objects
from tests.cluster.control_plane import ControlPlane
from tests.cluster.processes import wait_until
from tests.cluster.proxy import Proxy
from tests.support.modes import ModeRunner


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Put the `live` tests in two xdist groups, so that at most two workers start the controllers."""
    for item in items:
        if item.get_closest_marker("live"):
            item.add_marker(pytest.mark.xdist_group("role" if item.path.name == "test_role.py" else "live"))


@pytest.fixture(scope="session")
def bare_control_plane():
    with ControlPlane() as control_plane:
        yield control_plane


@pytest.fixture(scope="session")
def live_control_plane():
    with ControlPlane(controllers=True) as control_plane:
        yield control_plane


@pytest.fixture
def control_plane(request):
    """A control plane with no nodes. It has controllers and a simulated kubelet if the test is marked `live`."""
    control_plane = request.getfixturevalue(
        "live_control_plane" if request.node.get_closest_marker("live") else "bare_control_plane"
    )
    yield control_plane
    control_plane.api.delete_collection("v1", "Node")


@pytest.fixture
def api(control_plane):
    return control_plane.api


@pytest.fixture
def namespace(control_plane):
    """A namespace for this test only. It is the default namespace in the kubeconfigs of `modes`."""
    name = f"t-{uuid.uuid4().hex[:8]}"
    control_plane.api.create_object(objects.build_namespace(name))
    if control_plane.kubelet:
        wait_until(lambda: control_plane.api.list_objects("v1", "ServiceAccount", name), "the default service account")
    yield name
    for kind in ("Deployment", "ReplicaSet", "DaemonSet", "StatefulSet"):
        control_plane.api.delete_collection("apps/v1", kind, name)
    control_plane.api.delete_collection("batch/v1", "Job", name)
    control_plane.api.delete_collection("v1", "Pod", name)


@pytest.fixture
def group(namespace):
    """An API group that no other test uses."""
    return f"{namespace}.example.com"


@pytest.fixture
def proxy(control_plane):
    with Proxy(control_plane) as running_proxy:
        yield running_proxy


@pytest.fixture
def modes(ansible, control_plane, proxy, namespace):
    return ModeRunner(ansible, control_plane, proxy, namespace)


@pytest.fixture
def user(control_plane, modes):
    """The name of a user with no RBAC permissions, whose token is written to the kubeconfigs of `modes`."""
    name, token = control_plane.unprivileged_users.pop()
    modes.write_kubeconfigs({"token": token})
    return name
