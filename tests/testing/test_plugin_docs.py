"""The examples of docs/plugins.md, installed as a plugin and used."""

import re
import sys
import tomllib
from pathlib import Path

import pytest
from click.testing import CliRunner

from crowdd import LocalProject, events, formats, hookspecs, plugin, testing
from crowdd.cli.main import cli
from crowdd.registry import installed
from tests.installed_plugins import install

__all__ = ["install"]  # a fixture

PAGE = (Path(__file__).parents[2] / "docs" / "plugins.md").read_text()


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", PAGE, re.DOTALL)


@pytest.fixture
def module(install):
    [name] = tomllib.loads(blocks("toml")[0])["project"]["entry-points"]["crowdd"]
    install(name, "\n".join(blocks("python")))
    return sys.modules[installed().find("inference", "agreement-vote").__module__]


@pytest.mark.filterwarnings("error::UserWarning")
def test_the_examples_conform(module):
    module.test_my_plugin_conforms()


def test_a_batch_aggregator_takes_twenty_lines(module):
    assert len(blocks("python")[0].splitlines()) <= 20
    project = LocalProject(tomllib.loads(blocks("toml")[1]))
    votes = {"t1": "cat dog dog", "t2": "dog cat cat", "tied": "cat dog"}
    project.send(
        events.Answer(task, f"w{worker}", label)
        for task, labels in votes.items()
        for worker, label in enumerate(labels.split())
    )
    assert project.results().label == ["dog", "cat", "dog"]


def test_the_command_runs(module, tmp_path):
    (tmp_path / "project.toml").write_text(blocks("toml")[1])
    assert CliRunner().invoke(cli, ["count-labels", str(tmp_path / "project.toml")]).stdout == "2\n"


def test_the_file_format_reads_its_export(module, tmp_path):
    rows = ['p1,ana,"{""species"": ""wren""}",no', 'p1,bo,"{""species"": ""tit""}",yes']
    rows += ['p2,bo,"{""species"": ""tit""}",no']
    path = tmp_path / "birds.csv"
    path.write_text("\n".join(["photo_ref,spotter,sighting,withdrawn", *rows]))
    result = CliRunner().invoke(cli, ["aggregate", str(path)])
    assert [line[:6] for line in result.stdout.split()[1:]] == ["p1,wre", "p2,tit"]
    assert "1 withdrawn" in result.stderr


def test_every_hook_public_name_and_check_is_documented(module):
    hooks = [name for name in vars(hookspecs) if name.startswith("crowdd_")]
    assert [hook for hook in hooks if not hasattr(module, hook)] == []
    names = [*plugin.__all__, *formats.__all__, *testing.__all__]
    assert [name for name in names if not re.search(rf"[`.]{name}\b", PAGE)] == []
    checks = {finding.check for finding in testing.check("majority-vote")}
    assert [check for check in checks if f"\n| {check} |" not in PAGE] == []
