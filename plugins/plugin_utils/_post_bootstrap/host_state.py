"""One host's progress through the role, read from the variables that the role's tasks register."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property
from typing import Any, cast

from ...module_utils._conditions.network.run import CHECK_MODE_MESSAGE
from .identity import ClusterIdentity, TaskResult, expand_aliases, read_identity
from .plan import Plan
from .stages import API, NETWORK, RESOURCES, SETTLED

# If the network stage takes longer than this, the check that preceded it is too old to stand for `settled`.
_MAX_CHECK_AGE_SECONDS = 30


def is_failure(result: TaskResult) -> bool:
    return bool(result.get("failed") or result.get("unreachable"))


class HostState:
    def __init__(self, name: str, variables: Mapping[str, Any]) -> None:
        self.name = name
        self._variables = variables
        # Empty if the host has never entered the role.
        self.plan = cast(Plan, variables.get("_post_bootstrap_plan") or {})
        # Zero while the host is in the role.
        self.end_time = float(variables.get("_post_bootstrap_end_time") or 0)

    def get_result(self, task_key: str) -> TaskResult:
        """Return what was registered as _post_bootstrap_`task_key`. It is empty if the task has not run."""
        result = self._variables.get(f"_post_bootstrap_{task_key}") or {}
        if CHECK_MODE_MESSAGE in result.get("unchecked", ()):
            # The `check_mode` keyword, unlike --check, is invisible to the plan, so wait_network has run in check mode.
            return {**result, "ready": True, "msg": CHECK_MODE_MESSAGE}
        return {} if result.get("skipped") else result

    @cached_property
    def aliases(self) -> frozenset[str]:
        """The names and addresses that this host's Node can have."""
        client_host = self.get_result("initial_check").get("client_host")
        return expand_aliases((self.name, self._variables.get("ansible_host", ""), client_host or ""))

    @cached_property
    def lacks_kubeconfig(self) -> bool:
        """Whether the latest attempt on this host read no kubeconfig, which leaves the result's `server` empty."""
        result = self.get_result("kubeconfig_wait") or self.get_result("initial_check")
        return bool(self.plan.get("needs_identity")) and result.get("server") == "" and not is_failure(result)

    @cached_property
    def has_kubeconfig(self) -> bool:
        return bool((self.get_result("kubeconfig_wait") or self.get_result("initial_check")).get("server"))

    @cached_property
    def identity(self) -> ClusterIdentity | None:
        """The cluster that this host's tasks last read, on this host or on a delegate."""
        task_keys = (f"stage_{SETTLED}", "delegated_check", "identity", "initial_check")
        return next(filter(None, (read_identity(self.get_result(key)) for key in task_keys)), None)

    @cached_property
    def peer_identities(self) -> dict[str, ClusterIdentity]:
        """By host name, the clusters that the latest search reached through other hosts."""
        results = self.get_result("search").get("results", ())
        return {result["_post_bootstrap_peer"]: identity for result in results if (identity := read_identity(result))}

    @cached_property
    def passed_check(self) -> TaskResult:
        """The result of the check of all stages at once, if it proves them ready."""
        result = self.get_result("delegated_check") or self.get_result("initial_check")
        return result if result.get("ready") and not self.plan["needs_stability"] else {}

    def _split_passed_check(self, network_result: TaskResult) -> dict[str, TaskResult]:
        """Return a result for each stage that `passed_check` proves. They have no `elapsed`."""
        check = self.passed_check
        if not check:
            return {}
        parts = {name or RESOURCES: part for name, part in check.get("parts", {"": check}).items()}
        results: dict[str, TaskResult] = {
            name: {**parts.get(name, {"msg": "nothing to wait for"}), "ready": True, "elapsed": None}
            for name in self.plan["stages"]
            if name not in (NETWORK, SETTLED)
        }
        if not network_result or (network_result.get("ready") and network_result["elapsed"] <= _MAX_CHECK_AGE_SECONDS):
            results[SETTLED] = check
        return results

    @cached_property
    def stage_results(self) -> dict[str, TaskResult]:
        """By stage name, the results so far. An error that precedes the stages counts for the first stage."""
        stage_names = list(self.plan["stages"])
        for key in ("initial_check", "kubeconfig_wait", "identity", "delegated_check"):
            result = self.get_result(key)
            if stage_names and (is_failure(result) or (key == "identity" and result and not result["ready"])):
                return {stage_names[0]: result}
        results = {name: result for name in stage_names if (result := self.get_result(f"stage_{name}"))}
        if network_result := self.get_result("initial_network"):
            results[NETWORK] = network_result
        results = {**self._split_passed_check(results.get(NETWORK, {})), **results}
        return {name: results[name] for name in stage_names if name in results}

    @cached_property
    def is_finished(self) -> bool:
        """Whether no stage remains to run."""
        results = self.stage_results
        if len(results) == len(self.plan["stages"]) or any(map(is_failure, results.values())):
            return True
        has_stopped_early = any(
            result and not result.get("ready") for result in map(self.get_result, ("identity", "initial_network"))
        )
        # A skipped task registers a result too.
        return has_stopped_early or bool(self._variables.get(f"_post_bootstrap_stage_{SETTLED}"))

    @property
    def is_ready(self) -> bool:
        results = self.stage_results
        return all(results.get(name, {}).get("ready") for name in self.plan["stages"])

    @property
    def spent_seconds(self) -> float:
        """The duration of this host's own waits."""
        results = [self.get_result(key) for key in ("initial_check", "identity", "delegated_check")]
        results += [result for result in self.stage_results.values() if result is not self.passed_check]
        return sum(result.get("elapsed") or 0 for result in results)

    def is_stage_due(self, stage_name: str, now: float) -> bool:
        """A failure ends the stages by itself. After a warning, they continue only until the deadline."""
        if stage_name not in self.plan["stages"] or stage_name in self.stage_results:
            return False
        unmet_names = [name for name, result in self.stage_results.items() if not result.get("ready")]
        timeout = self.plan["timeout"]
        return not unmet_names or (API not in unmet_names and (not timeout or now < self.plan["start_time"] + timeout))
