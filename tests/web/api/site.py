"""One project behind a real web server, as the tests of the API see it."""

from tests.servers import caught_up, wait_until

LABELS = ["finch", "wren"]


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


def answers(tasks, workers=3, label=lambda task, worker: LABELS[task % 2]):
    return [
        {"type": "answer", "task": f"t{t}", "worker": f"w{w}", "label": label(t, w)}
        for t in range(tasks)
        for w in range(workers)
    ]


class Site:
    def __init__(self, redis, web, client, http, name):
        self.redis, self.web, self.client, self.http, self.name = redis, web, client, http, name
        self.path = f"/v1/projects/{name}"
        self.admin = web.token()

    def call(self, method, path="", body=None, *, token=None, expect=None, headers=(), **params):
        """path follows the project's. Without expect, any success will do."""
        headers = {**bearer(token or self.admin), **dict(headers)}
        key = "content" if isinstance(body, bytes) else "json"
        reply = self.http.request(
            method, self.path + path, headers=headers, params=params, **{key: body}
        )
        assert reply.status_code == expect if expect else reply.is_success, reply.text
        is_json = reply.content and "json" in reply.headers["content-type"]
        return reply.json() if is_json else reply.text

    def get(self, path="", **options):
        return self.call("GET", path, **options)

    def post(self, path, body=None, **options):
        return self.call("POST", path, body, **options)

    def create(self, events=(), **settings):
        labels = {} if {"kind", "features"} & settings.keys() else {"labels": LABELS}
        self.client.create(self.name, labels | settings)
        if events:
            self.send(events)

    def send(self, events):
        self.post("/events", events)
        return self.caught_up()

    def caught_up(self):
        return caught_up(self.client, self.name)

    def wait_for(self, condition):
        return wait_until(lambda: condition(status := self.client.status(self.name)) and status)

    def wait_for_daemon(self):
        wait_until(lambda: self.http.get("/health").json()["daemon"])
