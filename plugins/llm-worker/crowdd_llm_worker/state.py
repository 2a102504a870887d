"""What must outlast the process: the spend, the replies that were paid for, and the queries."""

import sqlite3
from pathlib import Path
from typing import Any

import msgspec

from crowdd import StoreError, events

_FORMAT = 1
_UNITS = 10**12  # Money is counted in whole units, so that a sum is exact.
_TABLES = """
CREATE TABLE IF NOT EXISTS account (spent TEXT, next_request REAL);
INSERT INTO account SELECT '0', 0 WHERE NOT EXISTS (SELECT * FROM account);
CREATE TABLE IF NOT EXISTS replies (request TEXT PRIMARY KEY, reply TEXT);
CREATE TABLE IF NOT EXISTS queries (id TEXT PRIMARY KEY, query BLOB);
"""


class State:
    """One SQLite file, held by one process at a time. Each change is on disk when it returns."""

    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            path.parent.mkdir(0o700, parents=True, exist_ok=True)
            self._db = sqlite3.connect(path, timeout=1.0, isolation_level=None)
            self._db.executescript("PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE; COMMIT;")
            if self._run("PRAGMA user_version")[0][0] > _FORMAT:
                raise StoreError(f"{path} is from a newer crowdd-llm-worker; upgrade")
            self._db.executescript(f"BEGIN; {_TABLES} PRAGMA user_version = {_FORMAT}; COMMIT;")
        except (OSError, sqlite3.Error) as error:
            if getattr(error, "sqlite_errorname", "") == "SQLITE_BUSY":
                raise StoreError(f"this worker is running already, and holds {path}") from None
            raise StoreError(f"cannot use {path}: {error}") from None
        [(spent, next_request)] = self._run("SELECT * FROM account")
        self._spent, self.next_request = int(spent), float(next_request)

    @property
    def spent(self) -> float:
        return self._spent / _UNITS

    def close(self) -> None:
        self._db.close()

    def can_afford(self, cost: float, limit: float | None) -> bool:
        return limit is None or self._spent + round(cost * _UNITS) <= round(limit * _UNITS)

    def charge(self, cost: float, next_request: float) -> None:
        """Add to the spend, or with a negative cost give back, and say when to ask next."""
        self._spent += round(cost * _UNITS)
        self.next_request = max(self.next_request, next_request)
        self._run(
            "UPDATE account SET spent = ?, next_request = ?", str(self._spent), self.next_request
        )

    def reply_to(self, request: str) -> str | None:
        rows = self._run("SELECT reply FROM replies WHERE request = ?", request)
        return rows[0][0] if rows else None

    def keep_reply(self, request: str, reply: str) -> None:
        self._run("REPLACE INTO replies VALUES (?, ?)", request, reply)

    def take(self, query: events.Query) -> bool:
        """Keep a query until it is closed. Returns False for one that was taken before."""
        encoded = msgspec.json.encode(query)
        return bool(
            self._run("INSERT OR IGNORE INTO queries VALUES (?, ?) RETURNING id", query.id, encoded)
        )

    def close_query(self, query_id: str) -> None:
        self._run("UPDATE queries SET query = NULL WHERE id = ?", query_id)

    def open_queries(self) -> list[events.Query]:
        rows = self._run("SELECT query FROM queries WHERE query IS NOT NULL ORDER BY rowid")
        return [msgspec.json.decode(query, type=events.Query) for (query,) in rows]

    def _run(self, statement: str, *values: Any) -> list[Any]:
        try:
            return self._db.execute(statement, values).fetchall()
        except sqlite3.Error as error:
            raise StoreError(f"cannot use {self.path}: {error}") from None
