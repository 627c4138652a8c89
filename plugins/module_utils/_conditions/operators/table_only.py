"""Rules for operators that need only shared rules: Prometheus, Istio, Knative, Zalando and others."""

from __future__ import annotations

from .shared_rules import (
    RuleTable,
    get_config_only_status,
    make_phase_rule,
    make_rule_table,
)

RULES: RuleTable = {
    **make_rule_table(
        "monitoring.coreos.com",
        "AlertmanagerConfig PodMonitor Probe PrometheusRule ScrapeConfig ServiceMonitor",
        get_config_only_status,
    ),
    **{
        (f"{area}.istio.io", "*"): get_config_only_status
        for area in ("extensions", "networking", "security", "telemetry")
    },
    ("metallb.io", "*"): get_config_only_status,
    ("acid.zalan.do", "postgresql"): make_phase_rule("status.PostgresClusterStatus", ready_phases=("Running",)),
    # Knative Serving creates an Image for each revision, but ships no controller for the kind.
    ("caching.internal.knative.dev", "Image"): get_config_only_status,
}
