"""Pinned programs from conda-forge, downloaded once into a cache directory."""

import asyncio
import fcntl
import hashlib
import os
import subprocess
from pathlib import Path

KUBERNETES_VERSION = os.environ.get("KUBEREADY_KUBERNETES", "1.34.3")
KUBERNETES_MINOR_VERSION = int(KUBERNETES_VERSION.split(".")[1])
HELM_3_VERSION, HELM_4_VERSION = "3.19.0", "4.2.0"
CACHE_DIRECTORY = Path(
    os.environ.get("KUBEREADY_CACHE") or Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "kubeready"
)


def install_packages(*specs):
    """Return a conda prefix in which the packages `specs` are installed."""
    prefix = (
        CACHE_DIRECTORY / f"{specs[0].replace('==', '-')}-{hashlib.sha256(' '.join(specs).encode()).hexdigest()[:8]}"
    )
    CACHE_DIRECTORY.mkdir(parents=True, exist_ok=True)
    with (CACHE_DIRECTORY / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (prefix / "complete").exists():
            asyncio.run(_solve_and_install(specs, prefix))
            (prefix / "complete").touch()
    return prefix


async def _solve_and_install(specs, prefix):
    import rattler

    records = await rattler.solve(
        ["conda-forge"],
        specs,
        gateway=rattler.Gateway(cache_dir=CACHE_DIRECTORY / "index"),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(records, target_prefix=prefix, cache_dir=CACHE_DIRECTORY / "packages", show_progress=False)


def get_kubernetes_binary(program):
    """Return the path of `program`: etcd, kubectl or another Kubernetes binary."""
    override_directory = os.environ.get("KUBEREADY_BIN_DIR")
    specs = f"kubernetes-server=={KUBERNETES_VERSION}", f"kubernetes-client=={KUBERNETES_VERSION}", "etcd==3.4.16"
    path = (Path(override_directory).resolve() if override_directory else install_packages(*specs) / "bin") / program
    if not path.exists():
        raise FileNotFoundError(f"{path} is missing")
    return str(path)


def get_bare_python():
    """Return the path of the oldest Python that a target may have, with no third-party package installed."""
    return str(install_packages("python==3.9.23") / "bin/python3.9")


def get_openssh_prefix():
    return install_packages("openssh==10.2p1", "nss_wrapper==1.1.16")


def get_tcsh_binary():
    return str(install_packages("tcsh==6.24.16") / "bin/tcsh")


def get_helm_binary(version=HELM_3_VERSION):
    return str(install_packages(f"kubernetes-helm=={version}") / "bin/helm")


def get_busybox_binary():
    """Return the path of Debian's static BusyBox, which is unpacked into the cache and not installed."""
    directory = CACHE_DIRECTORY / "busybox-static"
    directory.mkdir(parents=True, exist_ok=True)
    with (directory / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (directory / "complete").exists():
            download = ["apt-get", "-qq", "download", "-o", "APT::Sandbox::User=root", "busybox-static"]
            if not os.geteuid():
                subprocess.run(["apt-get", "-qq", "update"], check=True)
            subprocess.run(download, cwd=directory, check=True)
            subprocess.run(["dpkg", "-x", next(directory.glob("*.deb")), directory], check=True)
            (directory / "complete").touch()
    return str(next(directory.rglob("bin/busybox")))
