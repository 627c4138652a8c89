"""Requirement: what the task's options require of each object."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, NamedTuple, Optional

from ..._common.resource_types import ApiResource, KindName, matches_resource
from ..._common.unstructured import KubeObject
from .evaluation import DependentCheck
from .status import ResourceStatus

if TYPE_CHECKING:
    # Only for annotations: importing it requires jmespath.
    from ..expressions.expression import Expression

# Checks the object alone. Returns the unready status, or None if the object passes.
Assertion = Callable[[KubeObject], Optional[ResourceStatus]]
# Returns the active check, such as an HTTP request, for one object.
ActiveCheckBuilder = Callable[[KubeObject], DependentCheck]


class ExpectedCondition(NamedTuple):
    type: str
    status: str = "True"
    # Empty matches any reason.
    reason: str = ""


class Rule(NamedTuple):
    """An entry of `rules`, whose `requirement` replaces the readiness rule of `kind`."""

    kind: KindName
    requirement: Requirement


class Requirement(NamedTuple):
    # In seconds. The default is in the argument spec.
    min_uptime: float
    state: str = "ready"
    conditions: tuple[ExpectedCondition, ...] = ()
    phases: tuple[str, ...] = ()
    assertions: tuple[Assertion, ...] = ()
    active_checks: tuple[ActiveCheckBuilder, ...] = ()
    expect: Expression | None = None
    fail_if: Expression | None = None
    extract: Expression | None = None
    check_generation: bool = True
    require_pods: bool = False
    allow_unplaced: bool = False
    # False only for nodes, which may then lack a network plugin.
    requires_cni: bool = True
    # Takes a node's name. None if `ignore` can match no node.
    is_node_ignored: Callable[[str], bool] | None = None
    # By CRD name, the versions that must be served.
    served_versions: Mapping[str, frozenset[str]] = {}
    # By object name and then container name, the expected image.
    images: Mapping[str, Mapping[str, str]] = {}
    # The names of the objects whose manifests set spec.suspend or spec.paused.
    idle_names: frozenset[str] = frozenset()
    # The names of the Helm hooks that run only on install, and so keep their images after an upgrade.
    install_hook_names: frozenset[str] = frozenset()
    from_manifest: bool = False
    # The task selects the kind through `kind: all`.
    from_kind_group: bool = False
    rules: tuple[Rule, ...] = ()
    # An entry of `rules` has replaced the kind's readiness rule, which must then decide nothing.
    is_rule_replaced: bool = False

    def find_rules(self, resource: ApiResource) -> list[Rule]:
        return [rule for rule in self.rules if matches_resource(rule.kind, resource)]

    def apply_rule(self, rule: Rule) -> Requirement:
        """Return this requirement with the `state` of `rule`, and those of its options that are unset here."""
        replacement = rule.requirement
        return self._replace(
            state=replacement.state,
            conditions=self.conditions or replacement.conditions,
            phases=self.phases or replacement.phases,
            expect=self.expect or replacement.expect,
            fail_if=self.fail_if or replacement.fail_if,
            is_rule_replaced=replacement.state != "ready",
        )

    @property
    def reads_only_state(self) -> bool:
        """Whether `state` is the only option that constrains the object."""
        expressions = self.expect, self.fail_if, self.extract
        return not any((self.conditions, self.phases, self.assertions, self.active_checks, *expressions))
