"""Access to the pod template of any workload."""

from __future__ import annotations

from .unstructured import KubeObject, get_dict, get_dicts, get_string

_TEMPLATE_PATHS = ("spec.jobTemplate.spec.template", "spec.template")


def get_pod_template(obj: KubeObject) -> KubeObject:
    """Return the pod template of a workload, or `obj` itself if it is a pod."""
    return next(filter(None, (get_dict(obj, path) for path in _TEMPLATE_PATHS)), obj)


def get_container_images(obj: KubeObject) -> dict[str, str]:
    """Return the image of each container by name. A blank image is omitted: a controller or webhook will set it."""
    template = get_pod_template(obj)
    containers = get_dicts(template, "spec.initContainers") + get_dicts(template, "spec.containers")
    images = {get_string(container, "name"): get_string(container, "image") for container in containers}
    return {name: image for name, image in images.items() if image.strip()}
