import re

from ansible_collections.kubeready.core.plugins.module_utils._execution.target import run_serialized_request


def test_internal_error_names_its_location_but_not_the_request():
    result = run_serialized_request("hunter2", print, start_time=0, has_progress=False)
    assert (result["failed"], result["ready"]) == (True, False)
    assert re.search(r"internal error \(\w+Error in \w+, line \d+ of \w+\.py\)", result["msg"])
    assert "hunter2" not in str(result)
