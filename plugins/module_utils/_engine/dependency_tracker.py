"""DependencyTracker: which informer serves each query or probe, and which evaluations depend on it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Set
from functools import partial
from typing import Any, Generic

from .._client.cache.lister import ListScope, ListTooLargeError
from .._common.index_queries import IndexQuery, IndexSpec
from .._common.log import LOGGER
from .._common.probes import Probe
from .._common.resource_types import ALL_NAMESPACES
from .index_planner import IndexPlanner, InformerPlan, Selection
from .informer_factory import InformerFactory
from .informers import Dependency, IndexInformer, Informer, ProbeInformer
from .work_queue import Item, WorkQueue

NO_DEPENDENCIES: Set[Dependency] = frozenset()


def _get_selection(query: IndexQuery[Any]) -> Selection:
    return Selection(query.namespace, query.label_selector, query.field_selector)


class DependencyTracker(Generic[Item]):
    """Adds an item to `work_queue` whenever the data of one of its dependencies changes.

    A probe is stopped when nothing depends on it. An index informer runs until its planner replaces it.
    """

    def __init__(self, factory: InformerFactory, work_queue: WorkQueue[Item]) -> None:
        self._factory = factory
        self._work_queue = work_queue
        self._planners: defaultdict[IndexSpec[Any], IndexPlanner] = defaultdict(IndexPlanner)
        self._index_informers: defaultdict[IndexSpec[Any], dict[InformerPlan, IndexInformer]] = defaultdict(dict)
        self._informers_by_query: dict[Dependency, IndexInformer] = {}
        self._informers_by_probe: dict[Dependency, ProbeInformer] = {}
        # The informers that serve at least one dependency.
        self._used_informers: set[Informer] = set()
        self._confirmation_informers: frozenset[Informer] | None = None
        self._dependents: dict[Dependency, set[Item]] = {}
        self._dependencies: dict[Item, Set[Dependency]] = {}
        self._diagnosis_dependencies = NO_DEPENDENCIES
        # The input of reconcile_informers: what has no informer yet, and what has lost a dependent.
        self._requested_queries: set[IndexQuery[Any]] = set()
        self._requested_probes: set[Probe[Any]] = set()
        self._release_candidates: set[Dependency] = set()

    def request_query(self, query: IndexQuery[Any]) -> IndexInformer | None:
        """Return the informer that serves `query`. If there is none, reconcile_informers will start one."""
        informer = self._informers_by_query.get(query) or self._assign_informer(query)
        if not informer:
            self._requested_queries.add(query)
        return informer

    def request_probe(self, probe: Probe[Any]) -> ProbeInformer | None:
        """Return the informer that serves `probe`. If there is none, reconcile_informers will start one."""
        informer = self._informers_by_probe.get(probe)
        if not informer:
            self._requested_probes.add(probe)
        return informer

    def set_dependencies(self, item: Item, dependencies: Set[Dependency]) -> None:
        """Record everything that the latest evaluation of `item` has read."""
        previous = self._dependencies.pop(item, NO_DEPENDENCIES)
        if dependencies:
            self._dependencies[item] = dependencies
        if previous == dependencies:
            return
        for dependency in dependencies - previous:
            self._dependents.setdefault(dependency, set()).add(item)
        for dependency in previous - dependencies:
            self._dependents[dependency].discard(item)
            self._release_candidates.add(dependency)

    def set_diagnosis_dependencies(self, dependencies: Set[Dependency]) -> None:
        """Keep the informers of `dependencies` in use. A diagnosis is never queued: its caller repeats it."""
        self._release_candidates.update(self._diagnosis_dependencies - dependencies)
        self._diagnosis_dependencies = dependencies

    def get_confirmation_informers(self) -> frozenset[Informer]:
        """Return the informers that a success must read again. The same object is returned until that set changes."""
        if self._confirmation_informers is None:
            self._confirmation_informers = frozenset(
                informer for informer in self._used_informers if informer.is_synced and not informer.skip_confirmation
            )
        return self._confirmation_informers

    def reconcile_informers(self) -> None:
        """Release unused dependencies, and start the requested ones in one batch so that they can share informers."""
        while self._release_candidates:
            dependency = self._release_candidates.pop()
            if not self._dependents.get(dependency) and dependency not in self._diagnosis_dependencies:
                self._dependents.pop(dependency, None)
                self._release_dependency(dependency)
        while self._requested_probes:
            self._start_probe_informer(self._requested_probes.pop())
        if self._requested_queries:
            queries_by_spec: defaultdict[IndexSpec[Any], list[IndexQuery[Any]]] = defaultdict(list)
            while self._requested_queries:
                query = self._requested_queries.pop()
                queries_by_spec[query.spec].append(query)
            for spec, queries in queries_by_spec.items():
                self._start_covering_informers(spec, queries)

    def _enqueue_dependents(self, dependencies: Iterable[Dependency]) -> None:
        for dependency in dependencies:
            self._work_queue.add_all(self._dependents.get(dependency, ()))

    def _invalidate_confirmation_informers(self) -> None:
        self._confirmation_informers = None

    def _handle_index_sync_change(self, spec: IndexSpec[Any], plan: InformerPlan, informer: IndexInformer) -> None:
        self._invalidate_confirmation_informers()
        self._enqueue_dependents(informer.queries)
        if isinstance(informer.last_error, ListTooLargeError):
            LOGGER.debug("%s has more than %d objects: abandoning it", informer.description, plan.max_objects)
            self._planners[spec].discard_oversized(plan)
            self._apply_plans(spec)
        elif informer.is_forbidden and informer.queries:
            # The queries are resolved again, so a forbidden cluster-wide informer falls back to namespaced ones.
            LOGGER.debug("%s is forbidden: resolving its %d queries again", informer.description, len(informer.queries))
            self._planners[spec].mark_forbidden(plan)
            self._release_queries(informer)

    def _release_queries(self, informer: IndexInformer) -> None:
        """The next evaluation of their dependents requests the queries again."""
        self._enqueue_dependents(informer.queries)
        for query in list(informer.queries):
            self._release_dependency(query)

    def _mark_used(self, informer: Informer) -> None:
        if informer not in self._used_informers:
            self._used_informers.add(informer)
            self._invalidate_confirmation_informers()

    def _mark_unused(self, informer: Informer) -> None:
        self._used_informers.remove(informer)
        self._invalidate_confirmation_informers()

    def _release_dependency(self, dependency: Dependency) -> None:
        if index_informer := self._informers_by_query.pop(dependency, None):
            index_informer.remove_query(dependency)
            if not index_informer.queries:
                self._mark_unused(index_informer)
        elif probe_informer := self._informers_by_probe.pop(dependency, None):
            self._mark_unused(probe_informer)
            self._factory.stop_informer(probe_informer)

    def _assign_informer(self, query: IndexQuery[Any]) -> IndexInformer | None:
        informer = self._find_covering_informer(query)
        if informer:
            self._informers_by_query[query] = informer
            informer.add_query(query)
            self._mark_used(informer)
        return informer

    def _find_covering_informer(self, query: IndexQuery[Any]) -> IndexInformer | None:
        plan = self._planners[query.spec].find_plan(_get_selection(query))
        return self._index_informers[query.spec][plan] if plan else None

    def _start_covering_informers(self, spec: IndexSpec[Any], queries: list[IndexQuery[Any]]) -> None:
        max_objects_by_selection: defaultdict[Selection, float] = defaultdict(float)
        for query in queries:
            if not self._find_covering_informer(query):
                selection = _get_selection(query)
                max_objects_by_selection[selection] = max(max_objects_by_selection[selection], query.max_objects)
        self._planners[spec].add_selections(max_objects_by_selection)
        for query in self._apply_plans(spec) + queries:
            self._assign_informer(query)

    def _apply_plans(self, spec: IndexSpec[Any]) -> list[IndexQuery[Any]]:
        """Start and stop informers so that they match the planner's plans. Return the queries of the stopped ones."""
        plans, informers = self._planners[spec].plans, self._index_informers[spec]
        released_queries: list[IndexQuery[Any]] = []
        for plan in informers.keys() - plans.keys():
            informer = informers.pop(plan)
            released_queries += (query for query in informer.queries if isinstance(query, IndexQuery))
            self._release_queries(informer)
            self._factory.stop_informer(informer)
        for plan in plans:
            if plan not in informers:
                informers[plan] = self._start_index_informer(spec, plan)
        return released_queries

    def _start_index_informer(self, spec: IndexSpec[Any], plan: InformerPlan) -> IndexInformer:
        namespace, label_selector, field_selector = plan.selection
        on_sync_change = partial(self._handle_index_sync_change, spec, plan)
        informer = IndexInformer(spec, namespace, on_change=self._enqueue_dependents, on_sync_change=on_sync_change)
        LOGGER.debug("starting an %s for %d selections", informer.description, len(plan.members))
        scope = ListScope(
            spec.kind,
            {namespace or ALL_NAMESPACES: frozenset()},
            label_selector=label_selector,
            field_selector=",".join(filter(None, (field_selector, spec.field_selector))),
            metadata_only=spec.metadata_only,
            max_objects=plan.max_objects,
        )
        self._factory.start_reflector(informer, scope, informer.transform_object)
        return informer

    def _start_probe_informer(self, probe: Probe[Any]) -> None:
        informer = self._informers_by_probe[probe] = ProbeInformer(
            probe, on_change=self._enqueue_dependents, on_sync_change=self._invalidate_confirmation_informers
        )
        self._mark_used(informer)
        self._factory.start_prober(informer)
