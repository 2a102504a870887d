"""The worker's side of crowdd: asking for work, keeping the queries, and replying to them."""

import json
import math
import time

from crowdd import Client, InputError, events
from crowdd_llm_worker.prompts import Template
from crowdd_llm_worker.state import State

IDLE_SECONDS = 5.0  # After a no_work, it waits this long before it asks again.
LOST_REPLY_SECONDS = 10.0
_OUTPUTS_PER_READ = 5_000


class Queries:
    """It joins no consumer group, so it changes nothing about which outputs are trimmed."""

    def __init__(
        self, client: Client, project: str, worker: str, price: float, state: State
    ) -> None:
        self._client, self._project, self._worker, self._state = client, project, worker, state
        settings = client.settings(project)
        if settings.kind != "labeling":
            raise InputError(f"{project} is a {settings.kind} project; a model can only label")
        if settings.dispatch == "open":
            raise InputError(
                f"{project} has dispatch = open, whose queries name no worker; a model needs its "
                "own, so use pull or push"
            )
        self.labels = settings.labels
        self.open = {query.id: query for query in state.open_queries()}
        self.no_work: events.NoWork | None = None  # It is the reply to the last request, if so.
        self._cursor = "0-0"
        self._asked_at: float | None = None
        self._ask_at = -math.inf
        client.send(project, [events.WorkerAdd(worker, price=price)])
        self.listen(0)

    def listen(self, wait: float) -> None:
        """Read all new outputs, so that no query is begun that was cancelled since."""
        while deliveries := self._client.peek(
            self._project, self._cursor, count=_OUTPUTS_PER_READ, wait=wait
        ):
            self._cursor, wait = deliveries[-1].entry, 0
            for _, event in deliveries:
                if getattr(event, "worker", None) == self._worker:
                    self._hear(event)

    def ask_for(self, count: int) -> None:
        now = time.monotonic()
        if self._asked_at is not None:
            # While no daemon reads the request, another would only bring more queries later.
            if now < self._asked_at + LOST_REPLY_SECONDS:
                return
            if self._client.status(self._project).lag:
                self._asked_at = now
                return
        if now >= self._ask_at:
            self.labels = self._client.settings(self._project).labels
            self._client.send(self._project, [events.WorkerReady(self._worker, count)])
            self._asked_at, self.no_work = now, None

    def prompt_for(self, query: events.Query, template: Template) -> str | None:
        values = {"task": query.task, "labels": ", ".join(self.labels)}
        for key, value in (query.data or {}).items():
            if value is not None:
                values[f"data.{key}"] = value if isinstance(value, str) else json.dumps(value)
        if template.placeholders & {"text", "features"}:
            for content in self._client.content(self._project, [query.task]).values():
                values["text"] = content.text or ""
                values["features"] = ", ".join(f"{each:g}" for each in content.features or ())
        return template.filled(values)

    def reply(self, query: events.Query, label: str | None) -> None:
        """Answer, or with None skip. The id makes it harmless to send again after a crash."""
        task, worker, event_id = query.task, self._worker, f"llm-worker-{query.id}"
        if label is None:
            self._client.send(self._project, [events.Skip(task, worker, id=event_id)])
        else:
            self._client.send(self._project, [events.Answer(task, worker, label, id=event_id)])
        self.drop(query.id)

    def drop(self, query_id: str) -> None:
        if self.open.pop(query_id, None):
            self._state.close_query(query_id)

    def _hear(self, event: events.Outbound) -> None:
        match event:
            case events.Query() if event.expires > time.time():
                if self._state.take(event):
                    self.open[event.id] = event
                    self._asked_at, self._ask_at, self.no_work = None, -math.inf, None
            case events.QueryCancel():
                self.drop(event.query)
            case events.NoWork() if self._asked_at is not None:
                self._asked_at, self.no_work = None, event
                self._ask_at = time.monotonic() + IDLE_SECONDS
