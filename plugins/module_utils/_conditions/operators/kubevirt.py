"""Rules for KubeVirt."""

from __future__ import annotations

from ..._common.unstructured import KubeObject, get_field, get_string
from ..model.status import ResourceStatus, make_ready_with_note
from .shared_rules import RuleTable


def _check_halted(obj: KubeObject) -> ResourceStatus | None:
    """A VirtualMachine that its spec stops has Ready=False permanently. It is like a workload that is scaled to 0."""
    is_halted = get_field(obj, "spec.running") is False or get_string(obj, "spec.runStrategy") == "Halted"
    if is_halted and get_string(obj, "status.printableStatus") == "Stopped":
        return make_ready_with_note("Stopped", "stopped, as its spec specifies")
    return None


RULES: RuleTable = {
    ("kubevirt.io", "VirtualMachine"): _check_halted,
}
