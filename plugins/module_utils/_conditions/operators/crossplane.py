"""Rules for Crossplane and its providers."""

from __future__ import annotations

from ..._common.unstructured import KubeObject, get_field
from .shared_rules import (
    OperatorRule,
    RuleTable,
    get_config_only_status,
    make_condition_rule,
    make_rule_table,
)

_CONFIGURATION_KIND_SUFFIXES = ("ProviderConfig", "ProviderConfigUsage", "StoreConfig")
# The spec fields of a managed resource, and of a composite resource or claim.
_RESOURCE_SPEC_KEYS = ("forProvider", "compositionRef", "crossplane")


def find_rule(obj: KubeObject, group: str, kind: str) -> OperatorRule | None:
    """Return the rule for a kind that a provider or a composite resource definition adds, in any API group."""
    if group.endswith((".crossplane.io", ".upbound.io")) and kind.endswith(_CONFIGURATION_KIND_SUFFIXES):
        return get_config_only_status
    # Such a resource is Synced as soon as its request is sent.
    is_resource = any(isinstance(get_field(obj, f"spec.{key}"), dict) for key in _RESOURCE_SPEC_KEYS)
    return make_condition_rule("Ready") if is_resource else None


RULES: RuleTable = {
    **make_rule_table(
        "apiextensions.crossplane.io", "Composition CompositionRevision EnvironmentConfig", get_config_only_status
    ),
    **make_rule_table(
        "pkg.crossplane.io", "ControllerConfig DeploymentRuntimeConfig ImageConfig", get_config_only_status
    ),
    **make_rule_table("pkg.crossplane.io", "Configuration Function Provider", make_condition_rule("Healthy")),
}
