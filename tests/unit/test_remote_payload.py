"""The scripts that a target runs, executed on a Python that has no third-party package."""

import subprocess

import pytest
from ansible_collections.kubeready.core.plugins.module_utils._execution.agent import bootstrap, poll_client
from ansible_collections.kubeready.core.plugins.plugin_utils._remote.bytecode_cache import Bytecode, BytecodeCache
from ansible_collections.kubeready.core.plugins.plugin_utils._remote.payload import (
    build_poll_script,
    compute_import_order,
    encode_agent_sources,
)

from tests.cluster import binaries


def run_with_agent_sources(statements, **env):
    sources = encode_agent_sources(uses_expressions=False, omitted_names=frozenset())
    with open(bootstrap.__file__) as file:
        script = f"{file.read()}\nimporter = install_importer({sources!r})\n{statements}"
    command = [binaries.get_bare_python(), "-B", "-"]
    return subprocess.run(command, input=script, env=env, text=True, stdout=subprocess.PIPE, check=True).stdout.strip()


def test_agent_imports_on_the_common_path_exclude_costly_modules():
    costly_names = {"logging", "dataclasses", "inspect", "concurrent.futures", "yaml"}
    statements = f"import {bootstrap.PACKAGE_NAME}._execution.runner\nprint(*sys.modules.keys() & {costly_names})"
    assert run_with_agent_sources(statements) == ""


def test_predicted_import_order_equals_the_order_of_compilation():
    statements = f"""
sys.addaudithook(lambda event, arguments: event == "compile" and print(arguments[1]))
import {bootstrap.PACKAGE_NAME}._options.builders.connection, {bootstrap.PACKAGE_NAME}._client.transport.https
import yaml, {bootstrap.PACKAGE_NAME}._execution.runner
"""
    compiled_names = run_with_agent_sources(statements).split()
    predicted_names = [name for name in compute_import_order() if name.startswith(bootstrap.PACKAGE_NAME)]
    assert [name for name in compiled_names if name in predicted_names] == predicted_names
    assert len(predicted_names) > sum(name.startswith(bootstrap.PACKAGE_NAME) for name in compiled_names) / 2


def test_parallel_compiler_supplies_code_that_the_importer_does_not_compile_again():
    statements = """
os.sched_getaffinity = lambda _pid: {0, 1}
importer.start_parallel_compiler(["yaml.error", "yaml.tokens"])
os.wait()
sys.addaudithook(lambda event, arguments: event == "compile" and print(arguments[1]))
import yaml
print(yaml.safe_load("[ready]"))
"""
    lines = set(run_with_agent_sources(statements).splitlines())
    assert lines & {"yaml.error", "yaml.tokens", "yaml.events", "['ready']"} == {"yaml.events", "['ready']"}


@pytest.mark.parametrize(
    ("file_name", "expected_output"), [("__init__.py", "installed"), ("notes.txt", "{'a': [1]}")], ids=str
)
def test_yaml_on_the_target_takes_precedence_only_if_it_is_a_package(tmp_path, file_name, expected_output):
    (tmp_path / "yaml").mkdir()
    (tmp_path / "yaml" / file_name).write_text("safe_load = lambda _text: 'installed'")
    statements = "import yaml\nprint(yaml.safe_load('a: [1]'))"
    assert run_with_agent_sources(statements, PYTHONPATH=str(tmp_path)) == expected_output


def test_poll_script_without_agent_reports_it_and_has_no_character_that_a_login_shell_changes():
    script = build_poll_script("kubeready-absent", timeout=1)
    assert [text for text in ("\n", "!", "\\\\", "'") if text in script] == []
    output = subprocess.check_output([binaries.get_bare_python(), "-ISc", script], text=True)
    assert output.startswith(poll_client.MESSAGES_MARKER + '[{"unavailable": ')


@pytest.mark.parametrize("entry", [{}, {"version": "3", "names": 1, "data": ""}, {"names": [[]]}, "text"])
def test_bytecode_cache_with_malformed_entry_is_empty(entry):
    cache = BytecodeCache(("malformed",))
    cache.store_bytecode(entry)
    assert cache.load_bytecode() == Bytecode()
