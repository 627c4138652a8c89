"""Reads for one evaluation of a run, which continues if optional data is missing."""

from __future__ import annotations

from typing import TypeVar

from ..._common.index_queries import IndexQuery
from ..model.context import EvaluationContext, NotSyncedError

Value = TypeVar("Value")

# An API server that is starting responds with 403 to a permitted user, so a denial counts once it has lasted this long.
DENIAL_CONFIRMATION_SECONDS = 1.5


class ForbiddenReadError(Exception):
    """RBAC forbids a read. The message is a verb phrase that follows "no permission to"."""


class RunReader:
    def __init__(self, context: EvaluationContext, *, single_pass: bool = False) -> None:
        self.context = context
        # `timeout: 0`: a pod that has failed is not replaced.
        self.single_pass = single_pass
        self.now = context.now
        # A request or a pod is under way, whose result even a single pass waits for.
        self.is_attempt_in_progress = False

    def has_elapsed(self, timestamp: float) -> bool:
        """Return whether the monotonic time `timestamp` has passed. If not, evaluate the run again at that time."""
        if self.now < timestamp:
            self.context.requeue_at(timestamp)
        return self.now >= timestamp

    def raise_if_forbidden(self, error: NotSyncedError, action: str) -> None:
        if error.is_forbidden:
            first_seen = self.context.track_value(("forbidden", action), value=True).first_seen
            if self.has_elapsed(first_seen + DENIAL_CONFIRMATION_SECONDS):
                raise ForbiddenReadError(action) from None
        self.is_attempt_in_progress |= error.is_forbidden or error.is_request_pending

    def list_required(self, query: IndexQuery[Value], action: str) -> list[Value]:
        """Raises ForbiddenReadError with `action`, or NotSyncedError."""
        try:
            return list(self.context.list_objects(query).values())
        except NotSyncedError as error:
            self.raise_if_forbidden(error, action)
            raise

    def list_optional(self, query: IndexQuery[Value]) -> list[Value]:
        """Return no objects if they cannot be read."""
        try:
            return list(self.context.list_objects(query).values())
        except NotSyncedError as error:
            self.is_attempt_in_progress |= error.is_request_pending
            return []
