"""One request to an OpenAI-compatible chat endpoint, and what came of it."""

import enum
import hashlib
import json
import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import httpx
import msgspec

DEFAULT_BODY = {"temperature": 0, "max_tokens": 20}
LONGEST_PAUSE_SECONDS = 3_600.0
_ABOUT_THE_PROMPT = (400, 413, 422)
_NOT_SENT = (httpx.ConnectError, httpx.ConnectTimeout, httpx.PoolTimeout)


class Outcome(enum.Enum):
    REPLIED = enum.auto()
    DECLINED = enum.auto()  # The endpoint will not take this prompt, and has not billed it.
    TURNED_AWAY = enum.auto()  # It was busy or out of reach, and has not billed the request.
    FAILED = enum.auto()  # It may have done the work, and billed it.
    FATAL = enum.auto()  # No request can succeed until the user changes something.


class Usage(msgspec.Struct, frozen=True):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None


class Result(NamedTuple):
    outcome: Outcome
    text: str  # It is the reply, or else the cause.
    usage: Usage | None = None
    retry_after: float = 0.0


class _Message(msgspec.Struct):
    content: str | None = None


class _Choice(msgspec.Struct):
    message: _Message


class _Completion(msgspec.Struct):
    choices: list[_Choice]
    usage: Usage | None = None


class Endpoint:
    """body is merged into each request, where None removes a field. Threads may share one."""

    def __init__(
        self, url: str, model: str, key: str | None, body: Mapping[str, Any], timeout: float
    ) -> None:
        self.url = url.rstrip("/").removesuffix("/chat/completions") + "/chat/completions"
        merged = {**DEFAULT_BODY, **body, "model": model}
        self._body = {name: value for name, value in merged.items() if value is not None}
        self._key = key
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        self._http = httpx.Client(headers=headers, timeout=timeout)

    @property
    def most_output_tokens(self) -> float:
        limits = (self._body.get(name) for name in ("max_tokens", "max_completion_tokens"))
        most = max(
            (limit for limit in limits if type(limit) is int and limit > 0), default=math.inf
        )
        choices = self._body.get("n")
        return most * (choices if type(choices) is int and choices > 0 else 1)

    def close(self) -> None:
        self._http.close()

    def request_for(self, prompt: str) -> dict[str, Any]:
        """Any messages in the body, such as a system message, come before the prompt."""
        messages = [*self._body.get("messages", ()), {"role": "user", "content": prompt}]
        return {**self._body, "messages": messages}

    def digest(self, prompt: str) -> str:
        """It is the same for requests that ask the same of the same model."""
        request = json.dumps([self.url, self.request_for(prompt)], sort_keys=True)
        return hashlib.sha256(request.encode()).hexdigest()

    def ask(self, prompt: str) -> Result:
        try:
            reply = self._http.post(self.url, json=self.request_for(prompt))
        except httpx.RequestError as error:
            outcome = Outcome.TURNED_AWAY if isinstance(error, _NOT_SENT) else Outcome.FAILED
            return Result(outcome, self._without_key(str(error) or type(error).__name__))
        if reply.is_success:
            return _completion_in(reply)
        status = reply.status_code
        cause = f"it answers {status}: {self._without_key(reply.text)[:300]!r}"
        if status in (429, 503):
            return Result(Outcome.TURNED_AWAY, cause, retry_after=_retry_after(reply))
        if status == 408 or reply.is_server_error:
            return Result(Outcome.FAILED, cause, retry_after=_retry_after(reply))
        return Result(Outcome.DECLINED if status in _ABOUT_THE_PROMPT else Outcome.FATAL, cause)

    def _without_key(self, text: str) -> str:
        return text.replace(self._key, "***") if self._key else text


def _completion_in(reply: httpx.Response) -> Result:
    try:
        completion = msgspec.json.decode(reply.content, type=_Completion)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        return Result(Outcome.FAILED, f"its reply is no chat completion: {error}")
    text = completion.choices[0].message.content if completion.choices else None
    return Result(Outcome.REPLIED, text or "", completion.usage)


def _retry_after(reply: httpx.Response) -> float:
    try:
        seconds = float(reply.headers.get("retry-after", ""))
    except ValueError:
        return 0.0
    return min(seconds, LONGEST_PAUSE_SECONDS) if seconds > 0 else 0.0
