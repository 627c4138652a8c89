"""`remote_src: true`, in each execution mode."""

import yaml

from tests.cluster import binaries, objects
from tests.cluster.sshd import run_ssh_target
from tests.support.ansible import build_task
from tests.support.modes import MODES_WITH_PLAIN_MODULE

SECRET_VALUE = "only-on-the-target"


def write_manifests(directory, api, namespace):
    secret = {**objects.build_minimal_object("Secret", "tls", namespace), "stringData": {"key": SECRET_VALUE}}
    api.create_object(secret)
    directory.mkdir()
    (directory / "secret.yaml").write_text(yaml.safe_dump(secret))
    (directory / "notes.txt").touch()


def test_remote_src_in_all_modes_gives_the_results_of_a_controller_src(modes, ansible, api, namespace):
    directory, invalid_path = ansible.directory / "manifests", ansible.directory / "invalid.yaml"
    write_manifests(directory, api, namespace)
    invalid_path.write_text("kind: Pod\n---\n")
    all_results = modes.run_tasks(
        build_task("wait_resources", src=directory, remote_src=True),
        build_task("wait_resources", src=[directory], remote_src=True, state="accepted"),
        build_task("wait_crds", src=invalid_path, remote_src=True),
        build_task("wait_crds", src=invalid_path),
        modes=MODES_WITH_PLAIN_MODULE,
    )
    for ready, accepted, remote_error, controller_error in all_results:
        for result in (ready, accepted):
            assert [row["name"] for row in result.get("resources", ())] == ["tls"], result["msg"]
            assert result["left_out"] == [f"{directory}/notes.txt (not .yaml, .yml or .json)"]
        assert "invalid.yaml, line 1: not a Kubernetes object" in remote_error["msg"]
        assert remote_error["msg"] == controller_error["msg"]


def test_remote_src_over_ssh_with_bare_python_is_read_under_become(ansible, control_plane, api, namespace):
    # A fake sudo. Only the processes that it starts can expand $MANIFESTS.
    become_script = ansible.directory / "become"
    become_script.write_text(
        '#!/bin/sh\nwhile [ "$1" != /bin/sh ]; do shift; done\nMANIFESTS="$HOME/manifests" exec "$@"\n'
    )
    become_script.chmod(0o755)
    become = {"become": True, "become_user": "root", "vars": {"ansible_become_exe": become_script}}
    options = {"kubeconfig": control_plane.kubeconfig, "remote_src": True, "timeout": 60}
    tasks = [
        build_task("wait_resources", become, src="$MANIFESTS", **options),
        build_task("wait_resources", {"async": 120, "poll": 1}, src="manifests/secret.yaml", **options),
        build_task("wait_resources", src="$MANIFESTS", **options),
    ]
    with run_ssh_target(ansible.directory / "ssh", binaries.get_bare_python()) as host_vars:
        write_manifests(ansible.directory / "ssh/home/manifests", api, namespace)
        hosts = {"target": {**host_vars, "ansible_pipelining": True}}
        run = ansible.start_play(tasks, hosts, arguments=["-vvv"], ignore_errors=True)
        [(with_become, relative, without_become)] = run.get_host_results()
    assert (with_become["ready"], relative["ready"]) == (True, True), run.output
    assert "home/$MANIFESTS': no such file or directory on the target" in without_become["msg"]
    assert SECRET_VALUE not in run.output
