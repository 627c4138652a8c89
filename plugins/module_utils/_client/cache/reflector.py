"""Keeps a store in sync with the API server: list, watch, resume from the last resourceVersion, and relist on 410.

The store is the informer's cache, which changes only through posted events. A reflector keeps only resourceVersions.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, NamedTuple

from ..._common.log import LOGGER
from ..._common.resource_types import ApiResource, ObjectKey
from ..._common.unstructured import KubeObject
from .. import tunables
from ..errors import (
    ClientError,
    ExpiredError,
    ForbiddenError,
    MethodNotAllowedError,
    NotFoundError,
    ReadTimeoutError,
    StalledWatchError,
    TooManyRequestsError,
)
from ..request import RequestAttempt
from ..verbs import PAGE_SIZE, ResourceQuery
from .interfaces import ClientState, ListerWatcher, ListResult
from .source import ObjectChange, PollSettings, ReadInfo, Snapshot, SourceEvent, ThreadedSource


class _Replay(NamedTuple):
    """A list that is ahead of the watch. Its snapshot is posted when the watch events have caught up with it."""

    read_info: ReadInfo
    # The listed resourceVersion of each object that differs from the store. None for a deleted object.
    pending_versions: dict[ObjectKey, str | None]


def _get_object_key(obj: KubeObject, resource: ApiResource) -> ObjectKey:
    metadata = obj["metadata"]
    return ObjectKey(resource.group, resource.kind, metadata.get("namespace", ""), metadata["name"])


def _parse_version(resource_version: str, *, default: float) -> float:
    return int(resource_version) if resource_version and resource_version.isdecimal() else default


class Reflector(ThreadedSource):
    def __init__(
        self,
        client: ClientState,
        lister: ListerWatcher,
        transform: Callable[[ObjectKey, KubeObject, ApiResource], Any],
        poll_settings: PollSettings,
        post_event: Callable[[SourceEvent], None],
    ) -> None:
        """`transform` returns the value to store for an object, or None to ignore it. It runs on worker threads."""
        super().__init__(poll_settings, post_event, clock=client.clock)
        self._client = client
        self._lister = lister
        self._transform = transform
        self._stored_versions: dict[ObjectKey, str] = {}
        self._is_synced = False
        # The query and resourceVersion from which the watch resumes. With no query, the reflector polls.
        self._watch_query: ResourceQuery | None = None
        self._last_resource_version = ""
        self._replay: _Replay | None = None
        self._watch_attempt: RequestAttempt | None = None
        self._next_relist_time = 0.0
        self._has_listed = self._has_watched = self._has_lost_events = False
        self._failure_count = self._watch_failure_count = self._remaining_polls = self._incomplete_replay_count = 0
        self._first_failure_time: float | None = None

    @property
    def _short_watch_timeout(self) -> int:
        """With high latency the headers arrive late, and a watch of 1s would appear to have ended immediately."""
        extension = min(round(4 * (self._client.latency or 0)), tunables.MAX_SHORT_WATCH_EXTENSION_SECONDS)
        return tunables.SHORT_WATCH_TIMEOUT_SECONDS + extension

    def interrupt_wait(self) -> None:
        super().interrupt_wait()
        attempt = self._watch_attempt
        if attempt:
            attempt.cancel()

    def _log_debug(self, message: str, *arguments: object) -> None:
        LOGGER.debug(f"%s: {message}", self._lister.kind, *arguments)

    def _run_step(self) -> None:
        poll_interval = self._poll_settings.poll_interval
        if self._is_read_requested or not self._is_synced or self._clock.get_monotonic_time() > self._next_relist_time:
            self._list_objects()
            # _watch_attempt is never reset, so it is set if any watch has been started.
            if self._watch_attempt and not self._replay:
                self._sleep(tunables.REWATCH_DELAY_SECONDS)
        elif self._replay and self._watch_query:
            self._replay_events(self._watch_query, self._replay)
        elif not self._watch_query or self._remaining_polls:
            if self._sleep(poll_interval):
                self._is_read_requested = True
        # _sleep(0) blocks until start_watching is called, and returns False if a read or a stop is requested first.
        elif self._sleep(0):
            limiter = self._client.watch_limiter
            with limiter.register_watch(self, self.interrupt_wait) as is_long_lived:
                timeout = tunables.WATCH_TIMEOUT_SECONDS if is_long_lived else self._short_watch_timeout
                self._run_watch(self._watch_query, timeout=timeout)
            self._sleep(poll_interval if limiter.must_share(self) else 0)

    def _list_objects(self) -> None:
        is_confirmation, self._is_read_requested, self._replay = self._is_read_requested, False, None
        self._incomplete_replay_count = 0
        if self._has_listed:
            self._log_debug("relisting (requested: %s, synced: %s)", is_confirmation, self._is_synced)
        versions: dict[ObjectKey, str] = {}
        changes: dict[ObjectKey, Any] = {}
        # If the kind must be resolved again, its CRD may have changed, so every object is transformed again.
        stored_versions = self._stored_versions if self._lister.resource else {}

        def add_object(obj: KubeObject, resource: ApiResource) -> None:
            key, version = _get_object_key(obj, resource), obj["metadata"].get("resourceVersion", "")
            if version and stored_versions.get(key) == version:
                versions[key] = version
            elif (value := self._transform(key, obj, resource)) is not None:
                versions[key], changes[key] = version, value

        try:
            result = self._lister.list_objects(add_object)
        except ClientError:
            # The list fails too, so the watch failures were an outage and are no reason to fall back to polling.
            self._is_read_requested, self._watch_failure_count, self._remaining_polls = True, 0, 0
            raise
        changes.update(dict.fromkeys(self._stored_versions.keys() - versions.keys()))
        relist_interval = tunables.RELIST_INTERVAL_SECONDS_PER_PAGE * (1 + len(versions) // PAGE_SIZE)
        self._next_relist_time = self._clock.get_monotonic_time() + relist_interval
        read_info = ReadInfo(
            result.request_time,
            result.response_time,
            is_atomic=result.is_atomic,
            resource_version=_parse_version(result.resource_version, default=0),
            max_object_version=max((_parse_version(text, default=math.inf) for text in versions.values()), default=0),
        )
        self._remaining_polls = max(self._remaining_polls - 1, 0)
        can_replay = self._watch_query and self._watch_query == result.watch_query and not self._remaining_polls
        may_miss_transient_objects = (
            is_confirmation and self._poll_settings.replay_events and not self._lister.is_complete(versions)
        )
        if can_replay and (changes or may_miss_transient_objects):
            self._log_debug("replaying the watch to catch up with %d changed objects", len(changes))
            self._replay, self._is_synced = _Replay(read_info, {key: versions.get(key) for key in changes}), True
        else:
            self._replace_store(result, read_info, changes)
            self._stored_versions = versions

    def _replace_store(self, result: ListResult, read_info: ReadInfo, changes: dict[ObjectKey, Any]) -> None:
        is_polled = not result.watch_query or bool(self._remaining_polls)
        read_info = read_info._replace(
            is_polled=is_polled,
            has_gap=self._has_lost_events and bool(changes or not is_polled),
            has_unseen_changes=bool(changes and self._has_listed),
        )
        self._watch_query, self._last_resource_version = result.watch_query, result.resource_version
        self._has_listed = True
        self._post_snapshot(Snapshot(read_info, changes, self._lister.resource))

    def _post_snapshot(self, snapshot: Snapshot) -> None:
        self._is_synced, self._first_failure_time, self._replay, self._has_lost_events = True, None, None, False
        self._backoff.reset()
        self._post_event(snapshot)

    def _replay_events(self, query: ResourceQuery, replay: _Replay) -> None:
        """Fetch the events that a slow or stalled watch did not deliver, so that no transient regression is missed."""
        start_version, max_timeout = self._last_resource_version, self._short_watch_timeout
        # Only a watch that runs to its timeout proves that no event is left. A proxy may close all but the shortest
        # watches, so each retry uses a shorter timeout.
        if not self._run_watch(query, timeout=max_timeout - self._incomplete_replay_count % max_timeout, replay=replay):
            self._incomplete_replay_count += 1
        elif not replay.pending_versions:
            self._post_snapshot(Snapshot(replay.read_info._replace(is_atomic=False), {}, self._lister.resource))
        elif self._last_resource_version == start_version:
            self._log_debug("the watch did not deliver the listed changes")
            self._mark_events_lost()

    def _mark_events_lost(self) -> None:
        self._watch_query, self._is_read_requested, self._has_lost_events = None, True, True

    def _run_watch(self, query: ResourceQuery, *, timeout: int, replay: _Replay | None = None) -> bool:
        """Run one watch request. Return whether it ran for `timeout` seconds or delivered all that `replay` needs."""
        start_version, has_pending_versions = self._last_resource_version, bool(replay and replay.pending_versions)
        attempt = self._watch_attempt = self._lister.build_watch_attempt(query, start_version, timeout=timeout)
        attempt.is_low_priority, attempt.is_replay = self._client.watch_limiter.is_low_priority(self), bool(replay)
        try:
            if self._is_read_requested or self._stopped.is_set():
                return False
            for event_type, obj in self._lister.iter_watch_events(query, attempt):
                self._handle_event(event_type, obj, query.resource, replay)
                if replay and has_pending_versions and not replay.pending_versions:
                    self._log_debug("watch ended: the replay caught up")
                    return True
            if attempt.is_cancelled:
                self._log_debug("watch ended: cancelled")
                return False
            if not self._record_watch_progress(attempt, start_version):
                raise ClientError("the server closed a watch immediately")
            duration = self._clock.get_monotonic_time() - attempt.start_time
            self._log_debug("watch ended: closed by the server after %.1fs", duration)
            return duration > timeout * tunables.COMPLETE_WATCH_FRACTION
        except ClientError as error:
            # Not the error's text: it can quote the output of an exec plugin.
            self._log_debug("watch ended: %s (HTTP status %s)", type(error).__name__, error.status or "none")
            self._handle_watch_error(error, attempt, start_version)
            return False
        finally:
            attempt.cancel()

    def _record_watch_progress(self, attempt: RequestAttempt, start_version: str) -> bool:
        """If the watch stayed open or delivered an event, reset the failure counters and return True."""
        open_seconds = self._clock.get_monotonic_time() - attempt.response_time
        has_stayed_open = attempt.status == 200 and open_seconds > tunables.MIN_WATCH_DURATION_SECONDS
        if has_stayed_open or self._last_resource_version != start_version:
            self._watch_failure_count, self._first_failure_time, self._has_watched = 0, None, True
            self._backoff.reset()
            return True
        return False

    def _handle_watch_error(self, error: ClientError, attempt: RequestAttempt, start_version: str) -> None:
        """Re-raise `error`, unless the next step can run without backoff."""
        if isinstance(error, (ExpiredError, NotFoundError)):
            # A change to the CRD also causes these errors, so the kind is resolved again.
            self._lister.resource = None
            self._mark_events_lost()
            if not self._record_watch_progress(attempt, start_version):
                self._clock.wait_for_event(self._stopped, tunables.RELIST_DELAY_SECONDS)
            return
        is_denied = isinstance(error, (ForbiddenError, MethodNotAllowedError))
        if not (is_denied or isinstance(error, ReadTimeoutError)) and self._record_watch_progress(
            attempt, start_version
        ):
            return
        if not isinstance(error, (TooManyRequestsError, StalledWatchError)):
            self._watch_failure_count += 1
        # Behind some proxies, lists succeed and watches never do. Only a watch failure after a successful list
        # distinguishes that from an outage that has just ended.
        max_failures = tunables.MAX_WATCH_FAILURES if self._has_watched else tunables.MAX_INITIAL_WATCH_FAILURES
        if self._watch_failure_count == max_failures:
            self._is_read_requested = True
        if is_denied or self._watch_failure_count > max_failures:
            self._log_debug("falling back to polling for %d lists", tunables.POLLS_PER_WATCH_ATTEMPT)
            self._remaining_polls, self._is_read_requested = tunables.POLLS_PER_WATCH_ATTEMPT, True
            self._has_lost_events, self._has_watched = self._has_lost_events or self._has_watched, False
        if not is_denied:
            raise error

    def _handle_event(self, event_type: str, obj: KubeObject, resource: ApiResource, replay: _Replay | None) -> None:
        self._last_resource_version = version = obj["metadata"]["resourceVersion"]
        if event_type == "BOOKMARK":
            return
        key = _get_object_key(obj, resource)
        value = None if event_type == "DELETED" else self._transform(key, obj, resource)
        if value is not None:
            self._stored_versions[key] = version
            self._post_event(ObjectChange(key, value))
        elif self._stored_versions.pop(key, None) is not None:
            self._post_event(ObjectChange(key, None))
        if replay and replay.pending_versions.get(key, "") == self._stored_versions.get(key):
            del replay.pending_versions[key]

    def _handle_error(self, error: ClientError) -> None:
        """Post `error` only for an outage. A watch that can resume loses no events, so a few failures are tolerated."""
        now = self._clock.get_monotonic_time()
        self._failure_count = self._failure_count + 1 if self._first_failure_time else 1
        start_time = self._first_failure_time = self._first_failure_time or now
        is_reflector_outage = (
            now - start_time > tunables.REFLECTOR_OUTAGE_SECONDS
            and self._failure_count >= tunables.REFLECTOR_OUTAGE_FAILURES
        )
        # A stalled watch shows only one frozen endpoint, while the open watches of other reflectors may be idle.
        is_client_outage = (
            not isinstance(error, StalledWatchError)
            and self._client.last_response_time < start_time
            and now - start_time > tunables.CLIENT_OUTAGE_SECONDS
        )
        if not self._is_synced or not self._lister.resource or is_client_outage or is_reflector_outage:
            self._is_synced = False
            self._post_event(error)
