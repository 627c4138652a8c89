import math
from urllib.parse import quote

import pytest
from ansible_collections.kubeready.core.plugins.module_utils._common.label_selectors import (
    format_label_selector,
    merge_label_selectors,
)
from ansible_collections.kubeready.core.plugins.module_utils._engine.index_planner import IndexPlanner, Selection


def add_selections(planner, selections):
    planner.add_selections(dict.fromkeys(selections, math.inf))
    assert all(map(planner.find_plan, selections))


def test_format_label_selector_includes_match_expressions():
    expressions = [
        {"key": "b", "operator": "In", "values": ["2", "1"]},
        {"key": "c", "operator": "NotIn", "values": ["3"]},
        {"key": "d", "operator": "Exists"},
        {"key": "e", "operator": "DoesNotExist"},
    ]
    selector = format_label_selector({"matchLabels": {"a": "0"}, "matchExpressions": expressions})
    assert selector == "a=0,b in (1,2),c notin (3),d,!e"


@pytest.mark.parametrize(
    ("selectors", "expected_selectors"),
    [
        (["app=a", "app in (b,c),!canary"], ["app in (a,b,c)"]),
        (["app=a,env=x", "app=b,env=x", "env=x,name=c"], ["app in (a,b),env in (x)", "env=x,name=c"]),
        (["app=a,k1=x", "app=b,k2=x", "app=c,k3=x"], ["app in (a,b,c)"]),
        (["app notin (a,b)", "app", "app=a"], ["app", "app notin (a,b)", "app=a"]),
        (["app=", "app=a"], ["app in (,a)"]),
    ],
)
def test_merge_label_selectors_covers_every_selector_once(selectors, expected_selectors):
    merged = merge_label_selectors(selectors, max_groups=2)
    assert sorted(merged) == expected_selectors
    assert sorted(selector for members in merged.values() for selector in members) == sorted(selectors)


def test_planner_with_many_long_selectors_limits_url_length():
    planner = IndexPlanner()
    add_selections(planner, [Selection("shop", f"app={index:040}") for index in range(500)])
    assert len(planner.plans) == 6
    assert all(0 < len(quote(plan.selection.label_selector)) < 4200 for plan in planner.plans)


def test_planner_with_selectors_arriving_one_by_one_bounds_informers_and_relists():
    planner, all_plans = IndexPlanner(), set()
    for index in range(200):
        add_selections(planner, [Selection("shop", f"app=a{index}")])
        all_plans.update(planner.plans)
        assert len(planner.plans) <= 8
    assert all(plan.selection.label_selector for plan in all_plans)
    assert sum(len(plan.members) for plan in all_plans) < 200 * 8


def test_planner_with_field_selectors_splits_an_oversized_list():
    planner, selections = IndexPlanner(), [Selection("", "", f"spec.nodeName=n{index}") for index in range(4)]
    add_selections(planner, selections)
    (plan,) = planner.plans
    assert (plan.selection, plan.max_objects) == (Selection(""), 200)
    planner.discard_oversized(plan)
    add_selections(planner, selections)
    assert sorted(plan.selection for plan in planner.plans) == selections


@pytest.mark.parametrize(
    "selections",
    [
        [Selection(f"ns{index}", f"app=a{index}") for index in range(300)],
        [Selection("shop", f"key{index}=a") for index in range(300)],
    ],
)
def test_planner_with_too_many_selections_to_split_uses_one_unlimited_list(selections):
    planner = IndexPlanner()
    add_selections(planner, selections)
    assert [plan.max_objects for plan in planner.plans] == [math.inf]
