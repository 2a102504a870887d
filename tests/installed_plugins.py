"""Plugins that importlib.metadata finds as it finds those that pip installed."""

import sys

import pytest

from crowdd import registry


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Gives install(name, source), which adds a package with that plugin. None: it has no code."""
    site = tmp_path / "site"
    site.mkdir()
    monkeypatch.delenv("CROWDD_PLUGINS", raising=False)
    monkeypatch.delenv("CROWDD_DISABLE_PLUGINS", raising=False)
    modules = []

    def add(name, source):
        module = f"trial_plugin_{len(modules)}"
        modules.append(module)
        if source is not None:
            (site / f"{module}.py").write_text(source)
        info = site / f"{module}-1.2.dist-info"
        info.mkdir()
        (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {module}\nVersion: 1.2\n")
        (info / "entry_points.txt").write_text(f"[crowdd]\n{name} = {module}\n")
        monkeypatch.syspath_prepend(site)
        registry.installed.cache_clear()

    yield add
    registry.installed.cache_clear()
    for module in modules:
        sys.modules.pop(module, None)


def selector(name, body="pass"):
    """The source of a plugin with one sound expert selector, to which body adds."""
    return f'''
from crowdd import plugin

class First(plugin.ExpertSelector):
    """The first worker."""
    name = {name!r}
    kinds = ("labeling",)
    def select(self, view, pick, workers, rng):
        return workers[0]
    {body}

@plugin.hookimpl
def crowdd_expert_selectors():
    return [First]
'''


def command(name):
    return f"""
import click
from crowdd import plugin

@plugin.hookimpl
def crowdd_commands():
    return [click.Command({name!r}, callback=lambda: click.echo("from the plugin"))]
"""
