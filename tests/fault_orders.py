"""Whole orders for the fault run: a target, screening and predictions, partly through HTTP."""

import http.client
import json
import random
import socket
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

from crowdd.engine.ledger.tasks import OPEN, STATUSES
from crowdd.registry import installed
from crowdd.store import tokens
from crowdd.store.log import ProjectLog
from tests.servers import Daemon, free_port

LABELS = ["cat", "dog", "bird"]
TASKS = 150
SETTINGS = {"labels": LABELS, "target_accuracy": 0.9, "lease_seconds": 10**6}
SKILLS = {"ann": 0.9, "bob": 0.8, "cy": 0.8, "dee": 0.7, "guesser": 0, "idler": 0}
_REPLIES = ("query", "no_work")


class Web(Daemon):
    """`crowdd web`, and a platform's way to post to it."""

    command = "web"

    def __init__(self, server, url, log):
        self._port, self._token = free_port(), tokens.create(server, "platform", None, "faults")
        super().__init__(url, log, "--port", self._port)

    def post(self, path, body):
        headers = {"Authorization": f"Bearer {self._token}", "Content-Type": "application/json"}
        with closing(http.client.HTTPConnection("127.0.0.1", self._port, 60)) as connection:
            connection.request("POST", path, body, headers)
            reply = connection.getresponse()
            return reply.status, reply.read()

    def is_up(self):
        with suppress(OSError), socket.create_connection(("127.0.0.1", self._port), 1):
            return True


class Order:
    """A platform with a crowd, a model and an expert. It remembers all that it sent and read."""

    def __init__(self, name, seed):
        self.name, self._rng = name, random.Random(seed)
        self.truth = {f"t{number}": self._rng.choice(LABELS) for number in range(TASKS)}
        self.sent, self.outputs, self._cursor = [], [], "0"
        self._asked, self._replied = Counter(), Counter()
        self.certificate = None

    def react(self, server):
        """Read the new outputs, and return the events that follow from them."""
        events = [] if self.sent else self._opening()
        for output in self.read(server):
            kind, task, worker = output["type"], output.get("task"), output.get("worker")
            self._replied[worker] += kind in _REPLIES
            if kind == "query":
                label = self._label(task, SKILLS[worker])
                events.append({"type": "answer", "task": task, "worker": worker, "label": label})
            elif kind == "verification.request":
                events.append({"type": "verification", "task": task, "label": self.truth[task]})
            elif kind == "certificate":
                self.certificate = output
        for worker in SKILLS:
            if not self.certificate and self._replied[worker] >= self._asked[worker]:
                self._asked[worker] += 8
                events += [{"type": "worker.ready", "worker": worker} for _ in range(8)]
        self.sent += events
        return events

    def read(self, server):
        entries = server.client.xrange(f"crowdd:{{{self.name}}}:out", f"({self._cursor}")
        if entries:
            self._cursor = entries[-1][0].decode()
        outputs = [json.loads(fields[b"json"]) for _, fields in entries]
        self.outputs += outputs
        return outputs

    def count_damage(self, server, damage):
        self.read(server)
        ledger = ProjectLog(server, self.name).load(installed()).ledger
        sent, held = Counter(map(_fact, self.sent)), Counter(_facts_in(ledger))
        del sent[None]
        damage.lost += len(sent.keys() - held.keys())
        damage.applied_twice += (held - sent).total()
        replied = Counter(each["worker"] for each in self.outputs if each["type"] in _REPLIES)
        repeats, statuses = _repeats(self.outputs)
        damage.outputs_repeated += (replied - self._asked).total() + repeats
        damage.outputs_missing += (self._asked - replied).total()
        kinds = Counter(output["type"] for output in self.outputs)
        benched = kinds["worker.benched"] - kinds["worker.returned"]
        damage.outputs_missing += abs(len(ledger.standings.benchings) - benched)
        damage.outputs_missing += sum(
            statuses.get(task, STATUSES[OPEN]) != STATUSES[ledger.tasks.status.cells[place]]
            for place, task in enumerate(ledger.tasks.names)
        )
        damage.unfinished += self.certificate is None

    def _opening(self):
        events = [{"type": "task.add", "task": task} for task in self.truth]
        for task in self.truth:
            label = self._label(task, 0.5)
            events.append({"type": "prediction", "task": task, "model": "m", "label": label})
        return events

    def _label(self, task, skill):
        return self.truth[task] if self._rng.random() < skill else self._rng.choice(LABELS)


def _fact(event):
    source = event.get("worker") or event.get("model")
    is_fact = event["type"] != "worker.ready"
    return (event["type"], event["task"], source, event.get("label")) if is_fact else None


def _facts_in(ledger):
    tasks, answers, predictions = ledger.tasks.names, ledger.answers, ledger.predictions.of_tasks()
    for row in range(answers.size):
        task, worker = answers.task.cells[row], ledger.workers.names[answers.worker.cells[row]]
        yield "answer", tasks[task], worker, LABELS[answers.label.cells[row]]
    for task, label in zip(predictions.task, predictions.label, strict=True):
        yield "prediction", tasks[task], "m", LABELS[label]
    for task, truth in zip(tasks, ledger.tasks.verified.values, strict=True):
        yield "task.add", task, None, None
        if truth >= 0:
            yield "verification", task, None, LABELS[truth]


def _repeats(outputs):
    """How many outputs say again what still stood, and each task's last published status."""
    repeats, standing, statuses = len(outputs) - len({each["id"] for each in outputs}), {}, {}
    for output in outputs:
        kind, task, worker = output["type"], output.get("task"), output.get("worker")
        said = kind, *map(output.get, ("label", "status", "reason", "digest"))
        if kind in ("task.decided", "task.reopened"):
            topic, statuses[task] = ("decision", task), output.get("status", STATUSES[OPEN])
        elif kind in ("query", "query.cancel"):
            topic = "query", task, worker
        elif kind in ("worker.benched", "worker.returned"):
            topic = "bench", worker
        elif kind in ("verification.request", "certificate"):
            topic = kind, task
        else:
            continue
        repeats += standing.get(topic) == said
        standing[topic] = said
    return repeats, statuses


class Orders:
    """It keeps so many orders under way, and starts another as each is certified."""

    def __init__(self, client, server, web, at_once, seed, stack):
        self._client, self._server, self._web, self._rng = client, server, web, random.Random(seed)
        self._at_once, self.all, self._posts = at_once, [], {}
        # Posts are in other threads, so that faults strike while they are under way.
        self._pool = stack.enter_context(ThreadPoolExecutor(at_once))
        self._closed, self.counts = False, Counter()
        stack.callback(setattr, self, "_closed", True)

    def play(self, start_more=True):
        """One round. Returns whether all are certified, and all their events are sent."""
        for name in [name for name, post in self._posts.items() if post.done()]:
            self.counts["posts tried again"] += self._posts.pop(name).result()
        active = [order for order in self.all if not order.certificate]
        if start_more and len(active) < self._at_once:
            active.append(order := Order(f"order{len(self.all)}", self._rng.random()))
            self._client.create(order.name, SETTINGS)
            self.all.append(order)
        for order in active:
            if order.name not in self._posts and (events := order.react(self._server)):
                self._send(order, events)
        return not active and not self._posts

    def count_damage(self, damage):
        for order in self.all:
            order.count_damage(self._server, damage)
            self.counts["orders"] += 1
            kinds = Counter(output["type"] for output in order.outputs)
            for kind in ("query", "verification.request", "worker.benched", "certificate"):
                self.counts[kind] += kinds[kind]
            damage.refused += kinds["rejected"]

    def _send(self, order, events):
        if self._web.is_up() and self._rng.random() < 0.7:
            first = len(order.sent) - len(events)
            body = json.dumps([{**each, "id": f"e{first + n}"} for n, each in enumerate(events)])
            # A platform that misses a reply posts again, so some are posted twice on purpose.
            times = 1 + (self._rng.random() < 0.1)
            self._posts[order.name] = self._pool.submit(self._post, order.name, body, times)
            self.counts["events through HTTP"] += len(events)
        else:
            pipeline = self._server.client.pipeline(transaction=False)
            for event in events:
                pipeline.xadd(f"crowdd:{{{order.name}}}:in", {"json": json.dumps(event)})
            pipeline.execute()
            self.counts["events through XADD"] += len(events)

    def _post(self, name, body, times):
        """Returns how many tries failed after they had reached the server."""
        failures = 0
        while times and not self._closed:
            try:
                status, reply = self._web.post(f"/v1/projects/{name}/events", body)
            except ConnectionRefusedError:
                time.sleep(0.1)
                continue
            except (OSError, http.client.HTTPException):
                status, reply = 503, b""
            assert status in (200, 429, 503), (status, reply)
            times, failures = times - (status == 200), failures + (status != 200)
            time.sleep(0.1 * (status != 200))
        return failures
