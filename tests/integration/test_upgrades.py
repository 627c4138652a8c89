"""The checks for a rolling upgrade: drains, versions and individual API servers."""

import signal

from tests.cluster import faults, objects
from tests.support.ansible import build_single_pass_task, build_task
from tests.support.modes import ALL_MODES


def test_node_drainable_and_drained_wait_for_pdb_and_pods(modes, api, namespace):
    node = api.create_object(objects.build_node(namespace))
    web = api.create_object(objects.build_pod("web", namespace, labels={"app": "web"}, nodeName=namespace))
    api.create_objects(
        [
            objects.build_pod(
                "agent", namespace, metadata=objects.build_owner_metadata("DaemonSet", "agent"), nodeName=namespace
            ),
            objects.build_pod(
                "static", namespace, metadata={"annotations": {"kubernetes.io/config.mirror": "a"}}, nodeName=namespace
            ),
            objects.build_pod("done", namespace, phase="Succeeded", nodeName=namespace),
            objects.build_pod("elsewhere", namespace, labels={"app": "db"}, nodeName="other"),
            objects.build_pdb("db", namespace, {"app": "db"}, disruptions_allowed=0),
        ]
    )
    pdb = api.create_object(objects.build_pdb("web", namespace, {"app": "web"}, disruptions_allowed=0))
    drained = {"kind": "Node", "name": namespace, "state": "drained"}
    modes.start(
        build_single_pass_task("wait_nodes", drainable=True),
        build_single_pass_task("wait_nodes", state="drained"),
        build_task("wait_nodes", drainable=True),
        build_task("wait_nodes", schedulable=False),
        build_single_pass_task(resources=[drained]),
        build_task("wait_resources", resources=[drained, "pod/agent"]),
        modes=ALL_MODES,
    )
    modes.wait_for_tasks(2)
    modes.assert_still_waiting(finished_tasks=2)
    api.set_status(pdb, {"disruptionsAllowed": 1})
    api.patch_object(node, {"spec": {"unschedulable": True}})
    modes.wait_for_tasks(5)
    api.delete_object(web)
    for blocked, uncordoned, drainable, _cordoned, not_drained, drained_result in modes.run.get_host_results():
        assert blocked["msg"].endswith(
            f"PodDisruptionBudget {namespace}/web allows no disruption (1 pod healthy, 1 required), and covers web"
        )
        assert uncordoned["msg"].endswith("not cordoned")
        assert not_drained["msg"].endswith(f"1 pod still on the node: {namespace}/web")
        assert (drainable["ready"], drained_result["ready"]) == (True, True)


def test_drain_checks_without_pod_permission_report_forbidden(modes, api, user):
    api.create_object(objects.build_node("a", spec={"unschedulable": True}))
    api.grant_permissions(user, None, ["list", "watch"], "nodes")
    for results in modes.run_tasks(
        build_single_pass_task("wait_nodes", state="drained"), build_single_pass_task("wait_nodes", drainable=True)
    ):
        assert [result["pending"][0]["reason"] for result in results] == ["Forbidden"] * 2


def test_min_version_with_percentage_count_compares_versions(modes, api):
    api.create_objects(
        objects.build_node(name, version=version)
        for name, version in zip("abc", ("v1.9.0", "v1.35.1", "v1.36.0"), strict=True)
    )
    for enough, too_few, old, server, newer in modes.run_tasks(
        build_single_pass_task("wait_nodes", min_version="1.35", min_count="66%"),
        build_single_pass_task("wait_nodes", min_version="1.35", min_count="67%"),
        build_single_pass_task("wait_nodes", min_version="1.35"),
        build_single_pass_task("wait_api", min_version="1.25"),
        build_single_pass_task("wait_api", version="2.0"),
        modes=ALL_MODES,
    ):
        assert (enough["ready"], server["ready"]) == (True, True)
        assert "2 of 3 ready, expected at least 3" in too_few["msg"]
        assert old["msg"].endswith("Node a: the kubelet is v1.9.0, not 1.35 or later")
        assert newer["msg"].endswith(f"the server version is {server['version']}, not 2.0")


def test_wait_api_hosts_with_one_server_down_counts_ready_servers(modes, control_plane):
    hosts = [control_plane.server, control_plane.second_server.removeprefix("https://")]
    modes.start(
        build_single_pass_task("wait_api", hosts=hosts),
        build_task("wait_api", hosts=hosts, min_count=1),
        build_task("wait_api", hosts=hosts, timeout=140),
        modes=ALL_MODES,
    )
    modes.wait_for_tasks(2)
    with control_plane.run_second_api_server() as second_server:
        for down, one, both in modes.run.get_host_results():
            assert [row["name"] for row in down["pending"]] == [control_plane.second_server]
            assert (one["summary"]["ready"], both["summary"]["ready"]) == (1, 2)
        second_server.send_signal(signal.SIGSTOP)
        for frozen, enough in modes.run_tasks(
            build_task("wait_api", hosts=hosts, timeout=4),
            build_task("wait_api", hosts=hosts, min_count="50%"),
            modes=ALL_MODES,
        ):
            assert control_plane.second_server in [row["name"] for row in frozen["pending"]]
            assert enough["ready"]
    assert not modes.proxy.requests


def test_wait_api_without_authentication_accepts_any_api_server_response(modes, control_plane, proxy):
    options = {"authenticate": False, "host": "{{ address }}", "ca_cert": control_plane.ca_file}
    responders = {
        True: [None, faults.build_rejection(401, "Unauthorized", "Unauthorized")],
        False: [faults.build_response(503, "no server"), faults.build_response(200, {})],
    }
    for is_ready, responder in ((key, responder) for key, group in responders.items() for responder in group):
        proxy.fault = lambda _request, responder=responder: responder
        results = modes.run_tasks(
            build_single_pass_task("wait_api", **options), modes=ALL_MODES, defaults={"kubeconfig": None}
        )
        assert [result["ready"] for result in results] == [is_ready] * 3
    proxy.clear_fault()
    assert all(
        result["ready"]
        for result in modes.run_tasks(build_single_pass_task("wait_api", authenticate=False), modes=ALL_MODES)
    )
    assert not [
        request for request in proxy.requests if control_plane.admin_token in request.headers.get("Authorization", "")
    ]


def test_tls_server_name_option_overrides_the_verified_name(modes, ansible, control_plane, proxy):
    proxy.set_certificate(
        *control_plane.certificate_authority.issue_server_certificate(
            names=["api.example.com"], addresses=[]
        ).write_files(ansible.directory / "other")
    )
    for unnamed, named in modes.run_tasks(
        build_single_pass_task("wait_api"),
        build_single_pass_task("wait_api", tls_server_name="api.example.com"),
        modes=ALL_MODES,
    ):
        assert (unnamed["ready"], named["ready"]) == (False, True)
