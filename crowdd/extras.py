"""Libraries that come with an extra, and how to install one that is missing."""

import json
import shlex
from importlib import import_module, metadata
from typing import Any
from urllib.parse import urlsplit

from crowdd.errors import CrowddError


def require(module: str, extra: str, purpose: str) -> Any:
    """The module. If it is not installed, raises CrowddError with the command that installs it."""
    try:
        return import_module(module)
    except ImportError:
        raise CrowddError(
            f"{purpose} needs {module.partition('.')[0]}; install it with: {install_command(extra)}"
        ) from None


def install_command(extra: str) -> str:
    """It names the place that crowdd came from: a bare name could be someone else's package."""
    from urllib.request import url2pathname  # Its module is slow to import.

    origin = json.loads(metadata.distribution("crowdd").read_text("direct_url.json") or "{}")
    url = urlsplit(origin.get("url", ""))
    if vcs := origin.get("vcs_info"):
        # The pip that comes with Python 3.11 refuses a URL with no host here.
        place = origin["url"].replace("file:///", "file://localhost/", 1)
        source = f"{vcs['vcs']}+{place}@{vcs['commit_id']}"
        return f"pip install {shlex.quote(f'crowdd[{extra}] @ {source}')}"
    if url.scheme != "file":
        return f"pip install '.[{extra}]' (in your clone of crowdd)"
    editable = "--editable " if origin.get("dir_info", {}).get("editable") else ""
    return f"pip install {editable}{shlex.quote(f'{url2pathname(url.path)}[{extra}]')}"
