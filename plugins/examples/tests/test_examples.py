"""The strategies are found by the entry point, and used in real projects."""

import json
import subprocess
import sys
import tomllib
from pathlib import Path
from typing import Any

import pytest

from crowdd import LocalProject, SettingsError, events
from crowdd.testing import assert_conforms


def project_with(hook: str, strategy: dict[str, Any], **settings: Any) -> LocalProject:
    strategies = {"inference": "majority-vote", hook: strategy}
    return LocalProject({"labels": ["ham", "spam"], "strategies": strategies, **settings})


def queries(outputs: list[events.Outbound]) -> list[events.Query]:
    return [each for each in outputs if isinstance(each, events.Query)]


def test_the_plugin_conforms() -> None:
    assert_conforms("examples")


def test_priority_goes_by_the_longest_matching_prefix() -> None:
    weights = {"legal/": 5, "legal/old/": 0.5}
    project = project_with("feature_selector", {"name": "priority", "weights": weights})
    tasks = [events.TaskAdd(task) for task in ("legal/old/1", "blog/1", "legal/2")]
    asked = queries(project.send([*tasks, events.WorkerReady("w", 3)]))
    assert [query.task for query in asked] == ["legal/2", "blog/1", "legal/old/1"]


# Of two labels, an answer at 90% is worth 0.8 ln 9 = 1.76, and one at 70% 0.4 ln(7/3) = 0.34.
@pytest.mark.parametrize(("price", "asked"), [(4.5, "expert"), (6, "novice")])
def test_an_expert_is_asked_only_while_worth_the_price(price: float, asked: str) -> None:
    selector = {"name": "value-for-money", "prices": {"expert": price}}
    project = project_with("expert_selector", selector, dispatch="push", max_in_flight=1)
    workers = [
        events.WorkerAdd(worker, events.WorkerRecord(10_000, accuracy))
        for worker, accuracy in {"expert": 0.9, "novice": 0.7}.items()
    ]
    [query] = queries(project.send([*workers, events.TaskAdd("t")]))
    assert query.worker == asked


# Two votes for ham and one for spam give spam 1.5 / 4, so it wins from a cost of 5 / 3.
@pytest.mark.parametrize(("cost", "label"), [(1.6, "ham"), (1.7, "spam")])
def test_a_costly_miss_outweighs_the_majority(cost: float, label: str) -> None:
    project = project_with("recommender", {"name": "least-cost", "miss_costs": {"spam": cost}})
    votes = {"w0": "ham", "w1": "ham", "w2": "spam"}
    project.send(events.Answer("t", worker, vote) for worker, vote in votes.items())
    assert project.results().label == [label]


def test_a_cost_for_an_unknown_label_is_refused() -> None:
    with pytest.raises(SettingsError, match="miss_costs names 'spma'"):
        project_with("recommender", {"name": "least-cost", "miss_costs": {"spma": 2}})


def test_spot_checks_reach_every_worker_before_any_twice() -> None:
    project = project_with("verification_selector", {"name": "spot-check"})
    load = {"a": 3, "b": 5, "c": 4, "d": 6}
    project.send(
        events.Answer(f"{worker}{number}", worker, "ham")
        for worker, answers in load.items()
        for number in range(answers)
    )
    project.send([events.Verification("d0", "ham")])
    assert [task[0] for task in project.review(4)] == ["b", "c", "a", "d"]


def test_the_settings_in_the_readme_are_accepted() -> None:
    readme = (Path(__file__).parents[1] / "README.md").read_text()
    settings = tomllib.loads(readme.split("```toml")[1].split("```")[0])
    assert LocalProject(settings).settings.strategy("recommender")[0] == "least-cost"


def test_simulate_takes_an_installed_strategy() -> None:
    def simulated(selector: str) -> Any:
        flags = f"--expert-selector {selector} --runs 2 --queries 30 --jobs 1 --json"
        command = [sys.executable, "-m", "crowdd", "simulate", "experts", *flags.split()]
        return json.loads(subprocess.check_output(command))["predicted_success"]

    # At equal prices, the best value is the best quality.
    assert simulated("value-for-money") == simulated("greedy") != simulated("random")
