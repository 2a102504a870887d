"""Write the public records as a user of a release would have pickled them.

Run `python tests/store/pickled_records.py FILE` with the release installed.
"""

import pickle
import sys
from pathlib import Path

import msgspec
import numpy as np

from crowdd import AnswerColumns, LocalProject, Status
from crowdd import events as e


def records():
    project = LocalProject({"labels": ["cat", "dog"]})
    answers = [
        e.Answer(f"t{task}", worker, "cat" if task % 2 or worker == "d" else "dog")
        for task in range(12)
        for worker in "abcd"
    ]
    inputs = [e.TaskAdd("t0", ("a",), id="1"), e.WorkerAdd("a", e.WorkerRecord(9, 0.8), id="2")]
    outputs = project.send([*inputs, *answers, e.Verification("t1", "cat", audit=True)], now=0)
    summary = project.summary()
    serving = {"lag": 1, "unread": 2, "owner": None, "halted": None, "lost_entries": 0}
    return {
        "inputs": inputs,
        "outputs": outputs,
        "settings": project.settings,
        "columns": AnswerColumns(["t"], ["a"], ["cat"], *np.zeros((3, 1), int)),
        "results": project.results(),
        "workers": project.workers(),
        "explanation": project.explain("t1"),
        "summary": summary,
        "status": Status(**msgspec.structs.asdict(summary), name="pets", warnings=[], **serving),
    }


if __name__ == "__main__":
    Path(sys.argv[1]).write_bytes(pickle.dumps(records()))
