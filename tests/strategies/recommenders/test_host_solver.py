import subprocess
import sys

import pytest

# HiGHS keeps its number of threads for the life of a process, so each order needs a new one.
PROGRAM = """
import highspy
from crowdd import LocalProject, Settings

def host():
    solver = highspy.Highs()
    solver.silent()
    solver.setOptionValue("threads", 3)
    solver.addConstr(solver.addBinary() <= 1)
    assert solver.run() == highspy.HighsStatus.kOk

def project():
    rows = [{"weights": {"a": 1, "b": 1}, "at_least": 1, "at_most": 1}]
    LocalProject(Settings.from_dict({"features": ["a", "b"], "constraints": {"rows": rows}}))
"""


@pytest.mark.parametrize("order", ["host(); project(); host()", "project(); host(); project()"])
def test_host_program_may_use_highs_with_other_threads(order):
    run = subprocess.run([sys.executable, "-c", PROGRAM + order], capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
