import os
import platform
import subprocess
import sys

import pytest

COUNT_FAULTS = """
from resource import RUSAGE_SELF, getrusage
from streamclf.running.cluster.memory import reuse_memory

for wanted in (True, False):
    reuse_memory(wanted)
    before = getrusage(RUSAGE_SELF).ru_minflt
    for _ in range(100):
        bytearray(1 << 20)
    print(getrusage(RUSAGE_SELF).ru_minflt - before)
"""


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="only glibc reads the nanny's setting")
def test_pages_are_reused_during_a_job_and_given_back_after_it():
    environment = {**os.environ, "MALLOC_TRIM_THRESHOLD_": "65536"}
    output = subprocess.check_output([sys.executable, "-c", COUNT_FAULTS], env=environment)
    during, after = map(int, output.split())
    assert 10 * during < after
