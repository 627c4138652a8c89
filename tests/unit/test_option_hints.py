"""The errors for unknown options, and kind/namespace/name in `resources`."""

import pytest
from ansible_collections.kubeready.core.plugins.module_utils._options.errors import OptionError

from .support import parse_task


@pytest.mark.parametrize(
    ("module", "options", "expected"),
    [
        ("wait_resources", {"namspace": "a"}, "Unsupported parameters: namspace (did you mean namespace?)."),
        ("wait_resources", {"label_selector": "a"}, "(did you mean label_selectors?)"),
        ("wait_resources", {"apiVersion": "v1"}, "(did you mean api_version?)"),
        ("wait_resources", {"wait": True, "wait_sleep": 1}, "always waits), wait_sleep (omit it"),
        ("wait_resources", {"wait_condition": {"type": "Ready"}}, "wait_condition (use conditions,"),
        ("wait_resources", {"version": "v1"}, "version (use api_version,"),
        ("wait_resources", {"hidden_fields": ["a"]}, "extract"),
        ("wait_resources", {"password": "hunter2"}, "use api_key"),
        ("wait_resources", {"drainable": True}, "drainable (use wait_nodes, with drainable)"),
        ("wait_resources", {"count": "many", "nmae": "a"}, "nmae (did you mean name?)"),
        ("wait_crds", {"wait_condition": {}}, "(use wait_nodes or wait_resources, with conditions)"),
        ("wait_api", {"colour": "red"}, "colour. Supported parameters include: api_key,"),
        ("wait_resources", {"resources": [{"knid": "Pod"}]}, "resources: Unsupported parameters: knid (did you mean"),
        ("wait_resources", {"resources": [{"kinds": "Pod"}]}, "kinds (did you mean kind?)"),
        ("wait_resources", {"resources": [{"wait_timeout": 1}]}, "(set timeout on the task)"),
        ("wait_resources", {"resources": [{"timeout": 1}]}, "(an option of the task, not of this entry)"),
        ("wait_resources", {"resources": [{"api": {"component": True}}]}, "api.component (did you mean components?)"),
        ("wait_resources", {"resources": ["node/shop/a"]}, "Node is cluster-scoped; omit the namespace"),
        ("wait_resources", {"resources": ["deploy/shop/"]}, "write kind/name, kind/namespace/name"),
        ("wait_resources", {"resources": ["deploy/*/web"]}, "not the name of a namespace"),
        ("wait_resources", {"resources": ["deploy/shop/web/1"]}, "not the name of one object"),
    ],
)
def test_invalid_option_error_names_the_correction(module, options, expected):
    with pytest.raises(OptionError) as error:
        parse_task(module, **options)
    assert expected in str(error.value)
    assert "hunter2" not in str(error.value)


@pytest.mark.parametrize(("scope", "default"), [({"namespace": "db"}, "db"), ({"all_namespaces": True}, "*")])
def test_reference_with_namespace_overrides_the_task_scope(scope, default):
    targets = parse_task(resources=["deploy/shop/a", "deploy/b", "deploy/shop/c"], **scope).targets
    selections = [(target.namespaces, target.count_constraint.names) for target in targets]
    assert selections == [(("shop",), {"a", "c"}), ((default,), {"b"})]


def test_crd_reference_with_two_slashes_names_a_version():
    [target] = parse_task(resources=["crd/widgets.example.com/v1"]).targets
    assert target.served_versions == (("widgets.example.com", {"v1"}),)
