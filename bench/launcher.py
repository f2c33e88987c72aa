"""Run a command; write its wall time, CPU time and peak size to a file: `launcher.py FILE COMMAND...`.

A child's `ru_maxrss` starts at its parent's size. Started straight from the harness, every command would
seem at least as large as the harness; this parent takes about 10 MB.
"""

import os
import sys
import time

if __name__ == "__main__":
    report, *command = sys.argv[1:]
    start = time.perf_counter()
    _, status, usage = os.wait4(os.posix_spawnp(command[0], command, os.environ), 0)
    seconds = time.perf_counter() - start
    with open(report, "w") as file:
        peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
        print(seconds, usage.ru_utime + usage.ru_stime, peak, file=file)
    sys.exit(os.waitstatus_to_exitcode(status))
