"""Decoding of a Helm release's Secret, and the selection of its objects that have only generateName."""

import base64
import gzip
import json

import pytest
from ansible_collections.kubeready.core.plugins.module_utils._common.resource_types import BUILT_IN_BY_NAME
from ansible_collections.kubeready.core.plugins.module_utils._manifests.helm import decode_release
from ansible_collections.kubeready.core.plugins.module_utils._options.builders.helm_releases import _build_object_checks

from tests.cluster import objects

from .support import get_object_key, parse_task

REVISION_TIME = "2026-01-01T12:00:00Z"


def decode_record(**record):
    encoded = base64.b64encode(base64.b64encode(gzip.compress(json.dumps(record).encode()))).decode()
    metadata = {"creationTimestamp": REVISION_TIME}
    return decode_release(
        objects.build_object("v1", "Secret", "a", "flux", {"status": "deployed"}, metadata, data={"release": encoded})
    )


@pytest.mark.parametrize(
    ("namespace", "expected", "problem"),
    [("shop", "shop", ""), (None, "flux", ""), ("a/b", "", "the namespace in the release is not a valid name")],
)
def test_decode_release_namespace_is_that_of_the_record_if_valid(namespace, expected, problem):
    release = decode_record(namespace=namespace)
    assert (release.namespace, release.problem) == (expected, problem)


@pytest.mark.parametrize(
    ("metadata", "is_selected"),
    [
        ({}, True),
        ({"creationTimestamp": "2026-01-01T11:59:59Z"}, False),
        ({"generateName": "seed-"}, False),
        ({"annotations": {"meta.helm.sh/release-name": "other"}}, False),
    ],
)
def test_generated_object_is_selected_only_if_the_revision_created_it(metadata, is_selected):
    manifest = {"apiVersion": "batch/v1", "kind": "Job", "metadata": {"generateName": "migrate-"}}
    [target] = parse_task(helm_release="shop").targets
    [check] = _build_object_checks(target.manifest_options, decode_record(name="shop", manifest=json.dumps(manifest)))
    job = objects.build_job("migrate-x", "flux")
    annotations = {"meta.helm.sh/release-name": "shop"}
    job["metadata"].update(generateName="migrate-", creationTimestamp=REVISION_TIME, annotations=annotations)
    job["metadata"].update(metadata)
    assert bool(check.evaluate_object(get_object_key(job), job, BUILT_IN_BY_NAME["job"])) == is_selected
