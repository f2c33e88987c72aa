import os
import shutil
import subprocess
import sys
from pathlib import Path

import streamclf

FILES = {
    "__init__.py": "",
    "sizes.py": "STEP = 1\n",
    "unrelated.py": "",
    "inner.py": "from streamclf.jit import inlined\n@inlined\ndef scale(x):\n    return 2 * x\n",
    "outer.py": (
        "from streamclf import inner, unrelated\nfrom streamclf.jit import kernel\n"
        "from streamclf.sizes import STEP\n@kernel\ndef run(x):\n    return inner.scale(x) + STEP\n"
    ),
}
PROGRAM = "from streamclf.outer import run; print(run(10), len(run.stats.cache_hits))"


def test_machine_code_is_reused_only_while_it_is_current_and_whole(tmp_path):
    package = tmp_path / "streamclf"
    package.mkdir()
    for name in ("jit.py", "kernelcache.py", "simd.py"):
        shutil.copy(Path(streamclf.__file__).with_name(name), package)
    for name, text in FILES.items():
        (package / name).write_text(text)
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache"), "PYTHONPATH": str(tmp_path)}

    def result_and_hits():
        command = [sys.executable, "-B", "-c", PROGRAM]
        return subprocess.check_output(command, cwd=tmp_path, env=environment, text=True).strip()

    assert result_and_hits() == "21 0"
    (package / "inner.py").write_text(FILES["inner.py"].replace("2", "3"))
    assert result_and_hits() == "31 0"
    (package / "sizes.py").write_text("STEP = 2\n")
    assert result_and_hits() == "32 0"

    (index,), (code,) = tmp_path.rglob("*.nbi"), tmp_path.rglob("*.nbc")
    index.write_bytes(b"")
    assert result_and_hits() == "32 0"
    damaged = bytearray(code.read_bytes())
    damaged[len(damaged) // 4] ^= 1
    code.write_bytes(damaged)
    assert result_and_hits() == "32 0"

    (package / "unrelated.py").write_text("CHANGED = True\n")
    assert result_and_hits() == "32 1"
