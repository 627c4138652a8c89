"""Checks that a workload specifies the expected container images."""

from __future__ import annotations

from collections.abc import Mapping

from ..._common.pod_template import get_container_images
from ..._common.unstructured import KubeObject, get_string
from ..model.status import ResourceStatus, make_pending, make_ready_with_note
from .pods import get_main_container


def parse_image_tag(image: str) -> str:
    name, _at, digest = image.partition("@")
    tag = name.rpartition("/")[2].partition(":")[2]
    return tag or ("" if digest else "latest")


def check_image_tag(expected_tag: str, obj: KubeObject) -> ResourceStatus | None:
    image = get_string(get_main_container(obj), "image")
    if image and parse_image_tag(image) == expected_tag:
        return None
    return make_pending("OtherImageTag", f'image "{image}" does not have the tag {expected_tag}')


def _split_repository(image: str) -> list[str]:
    """Return the registry and the path components of `image`, without its tag and digest."""
    *prefix, name = image.partition("@")[0].split("/")
    return [*prefix, name.partition(":")[0]]


def _is_same_repository(expected: str, actual: str) -> bool:
    """A mirror may change the registry and the path's prefix, or flatten the path: acme/app to mirror-acme-app."""
    expected_path, actual_name = _split_repository(expected), _split_repository(actual)[-1]
    is_flattened = len(expected_path) > 1 and f"-{actual_name}".endswith("-" + "-".join(expected_path[-2:]))
    return actual_name == expected_path[-1] or is_flattened


def _is_tag_replaced_by_digest(expected: str, actual: str) -> bool:
    return "@" not in expected and not parse_image_tag(actual)


def _is_different_image(expected: str, actual: str) -> bool:
    """An admission webhook may redirect an image to a mirror, and append a digest to its tag or replace the tag."""
    if digest := expected.partition("@")[2]:
        return actual.partition("@")[2] != digest
    has_other_tag = parse_image_tag(actual) not in ("", parse_image_tag(expected))
    return has_other_tag or not _is_same_repository(expected, actual)


def _describe_image_mismatch(expected_images: Mapping[str, str], obj: KubeObject) -> str:
    actual_images = get_container_images(obj)
    for name, image in expected_images.items():
        if name not in actual_images or _is_different_image(image, actual_images[name]):
            mismatch = f'has the image "{actual_images[name]}"' if name in actual_images else "does not exist"
            return f'container "{name}" {mismatch}; the manifest has "{image}"'
    return ""


def add_uncompared_image_note(
    status: ResourceStatus, expected_images: Mapping[str, str], obj: KubeObject
) -> ResourceStatus:
    """Add a note to the ready `status` if `obj` passes although it may not run `expected_images`.

    That applies to an install hook, and to a digest that has replaced a tag: only the registry knows if they match.
    """
    if mismatch := _describe_image_mismatch(expected_images, obj):
        note = f"{mismatch}, but an upgrade does not run an install hook again"
        return make_ready_with_note(status.reason, f"{status.message}; {note}")
    for name, actual in get_container_images(obj).items():
        if name in expected_images and _is_tag_replaced_by_digest(expected_images[name], actual):
            note = f'container "{name}" has a digest, which cannot be compared with "{expected_images[name]}"'
            return make_ready_with_note(status.reason, f"{status.message}; {note}")
    return status


def check_container_images(expected_images: Mapping[str, str], obj: KubeObject) -> ResourceStatus | None:
    mismatch = _describe_image_mismatch(expected_images, obj)
    hint = "if a controller or webhook sets the image, use match_images: false"
    return make_pending("OtherImage", f"{mismatch} ({hint})") if mismatch else None
