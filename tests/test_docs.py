"""The docs name everything that there is, and their examples run."""

import os
import re
import subprocess
import sys
import tomllib
from pathlib import Path
from typing import get_args

import pytest

import crowdd
from crowdd import LocalProject, events, hookspecs, limits
from crowdd.daemon.health import COUNTERS
from crowdd.daemon.metrics import PROJECT_GAUGES
from tests.surface import built_in_strategies, commands

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").rglob("*.md"))]
PAGE_OF_KIND = {"labeling": "labeling", "concept": "concept", "values": "kinds"}


def page(name):
    return (ROOT / "docs" / f"{name}.md").read_text()


def blocks(name, language):
    found = re.findall(rf"^```{language}\n(.*?)^```", page(name), re.MULTILINE | re.DOTALL)
    assert found
    return found


def missing(names, text):
    return [name for name in names if not re.search(rf"`{re.escape(name)}[`( .]", text)]


def test_every_event_and_field_is_documented():
    rows = page("protocol").splitlines()
    for kind in (*get_args(events.Inbound), *get_args(events.Outbound)):
        [row] = [row for row in rows if row.startswith(f"| `{kind.__struct_config__.tag}` |")]
        assert missing(set(kind.__struct_fields__) - {"id", "unusable"}, row) == []
    reasons = (events.StopReason, events.CancelReason, events.NoWorkReason, events.FinishReason)
    assert missing([value for each in reasons for value in get_args(each)], page("protocol")) == []


def test_every_setting_hook_command_and_public_name_is_documented():
    assert missing(crowdd.Settings.__struct_fields__, page("settings")) == []
    assert missing([n for n in vars(hookspecs) if n.startswith("crowdd_")], page("plugins")) == []
    assert missing(crowdd.__all__, page("python")) == []
    called = [words for words in commands() if not words.startswith("simulate ")]
    assert missing([f"crowdd {words}" for words in called], page("commands")) == []


def test_every_strategy_and_option_is_documented_for_its_kind():
    for offer in built_in_strategies():
        names = [offer.strategy.name, *offer.strategy.Options.__struct_fields__]
        pages = [PAGE_OF_KIND.get(kind, f"kinds/{kind}") for kind in offer.strategy.kinds]
        assert missing(names, "".join(map(page, pages))) == []


def test_the_limits_are_the_documented_ones():
    stated = page("operations").partition("## Limits")[2]
    counts = [v for name, v in vars(limits).items() if name.isupper() and "BYTES" not in name]
    assert [count for count in counts if f" {count:,}" not in stated] == []


def test_metrics_are_documented_and_alerts_use_none_but_those():
    names = {f"crowdd_{name}_total" for name in (*COUNTERS, "restarts")}
    names |= {"crowdd_healthy", *(f"crowdd_project_{name}" for name in PROJECT_GAUGES)}
    assert missing(names, page("operations")) == []
    assert set(re.findall(r"crowdd_\w+", (ROOT / "deploy/alerts.yaml").read_text())) <= names


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.name)
def test_links_lead_somewhere(path):
    links = re.findall(r'(?:\]\(|src=")(?!http)([^)#"]*)#?([^)"]*)[)"]', path.read_text())
    for target, anchor in links:
        linked = path.parent / target if target else path
        assert linked.exists(), target
        if anchor:
            titles = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", t.lower()).replace(" ", "-") for t in titles]


def test_the_example_settings_make_projects():
    kinds = [LocalProject(tomllib.loads(text)).settings.kind for text in blocks("settings", "toml")]
    assert kinds == ["labeling", "concept"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "language", "expected"),
    [
        ("getting-started", "sh", "photo-1,finch,"),
        ("files", "sh", "p2,elm,"),
        ("crowd", "sh", '"task": "t17", "worker": "w7"'),
        ("protocol", "sh", '"task":"t2","worker":"w1"'),
        ("python", "python", "photo-1 finch"),
        ("models", "python", "resnet is about "),
    ],
)
def test_the_examples_run(redis_server, daemon, tmp_path, name, language, expected):
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    env = {**os.environ, "PATH": path, "CROWDD_REDIS_URL": redis_server.url}
    shell = ["sh", "-ec"] if language == "sh" else [sys.executable, "-c"]
    script = "\n".join(blocks(name, language))
    done = subprocess.run(
        [*shell, script], env=env, cwd=tmp_path, capture_output=True, text=True, timeout=120
    )
    assert done.returncode == 0, done.stderr
    assert expected in done.stdout


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("quality", r"Bought \d+ answers and \d+ checks.\nProved that at most 2\d of 500 .*\n"),
        ("screening", r"Benched guesser. .*\n"),
        ("labeling", r"(\S+ \['finch', 'wren', 'wren'\] .*\n){3}"),
        ("concept", r"(Asking .*\n)+\{'eggs': True, 'rum': True, 'garlic': False\} 0.9[5-9]\d*\n"),
    ],
    ids=["quality", "screening", "labeling", "concept"],
)
def test_the_examples_with_no_daemon_print_what_their_guides_say(capsys, name, expected):
    exec(blocks(name, "python")[0], {})
    assert re.fullmatch(expected, capsys.readouterr().out)


def test_the_table_of_contents_leads_to_every_page():
    contents = page("README")
    names = [path.relative_to(ROOT / "docs").as_posix() for path in PAGES[2:]]
    assert [name for name in names if f"({name}" not in contents] == ["README.md"]
