"""Write the package of `crowdd plugins new`, from the templates in plugin_template/."""

import re
from collections.abc import Sequence
from pathlib import Path

import jinja2

from crowdd.cli.main import COMMANDS
from crowdd.errors import InputError, quoted
from crowdd.plugin import API_VERSION
from crowdd.registry import HOOKS, Registry

NAME_LENGTH = 40
# What each hook's template defines.
_DEFINED = {
    "inference": "WeightedVote",
    "feature_selector": "FewestAnswers",
    "expert_selector": "LeastUsed",
    "recommender": "FavouredLabel",
    "verification_selector": "SmallestMargin",
    "command": "command",
}


def write_package(folder: Path, hooks: Sequence[str], registry: Registry) -> None:
    name = folder.name
    package = "crowdd-" + name.lower().replace("_", "-").removeprefix("crowdd-")
    module = package.replace("-", "_")
    _check_name(name, hooks, registry)
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} already exists; choose another name, or remove it")
    templates = {
        "pyproject.toml": "pyproject.toml",
        "README.md": "README.md",
        f"src/{module}/__init__.py": "hooks.py",
        **{f"src/{module}/{hook}.py": f"{hook}.py" for hook in hooks},
        f"tests/test_{module}.py": "tests.py",
    }
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("crowdd.cli", "plugin_template"),
        undefined=jinja2.StrictUndefined,
        keep_trailing_newline=True,
        trim_blocks=True,
    )
    values = {
        "name": name,
        "package": package,
        "module": module,
        "api_version": API_VERSION,
        "defined": {hook: _DEFINED[hook] for hook in sorted(hooks)},
        "strategies": {key: hook for key, hook in HOOKS.items() if key in hooks},
    }
    for path, template in templates.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        text = environment.get_template(f"{template}.jinja").render(values)
        (folder / path).write_text(text, encoding="utf-8")
    (folder / "src" / module / "py.typed").touch()


def _check_name(name: str, hooks: Sequence[str], registry: Registry) -> None:
    if len(name) > NAME_LENGTH or not re.fullmatch(r"[A-Za-z]([-_]?[A-Za-z0-9])*", name):
        raise InputError(
            f"{quoted(name)} cannot name a plugin; use up to {NAME_LENGTH} letters, digits and "
            "single hyphens, with a letter first, such as my-vote"
        )
    taken = {origin.plugin for origin in [*registry.loaded, *registry.disabled]}
    taken |= {strategy for hook, strategy in registry.offers if hook in hooks}
    if "command" in hooks:
        taken = taken.union(registry.commands, *COMMANDS.values())
    if name in taken:
        raise InputError(f"the name {quoted(name)} is taken by what is installed; choose another")
