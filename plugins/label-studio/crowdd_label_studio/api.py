"""Label Studio's HTTP API for one project: tokens, retries, and errors that name their cause."""

import json
import time
from collections.abc import Iterator, Sequence
from datetime import UTC
from email.utils import parsedate_to_datetime
from typing import Any, Generic, TypeVar

import httpx
import msgspec

from crowdd import CrowddError
from crowdd_label_studio.records import Annotation, Project, Stamp, Tab, Task, User

PAGE_SIZE = 500
IDS_PER_REQUEST = 200  # they go into the URL
RETRY_SECONDS = (0.5, 1.0, 2.0)
LONGEST_RETRY_SECONDS = 60.0  # a longer Retry-After ends the request, and goes to its caller
LONGEST_RETRY_AFTER_SECONDS = 3600.0
_TIMEOUT = httpx.Timeout(300.0, connect=10.0)  # changing a setting may rewrite every task
_PASSING_TROUBLE = (408, 429, 500, 502, 503, 504)

T = TypeVar("T")
S = TypeVar("S", bound=Stamp)


class LabelStudioError(CrowddError):
    """Label Studio cannot be used as it was named."""


class RefusedError(LabelStudioError):
    """Label Studio will not carry out a request."""


class UnavailableError(LabelStudioError):
    """No usable reply came. A write may or may not have been made.

    retry_after: the seconds for which the server asked to be left alone.
    """

    def __init__(self, message: str, retry_after: float = 0.0) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class MissingError(LabelStudioError):
    """What the request names is not there, or no longer."""


class _Page(msgspec.Struct, Generic[S]):
    total: int
    tasks: list[S]


class _Access(msgspec.Struct):
    access: str


def condition(column: str, operator: str, kind: str, value: Any) -> dict[str, Any]:
    """A filter, as the Data Manager writes them."""
    return {"filter": f"filter:tasks:{column}", "operator": operator, "type": kind, "value": value}


def among(ids: Sequence[int]) -> dict[str, Any]:
    return condition("id", "in_list", "Number", ids)


def _retry_after(reply: httpx.Response) -> float:
    """The seconds that a Retry-After header asks for, bounded. An unusable one asks for none."""
    value = reply.headers.get("retry-after", "")
    try:
        seconds = float(value)
    except ValueError:
        # The server's own clock is the one that its date is meant by.
        now = _timestamp(reply.headers.get("date", "")) or time.time()
        seconds = (_timestamp(value) or now) - now
    return min(seconds, LONGEST_RETRY_AFTER_SECONDS) if seconds > 0 else 0.0


def _timestamp(date: str) -> float | None:
    try:
        moment = parsedate_to_datetime(date)
    except (ValueError, OverflowError):
        return None
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


class Api:
    reads_data = False  # Whether tasks come with their data, which can be large.

    def __init__(self, url: str, project: int, token: str) -> None:
        self.url, self.project_id = url, project
        self._http = httpx.Client(timeout=_TIMEOUT)
        self._token = token
        # A personal access token is a JWT, good only for getting short-lived access tokens.
        self._is_personal = token.count(".") == 2
        self._authorization = None if self._is_personal else f"Token {token}"

    def close(self) -> None:
        self._http.close()

    def project(self) -> Project:
        path, fields = f"projects/{self.project_id}/", ",".join(Project.__struct_fields__)
        try:
            return self._get(Project, path, include=fields)
        except MissingError:
            raise LabelStudioError(
                f"{self.url} has no project {self.project_id} that this token may see; "
                "the number follows /projects/ in the address of the project's page"
            ) from None

    def users(self) -> list[User]:
        return self._get(list[User], "users/")

    def tabs(self) -> list[Tab]:
        return self._get(list[Tab], "dm/views/", project=self.project_id)

    def newest(self) -> tuple[int, Stamp | None]:
        """How many tasks there are, and the one that changed last."""
        page = self._page(Stamp, [], "tasks:-updated_at", 1)
        return page.total, next(iter(page.tasks), None)

    def tasks(self, shape: type[S], *conditions: dict[str, Any]) -> Iterator[S]:
        """Each page starts after the last id seen: numbered pages shift when tasks change."""
        last = 0
        while True:
            after = condition("id", "greater", "Number", last)
            page = self._page(shape, [after, *conditions], "tasks:id", PAGE_SIZE)
            yield from page.tasks
            if not page.tasks or page.total <= len(page.tasks):
                return
            last = page.tasks[-1].id

    def change_project(self, **settings: Any) -> None:
        self._call("PATCH", f"projects/{self.project_id}/", settings)

    def set_overlap(self, task: int, overlap: int, is_labeled: bool) -> None:
        # The project is named in case the id has just passed to another project's task.
        body = {"overlap": overlap, "is_labeled": is_labeled}
        self._call("PATCH", f"tasks/{task}/", body, project=self.project_id, include="id")

    def add_predictions(self, predictions: Sequence[dict[str, Any]]) -> None:
        try:
            self._call("POST", f"projects/{self.project_id}/import/predictions", predictions)
        except RefusedError:
            ids = [each["task"] for each in predictions]
            if len(list(self.tasks(Stamp, among(ids)))) < len(ids):
                raise MissingError("a task has been deleted") from None
            raise

    def change_prediction(self, prediction: int, values: dict[str, Any]) -> None:
        self._call("PATCH", f"predictions/{prediction}/", values)

    def delete_prediction(self, prediction: int) -> None:
        self._call("DELETE", f"predictions/{prediction}/")

    def delete_predictions(self, model_version: str) -> None:
        path = f"projects/{self.project_id}/model-versions/"
        self._call("DELETE", path, {"model_version": model_version})

    def add_tab(self, data: dict[str, Any]) -> None:
        self._call("POST", "dm/views/", {"project": self.project_id, "data": data})

    def delete_tab(self, tab: int) -> None:
        self._call("DELETE", f"dm/views/{tab}/")

    def _page(
        self, shape: type[S], conditions: list[dict[str, Any]], ordering: str, size: int
    ) -> _Page[S]:
        query = {"filters": {"conjunction": "and", "items": conditions}, "ordering": [ordering]}
        fields, more = shape.__struct_fields__, {}
        if shape is Task:
            # The server applies `include` to the annotations' fields as well.
            fields, more = (*fields, *Annotation.__struct_fields__), {"fields": "all"}
            fields = tuple(each for each in fields if each != "data" or self.reads_data)
        page: _Page[S] = self._get(
            _Page[shape],  # type: ignore[valid-type]
            "tasks/",
            project=self.project_id,
            page_size=size,
            query=json.dumps(query),
            include=",".join(dict.fromkeys(fields)),
            resolve_uri="false",
            **more,
        )
        return page

    def _get(self, shape: type[T], path: str, **query: Any) -> T:
        return self._decoded(self._call("GET", path, **query), shape)

    def _decoded(self, reply: httpx.Response, shape: type[T]) -> T:
        try:
            return msgspec.json.decode(reply.content, type=shape)
        except msgspec.DecodeError as error:
            raise UnavailableError(
                f"{self.url} does not answer as Label Studio 1.23 does: "
                f"{reply.request.url.path}: {error}"
            ) from None

    def _call(self, method: str, path: str, body: Any = None, **query: Any) -> httpx.Response:
        def attempt() -> httpx.Response:
            headers = {"Authorization": self._authorization or self._refresh()}
            # A POST that got no reply may have been carried out, and would then add a copy.
            return self._send(method, path, method != "POST", body, query, headers)

        reply = attempt()
        if reply.status_code == 401 and self._is_personal:
            self._authorization = None
            reply = attempt()
        return self._checked(reply)

    def _refresh(self) -> str:
        reply = self._send("POST", "token/refresh/", True, {"refresh": self._token}, {}, {})
        self._authorization = f"Bearer {self._decoded(self._checked(reply), _Access).access}"
        return self._authorization

    def _send(
        self,
        method: str,
        path: str,
        may_repeat: bool,
        body: Any,
        query: dict[str, Any],
        headers: dict[str, str],
    ) -> httpx.Response:
        pauses = iter(RETRY_SECONDS)
        url = f"{self.url}/api/{path}"
        while True:
            try:
                reply = self._http.request(method, url, json=body, params=query, headers=headers)
            except (httpx.RequestError, httpx.InvalidURL) as error:
                trouble = str(error) or type(error).__name__
                wait, was_turned_away = 0.0, False
            else:
                if reply.status_code not in _PASSING_TROUBLE:
                    return reply
                trouble = f"it answers {reply.status_code} to {method} /api/{path}"
                # A request over the rate limit was not carried out, so any kind can be sent again.
                wait, was_turned_away = _retry_after(reply), reply.status_code == 429
                if wait:
                    trouble += f", and asks for a pause of {wait:.0f} s"
            pause = next(pauses, None) if may_repeat or was_turned_away else None
            if pause is None or wait > LONGEST_RETRY_SECONDS:
                raise UnavailableError(f"cannot reach Label Studio at {self.url}: {trouble}", wait)
            time.sleep(max(pause, wait))

    def _checked(self, reply: httpx.Response) -> httpx.Response:
        if reply.is_success:
            return reply
        request = f"{reply.request.method} {reply.request.url.path}"
        if reply.is_redirect:
            target = reply.headers.get("location", "").partition("?")[0]
            raise LabelStudioError(f"{self.url} redirects to {target!r}; give the final address")
        if "json" not in reply.headers.get("content-type", ""):
            # Unavailable, since a proxy answers like this while the server behind it restarts.
            raise UnavailableError(
                f"there is no Label Studio API at {self.url}: {request} gives "
                f"{reply.status_code}; give the address of Label Studio's home page"
            )
        if reply.status_code == 401:
            reason = "it is wrong, revoked, or from another server"
            if "legacy token authentication has been disabled" in reply.text:
                reason = "legacy tokens are switched off there"
            raise LabelStudioError(
                f"{self.url} refuses the token: {reason}; "
                "make a personal access token under Account & Settings"
            )
        detail = reply.text
        for secret in (self._token, (self._authorization or "").partition(" ")[2]):
            detail = detail.replace(secret or self._token, "***")
        kind = MissingError if reply.status_code == 404 else RefusedError
        raise kind(f"Label Studio refuses {request} with {reply.status_code}: {detail[:300]!r}")
