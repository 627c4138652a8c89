"""How the API server's rejection of a dry run is classified, and which parts of its message are shown."""

import pytest
from ansible_collections.kubeready.core.plugins.module_utils._client.probes.dry_run import redact_object_content
from ansible_collections.kubeready.core.plugins.module_utils._common.probes import DryRunProbe, ProbeResult
from ansible_collections.kubeready.core.plugins.module_utils._conditions.dependent.admission import check_admission

from tests.cluster.objects import build_object

from .support import FakeContext
from .test_built_in_edge_cases import assert_status


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ('namespaces "storefront-system" not found', 'namespaces "storefront-system" not found'),
        ('secrets "storefront-db" is forbidden', 'secrets "storefront-db" is forbidden'),
        ("storefront-system denies storefront", "storefront-system denies (not shown)"),
        ("weak: storefront-system-key", "weak: (not shown)"),
        ("weak: storefront-db:hunter2 in storefront-db", "weak: (not shown) in storefront-db"),
        ("weak: abcdefgh12345678", "weak: (not shown)"),
        ('Invalid value: "other": too short', "Invalid value: (not shown): too short"),
    ],
)
def test_redaction_value_inside_a_name_keeps_the_name_and_hides_the_values(message, expected):
    values = ["storefront-system-key", "storefront-db:hunter2", "abcdefgh1234", "efgh12345678", "shown"]
    data = {f"key-{index}": value for index, value in enumerate(values)}
    secret = build_object("v1", "Secret", "storefront-db", "storefront-system", {"app": "storefront"}, stringData=data)
    assert redact_object_content(message, secret) == expected


def test_redaction_value_equal_to_the_name_is_kept_everywhere():
    config_map = build_object("v1", "ConfigMap", "storefront", "shop", {"app": "storefront"})
    assert redact_object_content('denied by "storefront-policy"', config_map) == 'denied by "storefront-policy"'


@pytest.mark.parametrize(
    ("status", "error", "is_built_in", "state"),
    [
        (422, "spec.replicas: Invalid value", True, "failed"),
        (422, "spec.size: Invalid value", False, "stuck"),
        (422, "metadata.labels: Invalid value", False, "failed"),
        (422, "ValidatingAdmissionPolicy 'a' denied request", True, "stuck"),
        (413, "Request entity too large", False, "failed"),
        (400, "admission webhook denied the request", True, "stuck"),
        (500, "failed calling webhook", True, "pending"),
    ],
)
def test_check_admission_rejection_fails_only_if_it_is_permanent(status, error, is_built_in, state):
    context = FakeContext(probe_results={DryRunProbe: ProbeResult(status, succeeded=False, error=error)})
    assert_status(
        check_admission(DryRunProbe("{}", ""), context, is_built_in=is_built_in, prerequisite=""), state, error
    )
