"""The only user of the private ActionBase members that run commands on a target.

Ansible's own `script` action plugin uses the same members. No method has a timeout, and each that reaches the target
raises AnsibleConnectionFailure.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from ansible.errors import AnsibleError
from ansible.plugins.action import ActionBase


class CommandResult(NamedTuple):
    return_code: int
    stdout: str
    stderr: str


class ActionAdapter:
    def __init__(self, action: Any) -> None:
        self._action = action

    @property
    def is_local(self) -> bool:
        return bool(self._action._connection.transport == "local")

    @property
    def uses_become(self) -> bool:
        return bool(self._action._connection.become)

    @property
    def uses_mitogen(self) -> bool:
        return any(base.__module__.startswith("ansible_mitogen.") for base in type(self._action._connection).__mro__)

    @property
    def is_pipelining_enabled(self) -> bool:
        # Mitogen can always pass stdin to a command, and its _is_pipelining_enabled raises AssertionError.
        return self.uses_mitogen or bool(self._action._is_pipelining_enabled("new"))

    @property
    def connection_timeout(self) -> float:
        """The seconds that Ansible allows for a login and for become."""
        return float(self._action._play_context.timeout)

    @property
    def retry_count(self) -> int:
        """How often the connection plugin repeats a command after a dropped connection (`ansible_ssh_retries`)."""
        try:
            return 0 if self.uses_mitogen else int(self._action._connection.get_option("reconnection_retries"))
        except (KeyError, AnsibleError):
            return 0

    @property
    def target_identity(self) -> tuple[str, ...]:
        """What selects the target and the user that runs its commands. It can contain passwords."""
        action, connection = self._action, self._action._connection
        address = connection.transport, action._play_context.remote_addr, action._play_context.port
        # A plugin's own options can select the target, as ansible_kubectl_pod does.
        options = [sorted(plugin._options.items()) for plugin in (connection, connection.become) if plugin]
        return tuple(map(str, (*address, action._get_remote_user(), options)))

    def prepare_for_threads(self) -> None:
        """Call this on the action's thread, before another thread uses the connection."""
        # To connect, Mitogen searches the call stack for the action, and starts a broker that ends with the calling
        # thread. It applies its own connection timeout.
        if self.uses_mitogen:
            self._action._connection._connect()

    def build_environment_prefix(self) -> str:
        """Return the task's `environment` as shell assignments, or an empty string."""
        return str(self._action._compute_environment_string())

    def execute_command(self, command: str, stdin: bytes | None) -> CommandResult:
        """Run `command` on the target, under become."""
        output = self._action._low_level_execute_command(command, in_data=stdin)
        return CommandResult(output["rc"], output["stdout"], output["stderr"])

    def execute_module(self, name: str, arguments: dict[str, str], task_vars: dict[str, Any]) -> dict[str, Any]:
        """Run the module `name`. In a task with `async`, return only the status of its job."""
        is_async = bool(self._action._task.async_val)
        if self.uses_mitogen:
            self._restore_ansiballz(is_async=is_async)
        return dict(self._action._execute_module(name, arguments, task_vars=task_vars, wrap_async=is_async))

    def _restore_ansiballz(self, *, is_async: bool) -> None:
        """Make this action run modules as Ansible does, with Mitogen only as the connection.

        Mitogen's own runner fetches a collection's module_utils on demand, which blocks forever in a detached async
        job. It also shares one interpreter among tasks, in which the threads of a wait would remain.
        """
        action = self._action
        action._execute_module = partial(ActionBase._execute_module, action)
        action._configure_module = partial(ActionBase._configure_module, action)
        action._is_pipelining_enabled = lambda *_arguments: not is_async
        execute_with_mitogen = action._low_level_execute_command

        def execute_command(*arguments: Any, **options: Any) -> Any:
            # ansible-core 2.22 passes process_result, which Mitogen does not accept. Only a PowerShell module sets it.
            options.pop("process_result", None)
            return execute_with_mitogen(*arguments, **options)

        action._low_level_execute_command = execute_command
        # Ansible's async wrapper deletes its temporary directory only if the name contains "-tmp-".
        generate_path = action._generate_tmp_path
        action._generate_tmp_path = lambda: f"{generate_path()}-tmp-async"
        action._cleanup_remote_tmp = True

    def upload_file(self, name: str, build_content: Callable[[str], bytes]) -> str:
        """Write `build_content(path)` to the task's remote temporary directory, and return the file's path."""
        shell = self._action._connection._shell
        directory = shell.tmpdir or self._action._make_tmp_path()
        path: str = shell.join_path(directory, name)
        self._action._transfer_data(path, build_content(path))
        self._action._fixup_perms2([directory, path], execute=False)
        return path

    def remove_temp_directory(self) -> None:
        """Remove the remote temporary directory, if there is one, as the login user."""
        if directory := self._action._connection._shell.tmpdir:
            self._action._remove_tmp_path(directory)
            self.release_temp_directory()

    def release_temp_directory(self) -> None:
        """Keep Ansible from removing the remote temporary directory when the task ends."""
        self._action._connection._shell.tmpdir = None
