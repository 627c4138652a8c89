"""The isolation of the nodes, and the playbook that bootstrapped the cluster."""

from tests.cluster import binaries


def test_bootstrap_on_nodes_without_python_dependencies_passes_the_role(cluster):
    facts = [record["result"].get("ansible_facts", {}) for record in cluster.bootstrap_run.read_records()]
    results = [item for record in cluster.bootstrap_run.read_records() for item in record["result"].get("results", ())]
    facts += [result.get("ansible_facts", {}) for result in results]
    assert [fact["post_bootstrap_report"]["ready"] for fact in facts if "post_bootstrap_report" in fact] == [True]
    assert cluster.run_kubectl("get nodes --no-headers").count(" Ready ") == 3
    names = "kubernetes", "jmespath", "urllib3", "yaml", "ansible"
    script = f"import importlib.util\nprint([name for name in {names} if importlib.util.find_spec(name)])"
    assert [machine.run(binaries.get_bare_python(), script) for machine in cluster.machines] == ["[]\n"] * 3


def test_nodes_before_the_network_plugin_pass_with_cni_false(cluster):
    records = cluster.bootstrap_run.read_records()
    [result] = [record["result"] for record in records if record["task"] == "Wait for the kubelets"]
    assert [row["value"] for row in result["resources"]] == ["False"] * 3


def test_node_has_read_only_kernel_settings_and_no_external_route(cluster):
    for path in ("/proc/sys/vm/swappiness", "/sys/fs/cgroup"):
        assert cluster.control_node.run(f"findmnt -no VFS-OPTIONS --target {path} | tail -1").startswith("ro")
    with open("/proc/net/route") as routes:
        assert [line.split()[:2] for line in routes][1:] == [["lan", "00004D0A"]]
