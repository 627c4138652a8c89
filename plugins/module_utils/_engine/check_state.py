"""CheckState, the evaluations of one check, and CheckInformer, which supplies them. Each refers to the other."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import NamedTuple

from .._client.cache.lister import ListScope, merge_names
from .._client.cache.source import ObjectChange, Snapshot, SourceEvent
from .._common.log import LOGGER
from .._common.resource_types import (
    ALL_NAMESPACES,
    CONTEXT_NAMESPACE,
    ApiResource,
    KindName,
    ObjectKey,
    get_built_in_resource,
)
from .._common.unstructured import KubeObject
from .._conditions.checks.check import Check, ResourceCheck
from .._conditions.checks.status_counter import StatusCounter
from .._conditions.model.evaluation import Evaluation
from .informers import Informer
from .tunables import MAX_CHECK_NAMESPACES


class CheckState:
    def __init__(self, check: Check) -> None:
        self.check = check
        # None for a ProbeCheck, which has no informers.
        self.resource_check = check if isinstance(check, ResourceCheck) else None
        self.informers: list[CheckInformer] = []
        # Holds the final evaluation of each object.
        self.counter = StatusCounter(check.count_constraint)
        # The evaluations that have dependent or active checks, as they are before those run.
        self.provisional_evaluations: dict[ObjectKey, Evaluation] = {}

    @property
    def is_skipped(self) -> bool:
        """Whether the check has `if_permitted` and RBAC forbids one of its informers."""
        if not (self.resource_check and self.resource_check.if_permitted):
            return False
        return any(informer.is_forbidden for informer in self.informers)

    @property
    def is_synced(self) -> bool:
        return all(informer.is_synced for informer in self.informers)

    @property
    def is_satisfied(self) -> bool:
        return self.counter.is_satisfied() if self.is_synced else self.is_skipped

    def get_last_evaluation(self, key: ObjectKey) -> Evaluation | None:
        """Return the evaluation of the object `key` without the result of its dependent checks."""
        return self.provisional_evaluations.get(key) or self.counter.evaluations.get(key)

    def drop_ignored_names(self, default_namespace: str) -> None:
        """Stop requiring the names that `ignore` matches. This needs the resource of every informer to be known."""
        check = self.resource_check
        if not (check and check.is_ignored and check.count_constraint.names):
            return
        resources = [informer.resource for informer in self.informers if informer.resource]
        if len(resources) == len(self.informers):
            constraint, names = check.count_constraint, check.get_unignored_names(resources, default_namespace)
            self.counter.constraint = (
                constraint._replace(names=names) if names else constraint._replace(allow_missing=True)
            )


class Subscription(NamedTuple):
    """One namespace of one check."""

    state: CheckState
    check: ResourceCheck
    namespace: str


class CheckEventHandlers(NamedTuple):
    # Receives the check, the object, its evaluation (None if it is deleted or no longer selected), and the time.
    on_evaluation: Callable[[CheckState, ObjectKey, Evaluation | None, float], None]
    # Called for every snapshot and every error.
    on_response: Callable[[CheckInformer], None]


class CheckInformer(Informer):
    """Evaluates the objects of one kind in one scope, for all checks that select from it."""

    def __init__(
        self,
        kind: KindName,
        subscriptions: list[Subscription],
        get_default_namespace: Callable[[], str],
        handlers: CheckEventHandlers,
    ) -> None:
        """`get_default_namespace` is a function because the kubeconfig is not read until the first request."""
        super().__init__(f"informer of {kind.name}")
        self.kind = kind
        # For a custom resource, None until the first snapshot.
        self.resource = get_built_in_resource(kind)
        self.checks = {subscription.state: subscription.check for subscription in subscriptions}
        # The keys of `checks` that are not satisfied. The evaluator maintains it.
        self.unsatisfied_states: set[CheckState] = set()
        self._get_default_namespace = get_default_namespace
        self._handlers = handlers
        self._namespaces: defaultdict[CheckState, set[str]] = defaultdict(set)
        for subscription in subscriptions:
            self._namespaces[subscription.state].add(subscription.namespace)
        self._states_without_names = [state for state, check in self.checks.items() if not check.count_constraint.names]
        self._states_by_name: dict[str, list[CheckState]] = {}
        for state, check in self.checks.items():
            state.informers.append(self)
            for name in check.count_constraint.names:
                self._states_by_name.setdefault(name, self._states_without_names.copy()).append(state)

    def build_list_scope(self) -> ListScope:
        checks = list(self.checks.values())
        names = merge_names(
            (namespace, check.count_constraint.names)
            for state, check in self.checks.items()
            for namespace in self._namespaces[state]
        )
        return ListScope(
            self.kind,
            names,
            label_selector=checks[0].label_selector,
            field_selector=checks[0].field_selector,
            metadata_only=all(check.needs_only_metadata(self.kind) for check in checks),
            may_be_removed=all(check.count_constraint.absent for check in checks),
            is_kind_verified=all(check.requirement.from_manifest for check in checks),
        )

    def transform_object(
        self, key: ObjectKey, obj: KubeObject, resource: ApiResource
    ) -> dict[CheckState, Evaluation] | None:
        """Return the evaluation of `obj` by each check that selects it, or None if none does.

        This runs on the reflector's thread, so it must read no state that the wait loop changes.
        """
        evaluations = {}
        for state in self._get_candidate_states(key.name):
            if self._is_namespace_selected(state, key.namespace):
                evaluation = self.checks[state].evaluate_object(key, obj, resource)
                if evaluation:
                    evaluations[state] = evaluation
        return evaluations or None

    def apply_event(self, event: SourceEvent, now: float) -> None:
        if isinstance(event, ObjectChange):
            self._update_object(event.key, event.value, now, is_watch_event=True)
            return
        was_synced, had_synced = self.is_synced, self.has_synced
        self._update_sync_state(event)
        self._handlers.on_response(self)
        if not isinstance(event, Snapshot):
            return
        self.resource = event.resource or self.resource
        if not was_synced:
            # An outage does not count toward stuck_timeout.
            for state in self.checks:
                state.counter.reset_stuck_timers(now)
        for key, evaluations in event.changes.items():
            self._update_object(key, evaluations, now, is_watch_event=False)
        if not had_synced:
            self._finish_initial_sync(now)

    def _get_candidate_states(self, name: str) -> list[CheckState]:
        """Return the checks that can select an object called `name`."""
        return self._states_by_name.get(name, self._states_without_names)

    def _is_namespace_selected(self, state: CheckState, namespace: str) -> bool:
        selected = self._namespaces[state]
        if not namespace or namespace in selected or ALL_NAMESPACES in selected:
            return True
        return CONTEXT_NAMESPACE in selected and namespace == self._get_default_namespace()

    def _update_object(
        self, key: ObjectKey, evaluations: Mapping[CheckState, Evaluation] | None, now: float, *, is_watch_event: bool
    ) -> None:
        """Pass on a result of transform_object. For a check that is not in `evaluations`, the object is deleted."""
        for state in self._get_candidate_states(key.name):
            evaluation = evaluations.get(state) if evaluations else None
            if not evaluation:
                last_evaluation = state.get_last_evaluation(key)
                if not last_evaluation:
                    continue
                evaluation = self.checks[state].evaluate_deletion(key, last_evaluation, is_watch_event=is_watch_event)
            self._handlers.on_evaluation(state, key, evaluation, now)

    def _finish_initial_sync(self, now: float) -> None:
        """Apply `ignore` to the required names, and add a placeholder for each absent Job that has a TTL."""
        default_namespace = self._get_default_namespace()
        for state, check in self.checks.items():
            state.drop_ignored_names(default_namespace)
            for key, placeholder in check.iter_placeholders(default_namespace):
                if not state.get_last_evaluation(key):
                    self._handlers.on_evaluation(state, key, placeholder, now)


def group_subscriptions(states: Iterable[CheckState]) -> list[tuple[KindName, list[Subscription]]]:
    """Return the kind and the subscriptions of each informer that `states` need, however many objects they name."""
    # Checks can share an informer if their sharing key is equal.
    by_sharing_key: defaultdict[Hashable, defaultdict[str, list[Subscription]]] = defaultdict(lambda: defaultdict(list))
    kinds: dict[Hashable, KindName] = {}
    for state in states:
        check = state.resource_check
        if not check:
            continue
        for kind in check.kinds:
            resource = get_built_in_resource(kind)
            for namespace in check.namespaces if not resource or resource.namespaced else [CONTEXT_NAMESPACE]:
                sharing_key = resource or kind, check.label_selector, check.field_selector, namespace == ALL_NAMESPACES
                kinds[sharing_key] = kind
                by_sharing_key[sharing_key][namespace].append(Subscription(state, check, namespace))
    groups = []
    for key, by_namespace in by_sharing_key.items():
        kind = kinds[key]
        if len(by_namespace) > MAX_CHECK_NAMESPACES:
            LOGGER.debug("using one informer of %s for %d namespaces", kind.name, len(by_namespace))
            groups.append((kind, [subscription for group in by_namespace.values() for subscription in group]))
        else:
            groups += [(kind, group) for group in by_namespace.values()]
    return groups
