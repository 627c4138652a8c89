import json
from pathlib import Path

import pytest
from ansible_collections.kubeready.core.plugins.module_utils._manifests.objects import MAX_MANIFEST_BYTES, ManifestError
from ansible_collections.kubeready.core.plugins.module_utils._options.manifest_loader import ManifestLoader
from ansible_collections.kubeready.core.plugins.module_utils._options.values import OptionError

TEXT = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: settings\n  namespace: shop\ndata:\n  a: b\n"
OBJECT = {
    "apiVersion": "v1",
    "kind": "ConfigMap",
    "metadata": {"name": "settings", "namespace": "shop"},
    "data": {"a": "😀"},
}
IDENTITY = {"apiVersion": "v1", "kind": "ConfigMap", "name": "settings", "namespace": "shop"}
ALIAS_EXPANSION = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{', '.join([f'*a{n}'] * 9)}]\n" for n in range(12))


def load_content(content, directory):
    path = directory / "app.yaml"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return load_path(path)


def load_path(path, recursive=None):
    loader = ManifestLoader(lambda name: Path(name).read_bytes())
    loader.add_path(path, recursive)
    return loader.objects


def load_definition(value):
    loader = ManifestLoader(None)
    loader.add_definition(value)
    return loader.objects


@pytest.mark.parametrize(
    "content",
    [
        TEXT.replace("\n", "\r\n"),
        TEXT.encode("utf-8-sig"),
        TEXT.encode("utf-16"),
        f"Pulled: example.com/charts/shop:1.0.0\nDigest: sha256:abc\n---\n{TEXT}",
        f"{TEXT}  key: ENC[AES256_GCM,data:abc]\nsops: {{mac: abc}}\n",
        f"# comment\n---\n---\nnull\n---\n{TEXT}---\n{{}}\n...\n",
        f"{TEXT}  sign: =\n  date: 2024-13-45\n  tagged: !vault abc\n",
        "apiVersion: v1\nkind: ConfigMap\nx: &x {namespace: shop, name: x}\nmetadata: {<<: *x, name: settings}",
        json.dumps(OBJECT, indent="\t"),
        json.dumps([OBJECT]).encode("utf-8-sig"),
        json.dumps({"apiVersion": "v1", "kind": "List", "items": [OBJECT]}),
        json.dumps({"apiVersion": "v1", "kind": "ConfigMapList", "items": [{"metadata": OBJECT["metadata"]}]}),
    ],
)
def test_file_any_encoding_or_layout_is_parsed(content, tmp_path):
    assert load_content(content, tmp_path) == [IDENTITY]


@pytest.mark.parametrize("name", ["no", "010", "1.30"])
def test_name_resembling_number_or_boolean_stays_string(name, tmp_path):
    assert load_content(TEXT.replace("settings", name), tmp_path)[0]["name"] == name


def test_named_kind_ending_in_list_is_one_object():
    assert load_definition({**OBJECT, "kind": "AllowList", "items": ["a"]}) == [{**IDENTITY, "kind": "AllowList"}]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (f"{TEXT}---\nkind: Pod\nmetadata: {{name: a}}\n", "line 9: not a Kubernetes object: missing apiVersion"),
        (TEXT + TEXT, "line 1: an object has two kinds; is a --- line missing?"),
        (TEXT.replace("  a: b", "\ta: b"), "line 7: not valid YAML"),
        (f"```yaml\n{TEXT}```\n", "a Markdown fence"),
        (TEXT.replace("  namespace", "\xa0\xa0namespace"), "a non-breaking space"),
        (TEXT.replace("  ", "\xa0\xa0"), "a non-breaking space"),
        (TEXT.replace("name: ", "name:\xa0"), "a non-breaking space"),
        ('{\n  // the app\n  "kind": "Pod"\n}', "a comment? JSON has none"),
        ('// the app\n{"kind":"Pod"}', "a comment? JSON has none"),
        ("apiVersion:\xa0v1\nkind:\xa0Pod\n", "a non-breaking space"),
        (TEXT.replace("name:", "generateName:"), "pass the registered result"),
        (TEXT.replace("settings", '"{{ name }}"'), "if this is a template"),
        (TEXT.replace("shop", "{{ space }}"), "if this is a template"),
        ("apiVersion: kustomize.config.k8s.io/v1beta1\nkind: Kustomization\n", "kubectl kustomize"),
        ("resources: [app.yaml]\n", "a kustomization is not a manifest"),
        (f'{TEXT}---\n{{{{ include "app" . }}}}\n', "line 9: the manifest has unrendered {{ }}"),
        (f"{{% if enabled %}}\n{TEXT}{{% endif %}}\n", "line 1: the manifest has unrendered {{ }} or {% %}"),
        (f"{{{{- if .Values.on }}}}\n{TEXT}{{{{- end }}}}\n", "the manifest has unrendered"),
        ("apiVersion: ENC[AES256_GCM,data:abc]\nsops: {mac: abc}\n", "the manifest is encrypted by sops"),
        ("just text", "line 1: not a Kubernetes object"),
        (TEXT.encode() + b"  b: caf\xe9\n", "line 8: not UTF-8"),
        (TEXT + ALIAS_EXPANSION, "aliases expand to more than 1,000,000"),
        ("a: &a [*a]", "is recursive"),
        ("[" * 100_000, "nest"),
    ],
    ids=lambda value: value[:20],
)
def test_file_malformed_reports_line_and_cause(content, message, tmp_path):
    with pytest.raises(ManifestError) as raised:
        load_content(content, tmp_path)
    assert f"{tmp_path}/app.yaml, line " in str(raised.value)
    assert message in str(raised.value)


def test_file_too_large_is_rejected_before_reading(tmp_path):
    with (tmp_path / "big.yaml").open("wb") as file:
        file.truncate(MAX_MANIFEST_BYTES + 1)
    with pytest.raises(OptionError, match="limit of 64 MiB"):
        ManifestLoader(None).add_path(tmp_path)


def test_directory_subdirectories_need_recursive(tmp_path):
    (tmp_path / "nested.yaml").mkdir()
    for name in ("a.YAML", "b.yml", "c.Json", "d.txt", "._a.yaml", "nested.yaml/e.yaml"):
        (tmp_path / name).write_text(TEXT.replace("settings", name[0]))
    assert [identity["name"] for identity in load_path(tmp_path, recursive=False)] == ["a", "b", "c"]
    (tmp_path / "nested.yaml/loop").symlink_to(tmp_path)
    assert [identity["name"] for identity in load_path(tmp_path, recursive=True)] == ["a", "b", "c", "n"]
    with pytest.raises(OptionError, match=r"in a subdirectory, such as nested\.yaml/e\.yaml; set recursive: true"):
        load_path(tmp_path)


def test_json_stream_yields_every_object(tmp_path):
    assert load_content(json.dumps(OBJECT) + json.dumps(OBJECT, indent=2) + "\n", tmp_path) == [IDENTITY] * 2


@pytest.mark.parametrize(
    ("hook", "kept"), [("pre-install", 1), ("test,post-upgrade", 1), ("test", 0), ("pre-delete", 0)]
)
def test_helm_hook_only_install_or_upgrade_is_kept(hook, kept):
    metadata = {**OBJECT["metadata"], "annotations": {"helm.sh/hook": hook}}
    flags = {"hook": True, **({"install_only": True} if hook == "pre-install" else {})}
    assert load_definition({**OBJECT, "metadata": metadata}) == [{**IDENTITY, **flags}] * kept


def test_content_for_dry_run_has_kubernetes_scalar_types():
    loader = ManifestLoader(None, keeps_content=True)
    loader.add_definition(f"{TEXT}  80: [1, 0644, '2', 1.5, yes, 12:30, 2024-01-01, !!str 3, ~, 0x_]\n")
    data = json.loads(loader.objects[0]["content"])["data"]
    assert data["80"] == [1, 420, "2", 1.5, True, "12:30", "2024-01-01", "3", None, "0x_"]


@pytest.mark.parametrize(
    "value",
    [
        TEXT,
        [TEXT],
        OBJECT,
        {"changed": True, "result": OBJECT},
        {"changed": True, "result": {"results": [{"changed": False, "result": OBJECT}]}},
        {"skipped": False, "results": [{"skipped": True, "changed": False}, {"result": OBJECT, "item": "x"}]},
        {"changed": False, "resources": [OBJECT]},
    ],
)
def test_definition_any_form_is_parsed(value):
    assert load_definition(value) == [IDENTITY]


def test_definition_failed_task_result_is_rejected():
    with pytest.raises(OptionError, match="a task that failed"):
        load_definition({"results": [{"result": OBJECT}, {"failed": True, "changed": False}]})
