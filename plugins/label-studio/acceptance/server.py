"""A real Label Studio on loopback, and people who use it as its web client does."""

import os
import re
import signal
import subprocess
import time
from pathlib import Path

import httpx

from tests.servers import free_port

PASSWORD = "only-for-this-test"
PATIENCE = 1200  # seconds. A first start migrates the database, which is slow on a busy machine


class Server:
    def __init__(self, program, folder):
        self.folder, port = Path(folder), free_port()
        self.url = f"http://127.0.0.1:{port}"
        (self.folder / "home").mkdir(parents=True, exist_ok=True)
        environment = {
            "PATH": os.environ["PATH"],
            "HOME": str(self.folder / "home"),
            "LABEL_STUDIO_BASE_DATA_DIR": str(self.folder / "data"),
            "COLLECT_ANALYTICS": "false",
            "LATEST_VERSION_CHECK": "false",
            "SENTRY_DSN": "",
            "FRONTEND_SENTRY_DSN": "",
            "FEATURE_FLAGS_OFFLINE": "true",
            "OPENBLAS_NUM_THREADS": "1",
        }
        flags = ["--no-browser", "--internal-host", "127.0.0.1", "--port", str(port)]
        with (self.folder / "server.log").open("wb") as log:
            self.process = subprocess.Popen(
                [Path(program).absolute(), "start", *flags],
                env=environment,
                cwd=self.folder,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def __enter__(self):
        deadline = time.monotonic() + PATIENCE
        try:
            while not self._is_up():
                log = (self.folder / "server.log").read_text()
                assert self.process.poll() is None, f"Label Studio ended:\n{log}"
                assert time.monotonic() < deadline, f"Label Studio did not start:\n{log}"
                time.sleep(0.5)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *exception):
        if self.process.poll() is None:
            os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()

    def _is_up(self):
        try:
            return httpx.get(f"{self.url}/health", trust_env=False).is_success
        except httpx.TransportError:
            return False


class User:
    """Someone who has signed up, with a browser's session."""

    def __init__(self, url, name):
        self.email = f"{name}@example.com"
        self.http = httpx.Client(base_url=url, timeout=300, trust_env=False)
        page = self.http.get("/user/signup/").text
        form = {
            "email": self.email,
            "password": PASSWORD,
            "csrfmiddlewaretoken": re.search(r'name="csrfmiddlewaretoken" value="(\w+)', page)[1],
            "how_find_us": "Other",
            "elaborate": "a test",
        }
        assert self.http.post("/user/signup/", data=form).is_redirect
        self.id = self.call("GET", "current-user/whoami")["id"]

    def call(self, method, path, body=None, **query):
        """The reply's JSON, or None for 404 and 204."""
        is_annotation = method == "POST" and path.endswith("/annotations/")
        for _ in range(10):
            reply = self.http.request(method, f"/api/{path}", json=body, params=query)
            if not reply.is_server_error:  # SQLite's "database is locked"
                break
            time.sleep(1)
            if is_annotation:  # it may have been stored all the same
                stored = self.call("GET", path.removesuffix("annotations/"))["annotations"]
                if mine := [each for each in stored if each["completed_by"]["id"] == self.id]:
                    return {**mine[0], "completed_by": self.id}
        if reply.status_code in (204, 404):
            return None
        assert reply.is_success, f"{method} {path}: {reply.status_code} {reply.text[:500]}"
        return reply.json()

    def next_task(self, project):
        return self.call("POST", "dm/actions", {}, id="next_task", project=project)

    def answer(self, task, ground_truth=False, **choices):
        body = {"result": result_of(choices), "lead_time": 1.5, "ground_truth": ground_truth}
        return self.call("POST", f"tasks/{task}/annotations/", body)

    def skip(self, task):
        body = {"result": [], "lead_time": 0.5, "was_cancelled": True}
        return self.call("POST", f"tasks/{task}/annotations/", body)


def result_of(choices):
    return [
        {"from_name": name, "to_name": "text", "type": "choices", "value": {"choices": [label]}}
        for name, label in choices.items()
    ]


def labeling_config(questions):
    controls = [
        f'<Choices name="{name}" toName="text">'
        + "".join(f'<Choice value="{label}"/>' for label in labels)
        + "</Choices>"
        for name, labels in questions.items()
    ]
    return f'<View><Text name="text" value="$text"/>{"".join(controls)}</View>'
