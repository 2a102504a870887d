import json
import os
import subprocess
import sys
import tomllib

import pytest
from click.testing import CliRunner

from crowdd import registry
from crowdd.cli import plugins
from crowdd.cli.main import cli
from tests.installed_plugins import command, install, selector

__all__ = ["install"]  # a fixture


def run(*args):
    return CliRunner().invoke(cli, ["plugins", *map(str, args)], catch_exceptions=False)


def test_list_shows_package_version_kinds_and_options(install):
    install(
        "mine", selector("first", "class Options(plugin.StrategyOptions, frozen=True): n: int = 3")
    )
    lines = [" ".join(line.split()) for line in run("list").stdout.splitlines()]
    start = lines.index("first labeling plugin mine (trial_plugin_0 1.2)")
    assert lines[start + 1 : start + 3] == ["The first worker.", "options: n = 3"]
    shown = {each["name"]: each for each in json.loads(run("list", "--json").stdout)["strategies"]}
    assert (shown["first"]["options"], shown["first"]["default_for"]) == ({"n": 3}, [])
    assert shown["mapsat"]["default_for"] == ["concept"]


def test_list_says_what_did_not_load_and_why(install, monkeypatch):
    install("broken", "raise OSError('no \\x1b[2J disk')")
    install("clash", command("serve"))
    install("off", selector("first"))
    monkeypatch.setenv("CROWDD_DISABLE_PLUGINS", "off,mistyped")
    result = run("list")
    assert result.stderr.endswith("not installed: mistyped\n")
    shown = result.stdout
    assert "Disabled\n  plugin off (trial_plugin_2 1.2)\n" in shown
    assert "plugin broken (trial_plugin_0 1.2): OSError: no \\x1b[2J disk" in shown
    assert '"serve" is taken by crowdd itself' in shown


def test_check_takes_a_plugin_or_a_strategy(install):
    install("mine", selector("first"))
    for name in ("mine", "first"):
        result = run("check", name)
        assert result.exit_code == 0
        assert "expert_selector first (labeling): 10 passed" in result.stdout


def test_check_exits_with_1_for_a_failure_and_0_for_a_warning(install):
    install("wrong", selector("wrong").replace("workers[0]", "workers[99]"))
    install("terse", selector("terse").replace('"""The first worker."""', ""))
    install("broken", "import missing_dependency")
    install("clash", command("serve"))
    expected = {
        "wrong": (1, "(at trial_plugin_0.py:9)"),
        "terse": (0, "warning: setup: it has no docstring"),
        "broken": (1, "failed: load: ModuleNotFoundError"),
        "clash": (1, "taken by crowdd itself"),
    }
    for name, (status, words) in expected.items():
        result = run("check", name)
        assert result.exit_code == status
        assert words in result.stdout
    last = json.loads(run("check", "wrong", "--json").stdout)[-1]
    assert (last["check"], last["outcome"]) == ("valid results", "failed")


def test_check_says_why_a_name_is_unknown(install, monkeypatch):
    install("mine", selector("first"))
    monkeypatch.setenv("CROWDD_DISABLE_PLUGINS", "mine")
    assert "left out by CROWDD_PLUGINS or CROWDD_DISABLE_PLUGINS" in run("check", "mine").stderr
    assert 'did you mean "labeling"' in run("check", "labelling").stderr


def test_new_offers_every_hook():
    assert [hook.replace("-", "_") for hook in plugins.HOOKS] == [*registry.HOOKS, "command"]


@pytest.mark.slow
def test_a_new_package_passes_its_own_tests(tmp_path):
    folder = tmp_path / "My_vote"
    assert run("new", folder, *(f"--hook={hook}" for hook in plugins.HOOKS)).exit_code == 0
    project = tomllib.loads((folder / "pyproject.toml").read_text())["project"]
    assert not any("crowdd" in requirement for requirement in project["dependencies"])
    # What pip would write. `make test-plugins` installs one for real.
    [(name, module)] = project["entry-points"]["crowdd"].items()
    info = folder / "src" / f"{module}-0.1.0.dist-info"
    info.mkdir()
    (info / "METADATA").write_text(f"Name: {project['name']}\nVersion: 0.1.0\n")
    (info / "entry_points.txt").write_text(f"[crowdd]\n{name} = {module}\n")
    tests = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", "-W", "error::UserWarning"],
        cwd=folder,
        env={
            **os.environ,
            "PYTHONPATH": str(folder / "src"),
            "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
        },
        capture_output=True,
        text=True,
    )
    assert "7 passed in" in tests.stdout, tests.stdout


def test_new_writes_only_the_hooks_asked_for(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert "pip install --editable ./one\n" in run("new", "one").stdout
    run("new", "crowdd-two", "--hook", "expert_selector", "--hook", "Expert-Selector")
    assert {path.as_posix() for path in tmp_path.glob("*/src/*/[a-z]*.py")} == {
        f"{tmp_path}/one/src/crowdd_one/inference.py",
        f"{tmp_path}/crowdd-two/src/crowdd_two/expert_selector.py",
    }


@pytest.mark.parametrize(
    ("args", "words"),
    [
        (["my vote"], "cannot name a plugin"),
        (['a"b'], "cannot name a plugin"),
        (["2nd"], "cannot name a plugin"),
        (["x" * 41], "cannot name a plugin"),
        (["."], "cannot name a plugin"),
        (["common"], "is taken"),
        (["dawid-skene"], "is taken"),
        (["serve", "--hook", "command"], "is taken"),
        (["work"], "already exists"),
    ],
)
def test_new_refuses_without_writing(tmp_path, monkeypatch, args, words):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "work").mkdir()
    (tmp_path / "work" / "README.md").write_text("mine")
    result = run("new", *args)
    assert result.exit_code == 1
    assert words in result.stderr
    assert [path.read_text() for path in tmp_path.rglob("*.*")] == ["mine"]
