import pytest
from ansible_collections.kubeready.core.plugins.module_utils._common.resource_types import ObjectKey
from ansible_collections.kubeready.core.plugins.module_utils._options.ignore_patterns import is_ignored
from ansible_collections.kubeready.core.plugins.module_utils._options.parsers.names import parse_ignore_patterns


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("DaemonSet/kube-system/gpu", True),
        ("ds/*/g*", True),
        ("daemonsets.apps/kube-*/*", True),
        ("*/kube-system/*", True),
        ("ds/other/gpu", False),
        ("deploy/kube-system/gpu", False),
        ("ds/kube-system/gp", False),
    ],
)
def test_ignore_pattern_matches_kind_namespace_and_name(pattern, expected):
    key = ObjectKey("apps", "DaemonSet", "kube-system", "gpu")
    assert is_ignored(parse_ignore_patterns([pattern]), key) is expected
