from __future__ import annotations

from ..plugin_utils._action import WaitAction


class ActionModule(WaitAction):
    module_name = "wait_network"
