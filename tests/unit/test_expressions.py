import pytest
from ansible_collections.kubeready.core.plugins.module_utils._conditions.checks.object_evaluation import (
    evaluate_requirement,
)
from ansible_collections.kubeready.core.plugins.module_utils._options.values import OptionError

from .support import WIDGETS, parse_checks

WIDGET = {
    "apiVersion": "example.com/v1",
    "kind": "Widget",
    "metadata": {"name": "a", "generation": 2, "labels": {"on": "false"}},
    "spec": {"replicas": 2, "password": "hunter2"},
    "status": {
        "replicas": 2,
        "failures": 0,
        "gpus": "1",
        "conditions": [
            {"type": "Ready", "status": "False"},
            {"type": "Synced", "status": "True"},
            {"type": "Old", "status": "True", "observedGeneration": 1},
        ],
    },
}
WITHOUT_STATUS = {key: value for key, value in WIDGET.items() if key != "status"}
STALE = {**WIDGET, "status": {**WIDGET["status"], "observedGeneration": 1}}


def evaluate_widget(obj=WIDGET, **options):
    evaluation = evaluate_requirement(parse_checks(kind="Widget", **options)[0].requirement, obj, WIDGETS)
    return evaluation.status, evaluation.extracted_value


@pytest.mark.parametrize(
    ("expression", "is_satisfied"),
    [
        ("status.replicas == spec.replicas", True),
        ("status.absent == spec.absent", False),
        ("status.absent != spec.absent", False),
        ("status.absent != ''", False),
        ("status.absent != `0`", False),
        ("status.absent != '0'", False),
        ("status.failures != '0'", False),
        ("status.absent != `true`", True),
        ("!(status.conditions[?!observedGeneration])", False),
        ("!(status.conditions[?!type])", True),
        ("status.absent == null", True),
        ("status.absent == `null`", True),
        ("status.replicas != null", True),
        ("status.failures", False),
        ("!(status.absent == `0`)", False),
        ("!(status.absent < spec.replicas)", False),
        ("!(status.absent > `0`)", True),
        ("!(!(status.absent == `0`))", False),
        ("(status.failures || `1`) == `0`", True),
        ("metadata.labels.on", False),
        ("status.conditions[?type=='Ready'].status", False),
        ("status.conditions[?type=='Synced'].status", True),
        ("status.conditions[?type=='Absent'].status", False),
        ("status.conditions[].status", False),
        ("status.conditions[0].status || status.absent", False),
        ("!(status.conditions[0].status) && status.replicas", True),
        ("status.conditions[?type=='Old'].status", False),
        ("to_number(status.gpus) > `0`", True),
    ],
)
def test_expect_expression_decides_readiness(expression, is_satisfied):
    assert (evaluate_widget(expect=expression)[0].state == "ready") is is_satisfied


@pytest.mark.parametrize("expression", ["status.phase != 'Failed'", "!(@.status.error)", "status | phase == null"])
@pytest.mark.parametrize("obj", [WITHOUT_STATUS, {**WITHOUT_STATUS, "status": {}}, STALE])
def test_expression_missing_or_stale_status_neither_passes_nor_fails(obj, expression):
    assert evaluate_widget(obj, expect=expression)[0].state == "pending"
    assert evaluate_widget(obj, state="present", fail_if=expression)[0].state == "ready"


def test_check_generation_false_accepts_stale_status():
    assert (
        evaluate_widget(STALE, conditions="old", expect="metadata.generation", check_generation=False)[0].state
        == "ready"
    )
    assert (
        evaluate_widget(conditions="old")[0].message
        == "condition Old: observedGeneration (1) is behind metadata.generation (2)"
    )


def test_expression_type_error_is_pending_and_reported():
    assert "mixes types" in evaluate_widget(expect="status.gpus > `0`")[0].message
    actual_status, _value = evaluate_widget(phase="Done", fail_if="length(status.absent) > `0`")
    assert actual_status.state == "pending"
    assert "fail_if length(status.absent) > `0`: length() needs" in actual_status.message


@pytest.mark.parametrize(
    ("guard", "state"), [("status.replicas > '1'", "pending"), ("length(status.absent) > `0`", "ready")]
)
def test_fail_if_type_error_blocks_unless_field_is_missing(guard, state):
    actual_status, _value = evaluate_widget(state="present", fail_if=guard)
    assert (actual_status.state, actual_status.message.count("mixes types")) == (state, state == "pending")


def test_fail_if_operand_error_still_fails():
    assert evaluate_widget(fail_if="status.failures && length(status.absent) || status.replicas")[0].state == "failed"


def test_operand_string_outside_status_is_hidden():
    assert evaluate_widget(expect="status.replicas == `3`")[0].message.endswith("(found 2)")
    for expression in ("spec.password == 'x'", "abs(spec.password)", "[status, spec.password] == `[]`"):
        assert "hunter2" not in evaluate_widget(expect=expression)[0].message


@pytest.mark.parametrize(("expression", "value"), [("status.failures", 0), ("@", WIDGET), ("status.absent", None)])
def test_extract_non_null_value_is_returned(expression, value):
    actual_status, extracted = evaluate_widget(state="present", extract=expression)
    assert (actual_status.state, extracted) == ("pending" if value is None else "ready", value)


def test_terminating_object_passes_only_if_expect_reads_deletion_timestamp():
    terminating = {**WIDGET, "metadata": {"deletionTimestamp": "now"}}
    assert evaluate_widget(terminating, conditions="Synced")[0].state == "pending"
    assert evaluate_widget(terminating, expect="metadata.deletionTimestamp")[0].state == "ready"


@pytest.mark.parametrize(
    ("option", "expression", "suggestion"),
    [
        ("expect", "!spec.unschedulable", "write !(spec.unschedulable)"),
        ("where", "status.items[?!a.b.c]", "write !(a.b.c)"),
        ("fail_if", "!status.items[?done].name", "write !(status.items[?done].name)"),
        ("expect", "!items[]", "write !(items[])"),
        ("expect", "!kind == 'Pod'", "write !(kind == ...)"),
        ("expect", "`1` < status.replicas < `3`", "join comparisons with &&"),
        ("expect", "status.conditions[?type=='Ready'].status != 'False'", ".status | [0]) != ..."),
        ("expect", "status.conditions[?type=='Ready'][0].status", "write [?...] | [0]"),
        ("extract", "status.conditions[?type=='Ready'].status[0]", "write [?...] | [0]"),
        ("expect", "status.phase == 'A' || 'B'", "contains(['x', 'y'], a)"),
        ("expect", "status.phase == ('A' || 'B')", "contains(['x', 'y'], a)"),
        ("expect", "status.phase != 'A' && 'B'", "text in single quotes is always true"),
        ("expect", "status.phase != 'A' || status.phase != 'B'", "always true, whatever status.phase is; write &&"),
        ("expect", "status.phase == 'A' && status.phase == 'B'", "never true, whatever status.phase is; write ||"),
        ("expect", "status.a == 'A' | status.b == 'B'", "write ||"),
        ("expect", "'status.ready'", "leave the quotes out"),
        ("expect", "'status.phase' != 'Failed'", "write it without quotes"),
        ("expect", '"status.ready"', "write it without the quotes"),
        ("where", "metadata.labels.example.com", 'write metadata.labels."example.com"'),
        ("where", "length(status.errors)", "write length(status.errors) > `0`"),
        ("expect", "{a: status.a}", "always true"),
    ],
)
def test_lint_mistake_is_rejected_with_suggestion(option, expression, suggestion):
    with pytest.raises(OptionError) as raised:
        parse_checks(kind="Widget", **{option: expression})
    assert suggestion in str(raised.value)


@pytest.mark.parametrize(
    "expression",
    [
        "!(spec.paused) == `true`",
        "(status.conditions[?type=='Synced'].status | [0]) == 'True'",
        "status.conditions[?type=='Absent'] == `[]`",
        "(status.phase || 'Unset') == 'Unset'",
        "length(status.conditions)",
    ],
)
def test_lint_suggested_syntax_is_accepted(expression):
    assert evaluate_widget(expect=expression)[0].state == "ready"


def test_expect_false_reports_operand_values():
    message = evaluate_widget(expect="status.replicas > spec.replicas || starts_with(status.gpus, '2')")[0].message
    assert message.endswith('(found status.replicas = 2, spec.replicas = 2, status.gpus = "1")')
