"""The `rules` option: its errors, its precedence, and the entry that a message suggests."""

import re

import pytest
import yaml
from ansible_collections.kubeready.core.plugins.module_utils._common.resource_types import BUILT_IN_BY_NAME, KindName
from ansible_collections.kubeready.core.plugins.module_utils._options.errors import OptionError

from tests.cluster.objects import build_condition, build_deployment, build_object

from .support import WIDGETS, get_object_key, parse_checks, parse_task
from .test_post_bootstrap import build_test_plan

SERVING = {"kind": "Widget", "phase": "Frobnicated"}


def evaluate_widget(status, **options):
    widget = build_object("example.com/v1", "Widget", "a", "shop", status=status)
    [check] = parse_checks(**({} if "resources" in options else {"kind": "Widget"}), **options)
    return check.evaluate_object(get_object_key(widget), widget, WIDGETS._replace(short_names=("wd",))).status


@pytest.mark.parametrize(
    ("rules", "expected"),
    [
        ("Widget", "rules: 'Widget': not a rule"),
        ({"Widget": {"phase": "A"}}, "not a rule; write a list"),
        ([{"phase": "A"}], "rules, entry 1: kind is required"),
        ([SERVING, {"kind": "Pod"}], "rules, entry 2: set state, conditions"),
        ([{"kind": "Pod", "phase": None}], "rules: phase is empty"),
        ([{"kind": "Pod", "state": "absent"}], "ready, present"),
        ([{"kind": "all", "state": "present"}], "name each kind"),
        ([{"kind": "Pod", "condition": "Ready"}], "rules: Unsupported parameters: condition (did you mean conditions?"),
        ([{"kind": "Pod", "wait_condition": {}}], "use conditions"),
        ([{**SERVING, "name": "a"}], "name (an option of the task, not of this entry)"),
        ([{"kind": "Pod", "expect": "status.phase == Running"}], "rules, entry 1: expect:"),
        ([SERVING, {**SERVING, "kind": "widgets.example.com"}], "are the same kind"),
        ([{**SERVING, "kind": "deploy"}, {**SERVING, "kind": "workloads"}], "deploy and Deployment are the same kind"),
    ],
)
def test_invalid_rules_are_rejected(rules, expected):
    with pytest.raises(OptionError, match=re.escape(expected)):
        parse_task(kind="Pod", rules=rules)


@pytest.mark.parametrize(
    ("kind", "expected_state"),
    [
        *((kind, "ready") for kind in ("WIDGET", "widgets", "wd", "widgets.example.com", "widgets.v2.example.com")),
        (["Pod", "Widget"], "ready"),
        ("widgets.example.org", "pending"),
        ("Gadget", "pending"),
        (["wd", "Widget"], "failed"),
    ],
)
def test_rule_kind_matches_as_in_a_selection(kind, expected_state):
    assert evaluate_widget({"phase": "Frobnicated"}, rules=[{**SERVING, "kind": kind}]).state == expected_state


def test_rule_for_built_in_kind_skips_custom_resource_of_that_name():
    [check] = parse_checks(kind="all.example.com", rules=[{"kind": "Service", "state": "present"}])
    assert check.requirement.find_rules(BUILT_IN_BY_NAME["svc"])
    assert not check.requirement.find_rules(WIDGETS._replace(kind="Service", plural="services"))


@pytest.mark.parametrize(
    ("phase", "rule", "options", "expected"),
    [
        ("Running", SERVING, {}, ("pending", "OtherPhase")),
        ("Failed", SERVING, {}, ("pending", "OtherPhase")),
        ("Failed", {"state": "present"}, {}, ("ready", "Present")),
        ("Frobnicated", {**SERVING, "state": "ready"}, {}, ("pending", "NoEvidence")),
        ("Running", {"fail_if": "status.phase == 'Running'"}, {}, ("failed", "FailIf")),
        ("Frobnicated", SERVING, {"fail_if": "metadata.name == 'a'"}, ("failed", "FailIf")),
        ("Frobnicated", SERVING, {"state": "absent"}, ("pending", "StillExists")),
        ("Frobnicated", SERVING, {"phase": "Other"}, ("pending", "OtherPhase")),
        ("Running", SERVING, {"resources": ["widget/a"]}, ("pending", "OtherPhase")),
        ("Running", SERVING, {"resources": [{"kind": "Widget", "state": "ready"}]}, ("ready", "Running")),
        ("Other", SERVING, {"resources": [{"kind": "Widget", "expect": "metadata.name"}]}, ("ready", "Present")),
    ],
)
def test_rule_replaces_built_in_rule_and_own_options_win(phase, rule, options, expected):
    status = evaluate_widget({"phase": phase}, rules=[{"kind": "Widget", **rule}], **options)
    assert (status.state, status.reason) == expected


def test_rule_keeps_require_pods_of_an_entry():
    rules = [{"kind": "deploy", "state": "present"}]
    [check] = parse_checks(resources=[{"kind": "deploy", "require_pods": True}], rules=rules)
    deployment = {**build_deployment("a", "shop", replicas=0), "status": {"observedGeneration": 1}}
    assert check.evaluate_object(get_object_key(deployment), deployment, BUILT_IN_BY_NAME["deploy"]).status.reason == (
        "NoPods"
    )


def test_rule_that_reads_fields_disables_metadata_only_lists_for_its_kind():
    [check] = parse_checks(kind=["cm", "secret"], rules=[{"kind": "cm", "expect": "data.a"}])
    assert [check.needs_only_metadata(KindName(kind)) for kind in ("cm", "secret")] == [False, True]


@pytest.mark.parametrize(("rule", "expected_ttls"), [({"state": "present"}, {"a": 5}), ({"expect": "spec"}, None)])
def test_job_rule_that_reads_fields_accepts_no_deleted_job(rule, expected_ttls):
    manifest = {"apiVersion": "batch/v1", "kind": "Job", "name": "a", "ttl": 5}
    [check] = parse_checks(definition=[manifest], rules=[{"kind": "Job", **rule}])
    assert check.job_ttls == expected_ttls


@pytest.mark.parametrize(
    ("status", "expected_option"),
    [
        ({"phase": "Frobnicated"}, "phase: Frobnicated"),
        ({"phase": "Quux frobnicated"}, "phase: Quux frobnicated"),
        ({"phase": "1.10"}, "phase: '1.10'"),
        ({"state": "Frobnicated"}, "expect: status.state == 'Frobnicated'"),
        ("Frobnicated", "expect: status == 'Frobnicated'"),
        (
            {"conditions": [build_condition("SecretCreated"), build_condition("a.io/Quux")]},
            "[SecretCreated, a.io/Quux]",
        ),
        ({"conditions": [build_condition("Degraded", False)]}, "conditions: [Degraded=False]"),
        ({"phase": "{{ quux }}"}, "state: present"),
        ({"url": "quux"}, "state: present"),
    ],
)
def test_suggested_rule_when_pasted_accepts_the_status(status, expected_option):
    unreadable = evaluate_widget(status)
    suggestion = unreadable.message.rpartition(" add ")[2]
    assert unreadable.reason == "NoEvidence"
    assert expected_option in suggestion
    assert evaluate_widget(status, **yaml.safe_load(suggestion)).state == "ready"


def test_role_rules_reach_all_stages_that_select_objects():
    plan = build_test_plan(rules=[SERVING], crds=["a.example.com"], manifests=["a.yaml"])
    rules = {name: options.get("rules") for name, options in plan["stages"].items()}
    assert [name for name in rules if not rules[name]] == ["api", "components", "network"]
    assert rules["settled"] == plan["initial_check"]["rules"] == [SERVING]
    assert rules["resources"] == [{**SERVING, "allow_unused": True}]


def test_role_invalid_rule_is_rejected_before_any_stage():
    with pytest.raises(OptionError, match="post_bootstrap_rules, entry 1: kind is required"):
        build_test_plan(rules=[{"phase": "A"}])
