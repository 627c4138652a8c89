"""The preload imports every module, and the remote payload contains every module that the agent can import."""

import ast
import json
import os
import subprocess
import sys
from importlib.util import resolve_name

import pytest
from ansible_collections.kubeready.core.plugins.module_utils._execution.agent.bootstrap import (
    PACKAGE_NAME,
)
from ansible_collections.kubeready.core.plugins.plugin_utils._remote.payload import read_agent_sources

from tests.support.ansible import REPOSITORY_ROOT, create_collection_symlink

PLUGINS_PACKAGE = "ansible_collections.kubeready.core.plugins"
# Loads an action plugin as ansible-playbook does, while the modules named in the arguments cannot be imported.
PRELOAD_SCRIPT = f"""
import json, sys
from ansible.plugins.loader import init_plugin_loader
init_plugin_loader()
sys.modules.update(dict.fromkeys(sys.argv[1:]))
import {PLUGINS_PACKAGE}.action.wait_api
print(json.dumps(list(sys.modules)))
"""


def find_modules(directory_name, package_name):
    """Return the path of each module in plugins/`directory_name`, by its name under `package_name`."""
    directory = REPOSITORY_ROOT / "plugins" / directory_name
    return {
        ".".join((package_name, *path.relative_to(directory).with_suffix("").parts)): path
        for path in directory.rglob("*.py")
        if path.stem != "__init__"
    }


def run_preload(directory, *missing_modules):
    collections_path = str(create_collection_symlink(directory))
    env = {**os.environ, "HOME": collections_path, "ANSIBLE_COLLECTIONS_PATH": collections_path}
    command = [sys.executable, "-c", PRELOAD_SCRIPT, *missing_modules]
    return subprocess.run(command, env=env, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False)


def iter_imported_names(module_name, path):
    """Yield each absolute name that the module imports, including late and type-only imports."""
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base_name = resolve_name("." * node.level + (node.module or ""), module_name.rpartition(".")[0])
            yield base_name
            yield from (f"{base_name}.{alias.name}" for alias in node.names)


def find_agent_imports():
    """Return the names of everything that the agent's entry point imports, directly or transitively."""
    paths = find_modules("module_utils", PACKAGE_NAME)
    imported_names, pending_names = set(), [f"{PACKAGE_NAME}._execution.agent.server"]
    while pending_names:
        name = pending_names.pop()
        if name not in imported_names and name in paths:
            pending_names += iter_imported_names(name, paths[name])
        imported_names.add(name)
    return imported_names


def test_preload_imports_every_module(tmp_path):
    run = run_preload(tmp_path)
    assert run.returncode == 0, run.stderr
    for directory_name in ("module_utils", "plugin_utils"):
        expected_names = find_modules(directory_name, f"{PLUGINS_PACKAGE}.{directory_name}").keys()
        assert expected_names
        assert expected_names - set(json.loads(run.stdout)) == set()


def test_preload_without_optional_libraries_succeeds(tmp_path):
    run = run_preload(tmp_path, "jmespath", "kubernetes")
    assert run.returncode == 0, run.stderr


def test_preload_with_unimportable_own_module_raises(tmp_path):
    # Only tasks with `src` or `definition` import this module, so nothing but the preload can raise here.
    module_name = f"{PLUGINS_PACKAGE}.plugin_utils._manifest_loader"
    assert f"ModuleNotFoundError: import of {module_name} halted" in run_preload(tmp_path, module_name).stderr


def test_payload_contains_every_module_that_the_agent_imports():
    module_names = find_agent_imports() & find_modules("module_utils", PACKAGE_NAME).keys()
    assert f"{PACKAGE_NAME}._client.transport.https" in module_names
    package_names = {name.rsplit(".", depth)[0] for name in module_names for depth in range(1, name.count(".") + 1)}
    expected_names = module_names | {f"{name}.__init__" for name in package_names}
    assert expected_names - read_agent_sources().keys() == set()


def test_agent_does_not_import_ansible():
    assert [name for name in find_agent_imports() if name.partition(".")[0] == "ansible"] == []


@pytest.mark.parametrize("name", ["_options.parsers.task", "_options.validation", "_execution.module"])
def test_payload_omits_controller_only_module(name):
    assert f"{PACKAGE_NAME}.{name}" in find_modules("module_utils", PACKAGE_NAME)
    assert f"{PACKAGE_NAME}.{name}" not in read_agent_sources()
