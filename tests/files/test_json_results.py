import json

import pytest

from crowdd import LocalProject
from crowdd.files import json_results


@pytest.mark.parametrize("n_tasks", [0, 1, 2, 7])
def test_json_written_in_portions_is_one_document_with_every_probability(
    n_tasks, tmp_path, monkeypatch
):
    labels = [f"label {number}" for number in range(12)]
    monkeypatch.setattr(json_results, "_PROBABILITIES_AT_ONCE", 2 * len(labels))
    tasks = [f'é "{number}"\n  }}\n}}' for number in range(n_tasks)]
    project = LocalProject({"labels": labels})
    project.send([{"type": "answer", "task": t, "worker": "w", "label": labels[3]} for t in tasks])
    results = project.results()

    json_results.write_results_json(tmp_path / "out.json", results)

    text = (tmp_path / "out.json").read_text("ascii")
    document = json.loads(text)
    assert text == json.dumps(document, indent=2) + "\n"
    assert list(document["tasks"]) == tasks
    assert [row["probabilities"] for row in document["tasks"].values()] == [
        dict(zip(labels, row, strict=True)) for row in results.probabilities.tolist()
    ]
