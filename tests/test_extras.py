import json
import tomllib
from importlib import metadata
from pathlib import Path

import pytest

from crowdd import CrowddError
from crowdd.extras import require


@pytest.mark.parametrize(
    ("origin", "command"),
    [
        ({"url": "file:///src/my%20crowdd"}, "pip install '/src/my crowdd[parquet]'"),
        (
            {"url": "file:///src/crowdd", "dir_info": {"editable": True}},
            "pip install --editable '/src/crowdd[parquet]'",
        ),
        *(
            (
                {"url": url, "vcs_info": {"vcs": "git", "commit_id": "a0d1"}},
                f"pip install 'crowdd[parquet] @ git+{named}@a0d1'",
            )
            for url, named in [
                ("file:///src/crowdd.git", "file://localhost/src/crowdd.git"),
                ("https://example.org/crowdd.git", "https://example.org/crowdd.git"),
            ]
        ),
        ({}, "pip install '.[parquet]' (in your clone of crowdd)"),
    ],
)
def test_a_missing_extra_gives_the_command_with_the_projects_path(monkeypatch, origin, command):
    monkeypatch.setattr(metadata.PathDistribution, "read_text", lambda *_: json.dumps(origin))
    with pytest.raises(CrowddError) as raised:
        require("not_installed.part", "parquet", "Parquet")
    assert str(raised.value) == f"Parquet needs not_installed; install it with: {command}"


def test_the_extra_all_has_every_extra_for_users():
    project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
    extras = project["optional-dependencies"]
    for name in extras.keys() - {"test", "lint", "benchmarks", "browser"}:
        assert set(extras[name]) <= set(extras["all"]), name
