"""Runs the real helm, with charts generated from manifests."""

import json

import yaml

from . import binaries
from .processes import spawn_process


class Helm:
    def __init__(self, directory, kubeconfig, namespace, version=binaries.HELM_3_VERSION):
        self._directory = directory
        self._command = [binaries.get_helm_binary(version), "--kubeconfig", kubeconfig, "--namespace", namespace]

    def start(self, *arguments):
        return spawn_process([*self._command, *arguments], self._directory / "helm.log", {"HOME": str(self._directory)})

    def upgrade_release(self, name, manifests, *flags):
        """Start `helm upgrade --install` for a chart of `manifests` without their status. Return the process."""
        chart = self._directory / f"chart-{name}"
        (chart / "templates").mkdir(parents=True, exist_ok=True)
        (chart / "Chart.yaml").write_text(json.dumps({"apiVersion": "v2", "name": name, "version": "1.0.0"}))
        templates = [{key: value for key, value in manifest.items() if key != "status"} for manifest in manifests]
        (chart / "templates/all.yaml").write_text(yaml.safe_dump_all(json.loads(json.dumps(templates))))
        return self.start("upgrade", "--install", name, chart, "--disable-openapi-validation", *flags)
