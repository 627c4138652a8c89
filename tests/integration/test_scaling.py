"""The cost of a wait does not grow with unrelated objects. The benchmarks have the measurements."""

import base64

from tests.cluster import objects
from tests.cluster.objects import MINIMAL_KINDS, build_object
from tests.support.ansible import build_task
from tests.support.modes import ALL_MODES

from .common import count_distinct_queries


def test_diagnosis_and_stuck_timeout_in_large_namespace_find_the_pods(modes, api, namespace):
    api.create_objects(
        build_object("v1", "Pod", f"unrelated-{index}", namespace, spec=objects.build_pod_spec())
        for index in range(2100)
    )
    for name in ("w", "x", "y", "z"):
        owner = api.create_object(objects.build_deployment(name, namespace, ready=False))
        api.create_object(
            objects.build_owned_pod(
                owner, f"{name}-1", [objects.IMAGE_PULL_BACKOFF_CONTAINER], ready=False, nodeName="a"
            )
        )
    for result in modes.run_tasks(build_task("wait_resources", kind="deploy", stuck_timeout=1)):
        assert "stuck for 1s" in result["msg"]
        assert [row["pods"][0]["reason"] for row in result["pending"]] == ["ImagePullBackOff"] * 4


def test_page_size_for_large_objects_is_limited_by_bytes(modes, api, proxy, namespace, group):
    megabyte = base64.b64encode(bytes(750_000)).decode()
    api.create_object(objects.build_crd("Report", group, status=False))
    api.create_objects(
        build_object("v1", "Secret", f"s{index}", namespace, data={"a": megabyte}) for index in range(30)
    )
    api.create_objects(
        build_object(f"{group}/v1", "Report", f"r{index}", namespace, spec={"a": megabyte}) for index in range(12)
    )
    [(named, listed)] = modes.run_tasks(
        build_task("wait_resources", kind="secret", names=["s8", "s9"]),
        build_task("wait_resources", kind=f"reports.{group}", count=12),
        modes=["kubectl_transport"],
    )
    assert (named["summary"]["ready"], listed["summary"]["ready"]) == (2, 12)
    unfiltered_queries = [
        request.query
        for request in proxy.requests
        if request.path.endswith("secrets") and "fieldSelector" not in request.query
    ]
    assert {query["limit"] for query in unfiltered_queries} == {"8"}
    assert int([request for request in proxy.requests if "continue" in request.query][-1].query["limit"]) <= 8
    api.delete_collection("v1", "Secret", namespace)


def test_kubectl_transport_with_more_watches_than_slots_sees_the_pending_object(modes, api, proxy, namespace):
    """The limits on concurrent watches and requests are tested with a fake clock, in tests/unit."""
    namespace_names = [
        api.create_object(objects.build_namespace(f"{namespace}-{index}"))["metadata"]["name"] for index in range(3)
    ]
    missing_object, *manifests = [
        objects.build_minimal_object(kind, "one", namespace_name)
        for kind in MINIMAL_KINDS
        for namespace_name in namespace_names
    ]
    api.create_objects(manifests)
    run = modes.start(
        build_task("wait_resources", definition=[missing_object, *manifests], timeout=120), modes=["kubectl_transport"]
    )
    path = api.get_object_path(missing_object).removesuffix("/one")
    modes.wait_until(
        lambda mode: any(request.is_watch and request.path == path for request in proxy.get_requests(mode)),
        f"a watch on {path}",
    )
    api.create_object(missing_object)
    assert run.get_host_results()[0]["summary"]["ready"] == 30


def test_watch_limiter_gives_priority_to_the_pending_resource(modes, api, proxy, namespace):
    missing_object, *manifests = [objects.build_minimal_object(kind, "one", namespace) for kind in MINIMAL_KINDS]
    api.create_objects(manifests)
    run = modes.start(
        build_task("wait_resources", definition=[missing_object, *manifests], timeout=120), modes=["kubectl_transport"]
    )

    def get_long_watch_paths(mode):
        """A watch that shares its slot in the WatchLimiter has a timeoutSeconds of 3 or less."""
        watches = [request for request in proxy.get_requests(mode) if request.is_watch]
        later_watches = watches[2 * len(MINIMAL_KINDS) :]
        return {request.path for request in later_watches if int(request.query["timeoutSeconds"]) > 3}

    modes.wait_until(get_long_watch_paths, "a watch that keeps its slot", timeout=100)
    [path] = get_long_watch_paths("kubectl_transport")
    assert path.endswith(f"/{missing_object['kind'].lower()}s")
    api.create_object(missing_object)
    assert run.get_host_results()[0]["summary"]["ready"] == len(MINIMAL_KINDS)


def test_pvcs_with_missing_storage_class_share_one_watch(modes, api, proxy, namespace):
    pvcs = [objects.build_pvc(f"data-{index}", namespace, namespace) for index in range(200)]
    api.create_objects(pvcs)
    run = modes.start(build_task("wait_resources", definition=pvcs), modes=ALL_MODES)
    modes.wait_for_watches(count=2)
    api.create_object(
        build_object(
            "storage.k8s.io/v1",
            "StorageClass",
            namespace,
            provisioner="a.b/c",
            volumeBindingMode="WaitForFirstConsumer",
        )
    )
    assert [result["summary"]["ready"] for result in run.get_host_results()] == [200] * 3
    assert all(count_distinct_queries(proxy.get_requests(mode)) < 10 for mode in ALL_MODES)
