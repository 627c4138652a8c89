"""The pure logic behind `min_version`, `revision`, `drainable` and `state: accepted`."""

import pytest
from ansible_collections.kubeready.core.plugins.module_utils._client.probes.dry_run import redact_object_content
from ansible_collections.kubeready.core.plugins.module_utils._conditions.model.versions import VersionConstraint
from ansible_collections.kubeready.core.plugins.module_utils._conditions.operators.revisions import check_revision

from tests.cluster import objects

from .support import FakeContext

COMMIT = "0123456789abcdef" * 2 + "01234567"


@pytest.mark.parametrize(
    ("actual_version", "min_version", "is_satisfied"),
    [
        ("v1.34.0", "1.34", True),
        ("v1.9.9", "1.10", False),
        ("v1.34.3-eks-4f2", "v1.34.3", True),
        ("v1.34.0-rc.1", "1.34", False),
        ("v1.34.3+k3s1", "v1.34.3+k3s2", False),
        ("v2.0.0", "1.99.9", True),
        ("", "0", False),
    ],
)
def test_min_version_orders_releases_and_vendor_suffixes(actual_version, min_version, is_satisfied):
    assert (not VersionConstraint(min_version, is_minimum=True).describe_mismatch(actual_version)) is is_satisfied


@pytest.mark.parametrize(
    ("status", "revision", "is_applied"),
    [
        ({"lastAppliedRevision": f"main@sha1:{COMMIT}"}, "0123456", True),
        ({"lastAppliedRevision": f"main@sha1:{COMMIT}"}, "1234567", False),
        ({"lastAppliedRevision": f"main@sha1:{COMMIT}"}, "0", False),
        ({"lastAttemptedRevision": f"main@sha1:{COMMIT}"}, COMMIT, False),
        ({"artifact": {"revision": f"refs/tags/v1.2.0@sha1:{COMMIT}"}}, "v1.2.0", True),
        ({"lastAppliedRevision": f"v1.2.0/{COMMIT}"}, "v1.2.0", True),
        ({"history": [{"status": "deployed", "chartVersion": "1.2.10+abc"}]}, "1.2.10", True),
        ({"history": [{"status": "deployed", "chartVersion": "1.2.10"}]}, "1.2.1", False),
        ({"history": [{"status": "failed", "chartVersion": "2"}]}, "2", False),
        ({"sync": {"status": "Synced", "revisions": ["1.0", COMMIT]}}, COMMIT, True),
        ({"sync": {"status": "OutOfSync", "revision": COMMIT}}, COMMIT, False),
        ({"sync": {"status": "Synced", "comparedTo": {"source": {"targetRevision": "v3"}}}}, "v3", True),
    ],
)
def test_revision_matches_only_the_applied_revision(status, revision, is_applied):
    assert (check_revision(revision, {"status": status}) is None) is is_applied


def build_pdb(name="web", allowed=0, generation=1, **spec):
    pdb = objects.build_pdb(name, "shop", {"app": "web"}, allowed)
    return {**pdb, "metadata": {**pdb["metadata"], "generation": generation}, "spec": {**pdb["spec"], **spec}}


def build_selector(operator, *values):
    return {"matchExpressions": [{"key": "app", "operator": operator, "values": list(values)}]}


@pytest.mark.parametrize(
    ("pdbs", "pod_options", "message"),
    [
        ([build_pdb(selector={})], {}, "allows no disruption"),
        ([build_pdb(selector=None)], {}, "no PodDisruptionBudget forbids"),
        ([build_pdb(selector=build_selector("In", "web"))], {}, "allows no disruption"),
        ([build_pdb(selector=build_selector("NotIn", "web"))], {}, "no PodDisruptionBudget forbids"),
        ([build_pdb(selector=build_selector("DoesNotExist"))], {}, "no PodDisruptionBudget forbids"),
        ([build_pdb(allowed=1, generation=2)], {}, "has an outdated status"),
        ([build_pdb("a", 1), build_pdb("b", 1)], {}, "shop/a and PodDisruptionBudget shop/b overlap"),
        ([build_pdb()], {"phase": "Pending"}, "no PodDisruptionBudget forbids"),
        ([build_pdb()], {"ready": False}, "no PodDisruptionBudget forbids"),
    ],
)
def test_drainable_reports_the_pdb_that_blocks_eviction(pdbs, pod_options, message):
    context = FakeContext(*pdbs, objects.build_pod("web", "shop", labels={"app": "web"}, nodeName="a", **pod_options))
    assert message in context.evaluate(objects.build_node("a"), module="wait_nodes", drainable=True).message


@pytest.mark.parametrize("quoted", ["db://me:hunter2-x@host", "ZGI6Ly9tZTpodW50ZXIyLXhAaG9zdA==", "hunter2-x"])
def test_dry_run_rejection_redacts_secret_in_every_encoding(quoted):
    secret = objects.build_object("v1", "Secret", "a", stringData={"url": "db://me:hunter2-x@host"})
    assert redact_object_content(f"too weak: {quoted}", secret) == "too weak: (not shown)"
