"""Sentence embeddings, kept on disk so that each text is embedded once.

A refit runs in a process that then ends, so memory could not keep them.
"""

import hashlib
import math
import os
import sqlite3
import time
from contextlib import closing
from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
import platformdirs
from numpy.typing import NDArray

from crowdd.errors import CrowddError, PluginError, quoted
from crowdd.extras import require

TEXTS_PER_WRITE = 256  # A refit that is ended loses no more work than this.

_deadline = math.inf


class OutOfTimeError(Exception):
    """Some texts are not embedded yet. Those that are have been kept."""


def stop_after(seconds: float) -> None:
    """Embed new texts only for so much longer. A forked job calls it as it starts."""
    global _deadline
    _deadline = time.monotonic() + seconds


def cache_path() -> Path:
    folder = os.environ.get("CROWDD_CACHE_DIR") or platformdirs.user_cache_dir("crowdd")
    return Path(folder) / "embeddings.sqlite"


class Embedder:
    """name is that of a sentence-transformers model, or its folder."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __call__(self, texts: list[str]) -> NDArray[np.float32]:
        """(texts, the model's width). Raises PluginError or OutOfTimeError."""
        keys = [hashlib.sha256(f"{self._name}\0{text}".encode()).digest() for text in texts]
        try:
            found = self._vectors(dict(zip(keys, texts, strict=True)))
            return np.stack([np.frombuffer(found[key], "<f4") for key in keys])
        except OutOfTimeError:
            raise
        except CrowddError as error:
            raise PluginError(str(error)) from None
        except Exception as error:
            cause = f"{type(error).__name__}: {str(error)[:300]}"
            raise PluginError(f"embedding_model {quoted(self._name)} failed: {cause}") from error

    def _vectors(self, texts: dict[bytes, str]) -> dict[bytes, bytes]:
        path = cache_path()
        path.parent.mkdir(0o700, parents=True, exist_ok=True)
        with closing(sqlite3.connect(path, timeout=60)) as cache:
            cache.execute("CREATE TABLE IF NOT EXISTS vectors (key BLOB PRIMARY KEY, vector BLOB)")
            found: dict[bytes, bytes] = {}
            for key in texts:
                found.update(cache.execute("SELECT key, vector FROM vectors WHERE key = ?", [key]))
            missing = [key for key in texts if key not in found]
            for start in range(0, len(missing), TEXTS_PER_WRITE):
                if time.monotonic() >= _deadline:
                    raise OutOfTimeError
                some = missing[start : start + TEXTS_PER_WRITE]
                vectors = self._model.encode([texts[key] for key in some], show_progress_bar=False)
                new = {
                    key: row.astype("<f4").tobytes() for key, row in zip(some, vectors, strict=True)
                }
                with cache:
                    cache.executemany("INSERT OR REPLACE INTO vectors VALUES (?, ?)", new.items())
                found |= new
        return found

    @cached_property
    def _model(self) -> Any:
        library = require("sentence_transformers", "embeddings", "the setting embedding_model")
        # Its bars would end up in the daemon's log.
        import_module("transformers").logging.disable_progress_bar()
        return library.SentenceTransformer(self._name, trust_remote_code=False)
