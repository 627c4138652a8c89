"""The checks of ansible-test, antsibull-docs and Galaxy, and the contents of the tarball."""

import json
import subprocess
import sys
import tarfile
from pathlib import Path

import ansible_test
import pytest

from tests.dist import parse_repository_url
from tests.support.ansible import BIN_DIRECTORY, REPOSITORY_ROOT
from tests.support.package import build_tarball, copy_checkout

# The other sanity tests download their own tools.
OFFLINE_SANITY_TESTS = """action-plugin-docs compile empty-init line-endings no-assert no-get-exception
    no-illegal-filenames no-smart-quotes replace-urlopen shebang symlinks use-argspec-type-path use-compat-six"""
VALIDATE_MODULES_SCRIPT = """
from ansible.plugins.loader import init_plugin_loader
init_plugin_loader()
from validate_modules.main import main
main()
"""


def run_tool(ansible, directory, *command, **variables):
    env = {**ansible.env, "ANSIBLE_COLLECTIONS_PATH": str(directory.parents[2]), **variables}
    run = subprocess.run(
        command, cwd=directory, env=env, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False
    )
    assert run.returncode == 0, run.stdout + run.stderr
    return run.stdout


def test_offline_sanity_tests_pass(ansible):
    directory = copy_checkout(ansible.directory / "copy/ansible_collections/kubeready/core")
    tests = [f"--test={name}" for name in OFFLINE_SANITY_TESTS.split()]
    run_tool(ansible, directory, BIN_DIRECTORY / "ansible-test", "sanity", "--local", *tests)


def test_plugin_docs_pass_antsibull_lint(ansible):
    directory = copy_checkout(ansible.directory / "copy/ansible_collections/kubeready/core")
    run_tool(
        ansible,
        directory,
        BIN_DIRECTORY / "antsibull-docs",
        "lint-collection-docs",
        "--plugin-docs",
        "--skip-rstcheck",
        ".",
    )


def test_tarball_contains_only_runtime_files_and_docs(ansible):
    with tarfile.open(build_tarball(ansible)) as tarball:
        names = tarball.getnames()
    assert {name.split("/")[0] for name in names} == {
        *("MANIFEST.json", "FILES.json", "README.md", "CHANGELOG.md", "LICENSE", "requirements.txt"),
        *("docs", "meta", "playbooks", "plugins", "roles"),
    }
    assert not [name for name in names if "__pycache__" in name or "/." in name]


def test_validate_modules_reports_no_errors(ansible):
    """validate-modules is run directly, because ansible-test would download its dependencies."""
    directory = copy_checkout(ansible.directory / "copy/ansible_collections/kubeready/core")
    tool = Path(ansible_test.__file__).parent / "_util/controller/sanity/validate-modules"
    modules = [path.relative_to(directory) for path in directory.glob("plugins/modules/*.py")]
    collection_arguments = "--collection=ansible_collections/kubeready/core", "--collection-version=2.0.0"
    output = run_tool(
        ansible,
        directory,
        sys.executable,
        "-c",
        VALIDATE_MODULES_SCRIPT,
        "--format=json",
        "--arg-spec",
        *collection_arguments,
        *modules,
        PYTHONPATH=str(tool),
    )
    assert [report["errors"] for report in json.loads(output).values()] == [[]] * 5


def test_dist_tarball_passes_galaxy_importer(ansible):
    directory = ansible.directory / "a/b/dist"
    directory.mkdir(parents=True)
    repository_url = "https://example.com/kubeready/core"
    run_tool(
        ansible,
        directory,
        sys.executable,
        "-m",
        "tests.dist",
        ".",
        REPOSITORY=repository_url,
        PYTHONPATH=str(REPOSITORY_ROOT),
    )
    [tarball] = directory.glob("*.tar.gz")
    output = run_tool(ansible, directory, sys.executable, "-m", "galaxy_importer.main", tarball)
    assert [line for line in output.splitlines() if line.startswith(("ERROR", "WARNING"))] == []
    assert json.loads((directory / "importer_result.json").read_text())["metadata"]["repository"] == repository_url


@pytest.mark.parametrize(
    ("remote", "expected_url"),
    [
        ("git@example.com:a/b.git\n", "https://example.com/a/b"),
        ("ssh://git@example.com:2222/a/b", "https://example.com/a/b"),
        ("https://me:token@example.com/a/b.git", "https://example.com/a/b"),
        ("/srv/git/a.b/c.git", None),
        ("", None),
    ],
)
def test_git_remote_is_converted_to_repository_url(remote, expected_url):
    assert parse_repository_url(remote) == expected_url
