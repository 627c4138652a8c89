"""Writes each task's result and timing to the file that RECORD_FILE names."""

import json
import os
import time

from ansible.plugins.callback import CallbackBase


class CallbackModule(CallbackBase):
    CALLBACK_VERSION = 2.0
    CALLBACK_TYPE = "aggregate"
    CALLBACK_NAME = "record"

    def v2_playbook_on_task_start(self, task, is_conditional):
        self._start_time = time.monotonic()

    def v2_runner_on_ok(self, task_result, failed=False):
        end_time = time.monotonic()
        # Before ansible-core 2.19, these attributes have a leading underscore.
        attributes = [
            getattr(task_result, name if hasattr(task_result, "result") else f"_{name}")
            for name in ("host", "task", "result")
        ]
        host, task, result = attributes
        record = {"host": host.name, "task": task.name, "start_time": self._start_time, "end_time": end_time}
        with open(os.environ["RECORD_FILE"], "a") as file:
            file.write(json.dumps({**record, "result": {**result, "failed": failed}}, default=str) + "\n")

    def v2_runner_on_failed(self, task_result, ignore_errors=False):
        self.v2_runner_on_ok(task_result, failed=True)

    def v2_runner_on_unreachable(self, task_result):
        self.v2_runner_on_ok(task_result, failed=True)
