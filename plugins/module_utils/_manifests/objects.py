"""Reduces manifests to the fields that a wait needs, so that no other content reaches a log or a target."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from .._common.pod_template import get_container_images
from .._common.unstructured import (
    KubeObject,
    get_annotation,
    get_dict,
    get_field,
    get_group_and_kind,
    get_string,
    is_list_object,
    parse_int,
)
from .documents import (
    MAX_NESTING_DEPTH,
    NO_BREAK_SPACE_HINT,
    TEMPLATE_KEY,
    UNRENDERED_TEMPLATE_MESSAGE,
    DocumentSyntaxError,
    format_syntax_hint,
    get_typed_field,
    parse_documents,
)

# The keys apiVersion, kind and name, and optionally namespace, generated, ttl, idle, hook, install_only, images and
# content. With `generated`, the name is the prefix in metadata.generateName.
Manifest = dict[str, Any]

MAX_MANIFEST_BYTES = 64 << 20
_MAX_OBJECT_BYTES = 3 << 20
NAMESPACE_PATTERN = re.compile(r"[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?")
_VALID_FIELD_PATTERNS = {
    "apiVersion": re.compile(r"([a-z0-9.-]+/)?v?[a-z0-9-]+"),
    "kind": re.compile(r"[A-Za-z][A-Za-z0-9-]*"),
    "metadata.name": re.compile(r"(?!\.\.?$)(?!ENC\[)(?!.*\{\{)(?!.*\$\{)[^/%\x00-\x1f]{1,253}"),
    "metadata.namespace": NAMESPACE_PATTERN,
}
_VARIABLE = re.compile(r"\{\{|\$")
_INSTALL_HOOK = re.compile(r"(pre|post)-(install|upgrade)|crd-install")
_KUSTOMIZE_KEYS = {"resources", "bases", "components", "patches", "helmCharts", "configMapGenerator", "secretGenerator"}
# The keys that `helm template` prints before a chart from an OCI registry.
_HELM_PULL_OUTPUT_KEYS = {"Pulled", "Digest"}
# The last is that of a CloudNativePG Pooler.
_IDLE_FIELDS = ("spec.suspend", "spec.paused", "spec.pgbouncer.paused")
_SERVER_SET_FIELDS = ("managedFields", "resourceVersion", "uid", "creationTimestamp")
_ENCRYPTED_MESSAGE = "the manifest is encrypted by sops; pass the output of `sops decrypt` as definition"


class ManifestError(Exception):
    """An invalid manifest. The message gives the location, and never quotes the manifest."""


def _get_validated_field(obj: KubeObject, path: str, location: str) -> str:
    value = get_field(obj, path)
    if value in (None, ""):
        is_generated = path == "metadata.name" and get_field(obj, "metadata.generateName")
        suggestion = "; for generateName, pass the registered result of kubernetes.core.k8s as definition"
        raise ManifestError(f"{location}: not a Kubernetes object: missing {path}{suggestion if is_generated else ''}")
    if type(value) not in (str, int) or not _VALID_FIELD_PATTERNS[path].fullmatch(str(value)):
        message = f"{path} is not valid; if this is a template, render it and pass it as definition"
        raise ManifestError(f"{location}: {_ENCRYPTED_MESSAGE if get_field(obj, 'sops.mac') else message}")
    return str(value)


def _serialize_content(obj: KubeObject, location: str) -> str:
    metadata = {key: value for key, value in get_dict(obj, "metadata").items() if key not in _SERVER_SET_FIELDS}
    content = json.dumps({**obj, "metadata": metadata})
    if get_field(obj, "sops.mac") or f'"{TEMPLATE_KEY}": ' in content:
        raise ManifestError(f"{location}: {_ENCRYPTED_MESSAGE if 'sops' in obj else UNRENDERED_TEMPLATE_MESSAGE}")
    if len(content) > _MAX_OBJECT_BYTES:
        raise ManifestError(
            f"{location}: the object exceeds the API server's request limit of {_MAX_OBJECT_BYTES >> 20} MiB"
        )
    return content


def _is_kustomization(obj: KubeObject) -> bool:
    if obj.get("apiVersion"):
        return get_group_and_kind(obj)[0] == "kustomize.config.k8s.io"
    return obj.get("kind") == "Kustomization" or ("kind" not in obj and not _KUSTOMIZE_KEYS.isdisjoint(obj))


def _build_manifest(obj: KubeObject, location: str, *, keeps_content: bool, allows_generated: bool) -> Manifest:
    if TEMPLATE_KEY in obj:
        raise ManifestError(f"{location}: {UNRENDERED_TEMPLATE_MESSAGE}")
    # A line that is indented with non-breaking spaces is valid YAML, but silently becomes a different key.
    if any(str(key).startswith("\xa0") for key in (*obj, *get_dict(obj, "metadata"))):
        raise ManifestError(f"{location}: invalid indentation ({NO_BREAK_SPACE_HINT})")
    if _is_kustomization(obj):
        raise ManifestError(
            f"{location}: a kustomization is not a manifest; pass the output of `kubectl kustomize` instead"
        )
    name_prefix = get_string(obj, "metadata.generateName")
    if allows_generated and name_prefix and not get_field(obj, "metadata.name"):
        named = {**obj, "metadata": {**obj["metadata"], "name": name_prefix}}
        return {**_build_manifest(named, location, keeps_content=False, allows_generated=False), "generated": True}
    manifest: Manifest = {
        "apiVersion": _get_validated_field(obj, "apiVersion", location),
        "kind": _get_validated_field(obj, "kind", location),
        "name": _get_validated_field(obj, "metadata.name", location),
    }
    if get_field(obj, "metadata.namespace") not in (None, ""):
        manifest["namespace"] = _get_validated_field(obj, "metadata.namespace", location)
    if get_group_and_kind(obj) == ("batch", "Job") and get_field(obj, "spec.ttlSecondsAfterFinished") is not None:
        manifest["ttl"] = parse_int(get_typed_field(obj, "spec.ttlSecondsAfterFinished")) or 0
    if any(get_typed_field(obj, path) is True for path in _IDLE_FIELDS):
        manifest["idle"] = True
    if hook := get_annotation(obj, "helm.sh/hook"):
        manifest["hook"] = True
        if "upgrade" not in hook:
            manifest["install_only"] = True
    if images := {name: image for name, image in get_container_images(obj).items() if not _VARIABLE.search(image)}:
        manifest["images"] = images
    return {**manifest, "content": _serialize_content(obj, location)} if keeps_content else manifest


def _is_skipped_hook(obj: KubeObject) -> bool:
    hook = get_annotation(obj, "helm.sh/hook")
    return bool(hook) and not (_INSTALL_HOOK.search(hook) and get_field(obj, "metadata.name"))


def iter_manifests(
    document: Any, location: str, keeps_content: bool = False, *, allows_generated: bool = False, depth: int = 0
) -> Iterator[Manifest]:
    """`allows_generated` accepts an object that has metadata.generateName instead of metadata.name."""
    iter_items = partial(
        iter_manifests, keeps_content=keeps_content, allows_generated=allows_generated, depth=depth + 1
    )
    if document is None or (isinstance(document, dict) and document.keys() <= _HELM_PULL_OUTPUT_KEYS):
        return
    if depth > MAX_NESTING_DEPTH or not isinstance(document, (dict, list)):
        text = document if isinstance(document, str) else ""
        message = f"not a Kubernetes object, nor a list of them{format_syntax_hint(text.encode(errors='replace'))}"
        raise ManifestError(f"{location}: {UNRENDERED_TEMPLATE_MESSAGE if '{{' in text or '{%' in text else message}")
    if isinstance(document, list):
        for item_number, item in enumerate(document, 1):
            yield from iter_items(item, f"{location}, item {item_number}")
    elif is_list_object(document):
        kind, items = document["kind"], document["items"]
        if kind != "List" and isinstance(items, list):
            type_meta = {"apiVersion": document.get("apiVersion"), "kind": kind.removesuffix("List")}
            items = [{**type_meta, **item} if isinstance(item, dict) else item for item in items]
        yield from iter_items(items, location)
    elif not _is_skipped_hook(document):
        yield _build_manifest(document, location, keeps_content=keeps_content, allows_generated=allows_generated)


def parse_manifests(
    content: bytes,
    origin: str,
    check_time: Callable[[], None],
    keeps_content: bool = False,
    *,
    allows_generated: bool = False,
) -> list[Manifest]:
    try:
        parsed = parse_documents(content, check_time, is_typed=keeps_content)
        return [
            manifest
            for line, document in parsed
            for manifest in iter_manifests(
                document, f"{origin}, line {line}", keeps_content=keeps_content, allows_generated=allows_generated
            )
        ]
    except DocumentSyntaxError as error:
        raise ManifestError(f"{origin}, line {error.line}: {error}") from None
