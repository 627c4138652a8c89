"""Does once what every task would repeat. Ansible imports an action plugin before it forks a worker for each task."""

from __future__ import annotations

import traceback
from contextlib import suppress
from importlib import import_module
from pathlib import Path

from ansible import context
from ansible.plugins.loader import filter_loader

_PLUGINS_DIRECTORY = Path(__file__).parents[1]
_PLUGINS_PACKAGE = __name__.rsplit(".", 2)[0]
# The controller may lack these. A task that needs one reports it.
_OPTIONAL_LIBRARIES = frozenset(("jmespath", "kubernetes"))


def _is_optional_library_error(error: ImportError) -> bool:
    """Return whether an optional library is missing, or fails to import one of its own dependencies."""
    importer_names = [frame.f_globals.get("__name__") for frame, _line in traceback.walk_tb(error.__traceback__)]
    return any(str(name).partition(".")[0] in _OPTIONAL_LIBRARIES for name in (error.name, *importer_names))


def _import_all_modules() -> None:
    """Ansible caches no bytecode for a collection, so each worker would compile every module that it imports late."""
    for package_name in ("module_utils", "plugin_utils"):
        for path in sorted((_PLUGINS_DIRECTORY / package_name).rglob("*.py")):
            # Editors and macOS leave files such as ._name.py, which are not modules.
            if path.stem == "__init__" or not path.stem.isidentifier():
                continue
            try:
                import_module(".".join((_PLUGINS_PACKAGE, *path.relative_to(_PLUGINS_DIRECTORY).with_suffix("").parts)))
            except ImportError as error:
                if not _is_optional_library_error(error):
                    raise


def _initialize_openssl() -> None:
    """Start a TLS handshake with no peer. OpenSSL's one-time setup would otherwise cost each worker about 15 ms."""
    import ssl

    with suppress(ssl.SSLError):
        ssl_context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        ssl_context.wrap_bio(ssl.MemoryBIO(), ssl.MemoryBIO(), server_hostname="none").do_handshake()


def preload_plugins() -> None:
    # An ad hoc command has one task, which is fastest if it imports only what it uses.
    if "module_name" in context.CLIARGS:
        return
    _import_all_modules()
    from ._remote.payload import compute_import_order, encode_agent_sources

    encode_agent_sources(uses_expressions=False, omitted_names=frozenset())
    compute_import_order()
    _initialize_openssl()
    # The role's tasks use filters of both collections. Loading one filter loads all the filters of its collection.
    filter_loader.get("ansible.builtin.default")
    filter_loader.get("kubeready.core._plan_stages")
