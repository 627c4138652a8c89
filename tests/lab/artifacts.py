"""The programs and container images of a node, downloaded once into the cache. No registry is needed."""

import hashlib
import io
import json
import os
import re
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

from tests.cluster import binaries

REGISTRY = "lab.invalid"
# wait_network selects this image from the Node's status.images, by its repository name and its tag.
BUSYBOX_IMAGE = f"{REGISTRY}/busybox:stable"
PYTHON_IMAGE = f"{REGISTRY}/python:3.9"
PAUSE_IMAGE = f"{REGISTRY}/pause:3.10.1"
ARTIFACT_DIRECTORY = binaries.CACHE_DIRECTORY / f"lab-{binaries.KUBERNETES_VERSION}-4"
# These are unpacked and not installed, because installing them would start their services on the host.
_UNPACKED_PACKAGES = ("containerd", "runc", "containernetworking-plugins", "busybox-static")
_PACKAGES_BY_PROGRAM = {"ip": "iproute2", "nft": "nftables", "iptables": "iptables", "sudo": "sudo", "pkill": "procps"}
_SEARCH_PATH = "/usr/sbin:/usr/bin:/sbin:/bin"


def find_missing_requirement():
    """Return a description of what the host needs in order to run nodes, or None."""
    if sys.platform != "linux" or os.uname().machine != "x86_64":
        return "Linux on x86-64"
    if os.geteuid():
        return "root, to create namespaces and mounts"
    if not (shutil.which("apt-get") and shutil.which("dpkg")):
        return "Debian or Ubuntu, whose packages provide containerd and runc"
    if subprocess.run(["unshare", "--net", "--mount", "--pid", "--fork", "true"], check=False).returncode:
        return "permission to create namespaces, which an unprivileged container does not have"
    return None


def _run_apt_get(*arguments, cwd=None):
    env = {**os.environ, "DEBIAN_FRONTEND": "noninteractive"}
    subprocess.run(["apt-get", "-qq", *arguments], cwd=cwd, env=env, check=True, stdout=subprocess.DEVNULL)


def _write_archive(target, files):
    with tarfile.open(target, "w") as tar:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            tar.addfile(member, io.BytesIO(content))


def _list_shared_libraries(program):
    return re.findall(
        r"=> (/\S+)", subprocess.run(["ldd", program], capture_output=True, text=True, check=False).stdout
    )


def _build_layer(programs, directories):
    """Return a tar of `programs`, their shared libraries, `directories`, and a symlink for each busybox applet."""
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w", dereference=True) as tar:
        libraries = {"/lib64/ld-linux-x86-64.so.2"}
        for directory, name in directories:
            tar.add(directory, name, filter=lambda member: None if member.name.endswith((".pyc", ".a")) else member)
            for extension in directory.glob("lib-dynload/*.so"):
                libraries.update(_list_shared_libraries(extension))
        for program in map(Path, programs):
            # kubeadm starts kube-proxy by this path.
            tar.add(program, f"usr/local/bin/{program.name}")
            libraries.update(_list_shared_libraries(program))
            if program.name == "busybox":
                for command in set(subprocess.check_output([program, "--list"], text=True).split()) - {"busybox"}:
                    link = tarfile.TarInfo(f"bin/{command}")
                    link.type, link.linkname = tarfile.SYMTYPE, "/usr/local/bin/busybox"
                    tar.addfile(link)
        for library in sorted(libraries):
            # A conda program loads its libraries from ../lib, relative to the executable.
            is_conda_library = library.startswith(str(binaries.CACHE_DIRECTORY))
            tar.add(library, f"usr/local/lib/{Path(library).name}" if is_conda_library else library.lstrip("/"))
    return buffer.getvalue()


def _build_image(reference, programs, entrypoint=(), directories=()):
    layer = _build_layer(programs, directories)
    config = {
        "os": "linux",
        "architecture": "amd64",
        "config": {"Env": ["PATH=/usr/local/bin:/bin"], "Entrypoint": list(entrypoint)},
        "rootfs": {"type": "layers", "diff_ids": [f"sha256:{hashlib.sha256(layer).hexdigest()}"]},
    }
    index = [{"RepoTags": [reference], "Config": "config", "Layers": ["layer"]}]
    files = {"layer": layer, "config": json.dumps(config).encode(), "manifest.json": json.dumps(index).encode()}
    _write_archive(get_image_archive_path(reference), files)


def get_image_archive_path(reference):
    return ARTIFACT_DIRECTORY / "images" / f"{re.sub(r'[^a-z0-9]', '-', reference)}.tar"


def find_unpacked_program(name):
    return next(path for path in (ARTIFACT_DIRECTORY / "debian").rglob(name) if path.parent.name in ("bin", "sbin"))


def _build_artifacts():
    shutil.rmtree(ARTIFACT_DIRECTORY, ignore_errors=True)
    for subdirectory in ("downloads", "images"):
        (ARTIFACT_DIRECTORY / subdirectory).mkdir(parents=True)
    _run_apt_get("download", "-o", "APT::Sandbox::User=root", *_UNPACKED_PACKAGES, cwd=ARTIFACT_DIRECTORY / "downloads")
    for package in (ARTIFACT_DIRECTORY / "downloads").iterdir():
        subprocess.run(["dpkg", "-x", package, ARTIFACT_DIRECTORY / "debian"], check=True)
    version, busybox = f"v{binaries.KUBERNETES_VERSION}", find_unpacked_program("busybox")
    for server in ("kube-apiserver", "kube-controller-manager", "kube-scheduler"):
        _build_image(f"{REGISTRY}/{server}:{version}", [binaries.get_kubernetes_binary(server)])
    _build_image(
        f"{REGISTRY}/kube-proxy:{version}",
        [binaries.get_kubernetes_binary("kube-proxy"), _find_installed_program("nft")],
    )
    _build_image(f"{REGISTRY}/etcd:3.4.16-0", [binaries.get_kubernetes_binary("etcd")])
    _build_image(
        f"{REGISTRY}/coredns:v1.8.4", [binaries.install_packages("coredns==1.8.4") / "bin/coredns"], ["coredns"]
    )
    _build_image(PAUSE_IMAGE, [busybox], ["sleep", "999999999"])
    _build_image(BUSYBOX_IMAGE, [busybox])
    python = Path(binaries.get_bare_python())
    _build_image(PYTHON_IMAGE, [python], directories=[(python.parents[1] / "lib/python3.9", "usr/local/lib/python3.9")])
    for key in ("host", "user"):
        keygen = binaries.get_openssh_prefix() / "bin/ssh-keygen"
        subprocess.run([keygen, "-q", "-t", "ed25519", "-N", "", "-f", ARTIFACT_DIRECTORY / key], check=True)


def _find_installed_program(program):
    return shutil.which(program, path=_SEARCH_PATH)


def fetch_artifacts():
    """Download and install everything in advance, because the nodes' network namespace has no external route."""
    missing_packages = [
        package for program, package in _PACKAGES_BY_PROGRAM.items() if not _find_installed_program(program)
    ]
    is_built = (ARTIFACT_DIRECTORY / "complete").exists()
    if missing_packages or not is_built:
        print("Fetching the programs of a node...", flush=True)
        _run_apt_get("update")
    if missing_packages:
        _run_apt_get("install", "-y", "--no-install-recommends", *missing_packages)
    if not is_built:
        _build_artifacts()
        (ARTIFACT_DIRECTORY / "complete").touch()
    binaries.get_kubernetes_binary("kubeadm")
    binaries.get_bare_python()
    binaries.get_openssh_prefix()
