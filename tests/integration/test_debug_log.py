"""Debug records are shown at -vvvv, and no execution mode leaks through them or through an async result."""

import json
import re
import sys
from importlib.metadata import version

from tests.cluster import objects
from tests.cluster.processes import wait_until
from tests.support.ansible import build_task
from tests.support.modes import DEFAULT_MODES, MODES_WITH_PLAIN_MODULE

PRINTS_NO_LOG_WARNINGS = tuple(map(int, version("ansible-core").split(".")[:2])) >= (2, 19)
ASYNC_KEYWORDS = {"async": 60, "poll": 1}


def find_debug_records(run, host):
    return re.findall(rf"^<{host}> kubeready: (.*)", run.output, re.MULTILINE)


def test_debug_log_at_vvvv_shows_mode_and_outcome(modes, api, control_plane, namespace):
    api.create_object(objects.build_deployment("web", namespace))
    task = build_task("wait_resources", resources=["deploy/web"], api_key=control_plane.admin_token)
    verbose_run, debug_run = (modes.start(task, arguments=[level]).wait_for_exit() for level in ("-vvv", "-vvvv"))
    expected_modes = {"in_process": "in process", "remote_agent": "remote agent, because the task sets environment"}
    for mode, description in expected_modes.items():
        assert find_debug_records(verbose_run, mode) == []
        records = find_debug_records(debug_run, mode)
        assert records[0] == f"execution mode: {description}"
        assert any(
            record.startswith(f"the wait on {modes.proxy.get_url(mode)} ended as SATISFIED") for record in records
        )
    assert control_plane.admin_token not in debug_run.output
    assert [set(result) for result in debug_run.get_host_results()] == [
        set(result) for result in verbose_run.get_host_results()
    ]


def test_debug_log_with_credential_in_record_masks_it(modes):
    # The record of the outcome contains the server's URL, which starts with this api_key.
    run = modes.start(
        build_task("wait_api", api_key="https://127", timeout=0), arguments=["-vvvv"], modes=MODES_WITH_PLAIN_MODULE
    ).wait_for_exit()
    for mode in MODES_WITH_PLAIN_MODULE:
        assert any(record.startswith("the wait on ********.0.0.1:") for record in find_debug_records(run, mode))


def test_debug_log_under_no_log_is_empty(modes):
    run = modes.start(build_task("wait_api", {"no_log": True}), arguments=["-vvvv"]).wait_for_exit()
    assert [find_debug_records(run, mode) for mode in DEFAULT_MODES] == [[], []]


def test_async_task_under_no_log_prints_only_the_headline(modes, api, namespace):
    api.create_object(objects.build_deployment("covert", namespace, ready=False))
    keywords = {**ASYNC_KEYWORDS, "no_log": True, "register": "wait"}
    run = modes.start(
        build_task("wait_resources", keywords, resources=["deploy/covert"], timeout=0),
        {"ansible.builtin.debug": {"msg": "{{ wait.msg }}"}},
        build_task("wait_resources", keywords, resources=["deploy/covert"], timeout=1, on_timeout="warn"),
        modes=["in_process"],
        arguments=["-vvvv"],
    )
    [(_failure, registered, _warning)] = run.get_host_results()
    assert registered["msg"].startswith("Not ready")
    assert ("[WARNING]: Not ready after 1s" in run.output) is PRINTS_NO_LOG_WARNINGS
    assert "covert" not in run.output


def test_task_under_no_log_prints_only_the_headline_in_all_modes(modes, api, namespace):
    api.create_object(objects.build_deployment("covert", namespace, ready=False))
    tasks = [
        build_task("wait_resources", {"no_log": True}, resources=["deploy/covert"], timeout=0, on_timeout=policy)
        for policy in ("fail", "warn")
    ]
    all_results = modes.run_tasks(*tasks, modes=MODES_WITH_PLAIN_MODULE, arguments=["-vvv"])
    assert [(failure["failed"], warning["failed"]) for failure, warning in all_results] == [(True, False)] * 3
    assert ("[WARNING]: Not ready" in modes.run.output) is PRINTS_NO_LOG_WARNINGS
    assert "covert" not in modes.run.output


def test_async_result_file_contains_no_arguments(modes, ansible, control_plane):
    task = build_task("wait_api", {"async": 60, "poll": 0}, api_key=control_plane.admin_token, label="private-label")
    modes.start(task, modes=["in_process"]).wait_for_exit()

    def read_results():
        return "".join(path.read_text() for path in (ansible.home / "async").glob("*") if path.suffix != ".tmp")

    wait_until(lambda: '"ready": true' in read_results(), "the async job to write its result")
    assert not json.loads(read_results()).get("invocation", {}).get("module_args")
    assert control_plane.admin_token not in read_results()
    assert "private-label" not in read_results()
    wait_until(lambda: not ansible.list_leftover_processes(), "the async wrapper to exit")


def test_module_without_action_plugin_parses_its_own_arguments(modes, ansible):
    arguments_path = ansible.directory / "arguments.json"
    arguments = {"kubeconfig": str(modes.get_kubeconfig_path("in_process")), "timeout": 30}
    arguments_path.write_text(json.dumps({"ANSIBLE_MODULE_ARGS": arguments}))
    run = ansible.start_command(
        sys.executable,
        "-m",
        "ansible_collections.kubeready.core.plugins.modules.wait_api",
        arguments_path,
        env={"PYTHONPATH": ansible.env["ANSIBLE_COLLECTIONS_PATH"]},
    )
    assert json.loads(run.wait_for_exit().stdout)["ready"]
