"""Runs one wait, from its WaitRequest to its result. Every execution mode calls run_wait."""

from __future__ import annotations

import gc
import itertools
import os
from collections.abc import Callable
from contextlib import ExitStack, closing

from .._client.api_client import ApiClient
from .._common.clock import SYSTEM_CLOCK
from .._common.formatting import format_truncated_list, sanitize_text
from .._common.log import LOGGER
from .._engine.state_machine import WaitOutcome
from .._engine.wait_loop import WaitLoop
from .._options.builders.checks import build_checks
from .._options.builders.connection import create_api_client, mask_credentials
from .._options.builders.timing import build_timing
from .._options.errors import OptionError
from .._options.wait_options import NetworkTarget, RemoteManifestTarget, WaitOptions
from .._report.diagnosis_runner import DiagnosisRunner
from .._report.messages import append_notes
from .._report.progress import ProgressReporter
from .._report.result import Result, build_failure_result, build_success_result
from .request import WaitRequest
from .results import apply_failure_policy, build_error_result, build_read_timeout_result

# Parsed JSON has no reference cycles, and scanning it at the default gc threshold costs more than parsing it.
_GC_THRESHOLD_ALLOCATIONS = 500_000
# Failed requests do leave reference cycles, which would accumulate during an outage.
_GC_INTERVAL_TICKS = 30


def _describe_skipped_files(options: WaitOptions) -> list[str]:
    if not options.skipped_files:
        return []
    return [sanitize_text(f"skipped in src: {format_truncated_list(options.skipped_files)}")]


def _describe_rules(options: WaitOptions, wait_loop: WaitLoop) -> list[str]:
    if not options.rules:
        return []
    from .rule_notes import list_rule_notes

    return list_rule_notes(options.rules, wait_loop.evaluator.check_states)


def _run_wait_loop(
    wait_loop: WaitLoop, diagnosis_runner: DiagnosisRunner, progress_reporter: ProgressReporter | None
) -> WaitOutcome:
    tick_numbers = itertools.count(1)

    def on_tick() -> None:
        if next(tick_numbers) % _GC_INTERVAL_TICKS == 0:
            gc.collect(1)
        diagnosis_runner.prefetch_causes()
        if progress_reporter:
            progress_reporter.report_progress(wait_loop, diagnosis_runner)

    return wait_loop.run(on_tick)


def _execute_request(
    request: WaitRequest, write_progress: Callable[[str], None] | None, existing_client: ApiClient | None
) -> Result:
    options = request.options
    start_time = SYSTEM_CLOCK.get_monotonic_time() - request.elapsed
    timing = build_timing(options.timing, check_mode=request.check_mode, spent_before_task=request.spent_before_task)
    if any(isinstance(target, RemoteManifestTarget) for target in options.targets):
        from .remote_manifests import resolve_remote_manifests

        remaining_seconds = timing.timeout - timing.spent_before_task - request.elapsed
        resolved_options = resolve_remote_manifests(options, remaining_seconds=remaining_seconds)
        if not resolved_options:
            return build_read_timeout_result(
                timing.timeout, check_mode=request.check_mode, on_timeout=options.on_timeout
            )
        options = resolved_options
    target = options.targets[0]
    checks = [] if isinstance(target, NetworkTarget) else build_checks(options)
    progress_reporter = None
    if write_progress:
        progress_reporter = ProgressReporter(lambda line: write_progress(mask_credentials(line, options.connection)))
    with closing(existing_client or create_api_client(options.connection)) as client, ExitStack() as exit_stack:
        network_task = None
        if isinstance(target, NetworkTarget):
            # Imported late, because a target host compiles every module that is imported.
            from .network import NetworkTask

            network_task = exit_stack.enter_context(closing(NetworkTask(target, request, client, timing, start_time)))
            checks, timing = network_task.checks, network_task.timing
        wait_loop = exit_stack.enter_context(closing(WaitLoop(checks, client, timing, start_time)))
        diagnosis_runner = DiagnosisRunner(wait_loop, 0 if request.no_log else options.log_lines)
        outcome = _run_wait_loop(wait_loop, diagnosis_runner, progress_reporter)
        elapsed = SYSTEM_CLOCK.get_monotonic_time() - start_time
        LOGGER.debug("the wait on %s ended as %s after %.3fs", client.server, outcome.name, elapsed)
        if network_task:
            network_task.start_cleanup()
        rule_notes = _describe_rules(options, wait_loop)
        if outcome is WaitOutcome.SATISFIED:
            result = build_success_result(
                wait_loop, elapsed, diagnosis_runner, _describe_skipped_files(options) + rule_notes
            )
        else:
            result = build_failure_result(wait_loop, outcome, diagnosis_runner, elapsed)
            if rule_notes and all(state.is_synced for state in wait_loop.evaluator.check_states):
                # A misspelt kind can be the reason for the failure.
                result["msg"] = append_notes(result["msg"], rule_notes)
            result = mask_credentials(result, options.connection)
            result = apply_failure_policy(result, outcome, check_mode=request.check_mode, on_timeout=options.on_timeout)
        if network_task:
            result = mask_credentials(network_task.complete_result(result, elapsed=elapsed), options.connection)
    if any(check.part for check in checks):
        # The post_bootstrap role compares this with the names of the nodes.
        result["client_host"] = sanitize_text(os.uname().nodename)
    if options.skipped_files:
        result["left_out"] = [sanitize_text(path) for path in options.skipped_files]
    if request.has_request_log:
        request_log = mask_credentials(list(client.format_request_log()), options.connection)
        result["requests"] = [sanitize_text(line) for line in request_log]
    return {"changed": False, "elapsed": round(elapsed, 3), "server": client.server, **result}


def run_wait(
    request: WaitRequest, *, write_progress: Callable[[str], None] | None = None, client: ApiClient | None = None
) -> Result:
    """Wait as `request` specifies, and return a result for finalize_result.

    `write_progress` receives the progress lines. `client` is an ApiClient that the caller has started to connect.
    """
    # Each task has its own process in every execution mode, so the threshold need not be restored.
    gc.set_threshold(_GC_THRESHOLD_ALLOCATIONS)
    try:
        return _execute_request(request, write_progress, client)
    except OptionError as error:
        return build_error_result(str(error))
