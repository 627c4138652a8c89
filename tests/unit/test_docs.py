"""The documentation agrees with the code."""

import importlib
import re
import shlex

import pytest
import yaml
from ansible.module_utils.common.arg_spec import ArgumentSpecValidator
from ansible.parsing.splitter import parse_kv
from ansible_collections.kubeready.core.plugins.doc_fragments.wait import ModuleDocFragment
from ansible_collections.kubeready.core.plugins.filter import readiness
from ansible_collections.kubeready.core.plugins.module_utils._conditions.readiness import BUILT_IN_RULES
from ansible_collections.kubeready.core.plugins.module_utils._options.argument_specs import SPECS
from ansible_collections.kubeready.core.plugins.test import ready

from tests.support import docs
from tests.support.ansible import REPOSITORY_ROOT

from .support import parse_checks, parse_task

PAGES = ["README.md", *(f"docs/{page.name}" for page in sorted((REPOSITORY_ROOT / "docs").glob("*.md")))]
MODULES = {
    name: importlib.import_module(f"ansible_collections.kubeready.core.plugins.modules.{name}") for name in SPECS
}
ROLE_SPEC_PATH = REPOSITORY_ROOT / "roles/post_bootstrap/meta/argument_specs.yml"
ROLE = yaml.safe_load(ROLE_SPEC_PATH.read_text())["argument_specs"]["main"]
CRD = {"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "name": "widgets.example.com"}


def find_invocations(node):
    """Yield the name and options of each module or role invocation in parsed YAML."""
    if isinstance(node, list):
        for item in node:
            yield from find_invocations(item)
    elif isinstance(node, dict):
        if node.get("role") == "kubeready.core.post_bootstrap":
            yield "role", {key: value for key, value in node.items() if key != "role"}
        for key, value in node.items():
            if key.startswith("kubeready.core."):
                yield key.rpartition(".")[2], value or {}
            elif key == "group/kubeready.core.wait":
                yield "wait_api", value
            else:
                yield from find_invocations(value)


def list_examples():
    """Yield the name and options of each invocation in the manual and the ansible-doc pages."""
    texts = [ROLE["examples"], *(module.EXAMPLES for module in MODULES.values())]
    yield from find_invocations(
        [yaml.safe_load(text) for text in texts + [block for page in PAGES for block in docs.read_code_blocks(page)]]
    )
    for block in (block for page in PAGES for block in docs.read_code_blocks(page, "sh")):
        for module, arguments in re.findall(r"-m kubeready\.core\.(\w+) -a (.*)", block):
            yield module, parse_kv(shlex.split(arguments)[0])
    for options in re.findall(r"`(\{\w+: [^`]*\})`", (REPOSITORY_ROOT / "docs/migrating.md").read_text()):
        yield "wait_resources", yaml.safe_load(options)


@pytest.mark.parametrize(("module", "options"), list(list_examples()))
def test_example_options_are_valid(module, options):
    # Each Jinja expression is replaced with "1", which is valid as a name, a count and a string.
    options = {
        key: re.sub(r"\{\{.*?\}\}", "1", value) if isinstance(value, str) else value for key, value in options.items()
    }
    if module == "role":
        assert ArgumentSpecValidator(ROLE["options"]).validate(options).error_messages == []
        return
    if options.keys() & {"src", "definition"}:
        options.pop("remote_src", None)
        options["definition"] = [{**CRD, "content": "{}"}]
    assert parse_task(module, **options).targets if module == "wait_network" else parse_checks(module, **options)


def test_filter_and_test_plugin_examples_print_expected_messages(ansible):
    [results] = ansible.start_play(yaml.safe_load(readiness.EXAMPLES + ready.EXAMPLES)).get_host_results()
    assert [result["msg"] for result in results] == ["1 of 3 updated replicas available", ["data"]]


@pytest.mark.parametrize("module", SPECS)
def test_documented_options_match_argument_spec(module):
    page = yaml.safe_load(MODULES[module].DOCUMENTATION)
    documented = page.get("options", {})
    for fragment in page["extends_documentation_fragment"]:
        part = fragment.removeprefix("kubeready.core.wait").lstrip(".").upper() or "DOCUMENTATION"
        documented.update(yaml.safe_load(getattr(ModuleDocFragment, part))["options"])

    def get_option_attributes(options):
        return {
            name: [option.get(key) for key in ("type", "default", "choices", "aliases")]
            for name, option in options.items()
        }

    assert get_option_attributes(documented) == get_option_attributes(SPECS[module])


def test_readiness_page_lists_every_kind_with_a_rule():
    first_cells = " ".join(
        re.findall(r"^\| ([^|]+) \|", (REPOSITORY_ROOT / "docs/readiness.md").read_text(), re.MULTILINE)
    )
    assert {kind for _group, kind in BUILT_IN_RULES} <= set(re.findall(r"\w+", first_cells))


def read_prose(path):
    """Return a Markdown file without its fenced code blocks, in which `#` starts a comment and not a heading."""
    return re.sub(r"^```.*?^```", "", path.read_text(), flags=re.DOTALL | re.MULTILINE)


def list_anchors(path):
    """Return the anchor that GitHub generates for each heading of a Markdown file."""
    headings = re.findall(r"^#+ (.+)", read_prose(path), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def find_broken_links(path):
    """Return the relative links in a Markdown file whose target file or anchor does not exist."""
    broken_links = []
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", read_prose(path)):
        file_name, _, anchor = link.partition("#")
        target = path.parent / file_name if file_name else path
        if not target.exists() or (anchor and anchor not in list_anchors(target)):
            broken_links.append(link)
    return broken_links


@pytest.mark.parametrize("page", [*PAGES, "CHANGELOG.md", "CONTRIBUTING.md", "roles/post_bootstrap/README.md"])
def test_page_has_no_broken_link_or_anchor(page):
    assert find_broken_links(REPOSITORY_ROOT / page) == []


def test_link_check_with_missing_file_or_anchor_reports_link(tmp_path):
    valid_links = ["#first-page", "other.md", "other.md#http-log-and-dry-run_checks"]
    broken_links = ["#missing", "missing.md", "other.md#first-page", "other.md#comment"]
    (tmp_path / "other.md").write_text("## HTTP, `log` and dry-run_checks\n\n```sh\n# comment\n```\n")
    page = tmp_path / "page.md"
    page.write_text("# First page\n\n" + " ".join(f"[text]({link})" for link in valid_links + broken_links))
    assert find_broken_links(page) == broken_links
