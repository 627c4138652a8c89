"""`remote_src: true` gives the targets and the errors of a `src` on the controller."""

import json

import pytest
import yaml
from ansible_collections.kubeready.core.plugins.module_utils._execution import remote_manifests
from ansible_collections.kubeready.core.plugins.module_utils._execution.request import WaitRequest
from ansible_collections.kubeready.core.plugins.module_utils._execution.runner import run_wait
from ansible_collections.kubeready.core.plugins.module_utils._manifests.documents import (
    DocumentSyntaxError,
    parse_documents,
)
from ansible_collections.kubeready.core.plugins.module_utils._manifests.objects import MAX_MANIFEST_BYTES
from ansible_collections.kubeready.core.plugins.module_utils._options.errors import OptionError

from tests.cluster.objects import build_deployment

from .support import parse_task

TEXT = json.dumps(build_deployment("web", "shop"))


def resolve_task(src, **options):
    parsed = parse_task(src=str(src), remote_src=True, **options)
    return remote_manifests.resolve_remote_manifests(parsed, remaining_seconds=60)


def test_remote_path_with_variables_is_expanded_and_combined_with_other_sources(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("APP", "a,b")
    (tmp_path / "a,b.json").write_text(TEXT)
    definition = [{"apiVersion": "v1", "kind": "Secret", "name": "tls"}]
    options = resolve_task("~/$APP.json", definition=definition, resources=["cm/settings"])
    assert [target.count_constraint.names for target in options.targets] == [{"settings"}, {"web"}, {"tls"}]


@pytest.mark.parametrize(
    ("files", "options", "expected"),
    [
        ({}, {}, "no such file or directory on the target"),
        ({"src": "a: b: c"}, {}, "src, line 1: not valid YAML"),
        ({"src": "$ANSIBLE_VAULT;1.1;AES256\n3031"}, {}, "only the controller can decrypt"),
        ({"src/a.txt": ""}, {}, "src: the manifests contain no objects to wait for"),
        ({"src/a/b.json": TEXT}, {}, "set recursive: true"),
        ({"src": TEXT}, {"kinds": "Job"}, "the manifests contain no Job"),
        ({"src": TEXT}, {"ignore": "deploy/*/*"}, "leaves nothing to wait for"),
        ({"src": TEXT}, {"kind": "Pod"}, "definition and kind are mutually exclusive"),
    ],
)
def test_invalid_remote_src_is_rejected(tmp_path, files, options, expected):
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    with pytest.raises(OptionError, match=expected):
        resolve_task(tmp_path / "src", **options)


def test_remote_src_above_the_size_limit_is_rejected(tmp_path):
    with (tmp_path / "large.yaml").open("wb") as stream:
        stream.truncate(MAX_MANIFEST_BYTES + 1)
    with pytest.raises(OptionError, match="larger than the limit of 64 MiB"):
        resolve_task(tmp_path)


def test_remote_src_without_src_is_rejected():
    with pytest.raises(OptionError, match="remote_src applies only to src"):
        parse_task(kind="Pod", remote_src=True)


def test_remote_src_past_the_deadline_follows_on_timeout(tmp_path, monkeypatch):
    monkeypatch.setattr(remote_manifests, "compute_read_deadline", lambda _remaining_seconds: 0)
    result = run_wait(WaitRequest(parse_task(src=str(tmp_path), remote_src=True, timeout=5, on_timeout="warn")))
    assert result["warnings"] == ["Not ready after 5s: the manifests were still being read."]
    assert (result["ready"], result.get("failed")) == (False, None)


@pytest.mark.parametrize("field", ["suspend", "paused"])
@pytest.mark.parametrize(("value", "expected_names"), [("true", {"a"}), ("Yes", {"a"}), ("false", set())])
def test_yaml_boolean_marks_a_manifest_as_idle(tmp_path, field, value, expected_names):
    (tmp_path / "a.yaml").write_text(
        f"apiVersion: batch/v1\nkind: Job\nmetadata: {{name: a}}\nspec: {{{field}: {value}}}"
    )
    [target] = resolve_task(tmp_path).targets
    assert target.idle_names == expected_names


@pytest.mark.parametrize(
    "text",
    [
        "a:\tb\t# comment\nc: d\t\n",
        "a: b\tc\nd: 'e\tf'\t\n---\t\ng: h\n",
        "a: |\t\n  b\tc\n  \td\n",
        '{\n\t"a": [\n\t\t"b",\n\t],\n}',
    ],
)
def test_tab_between_tokens_without_libyaml_parses_as_with_it(monkeypatch, text):
    expected = list(yaml.load_all(text, yaml.CSafeLoader))
    monkeypatch.delattr(yaml, "CSafeLoader")
    assert [document for _line, document in parse_documents(text.encode(), lambda: None)] == expected


def test_tab_indentation_without_libyaml_is_rejected(monkeypatch):
    monkeypatch.delattr(yaml, "CSafeLoader")
    with pytest.raises(DocumentSyntaxError, match="YAML is indented with spaces"):
        list(parse_documents(b"a:\n\tb: c\n", lambda: None))
