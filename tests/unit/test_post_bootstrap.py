"""The logic of the post_bootstrap role: its plan, the grouping of hosts, and its report."""

import pytest
import yaml
from ansible_collections.kubeready.core.plugins.module_utils._options.errors import OptionError
from ansible_collections.kubeready.core.plugins.plugin_utils._post_bootstrap import report, task_options
from ansible_collections.kubeready.core.plugins.plugin_utils._post_bootstrap.host_groups import HostGroups
from ansible_collections.kubeready.core.plugins.plugin_utils._post_bootstrap.plan import build_plan
from ansible_collections.kubeready.core.plugins.plugin_utils._post_bootstrap.stages import STAGE_NAMES
from ansible_collections.kubeready.core.plugins.plugin_utils._post_bootstrap.variables import parse_variables

from tests.support.ansible import REPOSITORY_ROOT

START_TIME = 1000
NETWORK_PASSED = {"ready": True, "elapsed": 5, "msg": "3 nodes passed"}
FAILURE = {"ready": False, "failed": True, "elapsed": 1, "msg": "the cause", "server": "https://a"}


def read_role_file(name):
    return yaml.safe_load((REPOSITORY_ROOT / "roles/post_bootstrap" / name).read_text())


ROLE_VARS = read_role_file("vars/main.yml")
ROLE_OPTIONS = read_role_file("meta/argument_specs.yml")["argument_specs"]["main"]["options"]
DEFAULTS = {name.removeprefix("post_bootstrap_"): option.get("default") for name, option in ROLE_OPTIONS.items()}


def build_variables(defined_names=(), **variables):
    return parse_variables({**DEFAULTS, "preset": ROLE_VARS["_post_bootstrap_base_preset"], **variables}, defined_names)


def build_test_plan(is_check_mode=False, **variables):
    return build_plan(build_variables(**variables), start_time=START_TIME, host_count=2, is_check_mode=is_check_mode)


def build_passed_check(uid, node_names=(), client_host="server"):
    rows = [{"name": name, "value": {"node_addresses": None}} for name in node_names]
    rows += [{"name": "kubernetes", "value": {"cluster_uid": uid}}] if uid else []
    result = {"ready": True, "elapsed": 1, "msg": "ready", "server": "https://127.0.0.1:6443"}
    return {**result, "resources": rows, "client_host": client_host}


def build_host(variables=None, **results):
    facts = {"plan": build_test_plan(**variables or {}), **results}
    return {f"_post_bootstrap_{key}": value for key, value in facts.items()}


def build_server(uid, node_names=(), variables=None, **results):
    return build_host(variables, initial_check=build_passed_check(uid, node_names), **results)


def build_unready_server(uid, node_names=(), **results):
    initial_check = {"ready": False, "elapsed": 1, "server": "https://127.0.0.1:6443"}
    return build_host(initial_check=initial_check, identity=build_passed_check(uid, node_names), **results)


def build_worker(client_host=""):
    return build_host(initial_check={"ready": False, "server": "", "client_host": client_host, "msg": "no kubeconfig"})


def get_groups(name, hosts):
    return HostGroups(name, hosts, hosts, hosts)


def list_leaders(hosts):
    return sorted(name for name in hosts if get_groups(name, hosts).is_leader())


def find_wait_host(name, hosts):
    state = get_groups(name, hosts).find_finished_wait()
    return state and state.name


def test_task_files_cover_every_stage_and_variable():
    assert [task["name"] for task in read_role_file("tasks/stages.yml")] == [f"Stage {name}" for name in STAGE_NAMES]
    assert ROLE_VARS["_post_bootstrap_variables"].keys() == {*DEFAULTS, "preset"}


def test_plan_task_resets_every_registered_variable():
    task_paths = (REPOSITORY_ROOT / "roles/post_bootstrap/tasks").iterdir()
    lines = [line.split() for path in task_paths for line in path.read_text().splitlines()]
    registered_names = {words[1] for words in lines if words[:1] == ["register:"]}
    assert registered_names < read_role_file("tasks/main.yml")[0]["ansible.builtin.set_fact"].keys()


@pytest.mark.parametrize(
    ("name", "expected_name"),
    [
        ("post_bootstrap_nodes_count", "node_count"),
        ("post_bootstrap_timout", "timeout"),
        ("post_boostrap_skip", "skip"),
        ("postbootstrap_crd", "crds"),
    ],
)
def test_variables_misspelt_name_is_rejected(name, expected_name):
    with pytest.raises(OptionError, match=f"^{name} .* did you mean post_bootstrap_{expected_name}"):
        build_variables([name])


def test_variables_unrelated_names_are_accepted():
    names = ["post_bootstrap_report", "post_bootstrap_result", "post_bootstrap_enabled", "post_bootstrap_timeout"]
    assert build_variables(names) == build_variables()


@pytest.mark.parametrize(
    "arguments", [{"skip": ["network"]}, {"cni": False}, {"node_count": 0}, {"is_check_mode": True}], ids=str
)
def test_plan_network_stage_is_skipped_with_a_reason(arguments):
    plan = build_test_plan(**arguments)
    assert "network" not in plan["stages"]
    assert plan["skip_reasons"]["network"]


def test_plan_network_stage_follows_system_and_validates_its_options():
    stages = build_test_plan(network={"max_nodes": 5})["stages"]
    assert list(stages)[5:7] == ["system", "network"]
    assert stages["network"] == {"best_effort": True, "max_nodes": 5}
    with pytest.raises(OptionError, match=r"stage network: .*imgae"):
        build_test_plan(network={"imgae": "busybox"})


@pytest.mark.parametrize(("timeout", "expected_timeout"), [("10m", 30), (60, 15), (16, 5), (8, 5), (3, 3), (0, 0)])
def test_plan_initial_check_timeout_leaves_time_for_the_stages(timeout, expected_timeout):
    assert build_test_plan(timeout=timeout)["initial_check"]["timeout"] == expected_timeout


@pytest.mark.parametrize(
    ("second_host", "expected_leaders"),
    [
        pytest.param(("uid-a", {}), ["a"], id="same cluster"),
        pytest.param(("uid-a", {"kubeconfig": "other.conf"}), ["a"], id="same cluster, other kubeconfig"),
        pytest.param(("uid-b", {}), ["a", "b"], id="other cluster, equal variables"),
        pytest.param(("", {}), ["a", "b"], id="unidentified cluster"),
        pytest.param(("uid-a", {"node_count": 3}), ["a", "b"], id="same cluster, other requirements"),
    ],
)
def test_groups_share_a_wait_only_for_the_same_cluster_and_requirements(second_host, expected_leaders):
    uid, variables = second_host
    assert list_leaders({"a": build_server("uid-a"), "b": build_server(uid, variables=variables)}) == expected_leaders


def test_groups_workers_follow_the_cluster_that_lists_them_in_any_order():
    hosts = {
        "b1": build_worker(),
        "alias": build_worker("A1.example.com"),
        "stray": build_worker(),
        "a": build_server("uid-a", ["a1"], initial_network=NETWORK_PASSED),
        "b": build_unready_server("uid-b", ["b1"], stage_system=FAILURE),
    }
    for ordered_hosts in (hosts, dict(reversed(hosts.items()))):
        assert [find_wait_host(name, ordered_hosts) for name in hosts] == ["b", "a", None, "a", "b"]


@pytest.mark.parametrize("host_name", ["server", "shared"])
def test_groups_host_name_of_several_hosts_identifies_no_node(host_name):
    hosts = {"a": build_server("uid-a", [host_name]), "b": build_worker(host_name), "c": build_worker("shared")}
    groups = get_groups("b", hosts)
    assert groups.find_membership(groups.own_state) is None


def test_groups_result_of_an_earlier_run_is_not_adopted_but_its_host_is_searched():
    server = build_server("uid-a", ["worker"], initial_network=NETWORK_PASSED, end_time=START_TIME - 1)
    hosts = {"later": {}, "a": server, "worker": build_worker()}
    assert find_wait_host("worker", hosts) is None
    assert get_groups("worker", hosts).list_search_peers(is_exhaustive=False) == ["a"]
    assert get_groups("worker", hosts).list_search_peers(is_exhaustive=True) == ["a", "later"]


def test_groups_own_unready_check_is_not_overruled_by_another_hosts_check():
    hosts = {"a": build_server("uid-a", initial_network=NETWORK_PASSED), "b": build_unready_server("uid-a")}
    assert find_wait_host("b", hosts) is None
    assert list_leaders(hosts) == ["b"]


def test_groups_failed_leader_that_ansible_has_removed_still_shares_its_result():
    hosts = {"a": build_unready_server("uid-a", stage_api=FAILURE), "b": build_unready_server("uid-a")}
    assert HostGroups("b", hosts, ["b"], hosts).find_finished_wait().name == "a"


def test_groups_unreachable_leader_is_replaced():
    hosts = {"a": build_unready_server("uid-a", stage_api={"unreachable": True}), "b": build_unready_server("uid-a")}
    assert find_wait_host("b", hosts) is None
    assert list_leaders(hosts) == ["b"]


@pytest.mark.parametrize(("network_seconds", "expected_stages"), [(5, []), (120, ["settled"])])
def test_state_slow_network_stage_makes_settled_run_again(network_seconds, expected_stages):
    hosts = {"a": build_server("uid-a", initial_network={**NETWORK_PASSED, "elapsed": network_seconds})}
    state = get_groups("a", hosts).own_state
    assert [name for name in STAGE_NAMES if state.is_stage_due(name, START_TIME)] == expected_stages


@pytest.mark.parametrize(("own_seconds", "expected_remaining"), [(0, 60), (588, 10), (700, 0)])
def test_stage_options_time_spent_on_another_cluster_leaves_a_minimum(own_seconds, expected_remaining):
    hosts = {"a": build_unready_server("uid-a", stage_api={"ready": True, "elapsed": own_seconds})}
    now = START_TIME + 600
    options = task_options.build_stage_options({}, get_groups("a", hosts).own_state, "nodes", now)
    assert options["timeout_from"] + options["timeout"] - now == expected_remaining


def test_common_options_for_another_host_omit_inline_credentials():
    variables = build_variables(kubeconfig={"users": []}, connection={"api_key": "secret", "log_lines": 5})
    assert task_options.build_common_options(variables, {}) == {"log_lines": 5}
    assert (
        task_options.build_common_options(variables, {"post_bootstrap_kubeconfig": "a.conf"})["kubeconfig"] == "a.conf"
    )


def test_timeline_distinguishes_skipped_unreached_and_untimed_stages():
    stages = [
        report.StageOutcome("api", "ready", elapsed=4),
        report.StageOutcome("components", "ready", notes=("a note",)),
        report.StageOutcome("control_plane", "skipped"),
        report.StageOutcome("nodes", "ready", elapsed=0.01),
        report.StageOutcome("dns", "unmet", elapsed=12, hint="A hint."),
        report.StageOutcome("system", "skipped", is_reached=False),
    ]
    assert report.format_timeline(report.Outcome("a", 17, stages)) == [
        "api           ready        4s |########                        |",
        "components    ready",
        "control_plane skipped",
        "nodes         ready     0.01s |        .                       |",
        "dns           unmet       12s |        xxxxxxxxxxxxxxxxxxxxxxxx|",
        "system        not reached",
        "A hint.",
        "Note: a note",
        "Not ready after 17s",
    ]
