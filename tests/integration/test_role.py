"""The post_bootstrap role, on clusters that have the objects of each distribution."""

import json
import shutil

import pytest

from tests.cluster import binaries, objects
from tests.cluster.objects import CONTROL_PLANE_LABELS, build_condition, build_object, build_workload
from tests.cluster.processes import wait_until
from tests.cluster.sshd import run_ssh_target
from tests.support.ansible import LOCAL_HOST_VARS

pytestmark = pytest.mark.live

ROLE = "kubeready.core.post_bootstrap"
DNS_LABELS = {"k8s-app": "kube-dns"}
SHOW_REPORT_TASK = {"name": "show", "ansible.builtin.debug": {"msg": "{{ post_bootstrap_report }}"}}


@pytest.fixture(autouse=True)
def _clean_kube_system(api):
    yield
    for kind in ("Deployment", "ReplicaSet", "DaemonSet"):
        api.delete_collection("apps/v1", kind, "kube-system")
    api.delete_collection("batch/v1", "Job", "kube-system")
    api.delete_collection("v1", "Pod", "kube-system")
    api.delete_collection("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration")


def start_role(ansible, hosts=None, arguments=(), env=None, **variables):
    """The simulated kubelet runs no containers, so the network stage is always skipped."""
    variables = {"timeout": 90, **variables, "skip": ["network", *variables.get("skip", ())]}
    variables = {f"post_bootstrap_{name}": value for name, value in variables.items()}
    block = {"block": [{"ansible.builtin.import_role": {"name": ROLE}}], "always": [SHOW_REPORT_TASK]}
    return ansible.start_play([block], hosts, arguments, env, vars=variables)


def get_report(run, expected_code=0):
    return next(
        record["result"]["msg"]
        for record in run.wait_for_exit(expected_code).read_records()
        if record["task"] == "show"
    )


def get_stages(run, expected_code=0):
    return {stage["name"]: stage for stage in get_report(run, expected_code)["stages"]}


def get_stage_statuses(run, expected_code=0):
    return {name: stage["status"] for name, stage in get_stages(run, expected_code).items()}


def get_ready_stages(run):
    return " ".join(name for name, status in get_stage_statuses(run).items() if status == "ready")


def wait_for_stage(run, stage):
    wait_until(lambda: f"Stage {stage}]" in run.stdout or run.process.poll() is not None, f"the stage {stage}")


def assert_blocked_in_stage(run, stage, progress_text):
    """Wait for `progress_text` in the progress output, and assert that `stage` is the running task."""
    wait_until(lambda: progress_text in run.stderr or run.process.poll() is not None, f"progress about {progress_text}")
    assert run.stdout.rsplit("TASK [", 1)[1].startswith(f"{ROLE} : Stage {stage}]"), run.output


def build_coredns(name="coredns"):
    return build_workload("Deployment", name, "kube-system", labels=DNS_LABELS)


def write_kubectl_wrappers(directory):
    """Create `directory` with kubectl and the k3s, k0s and microk8s commands that wrap it."""
    directory.mkdir()
    kubectl = binaries.get_kubernetes_binary("kubectl")
    (directory / "kubectl").symlink_to(kubectl)
    for name in ("k3s", "k0s", "microk8s"):
        (directory / name).write_text(f'#!/bin/sh\n[ "$1" = kubectl ] || exit 9\nshift\n{kubectl} "$@"\n')
        (directory / name).chmod(0o755)
    return directory


@pytest.fixture
def node_env(ansible):
    return {"PATH": f"{write_kubectl_wrappers(ansible.directory / 'bin')}:{ansible.env['PATH']}"}


def test_role_generic_multi_host_play_waits_once_and_rechecks_all_stages(ansible, control_plane, api, namespace, group):
    node = api.create_object(objects.build_node("a"))
    api.create_object(build_coredns())
    (ansible.directory / "app.json").write_text(
        json.dumps(objects.build_object("v1", "ConfigMap", "settings", namespace))
    )
    run = start_role(
        ansible,
        {"first": LOCAL_HOST_VARS, "second": LOCAL_HOST_VARS},
        kubeconfig=control_plane.kubeconfig,
        crds=[f"widgets.{group}"],
        resources=[f"ns/{namespace}"],
        manifests="app.json",
    )
    wait_for_stage(run, "crds")
    api.set_status(node, objects.build_node_status(ready=False))
    api.create_object(objects.build_crd("Widget", group))
    api.create_object(objects.build_object("v1", "ConfigMap", "settings", namespace))
    assert_blocked_in_stage(run, "settled", "Node a: Ready is False")
    api.set_status(node, objects.build_node_status())
    assert get_ready_stages(run) == "api components nodes dns system api_services crds resources settled"
    assert "these are all the registered nodes" in get_stages(run)["nodes"]["msg"]
    assert {record["host"] for record in run.read_records() if "Stage" in record["task"]} == {"first"}
    assert {record["host"] for record in run.read_records() if record["task"] == "show"} == {"first", "second"}
    assert run.stderr.count("] Ready after ") == 10


def test_role_kind_timeout_covers_all_stages_and_prints_the_timeline(ansible, control_plane, api):
    api.create_object(objects.build_node("worker"))
    run = start_role(ansible, distribution="kind", kubeconfig=control_plane.kubeconfig, timeout=40)
    assert_blocked_in_stage(run, "control_plane", "Node with role control-plane: none found")
    api.create_object(objects.build_node("control", labels=CONTROL_PLANE_LABELS))
    report = get_report(run, expected_code=2)
    assert not report["ready"]
    # The dns stage gets only what the earlier stages have left of the timeout.
    assert report["stages"][4]["elapsed"] < 40 <= report["elapsed"]
    assert [stage["status"] for stage in report["stages"][:6]] == [
        "ready",
        "ready",
        "ready",
        "ready",
        "unmet",
        "skipped",
    ]
    assert "Deployment in namespace kube-system with k8s-app=kube-dns: none found" in report["stages"][4]["msg"]
    [timeline] = [record["result"]["msg"] for record in run.read_records() if record["task"] == "Show the timeline"]
    assert timeline[4].startswith("dns           unmet ")
    assert timeline[4].endswith("xx|")


def test_role_skipped_on_first_host_still_waits_on_the_second(ansible, control_plane):
    role = {"ansible.builtin.import_role": {"name": ROLE}, "when": "inventory_hostname == 'second'", "tags": ["wait"]}
    variables = {"post_bootstrap_kubeconfig": control_plane.kubeconfig, "post_bootstrap_timeout": 0}
    hosts = {"first": {"ansible_connection": "absent"}, "second": LOCAL_HOST_VARS}
    assert (
        "Node: none found"
        in ansible.start_play([role], hosts, ["--tags=wait"], vars=variables).wait_for_exit(expected_code=2).stderr
    )


def test_role_on_timeout_warn_with_zero_dns_replicas_continues_the_play(ansible, control_plane, api):
    api.create_object(objects.build_node("a"))
    api.create_object(build_workload("Deployment", "coredns", "kube-system", labels=DNS_LABELS, replicas=0))
    run = start_role(ansible, kubeconfig=control_plane.kubeconfig, timeout=25, on_timeout="warn")
    dns, system = get_report(run)["stages"][4:6]
    assert dns["msg"].endswith("scaled to 0 replicas; at least one pod is required")
    assert system["msg"] == "not reached, because dns is unmet"


def test_role_check_mode_without_cni_skips_pod_stages(ansible, control_plane, api):
    api.create_object(objects.build_node("a", ready=False))
    run = start_role(
        ansible,
        arguments=["--check"],
        kubeconfig=control_plane.kubeconfig,
        cni=False,
        skip=["settled"],
        resources=["cm/absent"],
    )
    assert get_ready_stages(run) == "api components nodes"
    assert get_stage_statuses(run)["resources"] == "unmet"


def test_role_invalid_late_stage_is_rejected_first_without_printing_credentials(ansible, control_plane):
    (ansible.directory / "vars.json").write_text(json.dumps({"token": control_plane.admin_token}))
    role_options = {
        "arguments": ["-vvv", f"--extra-vars=@{ansible.directory / 'vars.json'}"],
        "connection": {"host": control_plane.server, "api_key": "{{ token }}", "ca_cert": control_plane.ca_file},
    }
    invalid_resources, unmet = (
        start_role(ansible, resources=["web"], **role_options),
        start_role(ansible, timeout=0, **role_options),
    )
    missing_manifests = start_role(ansible, manifests="absent/", **role_options)
    assert "src: 'absent/': no such file" in missing_manifests.wait_for_exit(expected_code=2).output
    assert "Stage api" not in missing_manifests.stdout
    assert get_stage_statuses(unmet, expected_code=2)["api"] == "ready"
    assert invalid_resources.process.wait(60) == 2
    assert "stage resources: resources: 'web': write kind/name" in invalid_resources.output
    assert "Stage api" not in invalid_resources.stdout
    assert control_plane.admin_token not in invalid_resources.output + unmet.output


def test_role_managed_without_control_plane_node_or_dns_is_ready(ansible, control_plane, api):
    api.create_object(objects.build_node("a"))
    run = start_role(
        ansible, distribution="managed", kubeconfig=control_plane.kubeconfig, node_count=1, node_names=["A"]
    )
    assert get_ready_stages(run) == "api components nodes system api_services settled"


def test_role_openshift_waits_for_cluster_operators(ansible, control_plane, api):
    api.create_object(objects.build_node("a", labels={"node-role.kubernetes.io/master": ""}))
    api.create_object(objects.build_namespace("openshift-dns"))
    # The bootstrap scheduler has released its Lease. The long duration stands for the real scheduler's renewals.
    api.create_object(objects.build_namespace("openshift-kube-scheduler"))
    leases = [
        objects.build_lease("kube-scheduler", namespace=name) for name in ("kube-system", "openshift-kube-scheduler")
    ]
    leases[0]["spec"]["holderIdentity"], leases[1]["spec"]["leaseDurationSeconds"] = "", 3600
    api.create_objects(leases)
    api.create_object(build_workload("DaemonSet", "dns-default", "openshift-dns"))
    api.create_object(objects.build_crd("ClusterOperator", "config.openshift.io", scope="Cluster"))
    healthy_conditions = [
        build_condition("Available"),
        build_condition("Degraded", False),
        build_condition("UploadDegraded"),
    ]
    progressing_status = {"conditions": [*healthy_conditions, build_condition("Progressing", True, "Installing")]}
    operator = api.create_object(
        build_object("config.openshift.io/v1", "ClusterOperator", "ingress", status=progressing_status)
    )
    run = start_role(ansible, distribution="openshift", kubeconfig=control_plane.kubeconfig)
    assert_blocked_in_stage(run, "system", "ClusterOperator ingress: Progressing is True")
    api.set_status(
        operator, {"conditions": [*healthy_conditions, build_condition("Progressing", False, "FailedImageImports")]}
    )
    assert get_ready_stages(run) == "api components control_plane nodes dns system api_services settled"
    api.delete_collection("apps/v1", "DaemonSet", "openshift-dns")
    for lease in leases:
        api.delete_object(lease)


def test_role_kubeadm_with_only_node_local_dns_waits_for_coredns(ansible, control_plane, api):
    api.create_object(objects.build_node("a", labels=CONTROL_PLANE_LABELS))
    api.create_object(
        build_workload("DaemonSet", "node-local-dns", "kube-system", labels={**DNS_LABELS, "local": "yes"})
    )
    run = start_role(ansible, distribution="kubeadm", kubeconfig=control_plane.kubeconfig, control_plane_count=1)
    assert_blocked_in_stage(run, "dns", "k8s-app=kube-dns: none found")
    api.create_object(build_coredns())
    assert get_ready_stages(run) == "api components control_plane nodes dns system api_services settled"


def test_role_rke2_with_crashing_installer_and_late_dns_becomes_ready(ansible, control_plane, api, node_env):
    api.create_object(objects.build_node("a", labels={"node-role.kubernetes.io/control-plane": "true"}))
    chart = {"helmcharts.helm.cattle.io/chart": "rke2-coredns"}
    api.create_object(
        objects.build_job("helm-install-rke2-coredns", "kube-system", "crash", chart, restart_policy="OnFailure")
    )
    [installer] = wait_until(
        lambda: [pod for pod in api.list_objects("v1", "Pod", "kube-system") if pod["status"].get("podIP")], "a pod"
    )
    run = start_role(ansible, env=node_env, distribution="rke2", kubeconfig=control_plane.kubeconfig, kubectl="kubectl")
    assert_blocked_in_stage(run, "dns", "rke2-coredns-rke2-coredns: missing")
    api.create_object(build_workload("Deployment", "rke2-coredns-rke2-coredns", "kube-system"))
    assert_blocked_in_stage(run, "system", "Job kube-system/helm-install-rke2-coredns")
    control_plane.kubelet.run_pod(installer, "exit0")
    assert get_ready_stages(run) == "api components control_plane nodes dns system api_services settled"


@pytest.mark.parametrize(
    ("distribution", "labels", "expected_status"),
    [("k0s", {}, "skipped"), ("microk8s", {"node.kubernetes.io/microk8s-controlplane": "yes"}, "ready")],
)
def test_role_distribution_with_kubectl_wrapper_is_ready(
    ansible, control_plane, api, node_env, distribution, labels, expected_status
):
    api.create_object(objects.build_node("a", labels=labels))
    api.create_object(build_coredns())
    run = start_role(
        ansible,
        env=node_env,
        distribution=distribution,
        kubectl=f"{distribution} kubectl",
        kubeconfig=control_plane.kubeconfig,
        skip=["system", "settled"],
    )
    assert get_report(run)["ready"]
    assert get_stage_statuses(run)["control_plane"] == expected_status


def test_role_started_before_server_and_kubeconfig_exist_becomes_ready(ansible, control_plane, api):
    """Two concurrent runs: one on the controller, and one with the k3s preset on an SSH target with only Python."""
    late_kubeconfig = ansible.directory / "late.conf"
    with run_ssh_target(ansible.directory / "ssh", binaries.get_bare_python()) as target:
        control_plane.kill_api_server()
        try:
            runs = [
                start_role(ansible, kubeconfig=late_kubeconfig, node_count=2, timeout=140),
                start_role(
                    ansible,
                    {"server": target},
                    distribution="k3s",
                    kubeconfig=late_kubeconfig,
                    node_count=2,
                    timeout=140,
                ),
            ]
            assert_blocked_in_stage(runs[0], "api", "late.conf does not exist")
            wait_for_stage(runs[1], "api")
            shutil.copy(control_plane.kubeconfig, late_kubeconfig)
        finally:
            control_plane.start_api_server()
        api.create_object(objects.build_node("server", labels={"node-role.kubernetes.io/control-plane": "true"}))
        api.create_object(objects.build_node("agent"))
        api.create_object(build_coredns())
        assert [get_report(run)["ready"] for run in runs] == [True, True]
        assert get_stage_statuses(runs[1])["control_plane"] == "ready"


def test_role_ready_cluster_runs_one_wait_task(ansible, control_plane, api):
    api.create_object(objects.build_node("a"))
    coredns = api.create_object(build_coredns())
    wait_until(lambda: api.get_object(coredns)["status"].get("availableReplicas"), "CoreDNS to be available")
    wait_until(lambda: api.list_objects("v1", "ServiceAccount", "default"), "the default service account")
    run = start_role(ansible, kubeconfig=control_plane.kubeconfig).wait_for_exit()
    # Only the result of a wait module has the key `server`.
    assert [record["result"]["ready"] for record in run.read_records() if "server" in record["result"]] == [True]
    assert "Stage api" not in run.stdout
    assert get_ready_stages(run) == "api components nodes dns system api_services settled"
    assert "Deployment kube-system/coredns: 1 of 1 replicas available" in get_stages(run)["dns"]["msg"]


@pytest.mark.parametrize("strategy", ["linear", "free"])
def test_role_hosts_with_different_clusters_get_separate_reports_and_can_be_rescued(
    ansible, control_plane, api, strategy
):
    api.create_objects([objects.build_node("a"), build_coredns()])
    paths = {
        "good": control_plane.kubeconfig,
        "missing": "absent-1",
        "same-as-good": control_plane.kubeconfig,
        "other": "absent-2",
        "same-as-missing": "absent-1",
    }
    hosts = {name: {**LOCAL_HOST_VARS, "post_bootstrap_kubeconfig": path} for name, path in paths.items()}
    for name in ("missing", "other", "same-as-missing"):
        hosts[name]["post_bootstrap_timeout"] = 0
    rescue = {"name": "rescued", "ansible.builtin.debug": {"msg": ""}}
    block = {"block": [{"ansible.builtin.include_role": {"name": ROLE}}], "rescue": [rescue]}
    run = ansible.start_play(
        [block, SHOW_REPORT_TASK], hosts, strategy=strategy, vars={"post_bootstrap_skip": ["network"]}
    )
    records = run.wait_for_exit().read_records()
    reports = {record["host"]: record["result"]["msg"] for record in records if record["task"] == "show"}
    assert {name for name in paths if reports[name]["ready"]} == {"good", "same-as-good"}
    assert {record["host"] for record in records if record["task"] == "rescued"} == {
        "missing",
        "other",
        "same-as-missing",
    }
    for name in ("missing", "other", "same-as-missing"):
        assert f"{paths[name]} does not exist" in reports[name]["stages"][0]["msg"]


def test_role_on_timeout_warn_with_stable_for_near_the_deadline_reports_unmet(ansible, control_plane, api):
    api.create_objects([objects.build_node("a"), build_coredns()])
    # stable_for fits the role's timeout, but not what the initial check leaves of it for the first stage.
    run = start_role(
        ansible, kubeconfig=control_plane.kubeconfig, timeout=15.01, on_timeout="warn", connection={"stable_for": 15}
    )
    [unmet] = [stage for stage in get_report(run)["stages"] if stage["status"] == "unmet"]
    assert "(stable_for is 15s), but was not confirmed in time" in unmet["msg"]
    assert "must be less than timeout" not in run.output


def test_role_system_stage_covers_critical_workloads_and_webhooks_unless_ignored(
    ansible, control_plane, api, namespace
):
    cni = {"volumes": [{"name": "cni", "hostPath": {"path": "/etc/cni/net.d"}}]}
    api.create_objects([objects.build_node("a"), build_coredns(), objects.build_webhook("policy", namespace, "absent")])
    api.create_object(build_workload("DaemonSet", "network", namespace, "crash", pod_spec=cni))
    api.create_object(
        build_workload(
            "Deployment", "storage", namespace, "crash", pod_spec={"priorityClassName": "system-cluster-critical"}
        )
    )
    api.create_object(build_workload("Deployment", "app", namespace, "crash"))
    wait_until(
        lambda: sum(bool(pod["status"].get("podIP")) for pod in api.list_objects("v1", "Pod", namespace)) == 3,
        "the status of every pod",
    )
    start_role(ansible, kubeconfig=control_plane.kubeconfig, skip=["system", "webhooks"]).wait_for_exit()
    role_options = {"arguments": ["--check"], "kubeconfig": control_plane.kubeconfig}
    stages = get_stages(start_role(ansible, **role_options))
    assert [row["name"] for row in stages["system"]["pending"]] == ["network", "storage"]
    assert (
        stages["webhooks"]["pending"][0]["message"]
        == f"webhook a.example.com: Service {namespace}/absent does not exist"
    )
    assert get_report(
        start_role(ansible, ignore=[f"*/{namespace}/*", "ValidatingWebhookConfiguration/pol*"], **role_options)
    )["ready"]


def test_role_system_stage_with_replica_blocked_by_anti_affinity_is_ready(ansible, control_plane, api):
    affinity_term = {"labelSelector": {"matchLabels": {"app": "operator"}}, "topologyKey": "kubernetes.io/hostname"}
    pod_spec = {"affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [affinity_term]}}}
    api.create_objects([objects.build_node("a"), build_coredns()])
    api.create_object(build_workload("Deployment", "operator", "kube-system", pod_spec=pod_spec, replicas=2))
    run = start_role(ansible, kubeconfig=control_plane.kubeconfig)
    assert "operator: 1 of 2 replicas running; the rest need another node" in get_stages(run)["system"]["msg"]


def test_role_cluster_without_nodes_suggests_the_count_variable(ansible, control_plane, api):
    api.create_object(build_coredns())
    role_options = {"kubeconfig": control_plane.kubeconfig, "timeout": 0}
    managed, hosted = (start_role(ansible, distribution=name, **role_options) for name in ("managed", "openshift"))
    assert "set post_bootstrap_node_count: 0" in get_stages(managed, expected_code=2)["nodes"]["msg"]
    assert "set post_bootstrap_node_count: 0" in managed.stdout.partition("Show the timeline")[2]
    assert "set post_bootstrap_control_plane_count: 0" in get_stages(hosted, expected_code=2)["control_plane"]["msg"]
    assert (
        get_ready_stages(start_role(ansible, distribution="managed", node_count=0, **role_options))
        == "api components settled"
    )


def test_role_missing_kubectl_reports_the_searched_directories(ansible, control_plane):
    run = start_role(
        ansible, distribution="k3s", kubeconfig=control_plane.kubeconfig, timeout=0, kubectl="absent-k3s kubectl"
    )
    assert get_stages(run, expected_code=2)["api"]["msg"].endswith("/usr/local/bin, /opt/bin, /snap/bin")


def test_role_microk8s_without_permission_fails_immediately_and_suggests_become(ansible, node_env):
    (ansible.directory / "bin/microk8s").write_text(
        "#!/bin/sh\necho Insufficient permissions to access MicroK8s. >&2; exit 1"
    )
    run = start_role(ansible, env=node_env, distribution="microk8s", kubeconfig="", kubectl="microk8s kubectl")
    assert "try become: true" in get_stages(run, expected_code=2)["api"]["msg"]
