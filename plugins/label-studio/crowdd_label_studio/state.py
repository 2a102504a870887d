"""What must outlast the process: what crowdd was told, and how Label Studio was found."""

import os
import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Generic, TypeVar

import msgspec
import platformdirs

from crowdd import StoreError
from crowdd_label_studio.records import Project

V = TypeVar("V")

_FORMAT = 1


class State:
    """One SQLite file for a Label Studio project, held by one process at a time."""

    def __init__(self, project: Project) -> None:
        home = os.environ.get("CROWDD_DATA_DIR") or platformdirs.user_data_dir("crowdd")
        # Not named after the URL: a server has many, and servers share them.
        name = f"{project.id}-{project.created_at.timestamp() * 1e6:.0f}.sqlite"
        self.path = Path(home, "label-studio", name)
        self.path.parent.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.path.parent.mkdir(exist_ok=True)
        with self._plain_errors():
            self._db = sqlite3.connect(self.path, timeout=1.0)
            self._db.executescript(
                "PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE;"
                "CREATE TABLE IF NOT EXISTS item (shelf, key, value, PRIMARY KEY (shelf, key));"
                "COMMIT;"
            )
            if self._db.execute("PRAGMA user_version").fetchone()[0] > _FORMAT:
                raise StoreError(f"{self.path} is from a newer crowdd-label-studio; upgrade")
            self._db.execute(f"PRAGMA user_version = {_FORMAT}")

    def close(self) -> None:
        self._db.close()

    def commit(self) -> None:
        """Make every change to every SavedDict since the last commit last, all or none."""
        with self._plain_errors():
            self._db.commit()

    def rollback(self) -> None:
        self._db.rollback()

    def run(self, statement: str, *values: Any) -> list[Any]:
        with self._plain_errors():
            return self._db.execute(statement, values).fetchall()

    @contextmanager
    def _plain_errors(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            if getattr(error, "sqlite_errorname", "") == "SQLITE_BUSY":
                raise StoreError(
                    "another `crowdd label-studio` is running on this project; stop it first"
                ) from None
            raise StoreError(f"cannot use {self.path}: {error}") from None


class SavedDict(Generic[V]):
    """A dictionary in the state, also held in memory. The column shelf has its name."""

    def __init__(self, state: State, name: str, shape: Any) -> None:
        self._state, self._name = state, name
        rows = state.run("SELECT key, value FROM item WHERE shelf = ? ORDER BY rowid", name)
        self._items: dict[str, V] = {k: msgspec.json.decode(v, type=shape) for k, v in rows}

    @property
    def items(self) -> Mapping[str, V]:
        return self._items

    def put(self, key: str, value: V) -> None:
        encoded = msgspec.json.encode(value)
        self._state.run("REPLACE INTO item VALUES (?, ?, ?)", self._name, key, encoded)
        self._items[key] = value

    def remove(self, key: str) -> None:
        self._state.run("DELETE FROM item WHERE shelf = ? AND key = ?", self._name, key)
        self._items.pop(key, None)

    def clear(self) -> None:
        self._state.run("DELETE FROM item WHERE shelf = ?", self._name)
        self._items.clear()
