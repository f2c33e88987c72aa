import os
import platform
import subprocess
import sys

import pytest

pytestmark = pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="these limits are glibc's")

COUNT_FAULTS = """
from resource import RUSAGE_SELF, getrusage
from streamclf.running.allocator import override_nanny, raise_limits

for step in ({steps}):
    step()
    before = getrusage(RUSAGE_SELF).ru_minflt
    for _ in range(50):
        [bytearray(1 << 20) for _ in range(8)]
    print(getrusage(RUSAGE_SELF).ru_minflt - before)
"""


def page_faults(steps, **settings):
    environment = {name: value for name, value in os.environ.items() if not name.startswith("MALLOC_")}
    program = [sys.executable, "-c", COUNT_FAULTS.format(steps=steps)]
    return map(int, subprocess.check_output(program, env=environment | settings).split())


def test_pages_are_reused_once_the_limits_are_raised():
    before, after = page_faults("lambda: None, raise_limits")
    assert 10 * after < before


def test_a_worker_reuses_pages_during_a_job_and_gives_them_back_after_it():
    steps = "lambda: override_nanny(True), lambda: override_nanny(False)"
    during, after = page_faults(steps, MALLOC_TRIM_THRESHOLD_="65536")
    assert 10 * during < after
