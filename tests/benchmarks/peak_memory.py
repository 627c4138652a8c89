"""`python -m tests.benchmarks.peak_memory REPORT COMMAND...` writes the peak RSS of the command's largest process.

The value is in kB. This is a separate small process because a child's ru_maxrss starts at the RSS of its parent.
"""

import resource
import subprocess
import sys
from pathlib import Path

from tests.cluster.processes import set_parent_death_signal

exit_code = subprocess.call(sys.argv[2:], preexec_fn=set_parent_death_signal)
Path(sys.argv[1]).write_text(str(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss))
sys.exit(exit_code)
