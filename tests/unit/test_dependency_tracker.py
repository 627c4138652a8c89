from contextlib import suppress
from functools import partial

import pytest
from ansible_collections.kubeready.core.plugins.module_utils._client.cache.lister import ListTooLargeError
from ansible_collections.kubeready.core.plugins.module_utils._client.errors import ClientError, ForbiddenError
from ansible_collections.kubeready.core.plugins.module_utils._common.index_queries import (
    MAX_SELECTORS_PER_NAMESPACE,
    IndexQuery,
)
from ansible_collections.kubeready.core.plugins.module_utils._common.probes import (
    ApiHealthProbe,
    KubeletHealthProbe,
    ProbeResult,
)
from ansible_collections.kubeready.core.plugins.module_utils._common.resource_types import ALL_NAMESPACES
from ansible_collections.kubeready.core.plugins.module_utils._conditions.model.context import NotSyncedError
from ansible_collections.kubeready.core.plugins.module_utils._engine.tunables import MAX_INDEX_NAMESPACES

from .engine_builders import (
    PENDING_STATUS,
    READY_STATUS,
    STATE_INDEX,
    build_object,
    build_probe_check,
    build_resource_check,
    check_indexed_objects,
)
from .fake_informers import EvaluatorHarness


def build_query_check(app="web", namespace="default", **options):
    return build_probe_check(partial(check_indexed_objects, app=app, namespace=namespace), **options)


def build_namespace_harness(namespace_count):
    return EvaluatorHarness(*(build_query_check(namespace=f"ns{index}") for index in range(namespace_count)))


def get_scopes(reflectors):
    return sorted((*reflector.scope.names, reflector.scope.label_selector) for reflector in reflectors)


def check_api_health(_name, context):
    return READY_STATUS if context.get_probe_result(ApiHealthProbe("")).succeeded else PENDING_STATUS


def test_index_informer_equal_queries_share_it():
    harness = EvaluatorHarness(build_query_check(), build_query_check())
    assert get_scopes(harness.reflectors) == [("default", "app=web")]
    assert (harness.evaluator.has_pending_reads, harness.get_confirmation_sources()) == (True, set())
    harness.reflectors[0].post_snapshot(build_object("a"))
    assert (harness.evaluator.has_pending_reads, harness.get_aggregate_status()) == (False, "SATISFIED")
    assert harness.get_confirmation_sources() == set(harness.reflectors)


def build_selector_harness():
    """Each object of the first reflector queries the index for the label app=<its name>."""
    return EvaluatorHarness(build_resource_check(run=lambda name, context: check_indexed_objects(context, name)))


def test_index_informer_above_selector_limit_merges_selectors():
    harness = build_selector_harness()
    (objects,) = harness.reflectors
    apps = [f"app{index}" for index in range(MAX_SELECTORS_PER_NAMESPACE + 1)]
    objects.post_snapshot(*map(build_object, apps))
    assert get_scopes(harness.reflectors[1:]) == [("default", f"app in ({','.join(apps)})")]


def test_index_informer_replaced_by_compaction_blocks_its_dependents_until_the_next_list():
    harness = build_selector_harness()
    (objects,) = harness.reflectors
    objects.post_snapshot()
    for app in "abcd":
        objects.post_change(build_object(app))
        harness.reflectors[-1].post_snapshot()
    assert harness.get_aggregate_status() == "SATISFIED"
    objects.post_change(build_object("e"))
    (merged,) = (reflector for reflector in harness.reflectors[1:] if reflector.is_running)
    assert (merged.scope.label_selector, harness.get_status("a").reason) == ("app in (a,b,c,d,e)", "NoAnswer")
    merged.post_snapshot()
    assert (harness.get_aggregate_status(), harness.get_confirmation_sources()) == ("SATISFIED", {objects, merged})


def test_cluster_wide_informer_too_large_falls_back_to_namespaces():
    namespace_count = MAX_INDEX_NAMESPACES + 1
    harness = build_namespace_harness(namespace_count)
    (cluster_wide,) = harness.reflectors
    cluster_wide.post_event(ListTooLargeError("too large"))
    assert not cluster_wide.is_running
    assert get_scopes(harness.reflectors[1:]) == [(f"ns{index}", "app=web") for index in range(namespace_count)]
    assert harness.evaluator.has_pending_reads


def test_index_informer_above_namespace_limit_widens_to_cluster():
    assert len(build_namespace_harness(MAX_INDEX_NAMESPACES).reflectors) == MAX_INDEX_NAMESPACES
    harness = build_namespace_harness(MAX_INDEX_NAMESPACES + 1)
    assert get_scopes(harness.reflectors) == [(ALL_NAMESPACES, "app=web")]
    harness.reflectors[0].post_snapshot(build_object("a", "pending", namespace="ns2"))
    assert [index for index, state in enumerate(harness.evaluator.check_states) if not state.is_satisfied] == [2]


def test_cluster_wide_informer_forbidden_falls_back_to_namespaces():
    namespace_count = MAX_INDEX_NAMESPACES + 1
    harness = build_namespace_harness(namespace_count)
    (cluster_wide,) = harness.reflectors
    cluster_wide.post_event(ForbiddenError("forbidden"))
    cluster_wide.post_event(ForbiddenError("forbidden"))
    namespaced = harness.reflectors[1:]
    assert get_scopes(namespaced) == sorted((f"ns{index}", "app=web") for index in range(namespace_count))
    for reflector in namespaced:
        assert harness.get_aggregate_status() == "UNSATISFIED"
        reflector.post_snapshot()
    assert (harness.get_aggregate_status(), harness.get_confirmation_sources()) == ("SATISFIED", set(namespaced))


def test_cluster_wide_informer_forbidden_after_sync_is_an_outage():
    harness = build_namespace_harness(MAX_INDEX_NAMESPACES + 1)
    (cluster_wide,) = harness.reflectors
    cluster_wide.post_snapshot()
    cluster_wide.post_event(ForbiddenError("forbidden"))
    assert (len(harness.reflectors), harness.get_aggregate_status()) == (1, "UNSATISFIED")
    assert harness.get_confirmation_sources() == set()
    cluster_wide.post_snapshot()
    assert (harness.get_aggregate_status(), harness.get_confirmation_sources()) == ("SATISFIED", {cluster_wide})


@pytest.mark.parametrize(("is_optional", "expected_reason"), [(True, "NotChecked"), (False, "Forbidden")])
def test_namespaced_informer_forbidden_skips_only_optional_check(is_optional, expected_reason):
    harness = EvaluatorHarness(build_query_check(is_optional=is_optional))
    harness.reflectors[0].post_event(ForbiddenError("forbidden"))
    assert (len(harness.reflectors), harness.get_status("subject").reason) == (1, expected_reason)
    assert not harness.evaluator.has_pending_reads


def test_index_informer_without_dependents_is_not_confirmed_but_reused():
    harness = EvaluatorHarness(build_resource_check(run=lambda name, context: check_indexed_objects(context, name)))
    harness.reflectors[0].post_snapshot(build_object("a"))
    objects, index = harness.reflectors
    index.post_snapshot()
    objects.post_deletion(build_object("a"))
    assert harness.get_confirmation_sources() == {objects}
    objects.post_change(build_object("a"))
    assert (harness.get_aggregate_status(), harness.get_confirmation_sources()) == ("SATISFIED", {objects, index})


def test_probe_is_shared_and_stops_with_its_last_dependent():
    harness = EvaluatorHarness(build_resource_check(run=check_api_health))
    (objects,) = harness.reflectors
    objects.post_snapshot(build_object("a"), build_object("b"))
    (prober,) = harness.probers
    prober.post_result(ProbeResult(None))
    assert (harness.get_aggregate_status(), harness.get_confirmation_sources()) == ("SATISFIED", {objects, prober})
    objects.post_deletion(build_object("a"))
    assert prober.is_running
    objects.post_change(build_object("b", "pending"))
    assert (prober.is_running, harness.get_confirmation_sources()) == (False, {objects})
    # The result of a stopped probe is not reused.
    objects.post_change(build_object("b"))
    assert (len(harness.probers), harness.get_status("b").reason) == (2, "NoAnswer")


def test_probe_error_or_failure_invalidates_earlier_success():
    harness = EvaluatorHarness(build_probe_check(partial(check_api_health, "subject")))
    (prober,) = harness.probers
    prober.post_result(ProbeResult(None))
    prober.post_event(ClientError("connection refused"))
    assert (harness.get_status("subject").reason, harness.get_confirmation_sources()) == ("Unreachable", set())
    prober.post_result(ProbeResult(None, succeeded=False))
    assert harness.get_status("subject") == PENDING_STATUS


def test_probe_with_skip_confirmation_is_not_confirmed():
    def run_check(context):
        context.get_probe_result(KubeletHealthProbe("node1"))
        return READY_STATUS

    harness = EvaluatorHarness(build_probe_check(run_check))
    harness.probers[0].post_result(ProbeResult(None))
    assert (harness.get_aggregate_status(), harness.get_confirmation_sources()) == ("SATISFIED", set())


def test_diagnosis_probe_runs_until_a_diagnosis_omits_it():
    def read_probe(context):
        with suppress(NotSyncedError):
            return context.get_probe_result(ApiHealthProbe("")).value

    harness = EvaluatorHarness(build_resource_check(run=check_api_health))
    assert harness.evaluator.run_diagnosis(read_probe) is None
    (prober,) = harness.probers
    prober.post_result(ProbeResult("healthy"))
    # A check that starts and stops using the same probe does not stop it.
    harness.reflectors[0].post_snapshot(build_object("a"))
    harness.reflectors[0].post_deletion(build_object("a"))
    assert (harness.evaluator.run_diagnosis(read_probe), prober.is_running) == ("healthy", True)
    harness.evaluator.run_diagnosis(lambda context: None)
    assert not prober.is_running


@pytest.mark.parametrize(("is_polled", "expected_seconds"), [(False, 1.5), (True, 5.5)])
def test_max_event_delay_polled_informer_includes_poll_interval(is_polled, expected_seconds):
    harness = EvaluatorHarness(build_query_check())
    harness.client.latency = 0.5
    harness.reflectors[0].post_snapshot(is_polled=is_polled)
    query = IndexQuery(STATE_INDEX, "default", "web", label_selector="app=web")
    assert harness.evaluator.run_diagnosis(lambda context: context.get_max_event_delay(query)) == expected_seconds
