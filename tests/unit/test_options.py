import json
from urllib.parse import unquote

import pytest
from ansible_collections.kubeready.core.plugins.module_utils._options import values
from ansible_collections.kubeready.core.plugins.module_utils._options.active_check_options import parse_http_path
from ansible_collections.kubeready.core.plugins.module_utils._options.argument_specs import EXPRESSIONS, SPECS
from ansible_collections.kubeready.core.plugins.module_utils._options.builders.connection import (
    build_connection_settings,
)
from ansible_collections.kubeready.core.plugins.module_utils._options.errors import OptionError
from ansible_collections.kubeready.core.plugins.module_utils._options.parsers.expressions import parse_expression
from ansible_collections.kubeready.core.plugins.module_utils._options.parsers.selectors import parse_label_selector
from hypothesis import given
from hypothesis import strategies as st

from .support import parse_checks, parse_task

POD = {"kind": "pod"}
MANIFESTS = [{"apiVersion": "v1", "kind": "ConfigMap", "name": "a", "content": "{}"}]

INVALID_RESOURCE_OPTIONS = [
    ({}, "nothing to wait for: set kind"),
    ({**POD, "timeout": "5 minutes"}, "timeout: '5 minutes': not a duration"),
    ({**POD, "timeout": -1}, "not a duration"),
    ({**POD, "timeout": True}, "not a duration"),
    ({**POD, "timeout": "31d"}, "the limit of 30d"),
    ({**POD, "timeout": 5, "stable_for": "5s"}, "must be less than timeout, which is 5"),
    ({**POD, "poll_interval": 0}, "at least 0.1s"),
    ({**POD, "names": []}, "names is empty"),
    ({**POD, "names": " "}, "names is empty"),
    ({**POD, "names": ["a", None]}, "must be a string"),
    ({**POD, "name": "web-*"}, "a pattern with `where`"),
    ({**POD, "name": "../secrets"}, "not the name of one object"),
    ({**POD, "namespace": ""}, "namespace is empty"),
    ({**POD, "namespace": "a/b"}, "not the name of a namespace"),
    ({**POD, "namespace": "a", "all_namespaces": True}, "all_namespaces and namespace are mutually exclusive"),
    ({**POD, "label_selectors": []}, "label_selectors is empty"),
    ({**POD, "label_selectors": {}}, "label_selectors is empty"),
    ({**POD, "label_selectors": "app: web"}, "not a label selector"),
    ({**POD, "label_selectors": "env in (a"}, "not a label selector"),
    ({**POD, "label_selectors": {"app": "a,b=c"}}, "not a label value"),
    ({**POD, "label_selectors": {"version": 1.10}}, "YAML read this as a number"),
    ({**POD, "field_selectors": "status.phase"}, "not a field selector"),
    ({**POD, "image_tag": 1.30}, "YAML read this as a number"),
    ({**POD, "image_tag": "app:1"}, "only what follows the colon"),
    ({**POD, "conditions": "Ready=yes"}, "True, False or Unknown"),
    ({**POD, "conditions": [{"status": "True"}]}, "not a condition"),
    ({**POD, "conditions": ["Ready", "ready=False"]}, "two statuses"),
    ({**POD, "count": 1, "min_count": 1}, "count and min_count are mutually exclusive"),
    ({**POD, "count": -1}, "0 or more"),
    ({**POD, "min_count": 3, "max_count": 2}, "less than min_count"),
    ({**POD, "count": 2, "allow_empty": True}, "allow_empty and count are mutually exclusive"),
    ({**POD, "names": "a,b", "min_count": 3}, "more than the 2 given by name"),
    ({**POD, "state": "absent", "phase": "Running"}, "state: absent and phase are mutually exclusive"),
    ({**POD, "kinds": "Pod"}, "did you mean kind?"),
    (
        {**POD, "definition": [{"apiVersion": "v1", "kind": "Pod", "name": "a"}]},
        "definition and kind are mutually exclusive",
    ),
    ({"kinds": ["Pod", "Widgt"], "definition": [{"apiVersion": "a.b/v1", "kind": "Widget", "name": "a"}]}, "widget?"),
    ({"kind": "deploy/web"}, "not a kind"),
    ({"kind": "Deployment", "api_version": "v1"}, "Deployment is in apps/v1"),
    ({"kind": "widgets.a.io", "api_version": "b.io/v1"}, "its group differs"),
    ({"kind": "crd", "name": "widgets"}, "such as widgets.example.com"),
    ({"resources": []}, "resources is empty"),
    ({"resources": ["web"]}, "write kind/name"),
    ({"resources": [{"kind": "pod", "nmae": "a"}]}, "Unsupported parameters: nmae"),
    ({"resources": [{"kind": "pod", "name": None}]}, "resources: name is empty"),
    ({"resources": [{"kind": "pod", "role": "worker"}]}, "role is for nodes"),
    ({**POD, "name": "a", "resources": ["svc/b"]}, "add this object to resources"),
    ({**POD, "kubeconfig": ""}, "kubeconfig is empty"),
    ({**POD, "proxy": "http://me:12/34@127.0.0.1:1"}, "proxy is not an address"),
    ({**POD, "host": "https://a:port"}, "host is not an address"),
    ({**POD, "kubectl": "kubectl", "api_key": "abc"}, "process list"),
    ({**POD, "kubectl": "kubectl", "kubeconfig": {"users": []}}, "process list"),
    ({**POD, "kubectl": "kubectl --token=abc"}, "process list"),
    ({**POD, "kubectl": "kubectl 'open"}, "not a command line"),
    ({**POD, "expect": 'status.phase == "Running"'}, "write == 'Running' for the text"),
    ({**POD, "where": "status.phase != Running"}, "write != 'Running' for the text"),
    ({**POD, "fail_if": "status.ready == true"}, "write == `true` for the boolean"),
    ({**POD, "extract": "status.conditions[?type==Ready]"}, "write == 'Ready'"),
    ({**POD, "expect": "status.replicas >= 3"}, "write >= `3`"),
    ({**POD, "where": 'starts_with(metadata.name, "web")'}, "write 'web' for the text"),
    ({**POD, "expect": "lenght(@)"}, "no function lenght()"),
    ({**POD, "expect": "length(a, b)"}, "takes 1 arguments, not 2"),
    ({**POD, "expect": "status.["}, "not JMESPath"),
    ({**POD, "expect": "||".join(["a"] * 660)}, "nested too deeply"),
    ({**POD, "expect": "(" * 1500 + "a" + ")" * 1500}, "nested too deeply"),
]


OTHER_INVALID_OPTIONS = [
    ("wait_nodes", {"names": "a", "ignore": "node/a"}, "leaves nothing to wait for"),
    ("wait_resources", {"definition": MANIFESTS, "namespace": "b", "ignore": "cm/b/*"}, "leaves nothing to wait for"),
    ("wait_resources", {"helm_release": "a", "kinds": "a/b"}, "not a kind"),
    ("wait_resources", {"helm_release": "a", "state": "accepted"}, "a release is already applied"),
    ("wait_crds", {"definition": MANIFESTS, "count": 1}, "src or definition and count are mutually exclusive"),
    ("wait_nodes", {"min_count": "120%"}, "a percentage from 1% to 100%"),
    ("wait_nodes", {"min_count": "most"}, "must be an integer"),
    ("wait_nodes", {"version": "1.34", "min_version": "1.33"}, "mutually exclusive"),
    ("wait_nodes", {"state": "drained", "schedulable": True}, "mutually exclusive"),
    ("wait_nodes", {"state": "absent", "drainable": True}, "mutually exclusive"),
    ("wait_api", {"timeout_from": "nan"}, "not a time"),
    ("wait_resources", {"resources": [{"helm_release": "a"}], "count": 7}, "none of its entries selects"),
    ("wait_resources", {"resources": [{"helm_release": "a", "kind": "pod"}]}, "a release names its objects"),
    ("wait_resources", {"resources": [{"api": {}}], "state": "absent"}, "its only entry is api"),
    ("wait_resources", {"resources": [{"api": {}}], "expect": "a"}, "its only entry is api"),
    ("wait_resources", {"definition": [*MANIFESTS, {**MANIFESTS[0], "content": "[]"}], "state": "accepted"}, "twice"),
    ("wait_resources", {"kind": "deploy", "ignore": "deploy/web"}, "write deploy/NAMESPACE/web"),
    ("wait_api", {"min_count": 1}, "counts the API servers in hosts"),
    ("wait_api", {"hosts": ["a", "b"], "min_count": 3}, "more than the 2"),
    ("wait_api", {"hosts": ["a"], "min_count": 0}, "with no API server"),
    ("wait_api", {"hosts": ["a:b"]}, "'a:b:6443': not a name, name:port or URL"),
    ("wait_api", {"authenticate": False, "components": True}, "mutually exclusive"),
    ("wait_resources", {"resources": [{"kind": "pod", "state": "drained"}]}, "is for nodes"),
    ("wait_resources", {"kind": "svc", "http": "/a/%2e%2e/b"}, "cannot contain a . or .. segment"),
    ("wait_resources", {"kind": "svc", "http": "http://example.com/"}, "not a path"),
    ("wait_resources", {"kind": "svc", "http": {"port": "80/../a"}}, "not a port name or number"),
    ("wait_resources", {"kind": "svc", "http": {"method": "POST"}}, "http takes a path, or a dict of"),
    ("wait_resources", {"kind": "cm", "http": "/"}, "http is for Services, pods and workloads"),
    ("wait_resources", {"kind": "svc", "log": "a"}, "log is for pods and workloads"),
    ("wait_resources", {"kind": "pod", "log": "("}, "not a regular expression"),
    ("wait_resources", {"kind": "deploy", "revision": "abcd"}, "revision is for Flux and Argo CD"),
    ("wait_resources", {"kind": "pod", "state": "accepted"}, "give src or definition"),
    ("wait_resources", {"definition": MANIFESTS, "state": "accepted", "expect": "a"}, "mutually exclusive"),
    ("wait_resources", {"definition": MANIFESTS, "namespace": ["a", "b"]}, "one namespace"),
    ("wait_resources", {"helm_release": "a", "kind": "pod"}, "mutually exclusive"),
    ("wait_resources", {"helm_release": "a,b=c"}, "not the name of a release"),
    ("wait_resources", {"kind": "all", "label_selectors": "a b"}, "not a label selector"),
]


@pytest.mark.parametrize(
    ("module", "options", "message"),
    [("wait_resources", *row) for row in INVALID_RESOURCE_OPTIONS] + OTHER_INVALID_OPTIONS,
)
def test_invalid_option_is_rejected_by_the_parser(module, options, message):
    with pytest.raises(OptionError) as raised:
        parse_task(module, **options)
    assert message in str(raised.value)


@pytest.mark.parametrize(("value", "seconds"), [(90, 90), ("1.5", 1.5), ("90s", 90), ("1h30m", 5400), ("250ms", 0.25)])
def test_duration_is_parsed_to_seconds(value, seconds):
    assert values.parse_duration("timeout", value) == seconds


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ("env in (a,b), !old", "env in (a,b),!old"),
        (["env in (a", "b)", "tier = web"], "env in (a,b),tier = web"),
        ({"example.com/on": True, "n": 3, "blank": ""}, "example.com/on=true,n=3,blank="),
    ],
)
def test_label_selector_is_normalized(value, expected):
    assert parse_label_selector("label_selectors", value) == expected


def test_entry_inherits_task_options_unless_it_overrides_them():
    entries = ["deploy/a", {"kind": "pod", "all_namespaces": True, "min_count": 1, "phase": "Running"}]
    named, selected = parse_checks(resources=entries, namespace="shop", count=1)
    assert (*named.namespaces, named.count_constraint.exact_count, named.requirement.state) == ("shop", 1, "ready")
    assert (*selected.namespaces, selected.count_constraint.exact_count, selected.requirement.state) == (
        "*",
        None,
        "present",
    )


def test_wait_nodes_with_conditions_still_requires_ready():
    assert parse_checks("wait_nodes", conditions="DiskPressure=False")[0].requirement.state == "ready"


SECRET = "c2VjcmV0LXZhbHVl"
MANIFEST = f"apiVersion: v1\nkind: Secret\ndata:\n  password: {SECRET}\n"
CONTENT = {
    "yaml": MANIFEST,
    "yaml on one line": MANIFEST.replace("\n", " "),
    "json": json.dumps({"kind": "Secret", "data": {"password": SECRET}}),
    "dict": {"kind": "Secret", "data": {"password": SECRET}},
    "pem": f"-----BEGIN PRIVATE KEY----- {SECRET} -----END PRIVATE KEY-----",
    "base64": SECRET * 9,
    "token": f"eyJhbGciOiJSUzI1NiJ9.{SECRET}.c2ln",
}
# These options accept any text, and no message quotes it.
FREE_TEXT_OPTIONS = ("api_key", "definition", "src", "log", *EXPRESSIONS)


CONTENT_CASES = {
    (option, encoding) for option in SPECS["wait_resources"] if option not in FREE_TEXT_OPTIONS for encoding in CONTENT
}


@pytest.mark.parametrize(("option", "encoding"), sorted(CONTENT_CASES - {("kubeconfig", "dict")}))
def test_file_content_in_wrong_option_is_rejected_without_quoting(option, encoding):
    with pytest.raises(OptionError) as raised:
        parse_task(**{"kind": "pod", "client_cert": "a.crt", option: CONTENT[encoding]})
    assert SECRET not in str(raised.value)


@pytest.mark.parametrize(
    "text",
    [*map(str, CONTENT.values()), f"data.password == '{SECRET}'", f"spec.key == '{SECRET * 3}'", f"a == {SECRET * 3}"],
)
def test_expression_display_text_omits_secrets(text):
    try:
        message = parse_expression("expect", text).display_text
    except OptionError as error:
        message = str(error)
    assert SECRET not in message


NODE_LEASES = "Lease", "kube-node-lease"


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"kind": "node"}, [NODE_LEASES]),
        ({"kind": "node", "name": "a"}, []),
        ({"kind": "deploy", "namespace": "shop", "name": list("abcd")}, [NODE_LEASES, ("Pod", "shop")]),
        ({"kind": "sts", "namespace": "shop", "min_count": 4}, [NODE_LEASES, ("Pod", "shop")]),
        # A few workloads can share a namespace with very many other pods.
        ({"kind": "deploy", "namespace": "shop"}, [NODE_LEASES]),
        ({"kind": "deploy", "namespace": "shop", "name": list("abc")}, [NODE_LEASES]),
        ({"kind": "ds", "all_namespaces": True, "count": 4}, [NODE_LEASES]),
        ({"kind": "pod"}, [NODE_LEASES]),
        ({"kind": "deploy", "namespace": "shop", "count": 4, "state": "present"}, []),
    ],
)
def test_prefetch_lists_only_queries_that_are_certain(options, expected):
    [check] = parse_checks(**options)
    assert [(query.spec.kind.name, query.namespace) for query in check.get_prefetch_queries()] == expected


PATH_FRAGMENTS = ["/", ".", "..", "%2e", "%2F", "%25", "2e", "a", "\\", ";", "?", "#", " "]


@given(st.lists(st.sampled_from(PATH_FRAGMENTS)).map("".join))
def test_http_path_stays_under_the_proxy_path(text):
    try:
        path = parse_http_path("http: path", text).partition("?")[0]
    except OptionError:
        return
    assert path.startswith("/")
    assert ".." not in unquote(unquote(path)).replace("\\", "/").split("/")


def test_connection_environment_is_resolved_by_the_builder_and_not_the_parser(monkeypatch):
    monkeypatch.setenv("HOME", "/home/me")
    monkeypatch.setenv("K8S_AUTH_CONTEXT", "from-environment")
    monkeypatch.setenv("K8S_AUTH_KUBECONFIG", "/overridden")
    monkeypatch.setenv("K8S_AUTH_VERIFY_SSL", "no")
    monkeypatch.setenv("K8S_AUTH_IMPERSONATE_GROUPS", "a, b")
    connection = parse_task("wait_api", kubeconfig="~/config", kubectl="~/kubectl -v1").connection
    assert (connection.kubeconfig, connection.context) == ("~/config", None)
    settings = build_connection_settings(connection)
    assert (settings.kubeconfig, settings.kubectl) == ("/home/me/config", ("/home/me/kubectl", "-v1"))
    assert (settings.context, settings.validate_certs) == ("from-environment", False)
    assert settings.impersonate_groups == ("a", "b")


@pytest.mark.parametrize(
    ("variable", "value", "message"),
    [
        ("K8S_AUTH_API_KEY", "abcd", "process list"),
        ("K8S_AUTH_HOST", "https://a:port", "host is not an address"),
        ("K8S_AUTH_VALIDATE_CERTS", "maybe", "neither true nor false"),
        ("K8S_AUTH_KEY_FILE", "a.key", "client_key needs client_cert"),
    ],
)
def test_invalid_environment_variable_is_rejected_by_the_builder(monkeypatch, variable, value, message):
    monkeypatch.setenv(variable, value)
    connection = parse_task("wait_api", kubectl="kubectl").connection
    with pytest.raises(OptionError, match=message):
        build_connection_settings(connection)


@pytest.mark.parametrize(
    ("options", "uses_expressions"),
    [
        (POD, False),
        ({"kind": "all", "where": "spec.paused"}, True),
        ({"definition": MANIFESTS, "expect": "immutable"}, True),
        ({"resources": [{"api": {}}, {"helm_release": "a"}]}, False),
        ({"helm_release": "a", "fail_if": "spec.paused"}, True),
    ],
)
def test_wait_options_report_whether_a_target_needs_jmespath(options, uses_expressions):
    assert parse_task(**options).uses_expressions is uses_expressions
