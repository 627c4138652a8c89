"""Copies and packages this checkout as it would be published."""

import shutil
import subprocess

from .ansible import REPOSITORY_ROOT


def copy_checkout(destination):
    """Copy the files that `git add --all` would commit to `destination`."""
    list_command = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    for name in subprocess.check_output(list_command, cwd=REPOSITORY_ROOT, text=True).split("\0"):
        if (REPOSITORY_ROOT / name).is_file():
            (destination / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(REPOSITORY_ROOT / name, destination / name)
    return destination


def build_tarball(ansible, source=REPOSITORY_ROOT):
    ansible.start_command(
        "ansible-galaxy", "collection", "build", source, "--output-path", ansible.directory
    ).wait_for_exit()
    [tarball] = ansible.directory.glob("*.tar.gz")
    return tarball
