"""The loop: take queries, ask the model within the limits, and answer or skip."""

import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass

from crowdd import CrowddError, events
from crowdd_llm_worker.billing import Tariff
from crowdd_llm_worker.endpoint import Endpoint, Outcome, Result
from crowdd_llm_worker.prompts import Template, label_in
from crowdd_llm_worker.queries import Queries
from crowdd_llm_worker.state import State

FIRST_PAUSE_SECONDS = 1.0  # It doubles with each retry.
LONGEST_PAUSE_SECONDS = 60.0
# A skip is for good, so a wrong prompt or a broken endpoint must not skip the whole project.
SKIPS_IN_A_ROW = 10
_BUSY_WAIT_SECONDS, _IDLE_WAIT_SECONDS = 0.02, 0.5


@dataclass(frozen=True)
class Limits:
    max_spend: float | None = None
    per_minute: float = 60.0
    parallel: int = 1
    retries: int = 5


@dataclass
class _Request:
    query: events.Query
    prompt: str
    at_most: float
    result: Future[Result]


class Worker:
    """Only the requests run in other threads."""

    def __init__(
        self,
        queries: Queries,
        endpoint: Endpoint,
        template: Template,
        tariff: Tariff,
        limits: Limits,
        state: State,
        notice: Callable[[str], None],
    ) -> None:
        self._queries, self._endpoint, self._template = queries, endpoint, template
        self._tariff, self._limits, self._state, self._notice = tariff, limits, state, notice
        self.answers = self.skips = 0
        self._under_way: dict[str, _Request] = {}
        self._failures: Counter[str] = Counter()
        self._skips_in_a_row = 0
        self._cheapest_prompt = tariff.at_most(endpoint, "")
        self._is_out_of_money = False

    def run(self, until_idle: bool) -> str:
        """Work until there is a reason to stop, and return that."""
        with ThreadPoolExecutor(self._limits.parallel) as threads:
            try:
                while (reason := self._step(threads, until_idle)) is None:
                    pass
            finally:
                # What is under way has been paid for, so it is kept for the next run.
                for request in self._under_way.values():
                    self._settle(request)
        return reason

    def _step(self, threads: ThreadPoolExecutor, until_idle: bool) -> str | None:
        queries = self._queries
        queries.listen(
            _BUSY_WAIT_SECONDS if queries.open or self._under_way else _IDLE_WAIT_SECONDS
        )
        for request in [each for each in self._under_way.values() if each.result.done()]:
            del self._under_way[request.query.id]
            self._act_on(request.query, self._settle(request))
        self._is_out_of_money = not self._can_afford(self._cheapest_prompt)
        for query in [each for each in queries.open.values() if each.id not in self._under_way]:
            if not self._begin(query, threads):
                break
        if self._is_out_of_money:
            return None if self._under_way else "the next request could pass --max-spend"
        if until_idle and queries.no_work and not (queries.open or self._under_way):
            return f"crowdd has no work for it ({queries.no_work.reason})"
        # A query is a lease, so none is asked for that would have to wait.
        if (free := self._limits.parallel - len(queries.open)) > 0 and self._may_request():
            queries.ask_for(free)
        return None

    def _may_request(self) -> bool:
        is_free = len(self._under_way) < self._limits.parallel
        return is_free and time.time() >= self._state.next_request

    def _can_afford(self, cost: float) -> bool:
        return self._state.can_afford(cost, self._limits.max_spend)

    def _begin(self, query: events.Query, threads: ThreadPoolExecutor) -> bool:
        """Deal with a query, or start its request. Returns False if it has to wait."""
        if not self._may_request():
            return False
        if (prompt := self._queries.prompt_for(query, self._template)) is None:
            self._skip(query, "it lacks the content that the prompt names")
        elif (reply := self._state.reply_to(self._endpoint.digest(prompt))) is not None:
            self._answer(query, reply)
        elif query.expires <= time.time():
            self._queries.drop(query.id)
        elif not self._can_afford(at_most := self._tariff.at_most(self._endpoint, prompt)):
            self._is_out_of_money = True
            return False
        else:
            # It is charged first, so that a crash cannot hide a request from the limit.
            self._state.charge(at_most, time.time() + 60 / self._limits.per_minute)
            result = threads.submit(self._endpoint.ask, prompt)
            self._under_way[query.id] = _Request(query, prompt, at_most, result)
        return True

    def _settle(self, request: _Request) -> Result:
        """Wait for the result, keep a reply, and correct the charge."""
        result = request.result.result()
        if result.outcome is Outcome.REPLIED:
            self._state.keep_reply(self._endpoint.digest(request.prompt), result.text)
        cost = self._tariff.of(result, request.at_most)
        self._state.charge(cost - request.at_most, time.time() + result.retry_after)
        return result

    def _act_on(self, query: events.Query, result: Result) -> None:
        where = self._endpoint.url
        if result.outcome is Outcome.REPLIED:
            self._answer(query, result.text)
        elif result.outcome is Outcome.DECLINED:
            self._skip(query, f"{where} declines it: {result.text}")
        elif result.outcome is Outcome.FATAL:
            raise CrowddError(f"cannot use {where}: {result.text}")
        elif (failures := self._failures[query.id]) < self._limits.retries:
            self._failures[query.id] += 1
            pause = min(FIRST_PAUSE_SECONDS * 2**failures, LONGEST_PAUSE_SECONDS)
            self._state.charge(0, time.time() + pause)
            pause = max(pause, result.retry_after)
            self._notice(f"{where}: {result.text}; trying again in {pause:g} s")
        elif result.outcome is Outcome.FAILED:
            self._skip(query, f"{where} keeps failing on it: {result.text}")
        else:
            raise CrowddError(f"cannot reach {where}: {result.text}")

    def _answer(self, query: events.Query, reply: str) -> None:
        if (label := label_in(reply, self._queries.labels)) is None:
            self._skip(query, f"the reply {reply[:100]!r} is not one label")
            return
        self._queries.reply(query, label)
        self._failures.pop(query.id, None)
        self.answers += 1
        self._skips_in_a_row = 0

    def _skip(self, query: events.Query, cause: str) -> None:
        self._queries.reply(query, None)
        self._failures.pop(query.id, None)
        self._notice(f"Skipped task {query.task[:100]!r}: {cause}")
        self.skips += 1
        self._skips_in_a_row += 1
        if self._skips_in_a_row >= SKIPS_IN_A_ROW:
            raise CrowddError(
                f"stopped after {SKIPS_IN_A_ROW} skips in a row; check the prompt, the model and "
                "the tasks' content"
            )
