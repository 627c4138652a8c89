import os
import uuid

import pytest

from tests.cluster import objects
from tests.cluster.processes import wait_until
from tests.lab.cluster import Cluster
from tests.lab.machine import DISKS_VARIABLE
from tests.lab.modes import NodeModeRunner


@pytest.fixture(scope="session")
def cluster(tmp_path_factory):
    assert DISKS_VARIABLE in os.environ, "these tests run in their own Linux namespaces: use `make test-nodes`"
    with Cluster(tmp_path_factory.mktemp("cluster")) as running_cluster:
        yield running_cluster


@pytest.fixture
def namespace(cluster):
    name = f"t-{uuid.uuid4().hex[:8]}"
    cluster.api.create_object(objects.build_namespace(name))
    wait_until(lambda: cluster.api.list_objects("v1", "ServiceAccount", name), "the default service account")
    yield name
    cluster.api.delete_collection("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration")
    cluster.api.delete_object(objects.build_namespace(name))


@pytest.fixture
def modes(ansible, cluster):
    return NodeModeRunner(ansible, cluster)
