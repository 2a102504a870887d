"""Structured log lines on standard error: key=value text, or JSON."""

import json
import logging
import re
from datetime import UTC, datetime
from typing import Any

_logger = logging.getLogger("crowdd")


class _Formatter(logging.Formatter):
    def __init__(self, as_json: bool) -> None:
        super().__init__()
        self._as_json = as_json

    def format(self, record: logging.LogRecord) -> str:
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        fields = {
            "time": time,
            "level": record.levelname.lower(),
            "message": record.getMessage(),
            **getattr(record, "fields", {}),
        }
        if record.exc_info:
            fields["traceback"] = self.formatException(record.exc_info)
        if self._as_json:
            return json.dumps(fields)
        return " ".join(f"{key}={_bare_or_quoted(str(value))}" for key, value in fields.items())


def _bare_or_quoted(value: str) -> str:
    return value if re.fullmatch(r"[\w.:/+-]+", value, re.ASCII) else json.dumps(value)


def set_up(level: str, log_format: str) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter(log_format == "json"))
    _logger.handlers = [handler]
    _logger.setLevel(level.upper())
    _logger.propagate = False


def debug(message: str, **fields: Any) -> None:
    _logger.debug(message, extra={"fields": fields})


def info(message: str, **fields: Any) -> None:
    _logger.info(message, extra={"fields": fields})


def warning(message: str, **fields: Any) -> None:
    _logger.warning(message, extra={"fields": fields})


def error(message: str, exception: BaseException | None = None, **fields: Any) -> None:
    _logger.error(message, exc_info=exception, extra={"fields": fields})
