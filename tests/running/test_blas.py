import subprocess
import sys

# In a process of its own: the limit is the whole process's, and so is shared with whatever else runs there.
PROGRAM = """
from threadpoolctl import threadpool_info, threadpool_limits
import streamclf
from streamclf.models.exact import newton

def show():
    print(min(each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"))

whitening = newton._whitening
newton._whitening = lambda given: show() or whitening(given)
with threadpool_limits(2):
    streamclf.train("rows.csv", streamclf.Spec(label="y", numeric=("x",)), "glm")
    show()
"""


def test_blas_has_one_thread_during_a_fit_and_its_own_number_after(tmp_path):
    (tmp_path / "rows.csv").write_text("x,y\n" + "".join(f"{row % 7},{row % 2}\n" for row in range(99)))
    assert subprocess.check_output([sys.executable, "-c", PROGRAM], cwd=tmp_path).split() == [b"1", b"2"]
