"""Makes imports from Ansible's module payload, which is a zip file, safe for threads on Python 3.9."""

from __future__ import annotations

from types import ModuleType
from zipimport import zipimporter


def _execute_module(importer: zipimporter, module: ModuleType) -> None:
    exec(importer.get_code(module.__name__), vars(module))  # noqa: S102


def enable_thread_safe_zip_imports() -> None:
    """Give zipimporter the loader methods that it has from Python 3.10 on.

    With only load_module, a thread does not wait for a module that another is importing, and gets it half-initialized.
    """
    if not hasattr(zipimporter, "exec_module"):
        zipimporter.create_module = lambda _importer, _spec: None  # type: ignore[assignment,method-assign]
        zipimporter.exec_module = _execute_module  # type: ignore[assignment,method-assign]
