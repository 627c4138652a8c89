"""A WaitRequest survives serialization, and every result is finalized in the same way."""

import collections
import json
import math

import pytest
from ansible_collections.kubeready.core.plugins.module_utils._common.log import LOGGER
from ansible_collections.kubeready.core.plugins.module_utils._engine.state_machine import WaitOutcome
from ansible_collections.kubeready.core.plugins.module_utils._execution.debug_log import forward_debug_log
from ansible_collections.kubeready.core.plugins.module_utils._execution.request import WaitRequest
from ansible_collections.kubeready.core.plugins.module_utils._execution.results import (
    apply_failure_policy,
    build_error_result,
    finalize_result,
)
from ansible_collections.kubeready.core.plugins.module_utils._execution.serialization import (
    deserialize_request,
    serialize_request,
)
from ansible_collections.kubeready.core.plugins.module_utils._options.parsers.task import parse_options
from ansible_collections.kubeready.core.plugins.module_utils._options.validation import validate_arguments

CRD = {"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "name": "widgets.example.com"}
TIMED_OUT_RESULT = {
    "ready": False,
    "msg": "Not ready after 1s: 1 of 1 object. Deployment shop/web: 0 of 1 updated replicas available",
    "explanation": ["Not ready after 1s: 1 of 1 object.", "Deployment shop/web: 0 of 1 updated replicas available"],
    "requests": ["GET /apis/apps/v1/namespaces/shop/deployments: 200"],
}


def build_request(module="wait_api", arguments=None, **fields):
    return WaitRequest(parse_options(module, validate_arguments(module, arguments or {})), **fields)


def describe_types(value):
    """Return `value` with the type of each nested value, because == does not tell a NamedTuple from a tuple."""
    if isinstance(value, dict):
        return dict, {key: describe_types(item) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return type(value), [describe_types(item) for item in value]
    return type(value), value


@pytest.mark.parametrize(
    ("module", "arguments"),
    [
        ("wait_api", {"hosts": ["https://a:6443"], "min_version": "1.30", "kubeconfig": {"users": [{"name": "a"}]}}),
        ("wait_nodes", {"role": "worker", "min_count": "50%", "drainable": True, "kubectl": "k3s kubectl"}),
        ("wait_crds", {"definition": {"objects": [CRD], "left_out": ["a.txt"]}}),
        ("wait_resources", {"helm_release": "shop", "namespace": "shop", "ignore": ["deploy/shop/batch-*"]}),
        ("wait_resources", {"kind": "pod", "name": "web", "conditions": ["Ready"], "expect": "spec", "log": "up"}),
        ("wait_resources", {"resources": ["deploy/web", {"kind": "svc", "name": "web", "http": "/health"}]}),
    ],
)
def test_serialization_of_parsed_options_round_trips(module, arguments):
    request = build_request(module, arguments, no_log=True, verbosity=4, elapsed=0.25)
    assert describe_types(deserialize_request(serialize_request(request))) == describe_types(request)


@pytest.mark.parametrize(
    "value",
    [
        {"tuple": [1]},
        {"dict": {"_execution.request:WaitRequest": []}},
        ((), [()], frozenset({("a", 1)})),
        [None, True, 1, 1.0, math.inf, "\udc80 é"],
    ],
)
def test_serialization_of_ambiguous_values_round_trips(value):
    assert describe_types(deserialize_request(serialize_request(WaitRequest(value))).options) == describe_types(value)


@pytest.mark.parametrize("value", [{1: "a"}, {"a"}, b"a", collections.namedtuple("Foreign", "field")(1)])
def test_serialization_of_unsupported_value_raises(value):
    with pytest.raises(TypeError, match="has no JSON form"):
        serialize_request(WaitRequest(value))


@pytest.mark.parametrize(
    ("type_name", "error_type"),
    [("urllib.parse:SplitResult", ImportError), ("_execution.module:Path", TypeError), ("_common.log:x", TypeError)],
)
def test_deserialization_of_foreign_type_raises(type_name, error_type):
    with pytest.raises(error_type):
        deserialize_request(json.dumps({type_name: []}))


@pytest.mark.parametrize(
    ("outcome", "check_mode", "on_timeout", "added_keys"),
    [
        (WaitOutcome.TIMED_OUT, False, "fail", {"failed"}),
        (WaitOutcome.TIMED_OUT, False, "warn", {"warnings"}),
        (WaitOutcome.STUCK, False, "warn", {"warnings"}),
        (WaitOutcome.TIMED_OUT, True, "fail", set()),
        (WaitOutcome.REJECTED, True, "warn", {"failed"}),
    ],
)
def test_failure_policy_adds_expected_keys(outcome, check_mode, on_timeout, added_keys):
    result = apply_failure_policy(TIMED_OUT_RESULT, outcome, check_mode=check_mode, on_timeout=on_timeout)
    assert result.keys() - TIMED_OUT_RESULT.keys() == added_keys


def test_finalizer_without_no_log_keeps_printed_keys_only_for_async():
    assert finalize_result(TIMED_OUT_RESULT, no_log=False, is_async=True) == TIMED_OUT_RESULT
    assert finalize_result(TIMED_OUT_RESULT, no_log=False) == {"ready": False, "msg": TIMED_OUT_RESULT["msg"]}


@pytest.mark.parametrize("is_async", [False, True])
def test_finalizer_with_no_log_keeps_only_the_headline(is_async):
    result = {**TIMED_OUT_RESULT, "warnings": [TIMED_OUT_RESULT["msg"]]}
    headline = "Not ready after 1s: 1 of 1 object."
    expected = {"ready": False, "msg": headline, "warnings": [headline]}
    assert finalize_result(result, no_log=True, is_async=is_async) == expected


def test_finalizer_with_no_log_hides_option_error_but_not_success():
    assert "shop" not in finalize_result(build_error_result("namespace: 'shop!': invalid"), no_log=True)["msg"]
    success = {"ready": True, "msg": "Ready after 1s: Deployment shop/web"}
    assert finalize_result(success, no_log=True) == success


@pytest.mark.parametrize(
    ("verbosity", "no_log", "expected_lines"),
    [(4, False, ["kubeready: token ******** \\x1b[2J"]), (3, False, []), (4, True, [])],
)
def test_debug_log_is_masked_and_requires_vvvv_without_no_log(verbosity, no_log, expected_lines):
    request, lines = build_request(arguments={"api_key": "hunter2"}, verbosity=verbosity, no_log=no_log), []
    with forward_debug_log(request, lines.append):
        LOGGER.debug("token %s \x1b[2J", "hunter2")
    LOGGER.debug("after the wait")
    assert lines == expected_lines
