import copy

import pytest
from ansible_collections.kubeready.core.plugins.module_utils._common.resource_types import BUILT_IN_BY_NAME, ObjectKey
from ansible_collections.kubeready.core.plugins.module_utils._conditions.checks.status_counter import StatusCounter
from ansible_collections.kubeready.core.plugins.module_utils._conditions.operators import registry
from ansible_collections.kubeready.core.plugins.module_utils._conditions.readiness import BUILT_IN_RULES, compute_status
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.cluster import objects

from . import test_built_in_rules, test_custom_edge_cases, test_custom_rules
from .support import get_object_key, parse_checks

UNEXPECTED_VALUES = [
    None,
    True,
    -1,
    2.5,
    float("inf"),
    10**30,
    "",
    "²",
    "9" * 5000,
    "True",
    [],
    [None],
    [[]],
    [{}],
    {},
    {"": {"a": []}},
]
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=8),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=6), inner, max_size=3),
    max_leaves=6,
)
SAMPLES = [
    *(obj for obj, _state, _message in test_built_in_rules.CASES),
    *(
        test_custom_rules.build_resource(status, kind, spec)
        for kind, status, spec, _state in test_custom_rules.OPERATOR_CASES
    ),
    *(
        test_custom_rules.build_resource(status)
        for statuses in test_custom_rules.GENERIC_CASES.values()
        for status in statuses
    ),
    *(
        test_custom_rules.build_resource(status, kind, spec)
        for kind, status, spec, _state, _message in test_custom_edge_cases.OPERATOR_CASES
    ),
    objects.build_webhook("a", "b", "c"),
    objects.build_pod(
        "a",
        "b",
        metadata=objects.build_owner_metadata("DaemonSet", "c"),
        volumes=[{"persistentVolumeClaim": {"claimName": "d"}}],
    ),
    objects.build_node("a", spec={"taints": [{"key": "a", "effect": "NoSchedule"}]}),
]
CHECKS = [
    *parse_checks(kind="pod"),
    *parse_checks(kind="pod", conditions="Ready", phase="Running"),
    *parse_checks(kind="pod", image_tag="1", state="present", check_generation=False),
    *parse_checks(
        kind="pod", expect="length(status.conditions[?status]) > `0`", fail_if="status.replicas > `9`", extract="@"
    ),
    *parse_checks("wait_nodes", role="worker", schedulable=True, version="1.34", state="present"),
]


def iter_paths(node, path=()):
    children = node.items() if isinstance(node, dict) else enumerate(node) if isinstance(node, list) else ()
    for key, child in children:
        yield (*path, key)
        yield from iter_paths(child, (*path, key))


def with_value(node, path, value):
    if not path:
        return value
    changed = copy.copy(node)
    changed[path[0]] = with_value(node[path[0]], path[1:], value)
    return changed


def assert_valid_status(obj):
    actual_status = compute_status(obj)
    assert actual_status.state in ("ready", "pending", "stuck", "failed")
    assert isinstance(actual_status.reason, str)
    assert isinstance(actual_status.message, str)


def test_rules_unexpected_value_in_any_field_do_not_raise():
    for sample in SAMPLES:
        for path in iter_paths(sample):
            for value in UNEXPECTED_VALUES:
                assert_valid_status(with_value(sample, path, value))


@settings(max_examples=300)
@given(st.data())
def test_rules_and_requirements_any_json_value_do_not_raise(data):
    obj = data.draw(st.sampled_from(SAMPLES))
    for _change in range(2):
        obj = with_value(obj, data.draw(st.sampled_from(list(iter_paths(obj)))), data.draw(JSON))
    for group, kind in [*BUILT_IN_RULES, *registry.OPERATOR_RULES]:
        assert_valid_status({**obj, "apiVersion": f"{group}/v1".lstrip("/"), "kind": kind})
    for check in CHECKS:
        for kind in ("pod", "deploy", "node", "pvc", "crd", "validatingwebhookconfiguration"):
            # The API server guarantees that the kind is correct.
            typed = {**obj, "kind": BUILT_IN_BY_NAME[kind].kind}
            evaluation = check.evaluate_object(ObjectKey("", "Pod", "a", "b"), typed, BUILT_IN_BY_NAME[kind])
            assert evaluation is None or evaluation.status.state in ("ready", "pending", "stuck", "failed")


NAMES = "abcd"
STATES = {"ready": (True, "Running"), "starting": (False, "Running"), "terminated": (False, "Failed")}
EVENTS = st.lists(
    st.tuples(st.sampled_from(NAMES), st.sampled_from([*STATES, "deleted"]), st.sampled_from("xy")), max_size=14
)


def compute_expected_result(pods, options):
    """Apply the count options to the final set. `pods` maps a name to (state, owner, creation time)."""
    if "names" in options:
        selected = [pods[name][0] for name in options["names"] if name in pods]
    else:
        selected = [
            state
            for state, owner, creation_time in pods.values()
            if state != "terminated"
            or not any(
                other == owner and other_creation_time > creation_time
                for _state, other, other_creation_time in pods.values()
            )
        ]
    passing = selected.count("ready")
    if options.get("state") == "absent":
        return not pods
    if "min_count" in options or "max_count" in options:
        return options.get("min_count", 1) <= passing <= options.get("max_count", len(NAMES))
    expected_count = options.get("count", len(options["names"]) if "names" in options else max(len(selected), 1))
    return passing == len(selected) == expected_count or (options.get("allow_empty", False) and not selected)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"count": 2},
        {"min_count": 2},
        {"min_count": 0, "max_count": 1},
        {"allow_empty": True},
        {"names": ["a", "b"]},
        {"names": ["a", "b", "c"], "min_count": 2},
        {"state": "absent"},
    ],
)
@settings(max_examples=60)
@given(events=EVENTS)
def test_status_counter_incremental_updates_equal_recomputation(options, events):
    [check] = parse_checks(kind="pod", **options)
    incremental, pods, evaluations = StatusCounter(check.count_constraint), {}, {}
    for timestamp, (name, state, owner) in enumerate(events):
        meta = {
            **objects.build_owner_metadata("ReplicaSet", owner),
            "creationTimestamp": f"2026-01-01T00:00:{timestamp:02}Z",
        }
        pod = objects.build_pod(name, "default", "app", *STATES.get(state, ()), metadata=meta)
        if name not in options.get("names", NAMES):
            continue
        pods.pop(name, None)
        evaluations[get_object_key(pod)] = None
        if state != "deleted":
            pods[name], evaluations[get_object_key(pod)] = (
                (state, owner, timestamp),
                check.evaluate_object(get_object_key(pod), pod, BUILT_IN_BY_NAME["pod"]),
            )
        incremental.update(get_object_key(pod), evaluations[get_object_key(pod)], timestamp)
        recomputed = StatusCounter(check.count_constraint)
        for key, evaluation in evaluations.items():
            recomputed.update(key, evaluation, 0)
        assert incremental.is_satisfied() == recomputed.is_satisfied() == compute_expected_result(pods, options)
        assert dict(incremental.iter_evaluations()) == dict(recomputed.iter_evaluations())
