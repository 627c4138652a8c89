import subprocess
import zipfile

from ansible_collections.kubeready.core.plugins.module_utils._execution import zip_imports

from tests.cluster import binaries

SLOW_MODULE = """
import time
import __main__

__main__.import_started.set()
time.sleep(0.5)
VALUE = "initialized"
"""
SCRIPT = """
import sys, threading

sys.path.insert(0, sys.argv[1])
from zip_imports import enable_thread_safe_zip_imports

enable_thread_safe_zip_imports()
import_started = threading.Event()
threading.Thread(target=__import__, args=["package.slow"]).start()
import_started.wait(30)
from package.slow import VALUE

print(VALUE)
"""


def test_import_from_zip_waits_for_another_thread_on_the_oldest_python(tmp_path):
    payload_path = tmp_path / "payload.zip"
    with zipfile.ZipFile(payload_path, "w") as payload:
        payload.write(zip_imports.__file__, "zip_imports.py")
        payload.writestr("package/__init__.py", "")
        payload.writestr("package/slow.py", SLOW_MODULE)
    command = [binaries.get_bare_python(), "-c", SCRIPT, payload_path]
    assert subprocess.check_output(command, text=True) == "initialized\n"
