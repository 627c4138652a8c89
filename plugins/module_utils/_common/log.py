"""The debug log, which a task prints at -vvvv. A record must never contain a credential, Secret data or a log line."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import logging


class _LazyLogger:
    """A proxy for a logging.Logger that is created when it is first configured: importing logging takes 11 ms."""

    def __init__(self) -> None:
        self._logger: logging.Logger | None = None

    def debug(self, message: str, *arguments: object) -> None:
        # A logger that nothing has configured has no handler.
        if self._logger:
            self._logger.debug(message, *arguments)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        if not self._logger:
            import logging

            self._logger = logging.getLogger("kubeready")
            # In process, the root logger is Ansible's. It writes to log_path, whether or not the task has no_log.
            self._logger.propagate = False
            self._logger.setLevel(logging.WARNING)
        return getattr(self._logger, name)


LOGGER = _LazyLogger()
