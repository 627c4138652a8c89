"""Connects a NetworkRun to the engine: one subject for the run, which adds a check with a status for each node."""

from __future__ import annotations

from functools import partial

from ..._common.resource_types import ObjectKey
from ..checks.check import ProbeCheck
from ..model.context import EvaluationContext, NotSyncedError
from ..model.evaluation import Evaluation, build_probe_evaluation
from ..model.status import PENDING, READY, PendingOn, ResourceStatus, make_pending, make_ready
from .reader import RunReader
from .run import NetworkRun
from .settings import CheckState
from .summary import RunSummary, convert_to_status

_RUN_KEY = ObjectKey("", "Network check", "", "")

NodeStatuses = tuple[tuple[str, ResourceStatus], ...]


def _build_node_checks(statuses: NodeStatuses) -> list[ProbeCheck]:
    return [ProbeCheck({ObjectKey("", "Node", "", name): Evaluation(status) for name, status in statuses})]


class NetworkCheck:
    def __init__(self, run: NetworkRun, *, single_pass: bool = False) -> None:
        self._single_pass = single_pass
        self._run = run
        self._is_stopped = False
        self._status = make_pending("Checking", "not started")
        self._node_statuses: NodeStatuses = ()
        self.summary = RunSummary()

    def build_check(self) -> ProbeCheck:
        return ProbeCheck({_RUN_KEY: build_probe_evaluation("", self._evaluate)})

    def stop(self) -> None:
        """Keep the current statuses, so that the deletion of the pods does not change the report."""
        self._is_stopped = True

    def _evaluate(self, context: EvaluationContext) -> ResourceStatus:
        if not self._is_stopped:
            reader = RunReader(context, single_pass=self._single_pass)
            status = self._get_run_status(reader)
            self._status = status._replace(pending_on=PendingOn.TIMER if reader.is_attempt_in_progress else None)
        if self._node_statuses:
            context.add_checks(self._node_statuses, partial(_build_node_checks, self._node_statuses))
        return self._status

    def _get_run_status(self, reader: RunReader) -> ResourceStatus:
        """Return the status of the run itself. It is ready if the statuses of the nodes give the whole verdict."""
        try:
            summary = self.summary = self._run.reconcile_run(reader)
        except NotSyncedError as error:
            self._node_statuses = ()
            return ResourceStatus(PENDING, error.reason, str(error), is_unknown=True)
        best_effort, problem = self._run.settings.best_effort, summary.problem
        self._node_statuses = tuple(summary.get_node_statuses(best_effort=best_effort).items())
        if problem and not (best_effort and problem.state is CheckState.SKIPPED):
            return convert_to_status(problem, problem.message)
        if not summary.is_settled and all(status.state is READY for _name, status in self._node_statuses):
            return make_pending("Checking", "waiting for the client pods' results")
        return make_ready("Checked", summary.describe_success())
