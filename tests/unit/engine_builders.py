"""Checks and objects for the tests of the engine."""

from ansible_collections.kubeready.core.plugins.module_utils._common.index_queries import IndexQuery, IndexSpec
from ansible_collections.kubeready.core.plugins.module_utils._common.resource_types import KindName, ObjectKey
from ansible_collections.kubeready.core.plugins.module_utils._conditions.checks.check import ProbeCheck, ResourceCheck
from ansible_collections.kubeready.core.plugins.module_utils._conditions.checks.count_constraint import CountConstraint
from ansible_collections.kubeready.core.plugins.module_utils._conditions.model.evaluation import (
    DependentCheck,
    build_probe_evaluation,
)
from ansible_collections.kubeready.core.plugins.module_utils._conditions.model.requirement import Requirement
from ansible_collections.kubeready.core.plugins.module_utils._conditions.model.status import (
    make_failed,
    make_pending,
    make_ready,
    make_stuck,
)

READY_STATUS = make_ready("Ready", "ready")
PENDING_STATUS = make_pending("Pending", "pending")
_STATUS_BY_STATE = {
    "ready": None,
    "pending": PENDING_STATUS,
    "stuck": make_stuck("Stuck", "stuck"),
    "failed": make_failed("Failed", "failed"),
}

# Indexes the value of data.state by the label `app`.
STATE_INDEX = IndexSpec(KindName("Secret"), lambda obj: (obj["metadata"]["labels"]["app"], obj["data"]["state"]))


def build_object(name, state="ready", *, namespace="default", app="web"):
    return {"metadata": {"name": name, "namespace": namespace, "labels": {"app": app}}, "data": {"state": state}}


def build_resource_check(*names, run=None, **fields):
    """Return a check of ConfigMaps whose state is data.state. A ready one also gets `run(name, context)`."""

    def build_active_check(obj):
        return DependentCheck("run the test's check", lambda context: run(obj["metadata"]["name"], context))

    requirement = Requirement(
        min_uptime=0,
        assertions=(lambda obj: _STATUS_BY_STATE[obj["data"]["state"]],),
        active_checks=(build_active_check,) if run else (),
    )
    return ResourceCheck((KindName("ConfigMap"),), requirement, CountConstraint(frozenset(names)), **fields)


def build_probe_check(run, *, name="subject", is_optional=False):
    """Return a check of one subject, whose status is `run(context)`."""
    evaluation = build_probe_evaluation("run the test's check", run, is_optional=is_optional)
    return ProbeCheck({ObjectKey("", "Subject", "", name): evaluation})


def check_indexed_objects(context, app, namespace="default"):
    """Return ready if all objects of STATE_INDEX with the label `app` are ready."""
    states = context.list_objects(IndexQuery(STATE_INDEX, namespace, app, label_selector=f"app={app}")).values()
    return READY_STATUS if all(state == "ready" for state in states) else PENDING_STATUS
