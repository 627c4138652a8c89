"""`make test-matrix`: runs the tests on the oldest, a middle and the newest supported versions."""

import os
import subprocess
import sys

from tests.cluster import binaries
from tests.support.ansible import BIN_DIRECTORY, REPOSITORY_ROOT

OLDEST_CLIENT_PACKAGES = ["kubernetes==26.1.0", "urllib3<2", "jmespath==1.0.0"]
# The controller's Python, its packages, and the version of Kubernetes.
VERSION_SETS = {
    "oldest": ("3.11", ["ansible-core==2.16.*", *OLDEST_CLIENT_PACKAGES], "1.25.3"),
    "middle": ("3.12", ["ansible-core==2.19.*", "kubernetes", "jmespath"], "1.29.4"),
    "newest": ("3.13", ["ansible-core", "kubernetes", "jmespath"], "1.34.3"),
}
TEST_PACKAGES = [
    line
    for line in (REPOSITORY_ROOT / "tests/requirements.txt").read_text().splitlines()
    if line.startswith(("pytest", "hypothesis", "py-rattler", "mitogen"))
]


def create_virtualenv(name, python, packages):
    directory = BIN_DIRECTORY.parent / "matrix" / name
    subprocess.run([BIN_DIRECTORY / "uv", "venv", "-q", "--clear", "--python", python, directory], check=True)
    subprocess.run(
        [BIN_DIRECTORY / "uv", "pip", "install", "-q", "--python", directory / "bin/python", *packages], check=True
    )
    return directory / "bin/python"


def run_test_suite(name):
    """Run the tests with the version set `name`, and return whether they passed."""
    version, packages, kubernetes = VERSION_SETS[name]
    python = create_virtualenv(
        name, binaries.install_packages(f"python={version}") / "bin/python", packages + TEST_PACKAGES
    )
    env = {**os.environ, "KUBEREADY_KUBERNETES": kubernetes}
    if name == "oldest":
        env["KUBEREADY_TARGET_PYTHON"] = str(
            create_virtualenv("target", binaries.get_bare_python(), OLDEST_CLIENT_PACKAGES)
        )
    installed_packages = subprocess.check_output(
        [BIN_DIRECTORY / "uv", "pip", "freeze", "-q", "--python", python], text=True
    ).split()
    reported_packages = [line for line in installed_packages if line.startswith(("ansible-core=", "kubernetes="))]
    print(f"\n{name}: Python {version}, {', '.join(reported_packages)}, Kubernetes {kubernetes}", flush=True)
    return (
        subprocess.call(
            [python, "-m", "pytest", "--maxfail=10", "tests/integration", "tests/unit"], env=env, cwd=REPOSITORY_ROOT
        )
        == 0
    )


failed_names = [name for name in sys.argv[1:] or VERSION_SETS if not run_test_suite(name)]
sys.exit(f"Failed: {', '.join(failed_names)}" if failed_names else 0)
