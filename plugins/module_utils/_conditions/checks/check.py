"""The two types of check: ResourceCheck for a set of objects, and ProbeCheck for subjects that are not watched."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple, Union

from ..._common.index_queries import MAX_SELECTORS_PER_NAMESPACE, IndexQuery
from ..._common.resource_types import (
    ALL_NAMESPACES,
    BUILT_IN_BY_NAME,
    CONTEXT_NAMESPACE,
    ApiResource,
    KindName,
    ObjectKey,
    get_built_in_resource,
)
from ..._common.unstructured import KubeObject, get_field
from ..builtin.hints import get_diagnostic_hints
from ..builtin.pods import get_lineage
from ..builtin.workloads import get_job_status
from ..dependent.leases import ALL_NODE_LEASES, NODE_LEASE_PREFETCH
from ..dependent.workload_pods import POD_INDEX
from ..expressions.errors import ExpressionError
from ..model.evaluation import DependentCheck, Evaluation
from ..model.reasons import FAIL_IF, WHERE_ERROR
from ..model.requirement import Requirement
from ..model.status import FAILED, READY, make_pending
from ..readiness import is_metadata_sufficient
from .count_constraint import CountConstraint
from .dependent_runner import run_dependent_checks
from .object_evaluation import evaluate_requirement

if TYPE_CHECKING:
    from ..expressions.expression import Expression

_POD, _JOB, _NODE = BUILT_IN_BY_NAME["pod"], BUILT_IN_BY_NAME["job"], BUILT_IN_BY_NAME["node"]
# In a namespace with more pods than this for each selected workload, their selectors are cheaper than a prefetch.
_MAX_PREFETCHED_PODS_PER_WORKLOAD = 10
_LONG_RUNNING_WORKLOADS = BUILT_IN_BY_NAME["deploy"], BUILT_IN_BY_NAME["sts"], BUILT_IN_BY_NAME["ds"]


class ObjectFilter(NamedTuple):
    """A client-side filter, for a selection that the API server has no selector for."""

    # Follows "with" in messages. Empty if the filter need not be mentioned.
    description: str
    matches: Callable[[ObjectKey, KubeObject], bool]


def _is_finished_job_with_ttl(job: KubeObject) -> bool:
    return get_field(job, "spec.ttlSecondsAfterFinished") is not None and get_job_status(job).state in (READY, FAILED)


def _add_owner_check(evaluation: Evaluation, obj: KubeObject) -> Evaluation:
    """Make the `evaluation` of a failed pod or Job depend on whether its owner still counts it."""
    from ..dependent.superseded import check_superseded, find_owner_check

    check_owner = find_owner_check(obj)
    if not check_owner or evaluation.status.reason == FAIL_IF:
        return evaluation
    run = partial(check_superseded, check_owner, lambda context: run_dependent_checks(evaluation, context).status)
    return evaluation._replace(dependent_checks=(DependentCheck("", run),))


class ResourceCheck(NamedTuple):
    """A selection of objects, the requirement on each of them, and how many must satisfy it."""

    kinds: tuple[KindName, ...]
    requirement: Requirement
    count_constraint: CountConstraint
    namespaces: tuple[str, ...] = (CONTEXT_NAMESPACE,)
    label_selector: str = ""
    field_selector: str = ""
    where: Expression | None = None
    filters: tuple[ObjectFilter, ...] = ()
    # By name, the ttlSecondsAfterFinished of manifest Jobs that may already be deleted. If the manifests have such a
    # Job, this is not None in any of their checks, so that every object reports when it was applied.
    job_ttls: Mapping[str, int] | None = None
    is_ignored: Callable[[ObjectKey], bool] | None = None
    if_permitted: bool = False
    # The key under which the result's `parts` reports this check.
    part: str = ""

    def needs_only_metadata(self, kind: KindName) -> bool:
        """Return whether a metadata-only list of `kind` is enough to evaluate this check."""
        resource, requirement = get_built_in_resource(kind), self.requirement
        if self.where or self.filters or not requirement.reads_only_state:
            return False
        if resource and not all(rule.requirement.reads_only_state for rule in requirement.find_rules(resource)):
            return False
        # The status shows whether a pod counts, a node's version, and what blocks a namespace's deletion.
        if resource and resource.kind in ("Pod", "Node", "Namespace"):
            return False
        return requirement.state != "ready" or bool(resource and is_metadata_sufficient(resource.group, resource.kind))

    def get_unignored_names(self, resources: list[ApiResource], default_namespace: str) -> frozenset[str]:
        """Return the required names, except those that `ignore` matches for all `resources` and all namespaces."""
        is_ignored, names = self.is_ignored, self.count_constraint.names
        if not is_ignored:
            return names
        scopes = [
            (resource.group, resource.kind, (namespace or default_namespace) if resource.namespaced else "")
            for resource in resources
            for namespace in self.namespaces
        ]
        return frozenset(name for name in names if not all(is_ignored(ObjectKey(*scope, name)) for scope in scopes))

    def get_initial_evaluations(self) -> Mapping[ObjectKey, Evaluation]:
        """There are none: objects are known only once they are listed."""
        return {}

    def get_prefetch_queries(self) -> list[IndexQuery[Any]]:
        """Return the queries that the dependent checks are certain to make, so that they are listed in parallel."""
        if self.requirement.state != "ready":
            return []
        constraint = self.count_constraint
        resource = get_built_in_resource(self.kinds[0]) if len(self.kinds) == 1 else None
        if resource is _NODE:
            is_narrowed = constraint.names or self.label_selector or self.field_selector or self.where or self.filters
            return [] if is_narrowed else [ALL_NODE_LEASES]
        if resource not in _LONG_RUNNING_WORKLOADS:
            return [NODE_LEASE_PREFETCH] if resource is _POD else []
        namespace = self.namespaces[0]
        is_single_namespace = len(self.namespaces) == 1 and namespace not in (CONTEXT_NAMESPACE, ALL_NAMESPACES)
        expected_count = max(len(constraint.names), constraint.exact_count or constraint.get_min_count(0))
        if is_single_namespace and expected_count > MAX_SELECTORS_PER_NAMESPACE:
            max_pods = _MAX_PREFETCHED_PODS_PER_WORKLOAD * expected_count
            return [NODE_LEASE_PREFETCH, IndexQuery(POD_INDEX, namespace, None, max_objects=max_pods)]
        return [NODE_LEASE_PREFETCH]

    def evaluate_object(self, key: ObjectKey, obj: KubeObject, resource: ApiResource) -> Evaluation | None:
        """Return the evaluation of `obj`, or None if this check does not select it."""
        if self.is_ignored and self.is_ignored(key):
            return None
        if self.filters and not all(object_filter.matches(key, obj) for object_filter in self.filters):
            return None
        try:
            if self.where and not self.where.matches(obj):
                return None
        except ExpressionError as error:
            return Evaluation(make_pending(WHERE_ERROR, f"where cannot be evaluated for this object: {error}"))
        constraint = self.count_constraint
        # The TTL controller will delete such a Job, which does not change its outcome.
        is_final = resource is _JOB and not constraint.absent and _is_finished_job_with_ttl(obj)
        if is_final:
            obj = {**obj, "metadata": {**obj["metadata"], "deletionTimestamp": None}}
        evaluation = evaluate_requirement(self.requirement, obj, resource)
        if evaluation.status.state is not READY:
            evaluation = evaluation._replace(hints=get_diagnostic_hints(obj))
        if resource is _POD and not constraint.names and not constraint.absent:
            evaluation = evaluation._replace(lineage=get_lineage(obj))
        if (
            evaluation.status.state is not READY
            and resource in (_POD, _JOB)
            and not (constraint.names or constraint.absent)
        ):
            evaluation = _add_owner_check(evaluation, obj)
        if self.job_ttls is not None:
            from ..dependent.expired_jobs import get_apply_time

            evaluation = evaluation._replace(applied_at=get_apply_time(obj))
        return evaluation._replace(is_final=True) if is_final else evaluation

    def iter_placeholders(self, default_namespace: str) -> Iterator[tuple[ObjectKey, Evaluation]]:
        """Yield a placeholder evaluation for each Job that its TTL may already have deleted."""
        for name, ttl in (self.job_ttls or {}).items():
            from ..dependent.expired_jobs import build_placeholder

            job_key = ObjectKey(_JOB.group, _JOB.kind, self.namespaces[0] or default_namespace, name)
            if not (self.is_ignored and self.is_ignored(job_key)):
                yield job_key, build_placeholder(job_key, ttl)

    def evaluate_deletion(self, key: ObjectKey, last: Evaluation, *, is_watch_event: bool) -> Evaluation | None:
        """Return the evaluation that remains after the object `key` is deleted, given its `last` one.

        If a list revealed the deletion, and not a watch event, the object's final updates may have been missed.
        """
        if last.is_final or last.is_placeholder:
            return last
        if is_watch_event or key.name not in (self.job_ttls or {}):
            return None
        from ..dependent.expired_jobs import build_placeholder

        return build_placeholder(key, None)

    def describe_selection(self, kind: str, namespaces: list[str]) -> str:
        """Return a description such as "Pod in namespace shop with app=web"."""
        namespace_list = " or ".join(filter(None, namespaces))
        scope = (
            "in any namespace" if ALL_NAMESPACES in namespaces else namespace_list and f"in namespace {namespace_list}"
        )
        filter_descriptions = [object_filter.description for object_filter in self.filters]
        selectors = ", ".join(filter(None, (*filter_descriptions, self.label_selector, self.field_selector)))
        where = f"where {self.where.display_text}" if self.where else ""
        return " ".join(filter(None, (kind, scope, selectors and f"with {selectors}", where)))


class ProbeCheck(NamedTuple):
    """A fixed set of subjects, such as API servers or Helm releases, whose status comes only from dependent checks."""

    # A key without a name is not counted as an object in the result.
    evaluations: Mapping[ObjectKey, Evaluation]
    count_constraint: CountConstraint = CountConstraint()
    part: str = ""

    def get_initial_evaluations(self) -> Mapping[ObjectKey, Evaluation]:
        return self.evaluations

    def get_prefetch_queries(self) -> list[IndexQuery[Any]]:
        return []


Check = Union[ResourceCheck, ProbeCheck]
