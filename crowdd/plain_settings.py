"""Settings as plain values, before they are checked: reading, merging and short forms."""

import re
import tomllib
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from crowdd.errors import SettingsError, quoted


def read_toml(path: str | Path) -> dict[str, Any]:
    try:
        text = Path(path).read_text(encoding="utf-8-sig")
        return tomllib.loads(text)
    except UnicodeDecodeError:
        raise SettingsError(f"{path}: TOML must be saved as UTF-8") from None
    except tomllib.TOMLDecodeError as error:
        # Quoting the line shows what cannot be seen in an editor, such as a no-break space.
        place = re.search(r"at line (\d+)", str(error))
        line = ": " + quoted(text.split("\n")[int(place[1]) - 1]) if place else ""
        raise SettingsError(f"{path}: {error}{line}") from None
    except (OSError, RecursionError) as error:
        raise SettingsError(f"{path}: {getattr(error, 'strerror', error)}") from None


def merged(values: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    result = dict(values)
    for key, change in _features_as_table(changes).items():
        present = result.get(key)
        if change is None:
            result.pop(key, None)
        elif not isinstance(change, Mapping):
            result[key] = change
        elif key == "strategies":
            result[key] = _merged_strategies(present or {}, change)
        else:
            result[key] = merged(present if isinstance(present, Mapping) else {}, change)
    return result


def _merged_strategies(present: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """Options alone adjust the strategy in use; a name starts afresh."""
    result = dict(present)
    for hook, change in changes.items():
        if isinstance(change, Mapping) and "name" not in change:
            choice = result.get(hook) or {}
            change = merged({"name": choice} if isinstance(choice, str) else choice, change)
        result[hook] = change
    return result


def _features_as_table(values: Mapping[str, Any]) -> dict[str, Any]:
    features = values.get("features")
    if not isinstance(features, list | tuple):
        return dict(values)
    names = [str(name) for name in features]
    check_distinct("features", names)
    return {**values, "features": {name: {} for name in names}}


def spelled_out(values: Mapping[str, Any]) -> dict[str, Any]:
    """Expand the short forms: features as a list, integer labels, a kind left to be inferred."""
    result = _features_as_table(values)
    if result.get("features") and not result.get("labels"):
        result.setdefault("kind", "concept")
    if isinstance(labels := result.get("labels"), list | tuple):
        result["labels"] = [str(label) if type(label) is int else label for label in labels]
    return result


def check_distinct(what: str, names: list[str]) -> None:
    for name, count in Counter(names).items():
        if count > 1:
            raise SettingsError(f"{quoted(name)} is among the {what} twice")
