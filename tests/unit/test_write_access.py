"""Only the network probes can change the cluster."""

import re

import pytest

from tests.support.ansible import REPOSITORY_ROOT

PLUGINS_DIRECTORY = REPOSITORY_ROOT / "plugins"
WRITES_IMPORT = r"(?m)^\s*(from [\w.]*\bwrites import|(from [\w.]+ )?import (\([^)]*|.*)\bwrites\b)"


def find_client_paths(pattern):
    return {
        str(path.relative_to(PLUGINS_DIRECTORY)).removeprefix("module_utils/_client/")
        for path in PLUGINS_DIRECTORY.rglob("*.py")
        if re.search(pattern, path.read_text())
    }


@pytest.mark.parametrize(
    "source",
    ["from ..writes import a", "    from .. import verbs, writes", "from . import (\n writes,\n)", "import a.writes"],
)
def test_import_pattern_matches_all_import_forms(source):
    assert re.search(WRITES_IMPORT, source)


def test_writes_module_is_imported_only_by_network_probes():
    assert not {path for path in find_client_paths(WRITES_IMPORT) if not path.startswith("probes/network")}


def test_write_operation_is_used_only_by_writes_module():
    assert find_client_paths(r"\bWriteOperation\b") == {"request.py", "writes.py"}
