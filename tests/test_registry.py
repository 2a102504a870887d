import pytest

from crowdd import SettingsError
from crowdd.registry import load_plugins
from tests.installed_plugins import command, install, selector

__all__ = ["install"]  # a fixture

SOUND = selector("faulty")
OPTIONS = "class Options(plugin.StrategyOptions, frozen=True): "
FAULTS = {
    "No module named": None,
    "SyntaxError": "def",
    "RuntimeError: no licence": "raise RuntimeError('no licence')",
    "SystemExit": "raise SystemExit(3)",
    "CancelledError": "import asyncio; raise asyncio.CancelledError",
    "GeneratorExit": SOUND.replace("return [First]", "raise GeneratorExit"),
    "written for plugin API 2, not 1": SOUND + "CROWDD_API_VERSION = 2",
    "implements no hook": "",
    "lacks the @hookimpl decorator": SOUND.replace("@plugin.hookimpl", ""),
    'did you mean "crowdd_expert_selectors"': SOUND.replace("_selectors", "_selector"),
    "ZeroDivisionError": SOUND.replace("[First]", "1 / 0"),
    "must return a list": SOUND.replace("[First]", "First"),
    "crowdd_expert_selectors returned nothing": SOUND.replace("return [First]", "[First]"),
    "not a Recommender class": SOUND.replace("expert_selectors", "recommenders"),
    "First has no name": selector(None),
    "First does not implement select": SOUND.replace("def select", "def choose"),
    "First.kinds must be a tuple": selector("faulty", "kinds = ('labeling')"),
    "First.kinds must hold": selector("faulty", "kinds = ('labelling',)"),
    "First.needs must be a tuple": selector("faulty", "needs = 'types'"),
    "subclass of StrategyOptions": selector("faulty", "class Options: size = 1"),
    "needs a plain default": selector("faulty", OPTIONS + "size: int"),
    'cannot have a field "name"': selector("faulty", OPTIONS + "name: str = ''"),
    "not a named click command": SOUND + command(None),
}


def reasons(registry):
    return [(failure.origin.plugin, failure.reason) for failure in registry.failures]


@pytest.mark.parametrize("words", FAULTS)
def test_a_broken_plugin_is_reported_and_stops_no_other(install, words):
    install("before", selector("early"))
    install("broken", FAULTS[words])
    install("later", selector("late"))
    registry = load_plugins()
    [(plugin, reason)] = reasons(registry)
    assert plugin == "broken"
    assert words in reason
    assert [registry.find("expert_selector", name).name for name in ("early", "late")] == [
        "early",
        "late",
    ]
    with pytest.raises(SettingsError, match="see `crowdd plugins list`"):
        registry.find("expert_selector", "faulty")


def test_a_taken_name_stays_with_its_holder_and_the_rest_of_the_plugin_loads(install):
    install("a", selector("greedy") + command("hello"))
    install("b", command("hello") + selector("mine"))
    install("c", command("serve"))
    install("common", selector("usurper"))
    registry = load_plugins(taken_commands=["serve"])
    assert reasons(registry) == [
        ("a", 'the name of expert selector "greedy" is taken by plugin common'),
        ("b", 'the name of command "hello" is taken by plugin a'),
        ("c", 'the name of command "serve" is taken by crowdd itself'),
        ("common", "another plugin has this name"),
    ]
    assert registry.offers["expert_selector", "greedy"].origin.package == "crowdd"
    assert registry.offers["expert_selector", "mine"].origin.version == "1.2"
    assert "serve" not in registry.commands


@pytest.mark.parametrize(
    ("allowed", "disabled", "loaded"),
    [("", "c", "ab"), ("a", "", "a"), ("a, b", "", "ab"), ("a,b", "a", "b"), ("none", "", "")],
)
def test_plugins_are_allowed_and_disabled_by_name(install, monkeypatch, allowed, disabled, loaded):
    install("a", selector("a"))
    install("b", selector("b"))
    install("c", "raise RuntimeError('a disabled plugin is never imported')")
    monkeypatch.setenv("CROWDD_PLUGINS", allowed)
    monkeypatch.setenv("CROWDD_DISABLE_PLUGINS", disabled)
    registry = load_plugins()
    assert registry.failures == []
    assert {name for _, name in registry.offers} & set("abc") == set(loaded)
    assert {each.plugin for each in registry.disabled} & set("abc") == set("abc") - set(loaded)
    assert registry.find("expert_selector", "greedy")
