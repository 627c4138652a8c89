"""`make dist`: builds the tarball for Galaxy, which requires the repository URL in galaxy.yml."""

import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.support.ansible import BIN_DIRECTORY, REPOSITORY_ROOT
from tests.support.package import copy_checkout

_GIT_REMOTE_PATTERN = re.compile(
    r"(?:(?:https?|ssh|git)://)?(?:[^@/]+@)?([\w-]+(?:\.[\w-]+)+)(?::\d+/|[:/])(\S+?)(?:\.git)?/?"
)


def parse_repository_url(remote):
    """Return the https URL of the git remote `remote`, without credentials. Return None for a local path."""
    match = _GIT_REMOTE_PATTERN.fullmatch(remote.strip())
    return match and f"https://{match[1]}/{match[2]}"


def main(destination):
    origin = subprocess.run(
        ["git", "remote", "get-url", "origin"], cwd=REPOSITORY_ROOT, capture_output=True, text=True, check=False
    )
    repository_url = parse_repository_url(os.environ.get("REPOSITORY") or origin.stdout)
    if not repository_url:
        return "Galaxy requires a repository URL, and the git remote has none: run `make dist REPOSITORY=https://...`"
    with tempfile.TemporaryDirectory() as directory:
        metadata = copy_checkout(Path(directory)) / "galaxy.yml"
        metadata.write_text(metadata.read_text().replace('repository: ""', f"repository: {json.dumps(repository_url)}"))
        return subprocess.call(
            [
                BIN_DIRECTORY / "ansible-galaxy",
                "collection",
                "build",
                "--force",
                "--output-path",
                destination,
                directory,
            ]
        )


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
